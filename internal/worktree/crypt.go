package worktree

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/problem"
)

// cryptFilters names the settings that encrypted a tree's files when it was made.
const cryptFilters = "git-crypt/oarlock-filters"

// linkKeys gives the tree the keys of an unlocked repository. There is a link for each, so no copy outlives the
// person's "git-crypt lock", and neither that command in the tree nor the tree's removal reaches the key itself.
func (s step) linkKeys() error {
	keys := findKeys(s.Repo)
	if len(keys) == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(s.GitDir, git.CryptKeys), 0o700); err != nil {
		return err
	}
	for name, key := range keys {
		if err := os.Symlink(key, filepath.Join(s.GitDir, git.CryptKeys, name)); err != nil {
			return err
		}
	}
	filters, err := s.listCryptFilters()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.GitDir, cryptFilters), []byte(strings.Join(filters, "\n")), 0o600)
}

// findKeys gives the keys by name. The main checkout's win, but the person may have unlocked only a worktree of their own.
func findKeys(repo string) map[string]string {
	keys := map[string]string{}
	for _, pattern := range []string{"worktrees/*/" + git.CryptKeys + "/*", git.CryptKeys + "/*"} {
		found, _ := fs.Glob(os.DirFS(repo), pattern)
		for _, key := range found {
			// Another tree's link goes when that tree does.
			if file, err := filepath.EvalSymlinks(filepath.Join(repo, key)); err == nil {
				keys[filepath.Base(key)] = file
			}
		}
	}
	return keys
}

func (s step) listCryptFilters() ([]string, error) {
	names, err := s.List(s.ctx, "config", "-z", "--name-only", "--get-regexp", `^filter\.git-crypt.*\.clean$`)
	if git.Exited(err, 1) {
		return nil, nil
	}
	return names, err
}

// checkUnlocked refuses a tree that was decrypted and whose filter has gone since: git would commit its secrets as they are.
func (s step) checkUnlocked() error {
	before, _ := os.ReadFile(filepath.Join(s.GitDir, cryptFilters))
	if len(before) == 0 {
		return nil
	}
	now, err := s.listCryptFilters()
	if err == nil && slices.ContainsFunc(strings.Split(string(before), "\n"), func(name string) bool { return !slices.Contains(now, name) }) {
		return problem.New(problem.Failed, "the repository has been locked, so secrets would be committed unencrypted; run git-crypt unlock in your checkout, and resume")
	}
	return err
}
