// Package rescue keeps copies of uncommitted files, by content and bounded in total, and gives them back.
package rescue

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"oarlock/internal/store"
)

// MaxFile is the size past which a file is not copied.
const MaxFile = 8 << 20

// Reason says when a copy was made.
type Reason string

const (
	Edited      Reason = "edited"      // after its holder changed the file
	Found       Reason = "found"       // as a held file was found, changed by no agent
	Discarded   Reason = "discarded"   // before a command threw it away
	Overwritten Reason = "overwritten" // as it was found during another agent's command
	Replaced    Reason = "replaced"    // before a restore
	Restored    Reason = "restored"    // after one
	LeftOut     Reason = "left-out"    // as a job or a task wrote it in its worktree, where no seal could hold it
)

// Copy is one version of a file.
type Copy struct {
	ID     int64       `json:"id"`
	Repo   string      `json:"repo"`
	Path   string      `json:"path"`
	Sum    store.Text  `json:"sha256"` // null if it was too large to save
	Size   int64       `json:"bytes"`
	Mode   fs.FileMode `json:"-"`
	Reason Reason      `json:"reason"`
	Agent  string      `json:"agent"` // the name of who edited, held, discarded or restored it
	Time   store.Time  `json:"time"`
}

const columns = "id, repo, path, sum, size, mode, reason, agent, time"

func (c *Copy) fields() []any {
	return []any{&c.ID, &c.Repo, &c.Path, &c.Sum, &c.Size, &c.Mode, &c.Reason, &c.Agent, &c.Time}
}

// Saved reports whether the content was kept.
func (c Copy) Saved() bool { return c.Sum != "" }

const folder = "rescue"

// File is where a saved copy's content is.
func (c Copy) File(s *store.Store) string { return s.Path(folder, string(c.Sum)) }

func sumOf(content []byte) store.Text {
	sum := sha256.Sum256(content)
	return store.Text(hex.EncodeToString(sum[:]))
}

// Draft is a copy that is not on record yet. Its content is written outside any transaction, and gets its name inside one,
// so that it cannot be pruned before its row exists.
type Draft struct {
	Copy
	store *store.Store
	temp  string
}

// draftPrefix starts the name of a draft's file.
const draftPrefix = "draft-"

// Read drafts a copy of the file at path. It is nil if no regular file can be read there.
func Read(s *store.Store, repo, path string) (*Draft, error) {
	// A pipe must not block the hook.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, nil // there is nothing to copy
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	if info.Size() > MaxFile {
		return &Draft{Copy: Copy{Repo: repo, Path: path, Size: info.Size(), Mode: info.Mode().Perm()}}, nil
	}
	content := make([]byte, info.Size())
	n, err := io.ReadFull(file, content)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) { // it may be shrinking
		return nil, err
	}
	return New(s, repo, path, content[:n], info.Mode().Perm())
}

// New drafts a copy of content that belongs at path.
func New(s *store.Store, repo, path string, content []byte, mode fs.FileMode) (*Draft, error) {
	d := &Draft{Copy: Copy{Repo: repo, Path: path, Size: int64(len(content)), Mode: mode}, store: s}
	if d.Size > MaxFile {
		return d, nil
	}
	d.Sum = sumOf(content)
	dir, err := s.Dir(folder)
	if err != nil {
		return nil, err
	}
	temp, err := os.CreateTemp(dir, draftPrefix)
	if err != nil {
		return nil, err
	}
	d.temp = temp.Name()
	_, err = temp.Write(content)
	if err = errors.Join(err, temp.Close()); err != nil {
		d.Drop()
		return nil, err
	}
	return d, nil
}

// Drop removes what is left of a draft, kept or not. It may be nil.
func (d *Draft) Drop() {
	if d != nil && d.temp != "" {
		_ = os.Remove(d.temp) // Collect finds any that stay
		d.temp = ""
	}
}

// Keep puts a draft on record, unless the path's newest copy says the same. It may be nil.
func (d *Draft) Keep(tx *store.Tx, reason Reason, agent string) error {
	if d == nil {
		return nil
	}
	if d.temp != "" {
		// Renaming over a file makes some file systems flush it, so only one that a crash cut short is replaced.
		if info, err := os.Stat(d.File(d.store)); err != nil || info.Size() != d.Size {
			if err := os.Rename(d.temp, d.File(d.store)); err != nil {
				return err
			}
			d.temp = ""
		}
	}
	d.Reason, d.Agent, d.Time = reason, agent, tx.Now
	return d.insert(tx, d.store)
}

func (c *Copy) insert(tx *store.Tx, s *store.Store) error {
	newest, err := store.One(tx, func(n *Copy) []any { return []any{&n.ID, &n.Sum, &n.Reason} },
		"SELECT id, sum, reason FROM copies WHERE path = ? ORDER BY id DESC LIMIT 1", c.Path)
	if err != nil {
		return err
	}
	if newest != nil && newest.Sum == c.Sum && (newest.Reason == c.Reason || c.Reason == Found) {
		c.ID = newest.ID
		return nil
	}
	result, err := tx.Exec("INSERT INTO copies VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", c.fields()[1:]...)
	if err != nil {
		return err
	}
	if c.ID, err = result.LastInsertId(); err != nil || c.ID%checkEvery != 0 && (c.Size < checkAbove || !c.Saved()) {
		return err
	}
	return trim(tx, s, MaxTotal, MaxCopies)
}

// List reads the copies of a file, or of all that is below a folder, newest first.
func List(s *store.Store, path string) ([]Copy, error) {
	below := filepath.Clean(path)
	if below == "/" {
		below = ""
	}
	return store.Get(s, func(tx *store.Tx) ([]Copy, error) {
		return store.All(tx, (*Copy).fields, // '0' comes after '/'
			"SELECT "+columns+" FROM copies WHERE path = ?1 OR path > ?1 || '/' AND path < ?1 || '0' ORDER BY id DESC", below)
	})
}

// SetAside moves the copies of a store that has been set aside. A new store would take them for strays, and remove them.
func SetAside(home, to string) error {
	if err := os.Rename(filepath.Join(home, folder), to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
