package rescue

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// SetAside moves the copies of a store that has been set aside. A new store would take them for strays, and remove them.
func SetAside(home, to string) error {
	if err := os.Rename(filepath.Join(home, folder), to); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
