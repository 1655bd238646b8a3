package plan

import (
	"cmp"
	"slices"
	"strings"

	"oarlock/internal/adapter"
)

// roster is the agents that a task may name: those under agents, and each kind as it comes.
type roster struct {
	byName map[string]*Agent
	names  []string
	kinds  []adapter.Traits
}

func (r *reader) roster(entries []entry, kinds []adapter.Traits) *roster {
	ro := &roster{byName: make(map[string]*Agent), kinds: kinds}
	for _, k := range kinds {
		ro.add(&Agent{Name: string(k.Kind), Kind: k.Kind, Allow: adapter.AllowEdit})
	}
	kindNames := slices.Clone(ro.names)

	keys, defined := make([]fields, len(entries)), make(map[adapter.Kind]*adapter.Definition)
	for i, e := range entries {
		keys[i] = r.fields(e.value, "an agent", agentKeys())
		if d := r.definition(e.key, keys[i], kinds); d != nil {
			defined[adapter.Kind(fold(e.key.text))] = d
			if !slices.Contains(kindNames, fold(e.key.text)) {
				kindNames = append(kindNames, fold(e.key.text))
			}
		}
	}

	agents := make([]*Agent, len(entries))
	fallbacks := make([]*node, len(entries))
	declared := make(map[string]*node)
	for i, e := range entries {
		if first := declared[fold(e.key.text)]; first != nil {
			r.fail(e.key, "the agents %q and %q differ only in letter case", first.text, e.key.text)
		}
		declared[fold(e.key.text)] = e.key
		agents[i], fallbacks[i] = r.declareAgent(e.key, keys[i]), keys[i]["fallback"]
		agents[i].Definition = defined[agents[i].Kind]
		if agents[i].Definition != nil {
			r.checkShell(e.key, keys[i], agents[i])
		} else if len(kinds) > 0 {
			r.checkKind(e.key, keys[i], kindNames)
		}
		ro.add(agents[i])
	}

	for i, n := range fallbacks {
		if n.value() == "" || len(kinds) == 0 {
			continue
		}
		switch fallback := r.agent(ro, n); {
		case fallback == agents[i]:
			r.fail(n, "the agent %q is its own fallback", fallback.Name).hint("name another agent or kind")
		case fallback != nil:
			oneHop := *fallback
			oneHop.Fallback = nil
			agents[i].Fallback = &oneHop
		}
	}
	return ro
}

func (ro *roster) add(a *Agent) {
	if ro.byName[fold(a.Name)] == nil {
		ro.names = append(ro.names, a.Name)
	}
	ro.byName[fold(a.Name)] = a
}

func (r *reader) declareAgent(name *node, f fields) *Agent {
	kind := cmp.Or(f["kind"], name)
	a := &Agent{
		Name:  r.word(name, "an agent's name"),
		Kind:  adapter.Kind(fold(kind.text)),
		Model: r.word(f["model"], "a model"),
		Allow: cmp.Or(adapter.Allow(fold(f["allow"].value())), adapter.AllowEdit),
	}
	if !slices.Contains(allowLevels(), string(a.Allow)) {
		r.fail(f["allow"], "allow must be read, edit or shell, not %q", f["allow"].text).suggest(f["allow"].text, allowLevels())
	}
	return a
}

func (r *reader) checkKind(name *node, f fields, kinds []string) {
	switch kind := cmp.Or(f["kind"], name); {
	case slices.Contains(kinds, fold(kind.text)), f.has("acp"), f.has("command"):
	case kind != name:
		r.fail(kind, "unknown kind %q", kind.text).suggest(kind.text, kinds).hint("the kinds are %s", strings.Join(kinds, ", "))
	case !f.has("kind"):
		r.fail(name, "the agent %q has no kind", name.text).hint("add kind: one of %s; or for another CLI, acp or command", strings.Join(kinds, ", "))
	}
}

