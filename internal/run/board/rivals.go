package board

import (
	"cmp"
	"slices"
	"time"

	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/value"
)

// A rival that passes does not enter the merge queue by itself. It waits as plan.Passed, and is let in only while none
// of the others leads. That one rule keeps two from being merged.

// Rival is how a task stands among its rivals.
type Rival struct {
	Ranked
	Picked bool   `json:"picked,omitzero"` // by the person
	Asked  bool   `json:"asked,omitzero"`  // it has passed, and the choice is the person's
	LostTo string `json:"lostTo,omitzero"`
	// Unranked is why the comparison that it has run gave no ranking.
	Unranked string `json:"unranked,omitzero"`
}

// Ranked is what the reviewer has said of one rival, which it knew only by a label.
type Ranked struct {
	Rank  int    `json:"rank,omitzero"` // from 1
	Label string `json:"label,omitzero"`
	Why   string `json:"why,omitzero"`
}

// Compared is a rival's change, as it is put before the reviewer.
type Compared struct {
	Task string `json:"task"`
	Base string `json:"base"`
	Head string `json:"head"`
}

// leads reports that the task's work is on the branch, or on its way there.
func (s *TaskState) leads() bool {
	if s.Status == plan.Dropped {
		return s.Dropping && s.ledBeforeDrop()
	}
	return s.hasWon() || s.queued() || !s.Requeued.IsZero() && s.Status != plan.Skipped
}

func (s *TaskState) hasWon() bool {
	return s.Status != plan.Dropped && (s.Status == plan.Done || s.Merged != "" || s.Revision != nil)
}

func (s TaskState) ledBeforeDrop() bool {
	s.Status = s.DroppedFrom
	return s.leads()
}

// comparing reports that the task runs the comparison. As a last part of one rival's attempt, that is resumed, queued and paid for as a review is.
func (s *TaskState) comparing() bool { return s.Attempt.Compares != nil && s.midAttempt() }

// leader gives the one of some rivals that leads, or -1.
func (b *Board) leader(rivals []int) int { return b.findRival(rivals, (*TaskState).leads) }

func (b *Board) findRival(rivals []int, is func(*TaskState) bool) int {
	if n := slices.IndexFunc(rivals, func(i int) bool { return is(&b.Tasks[i]) }); n >= 0 {
		return rivals[n]
	}
	return -1
}

// MayStillWin reports that a rival with that status keeps the failures of the others from counting.
func MayStillWin(s plan.Status) bool {
	return s != plan.Failed && s != plan.Skipped && s != plan.Dropped
}

// standing is the task's status as the scheduler is told it. A rival's failure blocks nothing while another may win.
func (b *Board) standing(task int) plan.Status {
	if s := &b.Tasks[task]; s.Status != plan.Failed || s.leads() || b.findRival(b.graph.Rivals(task), func(r *TaskState) bool { return MayStillWin(r.Status) }) < 0 {
		return s.Status
	}
	return plan.Stopped
}

func (b *Board) hasFailure() bool {
	for i := range b.Tasks {
		if b.standing(i) == plan.Failed {
			return true
		}
	}
	return false
}

// yields reports that the task does not start, since a rival of it is about to be merged.
func (b *Board) yields(task int) bool {
	return b.findRival(b.graph.Rivals(task), (*TaskState).waitsToMerge) >= 0
}

// end is TaskState.End, but for a rival that passes.
func (b *Board) end(task int, s TaskState, e Ending, now time.Time) TaskState {
	if e.Result != Passed || b.graph.Rivals(task) == nil || s.hasWon() {
		return s.End(&b.plan.Tasks[task], e, now)
	}
	b.Tasks[task] = s
	for n, c := range s.Attempt.Compares[:min(len(s.Attempt.Compares), len(e.Ranking))] {
		if i, ok := b.graph.Index(c.Task); ok && b.Tasks[i].Attempt.Head() == c.Head { // or it has been revised meanwhile
			b.Tasks[i].Rival.Ranked = e.Ranking[n]
			b.set(i, b.Tasks[i])
		}
	}
	return b.Tasks[task].pass(now)
}

func (s TaskState) pass(now time.Time) TaskState {
	s.Status, s.Reason, s.StoppedAlone, s.EndTime = plan.Passed, "", false, value.At(now)
	s.Attempt.Visit, s.Attempt.Compares, s.Attempt.Failure, s.Attempt.WaitsFor = nil, nil, nil, ""
	return s
}

