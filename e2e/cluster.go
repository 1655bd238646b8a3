//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"oarlock/e2e/mockmodel"
	"oarlock/internal/proc"
	"oarlock/internal/run/mirror"
	"oarlock/internal/testkit"
)

// clusterProgram is built apart from oarlock, so that only the worlds that link it have it.
var clusterProgram = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(testkit.ModuleRoot(), ".build", "cluster")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := proc.WaitLock(context.Background(), filepath.Join(dir, "lock"))
	if err != nil {
		return "", err
	}
	defer lock.Unlock()
	program := filepath.Join(dir, mirror.Program)
	cmd := exec.Command("go", "build", "-tags=failpoints", "-ldflags=-s -w", "-o", program, "./cmd/"+mirror.Program)
	cmd.Dir, cmd.Env = testkit.ModuleRoot(), append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return program, nil
})

// Daemon is a process that a test has started and may signal.
type Daemon struct {
	*testkit.World
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func startDaemon(w *testkit.World, what string, cmd *exec.Cmd) *Daemon {
	w.T.Helper()
	log := testkit.Must(os.CreateTemp(w.Root, "daemon-*.log"))(w.T)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	testkit.OK(w.T, cmd.Start())
	d := &Daemon{World: w, cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(d.exited)
	}()
	w.T.Cleanup(func() {
		if d.Kill(); w.T.Failed() {
			w.T.Logf("%s:\n%s", what, d.Output())
		}
	})
	return d
}

// Output is what the process has printed so far.
func (d *Daemon) Output() string { return d.Read(d.log) }

// Await waits until the process has printed a text.
func (d *Daemon) Await(text string) {
	d.T.Helper()
	testkit.Eventually(d.T, "a process to print "+text, func() bool {
		exited := d.Exited()
		printed := strings.Contains(d.Output(), text)
		if exited && !printed {
			d.T.Fatalf("it ended (%s) without printing %q", d.cmd.ProcessState, text)
		}
		return printed
	})
}

// Signal sends a signal to the process alone.
func (d *Daemon) Signal(s syscall.Signal) { _ = d.cmd.Process.Signal(s) }

// Exited reports whether the process has ended.
func (d *Daemon) Exited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// Wait returns the process's exit status.
func (d *Daemon) Wait() int {
	d.T.Helper()
	testkit.Eventually(d.T, "a process to exit", d.Exited)
	return d.cmd.ProcessState.ExitCode()
}

// Kill ends the process alone, and waits for that.
func (d *Daemon) Kill() {
	d.Signal(syscall.SIGKILL)
	<-d.exited
}

// Temporal is a real server on loopback.
type Temporal struct {
	*Daemon
	Address string
	args    []string
}

// FreeAddress is one on loopback at which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener := testkit.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	return listener.Addr().String()
}

// StartTemporal starts a server, which lives as long as the test. args are for `temporal server start-dev`.
func StartTemporal(t testing.TB, args ...string) *Temporal {
	t.Helper()
	w := testkit.New(t).With("TEMPORAL_VERSION_CHECK_DISABLED=1")
	w.Link("temporal")
	s := &Temporal{Daemon: &Daemon{World: w}, Address: FreeAddress(t)}
	_, port, _ := net.SplitHostPort(s.Address)
	s.args = append([]string{
		"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "error",
		// Partitions are for a server of many machines. Here each only adds to the writes of one SQLite file.
		"--dynamic-config-value", "matching.numTaskqueueReadPartitions=1", "--dynamic-config-value", "matching.numTaskqueueWritePartitions=1",
	}, args...)
	s.Start()
	return s
}

// Start starts the server again after Kill.
func (s *Temporal) Start() {
	s.T.Helper()
	s.Daemon = startDaemon(s.World, "temporal", s.Program("temporal", s.args...))
	s.Await("Server:")
}

// Ask runs Temporal's own command against the server, and returns its JSON.
func (s *Temporal) Ask(t testing.TB, args ...string) gjson.Result {
	t.Helper()
	out, err := s.Program("temporal", append(args, "--address", s.Address, "--output", "json")...).Output()
	testkit.OK(t, err)
	return gjson.ParseBytes(out)
}

