package cudrv_test

import (
	"os"
	"sync"
	"sync/atomic"
	"testing"

	cudrv "cudrv.example/cudrv.git/bindings/go"
	"cudrv.example/cudrv.git/bindings/go/internal/testenv"
)

var (
	check     = testenv.Check
	wantError = testenv.WantError
	one       = cudrv.Linear(1, 1)
)

// A rig is a context with the C tests' kernels in it.
type rig struct {
	*cudrv.Context
	module *cudrv.Module
}

func newRig(t testing.TB, device cudrv.Device) rig {
	t.Helper()
	c, err := cudrv.Open(device)
	check(t, err)
	t.Cleanup(func() { check(t, c.Close()) })
	module, err := c.LoadModule(testPTX())
	check(t, err)
	return rig{c, module}
}

func testPTX() []byte { return testenv.Must(os.ReadFile(testenv.Source("tests/support/kernels.ptx"))) }

// onEachDevice runs a test on the CPU, and on GPU 0, which is the stand-in driver's by default.
func onEachDevice(t *testing.T, test func(*testing.T, rig)) {
	for _, device := range []cudrv.Device{cudrv.CPU, 0} {
		t.Run(device.String(), func(t *testing.T) { test(t, newRig(t, device)) })
	}
}

func (r rig) kernel(name string) *cudrv.Kernel { return testenv.Must(r.module.Kernel(name)) }

func (r rig) buffer(t testing.TB, values ...uint32) *cudrv.Buffer[uint32] {
	return testenv.Must(cudrv.NewBufferFrom(t.Context(), r.Context, values))
}

func (r rig) counters() cudrv.Counters { return testenv.Must(r.Counters()) }

// hold keeps a stream busy until release is called, or the test ends.
func (r rig) hold(t testing.TB, stream *cudrv.Stream) (release func()) {
	flag := testenv.Must(cudrv.NewPinnedBuffer[uint32](r.Context, 1))
	set := func(value uint32) error {
		return flag.Borrow(func(host []uint32) error {
			atomic.StoreUint32(&host[0], value)
			return nil
		})
	}
	check(t, set(0))
	check(t, r.kernel("spin").Launch(one.On(stream), flag))
	release = sync.OnceFunc(func() { set(1) }) // fails only in a closed context
	t.Cleanup(release)
	return release
}

func wantContents[T any](t testing.TB, b *cudrv.Buffer[T], want ...T) {
	t.Helper()
	got := make([]T, b.Len())
	check(t, b.Read(t.Context(), got))
	testenv.WantEqual(t, got, want)
}
