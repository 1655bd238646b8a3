package overview

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"oarlock/internal/delivery"
	"oarlock/internal/job"
	"oarlock/internal/next"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/board"
	"oarlock/internal/store"
	"oarlock/internal/work"
	"oarlock/internal/worktree"
)

// Piece is one job or one task, as a report has it.
type Piece struct {
	Type     string           `json:"type"` // job or task
	Name     string           `json:"name"`
	Status   string           `json:"status"`
	Delivery *delivery.Record `json:"delivery"` // null for a job without a worktree
	CostUSD  *float64         `json:"costUsd"`
	// CostPartial says that some of its agents' work has reported no cost, so CostUSD is only a part.
	CostPartial bool        `json:"costPartial"`
	Files       []work.File `json:"files"` // null if they are not known
	Report      store.Text  `json:"report"`
	Warnings    []string    `json:"warnings"`

	Need    store.Text `json:"need"` // the Kind of decision that it waits for
	Next    *next.Step `json:"next"`
	Reason  store.Text `json:"reason"` // why it has failed or waits, or what it asks
	Agent   store.Text `json:"agent"`
	Repo    store.Text `json:"repo"`
	EndTime store.Time `json:"endTime"`
	Try     *board.Try `json:"try"` // null unless it is a rival
	// Followed says that a job follows its pull request, or will open one.
	Followed bool `json:"followed"`
	// Collected says that gc has removed its record, and kept only this.
	Collected bool `json:"collected"`

	Owner store.Subject `json:"-"` // the job, or the task's run
	Task  string        `json:"-"`
	// Handle is what commands call it. That is not Name if newer work has the name too.
	Handle string `json:"-"`

	ownerStart store.Time
	needSince  store.Time // if that is not its end
	change     worktree.Change
	intricate  bool // its change is more than two commits can say
}

// WaitsToLand reports that the piece is finished, and neither landed, pushed nor dropped.
func (p Piece) WaitsToLand() bool { return p.needs(ReadyToLand, LandRefused) }

// UnderWay reports that the piece will go further by itself.
func (p Piece) UnderWay() bool {
	status := plan.Status(p.Status) // a job's running and waiting are spelt alike
	return p.Need == "" && !p.Collected && (p.Followed || status.Active() || status == plan.Waiting || (status == plan.Pending || status == plan.Passed) && p.Reason != runEnded)
}

// CostUnknown reports that an agent has worked on the piece, and nobody knows for how much in all.
func (p Piece) CostUnknown() bool { return p.Agent != "" && p.CostUSD == nil || p.CostPartial }

func (p Piece) needs(kinds ...Kind) bool { return slices.Contains(kinds, Kind(p.Need)) }

func (p *Piece) need(kind Kind, reason string, step *next.Step) {
	p.Need, p.Reason, p.Next = store.Text(kind), store.Text(reason), step
}

func (p Piece) rank() int {
	switch {
	case p.needs(Question):
		return 0
	case p.needs(ReadyToLand):
		return 2
	case p.Need != "":
		return 1
	case p.UnderWay():
		return 3
	}
	return 4
}

// isHiddenBy is for a dismissal from status, which has one need for all the tasks of a run that need the same.
func (p Piece) isHiddenBy(d dismissal) bool {
	if p.Need == "" || d.uuid != p.Owner.UUID || cmp.Or(p.needSince, p.EndTime).UnixMilli() > d.until.UnixMilli() {
		return false
	}
	return d.key == "" || strings.HasPrefix(d.key, string(p.Need)) && (!p.needs(Question) || strings.HasSuffix(d.key, p.Task))
}

// needLanding goes by a refusal of this very work. Its delivery still has the problem of an earlier version.
func (p *Piece) needLanding(refusal *work.Refusal) {
	if refusal != nil {
		p.need(LandRefused, refusal.Message, next.Do("review", p.Handle))
	} else {
		p.need(ReadyToLand, "", next.Do("review", p.Handle))
	}
}

func (g gatherer) jobPiece(j *job.Job) Piece {
	p := Piece{
		Type: string(store.Job), Name: j.Name, Status: string(j.Status), Delivery: j.Delivery, CostUSD: j.Usage().CostUSD, Report: store.Text(j.Report()),
		Warnings: j.Warnings(), Repo: store.Text(j.Repo), EndTime: j.EndTime, Owner: j.Subject(), Handle: g.handle(j.Subject()), ownerStart: j.StartTime,
	}
	if j.Spec.Agent != nil && j.Launches() > 0 {
		p.Agent = store.Text(j.Spec.Agent.Kind)
		p.CostPartial = p.CostUSD != nil && slices.ContainsFunc(j.History, func(l job.Launch) bool {
			return !l.Setup && l.Status.Ended() && l.ConversationID != "" && l.Own.CostUSD == nil
		})
	}
	if w := work.OfJob(j); w != nil {
		p.change, p.intricate = w.Change, g.standings[j.UUID].Tip != w.To
	}
	if !j.Status.Ended() {
		if j.Status == job.Waiting {
			p.Reason = store.Text(j.Summary())
		}
		return p
	}
	for _, n := range g.endedJobNeeds(j) {
		switch {
		case n.Kind == Refused:
			p.Warnings = append(p.Warnings, "it "+n.Text)
		case p.Need != "":
		case n.Kind == ReadyToLand || n.Kind == LandRefused:
			p.needLanding(g.standings[j.UUID].Refusal)
		default:
			p.need(n.Kind, n.Text, n.Next)
		}
	}
	g.addFollower(&p, j.UUID, p.change.To, j.Delivery)
	return p
}

