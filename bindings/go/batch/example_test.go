package batch_test

import (
	"context"
	"fmt"
	"sync"
	"time"

	"cudrv.example/cudrv.git/bindings/go/batch"
)

func Example() {
	squarer := batch.New(func(_ context.Context, in, out []int) error {
		fmt.Println("a batch of", len(in)) // one upload, one launch and one download go here
		for i, x := range in {
			out[i] = x * x
		}
		return nil
	}, batch.Options{MaxSize: 4, MaxDelay: time.Minute})
	defer squarer.Close()

	squares := make([]int, 8)
	var callers sync.WaitGroup
	for x := range squares {
		callers.Go(func() { squares[x], _ = squarer.Do(context.Background(), x) })
	}
	callers.Wait()
	fmt.Println(squares)
	// Output:
	// a batch of 4
	// a batch of 4
	// [0 1 4 9 16 25 36 49]
}
