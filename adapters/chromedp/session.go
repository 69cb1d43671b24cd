// The chromedp adapter.
package main

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/remote"

	"headless-bench/worker"
)

type tab struct {
	ctx            context.Context
	browserContext cdp.BrowserContextID
	routes         *sync.Map // from a URL to the func that answers its paused request
	authenticates  bool
}

type session struct {
	*tab
	attempt *worker.Attempt
	tabs    []*tab
	// The current frame is reached from the target scope through the iframes that these selectors match.
	scope            context.Context
	frames           []string
	traffic          worker.Traffic
	messages, errors worker.Log[string]
}

func main() {
	worker.Adapter[session]{Connect: connect, Operations: operations, ErrorCode: errorCode}.Serve()
}

func errorCode(err error) any {
	if refusal := new(cdproto.Error); errors.As(err, &refusal) {
		return refusal.Code
	}
	return nil
}

func connect(s *session, attempt *worker.Attempt, a worker.Args) (any, error) {
	allocator, cancel := remote.NewAllocator(context.Background(), a.WS, remote.WithDialTimeout(time.Minute))
	attempt.OnClose(func() error { cancel(); return nil })
	s.attempt = attempt
	s.adopt(s.attach(allocator, chromedp.WithNewBrowserContext()))
	version, err := chromedp.CallBrowser(s.ctx, browser.GetVersion, cdp.Empty{})
	return map[string]string{"product": version.Product}, err
}

func (s *session) attach(parent context.Context, options ...chromedp.ContextOption) context.Context {
	ctx, cancel := chromedp.NewContext(parent, options...)
	s.attempt.OnClose(func() error { cancel(); return nil })
	worker.Check(chromedp.Do(ctx))
	return ctx
}

// open adopts a further tab. Each descends from the first, as chromedp closes a tab along with its parent.
func (s *session) open(option chromedp.ContextOption) {
	s.adopt(s.attach(s.tabs[0].ctx, option))
}

func (s *session) adopt(ctx context.Context) {
	opened := &tab{ctx: ctx, browserContext: chromedp.FromContext(ctx).BrowserContextID}
	if opened.browserContext == "" {
		// chromedp did not make a pop-up, and so does not know that it is in its opener's context.
		opened.browserContext = s.browserContext
	}
	s.tabs = append(s.tabs, opened)
	s.aim(opened)
}

func (s *session) aim(current *tab) {
	s.tab, s.scope, s.frames = current, current.ctx, nil
}

func (s *session) switchTab(index int) {
	s.aim(s.tabs[index])
	call(s.ctx, page.BringToFront, cdp.Empty{})
}

func (s *session) mainFrame() *cdp.Frame {
	return call(s.ctx, page.GetFrameTree, cdp.Empty{}).FrameTree.Frame
}

// frame returns the iframe element of the current frame, or nil. Its node is replaced whenever the frame navigates.
func (s *session) frame() (node *chromedp.Node) {
	for _, selector := range s.frames {
		node = run(s.scope, chromedp.Nodes(chromedp.CSS(selector), chromedp.FromNode(node)))[0]
	}
	return node
}

func (s *session) within() chromedp.QueryOption {
	return chromedp.FromNode(s.frame())
}

func (s *session) first(selector string) *chromedp.Node {
	return run(s.scope, chromedp.Nodes(chromedp.CSS(selector), s.within()))[0]
}

func (s *session) all(selector string) []cdp.NodeID {
	return run(s.scope, chromedp.QueryNodeIDs(chromedp.CSSAll(selector), s.within(), chromedp.AtLeast(0)))
}

func (s *session) flag(selector, property string) bool {
	return run(s.scope, chromedp.JavascriptAttribute[bool](chromedp.CSS(selector), property, s.within()))
}

func (s *session) box(selector string) map[string]float64 {
	quad := run(s.scope, chromedp.Dimensions(chromedp.CSS(selector), s.within())).Border
	return map[string]float64{"x": quad[0], "y": quad[1], "width": quad[4] - quad[0], "height": quad[5] - quad[1]}
}

func (s *session) enterFrame(selector string) {
	if node := s.first(selector); node.ContentDocument == nil {
		// A frame in another process is a target of its own.
		s.scope = s.attach(s.ctx, chromedp.WithTargetID(target.ID(node.FrameID)), chromedp.WithDetachOnCancel())
		s.frames = nil
		return
	}
	s.frames = append(s.frames, selector)
}

// callOn calls a function with node as its this, in the node's own frame.
func (s *session) callOn(node *chromedp.Node, function string) any {
	object := call(s.scope, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: node.BackendNodeID}).Object
	return run(s.scope, chromedp.CallFunctionOn[any](function, func(params *runtime.CallFunctionOnParams) {
		params.ObjectID, params.AwaitPromise = object.ObjectID, pointer(true)
	}))
}

// poll waits until an expression is truthy, in a frame if one is given.
func poll(ctx context.Context, frame *chromedp.Node, expression string) {
	worker.Check(worker.Until(ctx, func() (bool, error) {
		return chromedp.Run(ctx, chromedp.Poll[bool]("!!("+expression+"\n)", chromedp.WithPollingInFrame(frame),
			chromedp.WithPollingInterval(worker.PollInterval), chromedp.WithPollingTimeout(0)))
	}))
}

// next returns the first of events that matches.
func next[E any](events iter.Seq2[E, error], matches func(E) bool) E {
	for event, err := range events {
		if matches(worker.Must(event, err)) {
			return event
		}
	}
	panic(chromedp.ErrChannelClosed)
}

func run[T any](ctx context.Context, action chromedp.Action[T]) T {
	return worker.Must(chromedp.Run(ctx, action))
}

func call[P, R any](ctx context.Context, command cdp.Command[P, R], params P) R {
	return worker.Must(chromedp.Call(ctx, command, params))
}

func pointer[T any](value T) *T {
	return &value
}

func watchConsole(s *session, _ args) {
	messages := chromedp.Console(s.ctx)
	worker.Go(func() error {
		for message, err := range messages {
			if worker.Must(message, err).IsException() {
				s.errors.Add(message.Text)
			} else if message.Source == "" {
				s.messages.Add(message.Text)
			}
		}
		return nil
	})
}