// addFollower puts what the follower of some work has to say in place of a need to land, or of the failure of a round.
func (g gatherer) addFollower(p *Piece, key, commit string, d *delivery.Record) {
	free := p.Need == "" || p.WaitsToLand()
	if n := g.followerNeed(key, commit, d); n != nil && (free || p.needs(Failed) && g.followed[key].InRound) {
		p.need(n.Kind, n.Text, n.Next)
		p.needSince = n.Since
	} else if free && g.isFollowed(key) {
		p.need("", "", nil)
		p.Followed = true
	}
}

// runEnded is the reason of a task that would begin if its run continued.
const runEnded = "its run has ended"

func (g gatherer) taskPieces(r *run.Run) ([]Piece, error) {
	latest, err := run.LatestWork(g.store, r.UUID)
	uncosted, failure := run.Uncosted(g.store, r.UUID)
	err = errors.Join(err, failure)
	pieces, handle := make([]Piece, len(r.Tasks)), g.handle(r.Subject())
	excused := r.Excused()
	for i, t := range r.Tasks {
		made := latest[t.ID]
		p := Piece{
			Type: "task", Name: r.Name + "/" + t.ID, Status: string(t.Status), Delivery: t.Delivery, CostUSD: t.CostUSD, Report: made.Report,
			Warnings: t.Warnings, Reason: t.Reason, Try: t.Try, Repo: store.Text(r.Subject().Repo), EndTime: t.EndTime,
			Owner: r.Subject(), Task: t.ID, Handle: handle + "/" + t.ID, ownerStart: r.StartTime, change: worktree.Change{From: made.Base, To: made.Head()},
		}
		queued := t.Step == store.Text(board.StepQueue)
		if queued {
			p.Status = string(plan.Waiting)
		}
		if t.Job != "" && (!queued || t.Attempts > 1 || t.CostUSD != nil) {
			p.Agent = t.Agent
		}
		p.CostPartial = t.CostUSD != nil && slices.Contains(uncosted, t.ID)
		if t.Merged != "" {
			p.change, p.intricate = worktree.Change{To: string(t.Merged)}, len(t.Commits) > 1
		}
		p.intricate = p.intricate || len(t.Dropped) > 1
		if t.TeardownFailure != "" {
			p.Warnings = append(p.Warnings, string(t.TeardownFailure))
		}
		if !excused(t) || t.FailedAt(board.StepQuestion) {
			p.findNeed(r, t, handle, g.standings[r.UUID].OwnRefusal(t.ID))
		}
		if t.Status == plan.Done || p.needs(Failed) {
			g.addFollower(&p, r.UUID, r.Tip, r.Delivery)
			g.addFollower(&p, work.Key(r.UUID, t.ID), string(t.Merged), t.Delivery)
		}
		pieces[i] = p
	}
	return pieces, err
}

func (p *Piece) findNeed(r *run.Run, t board.Task, runHandle string, refusal *work.Refusal) {
	resumeRun := next.Do("resume", runHandle)
	switch {
	case t.FailedAt(board.StepQuestion):
		p.need(Question, strings.TrimPrefix(string(t.Reason), string(board.StepQuestion)+": "), next.Do("resume", p.Handle, "--prompt", "ANSWER"))
	case t.AwaitsPick() && t.Try != nil && t.Delivery.State != delivery.Dropped:
		p.need(Pick, "", next.Do("pick", p.Handle))
	case t.FailedAt(board.StepBudget):
		p.need(Failed, string(t.Reason), next.Do("resume", runHandle, "--budget", "USD"))
	case t.FailedAt(board.StepLogin):
		p.need(Failed, string(t.Reason), resumeRun)
	case t.Status == plan.Failed:
		p.need(Failed, string(t.Reason), next.Do("resume", p.Handle))
	case t.Status == plan.Done && t.Merged != "" && t.Delivery.State == delivery.None:
		p.needLanding(refusal)
	case t.Unsealed && t.Status == plan.Stopped:
		p.need(Unsealed, "some of its work is only in "+string(t.Worktree), next.Do("resume", p.Handle))
	case r.Status.Live():
	case r.Status == board.Interrupted && p.UnderWay():
		p.Status = string(board.Interrupted)
		p.need(Interrupted, "its run's controller died", resumeRun)
	case r.Halt != nil && (p.UnderWay() || t.Status == plan.Stopped):
		p.need(Failed, string(r.Halt.Code)+": "+r.Halt.Message, next.Do("show", runHandle))
	case t.Status == plan.Pending || t.Status == plan.Passed:
		p.Reason = runEnded
	}
}
