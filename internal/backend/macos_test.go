package backend

import (
	"testing"
	"testing/synctest"
	"time"

	"oarlock/internal/proc"
	"oarlock/internal/proc/xnutest"
	"oarlock/internal/testkit"
)

// macJob is a job whose command has just begun under its shim.
type macJob struct {
	*xnutest.Kernel
	tree
}

func onMac(t *testing.T, command xnutest.Program, test func(*testing.T, macJob)) {
	self := testkit.Must(proc.Self())(t)
	synctest.Test(t, func(t *testing.T) {
		k := xnutest.New(self)
		j := macJob{k, tree{on: proc.Machine{System: k}, launch: "ours", adopts: k.AdoptOrphans()}}
		j.shim = k.Spawn(xnutest.Launchd, xnutest.Program{Path: "/opt/oarlock", Env: []string{Detached}, NewSession: true})
		command.Env, command.NewSession = []string{LaunchVariable + "=ours"}, true
		j.root = k.Spawn(j.shim.PID, command)
		j.seen = j.follow()
		defer j.seen.stop()
		synctest.Wait()
		test(t, j)
	})
}

// start lets the shim see the fork before anything else happens.
func (j macJob) start(parent proc.ID, p xnutest.Program) proc.ID {
	defer synctest.Wait()
	return j.Spawn(parent.PID, p)
}

func TestOnMacOSAStopKeepsItsGraceBesideAProcessThatIsExiting(t *testing.T) {
	onMac(t, xnutest.Program{Path: "/opt/node", Teardown: time.Second}, func(t *testing.T, j macJob) {
		tidy := j.start(j.root, xnutest.Program{Path: "/opt/server", OnTerm: 3 * time.Second})
		go j.Exit(j.root.PID)
		synctest.Wait()
		testkit.OK(t, j.End(t.Context()))
		testkit.Equal(t, "the command", j.on.State(j.root), proc.Dead)
		testkit.Equal(t, "its child", j.on.State(tidy), proc.Dead)
		testkit.Equal(t, "killed", len(j.Killed()), 0)
	})
}

func TestOnMacOSOrphanedSystemProgramsEndWithTheirJob(t *testing.T) {
	onMac(t, xnutest.Program{Path: "/opt/claude"}, func(t *testing.T, j macJob) {
		shell := j.start(j.root, xnutest.Program{Path: "/bin/zsh", NewSession: true})
		// The shim need see neither the subshell nor the fork of what is left behind.
		subshell := j.Spawn(shell.PID, xnutest.Program{Path: "/bin/sh"})
		orphan := j.Spawn(subshell.PID, xnutest.Program{Path: "/bin/sh"})
		j.Exit(subshell.PID)
		j.Exit(shell.PID)
		time.Sleep(time.Hour)
		later := j.Spawn(orphan.PID, xnutest.Program{Path: "/bin/sleep"})
		j.Exit(orphan.PID)
		j.Exit(j.root.PID)
		testkit.Equal(t, "its mark", j.on.Getenv(later.PID, LaunchVariable), "")
		testkit.OK(t, j.End(t.Context()))
		testkit.Equal(t, "the orphan", j.on.State(later), proc.Dead)
	})
}

func TestOnMacOSOtherSystemProgramsOutliveAJob(t *testing.T) {
	onMac(t, xnutest.Program{Path: "/opt/claude"}, func(t *testing.T, j macJob) {
		others := map[string]proc.ID{"the shim's caffeinate": j.start(j.shim, xnutest.Program{Path: "/usr/bin/caffeinate", NewSession: true})}
		inner := j.start(j.root, xnutest.Program{Path: "/opt/oarlock", Env: []string{Detached}, NewSession: true})
		others["a job that it started"] = j.start(inner, xnutest.Program{Path: "/bin/sh", Env: []string{LaunchVariable + "=inner"}, NewSession: true})

		shell := j.start(j.root, xnutest.Program{Path: "/bin/zsh", NewSession: true})
		j.Exit(shell.PID)
		time.Sleep(time.Second)
		stranger := j.Spawn(xnutest.Launchd, xnutest.Program{Path: "/bin/zsh", NewSession: true, PID: shell.PID})
		others["the person's, in a session with a reused id"] = j.Spawn(stranger.PID, xnutest.Program{Path: "/bin/sleep"})
		j.Exit(stranger.PID)

		testkit.OK(t, j.End(t.Context()))
		testkit.Equal(t, "the command", j.on.State(j.root), proc.Dead)
		for what, id := range others {
			testkit.Equal(t, what, j.on.State(id), proc.Alive)
		}
	})
}
