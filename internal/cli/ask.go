package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"oarlock/internal/git"
)

// canAsk reports that a person is at the terminal. The methods below need that.
func (a *App) canAsk() bool { return !a.JSON && isTerminal(a.In) && isTerminal(a.Out) }

// raw runs read while the terminal hands over each key as it comes.
func (a *App) raw(read func(in *os.File)) {
	in := a.In.(*os.File)
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return // the terminal is gone, which is an answer too
	}
	defer func() { _ = term.Restore(int(in.Fd()), before) }()
	read(in)
}

// askKey waits for the first letter of one of the choices. Ctrl-C, Ctrl-D and a terminal that has closed give 'q'.
func (a *App) askKey(choices ...string) (key byte) {
	const ctrlC, ctrlD = 3, 4
	sc, shown, keys := a.screen(), make([]string, len(choices)), map[byte]string{}
	for i, choice := range choices {
		shown[i], keys[choice[0]] = sc.paint("["+choice[:1]+"]", strong)+choice[1:], choice
	}
	key = 'q'
	a.raw(func(in *os.File) {
		typed := make([]byte, 4096)
		// A key that was pressed before the question, as twice by mistake, decides nothing.
		for hasInput(in) {
			if _, err := in.Read(typed); err != nil {
				return
			}
		}
		fmt.Fprint(a.Out, strings.Join(shown, "  "), " > ")
		for {
			n, err := in.Read(typed)
			if err != nil || typed[0] == ctrlC || typed[0] == ctrlD {
				return
			}
			// Nor does a paste, or the sequence of an arrow key.
			if pressed := strings.TrimRight(string(typed[:n]), "\r\n"); len(pressed) == 1 && keys[pressed[0]] != "" {
				key = pressed[0]
				return
			}
		}
	})
	fmt.Fprintln(a.Out, keys[key])
	return key
}

func hasInput(in *os.File) bool {
	var readable unix.FdSet // macOS cannot poll a terminal
	readable.Set(int(in.Fd()))
	n, err := unix.Select(int(in.Fd())+1, &readable, nil, nil, &unix.Timeval{})
	return err == nil && n > 0
}

// askLine reads a line that can be edited, or several that are pasted. ok is false after Ctrl-C or Ctrl-D.
func (a *App) askLine(prompt string) (answer string, ok bool) {
	a.raw(func(in *os.File) {
		t := term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{in, a.Out}, prompt)
		if sc := a.screen(); sc.width > 0 {
			_ = t.SetSize(sc.width, sc.height) // it fails only with the terminal, as the read then does
		}
		t.SetBracketedPasteMode(true)
		defer t.SetBracketedPasteMode(false)
		for {
			line, err := t.ReadLine()
			answer += line + "\n"
			if ok = err == nil; !errors.Is(err, term.ErrPasteIndicator) {
				return
			}
			t.SetPrompt("")
		}
	})
	if !ok {
		fmt.Fprintln(a.Out)
	}
	return strings.TrimSpace(answer), ok
}

// lendTerminal runs a program that the person works in. Ctrl-C is that program's meanwhile.
func (a *App) lendTerminal(cmd *exec.Cmd) error {
	ignored := make(chan os.Signal, 1)
	signal.Notify(ignored, os.Interrupt, syscall.SIGQUIT)
	defer signal.Stop(ignored)
	fd := int(a.In.(*os.File).Fd())
	if before, err := term.GetState(fd); err == nil {
		defer func() { _ = term.Restore(fd, before) }() // one that is killed leaves it raw
	}
	if cmd.Stdin == nil {
		cmd.Stdin = a.In
	}
	cmd.Stdout, cmd.Stderr = a.Out, a.Err
	return cmd.Run()
}

// pagerOf is the command through which git would show a diff in that repository, or "" for none.
func pagerOf(ctx context.Context, repo git.Checkout) string {
	pager, _ := repo.UserCommand(ctx, "var", "GIT_PAGER").Text()
	if _, chosen := os.LookupEnv("GIT_PAGER"); !chosen {
		// pager.diff is a boolean or a command.
		if on, err := repo.UserCommand(ctx, "config", "--type=bool", "pager.diff").Text(); on == "false" {
			pager = ""
		} else if err != nil {
			own, _ := repo.UserCommand(ctx, "config", "pager.diff").Text()
			pager = cmp.Or(own, pager)
		}
	}
	if _, err := exec.LookPath(pager); pager == "cat" || pager == "less" && err != nil {
		return ""
	}
	return pager
}

// page shows text through a pager, or directly if there is none that runs.
func (a *App) page(ctx context.Context, pager, content string) {
	if pager != "" {
		cmd := exec.CommandContext(ctx, "sh", "-c", pager)
		cmd.Stdin, cmd.Env = strings.NewReader(content), append([]string{"LESS=FRX", "LV=-c"}, os.Environ()...) // git's defaults
		const cannotRun = 126
		if exit, failed := errors.AsType[*exec.ExitError](a.lendTerminal(cmd)); !failed || exit.ExitCode() < cannotRun {
			return
		}
	}
	fmt.Fprint(a.Out, content)
}
