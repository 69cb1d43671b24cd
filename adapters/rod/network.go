package main

import (
	"encoding/base64"
	"sync"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/proto"

	"headless-bench/worker"
)

func mock(held *rod.Hijack, a args) {
	held.Response.SetHeader(pairs(a.Headers)...).SetBody(a.Body).Payload().ResponseCode = a.Status
}

func block(held *rod.Hijack, _ args) {
	held.Response.Fail(proto.NetworkErrorReasonBlockedByClient)
}

func rewrite(held *rod.Hijack, a args) {
	var headers []*proto.FetchHeaderEntry
	for name, value := range held.Request.Headers() {
		headers = append(headers, &proto.FetchHeaderEntry{Name: name, Value: value.Str()})
	}
	for name, value := range a.Headers {
		headers = append(headers, &proto.FetchHeaderEntry{Name: name, Value: value})
	}
	held.ContinueRequest(&proto.FetchContinueRequest{Headers: headers})
}

// Browser.HandleAuth lets one request through and answers one challenge, and holds every other request meanwhile.
func authenticate(s *session, a args) {
	page, answer := s.page, &proto.FetchAuthChallengeResponse{
		Response: proto.FetchAuthChallengeResponseResponseProvideCredentials,
		Username: a.Username, Password: a.Password,
	}
	s.hijack()
	listen(page.EachEvent(func(e *proto.FetchAuthRequired) {
		// The page may have given up the request by now.
		_ = proto.FetchContinueWithAuth{RequestID: e.RequestID, AuthChallengeResponse: answer}.Call(page)
	}))
	worker.Check(proto.FetchEnable{HandleAuthRequests: true}.Call(page))
}

func watchNetwork(s *session, _ args) {
	listen(s.page.EachEvent(func(e *proto.NetworkResponseReceived) {
		response := worker.Response{ID: string(e.RequestID), URL: e.Response.URL, Status: e.Response.Status}
		s.traffic.Responses.Add(response)
	}, func(e *proto.NetworkLoadingFinished) { s.traffic.Finished.Add(string(e.RequestID)) }))
}

func responseBody(s *session, a args) any {
	id := proto.NetworkRequestID(worker.Must(s.traffic.Loaded(s.page.GetContext(), a.URL)))
	response := worker.Must(proto.NetworkGetResponseBody{RequestID: id}.Call(s.page))
	if response.Base64Encoded {
		return string(worker.Must(base64.StdEncoding.DecodeString(response.Body)))
	}
	return response.Body
}

func route(answer func(*rod.Hijack, args)) operation {
	return act(func(s *session, a args) { s.hijack().Store(a.URL, func(held *rod.Hijack) { answer(held, a) }) })
}

// hijack returns the tab's handlers by URL. The router's own patterns are globs, which cannot name every URL exactly.
func (s *session) hijack() *sync.Map {
	if s.routes[s.page] == nil {
		routes, router := new(sync.Map), s.page.HijackRequests()
		router.MustAdd("*", func(held *rod.Hijack) {
			if handler, found := routes.Load(held.Request.URL().String()); found {
				handler.(func(*rod.Hijack))(held)
				return
			}
			held.ContinueRequest(&proto.FetchContinueRequest{})
		})
		listen(router.Run)
		s.routes[s.page] = routes
	}
	return s.routes[s.page]
}

func pairs(headers map[string]string) (flat []string) {
	for name, value := range headers {
		flat = append(flat, name, value)
	}
	return flat
}
