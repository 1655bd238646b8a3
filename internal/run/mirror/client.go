// Package mirror is the client of a cluster. It calls the program that speaks to Temporal, which keeps a copy of each run in the store.
package mirror

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"oarlock/internal/backend"
	"oarlock/internal/git"
	"oarlock/internal/problem"
	"oarlock/internal/proc"
	"oarlock/internal/store"
	"oarlock/internal/text"
)

// Program speaks to Temporal, whose libraries would double the time of each hook if oarlock had them.
const Program = "oarlock-cluster"

// Protocol goes up when Request or Answer changes its meaning.
const Protocol = 2

// NoProgram is the problem of a machine that lacks Program.
const NoProgram problem.Code = "cluster_program_missing"

// Verb is Program's first argument. Its second is a Request in JSON.
type Verb string

const (
	Check   Verb = "check"    // the server and the remote, before a run is created
	Submit  Verb = "submit"   // the run's board as the store has it
	Sync    Verb = "sync"     // the run's mirror, once
	Relay   Verb = "relay"    // the run's changes into its mirror, until it ends
	Find    Verb = "discover" // the checkout's runs, and sync them
	Stop    Verb = "stop"
	Deliver Verb = "deliver" // an order from the store, and sync until it has had its reply
	Serve   Verb = "work"
)

// Request is what oarlock asks of Program.
type Request struct {
	Protocol int          `json:"protocol"`
	Home     string       `json:"home"`
	Oarlock  string       `json:"oarlock"` // for shims and hooks
	Cluster  Cluster      `json:"cluster,omitzero"`
	Checkout git.Checkout `json:"checkout,omitzero"`
	Run      string       `json:"run,omitzero"`
	Order    string       `json:"order,omitzero"`
	Needs    []Needs      `json:"needs,omitzero"`
	Worker   WorkerSpec   `json:"worker,omitzero"`
}

// WorkerSpec is how a worker serves.
type WorkerSpec struct {
	Name       string        `json:"name"`
	Slots      int           `json:"slots"`
	CopyFrom   string        `json:"copyFrom"`
	Checkpoint text.Duration `json:"checkpoint"`
	JSON       bool          `json:"json"`
}

// Answer is what Program prints.
type Answer struct {
	problem.Reply
	Namespace string   `json:"namespace,omitzero"`
	Taken     []string `json:"taken,omitzero"` // the names of the remote's run branches
	Warnings  []string `json:"warnings,omitzero"`
}

// clusterCommand prefers the program that was installed with this one.
func clusterCommand(ctx context.Context, st *store.Store, verb Verb, request Request) (*exec.Cmd, error) {
	self, err := proc.Program()
	if err == nil {
		request.Oarlock = self
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, err
	}
	program, err := exec.LookPath(filepath.Join(filepath.Dir(self), Program))
	if err != nil {
		program, err = exec.LookPath(Program)
	}
	if err != nil {
		return nil, problem.New(NoProgram, "a cluster needs the program %s, which is neither beside oarlock nor on PATH", Program).
			WithHint("take it from oarlock's release archive, or install it from the source with: go install ./cmd/%s", Program)
	}
	request.Protocol, request.Home = Protocol, st.Home
	encoded, err := json.Marshal(request)
	cmd := exec.CommandContext(ctx, program, string(verb), string(encoded))
	cmd.Env = git.WithoutLocation(os.Environ())
	return cmd, err
}

// Ask calls the program, and returns its answer.
func Ask(ctx context.Context, st *store.Store, verb Verb, request Request) (answer Answer, err error) {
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
	cmd, err := clusterCommand(context.Background(), st, Serve, Request{Cluster: c, Worker: spec})
	if err != nil {
		return err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Env)
}

// Discover mirrors the runs that a cluster has for the checkout's repository. c.Remote may be empty.
func Discover(ctx context.Context, st *store.Store, c Cluster, checkout git.Checkout) (warnings []string, err error) {
	answer, err := Ask(ctx, st, Find, Request{Cluster: c, Checkout: checkout})
	return answer.Warnings, err
}

// RelayLockPath is the lock of the one process that keeps a live run's mirror up to date.
func RelayLockPath(st *store.Store, uuid string) string {
	return st.Path("runs", uuid, "relay.lock")
}

// StartRelay starts the process that keeps a live run's mirror up to date.
func StartRelay(st *store.Store, uuid string) error {
	cmd, err := clusterCommand(context.Background(), st, Relay, Request{Run: uuid})
	if err == nil {
		cmd.Dir = "/"
		backend.Detach(cmd)
		err = cmd.Start()
	}
	if err == nil {
		go func() { _ = cmd.Wait() }()
	}
	return err
}

// Cluster is where a run is, when the store holds only its mirror.
type Cluster struct {
	Address   string `json:"address"`
	Namespace string `json:"namespace,omitzero"`
	Remote    string `json:"remote,omitzero"`
	Cursor    Cursor `json:"cursor,omitzero"`
	// Trouble is why the mirror may be out of date.
	Trouble string `json:"trouble,omitzero"`
}

// Cursor is a place in a run's history.
type Cursor struct {
	// Generation counts the run's workflow executions, of which Execution is this one's id.
	Generation int    `json:"generation"`
	Execution  string `json:"execution"`
	Event      int64  `json:"event"`
}

// Before reports whether c is earlier than other.
func (c Cursor) Before(other Cursor) bool {
	return cmp.Or(cmp.Compare(c.Generation, other.Generation), cmp.Compare(c.Event, other.Event)) < 0
}
