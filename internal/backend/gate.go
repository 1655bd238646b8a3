package backend

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"oarlock/internal/problem"
	"oarlock/internal/realpath"
)

// `oarlock __shim …` is a shim, and `oarlock __shim gate PROGRAM ARG…` a gate.
const (
	ShimWord = "__shim"
	GateWord = "gate"
)

// GateMain waits until the shim has stored this process's identity, and then becomes the command.
// If the shim dies first, nothing runs that no record knows of. args are the program and its argv.
func GateMain(args []string) int {
	const cannotRun = 127
	shim, err := Dial(nil)
	if err != nil || len(args) < 2 {
		return cannotRun
	}
	if n, _ := shim.Read(make([]byte, 1)); n == 0 {
		return cannotRun
	}
	err = syscall.Exec(args[0], args[1:], os.Environ())
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line, which a shell would run
		err = syscall.Exec("/bin/sh", append([]string{"sh", args[0]}, args[2:]...), os.Environ())
	}
	_, _ = shim.WriteString(err.Error())
	return cannotRun
}

// FindProgram is the file that the launch runs: that of an earlier launch, while it is there.
// It is "" for a container, whose programs cannot be seen from here. The launch's directory must exist.
func (l Launch) FindProgram() (string, error) {
	if err := checkDir(l.Dir); err != nil || l.Options.Isolated() {
		return "", err
	}
	if _, err := exec.LookPath(l.Program); err == nil {
		return l.Program, nil
	}
	return LookPath(l.Args[0], l.Dir, l.Env)
}

// LookPath finds a program as a shell in dir with that environment would.
func LookPath(name, dir string, env []string) (string, error) {
	inDir := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(dir, path)
	}
	if strings.Contains(name, "/") {
		path, err := exec.LookPath(inDir(name))
		if err != nil {
			return "", problem.New(CannotStart, "cannot run %s: %w", name, errors.Unwrap(err)).
				WithHint("check the path, and that the file is executable")
		}
		return path, nil
	}
	for _, folder := range filepath.SplitList(cmp.Or(Getenv(env)("PATH"), "/usr/bin:/bin")) {
		if path, err := exec.LookPath(filepath.Join(inDir(folder), name)); err == nil {
			return path, nil
		}
	}
	return "", problem.New(CannotStart, "cannot run %q: it is not found on PATH", name).WithHint("install it, or give its path")
}

// Getenv reads from a list of NAME=value, in which the last of a name counts.
func Getenv(env []string) func(name string) string {
	return func(name string) (value string) {
		for _, entry := range env {
			if v, ok := strings.CutPrefix(entry, name+"="); ok {
				value = v
			}
		}
		return value
	}
}

// VariableName is the NAME of NAME=value.
func VariableName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}

// VariableNames is sorted, and has each name once.
func VariableNames(env []string) []string {
	names := make([]string, len(env))
	for i, entry := range env {
		names[i] = VariableName(entry)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// LocalVariables let a command on this machine find its directory and oarlock.
func (l Launch) LocalVariables(isAgent bool) (added []string) {
	getenv := Getenv(l.Env)
	if pwd := getenv("PWD"); pwd != "" {
		if resolved, _ := realpath.Of(pwd); resolved != l.Dir {
			added = append(added, "PWD="+l.Dir)
		}
	}
	if home := getenv("OARLOCK_HOME"); home != "" && !filepath.IsAbs(home) {
		added = append(added, "OARLOCK_HOME="+l.Store.Home)
	}
	if folder := filepath.Dir(l.Oarlock); isAgent && !slices.Contains(filepath.SplitList(getenv("PATH")), folder) {
		added = append(added, "PATH="+cmp.Or(getenv("PATH"), "/usr/bin:/bin")+string(filepath.ListSeparator)+folder)
	}
	return added
}
