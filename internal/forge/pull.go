package forge

import (
	"context"
	"errors"
	"slices"
)

var _ Forge = GitHub{}

// Posted reports whether oarlock has posted a reply or a comment with that key.
func (d *Detail) Posted(key string) bool { return slices.Contains(d.Keys, key) }

func (g GitHub) Probe(context.Context, []string) (map[string]Summary, error) {
	return nil, errors.ErrUnsupported
}
func (g GitHub) Read(context.Context, string) (*Detail, error) { return nil, errors.ErrUnsupported }
func (g GitHub) FailedLog(context.Context, string, Check) (string, error) {
	return "", errors.ErrUnsupported
}
func (g GitHub) Rerun(context.Context, string, ...Check) error    { return errors.ErrUnsupported }
func (g GitHub) Reply(_ context.Context, _, _, _, _ string) error { return errors.ErrUnsupported }
func (g GitHub) Comment(_ context.Context, _, _, _ string) error  { return errors.ErrUnsupported }
func (g GitHub) Merge(_ context.Context, _, _ string) error       { return errors.ErrUnsupported }
func (g GitHub) Labelled(context.Context, string) ([]Listed, error) {
	return nil, errors.ErrUnsupported
}
func (g GitHub) LabelledIssue(_ context.Context, _, _ string) (*Issue, error) {
	return nil, errors.ErrUnsupported
}
