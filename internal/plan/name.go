package plan

import (
	"strings"
	"unicode"

	"oarlock/internal/problem"
)

const (
	maxName  = 64 // bytes
	nameRule = "use up to 64 letters, digits, - _ and . starting with a letter or a digit, with no .. and no . or .lock at the end"
)

// CheckName refuses a name that could not be part of a git ref or a path.
func CheckName(name string) error {
	if !isName(name) {
		return problem.New(problem.InvalidInput, "%q cannot name a run", name).WithHint(nameRule)
	}
	return nil
}

func isName(name string) bool {
	for i, c := range name {
		if !isWordRune(c) && (i == 0 || c != '-' && c != '.') {
			return false
		}
	}
	return name != "" && len(name) <= maxName &&
		!strings.Contains(name, "..") && !strings.HasSuffix(name, ".") && !strings.HasSuffix(fold(name), ".lock")
}

func isWordRune(c rune) bool {
	return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c)
}

// Slug makes a name of any text, or returns "" if the text has no letter or digit.
func Slug(s string) string {
	var slug strings.Builder
	gap := ""
	for _, c := range s {
		switch {
		case isWordRune(c):
			slug.WriteString(gap + string(c))
			gap = ""
		case slug.Len() == 0:
		case c == '.' && gap == "":
			gap = "."
		default:
			gap = "-"
		}
		if slug.Len() > maxName {
			break
		}
	}
	name := strings.TrimRight(strings.ToValidUTF8(slug.String()[:min(slug.Len(), maxName)], ""), "-.")
	if dot := len(name) - len(".lock"); dot > 0 && strings.EqualFold(name[dot:], ".lock") {
		name = name[:dot] + "-" + name[dot+1:]
	}
	return name
}

// fold is the form in which names are compared: a file system may not tell Docs from docs.
func fold(name string) string { return strings.ToLower(name) }

// name reads a run's or a task's name.
func (r *reader) name(n *node, what string) string {
	if !isName(n.text) {
		d := r.fail(n, "%q cannot be %s, which becomes part of a git ref", n.text, what)
		if slug := Slug(n.text); slug != "" && len(n.text) <= maxName {
			d.hint("try %q", slug)
		}
		d.hint(nameRule)
	}
	return n.text
}

// word reads a value that is handed to another program as one argument.
func (r *reader) word(n *node, what string) string {
	odd := func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) }
	if strings.HasPrefix(n.value(), "-") || strings.ContainsFunc(n.value(), odd) {
		r.fail(n, "%q cannot be %s", n.text, what).hint("it must be one word that does not start with -")
	}
	return n.value()
}
