package step

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// MergeInput is all that a merge needs.
type MergeInput struct {
	Site  Site        `json:"site"`
	Rules plan.Plan   `json:"rules"`
	Batch board.Batch `json:"batch"` // as the journal last had it
}

// MergeJournal is how a merge speaks to its driver.
type MergeJournal interface {
	// Save makes the batch durable. It comes before each job starts and before the branch moves.
	Save(board.Batch) error
	// MoveBranch moves the run's branch by compare-and-swap. A branch that is at to already has moved.
	// One that cannot is the problem BranchMoved or BranchCheckedOut.
	MoveBranch(ctx context.Context, from, to string) error
}

// merge is one call of Steps.Merge.
type merge struct {
	board.Batch
	in      *MergeInput
	journal MergeJournal
	ws      *workspace
}

// Merge puts one commit for each task on top of the tip, finds the longest run of them that passes verify,
// and moves the branch there. An error is the machine's fault, and the Batch beside it is the input for the next call.
func (s *Steps) Merge(ctx context.Context, in MergeInput, journal MergeJournal) (board.Merged, board.Batch, error) {
	m := &merge{Batch: in.Batch, in: &in, journal: journal}
	m.WaitsFor = ""
	m.ws = &workspace{
		steps: s, site: in.Site, rules: &in.Rules, place: m.Place,
		ctx: context.WithoutCancel(ctx), stop: ctx, jobs: &m.Jobs, save: m.save, locks: in.Rules.Locks, waitsFor: &m.WaitsFor,
	}
	merged, err := m.run()
	return merged, m.Batch, m.ws.releaseLocks(err)
}

func (m *merge) save() error {
	if err := m.journal.Save(m.Batch); err != nil {
		return journalError{err}
	}
	return nil
}

func (m *merge) run() (board.Merged, error) {
	if m.Verdict == nil {
		if err := m.build(); err != nil {
			return board.Merged{}, err
		}
		verdict, err := m.search()
		if err != nil {
			return board.Merged{}, err
		}
		m.Verdict = verdict
	}
	if m.Verdict.Tip == m.Tip {
		return *m.Verdict, nil
	}
	if err := m.save(); err != nil {
		return board.Merged{}, err
	}
	failpoint.Hit("run.move-recorded")
	err := m.journal.MoveBranch(m.ws.ctx, m.Tip, m.Verdict.Tip)
	if problem.Is(err, board.BranchMoved) || problem.Is(err, board.BranchCheckedOut) {
		return board.Merged{Tip: m.Tip, TipVerified: m.TipVerified, Halt: board.HaltOf(err)}, nil
	}
	failpoint.Hit("run.moved")
	return *m.Verdict, err
}

// build makes the candidates.
func (m *merge) build() error {
	if m.Built {
		return nil
	}
	ctx, site, top := m.ws.ctx, m.in.Site, m.Tip
	m.Candidates, m.Conflicts = nil, nil
	for _, e := range m.Entries {
		applied, err := site.apply(ctx, e.Base, e.Seal, top)
		if err != nil {
			return err
		}
		if !applied.Clean {
			with := "another task"
			if onBranch, _ := site.Repo().Contains(ctx, top, e.Base); !onBranch { // it only words the failure
				with = "the run's branch, which it has left,"
			}
			m.Conflicts = append(m.Conflicts, board.Conflict{Task: e.Task, After: len(m.Candidates), Failure: conflictFailure(with, applied)})
			continue
		}
		if top, err = site.Commit(ctx, applied.Tree, top, e.Message+"\nOarlock-Run: "+site.Name); err != nil {
			return err
		}
		m.Candidates = append(m.Candidates, board.Candidate{Task: e.Task, Commit: top})
	}
	if m.in.Rules.Verify != "" {
		// Verify may take long enough for someone to run git gc.
		if err := site.Repo().SetRef(ctx, site.Refs()+"candidate", top); err != nil {
			return err
		}
	}
	m.Built, m.Search = true, plan.Bisection{Size: len(m.Candidates)}
	return nil
}

func conflictFailure(with string, m git.Merge) *board.Failure {
	where := "the layout of folders"
	if len(m.Conflicts) > 0 {
		where = fmt.Sprintf("%q", m.Conflicts[0])
	}
	if more := len(m.Conflicts) - 1; more > 0 {
		where += " and " + text.Count(more, "more file")
	}
	return board.NewFailure(board.StepMerge, "conflict with "+with+" in "+where, m.Messages)
}

