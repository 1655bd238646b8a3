package guard

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// call is a simple command with its words expanded.
type call struct {
	*shell
	words []string
	in    *input
}

func (c call) name() string { return programName(c.words[0]) }

// gnuTools are installed on macOS with a g before their names.
const gnuTools = " awk basename cat chmod cp cut date dd dirname du echo egrep env fgrep find grep head install kill ln ls mkdir mv" +
	" nice nohup patch printf realpath rm sed shred sleep sort stat stdbuf tail tar tee time timeout touch tr truncate uniq unlink wc xargs "

func programName(word string) string {
	name := filepath.Base(word)
	if tool, ok := strings.CutPrefix(name, "g"); ok && !strings.Contains(tool, " ") && strings.Contains(gnuTools, " "+tool+" ") {
		return tool
	}
	return name
}

func (c call) add(e Effect) {
	e.Words, e.Dir = c.words, c.dir
	if e.Kind.onPath() && slices.ContainsFunc(c.awaited, func(path string) bool { return within(e.Path, path) }) {
		return
	}
	if c.spend(&c.steps, 1, maxSteps) {
		c.effects = append(c.effects, e)
		if e.Kind.onPath() {
			c.written[e.Path] = unknown
		}
	}
}

func (sh *shell) call(expr *syntax.CallExpr, in *input) result {
	words := sh.fields(expr.Args[:min(1, len(expr.Args))]...)
	cfg := sh.expansion()
	if len(words) > 0 && sh.funcs[words[0]] == nil && program(programName(words[0])) == nil {
		cfg.ReadDir2 = nil // nobody will look at what the globs match
	}
	words = append(words, sh.expandWith(cfg, skip(expr.Args, 1))...)
	if len(words) > 0 && len(expr.Assigns) > 0 && words[0] != "read" {
		sh = sh.subshell()
	}
	for _, assign := range expr.Assigns {
		sh.assign(assign)
	}
	if len(words) > 0 && sh.funcs[words[0]] != nil {
		return sh.function(words, in)
	}
	return sh.run(words, in)
}

func (sh *shell) function(words []string, in *input) result {
	defer func() { sh.calls-- }()
	if !sh.spend(&sh.calls, 1, maxCalls) {
		return unseen()
	}
	defer sh.setArgs(sh.vars["@"].List)
	sh.setArgs(words[1:])
	return prints(sh.maybe([]*syntax.Stmt{sh.funcs[words[0]]}, in).out)
}

func (sh *shell) run(words []string, in *input) result {
	defer func() { sh.calls-- }()
	if !sh.spend(&sh.calls, 1, maxCalls) || !sh.spend(&sh.steps, 1, maxSteps) || len(words) == 0 {
		return result{}
	}
	c := call{shell: sh, words: words, in: in}
	follow := program(c.name())
	if follow == nil || len(words) > 1 && (words[1] == "--help" || words[1] == "--version") {
		sh.opaque = true
		return unseen()
	}
	return follow(c)
}

// program is how to follow the program of that name, or nil.
func program(name string) func(call) result {
	for _, family := range []func(string) func(call) result{builtin, wrapper, fileProgram, printer, signaller} {
		if follow := family(name); follow != nil {
			return follow
		}
	}
	return nil
}

func builtin(name string) func(call) result {
	switch name {
	case "cd", "pushd":
		return call.cd
	case "popd":
		return call.popd
	case "read":
		return call.read
	case "test", "[":
		return call.test
	case "true", ":", "false":
		return func(c call) result { return result{status: statusOf(c.name() != "false")} }
	case "exit", "return", "continue", "break":
		return call.leave
	case "eval":
		return func(c call) result { return c.script(strings.Join(c.words[1:], " "), c.in) }
	case "trap":
		return func(c call) result { return c.subshell().script(parse(c.words[1:], "").operand(0, ""), c.in) }
	case "unset":
		return call.unset
	case "set", "shift":
		return call.setArguments
	case "mapfile", "readarray":
		return call.mapfile
	case "sleep", "wait", "wc", "diff", "nl", "stat", "file", "which", "date", "jq", "tree", "du":
		return func(call) result { return unseen() } // these write nothing
	}
	return nil
}

func (c call) leave() result {
	c.leaves = map[string]scope{"continue": loopBody, "break": wholeLoop, "return": wholeScript, "exit": wholeScript}[c.name()]
	return result{}
}

func (c call) setArguments() result {
	if c.name() == "shift" {
		n, _ := strconv.Atoi(parse(c.words[1:], "").operand(0, "1"))
		c.setArgs(skip(c.vars["@"].List, max(n, 0)))
	} else if at := slices.Index(c.words, "--"); at >= 0 {
		c.setArgs(c.words[at+1:])
	}
	return result{}
}

func (c call) mapfile() result {
	c.vars[parse(c.words[1:], "d n O s u").operand(0, "MAPFILE")] = list(records(c.in.text))
	return result{}
}

func (c call) unset() result {
	for _, name := range parse(c.words[1:], "").operands {
		c.set(name, "")
	}
	return result{status: succeeds}
}

func (c call) cd() result {
	target := parse(c.words[1:], "").operand(0, c.Get("HOME").String())
	if target == "-" {
		target = c.Get("OLDPWD").String()
	}
	dir := filepath.Clean(c.abs(target))
	if !known(c.abs(target)) || strings.HasPrefix(target, unknown) {
		dir = unknown
	} else if !c.isDir(dir) && !c.mayHaveChanged(dir) {
		return result{status: fails}
	}
	if c.name() == "pushd" {
		c.pushed = append(c.pushed, c.dir)
	}
	c.set("OLDPWD", c.dir)
	c.dir = dir
	return result{status: succeeds}
}

func (c call) popd() result {
	if len(c.pushed) == 0 {
		c.dir = unknown
		return result{}
	}
	last := len(c.pushed) - 1
	c.dir, c.pushed = c.pushed[last], c.pushed[:last]
	return result{status: succeeds}
}

func (c call) read() result {
	o := parse(c.words[1:], "a d n N p t u")
	if c.in.text == "" {
		return result{status: fails}
	}
	end := "\n"
	if o.has("d") {
		end = (o.value("d") + "\x00")[:1]
	}
	line, rest, _ := strings.Cut(c.in.text, end)
	c.in.text = rest
	for i, name := range o.operands {
		value := line
		if i < len(o.operands)-1 && known(line) {
			value, line, _ = strings.Cut(strings.TrimSpace(line), " ")
		}
		c.set(name, strings.TrimSpace(value))
	}
	delete(c.vars, "IFS") // it is nearly always set for the read alone
	return result{status: succeeds}
}
