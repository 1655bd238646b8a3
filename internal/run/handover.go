package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"oarlock/internal/adapter"
	"oarlock/internal/backend"
	"oarlock/internal/git"
	"oarlock/internal/plan"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/remote"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// ClusterProgram speaks to Temporal, whose libraries would double the time of each hook if oarlock had them.
const ClusterProgram = "oarlock-cluster"

// ClusterProtocol goes up when ClusterRequest or ClusterAnswer changes its meaning.
const ClusterProtocol = 1

// NoClusterProgram is the problem of a machine that lacks ClusterProgram.
const NoClusterProgram problem.Code = "cluster_program_missing"

// ClusterVerb is ClusterProgram's first argument. Its second is a ClusterRequest in JSON.
type ClusterVerb string

// The verbs.
const (
	ClusterCheck    ClusterVerb = "check"    // the server and the remote, before a run is created
	ClusterSubmit   ClusterVerb = "submit"   // the run's board as the store has it
	ClusterSync     ClusterVerb = "sync"     // the run's mirror, once
	ClusterRelay    ClusterVerb = "relay"    // the run's changes into its mirror, until it ends
	ClusterDiscover ClusterVerb = "discover" // the checkout's runs, and sync them
	ClusterStop     ClusterVerb = "stop"
	ClusterWork     ClusterVerb = "work"
)

// ClusterRequest is what oarlock asks of ClusterProgram.
type ClusterRequest struct {
	Protocol int          `json:"protocol"`
	Home     string       `json:"home"`
	Oarlock  string       `json:"oarlock"` // for shims and hooks
	Cluster  Cluster      `json:"cluster,omitzero"`
	Checkout git.Checkout `json:"checkout,omitzero"`
	Run      string       `json:"run,omitzero"`
	Task     string       `json:"task,omitzero"`
	// Needs has each set of coding CLIs that some task needs.
	Needs  [][]adapter.Kind `json:"needs,omitzero"`
	Worker WorkerSpec       `json:"worker,omitzero"`
}

// WorkerSpec is how a worker serves.
type WorkerSpec struct {
	Name       string        `json:"name"`
	Slots      int           `json:"slots"`
	CopyFrom   string        `json:"copyFrom"`
	Checkpoint text.Duration `json:"checkpoint"`
	JSON       bool          `json:"json"`
}

// ClusterAnswer is what ClusterProgram prints.
type ClusterAnswer struct {
	problem.Reply
	Namespace string   `json:"namespace,omitzero"`
	Taken     []string `json:"taken,omitzero"` // the names of the remote's run branches
	Warnings  []string `json:"warnings,omitzero"`
}