// search verifies prefixes of the candidates, and then the tip if it may be at fault itself.
func (m *merge) search() (*board.Merged, error) {
	if m.in.Rules.Verify == "" {
		m.Search.Passed = m.Search.Size
		return m.Conclude(), nil
	}
	for {
		commit, prefix := m.Tip, m.Search.Next()
		if prefix > 0 {
			commit = m.Candidates[prefix-1].Commit
		} else if m.Search.Failed != 1 || m.TipVerified {
			return m.Conclude(), nil
		}
		ending, err := m.verify(commit)
		if err != nil {
			return nil, err
		}
		if verdict := m.record(prefix, ending); verdict != nil {
			return verdict, nil
		}
	}
}

// record takes how verify ended on a prefix, 0 being the tip alone. It returns a verdict if the search cannot continue.
func (m *merge) record(prefix int, e *board.Ending) *board.Merged {
	by := board.LastJob(m.Jobs, board.StepSetup, board.StepVerify)
	switch {
	case e.Result == board.Passed && prefix == 0:
		m.TipVerified = true
	case e.Result == board.Passed:
		m.Search, m.PassedBy = m.Search.Record(true), by
	case e.Result == board.Rejected && prefix > 0:
		m.Search, m.Failure, m.FailedBy = m.Search.Record(false), e.Failure, by
	case e.Result == board.Cancelled && (m.ws.stop.Err() != nil || m.ws.stoppedHere):
		verdict := m.Conclude()
		verdict.Cancelled = true
		return verdict
	case e.Result == board.Cancelled: // an earlier controller was stopping, and this one is not
	case e.Result == board.Crashed && m.Crashes+1 < board.MaxCrashes:
		m.Crashes++
	default:
		verdict := m.Conclude()
		verdict.Halt = m.halt(e)
		return verdict
	}
	return nil
}

func (m *merge) halt(e *board.Ending) *board.Halt {
	name := m.in.Site.Name
	h := &board.Halt{
		Code: problem.Failed, Message: e.Failure.Reason, Output: store.Text(text.LastLines(e.Failure.Output, haltLines)),
		Hint: store.Text("continue with: oarlock resume " + name),
	}
	if e.Result == board.Rejected {
		h.Code, h.Message = board.VerifyBroken, fmt.Sprintf("verify fails on %.12s, without any waiting task's change (%s)", m.Tip, e.Failure.Reason)
		h.Hint = store.Text(fmt.Sprintf("commit a fix to the base and run: oarlock resume %[1]s, or correct the plan and run: oarlock resume %[1]s --plan FILE", name))
	}
	return h
}

// haltLines is how much of a command's output a halt keeps.
const haltLines = 20

// verify runs setup, verify and teardown on a commit, or continues the visit that is under way.
func (m *merge) verify(commit string) (*board.Ending, error) {
	ending, err := m.visit(commit)
	if err != nil {
		return nil, err
	}
	m.Visit = nil
	if ending.Result == board.NoRoom {
		return nil, fmt.Errorf("%s: %w", ending.Failure.Reason, syscall.ENOSPC)
	}
	if f := ending.Failure; f != nil && f.Step == board.StepSetup {
		f.Step, f.Reason = board.StepVerify, string(board.StepVerify)+": "+f.Reason
	}
	return ending, nil
}

func (m *merge) visit(commit string) (*board.Ending, error) {
	if err := m.enter(commit); err != nil {
		return endingOf(board.StepVerify, err)
	}
	if m.Visit.Ending == nil {
		err := m.ws.setUp(board.StepSetup, commit)
		if err == nil {
			err = m.ws.command(board.StepVerify, m.in.Rules.Verify, time.Duration(m.in.Rules.Timeout))
		}
		ending, err := endingOf(board.StepVerify, err)
		if err != nil {
			return nil, err
		}
		m.Visit = &board.Visit{FirstJob: m.Visit.FirstJob, Ending: cmp.Or(ending, &board.Ending{Result: board.Passed})}
	}
	failure, err := m.ws.tearDown(m.in.Rules.Teardown)
	if err != nil {
		return endingOf(board.StepVerify, err)
	}
	m.TeardownFailure = cmp.Or(failure, m.TeardownFailure)
	return m.Visit.Ending, nil
}

func (m *merge) enter(commit string) error {
	if m.Visit != nil {
		m.ws.firstJob = m.Visit.FirstJob
		if found, err := m.ws.reenter(); found || err != nil {
			return err
		}
		m.ws.abandonJobs()
	}
	if m.ws.stop.Err() != nil {
		return &board.Ending{Result: board.Cancelled}
	}
	if err := m.ws.enter(commit); err != nil {
		return err
	}
	m.Visit, m.ws.firstJob = &board.Visit{FirstJob: len(m.Jobs)}, len(m.Jobs)
	return nil
}
