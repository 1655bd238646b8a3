package git

import (
	"context"
	"slices"
	"strings"
)

// Ignored is a file that git ignores, with the rule that says so.
type Ignored struct {
	Path                  string
	Source, Line, Pattern string
}

// Ignored picks from files those that are not tracked and that a rule ignores.
func (c Checkout) Ignored(ctx context.Context, files []string) ([]Ignored, error) {
	// check-ignore refuses literal pathspecs; behind "./" no name reads as magic.
	check := c.Command(ctx, "--no-literal-pathspecs", "check-ignore", "--verbose", "-z", "--stdin")
	check.Stdin = strings.NewReader("./" + strings.Join(files, "\x00./") + "\x00")
	out, err := check.Text()
	if err != nil && !Exited(err, 1) {
		return nil, err
	}
	var ignored []Ignored
	for fields := range slices.Chunk(strings.Split(out, "\x00"), 4) {
		// It also names a rule that makes an exception of a file.
		if len(fields) == 4 && !strings.HasPrefix(fields[2], "!") {
			ignored = append(ignored, Ignored{Source: fields[0], Line: fields[1], Pattern: fields[2], Path: strings.TrimPrefix(fields[3], "./")})
		}
	}
	return ignored, nil
}
