// Package cli is the command line. A command parses, calls and prints; the rules live in what it calls.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"oarlock/internal/control"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/store"
)

// App is what every command shares. Results go to Out and remarks to Err.
type App struct {
	In       io.Reader
	Out, Err io.Writer

	JSON bool
	As   string // the agent that the person acts as

	cluster clusterOptions
	opened  *store.Store
}

// store opens the store on first use.
func (a *App) store() (*store.Store, error) {
	if a.opened != nil {
		return a.opened, nil
	}
	home, err := store.DefaultHome()
	if err != nil {
		return nil, err
	}
	a.opened, err = store.Open(home)
	return a.opened, err
}

// checkout is the work tree that the command runs in. Outside one, the error tells the user so.
func (a *App) checkout() (git.Checkout, error) { return git.Find(".") }

// repo identifies the repository that the command runs in; "" outside any.
func (a *App) repo() string {
	checkout, _ := a.checkout()
	return checkout.Repo
}

// scope is the repository that a list covers; nil for all. Outside any repository a list covers all.
func (a *App) scope(all bool) *string {
	if repo := a.repo(); !all && repo != "" {
		return &repo
	}
	return nil
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks the person, unless they gave --yes. With nobody to ask it refuses.
func (a *App) confirm(yes bool, question string) error {
	if yes {
		return nil
	}
	if !isTerminal(a.In) {
		return problem.New(problem.Usage, "there is no terminal to ask: %s", question).WithHint("answer with --yes")
	}
	fmt.Fprintf(a.Err, "%s [y/N] ", question)
	answer, err := bufio.NewReader(a.In).ReadString('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return problem.New(problem.Failed, "nothing was done")
	}
	return nil
}

// control serves whoever runs the command.
func (a *App) control() (*control.Control, error) {
	caller, err := a.caller()
	checkout, _ := a.checkout() // a verb that needs one says so
	return &control.Control{
		Store: a.opened, Caller: caller, Checkout: checkout, MirrorsFresh: a.cluster.discovered, Warn: func(warning string) { a.warn("%s", warning) },
	}, err
}

// request is the RunE of a command that goes through control.
func (a *App) request(do func(ctx context.Context, c *control.Control, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.control()
		if err != nil {
			return err
		}
		return do(cmd.Context(), c, args)
	}
}

// untilSignal lets a command that is interrupted undo what it has half done.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