// promote lets a rival that has passed go on, as any other task would have at once.
func (b *Board) promote(task int, now time.Time) {
	s := b.Tasks[task]
	s.EndTime = value.Time{}
	b.set(task, s.End(&b.plan.Tasks[task], Ending{Result: Passed}, now))
}

// settleRivals does what is due in each set of rivals.
func (b *Board) settleRivals(now time.Time) {
	for _, rivals := range b.graph.AllRivals() {
		b.endComparison(rivals, now)
		ask := b.leader(rivals) < 0 && b.chooseRival(rivals, now)
		b.dropLosers(rivals, now)
		for _, i := range rivals {
			if s := b.Tasks[i]; s.Rival.Asked != (ask && s.Status == plan.Passed) {
				s.Rival.Asked = !s.Rival.Asked
				b.set(i, s)
			}
		}
	}
}

// endComparison keeps a comparison that has failed, or was stopped, from costing the rival that ran it its pass.
func (b *Board) endComparison(rivals []int, now time.Time) {
	for _, i := range rivals {
		if s := b.Tasks[i]; s.comparing() && (s.Status == plan.Failed || s.Status == plan.Stopped && s.StoppedAlone) {
			s.Rival.Unranked = cmp.Or(s.Reason, string(StepCompare)+": it was stopped")
			b.set(i, s.pass(now))
		}
	}
}

// chooseRival lets one in, or has them compared, or reports that the person must choose. None of them leads.
func (b *Board) chooseRival(rivals []int, now time.Time) (ask bool) {
	try := b.plan.Tasks[rivals[0]].Try
	passed := slices.DeleteFunc(slices.Clone(rivals), func(i int) bool { return b.Tasks[i].Status != plan.Passed || b.Tasks[i].Dropping })
	ended := b.findRival(rivals, func(s *TaskState) bool { return s.willWork() || s.Status == plan.Stopped && !s.StoppedAlone }) < 0
	if len(passed) == 0 || b.Queue.OnlyDrop {
		return ended
	}
	switch best := b.bestRival(rivals, cmp.Or(try.Pick, plan.PickFirst)); {
	case best >= 0 && b.Tasks[best].Status == plan.Passed:
		b.promote(best, now)
	case best >= 0 || !ended:
	case try.Pick != plan.PickReview || b.findRival(passed, func(s *TaskState) bool { return s.Rival.Unranked != "" }) >= 0:
		return true
	case len(passed) == 1:
		b.promote(passed[0], now)
	default:
		b.compare(passed)
	}
	return false
}

// bestRival is the one whose turn it is, or -1. One that was chosen keeps its turn while it resolves a conflict, but not once it has failed verify.
func (b *Board) bestRival(rivals []int, pick plan.Pick) int {
	const unchosen = plan.MaxTasks
	place := func(s *TaskState) int {
		if s.Rival.Picked {
			return 0
		}
		return cmp.Or(s.Rival.Rank, unchosen)
	}
	best := -1
	for _, i := range rivals {
		s := &b.Tasks[i]
		failure := cmp.Or(s.Attempt.Failure, s.Feedback, &Failure{})
		waits := s.Status == plan.Passed && (place(s) < unchosen || pick == plan.PickFirst)
		returns := s.willWork() && place(s) < unchosen && failure.Step != StepVerify
		if s.Dropping || !waits && !returns {
			continue
		}
		if best < 0 || cmp.Or(place(s)-place(&b.Tasks[best]), s.EndTime.Compare(b.Tasks[best].EndTime.Time)) < 0 {
			best = i
		}
	}
	return best
}

// compare has the first of the rivals run the reviewer. They go by their commits' ids, which shuffles them the same way on every replay.
func (b *Board) compare(passed []int) {
	var all []Compared
	for _, i := range passed {
		a := &b.Tasks[i].Attempt
		all = append(all, Compared{Task: b.plan.Tasks[i].ID, Base: a.Base, Head: a.Head()})
	}
	slices.SortStableFunc(all, func(x, y Compared) int { return cmp.Compare(x.Head, y.Head) })
	s := b.Tasks[passed[0]]
	s.Status, s.EndTime, s.Attempt.Compares, s.Attempt.Setbacks.NoVerdict = plan.Pending, value.Time{}, all, 0
	b.set(passed[0], s)
}

