package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/adapter/kinds"
	"oarlock/internal/agent"
	"oarlock/internal/mail"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// completeNames makes the shell complete each command's names from the store.
func completeNames(app *App, root *cobra.Command) {
	const anAgent, aJob, aRun = store.Agent, store.Job, store.Run
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "show", "events", "dismiss", "stop", "resume":
			cmd.ValidArgsFunction = app.names(cmd, nil, aRun, aJob, anAgent)
		case "logs", "wait", "diff", "land", "drop", "pick", "attach", "open", "review", "keep":
			cmd.ValidArgsFunction = app.names(cmd, nil, aRun, aJob)
		case "notes", "assume":
			cmd.ValidArgsFunction = app.names(cmd, nil, anAgent)
		case "send", "ask":
			cmd.ValidArgsFunction = app.names(cmd, []string{mail.Everyone, agent.You}, anAgent)
		}
		if cmd.Flags().Lookup("agent") != nil {
			_ = cmd.RegisterFlagCompletionFunc("agent", cobra.FixedCompletions(kinds.RunnerNames(), cobra.ShellCompDirectiveNoFileComp))
		}
	}
	_ = root.RegisterFlagCompletionFunc("as", func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return app.namesLike(typed, nil, anAgent), cobra.ShellCompDirectiveNoFileComp
	})
}

func (a *App) names(cmd *cobra.Command, also []string, types ...store.SubjectType) cobra.CompletionFunc {
	several := strings.Contains(cmd.Use, "NAME...")
	return func(_ *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 && !several {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.namesLike(typed, also, types...), cobra.ShellCompDirectiveNoFileComp
	}
}

// namesLike offers nothing on an error, which a shell has no way to show.
func (a *App) namesLike(typed string, names []string, types ...store.SubjectType) []string {
	c, err := a.control()
	if err != nil {
		return nil
	}
	if head, _, ok := strings.Cut(typed, "/"); ok && slices.Contains(types, store.Run) {
		t, _ := c.Resolve(context.Background(), head, store.Run)
		if r, err := run.Get(c.Store, t.UUID); err == nil {
			for _, task := range r.Tasks {
				names = append(names, head+"/"+task.ID)
			}
		}
	} else {
		recent, _ := store.Get(c.Store, func(tx *store.Tx) ([]string, error) { return tx.RecentNames(a.repo(), types...) })
		names = slices.Concat(names, recent)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return !strings.HasPrefix(strings.ToLower(name), strings.ToLower(typed)) || text.Shell(name) != name
	})
}

// addCompletion adds cobra's own command, and gives it --json.
func addCompletion(app *App, root *cobra.Command) {
	var script strings.Builder
	root.SetCompletionCommandGroupID("Set up")
	root.SetOut(&script) // cobra takes the scripts' writer now
	root.InitDefaultCompletionCmd()
	root.SetOut(app.Out)
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short, completion.Example = "Print a script with which a shell completes commands and names", "  source <(oarlock completion bash)"
	completion.Args, completion.RunE = unknownCommand, needsSubcommand(app)
	for _, shell := range completion.Commands() {
		generate := shell.RunE
		shell.RunE = func(cmd *cobra.Command, args []string) error {
			if err := generate(cmd, args); err != nil {
				return err
			}
			return app.print(map[string]string{"shell": cmd.Name(), "script": script.String()}, func(w io.Writer) { fmt.Fprint(w, script.String()) })
		}
	}
}
