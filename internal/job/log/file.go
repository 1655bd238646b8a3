package log

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Block is the unit in which a log's head is dropped, and so the lowest cap that can be kept.
const Block = 4096

// Handle is an *os.File, unless a test makes it fail.
type Handle interface {
	io.ReaderAt
	io.Seeker
	io.Closer
}

// file is an open log, whose head may have been punched out. The hole itself is the record of that.
type file struct{ Handle }

// open reads a log that has not been made yet as an empty one.
func open(path string) (file, error) {
	opened, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		opened, err = os.Open(os.DevNull)
	}
	return file{opened}, err
}

// bounds are the offsets of the first byte that is kept and of the end.
func (f file) bounds() (start, end int64, err error) {
	if end, err = f.Seek(0, io.SeekEnd); err != nil || end == 0 {
		return 0, 0, err
	}
	start, err = f.Seek(0, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return end, end, nil
	}
	return start, end, err
}

// chunks visits the bytes from one offset up to another, skipping those that are dropped, even as it reads.
func (f file) chunks(from, to int64, visit func(offset int64, chunk []byte) error) error {
	buffer := make([]byte, max(0, min(to-from, 64<<10)))
	for from < to {
		n, err := f.ReadAt(buffer[:min(to-from, int64(len(buffer)))], from)
		if n == 0 {
			return err
		}
		start, _, err := f.bounds()
		if err != nil {
			return err
		}
		if start > from {
			from = start
			continue
		}
		if err := visit(from, buffer[:n]); err != nil {
			return err
		}
		from += int64(n)
	}
	return nil
}

// lastLines is the offset of the nth line from the end of these bytes, or from if they hold no more.
func (f file) lastLines(from, to int64, n int) (int64, error) {
	if n == 0 {
		return to, nil
	}
	buffer := make([]byte, 64<<10)
	for end := to - 1; end > from; { // a final newline starts no line
		chunk := buffer[:min(end-from, int64(len(buffer)))]
		end -= int64(len(chunk))
		if _, err := f.ReadAt(chunk, end); err != nil {
			return 0, err
		}
		for i := bytes.LastIndexByte(chunk, '\n'); i >= 0; i = bytes.LastIndexByte(chunk[:i], '\n') {
			n--
			if n == 0 {
				return end + int64(i) + 1, nil
			}
		}
	}
	return from, nil
}

// trim drops the head of a log that has read bytes in it, so that less than limit stays. Offsets do not change.
func trim(f *os.File, limit, read int64) error {
	// Some room is left, so that a burst of output between two looks stays under the limit too.
	keep := limit - limit/8
	if read <= keep {
		return nil
	}
	start, _, err := file{f}.bounds()
	upTo := min((read-keep+Block-1)/Block, (read-1)/Block) * Block
	if err != nil || upTo <= start || start == 0 && read <= limit {
		return err
	}
	return punchHole(f, upTo)
}

// lineEnd is the offset after the line that holds the byte before at, or end.
func (f file) lineEnd(at, end int64) (int64, error) {
	if at == 0 {
		return 0, nil
	}
	found := end
	err := f.chunks(at-1, end, func(offset int64, chunk []byte) error {
		if i := bytes.IndexByte(chunk, '\n'); i >= 0 {
			found = offset + int64(i) + 1
			return io.EOF
		}
		return nil
	})
	if errors.Is(err, io.EOF) {
		return found, nil
	}
	return found, err
}
