package web

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"oarlock/internal/store"
)

const (
	// pause is the least time between two notices, however many events there are.
	pause = 100 * time.Millisecond
	// heartbeat is the most. A process's death is no event until somebody looks.
	heartbeat = 2 * time.Second
)

// changes tells any number of streams that the store has changed. It queues nothing: a stream
// that is slow or was cut off gets the latest notice, and its page then reads the present state.
type changes struct {
	mu     sync.Mutex
	latest notice
}

type notice struct {
	event int64
	time  time.Time
	stale chan struct{} // closed when there is a later one
}

func newChanges() *changes { return &changes{latest: notice{stale: make(chan struct{})}} }

func (c *changes) current() notice {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest
}

// announce gives notice of the store as it is now.
func (c *changes) announce(event int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.latest.stale)
	c.latest = notice{event: event, time: time.Now(), stale: make(chan struct{})}
}

func (c *changes) watch(ctx context.Context, s *store.Store) {
	tick := time.Tick(pause)
	for {
		// If the store cannot be read, the pages say so at the next heartbeat.
		event, err := store.Get(s, (*store.Tx).LastEvent)
		if last := c.current(); err == nil && event != last.event || time.Since(last.time) >= heartbeat {
			c.announce(event)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// stream sends notices as server-sent events, the first at once.
func (c *changes) stream(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{})
	for {
		n := c.current()
		_ = control.SetWriteDeadline(time.Now().Add(patience))
		fmt.Fprintf(w, "retry: 1000\nid: %[1]d\ndata: %[1]d\n\n", n.event)
		if control.Flush() != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-n.stale:
		}
	}
}
