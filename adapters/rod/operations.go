package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"headless-bench/worker"
)

type (
	args      = worker.Args
	operation = worker.Operation[session]
)

var act, read = worker.Act[session], worker.Read[session]

var namedKeys = map[string]input.Key{
	"Enter": input.Enter, "Tab": input.Tab, "Escape": input.Escape, "Backspace": input.Backspace,
	"Delete": input.Delete, "Home": input.Home, "End": input.End, "ArrowUp": input.ArrowUp,
	"ArrowDown": input.ArrowDown, "ArrowLeft": input.ArrowLeft, "ArrowRight": input.ArrowRight,
	"Shift": input.ShiftLeft, "Control": input.ControlLeft,
}

var operations = map[string]operation{
	"goto": act(func(s *session, a args) { s.page.MustNavigate(a.URL).MustWaitLoad() }),
	"goto_status": read(func(s *session, a args) any {
		var status int
		wait := s.page.EachEvent(func(e *proto.NetworkResponseReceived) bool {
			status = e.Response.Status
			return e.Type == proto.NetworkResourceTypeDocument && e.FrameID == s.page.FrameID
		})
		s.page.MustNavigate(a.URL).MustWaitLoad()
		wait()
		return status
	}),
	"goto_idle": act(func(s *session, a args) {
		wait := s.page.WaitRequestIdle(500*time.Millisecond, nil, nil, nil)
		s.page.MustNavigate(a.URL).MustWaitLoad()
		wait()
	}),
	"reload":      act(func(s *session, _ args) { s.page.MustReload().MustWaitLoad() }),
	"back":        act(func(s *session, _ args) { traverse(s.page, s.page.NavigateBack) }),
	"forward":     act(func(s *session, _ args) { traverse(s.page, s.page.NavigateForward) }),
	"set_content": act(func(s *session, a args) { s.page.MustSetDocumentContent(a.HTML).MustWaitLoad() }),

	// Page.Info has both, but from the browser process, which hears of a change some time after the page makes it.
	"url":   read(func(s *session, _ args) any { return s.page.MustEval(`() => location.href`) }),
	"title": read(func(s *session, _ args) any { return s.page.MustEval(`() => document.title`) }),

	"content": read(func(s *session, _ args) any { return s.page.MustHTML() }),
	"text":    read(func(s *session, a args) any { return s.first(a.Selector).MustText() }),
	"texts": read(func(s *session, a args) any {
		texts := []string{}
		for _, element := range s.frame.MustElements(a.Selector) {
			texts = append(texts, element.MustText())
		}
		return texts
	}),
	"count":     read(func(s *session, a args) any { return len(s.frame.MustElements(a.Selector)) }),
	"attribute": read(func(s *session, a args) any { return s.first(a.Selector).MustAttribute(a.Name) }),
	"value":     read(func(s *session, a args) any { return s.first(a.Selector).MustProperty("value") }),
	"visible":   read(func(s *session, a args) any { return s.first(a.Selector).MustVisible() }),
	"checked":   read(func(s *session, a args) any { return s.first(a.Selector).MustProperty("checked") }),
	"enabled":   read(func(s *session, a args) any { return !s.first(a.Selector).MustDisabled() }),
	"box":       read(func(s *session, a args) any { return s.first(a.Selector).MustShape().Box() }),

	"xpath_text": read(func(s *session, a args) any { return s.frame.MustElementX(a.XPath).MustText() }),
	"shadow_text": read(func(s *session, a args) any {
		return s.first(a.Host).MustShadowRoot().MustElement(a.Selector).MustText()
	}),
	"evaluate": read(func(s *session, a args) any { return s.frame.MustEval("() => (" + a.Expression + "\n)") }),

	"click": act(func(s *session, a args) { s.first(a.Selector).MustClick() }),
	"click_navigate": act(func(s *session, a args) {
		navigate(s.frame, func() { s.first(a.Selector).MustClick() })
	}),
	"click_text": act(func(s *session, a args) { s.frame.MustElementX(worker.TextXPath(a.Text)).MustClick() }),
	"click_role": act(func(s *session, a args) {
		root := s.first("html").Object.ObjectID
		query := proto.AccessibilityQueryAXTree{ObjectID: root, Role: a.Role, AccessibleName: a.Name}
		nodes := worker.Must(query.Call(s.frame)).Nodes
		shown := slices.IndexFunc(nodes, func(node *proto.AccessibilityAXNode) bool { return !node.Ignored })
		if shown < 0 {
			panic(&rod.ElementNotFoundError{})
		}
		s.frame.MustElementFromNode(&proto.DOMNode{BackendNodeID: nodes[shown].BackendDOMNodeID}).MustClick()
	}),
	"click_at": act(func(s *session, a args) {
		s.page.Mouse.MustMoveTo(a.X, a.Y).MustClick(proto.InputMouseButtonLeft)
	}),
	"double_click": act(func(s *session, a args) { s.first(a.Selector).MustDoubleClick() }),
	"right_click": act(func(s *session, a args) {
		worker.Check(s.first(a.Selector).Click(proto.InputMouseButtonRight, 1))
	}),
	"hover": act(func(s *session, a args) { s.first(a.Selector).MustHover() }),
	"drag": act(func(s *session, a args) {
		s.first(a.Selector).MustHover()
		mouse := s.frame.Mouse.MustDown(proto.InputMouseButtonLeft)
		worker.Check(mouse.MoveLinear(*s.first(a.Target).MustShape().OnePointInside(), 5))
		mouse.MustUp(proto.InputMouseButtonLeft)
	}),
	"wheel":     act(func(s *session, a args) { s.page.Mouse.MustMoveTo(a.X, a.Y).MustScroll(0, a.Delta) }),
	"scroll_to": act(func(s *session, a args) { s.first(a.Selector).MustScrollIntoView() }),
	"focus":     act(func(s *session, a args) { s.first(a.Selector).MustFocus() }),
	"type": act(func(s *session, a args) {
		s.first(a.Selector).MustType([]input.Key(strings.ReplaceAll(a.Text, "\n", "\r"))...)
	}),
	"press": act(func(s *session, a args) {
		var keys []input.Key
		for name := range strings.SplitSeq(a.Key, "+") {
			keys = append(keys, cmp.Or(namedKeys[name], input.Key(name[0])))
		}
		last := len(keys) - 1
		s.page.KeyActions().Press(keys[:last]...).Type(keys[last]).MustDo()
	}),
	"fill": act(func(s *session, a args) { s.first(a.Selector).MustSelectAllText().MustInput(a.Text) }),
	"select": act(func(s *session, a args) {
		option := fmt.Sprintf("[value=%q]", a.Value)
		worker.Check(s.first(a.Selector).Select([]string{option}, true, rod.SelectorTypeCSSSector))
	}),
	"set_checked": act(func(s *session, a args) {
		if element := s.first(a.Selector); element.MustProperty("checked").Bool() != a.Checked {
			element.MustClick()
		}
	}),
	"upload": act(func(s *session, a args) { s.first(a.Selector).MustSetFiles(a.Paths...) }),

	"wait_for": act(func(s *session, a args) {
		s.until(func() (bool, error) { _, err := s.frame.Element(a.Selector); return true, err })
	}),
	"wait_visible": act(func(s *session, a args) {
		s.until(func() (bool, error) {
			element, err := s.frame.Element(a.Selector)
			if err != nil {
				return false, err
			}
			return element.Visible()
		})
	}),
	"wait_gone": act(func(s *session, a args) {
		s.until(func() (bool, error) { found, _, err := s.frame.Has(a.Selector); return !found, err })
	}),
	"wait_until": act(func(s *session, a args) { s.waitJS(s.frame, "async () => !!await ("+a.Expression+"\n)") }),
	"wait_url":   act(func(s *session, a args) { s.waitJS(s.page, `text => location.href.includes(text)`, a.Text) }),

	"enter_frame":  act(func(s *session, a args) { s.enterFrame(a.Selector) }),
	"leave_frames": act(func(s *session, _ args) { s.frame = s.page }),
	"new_tab":      act(func(s *session, a args) { s.adopt(s.page.Browser().MustPage(a.URL).MustWaitLoad()) }),
	"click_popup": act(func(s *session, a args) {
		wait := s.page.MustWaitOpen()
		s.first(a.Selector).MustClick()
		s.adopt(wait())
		// A pop-up starts as a blank document, which counts as loaded.
		s.waitJS(s.page, `() => location.href !== "about:blank"`)
		s.page.MustWaitLoad()
	}),
	"switch_tab": act(func(s *session, a args) { s.switchTab(a.Index) }),
	"close_tab": act(func(s *session, _ args) {
		s.page.MustClose()
		s.tabs = slices.DeleteFunc(s.tabs, func(tab *rod.Page) bool { return tab == s.page })
		s.switchTab(0)
	}),
	"new_context": act(func(s *session, _ args) { s.openContext() }),

	"click_dialog": func(s *session, a args) (any, error) {
		var message string
		wait, handle := s.page.HandleDialog()
		answered := worker.Go(func() error {
			message = wait().Message
			return handle(&proto.PageHandleJavaScriptDialog{Accept: a.Accept, PromptText: a.Text})
		})
		// The click returns only once the dialog is answered.
		err := worker.Both(answered, worker.Go(func() error { s.first(a.Selector).MustClick(); return nil }))
		return &message, err
	},
	"click_download": func(s *session, a args) (any, error) {
		wait := s.page.Browser().WaitDownload(a.Directory)
		s.first(a.Selector).MustClick()
		file := wait()
		if file == nil {
			return nil, errors.New("the connection closed before a download began")
		}
		return nil, os.Rename(filepath.Join(a.Directory, file.GUID),
			filepath.Join(a.Directory, filepath.Base(file.SuggestedFilename)))
	},

	"cookies": read(func(s *session, _ args) any {
		cookies := map[string]string{}
		for _, cookie := range s.page.MustCookies() {
			cookies[cookie.Name] = cookie.Value
		}
		return cookies
	}),
	"set_cookie": act(func(s *session, a args) {
		s.page.MustSetCookies(&proto.NetworkCookieParam{Name: a.Name, Value: a.Value, URL: a.URL, Path: "/"})
	}),
	"clear_cookies": act(func(s *session, _ args) { worker.Check(s.page.SetCookies(nil)) }),
	"storage_get": read(func(s *session, a args) any {
		return s.page.MustEval(`key => localStorage.getItem(key)`, a.Key)
	}),
	"storage_set": act(func(s *session, a args) {
		s.page.MustEval(`(key, value) => localStorage.setItem(key, value)`, a.Key, a.Value)
	}),
	"init_script": act(func(s *session, a args) { s.page.MustEvalOnNewDocument(a.Script) }),

	"mock":          route(mock),
	"block":         route(block),
	"rewrite":       route(rewrite),
	"extra_headers": act(func(s *session, a args) { s.page.MustSetExtraHeaders(pairs(a.Headers)...) }),
	"authenticate":  act(authenticate),
	"watch_network": act(watchNetwork),
	"responses":     read(func(s *session, _ args) any { return s.traffic.Responses.Items() }),
	"response_body": read(responseBody),
	"watch_console": act(watchConsole),
	"console":       read(func(s *session, _ args) any { return s.messages.Items() }),
	"page_errors":   read(func(s *session, _ args) any { return s.errors.Items() }),

	"set_viewport": act(func(s *session, a args) { s.page.MustSetViewport(a.Width, a.Height, 1, false) }),
	"set_user_agent": act(func(s *session, a args) {
		s.page.MustSetUserAgent(&proto.NetworkSetUserAgentOverride{UserAgent: a.Text})
	}),
	"set_timezone": func(s *session, a args) (any, error) {
		return nil, proto.EmulationSetTimezoneOverride{TimezoneID: a.Name}.Call(s.page)
	},
	"set_color_scheme": func(s *session, a args) (any, error) {
		features := []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: a.Scheme}}
		return nil, proto.EmulationSetEmulatedMedia{Features: features}.Call(s.page)
	},
	"set_geolocation": func(s *session, a args) (any, error) {
		worker.Check(proto.BrowserGrantPermissions{
			Permissions:      []proto.BrowserPermissionType{proto.BrowserPermissionTypeGeolocation},
			BrowserContextID: s.page.Browser().BrowserContextID,
		}.Call(s.browser))
		accuracy := 1.0
		return nil, proto.EmulationSetGeolocationOverride{
			Latitude: &a.Latitude, Longitude: &a.Longitude, Accuracy: &accuracy,
		}.Call(s.page)
	},
	"set_offline": func(s *session, a args) (any, error) {
		s.page.EnableDomain(&proto.NetworkEnable{})
		return nil, proto.NetworkEmulateNetworkConditions{
			Offline: a.Offline, DownloadThroughput: -1, UploadThroughput: -1,
		}.Call(s.page)
	},

	"accessibility": read(func(s *session, _ args) any {
		var tree strings.Builder
		for _, node := range worker.Must(proto.AccessibilityGetFullAXTree{}.Call(s.page)).Nodes {
			if !node.Ignored && node.Role != nil && node.Name != nil {
				fmt.Fprintf(&tree, "%s \"%s\"\n", node.Role.Value.Str(), node.Name.Value.Str())
			}
		}
		return tree.String()
	}),
	"screenshot":         read(func(s *session, _ args) any { return s.page.MustScreenshot() }),
	"screenshot_full":    read(func(s *session, _ args) any { return s.page.MustScreenshotFullPage() }),
	"screenshot_element": read(func(s *session, a args) any { return s.first(a.Selector).MustScreenshot() }),
	"pdf": func(s *session, _ args) (any, error) {
		return io.ReadAll(worker.Must(s.page.PDF(&proto.PagePrintToPDF{})))
	},
}
