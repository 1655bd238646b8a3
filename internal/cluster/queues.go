package cluster

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"oarlock/internal/run"
	"oarlock/internal/run/mirror"
	"oarlock/internal/text"
)

// A task waits on the queue of exactly its needs, so only a worker that has them all is ever given it. A worker always
// polls the queue of commands and that of each of its kinds. It polls any other only while a live run's memo names it.

const (
	// lookEvery is how often a worker reads those memos. It is less than the time for which a task is offered
	// around, so that every worker who could take it has its chance.
	lookEvery = 2 * time.Second
	// spareQueues is how many more queues than it has kinds a worker polls for live runs.
	spareQueues = 4
	// queueTurn is how long each is polled when more than that are wanted.
	queueTurn = 10 * time.Second
	// askAgainAfter is how often a worker asks whether anyone polls a queue that it cannot.
	askAgainAfter = 30 * time.Second
)

// rota keeps pollers on at most limit of the queues that are wanted.
type rota struct {
	limit int
	start func(queue string) (stop func(), err error)

	polled   map[string]func()
	lastTurn map[string]time.Time // when it began
	stopping sync.WaitGroup
}

func newRota(limit int, start func(string) (func(), error)) *rota {
	return &rota{limit: limit, start: start, polled: map[string]func(){}, lastTurn: map[string]time.Time{}}
}

// want starts and stops pollers. The tasks of one that stops continue.
func (r *rota) want(queues []string, now time.Time) error {
	maps.DeleteFunc(r.lastTurn, func(queue string, _ time.Time) bool { return !slices.Contains(queues, queue) })
	waiting := slices.Compact(slices.Sorted(slices.Values(queues)))
	slices.SortStableFunc(waiting, func(a, b string) int { return r.lastTurn[a].Compare(r.lastTurn[b]) })
	var serving []string
	for queue := range r.polled {
		if slices.Contains(queues, queue) {
			serving = append(serving, queue)
		} else {
			r.stop(queue)
		}
	}
	slices.SortFunc(serving, func(a, b string) int { return slices.Index(waiting, a) - slices.Index(waiting, b) })
	for _, queue := range slices.DeleteFunc(waiting, func(queue string) bool { return r.polled[queue] != nil }) {
		if len(r.polled) == r.limit {
			if len(serving) == 0 || now.Sub(r.lastTurn[serving[0]]) < queueTurn {
				break
			}
			r.stop(serving[0])
			serving = serving[1:]
		}
		stop, err := r.start(queue)
		if err != nil {
			return err
		}
		r.polled[queue], r.lastTurn[queue] = stop, now
	}
	return nil
}

func (r *rota) stop(queue string) {
	r.stopping.Go(r.polled[queue])
	delete(r.polled, queue)
}

// drain stops every poller, and returns when their tasks have ended.
func (r *rota) drain() {
	for queue := range r.polled {
		r.stop(queue)
	}
	r.stopping.Wait()
}

// standing lists the needs whose queues a worker polls whether or not a run has them.
func (w *worker) standing() []mirror.Needs {
	all := []mirror.Needs{nil}
	for _, kind := range w.kinds {
		all = append(all, mirror.Needs{string(kind)})
	}
	return all
}

// isInstalled looks now, so that a worker need not be restarted for a program that it lacked.
func isInstalled(need string) bool {
	for _, traits := range run.KnownKinds() {
		if string(traits.Kind) == need {
			need = traits.Program
		}
	}
	_, err := exec.LookPath(need)
	return err == nil
}

// scout finds out which queues the live runs need.
type scout struct {
	*worker
	rota  *rota
	unmet map[string]*unmetNeeds // by execution and queue
}

// unmetNeeds are those of a run that this worker does not have.
type unmetNeeds struct {
	askAt time.Time
	told  bool // the run has heard so, and nobody has polled their queue since
}

// watch returns when ctx has ended and the tasks from the runs' queues have.
func (s *scout) watch(ctx context.Context) {
	defer s.rota.drain()
	s.look(ctx)
	every(ctx, lookEvery, func() { s.look(ctx) })
}

func (s *scout) look(ctx context.Context) {
	runs, err := s.liveRuns(ctx)
	if err != nil {
		return // the pollers stay as they are, and serve reports a server that does not answer
	}
	var wanted []string
	unmet := map[string]*unmetNeeds{}
	for _, r := range runs {
		for _, needs := range r.needs {
			queue := s.pool.taskQueue(needs)
			if slices.ContainsFunc(s.standing(), func(own mirror.Needs) bool { return slices.Equal(own, needs) }) {
				continue
			}
			if missing := slices.DeleteFunc(slices.Clone(needs), isInstalled); len(missing) > 0 {
				unmet[r.execution+queue] = s.report(ctx, r, needs, missing, s.unmet[r.execution+queue])
			} else {
				wanted = append(wanted, queue)
			}
		}
	}
	s.unmet = unmet
	if ctx.Err() == nil {
		s.warn(s.rota.want(wanted, time.Now()))
	}
}

// report tells a run what this worker lacks, if no other has turned up for those tasks.
func (s *scout) report(ctx context.Context, r listed, needs, missing mirror.Needs, u *unmetNeeds) *unmetNeeds {
	lacks := "no " + strings.Join(missing, " or ") + " on its PATH"
	if u == nil {
		s.log.Printf("%s: this worker has %s, and leaves the tasks that need %s to others", r.Name, lacks, strings.Join(needs, " and "))
		return &unmetNeeds{askAt: time.Now().Add(lookEvery * 3 / 2)} // when the others have looked too
	}
	if time.Now().Before(u.askAt) {
		return u
	}
	u.askAt = time.Now().Add(askAgainAfter)
	queue := s.pool.taskQueue(needs)
	if pollers, err := s.server.pollers(ctx, queue); err != nil || len(pollers) > 0 {
		u.told = u.told && err != nil
	} else if !u.told {
		why := fmt.Sprintf("waits for a free worker with %s; worker %s has %s", strings.Join(needs, " and "), s.spec.Name, lacks)
		u.told = s.server.signal(ctx, r.UUID, r.execution, unmetSignal, unmetQueue{Queue: queue, Why: text.Line(why, 500)}) == nil
	}
	return u
}

func (w *worker) liveRuns(ctx context.Context) ([]listed, error) {
	return w.server.list(ctx, fmt.Sprintf("TaskQueue = '%s' AND ExecutionStatus = 'Running'", w.pool.workflowQueue()))
}
