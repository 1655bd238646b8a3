package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/text"
)

// merger is one try of an activity of the merge queue. It is a step.AdvanceJournal.
type merger struct {
	w *worker
	*runVersion
	hosted *hostedRun
	call   queueCall
	lease  *lease
	fence  *fence
	merged board.Merged // as the step last saved it
}

// queueActivity makes an activity of one of a merger's steps.
func queueActivity[T any](w *worker, what string, do func(*merger) (T, error)) func(context.Context, queueCall) (T, error) {
	return func(ctx context.Context, call queueCall) (outcome T, err error) {
		l, end := w.lease(ctx, call.Token)
		defer end()
		g, e, leave, err := w.host(l, call.Run)
		defer leave()
		if err == nil {
			outcome, err = do(&merger{w: w, runVersion: e, hosted: g, call: call, lease: l, fence: newMergeFence(w.clone.Remote, call.Run, l.token)})
		}
		if err == nil {
			return outcome, nil
		}
		why, moved := w.logEarlyEnd(what, err)
		if _, refused := errors.AsType[refusedError](err); refused {
			return outcome, temporal.NewNonRetryableApplicationError(why, "", nil)
		} else if moved {
			return outcome, passOn(why, time.Millisecond)
		}
		return outcome, passOn(why, 0)
	}
}

func (m *merger) input() (step.BuildInput, error) {
	fetch := func() error { return m.w.clone.fetch(m.lease, m.ref, nil, "*") }
	return fromBlobs(m.lease, m.w.clone.Remote, fetch, func(x texts) step.BuildInput {
		in := step.BuildInput{Site: m.Site, Candidate: m.call.Candidate}
		for _, e := range m.call.Entries {
			t, own := new(e.Override.On(m.Plan.Tasks[e.Task])), x.text(e.Message)
			if own == lostText {
				own = ""
			}
			in.Entries = append(in.Entries, board.Entry{Task: t.ID, Base: e.Base, Seal: e.Seal, Date: e.Date, Requeued: e.Requeued, Message: board.CommitMessage(t, e.Agent, own)})
		}
		return in
	})
}

// fetch takes the fence and the candidate's commits, unless all of known are here already. It gives the fence's local name.
func (m *merger) fetch(known ...string) (string, error) {
	patterns := []string{tipRef, "merge/*"}
	if m.call.Candidate.Rewrite != nil {
		patterns = append(patterns, "earlier/*")
	}
	for _, task := range m.call.Candidate.Tasks {
		patterns = append(patterns, mirror.TaskFolder(task)+"/*")
	}
	return m.ref.tracking() + mirror.MergeFence, m.w.clone.fetch(m.lease, m.ref, known, patterns...)
}

func (m *merger) fetchCandidate() error {
	commits := []string{m.call.Candidate.Tip}
	for _, e := range m.call.Entries {
		commits = append(commits, e.Seal)
	}
	if r := m.call.Candidate.Rewrite; r != nil {
		commits = append(commits, r.With...)
	}
	_, err := m.fetch(commits...)
	return err
}

func (m *merger) texts() texts { return toBlobs(m.fence.files, m.call.Candidate.Tip, m.w.masking()) }

// leaveFiles adds the logs and texts of a step that does not own the fence.
func (m *merger) leaveFiles() error {
	if len(m.fence.files) == 0 {
		return nil
	}
	return m.fence.annex(context.WithoutCancel(m.lease), func(ctx context.Context) (string, error) {
		return m.ref.tracking() + mirror.MergeFence, m.w.clone.fetch(ctx, m.ref, nil, "merge/*")
	})
}

func (m *merger) build() (board.Built, error) {
	if err := m.fetchCandidate(); err != nil {
		return board.Built{}, err
	}
	in, err := m.input()
	if err != nil {
		return board.Built{}, err
	}
	built, err := m.steps.Build(context.WithoutCancel(m.lease), in)
	if err != nil {
		return built, err
	}
	built.Conflicts = m.texts().conflicts(built.Conflicts)
	return built, m.leaveFiles()
}

