package pack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"oarlock/internal/problem"
	"oarlock/internal/secret"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func textEntry(path, content string) Entry {
	return Entry{Path: path, Write: func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}}
}

// contents gives every file under dir, and every folder as "/".
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := make(map[string]string)
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && name != "." {
			if all[name] = "/"; !d.IsDir() {
				all[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
			}
		}
		return err
	}))
	return all
}

func TestPackIsReproducibleAndOpensWithTar(t *testing.T) {
	dir := t.TempDir()
	entries := []Entry{textEntry("events.jsonl", ""), textEntry("logs/é "+strings.Repeat("x", 120), "key: opensesame\n")}
	first, second := filepath.Join(dir, "1.tar.gz"), filepath.Join(dir, "2.tar.gz")
	for _, file := range []string{first, second} {
		if _, masked, err := Write(t.Context(), file, entries, inEnvironment([]string{"A_KEY=opensesame"})); err != nil || masked != 1 {
			t.Fatalf("masked %d secrets: %v", masked, err)
		}
	}
	if files := contents(t, dir); len(files) != 2 || files["1.tar.gz"] != files["2.tar.gz"] {
		t.Errorf("the packs differ, or are not alone among %d files", len(files))
	}

	ours, tars := filepath.Join(t.TempDir(), "new", "folder"), t.TempDir()
	must(Extract(t.Context(), first, ours))
	must(exec.CommandContext(t.Context(), "tar", "-xzf", first, "-C", tars).Output())
	if got := contents(t, ours); !reflect.DeepEqual(got, contents(t, tars)) || got[entries[1].Path] != "key: [masked]\n" {
		t.Errorf("extracted %q, and tar %q", got, contents(t, tars))
	}
	must(exec.CommandContext(t.Context(), "tar", "-czf", second, "-C", tars, "./"+manifestName, "events.jsonl", "./logs").Output())
	must(Verify(t.Context(), second))
	if _, err := Extract(t.Context(), first, ours); !strings.Contains(fmt.Sprint(err), "not empty") || len(contents(t, ours)) != 4 {
		t.Errorf("extracting again: %v", err)
	}
}

func TestFailedWriteLeavesTheOldFile(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	broken := Entry{Path: "b", Write: func(io.Writer) error { return errors.New("unreadable") }}
	for want, c := range map[string]struct {
		ctx     context.Context
		entries []Entry
	}{
		"b: unreadable":   {t.Context(), []Entry{textEntry("a", "x"), broken}},
		"canceled":        {interrupted, []Entry{textEntry("a", "x")}},
		"100,000 entries": {t.Context(), make([]Entry, MaxEntries)},
	} {
		dir := t.TempDir()
		check(t, os.WriteFile(filepath.Join(dir, "p"), []byte("old"), 0o600))
		_, _, err := Write(c.ctx, filepath.Join(dir, "p"), c.entries, inEnvironment(nil))
		if got := contents(t, dir); !strings.Contains(fmt.Sprint(err), want) || len(got) != 1 || got["p"] != "old" {
			t.Errorf("got %v and %q, want %s", err, got, want)
		}
	}
}

type member struct {
	tar.Header
	content string
}

func plain(name, content string) member {
	return member{tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(content))}, content}
}

func listing(name, content string) File {
	return File{Path: name, Size: int64(len(content)), SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content)))}
}

func manifestOf(files ...File) member {
	return plain(manifestName, string(must(json.Marshal(Manifest{Format: Format, Files: files}))))
}

func tarOf(members ...member) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, m := range members {
		must(0, w.WriteHeader(&m.Header))
		must(io.WriteString(w, m.content))
	}
	must(0, w.Close())
	return b.Bytes()
}

func zip(data []byte) []byte {
	var b bytes.Buffer
	w := must(gzip.NewWriterLevel(&b, gzip.BestSpeed))
	must(w.Write(data))
	must(0, w.Close())
	return b.Bytes()
}

func packOf(members ...member) []byte { return zip(tarOf(members...)) }

