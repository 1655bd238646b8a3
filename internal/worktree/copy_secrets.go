package worktree

import (
	"fmt"
	"os"

	"oarlock/internal/secret"
)

// rememberSecrets lets a pack mask what the copied files hold now, whatever becomes of them and of their originals.
func (t *Tree) rememberSecrets(root *os.Root, files []string) error {
	secrets, err := secret.InFiles(root.FS(), files)
	if err != nil {
		return fmt.Errorf("read the files that were copied into the worktree: %w", err)
	}
	return secret.Remember(t.store, t.Repo, secrets)
}
