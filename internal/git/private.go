package git

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// privateDir lies in the git directory of a linked worktree. It is a whole git directory, with settings, refs and a
// stash of its own, that borrows the repository's objects. Package worktree makes it.
const privateDir = "oarlock-private"

// IsPrivate reports that what git does in this checkout does not reach Repo.
func (c Checkout) IsPrivate() bool { return filepath.Base(c.GitDir) == privateDir }

// Private is the checkout through its private git directory.
func (c Checkout) Private() Checkout {
	c.GitDir = filepath.Join(c.Shared().GitDir, privateDir)
	return c
}

// Shared is the checkout with the repository's own settings and refs.
func (c Checkout) Shared() Checkout {
	if c.IsPrivate() {
		c.GitDir = filepath.Dir(c.GitDir)
	}
	return c
}

// ShareObjects gives the repository the objects that only a private git directory has, and reports whether there are any.
// They pass through git, which names each by its content, so a forged one can take no other's place.
func (c Checkout) ShareObjects(ctx context.Context) (has bool, err error) {
	if !c.IsPrivate() {
		return false, nil
	}
	private := os.DirFS(c.GitDir)
	var loose []string
	files, _ := fs.Glob(private, "objects/[0-9a-f][0-9a-f]/[0-9a-f]*") // the pattern is valid
	for _, file := range files {
		if _, err := os.Lstat(filepath.Join(c.Repo, file)); err != nil {
			loose = append(loose, strings.ReplaceAll(strings.TrimPrefix(file, "objects/"), "/", ""))
		}
	}
	packs, _ := fs.Glob(private, "objects/pack/pack-*.pack")
	err = errors.Join(c.shareLoose(ctx, loose), c.shareLFS())
	for _, pack := range packs {
		err = errors.Join(err, c.sharePack(ctx, pack))
	}
	return len(files)+len(packs) > 0, err
}

func (c Checkout) shareLoose(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	pack, err := os.CreateTemp(c.Shared().GitDir, "oarlock-pack-")
	if err != nil {
		return err
	}
	defer pack.Close()
	if err := os.Remove(pack.Name()); err != nil {
		return err
	}
	packing := c.Command(ctx, "pack-objects", "--quiet", "--window=0", "--stdout").Given(ids, "\n")
	packing.Stdout = pack
	if _, err := packing.Bytes(); err != nil {
		return err
	}
	if _, err := pack.Seek(0, 0); err != nil {
		return err
	}
	const worthAPack = 100 // as for git fetch
	if len(ids) < worthAPack {
		return c.receive(ctx, pack, "unpack-objects", "-q")
	}
	return c.receive(ctx, pack, "index-pack", "--stdin")
}

func (c Checkout) sharePack(ctx context.Context, name string) error {
	if _, err := os.Lstat(filepath.Join(c.Repo, name)); err == nil {
		return nil
	}
	pack, err := os.Open(filepath.Join(c.GitDir, name))
	if err != nil {
		return err
	}
	defer pack.Close()
	if c.has(strings.TrimSuffix(name, ".pack") + ".promisor") { // a partial clone has fetched it
		return c.receive(ctx, pack, "index-pack", "--stdin", "--promisor")
	}
	return c.receive(ctx, pack, "index-pack", "--stdin")
}

func (c Checkout) receive(ctx context.Context, pack *os.File, args ...string) error {
	cmd := Bare(c.Repo).Command(ctx, args...)
	cmd.Stdin = pack
	_, err := cmd.Bytes()
	return err
}

// shareLFS does the same for the files of Git LFS, which finds the repository's by itself.
func (c Checkout) shareLFS() (err error) {
	files, _ := fs.Glob(os.DirFS(c.GitDir), "lfs/objects/??/??/*")
	for _, file := range files {
		from, to := filepath.Join(c.GitDir, file), filepath.Join(c.Repo, file)
		if info, gone := os.Lstat(from); gone != nil || !info.Mode().IsRegular() {
			continue
		}
		if _, missing := os.Lstat(to); missing != nil {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o777), os.Link(from, to))
		}
	}
	return err
}
