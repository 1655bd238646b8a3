package supervisor

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
	"oarlock/internal/problem"
	"oarlock/internal/realpath"
	"oarlock/internal/sandbox"
	"oarlock/internal/store"
)

// complete refuses a spec that could not run as asked, and fills in its defaults.
func (js *Jobs) complete(ctx context.Context, spec *job.Spec) error {
	b, err := backend.Find(spec.Backend.Kind)
	if err != nil {
		return err
	}
	if err := b.Check(ctx, &spec.Backend, spec.Env); err != nil {
		return err
	}
	if spec.Backend.Isolated() {
		spec.Sandbox = nil // its setup runs in the container, which sees less of this machine still
	}
	if spec.Sandbox != nil {
		if err := sandbox.Check(ctx); err != nil {
			return err
		}
	}
	spec.MaxLog = cmp.Or(spec.MaxLog, job.DefaultMaxLog)
	if spec.MaxLog < log.Block {
		return problem.New(problem.Usage, "a log cannot be kept under %s", spec.MaxLog).WithHint("give --max-log 4KiB or more")
	}
	if spec.Dir, err = filepath.Abs(spec.Dir); err == nil {
		spec.Dir, err = realpath.Of(spec.Dir)
	}
	if err != nil {
		return problem.New(backend.CannotStart, "the job has no directory to run in: %w", err).WithHint("change to one that exists")
	}
	if spec.Agent == nil {
		err = job.CheckCommand(spec.Command)
	} else {
		spec.Agent = new(*spec.Agent)
		spec.Worktree = spec.Worktree || spec.Backend.Isolated() && spec.Owner.Run == ""
		err = js.completeAgent(spec)
	}
	if err != nil || spec.Owner.Run != "" && spec.Name != "" {
		return err
	}
	spec.Name = cmp.Or(spec.Name, job.DefaultName(*spec))
	return job.CheckName(spec.Name)
}

// CheckAgent refuses a task's agent whose CLI is not installed, or could not be held to what is asked. It starts nothing.
func (js *Jobs) CheckAgent(spec job.Spec) error {
	spec.Env, spec.Worktree = orOwn(spec.Env), true
	return js.completeAgent(&spec)
}

func (js *Jobs) completeAgent(spec *job.Spec) error {
	a := spec.Agent
	cli, err := kinds.Runner(a.Kind, a.Definition)
	if err != nil {
		return err
	}
	traits := cli.Traits()
	a.Kind = traits.Kind
	spec.Worktree = spec.Worktree || !traits.Guarded() && spec.Owner.Run == ""
	if traits.Via == adapter.ViaACP { // it has no way to tell of a limit, and may wait one out in silence
		spec.Stall = cmp.Or(spec.Stall, job.AgentStall)
	}
	if a.Allow, err = (adapter.Launch{Allow: a.Allow, Interactive: a.Revives != ""}).Level(); err != nil {
		return err
	}
	if a.OnLimit, err = a.OnLimit.Check(); err != nil {
		return err
	}
	if err := job.CheckBudget(a.BudgetUSD); err != nil {
		return err
	}
	env := slices.Concat(spec.Env, spec.Vars)
	if err := checkInstalled(spec, traits, env); err != nil {
		return err
	}
	trial, err := js.agentLaunch(&job.Job{Spec: *spec}, env)
	if err != nil {
		return err
	}
	trial.Prompt = a.Prompt
	_, err = cli.Command(trial)
	return err
}

// checkInstalled looks for the agent's program. That of a command is left to its launch if a setup may yet install it,
// or a PATH of its own may lead into the worktree.
func checkInstalled(spec *job.Spec, traits adapter.Traits, env []string) error {
	program, defined := traits.Program, spec.Agent.Definition
	if traits.Via == adapter.ViaCommand && spec.Setup == "" && backend.Getenv(spec.Vars)("PATH") == "" {
		program = cmp.Or(defined.Installed(), program)
	}
	_, err := backend.LookPath(program, spec.Dir, env)
	missing := problem.New(backend.CannotStart, "%s is not installed: there is no %s on PATH", traits.Title, program)
	switch {
	case err == nil || spec.Backend.Isolated():
		return nil
	case defined == nil:
		return missing.WithHint("install it with: %s", traits.Install)
	case strings.HasPrefix(program, "~"):
		return problem.New(backend.CannotStart, "%s cannot run %s, since no shell reads acp", traits.Title, program).WithHint("write the whole path in place of ~")
	case strings.Contains(program, "/"):
		return err
	}
	return missing.WithHint("install it, or correct the agent under agents")
}

func orOwn(env []string) []string {
	if env == nil {
		return os.Environ()
	}
	return env
}

// refreshNamesake notices the death of a job that is on record with this name.
func (js *Jobs) refreshNamesake(ctx context.Context, j *job.Job) error {
	users, err := store.Get(js.Store, func(tx *store.Tx) ([]store.Subject, error) { return tx.NamesInUse(j.Repo, j.Name) })
	for _, user := range users {
		if user.Type == store.Job && user.UUID != j.UUID && err == nil {
			_, err = js.Get(ctx, user.UUID)
		}
	}
	return err
}

// takeName refuses a name that something alive has.
func takeName(tx *store.Tx, j *job.Job) error {
	users, err := tx.NamesInUse(j.Repo, j.Name)
	if err != nil {
		return err
	}
	for _, user := range users {
		if user.Type == store.Agent {
			a, err := agent.Get(tx, user.UUID)
			if err != nil {
				return err
			}
			if string(a.Job) == j.UUID || !a.Alive() {
				continue
			}
		}
		if user.UUID != j.UUID {
			return problem.New(problem.NameTaken, "the name %s is taken by a live %s", user.Name, user.Type).
				WithHint("choose another name, or end that one with: oarlock stop %s", user.Name)
		}
	}
	return nil
}

// takeConversation refuses a conversation that is open elsewhere. Not every CLI would.
func takeConversation(tx *store.Tx, j *job.Job) error {
	if j.ConversationID == "" {
		return nil
	}
	agents, err := agent.Unended(tx, j.Repo)
	for _, a := range agents {
		ours := string(a.Job) == j.UUID && !j.Status.Ended()
		if string(a.ConversationID) == j.ConversationID && !ours && a.Alive() {
			return problem.New(problem.JobRunning, "the conversation of %s is open in the live agent %s", j.Name, a.Name).
				WithHint("end that session first, or begin a new conversation with: oarlock resume %s --fresh", j.Name)
		}
	}
	return err
}
