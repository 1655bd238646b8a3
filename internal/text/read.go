package text

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"oarlock/internal/problem"
)

// Read returns what a person saved as UTF-8, without a byte order mark. It refuses more than limit bytes.
func Read(r io.Reader, name string, limit Size) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(limit)+1))
	if err != nil {
		return nil, problem.New(problem.InvalidInput, "cannot read %s: %w", name, err)
	}
	if Size(len(data)) > limit {
		return nil, problem.New(problem.InvalidInput, "%s is larger than the limit of %s", name, limit)
	}
	return data, nil
}

// ReadIfThere is Read for a file of settings, which counts as empty if there is none.
func ReadIfThere(path, name string, limit Size) ([]byte, error) {
	// A pipe of that name must not block a hook.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, problem.New(problem.InvalidInput, "cannot read the settings: %w", err)
	}
	defer file.Close()
	return Read(file, name, limit)
}
