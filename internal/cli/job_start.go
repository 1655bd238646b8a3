package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"oarlock/internal/adapter/kinds"
	"oarlock/internal/backend"
	"oarlock/internal/control"
	"oarlock/internal/intake"
	"oarlock/internal/job"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/text"
)

func startCommand(app *App) *cobra.Command {
	var req control.StartRequest
	var agentSpec job.AgentSpec
	var promptFile string
	cmd := &cobra.Command{
		Use:   "start [flags] (-- CMD... | --agent KIND [PROMPT] [-- CLI-FLAGS...])",
		Short: "Run a command or a coding agent as a detached job",
		Long: `Run a command or a coding agent as a job that outlives this terminal. A lone argument is a script for sh -c.
An agent with a PROMPT runs headless ("-" reads the prompt from stdin); without one it is interactive, in tmux.
The command returns once the job runs or waits.

With --proof it is a run of one task: the agent works in a worktree and tries again until the proof passes.
Wait for it with oarlock wait, and take its work with oarlock land.

With --tries it is such a run of rivals, of which one is merged: the first to pass, the reviewer's choice, or yours.

With --into it is one more task of a run, live or ended, and has that plan's defaults.

With --label it is a job that makes such a run of each open issue with that label, once, from the remote's base.
Each becomes a pull request, which is followed as by land --pr --follow. --budget covers one issue with its rounds.`,
		Example: `  oarlock start --name tests -- npm test
  oarlock start --timeout 2h -- 'make && make check'
  oarlock start --agent claude --allow shell --budget 5 --worktree "Fix the flaky login test"
  oarlock start --agent claude --issue 12 --proof "npm test"
  oarlock start --agent claude --label oarlock --every 10m --budget 5 --proof "npm test"
  oarlock start --tries claude,codex --pick you --proof "npm test" "Make the search faster"
  oarlock start --into nightly --needs api --agent claude --proof "npm test" "Document the new endpoint"`,
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, args []string) error {
		forAgent := cmd.Flags().Changed("agent") || plan.TriesAgents(req.Tries) != nil
		if err := checkStartFlags(cmd, forAgent); err != nil {
			return err
		}
		own, rest := args, []string(nil)
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			own, rest = args[:dash], args[dash:]
		}
		switch {
		case forAgent:
			req.Agent, agentSpec.Flags = &agentSpec, rest
			if err := takePrompt(&req, own, promptFile, app.In); err != nil {
				return err
			}
		case len(own) > 0 && len(rest) > 0:
			return problem.New(problem.Usage, "%q comes before --, where only flags belong", own[0]).WithHint("name the job with --name")
		default:
			req.Command = args
		}
		return app.printResult(c.Start(ctx, req))
	})
	flags, spec, a := cmd.Flags(), &req.Spec, &agentSpec
	flags.SortFlags = false
	flags.StringVar(&spec.Name, "name", "", "the job's `NAME`, or the task's id; made up by default")
	flags.StringVar((*string)(&spec.Backend.Kind), "in", "", "`WHERE` it runs: process (the default), tmux or docker")
	flags.BoolVar(&spec.Worktree, "worktree", false, "work on a branch and in a worktree of its own")
	flags.Var((*text.Duration)(&spec.Timeout), "timeout", "end it after it has run this long")
	flags.Var((*text.Duration)(&spec.Stall), "stall", "end it after this long a silence, outside a tool call or a wait for input")
	flags.Var(&spec.MaxLog, "max-log", "keep only this much of its log's end (default 1GiB)")
	flags.StringVar(&spec.Backend.Image, "image", "", "a container's `IMAGE`")
	flags.Var(&spec.Backend.Memory, "memory", "a container's memory limit")
	flags.StringArrayVar(&spec.Backend.Pass, "env", nil, "pass the variable `NAME` into a container; may be repeated")
	flags.StringVar((*string)(&a.Kind), "agent", "", "run the coding CLI `KIND`: "+strings.Join(kinds.RunnerNames(), ", ")+", or a name under agents")
	flags.StringVar(&a.Model, "model", "", "the agent's `MODEL`")
	flags.StringVar((*string)(&a.Allow), "allow", "", "the agent's `LEVEL`: read, edit (the default) or shell")
	flags.Float64Var(&a.BudgetUSD, "budget", 0, "the most that the agent may spend, in `USD`")
	flags.StringVar((*string)(&a.OnLimit), "on-limit", "", "`WHAT` to do at a usage limit or an overload: wait (the default) or fail")
	flags.StringVar(&promptFile, "prompt-file", "", "read the prompt from `FILE`; - is stdin")
	flags.StringVar(&req.Issue, "issue", "", "give the agent the GitHub issue with this `NUMBER` or URL, read with gh")
	flags.StringVar(&req.Label, "label", "", "take each open issue with this `LABEL` to a followed pull request")
	flags.Var((*text.Duration)(&req.Every), "every", "with --label: keep looking for issues, this often; needs dailyBudget")
	optionalInt(flags, &req.MaxOpen, "max-open", fmt.Sprintf("with --label: pause while `N` issues are at work, failed or open as pull requests (default %d)", intake.DefaultMaxOpen))
	addFollowFlags(flags, &req.FollowRequest, "--label")
	flags.StringVar(&req.Proof, "proof", "", "make it a run of one task, which is tried again until `CMD` passes")
	flags.StringVar(&req.Tries, "tries", "", "make it a run of `N` rivals, or of one for each agent in a list such as claude,codex")
	flags.StringVar(&req.Pick, "pick", "", "`WHO` chooses among the rivals: first (the default), review or you")
	flags.StringVar(&spec.Base, "base", "", "start from `BRANCH` and land on it; implies --worktree")
	flags.StringVar(&req.Into, "into", "", "add it to `RUN` as a task")
	flags.StringSliceVar(&req.Needs, "needs", nil, "with --into: the `IDS` of the tasks that must be merged first")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
			return problem.New(problem.Usage, "%w", err).WithHint("a command and its own flags go after --; see: oarlock start --help")
		}
		return err
	})
	return cmd
}

