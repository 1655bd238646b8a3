package log

import (
	"os"

	"golang.org/x/sys/unix"
)

// punchHole frees a file's first bytes.
func punchHole(f *os.File, length int64) error {
	return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, length)
}