// dropLosers follows a rival's merge. Those at work are stopped first.
func (b *Board) dropLosers(rivals []int, now time.Time) {
	winner := b.findRival(rivals, (*TaskState).hasWon)
	if winner < 0 {
		return
	}
	for _, i := range rivals {
		switch s := b.Tasks[i]; {
		case s.leads() || s.Dropping || s.Status == plan.Dropped || s.atWork() && s.StoppedAlone:
		case s.atWork():
			s.StoppedAlone = true
			b.set(i, s)
		default:
			if s.comparing() {
				s = s.pass(now)
			}
			s.Status, s.DroppedFrom, s.EndTime = plan.Dropped, s.Status, cmp.Or(s.EndTime, value.At(now))
			s.Rival.LostTo, s.Rival.Picked = b.plan.Tasks[winner].ID, false
			b.set(i, s)
		}
	}
}

// pick takes the person's choice, whoever was to choose. It also brings back a loser that had passed, once the winner is dropped.
func (b *Board) pick(id string, now time.Time) error {
	if rivals := b.graph.RivalsOf(id); rivals != nil {
		return problem.New(problem.Usage, "%s/%s is %d rivals", b.name, id, len(rivals)).WithHint("name one, as in: oarlock pick %s", b.fullName(rivals[0]))
	}
	task, err := b.Find(id)
	if err != nil {
		return err
	}
	rivals, s, name := b.graph.Rivals(task), b.Tasks[task], b.fullName(task)
	switch leader := b.leader(rivals); {
	case rivals == nil:
		return problem.New(problem.Usage, "task %s has no rivals", name).WithHint("a task gets them with tries, in its plan")
	case s.Dropping:
		return b.busyRebuilding()
	case leader == task:
		return nil
	case leader >= 0:
		return b.refuseSecond(leader, "pick "+name)
	case s.Status == plan.Dropped && s.DroppedFrom != plan.Passed:
		return problem.New(problem.Usage, "task %s is dropped", name).WithHint("bring it back with: oarlock drop %s --undo", name)
	case s.Status != plan.Passed && s.Status != plan.Dropped && (!s.comparing() || s.Status == plan.Skipped):
		return problem.New(problem.Usage, "task %s is %s, and only a rival that has passed can be picked", name, s.Status).WithHint("see them all with: oarlock show %s", b.name)
	case s.Status == plan.Dropped:
		if err := b.checkNeeds(task, b.only(task), true); err != nil {
			return err
		}
	}
	for _, i := range rivals {
		r := b.Tasks[i]
		if r.comparing() && r.atWork() {
			r.StoppedAlone = true
		} else if i == task || r.comparing() && r.willWork() {
			r = r.pass(now)
			r.DroppedFrom, r.Rival.LostTo = "", ""
		}
		r.Rival.Picked, r.Rival.Asked = i == task, false
		b.set(i, r)
	}
	if b.Tasks[task].Status == plan.Passed {
		b.promote(task, now)
	}
	return nil
}

func (b *Board) only(task int) []bool {
	chosen := make([]bool, len(b.Tasks))
	chosen[task] = true
	return chosen
}

func (b *Board) fullName(task int) string { return b.name + "/" + b.plan.Tasks[task].ID }

// RivalChosen refuses what could merge a second rival.
const RivalChosen problem.Code = "rival_chosen"

func (b *Board) refuseSecond(leader int, wanted string) error {
	name := b.fullName(leader)
	if b.Tasks[leader].waitsToMerge() {
		return problem.New(RivalChosen, "its rival %s is being merged", name).WithHint("see how that ends with: oarlock wait %s", name)
	}
	return problem.New(RivalChosen, "its rival %s has won, and only one of them is merged", name).WithHint("to change that: oarlock drop %s && oarlock %s", name, wanted)
}

// checkReturn keeps a rival from being brought back beside one that leads.
func (b *Board) checkReturn(task int, chosen []bool) error {
	for _, i := range b.graph.Rivals(task) {
		switch s := &b.Tasks[i]; {
		case i == task:
		case s.leads():
			return b.refuseSecond(i, "drop "+b.fullName(task)+" --undo")
		case chosen[i] && s.ledBeforeDrop():
			return problem.New(RivalChosen, "%s and %s are rivals, and only one of them is merged", b.fullName(i), b.fullName(task)).WithHint("bring back one of them")
		}
	}
	return nil
}

func (b *Board) winnersUnder(task int) (ids []string) {
	for _, rivals := range b.graph.AllRivals() {
		if winner := b.findRival(rivals, (*TaskState).hasWon); winner >= 0 && winner != task && b.graph.After(winner)[task] {
			ids = append(ids, b.plan.Tasks[winner].ID)
		}
	}
	return ids
}

