package guard

import (
	"errors"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// Limits on the work for one command. What lies past them goes unseen.
const (
	maxScript  = 4 << 20 // bytes of script, or of any one value
	maxSteps   = 100_000 // statements and effects
	maxEntries = 200_000 // folder entries
	maxBytes   = 256 << 20
	maxCalls   = 32 // scripts and functions inside each other
	maxFrames  = 5_000

	maxRedirects = 1_000   // different files that redirections write
	maxBraces    = 32      // in one word
	maxExpanded  = 1 << 22 // bytes that all braces expand to
)

// unknown stands in a word for text that only running the command would show.
const unknown = "\uFDD0"

func known(s string) bool { return !strings.Contains(s, unknown) }

// Reading is what a command was seen to do.
type Reading struct {
	Effects []Effect
	// Beyond has what only Bounds can forbid.
	Beyond []Act
	// Unseen reports that the command runs a program which may do anything.
	Unseen bool
	// Partial reports that the command was too large to follow to its end.
	Partial bool
}

// Read follows a command that starts in dir, and lists its effects in order.
func Read(command, dir string, m Machine) Reading {
	// Listings (find, git ls-files, pgrep) are costly, and most feed nothing that writes.
	// They are worked out only if a first pass without them leaves a target unknown, or whether an effect happens.
	r := readOnce(command, dir, m, false)
	if r.skipped && r.blind || r.asked && len(r.effects) > 0 {
		r = readOnce(command, dir, m, true)
	}
	return Reading{Effects: r.effects, Beyond: r.beyond, Unseen: r.opaque || r.blind || r.partial, Partial: r.partial}
}

func readOnce(command, dir string, m Machine, listings bool) *reader {
	r := &reader{Machine: m, listings: listings, made: map[string]bool{}, written: map[string]string{},
		redirected: map[redirection]string{}, onBranch: map[Repo]string{}}
	sh := &shell{reader: r, dir: dir, vars: map[string]expand.Variable{}, funcs: map[string]*syntax.Stmt{}}
	sh.script(command, &input{unknown})
	return r
}

// reader is what all the shells and subshells of one command have in common.
type reader struct {
	Machine
	effects  []Effect
	listings bool              // work out what listings print
	skipped  bool              // a listing was not worked out
	asked    bool              // a condition was not worked out
	blind    bool              // something unknown is written or signalled
	made     map[string]bool   // folders that the command makes
	written  map[string]string // what the command puts in files, by their real paths
	fresh    []string          // folders that the command makes checkouts of
	branches []string          // branches that the command makes at HEAD
	newRefs  bool              // it may have made other refs
	awaited  []string          // paths that the command has waited for and claimed
	opaque   bool              // a program has run that may have done anything
	stashed  []Effect          // stashes that the command has made and not yet popped, newest first

	beyond     []Act
	redirected map[redirection]string // the real path of each
	onBranch   map[Repo]string        // the branch that the command has changed to
	commits    int                    // how many it has made
	listed     Repo                   // whose worktrees it has listed
	addsTree   bool                   // it has added a worktree

	steps, entries, bytes, calls, expanded int
	partial                                bool
}

// spend adds n to a counter, and reports whether it is still within its limit.
func (r *reader) spend(counter *int, n, limit int) bool {
	*counter += n
	if *counter > limit {
		r.partial = true
	}
	return *counter <= limit
}

// mayList reports whether a listing should be worked out in this pass.
func (r *reader) mayList() bool {
	r.skipped = true
	return r.listings
}

// shell is the state that a subshell copies.
type shell struct {
	*reader
	dir    string
	pushed []string
	vars   map[string]expand.Variable
	funcs  map[string]*syntax.Stmt
	leaves scope
}

func (sh *shell) subshell() *shell {
	sub := *sh
	sub.pushed, sub.vars, sub.funcs = slices.Clone(sh.pushed), maps.Clone(sh.vars), maps.Clone(sh.funcs)
	sh.spend(&sh.steps, (len(sh.vars)+len(sh.funcs)+len(sh.pushed))/16, maxSteps)
	return &sub
}

// input is what is left to read on standard input.
type input struct{ text string }

// result is what a command prints, and how it exits.
type result struct {
	out    string
	status status
	joined *strings.Builder // has out, once several commands have printed
}

func unseen() result           { return result{out: unknown} }
func prints(out string) result { return result{out: out} }

func (res *result) then(next result) {
	switch {
	case len(res.out)+len(next.out) > maxScript:
		res.out = unknown
	case next.out == unknown && strings.HasSuffix(res.out, unknown):
	case res.out == "":
		res.out = next.out
	case next.out != "":
		if res.joined == nil || res.joined.String() != res.out {
			res.joined = &strings.Builder{}
			res.joined.WriteString(res.out)
		}
		res.joined.WriteString(next.out)
		res.out = res.joined.String()
	}
	res.status = next.status
}

// script follows source up to its first syntax error, since a shell runs the lines before that.
func (sh *shell) script(source string, in *input) result {
	defer func() { sh.calls-- }()
	if !sh.spend(&sh.calls, 1, maxCalls) || !sh.spend(&sh.bytes, 16*len(source), maxBytes) {
		return unseen()
	}
	sh.partial = sh.partial || len(source) > maxScript
	source = source[:min(len(source), maxScript)]
	stmts, err := parseAs(syntax.LangBash, source)
	sh.partial = sh.partial || errors.Is(err, io.ErrShortBuffer)
	// The agent's shell may be zsh. To bash, its >! is a write to the file "!".
	if err != nil && !sh.partial || strings.Contains(source, ">!") {
		if more, zshErr := parseZsh(source); zshErr == nil || len(more) > len(stmts) {
			stmts = more
		}
	}
	sh.opaque = sh.opaque || err != nil // neither parser knows all that a shell does
	return sh.stmts(stmts, in)
}

// parseAs gives the statements before the first error.
func parseAs(lang syntax.LangVariant, source string) (stmts []*syntax.Stmt, failure error) {
	for stmt, err := range syntax.NewParser(syntax.Variant(lang)).StmtsSeq(shallowReader{strings.NewReader(source)}) {
		if err != nil {
			failure = err
			continue // the parser stops by itself, but may yield its error twice
		}
		stmts = append(stmts, stmt)
	}
	return stmts, failure
}

// shallowReader fails once its caller, a recursive parser, is deep in the stack: an overflow cannot be recovered from.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var pc [1]uintptr
	if runtime.Callers(maxFrames, pc[:]) > 0 {
		return 0, io.ErrShortBuffer
	}
	return r.Reader.Read(p)
}

