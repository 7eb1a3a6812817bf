package cudrv

import "unsafe"

// These are for working beside other CUDA code. On the CPU, all are ErrUnsupported.

// Raw returns the CUcontext behind a context on a GPU, valid until Close.
func (c *Context) Raw() (uintptr, error) { return get[uintptr](fnContextRaw, c) }

// Raw returns the CUstream behind a stream on a GPU, valid until Close.
func (s *Stream) Raw() (uintptr, error) { return get[uintptr](fnStreamRaw, s) }

// Raw returns the CUdeviceptr behind a buffer on a GPU, valid until Close.
func (b *Buffer[T]) Raw() (uint64, error) { return get[uint64](fnBufferRaw, b) }

// DriverTable returns the driver's functions for a context on a GPU, as the struct
// cudrv_driver_table of cudrv_driver.h. It is valid for the life of the process.
func (c *Context) DriverTable() (unsafe.Pointer, error) {
	address, err := get[uintptr](fnContextDriver, c)
	return cPointer(address), err
}

// AdoptStream wraps a CUstream that another library made in the GPU's primary context; 0 is CUDA's
// default stream. Closing the result frees nothing, and the owner keeps the stream until then.
// Wait for it before a capture of the owner's during which it may be closed: CUDA cannot be asked
// about that work any more, so a closed buffer could be freed under it.
func (c *Context) AdoptStream(raw uintptr) (*Stream, error) {
	id, err := get[uint64](fnStreamAdopt, c, raw)
	if err != nil {
		return nil, err
	}
	return newStream(c.handle.child(id, fnStreamDestroy)), nil
}

// AdoptBuffer wraps n elements at a CUdeviceptr that another library made in the GPU's primary
// context. Closing the result frees nothing, and the owner keeps the memory until then, and until
// the work that uses it is done.
func AdoptBuffer[T any](c *Context, raw uint64, n int) (*Buffer[T], error) {
	size, err := allocationSize[T](n)
	if err != nil {
		return nil, err
	}
	id, err := get[uint64](fnBufferAdopt, c, raw, size)
	if err != nil {
		return nil, err
	}
	return newBuffer[T](c.handle.child(id, fnBufferDestroy), n), nil
}
