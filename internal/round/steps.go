package round

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"oarlock/internal/failpoint"
	"oarlock/internal/forge"
	"oarlock/internal/land"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

// maxRefusals is how often one round sends work back that does not land.
const maxRefusals = 2

// pass is one resume of the work. Most rounds have one, and those that need no agent have none.
type pass struct {
	Key      string        `json:"key"`
	Position land.Position `json:"position"`
	// Rebase moves the work onto the position's base, and Takes gives it what others have changed there.
	Rebase bool `json:"rebase,omitzero"`
	Takes  bool `json:"takes,omitzero"`
	// Items are the round's that each task gets, by its id. A job's are under "".
	Items map[string][]int `json:"items"`
	Added string           `json:"added,omitzero"` // the id of the one among them that is new
	Given bool             `json:"given,omitzero"`
}

// author is the job or the run, as what makes a round's changes.
type author interface {
	// plan fills in a pass for the items that no agent has had.
	plan(p *pass, items []int) error
	// give starts a pass, unless that has been done.
	give(p *pass) error
	// goOn continues a pass that was cut off, or with retry one that has failed too.
	goOn(p *pass, retry bool) error
	// await gives the reports of a pass that has succeeded, by task. A task that has given it up has none.
	await(p *pass) (reports map[string]string, err error)
}

func (r *round) run() (*Result, error) {
	var err error
	if r.seen, err = r.Forge.Read(r.ctx, r.record.URL); err != nil {
		return nil, err
	}
	if err := Observe(r.ctx, r.store, r.of, r.Task, r.seen.Summary); err != nil {
		return nil, err
	}
	c := r.record.Current
	if r.seen.State != forge.Open && c != nil && c.Number > 0 && !c.Pushed {
		r.warnings = append(r.warnings, fmt.Sprintf("round %d was not pushed; what its agent changes stays in %s", c.Number, r.name))
	}
	switch {
	case r.seen.State == forge.Merged:
		return r.end(r.result(Merged, "%s is merged", r.record.URL))
	case r.seen.State == forge.Closed:
		return r.end(r.result(Closed, "%s is closed", r.record.URL))
	case r.seen.Branch != string(r.record.landing.Branch):
		return nil, problem.New(problem.Failed, "%s was last pushed to %s, and its pull request is of %s", r.name, r.record.landing.Branch, r.seen.Branch).
			WithHint("go back to that with: oarlock land %s --pr --branch %s", r.name, text.Shell(r.seen.Branch))
	case c == nil:
		if result, err := r.begin(); result != nil || err != nil {
			return result, err
		}
	case c.Failed && !r.Retry:
		return r.record.Last, nil
	case c.Failed:
		if c.Failed, c.Refusals = false, 0; c.Pass != nil && !c.Pass.Given {
			c.Pass = nil // the person may have changed the work since it was planned
		}
		fallthrough
	default:
		c.Words = cmp.Or(r.Prompt, c.Words)
	}
	return r.advance()
}

// begin stores a new round, or says why there is none.
func (r *round) begin() (*Result, error) {
	rec, seen := r.record, r.seen
	if rec.Head.Commit != seen.Head {
		rec.Head = head{Commit: seen.Head}
	}
	again, failed, waits := rec.Head.sortChecks(seen.Checks, time.Now())
	if len(again) > 0 {
		if result, err := r.runAgain(again); result != nil || err != nil {
			return result, err
		}
		_, failed, waits = rec.Head.sortChecks(seen.Checks, time.Now())
	}
	if waits {
		return r.result(Waiting, "waiting for the checks that run again"), nil
	}
	items, err := r.newItems(failed)
	if err != nil {
		return nil, err
	}
	c := &current{Items: items, Words: r.Prompt}
	if (seen.Mergeability == forge.Conflicting || seen.Mergeability == forge.Behind) && rec.Head.Updated != seen.BaseCommit {
		c.Update = seen.BaseCommit
	}
	known, err := land.Knows(r.store, r.key(), seen.Head)
	if err != nil {
		return nil, err
	}
	if known && len(items) == 0 && c.Update == "" && c.Words == "" {
		rec.Settled = seen.Fingerprint
		return r.result(Nothing, "%s has nothing new", rec.URL), r.save()
	}
	at, err := r.locate()
	if err != nil {
		return nil, err
	}
	if at.Tip != seen.Head {
		return r.result(Waiting, "waiting for %s to show its branch as it is now", rec.URL), nil
	}
	c.Own, rec.Current = at.Own, c
	err = r.save()
	failpoint.Hit("round.begun")
	return nil, err
}

