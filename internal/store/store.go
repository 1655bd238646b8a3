// Package store is the one SQLite database: its transactions, migrations, events and owned resources.
// Each layer keeps its own SQL beside its rules.
package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"oarlock/internal/problem"
	"oarlock/internal/realpath"
)

// Store is the database and the folder that it is in. It is safe for concurrent use.
//
// A command exits without closing it. Closing would checkpoint and unlink the WAL, which doubles
// the time of a hook; Write keeps the WAL small instead.
type Store struct {
	Home string
	// Patience is how long Write waits for other writers before it returns ErrBusy.
	Patience time.Duration
	// Deadline, if set, takes the place of Patience, so that several writes can share one wait.
	Deadline time.Time

	db         *sql.DB
	collecting bool // see ForCollecting
}

// The problems of the store itself.
const (
	Corrupt problem.Code = "store_corrupt"
	TooNew  problem.Code = "store_too_new"
)

// ErrBusy reports that another process kept the store locked for all of Patience.
var ErrBusy = errors.New("the store stayed busy")

// busyTimeout is how long SQLite itself waits for a lock.
const busyTimeout = 10 * time.Second

// DefaultHome is where state lives, by the environment.
func DefaultHome() (string, error) {
	if home := os.Getenv("OARLOCK_HOME"); home != "" {
		return filepath.Abs(home)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "oarlock"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", problem.New(problem.Usage, "there is no folder for oarlock's state: %w", err).WithHint("set OARLOCK_HOME")
	}
	return filepath.Join(home, ".local", "state", "oarlock"), nil
}

// File is the database in home.
func File(home string) string { return filepath.Join(home, "oarlock.db") }

// Open opens the store in home, creating or migrating it first if need be.
func Open(home string) (*Store, error) { return open(home, migrationFiles) }

func open(home string, source fs.FS) (*Store, error) {
	if err := os.MkdirAll(home, 0o700); err != nil {
		return nil, fmt.Errorf("create oarlock's home: %w", err)
	}
	// Paths under the home are compared with real paths.
	home, err := realpath.Of(home)
	if err != nil {
		return nil, err
	}
	dsn := url.URL{Scheme: "file", Path: File(home), RawQuery: fmt.Sprintf(
		"_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(NORMAL)&_pragma=foreign_keys(on)&_pragma=wal_autocheckpoint(0)",
		busyTimeout.Milliseconds())}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	s := &Store{Home: home, Patience: 5 * time.Minute, db: db}
	first := func() error { return s.explain(s.migrate(source)) }
	// Even a read needs room, for the index of the WAL, and a program that has gc must get that far.
	err = first()
	if IsFull(err) && Collector != nil {
		err = s.WithReserve(first)
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return s, nil
}

// Close is for a process that continues without the store.
func (s *Store) Close() error { return s.db.Close() }

// Path is a path under the home.
func (s *Store) Path(elem ...string) string {
	return filepath.Join(append([]string{s.Home}, elem...)...)
}

// Dir is Path for a folder, which it creates.
func (s *Store) Dir(elem ...string) (string, error) {
	dir := s.Path(elem...)
	return dir, os.MkdirAll(dir, 0o700)
}

// sqliteCode is SQLite's primary result code in err, or 0.
func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

// explain turns the failures of SQLite that callers act on into errors that they can match.
func (s *Store) explain(err error) error {
	switch code := sqliteCode(err); {
	case code == sqlite3.SQLITE_READONLY || errors.Is(err, syscall.EROFS):
		return problem.New(problem.Failed, "the store in %s cannot be written from here: %w", s.Home, err).
			WithHint("in Claude Code's sandbox, run the command alone, with no pipe or &&; in Codex's, call the oarlock MCP tool of the same name")
	case code == sqlite3.SQLITE_BUSY:
		return fmt.Errorf("%w: %w", ErrBusy, err)
	case code == sqlite3.SQLITE_FULL, (code == sqlite3.SQLITE_IOERR || code == sqlite3.SQLITE_CANTOPEN) && s.nearlyFull():
		return fmt.Errorf("%w: %w", syscall.ENOSPC, err)
	case code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB:
		return s.corrupt(err)
	}
	return err
}
