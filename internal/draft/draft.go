// Package draft has a read-only agent write a plan. It never runs one.
package draft

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/fleet"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Invalid is the problem of an agent that has used up its answers.
const Invalid problem.Code = "draft_invalid"

// maxAnswers is the first answer and the corrections.
const maxAnswers = 4

// Options say what to draft.
type Options struct {
	Checkout git.Checkout
	Goal     string
	// File must not exist. Default: the plan's name with .yaml, in the current folder.
	File string

	Kind      adapter.Kind // default: the first coding CLI that is installed
	Model     string
	BudgetUSD float64
	Timeout   time.Duration // for each answer
	CallerJob string        // the job that waits for the draft, if one does
	StartedBy string
	Progress  func(line string)
}

// Result is a valid plan that has been saved.
type Result struct {
	Path     string            `json:"path"`
	Name     string            `json:"name"`
	Graph    string            `json:"graph"` // in Mermaid
	Answers  int               `json:"answers"`
	Job      string            `json:"job"`
	CostUSD  *float64          `json:"costUsd"`
	Warnings []plan.Diagnostic `json:"warnings"`
	Plan     *plan.Plan        `json:"-"`
}

// Draft asks until the agent's plan is valid, and saves it. Ending ctx stops the agent.
func Draft(ctx context.Context, st *store.Store, opts Options) (*Result, error) {
	if err := checkFile(opts.File); err != nil {
		return nil, err
	}
	rules, err := run.PlanLoader{Checkout: opts.Checkout}.Options(ctx)
	if err != nil {
		return nil, err
	}
	rules.File = cmp.Or(opts.File, "plan.yaml")
	if named := rules.Config.Agent(string(opts.Kind)); named != nil {
		if named.Definition != nil {
			return nil, problem.New(problem.Usage, "a draft's agent may only read, and %s cannot be held to that", named.Name).WithHint("use a built-in kind")
		}
		opts.Kind, opts.Model = named.Kind, cmp.Or(opts.Model, named.Model)
	}
	jobs := supervisor.New(st)
	j, err := start(ctx, jobs, opts)
	if err != nil {
		return nil, err
	}
	opts.Progress(fmt.Sprintf("%s is studying the repository; follow it with: oarlock logs -f %s", j.Spec.Agent.Kind, j.Name))
	defer fleet.Lend(st, opts.CallerJob, j.UUID)()
	for answers := 1; ; answers++ {
		if j, err = await(ctx, jobs, j); err != nil {
			return nil, err
		}
		source := planIn(j.Last().Text)
		p, warnings, faults := plan.Parse(source, rules)
		if faults == nil {
			r := &Result{Name: p.Name, Graph: p.Mermaid(), Answers: answers, Job: j.UUID, CostUSD: j.Usage().CostUSD, Warnings: warnings, Plan: p}
			if r.Path, err = save(opts.File, p.Name, source); err != nil {
				return nil, problem.New(problem.Failed, "cannot save the plan: %w", err).WithHint("it is at the end of: oarlock logs %s", j.Name)
			}
			return r, nil
		}
		if answers == maxAnswers {
			kept := filepath.Join(jobs.Folder(j.UUID), "plan.yaml")
			if err := os.WriteFile(kept, source, 0o600); err != nil {
				return nil, err
			}
			return nil, problem.New(Invalid, "the agent gave no valid plan in %d answers; the last has these errors:\n%s", answers, faults.Error()).
				WithHint("fix a copy of %s by hand, or draft again with a narrower goal", kept)
		}
		opts.Progress("the plan is not valid, so it goes back: " + text.Line(faults.Error(), 200))
		if _, err := jobs.Resume(context.WithoutCancel(ctx), j.UUID, job.ResumeSpec{Prompt: correction(faults)}); err != nil {
			return nil, err
		}
	}
}

// checkFile refuses, before anything is paid for, a file that could not be saved.
func checkFile(file string) error {
	if file == "" {
		return nil
	}
	if _, err := os.Lstat(file); err == nil {
		return problem.New(problem.InvalidInput, "%s exists", file).WithHint("give another name with -o, or remove it")
	}
	if info, err := os.Stat(filepath.Dir(file)); err != nil || !info.IsDir() {
		return problem.New(problem.InvalidInput, "there is no folder %s to save the plan in", filepath.Dir(file))
	}
	return nil
}

func start(ctx context.Context, jobs *supervisor.Jobs, opts Options) (*job.Job, error) {
	var installed []string
	for _, traits := range run.KnownKinds() {
		if _, err := backend.LookPath(traits.Program, opts.Checkout.Root, os.Environ()); err == nil {
			installed = append(installed, string(traits.Kind))
			opts.Kind = cmp.Or(opts.Kind, traits.Kind)
		}
	}
	prompt, err := firstPrompt(opts.Goal, installed)
	if err != nil {
		return nil, err
	}
	spec := job.Spec{
		Name: "draft", Repo: opts.Checkout.Repo, Dir: opts.Checkout.Root, Timeout: opts.Timeout, StartedBy: opts.StartedBy,
		Agent: &job.AgentSpec{
			// With none installed, the job says how to get the first.
			Kind: cmp.Or(opts.Kind, run.KnownKinds()[0].Kind), Model: opts.Model, BudgetUSD: opts.BudgetUSD,
			Allow: adapter.AllowRead, NoVerbs: true, OnLimit: job.FailOnLimit, Prompt: prompt,
		},
	}
	for n := 2; ; n++ {
		j, err := jobs.Start(context.WithoutCancel(ctx), spec)
		if !problem.Is(err, problem.NameTaken) {
			return j, err
		}
		spec.Name = fmt.Sprintf("draft-%d", n)
	}
}

// await returns the job once it has answered.
func await(ctx context.Context, jobs *supervisor.Jobs, j *job.Job) (*job.Job, error) {
	ended, err := jobs.Wait(ctx, j.UUID)
	if ctx.Err() != nil {
		ended, err = jobs.Stop(context.WithoutCancel(ctx), j.UUID)
	}
	if err != nil || ended.Status == job.Succeeded {
		return ended, err
	}
	return nil, problem.New(problem.Failed, "no plan was drafted: job %s: %s", j.Name, ended.Summary()).
		WithHint("%s", cmp.Or(ended.Fix, "see: oarlock logs "+j.Name))
}

// planIn is the last fenced block of an answer that looks like a plan, or else all of the answer.
// Only a fence at the start of a line counts, since the plan's prompts may hold indented ones.
func planIn(answer string) []byte {
	found, parts := answer, strings.Split("\n"+answer, "\n```")
	for i := 1; i < len(parts); i += 2 {
		if _, block, _ := strings.Cut(parts[i], "\n"); found == answer || strings.Contains(block, "tasks") {
			found = block
		}
	}
	return []byte(strings.Trim(found, "\r\n") + "\n")
}

// save writes a new file, and never over one that is there.
func save(file, name string, source []byte) (string, error) {
	for n, path := 2, cmp.Or(file, name+".yaml"); ; n, path = n+1, fmt.Sprintf("%s-%d.yaml", name, n) {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if errors.Is(err, fs.ErrExist) && file == "" {
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = f.Write(source)
		return path, errors.Join(err, f.Close())
	}
}
