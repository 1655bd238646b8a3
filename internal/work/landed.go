package work

import (
	"context"
	"fmt"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// leaveOutLanded is for work of which the base has a part. Work that has landed whole still shows all that it did.
func (d *Diff) leaveOutLanded(ctx context.Context, st *store.Store, w *Work) error {
	if w.Task != "" && len(w.own) < 2 {
		return nil
	}
	standing, err := Survey(ctx, st, []*Work{w})
	switch {
	case err != nil:
		return err
	case w.Task != "":
		return d.leaveOutVersions(ctx, w.own, standing[0].onBase)
	}
	if err := d.leaveOutUpTo(ctx, standing[0].arrivedUpTo); err != nil || standing[0].Delivery.State.Arrived() {
		return err
	}
	return d.leaveOutTasks(ctx, standing[0].onBase)
}

// leaveOutUpTo is for work that has continued since a landing took that commit.
func (d *Diff) leaveOutUpTo(ctx context.Context, landed string) error {
	if landed == "" {
		return nil
	}
	for _, pair := range [][2]string{{d.head, landed}, {landed, d.From}} {
		if has, _ := d.repo.Contains(ctx, pair[0], pair[1]); !has { // git may have pruned it
			return nil
		}
	}
	return d.startAt(ctx, landed)
}

// leaveOutVersions is for a task that has been revised since it landed.
func (d *Diff) leaveOutVersions(ctx context.Context, commits []string, onBase map[string]bool) error {
	landed := slices.IndexFunc(commits, func(commit string) bool { return !onBase[commit] })
	if landed < 1 {
		return nil
	}
	_, earlier, _, err := d.repo.Combine(ctx, commits[:landed])
	if err != nil {
		return err
	}
	return d.startAt(ctx, earlier)
}

// leaveOutTasks starts a run's difference from a copy of its branch that has only the tasks that have landed alone, as land does.
func (d *Diff) leaveOutTasks(ctx context.Context, onBase map[string]bool) error {
	if len(onBase) == 0 {
		return nil
	}
	commits, err := d.repo.Log(ctx, d.head, d.From)
	if err != nil {
		return err
	}
	floor := d.From
	var mixed []string
	for _, c := range commits {
		switch {
		case !onBase[c.ID]:
			continue
		case c.Parents[0] == floor:
			floor = c.ID
			continue
		}
		var merged git.Merge
		if merged, err = d.repo.Apply(ctx, c.Parents[0], c.ID, floor); err != nil {
			return err
		}
		if !merged.Clean {
			mixed = append(mixed, merged.Conflicts...)
		} else if floor, err = d.repo.WriteOwn(ctx, merged.Tree, "landed", floor); err != nil {
			return err
		}
	}
	if len(mixed) > 0 {
		d.Warnings = append(d.Warnings, fmt.Sprintf("a task that has landed is shown too, since it builds on others' edits in %s", text.Some(mixed, 5)))
	}
	return d.startAt(ctx, floor)
}

// startAt moves the start to a commit, unless that would leave nothing to show.
func (d *Diff) startAt(ctx context.Context, commit string) error {
	since, err := d.repo.Changed(ctx, commit, d.To)
	if len(since) > 0 {
		d.From = commit
	}
	return err
}
