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
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"

	"oarlock/internal/problem"
	"oarlock/internal/secret"
)

// Entry is a file to be packed. Write is called once.
type Entry struct {
	Path  string
	Write func(io.Writer) error
}

// Write packs the entries, masked, into file, and counts the secrets. The file appears whole or not at all.
//
// The manifest comes first and needs every digest, and a log may change between two readings.
// So the masked entries wait in a nameless file beside the pack.
func Write(ctx context.Context, file string, entries []Entry, secrets *secret.Set) (m *Manifest, masked int, err error) {
	if len(entries) >= MaxEntries {
		return nil, 0, tooMuch(tooManyEntries())
	}
	out, err := createOutput(file)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = out.Cleanup() }()
	spool, err := os.CreateTemp(filepath.Dir(out.Name()), ".oarlock-spool-")
	if err != nil {
		return nil, 0, err
	}
	defer spool.Close()
	if err := os.Remove(spool.Name()); err != nil {
		return nil, 0, err
	}

	if m, masked, err = fillSpool(ctx, spool, entries, secrets); err != nil {
		return nil, 0, err
	}
	if err := writeArchive(ctx, out, m, spool); err != nil {
		return nil, 0, err
	}
	return m, masked, out.CloseAtomicallyReplace()
}

func createOutput(file string) (*renameio.PendingFile, error) {
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() {
		return nil, problem.New(problem.Usage, "%s is not a regular file", file).WithHint("name a file, such as report.tar.gz")
	}
	out, err := renameio.NewPendingFile(file, renameio.WithTempDir(filepath.Dir(file)), renameio.WithPermissions(0o600))
	if err != nil {
		return nil, problem.New(problem.InvalidInput, "cannot create %s: %w", file, withoutPath(err))
	}
	return out, nil
}

func tooMuch(cause error) error {
	return refuse("cannot make the pack: %w", cause).WithHint("pack one run or job, with: oarlock pack create NAME -o FILE")
}

func fillSpool(ctx context.Context, spool io.Writer, entries []Entry, secrets *secret.Set) (m *Manifest, masked int, err error) {
	m = &Manifest{Format: Format, Files: []File{}}
	meter := &meter{ctx: ctx}
	digest := sha256.New()
	masker := secrets.Masker(io.MultiWriter(meter, digest, spool))
	for _, e := range entries {
		start := meter.size
		digest.Reset()
		if err := cmp.Or(e.Write(masker), masker.End()); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", e.Path, err)
		}
		m.Files = append(m.Files, File{Path: e.Path, Size: meter.size - start, SHA256: hex.EncodeToString(digest.Sum(nil))})
	}
	return m, masker.Count, nil
}

// meter counts what is written, and stops it at the limit or on an interrupt.
type meter struct {
	ctx  context.Context
	size int64
}

func (m *meter) Write(p []byte) (int, error) {
	m.size += int64(len(p))
	if m.size > int64(MaxSize) {
		return 0, tooMuch(tooLarge())
	}
	return len(p), context.Cause(m.ctx)
}

func writeArchive(ctx context.Context, out io.Writer, m *Manifest, spool io.ReadSeeker) error {
	manifest, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return err
	}
	manifest = append(manifest, '\n')
	if err := m.check(int64(len(manifest))); err != nil {
		return tooMuch(err)
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}

	buffered := bufio.NewWriterSize(out, bufferSize)
	zipped := gzip.NewWriter(buffered)
	archive := tar.NewWriter(zipped)
	content := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(manifest), interruptible(ctx, spool)), bufferSize)
	for _, f := range append([]File{{Path: manifestName, Size: int64(len(manifest))}}, m.Files...) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.Path, Size: f.Size, Mode: 0o600, ModTime: time.Unix(0, 0)}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := io.CopyN(archive, content, f.Size); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), zipped.Close(), buffered.Flush())
}
