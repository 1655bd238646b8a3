package follow

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"oarlock/internal/failpoint"
	"oarlock/internal/git"
	"oarlock/internal/job"
	"oarlock/internal/job/supervisor"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
)

// Command is the hidden command that a follower's job runs.
const Command = "follower"

// Start gives work a follower, and returns its job. Work has only one: one that lives takes the new options, and one that has ended is resumed.
func Start(ctx context.Context, st *store.Store, of store.Subject, task string, opts Options, startedBy string) (*job.Job, error) {
	lock, err := proc.WaitLock(ctx, st.Path("follow.lock"))
	if err != nil {
		return nil, err
	}
	defer lock.Unlock()
	f := &Following{Work: of, Task: task, Job: uuid.NewString(), Options: opts}
	earlier, err := Of(st, f.Key())
	if err != nil {
		return nil, err
	}
	if earlier != nil && earlier.JobName != "" {
		return earlier.restart(ctx, st, opts)
	}
	if f.Before, err = roundsDone(st, f); err != nil {
		return nil, err
	}
	f.Told = f.Before
	if err := st.Write(f.insert); err != nil {
		return nil, err
	}
	failpoint.Hit("follow.recorded")
	return StartOwn(ctx, st, job.Spec{
		UUID: f.Job, Name: strings.ReplaceAll(f.Name(), "/", "-") + "-pr", Repo: of.Repo, Dir: git.Folder(of.Repo), StartedBy: startedBy,
		Purpose: "follow the pull request of " + f.Name(),
	}, Command, true)
}

func (f *Following) restart(ctx context.Context, st *store.Store, opts Options) (*job.Job, error) {
	f.Options = opts
	if err := st.Write(f.saveOptions); err != nil {
		return nil, err
	}
	jobs := supervisor.New(st)
	j, err := jobs.Get(ctx, f.Job)
	if err == nil && f.Ended() != nil {
		j, err = jobs.Wait(ctx, f.Job) // it is on its way out
	}
	if err != nil || !j.Status.Ended() {
		return j, err
	}
	resumed, err := jobs.Resume(ctx, f.Job, job.ResumeSpec{})
	return resumed.Job, err
}

// StartOwn starts a job that runs one of oarlock's hidden commands. With anyName, a name that is taken or unfit gives way to a made-up one.
func StartOwn(ctx context.Context, st *store.Store, spec job.Spec, command string, anyName bool) (*job.Job, error) {
	program, err := proc.Program()
	if err != nil {
		return nil, err
	}
	spec.Command, spec.Vars = []string{program, command, spec.UUID}, []string{"OARLOCK_HOME=" + st.Home}
	made := command + "-" + spec.UUID[:6]
	if anyName && job.CheckName(spec.Name) != nil {
		spec.Name = made
	}
	j, err := supervisor.New(st).Start(ctx, spec)
	if anyName && problem.Is(err, problem.NameTaken) {
		spec.Name = made
		return supervisor.New(st).Start(ctx, spec)
	}
	return j, err
}