// definition reads acp or command. It is nil for an agent that has neither.
func (r *reader) definition(name *node, f fields, kinds []adapter.Traits) *adapter.Definition {
	given := slices.DeleteFunc([]string{"kind", "acp", "command"}, func(key string) bool { return !f.has(key) })
	d := &adapter.Definition{ACP: f["acp"].texts((*node).value), Command: command(f["command"])}
	switch at := cmp.Or(f["acp"], f["command"]); {
	case at == nil:
	case len(given) > 1:
		r.fail(at, "the agent %q has both %s and %s", name.text, given[0], given[1]).hint("keep one of them")
	case slices.ContainsFunc(kinds, func(k adapter.Traits) bool { return string(k.Kind) == fold(name.text) && k.Guarded() }):
		r.fail(name, "%q is a built-in kind, so it cannot have %s", name.text, given[0]).hint("give the agent another name")
	case len(d.ACP) == 0 && d.Command == "":
		r.fail(at, "%s is empty", given[0])
	case len(d.ACP) == 1 && strings.Contains(d.ACP[0], " ") && (at.kind == textNode || !strings.Contains(d.ACP[0], "/")):
		r.fail(at, "acp takes a program and its arguments as a list, and no shell reads it").hint("write it with commas, as in: acp: [kimi, acp]")
	default:
		return d
	}
	return nil
}

// checkShell has the user say what a defined agent can do in any case.
func (r *reader) checkShell(name *node, f fields, a *Agent) {
	if a.Allow != adapter.AllowShell {
		r.fail(cmp.Or(f["allow"], name), "the agent %q is not known to ask before it acts, so oarlock cannot hold it to less than allow: shell", a.Name).
			hint(`write "allow: shell" if it may run any command as you`)
	}
}

func allowLevels() []string {
	return []string{string(adapter.AllowRead), string(adapter.AllowEdit), string(adapter.AllowShell)}
}

// agent looks a name up. It returns nil for an absent or empty one.
func (r *reader) agent(ro *roster, n *node) *Agent {
	if n.value() == "" {
		return nil
	}
	a := ro.byName[fold(n.text)]
	if a == nil {
		r.fail(n, "unknown agent %q", n.text).suggest(n.text, ro.names).
			hint("declare it under agents, or use one of %s", strings.Join(ro.names[:min(len(ro.names), 12)], ", "))
	}
	return a
}

// asReviewer is the agent with no right to write.
func (a *Agent) asReviewer() *Agent {
	if a == nil {
		return nil
	}
	reviewer := *a
	reviewer.Allow, reviewer.Fallback = adapter.AllowRead, a.Fallback.asReviewer()
	return &reviewer
}

// warnOfAgents points out choices that are allowed, but undo what the plan asks for.
func (b *builder) warnOfAgents(t *Task, f fields) {
	if t.Agent != nil && t.Review != nil && t.Agent.Kind == t.Review.Kind && !namesAgents(f["tries"]) {
		b.warn(f["review"], "the reviewer is the same kind as the author (%s), and may miss the same mistakes", t.Agent.Kind).
			hint("have another kind review")
	}
	b.warnOfCost(t, f)
}

func (b *builder) warnOfCost(t *Task, f fields) {
	if b.plan.Budget == 0 {
		return
	}
	for _, a := range t.Agents() {
		free := a.Definition != nil || slices.ContainsFunc(b.roster.kinds, func(k adapter.Traits) bool { return k.Kind == a.Kind && !k.ReportsCost })
		if !free || slices.Contains(b.warnedOfCost, a.Kind) {
			continue
		}
		at := f["review"]
		if t.Agent != nil && (a == t.Agent || a == t.Agent.Fallback) {
			at = f["agent"]
		}
		b.warnedOfCost = append(b.warnedOfCost, a.Kind)
		b.warn(at, "%s reports no cost, so the budget does not limit what it spends", a.Kind).hint("bound its tasks with attempts and timeout")
	}
}