// KindsOf lists the coding CLIs that a task may launch, in order of their names.
func KindsOf(t *plan.Task) []adapter.Kind {
	var kinds []adapter.Kind
	for _, a := range t.Agents() {
		kinds = append(kinds, a.Kind)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// clusterCommand prefers the program that was installed with this one.
func clusterCommand(ctx context.Context, st *store.Store, verb ClusterVerb, request ClusterRequest) (*exec.Cmd, error) {
	self, err := proc.Program()
	if err == nil {
		request.Oarlock = self
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath(filepath.Join(filepath.Dir(self), ClusterProgram))
	if err != nil {
		program, err = exec.LookPath(ClusterProgram)
	}
	if err != nil {
		return nil, problem.New(NoClusterProgram, "a cluster needs the program %s, which is neither beside oarlock nor on PATH", ClusterProgram).
			WithHint("take it from oarlock's release archive, or install it from the source with: go install ./cmd/%s", ClusterProgram)
	}
	request.Protocol, request.Home = ClusterProtocol, st.Home
	encoded, err := json.Marshal(request)
	cmd := exec.CommandContext(ctx, program, string(verb), string(encoded))
	cmd.Env = git.WithoutLocation(os.Environ())
	return cmd, err
}

func askCluster(ctx context.Context, st *store.Store, verb ClusterVerb, request ClusterRequest) (answer ClusterAnswer, err error) {
	cmd, err := clusterCommand(ctx, st, verb, request)
	if err != nil {
		return answer, err
	}
	var stderr bytes.Buffer
	// Ctrl-C must not cut a submission or a stop in half.
	cmd.Stderr, cmd.SysProcAttr = &stderr, &syscall.SysProcAttr{Setsid: true}
	out, failure := cmd.Output()
	switch err = json.Unmarshal(out, &answer); {
	case ctx.Err() != nil:
		return answer, context.Cause(ctx)
	case err != nil:
		return answer, problem.New(problem.Failed, "%s gave no answer: %w: %s", cmd.Path, cmp.Or(failure, err), text.Line(stderr.String(), 500)).
			WithHint("install it from the same release as oarlock")
	}
	return answer, answer.Err()
}

// BecomeWorker replaces this process with a worker. It returns only an error.
func BecomeWorker(st *store.Store, c Cluster, spec WorkerSpec) error {
	cmd, err := clusterCommand(context.Background(), st, ClusterWork, ClusterRequest{Cluster: c, Worker: spec})
	if err != nil {
		return err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Env)
}

// Discover mirrors the runs that a cluster has for the checkout's repository. c.Remote may be empty.
func Discover(ctx context.Context, st *store.Store, c Cluster, checkout git.Checkout) (warnings []string, err error) {
	answer, err := askCluster(ctx, st, ClusterDiscover, ClusterRequest{Cluster: c, Checkout: checkout})
	return answer.Warnings, err
}

// Refresh brings a run's mirror up to date. A local run has none, and one that has succeeded needs no server.
func Refresh(ctx context.Context, st *store.Store, r *Run) error {
	if r.Cluster == nil || r.Status == Succeeded {
		return nil
	}
	_, err := askCluster(ctx, st, ClusterSync, ClusterRequest{Run: r.UUID})
	return err
}

// RefreshUnfollowed refreshes the live runs whose mirror nothing has kept up to date, as after a reboot.
func RefreshUnfollowed(ctx context.Context, st *store.Store) (warnings []string, err error) {
	runs, err := store.Get(st, func(tx *store.Tx) ([]Run, error) { return selectRuns(tx, "end_time IS NULL AND cluster IS NOT NULL") })
	for i := range runs {
		r := &runs[i]
		trouble := r.Cluster.Trouble
		if !proc.Locked(RelayLockPath(st, r.UUID)) {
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
	request := ClusterRequest{Cluster: *spec.Cluster, Checkout: spec.Checkout}
	for i := range spec.Plan.Tasks {
		kinds := KindsOf(&spec.Plan.Tasks[i])
		if !slices.ContainsFunc(request.Needs, func(known []adapter.Kind) bool { return slices.Equal(known, kinds) }) {
			request.Needs = append(request.Needs, kinds)
		}
	}
	answer, err := askCluster(ctx, st, ClusterCheck, request)
	spec.Cluster.Namespace = answer.Namespace
	spec.Cluster.Remote = remote.Remote{URL: spec.Cluster.Remote, Repo: git.Bare(spec.Checkout.Repo)}.Remember(ctx)
	for _, name := range answer.Taken {
		taken[strings.ToLower(name)] = true
	}
	return answer.Warnings, err
}

// submit is Start for a run on a cluster.
func (l *Lock) submit() error {
	_, err := askCluster(context.Background(), l.store, ClusterSubmit, ClusterRequest{Run: l.Run.UUID})
	if err != nil {
		return errors.Join(err, HaltMirror(l.store, l.Run, HaltOf(err)))
	}
	return nil
}

// stopOnCluster returns when the run has ended, or once the cluster knows that the task is to stop.
func stopOnCluster(ctx context.Context, st *store.Store, uuid, task string) error {
	_, err := askCluster(ctx, st, ClusterStop, ClusterRequest{Run: uuid, Task: task})
	return err
}

// RelayLockPath is the lock of the one process that keeps a live run's mirror up to date.
func RelayLockPath(st *store.Store, uuid string) string {
	return filepath.Join(Dir(st, uuid), "relay.lock")
}

// ensureRelay sees to it that whoever reads a live run again finds it up to date. The run does not depend on it.
func (r *Run) ensureRelay(st *store.Store) {
	if proc.Locked(RelayLockPath(st, r.UUID)) || proc.Locked(lockPath(st, r.UUID)) {
		return
	}
	cmd, err := clusterCommand(context.Background(), st, ClusterRelay, ClusterRequest{Run: r.UUID})
	if err == nil {
		cmd.Dir = "/"
		backend.Detach(cmd)
		err = cmd.Start()
	}
	if err != nil {
		r.ClusterTrouble = store.Text(problem.Of(err).Message)
		return
	}
	go func() { _ = cmd.Wait() }()
}