// redoOnNewWinner has a task that is brought back start over, if its work was made and proven on a rival that stays dropped.
func (b *Board) redoOnNewWinner(s TaskState, chosen []bool, now time.Time) TaskState {
	gone := slices.IndexFunc(s.BuiltOn, func(id string) bool {
		i, ok := b.graph.Index(id)
		return ok && b.Tasks[i].Status == plan.Dropped && !chosen[i]
	})
	if gone < 0 || s.Attempt.Number == 0 {
		return s
	}
	s.Warnings = append(slices.Clip(s.Warnings), "it started over, since its work was built on "+s.BuiltOn[gone]+", which is dropped")
	s.Revision, s.BuiltOn = nil, nil
	s.setCommits(nil)
	s = s.Restart(now).startOver()
	s.Status, s.DroppedFrom = plan.Dropped, plan.Pending
	return s
}

// isSpare reports that the tasks which need a rival can do without it, after a drop of the chosen tasks or its undoing.
func (b *Board) isSpare(task int, chosen []bool, undo bool) bool {
	rivals := b.graph.Rivals(task)
	if undo { // of rivals that are all dropped, the one that had won is wanted
		wanted := b.findRival(rivals, (*TaskState).ledBeforeDrop)
		return wanted >= 0 && wanted != task || slices.ContainsFunc(rivals, func(i int) bool { return chosen[i] || b.Tasks[i].Status != plan.Dropped })
	}
	return !b.Tasks[task].hasWon() && slices.ContainsFunc(rivals, func(i int) bool {
		return !chosen[i] && b.Tasks[i].Status != plan.Dropped && b.Tasks[i].Status != plan.Skipped
	})
}

// standsFor gives the task that an id means: of rivals the winner, else one that is not dropped, else the one that had won.
func (b *Board) standsFor(id string) (task int, ok bool) {
	rivals := b.graph.RivalsOf(id)
	if rivals == nil {
		return b.graph.Index(id)
	}
	stays := func(s *TaskState) bool { return s.Status != plan.Dropped }
	for _, is := range []func(*TaskState) bool{(*TaskState).hasWon, stays, (*TaskState).ledBeforeDrop} {
		if task = b.findRival(rivals, is); task >= 0 {
			return task, true
		}
	}
	return rivals[0], true
}

// Try is a rival's standing, as people see it.
type Try struct {
	Of     string    `json:"of"`
	Number int       `json:"number"`
	Pick   plan.Pick `json:"pick"`
	// Passed stays true for one that has lost since.
	Passed bool       `json:"passed"`
	Picked bool       `json:"picked"`
	LostTo value.Text `json:"lostTo"`
	Rank   *int       `json:"rank"`
	Label  value.Text `json:"label"`
	Why    value.Text `json:"why"`
}

// TryRecord is nil for a task that is no rival.
func (s *TaskState) TryRecord(t *plan.Task) *Try {
	if t.Try.Of == "" {
		return nil
	}
	r, status := s.Rival, cmp.Or(s.DroppedFrom, s.Status)
	try := &Try{
		Of: t.Try.Of, Number: t.Try.Number, Pick: t.Try.Pick, Passed: status == plan.Passed || s.comparing() || s.leads() || status == plan.Done,
		Picked: r.Picked, LostTo: value.Text(r.LostTo), Label: value.Text(r.Label), Why: value.Text(r.Why),
	}
	if r.Rank > 0 {
		try.Rank = &r.Rank
	}
	return try
}

// Lost reports that the task is dropped because its rival has won.
func (t Task) Lost() bool { return t.Try != nil && t.Try.LostTo != "" }

// AwaitsPick reports that the task is one of those among which the person must choose.
func (t Task) AwaitsPick() bool { return t.Status == plan.Passed && t.Step == value.Text(StepPick) }

// describeRival completes a record.
func (s *TaskState) describeRival(t *Task) {
	switch r := s.Rival; {
	case r.LostTo != "" && s.DroppedFrom == plan.Failed:
		t.Reason = value.Text("lost to " + r.LostTo + "; " + s.Reason)
	case r.LostTo != "" && cmp.Or(s.Attempt.Failure, s.Feedback, &Failure{}).Step == StepVerify:
		t.Reason = value.Text("lost to " + r.LostTo + "; " + cmp.Or(s.Attempt.Failure, s.Feedback).Reason)
	case r.LostTo != "":
		t.Reason = value.Text("lost to " + r.LostTo)
	case s.Status != plan.Passed || s.Dropping:
	case r.Asked:
		t.Step, t.Reason = value.Text(StepPick), "waits for your pick"
		if r.Unranked != "" {
			t.Warnings = append(t.Warnings, "the reviewer has not chosen: "+r.Unranked)
		}
	default:
		t.Reason = "waits for its rivals"
	}
}
