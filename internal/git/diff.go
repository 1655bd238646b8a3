package git

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Changed lists the paths that differ between two commits. A rename counts as both of its paths.
func (c Checkout) Changed(ctx context.Context, from, to string) ([]string, error) {
	changes, err := c.Changes(ctx, from, to)
	return Paths(changes), err
}

// Change is a path that differs between two trees.
type Change struct {
	Path             string
	OldMode, Mode    string
	OldBlob, NewBlob string
}

const noMode = "000000"

// Added reports that the first tree lacks the path.
func (c Change) Added() bool { return c.OldMode == noMode }

// Deleted reports that the second tree lacks the path.
func (c Change) Deleted() bool { return c.Mode == noMode }

// Paths lists what changes are about.
func Paths(changes []Change) []string {
	var paths []string
	for _, c := range changes {
		paths = append(paths, c.Path)
	}
	return paths
}

// Changes is Changed with each path's modes and contents.
func (c Checkout) Changes(ctx context.Context, from, to string) ([]Change, error) {
	entries, err := c.List(ctx, "diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none", "--end-of-options", from, to)
	return parseRaw(entries), err
}

// ChangesOf lists what each of the commits has written itself: for a merge, the files that no parent had so.
func (c Checkout) ChangesOf(ctx context.Context, commits []Commit) ([]Change, error) {
	var ids []string
	for _, commit := range commits {
		ids = append(ids, commit.ID)
	}
	entries, err := c.Command(ctx, "diff-tree", "--stdin", "--no-commit-id", "--root", "-c", "-r", "-z", "--raw", "--no-renames").Given(ids, "\n").List()
	return parseRaw(entries), err
}

// parseRaw reads "RAW OUTPUT FORMAT" of git-diff-tree(1). A merge has a mode and a blob for each parent, and then its own.
func parseRaw(entries []string) (changes []Change) {
	for entry := range slices.Chunk(entries, 2) {
		f := strings.Fields(strings.TrimLeft(entry[0], ":"))
		sides := len(f) / 2
		changes = append(changes, Change{Path: entry[1], OldMode: f[0], Mode: f[sides-1], OldBlob: f[sides], NewBlob: f[2*sides-1]})
	}
	return changes
}

// Stat is a Change with the lines that it has gained and lost. The counts are nil if the file is binary.
type Stat struct {
	Change
	OldPath        string // if it was renamed
	Added, Deleted *int
}

// Stats counts the changed lines between two trees. options are for git diff-tree.
func (c Checkout) Stats(ctx context.Context, from, to string, options ...string) ([]Stat, error) {
	return c.StatsOf(ctx, from, to, nil, options...)
}

// StatsOf is Stats for some paths, or for all if none is given.
func (c Checkout) StatsOf(ctx context.Context, from, to string, paths []string, options ...string) ([]Stat, error) {
	entries, err := c.List(ctx, slices.Concat([]string{"diff-tree", "-r", "-z", "--raw", "--numstat", "--no-ext-diff", "--no-textconv"},
		options, []string{"--end-of-options", from, to, "--"}, paths)...)
	stats, _ := parseStats(entries)
	return stats, err
}

// StatsOfEach is Stats, with renames, for many commits in one process. It takes each commit with the one to compare it to,
// or "" for its parent. A commit that git does not have is left out.
func (c Checkout) StatsOfEach(ctx context.Context, from map[string]string) (map[string][]Stat, error) {
	var pairs []string
	for commit, start := range from {
		pairs = append(pairs, strings.TrimSpace(commit+" "+start))
	}
	entries, err := c.Command(ctx, "diff-tree", "--stdin", "--always", "-r", "-z", "--raw", "--numstat", "--find-renames", "--no-ext-diff", "--no-textconv").
		Given(pairs, "\n").List()
	stats := make(map[string][]Stat)
	for len(entries) > 0 {
		commit := entries[0]
		stats[commit], entries = parseStats(entries[1:])
	}
	return stats, err
}

// parseStats reads the output of --raw --numstat, up to the next commit's id.
func parseStats(entries []string) (stats []Stat, rest []string) {
	count := func(field string) *int {
		if n, err := strconv.Atoi(field); err == nil {
			return &n
		}
		return nil
	}
	changes := make(map[string]Change)
	for i := 0; i < len(entries); i++ {
		if raw := entries[i]; raw[0] == ':' {
			if i++; strings.ContainsAny(raw, "RC") { // the old path comes first
				i++
			}
			changes[entries[i]] = parseRaw([]string{raw, entries[i]})[0]
			continue
		}
		fields := strings.SplitN(entries[i], "\t", 3)
		if len(fields) < 3 {
			return stats, entries[i:]
		}
		s, path := Stat{Added: count(fields[0]), Deleted: count(fields[1])}, fields[2]
		if path == "" { // a rename's two paths follow
			s.OldPath, path = entries[i+1], entries[i+2]
			i += 2
		}
		s.Change = changes[path]
		stats = append(stats, s)
	}
	return stats, nil
}

// Gained lists the files of to that have lines which match a regexp, and not as many as they had in from.
func (c Checkout) Gained(ctx context.Context, from, to, regexp string) ([]string, error) {
	differ, err := c.List(ctx, "diff-tree", "-r", "-z", "--name-only", "--find-renames", "--text", "--pickaxe-regex", "-S"+regexp, from, to)
	if err != nil || len(differ) == 0 {
		return nil, err
	}
	have, err := c.List(ctx, slices.Concat([]string{"grep", "-z", "-l", "--text", "-E", "-e", regexp, to, "--"}, differ)...)
	if Exited(err, 1) {
		return nil, nil
	}
	for i := range have {
		have[i] = strings.TrimPrefix(have[i], to+":")
	}
	return have, err
}

// IsEmptyBlob knows the names of a file with nothing in it, under both hashes.
func IsEmptyBlob(id string) bool {
	return id == "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391" || id == "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813"
}

// Containing picks the paths that have one of the texts in any of the commits or trees. The texts appear in no argument.
func (c Checkout) Containing(ctx context.Context, texts, trees, paths []string) (found []string, err error) {
	const perCall = 500
	if len(texts) == 0 {
		return nil, nil
	}
	for someTrees := range slices.Chunk(trees, perCall) {
		for somePaths := range slices.Chunk(paths, perCall) {
			listed, err := c.Command(ctx, slices.Concat([]string{"grep", "-z", "-l", "-I", "-F", "-f", "-"}, someTrees, []string{"--"}, somePaths)...).Given(texts, "\n").List()
			if err != nil && !Exited(err, 1) {
				return nil, err
			}
			for _, entry := range listed {
				_, path, _ := strings.Cut(entry, ":")
				found = append(found, path)
			}
		}
	}
	return found, nil
}

// Occurring picks the texts that some file of a commit has.
func (c Checkout) Occurring(ctx context.Context, texts []string, commit string) ([]string, error) {
	listed, err := c.Command(ctx, "grep", "-h", "-o", "-I", "--no-line-number", "--no-column", "--no-color", "-F", "-f", "-", commit, "--").Given(texts, "\n").Text()
	if Exited(err, 1) {
		return nil, nil
	}
	return strings.Split(listed, "\n"), err
}
