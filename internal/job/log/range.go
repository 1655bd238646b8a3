package log

import (
	"errors"
	"io"
	"os"
	"slices"

	"oarlock/internal/problem"
)

// ShortRead is the problem of a range that the log does not hold.
const ShortRead problem.Code = "short_read"

// RangeReader reads byte ranges of logs. A handle whose close failed stays with it, and its own Close tries again.
type RangeReader struct {
	// Open stands in for os.Open, if set.
	Open     func(path string) (Handle, error)
	unclosed []Handle
}

// Read copies the bytes from one offset up to another, which is left out; a negative one is the log's end.
// cleanup is a failure to close the file. It stands beside the outcome and never changes it.
func (r *RangeReader) Read(out io.Writer, path string, from, to int64) (cleanup, err error) {
	var f file
	if r.Open == nil {
		f, err = open(path)
	} else {
		f.Handle, err = r.Open(path)
	}
	if err != nil {
		return nil, err
	}
	err = copyRange(out, f, from, to)
	cleanup = release(f.Handle)
	if cleanup != nil {
		r.unclosed = append(r.unclosed, f.Handle)
	}
	return cleanup, err
}

// release closes a handle, never a raw descriptor: an *os.File that is closed twice only says so.
func release(h Handle) error {
	if err := h.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

// Close closes again what did not close, and keeps what still will not.
func (r *RangeReader) Close() (err error) {
	r.unclosed = slices.DeleteFunc(r.unclosed, func(h Handle) bool {
		failure := release(h)
		err = errors.Join(err, failure)
		return failure == nil
	})
	return err
}

func copyRange(out io.Writer, f file, from, to int64) error {
	start, end, err := f.bounds()
	if err != nil {
		return err
	}
	if to < 0 {
		to = max(from, end)
	}
	if to > end || from < start && from < to {
		return shortRead(from, to, start, end)
	}
	at := from
	err = f.chunks(from, to, func(offset int64, chunk []byte) error {
		if offset != at {
			return io.EOF
		}
		at += int64(len(chunk))
		_, err := out.Write(chunk)
		return err
	})
	if at < to && (err == nil || errors.Is(err, io.EOF)) {
		return problem.New(ShortRead, "short read: the log gave %d of the %d bytes at %d:%d", at-from, to-from, from, to).
			WithHint("it was cut meanwhile; ask for another range")
	}
	return err
}

func shortRead(from, to, start, end int64) error {
	if from < start {
		return problem.New(ShortRead, "short read: of the range %d:%d, the bytes before %d were dropped to keep the log under --max-log", from, to, start).
			WithHint("ask for a range within %d:%d", start, end)
	}
	return problem.New(ShortRead, "short read: the range %d:%d goes past the log's end at %d", from, to, end).
		WithHint("ask for a range within %d:%d", start, end)
}