func (sh *shell) stmts(stmts []*syntax.Stmt, in *input) result {
	var res result
	for _, stmt := range stmts {
		res.then(sh.stmt(stmt, in))
	}
	return res
}

func (sh *shell) stmt(stmt *syntax.Stmt, in *input) result {
	if sh.leaves != nothing || !sh.spend(&sh.steps, 1, maxSteps) {
		return result{}
	}
	if stmt.Background {
		sh = sh.subshell()
	}
	in, out := sh.redirect(stmt.Redirs, in)
	res := sh.command(stmt.Cmd, in)
	if out != nil {
		if out.path != "" && sh.spend(&sh.bytes, len(out.before)+len(res.out), maxBytes) {
			sh.written[out.path] = out.before + res.out
		}
		res.out = ""
	}
	if stmt.Negated {
		res.status = res.status.not()
	}
	if stmt.Background {
		res.status = either
	}
	if !sh.spend(&sh.bytes, len(res.out), maxBytes) {
		return unseen()
	}
	return res
}

func (sh *shell) command(cmd syntax.Command, in *input) result {
	switch cmd := cmd.(type) {
	case nil:
		return prints(in.text) // as in $(<file)
	case *syntax.CallExpr:
		return sh.call(cmd, in)
	case *syntax.BinaryCmd:
		return sh.binary(cmd, in)
	case *syntax.Block:
		return sh.stmts(cmd.Stmts, in)
	case *syntax.Subshell:
		return sh.subshell().stmts(cmd.Stmts, in)
	case *syntax.IfClause:
		return sh.ifClause(cmd, in)
	case *syntax.ForClause:
		return sh.forClause(cmd, in)
	case *syntax.WhileClause:
		return sh.whileClause(cmd, in)
	case *syntax.CaseClause:
		return sh.caseClause(cmd, in)
	case *syntax.TestClause:
		return result{status: sh.testClause(cmd.X)}
	case *syntax.DeclClause:
		for _, assign := range cmd.Args {
			sh.assign(assign)
		}
	case *syntax.FuncDecl:
		if cmd.Name != nil {
			sh.funcs[cmd.Name.Value] = cmd.Body
		}
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			return sh.stmt(cmd.Stmt, in)
		}
	}
	return result{}
}

// output is where standard output is sent: a file and what stays in it, or else no path.
type output struct{ path, before string }

// redirect notes the files that redirections write. It returns the new standard input, and standard output if that changes.
func (sh *shell) redirect(redirs []*syntax.Redirect, in *input) (_ *input, out *output) {
	for _, redir := range redirs {
		if redir.Op == syntax.Hdoc || redir.Op == syntax.DashHdoc {
			in = &input{sh.document(redir)}
			continue
		}
		if redir.Op == syntax.WordHdoc {
			in = &input{sh.literal(redir.Word) + "\n"}
			continue
		}
		target := strings.Join(sh.fields(redir.Word), " ")
		c := call{shell: sh, words: []string{redir.Op.String(), target}}
		var to output
		switch redir.Op {
		case syntax.RdrIn:
			in = &input{sh.contents(target)}
			continue
		case syntax.DplIn:
			continue
		case syntax.AppOut, syntax.AppAll, syntax.AppClob, syntax.AppAllClob, syntax.RdrInOut:
			to.before = unknown
			to.path = c.redirectTo(Amend, target)
		default:
			if redir.Op != syntax.DplOut || strings.Trim(target, "0123456789-") != "" {
				to.path = c.redirectTo(Write, target)
			}
		}
		if redir.N == nil || redir.N.Value == "1" {
			out = &to
		}
	}
	return in, out
}

type redirection struct {
	kind Kind
	path string
}

// redirectTo is write for a redirection, of which a script can have one in every few bytes. Each file is looked up once.
func (c call) redirectTo(kind Kind, word string) string {
	to := redirection{kind, c.abs(word)}
	path, seen := c.redirected[to]
	switch {
	case seen && path == "":
	case seen:
		c.add(Effect{Kind: kind, Path: path})
	case len(c.redirected) >= maxRedirects:
		c.partial = true
	default:
		path = c.write(kind, word)
		c.redirected[to] = path
	}
	return path
}
