package claude

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/adapter"
)

// background is the commands and subagents that run beside the main agent, and those that have ended since it last spoke.
// Claude Code stops some of them as it exits, and still reports success.
type background []task

type task struct {
	id, what        string
	subagent, ended bool
}

// replace takes the list of all that runs now.
func (b *background) replace(running gjson.Result) {
	for i := range *b {
		(*b)[i].ended = true
	}
	for _, listed := range running.Array() {
		if listed.Get("ambient").Bool() { // Claude Code's own housekeeping
			continue
		}
		kind := listed.Get("task_type").Str
		t := task{
			id: strings.Clone(listed.Get("task_id").Str), what: adapter.Keep(cmp.Or(listed.Get("description").Str, kind), 200),
			subagent: kind != "local_bash",
		}
		*b = append(slices.DeleteFunc(*b, func(known task) bool { return known.id == t.id }), t)
	}
}

// heard notes that the main agent has spoken, so it has been told of what ended before.
func (b *background) heard() { *b = slices.DeleteFunc(*b, func(t task) bool { return t.ended }) }

func (b *background) hasSubagent() bool {
	return slices.ContainsFunc(*b, func(t task) bool { return t.subagent && !t.ended })
}

func (b *background) unheard() (descriptions []string) {
	for _, t := range *b {
		descriptions = append(descriptions, t.what)
	}
	return descriptions
}
