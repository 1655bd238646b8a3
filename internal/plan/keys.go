package plan

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"oarlock/internal/text"
)

// shape is the kind of value that a key takes, worded for an error.
type shape string

const (
	aText      shape = "text"
	aList      shape = "a list of texts"
	aCount     shape = "a whole number, 1 or more"
	anAmount   shape = "a number of dollars above 0"
	aBool      shape = "true or false"
	aDuration  shape = "a duration such as 90s or 30m"
	anEnv      shape = "a mapping of variables to values"
	someAgents shape = "a mapping of names to agents"
	aTask      shape = "a mapping of task keys"
	someTasks  shape = "a list of tasks"
	someTries  shape = "a number from 1 to 9, or a list of so many agents"
	aSandbox   shape = "true, false or a mapping of read, write, env and network"
)

// key describes one key, for both the parser and the JSON Schema.
type key struct {
	name  string
	shape shape
	doc   string
}

func commonKeys() []key {
	return []key{
		{"base", aText, "The branch to start from and land on. Default: the current branch."},
		{"after", aText, "A run whose verified tip and handoff this run starts from."},
		{"concurrency", aCount, "How many tasks run at once. Default: 4."},
		{"verifyConcurrency", aCount, "How many candidates for the branch are verified at once, each in one of those slots. Default: 1."},
		{"budget", anAmount, "US dollars for the whole run."},
		{"copy", aList, "Ignored files to copy into each worktree. Default: the patterns in .worktreeinclude."},
		{"setup", aText, "A command that prepares a worktree."},
		{"setupInputs", aList, "Globs. In a reused worktree, setup runs again only if these files changed."},
		{"cache", aList, "Globs of ignored paths that a reused worktree keeps."},
		{"format", aText, "A command that formats the files after the work, before they are committed."},
		{"teardown", aText, "A command that cleans up after a task or verify, also after a failure."},
		{"verify", aText, "A command that must pass on each commit that the run's branch moves to."},
		{"timeout", aDuration, "The time for each setup, format, proof, review, verify and teardown. Default: 30m."},
		{"protect", aList, "Globs of files that a task may change only if its writes name them."},
		{"env", anEnv, "Variables for every command and agent. Values may use ${OARLOCK_PORT} and ${OARLOCK_SLOT}."},
		{"locks", aList, "The locks that verify holds. Default: every lock that a task names."},
		{"sandbox", aSandbox, "Confines setup, run, format, proofs, verify and teardown to their worktree. A mapping widens it."},
		{"agents", someAgents, "Agents by name."},
		{"defaults", aTask, "Values for the task keys that a task leaves out."},
	}
}

func planKeys() []key {
	name := key{"name", aText, "The run's name; its branch is oarlock/NAME. Default: the file's name."}
	return slices.Concat([]key{name}, commonKeys(), []key{{"tasks", someTasks, "The work."}})
}

func configKeys() []key {
	return append(commonKeys(), key{"shared", aList, "Globs of files that agents may edit at once, with a warning."})
}

func agentKeys() []key {
	return []key{
		{"kind", aText, "The coding CLI. Default: the agent's name."},
		{"acp", aList, "In place of kind: a program that speaks the Agent Client Protocol, and its arguments."},
		{"command", aText, "In place of kind: a command that does what the file $OARLOCK_PROMPT_FILE asks."},
		{"model", aText, "The model, as that CLI names it."},
		{"allow", aText, "What the agent may do: read, edit or shell. Default: edit."},
		{"fallback", aText, "The agent or kind that takes over at a usage limit."},
	}
}

func defaultKeys() []key {
	return []key{
		{"run", aText, "A command that does the work, in place of an agent."},
		{"agent", aText, "The agent that does the work: a name under agents, or a kind."},
		{"prompt", aText, "What the agent is asked to do."},
		{"writes", aList, "Globs of the files that the task may change. Tasks whose writes overlap take turns."},
		{"proof", aText, "A command that must pass on the task's work."},
		{"review", aText, "A read-only agent that must approve the work after the proof."},
		{"attempts", aCount, "How often the task is tried. Default: 3 for an agent, 1 for a command."},
		{"tries", someTries, "A number, or a list of agents. Makes so many rivals of the task, of which one is merged."},
		{"pick", aText, "Which rival wins: first (to pass), review (the reviewer's choice) or you. Default: first."},
		{"timeout", aDuration, "The time for each of the task's work, proof and review."},
		{"mayBeEmpty", aBool, "Whether an agent that changes nothing has succeeded."},
		{"message", aText, "The message of the task's commit. Default: the one that its work gives."},
		{"env", anEnv, "Variables on top of the plan's."},
		{"teardown", aText, "A command in place of the plan's teardown."},
		{"locks", aList, "Names. Tasks that share one take turns."},
	}
}

func taskKeys() []key {
	return append([]key{
		{"id", aText, "The task's name."},
		{"needs", aList, "The ids of tasks that must be merged first."},
		{"each", aList, "A glob, or a list of items. Makes one task per item, with ${item} filled in."},
	}, defaultKeys()...)
}

func names(keys []key) []string {
	list := make([]string, len(keys))
	for i, k := range keys {
		list[i] = k.name
	}
	return list
}

// fields are a mapping's values by key. A key with a faulty value is present and nil, so that nothing
// later calls it missing.
type fields map[string]*node

func (f fields) has(name string) bool {
	_, ok := f[name]
	return ok
}

