package project

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"oarlock/internal/git"
)

// deletedTests lists the test files that are gone or emptied, and have not become another.
func (c Change) deletedTests(ctx context.Context, tracked []git.Change) ([]string, error) {
	var gone []string
	for _, change := range tracked {
		if (change.Deleted() || git.IsEmptyBlob(change.NewBlob) && change.NewBlob != change.OldBlob) && isTest(change.Path) {
			gone = append(gone, change.Path)
		}
	}
	if len(gone) == 0 {
		return nil, nil
	}
	renames, err := c.Repo.Stats(ctx, c.From, c.To, "--find-renames", "--diff-filter=R")
	moved := make(map[string]bool)
	for _, r := range renames {
		moved[r.OldPath] = isTest(r.Path)
	}
	return slices.DeleteFunc(gone, func(file string) bool { return moved[file] }), err
}

// isTest goes by the names that test runners look for.
func isTest(file string) bool {
	stem := strings.TrimSuffix(path.Base(file), path.Ext(file))
	if slices.Contains([]string{".bak", ".orig", ".old", ".disabled", ".skip"}, path.Ext(file)) {
		return false
	}
	for folder := range strings.SplitSeq(strings.ToLower(path.Dir(file)), "/") {
		if slices.Contains([]string{"test", "tests", "__tests__", "spec"}, folder) {
			return true
		}
	}
	endsIn := func(suffix string) bool { return strings.HasSuffix(stem, suffix) }
	return stem == "test" || stem == "tests" || strings.HasPrefix(stem, "test_") ||
		slices.ContainsFunc([]string{"_test", ".test", "-test", "_spec", ".spec", "Test", "Tests"}, endsIn)
}

// changedTestCommands lists the manifests and Makefiles in which a check is run otherwise than before.
// named are the words of the plan's checks, among which may be a script's or a target's name.
func (c Change) changedTestCommands(ctx context.Context, tracked []git.Change, named []string) (files []string, err error) {
	isCheck := func(name string) bool {
		return slices.Contains(named, name) || slices.ContainsFunc([]string{"test", "check", "lint", "verify", "tox", "jest", "mocha"}, func(word string) bool {
			return strings.Contains(strings.ToLower(name), word)
		})
	}
	for _, change := range tracked {
		checks := readerOf(change.Path)
		if checks == nil || change.OldMode == git.SubmoduleMode || change.Mode == git.SubmoduleMode {
			continue
		}
		var before, after string
		if before, err = c.Repo.Run(ctx, "cat-file", "blob", change.OldBlob); err == nil && !change.Deleted() {
			after, err = c.Repo.Run(ctx, "cat-file", "blob", change.NewBlob)
		}
		if err != nil {
			return nil, err
		}
		// A new check takes nothing from the old ones.
		now := checks(after)
		for name, command := range checks(before) {
			if isCheck(name) && now[name] != command {
				files = append(files, change.Path)
				break
			}
		}
	}
	return files, nil
}

// readerOf gives a function that finds a file's commands by their names, or nil for a file that has none.
func readerOf(file string) func(content string) map[string]string {
	switch name := strings.ToLower(path.Base(file)); {
	case slices.Contains([]string{"package.json", "composer.json", "deno.json"}, name):
		return scripts
	case slices.Contains([]string{"makefile", "gnumakefile", "justfile"}, name) || path.Ext(name) == ".mk":
		return recipes
	case slices.Contains([]string{"pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "cargo.toml"}, name):
		return sections
	}
	return nil
}

func scripts(content string) map[string]string {
	content = strings.TrimPrefix(content, "\ufeff")
	found := map[string]string{"jest": gjson.Get(content, "jest|@ugly").Raw}
	for _, key := range []string{"scripts", "tasks"} {
		for name, command := range gjson.Get(content, key).Map() {
			found[name] = command.String()
		}
	}
	return found
}

// recipes takes a variable for a recipe too, since TEST = true does as much harm.
func recipes(content string) map[string]string {
	return blocks(content, func(line string) (string, bool) {
		end := strings.IndexAny(line, ":=")
		return strings.TrimSpace(line[:max(end, 0)]), end > 0 && line[0] != '\t' && line[0] != ' '
	})
}

func sections(content string) map[string]string {
	return blocks(content, func(line string) (string, bool) { return strings.Trim(line, "[]"), line[0] == '[' })
}

// blocks splits a file at the lines that name one. Blank lines and comments do not count.
func blocks(content string, heading func(line string) (name string, ok bool)) map[string]string {
	lines, name := make(map[string][]string), ""
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		line = strings.TrimRight(line, " \t\r\n")
		if line == "" || strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		if next, ok := heading(line); ok {
			name = next
		}
		lines[name] = append(lines[name], line)
	}
	found := make(map[string]string, len(lines))
	for name, block := range lines {
		found[name] = strings.Join(block, "\n")
	}
	return found
}
