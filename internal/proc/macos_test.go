package proc_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"oarlock/internal/proc"
	"oarlock/internal/proc/xnutest"
	. "oarlock/internal/testkit"
)

func TestOnMacOSAWaitLastsUntilTheExitIsOver(t *testing.T) {
	self := Must(proc.Self())(t)
	synctest.Test(t, func(t *testing.T) {
		k := xnutest.New(self)
		m, large := proc.Machine{System: k}, xnutest.Program{Path: "/opt/node", Teardown: time.Minute}
		watched := k.Spawn(xnutest.Launchd, large)
		time.AfterFunc(time.Second, func() { k.Exit(watched.PID) })
		OK(t, m.Wait(t.Context(), watched))
		Equal(t, "watched in time", m.State(watched), proc.Dead)

		exiting := k.Spawn(xnutest.Launchd, large)
		go k.Exit(exiting.PID)
		synctest.Wait()
		short, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		Equal(t, "a wait that is cut short", m.Wait(short, exiting), context.DeadlineExceeded)
		OK(t, m.Wait(t.Context(), exiting))
		Equal(t, "too late to watch", m.State(exiting), proc.Dead)
	})
}

func TestOnMacOSAFoldersUserIsSeen(t *testing.T) {
	k := xnutest.New(Must(proc.Self())(t))
	shell := k.Spawn(xnutest.Launchd, xnutest.Program{Path: "/bin/zsh", Dir: "/trees/fix-2/src"})
	for dir, want := range map[string]proc.ID{"/trees/fix-2": shell, "/trees/fix-2/src": shell, "/trees/fix": {}} {
		user, _, err := proc.Machine{System: k}.WorkingIn(dir)
		OK(t, err)
		Equal(t, dir, user.ID, want)
	}
}
