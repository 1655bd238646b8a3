//go:build e2e

package stress

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"oarlock/internal/backend"
	"oarlock/internal/doctor"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/standin"
	. "oarlock/internal/testkit"
)

// TestStressOfTheFleet kills queued shims, admitted ones, their agents and controllers. No command runs between
// the kills and the look at what has followed, so only the queue itself can have noticed them.
func TestStressOfTheFleet(t *testing.T) {
	const maxAgents, shims = 3, 16
	storm, calm := context.WithCancel(t.Context())
	s := &stress{World: New(t), storm: storm, tally: map[string]int{}}
	s.UseStandIn()
	s.Write(s.Home+"/.config/oarlock/config.yaml", fmt.Sprintf("keepAwake: false\nnotifications: false\nmaxAgents: %d\n", maxAgents))
	s.Write("../plan.yaml", "setup: 'true'\ntasks: [{id: t, each: [a, b], agent: claude, prompt: '@sh sleep 600'}]")
	find := func(word string) (ids []proc.ID) {
		for _, p := range s.processes() {
			args := proc.Args(p.ID.PID)
			// A process that has just forked shows twice, and the child may be another program since its name was listed.
			if len(args) > 1 && !slices.Equal(args, proc.Args(p.Parent)) && args[1] != "hook" && !slices.Contains(args, backend.GateWord) &&
				(args[1] == word || word == standin.Program && filepath.Base(args[0]) == word) {
				ids = append(ids, p.ID)
			}
		}
		return slices.DeleteFunc(ids, proc.ID.Dead) // so the rest were all alive at one time
	}

	var watching sync.WaitGroup
	defer watching.Wait()
	defer calm()
	sampling := s.random()
	watching.Go(func() {
		for s.pause(sampling, 40*time.Millisecond) {
			if agents := find(standin.Program); len(agents) > maxAgents {
				for _, id := range agents {
					t.Errorf("one of %d agents at work: %.100q", len(agents), proc.Args(id.PID))
				}
				return
			}
		}
	})

	random := s.random()
	for kills, round := 0, 0; kills < *stressKills && !t.Failed(); round++ {
		if round%4 == 0 {
			s.oarlock("run", "--detach", "../plan.yaml")
		}
		for range shims - len(find(backend.ShimWord)) {
			s.oarlock("start", "--agent", "claude", "--allow", "shell", "@sh sleep 600")
		}
		victims := find(backend.ShimWord)
		random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
		victims = victims[:1+random.IntN(shims/2)]
		for _, id := range slices.Concat(find(standin.Program), find(run.ControllerCommand)) {
			if random.IntN(2) == 0 {
				victims = append(victims, id)
			}
		}
		for _, id := range victims {
			OK(t, id.Signal(syscall.SIGKILL))
			OK(t, id.Wait(t.Context()))
		}
		kills += len(victims)
		Eventually(t, "every place to be taken", func() bool { return len(find(standin.Program)) == maxAgents })
	}
	s.OK("stop", "--all")
	Eventually(t, "every agent to end", func() bool { return len(find(standin.Program)) == 0 })
	s.OK("gc", "--older-than", "0s")
	OK(t, doctor.Verify(t.Context(), s.Store()))
}
