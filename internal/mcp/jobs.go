package mcp

import (
	"context"
	"strings"
	"time"

	"oarlock/internal/adapter"
	"oarlock/internal/adapter/kinds"
	"oarlock/internal/control"
	"oarlock/internal/cost"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/land"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/work"
)

func (s *server) addJobTools() {
	addTool(s, "start", runs, "Start a command, or another coding agent with a prompt, as a detached job. With a proof it is a run of one task, and with into a task of a run that you started. "+
		"The kinds of agent are "+strings.Join(kinds.RunnerNames(), ", ")+".", start)
	addTool(s, "jobs", reads, "List the jobs that run or wait, and the latest that have ended.", listJobs)
	addTool(s, "logs", reads, "Read the head and the tail of a job's or a task's output.", logs)
	addTool(s, "run", runs, "Start a run of a plan file. It continues by itself, on a branch of its own.", runPlan)
	addTool(s, "runs", reads, "List the latest runs of plans with their tasks.", listRuns)
	addTool(s, "report", reads, "List what each job and task has done lately, with its cost, its agent's report and its warnings.", report)
	addTool(s, "show", reads, "Get the record of an agent, a job, a run or a task.", show)
	addTool(s, "diff", reads, "Read what a worktree job, a run or a task has changed.", diff)
	addTool(s, "wait", reads, "Wait for a job, a run or a task to end, and get its record.", wait)
	addTool(s, "stop", runs, "Stop a job, a run or a task that you started.", stop)
	addTool(s, "resume", runs, "Let a job, a run or a task that you started continue, perhaps with another prompt. A prompt revises a task that is done.", resume)
	addTool(s, "pick", runs, "Choose which of a task's rivals is merged, in a run that you started. Name one that has passed, as RUN/ID-N.", pick)
	addTool(s, "drop", runs, "Take a task, a run or a worktree job that you started out of what will land, or bring it back.", drop)
	addTool(s, "land", runs, "Take the work of a worktree job, a run or a task that you started to its base branch or a pull request, verified.", landWork)
}

const (
	listed      = 20 // ended jobs or runs in a list
	outputBytes = 16 << 10
	patchBytes  = 64 << 10
	reportBytes = 1 << 10 // of each agent's, in a list
)

func record(result control.Result, err error) (any, error) { return result.Record, err }

type nameInput struct {
	Name string `json:"name" jsonschema:"a name, a uuid or RUN/TASK"`
}

type startInput struct {
	Name     string   `json:"name,omitempty"`
	Command  []string `json:"command,omitempty" jsonschema:"a program and its arguments, or one shell script"`
	Agent    string   `json:"agent,omitempty" jsonschema:"in place of a command: a kind of coding CLI, or a name under agents"`
	Prompt   string   `json:"prompt,omitempty" jsonschema:"the agent's task"`
	Allow    string   `json:"allow,omitempty" jsonschema:"what the agent may do: read, edit (the default) or shell"`
	Worktree bool     `json:"worktree,omitempty" jsonschema:"work on a branch and in a worktree of its own"`
	Proof    string   `json:"proof,omitempty" jsonschema:"a command that must pass on the agent's work; it tries again until then"`
	Budget   *float64 `json:"budget,omitempty" jsonschema:"the most that the agent may spend, in US dollars"`
	Tries    string   `json:"tries,omitempty" jsonschema:"make rivals of it, of which one is merged: a number, or in place of agent, several with commas between them"`
	Pick     string   `json:"pick,omitempty" jsonschema:"with tries: first (the default), review, or you to choose with the pick tool"`
	Into     string   `json:"into,omitempty" jsonschema:"a run to add it to as a task, whose id is name"`
	Needs    []string `json:"needs,omitempty" jsonschema:"with into: the ids of the tasks that must be merged first"`
	Label    string   `json:"label,omitempty" jsonschema:"the person only: take each open issue with this label to a followed pull request"`
	Every    string   `json:"every,omitempty" jsonschema:"with label: keep looking, this often, such as 10m"`
	MaxOpen  *int     `json:"maxOpen,omitempty" jsonschema:"with label: pause while so many issues are open; 5 by default"`
	followInput
}

