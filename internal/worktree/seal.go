package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/worktree/omit"
)

// Change is a piece of work. To has its files, and descends from From, the commit that they are a change to.
type Change struct{ From, To string }

// Work is what the owner of a tree knows of the work in it.
type Work struct {
	Name string
	// Last is its latest seal, or what the tree was given. The zero value stands for the tree's Base.
	Last Change
	// Bases name the branches that it is meant for. What it merges from those is not its change.
	Bases []string
	// Cache accepts the ignored paths that are nobody's work. It may be nil.
	Cache func(path string) bool
	// Omitted is what earlier seals have left out.
	Omitted omit.List
	// Ended says that only a person can have been in the tree since the last seal.
	// One who has just left the branch has not given its work up.
	Ended bool
	// Conflicted says that the tree was given files with conflict markers, which git there knows nothing of.
	Conflicted bool
}

// SealOptions say what is sealed, and where the seal goes.
type SealOptions struct {
	Work
	Ref     string
	Message string
	// Squash drops the commits that were made in the tree. Otherwise the seal goes on top of HEAD,
	// and is HEAD itself if all is committed.
	Squash bool
	// Words, if set, gives what such a seal keeps of the message of a commit that it drops.
	Words func(message string) string
}

// Seal is the work in a tree: committed, synced to disk and under a ref.
type Seal struct {
	Change
	Omitted omit.List
	Words   string // that it has kept of dropped commits
}

// Seal commits the work in the tree, and leaves HEAD at the seal. With an *UnsealedError the tree stays on record as
// the only place that has all of the work. Unless that is unfinished, there is still a seal, of the rest.
func (t *Tree) Seal(ctx context.Context, opts SealOptions) (seal Seal, err error) {
	if err := t.locked(ctx, func(s step) error {
		if err := s.checkUnlocked(); err != nil {
			return err
		}
		seal, err = s.seal(opts)
		return err
	}); err != nil {
		return Seal{}, fmt.Errorf("seal worktree %s: %w", t.Root, err)
	}
	failpoint.Hit("worktree.sealed")
	return seal, t.Kept()
}

func (s step) seal(opts SealOptions) (Seal, error) {
	usedGit, err := s.trustIndex()
	if err != nil {
		return Seal{}, err
	}
	// Git in a proof, or in the person's hands, would look for a repository above the tree.
	if _, err := os.Lstat(filepath.Join(s.Root, ".git")); err != nil {
		if err := s.fixPointer(); err != nil {
			return Seal{}, err
		}
	}
	if s.Branch != "" {
		Refresh(s.ctx, s.Inside()) // the branch may have been moved from elsewhere
	}
	r, err := s.read(s.ctx, s.WithLock(s.lock.File()), opts.Work, usedGit, false)
	defer r.close()
	if err != nil {
		return Seal{}, err
	}
	if err := r.keepFiles(); err != nil {
		return Seal{}, err
	}
	change := r.Last
	if r.unfinished == "" {
		change, err = r.commit(opts)
	}
	if err == nil && r.unfinished != "" {
		change, err = r.Last, r.keepUnfinished()
	}
	if err := cmp.Or(err, r.keepCommits(change)); err != nil {
		return Seal{}, err
	}
	if r.unfinished == "" {
		if err := r.publish(opts, change); err != nil {
			return Seal{}, err
		}
		if r.inside.IsPrivate() && !r.leaveHead {
			if err := s.uncontain(change.To); err != nil {
				return Seal{}, err
			}
		}
		s.noteIndex()
	}
	return Seal{change, r.omissions(), r.words}, s.noteUnsealed(r)
}

// commit makes the seal's commit, under no ref yet. It may find the work unfinished after all.
func (r *reading) commit(opts SealOptions) (change Change, err error) {
	if r.onlyLooking() {
		r.leaveHead = true
		return r.Last, nil
	}
	change.From = r.from
	if opts.Squash {
		if r.words, err = r.ownWords(opts.Words); err != nil {
			return change, err
		}
		// A seal that is made again after a crash finds them here.
		change.To, err = r.write(git.Commit{Parents: []string{r.floor()}, Message: strings.TrimSpace(opts.Message + "\n\n" + r.words)})
		return change, err
	}
	change.To, err = r.commitOnHead(opts.Message)
	if err == nil && r.tree.Branch != "" && (r.offBranch() || r.inside.IsPrivate()) {
		err = r.checkBranch(change, opts.Ref)
	}
	return change, err
}

