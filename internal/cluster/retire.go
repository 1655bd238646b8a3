package cluster

import (
	"context"
	"slices"
	"strings"

	"oarlock/internal/remote"
	"oarlock/internal/run/mirror"
)

// Git reads every ref of both ends for each push. So that a push costs no more at a run's end than at its
// start, a merged task keeps no ref: the merges' fence takes over its commits and its files.

// retire adds the tasks that the batch has passed to the fence's next commit. It returns the updates that
// delete their refs on the remote, and the names of their copies here.
func (m *merger) retire(ctx context.Context) (deletions []remote.Update, copies []string, err error) {
	args := []string{"for-each-ref", "--format=%(objectname) %(tree) %(refname)"}
	for _, c := range m.batch.Verdict.Passed {
		args = append(args, m.ref.tracking()+mirror.TaskFolder(c.Task))
	}
	listed, err := m.w.clone.Repo.Run(ctx, args...)
	for line := range strings.Lines(listed) {
		fields := strings.Fields(line)
		commit, tree, ref := fields[0], fields[1], strings.TrimPrefix(fields[2], m.ref.tracking())
		if folder, isFence := strings.CutSuffix(ref, "/fence"); isFence {
			m.fence.folders[folder] = tree
		}
		if !slices.Contains(m.fence.parents, commit) {
			m.fence.parents = append(m.fence.parents, commit)
		}
		deletions, copies = append(deletions, remote.Update{Ref: m.ref.refs() + ref}), append(copies, fields[2])
	}
	return deletions, copies, err
}

// drop deletes refs of this clone whose commits the remote has, once there are enough to be worth a command.
func (c *clone) drop(ctx context.Context, refs ...string) error {
	const enough = 16
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if c.spare = append(c.spare, refs...); len(c.spare) < enough {
		return nil
	}
	refs, c.spare = c.spare, nil
	return c.deleteRefs(ctx, refs)
}

func (c *clone) deleteRefs(ctx context.Context, refs []string) error {
	var script strings.Builder
	for _, ref := range slices.Compact(slices.Sorted(slices.Values(refs))) {
		script.WriteString("delete " + ref + "\n")
	}
	return c.Repo.UpdateRefs(ctx, script.String())
}
