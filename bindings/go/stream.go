package cudrv

import (
	"context"
	"errors"
	"sync"
)

// A Stream is a queue of work that runs in order, and beside other streams' work. No stream is
// ordered against another, except by [Stream.After].
//
// The queue is bounded. While it is full, calls that add to it wait for room.
type Stream struct {
	handle   handle
	sleepers quota

	// These calls can block in C, so goroutines wait their turn in Go, where that takes no thread.
	copying  chan struct{} // holds a value during a copy to or from Go's memory
	queueing sync.Mutex    // held to add work, which blocks while the device's queue is full
	marking  sync.Mutex    // likewise for a wait's event, which on the CPU never blocks
}

func (s *Stream) ref() *handle { return &orZero(s).handle }

func newStream(h handle) *Stream {
	return &Stream{handle: h, copying: make(chan struct{}, 1)}
}

// streamOr returns the stream that C will use for a call on h. If h is zero, so may the result be.
func (h *handle) streamOr(chosen *Stream) *Stream {
	if chosen.ref().id != 0 {
		return chosen
	}
	return orZero(h.context.Stream())
}

// enqueue makes a call that adds work to the stream.
func (s *Stream) enqueue(fn *function, args ...any) error {
	s.queueing.Lock()
	defer s.queueing.Unlock()
	return call(fn, args...)
}

// NewStream creates a stream with the default priority.
func (c *Context) NewStream() (*Stream, error) { return c.NewStreamWithPriority(0) }

// NewStreamWithPriority creates a stream. As in CUDA, a lower priority is more urgent, 0 is the
// default, and one outside [Context.PriorityRange] is clamped to it.
func (c *Context) NewStreamWithPriority(priority int) (*Stream, error) {
	const limit = 1<<31 - 1
	id, err := get[uint64](fnStreamCreate, c, min(max(priority, -limit), limit), 0)
	if err != nil {
		return nil, err
	}
	return newStream(c.handle.child(id, fnStreamDestroy)), nil
}

// PriorityRange returns the priorities that the device's streams can have.
func (c *Context) PriorityRange() (leastUrgent, mostUrgent int, err error) {
	var least, most int32
	err = call(fnContextPriorityRange, c, &least, &most)
	return int(least), int(most), err
}

// Priority returns the stream's priority.
func (s *Stream) Priority() (int, error) {
	priority, err := get[int32](fnStreamPriority, s)
	return int(priority), err
}

// Close returns at once. Queued work still runs, and a capture is dropped. For a context's own
// stream it does nothing.
func (s *Stream) Close() error { return s.ref().close() }

// Query reports whether all of the stream's work is done. It never waits.
func (s *Stream) Query() (done bool, err error) {
	flag, err := get[uint32](fnStreamQuery, s)
	return flag != 0, err
}

// After holds back the stream's later work until the event, as last recorded, is done. The caller
// does not wait.
func (s *Stream) After(event *Event) error { return orZero(s).enqueue(fnStreamWaitEvent, s, event) }

// Wait waits for the work that was queued on the stream before the call.
func (s *Stream) Wait(ctx context.Context) error {
	s = orZero(s)
	if over, err := waitHere(ctx, &s.sleepers, fnStreamSync, fnStreamWait, s); over {
		return err
	}
	return receive(ctx, s.watch(ctx))
}

// Done returns a channel for select. When the work that was queued before the call has ended, the
// channel receives one value, which is what [Stream.Wait] would return. It is never closed, and
// need not be read.
func (s *Stream) Done() <-chan error { return orZero(s).watch(context.Background()) }

func (s *Stream) watch(ctx context.Context) <-chan error {
	result := make(chan error, 1)
	mark, err := s.mark()
	if err != nil {
		result <- err
		return result
	}
	watch(ctx, &s.sleepers, mark, func(err error) {
		mark.Close() // only a lost context fails this, and err reports that
		result <- err
	})
	return result
}

func errNoStream() error {
	return errorf(ErrInvalidHandle, "the stream is nil or zero; Context.Stream returns a context's own")
}

// mark returns a new event at the stream's present end.
func (s *Stream) mark() (*Event, error) {
	if s.handle.id == 0 {
		return nil, errNoStream()
	}
	event, err := s.handle.context.NewEvent()
	if err != nil {
		return nil, err
	}
	s.marking.Lock()
	defer s.marking.Unlock()
	if err := call(fnEventRecord, event, s); err != nil {
		return nil, errors.Join(err, event.Close())
	}
	return event, nil
}
