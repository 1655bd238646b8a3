// Package capacity limits how many tasks a worker does at once, over all of its Temporal task queues.
package capacity

import (
	"cmp"
	"context"
	"sync"

	sdkworker "go.temporal.io/sdk/worker"
)

// Slots counts what is free of a worker's --slots. They are shared by all of its task queues.
// A poll cannot take one, or an idle queue would starve the others.
// So a queue is polled while any is free, and a task that still finds none goes back.
type Slots struct {
	mu    sync.Mutex
	free  int
	freed chan struct{} // closed when one is
}

func New(n int) *Slots { return &Slots{free: n, freed: make(chan struct{})} }

func (s *Slots) Take() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.free == 0 {
		return false
	}
	s.free--
	return true
}

func (s *Slots) Give() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	close(s.freed)
	s.freed = make(chan struct{})
}

func (s *Slots) awaitFree(ctx context.Context) error {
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

// Permits let one queue take tasks, and by itself never more than the worker has slots. The SDK keeps a permit
// until its activity returns, but a task that only waits for its last push needs no slot.
type Permits struct {
	shared, own *Slots
	size        int

	mu    sync.Mutex
	early int // given back by activities that have not returned
}

func NewPermits(shared *Slots, n int) *Permits {
	return &Permits{shared: shared, own: New(n), size: n}
}

func (p *Permits) Tuner() (sdkworker.WorkerTuner, error) {
	fixed, err := sdkworker.NewFixedSizeTuner(sdkworker.FixedSizeTunerOptions{})
	return permitTuner{fixed, p}, err
}

type permitTuner struct {
	sdkworker.WorkerTuner
	permits *Permits
}

func (t permitTuner) GetActivityTaskSlotSupplier() sdkworker.SlotSupplier { return t.permits }

// GiveEarly frees an activity's slot and its permit, unless pushes are piling up.
func (p *Permits) GiveEarly() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.early == p.size {
		return false
	}
	p.early++
	p.shared.Give()
	p.own.Give()
	return true
}

func (p *Permits) ReserveSlot(ctx context.Context, _ sdkworker.SlotReservationInfo) (*sdkworker.SlotPermit, error) {
	for {
		if err := cmp.Or(p.own.awaitFree(ctx), p.shared.awaitFree(ctx)); err != nil {
			return nil, err
		}
		if p.own.Take() {
			return &sdkworker.SlotPermit{}, nil
		}
	}
}

func (p *Permits) ReleaseSlot(sdkworker.SlotReleaseInfo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.early > 0 {
		p.early--
	} else {
		p.own.Give()
	}
}

// TryReserveSlot is for eager activities, which the workflow does not ask for.
func (p *Permits) TryReserveSlot(sdkworker.SlotReservationInfo) *sdkworker.SlotPermit { return nil }
func (p *Permits) MarkSlotUsed(sdkworker.SlotMarkUsedInfo)                            {}
func (p *Permits) MaxSlots() int                                                      { return 2 * p.size }
