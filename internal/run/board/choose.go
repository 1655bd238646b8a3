package board

import (
	"math/bits"
	"slices"
	"time"
)

// While other tasks are at work, the queue waits a little for them, so that one verify serves many.
const (
	gatherQuiet   = time.Second
	gatherLongest = 2 * time.Second
)

// The search for the tasks at fault is group testing. A task is cleared once it has passed in any candidate, and a
// suspect while it is in one that has failed. Each check takes a group of suspects or of untried tasks, on top of
// the cleared ones, so that a pass can move the branch at once and no check waits for another's verdict.

// choice is a check that is worth making.
type choice struct {
	about, beneath []string
	// again is a candidate that has failed once, or the tip alone.
	again *Candidate
}

func without(ids []string, others ...[]string) []string {
	if len(ids) == 0 {
		return nil
	}
	drop := map[string]bool{}
	for _, id := range slices.Concat(others...) {
		drop[id] = true
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return drop[id] })
}

func overlap(a, b []string) bool { return len(without(a, b)) < len(a) }

func (b *Board) cleared() (ids []string) {
	for _, c := range b.Queue.Tried {
		if b.Queue.Verdicts[c.Tree].Passed {
			ids = append(ids, without(b.unmerged(c), ids)...)
		}
	}
	return ids
}

// lead is a failed candidate, and the tasks of it that may be at fault.
type lead struct {
	Candidate
	suspects []string
	accuses  bool
}

// leads gives the smallest sets of suspects that explain every failure. No two share a task.
func (b *Board) leads(cleared []string) (leads []lead, suspects []string) {
	var all []lead
	for _, c := range b.Queue.Tried {
		if b.Queue.Verdicts[c.Tree].Passed || len(c.Tasks) == 0 {
			continue
		}
		l := lead{Candidate: c, suspects: without(b.unmerged(c), cleared)}
		if len(l.suspects) == 0 { // they fail only together, or by chance
			l.suspects = b.unmerged(c)
		}
		_, l.accuses = b.accuses(c)
		l.accuses = l.accuses && (!c.Stale || b.Queue.Verdicts[c.Under].Passed)
		all = append(all, l)
	}
	rank := func(l lead) int {
		if l.accuses {
			return 0
		}
		return len(l.suspects)
	}
	slices.SortStableFunc(all, func(x, y lead) int { return rank(x) - rank(y) })
	for _, l := range all {
		if !overlap(l.suspects, suspects) {
			leads, suspects = append(leads, l), append(suspects, l.suspects...)
		}
	}
	return leads, suspects
}

// choose gives at most so many checks to start, the most telling first, or says when there will be one.
func (b *Board) choose(most int, now time.Time) (choices []choice, due time.Time) {
	if b.Queue.Rebuild != nil && most > 0 {
		return b.chooseForRebuild(), time.Time{}
	}
	_, tip := b.tipAlone()
	if most < 1 || b.plan.Verify == "" || b.Queue.Advance != nil || tip.Confirmed() {
		return nil, time.Time{}
	}
	var busy []string
	for _, c := range b.Queue.Checks {
		if !c.Cancelled {
			busy = append(busy, c.About...)
		}
	}
	cleared := b.cleared()
	leads, suspects := b.leads(cleared)
	cleared = without(cleared, suspects, b.Queue.Aside)

	choices, spare := b.follow(leads, busy, cleared)
	untried := without(b.waiting(), cleared, suspects, busy, b.Queue.Aside)
	due = b.gatherUntil(untried)
	if !now.Before(due) {
		choices, due = append(choices, b.group(untried, cleared, len(leads))...), time.Time{}
	}
	if len(choices) == 0 && len(cleared) > 0 && !b.isUnderWay(cleared) {
		choices = append(choices, choice{about: cleared})
	}
	// Once a task has failed, smaller groups at once find the next in fewer rounds.
	if len(leads)+b.Queue.Bad > 0 {
		choices = split(append(choices, spare...), most)
	}
	return choices[:min(len(choices), most)], due
}

