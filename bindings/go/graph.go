package cudrv

// A Graph is a recorded sequence of launches, copies and fills, which one call queues again.
type Graph struct{ handle handle }

func (g *Graph) ref() *handle { return &orZero(g).handle }

// Capture calls record, and returns as a graph the launches, queued copies and fills that any
// goroutine puts on the stream meanwhile. They do not run. Any other use of the stream is
// [ErrInvalidState] until Capture returns, and a context's own stream cannot be captured.
//
// The capture ends even if record fails or panics.
func (s *Stream) Capture(record func() error) (*Graph, error) {
	if record == nil {
		return nil, errorf(ErrInvalidArgument, "the function to capture is nil")
	}
	if err := call(fnStreamBeginCapture, s); err != nil {
		return nil, err
	}
	recorded := false
	defer func() {
		if !recorded {
			unwanted, _ := s.endCapture()
			unwanted.Close()
		}
	}()
	if err := record(); err != nil {
		return nil, err
	}
	recorded = true
	return s.endCapture()
}

func (s *Stream) endCapture() (*Graph, error) {
	id, err := get[uint64](fnStreamEndCapture, s)
	if err != nil {
		return nil, err
	}
	return &Graph{s.handle.context.handle.child(id, fnGraphDestroy)}, nil
}

// Launch queues the graph's work, with the arguments that it was captured with, after any earlier
// launch of the same graph. If one of its buffers or kernels has been closed, nothing is queued and
// the error is [ErrInvalidHandle].
func (g *Graph) Launch(stream *Stream) error {
	return g.ref().streamOr(stream).enqueue(fnGraphLaunch, g, stream)
}

// Close destroys the graph. Launches that are already queued still run.
func (g *Graph) Close() error { return g.ref().close() }
