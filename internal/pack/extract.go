package pack

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"oarlock/internal/problem"
)

// Extract unpacks a pack into dir, which must be new or empty. The files take their places only once the
// whole pack is proven; after a failure, nothing that Extract made is left.
func Extract(ctx context.Context, file, dir string) (m *Manifest, err error) {
	f, err := open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()

	made, err := makeEmptyFolder(dir)
	defer func() {
		if err == nil {
			return
		}
		for _, folder := range made {
			_ = os.Remove(folder) // it stays if someone else has put a file there
		}
	}()
	if err != nil {
		return nil, err
	}
	staging, err := os.MkdirTemp(dir, ".unverified-")
	if err != nil {
		return nil, cannotExtract(dir, err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(staging)) }()
	root, err := os.OpenRoot(staging)
	if err != nil {
		return nil, err
	}
	defer root.Close()

	m, err = read(interruptible(ctx, f), func(name string, content io.Reader) error { return writeFile(root, name, content) })
	if err != nil {
		return nil, explain(file, err)
	}
	return m, moveUp(staging, dir)
}

func cannotExtract(dir string, err error) error {
	return problem.New(problem.InvalidInput, "cannot extract into %s: %w", dir, withoutPath(err)).WithHint("name a new or empty folder")
}

// makeEmptyFolder returns the folders that it had to make, innermost first.
func makeEmptyFolder(dir string) (made []string, err error) {
	for folder := filepath.Clean(dir); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(folder); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		made = append(made, folder)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return made, cannotExtract(dir, err)
	}
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		err = errors.New("it is not empty")
	}
	if err != nil {
		return made, cannotExtract(dir, err)
	}
	return made, nil
}

func writeFile(root *os.Root, name string, content io.Reader) error {
	if err := root.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Close())
}

// moveUp moves all that is in staging to dir, or nothing.
func moveUp(staging, dir string) error {
	entries, err := os.ReadDir(staging)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if err := os.Rename(filepath.Join(staging, e.Name()), filepath.Join(dir, e.Name())); err != nil {
			for _, moved := range entries[:i] {
				err = errors.Join(err, os.RemoveAll(filepath.Join(dir, moved.Name())))
			}
			return err
		}
	}
	return nil
}