func goodMembers() []member {
	return []member{manifestOf(listing("a", "first"), listing("d/b", "second")), plain("a", "first"), plain("d/b", "second")}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	manifest, a, b := goodMembers()[0], goodMembers()[1], goodMembers()[2]
	good := packOf(manifest, a, b)
	badSum := slices.Clone(good)
	badSum[len(badSum)-6] ^= 1
	special := func(kind byte) member { return member{Header: tar.Header{Typeflag: kind, Name: "d/b", Linkname: "a"}} }
	folder := func(name string) member { return member{Header: tar.Header{Typeflag: tar.TypeDir, Name: name}} }
	padded := b
	padded.PAXRecords = map[string]string{"comment": strings.Repeat("x", 2*maxHeaders)}
	huge := listing("a", "")
	huge.Size = 3 << 30

	for _, c := range []struct {
		want string
		pack []byte
	}{
		{`"d/b" has the wrong SHA-256 digest`, packOf(manifest, a, plain("d/b", "secont"))},
		{`"d/b" has the wrong size: 7 bytes, where the manifest says 6`, packOf(manifest, a, plain("d/b", "seconds"))},
		{"truncated", good[:len(good)-1]},
		{"truncated", zip(tarOf(manifest, a, b)[:1024+512+2])},
		{"corrupt: gzip: invalid checksum", badSum},
		{"second gzip member", slices.Concat(good, zip(nil))},
		{"trailing bytes after the gzip member", slices.Concat(good, []byte{0})},
		{"trailing bytes after the end of the archive", zip(slices.Concat(tarOf(manifest, a, b), tarOf(a)))},
		{`"d/b" is missing`, packOf(manifest, a)},
		{`"c" is unlisted`, packOf(manifest, a, b, plain("c", ""))},
		{`"a" is doubled`, packOf(manifest, a, b, a)},
		{`"a" is doubled`, packOf(manifest, a, b, plain("./a", "first"))},
		{`"d" is doubled`, packOf(manifest, a, folder("d/"), folder("d/"), b)},
		{`"e" is unlisted`, packOf(manifest, a, b, folder("e/"))},
		{`"../d" leaves the folder`, packOf(manifest, a, b, folder("../d/"))},
		{`"manifest.json" is doubled`, packOf(manifest, a, b, manifest)},
		{`"A" is listed twice`, packOf(manifestOf(listing("a", ""), listing("A", "")))},
		{"both a file and a folder", packOf(manifestOf(listing("a/b", ""), listing("a", "")))},
		{`"d/b" is a link`, packOf(manifest, a, special(tar.TypeSymlink))},
		{`"d/b" is a link`, packOf(manifest, a, special(tar.TypeLink))},
		{"not a regular file", packOf(manifest, a, special(tar.TypeFifo))},
		{"leaves the folder", packOf(manifest, a, plain("../x", ""))},
		{"leaves the folder", packOf(manifestOf(listing("d/../../x", "")), plain("d/../../x", ""))},
		{"leaves the folder", packOf(manifestOf(listing("/x", "")))},
		{"not a plain relative path", packOf(manifestOf(listing(`..\x`, "")))},
		{"limit of 4GiB", packOf(manifestOf(huge, File{Path: "b", Size: huge.Size, SHA256: huge.SHA256}))},
		{"limit of 100,000 entries", packOf(plain(manifestName, `{"format":1,"files":[{}`+strings.Repeat(",{}", MaxEntries-1)+"]}"))},
		{"limit of 100,000 entries", packOf(plain(manifestName, `{"format":1,"files":[0`+strings.Repeat(",0", 10*MaxEntries)+"]}"))},
		{"headers are larger", packOf(manifest, a, padded)},
		{"negative size", packOf(manifestOf(File{Path: "a", Size: -1, SHA256: huge.SHA256}))},
		{"no valid SHA-256", packOf(manifestOf(File{Path: "a"}))},
		{"it has format 2", packOf(plain(manifestName, `{"format":2,"files":{}}`))},
		{"manifest.json is not valid", packOf(plain(manifestName, "{"))},
		{"first entry is not manifest.json", packOf(a, manifest, b)},
		{"no gzip header", tarOf(manifest, a, b)},
		{"no gzip header", nil},
	} {
		dir := t.TempDir()
		file := filepath.Join(dir, "pack")
		check(t, os.WriteFile(file, c.pack, 0o600))
		_, verifying := Verify(t.Context(), file)
		_, extracting := Extract(t.Context(), file, filepath.Join(dir, "new", "out"))
		for _, err := range []error{verifying, extracting} {
			if !problem.Is(err, problem.InvalidInput) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		}
		if left := contents(t, dir); len(left) != 1 {
			t.Errorf("%s: %d files are left", c.want, len(left)-1)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	good := packOf(goodMembers()...)
	must(read(bytes.NewReader(good), discard))
	for n := range good {
		if _, err := read(bytes.NewReader(good[:n]), discard); !problem.Is(err, problem.InvalidInput) {
			t.Fatalf("the first %d of %d bytes: %v", n, len(good), err)
		}
	}
}

// FuzzRead tries each input as a pack and, since few mutations get past gzip, as the archive inside one.
func FuzzRead(f *testing.F) {
	f.Add(packOf(goodMembers()...))
	f.Add(tarOf(goodMembers()...))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, pack := range [][]byte{data, zip(data)} {
			taken := make(map[string]File)
			m, err := read(bytes.NewReader(pack), func(name string, content io.Reader) error {
				if _, twice := taken[name]; twice || !filepath.IsLocal(name) {
					t.Fatalf("%q would be written", name)
				}
				data, err := io.ReadAll(content)
				taken[name] = listing(name, string(data))
				return err
			})
			if err != nil {
				if !problem.Is(err, problem.InvalidInput) {
					t.Fatalf("not a refusal: %v", err)
				}
				continue
			}
			for _, file := range m.Files {
				if got := taken[file.Path]; got.Size != file.Size || !strings.EqualFold(got.SHA256, file.SHA256) || len(taken) != len(m.Files)+1 {
					t.Fatalf("accepted %+v as %+v", taken, m.Files)
				}
			}
		}
	})
}

