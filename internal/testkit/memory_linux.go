//go:build !e2e

package testkit

import (
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Tests make and delete hundreds of thousands of small files, which takes a quarter longer on a disk.
var _ = keepFilesInMemory()

func keepFilesInMemory() error {
	const dir, room = "/dev/shm", 8 << 30
	var fs unix.Statfs_t
	benchmarks := slices.ContainsFunc(os.Args, func(arg string) bool { return strings.HasPrefix(arg, "-test.bench") })
	if benchmarks || os.Getenv("TMPDIR") != "" || unix.Statfs(dir, &fs) != nil || fs.Flags&unix.ST_NOEXEC != 0 || fs.Bavail*uint64(fs.Bsize) < room {
		return nil
	}
	return os.Setenv("TMPDIR", dir)
}
