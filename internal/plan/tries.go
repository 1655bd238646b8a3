package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// MaxTries lets one key choose among the rivals, and one prompt hold their diffs.
const MaxTries = 9

// Pick is who chooses the winner among a task's rivals.
type Pick string

const (
	PickFirst  Pick = "first"
	PickReview Pick = "review"
	PickYou    Pick = "you"
)

func picks() []string { return []string{string(PickFirst), string(PickReview), string(PickYou)} }

// Try makes a task one of the rivals that tries has made. Only one of them is merged.
type Try struct {
	Of     string `json:"of"` // the id that they share, and that other tasks need
	Number int    `json:"number"`
	Pick   Pick   `json:"pick"`
	// Comparer is the reviewer that ranks them, for PickReview.
	Comparer *Agent `json:"comparer,omitzero"`
}

// namesAgents reports that a value of tries is a list of agents.
func namesAgents(tries *node) bool { return tries != nil && tries.kind == listNode }

// settleTries reconciles tries with the keys that say who works. f has the task's own keys over the defaults.
func (b *builder) settleTries(own, f fields) {
	switch {
	case own.has("tries"):
	case own.has("run"), own.has("agent") && namesAgents(f["tries"]):
		delete(f, "tries")
	}
	if n := own["pick"]; n != nil && !f.has("tries") {
		b.fail(n, "pick chooses among rivals, and the task has none").hint(`add "tries: 2", or leave pick out`)
	}
	tries := f["tries"]
	if !namesAgents(tries) {
		return
	}
	for _, key := range []string{"run", "agent"} {
		if own.has(key) {
			b.fail(tries, "the task has both %s and a list of agents under tries", key).hint("leave out %s, or give tries a number", key)
			return
		}
	}
	delete(f, "run")
	f["agent"] = tries.items[0]
}

// rivals gives the agent of each of a task's rivals, and what they share. There is one agent and no Try for a task without any.
func (b *builder) rivals(t *Task, f fields) (agents []*Agent, try Try) {
	agents = slices.Repeat([]*Agent{t.Agent}, max(f["tries"].count(), 1))
	if tries := f["tries"]; namesAgents(tries) {
		for _, n := range tries.items[1:] {
			rival := *t
			rival.Agent = b.agent(b.roster, n)
			b.warnOfCost(&rival, fields{"agent": n, "review": f["review"]})
			agents = append(agents, rival.Agent)
		}
	}
	pick := cmp.Or(Pick(fold(f["pick"].value())), PickFirst)
	if !slices.Contains(picks(), string(pick)) {
		b.fail(f["pick"], "pick must be first, review or you, not %q", f["pick"].text).suggest(f["pick"].text, picks())
	}
	if len(agents) == 1 {
		return agents, Try{}
	}
	if try.Pick = pick; pick == PickReview {
		try.Comparer = cmp.Or(t.Review, t.Agent.asReviewer())
		if try.Comparer == nil && f.has("run") {
			b.fail(f["pick"], "pick: review needs a reviewer").hint(`add "review: KIND"`)
		}
	}
	return agents, try
}

// addRivals adds a task, or in its place the rivals ID-1, ID-2 and so on.
func (b *builder) addRivals(at *node, e taskEntry, t Task, needs []*node) bool {
	if len(e.agents) == 1 || t.ID == "" {
		return b.add(at, t, needs)
	}
	if !b.grow(at, e.size*(len(e.agents)-1)) {
		return false
	}
	for i, agent := range e.agents {
		rival := t
		rival.ID, rival.Agent, rival.Try = fmt.Sprintf("%s-%d", t.ID, i+1), agent, e.try
		rival.Try.Of, rival.Try.Number = t.ID, i+1
		if first := b.ids[fold(rival.ID)]; first != nil {
			b.fail(e.fields["tries"], "a rival of %s would have the id %q", t.ID, rival.ID).hint("the task on line %d has it; rename one of them", first.Line)
		}
		b.ids[fold(rival.ID)] = at
		if !b.add(at, rival, needs) {
			return false
		}
	}
	return true
}

func (r *reader) checkTries(n *node, k key) bool {
	count := n.count()
	if n.kind == listNode {
		count = len(n.items)
	}
	if count >= 1 && count <= MaxTries {
		return r.checkTexts(n.items, k)
	}
	d := r.fail(n, "%s must be %s", k.name, k.shape)
	if n.kind == textNode && strings.Trim(n.text, "0123456789.-") != "" {
		d.hint("write agents as a list, as in [claude, codex]")
	}
	return false
}

// triesNode is tries as a command line gives it: a number, or agents with commas between them.
func triesNode(typed string) *node {
	n := &node{kind: textNode, text: strings.TrimSpace(typed)}
	if strings.Trim(n.text, "0123456789.-") == "" {
		return n
	}
	list := &node{kind: listNode}
	for name := range strings.SplitSeq(strings.Trim(n.text, "[]"), ",") {
		list.items = append(list.items, &node{kind: textNode, text: strings.TrimSpace(name)})
	}
	return list
}

// findRivals gives each set of rivals a vertex. A task that has their shared id is one of them: a corrected plan
// has given it tries, or taken them away.
func (g *Graph) findRivals() {
	g.setOf = make([]int, len(g.plan.Tasks))
	for i := range g.plan.Tasks {
		of := g.plan.Tasks[i].Try.Of
		if of == "" {
			continue
		}
		set, ok := g.sets[fold(of)]
		if !ok {
			set = len(g.names)
			g.sets[fold(of)], g.names, g.needs = set, append(g.names, of), append(g.needs, nil)
			if namesake, ok := g.Index(of); ok && g.plan.Tasks[namesake].Try.Of == "" {
				g.setOf[namesake], g.needs[set] = set, []int{namesake}
			}
		}
		g.setOf[i], g.needs[set] = set, append(g.needs[set], i)
	}
	for i, set := range g.setOf {
		if set > 0 && i == slices.Min(g.needs[set]) {
			slices.Sort(g.needs[set])
			g.rivals = append(g.rivals, g.needs[set])
		}
	}
}

// needed finds what a name means among a task's needs: rivals, a group or a task.
func (g *Graph) needed(name string) (vertex int, ok bool) {
	if vertex, ok = g.sets[fold(name)]; !ok {
		vertex, ok = g.index[fold(name)]
	}
	return vertex, ok
}

// AllRivals lists each set of rivals, in the plan's order.
func (g *Graph) AllRivals() [][]int { return g.rivals }

// Rivals lists a task with its rivals, or nothing if it has none.
func (g *Graph) Rivals(task int) []int {
	if g.setOf[task] == 0 {
		return nil
	}
	return g.needs[g.setOf[task]]
}

// RivalsOf lists the rivals that share an id.
func (g *Graph) RivalsOf(id string) []int {
	if set, ok := g.sets[fold(id)]; ok {
		return g.needs[set]
	}
	return nil
}

func (g *Graph) areRivals(a, b int) bool { return g.setOf[a] > 0 && g.setOf[a] == g.setOf[b] }

// TriesAgents gives the agents that tries names on a command line, or nothing for a number.
func TriesAgents(typed string) (agents []string) {
	for _, n := range triesNode(typed).items {
		agents = append(agents, n.text)
	}
	return agents
}
