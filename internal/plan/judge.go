package plan

import (
	"fmt"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/text"
)

// Rule is the key of a plan that a change breaks.
type Rule string

const (
	RuleWrites  Rule = "writes"
	RuleProtect Rule = "protect"
)

// Violation is a changed path that fails an attempt.
type Violation struct {
	Rule Rule
	Path string
}

func (v Violation) String() string {
	if v.Rule == RuleProtect {
		return fmt.Sprintf("protect: %q is protected, and the task's writes do not name it", v.Path)
	}
	return fmt.Sprintf("writes: %q is outside the task's writes", v.Path)
}

// Violations are all that one attempt changed and should not have.
type Violations []Violation

func (vs Violations) Paths() (paths []string) {
	for _, v := range vs {
		paths = append(paths, v.Path)
	}
	return paths
}

// String has a line for each of the first few.
func (vs Violations) String() string {
	const shown = 20
	var lines []string
	for _, v := range vs[:min(len(vs), shown)] {
		lines = append(lines, v.String())
	}
	if len(vs) > shown {
		lines = append(lines, "and "+text.Count(len(vs)-shown, "more file"))
	}
	return strings.Join(lines, "\n")
}

// Protecting is the plan with those files protected too.
func (p *Plan) Protecting(files []string) *Plan {
	more := *p
	for _, file := range files {
		more.Protect = append(slices.Clip(more.Protect), escapeGlob(file))
	}
	return &more
}

// Judge checks the paths that a task changed against its writes and against protect. The paths are relative to
// the repository's root, and must include both sides of a rename.
func (p *Plan) Judge(t *Task, changed []string) Violations {
	protect := make([]string, 0, len(p.Protect)+1)
	for _, glob := range p.Protect {
		protect = append(protect, fold(glob))
	}
	if p.Path != "" {
		protect = append(protect, escapeGlob(fold(p.Path)))
	}
	protected, writes := newMatcher(protect), newMatcher(t.Writes)

	var violations Violations
	for _, file := range changed {
		switch folded := fold(file); {
		case (steersAgents(folded) || protected.covers(folded)) && !writes.names(file):
			violations = append(violations, Violation{Rule: RuleProtect, Path: file})
		case t.Writes != nil && !writes.covers(file):
			violations = append(violations, Violation{Rule: RuleWrites, Path: file})
		}
	}
	return violations
}

// steersAgents reports whether a path, in lower case, holds settings or instructions that oarlock or a
// coding CLI would obey in a later task.
func steersAgents(file string) bool {
	return adapter.PathHas(file, ConfigFile) || kinds.Steers(file)
}
