package board

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"oarlock/internal/plan"
	"oarlock/internal/value"
)

// morning drives a board while a person revises, drops and brings back tasks. A commit is named by its history,
// in which each word is one seal, and its files by those words in order of the alphabet.
type morning struct {
	*rapid.T
	b      *Board
	now    time.Time
	steps  map[string]func()
	passed map[string]bool
	talks  map[string]string // the worktree that has each task's conversation
	typed  *plan.Plan        // before tries
}

func filesOf(commit string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(commit)), " ")
}

func lastWord(commit string) string { return commit[strings.LastIndexByte(commit, ' ')+1:] }

func (m *morning) chance(what string) bool { return rapid.IntRange(0, 7).Draw(m.T, what) == 3 }

func (m *morning) merge(c Candidate) Merged {
	merged := Merged{Tip: c.Tip, TipVerified: c.Tree != ""}
	for _, e := range m.b.Entries(c) {
		merged.Tip += " " + e.Seal
		merged.Passed = append(merged.Passed, Commit{e.Task, merged.Tip})
	}
	if c.Rewrite == nil {
		return merged
	}
	var replayed []string
	for commit := c.Tip; commit != "base"; commit = commit[:strings.LastIndexByte(commit, ' ')] {
		replayed = append([]string{commit}, replayed...)
	}
	merged.Tip, merged.Rewritten, merged.Copies = "base", true, map[string]string{}
	for _, commit := range append(without(replayed, c.Rewrite.Without), c.Rewrite.With...) {
		merged.Tip += " " + lastWord(commit)
		merged.Copies[commit] = merged.Tip
	}
	return merged
}

func (m *morning) call(moves Moves) {
	for _, i := range moves.Attempts {
		s, id := m.b.Tasks[i], m.b.plan.Tasks[i].ID
		if s.Revision != nil && s.Place.Worktree != m.talks[id] || m.b.Queue.OnlyDrop {
			m.Fatalf("task %s starts in %s, with its conversation in %s, and the queue %+v", id, s.Place.Worktree, m.talks[id], m.b.Queue)
		}
		m.talks[id] = s.Place.Worktree
		m.steps["task "+id] = func() {
			i, _ := m.b.Find(id)
			a, ending := m.b.Tasks[i].Attempt, Ending{Result: Passed}
			a.Seal, a.Conversation = value.Text(fmt.Sprint(id, ".", a.Number)), "job"
			switch fails := m.chance("proof fails"); {
			case m.b.Tasks[i].StoppedAlone && !fails:
				ending.Result = Cancelled
			case a.Compares != nil && fails:
				ending = Ending{Result: Unable, Failure: NewFailure(StepCompare, "no", "")}
			case a.Compares != nil:
				ending.Ranking = randomRanking(m.T, a)
			case fails:
				ending = Ending{Result: Rejected, Failure: NewFailure(StepProof, "no", "")}
			}
			m.b.Attempted(i, Outcome{Attempt: a, Ending: ending}, m.now)
		}
	}
	for _, id := range moves.Builds {
		built := Built{Candidate: m.b.Check(id).Candidate, TipTree: filesOf(m.b.Check(id).Tip)}
		built.Commit = m.merge(built.Candidate).Tip
		built.Tree, built.Under = filesOf(built.Commit), filesOf(strings.TrimSuffix(built.Commit, lastWord(built.Commit)))
		if built.Rewrite != nil && m.chance("conflict") {
			built.Conflicts = []Conflict{{Failure: NewFailure(StepMerge, "conflict", "")}}
		}
		m.steps[fmt.Sprint("check ", id)] = func() { m.b.Built(id, built, m.now) }
	}
	for _, id := range moves.Checks {
		m.steps[fmt.Sprint("check ", id)] = func() {
			c := m.b.Check(id)
			if c.Rewrite != nil && rapid.Bool().Draw(m.T, "verify fails") {
				m.b.Checked(id, Checked{Ending: Ending{Result: Rejected, Failure: NewFailure(StepVerify, "no", "")}})
				return
			}
			m.passed[c.Tree] = true
			m.b.Checked(id, Checked{Ending: Ending{Result: Passed}})
		}
	}
	if moves.Advance {
		c := m.b.Queue.Advance.Candidate
		merged := m.merge(c)
		if c.Tree != "" && filesOf(merged.Tip) != c.Tree {
			merged = Merged{Tip: c.Tip}
		}
		m.steps["advance"] = func() { m.b.Merged(merged, m.now) }
	}
}

