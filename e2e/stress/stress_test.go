//go:build e2e

package stress

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"oarlock/internal/backend"
	"oarlock/internal/doctor"
	"oarlock/internal/proc"
	"oarlock/internal/run"
	"oarlock/internal/store"
	. "oarlock/internal/testkit"
)

var (
	stressKills = flag.Int("kills", 60, "how many processes TestStress kills")
	stressSeed  = flag.Uint64("seed", 1, "the seed of TestStress; it fixes each actor's choices, not the scheduler's")
)

const (
	stressAgents = 32
	stressJobs   = 20
	stressRuns   = 2
)

// stress is a world under load, and all that oarlock has acknowledged in it.
type stress struct {
	*World
	// storm ends with the last kill. Each actor then finishes what it has begun.
	storm context.Context
	seeds uint64

	mu    sync.Mutex
	tally map[string]int
	seals map[string]string // what each commit is the work of
	talk
}

// TestStress kills hooks, shims, controllers and gc at random while agents, jobs and runs are at work.
func TestStress(t *testing.T) {
	storm, calm := context.WithCancel(t.Context())
	defer calm()
	s := &stress{World: New(t), storm: storm, tally: map[string]int{}, seals: map[string]string{}}
	s.UseStandIn()
	s.startAgents()

	var actors sync.WaitGroup
	act := func(n int, actor func(int, *rand.Rand)) {
		for i := range n {
			random := s.random()
			actors.Go(func() { actor(i, random) })
		}
	}
	act(stressAgents, s.beAnAgent)
	act(stressJobs, s.driveJobs)
	act(stressRuns, s.driveRuns)
	act(1, func(_ int, random *rand.Rand) {
		for s.pause(random, 300*time.Millisecond) {
			s.oarlock("gc", "--older-than", "0s")
		}
	})
	act(1, func(_ int, random *rand.Rand) {
		for s.pause(random, 4*time.Second) {
			s.oarlock("resume", "--all")
		}
	})
	s.kill(*stressKills, s.random())
	calm()
	actors.Wait()

	s.checkMail()
	s.checkClaims()
	for _, a := range s.agents {
		a.Kill()
	}
	Eventually(t, "every process to end by itself", func() bool { return len(s.processes()) == 0 })
	OK(t, doctor.Verify(t.Context(), s.Store()))
	s.OK("gc", "--older-than", "0s")
	OK(t, doctor.Verify(t.Context(), s.Store()))
	s.checkWork()
	Equal(t, "faults", fmt.Sprint(Must(store.Faults(s.State))(t)), "[]")
	for _, what := range slices.Sorted(maps.Keys(s.tally)) {
		t.Logf("%6d %s", s.tally[what], what)
	}
}

func (s *stress) random() *rand.Rand {
	s.seeds++
	return rand.New(rand.NewPCG(*stressSeed, s.seeds))
}

// pause waits for up to most, and reports whether the storm continues.
func (s *stress) pause(random *rand.Rand, most time.Duration) bool {
	select {
	case <-s.storm.Done():
		return false
	case <-time.After(time.Duration(random.Int64N(int64(most)))):
		return true
	}
}

func (s *stress) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tally[what]++
}

// oarlock runs a command as the person. A kill elsewhere may make it fail, but never with an error that has no name.
func (s *stress) oarlock(args ...string) gjson.Result {
	r := s.Run(append([]string{"--json"}, args...)...)
	out := gjson.Parse(r.Stdout)
	switch code := out.Get("error.code").Str; {
	case args[0] == "gc" && r.Status < 0: // killed
	case code == "internal" || !gjson.Valid(r.Stdout) || args[0] == "gc" && r.Status != 0:
		s.T.Errorf("oarlock %q: exit %d\n%s%s", args, r.Status, r.Stdout, r.Stderr)
	case code != "":
		s.count("refusals of " + args[0] + ": " + code)
	}
	return out
}

// processes lists what this test has started. A shim has none of its variables, but has its home as an argument.
func (s *stress) processes() []proc.Info {
	return slices.DeleteFunc(Must(proc.List())(s.T), func(p proc.Info) bool { return p.Zombie || !s.owns(p.ID.PID) })
}

func (s *stress) owns(pid int) bool {
	return proc.Getenv(pid, "OARLOCK_HOME") == s.State || slices.Contains(proc.Args(pid), s.State)
}

// kill sends SIGKILL to at least so many processes, and to some of each kind. In each round every process runs the
// risk of its kind; those that live longest have the smallest, or they would get nothing done.
func (s *stress) kill(kills int, random *rand.Rand) {
	chances := map[string]float64{"hook": 0.5, backend.ShimWord: 0.15, run.ControllerCommand: 0.1, "gc": 0.1}
	killed := map[string]bool{}
	for kills > 0 || len(killed) < len(chances) {
		s.pause(random, 300*time.Millisecond)
		byKind := map[string][]proc.ID{}
		for _, p := range Must(proc.List())(s.T) {
			if p.Name != "oarlock" {
				continue
			}
			if args := slices.DeleteFunc(proc.Args(p.ID.PID), func(arg string) bool { return arg == "--json" }); len(args) > 1 && s.owns(p.ID.PID) {
				byKind[args[1]] = append(byKind[args[1]], p.ID)
			}
		}
		for _, kind := range slices.Sorted(maps.Keys(chances)) {
			for _, victim := range byKind[kind] {
				if random.Float64() < chances[kind] && !victim.Dead() && victim.Signal(syscall.SIGKILL) == nil {
					kills, killed[kind] = kills-1, true
					s.count("kills of " + strings.TrimLeft(kind, "_"))
				}
			}
		}
	}
}
