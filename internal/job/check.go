package job

import (
	"cmp"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/agent"
	"oarlock/internal/backend"
	"oarlock/internal/job/log"
	"oarlock/internal/problem"
	"oarlock/internal/sandbox"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// complete refuses a spec that could not run as asked, and fills in its defaults.
func (js *Jobs) complete(ctx context.Context, spec *Spec) error {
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
	spec.MaxLog = cmp.Or(spec.MaxLog, DefaultMaxLog)
	if spec.MaxLog < log.Block {
		return problem.New(problem.Usage, "a log cannot be kept under %s", spec.MaxLog).WithHint("give --max-log 4KiB or more")
	}
	if spec.Dir, err = filepath.Abs(spec.Dir); err == nil {
		spec.Dir, err = filepath.EvalSymlinks(spec.Dir)
	}
	if err != nil {
		return problem.New(backend.CannotStart, "the job has no directory to run in: %w", err).WithHint("change to one that exists")
	}
	if spec.Agent == nil {
		err = checkCommand(spec.Command)
	} else {
		spec.Agent = new(*spec.Agent)
		spec.Worktree = spec.Worktree || spec.Backend.Isolated() && spec.Owner.Run == ""
		err = js.completeAgent(spec)
	}
	if err != nil || spec.Owner.Run != "" && spec.Name != "" {
		return err
	}
	spec.Name = cmp.Or(spec.Name, defaultName(*spec))
	return checkName(spec.Name)
}

func checkCommand(command []string) error {
	if len(command) == 0 || strings.TrimSpace(command[0]) == "" {
		return problem.New(problem.Usage, "there is no command to run").WithHint("give one after --, as in: oarlock start -- npm test")
	}
	return nil
}

// CheckAgent refuses a task's agent whose CLI is not installed, or could not be held to what is asked. It starts nothing.
func (js *Jobs) CheckAgent(a AgentSpec, dir string, env []string) error {
	return js.completeAgent(&Spec{Agent: &a, Dir: dir, Env: orOwn(env), Worktree: true})
}

func (js *Jobs) completeAgent(spec *Spec) error {
	a := spec.Agent
	cli, err := kinds.Find(string(a.Kind))
	if err != nil {
		return err
	}
	traits := cli.Traits()
	a.Kind = traits.Kind
	if a.Allow, err = (adapter.Launch{Allow: a.Allow, Interactive: a.Revives != ""}).Level(); err != nil {
		return err
	}
	if a.OnLimit, err = a.OnLimit.check(); err != nil {
		return err
	}
	if err := checkBudget(a.BudgetUSD); err != nil {
		return err
	}
	env := slices.Concat(spec.Env, spec.Vars)
	if _, err := backend.LookPath(traits.Program, spec.Dir, env); err != nil && !spec.Backend.Isolated() {
		return problem.New(backend.CannotStart, "%s is not installed: there is no %s on PATH", traits.Title, traits.Program).
			WithHint("install it with: %s", traits.Install)
	}
	trial, err := js.agentLaunch(&Job{Spec: *spec}, env)
	if err != nil {
		return err
	}
	trial.Prompt = a.Prompt
	_, err = cli.Command(trial)
	return err
}

func (o OnLimit) check() (OnLimit, error) {
	switch choice := OnLimit(strings.ToLower(string(o))); choice {
	case "", WaitOnLimit:
		return WaitOnLimit, nil
	case FailOnLimit:
		return choice, nil
	default:
		return "", problem.New(problem.Usage, "%q is not a choice for --on-limit", o).WithHint("use wait or fail")
	}
}

func checkBudget(usd float64) error {
	if usd < 0 || math.IsNaN(usd) || math.IsInf(usd, 0) {
		return problem.New(problem.Usage, "%v is not a budget", usd).WithHint("give dollars, as in --budget 2.50")
	}
	return nil
}

const maxName = 64

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.", r)
}

func checkName(name string) error {
	switch {
	case strings.EqualFold(name, agent.You) || strings.EqualFold(name, "all"):
		return problem.New(problem.Usage, "%q has a meaning of its own, so no job can be named that", name).WithHint("choose another name")
	case len(name) > maxName, strings.ContainsFunc(name, func(r rune) bool { return !inName(r) }),
		strings.ContainsAny(name[:1], "-."), strings.Contains(name, ".."), strings.HasSuffix(name, "."):
		return problem.New(problem.Usage, "%q cannot be a job's name", text.Cap(name, 2*maxName)).
			WithHint("use up to %d letters, digits, '-', '_' and '.', and start with a letter or a digit", maxName)
	}
	return nil
}

// defaultName is the program's name with the start of the uuid: npm-3f2a9c.
func defaultName(spec Spec) string {
	var word string
	if spec.Agent != nil {
		word = string(spec.Agent.Kind)
	} else {
		word = filepath.Base(strings.Fields(spec.Command[0])[0])
	}
	// A script may begin with NAME=value, and a value is no name.
	if strings.ContainsFunc(word, func(r rune) bool { return !inName(r) }) || len(word) > 20 || checkName(word) != nil {
		word = "job"
	}
	return word + "-" + spec.UUID[:6]
}

func orOwn(env []string) []string {
	if env == nil {
		return os.Environ()
	}
	return env
}

// refreshNamesake notices the death of a job that is on record with this name.
func (js *Jobs) refreshNamesake(ctx context.Context, j *Job) error {
	users, err := store.Get(js.Store, func(tx *store.Tx) ([]store.Subject, error) { return tx.NamesInUse(j.Repo, j.Name) })
	for _, user := range users {
		if user.Type == store.Job && user.UUID != j.UUID && err == nil {
			_, err = js.Get(ctx, user.UUID)
		}
	}
	return err
}

// takeName refuses a name that something alive has.
func (j *Job) takeName(tx *store.Tx) error {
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
func (j *Job) takeConversation(tx *store.Tx) error {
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
