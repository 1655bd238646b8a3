package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Graph is what can be worked out once about a plan's tasks. It never changes, so goroutines may share it.
// It speaks of tasks by their index in Plan.Tasks.
//
// A group is a vertex of its own, after the tasks, that needs its members. Thus 5,000 tasks that need
// 5,000 others take 10,000 edges and not 25 million. So is each set of rivals.
type Graph struct {
	plan     *Plan
	names    []string
	index    map[string]int // by folded name
	needs    [][]int
	order    []int // each vertex after all that it needs; a cycle and what needs it are left out
	priority []int // tasks, longest chain first

	sets   map[string]int // the vertex of each set of rivals, by their folded id
	setOf  []int          // by task; 0 for none
	rivals [][]int

	writes      [][]outline // by task
	locks       [][]int     // by task
	verifyLocks []int
	lockCount   int
}

// NewGraph prepares a plan for scheduling, in time close to linear.
func NewGraph(p *Plan) *Graph {
	g := &Graph{plan: p, index: make(map[string]int, len(p.Tasks)), sets: map[string]int{}}
	for i := range p.Tasks {
		g.addVertex(p.Tasks[i].ID)
	}
	g.findRivals()
	for i := range p.Tasks {
		if name := p.Tasks[i].Group; name != "" {
			group, ok := g.index[fold(name)]
			if !ok || group < len(p.Tasks) {
				group = g.addVertex(name)
			}
			g.needs[group] = append(g.needs[group], i)
		}
	}
	for i := range p.Tasks {
		for _, id := range p.Tasks[i].Needs {
			if need, ok := g.needed(id); ok { // otherwise it is among Options.Others
				g.needs[i] = append(g.needs[i], need)
			}
		}
	}
	g.sort()
	g.rank()
	g.prepareExclusions()
	return g
}

func (g *Graph) addVertex(name string) int {
	g.index[fold(name)] = len(g.names)
	g.names, g.needs = append(g.names, name), append(g.needs, nil)
	return len(g.names) - 1
}

func (g *Graph) isTask(v int) bool { return v < len(g.plan.Tasks) }

func (g *Graph) sort() {
	neededBy := make([][]int, len(g.needs))
	unmet := make([]int, len(g.needs))
	for v, needs := range g.needs {
		for _, need := range needs {
			neededBy[need] = append(neededBy[need], v)
		}
		unmet[v] = len(needs)
		if unmet[v] == 0 {
			g.order = append(g.order, v)
		}
	}
	for next := 0; next < len(g.order); next++ {
		for _, v := range neededBy[g.order[next]] {
			unmet[v]--
			if unmet[v] == 0 {
				g.order = append(g.order, v)
			}
		}
	}
}

func (g *Graph) rank() {
	chain := make([]int, len(g.needs)) // the most tasks that must follow one another from here
	for _, v := range slices.Backward(g.order) {
		if g.isTask(v) {
			chain[v]++
			g.priority = append(g.priority, v)
		}
		for _, need := range g.needs[v] {
			chain[need] = max(chain[need], chain[v])
		}
	}
	slices.SortFunc(g.priority, func(a, b int) int { return cmp.Or(chain[b]-chain[a], a-b) })
}

func (g *Graph) prepareExclusions() {
	numbers := make(map[string]int)
	number := func(names []string) (list []int) {
		for _, name := range names {
			if _, ok := numbers[name]; !ok {
				numbers[name] = len(numbers)
			}
			list = append(list, numbers[name])
		}
		return list
	}
	g.verifyLocks = number(g.plan.Locks)

	known := make(map[string][]outline)
	for i := range g.plan.Tasks {
		t := &g.plan.Tasks[i]
		var writes []outline
		for _, glob := range t.Writes {
			if known[glob] == nil {
				known[glob] = outlines(glob)
			}
			writes = append(writes, known[glob]...)
		}
		g.writes, g.locks = append(g.writes, writes), append(g.locks, number(t.Locks))
	}
	g.lockCount = len(numbers)
}

// cycles returns cycles that share no vertex, and at least one if there is any.
func (g *Graph) cycles() [][]int {
	sorted := make([]bool, len(g.needs))
	for _, v := range g.order {
		sorted[v] = true
	}
	// Each vertex that could not be sorted needs another such, so a walk among them must meet one that it has seen.
	var cycles [][]int
	seen := slices.Clone(sorted)
	for v := range g.needs {
		var walk []int
		for !seen[v] {
			seen[v] = true
			walk = append(walk, v)
			v = g.needs[v][slices.IndexFunc(g.needs[v], func(need int) bool { return !sorted[need] })]
		}
		if start := slices.Index(walk, v); start >= 0 {
			cycles = append(cycles, walk[start:])
		}
	}
	return cycles
}

// Index finds a task by its id, in any letter case.
func (g *Graph) Index(id string) (int, bool) {
	v, ok := g.index[fold(id)]
	return v, ok && g.isTask(v)
}

// Needs lists the tasks that a task needs directly, with groups written out, in the plan's order.
func (g *Graph) Needs(task int) []int {
	var tasks []int
	for _, need := range g.needs[task] {
		if g.isTask(need) {
			tasks = append(tasks, need)
		} else {
			tasks = append(tasks, g.needs[need]...)
		}
	}
	slices.Sort(tasks)
	return slices.Compact(tasks)
}

// After says of each task whether it needs that one, directly or through others.
func (g *Graph) After(task int) []bool {
	after := make([]bool, len(g.needs))
	for _, v := range g.order {
		after[v] = slices.ContainsFunc(g.needs[v], func(need int) bool { return need == task || after[need] })
	}
	return after[:len(g.plan.Tasks)]
}

// Mermaid draws the plan as a flowchart, with an arrow from each task to those that need it.
// The tasks that each or tries made stand in one box.
func (p *Plan) Mermaid() string {
	g := NewGraph(p)
	var out strings.Builder
	// Vertices go by number, since Mermaid reads an id such as "end" as a keyword.
	task := func(indent string, i int) {
		label := p.Tasks[i].ID
		if a := p.Tasks[i].Agent; a != nil {
			label += " (" + string(a.Kind) + ")"
		}
		fmt.Fprintf(&out, "%st%d[\"%s\"]\n", indent, i, label)
	}

	drawn := make([]bool, len(g.names))
	var draw func(indent string, v int)
	draw = func(indent string, v int) {
		if drawn[v] {
			return
		}
		if drawn[v] = true; g.isTask(v) {
			task(indent, v)
			return
		}
		fmt.Fprintf(&out, "%ssubgraph t%d [\"%s\"]\n", indent, v, g.names[v])
		for _, member := range g.needs[v] {
			if set := g.setOf[member]; set > 0 && set != v {
				member = set
			}
			draw(indent+"  ", member)
		}
		out.WriteString(indent + "end\n")
	}

	out.WriteString("flowchart TD\n")
	for v := range g.names {
		if g.isTask(v) && p.Tasks[v].Group == "" && g.setOf[v] == 0 || !g.isTask(v) && (g.setOf[g.needs[v][0]] != v || p.Tasks[g.needs[v][0]].Group == "") {
			draw("  ", v)
		}
	}
	for i := range p.Tasks {
		for _, need := range g.needs[i] {
			fmt.Fprintf(&out, "  t%d --> t%d\n", need, i)
		}
	}
	return out.String()
}
