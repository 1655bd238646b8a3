// Package next is what a person can do next, as a value: the terminal prints it, and the dashboard makes it a button.
package next

import "strings"

// Step is a command. A word in capitals among its flags, such as ANSWER, is for the person to fill in.
type Step struct {
	Verb   string   `json:"verb"`
	Target string   `json:"target"`
	Flags  []string `json:"flags"`
}

// Do makes a step. The target is empty for a verb that takes none.
func Do(verb, target string, flags ...string) *Step {
	return &Step{Verb: verb, Target: target, Flags: append([]string{}, flags...)}
}

// String is the command line, or "" for no step.
func (s *Step) String() string {
	if s == nil {
		return ""
	}
	return strings.TrimSpace(strings.Join(append([]string{strings.TrimSpace("oarlock " + s.Verb + " " + s.Target)}, s.Flags...), " "))
}
