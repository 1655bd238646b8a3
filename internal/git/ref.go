package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Commit returns the commit that rev names, or "" if it names none.
func (c Checkout) Commit(ctx context.Context, rev string) (string, error) {
	return orNothing(c.Run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", rev+"^{commit}"))
}

// orNothing is for a command that says "there is none" by exiting 1.
func orNothing(out string, err error) (string, error) {
	if Exited(err, 1) {
		return "", nil
	}
	return out, err
}

// SetRef points ref at commit, wherever it was.
func (c Checkout) SetRef(ctx context.Context, ref, commit string) error {
	_, err := c.Run(ctx, "update-ref", "--no-deref", "--", ref, commit)
	return err
}

// SwapRef points ref at commit only if it is at old. An empty old means that it must not exist.
func (c Checkout) SwapRef(ctx context.Context, ref, commit, old string) error {
	_, err := c.Run(ctx, "update-ref", "--no-deref", "-m", "oarlock", "--", ref, commit, old)
	return err
}

// UpdateRefs applies all of a script for "git update-ref --stdin", or none of it. An empty one starts no process.
func (c Checkout) UpdateRefs(ctx context.Context, script string, flags ...string) error {
	script = strings.TrimSpace(script)
	if script == "" {
		return nil
	}
	_, err := c.Command(ctx, append([]string{"update-ref", "--no-deref", "--stdin"}, flags...)...).Given([]string{script}, "\n").Bytes()
	return err
}

// Contains reports whether commit is tip or one of its ancestors.
func (c Checkout) Contains(ctx context.Context, tip, commit string) (bool, error) {
	_, err := c.Run(ctx, "merge-base", "--is-ancestor", "--end-of-options", commit, tip)
	if Exited(err, 1) {
		return false, nil
	}
	return err == nil, err
}

// MergeBase is the newest commit that two others share, or "".
func (c Checkout) MergeBase(ctx context.Context, a, b string) (string, error) {
	return orNothing(c.Run(ctx, "merge-base", "--end-of-options", a, b))
}

func (c Checkout) TreeOf(ctx context.Context, commit string) (string, error) {
	return c.Run(ctx, "rev-parse", "--verify", "--end-of-options", commit+"^{tree}")
}

// DeleteRefs removes all of the refs, or none. One that has a Commit must be at it.
func (c Checkout) DeleteRefs(ctx context.Context, refs ...Ref) error {
	var script strings.Builder
	for _, ref := range refs {
		script.WriteString(strings.TrimSpace("delete "+ref.Name+" "+ref.Commit) + "\n")
	}
	return c.UpdateRefs(ctx, script.String())
}

// Ref is a ref, by its full name.
type Ref struct {
	Name, Commit string
	CheckedOut   string // the folder of a work tree that is on this branch
}

// Refs lists those that match the patterns, which may follow options for git for-each-ref.
func (c Checkout) Refs(ctx context.Context, patterns ...string) ([]Ref, error) {
	return c.refs(ctx, "", patterns)
}

// FindBranches reads branches, by name, and finds where each is checked out.
func (c Checkout) FindBranches(ctx context.Context, branches ...string) (map[string]Ref, error) {
	var patterns []string
	for _, branch := range branches {
		patterns = append(patterns, BranchRef(branch))
	}
	refs, err := c.refs(ctx, "%(worktreepath)", patterns)
	found := make(map[string]Ref)
	for _, ref := range refs {
		found[strings.TrimPrefix(ref.Name, BranchRef(""))] = ref
	}
	return found, err
}

func (c Checkout) refs(ctx context.Context, checkedOut string, patterns []string) (refs []Ref, err error) {
	listed, err := c.Run(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname) " + checkedOut}, patterns...)...)
	for line := range strings.Lines(listed) {
		if f := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3); len(f) == 3 {
			refs = append(refs, Ref{Commit: f[0], Name: f[1], CheckedOut: f[2]})
		}
	}
	return refs, err
}

