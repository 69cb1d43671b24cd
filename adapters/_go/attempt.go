package worker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// The harness allows close two seconds.
const closeTimeout = 1500 * time.Millisecond

// An Attempt collects what close must undo. Close so never reads a session that a hanging operation may still write.
type Attempt struct {
	lock    sync.Mutex
	closers []func() error
	closed  bool
}

// OnClose adds a step to close, which runs the steps last to first.
func (attempt *Attempt) OnClose(closer func() error) {
	attempt.lock.Lock()
	defer attempt.lock.Unlock()
	if attempt.closed {
		Go(closer)
		return
	}
	attempt.closers = append(attempt.closers, closer)
}

// close starts every step, even past the timeout: the last one drops the connection, which frees those that hang.
func (attempt *Attempt) close() (err error) {
	attempt.lock.Lock()
	closers := attempt.closers
	attempt.closers, attempt.closed = nil, true
	attempt.lock.Unlock()

	timeout, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for _, closer := range slices.Backward(closers) {
		select {
		case failure := <-Go(closer):
			err = errors.Join(err, failure)
		case <-timeout.Done():
		}
	}
	return errors.Join(err, timeout.Err())
}
