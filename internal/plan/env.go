package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// givenVariables are the variables that oarlock sets for a plan's commands.
func givenVariables() []string {
	return []string{"OARLOCK_PORT", "OARLOCK_SLOT", "OARLOCK_RUN", "OARLOCK_TASK", "OARLOCK_ATTEMPT", "OARLOCK_ITEM", "OARLOCK_TRY", "OARLOCK_FEEDBACK"}
}

// Environment is what to add to a command's environment, as NAME=value: env, in order of name, and then given.
// given holds oarlock's own variables (OARLOCK_PORT=4100), which fill ${OARLOCK_PORT} and the like in env.
// The task is nil for verify and for a worktree job.
func (s *Settings) Environment(t *Task, given ...string) []string {
	env := make(map[string]string)
	maps.Copy(env, s.Env)
	if t != nil {
		maps.Copy(env, t.Env)
		if t.Group != "" {
			given = append(slices.Clip(given), "OARLOCK_ITEM="+t.Item)
		}
		if t.Try.Of != "" {
			given = append(slices.Clip(given), "OARLOCK_TRY="+strconv.Itoa(t.Try.Number))
		}
	}

	values := make(map[string]string)
	for _, variable := range given {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	pairs := []string{itemMark, values["OARLOCK_ITEM"]}
	for _, name := range givenVariables() {
		pairs = append(pairs, "${"+name+"}", values[name])
	}
	filler := strings.NewReplacer(pairs...)

	var list []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		list = append(list, name+"="+filler.Replace(env[name]))
	}
	return append(list, given...)
}

// env reads and checks a mapping of variables.
func (r *reader) env(n *node) map[string]string {
	if n == nil || len(n.entries) == 0 {
		return nil
	}
	env := make(map[string]string, len(n.entries))
	for _, e := range n.entries {
		name := e.key.text
		switch {
		case !syntax.ValidName(name):
			r.fail(e.key, "%q is not a variable's name", name).hint("use letters, digits and _")
		case slices.Contains(givenVariables(), name):
			r.fail(e.key, "%s is set by oarlock", name).hint("choose another name")
		}
		env[name] = e.value.text
		r.checkReferences(e.value)
	}
	return env
}

// checkReferences warns of the first variable in a value that Environment will leave as typed.
func (r *reader) checkReferences(n *node) {
	rest := strings.ReplaceAll(n.text, itemMark, "")
	for _, name := range givenVariables() {
		rest = strings.ReplaceAll(rest, "${"+name+"}", "")
	}
	if strings.Contains(rest, "${") || strings.Contains(rest, "$OARLOCK_") || strings.Contains(rest, "$PATH") {
		r.warn(n, "%q names a variable that is not filled in", n.text).
			hint("env fills in only oarlock's own, in braces, such as ${OARLOCK_PORT} and ${OARLOCK_SLOT}")
	}
}
