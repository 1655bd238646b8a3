package store

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"oarlock/internal/problem"
	"oarlock/internal/proc"
)

// The Nth file takes a store to user_version N. A released file never changes, and a new one only
// adds, so that a shim started before an upgrade can still record its job's end.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// Version is the store's format.
func (s *Store) Version() (version int, err error) {
	err = s.db.QueryRow("PRAGMA user_version").Scan(&version)
	return version, err
}

func (s *Store) migrate(source fs.FS) error {
	steps, err := fs.ReadDir(source, "migrations")
	if err != nil {
		return err
	}
	if version, err := s.Version(); err != nil || version == len(steps) {
		return err
	}
	lock, err := proc.WaitLock(context.Background(), s.Path("migrate.lock"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	version, err := s.Version() // whoever had the lock may have done the work
	switch {
	case err != nil || version == len(steps):
		return err
	case version > len(steps):
		return problem.New(TooNew, "the store %s has format %d, from a newer oarlock; this one reads up to %d",
			File(s.Home), version, len(steps)).WithHint("upgrade oarlock; the store is untouched")
	case version == 0:
		err = s.create()
	default:
		err = s.backUp(version)
	}
	if err != nil {
		return err
	}
	defer s.FillReserve()
	return s.write(func(tx *Tx) error { // gc could not read a store of another format
		for _, step := range steps[version:] {
			statements, err := fs.ReadFile(source, "migrations/"+step.Name())
			if err == nil {
				err = tx.Do(string(statements))
			}
			if err != nil {
				return fmt.Errorf("migration %s: %w", step.Name(), err)
			}
		}
		return tx.Do(fmt.Sprintf("PRAGMA user_version=%d", len(steps)))
	})
}

func (s *Store) create() error {
	// The folder may have been made for us, and prompts and logs are private.
	if err := os.Chmod(s.Home, 0o700); err != nil {
		return err
	}
	// Changing the journal mode fails at once, whatever the busy timeout, while a newcomer reads the version.
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(time.Millisecond) {
		_, err := s.db.Exec("PRAGMA journal_mode=WAL")
		if sqliteCode(err) != sqlite3.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

func (s *Store) backUp(version int) error {
	backup := fmt.Sprintf("%s.v%d.backup", File(s.Home), version)
	partial := backup + ".partial"
	_ = os.Remove(partial)
	if _, err := s.db.Exec("VACUUM INTO ?", partial); err != nil {
		_ = os.Remove(partial)
		return fmt.Errorf("back up the store before its migration: %w", err)
	}
	return os.Rename(partial, backup)
}
