package claim

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"oarlock/internal/agent"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/realpath"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Form is how a path is read. The store relies on File sorting before the others.
type Form string

const (
	File   Form = "file"
	Folder Form = "folder"
	Glob   Form = "glob"
)

// Target is something that can be claimed, by its real path.
type Target struct {
	Repo, Root string // as in git.Checkout
	Path       string // from Root; "." for all of it
	Form       Form

	key string // Path, in lower case where the file system ignores case
}

// String is the path as it is shown: a folder ends in a slash.
func (t Target) String() string {
	if t.Form == Folder {
		return t.Path + "/"
	}
	return t.Path
}

// Absolute is the path from the top of the file system.
func (t Target) Absolute() string { return filepath.Join(t.Root, t.Path) }

// maxPath is the longest path that a system will open.
const maxPath = 4096

// Locate finds the file that a write to path would change. It is false outside any checkout, and inside .git.
func Locate(path string) (Target, bool) {
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return Target{}, false
		}
		path = dir + "/" + path
	}
	real := realPath(path)
	if len(real) > maxPath {
		return Target{}, false
	}
	checkout, ok := checkoutOf(real)
	blind := ok && ignoresCase(checkout.Root)
	if blind {
		real = realpath.Spelling(real)
		checkout, ok = checkoutOf(real)
	}
	if !ok {
		return Target{}, false
	}
	t := Target{Repo: checkout.Repo, Root: checkout.Root, Form: File}
	t.Path, _ = filepath.Rel(checkout.Root, real) // both are absolute
	t.key = t.Path
	if blind {
		t.key = strings.ToLower(t.Path)
	}
	return t, !within(t.key, ".git")
}

// Real gives an absolute path the spelling that claims have.
func Real(path string) string {
	if t, ok := Locate(path); ok {
		return t.Absolute()
	}
	return realPath(path)
}

// LocateAll is Locate for the files of an edit. It leaves out what cannot be claimed.
func LocateAll(paths []string) []Target {
	var targets []Target
	for _, path := range paths {
		if t, ok := Locate(path); ok && t.Path != "." {
			targets = append(targets, t)
		}
	}
	return targets
}

// Parse reads a file, folder or glob as someone typed it.
func Parse(arg string) (Target, error) {
	if arg == "" || strings.ContainsRune(arg, 0) {
		return Target{}, problem.New(problem.InvalidInput, "%q is not a path", arg).WithHint("give a file, a folder or a glob")
	}
	literal, pattern := splitGlob(arg)
	t, ok := Locate(literal)
	if !ok && t.Root != "" {
		return t, problem.New(problem.InvalidInput, "%s is git's own", text.Cap(arg, 200)).WithHint("nothing inside .git is claimed")
	}
	if !ok {
		return t, problem.New(problem.InvalidInput, "%s is not in a git checkout", text.Cap(arg, 200)).
			WithHint("such a path needs no claim")
	}
	if pattern == "" {
		if info, err := os.Stat(t.Absolute()); err == nil && info.IsDir() || err != nil && strings.HasSuffix(arg, "/") {
			t.Form = Folder
		}
		return t, nil
	}
	if !doublestar.ValidatePattern(pattern) || slices.Contains(strings.Split(pattern, "/"), "..") {
		return t, problem.New(problem.InvalidInput, "%s is not a valid glob", text.Cap(arg, 200)).
			WithHint("close each [ and {, and put any .. before the first wildcard")
	}
	t.Form, t.Path = Glob, filepath.Join(escape(t.Path), pattern)
	t.key = t.Path
	if ignoresCase(t.Root) {
		t.key = strings.ToLower(t.Path)
	}
	return t, nil
}

// splitGlob cuts arg before its first element with a wildcard. Brackets that start a name, as in
// app/[id]/page.tsx, are no wildcard, and neither is anything in a name that exists.
func splitGlob(arg string) (literal, pattern string) {
	elements := strings.Split(arg, "/")
	for i, element := range elements {
		bracketed := strings.HasPrefix(element, "[") && !strings.ContainsAny(element, "*?{")
		if !strings.ContainsAny(element, "*?[{") || bracketed {
			continue
		}
		if _, err := os.Lstat(strings.Join(elements[:i+1], "/")); err != nil {
			return strings.Join(append(elements[:i:i], "."), "/"), strings.Join(elements[i:], "/")
		}
	}
	return arg, ""
}

func escape(literal string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace(literal)
}

// realPath resolves an absolute path as the kernel would, also where its end or a link's target does not exist yet.
func realPath(path string) string {
	const maxLinks = 40
	real, rest := "/", strings.Split(path, "/")
	for links := 0; len(rest) > 0 && len(real) <= maxPath; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		if len(next) <= len(real) { // ".", ".." or a doubled slash
			real = next
			continue
		}
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			real = next
			continue
		}
		links++
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real
}

func checkoutOf(real string) (git.Checkout, bool) {
	for dir := real; ; dir = filepath.Dir(dir) {
		if checkout, ok := git.At(dir); ok || dir == "/" {
			return checkout, ok
		}
	}
}

func ignoresCase(root string) bool {
	other, err := os.Lstat(filepath.Join(root, ".GIT"))
	if err != nil {
		return false
	}
	own, err := os.Lstat(filepath.Join(root, ".git"))
	return err == nil && os.SameFile(own, other)
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	return dir == "." || path == dir || strings.HasPrefix(path, dir+"/")
}

// Covers reports whether the file or folder other lies wholly in t, whichever work trees they are in.
func (t Target) Covers(other Target) bool {
	if t.Form != Glob {
		return within(other.key, t.key) || other.Form == Glob && within(other.key, escape(t.key))
	}
	if other.Form == Glob {
		return t.key == other.key
	}
	return doublestar.MatchUnvalidated(t.key, other.key)
}

func (t Target) pattern() string {
	if t.Form == Glob {
		return t.key
	}
	return filepath.Join(escape(t.key), "**")
}

func overlaps(a, b Target) bool {
	if a.Covers(b) || b.Covers(a) {
		return true
	}
	if a.Form == File || b.Form == File || a.Form != Glob && b.Form != Glob {
		return false
	}
	return plan.Overlap(a.pattern(), b.pattern())
}

// Creates reports that a file was not there when the agent's edit of it began. It must be asked before AfterEdit.
func Creates(s *store.Store, by agent.Agent, file Target) (bool, error) {
	claims, err := store.Get(s, func(tx *store.Tx) ([]Claim, error) {
		return selectAll(tx, sameRow, Claim{Target: file, Agent: by.UUID}.row()...)
	})
	return len(claims) > 0 && claims[0].sum == noFile && exists(file), err
}
