package rescue

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// EventRestored is about whoever restored a file.
const EventRestored store.EventType = "rescue.restored"

// Restoration is a restore, planned or done.
type Restoration struct {
	Copy     Copy  `json:"restored"`
	Replaced *Copy `json:"replaced"` // null if there was no file, or it was left as it is
	Changed  bool  `json:"changed"`
}

// Choose picks the copy of a file to restore: the one with that id or, for 0, the newest that differs from the file.
// Straight after a restore it picks the same again, so that repeating the command changes nothing.
func Choose(s *store.Store, path string, id int64) (Copy, error) {
	copies, err := List(s, path)
	if err != nil {
		return Copy{}, err
	}
	list := "see them with: " + text.Shell("oarlock", "rescue", path)
	switch {
	case len(copies) == 0:
		return Copy{}, problem.New(problem.InvalidInput, "there is no rescue copy of %s", path).
			WithHint("see which files have one with: oarlock rescue .")
	case !slices.ContainsFunc(copies, func(c Copy) bool { return c.Path == path }):
		return Copy{}, problem.New(problem.InvalidInput, "%s is a folder, and files are restored one by one", path).WithHint("%s", list)
	}
	copies = slices.DeleteFunc(copies, func(c Copy) bool { return c.Path != path })
	at := slices.IndexFunc(copies, func(c Copy) bool { return c.ID == id })
	if id == 0 {
		present := Present(path)
		at = max(0, slices.IndexFunc(copies, func(c Copy) bool {
			return c.Reason != Replaced && c.Reason != Overwritten && c.Reason != LeftOut && (c.Sum != present || !c.Saved() || c.Reason == Restored)
		}))
	}
	switch {
	case at < 0:
		return Copy{}, problem.New(problem.InvalidInput, "%s has no copy %d", path, id).WithHint("%s", list)
	case !copies[at].Saved():
		return Copy{}, problem.New(problem.Failed, "copy %d of %s was not saved: it had %s, and the limit is %s",
			copies[at].ID, path, text.Size(copies[at].Size), text.Size(MaxFile)).WithHint("choose another with --copy ID; %s", list)
	}
	return copies[at], nil
}

// Present is the sum of the file at path, or "" if it could have no copy.
func Present(path string) store.Text {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() > MaxFile {
		return ""
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return sumOf(content)
}

// Restore writes a copy back to its path. What is there is first saved and synced, and if that cannot be, it stays.
func Restore(s *store.Store, c Copy, by store.Subject) (Restoration, error) {
	r := Restoration{Copy: c}
	if Present(c.Path) == c.Sum {
		return r, nil
	}
	content, err := os.ReadFile(c.File(s))
	if err != nil || sumOf(content) != c.Sum {
		return r, problem.New(problem.Failed, "copy %d of %s is missing or damaged", c.ID, c.Path).WithHint("choose another with --copy ID")
	}
	if r.Replaced, err = saveReplaced(s, c.Repo, c.Path, by.Name); err != nil {
		return r, err
	}
	if err := os.MkdirAll(filepath.Dir(c.Path), 0o777); err != nil {
		return r, err
	}
	if err := renameio.WriteFile(c.Path, content, c.Mode, renameio.WithTempDir(filepath.Dir(c.Path))); err != nil {
		return r, err
	}
	r.Changed = true
	restored, err := New(s, c.Repo, c.Path, content, c.Mode)
	if err != nil {
		return r, err
	}
	defer restored.Drop()
	return r, s.Write(func(tx *store.Tx) error {
		return errors.Join(restored.Keep(tx, Restored, by.Name), tx.Emit(EventRestored, by, store.Data{"path": c.Path, "copy": c.ID}))
	})
}

func saveReplaced(s *store.Store, repo, path, by string) (*Copy, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	d, err := Read(s, repo, path)
	if err != nil {
		return nil, err
	}
	defer d.Drop()
	if d == nil || !d.Saved() {
		return nil, problem.New(problem.Failed, "what is at %s now cannot be saved first: only a readable file of up to %s can", path, text.Size(MaxFile)).
			WithHint("move it away, and restore again")
	}
	if err := s.Write(func(tx *store.Tx) error { return d.Keep(tx, Replaced, by) }); err != nil {
		return nil, err
	}
	file, err := os.Open(d.File(s))
	if err != nil {
		return nil, err
	}
	return &d.Copy, errors.Join(file.Sync(), file.Close())
}