// check keeps no state: another worker would verify afresh.
func (m *merger) check() (board.Checked, error) {
	endTurn, err := m.hosted.takeTurn(m.lease, "/"+m.call.Place.Worktree) // no task's id has a slash
	if err != nil {
		return board.Checked{}, err
	}
	defer endTurn()
	if err := m.fetchCandidate(); err != nil {
		return board.Checked{}, err
	}
	build, err := m.input()
	if err != nil {
		return board.Checked{}, err
	}
	in := step.CheckInput{BuildInput: build, Rules: m.rules, State: board.CheckState{Place: m.call.Place}}
	checked, state, err := m.steps.Check(m.lease, in, func(state board.CheckState) error {
		if last := board.LastJob(state.Jobs); last != nil && last.Step == board.StepTeardown {
			return nil
		}
		return m.lease.check()
	})
	if err == nil {
		err = m.lease.check() // only the workflow's word cancels it, and a worker that was replaced has no say
	}
	ctx := context.WithoutCancel(m.lease)
	if err != nil {
		for _, j := range state.Jobs {
			_, _ = m.w.jobs.Stop(ctx, j.UUID)
		}
		return checked, err
	}
	x := m.texts()
	new(logTails).add(ctx, m.w.jobs, state.Jobs, m.fence.files, x.mask)
	checked.Ending.Failure, checked.TeardownFailure = x.failure(checked.Ending.Failure), x.failure(checked.TeardownFailure)
	return checked, m.leaveFiles()
}

func (m *merger) advance() (board.Merged, error) {
	endTurn, err := m.hosted.takeTurn(m.lease, mergeTurn)
	if err != nil {
		return board.Merged{}, err
	}
	defer endTurn()
	last, err := m.takeFence()
	if err != nil {
		return board.Merged{}, err
	}
	// An earlier try has moved the branch from this tip, and died before it could tell Temporal.
	from := m.call.Candidate.Tip
	if last.Moved != nil && last.From == from {
		// A run that was given a new base may be back at a tip that it once moved from.
		if at, err := m.w.clone.Repo.Commit(m.lease, m.ref.tracking()+tipRef); err != nil || at != from {
			return *last.Moved, err
		}
	}
	in, err := m.input()
	if err != nil {
		return board.Merged{}, err
	}
	ctx := context.WithoutCancel(m.lease)
	merged, err := m.steps.Advance(ctx, in, nil, m)
	if err != nil {
		return merged, err
	}
	merged.SentBack, merged.Halt = m.texts().conflicts(merged.SentBack), m.texts().halt(merged.Halt)
	if merged.Tip == from {
		return merged, m.fence.advance(ctx, record{})
	}
	if merged.Rewritten {
		m.w.log.Printf("%s: rebuilt its branch", m.Site.Name)
		return merged, nil
	}
	m.w.log.Printf("%s: merged %s", m.Site.Name, text.Count(len(merged.Passed), "task"))
	return merged, nil
}

// takeFence also fetches the refs of the candidate's tasks. A first try has nobody to lock out, so it skips that push.
func (m *merger) takeFence() (record, error) {
	fetch := func() (string, error) { return m.fetch() }
	if m.lease.token.Try > 1 {
		return m.fence.claim(m.lease, fetch, nil)
	}
	fetched, err := fetch()
	if err != nil {
		return record{}, err
	}
	return m.fence.read(m.lease, fetched)
}

// Save keeps the outcome for the push that moves the branch.
func (m *merger) Save(merged board.Merged) error {
	m.merged = merged
	m.merged.SentBack = m.texts().conflicts(merged.SentBack)
	return m.lease.check()
}

// MoveBranch swaps the branch in the same push that advances the fence.
func (m *merger) MoveBranch(ctx context.Context, from, to string) error {
	failpoint.Hit("cluster.moving")
	updates, copies, err := m.retire(ctx)
	if err != nil {
		return err
	}
	updates = append(updates, remote.Update{Ref: branchRef(m.Site.Name), To: to, Lease: &from}, remote.Update{Ref: m.ref.refs() + tipRef, To: to})
	if m.merged.Rewritten {
		updates = append(updates, remote.Update{Ref: git.EarlierRef(m.ref.UUID, from), To: from})
	}
	err = m.fence.advance(ctx, record{From: from, Moved: &m.merged}, updates...)
	if _, refused := errors.AsType[refusedError](err); refused {
		return cmp.Or(checkBranch(ctx, m.w.clone.Remote, m.Site.Name, from), err)
	} else if err != nil {
		return err
	}
	m.w.clone.note(to)
	failpoint.Hit("cluster.moved")
	m.w.warn(m.w.clone.drop(ctx, copies...))
	return nil
}

