package mirror

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/plan"
)

// Needs names, in order, what a worker must have to take a task: the built-in kinds of its agents,
// and the programs of those that the plan defines.
type Needs []string

// NeedsOf covers a task's author, its reviewers and their fallbacks.
func NeedsOf(t *plan.Task) (needs Needs) {
	for _, a := range t.Agents() {
		if need := NeedOf(a); need != "" {
			needs = append(needs, need)
		}
	}
	slices.Sort(needs)
	return slices.Compact(needs)
}

// NeedOf is one agent's. It is "" if any worker will do, or only the task's launch can tell.
func NeedOf(a *plan.Agent) string {
	if a.Definition == nil {
		return string(a.Kind)
	}
	program := programOf(a.Definition.Command)
	if len(a.Definition.ACP) > 0 {
		program = a.Definition.ACP[0]
	}
	if strings.Contains(program, "/") && !filepath.IsAbs(program) { // it comes with the worktree
		return ""
	}
	return program
}

// programOf is what a script runs, if that is one simple command which does not choose its own PATH.
func programOf(script string) string {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil || len(file.Stmts) != 1 {
		return ""
	}
	call, ok := file.Stmts[0].Cmd.(*syntax.CallExpr)
	if !ok || slices.ContainsFunc(call.Assigns, func(a *syntax.Assign) bool { return a.Name.Value == "PATH" }) {
		return ""
	}
	for _, word := range call.Args {
		switch name := word.Lit(); {
		case name == "exec" || name == "command":
		case slices.Contains([]string{".", ":", "source", "eval", "exit"}, name) || strings.HasPrefix(name, "-") || strings.ContainsAny(name, `~*?[\`):
			return ""
		default:
			return name
		}
	}
	return ""
}

// AllNeeds has those of a plan's tasks, each once and in order.
func AllNeeds(p *plan.Plan) (all []Needs) {
	for i := range p.Tasks {
		all = append(all, NeedsOf(&p.Tasks[i]))
	}
	slices.SortFunc(all, slices.Compare)
	return slices.CompactFunc(all, slices.Equal)
}
