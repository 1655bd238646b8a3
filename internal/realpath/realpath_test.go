package realpath

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

// volume has those files, and matches names as same does.
func volume(same func(a, b string) bool, files ...string) disk {
	stored := fstest.MapFS{}
	for _, file := range files {
		stored[file] = &fstest.MapFile{}
	}
	find := func(path string) string {
		found := "missing"
		_ = fs.WalkDir(stored, ".", func(name string, _ fs.DirEntry, _ error) error {
			if same("/"+name, path) || name == "." && path == "/" {
				found = name
			}
			return nil
		})
		return found
	}
	return disk{
		lstat:   func(path string) (fs.FileInfo, error) { return stored.Lstat(find(path)) },
		readDir: func(path string) ([]fs.DirEntry, error) { return stored.ReadDir(find(path)) },
	}
}

func TestAPathInAnyLetterCaseHasOneSpelling(t *testing.T) {
	apfs := volume(strings.EqualFold, "Users/ann/2024/Shop/Été/README")
	ext4 := volume(func(a, b string) bool { return a == b }, "src/Shop/a", "src/shop/a", "src/SHOP/a", "src/UP/a")
	for _, c := range []struct {
		on          disk
		typed, want string
	}{
		{apfs, "/users/ANN/2024/shop/éTÉ/readme", "/Users/ann/2024/Shop/Été/README"},
		{apfs, "/Users/ann/2024/Shop", "/Users/ann/2024/Shop"},
		{apfs, "/USERS/ann/New/file", "/Users/ann/New/file"},
		{apfs, "/", "/"},
		{ext4, "/src/shop/a", "/src/shop/a"},
		{ext4, "/src/Shop/a", "/src/Shop/a"},
		{ext4, "/src/up/a", "/src/up/a"},
	} {
		if got := c.on.spelling(c.typed); got != c.want {
			t.Errorf("%s is spelled %s, want %s", c.typed, got, c.want)
		}
	}
}
