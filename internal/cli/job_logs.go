package cli

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"oarlock/internal/control"
	"oarlock/internal/job"
	"oarlock/internal/job/log"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/run"
	"oarlock/internal/text"
)

type logsOptions struct {
	log.PrintOptions
	ranged   bool
	from, to int64
}

func logsCommand(app *App) *cobra.Command {
	var opts logsOptions
	var byteRange string
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print a job's output",
		Long: `Print the output of a job or a task: an agent's as a transcript, a command's without terminal escapes.
--raw and --range give the bytes as they are. With --json the output is in "text", and with --raw too in "base64".`,
		Example: "  oarlock logs -f build\n  oarlock logs rate-limits/limiter --tail 20\n  oarlock logs build --range 4096:8192",
		Args:    arguments(1, 1),
	}
	cmd.RunE = app.request(func(ctx context.Context, c *control.Control, args []string) (err error) {
		switch {
		case !cmd.Flags().Changed("tail"):
			opts.Tail = -1
		case opts.Tail < 0:
			return problem.New(problem.Usage, "%d is not a number of lines", opts.Tail).WithHint("give --tail 0 or more")
		}
		if cmd.Flags().Changed("range") {
			opts.ranged = true
			if opts.from, opts.to, err = parseRange(byteRange); err != nil {
				return err
			}
		}
		return printLogs(ctx, app, c, args[0], opts)
	})
	cmd.Flags().BoolVarP(&opts.Follow, "follow", "f", false, "continue until the job ends")
	cmd.Flags().IntVarP(&opts.Tail, "tail", "n", 0, "only the last `N` lines")
	cmd.Flags().BoolVar(&opts.Raw, "raw", false, "the log's very bytes")
	cmd.Flags().StringVar(&byteRange, "range", "", "the bytes at the offsets `FROM:TO`, without TO; either may be left out")
	cmd.MarkFlagsMutuallyExclusive("range", "follow")
	cmd.MarkFlagsMutuallyExclusive("range", "tail")
	return cmd
}

// parseRange gives -1 for a missing TO.
func parseRange(s string) (from, to int64, err error) {
	first, second, ok := strings.Cut(s, ":")
	start, badStart := strconv.ParseUint(cmp.Or(first, "0"), 10, 63)
	end, badEnd := strconv.ParseUint(cmp.Or(second, first, "0"), 10, 63)
	if !ok || badStart != nil || badEnd != nil || end < start {
		return 0, 0, problem.New(problem.Usage, "%q is not a range of bytes", s).WithHint("give two offsets, the smaller first, as in --range 0:4096")
	}
	if second == "" {
		return int64(start), -1, nil
	}
	return int64(start), int64(end), nil
}

func printLogs(ctx context.Context, app *App, c *control.Control, name string, opts logsOptions) error {
	j, remote, err := c.Output(ctx, name)
	if err != nil {
		return err
	}
	if remote != nil {
		return printWorkerLog(ctx, app, remote, opts)
	}
	if slices.Contains(j.Last().Warnings, supervisor.LogRemoved) {
		app.remark("[%s]", supervisor.LogRemoved)
	}
	out, document := app.Out, &logDocument{out: app.Out, Name: j.Name, UUID: j.UUID, binary: opts.Raw}
	if app.JSON {
		out = document
	}
	if opts.ranged {
		err = printRange(app, j, out, document, opts)
	} else {
		opts.Dropped = func(from, to int64) {
			document.DroppedBytes += to - from
			app.remark("[%s of output (bytes %d:%d) were dropped to keep the log under %s]", text.Size(to-from), from, to, j.Spec.MaxLog)
		}
		if opts.Follow {
			defer c.Await(j.UUID)()
		}
		err = supervisor.New(c.Store).Print(ctx, j, out, opts.PrintOptions)
	}
	if app.JSON {
		return document.finish(err)
	}
	return err
}

func printWorkerLog(ctx context.Context, app *App, j *run.WorkerJob, opts logsOptions) error {
	if opts.ranged || opts.Raw {
		return problem.New(problem.Usage, "only the end of a log comes from a worker, as text").
			WithHint("for its bytes, run this on the worker: oarlock logs %s --raw", j.UUID[:8])
	}
	if !app.JSON {
		return j.Print(ctx, app.opened, app.Out, opts.PrintOptions)
	}
	document := &logDocument{out: app.Out, Name: j.Task, UUID: j.UUID}
	return document.finish(j.Print(ctx, app.opened, document, opts.PrintOptions))
}

func printRange(app *App, j *job.Job, out io.Writer, document *logDocument, opts logsOptions) error {
	var reader log.RangeReader
	cleanup, err := reader.Read(out, j.LogPath, opts.from, opts.to)
	if cleanup != nil {
		app.warn("the log did not close: %v", cleanup)
	}
	document.CleanupIncomplete = reader.Close() != nil
	return err
}

// logDocument writes output of any size as one JSON document.
type logDocument struct {
	UUID              string         `json:"uuid"`
	Name              string         `json:"name"`
	DroppedBytes      int64          `json:"droppedBytes"`
	CleanupIncomplete bool           `json:"cleanupIncomplete"`
	Error             *problem.Error `json:"error,omitempty"`

	out     io.Writer
	binary  bool
	content io.WriteCloser // nil until the first write
}

func (d *logDocument) Write(p []byte) (int, error) {
	if d.content == nil {
		field := "text"
		d.content = transform.NewWriter(jsonEscaper{d.out}, runes.ReplaceIllFormed())
		if d.binary {
			field, d.content = "base64", base64.NewEncoder(base64.StdEncoding, d.out)
		}
		if _, err := fmt.Fprintf(d.out, `{%q:"`, field); err != nil {
			return 0, err
		}
	}
	return d.content.Write(p)
}

// finish closes the document. A failure goes inside one that has begun.
func (d *logDocument) finish(failure error) error {
	var status error
	if failure != nil {
		if d.content == nil {
			return failure
		}
		p := problem.Of(failure)
		d.Error, status = p, exitStatus(p.Code.ExitStatus())
	}
	if _, err := d.Write(nil); err != nil {
		return err
	}
	rest, err := json.Marshal(d)
	if err = cmp.Or(err, d.content.Close()); err == nil {
		_, err = fmt.Fprintf(d.out, "\",%s\n", rest[1:])
	}
	return cmp.Or(err, status)
}

// jsonEscaper writes whole characters as the inside of a JSON string.
type jsonEscaper struct{ out io.Writer }

func (e jsonEscaper) Write(p []byte) (int, error) {
	quoted, err := json.Marshal(string(p))
	if err == nil {
		_, err = e.out.Write(quoted[1 : len(quoted)-1])
	}
	return len(p), err
}