type followInput struct {
	Rounds *int `json:"rounds,omitempty" jsonschema:"how often a follower may answer checks and comments; 5 by default"`
	Merge  bool `json:"merge,omitempty" jsonschema:"the person only: have the follower merge once all checks have passed"`
}

func start(ctx context.Context, c *control.Control, in startInput) (any, error) {
	forAgent := in.Agent != "" || plan.TriesAgents(in.Tries) != nil
	if forAgent == (len(in.Command) > 0) || !forAgent && (in.Prompt != "" || in.Budget != nil) {
		return nil, problem.New(problem.Usage, "give either a command, or an agent and a prompt")
	}
	if err := control.CheckBudget(in.Budget); err != nil {
		return nil, err
	}
	req := control.StartRequest{Spec: job.Spec{Name: in.Name, Command: in.Command, Worktree: in.Worktree, Dir: c.Checkout.Root}, Proof: in.Proof, Into: in.Into, Needs: in.Needs}
	req.Tries, req.Pick = in.Tries, in.Pick
	req.Label, req.MaxOpen, req.FollowRequest = in.Label, in.MaxOpen, control.FollowRequest(in.followInput)
	if in.Every != "" {
		if err := (*text.Duration)(&req.Every).Set(in.Every); err != nil {
			return nil, problem.New(problem.Usage, "every: %w", err)
		}
	}
	if forAgent {
		req.Agent = &job.AgentSpec{Kind: adapter.Kind(in.Agent), Prompt: in.Prompt, Allow: adapter.Allow(in.Allow), BudgetUSD: cost.OrZero(in.Budget)}
	}
	return record(c.Start(ctx, req))
}

func listJobs(ctx context.Context, c *control.Control, _ struct{}) (any, error) {
	jobs, err := supervisor.New(c.Store).List(ctx, job.Filter{Repo: c.Scope(false), Alone: true, Limit: listed})
	return result{"jobs": jobs}, err
}

func listRuns(_ context.Context, c *control.Control, _ struct{}) (any, error) {
	all, err := run.List(c.Store, run.Filter{Repo: c.Scope(false), Limit: listed})
	return result{"runs": all}, err
}

