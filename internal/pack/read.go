package pack

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"oarlock/internal/problem"
)

const (
	bufferSize = 256 << 10
	// Besides its files' bytes, an archive may have this much for each entry's headers, and this much padding at its end.
	maxHeaders = 8 << 10
	maxPadding = 1 << 20
)

// Verify reads a whole pack and checks it against its manifest.
func Verify(ctx context.Context, file string) (*Manifest, error) {
	f, err := open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	m, err := read(interruptible(ctx, f), discard)
	return m, explain(file, err)
}

// sink takes an entry's bytes, all of them. They are proven only when read has returned no error.
type sink func(name string, content io.Reader) error

func discard(_ string, content io.Reader) error {
	_, err := io.Copy(io.Discard, content)
	return err
}

func open(file string) (*os.File, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, problem.New(problem.InvalidInput, "cannot read the pack: %w", err)
	}
	return f, nil
}

// explain names the pack in a refusal.
func explain(file string, err error) error {
	if !problem.Is(err, problem.InvalidInput) {
		return err
	}
	return refuse("%s is refused: %w", file, err).WithHint("%s", cmp.Or(problem.Of(err).Hint, "get a fresh copy, or make it again with: oarlock pack create"))
}

// read passes once over a pack, in memory that depends only on the length of its manifest.
func read(source io.Reader, take sink) (*Manifest, error) {
	// gzip reads no further than its member from a bufio.Reader, so what follows stays to be seen.
	raw := bufio.NewReaderSize(source, bufferSize)
	zipped, err := gzip.NewReader(raw)
	if errors.Is(err, gzip.ErrHeader) || errors.Is(err, io.EOF) {
		return nil, refuse("it is not a pack: it has no gzip header")
	} else if err != nil {
		return nil, damaged(err)
	}
	zipped.Multistream(false)

	r := &reader{zipped: zipped, take: take}
	r.archive = tar.NewReader(readFunc(r.readAllowed))
	m, err := r.manifest()
	if err != nil {
		return nil, err
	}
	if err := r.files(m); err != nil {
		return nil, err
	}
	return m, checkEnd(zipped, raw)
}

type reader struct {
	zipped  io.Reader
	allowed int64 // how many more of its bytes the entry may take
	archive *tar.Reader
	take    sink
}

// next returns the next entry, which is a plain file or a folder with a safe path, or nil at the end.
func (r *reader) next() (*tar.Header, error) {
	r.allowed = maxHeaders
	h, err := r.archive.Next()
	switch {
	case errors.Is(err, io.EOF):
		return nil, nil
	case err != nil && !errors.Is(err, tar.ErrInsecurePath):
		return nil, damaged(err)
	case h.Typeflag == tar.TypeSymlink || h.Typeflag == tar.TypeLink:
		return nil, refuse("%q is a link", h.Name)
	case h.Typeflag == tar.TypeDir:
		h.Name = strings.TrimSuffix(h.Name, "/")
	case h.Typeflag != tar.TypeReg:
		return nil, refuse("%q is not a regular file", h.Name)
	case h.Size > int64(MaxSize):
		return nil, tooLarge()
	}
	r.allowed = h.Size + maxHeaders
	h.Name = strings.TrimPrefix(h.Name, "./")
	return h, checkPath(h.Name)
}

func (r *reader) manifest() (*Manifest, error) {
	h, err := r.next()
	switch {
	case err != nil:
		return nil, err
	case h == nil || h.Name != manifestName || h.Typeflag != tar.TypeReg:
		return nil, refuse("it is not a pack: its first entry is not %s", manifestName)
	case h.Size > int64(maxManifest):
		return nil, refuse("%s is larger than the limit of %s", manifestName, maxManifest)
	}
	data, err := io.ReadAll(r.archive)
	if err != nil {
		return nil, damaged(err)
	}
	m, err := decodeManifest(data)
	if err != nil {
		return nil, err
	}
	if err := m.check(h.Size); err != nil {
		return nil, err
	}
	return m, r.take(manifestName, bytes.NewReader(data))
}

