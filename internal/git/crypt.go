package git

import (
	"os"
	"path/filepath"
)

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
