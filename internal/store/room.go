package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"oarlock/internal/problem"
	"oarlock/internal/text"
)

// Pressure is why room is wanted.
type Pressure int

const (
	LowSpace Pressure = iota // work is about to start; an error says that space is still low
	FullDisk                 // a write has failed
)

// Collector runs gc, which lies above every layer that can meet a full disk. A program sets it before it opens
// a store. A hook leaves it unset, since it has no time to collect.
var Collector func(*Store, Pressure) error

// The reserve is a few files that hold space for the writes that end a shortage. It is in pieces, since
// whatever filled the disk may take the first before SQLite does.
const (
	reservePieces = 4
	pieceSize     = 512 << 10
	// ReserveSize is the whole reserve.
	ReserveSize = text.Size(reservePieces * pieceSize)
)

// IsFull reports whether err comes from a full disk or quota.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// FreeSpace is what this user can still write on the disk that holds path. Without inodes that is nothing.
func FreeSpace(path string) (text.Size, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(path, &disk); err != nil {
		return 0, &os.PathError{Op: "statfs", Path: path, Err: err}
	}
	if disk.Files > 0 && disk.Ffree == 0 {
		return 0, nil
	}
	return text.Size(disk.Bavail) * text.Size(disk.Bsize), nil
}

// nearlyFull tells a full disk from a broken one, since SQLite calls both an I/O error.
func (s *Store) nearlyFull() bool {
	free, err := FreeSpace(s.Home)
	return err == nil && free < pieceSize
}

// MakeRoom lets gc run, in a program that has it.
func (s *Store) MakeRoom(why Pressure) error {
	if Collector == nil || s.collecting {
		return nil
	}
	return Collector(s, why)
}

// WithRoom runs work, which must be safe to repeat. If that meets a full disk, gc runs once and work is tried
// once more. A second failure is the problem DiskPressure, for which no enclosing call tries again.
func (s *Store) WithRoom(work func() error) error {
	if s.collecting {
		return s.WithReserve(work)
	}
	newlyFull := func(err error) bool { return IsFull(err) && !problem.Is(err, problem.DiskPressure) }
	err := work()
	if newlyFull(err) && Collector != nil {
		_ = s.MakeRoom(FullDisk) // the second try shows whether it has helped
		err = work()
	}
	if !newlyFull(err) {
		return err
	}
	return problem.New(problem.DiskPressure, "the disk is full: %w", err).
		WithHint("make room and try again; see what oarlock could remove with: oarlock gc --dry-run")
}

// WithReserve runs work, and spends the reserve on it if the disk is full. It is for a write that is small and
// must not be lost.
func (s *Store) WithReserve(work func() error) error {
	err := work()
	for piece := 0; piece < reservePieces && IsFull(err); piece++ {
		if os.Remove(s.reservePiece(piece)) == nil {
			err = work()
		}
	}
	return err
}

// ForCollecting is the store as gc uses it: a full disk spends the reserve, and starts no other gc.
func (s *Store) ForCollecting() *Store {
	view := *s
	view.collecting = true
	return &view
}

func (s *Store) reservePiece(n int) string { return s.Path(fmt.Sprintf("reserve.%d", n)) }

// FillReserve puts back what was spent, as far as the disk has room to spare, and reports whether the reserve is whole.
func (s *Store) FillReserve() bool {
	for piece := range reservePieces {
		path := s.reservePiece(piece)
		if info, err := os.Lstat(path); err == nil && info.Size() == pieceSize {
			continue
		}
		if free, err := FreeSpace(s.Home); err != nil || free < ReserveSize {
			return false
		}
		filler := make([]byte, pieceSize)
		_, _ = rand.Read(filler) // a file system that compresses would hold nothing for zeros
		_ = os.Remove(path)      // it may be a link
		if os.WriteFile(path, filler, 0o600) != nil {
			return false
		}
	}
	return true
}