func (r *reader) files(m *Manifest) error {
	listed, folders := make(map[string]File, len(m.Files)), map[string]bool{}
	for _, f := range m.Files {
		listed[f.Path] = f
		for dir := path.Dir(f.Path); dir != "."; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	seen := map[string]bool{manifestName: true}
	for {
		h, err := r.next()
		if err != nil {
			return err
		}
		if h == nil {
			break
		}
		want, ok := listed[h.Name]
		switch {
		case seen[h.Name]:
			return refuse("%q is doubled: the archive has it twice", h.Name)
		case h.Typeflag == tar.TypeDir && folders[h.Name]: // tar adds these to a pack that it makes again
			seen[h.Name] = true
			continue
		case !ok:
			return refuse("%q is unlisted: the manifest does not have it", h.Name)
		case h.Typeflag != tar.TypeReg:
			return refuse("%q is not a regular file", h.Name)
		case h.Size != want.Size:
			return refuse("%q has the wrong size: %d bytes, where the manifest says %d", h.Name, h.Size, want.Size)
		}
		seen[h.Name] = true
		digest := sha256.New()
		if err := r.take(h.Name, io.TeeReader(readFunc(r.readEntry), digest)); err != nil {
			return err
		}
		if !strings.EqualFold(hex.EncodeToString(digest.Sum(nil)), want.SHA256) {
			return refuse("%q has the wrong SHA-256 digest", h.Name)
		}
	}
	for _, f := range m.Files {
		if !seen[f.Path] {
			return refuse("%q is missing: the manifest lists it, and the archive does not have it", f.Path)
		}
	}
	return nil
}

// checkEnd reads the gzip member to its checksum, and demands that nothing hides after the archive or after the member.
func checkEnd(zipped io.Reader, raw *bufio.Reader) error {
	padding, err := io.ReadAll(io.LimitReader(zipped, maxPadding+1))
	if err != nil {
		return damaged(err)
	}
	if len(padding) > maxPadding || len(bytes.Trim(padding, "\x00")) > 0 {
		return refuse("it has trailing bytes after the end of the archive")
	}
	switch rest, err := raw.Peek(2); {
	case bytes.Equal(rest, []byte{0x1f, 0x8b}):
		return refuse("it has a second gzip member")
	case len(rest) > 0:
		return refuse("it has trailing bytes after the gzip member")
	case !errors.Is(err, io.EOF):
		return damaged(err)
	}
	return nil
}

// damaged words an error from reading the stream.
func damaged(err error) error {
	_, ofTheFile := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, errInterrupted) || problem.Is(err, problem.InvalidInput):
		return err
	case ofTheFile:
		return refuse("it cannot be read: %w", withoutPath(err))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return refuse("it is truncated")
	default:
		return refuse("it is corrupt: %w", err)
	}
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(p []byte) (int, error) { return f(p) }

// readEntry marks the errors of reading, to tell them from those of the sink that writes.
func (r *reader) readEntry(p []byte) (int, error) {
	n, err := r.archive.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

// readAllowed stops an endless run of extended headers, which archive/tar would read without returning.
func (r *reader) readAllowed(p []byte) (int, error) {
	if r.allowed <= 0 {
		return 0, refuse("an entry's headers are larger than the limit of %d bytes", maxHeaders)
	}
	n, err := r.zipped.Read(p[:min(int64(len(p)), r.allowed)])
	r.allowed -= int64(n)
	return n, err
}

var errInterrupted = errors.New("interrupted")

// interruptible ends a long copy when its context does.
func interruptible(ctx context.Context, source io.Reader) readFunc {
	return func(p []byte) (int, error) {
		if err := context.Cause(ctx); err != nil {
			return 0, fmt.Errorf("%w: %w", errInterrupted, err)
		}
		return source.Read(p)
	}
}