func branchRef(name string) string { return "refs/heads/" + step.Site{Name: name}.Branch() }

// checkBranch returns the problem board.BranchMoved unless the run's branch is at tip.
func checkBranch(ctx context.Context, r remote.Remote, name, tip string) error {
	refs, err := r.Refs(ctx, branchRef(name))
	if at := refs[branchRef(name)]; err == nil && at != tip {
		return branchMoved(r, name, at, tip)
	}
	return err
}

func branchMoved(r remote.Remote, name, at, tip string) error {
	branch := step.Site{Name: name}.Branch()
	if at == "" {
		return problem.New(board.BranchMoved, "the branch %s has been deleted from the remote", branch).
			WithHint("make it again and continue with: oarlock resume %s", name)
	}
	return problem.New(board.BranchMoved, "the remote's branch %s is at %.12s, where the run did not put it", branch, at).
		WithHint("keep what you want of that under another name, then: %s && oarlock resume %s",
			text.Shell("git", "push", "--force", r.Public(), fmt.Sprintf("%.12s:%s", tip, branchRef(name))), name)
}

// finisher ends runs. A worker has one, and so has a command that stops a run.
type finisher struct {
	remote remote.Remote
	// fetch takes the run's refs that match, and returns the start of their local names.
	fetch func(ctx context.Context, r runRef, patterns ...string) (string, error)
}

// finish is the activity that fences off any merge that is still about, and leaves the run's result on
// the remote. It returns a halt if someone has moved the branch.
func (f finisher) finish(ctx context.Context, call finishCall) (halt *board.Halt, err error) {
	fetch := func() (string, error) {
		local, err := f.fetch(ctx, call.Run, "merge/*")
		return local + mirror.MergeFence, err
	}
	_, err = newMergeFence(f.remote, call.Run, call.Token).claim(ctx, fetch, func(r *record) error {
		result, tip := call.Result, call.Result.Tip
		if r.Moved != nil && r.From == tip {
			tip = r.Moved.Tip // a resume will find it
		}
		err := checkBranch(ctx, f.remote, call.Name, tip)
		halt = nil
		if problem.Is(err, board.BranchMoved) {
			halt, err = board.HaltOf(err), nil
			result.Status, result.Halt = board.Failed, cmp.Or(result.Halt, halt)
		}
		r.Definition, r.Result, r.EndedBy = call.Run.Definition, &result, call.Token
		return err
	})
	return halt, err
}

// Git reads every ref of both ends for each push. So that a push costs no more at a run's end than at its
// start, a merged task keeps no ref: the merges' fence takes over its commits and its files.

// retire adds the tasks that are being merged to the fence's next commit. It returns the updates that
// delete their refs on the remote, and the names of their copies here.
func (m *merger) retire(ctx context.Context) (deletions []remote.Update, copies []string, err error) {
	if len(m.merged.Passed) == 0 {
		return nil, nil, nil
	}
	args := []string{"for-each-ref", "--format=%(objectname) %(tree) %(refname)"}
	for _, c := range m.merged.Passed {
		args = append(args, m.ref.tracking()+mirror.TaskFolder(c.Task))
	}
	listed, err := m.w.clone.Repo.Run(ctx, args...)
	for line := range strings.Lines(listed) {
		fields := strings.Fields(line)
		commit, tree, ref := fields[0], fields[1], strings.TrimPrefix(fields[2], m.ref.tracking())
		if folder, isFence := strings.CutSuffix(ref, "/fence"); isFence {
			m.fence.folders[folder] = tree
		}
		if !slices.Contains(m.fence.parents, commit) {
			m.fence.parents = append(m.fence.parents, commit)
		}
		deletions, copies = append(deletions, remote.Update{Ref: m.ref.refs() + ref}), append(copies, fields[2])
	}
	return deletions, copies, err
}
