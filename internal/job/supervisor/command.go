package supervisor

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/commitmsg"
	"oarlock/internal/job"
	"oarlock/internal/store"
)

// prepare fills in what the launch that is due runs, and writes the files that it needs.
func (js *Jobs) prepare(j *job.Job, l *backend.Launch, env []string) error {
	env = j.Inherit(env)
	l.Args, l.Added, l.Mounts = j.Spec.Command, j.Variables(), []string{j.Spec.Dir}
	if j.Worktree != nil {
		l.Mounts = []string{j.Worktree.Path}
	}
	if j.SetupDue() {
		l.Args, l.Dir = []string{j.Spec.Setup}, j.Worktree.Path
		l.Program, l.Terminal, l.Previous = "", false, backend.Handle{}
	}
	l.Args = argv(l.Args)
	if j.Spec.Agent != nil && !j.SetupDue() {
		if err := js.prepareAgent(j, l, slices.Concat(env, l.Added)); err != nil {
			return err
		}
	}
	l.Added = append(l.Added, backend.LaunchVariable+"="+l.ID)
	l.Env = slices.Concat(env, l.Added)
	l.Env = append(l.Env, l.LocalVariables(j.Spec.Agent != nil)...)
	return nil
}

// argv takes a lone word for a script.
func argv(command []string) []string {
	if len(command) == 1 {
		return []string{"sh", "-c", command[0]}
	}
	return command
}

// cliFolder holds the files that a CLI is given. A container gets one apart from the job's log and locks.
func (js *Jobs) cliFolder(j *job.Job) string {
	if j.Spec.Backend.Isolated() {
		return js.path(j.UUID, "cli")
	}
	return js.Folder(j.UUID)
}

func (js *Jobs) agentLaunch(j *job.Job, env []string) (l adapter.Launch, err error) {
	a := j.Spec.Agent
	l = adapter.Launch{
		Scratch: js.cliFolder(j), Dir: j.Dir(), Getenv: backend.Getenv(env), Interactive: a.Interactive,
		ConversationID: j.ConversationID, Resume: j.ConversationID != "",
		Model: a.Model, Allow: a.Allow, Approve: a.Approve, NoVerbs: a.NoVerbs, Schema: a.Schema, Flags: a.Flags, Disposable: a.Disposable,
		Judged: j.Spec.Owner.Run != "",
	}
	if j.Spec.Worktree || j.Spec.Owner.Run != "" {
		l.Worktrees = js.Store.Path("worktrees")
	}
	if !l.Resume && j.CLI().Traits().ChoosesID {
		l.ConversationID = uuid.NewString()
	}
	if l.BudgetUSD, err = j.BudgetLeft(); err != nil || j.Spec.Backend.Isolated() {
		return l, err
	}
	l.Oarlock, err = js.program()
	return l, err
}

func (js *Jobs) prepareAgent(j *job.Job, l *backend.Launch, env []string) error {
	launch, err := js.agentLaunch(j, env)
	if err != nil {
		return err
	}
	in, err := store.Get(js.Store, func(tx *store.Tx) (inputs, error) { return readInputs(tx, j.UUID) })
	if err != nil {
		return err
	}
	launch.Prompt = in.promptFor(launch, j.Last())
	if told := j.Retelling(); told != "" && !launch.Resume {
		launch.Prompt = strings.TrimSpace(launch.Prompt) + "\n\n" + told
	}
	if j.AsksForMessage(launch) {
		launch.Prompt = strings.TrimSpace(launch.Prompt) + "\n\n" + commitmsg.Request("what you leave uncommitted in this turn") + "\n"
	}
	js.approveConfined(j, &launch)
	if launch.NeedsHooks() {
		if err := js.expectHooks(j, l); err != nil {
			return err
		}
	}
	command, err := j.CLI().Command(launch)
	if err != nil {
		return err
	}
	l.Args, l.Added = append([]string{cmp.Or(command.Program, j.CLI().Traits().Program)}, command.Args...), append(l.Added, command.Env...)
	if j.Spec.Backend.Isolated() {
		// The caller's uid has no home in most images, and a CLI keeps its conversation there.
		home := filepath.Join(launch.Scratch, "home")
		command.Dirs, l.Mounts, l.Added = append(command.Dirs, home), append(l.Mounts, launch.Scratch), append(l.Added, "HOME="+home)
	}
	if err := command.Prepare(); err != nil {
		return err
	}
	if command.Stdin == "" {
		return nil
	}
	l.Stdin = js.path(j.UUID, "stdin")
	return os.WriteFile(l.Stdin, []byte(command.Stdin), 0o600)
}

func (in inputs) promptFor(l adapter.Launch, last job.Launch) string {
	switch {
	case l.Resume && l.Interactive:
		return in.Pending
	case l.Resume:
		return cmp.Or(in.Pending, last.Continuation())
	}
	told := append([]string{in.Prompt}, in.Added...)
	if in.Pending != "" && !slices.Contains(told, in.Pending) {
		told = append(told, in.Pending)
	}
	if told = slices.Compact(told); len(told) == 1 {
		return in.Prompt
	}
	return strings.TrimSpace(strings.Join(told, "\n\n"))
}
