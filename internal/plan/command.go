package plan

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Command is what can be read from a check's script without running it. Paths are from the repository's root.
type Command struct {
	Words    []string // as typed
	Names    []string // each word, as the path that it may be
	Executes []string // the files that it runs by their paths, itself or through an interpreter
}

// ReadCommand finds nothing in a script that does not parse, which fails when it is run.
func ReadCommand(script string) (c Command) {
	c.read(script, ".")
	return c
}

func (c *Command) read(script, dir string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return
	}
	// A cd may be in a subshell or a branch, so a path counts from every folder that the script has gone to.
	dirs := []string{dir}
	in := func(name string) (paths []string) {
		for _, dir := range dirs {
			paths = append(paths, path.Join(dir, name))
		}
		return paths
	}
	// A file that is sourced for a later command is a library, as much under test as one that is imported.
	var sourced []string
	defer func() { c.Executes = append(c.Executes, sourced...) }()
	syntax.Walk(file, func(node syntax.Node) bool {
		stmt, ok := node.(*syntax.Stmt)
		if !ok {
			return true
		}
		call, ok := stmt.Cmd.(*syntax.CallExpr)
		if !ok {
			return true
		}
		var words []string
		for _, arg := range call.Args {
			words = append(words, literal(arg.Parts))
		}
		for _, redirect := range stmt.Redirs {
			if redirect.Op == syntax.RdrIn {
				words = append(words, literal(redirect.Word.Parts))
			}
		}
		for _, word := range words {
			name, _, _ := strings.Cut(word, "::") // as pytest names a test in a file
			c.Words, c.Names = append(c.Words, word), append(c.Names, in(name)...)
		}
		const maxFolders = 16
		sourced = nil
		switch executed, inner := executedBy(words); {
		case len(words) == 2 && words[0] == "cd" && len(dirs) < maxFolders:
			dirs = append(dirs, in(words[1])...)
		case inner != "":
			c.read(inner, dirs[len(dirs)-1])
		case executed != "" && (words[0] == "." || words[0] == "source"):
			sourced = in(executed)
		case executed != "":
			c.Executes = append(c.Executes, in(executed)...)
		}
		return true
	})
}

// literal is a word without its quotes. An expansion at its start, as in $PWD/check, is taken for the folder that it runs in.
func literal(parts []syntax.WordPart) (word string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			word += part.Value
		case *syntax.SglQuoted:
			word += part.Value
		case *syntax.DblQuoted:
			word += literal(part.Parts)
		default:
			word += "."
		}
	}
	return word
}

// executedBy gives the file that a simple command runs, or the script that it hands to a shell.
func executedBy(words []string) (file, script string) {
	interpreted, shell := false, false
	for i, word := range words {
		switch program := strings.TrimRight(path.Base(word), "0123456789."); {
		case shell && strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.HasSuffix(word, "c") && i+1 < len(words):
			return "", words[i+1]
		case interpreted && !shell && slices.Contains([]string{"-m", "-c", "-e", "-p", "--test"}, word):
			return "", ""
		case word == "." || word == "source":
			interpreted = true
		case strings.HasPrefix(word, "-") || strings.Contains(word, "=") || isWrapper(word) || shell && word == "pipefail":
		case strings.Trim(word, "0123456789.smh") == "" && strings.ContainsAny(word, "0123456789"): // a wrapper's time or priority
		case !interpreted && slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh"}, program):
			interpreted, shell = true, true
		case !interpreted && slices.Contains([]string{"python", "node", "ruby", "perl", "php", "deno", "bun", "tsx", "ts-node", "lua", "pwsh", "Rscript"}, program),
			word == "go" && i+1 < len(words) && words[i+1] == "run":
			interpreted = true
		case interpreted || strings.Contains(word, "/"):
			return word, ""
		default:
			return "", ""
		}
	}
	return "", ""
}

// isWrapper knows the words that only run what follows them.
func isWrapper(word string) bool {
	return slices.Contains([]string{
		"env", "/usr/bin/env", "exec", "command", "time", "timeout", "nice", "nohup", "sudo", "xvfb-run", "run", "uv", "poetry", "pipenv", "bundle", "npx", "pnpm",
	}, word)
}
