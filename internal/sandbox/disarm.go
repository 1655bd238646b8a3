package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"oarlock/internal/git"
)

// Disarm makes it safe to run git in any folder of a worktree. Each repository that lies in it keeps its history, and loses
// its hooks and the settings that could name a program.
func Disarm(ctx context.Context, tree git.Checkout) error {
	if err := disarmFolder(ctx, tree, tree.Root); err != nil {
		return fmt.Errorf("look for repositories that a sandboxed command has left in %s: %w", tree.Root, err)
	}
	return nil
}

func disarmFolder(ctx context.Context, tree git.Checkout, dir string) error {
	if unix.Access(dir, unix.R_OK|unix.X_OK) != nil && allow(dir, 0o500) != nil {
		return nil //nolint:nilerr // it is gone, or another user's, and so not the command's
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case !strings.EqualFold(entry.Name(), ".git"):
			if entry.IsDir() {
				err = errors.Join(err, disarmFolder(ctx, tree, path))
			}
		case dir == tree.Root:
		case entry.IsDir():
			err = errors.Join(err, disarmRepository(ctx, tree, path))
		default:
			if _, ours := submoduleAt(tree, dir); !ours { // it may lead to anything that the command could write
				err = errors.Join(err, allow(dir, 0o200), os.Remove(path))
			}
		}
	}
	return err
}

func allow(path string, rights fs.FileMode) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Chmod(path, info.Mode()|rights)
}

func disarmRepository(ctx context.Context, tree git.Checkout, dir string) error {
	err := allow(dir, 0o700)
	var settings gitSettings
	file := filepath.Join(dir, "config")
	if info, missing := os.Lstat(file); missing == nil && info.Mode().IsRegular() {
		settings, _ = listSettings(git.Bare(tree.Repo).Command(ctx, "config", "-z", "--list", "--no-includes", "--file", file)) // what git cannot read is dropped
	}
	for _, name := range []string{"config", "config.worktree", "commondir", "hooks", "worktrees"} {
		err = errors.Join(err, removeAll(filepath.Join(dir, name)))
	}
	if modules := filepath.Join(dir, "modules"); exists(modules) { // whole repositories, with settings of their own
		err = errors.Join(err, os.Rename(modules, modules+"-"+rand.Text()))
	}
	if err != nil {
		return err
	}
	return os.WriteFile(file, []byte(settings.only(isInert).String()), 0o644)
}

// gitSettings are keys, as git lists them, each with its value.
type gitSettings [][2]string

func readGitSettings(ctx context.Context, tree git.Checkout) (gitSettings, error) {
	return listSettings(tree.UserCommand(ctx, "config", "-z", "--list"))
}

func listSettings(cmd *git.Cmd) (settings gitSettings, err error) {
	entries, err := cmd.List()
	for _, entry := range entries {
		key, value, hasValue := strings.Cut(entry, "\n")
		if !hasValue {
			value = "true"
		}
		settings = append(settings, [2]string{key, value})
	}
	return settings, err
}

// only keeps the settings whose section and name, without any subsection, are accepted.
func (s gitSettings) only(accept func(section, name string) bool) gitSettings {
	return slices.DeleteFunc(slices.Clone(s), func(setting [2]string) bool {
		section, _, name := splitKey(setting[0])
		return !accept(section, name)
	})
}

func splitKey(key string) (section, subsection, name string) {
	section, rest, _ := strings.Cut(key, ".")
	at := strings.LastIndex(rest, ".")
	return section, rest[:max(at, 0)], rest[at+1:]
}

// String is a settings file, with no user in any URL.
func (s gitSettings) String() string {
	var file strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, setting := range s {
		section, subsection, name := splitKey(setting[0])
		if subsection != "" {
			section += ` "` + escape(subsection) + `"`
		}
		value := setting[1]
		if !strings.HasPrefix(value, "ssh://") {
			value = withoutUsers(value)
		}
		fmt.Fprintf(&file, "[%s]\n\t%s = \"%s\"\n", withoutUsers(section), name, escape(value))
	}
	return file.String()
}

// isPersonal accepts what git needs in any repository that a test makes.
func isPersonal(section, name string) bool {
	return slices.Contains([]string{"user.name", "user.email", "init.defaultbranch"}, section+"."+name)
}

// isInert accepts the settings that say what a repository is, and make git run nothing.
func isInert(section, name string) bool {
	return isPersonal(section, name) || slices.Contains([]string{
		"core.repositoryformatversion", "core.bare", "core.filemode", "core.symlinks", "core.ignorecase", "core.precomposeunicode", "core.autocrlf", "core.eol",
		"core.logallrefupdates", "core.sparsecheckout", "core.sparsecheckoutcone", "extensions.objectformat", "extensions.refstorage",
		"remote.url", "remote.fetch", "branch.remote", "branch.merge",
	}, section+"."+name)
}

// isHarmless accepts what git in the sandbox needs to treat files as it does outside. Signing is left out, since there is no key.
func isHarmless(section, name string) bool {
	if name == "refstorage" {
		return false // that is the person's repository's; a private git directory has its refs in files
	}
	return isInert(section, name) || section == "filter" || slices.Contains([]string{
		"core.hookspath", "core.splitindex", "index.sparse", "gc.auto", "maintenance.auto", "submodule.url", "submodule.active", "remote.promisor", "remote.partialclonefilter",
	}, section+"."+name)
}
