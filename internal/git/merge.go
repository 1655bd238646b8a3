package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Merge is the files of two commits, merged.
type Merge struct {
	Tree      string // with markers, if there are conflicts
	Clean     bool
	Conflicts []string
	Messages  string // git's account of the conflicts
}

// Merge changes no file. It follows the merge rules in the checkout's .gitattributes, such as merge=union.
// A bare repository has those of ours, from git 2.41 on.
func (c Checkout) Merge(ctx context.Context, ours, theirs string) (Merge, error) {
	m, err := c.mergeTree(ctx, nil, ours, theirs)
	if err != nil || m.Clean || !c.hasCryptKeys() {
		return m, err
	}
	// Markers inside an encrypted file would be hidden from every check, so a real conflict stays a binary one.
	if decrypted, err := c.mergeTree(ctx, mergeDecrypted, ours, theirs); err != nil || decrypted.Clean {
		return decrypted, err
	}
	return m, nil
}

func (c Checkout) mergeTree(ctx context.Context, settings []string, ours, theirs string) (Merge, error) {
	cmd := c.Command(ctx, slices.Concat(settings, []string{"merge-tree", "--write-tree", "-z", "--name-only", ours, theirs})...)
	if c.Root == "" {
		cmd.Env = append(cmd.Env, "GIT_ATTR_SOURCE="+ours)
	}
	out, err := cmd.Text()
	if err != nil && (!Exited(err, 1) || out == "") {
		return Merge{}, err
	}
	// The tree, the paths in conflict, an empty field, and then the messages with their paths and types.
	head, rest, _ := strings.Cut(out, "\x00\x00")
	fields := strings.Split(strings.TrimSuffix(head, "\x00"), "\x00")
	m := Merge{Tree: fields[0], Clean: err == nil, Conflicts: fields[1:]}
	for field := range strings.SplitSeq(rest, "\x00") {
		if strings.HasPrefix(field, "CONFLICT") && strings.HasSuffix(field, "\n") {
			m.Messages += field
		}
	}
	return m, nil
}

// Apply merges the change between two commits into onto, wherever in history that is. to must descend from from.
func (c Checkout) Apply(ctx context.Context, from, to, onto string) (Merge, error) {
	// Before 2.40 merge-tree cannot be told the merge base, so onto's files get a commit that has no other.
	ours, err := c.WriteOwn(ctx, onto+"^{tree}", "side", from)
	if err != nil {
		return Merge{}, err
	}
	return c.Merge(ctx, ours, to)
}

// Has reports whether the files of a commit or a tree have the whole change between two commits, however they came by it.
func (c Checkout) Has(ctx context.Context, files, from, to string) (bool, error) {
	merged, err := c.Apply(ctx, from, to, files)
	if err != nil || !merged.Clean {
		return false, err
	}
	tree, err := c.TreeOf(ctx, files)
	return tree == merged.Tree, err
}

// CryptKeys is where git-crypt looks for keys: in each work tree's own git directory, though its filter is set for all.
const CryptKeys = "git-crypt/keys"

func (c Checkout) hasCryptKeys() bool {
	keys, _ := os.ReadDir(filepath.Join(c.GitDir, CryptKeys))
	return len(keys) > 0
}

// mergeDecrypted has git merge files as they are checked out, and store the result through their filter again.
// To git itself an encrypted file is binary, so any two changes to it conflict. Git quotes %P, the path, for the shell.
var mergeDecrypted = []string{"-c", "merge.default=oarlock-decrypted", "-c", `merge.oarlock-decrypted.driver=
	dir=$(mktemp -d) || exit 1
	trap 'rm -rf "$dir"' EXIT
	path=%P
	decrypt() { id=$(git hash-object -w --no-filters "$1") && git cat-file --filters --path="$path" "$id" > "$dir/$2"; }
	decrypt %A ours && decrypt %O base && decrypt %B theirs &&
		git merge-file -q "$dir/ours" "$dir/base" "$dir/theirs" &&
		id=$(git hash-object -w --stdin --path="$path" < "$dir/ours") && git cat-file blob "$id" > %A || exit 1`}
