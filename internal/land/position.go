package land

import (
	"cmp"
	"context"
	"slices"

	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/work"
	"oarlock/internal/worktree"
)

// Position is how pushed work stands to its base and to its branch, as the remote has them now.
type Position struct {
	Base string `json:"base"` // as origin/main
	Onto string `json:"onto"`
	Tip  string `json:"tip"`
	// Own is the last commit of the branch that a landing pushed.
	Own string `json:"own"`
	// Stale says that the branch stands on a later base than the work does.
	Stale      bool     `json:"stale,omitzero"`
	Conflicted bool     `json:"conflicted,omitzero"` // with the base
	Conflicts  []string `json:"conflicts,omitzero"`
	// Theirs is nil unless others have changed something that the work lacks.
	Theirs *worktree.Theirs `json:"theirs,omitzero"`
}

// Locate fetches the base and the branch of work that has been pushed. It refuses work that could not land.
func Locate(ctx context.Context, st *store.Store, of store.Subject, task string) (p Position, err error) {
	err = whileHeld(ctx, st, of, task, func(l *landing) error {
		if err := l.chooseRemote(); err != nil {
			return err
		}
		if p.Onto, err = l.fetchBase(); err != nil {
			return err
		}
		if l.branch, err = l.readBranch(p.Onto); err != nil {
			return err
		}
		p.Base, p.Tip, p.Own = l.target(), l.branch.tip, l.branch.own
		c := &candidate{Onto: p.Onto}
		c.Source, c.Picked = l.source()
		if c.Commit, err = l.onTop(c); problem.Is(err, Conflict) {
			p.Conflicted, p.Conflicts = true, l.conflicts
		} else if err != nil {
			return err
		}
		if l.branch.common.Files == "" {
			// Found now, this costs no agent whose work could not be pushed.
			if kept, _ := l.repo.Contains(ctx, cmp.Or(c.Commit, p.Onto), p.Tip); l.branch.shared && !kept && c.Commit != p.Onto {
				return l.notOurs()
			}
			return nil
		}
		foot, err := l.repo.MergeBase(ctx, p.Tip, p.Onto)
		if err != nil {
			return err
		}
		has, err := l.repo.Contains(ctx, l.work.From, foot)
		if p.Stale = !has; err == nil && l.branch.shared {
			p.Theirs, err = l.theirs(foot)
		}
		return err
	})
	return p, err
}

func whileHeld(ctx context.Context, st *store.Store, of store.Subject, task string, do func(*landing) error) error {
	held, err := hold(ctx, st, of, task)
	if err != nil {
		return err
	}
	defer held.Release()
	l := &landing{Options: Options{Task: task, AsBefore: true}, ctx: ctx, store: st, write: held.Write, work: held.Work}
	if err := l.load(held); err != nil {
		return err
	}
	return do(l)
}

// theirs is what the branch has beyond the work and beyond foot, the last commit that it has of the base.
func (l *landing) theirs(foot string) (*worktree.Theirs, error) {
	b := l.branch
	before, err := l.repo.Merge(l.ctx, b.common.Files, foot)
	if err != nil {
		return nil, err
	}
	if changed, err := l.repo.Changed(l.ctx, before.Tree, b.tip); err != nil || len(changed) == 0 {
		return nil, err
	}
	t := &worktree.Theirs{}
	if t.From, err = l.repo.WriteOwn(l.ctx, before.Tree, "before others' commits", foot); err != nil {
		return nil, err
	}
	if t.To, err = l.repo.WriteOwn(l.ctx, b.tip+"^{tree}", "others' commits", t.From); err != nil {
		return nil, err
	}
	if l.isAllPushed() && l.part == nil && l.work.Start == l.work.From {
		t.Whole, t.WholeOf = worktree.Change{From: foot, To: t.To}, l.work.To
	}
	return t, l.keep(t.To)
}

// NoteTaken records that the work, or those tasks of it, now has what others had changed at that position.
// From then on a landing takes the work's version of it for the later one.
func NoteTaken(st *store.Store, key string, p Position, tasks []string) error {
	return st.Write(func(tx *store.Tx) error {
		j, err := readJournal(tx, key)
		if err != nil {
			return err
		}
		j.noteCommon(p.Tip, common{Files: p.Theirs.To})
		if len(tasks) > 0 && !slices.ContainsFunc(j.Taken, func(t taken) bool { return t.Change == p.Theirs.Change }) {
			j.Taken = append(j.Taken, taken{tasks, p.Theirs.Change})
		}
		return tx.Do("UPDATE land_journals SET journal = ? WHERE owner = ?", store.JSON(j), key)
	})
}

// Knows reports that the work with that work.Key was pushed as a commit, or has taken it in.
func Knows(st *store.Store, key, commit string) (bool, error) {
	j, err := store.Get(st, func(tx *store.Tx) (*journal, error) { return readJournal(tx, key) })
	_, known := j.commonAt(commit)
	return known, err
}

// WasPushed reports that a landing of that very work, and not of one that took it along, has pushed.
func WasPushed(tx *store.Tx, key string) (bool, error) {
	j, err := readJournal(tx, key)
	return j.Branch != "", err
}

func readJournal(tx *store.Tx, key string) (*journal, error) {
	j, err := store.One(tx, func(j *journal) []any { return []any{store.JSON(j)} }, "SELECT journal FROM land_journals WHERE owner = ?", key)
	return cmp.Or(j, &journal{}), err
}

// load finds the work and what earlier landings remember of it.
func (l *landing) load(held *work.Held) error {
	if l.AsBefore {
		j, err := store.Get(l.store, func(tx *store.Tx) (*journal, error) { return readJournal(tx, work.Key(held.UUID, l.Task)) })
		if err != nil {
			return err
		}
		l.Partial = j.Partial
	}
	if err := l.loadWork(held); err != nil {
		return err
	}
	return l.readJournals()
}
