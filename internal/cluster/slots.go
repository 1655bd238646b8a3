package cluster

import (
	"cmp"
	"context"
	"sync"

	sdkworker "go.temporal.io/sdk/worker"
)

// slots are shared by all of a worker's task queues. A poll cannot take one, or an idle queue would
// starve the others. So a queue is polled while any is free, and a task that still finds none goes back.
type slots struct {
	mu    sync.Mutex
	free  int
	freed chan struct{} // closed when one is
}

func newSlots(n int) *slots { return &slots{free: n, freed: make(chan struct{})} }

func (s *slots) take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free == 0 {
		return false
	}
	s.free--
	return true
}

func (s *slots) give() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	close(s.freed)
	s.freed = make(chan struct{})
}

func (s *slots) awaitFree(ctx context.Context) error {
	for {
		s.mu.Lock()
		free, freed := s.free, s.freed
		s.mu.Unlock()
		if free > 0 {
			return nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// permits let one queue take tasks, and by itself never more than the worker has slots. The SDK keeps a permit
// until its activity returns, but a task that only waits for its last push needs no slot.
type permits struct {
	shared, own *slots
	size        int

	mu    sync.Mutex
	early int // given back by activities that have not returned
}

func newPermits(shared *slots, n int) *permits {
	return &permits{shared: shared, own: newSlots(n), size: n}
}

func (p *permits) tuner() (sdkworker.WorkerTuner, error) {
	fixed, err := sdkworker.NewFixedSizeTuner(sdkworker.FixedSizeTunerOptions{})
	return permitTuner{fixed, p}, err
}

type permitTuner struct {
	sdkworker.WorkerTuner
	permits *permits
}

func (t permitTuner) GetActivityTaskSlotSupplier() sdkworker.SlotSupplier { return t.permits }

// giveEarly frees an activity's slot and its permit, unless pushes are piling up.
func (p *permits) giveEarly() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.early == p.size {
		return false
	}
	p.early++
	p.shared.give()
	p.own.give()
	return true
}

func (p *permits) ReserveSlot(ctx context.Context, _ sdkworker.SlotReservationInfo) (*sdkworker.SlotPermit, error) {
	for {
		if err := cmp.Or(p.own.awaitFree(ctx), p.shared.awaitFree(ctx)); err != nil {
			return nil, err
		}
		if p.own.take() {
			return &sdkworker.SlotPermit{}, nil
		}
	}
}

func (p *permits) ReleaseSlot(sdkworker.SlotReleaseInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.early > 0 {
		p.early--
	} else {
		p.own.give()
	}
}

// TryReserveSlot is for eager activities, which the workflow does not ask for.
func (p *permits) TryReserveSlot(sdkworker.SlotReservationInfo) *sdkworker.SlotPermit { return nil }
func (p *permits) MarkSlotUsed(sdkworker.SlotMarkUsedInfo)                            {}
func (p *permits) MaxSlots() int                                                      { return 2 * p.size }