func (r *reading) offBranch() bool { return r.tree.Branch != "" && r.status.Branch != r.tree.Branch }

// onlyLooking reports that the person has taken the tree off its branch, and made nothing there.
func (r *reading) onlyLooking() bool { return r.Ended && r.offBranch() && len(r.changes) == 0 }

// floor is what a commit that stands for all since the last seal goes on top of.
func (r *reading) floor() string {
	if r.from == r.Last.From {
		return r.Last.To
	}
	return r.from
}

// write commits the files. Work is saved even for a person who has told git no name.
func (r *reading) write(c git.Commit) (string, error) {
	c.Tree = r.files
	commit, err := r.git.Write(r.ctx, c)
	if git.Exited(err, 128) {
		return r.git.WriteOwn(r.ctx, c.Tree, c.Message, c.Parents...)
	}
	return commit, err
}

// checkBranch is for a tree whose branch has not followed it, and which the person may have taken over since.
func (r *reading) checkBranch(change Change, sealRef string) error {
	found, err := r.git.FindBranches(r.ctx, r.tree.Branch)
	branch := found[r.tree.Branch]
	if branch.CheckedOut == r.tree.Root {
		branch.CheckedOut = ""
	}
	ours := branch.Commit == "" || r.trail.feet[branch.Commit] != ""
	if err == nil && !ours {
		ours, err = r.git.Contains(r.ctx, change.To, branch.Commit)
	}
	if err == nil && !ours { // a seal that was cut off may have moved it
		var sealed string
		sealed, err = r.git.Commit(r.ctx, sealRef)
		ours = sealed == branch.Commit
	}
	switch {
	case change == r.Last && branch.Commit == change.To && r.offBranch():
		r.leaveHead = true
	case ours && branch.CheckedOut == "":
	case change == r.Last:
		r.leaveHead = true
	case branch.CheckedOut != "":
		r.unfinished = fmt.Sprintf("its worktree has changes, and its branch %s is checked out in %s; switch that checkout to another", r.tree.Branch, branch.CheckedOut)
	default:
		r.unfinished = fmt.Sprintf("its worktree has changes, and its branch has moved on without them; commit them and run `git merge %.12s`", branch.Commit)
	}
	return err
}

// publish puts the seal under its refs, and brings the tree's index and HEAD to it.
func (r *reading) publish(opts SealOptions, change Change) error {
	script := fmt.Sprintf("update %s %s\n", opts.Ref, change.To)
	if r.tree.Unfinished != "" {
		script += fmt.Sprintf("delete %s\ndelete %s\n", r.tree.unfinishedRef(), fromRef)
	}
	if r.leaveHead {
		return r.git.UpdateRefs(r.ctx, script)
	}
	if r.behind != "" {
		if _, err := r.git.Run(r.ctx, "read-tree", "-m", "-u", r.behind, r.files); err != nil {
			return err
		}
	}
	if err := os.Rename(r.index, filepath.Join(r.tree.GitDir, "index")); err != nil {
		return err
	}
	// HEAD may name a branch that is not the tree's own, which must not move.
	own := r.tree.Branch
	if own == "" {
		return r.git.UpdateRefs(r.ctx, script+"update HEAD "+change.To, "-m", sealMove, "--create-reflog")
	}
	err := r.git.UpdateRefs(r.ctx, script+"update "+git.BranchRef(own)+" "+change.To, "-m", sealMove)
	if err == nil && r.git.AskBranch(r.ctx) != own {
		_, err = r.git.Run(r.ctx, "symbolic-ref", "-m", sealMove, "HEAD", git.BranchRef(own))
	}
	return err
}

// sealMove is how a seal shows in the reflog.
const sealMove = "oarlock: seal"
