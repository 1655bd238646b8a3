package cli

import (
	"context"

	"github.com/spf13/cobra"

	"oarlock/internal/control"
	"oarlock/internal/pack"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

func packCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pack",
		Short:   "Put events, records and logs in one file, for a bug report or an archive",
		Example: "  oarlock pack create rate-limits -o report.tar.gz\n  oarlock pack verify report.tar.gz\n  oarlock pack extract report.tar.gz report",
		Args:    unknownCommand,
		RunE:    needsSubcommand(app),
	}
	cmd.AddCommand(packCreateCommand(app), packVerifyCommand(app), packExtractCommand(app))
	return cmd
}

// packResult is what the pack commands print.
type packResult struct {
	Path string `json:"path"`
	*pack.Manifest
	Bytes  int64  `json:"bytes"` // of the files, unpacked
	Dir    string `json:"dir,omitzero"`
	Masked *int   `json:"masked,omitzero"`
}

func (r packResult) contents() string {
	return text.Count(len(r.Files), "file") + ", " + text.Size(r.Bytes).String()
}

func packCreateCommand(app *App) *cobra.Command {
	var file string
	var all bool
	cmd := &cobra.Command{
		Use:   "create [NAME] -o FILE",
		Short: "Pack an agent, a job, a run or a task, or else this repository",
		Long: "Pack the events, records and logs of an agent, a job, a run or a task, or else of this repository.\n" +
			"Tokens of known shapes are masked, and so are the secrets in copied files, under env and in your variables.\n" + maskingCaveat,
		Example: "  oarlock pack create rate-limits -o report.tar.gz\n  oarlock pack create -o all.tar.gz",
		Args:    arguments(0, 1),
		RunE: app.request(func(ctx context.Context, c *control.Control, args []string) error {
			if file == "" || file == "-" {
				return problem.New(problem.Usage, "a pack needs a file to go to").WithHint("add: -o report.tar.gz")
			}
			selection := pack.Selection{Repo: c.Scope(all)}
			if len(args) > 0 {
				t, err := c.Resolve(ctx, args[0])
				if err != nil {
					return err
				}
				selection.Subject, selection.Task = &t.Subject, t.Task
			}
			ctx, stop := untilSignal(ctx)
			defer stop()
			return createPack(ctx, app, c.Store, selection, file)
		}),
	}
	cmd.Flags().StringVarP(&file, "output", "o", "", "write the pack to `FILE`")
	cmd.Flags().BoolVar(&all, "all", false, "with no NAME, cover every repository")
	return cmd
}

const maskingCaveat = "Masking is best effort: read the pack before you share it."

func createPack(ctx context.Context, app *App, s *store.Store, selection pack.Selection, file string) error {
	entries, secrets, err := pack.Gather(ctx, s, selection)
	if err != nil {
		return err
	}
	m, masked, err := pack.Write(ctx, file, entries, secrets)
	if err != nil {
		return err
	}
	result := packResult{Path: file, Manifest: m, Bytes: m.Size(), Masked: &masked}
	defer app.remark(maskingCaveat)
	return app.say(result, "wrote %s: %s unpacked, %s masked", file, result.contents(), text.Count(masked, "secret"))
}

func packVerifyCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     "verify FILE",
		Short:   "Check that a pack is whole and holds only what its manifest lists",
		Example: "  oarlock pack verify report.tar.gz",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := pack.Verify(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			result := packResult{Path: args[0], Manifest: m, Bytes: m.Size()}
			return app.say(result, "%s is whole: %s", args[0], result.contents())
		},
	}
}

func packExtractCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use:     "extract FILE DIR",
		Short:   "Check a pack and unpack it into a new or empty folder",
		Example: "  oarlock pack extract report.tar.gz report",
		Args:    arguments(2, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			m, err := pack.Extract(ctx, args[0], args[1])
			if err != nil {
				return err
			}
			result := packResult{Path: args[0], Manifest: m, Bytes: m.Size(), Dir: args[1]}
			return app.say(result, "extracted into %s: %s", args[1], result.contents())
		},
	}
}