// follow gives the next check for each lead. The spare ones only save time, since their verdicts follow from the others'.
func (b *Board) follow(leads []lead, busy, cleared []string) (needed, spare []choice) {
	tipIsDue := !slices.ContainsFunc(b.Queue.Checks, func(c Check) bool { return !c.Cancelled && len(c.Tasks) == 0 })
	for _, l := range leads {
		idle := without(l.suspects, busy, b.Queue.Aside)
		switch half := len(idle) / 2; {
		case len(idle) == 0:
		case overlap(l.suspects, busy):
			spare = append(spare, choice{about: idle, beneath: cleared})
		case l.accuses && b.Queue.Verdicts[l.Under].Passed:
			needed = append(needed, choice{about: idle, again: &l.Candidate})
		case l.accuses && !b.TipVerified && tipIsDue:
			tip, _ := b.tipAlone()
			needed, tipIsDue = append(needed, choice{again: &tip}), false
		case l.accuses && !b.TipVerified:
		case half == 0: // on the tip alone, so that a failure can be put down to it
			needed = append(needed, choice{about: idle})
		default:
			needed, spare = append(needed, choice{about: idle[:half], beneath: cleared}), append(spare, choice{about: idle[half:], beneath: cleared})
		}
	}
	return needed, spare
}

// gatherUntil is when tasks that have not been tried will wait no longer for others.
func (b *Board) gatherUntil(untried []string) time.Time {
	if len(untried) == 0 || !slices.ContainsFunc(b.Tasks, func(s TaskState) bool { return s.atWork() }) {
		return time.Time{}
	}
	return earlier(b.task(untried[0]).QueuedAt.Add(gatherLongest), b.task(untried[len(untried)-1]).QueuedAt.Add(gatherQuiet))
}

// group divides tasks that have not been tried into candidates that are about as likely to pass as to fail.
// Until one has failed that is all of them, on top of those that are being verified.
func (b *Board) group(untried, cleared []string, leads int) (choices []choice) {
	if len(untried) == 0 {
		return nil
	}
	bad := b.Queue.Bad + leads
	if bad == 0 {
		return []choice{{about: untried, beneath: without(b.waiting(), untried, b.Queue.Aside)}}
	}
	const expectedGood = 8 // before any is known, which keeps an early failure from making candidates tiny
	size := max(2, 3*(b.Queue.Good+len(cleared)+expectedGood)/(4*bad))
	size = 1 << (bits.Len(uint(size)) - 1) // a power of two halves with no waste
	for len(untried) > 0 {
		if len(untried) <= size+size/2 { // a small rest is not worth a verify of its own
			size = len(untried)
		}
		choices, untried = append(choices, choice{about: untried[:size], beneath: cleared}), untried[size:]
	}
	return choices
}

// isUnderWay reports a check that would take all those tasks onto the branch.
func (b *Board) isUnderWay(tasks []string) bool {
	return slices.ContainsFunc(b.Queue.Checks, func(c Check) bool { return !c.Cancelled && !c.Stale && len(without(tasks, c.Tasks)) == 0 })
}

// split halves the largest groups until there are so many.
func split(choices []choice, want int) []choice {
	for len(choices) > 0 && len(choices) < want {
		largest := 0
		for i, c := range choices {
			if len(c.about) > len(choices[largest].about) {
				largest = i
			}
		}
		c := choices[largest]
		half := len(c.about) / 2
		if half == 0 {
			break
		}
		choices[largest].about = c.about[:half]
		choices = append(choices, choice{about: c.about[half:], beneath: c.beneath})
	}
	return choices
}

// begin puts a chosen check on the board.
func (b *Board) begin(c choice) Check {
	q := &b.Queue
	q.LastID++
	check := Check{ID: q.LastID, Phase: Building, About: c.about, OnVerified: b.TipVerified}
	check.Candidate = Candidate{Tip: b.Tip, Tasks: slices.Concat(c.beneath, c.about)}
	if c.again != nil {
		check.Candidate, check.Confirms, check.OnVerified = *c.again, true, false
	}
	check.Place = b.placeForCheck()
	q.Checks, b.queueChanged = append(q.Checks, check), true
	return check
}

// room is how many more checks may start, and for how many of those a slot is free.
func (b *Board) room() (checks, slots int) {
	width := max(b.plan.VerifyConcurrency, 1)
	if len(b.plan.Locks) > 0 {
		width = 1
	}
	slots = b.plan.Concurrency - len(b.Queue.Checks)
	for i := range b.Tasks {
		if b.Tasks[i].atWork() {
			slots--
		}
	}
	return width - len(b.Queue.Checks), slots
}
