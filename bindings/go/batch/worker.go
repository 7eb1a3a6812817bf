package batch

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"
)

func (b *Batcher[In, Out]) work() {
	var items []*item[In, Out]
	var in []In
	var out []Out
	for {
		if items = b.gather(items[:0]); len(items) == 0 {
			return
		}
		in, out = in[:0], append(out[:0], make([]Out, len(items))...)
		for _, it := range items {
			in = append(in, it.in)
		}
		err := b.run(items, in, out)
		for i, it := range items {
			if it.err = err; err == nil {
				it.out = out[i]
			}
			close(it.done)
		}
		// An idle worker keeps nothing of its callers' alive.
		clear(items)
		clear(in)
		clear(out)
	}
}

// gather returns the next batch, which is empty once the queue is closed and drained.
func (b *Batcher[In, Out]) gather(items []*item[In, Out]) []*item[In, Out] {
	b.gathering <- struct{}{}
	defer func() { <-b.gathering }()
	for first := range b.queue {
		items = b.fill(append(items, first))
		// Some may have given up while the batch filled.
		if items = slices.DeleteFunc(items, (*item[In, Out]).abandoned); len(items) > 0 {
			break
		}
	}
	return items
}

// fill adds to a batch of one until it is full, or that one has waited long enough.
func (b *Batcher[In, Out]) fill(items []*item[In, Out]) []*item[In, Out] {
	due := items[0].arrived.Add(b.options.MaxDelay)
	for len(items) < b.options.MaxSize {
		it := b.next(due)
		if it == nil {
			break
		}
		if !it.abandoned() {
			items = append(items, it)
		}
	}
	return items
}

// next returns an item that is queued or comes in time, or else nil.
func (b *Batcher[In, Out]) next(due time.Time) *item[In, Out] {
	select {
	case it := <-b.queue:
		return it
	default:
	}
	select {
	case it := <-b.queue:
		return it
	case <-time.After(time.Until(due)):
		return nil
	}
}

func (it *item[In, Out]) abandoned() bool { return it.ctx.Err() != nil }

// run calls the batcher's function, with a context that ends when all of the items' have.
func (b *Batcher[In, Out]) run(items []*item[In, Out], in []In, out []Out) (err error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var waiting atomic.Int64
	waiting.Store(int64(len(items)))
	giveUp := func() {
		if waiting.Add(-1) == 0 {
			cancel()
		}
	}
	for _, it := range items {
		stop := context.AfterFunc(it.ctx, giveUp)
		defer stop()
	}
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("batch: panic: %v\n%s", p, debug.Stack())
		}
	}()
	return b.process(ctx, in, out)
}
