package gc

import (
	"os"
	"path/filepath"
	"slices"

	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/work"
	"oarlock/internal/worktree"
)

// owner is a job or a run, with all that it owns. Unless this is a dry run, its lock is held.
type owner struct {
	*collector
	Item
	job *job.Job // nil for a run
	run *run.Run // nil for a job
	// steps are a run's jobs, and those that have verified a landing.
	steps []*job.Job
	// discard says that the person has given up whatever has not landed.
	discard bool
	// glancing says that what git said when the collection began will do.
	glancing bool
	standing *work.Standing // once git has been asked
}

// work is nil for a job without a worktree.
func (w *owner) work() *work.Work {
	if w.run != nil {
		return work.OfRun(w.run)
	}
	return work.OfJob(w.job)
}

// whileLocked reads a job or a run again, and calls do while nothing can resume it.
func (c *collector) whileLocked(item Item, do func(*owner) error) error {
	if item.Type == Job {
		with := func(j *job.Job) error {
			if j.Worktree != nil && !c.dry {
				unlock, err := work.LockJob(c.store, j)
				if err != nil {
					return err
				}
				defer unlock()
			}
			return do(&owner{collector: c, Item: c.jobItem(j), job: j, steps: c.ofRun[j.UUID]})
		}
		if c.dry {
			return with(c.byUUID[item.UUID])
		}
		return c.jobs.WhileEnded(c.ctx, item.UUID, with)
	}
	if !c.dry {
		lock, err := run.TryTake(c.store, item.UUID, "gc")
		if err != nil {
			return err
		}
		defer lock.Unlock()
		unlock, err := work.LockRun(c.store, lock.Run.Subject())
		if err != nil {
			return err
		}
		defer unlock()
	}
	r, err := run.Get(c.store, item.UUID)
	if err != nil {
		return err
	}
	if r.EndTime.IsZero() && !c.dry {
		r.Status = board.Interrupted // its lock is ours
	}
	return do(&owner{collector: c, Item: c.runItem(r), run: r, steps: c.ofRun[r.UUID]})
}

// trimsOnly reports that only worktrees go. Unasked, gc leaves the records, logs and containers of recent work:
// they are nowhere else, and someone may be about to read them.
func (c *collector) trimsOnly(why Reason) bool { return c.policy.Auto && why == ForSpace }

// trimmed reports, with no lock and no git, that a job or a run has neither a log nor a worktree left.
func (c *collector) trimmed(item Item) bool {
	log := run.LogPath(c.store, item.UUID)
	if item.Type == Job {
		log = c.byUUID[item.UUID].LogPath
	}
	return !exists(log) && !c.hasWorktree(item)
}

func (c *collector) hasWorktree(item Item) bool {
	return slices.ContainsFunc(c.owned[item.UUID], func(r store.Resource) bool { return r.Kind == worktree.Kind })
}

func (c *collector) takeWork(item Item, why Reason) error {
	if c.trimsOnly(why) && !c.hasWorktree(item) {
		return stay(Recent, "")
	}
	if c.trimmed(item) && len(c.owned[item.UUID]) == 0 {
		if unlanded := c.stillUnlanded(item); len(unlanded) > 0 {
			c.report.Kept = append(c.report.Kept, unlanded...)
			return nil
		}
	}
	return c.whileLocked(item, func(w *owner) error {
		if w.Keep != "" {
			return stay(w.Keep, "")
		}
		if !w.Time.Equal(item.Time) {
			return stay(Recent, "it has run again meanwhile")
		}
		return w.take(why)
	})
}

// markKind is the resource that marks a job or a run as being removed. Its name is their folder.
const markKind store.ResourceKind = "folder"

func (w *owner) folder() string {
	if w.job != nil {
		return w.jobs.Folder(w.UUID)
	}
	return run.Dir(w.store, w.UUID)
}

func (w *owner) mark() store.Resource {
	return store.Resource{Kind: markKind, Name: w.folder(), Owner: w.UUID, Repo: store.Text(w.Repo)}
}

