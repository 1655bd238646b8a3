package plan

import (
	"cmp"
	"strings"

	"oarlock/internal/adapter"
)

// builder turns the entries under tasks into a plan's tasks.
type builder struct {
	*reader
	plan     *Plan
	opts     Options
	defaults fields
	roster   *roster

	ids          map[string]*node // where each id and group was given, by folded name
	needs        [][]*node        // of each task of the plan, as typed
	size         int              // of the tasks so far, with what defaults and each repeat
	tree         *tree            // read when the first each needs it
	warnedOfCost []adapter.Kind
}

// taskEntry is a task as typed, before each.
type taskEntry struct {
	at     *node
	task   Task
	fields fields
	size   int
	agents []*Agent // one for each rival
	try    Try
}

func (b *builder) addTasks(items []*node) {
	if len(items) > MaxTasks {
		b.failTooMany(items[MaxTasks])
		return
	}
	// Typed ids come first, so that an id made by each never takes one.
	b.ids = make(map[string]*node, len(items))
	keys := taskKeys()
	entries := make([]taskEntry, 0, len(items))
	for _, n := range items {
		own := b.fields(n, "a task", keys)
		if n.kind != mapNode && n.kind != nullNode {
			continue
		}
		e := taskEntry{at: n, fields: b.withDefaults(own)}
		for key, value := range e.fields {
			if value != nil && key != "each" {
				e.size += value.size
			}
		}
		if !b.grow(n, e.size) {
			return
		}
		e.task = b.task(n, e.fields)
		e.agents, e.try = b.rivals(&e.task, e.fields)
		entries = append(entries, e)
	}

	for _, e := range entries {
		if !b.expand(e) {
			return
		}
	}
	b.resolveNeedsAmong(b.opts.Others)
}

func (b *builder) failTooMany(at *node) {
	b.fail(at, "the plan has more than the limit of 10,000 tasks").hint("split it into plans that follow each other with after")
}

// grow counts bytes against maxExpanded.
func (b *builder) grow(at *node, size int) bool {
	b.size += size
	if b.size > int(maxExpanded) {
		b.fail(at, "with defaults and each written out, the tasks are larger than the limit of %s", maxExpanded).
			hint("move long text to a file in the repository, and have the prompt name it")
		return false
	}
	return true
}

// withDefaults fills in a task. A default for one way of working does not reach a task that works the other way.
func (b *builder) withDefaults(own fields) fields {
	f := own.over(b.defaults)
	var drop []string
	switch {
	case own.has("run"):
		drop = []string{"agent", "prompt"}
	case own.has("agent") || own.has("prompt"):
		drop = []string{"run"}
	}
	for _, name := range drop {
		if !own.has(name) {
			delete(f, name)
		}
	}
	b.settleTries(own, f)
	return f
}

func (b *builder) task(at *node, f fields) Task {
	t := Task{
		ID:       b.id(at, f),
		Run:      command(f["run"]),
		Agent:    b.agent(b.roster, f["agent"]),
		Prompt:   f["prompt"].value(),
		Writes:   f["writes"].texts(b.glob),
		Proof:    command(f["proof"]),
		Review:   b.agent(b.roster, f["review"]).asReviewer(),
		Attempts: cmp.Or(f["attempts"].count(), 1),
		Timeout:  f["timeout"].duration(),
		Message:  strings.TrimSpace(f["message"].value()),
		Env:      b.env(f["env"]),
		Teardown: b.plan.Teardown,
		Locks:    f["locks"].texts(lockName),
	}
	t.MayBeEmpty, _ = f["mayBeEmpty"].boolean()
	if t.Agent != nil && !f.has("attempts") {
		t.Attempts = DefaultAgentAttempts
	}
	if f.has("teardown") {
		t.Teardown = command(f["teardown"])
	}
	b.checkWork(at, &t, f)
	b.checkItemMarks(f)
	b.warnOfAgents(&t, f)
	return t
}

func (b *builder) id(at *node, f fields) string {
	n := f["id"]
	if n == nil {
		if !f.has("id") {
			b.fail(at, "the task has no id").hint(`add "id: NAME"`)
		}
		return ""
	}
	id := b.name(n, "a task's id")
	switch first := b.ids[fold(id)]; {
	case first == nil:
		b.ids[fold(id)] = n
	case first.text == id:
		b.fail(n, "duplicate id %q", id).hint("the task on line %d has it too", first.Line)
	default:
		b.fail(n, "duplicate id %q", id).hint("letter case does not tell it from %q on line %d", first.text, first.Line)
	}
	return id
}

// checkWork demands either a command, or an agent with a prompt.
func (b *builder) checkWork(at *node, t *Task, f fields) {
	name := "the task"
	if t.ID != "" {
		name = "task " + t.ID
	}
	switch run, agent, prompt := f.has("run"), f.has("agent"), f.has("prompt"); {
	case run && agent:
		b.fail(cmp.Or(f["run"], at), "%s has both run and agent", name).hint("keep one; a command that checks an agent's work is its proof")
	case run && prompt:
		b.fail(cmp.Or(f["prompt"], at), "%s has both run and prompt", name).hint("a prompt goes with agent, in place of run")
	case !run && !agent && !prompt:
		b.fail(at, "%s has nothing to do", name).hint("give it run, or agent and prompt")
	case agent && !prompt:
		b.fail(at, "%s has an agent but no prompt", name).hint("say what it should do under prompt")
	case prompt && !agent:
		b.fail(at, "%s has a prompt but no agent", name).hint(`add "agent: KIND" to it, or under defaults`)
	}
	for _, key := range []string{"run", "agent", "prompt"} {
		if n := f[key]; n != nil && strings.TrimSpace(n.text) == "" {
			b.fail(n, "%s is empty", key)
		}
	}
}

func (b *builder) add(at *node, t Task, needs []*node) bool {
	if len(b.plan.Tasks) == MaxTasks {
		b.failTooMany(at)
		return false
	}
	b.plan.Tasks = append(b.plan.Tasks, t)
	b.needs = append(b.needs, needs)
	return true
}
