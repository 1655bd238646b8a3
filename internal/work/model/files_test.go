package model

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A mark is a line that says who wrote it, and is written only once: base-3, person-31, one-32.
var markPattern = regexp.MustCompile(`^(base|person|one|two|secret)-\d+$`)

const secret = "secret-0"

// copied is what oarlock copies into each worktree.
var copied = files{".env": secret + "\n"}

func isMark(line string) bool { return markPattern.MatchString(line) }

func isConflictMarker(line string) bool {
	return strings.HasPrefix(line, "<<<<<<< ") || strings.HasPrefix(line, ">>>>>>> ")
}

type set map[string]bool

func (s set) add(other set) { maps.Copy(s, other) }

func (s set) where(keep func(string) bool) set {
	kept := set{}
	for member := range s {
		if keep(member) {
			kept[member] = true
		}
	}
	return kept
}

func (s set) minus(others ...set) set {
	all := union(others...)
	return s.where(func(member string) bool { return !all[member] })
}

func (s set) and(other set) set { return s.where(func(member string) bool { return other[member] }) }

func (s set) by(author string) set {
	return s.where(func(mark string) bool { return strings.HasPrefix(mark, author+"-") })
}

func (s set) String() string { return strings.Join(slices.Sorted(maps.Keys(s)), " ") }

func union(sets ...set) set {
	all := set{}
	for _, s := range sets {
		all.add(s)
	}
	return all
}

// files maps paths to contents.
type files map[string]string

func readFiles(root string) files {
	found := files{}
	// What cannot be read holds no lines, which the oracle then misses.
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.IsDir() && entry.Name() == ".git":
			return filepath.SkipDir
		case err == nil && entry.Type().IsRegular() && entry.Name() != ".git":
			content, _ := os.ReadFile(path)
			found[strings.TrimPrefix(path, root+"/")] = string(content)
		}
		return nil
	})
	return found
}

func (f files) lines() []string {
	var lines []string
	for _, content := range f {
		lines = append(lines, strings.Split(content, "\n")...)
	}
	return lines
}

func (f files) marks() set {
	marks := set{}
	for _, line := range f.lines() {
		marks[line] = true
	}
	return marks.where(isMark)
}

func (f files) copies(mark string) int {
	return len(slices.DeleteFunc(f.lines(), func(line string) bool { return line != mark }))
}

func (f files) conflicted() bool { return slices.ContainsFunc(f.lines(), isConflictMarker) }

// without is the files whose paths other lacks.
func (f files) without(other files) files {
	rest := maps.Clone(f)
	maps.DeleteFunc(rest, func(path, _ string) bool { _, shared := other[path]; return shared })
	return rest
}

// editable lists the files that moves may change. A copy of the secret is known by its bytes, so it stays as it is.
func (f files) editable() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(path string) bool {
		return !strings.HasSuffix(path, ".txt") || strings.Contains(f[path], secret)
	})
}

// divider parts a file into spots. Nobody edits it, so git merges changes to different spots.
const divider = "# part "

func (f files) spots() map[string]string {
	spots := map[string]string{}
	for path, content := range f {
		for i, part := range strings.Split(content, divider) {
			spots[fmt.Sprint(path, ":", i)] = "=" + part
		}
	}
	return spots
}

func changedSpots(before, after files) set {
	a, b, changed := before.spots(), after.spots(), set{}
	for _, side := range []map[string]string{a, b} {
		for spot := range side {
			if a[spot] != b[spot] {
				changed[spot] = true
			}
		}
	}
	return changed
}

// patchLines is the lines that a patch adds, or with "-" removes.
func patchLines(patch, sign string) set {
	lines := set{}
	for line := range strings.SplitSeq(patch, "\n") {
		if rest, ok := strings.CutPrefix(line, sign); ok {
			lines[rest] = true
		}
	}
	return lines
}
