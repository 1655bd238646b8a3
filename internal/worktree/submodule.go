package worktree

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"oarlock/internal/git"
)

// submodule is an entry of .gitmodules that the index has too.
type submodule struct{ name, path, commit string }

// usersCopy is the git directory that the person's own clone of it has, if there is one, under their git directory users.
func (sub submodule) usersCopy(users string) string {
	if own, ok := git.At(filepath.Join(git.Folder(users), sub.path)); ok {
		return own.GitDir
	}
	return filepath.Join(users, "modules", sub.name)
}

func submodules(ctx context.Context, in git.Checkout) ([]submodule, error) {
	if _, err := os.Lstat(filepath.Join(in.Root, ".gitmodules")); err != nil {
		return nil, nil //nolint:nilerr // without the file there are none
	}
	entries, err := in.List(ctx, "config", "-z", "--file", ".gitmodules", "--get-regexp", `^submodule\..*\.path$`)
	if err != nil && !git.Exited(err, 1) {
		return nil, err
	}
	var all []submodule
	for _, entry := range entries {
		key, path, _ := strings.Cut(entry, "\n")
		if !filepath.IsLocal(path) {
			continue
		}
		staged, err := in.Run(ctx, "ls-files", "--stage", "--", path)
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(staged, git.SubmoduleMode) {
			all = append(all, submodule{strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path"), path, strings.Fields(staged)[1]})
		}
	}
	return all, nil
}

// checkOutSubmodules clones each from the user's own copy under the git directory users, which needs
// no network or password, and else from its URL. Unlike "submodule init" it writes no shared config.
func (s step) checkOutSubmodules(in git.Checkout, users string, keep func(string) bool) error {
	all, err := submodules(s.ctx, in)
	if err != nil {
		return err
	}
	for _, sub := range all {
		local := sub.usersCopy(users)
		settings := []string{"-c", "submodule." + sub.name + ".active=true"}
		if _, err := os.Stat(local); err == nil {
			settings = append(settings, "-c", "submodule."+sub.name+".url="+local, "-c", "protocol.file.allow=always")
		}
		if _, err := s.run(in, "", append(settings, "submodule", "update", "--quiet", "--force", "--checkout", "--", sub.path)...); err != nil {
			// The user works without it too: it may be private, or gone.
			if isEmpty(filepath.Join(git.Folder(users), sub.path)) && isEmpty(filepath.Join(in.Root, sub.path)) {
				continue
			}
			return fmt.Errorf("check out submodule %s (try `git submodule update --init` in your checkout): %w", sub.path, err)
		}
		inner, ok := git.At(filepath.Join(in.Root, sub.path))
		if !ok {
			return fmt.Errorf("git did not check out submodule %s", sub.path)
		}
		if err := s.clean(inner, keep); err != nil {
			return err
		}
		if err := s.checkOutSubmodules(inner, local, keep); err != nil {
			return err
		}
	}
	return nil
}

func isEmpty(dir string) bool {
	files, err := os.ReadDir(dir)
	return err == nil && len(files) == 0
}
