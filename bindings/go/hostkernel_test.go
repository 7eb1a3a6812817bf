package cudrv_test

import (
	"errors"
	"runtime"
	"testing"

	cudrv "cudrv.example/cudrv.git/bindings/go"
	"cudrv.example/cudrv.git/bindings/go/internal/testenv"
)

// fillNegated stands for the kernel "fill", with a result that tells the two apart.
func fillNegated(launch *cudrv.HostLaunch, first, count int) error {
	value, err1 := cudrv.HostValue[uint32](launch, 1)
	n, err2 := cudrv.HostValue[uint32](launch, 2)
	out, err3 := cudrv.HostSlice[uint32](launch, 0, int(n))
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	for i := first * launch.Block.X; i < min((first+count)*launch.Block.X, len(out)); i++ {
		out[i] = -value
	}
	return nil
}

func TestHostKernelRunsOnTheCPUAlone(t *testing.T) {
	onEachDevice(t, func(t *testing.T, r rig) {
		fill, b, want := r.kernel("fill"), r.buffer(t, 0, 0, 0), uint32(7)
		if r.Device() == cudrv.CPU {
			want = -want
		}
		check(t, r.module.SetHostKernel("fill", fillNegated))
		check(t, fill.Launch(cudrv.Linear(3, 2), b, 7, 3))
		check(t, r.module.SetHostKernel("fill", nil))
		check(t, fill.Launch(one, b, 8, 1))
		wantContents(t, b, 8, want, want)
		wantError(t, r.module.SetHostKernel("absent", fillNegated), cudrv.ErrNotFound)
	})
}

// There are more host kernels here than purego has callbacks.
func TestHostKernelsGrowTheirStacksAndCollect(t *testing.T) {
	r := newRig(t, cudrv.CPU)
	fill, b := r.kernel("fill"), r.buffer(t, make([]uint32, 2100)...)
	want := make([]uint32, b.Len())
	for i := range want {
		want[i] = -uint32(i)
		check(t, r.module.SetHostKernel("fill", func(launch *cudrv.HostLaunch, first, count int) (err error) {
			atDepth(i, func() {
				if i%200 == 0 {
					runtime.GC()
				}
				err = fillNegated(launch, first, count)
			})
			return err
		}))
		check(t, fill.Launch(cudrv.Linear(8, 1), b.At(i), i, 1))
	}
	wantContents(t, b, want...)
}

func TestHostKernelFailureIsAFault(t *testing.T) {
	for phrase, fn := range map[string]cudrv.HostKernel{
		"2 aligned elements": fillNegated,
		"panic: mine":        func(*cudrv.HostLaunch, int, int) error { panic("mine") },
		"no parameter 3": func(launch *cudrv.HostLaunch, _, _ int) error {
			_, err := cudrv.HostValue[uint32](launch, 3)
			return err
		},
		"parameter 1 has 4 bytes": func(launch *cudrv.HostLaunch, _, _ int) error {
			_, err := cudrv.HostSlice[uint32](launch, 1, 1)
			return err
		},
	} {
		r := newRig(t, cudrv.CPU)
		check(t, r.module.SetHostKernel("fill", fn))
		check(t, r.kernel("fill").Launch(one, r.buffer(t, 0), 7, 2))
		wantError(t, r.Wait(t.Context()), cudrv.ErrKernelFault, phrase)
	}
}

func TestEveryReportOfTheFaultHasTheHostKernelsError(t *testing.T) {
	r, mine, fail := newRig(t, cudrv.CPU), errors.New("mine"), make(chan struct{})
	check(t, r.module.SetHostKernel("fill", func(*cudrv.HostLaunch, int, int) error {
		<-fail
		return mine
	}))
	fill, b, event := r.kernel("fill"), r.buffer(t, 0), testenv.Must(r.NewEvent())
	check(t, fill.Launch(one, b, 7, 1))
	check(t, event.Record(nil))
	sleeping, _, polled := event.Done(), event.Done(), event.Done()
	close(fail)

	reports := []error{<-sleeping, <-polled}
	_, fromAny := cudrv.WaitAny(t.Context(), event)
	for _, err := range append(reports, fromAny, r.Wait(t.Context()), b.Read(t.Context(), []uint32{0}),
		fill.Launch(one, b, 7, 1), testenv.Must(r.Health()).Cause) {
		wantError(t, err, cudrv.ErrKernelFault)
		testenv.WantEqual(t, errors.Is(err, mine), true)
	}
}
