package proc

import (
	"iter"
	"os"
	"strings"
)

// Info is a process as it was when it was looked at.
type Info struct {
	ID      ID
	Name    string // the program's name, cut short by the system
	Parent  int
	Group   int
	Session int
	Zombie  bool
}

// Ancestors yields this process's parent, its parent, and so on.
func Ancestors() iter.Seq[Info] {
	return func(yield func(Info) bool) {
		for pid := os.Getppid(); pid > 0; {
			info, err := Inspect(pid)
			if err != nil || !yield(info) {
				return
			}
			pid = info.Parent
		}
	}
}

// Inspect looks at the process that has pid now.
func Inspect(pid int) (Info, error) { return native{}.Inspect(pid) }

// List looks at every process that can be seen.
func List() ([]Info, error) { return native{}.List() }

// Args is a process's command line, or nil if that cannot be seen.
func Args(pid int) []string { return native{}.Args(pid) }

// Getenv reads a variable that a process was started with. It is "" if that cannot be seen.
func Getenv(pid int, name string) string { return Local().Getenv(pid, name) }

// WorkingIn finds a process whose current directory is the real path dir, or lies below it.
func (m Machine) WorkingIn(dir string) (user Info, found bool, err error) {
	all, err := m.List()
	for _, p := range all {
		if strings.HasPrefix(m.Dir(p.ID.PID)+"/", dir+"/") {
			return p, true, nil
		}
	}
	return Info{}, false, err
}

// Getenv is the function of that name, on this machine.
func (m Machine) Getenv(pid int, name string) string {
	for _, entry := range m.Environ(pid) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func splitNUL(data []byte) []string {
	if len(data) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00")
}