func (r *round) locate() (at land.Position, err error) {
	if r.position == nil {
		if at, err = land.Locate(r.ctx, r.store, r.of, r.Task); err != nil {
			return at, err
		}
		r.position = &at
	}
	return *r.position, nil
}

func (r *round) advance() (*Result, error) {
	for c := r.record.Current; ; {
		var due []int
		for n, i := range c.Items {
			if !i.Given {
				due = append(due, n)
			}
		}
		var err error
		switch forAgent := len(due) > 0 || c.Refusal != "" || c.Words != ""; {
		case c.Pass != nil:
			err = r.finishPass(c.Pass)
		case forAgent && c.Number == 0 && r.Limit > 0 && r.record.Number >= r.Limit:
			result := r.result(RoundsSpent, "%s needs an agent again, and has had %s", r.record.URL, text.Count(r.record.Number, "round"))
			result.Hint = store.Text("do one more with: oarlock resume " + r.name + " --from-pr")
			return r.end(result)
		case forAgent:
			err = r.planPass(due)
		case c.Commit == "":
			err = r.land()
		default:
			return r.conclude()
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *round) planPass(due []int) (err error) {
	c := r.record.Current
	p := &pass{Key: fmt.Sprintf("%s round %d.%d", r.record.URL, cmp.Or(c.Number, r.record.Number+1), c.Passes+1), Items: map[string][]int{}}
	if p.Position, err = r.locate(); err != nil {
		return err
	}
	if err := r.author.plan(p, due); err != nil {
		return err
	}
	c.Pass, c.Passes, c.Commit = p, c.Passes+1, ""
	if c.Number > 0 {
		return r.save()
	}
	r.record.Number++
	c.Number = r.record.Number
	r.progress("round %d: %s", c.Number, c.causes(p.Position))
	return r.save(func(tx *store.Tx) error { return r.emit(tx, EventBegan, store.Data{"round": c.Number}) })
}

func (c *current) causes(at land.Position) string {
	checks := len(slices.DeleteFunc(slices.Clone(c.Items), func(i item) bool { return i.Check == "" }))
	var causes []string
	for _, cause := range []struct {
		holds bool
		words string
	}{
		{checks > 0, text.Count(checks, "failed check")}, {len(c.Items) > checks, text.Count(len(c.Items)-checks, "comment")},
		{at.Conflicted, "a conflict with " + at.Base}, {at.Theirs != nil, "others' commits"},
		{c.Refusal != "" && !at.Conflicted, "work that does not land"}, {c.Words != "", "your prompt"},
	} {
		if cause.holds {
			causes = append(causes, cause.words)
		}
	}
	return text.Some(causes, len(causes))
}

func (r *round) finishPass(p *pass) error {
	c := r.record.Current
	failpoint.Hit("round.planned")
	if p.Given {
		if err := r.author.goOn(p, r.Retry); err != nil {
			return err
		}
	} else {
		if err := r.author.give(p); err != nil {
			return err
		}
		failpoint.Hit("round.given")
		if p.Given, c.Refusal = true, ""; len(p.Items) > 0 {
			c.Words = ""
		}
	}
	r.Retry, r.position = false, nil
	if err := r.save(); err != nil {
		return err
	}
	reports, err := r.author.await(p)
	if err != nil {
		return err
	}
	failpoint.Hit("round.revised")
	var holders []string
	for task, items := range p.Items {
		report, stands := reports[task]
		if r.noteAnswers(items, report); stands && task != "" {
			holders = append(holders, task)
		}
	}
	if p.Takes && len(reports) > 0 {
		if err := land.NoteTaken(r.store, r.key(), p.Position, holders); err != nil {
			return err
		}
	}
	c.Pass = nil
	return r.save()
}

func (r *round) land() error {
	c := r.record.Current
	r.position = nil
	landed, err := land.Land(r.ctx, r.store, r.of, land.Options{
		Task: r.Task, PR: true, Update: r.record.URL, AsBefore: true, OnlyChanges: c.Update == "", By: r.By, Progress: r.Progress,
	})
	failpoint.Hit("round.landed")
	switch {
	case (problem.Is(err, land.Conflict) || problem.Is(err, land.VerifyFailed)) && c.Refusals < maxRefusals:
		c.Refusal, c.Refusals = problem.Of(err).Message, c.Refusals+1
	case err != nil:
		return err
	case landed.How != work.PullRequest:
		return problem.New(problem.Failed, "%s has nothing left that its base lacks, so nothing was pushed", r.name).WithHint("close %s", r.record.URL)
	default:
		c.Commit, c.Pushed = landed.Commit, landed.Own != c.Own
		r.warnings = append(r.warnings, landed.Warnings...)
	}
	return r.save()
}

// conclude is for a round that has landed.
func (r *round) conclude() (*Result, error) {
	if err := r.reply(); err != nil {
		return nil, err
	}
	rec, c := r.record, r.record.Current
	for _, i := range c.Items {
		if rec.Answered = append(rec.Answered, i.Comments...); i.Check != "" {
			rec.Head.Handled = append(rec.Head.Handled, i.Check)
		}
	}
	rec.Head.Updated = cmp.Or(c.Update, rec.Head.Updated)
	var result *Result
	switch {
	case c.Pushed && c.Number > 0:
		result = r.result(Pushed, "round %d pushed %.12s to %s", c.Number, c.Commit, rec.URL)
	case c.Pushed:
		result = r.result(Pushed, "pushed %.12s to %s, with no agent", c.Commit, rec.URL)
	case c.Number > 0:
		result = r.result(Unchanged, "round %d changed nothing on %s", c.Number, rec.URL)
		result.Hint = store.Text("read the agent's reasons with: oarlock show " + r.name + ", and tell it more with: oarlock resume " + r.name + " --from-pr --prompt TEXT")
	default:
		result = r.result(TookIn, "%s stands at %.12s, and nothing needs to be pushed", rec.URL, c.Commit)
	}
	if result.Commit, result.Replies = store.Text(c.Commit), len(c.Replied); result.Replies > 0 {
		result.Message += fmt.Sprintf(", and posted %s", text.Count(result.Replies, "answer"))
	}
	return r.end(result)
}

func (r *round) end(result *Result) (*Result, error) {
	if r.record.Current == nil {
		return result, nil
	}
	r.record.Current = nil
	return r.tell(result)
}

func (r *round) tell(result *Result) (*Result, error) {
	r.record.Last = result
	err := r.save(func(tx *store.Tx) error {
		return r.emit(tx, EventEnded, store.Data{"round": result.Round, "outcome": result.Outcome})
	})
	failpoint.Hit("round.ended")
	return result, err
}

func (r *round) emit(tx *store.Tx, event store.EventType, data store.Data) error {
	if data["url"] = r.record.URL; r.Task != "" {
		data["task"] = r.Task
	}
	return tx.Emit(event, r.of, data)
}

func (r *round) save(along ...func(*store.Tx) error) error {
	return r.store.Write(func(tx *store.Tx) error {
		err := errors.Join(tx.Do("INSERT OR REPLACE INTO rounds VALUES (?, ?)", r.record.URL, store.JSON(r.record)), work.NoteRound(tx, r.record.URL, r.record.Number))
		for _, change := range along {
			err = errors.Join(err, change(tx))
		}
		return err
	})
}
