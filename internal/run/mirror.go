package run

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/store"
)

// Definition is what a run was started with, or last given.
type Definition struct {
	Site       step.Site  `json:"site"`
	Plan       *plan.Plan `json:"plan"`
	Handoff    string     `json:"handoff,omitzero"`
	Base       string     `json:"base"`
	BaseCommit string     `json:"baseCommit"`
	StartTime  store.Time `json:"startTime"`
}

// Stored reads a run as the store has it, without its tasks, and starts nothing.
func Stored(st *store.Store, uuid string) (*Run, error) {
	return store.Get(st, func(tx *store.Tx) (*Run, error) { return selectRun(tx, uuid) })
}

// Update is a change from a run's history. Whole says that it begins an execution: it has every task, and the plan may be another.
type Update struct {
	board.Change
	Cursor mirror.Cursor
	Whole  bool
}

// Mirror writes a cluster's changes into the store, so that every command reads the run as a local one.
// Any number of processes may: a change is taken once, and in its order.
type Mirror struct {
	Store      *store.Store
	Cluster    mirror.Cluster
	Checkout   git.Checkout // which has fetched the run's commits
	Definition *Definition
}

// Apply takes the changes that the store has not had, and notes that the history is read up to a place.
func (m Mirror) Apply(ctx context.Context, changes []Update, upTo mirror.Cursor) error {
	site := m.Definition.Site
	site.Checkout = m.Checkout
	if err := os.MkdirAll(Dir(m.Store, site.UUID), 0o700); err != nil {
		return err
	}
	if len(changes) > 0 {
		if err := m.moveBranch(ctx, site, changes[len(changes)-1]); err != nil {
			return err
		}
	}
	return m.Store.Write(func(tx *store.Tx) error {
		r, err := m.findOrInsert(tx, site)
		if err != nil {
			return err
		}
		// A change speaks of tasks by their index in the plan of its time.
		p, err := storedIDs(tx, r.UUID)
		if err != nil {
			return err
		}
		for _, c := range changes {
			if !r.Cluster.Cursor.Before(c.Cursor) {
				continue
			}
			if c.Whole {
				c.Plan = m.Definition.Plan
			}
			p = cmp.Or(c.Plan, p)
			if err := m.apply(tx, r, p, c); err != nil {
				return err
			}
		}
		if r.Cluster.Cursor.Before(upTo) {
			r.Cluster.Cursor = upTo
		}
		r.Cluster.Trouble = ""
		return putCluster(tx, r.UUID, r.Cluster)
	})
}

func putCluster(tx *store.Tx, uuid string, c *mirror.Cluster) error {
	return tx.Do("UPDATE runs SET cluster = ? WHERE uuid = ?", store.JSON(c), uuid)
}

// ChangeCluster corrects where a run is, or says what keeps its mirror from being up to date.
func ChangeCluster(st *store.Store, uuid string, change func(*mirror.Cluster)) error {
	return st.Write(func(tx *store.Tx) error {
		r, err := selectRun(tx, uuid)
		if err != nil || r.Cluster == nil {
			return err
		}
		change(r.Cluster)
		return putCluster(tx, uuid, r.Cluster)
	})
}

func (m Mirror) findOrInsert(tx *store.Tx, site step.Site) (*Run, error) {
	if r, err := selectRun(tx, site.UUID); !problem.Is(err, problem.UnknownName) {
		return r, err
	}
	o, cluster := m.Definition, m.Cluster
	cluster.Cursor = mirror.Cursor{}
	r := &Run{UUID: site.UUID, Name: site.Name, Site: site, Base: o.Base, BaseCommit: o.BaseCommit}
	err := errors.Join(insert(tx, r, Spec{Plan: o.Plan, Checkout: site.Checkout, Handoff: o.Handoff, Cluster: &cluster}),
		tx.Do("UPDATE runs SET start_time = ? WHERE uuid = ?", o.StartTime, r.UUID))
	if err != nil {
		return nil, err
	}
	return selectRun(tx, r.UUID)
}

// moveBranch keeps the local branch at the run's tip, unless it is someone else's or checked out. The
// run does not depend on it.
func (m Mirror) moveBranch(ctx context.Context, site step.Site, last Update) error {
	known, err := Stored(m.Store, site.UUID)
	if err == nil && (!known.Cluster.Cursor.Before(last.Cursor) || known.Tip == last.Tip && known.Cluster.Cursor.Generation > 0 && last.Status.Live()) {
		return nil
	}
	isKnown := err == nil
	namesakes, err := store.ReadColumn[int](m.Store, "SELECT 1 FROM runs WHERE name = ? AND repo = ? AND uuid <> ?", site.Name, site.Checkout.Repo, site.UUID)
	if err != nil || len(namesakes) > 0 {
		return err
	}
	branch := localBranch{m.Store, site}
	at, err := site.Repo().Commit(ctx, branch.ref())
	if err != nil || at == last.Tip {
		return err
	}
	if behind, _ := site.Repo().Contains(ctx, last.Tip, cmp.Or(at, last.Tip)); behind || isKnown && at == known.Tip {
		_ = branch.move(ctx, at, last.Tip)
	}
	return nil
}

// BeingSubmitted reports whether a command on this machine may be about to hand the run to its cluster.
func BeingSubmitted(st *store.Store, uuid string) bool { return proc.Locked(lockPath(st, uuid)) }

func busyOnCluster(r *Run) error {
	return problem.New(problem.LockBusy, "run %s is running at the cluster %s", r.Name, r.Cluster.Address).
		WithHint("wait for it with: oarlock wait %[1]s, or end it with: oarlock stop %[1]s", r.Name)
}

func (m Mirror) apply(tx *store.Tx, r *Run, p *plan.Plan, u Update) error {
	for i := range u.Tasks {
		if i < 0 || i >= len(p.Tasks) {
			return problem.New(problem.InvalidInput, "the cluster tells of a task that the plan of %s does not have", r.Name)
		}
	}
	if u.Whole {
		// An execution begins with only a summary of what is done.
		known, err := selectTasks(tx, "run = ?", r.UUID)
		if err := cmp.Or(err, tx.Do("UPDATE runs SET base_commit = ? WHERE uuid = ?", m.Definition.BaseCommit, r.UUID)); err != nil {
			return err
		}
		graph := plan.NewGraph(p)
		for _, t := range known {
			if i, ok := graph.Index(t.ID); ok && t.Status == plan.Done && u.Tasks[i].Status == plan.Done && u.Tasks[i].Merged == string(t.Merged) {
				delete(u.Tasks, i)
			}
		}
	}
	return r.putChange(tx, m.Store, p, u.Change)
}

// HaltMirror ends a run that no workflow drives, so that it can be resumed. It does nothing if the mirror
// has moved on since r was read.
func HaltMirror(st *store.Store, r *Run, cause error) error {
	b, _, err := LoadBoard(st, r)
	if err != nil {
		return err
	}
	b.HaltFor(board.HaltOf(cause))
	now := time.Now()
	status := b.ShutDown(now)
	b.Clock(status, now)
	c := b.Change(status, now)
	return st.Write(func(tx *store.Tx) error {
		stored, err := selectRun(tx, r.UUID)
		if err != nil || stored.Cluster.Cursor != r.Cluster.Cursor || !stored.Status.Live() {
			return err
		}
		return r.putChange(tx, st, b.Plan(), c)
	})
}
