package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func validateCommand(app *App) *cobra.Command {
	var graph, schema bool
	cmd := &cobra.Command{
		Use:   "validate PLAN",
		Short: "Check a plan without running it",
		Long: "Check a plan without running it, with the defaults of the repository's .oarlock.yaml.\n" +
			"Every error comes with its file, line and column. PLAN may be - for standard input.",
		Example: "  oarlock validate plan.yaml\n  oarlock validate plan.yaml --graph\n  oarlock validate --schema > plan.schema.json",
		Args: func(cmd *cobra.Command, args []string) error {
			if schema {
				return arguments(0, 1)(cmd, args)
			}
			return arguments(1, 1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if schema {
				return app.printJSON(plan.Schema(run.KnownKinds()))
			}
			return validate(cmd.Context(), app, args[0], graph)
		},
	}
	cmd.Flags().BoolVar(&graph, "graph", false, "print the tasks as a Mermaid flowchart")
	cmd.Flags().BoolVar(&schema, "schema", false, "print the JSON Schema of plan files, for editors")
	cmd.MarkFlagsMutuallyExclusive("graph", "schema")
	return cmd
}

func validate(ctx context.Context, app *App, file string, graph bool) error {
	checkout, err := app.checkout()
	if err != nil && !errors.Is(err, git.ErrNoRepository) {
		return err
	}
	p, warnings, err := run.PlanLoader{Checkout: checkout, Stdin: app.In, Store: app.store}.Load(ctx, file)
	if invalid, ok := errors.AsType[*plan.InvalidError](err); ok && app.JSON {
		return printInvalidPlan(app, invalid)
	} else if err != nil {
		return err
	}

	if !app.JSON {
		for _, w := range warnings {
			app.warn("%s", w)
		}
	}
	result := map[string]any{"valid": true, "name": p.Name, "tasks": taskOutlines(p), "warnings": warnings}
	if graph {
		result["graph"] = p.Mermaid()
		return app.print(result, func(w io.Writer) { fmt.Fprint(w, result["graph"]) })
	}
	return app.say(result, "%s is valid: %s", p.Name, text.Count(len(p.Tasks), "task"))
}

// printInvalidPlan is the usual error document, with each error's place beside it for editors.
func printInvalidPlan(app *App, invalid *plan.InvalidError) error {
	p := problem.Of(invalid)
	p.Hint = string(invalid.Errors[0].Hint)
	err := app.printJSON(struct {
		problem.Reply
		Valid  bool              `json:"valid"`
		Errors []plan.Diagnostic `json:"errors"`
	}{problem.Reply{Error: p}, false, invalid.Errors})
	return cmp.Or[error](err, exitStatus(p.Code.ExitStatus()))
}

type taskOutline struct {
	ID       string      `json:"id"`
	Needs    []string    `json:"needs"`
	Item     store.Text  `json:"item"`
	Try      *plan.Try   `json:"try"`
	Run      store.Text  `json:"run"`
	Agent    *plan.Agent `json:"agent"`
	Prompt   store.Text  `json:"prompt"`
	Writes   []string    `json:"writes"` // null allows any file
	Proof    store.Text  `json:"proof"`
	Review   *plan.Agent `json:"review"`
	Attempts int         `json:"attempts"`
}

func taskOutlines(p *plan.Plan) []taskOutline {
	outlines := make([]taskOutline, len(p.Tasks))
	for i, t := range p.Tasks {
		outlines[i] = taskOutline{
			ID: t.ID, Needs: append([]string{}, t.Needs...), Item: store.Text(t.Item), Run: store.Text(t.Run), Agent: t.Agent,
			Prompt: store.Text(t.Prompt), Writes: t.Writes, Proof: store.Text(t.Proof), Review: t.Review, Attempts: t.Attempts,
		}
		if t.Try.Of != "" {
			outlines[i].Try = &t.Try
		}
	}
	return outlines
}
