// These tests open what a release has stored, with the current build.
//
// Each folder below is one release. Its make.sh runs that release and leaves two files in testdata:
//
//	home.tar.gz        the folders home, state, repo and origin.git; store.sql, a dump of the store; died, when all this was so
//	answers.txtar.gz   under the arguments of each command, what the release printed for it with --json
package release_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

// madeIn is the folder in which make.sh works.
const madeIn = "/tmp/oarlock-pinned"

// pinned is a world that holds what a release left when its machine died.
type pinned struct {
	*World
	release string
	dump    string
	died    time.Time
}

// open unpacks a release's home.tar.gz into a new world. No oarlock has looked at it yet.
func open(t *testing.T, release string) *pinned {
	t.Helper()
	p := &pinned{World: New(t).UseStandIn(), release: release}
	OK(t, os.RemoveAll(p.Repo))
	OK(t, os.Mkdir(p.State, 0o700))
	p.unpack()
	p.dump = p.Read(filepath.Join(p.Root, "store.sql"))
	p.died = Must(time.Parse(time.RFC3339, strings.TrimSpace(p.Read(filepath.Join(p.Root, "died")))))(t)

	// The record of a worktree has a digest into which its path goes.
	for _, dir := range Must(filepath.Glob(filepath.Join(p.Repo, ".git", "worktrees", "*")))(t) {
		p.dump = strings.ReplaceAll(p.dump, noSettings(madeIn+strings.TrimPrefix(dir, p.Root)), noSettings(dir))
	}
	db := Must(sql.Open("sqlite", store.File(p.State)))(t)
	Must(db.Exec(p.dump))(t)
	OK(t, db.Close())
	return p
}

// noSettings is what a release stores for a worktree that has no git settings of its own.
func noSettings(gitDir string) string {
	const missing = "open %s/%s: no such file or directory"
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, missing+missing, gitDir, "config.worktree", gitDir, "info/sparse-checkout")))
}

func (p *pinned) unpack() {
	t := p.T
	archive := tar.NewReader(bytes.NewReader(p.gunzip("home.tar.gz")))
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return
		}
		OK(t, err)
		to, mode := filepath.Join(p.Root, entry.Name), entry.FileInfo().Mode()
		if mode.IsDir() {
			OK(t, os.MkdirAll(to, mode.Perm()))
			continue
		}
		Equal(t, "the type of "+entry.Name, entry.Typeflag, tar.TypeReg)
		content := Must(io.ReadAll(archive))(t)
		// A log stays as it is, since the store has offsets into it.
		if path.Base(entry.Name) != "output.log" {
			content = bytes.ReplaceAll(content, []byte(madeIn), []byte(p.Root))
		}
		OK(t, os.WriteFile(to, content, mode.Perm()))
		// What a setup has changed is known by its time.
		OK(t, os.Chtimes(to, entry.ModTime, entry.ModTime))
	}
}

func (p *pinned) gunzip(name string) []byte {
	t := p.T
	t.Helper()
	packed := Must(os.ReadFile(filepath.Join(p.release, "testdata", name)))(t)
	return Must(io.ReadAll(Must(gzip.NewReader(bytes.NewReader(packed)))(t)))(t)
}
