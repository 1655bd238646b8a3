package supervisor

import (
	"context"
	"os"
	"slices"
	"strings"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/reason"
	"oarlock/internal/job/watch"
	"oarlock/internal/sandbox"
	"oarlock/internal/text"
)

func (js *Jobs) sandboxFolder(j *job.Job, launch string) string {
	return js.path(j.UUID, "sandbox-"+launch)
}

// proofScript is the program by which a task's agent runs its proof in the sandbox, or "".
func (js *Jobs) proofScript(j *job.Job) string {
	if j.Spec.Sandbox == nil || j.Spec.Agent == nil || len(j.Spec.Agent.Approve) == 0 {
		return ""
	}
	return js.path(j.UUID, "proof")
}

// approveConfined has the CLI approve the proof's script, and not the proof itself.
func (js *Jobs) approveConfined(j *job.Job, l *adapter.Launch) {
	if script := js.proofScript(j); script != "" {
		l.Approve = []string{text.Shell(script)}
		l.Prompt = strings.TrimSpace(l.Prompt) + "\n\nThe proof runs in a sandbox. To try it yourself, run exactly this, with nothing before or after it:\n" + l.Approve[0] + "\n"
	}
}

// confine puts the launch that is due in its sandbox, or for an agent its proof. The worktree is contained by now.
func (js *Jobs) confine(ctx context.Context, j *job.Job, l *backend.Launch) error {
	policy := j.SandboxOf(j.SetupDue())
	if policy == nil && (j.Spec.Sandbox == nil || j.Spec.Agent == nil) {
		return nil
	}
	tree, err := js.ownTree(j)
	if err != nil {
		return err
	}
	r := sandbox.Request{
		Dir: l.Dir, Args: l.Args, Env: l.Env, Given: backend.VariableNames(j.Variables()), Oarlock: l.Oarlock,
		Files: []string{backend.Getenv(j.Variables())("OARLOCK_FEEDBACK")}, Hidden: []string{js.Store.Home, git.Folder(j.Repo), j.Spec.Checkout},
	}
	if tree != nil {
		r.Tree = tree.Inside()
	}
	if policy == nil {
		return js.confineProof(ctx, j, l, r)
	}
	r.Policy = *policy
	box, err := sandbox.NewBox(r)
	if err == nil {
		l.Program = ""
		l.Args, l.Env, err = box.Command(ctx, js.sandboxFolder(j, l.ID), l.Env)
	}
	return err
}

func (js *Jobs) confineProof(ctx context.Context, j *job.Job, l *backend.Launch, r sandbox.Request) error {
	// The CLI and its hooks run git in the worktree, where a sandboxed setup has been.
	if err := sandbox.Disarm(ctx, r.Tree); err != nil {
		return err
	}
	if a := j.Spec.Agent; a.Allow != adapter.AllowShell && !a.Interactive { // any other may commit, with the hooks
		l.Env = append(l.Env, sandbox.GitVariable(l.Env))
	}
	script := js.proofScript(j)
	if script == "" {
		return nil
	}
	r.Policy, r.Args = *j.Spec.Sandbox, argv(j.Spec.Agent.Approve[:1])
	box, err := sandbox.NewBox(r)
	if err != nil {
		return err
	}
	return box.WriteScript(script)
}

// leaveSandbox completes what was seen of a launch's end. If the command's use of git cannot be taken over, it has not succeeded.
func (js *Jobs) leaveSandbox(ctx context.Context, j *job.Job, seen *watch.Result) {
	if j.SandboxOf(j.Last().Setup) == nil || seen.Unreleased != nil {
		return
	}
	dir := js.sandboxFolder(j, j.Last().ID)
	if code := seen.Exit.Code; code != nil && seen.Exit.Signal == 0 {
		seen.Exit.Signal = sandbox.Signal(dir, *code)
	}
	if err := sandbox.Finish(ctx, dir); err != nil {
		seen.Spoiled = "what it did with git in the sandbox cannot be kept: " + err.Error()
	}
	if !js.inShim || j.Last().Setup {
		sandbox.Remove(dir)
	}
}

// removeSandbox comes after the shim has let go of the job, so that the next step does not wait for the disk.
func (s *shim) removeSandbox() {
	if s.Jobs != nil && s.job.Status.Ended() && s.job.SandboxOf(false) != nil {
		sandbox.Remove(s.sandboxFolder(s.job, s.job.Last().ID))
	}
}

// blameSandbox adds to a failure that has no other reason how the sandbox may have caused it.
func blameSandbox(j *job.Job, f reason.Facts, e *reason.Ending) {
	policy := j.SandboxOf(j.Last().Setup)
	if policy == nil || statusOf(f) != job.Failed || e.Reason != "" || e.Fix != "" || f.Spoiled != "" {
		return
	}
	script := strings.Join(j.Spec.Command, " ")
	if j.Last().Setup {
		script = j.Spec.Setup
	}
	e.Fix = policy.Explain(script, f.LastLines, slices.Concat(os.Environ(), j.Variables()), backend.VariableNames(j.Variables()))
}
