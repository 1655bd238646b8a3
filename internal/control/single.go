package control

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/commitmsg"
	"oarlock/internal/forge"
	"oarlock/internal/plan"
	"oarlock/internal/run"
	"oarlock/internal/run/step"
	"oarlock/internal/text"
)

// startTask starts a run of one task, with no plan file. With an issue, the prompt may be empty.
func (c *Control) startTask(ctx context.Context, start StartRequest, issue *forge.Issue) (Result, error) {
	spec, err := c.singleSpec(ctx, start, issue)
	if err != nil {
		return Result{}, err
	}
	return c.createRun(ctx, spec)
}

func (c *Control) singleSpec(ctx context.Context, start StartRequest, issue *forge.Issue) (run.Spec, error) {
	if err := c.needCheckout(); err != nil {
		return run.Spec{}, err
	}
	opts, err := run.PlanLoader{Checkout: c.Checkout}.Options(ctx)
	if err != nil {
		return run.Spec{}, err
	}
	a := start.Agent
	req := plan.Request{
		Name: start.Name, Base: start.Base, Agent: start.agentName(), Model: a.Model, Allow: a.Allow, Proof: start.Proof, Budget: a.BudgetUSD, Timeout: text.Duration(start.Timeout),
		Tries: start.Tries, Pick: start.Pick,
	}
	spec := run.Spec{Origin: step.Origin{Single: true}}
	prompt, message, name := promptOf(a.Prompt, issue)
	if issue != nil {
		spec.Origin.Issue = issue.URL
	}
	// The prompt is no plan's text, so the parser has nothing to fill in or to refuse there.
	req.Name, req.Prompt = cmp.Or(req.Name, name), "prompt"
	p, warnings, err := plan.Single(req, opts)
	if err != nil {
		return spec, err
	}
	for i := range p.Tasks {
		if err := checkCosted(a.BudgetUSD, p.Tasks[i].Agent); err != nil {
			return spec, err
		}
	}
	for _, w := range warnings {
		c.warn(w.String())
	}
	for i := range p.Tasks {
		p.Tasks[i].Prompt, p.Tasks[i].PromptMessage = prompt, message
	}
	spec.Plan = p
	return spec, nil
}

// checkCosted refuses a --budget if all of these agents are CLIs without hooks, whose spending it could not bind. A plan's own budget only warns.
func checkCosted(budget float64, agents ...*plan.Agent) (refusal error) {
	for _, a := range agents {
		cli, err := a.CLI()
		if err != nil || cli.Traits().Guarded() {
			return err
		}
		_, refusal = cli.Traits().CheckUnguarded(adapter.Launch{BudgetUSD: budget}, true)
	}
	return refusal
}

// checkFirstBudget is checkCosted for a run that has had no budget. One that has must be able to get more.
func (c *Control) checkFirstBudget(r *run.Run, budget float64) error {
	p, err := run.Plan(c.Store, r.UUID)
	if err != nil || p.Budget > 0 {
		return err
	}
	var agents []*plan.Agent
	for i := range p.Tasks {
		agents = append(agents, p.Tasks[i].Agents()...)
	}
	return checkCosted(budget, agents...)
}

// promptOf gives a task's whole prompt, what stands in for its commit's message, and a name. The issue may be nil.
func promptOf(typed string, issue *forge.Issue) (prompt, message, name string) {
	if issue == nil {
		return typed, commitmsg.FromPrompt(typed), nameFrom(typed)
	}
	// A stranger's title must not close other issues from a commit's message.
	title := regexp.MustCompile(`(?i)(#|gh-|/issues/)(\d)`).ReplaceAllString(issue.Title, "$1 $2")
	message = commitmsg.FromPrompt(text.Line(cmp.Or(commitmsg.Defuse(title), "Resolve an issue"), commitmsg.MaxSubject)) + "\n\nFor " + issue.URL
	return issue.Prompt(typed), message, fmt.Sprintf("issue-%d", issue.Number)
}

// nameFrom makes a run's name of a prompt's first words; "" if they have no letter or digit.
func nameFrom(prompt string) string {
	const mostWords, mostBytes = 4, 32
	first, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	words := strings.Split(plan.Slug(strings.ToLower(first)), "-")
	words = words[:min(len(words), mostWords)]
	for len(words) > 1 && len(strings.Join(words, "-")) > mostBytes {
		words = words[:len(words)-1]
	}
	return plan.Slug(strings.Join(words, "-"))
}
