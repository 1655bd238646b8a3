package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"oarlock/internal/proc"
)

// Tx is one transaction. It never spans a subprocess or a wait, and never nests in another.
type Tx struct {
	*sql.Tx
	// Now is the time of everything that the transaction records.
	Now Time

	emitted  []Event
	aborted  error
	prepared map[string]*sql.Stmt // nil for a statement that has run once
}

// AfterCommit, if set, is given each transaction's events once they are committed and no lock is held.
// A program sets it once, as it starts.
var AfterCommit func(*Store, []Event)

// maxWAL is the size past which a writer empties the WAL. SQLite's own checkpoints never reset it
// when every process opens the store anew, and then each one replays all of it.
const maxWAL = 256 << 10

// Write runs change in a write transaction, and commits unless it returns an error.
// After a full disk, change runs again in a new transaction: see WithRoom.
func (s *Store) Write(change func(*Tx) error) error {
	var events []Event
	err := s.WithRoom(func() error {
		return s.explain(s.write(func(tx *Tx) error {
			defer func() { events = tx.emitted }()
			return change(tx)
		}))
	})
	if err == nil && len(events) > 0 && AfterCommit != nil {
		AfterCommit(s, events)
	}
	return err
}

func (s *Store) write(change func(*Tx) error) error {
	ctx := context.Background()
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()

	// Writers queue in the kernel, which wakes the next at once. SQLite would have them sleep and retry.
	deadline := cmp.Or(s.Deadline, time.Now().Add(s.Patience))
	waiting, cancel := context.WithDeadlineCause(ctx, deadline, ErrBusy)
	defer cancel()
	lock, err := proc.WaitLock(waiting, s.Path("write.lock"))
	if err != nil {
		return err
	}
	defer lock.Unlock()

	setBusyTimeout(conn, time.Until(deadline))
	defer setBusyTimeout(conn, busyTimeout)
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := finish(tx, change); err != nil {
		return err
	}
	if wal, err := os.Stat(File(s.Home) + "-wal"); err == nil && wal.Size() > maxWAL {
		// A reader may be in the way. Then the next writer tries again, and waits a little once the WAL is large.
		setBusyTimeout(conn, min(time.Duration(wal.Size()/(4*maxWAL))*10*time.Millisecond, 100*time.Millisecond))
		_, _ = conn.ExecContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)")
	}
	return nil
}

func setBusyTimeout(conn *sql.Conn, d time.Duration) {
	_, _ = conn.ExecContext(context.Background(), fmt.Sprintf("PRAGMA busy_timeout=%d", d.Milliseconds()))
}

// Read runs look on one snapshot of the store. It waits for no writer.
func (s *Store) Read(look func(*Tx) error) error {
	tx, err := s.db.BeginTx(context.Background(), &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return s.explain(err)
	}
	return s.explain(finish(tx, look))
}

func finish(tx *sql.Tx, work func(*Tx) error) error {
	defer func() { _ = tx.Rollback() }()
	if err := work(&Tx{Tx: tx, Now: Now(), prepared: map[string]*sql.Stmt{}}); err != nil {
		return err
	}
	return tx.Commit()
}

// Get is Read for one value.
func Get[T any](s *Store, look func(*Tx) (T, error)) (value T, err error) {
	err = s.Read(func(tx *Tx) error {
		value, err = look(tx)
		return err
	})
	return value, err
}

// Exec runs a statement. A full or failing disk can make SQLite roll back by itself, after which it would commit
// each later statement alone, so those are refused.
func (tx *Tx) Exec(query string, args ...any) (result sql.Result, err error) {
	if tx.aborted != nil {
		return nil, tx.aborted
	}
	if stmt := tx.repeated(query); stmt != nil {
		result, err = stmt.Exec(args...)
	} else {
		result, err = tx.Tx.Exec(query, args...)
	}
	if code := sqliteCode(err); code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR {
		tx.aborted = err
	}
	return result, err
}

// repeated gives a statement that the transaction has run before, so that a loop over many rows parses it only twice.
// The transaction's end closes it.
func (tx *Tx) repeated(query string) *sql.Stmt {
	stmt, seen := tx.prepared[query]
	if seen && stmt == nil {
		stmt, _ = tx.Prepare(query) // running the query reports what is wrong with it
	}
	tx.prepared[query] = stmt
	return stmt
}

// Do runs a statement whose result does not matter.
func (tx *Tx) Do(query string, args ...any) error {
	_, err := tx.Exec(query, args...)
	return err
}

// Change runs a statement and reports whether it changed a row.
func (tx *Tx) Change(query string, args ...any) (bool, error) {
	result, err := tx.Exec(query, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// All returns a query's rows, never nil. fields lists where in a T each column goes.
func All[T any](tx *Tx, fields func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// One returns a query's first row, or nil.
func One[T any](tx *Tx, fields func(*T) []any, query string, args ...any) (*T, error) {
	var row T
	var err error
	if stmt := tx.repeated(query); stmt != nil {
		err = stmt.QueryRow(args...).Scan(fields(&row)...)
	} else {
		err = tx.QueryRow(query, args...).Scan(fields(&row)...)
	}
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &row, nil
}

// Column returns the values of a query with one column.
func Column[T any](tx *Tx, query string, args ...any) ([]T, error) {
	return All(tx, func(value *T) []any { return []any{value} }, query, args...)
}

// ReadColumn is Column in a transaction of its own.
func ReadColumn[T any](s *Store, query string, args ...any) ([]T, error) {
	return Get(s, func(tx *Tx) ([]T, error) { return Column[T](tx, query, args...) })
}
