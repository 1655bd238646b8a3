package plan

import (
	"fmt"
	"slices"
	"strings"
)

const maxCycleShown = 20

// resolveNeeds gives each need the spelling of its task, and refuses unknown ids and cycles.
func (b *builder) resolveNeeds() {
	tasks := b.plan.Tasks
	var ids []string
	spelling := make(map[string]string, len(tasks))
	byItem := make(map[[2]string]string)
	sharedID := make(map[string]string) // of each rival
	for _, t := range tasks {
		if t.Try.Of != "" {
			sharedID[fold(t.ID)], t.ID = t.Try.Of, t.Try.Of
		}
		for _, id := range []string{t.Group, t.ID} {
			if id != "" && spelling[fold(id)] == "" {
				spelling[fold(id)] = id
				ids = append(ids, id)
			}
		}
		if t.Group != "" {
			byItem[[2]string{fold(t.Group) + "-" + itemMark, t.Item}] = t.ID
		}
	}

	places := make([][]*node, len(tasks)) // where each of a task's resolved needs stands
	lastUser := make(map[string]*Task)
	for i := range tasks {
		t := &tasks[i]
		for _, n := range b.needs[i] {
			id := spelling[fold(n.text)]
			if id == "" && t.Group != "" {
				id = byItem[[2]string{fold(n.text), t.Item}]
			}
			switch {
			case sharedID[fold(n.text)] != "":
				b.fail(n, "needs %q, a rival that may lose", n.text).hint("need %q, which means the winner", sharedID[fold(n.text)])
			case id == "":
				b.unknownNeed(n, t, ids)
			case lastUser[id] != t:
				lastUser[id] = t
				t.Needs, places[i] = append(t.Needs, id), append(places[i], n)
			}
		}
	}
	b.refuseCycles(places)
}

func (b *builder) unknownNeed(n *node, t *Task, ids []string) {
	if group, ok := strings.CutSuffix(n.text, "-"+itemMark); ok && t.Group != "" {
		b.fail(n, "needs %q, but no task %q has the item %q", n.text, group, t.Item)
		return
	}
	d := b.fail(n, "needs the unknown task %q", n.text)
	if strings.ContainsAny(n.text, ", ") {
		d.hint("write several ids as a list, as in [a, b]")
	}
	if d != nil {
		others := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return id == t.ID || id == t.Group || id == t.Try.Of })
		d.suggest(n.text, others)
	}
}

func (b *builder) refuseCycles(places [][]*node) {
	g := NewGraph(b.plan)
	for _, cycle := range g.cycles() {
		// Start at the cycle's first task: a group has no place of its own in the file.
		first := slices.Index(cycle, slices.Min(cycle))
		cycle = slices.Concat(cycle[first:], cycle[:first+1])
		at := places[cycle[0]][slices.Index(g.needs[cycle[0]], cycle[1])]
		b.fail(at, "needs form a cycle: %v", spelledCycle{g, cycle}).hint("remove one of these needs")
	}
}

// spelledCycle is a closed walk along needs. It is no string, since a diagnostic would cut that short.
type spelledCycle struct {
	graph *Graph
	walk  []int
}

func (c spelledCycle) String() string {
	var names []string
	for _, v := range c.walk {
		names = append(names, c.graph.names[v])
	}
	if hidden := len(names) - maxCycleShown; hidden > 1 {
		names = slices.Replace(names, maxCycleShown-2, len(names)-2, fmt.Sprintf("(%d more)", hidden))
	}
	return strings.Join(names, " -> ")
}
