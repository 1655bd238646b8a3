package run

import (
	"context"
	"errors"
	"strings"

	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/run/mirror"
	"oarlock/internal/store"
)

// Refresh brings a run's mirror up to date. A local run has none. Even one that has succeeded may have changed elsewhere.
func Refresh(ctx context.Context, st *store.Store, r *Run) error {
	if r.Cluster == nil {
		return nil
	}
	_, err := mirror.Ask(ctx, st, mirror.Sync, mirror.Request{Run: r.UUID})
	return err
}

// RefreshUnfollowed refreshes the live runs whose mirror nothing has kept up to date, as after a reboot.
func RefreshUnfollowed(ctx context.Context, st *store.Store) (warnings []string, err error) {
	runs, err := store.Get(st, func(tx *store.Tx) ([]Run, error) { return selectRuns(tx, "end_time IS NULL AND cluster IS NOT NULL") })
	for i := range runs {
		r := &runs[i]
		trouble := r.Cluster.Trouble
		if !proc.Locked(mirror.RelayLockPath(st, r.UUID)) {
			trouble = ""
			if err := Refresh(ctx, st, r); err != nil {
				trouble = problem.Of(err).Message
			}
		}
		if trouble != "" {
			warnings = append(warnings, "run "+r.Name+" is shown as it last was: "+trouble)
		}
	}
	return warnings, err
}

// checkCluster proves the server and the remote, and adds the remote's runs to the names that are taken.
func checkCluster(ctx context.Context, st *store.Store, spec Spec, taken map[string]bool) (warnings []string, err error) {
	request := mirror.Request{Cluster: *spec.Cluster, Checkout: spec.Checkout, Needs: mirror.AllNeeds(spec.Plan)}
	answer, err := mirror.Ask(ctx, st, mirror.Check, request)
	spec.Cluster.Namespace = answer.Namespace
	spec.Cluster.Remote = remote.Remote{URL: spec.Cluster.Remote, Repo: git.Bare(spec.Checkout.Repo)}.Remember(ctx)
	for _, name := range answer.Taken {
		taken[strings.ToLower(name)] = true
	}
	return answer.Warnings, err
}

// submit is Start for a run on a cluster.
func (l *Lock) submit() error {
	_, err := mirror.Ask(context.Background(), l.store, mirror.Submit, mirror.Request{Run: l.Run.UUID})
	if err != nil {
		return errors.Join(err, HaltMirror(l.store, l.Run, err))
	}
	return nil
}

// ensureRelay sees to it that whoever reads a live run again finds it up to date. The run does not depend on it.
func (r *Run) ensureRelay(st *store.Store) {
	if proc.Locked(mirror.RelayLockPath(st, r.UUID)) || proc.Locked(lockPath(st, r.UUID)) {
		return
	}
	if err := mirror.StartRelay(st, r.UUID); err != nil {
		r.ClusterTrouble = store.Text(problem.Of(err).Message)
	}
}
