package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"headless-bench/worker"
)

func mock(ctx context.Context, e fetch.EventRequestPaused, a args) {
	call(ctx, fetch.FulfillRequest, fetch.FulfillRequestParams{
		RequestID: e.RequestID, ResponseCode: int64(a.Status),
		ResponseHeaders: entries(a.Headers), Body: []byte(a.Body),
	})
}

func block(ctx context.Context, e fetch.EventRequestPaused, _ args) {
	call(ctx, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: "BlockedByClient"})
}

func rewrite(ctx context.Context, e fetch.EventRequestPaused, a args) {
	headers := append(entries(e.Request.Headers), entries(a.Headers)...)
	call(ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID, Headers: headers})
}

func authenticate(s *session, a args) {
	ctx := s.ctx
	answer := &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: a.Username, Password: a.Password}
	each(ctx, fetch.AuthRequired, func(e fetch.EventAuthRequired) {
		params := fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: answer}
		call(ctx, fetch.ContinueWithAuth, params)
	})
	s.authenticates = true
	s.intercept()
}

func watchNetwork(s *session, _ args) {
	worker.Check(chromedp.Listen(s.ctx, func(event any) {
		if e, is := event.(*network.EventResponseReceived); is && e.Response != nil {
			response := worker.Response{ID: string(e.RequestID), URL: e.Response.URL, Status: int(e.Response.Status)}
			s.traffic.Responses.Add(response)
		} else if e, is := event.(*network.EventLoadingFinished); is {
			s.traffic.Finished.Add(string(e.RequestID))
		}
	}))
}

// cdproto leaves out deprecated commands, and these two have replaced Network.emulateNetworkConditions.
func setOffline(s *session, a args) {
	everywhere := &network.Conditions{Offline: a.Offline, DownloadThroughput: -1, UploadThroughput: -1}
	call(s.ctx, network.EmulateNetworkConditionsByRule, network.EmulateNetworkConditionsByRuleParams{
		MatchedNetworkConditions: []*network.Conditions{everywhere},
	})
	call(s.ctx, network.OverrideNetworkState, network.OverrideNetworkStateParams{
		Offline: a.Offline, DownloadThroughput: -1, UploadThroughput: -1,
	})
}

// intercept pauses the tab's requests, and lets go on those that have no route.
func (t *tab) intercept() *sync.Map {
	if t.routes == nil {
		t.routes = new(sync.Map)
		each(t.ctx, fetch.RequestPaused, func(e fetch.EventRequestPaused) {
			if answer, found := t.routes.Load(e.Request.URL); found {
				answer.(func(fetch.EventRequestPaused))(e)
				return
			}
			call(t.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID})
		})
	}
	call(t.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: &t.authenticates})
	return t.routes
}

// each hands every later event of a kind to handle, which may send commands: a listener may not.
func each[E any](ctx context.Context, event cdp.Event[E], handle func(E)) {
	events := chromedp.Events(ctx, event)
	worker.Go(func() error {
		for payload, err := range events {
			worker.Check(err)
			worker.Go(func() error { handle(payload); return nil })
		}
		return nil
	})
}

func route(answer func(context.Context, fetch.EventRequestPaused, args)) operation {
	return act(func(s *session, a args) {
		ctx := s.ctx
		s.intercept().Store(a.URL, func(e fetch.EventRequestPaused) { answer(ctx, e, a) })
	})
}

func entries[V any](headers map[string]V) (list []*fetch.HeaderEntry) {
	for name, value := range headers {
		list = append(list, &fetch.HeaderEntry{Name: name, Value: fmt.Sprint(value)})
	}
	return list
}
