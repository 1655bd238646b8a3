package supervisor

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"

	"oarlock/internal/commitmsg"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/project"
	"oarlock/internal/secret"
	"oarlock/internal/store"
	"oarlock/internal/text"
	"oarlock/internal/worktree"
)

// seal commits the job's work onto its branch. A failure is noted on the job, and keeps the worktree.
func (js *Jobs) seal(ctx context.Context, j *job.Job) error {
	tree, failure := worktree.Find(js.Store, j.Worktree.Path)
	if len(j.History) == 0 || failure == nil && (tree == nil || !tree.Whole()) {
		return nil
	}
	owned, err := store.Get(js.Store, func(tx *store.Tx) ([]store.Resource, error) { return tx.Resources(j.UUID) })
	failure = cmp.Or(failure, err)
	if slices.ContainsFunc(owned, func(r store.Resource) bool { return r.Kind == LaunchResource }) {
		failure = errors.New("its processes are not proven gone")
	}
	sealed := *j.Worktree
	if failure == nil {
		failure = js.Store.WithRoom(func() error { return sealInto(context.WithoutCancel(ctx), j, tree, &sealed, js.sealMessage(j)) })
		sealed.Unfinished = tree.Unfinished != ""
	}
	// A full disk says nothing of the work, which was sealed when the job ended.
	if j.Status.Ended() && problem.Is(failure, problem.DiskPressure) {
		return failure
	}
	sealed.SealError = ""
	if failure != nil {
		sealed.SealError = failure.Error()
	}
	if j.Status.Ended() && reflect.DeepEqual(sealed, *j.Worktree) {
		return nil
	}
	return js.insist(j, func(tx *store.Tx, j *job.Job) error {
		j.Worktree = &sealed
		if j.Reason == reason.Unsealed && !sealed.Unfinished {
			j.Evidence, j.Fix = "it has been finished in its worktree since", ""
		}
		return tx.Emit(job.EventSealed, j.Subject(), store.Data{"commit": store.Text(sealed.Seal), "failure": store.Text(sealed.SealError)})
	})
}

func sealInto(ctx context.Context, j *job.Job, tree *worktree.Tree, w *job.Worktree, message string) error {
	// Settings that cannot be read must not keep work from being saved. They stop its landing, which says why.
	rules, err := project.Rules(j.Checkout().Root, j.Name)
	if err != nil {
		rules = &plan.Plan{}
	}
	opts := worktree.SealOptions{Work: j.Describe(), Ref: j.SealRef(), Message: message}
	opts.Cache, opts.Ended = rules.InCache(), j.Status.Ended()
	if w.Rebased != nil {
		opts.Message = cmp.Or(w.Rebased.Message, opts.Message)
	}
	seal, failure := tree.Seal(ctx, opts)
	if seal.To == "" {
		return failure
	}
	if tree.Unfinished == "" {
		w.Rebased = nil
	}
	w.From, w.Seal, w.Omitted, w.Doubts = seal.From, seal.To, seal.Omitted, nil
	if seal.From == seal.To {
		return failure
	}
	judgement, err := project.Judge(ctx, project.Change{Repo: git.Bare(j.Repo), From: seal.From, To: seal.To, Rules: rules})
	w.Doubts = judgement.Warnings
	if protected := judgement.Violations.Paths(); len(protected) > 0 {
		w.Doubts = append(w.Doubts, "it changes protected files, so it lands only with --allow-protected: "+text.Some(protected, 5))
	}
	return cmp.Or(failure, err)
}

// sealMessage is for what the job has not committed itself.
func (js *Jobs) sealMessage(j *job.Job) string {
	message := j.Name
	if j.Status.Ended() {
		message = "Edits to " + j.Name + " after its end"
	} else if j.Spec.Agent != nil || j.Last().Message != "" { // a command may hold what does not belong in history
		// What cannot be masked is not said, and keeps no work from being saved.
		if secrets, err := secret.Load(js.Store); err == nil {
			mask := secrets.Masking()
			message = cmp.Or(commitmsg.Tidy(mask(j.Last().Message)), text.Line(mask(j.What()), commitmsg.MaxSubject), message)
		}
	}
	return message + "\n\n" + j.Trailer() + "\n"
}

// unlessUnfinished takes success away from a job that has left its work half done.
func unlessUnfinished(j *job.Job, status job.Status, ending reason.Ending) (job.Status, reason.Ending) {
	if w := j.Worktree; status == job.Succeeded && w != nil && w.Unfinished {
		return job.Failed, reason.Ending{
			ExitCode: ending.ExitCode, Reason: reason.Unsealed, Evidence: w.SealError,
			Fix: "resume the job to have that done, or do it yourself in the worktree and land it",
		}
	}
	return status, ending
}
