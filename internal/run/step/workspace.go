package step

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/plan"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// workspace is a worktree with its ports, its variables and its jobs. Attempts and verify both work in one.
type workspace struct {
	steps *Steps
	site  Site
	rules *plan.Plan
	task  *plan.Task // nil for verify
	place board.Place
	label string   // between the run's name and the step in a job's name; empty for verify, as no task's id is
	given []string // variables beside those that all have

	// ctx is for git and the store, which are never cut short. stop ends the jobs.
	ctx, stop context.Context
	// jobs is in the caller's record, which save stores. Those from firstJob on are this visit's.
	jobs     *[]board.StepJob
	firstJob int
	save     func() error
	// locks are held from the first job on. waitsFor is in the caller's record too.
	locks    []string
	waitsFor *string

	// agentFollows says that the setup is for an agent, and keepsPlace that this process holds its place in between.
	agentFollows, keepsPlace bool
	arrived                  store.Time // in the fleet's queue

	tree        *reusedTree
	port, slot  int
	locked      bool
	stoppedHere bool // someone stopped a job while this step watched it
}

func (w *workspace) path() string { return WorktreePath(w.steps.store, w.site, w.place.Worktree) }

// FeedbackPath is beside the worktree, so that no seal takes it.
func FeedbackPath(worktree string) string { return worktree + ".feedback" }

// enter makes the worktree hold that commit, the cache, the copied files and nothing else.
func (w *workspace) enter(commit string) error {
	if err := w.checkOut(commit); err != nil {
		return err
	}
	from, files, err := w.steps.filesToCopy(w.ctx, w.site, w.rules.Copy)
	if err != nil {
		return err
	}
	if err := w.tree.Copy(from, files); err != nil {
		return err
	}
	failpoint.Hit("run.checked-out")
	return w.lease(true)
}

// lease gets the worktree's ports and slot. idle says that nothing runs in it.
func (w *workspace) lease(idle bool) (err error) {
	if w.port, err = w.tree.LeasePorts(idle); err != nil {
		return err
	}
	// The board keeps the slots of its own worktrees apart. An opened one, or a landing's, stands alone.
	owner := w.path()
	if w.place.OnBoard() {
		owner = w.site.UUID
	}
	w.slot, err = w.tree.LeaseSlot(owner, w.place.Slot)
	return err
}

func (w *workspace) checkOut(commit string) (err error) {
	if w.tree, err = w.steps.findTree(w.path()); err != nil {
		return err
	}
	if w.tree != nil && !w.tree.Reconfigured() {
		if err := w.tree.Reset(w.ctx, commit, w.rules.InCache()); err == nil || haltsRun(err) {
			return err
		}
	}
	// What one task has done to the worktree must not fail all that come after it.
	if w.tree != nil {
		if err := w.tree.GiveUp(); err != nil {
			return err
		}
	}
	spec := worktree.Spec{Repo: w.site.Checkout.Repo, Path: w.path(), Owner: w.site.UUID, Commit: commit}
	if _, err := worktree.Create(w.ctx, w.steps.store, spec); err != nil {
		return err
	}
	w.tree, err = w.steps.findTree(w.path())
	return err
}

// reenter takes the worktree as it stands, and reports whether it is still there.
func (w *workspace) reenter() (found bool, err error) {
	if w.tree, err = w.steps.findTree(w.path()); err != nil || w.tree == nil {
		return false, err
	}
	return true, w.lease(false)
}

func (w *workspace) writeFeedback(f *board.Failure) error {
	var content string
	if f != nil {
		content = text.HeadTail(strings.TrimRight(f.Reason+"\n"+f.Output, "\n")+"\n", board.MaxFailureText)
	}
	return os.WriteFile(FeedbackPath(w.path()), []byte(content), 0o600)
}

func (w *workspace) variables() []string {
	own := []string{"OARLOCK_RUN=" + w.site.Name, "OARLOCK_PORT=" + strconv.Itoa(w.port), "OARLOCK_SLOT=" + strconv.Itoa(w.slot)}
	return w.rules.Environment(w.task, append(own, w.given...)...)
}

// setUp runs setup on the commit that the worktree has, unless its inputs are as they were last time.
func (w *workspace) setUp(step board.Step, commit string) error {
	if w.rules.Setup == "" {
		return nil
	}
	if step == board.StepSetup && w.recorded(step) == nil {
		if len(*w.jobs) > w.firstJob {
			return nil // this visit has skipped the setup, and later jobs have run
		}
		if current, err := w.setupIsCurrent(commit); current || err != nil {
			return err
		}
	}
	w.tree.setupCommit = ""
	if err := w.command(step, w.rules.Setup, time.Duration(w.rules.Timeout)); err != nil {
		return err
	}
	w.tree.setupCommit, w.tree.setupEnv = commit, w.setupEnv()
	return nil
}

// setupEnv is the variables that a setup may have built into what it made.
func (w *workspace) setupEnv() []string {
	return slices.DeleteFunc(w.variables(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		placed := name == "OARLOCK_PORT" || name == "OARLOCK_SLOT" || name == "OARLOCK_ITEM" || name == "OARLOCK_TRY"
		return strings.HasPrefix(name, "OARLOCK_") && (!placed || !strings.Contains(w.rules.Setup, name))
	})
}

func (w *workspace) setupIsCurrent(commit string) (bool, error) {
	if w.rules.SetupInputs == nil || w.tree.setupCommit == "" || !slices.Equal(w.tree.setupEnv, w.setupEnv()) {
		return false, nil
	}
	changed, err := w.site.Repo().Changed(w.ctx, w.tree.setupCommit, commit)
	return err == nil && !w.touchesSetup(changed), err
}

func (w *workspace) touchesSetup(changed []string) bool {
	return slices.ContainsFunc(changed, func(path string) bool { return plan.Match(w.rules.SetupInputs, path) })
}

// tearDown runs even after a stop, if the visit has run anything. It returns the teardown's own failure.
func (w *workspace) tearDown(script string) (*board.Failure, error) {
	ran := slices.ContainsFunc((*w.jobs)[w.firstJob:], func(j board.StepJob) bool { return j.Step != board.StepReview })
	if !ran {
		return nil, nil
	}
	return w.runTeardown(script)
}

func (w *workspace) runTeardown(script string) (*board.Failure, error) {
	if script == "" {
		return nil, nil
	}
	defer func(stop context.Context, stoppedHere bool) { w.stop, w.stoppedHere = stop, stoppedHere }(w.stop, w.stoppedHere)
	w.stop = w.ctx
	ending, err := endingOf(board.StepTeardown, w.command(board.StepTeardown, script, time.Duration(w.rules.Timeout)))
	if ending == nil || err != nil {
		return nil, err
	}
	if ending.Failure == nil {
		return board.NewFailure(board.StepTeardown, fmt.Sprint(ending.Result), ""), nil
	}
	return ending.Failure, nil
}

// checkOwnFiles refuses a check that would test the person's files.
func (w *workspace) checkOwnFiles(step board.Step) error {
	if step != board.StepProof && step != board.StepVerify {
		return nil
	}
	link, source := w.tree.LinkToSources()
	if link == "" {
		return nil
	}
	cause := fmt.Sprintf("%s is a link to another checkout's, so this would test %s; install the packages in the worktree, or list node_modules under copy", link, source)
	return &board.Ending{Result: board.Rejected, Failure: board.NewFailure(step, cause, "")}
}
