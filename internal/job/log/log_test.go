package log

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"oarlock/internal/problem"
	"oarlock/internal/testkit"
)

func logged(t *testing.T, content string) Log {
	t.Helper()
	l := Log{Path: filepath.Join(t.TempDir(), "log")}
	testkit.OK(t, os.WriteFile(l.Path, []byte(content), 0o600))
	return l
}

// stickyFile fails its first closes.
type stickyFile struct {
	*os.File
	failures []error
	closes   int
}

func (f *stickyFile) Close() error {
	_ = f.File.Close()
	if f.closes++; f.closes <= len(f.failures) {
		return f.failures[f.closes-1]
	}
	return nil
}

func TestCloseFailureStandsBesideARange(t *testing.T) {
	broken, l := errors.New("close failed"), logged(t, "0123456789")
	for name, c := range map[string]struct {
		to       int64
		failures []error
		closes   int
	}{
		"closes the second time":  {5, []error{broken}, 2},
		"was closed after all":    {5, []error{broken, os.ErrClosed}, 2},
		"closes the third time":   {5, []error{broken, broken}, 3},
		"beside a short read too": {50, []error{broken}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			file := &stickyFile{File: testkit.Must(os.Open(l.Path))(t), failures: c.failures}
			reader := RangeReader{Open: func(string) (Handle, error) { return file, nil }}
			var out strings.Builder
			cleanup, err := reader.Read(&out, l.Path, 2, c.to)
			testkit.Equal(t, "clean-up failure", cleanup, broken)
			if c.to == 5 {
				testkit.OK(t, err)
				testkit.Equal(t, "bytes", out.String(), "234")
			} else {
				testkit.Equal(t, "its own error", problem.Is(err, ShortRead) && !errors.Is(err, broken), true)
			}
			testkit.Equal(t, "still unreleased", reader.Close() != nil, c.closes == 3)
			testkit.OK(t, errors.Join(reader.Close(), reader.Close()))
			testkit.Equal(t, "closes", file.closes, c.closes)
		})
	}
}

func TestALogThatIsNotMadeYetIsEmpty(t *testing.T) {
	l := Log{Path: filepath.Join(t.TempDir(), "log")}
	testkit.Equal(t, "output", testkit.Must(l.Excerpt(0, 100))(t), "")
	testkit.Equal(t, "end", testkit.Must(l.Page(0, 100))(t).End, 0)
}

func TestPagesGiveEveryLineOnce(t *testing.T) {
	var content strings.Builder
	for i := range 300 {
		fmt.Fprintf(&content, "line %d %s\n", i, strings.Repeat("x", i))
	}
	l := logged(t, content.String()+"unfinished")
	for _, size := range []int64{1, 100, 4096, 1 << 20} {
		var got strings.Builder
		for from := int64(0); ; {
			page := testkit.Must(l.Page(from, size))(t)
			for _, entry := range page.Entries {
				got.WriteString(entry.Text + "\n")
			}
			if page.Next == from {
				break
			}
			from = page.Next
		}
		testkit.Equal(t, "lines", got.String(), content.String())
	}
	testkit.Equal(t, "lines in an empty page", len(testkit.Must(l.Page(0, 0))(t).Entries), 0)
	l.Ended = true
	testkit.Equal(t, "activity", l.Activity(), "unfinished")
	output := testkit.Must(l.Excerpt(0, 200))(t)
	testkit.Contains(t, output, "line 0", "cut here", "unfinished")
	testkit.Equal(t, "within the limit", len(output) <= 200, true)
}

func TestPlainOutputIsTheSameHoweverItIsSplit(t *testing.T) {
	pieces := []string{"a", "é", "\n", "\r", "\x1b", "[", "]", "31m", "\x07", "\u009b", "\u202e", "\xff", "\x00"}
	rapid.Check(t, func(t *rapid.T) {
		input := []byte(strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "input"), ""))
		at := rapid.IntRange(0, len(input)).Draw(t, "split")
		plain := func(parts ...[]byte) string {
			var out strings.Builder
			w := newPlainWriter(&out)
			for _, part := range parts {
				_, _ = io.Copy(w, bytes.NewReader(part))
			}
			_ = w.Close()
			return out.String()
		}
		if whole := plain(input); whole != plain(input[:at], input[at:]) || strings.ContainsAny(whole, "\x1b\x07\x00\r\u009b\u202e") {
			t.Fatalf("%q gives %q, and split %q", input, whole, plain(input[:at], input[at:]))
		}
	})
}