// removal is what taking a job or a run comes to.
type removal struct {
	trees  []*worktree.Tree
	others []store.Resource // containers and the like
	// left is what stays. While there is any, so does the record.
	left    []Left
	unsaved []*worktree.Tree // those with changes that are still to be sealed
}

func (w *owner) plan() (r removal, err error) {
	owned, err := store.Get(w.store, func(tx *store.Tx) ([]store.Resource, error) { return tx.Resources(w.UUID) })
	if err != nil {
		return r, err
	}
	needs := func(string) string { return "" }
	if w.run != nil && !w.discard {
		if needs, err = w.run.Needs(w.store); err != nil {
			return r, err
		}
	}
	for _, resource := range owned {
		switch resource.Kind {
		case markKind:
		case worktree.Kind:
			if why := needs(resource.Name); why != "" {
				r.left = append(r.left, w.leaves(Worktree, InUse, resource.Name+": "+why))
				continue
			}
			tree, unsaved, err := w.inspect(resource)
			if err != nil {
				return r, err
			}
			r.trees = append(r.trees, tree)
			if unsaved {
				r.unsaved = append(r.unsaved, tree)
			}
		default:
			r.others = append(r.others, resource)
		}
	}
	return r, nil
}

func (w *owner) leaves(kind Type, why Reason, detail string) Left {
	left := w.left(why, detail)
	left.Type = kind
	return left
}

func (w *owner) take(why Reason) (err error) {
	r, err := w.plan()
	if err != nil {
		return err
	}
	if !w.dry {
		if err := w.releaseSteps(); err != nil {
			return err
		}
		for _, tree := range r.trees {
			if err := w.save(tree, slices.Contains(r.unsaved, tree)); err != nil {
				return err
			}
		}
	}
	if !w.discard {
		unlanded, err := w.unlanded(w.dry && len(r.unsaved) > 0)
		if err != nil {
			return err
		}
		r.left = append(r.left, unlanded...)
	}
	if !w.discard {
		dropped, err := w.dropped()
		if err != nil {
			return err
		}
		r.left = append(r.left, dropped...)
	}
	done := Removal{Reason: why, RecordKept: len(r.left) > 0}
	files := w.files(done.RecordKept)
	if w.trimsOnly(why) {
		done.RecordKept, r.others, files = true, nil, nil
	}
	if !done.RecordKept || len(files)+len(r.trees)+len(r.others) > 0 {
		for _, tree := range r.trees {
			done.Bytes += diskUsage(w.store, tree.Root)
		}
		done.Bytes += diskUsage(w.store, files...)
		if err := w.remove(r, files, done); err != nil {
			return err
		}
	}
	w.report.Kept = append(w.report.Kept, r.left...)
	return nil
}

// files lists the logs or, if the record goes too, all that is in the folders but their locks.
func (w *owner) files(onlyLogs bool) (paths []string) {
	if onlyLogs {
		for _, j := range w.allJobs() {
			paths = append(paths, j.LogPath)
		}
		if w.run != nil {
			paths = append(paths, run.LogPath(w.store, w.UUID))
		}
		return slices.DeleteFunc(paths, func(path string) bool { return !exists(path) })
	}
	for _, folder := range w.folders() {
		if info, err := os.Lstat(folder); err == nil && !info.IsDir() {
			continue // a link, which goes without what it leads to
		}
		entries, _ := os.ReadDir(folder) // the folder's own removal reports what is wrong
		for _, entry := range entries {
			if !isLock(entry) {
				paths = append(paths, filepath.Join(folder, entry.Name()))
			}
		}
	}
	return paths
}

func (w *owner) allJobs() []*job.Job {
	if w.job != nil {
		return append([]*job.Job{w.job}, w.steps...)
	}
	return w.steps
}

func (w *owner) folders() []string {
	folders := []string{w.folder()}
	for _, j := range w.steps {
		folders = append(folders, w.jobs.Folder(j.UUID))
	}
	return folders
}

func (w *owner) repo() git.Checkout { return git.Bare(w.Repo) }
