package guard

import (
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// parseZsh reads a script as zsh does. The expansions that only zsh has become unknown.
func parseZsh(source string) ([]*syntax.Stmt, error) {
	stmts, err := parseAs(syntax.LangZsh, withLongLoops(source))
	for _, stmt := range stmts {
		syntax.Walk(stmt, func(node syntax.Node) bool {
			if p, ok := node.(*syntax.ParamExp); ok && (p.Param == nil || p.Flags != nil || p.Index != nil || len(p.Modifiers) > 0) {
				*p = syntax.ParamExp{Dollar: p.Dollar, Rbrace: p.Rbrace, Param: &syntax.Lit{Value: unknown}}
			}
			return true
		})
	}
	return stmts, err
}

// withLongLoops rewrites `for f (WORDS) COMMAND`, which the parser does not know, with in, do and done.
func withLongLoops(source string) string {
	if !strings.Contains(source, "for") {
		return source
	}
	head := regexp.MustCompile(`\bfor\s+(\w+)\s+\(((?:[^()]|\([^()]*\))*)\)[\s;]*(do\s)?`)
	for _, at := range slices.Backward(head.FindAllStringSubmatchIndex(source, maxCalls)) {
		body := source[at[1]:]
		if at[6] < 0 {
			stmts, _ := parseAs(syntax.LangZsh, body)
			if len(stmts) == 0 {
				continue
			}
			end := stmts[0].End()
			if stmts[0].Semicolon.IsValid() {
				end = stmts[0].Semicolon
			}
			cut := min(int(end.Offset()), len(body)) //nolint:gosec // no script is that long
			body = body[:cut] + "\ndone" + body[cut:]
		}
		source = source[:at[0]] + "for " + source[at[2]:at[3]] + " in " + strings.ReplaceAll(source[at[4]:at[5]], "\n", " ") + "; do " + body
	}
	return source
}

// withoutQualifiers takes zsh's (N), (.) and (D) off a glob, which then names much the same files. Any other makes it unknown.
func withoutQualifiers(word *syntax.Word) *syntax.Word {
	if len(word.Parts) == 0 {
		return word
	}
	rest, last := word.Parts[:len(word.Parts)-1:len(word.Parts)-1], word.Parts[len(word.Parts)-1]
	switch last := last.(type) {
	case *syntax.ExtGlob: // as bash reads *(N)
		if last.Op == syntax.GlobZeroOrMore && strings.Trim(last.Pattern.Value, "N.D") == "" {
			return &syntax.Word{Parts: append(rest, &syntax.Lit{Value: "*"})}
		}
	case *syntax.Lit:
		if !strings.HasPrefix(last.Value, "(") || len(rest) == 0 {
			break
		}
		if strings.Trim(last.Value, "(N.D)") != "" {
			rest = append(rest, &syntax.Lit{Value: unknown})
		}
		return &syntax.Word{Parts: rest}
	}
	return word
}
