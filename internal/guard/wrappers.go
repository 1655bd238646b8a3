package guard

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// wrapper covers the programs that run another command.
func wrapper(name string) func(call) result {
	// wraps takes the options that have a value, and the number of operands before the command.
	wraps := func(valued string, operands int) func(call) result {
		return func(c call) result { return c.run(skip(parseLeading(c.words[1:], valued).operands, operands), c.in) }
	}
	switch name {
	case "nohup", "builtin", "setsid", "busybox", "noglob", "caffeinate", "chronic", "unbuffer", "shx":
		return wraps("", 0)
	case "exec":
		return wraps("a", 0)
	case "nice", "ionice":
		return wraps("n c adjustment class classdata", 0)
	case "time":
		return wraps("f o format output", 0)
	case "stdbuf":
		return wraps("i o e", 0)
	case "timeout":
		return wraps("k s kill-after signal", 1)
	case "watch":
		return wraps("n interval", 0)
	case "npx", "bunx", "pnpx":
		return wraps("p package", 0)
	case "uv", "poetry", "pipenv", "pnpm", "yarn", "npm", "bundle":
		return call.runner
	case "xcrun", "arch":
		return call.appleRunner
	case "flock":
		return call.flock
	case "command":
		return call.commandBuiltin
	case "env", "sudo", "doas":
		return call.env
	case "sh", "bash", "zsh", "dash", "ksh":
		return call.sh
	case "xargs":
		return call.xargs
	}
	return nil
}

// runner follows a package manager that runs a command in its environment. Its "run" may also name a script of the project's.
func (c call) runner() result {
	c.opaque = true
	verb := "exec"
	if slices.Contains([]string{"uv", "poetry", "pipenv"}, c.name()) {
		verb = "run"
	}
	if len(c.words) < 3 || c.words[1] != verb {
		return unseen()
	}
	return c.run(parseLeading(c.words[2:], "p with python package").operands, c.in)
}

// appleRunner follows xcrun and arch, whose long options may have a single dash.
func (c call) appleRunner() result {
	words := c.words[1:]
	for ; len(words) > 0 && strings.HasPrefix(words[0], "-"); words = skip(words, 1) {
		switch strings.TrimLeft(words[0], "-") {
		case "f", "find":
			return unseen()
		case "sdk", "toolchain", "arch", "d", "e":
			words = words[1:]
		}
	}
	if len(words) == 0 {
		return unseen()
	}
	return c.run(words, c.in)
}

func (c call) commandBuiltin() result {
	o := parseLeading(c.words[1:], "")
	if o.has("v", "V") {
		return unseen()
	}
	return c.run(o.operands, c.in)
}

func (c call) flock() result {
	words := skip(parseLeading(c.words[1:], "w E timeout conflict-exit-code").operands, 1)
	if len(words) > 1 && words[0] == "-c" {
		return c.subshell().script(words[1], c.in)
	}
	return c.run(words, c.in)
}

func (c call) env() result {
	valued := "u g D user group chdir"
	if c.name() == "env" {
		valued = "u C S unset chdir split-string"
	}
	o := parseLeading(c.words[1:], valued)
	sub := c.subshell()
	if dir := o.value("C", "D", "chdir"); dir != "" {
		sub.dir = c.abs(dir)
	}
	words := append(strings.Fields(o.value("S", "split-string")), o.operands...)
	for len(words) > 0 && strings.Contains(words[0], "=") {
		name, value, _ := strings.Cut(words[0], "=")
		sub.set(name, value)
		words = words[1:]
	}
	return sub.run(words, c.in)
}

// sh follows a script given in the command itself. One in a file is a program like any other.
func (c call) sh() result {
	o := parseLeading(c.words[1:], "o O rcfile init-file")
	sub := c.subshell()
	sub.funcs = map[string]*syntax.Stmt{}
	switch {
	case o.has("n"):
		return result{}
	case o.has("c"):
		sub.set("0", o.operand(1, c.name()))
		sub.setArgs(skip(o.operands, 2))
		return sub.script(o.operand(0, ""), c.in)
	case len(o.operands) == 0 || o.has("s"):
		sub.setArgs(o.operands)
		return sub.script(c.in.text, &input{unknown})
	}
	c.opaque = true
	return unseen()
}

func (c call) xargs() result {
	o := parseLeading(c.words[1:], "a d E I J L n P s i? l? arg-file delimiter max-args max-procs")
	text := c.in.text
	if o.has("a", "arg-file") {
		text = c.contents(o.value("a", "arg-file"))
	}
	mark := o.value("I", "J", "i", "replace")
	if mark == "" && o.has("i", "replace") {
		mark = "{}"
	}
	items := strings.Fields(text)
	if mark != "" || o.has("0", "null", "d", "delimiter") {
		items = records(text)
	}
	if len(o.operands) == 0 {
		return listing(items, false)
	}
	if mark != "" {
		return c.runEach(o.operands, mark, items)
	}
	batch, _ := strconv.Atoi(o.value("n", "max-args"))
	if batch <= 0 {
		batch = len(items) + 1
	}
	var res result
	for chunk := range slices.Chunk(items, batch) {
		res.then(c.subshell().run(slices.Concat(o.operands, chunk), &input{}))
	}
	return prints(res.out)
}

// runEach runs a command once for each item, which takes the place of mark.
func (c call) runEach(template []string, mark string, items []string) result {
	var res result
	for _, item := range items {
		words := make([]string, len(template))
		for i, word := range template {
			if !c.spend(&c.bytes, len(word)+strings.Count(word, mark)*len(item), maxBytes) {
				return unseen()
			}
			words[i] = strings.ReplaceAll(word, mark, item)
		}
		res.then(c.subshell().run(words, &input{}))
	}
	return res
}
