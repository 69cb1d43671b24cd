// The rod adapter. Rod's Must methods panic with their error, and the worker loop returns that.
package main

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/cdp"
	"github.com/go-rod/rod/lib/proto"
	"github.com/go-rod/rod/lib/utils"

	"headless-bench/worker"
)

type session struct {
	attempt          *worker.Attempt
	browser          *rod.Browser
	tabs             []*rod.Page
	page, frame      *rod.Page
	routes           map[*rod.Page]*sync.Map
	traffic          worker.Traffic
	messages, errors worker.Log[string]
}

func main() {
	worker.Adapter[session]{Connect: connect, Operations: operations, ErrorCode: errorCode}.Serve()
}

func errorCode(err error) any {
	if refusal := new(cdp.Error); errors.As(err, &refusal) {
		return refusal.Code
	}
	return nil
}

func connect(s *session, attempt *worker.Attempt, a worker.Args) (any, error) {
	ctx, cancel := context.WithCancel(context.Background())
	attempt.OnClose(func() error { cancel(); return nil })
	// Browser.Close would end the engine, so the adapter keeps the socket in order to disconnect.
	socket := &cdp.WebSocket{}
	worker.Check(socket.Connect(ctx, a.WS, nil))
	attempt.OnClose(socket.Close)

	sleeper := func() utils.Sleeper { return utils.BackoffSleeper(worker.PollInterval, worker.PollInterval, nil) }
	s.browser = rod.New().Context(ctx).Sleeper(sleeper).Client(cdp.New().Start(socket)).MustConnect()
	s.attempt, s.routes = attempt, map[*rod.Page]*sync.Map{}
	s.openContext()
	return map[string]string{"product": s.browser.MustVersion().Product}, nil
}

func (s *session) openContext() {
	incognito := s.browser.MustIncognito()
	s.attempt.OnClose(incognito.Close)
	s.adopt(incognito.MustPage())
}

func (s *session) adopt(page *rod.Page) {
	s.tabs = append(s.tabs, page)
	s.page, s.frame = page, page
}

func (s *session) switchTab(index int) {
	s.page = s.tabs[index].MustActivate()
	s.frame = s.page
}

func (s *session) enterFrame(selector string) {
	element := s.first(selector)
	if node := element.MustDescribe(); node.ContentDocument == nil {
		// A frame in another process is a target of its own, and only a top-level target can emulate a device.
		browser := s.page.Browser().Context(s.page.GetContext()).NoDefaultDevice()
		s.frame = browser.MustPageFromTargetID(proto.TargetTargetID(node.FrameID))
		return
	}
	s.frame = element.MustFrame()
}

func (s *session) first(selector string) *rod.Element {
	return s.frame.MustElement(selector)
}

// navigate runs an action that navigates frame. Page.WaitNavigation would also take the load of any other frame, and
// misses a step within a document or out of the back-forward cache.
func navigate(frame *rod.Page, action func()) {
	wait := frame.EachEvent(
		func(e *proto.PageFrameNavigated) bool { return e.Frame.ID == frame.FrameID },
		func(e *proto.PageNavigatedWithinDocument) bool { return e.FrameID == frame.FrameID },
	)
	action()
	wait()
	frame.MustWaitLoad()
}

// traverse steps through history. Rod does that by script, whose answer the very navigation can cut off.
func traverse(page *rod.Page, step func() error) {
	navigate(page, func() {
		if err := step(); err != nil && !strings.Contains(err.Error(), "target navigated or closed") {
			worker.Check(err)
		}
	})
}

func (s *session) until(condition func() (bool, error)) {
	worker.Check(worker.Until(s.page.GetContext(), condition))
}

func (s *session) waitJS(frame *rod.Page, function string, args ...any) {
	s.until(func() (bool, error) { return true, frame.Wait(rod.Eval(function, args...).ByPromise()) })
}

// listen keeps an event loop of rod's running until the attempt ends.
func listen(loop func()) {
	worker.Go(func() error { loop(); return nil })
}

func watchConsole(s *session, _ args) {
	describe := func(object *proto.RuntimeRemoteObject) string { return cmp.Or(object.Description, object.Value.Str()) }
	listen(s.page.EachEvent(func(e *proto.RuntimeConsoleAPICalled) {
		var words []string
		for _, argument := range e.Args {
			words = append(words, describe(argument))
		}
		s.messages.Add(strings.Join(words, " "))
	}, func(e *proto.RuntimeExceptionThrown) {
		details := e.ExceptionDetails
		s.errors.Add(describe(cmp.Or(details.Exception, &proto.RuntimeRemoteObject{Description: details.Text})))
	}))
}
