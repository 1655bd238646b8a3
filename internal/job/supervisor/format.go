package supervisor

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"

	"oarlock/internal/failpoint"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/problem"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

const maxFormatOutput = 24 << 10

// formatAndFinish ends the job as its last launch ended, once any work of that has been formatted.
func (s *shim) formatAndFinish(ctx context.Context) error {
	j := s.job
	if last := j.Last(); !j.Status.Ended() && j.Spec.Format != "" && last.Status == job.Succeeded && !last.Setup {
		if err := s.format(ctx); err != nil {
			return s.finish(ctx, j, job.Failed, formatFailure(last.Ending, problem.Of(err).Sentence(), "fix that, and resume the job"))
		}
	}
	return s.finishAsLast(ctx, j)
}

// format returns when the formatter has ended, or the shim is asked to end. afterFormat takes it from there.
func (s *shim) format(ctx context.Context) error {
	j := s.job
	tree, err := worktree.Find(s.Store, j.Worktree.Path)
	if err != nil || tree == nil || !tree.Whole() || j.CleanupIncomplete {
		return err
	}
	now, err := tree.Snapshot(ctx, j.Describe())
	if err != nil {
		return nil // the seal meets the same, and says so
	}
	if due, err := tree.IsChange(ctx, now); err != nil || !due {
		return err
	}
	committed, err := tree.TreeOf(ctx, now.Head)
	if err != nil {
		return err
	}
	spec := job.Spec{
		UUID: uuid.NewString(), Name: j.Name + ":format", Repo: j.Repo, Dir: j.Worktree.Path, Command: []string{j.Spec.Format}, Owner: job.Owner{Run: j.UUID},
		Env: s.env, Vars: j.Variables(), Timeout: j.Spec.SetupTimeout, Sandbox: j.Spec.Sandbox, Checkout: j.Spec.Checkout,
	}
	if j.Spec.Backend.Isolated() { // it runs what the work has written, such as a formatter's settings
		spec.Backend = j.Spec.Backend
	}
	err = s.update(j, func(_ *store.Tx, j *job.Job) error {
		l := j.Current()
		l.Formatter = spec.UUID
		if committed == now.Files {
			l.Message = "Format the work of " + j.Name
		}
		return nil
	})
	if err != nil {
		return err
	}
	formatters := &Jobs{Store: s.Store, Program: s.Program}
	if _, err := formatters.Start(ctx, spec); err != nil {
		return err
	}
	failpoint.Hit("job.formatting")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() {
		_, err := formatters.Wait(ctx, spec.UUID)
		ended <- err
	}()
	for s.job.Request != job.StopRequest && s.terminated == nil {
		select {
		case sig := <-s.signals:
			s.look(sig)
		case err := <-ended:
			return err
		}
	}
	return nil
}

// afterFormat ends the job's formatter, and takes success away if that has none. Only a shim formats, so work whose shim has died is not taken for formatted.
func (js *Jobs) afterFormat(ctx context.Context, j *job.Job, status job.Status, ending reason.Ending) (job.Status, reason.Ending, error) {
	id := j.Last().Formatter
	if j.Spec.Format == "" || id == "" && (js.inShim || status != job.Succeeded) {
		return status, ending, nil
	}
	cutOff := formatFailure(ending, "it was cut off before its work was formatted", "resume the job, or land it as it is with --partial")
	cutOff.Interrupted = true
	if id == "" {
		return job.Failed, cutOff, nil
	}
	formatter, err := (&Jobs{Store: js.Store, Program: js.Program}).Stop(ctx, id)
	switch {
	case err != nil && !problem.Is(err, problem.UnknownName):
		return "", ending, err
	case status != job.Succeeded, err == nil && formatter.Status == job.Succeeded:
		return status, ending, nil
	case err != nil:
		return job.Failed, cutOff, nil //nolint:nilerr // the formatter never began
	case formatter.Status == job.Stopped && j.Request == job.StopRequest:
		return job.Stopped, reason.Ending{}, nil
	case formatter.Status != job.Failed:
		return job.Failed, cutOff, nil
	}
	evidence := "format " + formatter.Summary()
	if said := text.Line(text.LastLines(js.formatOutput(j), 1), 200); said != "" {
		evidence += ": " + said
	}
	fix := cmp.Or(formatter.Fix, fmt.Sprintf("see: oarlock logs %.8s; then resume the job, or land it as it is with --partial", id))
	return job.Failed, formatFailure(ending, evidence, fix), nil
}

func formatFailure(ending reason.Ending, evidence, fix string) reason.Ending {
	return reason.Ending{ExitCode: ending.ExitCode, Reason: reason.Format, Evidence: evidence, Fix: fix}
}

// formatOutput is what the latest formatter has printed, or else why there was none.
func (js *Jobs) formatOutput(j *job.Job) string {
	formatter, err := js.read(j.Last().Formatter)
	if err != nil {
		return j.Evidence
	}
	output, _ := formatter.Output(maxFormatOutput) // gc may have taken it
	return cmp.Or(output, j.Evidence)
}
