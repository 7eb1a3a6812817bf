package batch_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"cudrv.example/cudrv.git/bindings/go/batch"
	"cudrv.example/cudrv.git/bindings/go/internal/testenv"
)

// These tests run on synctest's clock, so their times are exact.

// A doubler takes a second for each batch, and remembers them.
type doubler struct {
	*batch.Batcher[int, int]
	callers sync.WaitGroup

	mu      sync.Mutex
	batches [][]int
}

func withDoubler(t *testing.T, options batch.Options, test func(*testing.T, *doubler)) {
	synctest.Test(t, func(t *testing.T) {
		d := new(doubler)
		d.Batcher = batch.New(d.process, options)
		defer d.Close()
		test(t, d)
	})
}

func (d *doubler) process(ctx context.Context, in, out []int) error {
	d.mu.Lock()
	d.batches = append(d.batches, slices.Clone(in))
	d.mu.Unlock()
	for i := range in {
		out[i] += 2 * in[i] // so a result that was left over would show
	}
	select {
	case <-time.After(time.Second):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// submit has a goroutine for each item expect an outcome, and returns when they are all waiting.
func (d *doubler) submit(t *testing.T, ctx context.Context, want error, items ...int) {
	for _, item := range items {
		d.callers.Go(func() {
			if got, err := d.Do(ctx, item); !errors.Is(err, want) || (err == nil && got != 2*item) {
				t.Errorf("%d gives %d and %v, want %v", item, got, err, want)
			}
		})
		synctest.Wait()
	}
}

func (d *doubler) want(t *testing.T, after time.Duration, batches ...[]int) {
	t.Helper()
	start := time.Now()
	d.callers.Wait()
	testenv.WantEqual(t, time.Since(start), after)
	d.mu.Lock()
	defer d.mu.Unlock()
	testenv.WantEqual(t, d.batches, batches)
}

func TestBatchesFormWhileTheWorkerIsBusy(t *testing.T) {
	withDoubler(t, batch.Options{MaxSize: 3}, func(t *testing.T, d *doubler) {
		d.submit(t, t.Context(), nil, 1, 2, 3, 4, 5, 6)
		d.want(t, 3*time.Second, []int{1}, []int{2, 3, 4}, []int{5, 6})
	})
}

func TestDelayCountsFromTheFirstArrival(t *testing.T) {
	withDoubler(t, batch.Options{MaxSize: 2, MaxDelay: 5 * time.Second}, func(t *testing.T, d *doubler) {
		d.submit(t, t.Context(), nil, 1, 2, 3)
		d.want(t, 6*time.Second, []int{1, 2}, []int{3})
	})
}

func TestWorkersOverlapWithoutSplittingBatches(t *testing.T) {
	withDoubler(t, batch.Options{MaxSize: 2, MaxDelay: time.Hour, Workers: 3}, func(t *testing.T, d *doubler) {
		d.submit(t, t.Context(), nil, 1, 2, 3, 4)
		d.want(t, time.Second, []int{1, 2}, []int{3, 4})
	})
}

func TestFullQueuePushesBack(t *testing.T) {
	withDoubler(t, batch.Options{MaxQueued: 1, MaxSize: 1}, func(t *testing.T, d *doubler) {
		d.submit(t, t.Context(), nil, 1, 2)
		_, err := d.TryDo(t.Context(), 0)
		testenv.WantError(t, err, batch.ErrFull)
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		d.submit(t, impatient, context.DeadlineExceeded, 3)
		d.submit(t, t.Context(), nil, 4)
		d.want(t, 3*time.Second, []int{1}, []int{2}, []int{4})
	})
}

func TestCancelledItemsAreDropped(t *testing.T) {
	withDoubler(t, batch.Options{MaxDelay: time.Second}, func(t *testing.T, d *doubler) {
		ctx, cancel := context.WithCancel(t.Context())
		d.submit(t, ctx, context.Canceled, 1)
		d.submit(t, t.Context(), nil, 2)
		d.submit(t, ctx, context.Canceled, 3)
		cancel()
		d.submit(t, ctx, context.Canceled, 4)
		d.want(t, 2*time.Second, []int{2})
	})
}

func TestBatchIsCancelledWithItsLastCaller(t *testing.T) {
	withDoubler(t, batch.Options{MaxSize: 2, MaxDelay: time.Hour}, func(t *testing.T, d *doubler) {
		ctx, cancel := context.WithCancel(t.Context())
		d.submit(t, ctx, context.Canceled, 1, 2)
		d.submit(t, t.Context(), nil, 3)
		brief, stop := context.WithTimeout(t.Context(), time.Millisecond)
		defer stop()
		d.submit(t, brief, context.DeadlineExceeded, 4)
		cancel()
		d.want(t, time.Second, []int{1, 2}, []int{3, 4})
	})
}

func TestCloseFinishesWhatIsQueued(t *testing.T) {
	withDoubler(t, batch.Options{MaxSize: 2, MaxQueued: 1, MaxDelay: time.Hour}, func(t *testing.T, d *doubler) {
		d.submit(t, t.Context(), nil, 1, 2, 3)
		d.submit(t, t.Context(), batch.ErrClosed, 4) // waits for room
		d.callers.Go(func() { d.Close() })
		synctest.Wait()
		d.submit(t, t.Context(), batch.ErrClosed, 5)
		d.want(t, 2*time.Second, []int{1, 2}, []int{3})
	})
}

func TestFailuresReachTheCallers(t *testing.T) {
	mine := errors.New("mine")
	b := batch.New(func(_ context.Context, in, out []int) error {
		if out[0] = 1 / in[0]; in[0] < 0 {
			return mine
		}
		return nil
	}, batch.Options{MaxSize: math.MaxInt})
	defer b.Close()
	got, err := b.Do(t.Context(), -1)
	testenv.WantError(t, err, mine)
	testenv.WantEqual(t, got, 0)
	_, err = b.Do(t.Context(), 0)
	testenv.WantText(t, err.Error(), "divide by zero", "batch_test.go")
	testenv.WantEqual(t, testenv.Must(b.Do(t.Context(), 1)), 1)
}

func TestZeroBatcherIsClosed(t *testing.T) {
	var b batch.Batcher[int, int]
	_, err := b.Do(t.Context(), 1)
	testenv.WantError(t, err, batch.ErrClosed)
	testenv.Check(t, b.Close())
}

func TestNothingIsLostWhenCloseRacesWithCallers(t *testing.T) {
	var processed, answered atomic.Int64
	b := batch.New(func(_ context.Context, in, out []int) error {
		processed.Add(int64(copy(out, in)))
		return nil
	}, batch.Options{MaxSize: 7, Workers: 3})
	var callers sync.WaitGroup
	for caller := range 100 {
		callers.Go(func() {
			for {
				if got, err := b.Do(t.Context(), caller); errors.Is(err, batch.ErrClosed) {
					return
				} else if err != nil || got != caller {
					t.Errorf("%d gives %d and %v", caller, got, err)
				}
				if answered.Add(1) > 5000 {
					b.Close()
				}
			}
		})
	}
	callers.Wait()
	testenv.WantEqual(t, processed.Load(), answered.Load())
}
