package control

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"oarlock/internal/claim"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Claimed is what Claim has taken.
type Claimed struct {
	Name     string   `json:"name"`
	Paths    []string `json:"claimed"`
	Warnings []string `json:"warnings"`
}

// Claim takes all of the files, folders and globs, or none. If it is to wait for them, waiting hears who holds one.
func (c *Control) Claim(ctx context.Context, paths []string, wait bool, waiting func(*claim.HeldError)) (Claimed, error) {
	targets, err := parseTargets(paths)
	var warnings []string
	switch {
	case err != nil:
	case len(targets) == 0:
		err = problem.New(problem.Usage, "give at least one path")
	case wait:
		warnings, err = claim.Wait(ctx, c.Store, c.Caller, targets, waiting)
	default:
		warnings, err = claim.Take(ctx, c.Store, c.Caller, targets)
	}
	return Claimed{c.Caller.Name, written(targets), append([]string{}, warnings...)}, err
}

// Release lets go of the caller's claims on some paths, or of all. With force it frees those of others too.
func (c *Control) Release(ctx context.Context, paths []string, force bool) (Result, error) {
	targets, err := parseTargets(paths)
	if err != nil {
		return Result{}, err
	}
	released, err := claim.Release(ctx, c.Store, c.Caller, targets, force)
	var lines []string
	for _, h := range released {
		lines = append(lines, fmt.Sprintf("released %s, held by %s", text.Line(h.String(), 300), h.Holder.Name))
	}
	record := map[string]any{"name": c.Caller.Name, "released": written(released)}
	return Result{Record: record, Message: cmp.Or(strings.Join(lines, "\n"), c.Caller.Name+" held nothing to release")}, err
}

func parseTargets(paths []string) (targets []claim.Target, err error) {
	for _, path := range paths {
		target, err := claim.Parse(path)
		if err != nil {
			return nil, err
		}
		targets = append(targets, target)
	}
	return targets, nil
}

func written[T fmt.Stringer](items []T) []string {
	all := make([]string, len(items))
	for i, item := range items {
		all[i] = item.String()
	}
	return all
}
