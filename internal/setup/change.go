package setup

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"oarlock/internal/adapter"
	"oarlock/internal/problem"
)

// Action is what happens to a file.
type Action string

const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	Removed   Action = "removed"
)

// Change is what happens to one file.
type Change struct {
	Path   string        `json:"path"`
	Action Action        `json:"action"`
	Kind   *adapter.Kind `json:"kind"` // null for git's exclude file
	What   string        `json:"what"`

	content []byte
}

// editor turns a file's content into its new content. Nil stands for no file.
type editor = func(content []byte) ([]byte, error)

const maxSettingsSize = 4 << 20

// read returns nil for a file that does not exist.
func read(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, errors.New("it is not a regular file")
	case info.Size() > maxSettingsSize:
		return nil, errors.New("it is larger than the limit of 4 MiB")
	}
	return os.ReadFile(path)
}

func plan(path string, edit editor) (Change, error) {
	change := Change{Path: path}
	old, err := read(path)
	if err == nil {
		change.content, err = edit(bytes.Clone(old))
	}
	if err != nil {
		return change, problem.New(problem.InvalidInput, "cannot change %s: %w", path, err).
			WithHint("fix the file or move it away, and run the command again; nothing was changed")
	}
	switch {
	case old == nil && change.content != nil:
		change.Action = Created
	case old != nil && change.content == nil:
		change.Action = Removed
	case bytes.Equal(old, change.content):
		change.Action = Unchanged
	default:
		change.Action = Updated
	}
	return change, nil
}

// apply replaces the file in one step. With a file go the folders below top that held nothing else.
func (c Change) apply(top string) error {
	if c.Action == Unchanged {
		return nil
	}
	path := linkTarget(c.Path)
	if c.Action == Removed {
		if err := os.Remove(path); err != nil {
			return err
		}
		// Rmdir takes neither a link nor a folder with something in it.
		for dir := filepath.Dir(c.Path); strings.HasPrefix(dir, top+"/") && syscall.Rmdir(dir) == nil; {
			dir = filepath.Dir(dir)
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil { //nolint:gosec // the umask decides, as for the user's other folders
		return err
	}
	return renameio.WriteFile(path, c.content, 0o666, renameio.WithExistingPermissions(), renameio.WithTempDir(filepath.Dir(path)))
}

// linkTarget follows a symlink, also to a file that does not exist yet, so that writing leaves the link in place.
func linkTarget(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	return adapter.Absolute(linkTarget(filepath.Dir(path)), target)
}

// excludeMark stands before each line that Init adds, so that Deinit leaves the user's own.
const excludeMark = "# added by oarlock init"

// exclude adds files to git's exclude file. One that ends without a line break still does afterwards.
func exclude(content []byte, names []string) []byte {
	text := string(content)
	for _, name := range names {
		if slices.Contains(strings.Fields(text), "/"+name) {
			continue
		}
		entry := excludeMark + "\n/" + name
		if text == "" || strings.HasSuffix(text, "\n") {
			text += entry + "\n"
		} else {
			text += "\n" + entry
		}
	}
	return []byte(text)
}

func unexclude(content []byte, names []string) []byte {
	if content == nil {
		return nil
	}
	text := string(content)
	for _, name := range names {
		entry := excludeMark + "\n/" + name
		text = strings.TrimSuffix(strings.ReplaceAll(text, entry+"\n", ""), "\n"+entry)
	}
	return []byte(text)
}