// Lacking says which of the commits are in the history of none of the tips, or are not in the repository at all.
func (c Checkout) Lacking(ctx context.Context, tips, commits []string) (map[string]bool, error) {
	known, err := c.Command(ctx, "cat-file", "--batch-check=%(objectname)").Given(commits, "\n").Text()
	if err != nil {
		return nil, err
	}
	lacking := make(map[string]bool)
	for line := range strings.Lines(known) {
		if id, missing := strings.CutSuffix(strings.TrimSpace(line), " missing"); missing {
			lacking[id] = true
		}
	}
	revisions := slices.Clone(commits)
	for _, tip := range tips {
		revisions = append(revisions, "^"+tip)
	}
	listed, err := c.Command(ctx, "rev-list", "--ignore-missing", "--stdin").Given(revisions, "\n").Text()
	for id := range strings.FieldsSeq(listed) {
		lacking[id] = true
	}
	return lacking, err
}

// BranchPrefix starts the name of every branch that oarlock makes.
const BranchPrefix = "oarlock/"

// OwnRefs starts every ref of oarlock's that is no branch.
const OwnRefs = "refs/oarlock/"

// BranchRef is a branch's full name.
func BranchRef(branch string) string { return "refs/heads/" + branch }

// RefsOf starts every ref that keeps the commits of the job or run with that uuid.
func RefsOf(owner string) string { return OwnRefs + owner + "/" }

// LeftRef keeps a commit that a job or a run has made, and that is no part of its change.
func LeftRef(owner, commit string) string { return RefsOf(owner) + "left/" + commit }

// EarlierRef keeps a commit at which an owner's branch was before oarlock rebuilt it.
func EarlierRef(uuid, commit string) string { return RefsOf(uuid) + "earlier/" + commit }

// UnfinishedRef keeps the files of a worktree that could not be sealed, and all that an operation in it holds.
func UnfinishedRef(owner, worktree string) string { return RefsOf(owner) + "unfinished/" + worktree }

// CollectedRef keeps what gc has found in a worktree.
func CollectedRef(owner, worktree string) string { return RefsOf(owner) + "collected/" + worktree }

// Move is one entry in the reflog of HEAD.
type Move struct{ To, Message string }

// Moves lists how the work tree's HEAD has moved, oldest first. Git may have expired any of it.
func (c Checkout) Moves(ctx context.Context) (moves []Move) {
	if c.HasReftable() {
		listed, _ := c.Run(ctx, "log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", "HEAD", "--") // fails on an unborn branch
		for line := range strings.Lines(listed) {
			to, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			moves = append(moves, Move{to, message})
		}
		slices.Reverse(moves)
		return moves
	}
	for line := range strings.Lines(c.state("logs/HEAD")) {
		who, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		// Renaming the branch is logged as a move to no commit and back.
		if f := strings.Fields(who); len(f) > 1 && strings.Trim(f[1], "0") != "" {
			moves = append(moves, Move{f[1], message})
		}
	}
	return moves
}

// ForgetMoves empties the reflog of HEAD. One that exists is written to, whatever core.logAllRefUpdates says.
func (c Checkout) ForgetMoves(ctx context.Context) error {
	if c.HasReftable() {
		_, err := c.Run(ctx, "reflog", "expire", "--expire=all", "HEAD")
		return err
	}
	file := filepath.Join(c.GitDir, "logs", "HEAD")
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, nil, 0o666))
}

// LogMoves adds to the reflog of HEAD in a git directory that keeps its refs in files.
func LogMoves(gitDir *os.Root, moves []Move) error {
	var lines strings.Builder
	for _, move := range moves {
		fmt.Fprintf(&lines, "%[1]s %[1]s oarlock <oarlock@localhost> %d +0000\t%s\n", move.To, time.Now().Unix(), move.Message)
	}
	log, err := gitDir.OpenFile("logs/HEAD", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = log.WriteString(lines.String())
	return errors.Join(err, log.Close())
}
