package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// Oarlock is set by a program that oarlock has handed over to, and which cannot be a shim or a hook itself.
var Oarlock string

// Program is the path by which oarlock is started again, as a hook, a shim or a controller. It keeps the symlink
// that the user ran, because at an upgrade a package manager moves that link and deletes the file behind it.
func Program() (string, error) {
	if Oarlock != "" {
		return Installed(Oarlock), nil
	}
	program, err := startedAs()
	return Installed(program), err
}

// NoteProgram finds Program while the link still leads to this process's file. A process that may last calls it first.
func NoteProgram() { _, _ = startedAs() }

var startedAs = sync.OnceValues(func() (string, error) {
	called, err := exec.LookPath(os.Args[0])
	if err == nil && filepath.IsAbs(os.Args[0]) {
		return filepath.Clean(called), nil
	}
	file, err := os.Executable()
	if err != nil || !sameFile(called, file) {
		return file, err
	}
	return filepath.Abs(called)
})

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Installed is where a program that was found at path is now: on PATH, if an upgrade has deleted its folder.
// It is path itself while that is there, and when there is no other.
func Installed(path string) string {
	if _, err := os.Stat(path); err == nil {
		return path
	}
	if moved, err := exec.LookPath(filepath.Base(path)); err == nil {
		return moved
	}
	return path
}
