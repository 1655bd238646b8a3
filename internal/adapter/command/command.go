// Package command adapts a coding CLI that has no protocol: a script that is given its prompt in a file.
package command

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

const (
	promptVariable = "OARLOCK_PROMPT_FILE"
	modelVariable  = "OARLOCK_MODEL"
)

// Agent is one such script.
type Agent struct {
	Kind   adapter.Kind
	Script string
}

func (a Agent) Traits() adapter.Traits {
	return adapter.Traits{Kind: a.Kind, Title: string(a.Kind), Program: "sh", Via: adapter.ViaCommand}
}

func (a Agent) Command(l adapter.Launch) (adapter.Command, error) {
	if _, err := a.Traits().CheckUnguarded(l, false); err != nil {
		return adapter.Command{}, err
	}
	if len(l.Flags) > 0 && !regexp.MustCompile(`\$\{?[@*1-9]`).MatchString(a.Script) {
		return adapter.Command{}, problem.New(problem.Usage, "the command of %s has no place for %s", a.Kind, l.Flags[0]).
			WithHint(`put "$@" in it, or leave out what follows --`)
	}
	file := filepath.Join(l.Scratch, "prompt.md")
	return adapter.Command{
		Args:  append([]string{"-c", a.Script, string(a.Kind)}, l.Flags...),
		Env:   []string{promptVariable + "=" + file, modelVariable + "=" + l.Model},
		Files: map[string]string{file: l.PromptWithSchema()},
	}, nil
}

func (Agent) OwnsVariable(string) bool { return false }

func (a Agent) NeedsVariable(name string) bool {
	return strings.Contains(a.Script, "$"+name) || strings.Contains(a.Script, "${"+name)
}

// Account is not known, so all launches of one kind share their limits.
func (Agent) Account(adapter.Getenv) string { return "" }

func (Agent) NewStream() adapter.Stream { return &stream{} }

// maxText is how much of the output's end stands for the agent's final text.
const maxText = 64 << 10

type stream struct {
	lines []string
	size  int
}

func (s *stream) Feed(line []byte, _ time.Time) []adapter.Entry {
	said := string(adapter.WithoutColor(line))
	kept := adapter.Keep(said, maxText)
	s.lines, s.size = append(s.lines, kept), s.size+len(kept)+1
	for len(s.lines) > 1 && s.size > maxText {
		s.lines, s.size = s.lines[1:], s.size-len(s.lines[0])-1
	}
	return []adapter.Entry{{Type: adapter.Said, Text: said, Break: said == ""}}
}

func (*stream) Prose() {}

func (*stream) Progress() adapter.Progress { return adapter.Progress{} }

func (s *stream) Outcome(exitCode int, now time.Time) adapter.Outcome {
	o := adapter.Outcome{Success: exitCode == 0, Text: strings.TrimSpace(strings.Join(s.lines, "\n"))}
	if o.Success {
		o.Answer = s.answer()
		return o
	}
	// These lines may be a tool's or the model's, so only the distinct words of a usage limit are believed.
	written := slices.DeleteFunc(slices.Clone(s.lines), func(line string) bool { return strings.TrimSpace(line) == "" })
	last := strings.TrimSpace(text.LastLines(strings.Join(written, "\n"), 3))
	if o.Failure = adapter.Classify(last, now); o.Failure.Class != adapter.UsageLimit {
		o.Failure.SetClass(adapter.OtherFailure, now)
	}
	if last == "" {
		o.Failure.Message = "it printed nothing"
	}
	return o
}

// answer is the JSON object that ends the output. What comes before it may be full of braces, so the search begins near the end.
func (s *stream) answer() string {
	for n := 16; ; n *= 2 {
		from := max(0, len(s.lines)-n)
		if found := adapter.ClosingJSON(strings.Join(s.lines[from:], "\n")); found != "" || from == 0 {
			return found
		}
	}
}
