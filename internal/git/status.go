package git

import (
	"context"
	"slices"
	"strings"
)

// The modes of entries in a tree or an index that are no plain files.
const (
	LinkMode      = "120000"
	SubmoduleMode = "160000"
)

// Status is how a work tree differs from its HEAD.
type Status struct {
	Head, Branch string // "" for an unborn branch, and for a detached HEAD
	// Entries has a file twice if it was taken out of the index and is still there.
	Entries []Entry
	// Unreadable lists the folders that git could not open.
	Unreadable []string
}

// Entry is a path that differs. An ignored folder, or a repository inside this one, ends in a slash.
type Entry struct {
	Path string
	// Staged and Unstaged are git's letters for how the index differs from HEAD, and the file from the index; 0 for not at all.
	Staged, Unstaged             byte
	Untracked, Ignored, Unmerged bool
	Submodule                    bool
	IndexMode, Mode, IndexBlob   string
}

// The options of Status, which otherwise lists every untracked file and no ignored one.
const (
	WithIgnored = "--ignored=matching"
	OnlyTracked = "--untracked-files=no"
)

// Status takes options, and paths after "--". A rename counts as both of its paths.
func (c Checkout) Status(ctx context.Context, args ...string) (Status, error) {
	cmd := c.Command(ctx, append([]string{
		"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all", "--ignore-submodules=none",
	}, args...)...)
	listed, err := cmd.Text()
	var st Status
	for line := range strings.SplitSeq(listed, "\x00") {
		st.parse(line)
	}
	for warning := range strings.Lines(cmd.Warnings) {
		if rest, ok := strings.CutPrefix(warning, "warning: could not open directory '"); ok {
			if folder, denied := strings.CutSuffix(rest, "/': Permission denied\n"); denied {
				st.Unreadable = append(st.Unreadable, folder)
			}
		}
	}
	return st, err
}

// parse reads a line of "Porcelain Format Version 2" in git-status(1).
func (st *Status) parse(line string) {
	const changedFields, unmergedFields = 9, 11
	kind, rest, _ := strings.Cut(line, " ")
	switch kind {
	case "#":
		switch key, value, _ := strings.Cut(rest, " "); {
		case key == "branch.oid" && value != "(initial)":
			st.Head = value
		case key == "branch.head" && value != "(detached)":
			st.Branch = value
		}
	case "?", "!":
		st.Entries = append(st.Entries, Entry{Path: rest, Untracked: kind == "?", Ignored: kind == "!"})
	case "1":
		f := strings.SplitN(line, " ", changedFields)
		st.Entries = append(st.Entries, Entry{
			Path: f[changedFields-1], Staged: letter(f[1][0]), Unstaged: letter(f[1][1]), Submodule: f[2][0] == 'S',
			IndexMode: f[4], Mode: f[5], IndexBlob: f[7],
		})
	case "u":
		f := strings.SplitN(line, " ", unmergedFields)
		st.Entries = append(st.Entries, Entry{Path: f[unmergedFields-1], Staged: f[1][0], Unstaged: f[1][1], Submodule: f[2][0] == 'S', Unmerged: true})
	}
}

func letter(c byte) byte {
	if c == '.' {
		return 0
	}
	return c
}

// Ignored is a file that git ignores, with the rule that says so.
type Ignored struct {
	Path                  string
	Source, Line, Pattern string
}

// Ignored picks from files those that are not tracked and that a rule ignores.
func (c Checkout) Ignored(ctx context.Context, files []string) ([]Ignored, error) {
	// check-ignore refuses literal pathspecs; behind "./" no name reads as magic.
	check := c.Command(ctx, "--no-literal-pathspecs", "check-ignore", "--verbose", "-z", "--stdin")
	check.Stdin = strings.NewReader("./" + strings.Join(files, "\x00./") + "\x00")
	out, err := check.Text()
	if err != nil && !Exited(err, 1) {
		return nil, err
	}
	var ignored []Ignored
	for fields := range slices.Chunk(strings.Split(out, "\x00"), 4) {
		// It also names a rule that makes an exception of a file.
		if len(fields) == 4 && !strings.HasPrefix(fields[2], "!") {
			ignored = append(ignored, Ignored{Source: fields[0], Line: fields[1], Pattern: fields[2], Path: strings.TrimPrefix(fields[3], "./")})
		}
	}
	return ignored, nil
}
