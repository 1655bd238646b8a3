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
	"oarlock/internal/problem"
	"oarlock/internal/remote"
	"oarlock/internal/run/board"
	"oarlock/internal/run/mirror"
	"oarlock/internal/run/step"
	"oarlock/internal/text"
)

// merger is one try of a merge's activity. It is the merge's step.MergeJournal.
type merger struct {
	w *worker
	*runVersion
	lease *lease
	fence *fence
	batch board.Batch // as the step last saved it
	logs  logTails
}

// merge is the activity that does step.Steps.Merge.
func (w *worker) merge(ctx context.Context, call mergeCall) (board.Merged, error) {
	l, end := w.lease(ctx, call.Token)
	defer end()
	g, e, leave, err := w.host(l, call.Run)
	defer leave()
	var merged board.Merged
	if err == nil {
		m := &merger{w: w, runVersion: e, lease: l}
		if merged, err = m.run(g, call); err == nil {
			w.log.Printf("%s: merged %s", e.Site.Name, text.Count(len(merged.Passed), "task"))
			return merged, nil
		}
	}
	why, moved := w.logEarlyEnd("a merge", err)
	if _, refused := errors.AsType[refusedError](err); refused {
		return merged, temporal.NewNonRetryableApplicationError(why, "", nil)
	} else if moved {
		return merged, passOn(why, time.Millisecond)
	}
	return merged, passOn(why, 0)
}

func (m *merger) run(g *hostedRun, call mergeCall) (board.Merged, error) {
	endTurn, err := g.takeTurn(m.lease, mergeTurn)
	if err != nil {
		return board.Merged{}, err
	}
	defer endTurn()
	last, err := m.takeFence(call)
	if err != nil {
		return board.Merged{}, err
	}
	// An earlier try has moved the branch from this tip, and died before it could tell Temporal.
	if last.Moved != nil && last.From == call.Batch.Tip {
		last.Moved.Cancelled = false
		return *last.Moved, nil
	}
	for i, a := range call.Authors {
		call.Batch.Entries[i].Message = board.CommitMessage(&m.Plan.Tasks[a.Task], a.Agent)
	}
	ctx := context.WithoutCancel(m.lease)
	merged, batch, err := m.steps.Merge(m.lease, step.MergeInput{Site: m.Site, Rules: m.rules, Batch: call.Batch}, m)
	if err == nil && merged.Cancelled {
		err = m.lease.check() // only the person's stop stops the run
	}
	if err != nil {
		for _, j := range batch.Jobs {
			_, _ = m.w.jobs.Stop(ctx, j.UUID)
		}
		return board.Merged{}, err
	}
	m.batch = batch
	payload := m.toPayload(ctx, merged)
	if merged.Tip == call.Batch.Tip {
		err = m.fence.advance(ctx, record{})
	}
	return payload, err
}

// takeFence also fetches the refs of the batch's tasks. A first try has nobody to lock out, so it skips that push.
func (m *merger) takeFence(call mergeCall) (record, error) {
	m.fence = newMergeFence(m.w.clone.Remote, m.ref, m.lease.token)
	patterns := []string{tipRef, "merge/*"}
	for _, e := range call.Batch.Entries {
		patterns = append(patterns, mirror.TaskFolder(e.Task)+"/*")
	}
	fetch := func() (string, error) {
		return m.ref.tracking() + mirror.MergeFence, m.w.clone.fetch(m.lease, m.ref, nil, patterns...)
	}
	if m.lease.token.Try > 1 {
		return m.fence.claim(m.lease, fetch, nil)
	}
	fetched, err := fetch()
	if err != nil {
		return record{}, err
	}
	return m.fence.read(m.lease, fetched)
}

func (m *merger) toPayload(ctx context.Context, merged board.Merged) board.Merged {
	mask := m.w.masking()
	m.logs.add(ctx, m.w.jobs, m.batch.Jobs, m.fence.files, mask)
	return toBlobs(m.fence.files, m.batch.Tip, mask).merged(merged)
}

// Save keeps nothing: another worker would verify afresh.
func (m *merger) Save(b board.Batch) error {
	m.batch = b
	if b.Verdict == nil && len(b.Jobs) > 0 && b.Jobs[len(b.Jobs)-1].Step == board.StepTeardown {
		return nil
	}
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
	err = m.fence.advance(ctx, record{From: from, Moved: new(m.toPayload(ctx, *m.batch.Verdict))}, updates...)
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

// retire adds the tasks that the batch has passed to the fence's next commit. It returns the updates that
// delete their refs on the remote, and the names of their copies here.
func (m *merger) retire(ctx context.Context) (deletions []remote.Update, copies []string, err error) {
	args := []string{"for-each-ref", "--format=%(objectname) %(tree) %(refname)"}
	for _, c := range m.batch.Verdict.Passed {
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
