package guard

import (
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/pattern"
	"mvdan.cc/sh/v3/syntax"
)

func scalar(value string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.String, Str: value}
}

func list(values []string) expand.Variable {
	return expand.Variable{Set: true, Kind: expand.Indexed, List: values}
}

// Get makes a shell an expand.Environ. A variable that nothing here has set is unknown rather than
// empty, since an earlier command in the agent's shell may have set it.
func (sh *shell) Get(name string) expand.Variable {
	if v, ok := sh.vars[name]; ok {
		if !sh.spend(&sh.bytes, 16*(len(v.Str)+len(v.List)), maxBytes) {
			return scalar(unknown)
		}
		return v
	}
	if n, err := strconv.Atoi(name); err == nil && n > 0 && n <= len(sh.vars["@"].List) {
		return scalar(sh.vars["@"].List[n-1])
	}
	switch name {
	case "PWD":
		return scalar(sh.dir)
	case "IFS":
		return expand.Variable{}
	case "OLDPWD", "_": // the hook's own say nothing of the agent's shell
		return scalar(unknown)
	}
	if value, ok := sh.LookupEnv(name); ok {
		return scalar(value)
	}
	return scalar(unknown)
}

// Each completes expand.Environ.
func (sh *shell) Each(func(string, expand.Variable) bool) {}

func (sh *shell) set(name, value string) { sh.vars[name] = scalar(value) }

func (sh *shell) setArgs(args []string) {
	sh.vars["@"], sh.vars["*"] = list(args), list(args)
}

func (sh *shell) assign(a *syntax.Assign) {
	switch {
	case a.Name == nil || a.Naked:
	case a.Index != nil:
		sh.set(a.Name.Value, unknown)
	case a.Array != nil:
		var values []string
		if a.Append {
			values = slices.Clone(sh.Get(a.Name.Value).List)
		}
		for _, elem := range a.Array.Elems {
			if elem.Value != nil {
				values = append(values, sh.fields(elem.Value)...)
			}
		}
		sh.vars[a.Name.Value] = list(values)
	case a.Append:
		sh.set(a.Name.Value, sh.Get(a.Name.Value).String()+sh.literal(a.Value))
	default:
		sh.set(a.Name.Value, sh.literal(a.Value))
	}
}

func (sh *shell) expansion() *expand.Config {
	return &expand.Config{
		Env:      sh,
		GlobStar: true, // as in zsh; in a bash without it, ** matches less
		ReadDir2: sh.readDir,
		CmdSubst: func(w io.Writer, sub *syntax.CmdSubst) error {
			_, err := io.WriteString(w, sh.subshell().stmts(sub.Stmts, &input{unknown}).out)
			return err
		},
		ProcSubst: func(sub *syntax.ProcSubst) (string, error) {
			name := "/dev/fd/" + strconv.Itoa(sh.steps)
			sh.set(name, sh.subshell().stmts(sub.Stmts, &input{unknown}).out) // for contents
			return name, nil
		},
	}
}

func (sh *shell) readDir(path string) ([]fs.DirEntry, error) {
	if !known(path) || !sh.spend(&sh.entries, 1, maxEntries) {
		return nil, fs.ErrNotExist
	}
	entries, err := sh.ReadDir(path)
	sh.spend(&sh.entries, len(entries), maxEntries)
	return entries, err
}

func (sh *shell) fields(words ...*syntax.Word) []string {
	return sh.expandWith(sh.expansion(), words)
}

func (sh *shell) expandWith(cfg *expand.Config, words []*syntax.Word) []string {
	var all []string
	for _, word := range words {
		fields := []string{unknown}
		if sh.affordsBraces(word) {
			if expanded, err := expand.Fields(cfg, withoutQualifiers(word)); err == nil {
				fields = expanded
			}
		}
		if !sh.spend(&sh.entries, len(fields), maxEntries) {
			return append(all, unknown)
		}
		all = append(all, fields...)
	}
	return all
}

