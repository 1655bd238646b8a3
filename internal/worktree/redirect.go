package worktree

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"oarlock/internal/git"
)

// What a tree is handed may name the sources in a checkout: a search path, a copied virtual environment, an editable
// install. Its checks would then test the person's files. This file has each of them name the tree's own.

// otherCheckouts lists the repository's work trees but this one, each before any that holds it.
func (t *Tree) otherCheckouts() (roots []string) {
	if main, ok := git.At(git.Folder(t.Repo)); ok {
		roots = append(roots, main.Root)
	}
	pointers, _ := fs.Glob(os.DirFS(t.Repo), "worktrees/*/gitdir") // the pattern is valid
	for _, pointer := range pointers {
		target, _ := os.ReadFile(filepath.Join(t.Repo, pointer))
		if root := filepath.Dir(strings.TrimSpace(string(target))); filepath.IsAbs(root) && root != t.Root {
			roots = append(roots, root)
		}
	}
	slices.SortFunc(roots, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return roots
}

// counterpart is the tree's own version of a path in one of the checkouts, or "" if it has none.
func (t *Tree) counterpart(path string, checkouts []string) string {
	at := slices.IndexFunc(checkouts, func(root string) bool { return isWithin(root, path) })
	if at < 0 || isWithin(t.Root, path) || isWithin(t.Repo, path) {
		return ""
	}
	own := t.Root + strings.TrimPrefix(path, checkouts[at])
	if _, err := os.Lstat(own); err != nil {
		return ""
	}
	return own
}

// Redirect gives the variables that a launch in the tree needs in place of those in env.
func (t *Tree) Redirect(env []string) (redirected []string, err error) {
	checkouts, values := t.otherCheckouts(), map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if !locatesSources(name) {
			continue
		}
		paths := filepath.SplitList(value)
		for i, path := range paths {
			if real, err := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) {
				paths[i] = cmp.Or(t.counterpart(real, checkouts), path)
			}
		}
		values[name] = strings.Join(paths, string(filepath.ListSeparator))
		if values[name] != value {
			redirected = append(redirected, name+"="+values[name])
		}
	}
	if len(checkouts) == 0 || values["VIRTUAL_ENV"] == "" && t.findPackageFiles("pyproject.toml", "setup.py") == nil {
		return redirected, nil
	}
	folder := filepath.Join(t.GitDir, "oarlock-python")
	folders, _ := json.Marshal(append([]string{t.Root}, checkouts...)) // Python reads a list of strings as JSON does
	err = errors.Join(os.MkdirAll(folder, 0o777),
		os.WriteFile(filepath.Join(folder, "sitecustomize.py"), fmt.Appendf(nil, "FOLDERS = %s\n%s", folders, siteCustomize), 0o666))
	// A job that was started from another worktree has that one's folder.
	paths := slices.DeleteFunc(filepath.SplitList(values["PYTHONPATH"]), func(path string) bool { return filepath.Base(path) == filepath.Base(folder) })
	return append(redirected, "PYTHONPATH="+strings.Join(append([]string{folder}, paths...), string(filepath.ListSeparator))), err
}

//go:embed sitecustomize.py
var siteCustomize string

// locatesSources reports a variable by which a tool finds code. Any other that names the checkout may mean just that.
func locatesSources(name string) bool {
	return strings.HasSuffix(name, "PATH") || strings.HasSuffix(name, "LIB") || slices.Contains([]string{
		"VIRTUAL_ENV", "UV_PROJECT", "UV_PROJECT_ENVIRONMENT", "PIPENV_PIPFILE", "GOWORK", "BUNDLE_GEMFILE", "MIX_EXS", "COMPOSER", "COMPOSE_FILE",
		"TS_NODE_PROJECT", "JULIA_PROJECT", "MAKEFILES",
	}, name)
}

// findPackageFiles lists what has one of the names at the tree's top, or one or two folders down, where packages lie.
func (t *Tree) findPackageFiles(names ...string) (found []string) {
	const depth = 2
	_ = fs.WalkDir(os.DirFS(t.Root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains(names, entry.Name()) {
			found = append(found, path)
		}
		if err == nil && entry.IsDir() && (strings.Count(path, "/") >= depth || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		return nil
	})
	return found
}

// redirectCopies rewrites the paths in copied text files, such as a script's first line or a build folder's settings.
func (t *Tree) redirectCopies(root *os.Root, from string, files []string) error {
	const mostBytes = 1 << 20
	inCheckout := regexp.MustCompile(regexp.QuoteMeta(from) + `[^\s"'` + "`" + `:;,)\]}]*`)
	for _, file := range files {
		if info, err := root.Lstat(file); err != nil || !info.Mode().IsRegular() || info.Size() > mostBytes || info.Mode()&0o200 == 0 {
			continue
		}
		content, err := root.ReadFile(file)
		if err != nil || !bytes.Contains(content, []byte(from)) || bytes.IndexByte(content, 0) >= 0 {
			continue
		}
		redirected := inCheckout.ReplaceAllStringFunc(string(content), func(path string) string { return cmp.Or(t.counterpart(path, []string{from}), path) })
		if redirected != string(content) {
			if err := root.WriteFile(file, []byte(redirected), 0); err != nil {
				return err
			}
		}
	}
	return nil
}

// LinkToSources finds a node_modules that is a link to a checkout's, whose workspace packages are links to that checkout's
// sources. It gives the link and one such source, or "".
func (t *Tree) LinkToSources() (link, source string) {
	checkouts := t.otherCheckouts()
	for _, link := range t.findPackageFiles("node_modules") {
		modules, err := filepath.EvalSymlinks(filepath.Join(t.Root, link))
		if err != nil || isWithin(t.Root, modules) {
			continue
		}
		plain, _ := fs.Glob(os.DirFS(modules), "*")
		scoped, _ := fs.Glob(os.DirFS(modules), "@*/*")
		for _, name := range append(plain, scoped...) {
			source, _ := filepath.EvalSymlinks(filepath.Join(modules, name))
			if !strings.Contains(source, "/node_modules/") && t.counterpart(source, checkouts) != "" {
				return link, source
			}
		}
	}
	return "", ""
}
