package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/secret"
	"oarlock/internal/text"
)

// ToCopy lists the ignored files of a checkout that match patterns, which are lines as in .gitignore.
// With nil patterns it takes those of the checkout's .worktreeinclude. The person's own instructions for agents always come along.
func ToCopy(ctx context.Context, from git.Checkout, patterns []string) ([]string, error) {
	own, err := instructions(ctx, from)
	if err != nil {
		return nil, err
	}
	files, err := ignoredMatches(ctx, from, patterns)
	return slices.Compact(slices.Sorted(slices.Values(append(files, own...)))), err
}

// instructions lists what the coding CLIs read in a checkout, and git ignores.
func instructions(ctx context.Context, from git.Checkout) (files []string, err error) {
	// An ignored folder is listed by its name alone, so a dependency's files are passed over.
	ignored, err := from.List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, file := range ignored {
		if slices.Contains([]string{"CLAUDE.local.md", "CLAUDE.md", "AGENTS.override.md", "AGENTS.md", "GEMINI.md", "QWEN.md"}, filepath.Base(file)) {
			files = append(files, file)
		}
	}
	// Claude Code finds it through the git directory, which in a contained tree is another.
	const permissions = ".claude/settings.local.json"
	if _, missing := os.Stat(filepath.Join(from.Root, permissions)); missing == nil {
		files = append(files, permissions)
	}
	return files, err
}

func ignoredMatches(ctx context.Context, from git.Checkout, patterns []string) ([]string, error) {
	if patterns == nil {
		var err error
		if patterns, err = included(from.Root); err != nil {
			return nil, err
		}
	}
	matches, err := matching(ctx, from, patterns)
	if err != nil || len(matches) == 0 {
		return nil, err
	}
	// check-ignore refuses literal pathspecs; behind "./" no name reads as magic.
	check := from.Command(ctx, "--no-literal-pathspecs", "check-ignore", "-z", "--stdin")
	check.Stdin = strings.NewReader("./" + strings.Join(matches, "\x00./") + "\x00")
	ignored, err := check.Text()
	if err != nil && !git.Exited(err, 1) {
		return nil, err
	}
	var files []string
	for file := range strings.SplitSeq(ignored, "\x00") {
		if file != "" {
			files = append(files, strings.TrimPrefix(file, "./"))
		}
	}
	return files, nil
}

// matching lists the files that git does not track and that match the patterns.
func matching(ctx context.Context, from git.Checkout, patterns []string) ([]string, error) {
	if len(patterns) == 0 {
		return nil, nil
	}
	args := []string{"ls-files", "-z", "--others", "--ignored"}
	for _, pattern := range patterns {
		args = append(args, "--exclude="+strings.TrimPrefix(pattern, "./"))
	}
	return from.List(ctx, args...)
}

func included(root string) ([]string, error) {
	file, err := os.Open(filepath.Join(root, ".worktreeinclude"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := text.Read(file, file.Name(), 1<<20)
	return includePatterns(string(content)), err
}

func includePatterns(content string) (patterns []string) {
	for line := range strings.Lines(content) {
		line = strings.TrimSpace(line)
		if line != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, line)
		}
	}
	return patterns
}

// Copy copies files from a folder into the tree, with their modes, and keeps them out of every seal.
// It replaces nothing but an earlier copy.
func (t *Tree) Copy(from string, files []string) error {
	if len(files) == 0 {
		return nil
	}
	// Through a Root, a link that an agent left cannot lead the copy out of the tree.
	root, err := os.OpenRoot(t.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, err := root.Lstat(file)
		return err == nil && !t.isCopied(file)
	})
	before := len(t.Copied)
	t.Copied = slices.Compact(slices.Sorted(slices.Values(append(t.Copied, files...))))
	if len(t.Copied) != before {
		if err := t.save(); err != nil {
			return err
		}
	}
	// A link stays one if it leads to something in the tree, as those in node_modules do. Any other is followed.
	for _, file := range files {
		if err := copyLinkOrFile(root, filepath.Join(from, file), file); err != nil {
			return fmt.Errorf("copy %s into the worktree: %w", file, err)
		}
	}
	for _, file := range files {
		if _, astray := root.Stat(file); astray == nil {
			continue
		}
		if err := errors.Join(root.RemoveAll(file), copyFile(root, filepath.Join(from, file), file)); err != nil {
			return fmt.Errorf("copy %s into the worktree: %w", file, err)
		}
	}
	return errors.Join(t.redirectCopies(root, from, files), t.notePlaced(files), t.rememberSecrets(root, files))
}

func (t *Tree) isCopied(path string) bool {
	_, found := slices.BinarySearch(t.Copied, path)
	return found
}

func copyLinkOrFile(root *os.Root, source, name string) error {
	target, notALink := os.Readlink(source)
	if notALink != nil {
		return copyFile(root, source, name)
	}
	return errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.RemoveAll(name), root.Symlink(target, name))
}

func copyFile(root *os.Root, source, name string) error {
	info, err := os.Stat(source)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil // gone since it was listed, a dangling link, a socket or a nested repository
	}
	if err != nil {
		return err
	}
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.RemoveAll(name)); err != nil {
		return err
	}
	out, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Chmod(info.Mode().Perm()), out.Close())
}

// ToCopyFromFolder is ToCopy for a folder that is given as the work tree of a bare repository. Unless it is a
// checkout itself, any of its files may match. With nil patterns it takes those of the commit's .worktreeinclude.
func ToCopyFromFolder(ctx context.Context, folder git.Checkout, commit string, patterns []string) ([]string, error) {
	if patterns == nil {
		// A commit without the file has no patterns.
		content, _ := folder.Run(ctx, "cat-file", "blob", commit+":.worktreeinclude")
		patterns = includePatterns(strings.TrimPrefix(content, "\ufeff"))
	}
	if checkout, ok := git.At(folder.Root); ok && patterns != nil {
		return ToCopy(ctx, checkout, patterns)
	}
	return matching(ctx, folder, patterns)
}

// rememberSecrets lets a pack mask what the copied files hold now, whatever becomes of them and of their originals.
func (t *Tree) rememberSecrets(root *os.Root, files []string) error {
	secrets, err := secret.InFiles(root.FS(), files)
	if err != nil {
		return fmt.Errorf("read the files that were copied into the worktree: %w", err)
	}
	return secret.Remember(t.store, t.Repo, secrets)
}