// fields checks a mapping's keys and the shapes of their values. A key without a value counts as left out.
func (r *reader) fields(n *node, what string, keys []key) fields {
	f := make(fields)
	if n == nil || n.kind == nullNode {
		return f
	}
	if n.kind != mapNode {
		r.fail(n, "%s must be a mapping of keys to values", what).hint("its keys are %s", strings.Join(names(keys), ", "))
		return f
	}
	for _, e := range n.entries {
		i := slices.IndexFunc(keys, func(k key) bool { return k.name == e.key.text })
		switch {
		case i < 0:
			if meant := r.unknownKey(e.key, what, keys); meant != "" && !f.has(meant) {
				f[meant] = nil
			}
		case e.value.kind == nullNode:
		case r.checkShape(e.value, keys[i]):
			f[e.key.text] = e.value
		default:
			f[e.key.text] = nil
		}
	}
	return f
}

// unknownKey reports a key, and returns the one that was probably meant.
func (r *reader) unknownKey(n *node, what string, keys []key) string {
	d := r.fail(n, "unknown key %q in %s", n.text, what)
	known := names(keys)
	meant := synonym(n.text)
	switch {
	case slices.Contains(known, meant):
	case n.text == "agent" && slices.Contains(known, "agents"):
		d.hint(`did you mean "agents", or agent under defaults?`)
		return "agents"
	case slices.Contains(names(taskKeys()), n.text):
		d.hint("it belongs in a task")
		return ""
	case slices.Contains(names(planKeys()), n.text):
		d.hint("it belongs at the top of a plan")
		return ""
	case slices.Contains(names(agentKeys()), n.text):
		d.hint("it belongs in an agent, under agents")
		return ""
	case n.text == "shared":
		d.hint("it belongs in %s", ConfigFile)
		return ""
	default:
		meant = text.Suggest(n.text, known)
	}
	if meant != "" {
		d.hint("did you mean %q?", meant)
	}
	d.hint("the keys are %s", strings.Join(known, ", "))
	return meant
}

// synonym knows what CI systems and task runners call some keys.
func synonym(name string) string {
	switch strings.ToLower(strings.NewReplacer("_", "", "-", "").Replace(name)) {
	case "dependson", "depends", "deps", "dependencies", "requires", "after":
		return "needs"
	case "command", "cmd", "script":
		return "run"
	case "retries", "retry":
		return "attempts"
	case "steps", "jobs":
		return "tasks"
	case "name":
		return "id"
	case "matrix", "foreach":
		return "each"
	case "environment":
		return "env"
	case "parallel", "parallelism":
		return "concurrency"
	}
	return ""
}

func (r *reader) checkShape(n *node, k key) bool {
	var ok bool
	switch k.shape {
	case aText:
		ok = n.kind == textNode
	case aCount:
		ok = n.count() > 0
	case anAmount:
		ok = n.amount() > 0
	case aDuration:
		ok = n.duration() > 0
	case aBool:
		_, ok = n.boolean()
	case aList:
		return r.checkTexts(n.list(), k)
	case someTries:
		return r.checkTries(n, k)
	case anEnv:
		ok = n.kind == mapNode
		for _, e := range n.entries {
			if e.value.kind == listNode || e.value.kind == mapNode {
				r.fail(e.value, "the value of %s must be text", e.key.text).hint("put it in quotes")
			}
		}
	case aSandbox:
		_, ok = n.boolean()
		ok = ok || n.kind == mapNode
	case someAgents, aTask:
		ok = n.kind == mapNode
	case someTasks:
		ok = n.kind == listNode
	}
	switch {
	case ok:
	case n.kind == textNode:
		r.fail(n, "%s must be %s, not %q", k.name, k.shape, n.text)
	case k.shape == aText:
		r.fail(n, "%s must be one text", k.name).hint(`put it in quotes if it starts with [ or {, or write "%s: |" and indent its lines`, k.name)
	case k.shape == someTasks:
		r.fail(n, "tasks must be a list").hint(`start each task with "- id: NAME"`)
	default:
		r.fail(n, "%s must be %s", k.name, k.shape)
	}
	return ok
}

func (r *reader) checkTexts(items []*node, k key) bool {
	ok := true
	for _, item := range items {
		switch {
		case item.kind == listNode || item.kind == mapNode:
			r.fail(item, "%s must be %s", k.name, k.shape).hint(`put an item that holds ": " or starts with [ or { in quotes`)
			ok = false
		case strings.TrimSpace(item.text) == "":
			r.fail(item, "%s has an empty item", k.name)
			ok = false
		}
	}
	return ok
}

// count, amount and duration are 0 for a value that is absent or no such thing.

func (n *node) count() int {
	count, err := strconv.ParseInt(n.value(), 10, 32)
	if err != nil {
		return 0
	}
	return int(count)
}

func (n *node) amount() float64 {
	usd, err := strconv.ParseFloat(strings.TrimPrefix(n.value(), "$"), 64)
	if err != nil || math.IsInf(usd, 0) || math.IsNaN(usd) {
		return 0
	}
	return usd
}

func (n *node) duration() text.Duration {
	var d text.Duration
	if n == nil || d.Set(n.text) != nil {
		return 0
	}
	return d
}

func (n *node) boolean() (value, ok bool) {
	switch strings.ToLower(n.value()) {
	case "true", "yes":
		return true, true
	case "false", "no":
		return false, true
	}
	return false, false
}
