package land

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

var errInTheWay = errors.New("is in the way, and not committed")

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

func untouched(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) && before.Size() == now.Size() && before.Mode() == now.Mode()
}

// fingerprint stands for a file's content and whether it can be run, or for a link's target.
// It is "" for a folder or for nothing.
func fingerprint(name string) (string, error) {
	info, err := os.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && info.IsDir():
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		target, _ := os.Readlink(name)
		return fmt.Sprintf("link %x", sha256.Sum256([]byte(target))), nil
	}
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%o %x", info.Mode()&0o100, sum.Sum(nil)), err
}

// makeFolders is os.MkdirAll that follows no link below root.
func makeFolders(root, dir string) error {
	at := ""
	for part := range strings.SplitSeq(dir, "/") {
		at = path.Join(at, part)
		full := filepath.Join(root, at)
		if part == "." || isFolder(full) {
			continue
		}
		if err := os.Mkdir(full, 0o777); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%s %w", at, errInTheWay)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// makeWay prepares for a file at name. Only empty folders give way to it.
func makeWay(root, name string) error {
	if err := makeFolders(root, path.Dir(name)); err != nil {
		return err
	}
	return removeEmpty(root, name)
}

func removeEmpty(root, name string) error {
	full := filepath.Join(root, name)
	if !exists(full) {
		return nil
	}
	if !isFolder(full) {
		return fmt.Errorf("%s %w", name, errInTheWay)
	}
	inside, err := os.ReadDir(full)
	if err != nil {
		return err
	}
	for _, each := range inside {
		if err := removeEmpty(root, path.Join(name, each.Name())); err != nil {
			return err
		}
	}
	return os.Remove(full)
}

// move puts a whole file at to, or nothing. A checkout need not be on the disk that has its git directory.
func move(from, to string) error {
	if err := os.Rename(from, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	beside := inTransit(to)
	_ = os.Remove(beside) // of a move that was killed
	defer os.Remove(beside)
	if err := copyFile(from, beside); err != nil {
		return err
	}
	if err := os.Rename(beside, to); err != nil {
		return err
	}
	return os.Remove(from)
}

// inTransit is where a file is written on its way to name from another disk.
func inTransit(name string) string { return filepath.Join(filepath.Dir(name), ".oarlock-landing") }

// copyFile copies a file or a link. It keeps the time, by which git judges a file and its own index.
func copyFile(from, to string) error {
	if target, err := os.Readlink(from); err == nil {
		return os.Symlink(target, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	return errors.Join(err, file.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
