package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	globSymbols     = `*?[]{}\`
	maxGlob         = 4096 // bytes
	maxAlternatives = 256  // that a glob's braces stand for
)

// Match reports whether one of a plan's globs covers a path, which is relative to the repository's root.
// A glob that ends in a slash or in a plain name also covers all that is in a folder of that name.
func Match(globs []string, file string) bool {
	return newMatcher(globs).covers(file)
}

// matcher is a list of globs, prepared for many paths.
type matcher struct {
	exact []string // as typed
	below []string // all that is in the folders which those may name
}

func newMatcher(globs []string) matcher {
	var m matcher
	for _, glob := range globs {
		readings := alternatives(glob)
		if strings.Contains(glob, "[") {
			// In app/[id]/page.tsx the brackets are part of a name.
			readings = append(readings, alternatives(strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, `\]`, `\]`, "[", `\[`, "]", `\]`).Replace(glob))...)
		}
		for _, reading := range readings {
			stem, isFolder := strings.CutSuffix(reading, "/")
			if !isFolder {
				m.exact = append(m.exact, stem)
			}
			if isFolder || endsInName(stem) {
				m.below = append(m.below, stem+"/**/*")
			}
		}
	}
	return m
}

func (m matcher) covers(file string) bool {
	matches := func(glob string) bool { return doublestar.MatchUnvalidated(glob, file) }
	return slices.ContainsFunc(m.exact, matches) || slices.ContainsFunc(m.below, matches)
}

// names reports whether a glob spells out the file's own name, whatever it says of the folders.
func (m matcher) names(file string) bool {
	return slices.ContainsFunc(m.exact, func(glob string) bool {
		return endsInName(glob) && doublestar.MatchUnvalidated(glob, file)
	})
}

// endsInName reports whether the last element of a glob without braces has no wildcard.
func endsInName(glob string) bool {
	return !slices.ContainsFunc(symbols(path.Base(glob)), func(c rune) bool { return c < 0 })
}

// alternatives writes out a glob's braces. It stops soon after maxAlternatives.
func alternatives(glob string) []string {
	depth, open, from := 0, 0, 0
	var choices []string
	for i := 0; i < len(glob); i++ {
		switch c := glob[i]; {
		case c == '\\':
			i++
		case c == '{' && depth == 0:
			depth, open, from = 1, i, i+1
		case c == '{':
			depth++
		case c == ',' && depth == 1:
			choices, from = append(choices, glob[from:i]), i+1
		case c == '}' && depth > 1:
			depth--
		case c == '}' && depth == 1:
			var all []string
			for _, choice := range append(choices, glob[from:i]) {
				all = append(all, alternatives(glob[:open]+choice+glob[i+1:])...)
				if len(all) > maxAlternatives {
					break
				}
			}
			return all
		}
	}
	return []string{glob}
}

func escapeGlob(s string) string {
	var escaped strings.Builder
	for _, c := range []byte(s) {
		if strings.IndexByte(globSymbols+",", c) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(c)
	}
	return escaped.String()
}

// cleanGlob drops "./" and doubled slashes, or says what is wrong with the glob.
func cleanGlob(glob string) (clean, fault string) {
	switch {
	case len(glob) > maxGlob:
		return glob, "is longer than any path"
	case strings.HasPrefix(glob, "/") || strings.HasPrefix(glob, "~/"):
		return glob, "must be relative to the repository's root"
	case slices.Contains(strings.Split(glob, "/"), ".."):
		return glob, "cannot use .."
	case !doublestar.ValidatePattern(glob):
		return glob, "has a bracket, a brace or a backslash that is left open"
	case len(alternatives(glob)) > maxAlternatives:
		return glob, "has more than 256 alternatives"
	}
	clean = path.Clean(glob)
	if clean == "." {
		return "**", ""
	}
	if strings.HasSuffix(glob, "/") {
		clean += "/"
	}
	return clean, ""
}

func (r *reader) checkGlob(n *node) (string, bool) {
	glob, fault := cleanGlob(n.text)
	switch {
	case fault != "":
	case strings.HasPrefix(n.text, "!"):
		fault = "starts with !, but a glob cannot exclude files"
	case hasBackslashAsSlash(glob):
		fault = `must have / between folders, not \`
	default:
		return glob, true
	}
	r.fail(n, "the glob %q %s", n.text, fault)
	return glob, false
}

func hasBackslashAsSlash(glob string) bool {
	afterEach := strings.Split(strings.ReplaceAll(glob, `\\`, "/"), `\`)[1:]
	return slices.ContainsFunc(afterEach, func(rest string) bool {
		return rest != "" && isWordRune(rune(rest[0])) || strings.HasPrefix(rest, "**")
	})
}

func (r *reader) glob(n *node) string {
	glob, _ := r.checkGlob(n)
	return glob
}

// copyPattern reads a line such as .worktreeinclude has, where a leading / or ! means what it does to git.
func (r *reader) copyPattern(n *node) string {
	if slices.Contains(strings.Split(n.text, "/"), "..") || strings.HasPrefix(n.text, "~/") {
		r.fail(n, "copy takes only files inside the repository, not %q", n.text)
	}
	if strings.HasPrefix(n.text, "./") {
		return n.text[1:]
	}
	return n.text
}
