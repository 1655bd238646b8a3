package job

import (
	"math"
	"path/filepath"
	"strings"
	"unicode"

	"oarlock/internal/agent"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// CheckCommand refuses an empty one.
func CheckCommand(command []string) error {
	if len(command) == 0 || strings.TrimSpace(command[0]) == "" {
		return problem.New(problem.Usage, "there is no command to run").WithHint("give one after --, as in: oarlock start -- npm test")
	}
	return nil
}

// Check gives the choice in lower case, or the default.
func (o OnLimit) Check() (OnLimit, error) {
	switch choice := OnLimit(strings.ToLower(string(o))); choice {
	case "", WaitOnLimit:
		return WaitOnLimit, nil
	case FailOnLimit:
		return choice, nil
	default:
		return "", problem.New(problem.Usage, "%q is not a choice for --on-limit", o).WithHint("use wait or fail")
	}
}

// CheckBudget refuses what is no amount of dollars.
func CheckBudget(usd float64) error {
	if usd < 0 || math.IsNaN(usd) || math.IsInf(usd, 0) {
		return problem.New(problem.Usage, "%v is not a budget", usd).WithHint("give dollars, as in --budget 2.50")
	}
	return nil
}

const maxName = 64

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.", r)
}

// CheckName refuses a name that a branch or a command line could not take.
func CheckName(name string) error {
	switch {
	case strings.EqualFold(name, agent.You) || strings.EqualFold(name, "all"):
		return problem.New(problem.Usage, "%q has a meaning of its own, so no job can be named that", name).WithHint("choose another name")
	case len(name) > maxName, strings.ContainsFunc(name, func(r rune) bool { return !inName(r) }),
		strings.ContainsAny(name[:1], "-."), strings.Contains(name, ".."), strings.HasSuffix(name, "."):
		return problem.New(problem.Usage, "%q cannot be a job's name", text.Cap(name, 2*maxName)).
			WithHint("use up to %d letters, digits, '-', '_' and '.', and start with a letter or a digit", maxName)
	}
	return nil
}

// DefaultName is the program's name with the start of the uuid: npm-3f2a9c.
func DefaultName(spec Spec) string {
	var word string
	if spec.Agent != nil {
		word = string(spec.Agent.Kind)
	} else {
		word = filepath.Base(strings.Fields(spec.Command[0])[0])
	}
	// A script may begin with NAME=value, and a value is no name.
	if strings.ContainsFunc(word, func(r rune) bool { return !inName(r) }) || len(word) > 20 || CheckName(word) != nil {
		word = "job"
	}
	return word + "-" + spec.UUID[:6]
}
