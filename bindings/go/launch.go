package cudrv

import "unsafe"

// A Dim is the extent of a grid or a block. 0 in Y or Z means 1.
type Dim struct{ X, Y, Z int }

func (d Dim) toC(fit *narrower, what string) [3]uint32 {
	return [3]uint32{narrow[uint32](fit, what, d.X), narrow[uint32](fit, what, d.Y), narrow[uint32](fit, what, d.Z)}
}

func dimFromC(d [3]uint32) Dim { return Dim{int(d[0]), int(d[1]), int(d[2])} }

// A LaunchConfig says how a kernel is launched.
type LaunchConfig struct {
	Grid        Dim     // in blocks
	Block       Dim     // in threads
	SharedBytes int     // of dynamic shared memory; above 48 KiB needs no opt-in
	Cooperative bool    // all blocks run at once, so the grid can synchronise
	Stream      *Stream // nil is the context's own
}

// Linear returns enough blocks of blockThreads to give each of items a thread. A shape that no
// device takes, such as one with no items, is refused by the launch.
func Linear(items, blockThreads int) LaunchConfig {
	config := LaunchConfig{Grid: Dim{X: items}, Block: Dim{X: blockThreads}}
	if items > 0 && blockThreads > 0 {
		config.Grid.X = (items-1)/blockThreads + 1
	}
	return config
}

// On returns the same config for another stream.
func (c LaunchConfig) On(stream *Stream) LaunchConfig {
	c.Stream = stream
	return c
}

// Launch checks the shape against the device and the arguments against the kernel, and returns once
// the launch is queued. A fault shows at the next wait or read.
//
// Each argument is one of these, or of a type that is defined as one:
//
//   - a [*Buffer], an [Address] in one, or nil, for a pointer
//   - an int or a uint, for an integer of any size that the value fits; PTX does not say whether a
//     parameter is signed, so both -1 and 4294967295 fit four bytes
//   - a sized integer, a bool, a float32 or a float64, for a parameter of exactly that size; so a
//     constant for a float is written float32(0.5)
//   - a struct or an array without Go pointers, passed by value, with C's size and layout
func (k *Kernel) Launch(config LaunchConfig, args ...any) error {
	k = orZero(k)
	f := frames.Get().(*frame)
	defer frames.Put(f)

	var fit narrower
	f.config = cLaunchConfig{
		grid:        config.Grid.toC(&fit, "an extent of the grid"),
		block:       config.Block.toC(&fit, "an extent of the block"),
		sharedBytes: narrow[uint32](&fit, "SharedBytes", config.SharedBytes),
		flags:       flagIf(config.Cooperative, launchCooperative),
		stream:      config.Stream.ref().id,
	}
	if fit.err != nil {
		return fit.err
	}
	if err := f.setArgs(k, args); err != nil {
		return err
	}
	// This skips call, which allocates. All that the words point at belongs to the frame.
	f.words[0] = uintptr(k.handle.id)
	f.words[1] = uintptr(unsafe.Pointer(&f.config))
	f.words[2] = uintptr(unsafe.Pointer(unsafe.SliceData(f.args)))
	f.words[3] = uintptr(len(f.args))
	stream := k.handle.streamOr(config.Stream)
	stream.queueing.Lock()
	defer stream.queueing.Unlock()
	return k.handle.explain(f.invoke(fnLaunch, 4))
}
