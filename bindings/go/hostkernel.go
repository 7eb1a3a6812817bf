package cudrv

import (
	"errors"
	"fmt"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/ebitengine/purego"
)

// A HostKernel is Go code that stands for a kernel on the CPU. It does the work of count blocks
// from first, where X counts fastest.
//
// It is called on the CPU device's threads, several at once. Of this package it may call only
// [HostValue] and [HostSlice], and it must not call [runtime.Goexit]. An error or a panic is a kernel
// fault, and is in the error of each call that reports that.
type HostKernel func(launch *HostLaunch, first, count int) error

// A HostLaunch is a launch as a [HostKernel] sees it, valid until that returns.
type HostLaunch struct {
	Grid, Block Dim
	SharedBytes int
	Worker      int // below the worker count; one launch's concurrent calls differ in it

	c      *cHostLaunch
	params []Param
}

// SetHostKernel has fn stand for a kernel on the CPU in later launches, even for a kernel that the
// CPU cannot run; nil goes back to the PTX. On a GPU it checks the name and does nothing more. fn is
// kept until the context is closed.
func (m *Module) SetHostKernel(name string, fn HostKernel) error {
	kernels, err := m.Kernels()
	if err != nil {
		return err
	}
	var callback, key uintptr
	// C reports a name that is not there.
	if i := slices.IndexFunc(kernels, func(k Signature) bool { return k.Name == name }); i >= 0 && fn != nil {
		callback, key = hostCallback(), m.handle.context.hostKernels.add(name, fn, kernels[i].Params)
	}
	return call(fnModuleSetHostKernel, m, name, callback, key)
}

// HostValue returns the parameter at an index, which must have the size of T.
func HostValue[T any](launch *HostLaunch, index int) (value T, err error) {
	t := reflect.TypeFor[T]()
	if err := checkPlain(t); err != nil {
		return value, err
	}
	launch = orZero(launch)
	if index < 0 || index >= len(launch.params) {
		return value, errorf(ErrOutOfRange, "there is no parameter %d among %d", index, len(launch.params))
	}
	size := launch.params[index].Size
	if size != sizeOf[T]() {
		return value, errorf(ErrInvalidArgument, "parameter %d has %d bytes, but %v has %d", index, size, t, t.Size())
	}
	bytes := unsafe.Slice(launch.c.params, len(launch.params))[index] // need not be aligned for T
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&value)), size), unsafe.Slice((*byte)(bytes), size))
	return value, nil
}

// HostSlice returns n elements from where the pointer parameter at an index points. They must lie
// in one of the context's buffers, and the slice is valid until the host kernel returns.
func HostSlice[T any](launch *HostLaunch, index, n int) ([]T, error) {
	size, err := allocationSize[T](n)
	if err != nil {
		return nil, err
	}
	address, err := HostValue[uint64](launch, index)
	if err != nil || n == 0 {
		return nil, err
	}
	host, _, _ := purego.SyscallN(launch.c.resolve, uintptr(unsafe.Pointer(launch.c)), uintptr(address), uintptr(size))
	if t := reflect.TypeFor[T](); host == 0 || host%uintptr(t.Align()) != 0 {
		return nil, errorf(ErrOutOfRange, "parameter %d does not point at %d aligned elements of %v", index, n, t)
	}
	return unsafe.Slice((*T)(cPointer(host)), n), nil
}

// A process can make only so many callbacks, and frees none. So one serves all host kernels, and
// finds each by the key that C hands back as its `user`.
var (
	hostCallback = sync.OnceValue(func() uintptr { return purego.NewCallback(runHostKernel) })
	hostKernels  sync.Map // of *hostKernel, by key
	lastHostKey  atomic.Uintptr
)

type hostKernel struct {
	name   string
	fn     HostKernel
	params []Param
	set    *hostKernelSet
}

func runHostKernel(c *cHostLaunch, first, count, key uintptr) (faulted uintptr) {
	found, ok := hostKernels.Load(key)
	if !ok {
		return 1 // its context has been closed
	}
	k := found.(*hostKernel)
	if err := k.run(c, int(first), int(count)); err != nil {
		err = fmt.Errorf("host kernel %q: %w", k.name, err)
		k.set.failure.CompareAndSwap(nil, &err)
		return 1
	}
	return 0
}

func (k *hostKernel) run(c *cHostLaunch, first, count int) (err error) {
	launch := &HostLaunch{
		Grid: dimFromC(c.grid), Block: dimFromC(c.block), SharedBytes: int(c.sharedBytes), Worker: int(c.worker),
		c: c, params: k.params,
	}
	defer func() {
		launch.params = nil           // so that a launch that was kept has none to read
		if p := recover(); p != nil { // it cannot unwind through C
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return k.fn(launch, first, count)
}

// A hostKernelSet holds a context's host kernels, which queued launches and graphs may still run
// after they are replaced or their module is closed.
type hostKernelSet struct {
	failure atomic.Pointer[error] // the first

	mu   sync.Mutex
	keys []uintptr
}

func (s *hostKernelSet) add(name string, fn HostKernel, params []Param) (key uintptr) {
	key = lastHostKey.Add(1)
	hostKernels.Store(key, &hostKernel{name, fn, params, s})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys = append(s.keys, key)
	return key
}

func (s *hostKernelSet) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.keys {
		hostKernels.Delete(key)
	}
	s.keys = nil
}

// explain adds a host kernel's own error to a fault, of which C saw only a number.
func (h *handle) explain(err error) error {
	if h == nil || h.context == nil || !errors.Is(err, ErrKernelFault) {
		return err
	}
	if failure := h.context.hostKernels.failure.Load(); failure != nil {
		return errors.Join(*failure, err)
	}
	return err
}
