package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"headless-bench/worker"
)

type (
	args      = worker.Args
	operation = worker.Operation[session]
	css       = chromedp.CSS
)

var act, read = worker.Act[session], worker.Read[session]

// query makes an operation of an action that takes just a selector.
func query[T any](action func(css, ...chromedp.QueryOption) chromedp.Action[T]) operation {
	return read(func(s *session, a args) any {
		var value any = run(s.scope, action(css(a.Selector), s.within()))
		if _, void := value.(chromedp.Void); void {
			return nil
		}
		return value
	})
}

var namedKeys = map[string]string{
	"Enter": kb.Enter, "Tab": kb.Tab, "Escape": kb.Escape, "Backspace": kb.Backspace, "Delete": kb.Delete,
	"Home": kb.Home, "End": kb.End, "ArrowUp": kb.ArrowUp, "ArrowDown": kb.ArrowDown, "ArrowLeft": kb.ArrowLeft,
	"ArrowRight": kb.ArrowRight,
}

var modifiers = map[string]chromedp.Modifier{"Shift": chromedp.ModifierShift, "Control": chromedp.ModifierCtrl}

var operations = map[string]operation{
	"goto": act(func(s *session, a args) { run(s.ctx, chromedp.Navigate(a.URL)) }),
	"goto_status": read(func(s *session, a args) any {
		if response := run(s.ctx, chromedp.NavigateResponse(a.URL)); response != nil {
			return response.Status
		}
		return nil
	}),
	"goto_idle": act(func(s *session, a args) {
		events := chromedp.Events(s.ctx, page.LifecycleEvent)
		run(s.ctx, chromedp.Navigate(a.URL))
		loader := s.mainFrame().LoaderID
		next(events, func(e page.EventLifecycleEvent) bool { return e.Name == "networkIdle" && e.LoaderID == loader })
	}),
	"reload":  act(func(s *session, _ args) { run(s.ctx, chromedp.Reload()) }),
	"back":    act(func(s *session, _ args) { run(s.ctx, chromedp.NavigateBack()) }),
	"forward": act(func(s *session, _ args) { run(s.ctx, chromedp.NavigateForward()) }),
	"set_content": act(func(s *session, a args) {
		frame := s.mainFrame()
		if frame.URL == "about:blank" {
			// chromedp's queries know a new tab's document only after a navigation.
			run(s.ctx, chromedp.Navigate(frame.URL))
		}
		call(s.ctx, page.SetDocumentContent, page.SetDocumentContentParams{FrameID: frame.ID, HTML: a.HTML})
	}),

	"url":     read(func(s *session, _ args) any { return run(s.ctx, chromedp.Location()) }),
	"title":   read(func(s *session, _ args) any { return run(s.ctx, chromedp.Title()) }),
	"content": read(func(s *session, _ args) any { return run(s.ctx, chromedp.OuterHTML(css("html"))) }),
	"text":    query(chromedp.TextContent[css]),
	"texts": read(func(s *session, a args) any {
		texts := []string{}
		for _, id := range s.all(a.Selector) {
			texts = append(texts, run(s.scope, chromedp.TextContent(chromedp.NodeIDs{id})))
		}
		return texts
	}),
	"count": read(func(s *session, a args) any { return len(s.all(a.Selector)) }),
	"attribute": read(func(s *session, a args) any {
		if attribute := run(s.scope, chromedp.AttributeValue(css(a.Selector), a.Name, s.within())); attribute.Exists {
			return attribute.Value
		}
		return nil
	}),
	"value": query(chromedp.Value[css]),
	"visible": read(func(s *session, a args) any {
		return s.callOn(s.first(a.Selector),
			`function () { return this.getClientRects().length > 0 && getComputedStyle(this).visibility !== "hidden" }`)
	}),
	"checked": read(func(s *session, a args) any { return s.flag(a.Selector, "checked") }),
	"enabled": read(func(s *session, a args) any { return !s.flag(a.Selector, "disabled") }),
	"box":     read(func(s *session, a args) any { return s.box(a.Selector) }),
	"xpath_text": read(func(s *session, a args) any {
		return run(s.scope, chromedp.TextContent(chromedp.Search(a.XPath)))
	}),
	"shadow_text": read(func(s *session, a args) any {
		roots := s.first(a.Host).ShadowRoots
		if len(roots) == 0 {
			panic(errors.New("the host has no shadow root"))
		}
		return run(s.scope, chromedp.TextContent(css(a.Selector), chromedp.FromNode(roots[0])))
	}),
	"evaluate": read(func(s *session, a args) any {
		if frame := s.frame(); frame != nil {
			return s.callOn(frame.ContentDocument, "() => ("+a.Expression+"\n)")
		}
		return run(s.scope, chromedp.Evaluate[any](a.Expression, chromedp.EvalAwaitPromise))
	}),

	"click": query(chromedp.Click[css]),
	"click_navigate": act(func(s *session, a args) {
		click := chromedp.Click(css(a.Selector), s.within())
		if frame := s.frame(); frame != nil {
			stopped := func(e page.EventFrameStoppedLoading) bool { return e.FrameID == frame.FrameID }
			run(s.scope, chromedp.WaitEvent(page.FrameStoppedLoading, stopped, click))
			return
		}
		worker.Must(chromedp.RunResponse(s.scope, click))
	}),
	"click_text": act(func(s *session, a args) {
		matches := run(s.scope, chromedp.Nodes(chromedp.Search(worker.TextXPath(a.Text))))
		run(s.scope, chromedp.MouseClickNode(matches[0]))
	}),
	"click_role":   act(clickRole),
	"click_at":     act(func(s *session, a args) { run(s.ctx, chromedp.MouseClickXY(a.X, a.Y)) }),
	"double_click": query(chromedp.DoubleClick[css]),
	"right_click": act(func(s *session, a args) {
		run(s.scope, chromedp.MouseClickNode(s.first(a.Selector), chromedp.ButtonRight))
	}),
	"hover": act(func(s *session, a args) {
		run(s.scope, chromedp.ScrollIntoView(css(a.Selector), s.within()))
		box := s.box(a.Selector)
		run(s.scope, chromedp.MouseEvent(chromedp.MouseMoved, box["x"]+box["width"]/2, box["y"]+box["height"]/2))
	}),
	"drag": act(func(s *session, a args) {
		run(s.scope, chromedp.DragAndDrop(css(a.Selector), css(a.Target), s.within()))
	}),
	"wheel": act(func(s *session, a args) {
		// The typed parameters leave out a deltaX of 0, which Chrome requires.
		turn := map[string]any{"type": chromedp.MouseWheel, "x": a.X, "y": a.Y, "deltaX": 0, "deltaY": a.Delta}
		worker.Check(chromedp.FromContext(s.ctx).Target.Call(s.ctx, input.DispatchMouseEvent.Method, turn, nil))
	}),
	"scroll_to": query(chromedp.ScrollIntoView[css]),
	"focus":     query(chromedp.Focus[css]),
	"type":      act(func(s *session, a args) { run(s.scope, chromedp.SendKeys(css(a.Selector), a.Text, s.within())) }),
	"press": act(func(s *session, a args) {
		names := strings.Split(a.Key, "+")
		key := names[len(names)-1]
		run(s.ctx, chromedp.KeyEvent(cmp.Or(namedKeys[key], key), chromedp.KeyModifiers(modifiers[names[0]])))
	}),
	"fill": act(func(s *session, a args) {
		run(s.scope, chromedp.Clear(css(a.Selector), s.within()))
		run(s.scope, chromedp.SendKeys(css(a.Selector), a.Text, s.within()))
	}),
	"select": act(func(s *session, a args) { run(s.scope, chromedp.SetValue(css(a.Selector), a.Value, s.within())) }),
	"set_checked": act(func(s *session, a args) {
		if s.flag(a.Selector, "checked") != a.Checked {
			run(s.scope, chromedp.Click(css(a.Selector), s.within()))
		}
	}),
	"upload": act(func(s *session, a args) {
		run(s.scope, chromedp.SetUploadFiles(css(a.Selector), a.Paths, s.within()))
	}),

	"wait_for":     query(chromedp.WaitReady[css]),
	"wait_visible": query(chromedp.WaitVisible[css]),
	"wait_gone":    query(chromedp.WaitNotPresent[css]),
	"wait_until":   act(func(s *session, a args) { poll(s.scope, s.frame(), a.Expression) }),
	"wait_url":     act(func(s *session, a args) { poll(s.ctx, nil, "location.href.includes("+quote(a.Text)+")") }),

	"enter_frame":  act(func(s *session, a args) { s.enterFrame(a.Selector) }),
	"leave_frames": act(func(s *session, _ args) { s.aim(s.tab) }),
	"new_tab": act(func(s *session, a args) {
		s.open(chromedp.WithExistingBrowserContext(s.browserContext))
		run(s.ctx, chromedp.Navigate(a.URL))
	}),
	"click_popup": act(func(s *session, a args) {
		opener := chromedp.FromContext(s.ctx).Target.TargetID
		popup := chromedp.WaitNewTarget(s.ctx, func(info *target.Info) bool {
			return info.OpenerID == opener && info.URL != ""
		})
		run(s.scope, chromedp.Click(css(a.Selector), s.within()))
		select {
		case id := <-popup:
			s.open(chromedp.WithTargetID(id))
		case <-s.ctx.Done():
			panic(s.ctx.Err())
		}
		// A pop-up starts as a blank document, which counts as loaded.
		poll(s.ctx, nil, `location.href !== "about:blank" && document.readyState === "complete"`)
	}),
	"switch_tab": act(func(s *session, a args) { s.switchTab(a.Index) }),
	"close_tab": act(func(s *session, _ args) {
		worker.Check(chromedp.Cancel(s.ctx))
		s.tabs = slices.DeleteFunc(s.tabs, func(open *tab) bool { return open == s.tab })
		s.switchTab(0)
	}),
	"new_context": act(func(s *session, _ args) { s.open(chromedp.WithNewBrowserContext()) }),

	"click_dialog": func(s *session, a args) (any, error) {
		var message string
		dialogs := chromedp.Events(s.ctx, page.JavascriptDialogOpening)
		answered := worker.Go(func() error {
			message = next(dialogs, func(page.EventJavascriptDialogOpening) bool { return true }).Message
			answer := page.HandleJavaScriptDialogParams{Accept: a.Accept, PromptText: a.Text}
			call(s.ctx, page.HandleJavaScriptDialog, answer)
			return nil
		})
		// The click returns only once the dialog is answered.
		clicked := worker.Go(func() error { return chromedp.Do(s.scope, chromedp.Click(css(a.Selector), s.within())) })
		return &message, worker.Both(answered, clicked)
	},
	"click_download": act(func(s *session, a args) {
		worker.Must(chromedp.CallBrowser(s.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
			Behavior: "allow", BrowserContextID: s.browserContext,
			DownloadPath: a.Directory, EventsEnabled: pointer(true),
		}))
		progress := chromedp.BrowserEvents(s.ctx, browser.DownloadProgress)
		run(s.scope, chromedp.Click(css(a.Selector), s.within()))
		next(progress, func(e browser.EventDownloadProgress) bool { return e.State == "completed" })
	}),

	"cookies": read(func(s *session, _ args) any {
		cookies := map[string]string{}
		for _, cookie := range call(s.ctx, network.GetCookies, network.GetCookiesParams{}).Cookies {
			cookies[cookie.Name] = cookie.Value
		}
		return cookies
	}),
	"set_cookie": act(func(s *session, a args) {
		call(s.ctx, network.SetCookie, network.SetCookieParams{Name: a.Name, Value: a.Value, URL: a.URL, Path: "/"})
	}),
	"clear_cookies": act(func(s *session, _ args) { call(s.ctx, network.ClearBrowserCookies, cdp.Empty{}) }),
	"storage_get": read(func(s *session, a args) any {
		return run(s.ctx, chromedp.Evaluate[any]("localStorage.getItem("+quote(a.Key)+")"))
	}),
	"storage_set": act(func(s *session, a args) {
		run(s.ctx, chromedp.Evaluate[chromedp.Void]("localStorage.setItem("+quote(a.Key)+", "+quote(a.Value)+")"))
	}),
	"init_script": act(func(s *session, a args) {
		script := page.AddScriptToEvaluateOnNewDocumentParams{Source: a.Script}
		call(s.ctx, page.AddScriptToEvaluateOnNewDocument, script)
	}),

	"mock":    route(mock),
	"block":   route(block),
	"rewrite": route(rewrite),
	"extra_headers": act(func(s *session, a args) {
		headers := network.Headers{}
		for name, value := range a.Headers {
			headers[name] = value
		}
		call(s.ctx, network.SetExtraHTTPHeaders, network.SetExtraHTTPHeadersParams{Headers: headers})
	}),
	"authenticate":  act(authenticate),
	"watch_network": act(watchNetwork),
	"responses":     read(func(s *session, _ args) any { return s.traffic.Responses.Items() }),
	"response_body": read(func(s *session, a args) any {
		id := network.RequestID(worker.Must(s.traffic.Loaded(s.ctx, a.URL)))
		return string(call(s.ctx, network.GetResponseBody, network.GetResponseBodyParams{RequestID: id}).Body)
	}),
	"watch_console": act(watchConsole),
	"console":       read(func(s *session, _ args) any { return s.messages.Items() }),
	"page_errors":   read(func(s *session, _ args) any { return s.errors.Items() }),

	"set_viewport": act(func(s *session, a args) {
		run(s.ctx, chromedp.EmulateViewport(int64(a.Width), int64(a.Height)))
	}),
	"set_user_agent": act(func(s *session, a args) {
		call(s.ctx, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: a.Text})
	}),
	"set_timezone": act(func(s *session, a args) {
		call(s.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: a.Name})
	}),
	"set_color_scheme": act(func(s *session, a args) {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: a.Scheme}}
		call(s.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	}),
	"set_geolocation": act(func(s *session, a args) {
		worker.Must(chromedp.CallBrowser(s.ctx, browser.SetPermission, browser.SetPermissionParams{
			Permission: &browser.PermissionDescriptor{Name: "geolocation"}, Setting: "granted",
			BrowserContextID: s.browserContext,
		}))
		call(s.ctx, emulation.SetGeolocationOverride, emulation.SetGeolocationOverrideParams{
			Latitude: &a.Latitude, Longitude: &a.Longitude, Accuracy: pointer(1.0),
		})
	}),
	"set_offline": act(setOffline),

	"accessibility": read(func(s *session, _ args) any {
		var tree strings.Builder
		for _, node := range call(s.ctx, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{}).Nodes {
			if !node.Ignored && node.Role != nil && node.Name != nil {
				var role, name any
				worker.Check(cmp.Or(json.Unmarshal(node.Role.Value, &role), json.Unmarshal(node.Name.Value, &name)))
				fmt.Fprintf(&tree, "%v \"%v\"\n", role, name)
			}
		}
		return tree.String()
	}),
	"screenshot":         read(func(s *session, _ args) any { return run(s.ctx, chromedp.CaptureScreenshot()) }),
	"screenshot_full":    read(func(s *session, _ args) any { return run(s.ctx, chromedp.FullScreenshot(100)) }),
	"screenshot_element": query(chromedp.Screenshot[css]),
	"pdf":                read(func(s *session, _ args) any { return run(s.ctx, chromedp.PrintToPDF()) }),
}

// chromedp has no query by role, and the protocol's gives a backend node, which its actions do not take.
func clickRole(s *session, a args) {
	root := s.first("html").BackendNodeID
	query := accessibility.QueryAXTreeParams{BackendNodeID: root, Role: a.Role, AccessibleName: a.Name}
	for _, node := range call(s.scope, accessibility.QueryAXTree, query).Nodes {
		if id := node.BackendDOMNodeID; !node.Ignored {
			call(s.scope, dom.ScrollIntoViewIfNeeded, dom.ScrollIntoViewIfNeededParams{BackendNodeID: id})
			quad := call(s.scope, dom.GetContentQuads, dom.GetContentQuadsParams{BackendNodeID: id}).Quads[0]
			run(s.scope, chromedp.MouseClickXY((quad[0]+quad[4])/2, (quad[1]+quad[5])/2))
			return
		}
	}
	panic(chromedp.ErrNoResults)
}

func quote(text string) string {
	return string(worker.Must(json.Marshal(text)))
}
