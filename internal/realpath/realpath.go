// Package realpath gives a file the one path by which oarlock records and compares it.
package realpath

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Of is the absolute path of a file that exists, with no symlink and in the letter case that it has on disk.
// After `cd ~/SHOP` on macOS, $PWD and so os.Getwd have what was typed.
func Of(path string) (string, error) {
	if !filepath.IsAbs(path) {
		dir, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = dir + "/" + path // uncleaned, since a .. may follow a link
	}
	real, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	return Spelling(real), nil
}

// Spelling writes an absolute path in the letter case that it has on disk. A name that is not there stays as it is.
func Spelling(path string) string { return disk{os.Lstat, os.ReadDir}.spelling(path) }

type disk struct {
	lstat   func(string) (fs.FileInfo, error)
	readDir func(string) ([]fs.DirEntry, error)
}

func (d disk) spelling(path string) string {
	dir, name := filepath.Dir(path), filepath.Base(path)
	if dir == path {
		return path
	}
	dir = d.spelling(dir)
	found := name
	if d.ignoresCase(dir, name) {
		entries, _ := d.readDir(dir) // a folder that may not be listed leaves the name as it is
		for _, entry := range entries {
			if entry.Name() == name {
				return filepath.Join(dir, name)
			}
			if strings.EqualFold(entry.Name(), name) {
				found = entry.Name()
			}
		}
	}
	return filepath.Join(dir, found)
}

// ignoresCase spares a hook the listing of each folder where letter case counts.
func (d disk) ignoresCase(dir, name string) bool {
	other := strings.ToUpper(name)
	if other == name {
		other = strings.ToLower(name)
	}
	if other == name {
		return false
	}
	_, err := d.lstat(filepath.Join(dir, other))
	if err == nil {
		_, err = d.lstat(filepath.Join(dir, name))
	}
	return err == nil
}
