# frozen_string_literal: true

require "ferrum"

# Ferrum: its Page, Frame and Node, and `Page#command` where those have no method.
module Adapter
  PATIENCE_SECONDS = 300
  POLL_SECONDS = 0.01
  VISIBLE = "this.getClientRects().length > 0 && getComputedStyle(this).visibility !== 'hidden'"

  Session = Struct.new(:browser, :contexts, :tabs, :page, :frame, :routes, :watched_from, :messages, :errors)

  class << self
    def connect(s, ws:, **)
      s.contexts = []
      s.tabs = []
      s.browser = Ferrum::Browser.new(ws_url: ws, timeout: PATIENCE_SECONDS, protocol_timeout: PATIENCE_SECONDS)
      new_context(s)
      { product: s.browser.version.product }
    end

    def close(s)
      s.contexts.each(&:dispose) if connected?(s)
      nil
    ensure
      s.browser&.quit
    end

    def error_code(error) = (error.code if error.is_a?(Ferrum::BrowserError))

    private

    # Ferrum waits out its timeout for an answer even on a closed socket, and has no public way to ask.
    def connected?(s) = s.browser && !s.browser.client.instance_variable_get(:@ws).messages.closed?

    # Ferrum has no waits of its own: its users poll.
    def eventually
      loop do
        value = yield
        return value if value

        sleep(POLL_SECONDS)
      end
    end

    def first(s, selector) = s.frame.at_css(selector) || raise(Ferrum::Error, "Nothing matches #{selector}")
    def reach(s, selector) = first(s, selector).scroll_into_view
    def point(node) = %i[x y].zip(node.find_position).to_h
    def click(s, selector) = reach(s, selector).click
    def context(s) = s.browser.contexts[s.page.context_id]
    def listed(headers) = headers.map { |name, value| { name:, value: } }
    def shown(remote) = remote.fetch("description") { remote["value"] }.to_s
    def wait_until(s, expression) = eventually { s.frame.evaluate("!!(#{expression}\n)") }
    def responses(s) = s.page.network.traffic.drop(s.watched_from).filter_map(&:response)

    def record(s, event)
      [].tap { |seen| s.page.on(event) { |params| seen << params } }
    end

    # `Frame#evaluate` awaits nothing, and drops the nulls of an array.
    def evaluate(s, expression)
      script = "arguments[0]((async () => JSON.stringify(await (#{expression}\n)) ?? 'null')())"
      JSON.parse(s.frame.evaluate_async(script, PATIENCE_SECONDS), max_nesting: false)
    end

    def loading(s)
      loads = record(s, "Page.loadEventFired")
      yield
      eventually { loads.any? }
    end

    def traverse(s, direction)
      loads, within, commits = %w[loadEventFired navigatedWithinDocument frameNavigated].map { record(s, "Page.#{_1}") }
      s.page.public_send(direction)
      eventually { loads.any? || within.any? || commits.any? { |event| event["type"] == "BackForwardCacheRestore" } }
    end

    def click_text(s, text)
      shows = text.include?("'") ? %(normalize-space() = "#{text}") : "normalize-space() = '#{text}'"
      s.frame.at_xpath("//body//*[#{shows} and not(*[#{shows}])]").scroll_into_view.click
    end

    def click_role(s, role, name)
      node = s.page.accessibility.query(role:, name:).reject(&:ignored?).fetch(0)
      handle = s.page.command("DOM.resolveNode", backendNodeId: node.backend_dom_node_id)["object"]
      s.page.evaluate("arguments[0]", handle).scroll_into_view.click
    end

    def drag(s, selector, target)
      s.page.mouse.move(**point(reach(s, selector))).down.move(**point(first(s, target)), steps: 2).up
    end

    def press(s, key)
      keys = key.split("+").map { |name| name.length == 1 ? name : name.delete_prefix("Arrow").downcase.to_sym }
      s.page.keyboard.type(keys)
    end

    def fill(s, selector, text)
      node = first(s, selector).focus
      node.evaluate("this.select()")
      node.type(text.empty? ? :backspace : text.tr("\n", "\r"))
    end

    # A target is announced before its session is.
    def page_of(target) = eventually { target.session_id } && target.page

    def aim(s, page)
      s.page = page
      s.frame = page.main_frame
    end

    def adopt(s, target) = aim(s, s.tabs.push(page_of(target)).last)
    def new_context(s) = adopt(s, s.contexts.push(s.browser.contexts.create).last.create_target)
    def switch_tab(s, index) = aim(s, s.tabs.fetch(index).tap(&:activate))

    def click_popup(s, selector)
      known = context(s).targets.keys
      click(s, selector)
      adopt(s, eventually { context(s).find_target { |target| target.page? && !known.include?(target.id) } })
      wait_until(s, "location.href !== 'about:blank' && document.readyState === 'complete'")
    end

    def click_dialog(s, selector, accept, text)
      message = nil
      handler = s.page.on(:dialog) do |dialog|
        accept ? dialog.accept(text) : dialog.dismiss
        message = dialog.message
      end
      click(s, selector)
      eventually { message }.tap { s.page.off(:dialog, handler) }
    end

    def click_download(s, selector, directory)
      s.page.downloads.set_behavior(save_path: directory)
      s.page.downloads.wait(PATIENCE_SECONDS) { click(s, selector) }
    end

    def cookies(s)
      url = Addressable::URI.parse(s.page.current_url)
      ours = s.page.cookies.select { |cookie| cookie.domain == url.host && url.path.start_with?(cookie.path) }
      ours.to_h { |cookie| [cookie.name, cookie.value] }
    end

    def routes(s)
      s.routes ||= Hash.new(:continue.to_proc).tap do |table|
        s.page.on(:request) { |request| table[request.url].call(request) }
        s.page.network.intercept
      end
    end

    def route(s, url, &handler) = routes(s).store(url, handler)

    def authenticate(s, user, password)
      routes(s)
      s.page.network.authorize(user:, password:) { nil } # `routes` lets each request go on
    end

    def watch_console(s)
      s.messages = record(s, "Runtime.consoleAPICalled")
      s.errors = record(s, "Runtime.exceptionThrown")
    end

    def set_geolocation(s, position)
      s.browser.command("Browser.grantPermissions", permissions: ["geolocation"], browserContextId: s.page.context_id)
      s.page.command("Emulation.setGeolocationOverride", accuracy: 1, **position)
    end
  end

  # What these return is Ferrum's own, and is dropped.
  SILENT = {
    goto: ->(s, url:) { s.page.go_to(url) },
    goto_idle: ->(s, url:) { s.page.go_to(url) && s.page.network.wait_for_idle! },
    reload: ->(s) { s.page.refresh },
    back: ->(s) { traverse(s, :back) },
    forward: ->(s) { traverse(s, :forward) },
    set_content: ->(s, html:) { s.page.content = html },

    click: ->(s, selector:) { click(s, selector) },
    click_navigate: ->(s, selector:) { loading(s) { click(s, selector) } },
    click_text: ->(s, text:) { click_text(s, text) },
    click_role: ->(s, role:, name:) { click_role(s, role, name) },
    click_at: ->(s, x:, y:) { s.page.mouse.click(x:, y:) },
    double_click: ->(s, selector:) { reach(s, selector).click(mode: :double) },
    right_click: ->(s, selector:) { reach(s, selector).click(mode: :right) },
    hover: ->(s, selector:) { s.page.mouse.move(**point(reach(s, selector))) },
    drag: ->(s, selector:, target:) { drag(s, selector, target) },
    wheel: lambda { |s, x:, y:, delta:|
      s.page.command("Input.dispatchMouseEvent", type: "mouseWheel", x:, y:, deltaX: 0, deltaY: delta)
    },
    scroll_to: ->(s, selector:) { reach(s, selector) },
    focus: ->(s, selector:) { first(s, selector).focus },
    type: ->(s, selector:, text:) { first(s, selector).focus.type(text) },
    press: ->(s, key:) { press(s, key) },
    fill: ->(s, selector:, text:) { fill(s, selector, text) },
    select: ->(s, selector:, value:) { first(s, selector).select(value) },
    set_checked: ->(s, selector:, checked:) { click(s, selector) if first(s, selector).property("checked") != checked },
    upload: ->(s, selector:, paths:) { first(s, selector).select_file(paths) },

    wait_for: ->(s, selector:) { eventually { s.frame.at_css(selector) } },
    wait_visible: lambda { |s, selector:|
      match = "document.querySelector(#{selector.to_json})"
      wait_until(s, "#{match} && function () { return #{VISIBLE} }.call(#{match})")
    },
    wait_gone: ->(s, selector:) { eventually { s.frame.at_css(selector).nil? } },
    wait_until: ->(s, expression:) { wait_until(s, expression) },
    wait_url: ->(s, text:) { eventually { s.page.current_url.include?(text) } },

    enter_frame: ->(s, selector:) { s.frame = eventually { first(s, selector).frame } },
    leave_frames: ->(s) { aim(s, s.page) },
    new_tab: ->(s, url:) { adopt(s, context(s).create_target) && s.page.go_to(url) },
    click_popup: ->(s, selector:) { click_popup(s, selector) },
    switch_tab: ->(s, index:) { switch_tab(s, index) },
    close_tab: ->(s) { s.tabs.delete(s.page).close && switch_tab(s, 0) },
    new_context: ->(s) { new_context(s) },
    click_download: ->(s, selector:, directory:) { click_download(s, selector, directory) },

    set_cookie: ->(s, name:, value:, url:) { s.page.cookies.set(name:, value:, domain: URI(url).host, path: "/") },
    clear_cookies: ->(s) { s.page.cookies.clear },
    storage_set: ->(s, key:, value:) { s.frame.execute("localStorage.setItem(...arguments)", key, value) },
    init_script: ->(s, script:) { s.page.command("Page.addScriptToEvaluateOnNewDocument", source: script) },

    mock: lambda { |s, url:, status:, headers:, body:|
      route(s, url) { |request| request.respond(responseCode: status, responseHeaders: headers, body: body.b) }
    },
    block: ->(s, url:) { route(s, url, &:abort) },
    rewrite: lambda { |s, url:, headers:|
      route(s, url) { |request| request.continue(headers: listed(request.headers.merge(headers))) }
    },
    extra_headers: ->(s, headers:) { s.page.headers.add(headers) },
    authenticate: ->(s, username:, password:) { authenticate(s, username, password) },
    watch_network: ->(s) { s.watched_from = s.page.network.traffic.size },
    watch_console: ->(s) { watch_console(s) },

    set_viewport: ->(s, width:, height:) { s.page.set_viewport(width:, height:) },
    set_user_agent: ->(s, text:) { s.page.headers.add({ "User-Agent" => text }) },
    set_timezone: ->(s, name:) { s.page.command("Emulation.setTimezoneOverride", timezoneId: name) },
    set_color_scheme: lambda { |s, scheme:|
      s.page.command("Emulation.setEmulatedMedia", features: listed("prefers-color-scheme" => scheme))
    },
    set_geolocation: ->(s, **position) { set_geolocation(s, position) },
    set_offline: ->(s, offline:) { s.page.network.emulate_network_conditions(offline:) }
  }.freeze

  ANSWERING = {
    goto_status: ->(s, url:) { s.page.go_to(url) && s.page.network.status },
    url: ->(s) { s.page.current_url },
    title: ->(s) { s.page.current_title },
    content: ->(s) { s.page.body },
    text: ->(s, selector:) { first(s, selector).text },
    texts: ->(s, selector:) { s.frame.css(selector).map(&:text) },
    count: ->(s, selector:) { s.frame.css(selector).size },
    attribute: ->(s, selector:, name:) { first(s, selector).attribute(name) },
    value: ->(s, selector:) { first(s, selector).value },
    visible: ->(s, selector:) { first(s, selector).evaluate(VISIBLE) },
    checked: ->(s, selector:) { first(s, selector).property("checked") },
    enabled: ->(s, selector:) { first(s, selector).evaluate("!this.matches(':disabled')") },
    box: lambda { |s, selector:|
      first(s, selector).evaluate("this.getBoundingClientRect().toJSON()").slice("x", "y", "width", "height")
    },
    xpath_text: ->(s, xpath:) { s.frame.at_xpath(xpath).text },
    shadow_text: lambda { |s, host:, selector:|
      s.frame.evaluate("arguments[0].shadowRoot.querySelector(arguments[1])", first(s, host), selector).text
    },
    evaluate: ->(s, expression:) { evaluate(s, expression) },
    click_dialog: ->(s, selector:, accept:, text: nil) { click_dialog(s, selector, accept, text) },
    cookies: ->(s) { cookies(s) },
    storage_get: ->(s, key:) { s.frame.evaluate("localStorage.getItem(arguments[0])", key) },
    responses: ->(s) { responses(s).map { |response| { url: response.url, status: response.status } } },
    response_body: lambda { |s, url:|
      eventually { responses(s).reverse.find { _1.url == url && _1.loaded? } }.body!.dup.force_encoding("UTF-8")
    },
    console: ->(s) { s.messages.map { |message| message["args"].map { shown(_1) }.join(" ") } },
    page_errors: ->(s) { s.errors.map { |error| shown(error.dig("exceptionDetails", "exception"))[/.*/] } },
    accessibility: ->(s) { s.page.accessibility.snapshot.reject(&:ignored?).map { "#{_1.role} #{_1.name}\n" }.join },
    screenshot: ->(s) { s.page.screenshot },
    screenshot_full: ->(s) { s.page.screenshot(full: true) },
    screenshot_element: ->(s, selector:) { s.page.screenshot(selector:) },
    pdf: ->(s) { s.page.pdf }
  }.freeze

  OPERATIONS = SILENT.transform_values { |action| action >> proc {} }.merge(ANSWERING).freeze
end
