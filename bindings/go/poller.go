package cudrv

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	// Go's timers are too coarse for short kernels, so for this long after a waiter has come or
	// gone the poller waits in C, in slices that a newcomer has to sit out.
	eagerPeriod = time.Millisecond
	eagerSlice  = 100 * time.Microsecond
	// After that it rests between looks: at least this long, and at least this many looks' time.
	minRest   = time.Millisecond
	restRatio = 10
)

// A waiter is an event whose outcome someone wants.
type waiter struct {
	ctx    context.Context
	event  *handle
	report func(error)
}

// A poller serves any number of waiters from one goroutine, which runs only while there are some.
type poller struct {
	arrived chan struct{}

	mu       sync.Mutex
	incoming []waiter
	running  bool
}

var thePoller = poller{arrived: make(chan struct{}, 1)}

func (p *poller) add(w waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.incoming = append(p.incoming, w)
	if !p.running {
		p.running = true
		go p.run()
	}
	select {
	case p.arrived <- struct{}{}:
	default:
	}
}

// admit adds the newcomers to waiters. If that leaves none, the poller counts as stopped.
func (p *poller) admit(waiters []waiter) []waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	waiters = append(waiters, p.incoming...)
	p.incoming, p.running = nil, len(waiters) > 0
	return waiters
}

func (p *poller) run() {
	var waiters []waiter
	var lastChange time.Time
	for {
		before := len(waiters)
		if waiters = p.admit(waiters); len(waiters) == 0 {
			return
		}
		start, admitted := time.Now(), len(waiters)
		if admitted > before || start.Sub(lastChange) < eagerPeriod {
			waiters = serve(waiters, eagerSlice)
		} else if waiters = serve(waiters, 0); len(waiters) == admitted {
			p.rest(max(minRest, restRatio*time.Since(start)))
		}
		if admitted > before || len(waiters) < admitted {
			lastChange = time.Now()
		}
	}
}

func (p *poller) rest(d time.Duration) {
	select {
	case <-p.arrived:
	case <-time.After(d):
	}
}

// serve waits up to timeout for any of the events, reports to each waiter that is finished or has
// given up, and returns the others.
func serve(waiters []waiter, timeout time.Duration) []waiter {
	events := make([]uint64, len(waiters))
	for i, w := range waiters {
		events[i] = w.event.id
	}
	for next := 0; next < len(waiters); next, timeout = next+1, 0 {
		index, err := firstDone(events[next:], timeout)
		if errors.Is(err, errTimeout) {
			break
		}
		next += max(index, 0) // a failure of the call itself goes to each waiter in turn
		waiters[next].finish(err)
	}
	for i := range waiters {
		if w := &waiters[i]; w.report != nil && w.ctx.Err() != nil {
			w.finish(w.ctx.Err())
		}
	}
	return slices.DeleteFunc(waiters, func(w waiter) bool { return w.report == nil })
}

func (w *waiter) finish(err error) {
	w.report(w.event.explain(err))
	w.report = nil
}

// firstDone returns the index of the first event that is done or has failed, or else -1.
func firstDone(events []uint64, timeout time.Duration) (int, error) {
	index := uint32(len(events))
	err := call(fnEventWaitAny, events, len(events), timeout, &index)
	if int(index) == len(events) {
		return -1, err
	}
	return int(index), err
}
