package log

import (
	"os"

	"golang.org/x/sys/unix"
)

// punchHole frees a file's first bytes. fpunchhole_t lies as the start of fstore_t does: two words, an offset and a length.
func punchHole(f *os.File, length int64) error {
	return unix.FcntlFstore(f.Fd(), unix.F_PUNCHHOLE, &unix.Fstore_t{Length: length})
}
