package worker

import (
	"context"
	"regexp"
	"sync"
	"time"
)

// PollInterval is the pause between two looks at a condition.
const PollInterval = 10 * time.Millisecond

// What CDP answers to a command whose document went away under it.
var navigated = regexp.MustCompile(`context was destroyed|Cannot find (default execution )?context|target navigated`)

// Until polls a condition, also across a navigation, where the drivers' own waits give up.
func Until(ctx context.Context, condition func() (bool, error)) error {
	for {
		met, err := condition()
		if err == nil && met || err != nil && !navigated.MatchString(err.Error()) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(PollInterval):
		}
	}
}

// A Log is a list that an event listener adds to while operations read it.
type Log[T any] struct {
	lock  sync.Mutex
	items []T
}

// Add appends an item.
func (log *Log[T]) Add(item T) {
	log.lock.Lock()
	defer log.lock.Unlock()
	log.items = append(log.items, item)
}

// Items returns a copy, which is never nil, so that JSON shows an empty list.
func (log *Log[T]) Items() []T {
	log.lock.Lock()
	defer log.lock.Unlock()
	return append([]T{}, log.items...)
}
