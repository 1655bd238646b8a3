package plan

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"oarlock/internal/problem"
)

// template keeps a plan's defaults and agents as they were typed, for the tasks that are added to its run.
func (l layer) template() (t map[string]any) {
	var defaults []entry
	for name, value := range l.defaults {
		defaults = append(defaults, entry{&node{text: name}, value})
	}
	if len(defaults)+len(l.agents) == 0 {
		return nil
	}
	return map[string]any{"defaults": (&node{kind: mapNode, entries: defaults}).plain(), "agents": (&node{kind: mapNode, entries: l.agents}).plain()}
}

// plain is the node as JSON has it.
func (n *node) plain() any {
	switch {
	case n == nil || n.kind == nullNode:
		return nil
	case n.kind == listNode:
		items := []any{}
		for _, item := range n.items {
			items = append(items, item.plain())
		}
		return items
	case n.kind == mapNode:
		entries := map[string]any{}
		for _, e := range n.entries {
			entries[e.key.text] = e.value.plain()
		}
		return entries
	}
	return n.text
}

func nodeOf(plain any) *node {
	n := &node{}
	switch v := plain.(type) {
	case string:
		n.kind, n.text = textNode, v
	case []any:
		n.kind = listNode
		for _, item := range v {
			n.items = append(n.items, nodeOf(item))
		}
	case map[string]any:
		n.kind = mapNode
		for _, key := range slices.Sorted(maps.Keys(v)) {
			n.entries = append(n.entries, entry{nodeOf(key), nodeOf(v[key])})
		}
	}
	return n
}

// NewTasks makes the task, or the rivals, that a request adds to the plan's run, with the plan's defaults and agents.
// Of opts it reads Config and Kinds. Of req it reads neither Base nor Budget.
func (p *Plan) NewTasks(req Request, opts Options) ([]Task, []Diagnostic, error) {
	var r reader
	l := r.layer(nodeOf(p.Template), "a plan", planKeys()).over(opts.Config)
	for _, name := range slices.Sorted(maps.Keys(l.defaults)) {
		forItems := func(n *node) bool { return strings.Contains(n.text, itemMark) }
		if slices.Contains([]string{"writes", "message", "locks"}, name) && slices.ContainsFunc(l.defaults[name].list(), forItems) {
			r.warn(&node{}, "the task does not get the default %s, which has %s", name, itemMark)
			delete(l.defaults, name)
		}
	}
	task := mapping("id", req.Name, "run", req.Run, "agent", req.Agent, "prompt", req.Prompt, "proof", req.Proof, "pick", req.Pick)
	if req.Tries != "" {
		task.entries = append(task.entries, entry{nodeOf("tries"), triesNode(req.Tries)})
	}
	needs := &node{kind: listNode}
	for _, id := range req.Needs {
		needs.items = append(needs.items, nodeOf(id))
	}
	task.entries = append(task.entries, entry{nodeOf("needs"), needs})

	own := *p
	own.Tasks, opts.Others = nil, p.Tasks
	b := builder{reader: &r, plan: &own, opts: opts, defaults: l.defaults, roster: r.roster(l.allAgents(), opts.Kinds)}
	b.addTasks([]*node{task})
	if err := r.err(); err != nil {
		return nil, nil, err
	}
	for i := range own.Tasks {
		own.Tasks[i].Added = true
		req.override(&own.Tasks[i])
	}
	r.warnOfSandbox(&own, &node{}, nil)
	return own.Tasks, r.warnings.sorted(), nil
}

// resolveNeedsAmong lets the plan's tasks need those others too.
func (b *builder) resolveNeedsAmong(others []Task) {
	own := len(b.plan.Tasks)
	for _, t := range others {
		if b.ids[fold(t.ID)] == nil && b.ids[fold(t.Group)] == nil {
			b.plan.Tasks, b.needs = append(b.plan.Tasks, Task{ID: t.ID, Group: t.Group, Try: t.Try}), append(b.needs, nil)
		}
	}
	b.resolveNeeds()
	b.plan.Tasks = slices.Clip(b.plan.Tasks[:own])
}

// Added lists the tasks that came into the run by themselves, and are in no file.
func (p *Plan) Added() []Task {
	return slices.DeleteFunc(slices.Clone(p.Tasks), func(t Task) bool { return !t.Added })
}

// Has reports whether a task, a group or some rivals have that id, in any letter case.
func (g *Graph) Has(id string) bool {
	_, ok := g.needed(id)
	return ok
}

// Check refuses a plan that was put together from others, if it is too large or its needs cannot be met.
func (g *Graph) Check() error {
	if len(g.plan.Tasks) > MaxTasks {
		return problem.New(problem.InvalidInput, "the run would have more than the limit of 10,000 tasks").WithHint("start another run")
	}
	for _, t := range g.plan.Tasks {
		if i := slices.IndexFunc(t.Needs, func(id string) bool { return !g.Has(id) }); i >= 0 {
			return problem.New(problem.InvalidInput, "task %s needs %s, which the run would not have", t.ID, t.Needs[i]).WithHint("keep %s in the plan", t.Needs[i])
		}
	}
	if cycles := g.cycles(); len(cycles) > 0 {
		return problem.New(problem.InvalidInput, "needs would form a cycle: %v", spelledCycle{g, append(cycles[0], cycles[0][0])}).WithHint("remove one of these needs")
	}
	return nil
}

// Unlike names the keys in which other differs, among those that say how work is prepared and judged.
func (s *Settings) Unlike(other *Settings) (keys []string) {
	mine, theirs := reflect.ValueOf(*s), reflect.ValueOf(*other)
	for i := range mine.NumField() {
		key, _, _ := strings.Cut(mine.Type().Field(i).Tag.Get("json"), ",")
		if key != "locks" && key != "timeout" && !reflect.DeepEqual(mine.Field(i).Interface(), theirs.Field(i).Interface()) {
			keys = append(keys, key)
		}
	}
	return keys
}