func (m *morning) order() {
	id := rapid.Map(rapid.IntRange(0, len(m.b.Tasks)-1), func(i int) string { return m.b.plan.Tasks[i].ID })
	o := Order{Verb: rapid.SampledFrom([]Verb{Drop, Drop, Drop, Hint, Hint, Skip}).Draw(m.T, "verb"), Prompt: "more"}
	if o.Verb == Drop {
		o.Tasks, o.Undo = rapid.SliceOfN(id, 1, 3).Draw(m.T, "tasks"), rapid.IntRange(0, 2).Draw(m.T, "undo") == 1
	} else if o.Task = id.Draw(m.T, "task"); o.Verb == Skip && m.b.task(o.Task).Revision == nil {
		return
	}
	before, _ := json.Marshal(m.b)
	err := m.b.Apply(o, m.now)
	if after, _ := json.Marshal(m.b); err != nil && string(after) != string(before) {
		m.Fatalf("%+v is refused (%v), and changes the board", o, err)
	}
}

func (m *morning) check() {
	m.checkBranch()
	for i, s := range m.b.Tasks {
		if s.Status != plan.Dropped && slices.ContainsFunc(m.b.graph.Needs(i), func(need int) bool { return m.b.Tasks[need].Status == plan.Dropped }) {
			m.Fatalf("task %d is %s, and needs one that is dropped", i, s.Status)
		}
	}
}

func (m *morning) checkBranch() {
	b, words, worktrees := m.b, []string{"base"}, map[string]bool{}
	for i, s := range b.Tasks {
		for _, commit := range s.Record("").Commits {
			if words = append(words, lastWord(commit)); !strings.HasPrefix(b.Tip+" ", commit+" ") {
				m.Fatalf("task %d has the commit %q, which is not on %q", i, commit, b.Tip)
			}
		}
		if s.atWork() && worktrees[s.Place.Worktree] {
			m.Fatalf("two tasks are at work in %s", s.Place.Worktree)
		}
		worktrees[s.Place.Worktree] = worktrees[s.Place.Worktree] || s.atWork()
	}
	if filesOf(strings.Join(words, " ")) != filesOf(b.Tip) {
		m.Fatalf("the branch is %q, and the tasks have %v", b.Tip, words)
	}
	if verified := m.passed[filesOf(b.Tip)]; !verified && (b.TipVerified || b.plan.Verify != "" && b.Tip != "base") {
		m.Fatalf("the branch has moved to %q, which was not verified", b.Tip)
	}
}

func TestTheBranchHasJustTheVerifiedWorkThatStands(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		p := randomPlan(t)
		p.Budget, p.Tasks = 0, p.Tasks[:min(len(p.Tasks), 6)]
		m := &morning{T: t, b: &Board{Tip: "base"}, now: time.Unix(1e9, 0), steps: map[string]func(){}, passed: map[string]bool{}, talks: map[string]string{}}
		m.b.Use("p", p, Running)
		for round, orders := 0, 12; ; round++ {
			m.now = m.now.Add(time.Second)
			moves := m.b.Next(m.now, func(*plan.Agent) time.Time { return time.Time{} })
			m.call(moves)
			m.check()
			ended := len(m.steps) == 0 && !moves.Status.Live()
			if m.b.status = Running; ended {
				m.b.status = moves.Status
			}
			switch {
			case round > 1000:
				t.Fatalf("the run does not end: %+v", m.b.Queue)
			case ended && (m.b.Queue.Rebuild != nil || (moves.Status == Succeeded) == m.b.has(plan.Failed, plan.Blocked, plan.Pending)):
				t.Fatalf("the run is %s with %+v", moves.Status, m.b.Tasks)
			case ended && orders == 0:
				return
			case ended || orders > 0 && m.chance("order"):
				orders--
				m.order()
			case len(m.steps) > 0:
				name := rapid.SampledFrom(slices.Sorted(maps.Keys(m.steps))).Draw(t, "next")
				end := m.steps[name]
				delete(m.steps, name)
				end()
			}
		}
	})
}
