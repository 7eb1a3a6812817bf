// Package batch gathers single items from many goroutines into batches.
//
// A launch and its copies cost about the same for one item as for hundreds, so small jobs lose on
// a GPU. With a [Batcher], each goroutine submits one item and gets one result, while the device
// sees batches. The package does not depend on cudrv, and suits any work with a cost for each call.
package batch

import (
	"context"
	"errors"
	"sync"
	"time"
)

var (
	// ErrClosed is the error of an item that is submitted after [Batcher.Close].
	ErrClosed = errors.New("batch: the batcher is closed")
	// ErrFull is the error of [Batcher.TryDo] when the queue has no room.
	ErrFull = errors.New("batch: the queue is full")
)

// The queue is allocated whole.
const queueLimit = 1 << 20

// A Func processes a batch, which is never empty: it sets out[i] to the result for in[i]. Its error
// goes to every item of the batch, so put an item's own failure in its result. A panic becomes such
// an error. ctx is cancelled once every caller in the batch has given up.
//
// Both slices are reused, and must not be kept. It must not call [runtime.Goexit], as t.Fatal does.
type Func[In, Out any] func(ctx context.Context, in []In, out []Out) error

// Options bound a batcher. A field that is zero or less has its default.
type Options struct {
	// MaxSize is the most items in a batch. The default is 64.
	MaxSize int
	// MaxDelay is how long an item may wait for a fuller batch while a worker is idle. The default
	// is not to wait: batches still form under load, from what arrives while the workers are busy.
	MaxDelay time.Duration
	// MaxQueued is the most items that wait for a batch. The default is 4*MaxSize, and more than
	// 1<<20 counts as that.
	MaxQueued int
	// Workers is the most batches that are processed at once. The default is 1, and then the
	// function needs no lock for its buffers.
	Workers int
}

// A Batcher feeds a [Func] from any number of goroutines. Items are taken in order of arrival.
// The zero value is closed.
type Batcher[In, Out any] struct {
	process Func[In, Out]
	options Options
	queue   chan *item[In, Out]
	closing chan struct{} // closed first, to turn away those who wait for room
	workers sync.WaitGroup

	gathering chan struct{} // holds a value while a batch fills, or idle workers would split it
	sending   sync.RWMutex  // read-locked to send on the queue, and locked to close it
	closeOnce sync.Once
}

type item[In, Out any] struct {
	ctx     context.Context
	in      In
	arrived time.Time

	done chan struct{} // closed once out and err are set
	out  Out
	err  error
}

// New starts a batcher's workers, which run until [Batcher.Close].
func New[In, Out any](process Func[In, Out], options Options) *Batcher[In, Out] {
	if options.MaxSize <= 0 {
		options.MaxSize = 64
	}
	if options.MaxQueued <= 0 {
		options.MaxQueued = 4 * min(options.MaxSize, queueLimit)
	}
	b := &Batcher[In, Out]{
		process: process,
		options: options,
		queue:   make(chan *item[In, Out], min(options.MaxQueued, queueLimit)),
		closing: make(chan struct{}),

		gathering: make(chan struct{}, 1),
	}
	for range max(options.Workers, 1) {
		b.workers.Go(b.work)
	}
	return b
}

// Do submits an item and waits for its result. While the queue is full it waits for room, which
// slows callers to the pace of the device.
//
// When ctx ends, Do returns its error at once. An item that is not yet in a batch is then dropped.
// One that is may still be read, so leave alone any memory that it points at.
func (b *Batcher[In, Out]) Do(ctx context.Context, in In) (Out, error) {
	return b.do(ctx, in, true)
}

// TryDo is [Batcher.Do] for shedding load: it returns [ErrFull] instead of waiting for room.
func (b *Batcher[In, Out]) TryDo(ctx context.Context, in In) (Out, error) {
	return b.do(ctx, in, false)
}

// Close refuses new items, and returns when those already queued have been processed. It may be
// called more than once, but not from the batcher's own function. The error is always nil.
func (b *Batcher[In, Out]) Close() error {
	if b == nil || b.queue == nil {
		return nil
	}
	b.closeOnce.Do(func() {
		close(b.closing)
		b.sending.Lock()
		defer b.sending.Unlock()
		close(b.queue)
	})
	b.workers.Wait()
	return nil
}

func (b *Batcher[In, Out]) do(ctx context.Context, in In, waitForRoom bool) (none Out, err error) {
	if b == nil || b.queue == nil {
		return none, ErrClosed
	}
	if err := ctx.Err(); err != nil {
		return none, err
	}
	it := &item[In, Out]{ctx: ctx, in: in, arrived: time.Now(), done: make(chan struct{})}
	if err := b.enqueue(it, waitForRoom); err != nil {
		return none, err
	}
	select {
	case <-it.done:
		if it.err != nil && ctx.Err() != nil {
			return none, ctx.Err() // rather than the batch's cancellation, which came of it
		}
		return it.out, it.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (b *Batcher[In, Out]) enqueue(it *item[In, Out], waitForRoom bool) error {
	b.sending.RLock()
	defer b.sending.RUnlock()
	select {
	case <-b.closing:
		return ErrClosed
	default:
	}
	select {
	case b.queue <- it:
		return nil
	default:
		if !waitForRoom {
			return ErrFull
		}
	}
	select {
	case b.queue <- it:
		return nil
	case <-b.closing:
		return ErrClosed
	case <-it.ctx.Done():
		return it.ctx.Err()
	}
}
