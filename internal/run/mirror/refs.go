package mirror

import (
	"context"
	"os"

	"oarlock/internal/git"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/store"
)

// MergeFence is the rest of the name of the ref that fences a run's merges on a cluster.
const MergeFence = "merge/fence"

// TaskFolder is the rest of the start of a task's refs. Once it is merged, the merges' fence has its fence's files there.
func TaskFolder(task string) string { return "tasks/" + task }

// TaskFence is the rest of the name of the ref that fences a task on a cluster.
func TaskFence(task string) string { return TaskFolder(task) + "/fence" }

// LogFile is where a fence's commit has the end of a job's log.
func LogFile(job string) string { return "logs/" + job }

// FetchRefs fetches those of a run's refs that match the patterns into the mirror's repository.
func FetchRefs(ctx context.Context, st *store.Store, from remote.Remote, uuid string, patterns ...string) error {
	if err := os.MkdirAll(st.Path("runs", uuid), 0o700); err != nil {
		return err
	}
	lock, err := proc.WaitLock(ctx, st.Path("runs", uuid, "fetch.lock"))
	if err != nil {
		return err
	}
	defer lock.Unlock()
	refs := git.RefsOf(uuid)
	return from.Fetch(ctx, refs, refs, patterns...)
}