// affordsBraces works out how much a word's braces come to, since each pair multiplies that, and reports whether to expand them.
func (sh *shell) affordsBraces(word *syntax.Word) bool {
	braces := 0
	for _, part := range word.Parts {
		if lit, ok := part.(*syntax.Lit); ok {
			braces += strings.Count(lit.Value, "{")
		}
	}
	if braces == 0 {
		return true
	}
	size := math.Inf(1)
	if split := *word; braces <= maxBraces {
		syntax.SplitBraces(&split)
		size = expansions(&split) * (float64(word.End().Offset()) - float64(word.Pos().Offset()) + 16*float64(braces))
	}
	if size < 0 || size > float64(maxExpanded-sh.expanded) {
		sh.partial = true
		return false
	}
	sh.expanded += int(size)
	return true
}

// expansions is at least the number of words that braces make of one.
func expansions(word *syntax.Word) float64 {
	product := 1.0
	for _, part := range word.Parts {
		brace, ok := part.(*syntax.BraceExp)
		if !ok {
			continue
		}
		sum := 0.0
		for _, elem := range brace.Elems {
			sum += expansions(elem)
		}
		if brace.Sequence {
			from, err := strconv.Atoi(brace.Elems[0].Lit())
			to, _ := strconv.Atoi(brace.Elems[1].Lit())
			if err != nil {
				from, to = 'A', 'z'
			}
			sum = math.Abs(float64(to)-float64(from)) + 1
		}
		product *= sum
	}
	return product
}

func (sh *shell) literal(word *syntax.Word) string {
	value, err := expand.Literal(sh.expansion(), word)
	if err != nil {
		return unknown
	}
	return value
}

// document is the text of a here-document. One with a quoted delimiter is a single literal, taken as it is.
func (sh *shell) document(redir *syntax.Redirect) string {
	if redir.Hdoc == nil {
		return ""
	}
	if delimiter := redir.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return redir.Hdoc.Lit()
	}
	body, err := expand.Document(sh.expansion(), redir.Hdoc)
	if err != nil {
		return unknown
	}
	return body
}

func (sh *shell) matches(word *syntax.Word, subject string) status {
	glob, err := expand.Pattern(sh.expansion(), word)
	if err != nil || !known(glob+subject) {
		return either
	}
	return statusOf(wildcard(glob, 0)(subject))
}

// wildcard compiles a shell pattern. One that is malformed matches only itself.
func wildcard(glob string, mode pattern.Mode) func(string) bool {
	if expr, err := pattern.Regexp(glob, mode|pattern.EntireString); err == nil {
		if re, err := regexp.Compile(expr); err == nil {
			return re.MatchString
		}
	}
	return func(s string) bool { return s == glob }
}

// abs leaves dot-dots in place, since what they mean depends on symlinks.
func (sh *shell) abs(word string) string {
	if filepath.IsAbs(word) {
		return word
	}
	return sh.dir + "/" + word
}

func (sh *shell) exists(path string) bool {
	_, err := sh.Stat(path)
	return err == nil
}

func (sh *shell) isDir(path string) bool {
	info, err := sh.Stat(path)
	return err == nil && info.IsDir() || sh.made[filepath.Clean(path)]
}

// contents is the text of the file that word names.
func (sh *shell) contents(word string) string {
	if strings.HasPrefix(word, "/dev/fd/") {
		return sh.Get(word).String()
	}
	if !known(sh.abs(word)) || !sh.mayList() || sh.bytes > maxBytes {
		return unknown
	}
	if len(sh.written) > 0 {
		if text, ok := sh.written[sh.Real(sh.abs(word))]; ok {
			return text
		}
	}
	text, ok := sh.ReadFile(sh.abs(word))
	if !ok || !sh.spend(&sh.bytes, len(text), maxBytes) {
		return unknown
	}
	return text
}

// within reports whether path is dir or lies under it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// records splits a listing, whose names end in newlines or NULs.
func records(listing string) []string {
	end := '\n'
	if strings.Contains(listing, "\x00") {
		end = 0
	}
	return strings.FieldsFunc(listing, func(r rune) bool { return r == end })
}

func listing(names []string, nul bool) result {
	if len(names) == 0 {
		return result{}
	}
	end := "\n"
	if nul {
		end = "\x00"
	}
	return prints(strings.Join(names, end) + end)
}
