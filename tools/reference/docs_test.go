package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"oarlock/internal/cli"
	. "oarlock/internal/testkit"
)

func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		for _, file := range Must(filepath.Glob(filepath.Join(ModuleRoot(), pattern)))(t) {
			all[file] = string(Must(os.ReadFile(file))(t))
		}
	}
	return all
}

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	if pages(t)[filepath.Join(ModuleRoot(), "docs", "commands.md")] != commandsPage() {
		t.Error("docs/commands.md is out of date; run: go run ./tools/reference")
	}
}

func TestEveryCommandHasAnExample(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, "oarlock") {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		if cmd.Name() != "completion" {
			for _, sub := range cmd.Commands() {
				check(sub)
			}
		}
	}
	check(cli.Root())
}

// The reference is among the pages, so this covers the examples in --help too.
func TestEveryShellExampleIsACommandLineThatOarlockTakes(t *testing.T) {
	checked := 0
	for file, page := range pages(t) {
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
			script, err := syntax.NewParser().Parse(strings.NewReader(block[1]), file)
			OK(t, err)
			for node := range syntax.Preorder(script) {
				if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 && call.Args[0].Lit() == "oarlock" {
					var args []string
					for _, word := range call.Args[1:] {
						arg, _ := expand.Literal(nil, word) // a substitution stands for any word
						args = append(args, arg)
					}
					if checked++; parse(args) != nil {
						t.Errorf("%s: oarlock %q: %v", filepath.Base(file), args, parse(args))
					}
				}
			}
		}
	}
	Equal(t, "enough examples were found", checked > 100, true)
}

// Prose names commands with placeholders, so only their names and flags can be checked.
func TestEveryCommandAndFlagInProseExists(t *testing.T) {
	for file, page := range pages(t) {
		for _, span := range regexp.MustCompile("`oarlock ([a-z][^`\n]*)`").FindAllStringSubmatch(page, -1) {
			own, _, _ := strings.Cut(span[1], "-- ")
			cmd, _, _ := cli.Root().Find(strings.Fields(own))
			if !cmd.HasParent() {
				t.Errorf("%s: %s names no command", filepath.Base(file), span[0])
			}
			for _, flag := range regexp.MustCompile(`--([a-z-]+)`).FindAllStringSubmatch(own, -1) {
				if cmd.Flag(flag[1]) == nil && flag[1] != "help" && cmd.Name() != "hook" {
					t.Errorf("%s: %s has no flag %s", filepath.Base(file), span[0], flag[0])
				}
			}
		}
	}
}

func parse(args []string) error {
	cmd, rest, err := cli.Root().Find(args)
	if err != nil || slices.Contains(rest, "--help") {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all := pages(t)
	for file, page := range all {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(page, -1) {
			target := file
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(file), link[1])
			}
			heading := regexp.MustCompile(`(?mi)^#+ \W*` + strings.ReplaceAll(regexp.QuoteMeta(link[2]), "-", `\W+`) + `\W*$`)
			if _, err := os.Stat(target); err != nil || link[2] != "" && !heading.MatchString(all[target]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(file), link[0])
			}
		}
		if name := filepath.Base(file); filepath.Dir(file) == filepath.Join(ModuleRoot(), "docs") {
			Contains(t, all[filepath.Join(ModuleRoot(), "README.md")], "(docs/"+name+")")
		}
	}
}