// Cluster is a person's machine, whose origin is a remote of its own, and the server that its runs go to.
type Cluster struct {
	*World
	Server *Temporal
	Remote string
	// Shared is a folder that all machines see, in $SHARED, by which tasks and the test speak.
	Shared string
}

// NewCluster makes a machine whose main is on the remote.
func NewCluster(t testing.TB, server *Temporal, clis ...mockmodel.CLI) *Cluster {
	t.Helper()
	c := &Cluster{Server: server, Shared: t.TempDir()}
	c.Remote = filepath.Join(c.Shared, "remote.git")
	c.World = c.Machine(t, clis...)
	// Repositories that were begun in the same second would pass for forks of each other.
	c.Git("commit", "-q", "--amend", "-m", "Start "+rand.Text())
	c.Git("init", "-q", "--bare", "--template=", c.Remote)
	c.Git("remote", "add", "origin", c.Remote)
	c.Git("push", "-q", "origin", "main")
	return c
}

// Machine makes another world that has oarlock-cluster.
func (c *Cluster) Machine(t testing.TB, clis ...mockmodel.CLI) *World {
	t.Helper()
	w := NewWorld(t, clis...)
	w.Env = append(w.Env, "SHARED="+c.Shared)
	testkit.OK(t, os.Symlink(testkit.Must(clusterProgram())(t), filepath.Join(w.Bin, mirror.Program)))
	return w
}

// Clone makes another machine, with a clone of the remote.
func (c *Cluster) Clone() *World {
	w := c.Machine(c.T)
	w.Git("clone", "-q", c.Remote, filepath.Join(w.Root, "clone"))
	w.Dir = filepath.Join(w.Root, "clone")
	return w
}

// Worker starts a worker on a machine, and returns once it serves. Its tasks have its name in $WORKER.
func (c *Cluster) Worker(w *testkit.World, name string, slots int, args ...string) *Daemon {
	c.T.Helper()
	w = w.With("WORKER=" + name)
	own := []string{"worker", "--cluster", c.Server.Address, "--remote", c.Remote, "--name", name, "--slots", strconv.Itoa(slots)}
	d := startDaemon(w, "worker "+name, w.Command(append(own, args...)...))
	d.Await(" serves ")
	return d
}

// Workers starts workers on machines of their own, and gives them by their names: w1, w2 and so on.
func (c *Cluster) Workers(n, slots int, args ...string) map[string]*Daemon {
	c.T.Helper()
	workers := make(map[string]*Daemon)
	for i := range n {
		name := "w" + strconv.Itoa(i+1)
		workers[name] = c.Worker(c.Machine(c.T).World, name, slots, args...)
	}
	return workers
}

// Start hands a plan to the cluster, and returns the run's record.
func (c *Cluster) Start(plan string) gjson.Result {
	c.T.Helper()
	file := filepath.Join(c.Root, "plan.yaml")
	c.Write(file, plan)
	return c.Get("run", file, "--detach", "--cluster", c.Server.Address)
}

// OnRemote runs git in the remote.
func (c *Cluster) OnRemote(args ...string) string {
	c.T.Helper()
	return c.In(c.Remote).Git(args...)
}

// RemoteHook has the remote run a script before it updates the ref $1, which it refuses if that fails.
func (c *Cluster) RemoteHook(script string) {
	c.T.Helper()
	hook := filepath.Join(c.Remote, "hooks", "update")
	c.Write(hook, "#!/bin/sh\n"+script+"\n")
	testkit.OK(c.T, os.Chmod(hook, 0o755))
}

// AwaitNote waits for a task to write a line to a file of $SHARED, and returns the file without its last newline.
func (c *Cluster) AwaitNote(name string) string {
	c.T.Helper()
	path := filepath.Join(c.Shared, name)
	testkit.Eventually(c.T, "the note "+name, func() bool { return c.Exists(path) && strings.HasSuffix(c.Read(path), "\n") })
	return strings.TrimSuffix(c.Read(path), "\n")
}

// Note writes a file of $SHARED.
func (c *Cluster) Note(name string) { c.Write(filepath.Join(c.Shared, name), "\n") }
