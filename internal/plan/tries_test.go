package plan

import (
	"strings"
	"testing"
)

func TestTriesMakesRivals(t *testing.T) {
	p := parse(t, `
defaults: {tries: 2, pick: review, agent: claude}
tasks:
  - {id: a, prompt: x, tries: [claude, codex], writes: [src]}
  - {id: b, each: [x, y], prompt: x, needs: A, review: codex}
  - {id: c, each: [x], run: x, needs: "b-${item}"}
  - {id: d, prompt: x, tries: 1, needs: b}`)
	same(t, "ids", strings.Join(ids(p), " "), "a-1 a-2 b-x-1 b-x-2 b-y-1 b-y-2 c-x d")
	same(t, "the second's agent", p.Tasks[1].Agent.Name, "codex")
	same(t, "the second", p.Tasks[1].Try, Try{Of: "a", Number: 2, Pick: PickReview, Comparer: &Agent{Name: "claude", Kind: "claude", Allow: "read"}})
	same(t, "a named reviewer", p.Tasks[2].Try.Comparer.Name, "codex")
	same(t, "variables", p.Environment(&p.Tasks[3]), []string{"OARLOCK_ITEM=x", "OARLOCK_TRY=2"})

	g := NewGraph(p)
	same(t, "needs", [][]int{g.Needs(2), g.Needs(6), g.Needs(7)}, [][]int{{0, 1}, {2, 3}, {2, 3, 4, 5}})
	facts := Facts{Tasks: make([]State, len(p.Tasks))}
	for i := range facts.Tasks {
		facts.Tasks[i].Status = Pending
	}
	same(t, "what starts, although it writes the same", g.Next(facts).Start, []int{0, 1})
	only, _ := p.Only([]string{"b-y"})
	same(t, "only", strings.Join(ids(only), " "), "a-1 a-2 b-y-1 b-y-2")
	same(t, "boxes", strings.Count(p.Mermaid(), "subgraph"), 5)
}

func TestTriesThatMakeNoSenseAreRefused(t *testing.T) {
	for task, want := range map[string]string{
		"run: x, tries: 0":                                "tries must be a number from 1 to 9",
		"run: x, tries: 10":                               "tries must be a number from 1 to 9",
		"prompt: x, tries: []":                            "tries must be a number from 1 to 9",
		"prompt: x, tries: 'claude, codex'":               "as in [claude, codex]",
		"prompt: x, tries: [claude, codx]":                `unknown agent "codx"`,
		"prompt: x, agent: codex, tries: [claude, codex]": "both agent and a list",
		"run: x, tries: [claude, codex]":                  "both run and a list",
		"run: x, pick: you":                               "the task has none",
		"run: x, tries: 2, pick: me":                      "pick must be first, review or you",
		"run: x, tries: 2, pick: review":                  "needs a reviewer",
		"run: x, tries: 2, needs: a":                      "cycle",
		"run: x, tries: 2}, {id: A-2, run: x":             `would have the id "a-2"`,
		"run: x, tries: 2}, {id: b, run: x, needs: a-1":   "a rival that may lose",
	} {
		if _, _, err := Parse([]byte("tasks: [{id: a, "+task+"}]"), testOptions()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", task, err, want)
		}
	}
}