func logs(ctx context.Context, c *control.Control, in nameInput) (any, error) {
	j, remote, err := c.Output(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	if remote != nil {
		output, _, err := remote.Log(ctx, c.Store)
		return result{"name": remote.Task, "output": text.HeadTail(output, outputBytes)}, err
	}
	output, err := j.Output(outputBytes)
	return result{"name": j.Name, "status": j.Status, "output": output}, err
}

func show(ctx context.Context, c *control.Control, in nameInput) (any, error) {
	return c.Show(ctx, in.Name)
}

func diff(ctx context.Context, c *control.Control, in nameInput) (any, error) {
	change, err := c.Diff(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	patch := text.NewHead(patchBytes)
	err = change.Patch(ctx, patch, false)
	return work.Patched{Diff: change, Patch: patch.String()}, err
}

func stop(ctx context.Context, c *control.Control, in nameInput) (any, error) {
	return record(c.Stop(ctx, in.Name))
}

func pick(ctx context.Context, c *control.Control, in nameInput) (any, error) {
	return record(c.Pick(ctx, in.Name))
}

type waitInput struct {
	nameInput
	TimeoutSeconds int `json:"timeoutSeconds,omitempty" jsonschema:"how long to wait; 50 by default"`
}

func wait(ctx context.Context, c *control.Control, in waitInput) (any, error) {
	ctx, cancel := within(ctx, in.TimeoutSeconds)
	defer cancel()
	results, err := c.Wait(ctx, in.Name)
	if err != nil {
		return nil, err
	}
	return results[0].Record, nil
}

type resumeInput struct {
	nameInput
	Prompt  string   `json:"prompt,omitempty" jsonschema:"what to tell its agent"`
	Budget  *float64 `json:"budget,omitempty" jsonschema:"in US dollars: what a job may spend from now on, or a run's new total"`
	Fresh   bool     `json:"fresh,omitempty" jsonschema:"a job: start a new conversation"`
	Recheck bool     `json:"recheck,omitempty" jsonschema:"a task: check its work again, with no agent"`
	Skip    bool     `json:"skip,omitempty" jsonschema:"a task: let the rest continue without it"`
	Allow   string   `json:"allow,omitempty" jsonschema:"what its agent may do from now on: read, edit or shell; only the person may give more"`
	Model   string   `json:"model,omitempty" jsonschema:"its agent's model from now on"`
	Rebase  bool     `json:"rebase,omitempty" jsonschema:"put the work on its base as it is now, and have its agent fix what conflicts or fails there"`
	Onto    string   `json:"onto,omitempty" jsonschema:"with rebase: the branch to put it on, in place of its base"`
	FromPR  bool     `json:"fromPr,omitempty" jsonschema:"answer its pull request once: failed checks, new comments, a conflict and others' commits. It returns when that has ended"`
}

func resume(ctx context.Context, c *control.Control, in resumeInput) (any, error) {
	return record(c.Resume(ctx, in.Name, control.ResumeRequest{
		Prompt: in.Prompt, Budget: in.Budget, Fresh: in.Fresh, Recheck: in.Recheck, Skip: in.Skip,
		Allow: adapter.Allow(in.Allow), Model: in.Model, Rebase: in.Rebase, Onto: in.Onto, FromPR: in.FromPR,
	}))
}

type dropInput struct {
	nameInput
	Others []string `json:"others,omitempty" jsonschema:"more names, such as the tasks that need this one"`
	Undo   bool     `json:"undo,omitempty" jsonschema:"bring it back"`
}

func drop(ctx context.Context, c *control.Control, in dropInput) (any, error) {
	results, err := c.Drop(ctx, append([]string{in.Name}, in.Others...), in.Undo)
	if err != nil {
		return nil, err
	}
	return results[0].Record, nil
}

type landInput struct {
	nameInput
	Then    []string `json:"then,omitempty" jsonschema:"more names, to land in turn"`
	Partial bool     `json:"partial,omitempty" jsonschema:"land what there is of work that did not succeed"`
	Squash  bool     `json:"squash,omitempty" jsonschema:"as one commit"`
	Message string   `json:"message,omitempty" jsonschema:"as one commit with this message"`
	PR      bool     `json:"pr,omitempty" jsonschema:"push and open a pull request instead"`
	Title   string   `json:"title,omitempty" jsonschema:"of the pull request"`
	Body    string   `json:"body,omitempty" jsonschema:"of the pull request"`
	Follow  bool     `json:"follow,omitempty" jsonschema:"with pr: start a job that answers its failed checks, comments and conflicts"`
	followInput
}

func landWork(ctx context.Context, c *control.Control, in landInput) (any, error) {
	opts := control.LandRequest{
		Options: land.Options{Partial: in.Partial, Squash: in.Squash, Message: in.Message, PR: in.PR, Title: in.Title, Body: in.Body},
		Follow:  in.Follow, FollowRequest: control.FollowRequest(in.followInput),
	}
	if len(in.Then) == 0 {
		return record(c.LandAndFollow(ctx, in.Name, opts))
	}
	var records []any
	err := c.LandAll(ctx, append([]string{in.Name}, in.Then...), opts, func(r control.Result) { records = append(records, r.Record) })
	return map[string]any{"landings": records}, err
}

type runInput struct {
	Plan  string `json:"plan" jsonschema:"the plan file: absolute, or from the top of your checkout"`
	Name  string `json:"name,omitempty" jsonschema:"in place of the plan's"`
	Fetch bool   `json:"fetch,omitempty" jsonschema:"start from the remote's base as it is now"`
}

func runPlan(ctx context.Context, c *control.Control, in runInput) (any, error) {
	return record(c.Run(ctx, control.RunRequest{PlanFile: fromTop(c, in.Plan)[0], Name: in.Name, Fetch: in.Fetch}))
}

type reportInput struct {
	Since string `json:"since,omitempty" jsonschema:"how far back to look, such as 12h or 7d; 24h by default"`
}

func report(ctx context.Context, c *control.Control, in reportInput) (any, error) {
	span := text.Duration(control.ReportSpan)
	if in.Since != "" {
		if err := span.Set(in.Since); err != nil {
			return nil, problem.New(problem.Usage, "since: %w", err)
		}
	}
	r, err := c.Report(ctx, time.Duration(span), false)
	if err != nil {
		return nil, err
	}
	for i := range r.Work {
		r.Work[i].Report = store.Text(text.HeadTail(string(r.Work[i].Report), reportBytes))
	}
	return r, nil
}
