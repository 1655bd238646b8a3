package job

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/worktree"
)

// Change is the job's sealed work.
func (w *Worktree) Change() worktree.Change {
	return worktree.Change{From: cmp.Or(w.From, w.BaseCommit), To: cmp.Or(w.Seal, w.BaseCommit)}
}

// Warnings tell of its change, and of what that lacks.
func (w *Worktree) Warnings() []string { return slices.Concat(w.Doubts, w.Omitted.Warnings()) }

// Describe is the job's work, as its worktree must know it to find the change.
func (j *Job) Describe() worktree.Work {
	w := j.Worktree
	work := worktree.Work{Name: j.Name, Last: w.Change(), Omitted: w.Omitted}
	if w.Rebased != nil {
		work.Conflicted = len(w.Rebased.Conflicts) > 0
	}
	if w.Base != "" {
		work.Bases = []string{git.BranchRef(w.Base), "refs/remotes/" + w.Base}
	}
	return work
}

// Checkout is the one that the job was started in, or what is left of its repository.
func (j *Job) Checkout() git.Checkout {
	from, err := git.Find(j.Spec.Dir)
	if err != nil || from.Repo != j.Repo {
		from = git.Bare(j.Repo)
	}
	return from.Surviving()
}

// Trailer is the last line of the commits that its seals make.
func (j *Job) Trailer() string { return "Oarlock-Job: " + j.Name }

// SealRef is where the work of a job with a worktree is kept, whatever becomes of its branch.
func (j *Job) SealRef() string { return git.RefsOf(j.UUID) + "seal" }

// Variables are the job's own, with its worktree's ports and slot if it has any.
func (j *Job) Variables() []string {
	vars := slices.Clone(j.Spec.Vars)
	if w := j.Worktree; w != nil && w.Port != 0 {
		filler := strings.NewReplacer("${OARLOCK_PORT}", strconv.Itoa(w.Port), "${OARLOCK_SLOT}", strconv.Itoa(w.Slot))
		for i := range vars {
			vars[i] = filler.Replace(vars[i])
		}
	}
	return vars
}

// SetupDue reports that the next launch runs the worktree's setup, and not the job's own command.
func (j *Job) SetupDue() bool { return j.Worktree != nil && j.Spec.Setup != "" && !j.Worktree.SetUp }

// NewBase is a commit to move a job's work onto, before its agent continues.
type NewBase struct {
	Name, Commit string
	Refusal      string           // why the work has not landed there, if that is known
	Theirs       *worktree.Theirs // to become a part of the work
}

// Takes is what Rebased.Theirs becomes.
func (b NewBase) Takes() string {
	if b.Theirs == nil {
		return ""
	}
	return b.Theirs.To
}

// Rebased is work that has been moved to a new base, where it is uncommitted until the next seal.
type Rebased struct {
	Message   string   `json:"message"` // of the commits that it had
	Conflicts []string `json:"conflicts,omitempty"`
	Theirs    string   `json:"theirs,omitempty"` // the end of the change of others' that it has taken in
}
