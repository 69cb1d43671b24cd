// Package worker is the worker loop of every Go adapter. docs/adding-a-driver.md describes the channel.
package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
)

// Args holds the arguments of any operation. Those that the operation does not take are zero.
type Args struct {
	WS, URL, HTML, Selector, Target, Host, XPath, Expression, Script string
	Name, Value, Text, Key, Role, Body, Directory, Scheme            string
	Username, Password                                               string
	X, Y, Delta, Latitude, Longitude                                 float64
	Index, Status, Width, Height                                     int
	Accept, Checked, Offline                                         bool
	Paths                                                            []string
	Headers                                                          map[string]string
}

// An Operation returns a value for encoding/json, which writes a []byte as base64.
type Operation[S any] func(session *S, args Args) (any, error)

// Act makes an operation that returns null. The action fails by Must, Check or any other panic.
func Act[S any](action func(*S, Args)) Operation[S] {
	return func(session *S, args Args) (any, error) { action(session, args); return nil, nil }
}

// Read is as Act, for an operation that returns a value.
func Read[S any](reader func(*S, Args) any) Operation[S] {
	return func(session *S, args Args) (any, error) { return reader(session, args), nil }
}

// An Adapter gets a zero session S for each attempt.
type Adapter[S any] struct {
	// Connect tells the attempt how to close whatever it opens, and so do the operations.
	Connect    func(session *S, attempt *Attempt, args Args) (any, error)
	Operations map[string]Operation[S]
	// ErrorCode returns the engine's own code for an error, or nil.
	ErrorCode func(error) any
}

type request struct {
	ID   int
	Op   string
	Args json.RawMessage
}

// Serve answers requests until the channel closes.
func (adapter Adapter[S]) Serve() {
	descriptor, err := strconv.Atoi(os.Getenv("HBENCH_CHANNEL"))
	if err != nil {
		log.Fatal("HBENCH_CHANNEL must hold the channel's descriptor: ", err)
	}
	channel := os.NewFile(uintptr(descriptor), "channel")
	var writing sync.Mutex
	send := func(message map[string]any) {
		writing.Lock()
		defer writing.Unlock()
		if err := json.NewEncoder(channel).Encode(message); err != nil {
			log.Fatal(err)
		}
	}

	send(map[string]any{"id": 0, "value": slices.Sorted(maps.Keys(adapter.Operations))})
	session, attempt := new(S), new(Attempt)
	for requests := json.NewDecoder(channel); ; {
		var next request
		if err := requests.Decode(&next); errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if next.Op == "connect" {
			session, attempt = new(S), new(Attempt)
		}
		// A request has its own goroutine, so that close is heard while an operation hangs.
		go func(session *S, attempt *Attempt) {
			value, err := adapter.perform(session, attempt, next)
			if err != nil {
				failure := map[string]any{"message": err.Error(), "code": adapter.ErrorCode(err)}
				send(map[string]any{"id": next.ID, "error": failure})
				return
			}
			send(map[string]any{"id": next.ID, "value": value})
		}(session, attempt)
	}
}

func (adapter Adapter[S]) perform(session *S, attempt *Attempt, next request) (_ json.RawMessage, err error) {
	defer catch(&err)
	var args Args
	if err := json.Unmarshal(next.Args, &args); err != nil {
		return nil, err
	}
	var value any
	switch next.Op {
	case "connect":
		value, err = adapter.Connect(session, attempt, args)
	case "close":
		err = attempt.close()
	default:
		value, err = adapter.Operations[next.Op](session, args)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// Go runs driver code on a goroutine of its own. A panic there becomes its result, and the worker lives on.
func Go(function func() error) <-chan error {
	result := make(chan error, 1)
	go func() {
		var err error
		defer func() { result <- err }()
		defer catch(&err)
		err = function()
	}()
	return result
}

// Both waits for two results of Go, but no longer than the first error.
func Both(one, other <-chan error) error {
	for range 2 {
		var err error
		select {
		case err = <-one:
		case err = <-other:
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case error:
		*err = cause
	default:
		*err = fmt.Errorf("panic: %v", cause)
	}
}

// Must returns value, or ends the operation with err. It lets an operation chain its calls to the driver.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Check ends the operation with err, unless that is nil.
func Check(err error) {
	if err != nil {
		panic(err)
	}
}
