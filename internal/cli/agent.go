package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"oarlock/internal/agent"
	"oarlock/internal/claim"
	"oarlock/internal/control"
	"oarlock/internal/hook"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// caller is the agent whose shell the command runs in, or the person.
func (a *App) caller() (agent.Agent, error) {
	s, err := a.store()
	if err != nil {
		return agent.Agent{}, err
	}
	return agent.Caller(s, a.repo(), a.As)
}

func agentsCommand(app *App) *cobra.Command {
	var all, ended bool
	cmd := &cobra.Command{
		Use:     "agents",
		Short:   "List the agents in this repository, with their tasks and files",
		Example: "  oarlock agents\n  oarlock agents --all --ended --json",
		Args:    arguments(0, 0),
		RunE: app.request(func(ctx context.Context, c *control.Control, _ []string) error {
			records, err := c.Agents(ctx, agent.Filter{Repo: c.Scope(all), Ended: ended})
			if err != nil {
				return err
			}
			persons, err := claim.OfPerson(c.Store, c.Scope(all))
			if err != nil {
				return err
			}
			return app.print(records, func(w io.Writer) {
				agentTable(w, records, c.Caller)
				if len(persons) > 0 {
					fmt.Fprintf(w, "The person holds %s.\n", text.Some(persons, 10))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&all, "all", false, "cover every repository")
	cmd.Flags().BoolVar(&ended, "ended", false, "list ended agents too")
	return cmd
}

func agentTable(w io.Writer, records []agent.Record, caller agent.Agent) {
	if len(records) == 0 {
		fmt.Fprintln(w, "No agents. After `oarlock init`, each coding CLI that you start here shows as one.")
		return
	}
	var rows [][]string
	for _, r := range records {
		name := r.Name
		if r.UUID == caller.UUID {
			name += " (you)"
		}
		if !r.PublishedAt.IsZero() {
			name += fmt.Sprintf(" (on %s, %s ago)", r.Machine, elapsed(r.PublishedAt, store.Time{}))
		}
		rows = append(rows, []string{name, string(r.Kind), agentState(r), string(r.Branch), text.Line(string(r.Task), 60), text.Some(r.Claims, 3)})
	}
	table(w, []string{"NAME", "KIND", "ACTIVITY", "BRANCH", "TASK", "HOLDS"}, rows)
	for _, r := range records {
		for _, wait := range r.WaitsFor {
			fmt.Fprintln(w, waitLine(wait))
		}
	}
}

func agentState(r agent.Record) string {
	if r.Lifecycle == agent.Active {
		return string(r.Activity)
	}
	return string(r.Activity) + ", " + string(r.Lifecycle)
}

func waitLine(w agent.Wait) string {
	line := fmt.Sprintf("%s was denied %s, held by %s", w.Agent, text.Line(w.Path, maxCell), w.Holder)
	if w.Waiting {
		line = fmt.Sprintf("%s waits for %s, held by %s", w.Agent, text.Line(w.Path, maxCell), w.Holder)
	}
	if w.HolderIdle {
		line += ", which is idle"
	}
	return line
}

func doingCommand(app *App) *cobra.Command {
	var blocked string
	var done bool
	cmd := &cobra.Command{
		Use:   "doing TEXT",
		Short: "Say what you are working on, for peers and the person to see",
		Long: `Say what you are working on. Peers see it in their briefings and denials, and the person in "oarlock status".
With --blocked or --done the text may be left out. Neither releases a claim.`,
		Example: `  oarlock doing "add rate limits to the API"
  oarlock doing --blocked "need the staging key"
  oarlock doing --done`,
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, args []string) error {
		if cmd.Flags().Changed("blocked") && strings.TrimSpace(blocked) == "" {
			return problem.New(problem.Usage, "--blocked needs a reason").WithHint("say what would let you continue")
		}
		return app.printResult(c.Doing(ctx, agent.Statement{Task: prose(args...), Blocked: prose(blocked), Done: done}))
	})
	cmd.Flags().StringVar(&blocked, "blocked", "", "you cannot continue, and `WHY`")
	cmd.Flags().BoolVar(&done, "done", false, "the task is finished")
	cmd.MarkFlagsMutuallyExclusive("blocked", "done")
	return cmd
}

func hookCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hook KIND",
		Short: "Answer one hook call of a coding CLI",
		Long: `Answer one hook call of a coding CLI, which passes it as JSON on stdin. "oarlock init" installs this command.
It denies the call, adds context or says nothing. If something goes wrong it lets the call
through, says so, and logs the fault for "oarlock doctor".`,
		Example: `  echo '{"hook_event_name":"SessionStart","session_id":"1","cwd":"."}' | oarlock hook claude`,
		RunE: func(_ *cobra.Command, args []string) error {
			if status := hook.Main(args); status != 0 {
				return exitStatus(status)
			}
			return nil
		},
	}
}

func describeAgent(w io.Writer, r agent.Record) {
	var subagents, waits []string
	for _, s := range r.Subagents {
		subagents = append(subagents, strings.TrimSpace(string(s.Type)+" "+s.ID))
	}
	for _, wait := range append(r.WaitsFor, r.Waiters...) {
		waits = append(waits, waitLine(wait))
	}
	pid, forkOf := "", r.ForkOf
	if r.PID != nil {
		pid = fmt.Sprint(*r.PID)
	}
	if r.Fork && forkOf == "" {
		forkOf = store.Text("a conversation that oarlock has not seen")
	}
	fields(w, "agent", r.Name, "kind", string(r.Kind), "activity", agentState(r), "question", string(r.Question),
		"task", string(r.Task), "blocked", string(r.BlockedReason), "checkout", string(r.Checkout), "branch", string(r.Branch),
		"holds", strings.Join(r.Claims, "\n"), "waits", strings.Join(waits, "\n"),
		"fork of", string(forkOf), "forks", strings.Join(r.Forks, ", "), "subagents", strings.Join(subagents, "\n"),
		"pid", pid, "terminal", string(r.Terminal), "tmux pane", string(r.TmuxPane),
		"started", clock(r.StartTime), "ended", clock(r.EndTime),
		"conversation", string(r.ConversationID), "uuid", r.UUID, "last message", string(r.LastMessage))
}