// checkStartFlags refuses a flag that was given, and that the request would not show.
func checkStartFlags(cmd *cobra.Command, forAgent bool) error {
	flags := cmd.Flags()
	for _, name := range []string{"proof", "prompt-file", "issue", "label", "base", "into", "tries", "pick"} {
		if flags.Changed(name) && strings.TrimSpace(flags.Lookup(name).Value.String()) == "" {
			return problem.New(problem.Usage, "--%s is empty", name).WithHint("give it a value, or leave it out")
		}
	}
	if flags.Changed("cluster") && !flags.Changed("into") {
		return problem.New(problem.Usage, "a job runs on this machine, and --cluster only finds the run for --into").WithHint("run a plan there with: oarlock run PLAN --cluster HOST:PORT")
	}
	forAgents := []string{"prompt-file", "issue", "model", "allow", "budget", "on-limit"}
	if !flags.Changed("into") {
		forAgents = append([]string{"proof"}, forAgents...)
	}
	if flag := firstGiven(cmd, forAgents...); flag != "" && !forAgent {
		return problem.New(problem.Usage, "--%s is for agents", flag).WithHint("add --agent KIND, or leave it out")
	}
	forRun := firstGiven(cmd, "proof", "tries", "label")
	if flag := firstGiven(cmd, "in", "image", "memory", "env", "stall", "max-log", "on-limit"); flag != "" && forRun != "" && !flags.Changed("into") {
		return problem.New(problem.Usage, "--%s is for a job, and --%s makes a run", flag, forRun).WithHint("leave one of them out")
	}
	if flags.Changed("every") && flags.Lookup("every").Value.String() == text.Duration(0).String() {
		return problem.New(problem.Usage, "--every is 0").WithHint("give 1m or more, or leave it out to look once")
	}
	if flags.Changed("budget") {
		budget, _ := flags.GetFloat64("budget")
		return control.CheckBudget(&budget)
	}
	return nil
}

// maxPrompt is far more than any model takes.
const maxPrompt text.Size = 16 << 20

// takePrompt completes an agent's request from the arguments before --. With no prompt at all it is interactive.
func takePrompt(req *control.StartRequest, args []string, file string, in io.Reader) (err error) {
	switch a := req.Agent; {
	case len(a.Flags) > 0 && !strings.HasPrefix(a.Flags[0], "-"):
		return problem.New(problem.Usage, "%q comes after --, where only the coding CLI's own flags belong", text.Line(a.Flags[0], maxCell)).
			WithHint("put the prompt before --, as in: oarlock start --agent %s PROMPT", a.Kind)
	case file != "" && len(args) > 0:
		return problem.New(problem.Usage, "there is both a prompt and --prompt-file").WithHint("give one of them")
	case len(args) > 1:
		return problem.New(problem.Usage, "%q is one argument too many", args[1]).WithHint("put the whole prompt in quotes")
	case file != "" || len(args) == 1 && args[0] == "-":
		a.Prompt, err = readPrompt(cmp.Or(file, "-"), in)
	case len(args) == 1:
		a.Prompt = args[0]
	case req.Issue != "" || req.Label != "":
	case req.Backend.Kind != "" && !strings.EqualFold(string(req.Backend.Kind), string(backend.Tmux)):
		return problem.New(problem.Usage, "an agent without a prompt is interactive, which takes tmux").WithHint("give a prompt, or leave out --in")
	default:
		a.Interactive, req.Backend.Kind = true, backend.Tmux
	}
	return err
}

// readPrompt reads a file, or in for "-".
func readPrompt(file string, in io.Reader) (string, error) {
	return readText(file, in, "the prompt", maxPrompt)
}

func readText(file string, in io.Reader, what string, limit text.Size) (string, error) {
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return "", problem.New(problem.InvalidInput, "cannot read %s: %w", what, err)
		}
		defer f.Close()
		in = f
	}
	content, err := text.Read(in, what, limit)
	return string(content), err
}

func writeStarted(w io.Writer, j *job.Job) {
	if j.Status.Ended() {
		writeJobEnd(w, j)
		return
	}
	fmt.Fprintf(w, "%s is %s\n", j.Name, j.Summary())
	var branch, attach string
	if j.Worktree != nil {
		branch = j.Worktree.Branch + " in " + j.Worktree.Path
	}
	if j.HasTerminal() {
		attach = "oarlock attach " + j.Name
	}
	fields(w, "  uuid", j.UUID, "  branch", branch, "  attach", attach, "  follow", "oarlock logs -f "+j.Name)
}
