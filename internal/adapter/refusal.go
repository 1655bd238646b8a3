package adapter

import (
	"regexp"
	"slices"
	"strings"

	"oarlock/internal/text"
)

// Explainer is an adapter that can tell from a launch's settings more of a refusal than its stream says.
type Explainer interface {
	// Explain returns what would allow the call, or "" if it was no refusal after all.
	Explain(Launch, Refusal) string
}

// ExplainRefusals corrects what a stream took to be missing. It never asks for a level that the launch had.
func ExplainRefusals(cli Runner, l Launch, refusals []Refusal) (explained []Refusal) {
	had, _ := l.Level()
	for _, r := range refusals {
		if explainer, ok := cli.(Explainer); ok {
			r.Flag = explainer.Explain(l, r)
		}
		if level, ok := strings.CutPrefix(r.Flag, "--allow "); ok && !Allow(level).Exceeds(had) {
			r.Flag = "a change to the permission rules of " + cli.Traits().Title
		}
		if r.Flag != "" {
			explained = append(explained, r)
		}
	}
	return explained
}

// OwnRule is the Flag of a call that a rule of the user's refused.
func OwnRule(rule, where string) string {
	return "a change to your rule " + text.Line(rule, 200) + " in " + where
}

// MatchesWildcard reports whether any of the texts fits a pattern in which * is any text. A closing " *" may be nothing.
func MatchesWildcard(pattern string, texts ...string) bool {
	stem, open := strings.CutSuffix(pattern, " *")
	expression := strings.ReplaceAll(regexp.QuoteMeta(stem), `\*`, ".*")
	if open {
		expression += "( .*)?"
	}
	compiled, err := regexp.Compile("(?s)^" + expression + "$")
	return err == nil && slices.ContainsFunc(texts, compiled.MatchString)
}