// BenchmarkPackAndVerify1GiB fails if the process has taken 64 MiB or more from the system. Run it alone.
func BenchmarkPackAndVerify1GiB(b *testing.B) {
	const size = 1 << 30
	log := Entry{Path: "logs/big.log", Write: func(w io.Writer) error {
		var line []byte
		for i, written := uint64(0), 0; written < size; i, written = i+1, written+len(line) {
			line = fmt.Appendf(line[:0], `{"type":"assistant","id":"msg_%x","text":"Reading the next file of the package.","usage":{"input_tokens":%d}}`+"\n", i*0x9e3779b97f4a7c15, i)
			if _, err := w.Write(line); err != nil {
				return err
			}
		}
		return nil
	}}
	file := filepath.Join(b.TempDir(), "big.tar.gz")
	b.SetBytes(size)
	for b.Loop() {
		if _, _, err := Write(b.Context(), file, []Entry{log}, inEnvironment([]string{"A_TOKEN=opensesame"})); err != nil {
			b.Fatal(err)
		}
		if m := must(Verify(b.Context(), file)); m.Size() < size {
			b.Fatalf("packed only %d bytes", m.Size())
		}
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
	if memory.Sys >= 64<<20 {
		b.Errorf("took %d MiB", memory.Sys>>20)
	}
}

// People keep packs. The fixture was written by "pack create" in format 1, and must never be made again.
func TestFormat1StillOpens(t *testing.T) {
	dir := t.TempDir()
	m := must(Extract(t.Context(), "testdata/format-1.tar.gz", dir))
	files := contents(t, dir)
	log := m.Files[len(m.Files)-1].Path
	if m.Format != 1 || len(m.Files) != 8 || files[log] != "hello\n" || !strings.Contains(files["runs.jsonl"], `"status":"succeeded"`) {
		t.Errorf("got %+v", m)
	}
}

func inEnvironment(environ []string) *secret.Set {
	return secret.NewSet(secret.Marks("", secret.InEnvironment(environ)))
}
