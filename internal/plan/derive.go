package plan

import (
	"cmp"
	"fmt"
	"slices"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Only is the plan cut down to some tasks or groups and all that they need.
func (p *Plan) Only(ids []string) (*Plan, error) {
	g := NewGraph(p)
	wanted := make([]bool, len(g.names))
	for _, id := range ids {
		v, ok := g.needed(id)
		if !ok {
			err := problem.New(problem.UnknownName, "the plan has no task %q", id)
			if near := text.Suggest(id, g.names); near != "" {
				return nil, err.WithHint("did you mean %q?", near)
			}
			return nil, err.WithHint("see its tasks with: oarlock validate --graph PLAN")
		}
		wanted[v] = true
	}
	if len(ids) == 0 {
		return p, nil
	}
	for _, v := range slices.Backward(g.order) {
		for _, need := range g.needs[v] {
			wanted[need] = wanted[need] || wanted[v]
		}
	}
	only := *p
	only.Tasks, only.Selected = nil, ids
	for i, t := range p.Tasks {
		if wanted[i] {
			only.Tasks = append(only.Tasks, t)
		}
	}
	return &only, nil
}

// Request is one task for an agent, as a command line gives it. Zero values leave the choice to the
// repository's settings.
type Request struct {
	Name    string // of the run; the task's id is the same
	Base    string
	Agent   string // a kind, or an agent of the repository's settings
	Model   string
	Allow   adapter.Allow
	Prompt  string
	Proof   string
	Tries   string // a number, or agents with commas between them in place of Agent
	Pick    string
	Budget  float64
	Timeout text.Duration

	// For NewTasks:
	Run   string // in place of Agent and Prompt
	Needs []string
}

// Single makes the plan that has only that task, or its rivals. Of opts it reads Config and Kinds.
func Single(req Request, opts Options) (*Plan, []Diagnostic, error) {
	name := cmp.Or(req.Name, "task")
	task := mapping("id", name, "agent", req.Agent, "prompt", req.Prompt, "proof", req.Proof, "pick", req.Pick)
	// The defaults of a repository give a command line no rivals that it has not asked for.
	task.entries = append(task.entries, entry{nodeOf("tries"), triesNode(cmp.Or(req.Tries, "1"))})
	root := mapping("name", name, "base", req.Base)
	if req.Budget != 0 {
		root.entries = append(root.entries, mapping("budget", fmt.Sprint(req.Budget)).entries...)
	}
	root.entries = append(root.entries, entry{&node{kind: textNode, text: "tasks"}, &node{kind: listNode, items: []*node{task}}})
	if err := CheckName(name); err != nil {
		return nil, nil, err
	}

	var r reader
	p, warnings, err := r.plan(root, opts)
	if err != nil {
		return nil, nil, err
	}
	for i := range p.Tasks {
		req.override(&p.Tasks[i])
	}
	if req.Allow != "" && opts.Config != nil {
		r.warnOfSandbox(p, opts.Config.layer.top["sandbox"], opts.Config)
		warnings = r.warnings.sorted()
	}
	return p, warnings, nil
}

// override gives a task what the request has in place of the settings' values.
func (req Request) override(t *Task) {
	t.Timeout = cmp.Or(req.Timeout, t.Timeout)
	if t.Agent != nil {
		t.Agent.Model, t.Agent.Allow = cmp.Or(req.Model, t.Agent.Model), cmp.Or(req.Allow, t.Agent.Allow)
	}
	if c := t.Try.Comparer; c != nil && t.Review == nil {
		c.Model = cmp.Or(req.Model, c.Model)
	}
}

// mapping makes a node of keys and values in turn, and leaves out the empty values.
func mapping(pairs ...string) *node {
	n := &node{kind: mapNode}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			n.entries = append(n.entries, entry{&node{kind: textNode, text: pair[0]}, &node{kind: textNode, text: pair[1]}})
		}
	}
	return n
}
