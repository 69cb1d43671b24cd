"""The operations that a step may name: what each takes, does and returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    name: str
    required: frozenset[str]
    optional: frozenset[str]
    acts: bool
    """An action changes something; any other operation only reads or waits."""
    about: str


def _table(*entries: tuple[str, bool, str]) -> dict[str, Operation]:
    table = {}
    for signature, acts, about in entries:
        name, *arguments = signature.split()
        required = frozenset(argument for argument in arguments if not argument.endswith("?"))
        optional = frozenset(argument[:-1] for argument in arguments if argument.endswith("?"))
        table[name] = Operation(name, required, optional, acts, about)
    return table


ACTS, READS = True, False

SCENARIO = _table(
    ("goto url", ACTS, "Navigate and wait for `load`. A network error is an error; an HTTP error status is not."),
    ("goto_status url", ACTS, "As `goto`, and return the final response's HTTP status."),
    ("reload", ACTS, "Reload and wait for `load`."),
    ("back", ACTS, "Go back one history entry and wait until it is shown."),
    ("forward", ACTS, "Go forward one history entry and wait until it is shown."),
    ("set_content html", ACTS, "Replace the document with `html`."),
    ("url", READS, "The page's URL, with its fragment."),
    ("title", READS, "The page's title."),
    ("content", READS, "The document's current HTML."),
    ("text selector", READS, "The text of the first match."),
    ("texts selector", READS, "The text of every match, as a list."),
    ("count selector", READS, "The number of matches, at once; 0 is an answer."),
    ("attribute selector name", READS, "An attribute of the first match, or null."),
    ("value selector", READS, "The current value of a form control."),
    ("visible selector", READS, "Whether an element that exists is shown."),
    ("checked selector", READS, "Whether a checkbox or radio button is checked."),
    ("enabled selector", READS, "Whether a form control is enabled."),
    ("box selector", READS, "`x`, `y`, `width` and `height` of the first match, in the viewport."),
    ("xpath_text xpath", READS, "The text of the first element that an XPath finds."),
    ("shadow_text host selector", READS, "The text of a match inside the open shadow root of `host`."),
    ("evaluate expression", ACTS, "Evaluate one expression in the page's world, await it, and return it as JSON."),
    ("click selector", ACTS, "Scroll to the first match and click it. Need not wait for a navigation."),
    ("click_navigate selector", ACTS, "Click, and wait for the `load` of the navigation that the click starts."),
    ("click_text text", ACTS, "Click the element that shows exactly `text`."),
    ("click_role role name", ACTS, "Click the element with this ARIA role and accessible name."),
    ("click_at x y", ACTS, "Click at a point of the viewport."),
    ("double_click selector", ACTS, "Double-click the first match."),
    ("right_click selector", ACTS, "Click the first match with the right button."),
    ("hover selector", ACTS, "Move the mouse over the first match."),
    ("drag selector target", ACTS, "Press the mouse on `selector`, move it to `target`, and release it."),
    ("wheel x y delta", ACTS, "Turn the wheel by `delta` pixels down, over a point of the viewport."),
    ("scroll_to selector", ACTS, "Scroll the first match into view."),
    ("focus selector", ACTS, "Focus the first match."),
    ("type selector text", ACTS, "Focus an empty control and type ASCII `text` key by key, with key events."),
    (
        "press key",
        ACTS,
        "Press a key in the focused element: a letter, `Enter`, `Tab`, `Escape`, `Backspace`, `Delete`, `Home`, "
        "`End` or `ArrowUp`/`Down`/`Left`/`Right`, after an optional `Shift+` or `Control+`.",
    ),
    ("fill selector text", ACTS, "Replace the value of a text input or text area."),
    ("select selector value", ACTS, "Choose the option with this value."),
    ("set_checked selector checked", ACTS, "Bring a checkbox or radio button to this state."),
    ("upload selector paths", ACTS, "Give a file input these files."),
    ("wait_for selector", READS, "Wait until a match exists."),
    ("wait_visible selector", READS, "Wait until a match is shown."),
    ("wait_gone selector", READS, "Wait until no match exists."),
    ("wait_until expression", READS, "Wait until an expression is truthy."),
    ("wait_url text", READS, "Wait until the URL contains `text`."),
    ("goto_idle url", ACTS, "Navigate and wait until the network is idle."),
    ("enter_frame selector", ACTS, "Aim the operations on elements, and `evaluate`, at this loaded iframe. Nests."),
    ("leave_frames", ACTS, "Aim them at the top document again."),
    ("new_tab url", ACTS, "Open a tab that shares this one's cookies, load `url`, and switch to it."),
    ("click_popup selector", ACTS, "Click, wait for the tab that the click opens to load, and switch to it."),
    ("switch_tab index", ACTS, "Switch to an open tab of this attempt, counted from 0 in order of opening."),
    ("close_tab", ACTS, "Close the current tab, which is not the first, and switch to the first."),
    ("new_context", ACTS, "Switch to a blank page that shares no cookies or storage with the others."),
    (
        "click_dialog selector accept text?",
        ACTS,
        "Click, answer the dialog that opens (with `text`, for a prompt), and return its message.",
    ),
    ("click_download selector directory", ACTS, "Click, and save the download in `directory` under its own name."),
    ("cookies", READS, "The cookies of the page's URL, HttpOnly ones too, as a table from name to value."),
    ("set_cookie name value url", ACTS, "Set a cookie with path `/` for the host of `url`, which the page is on."),
    ("clear_cookies", ACTS, "Delete the cookies of the page's URL, at least."),
    ("storage_get key", READS, "A `localStorage` item, or null."),
    ("storage_set key value", ACTS, "Set a `localStorage` item."),
    ("init_script script", ACTS, "Run `script` in every later document of this tab, before its own scripts."),
    ("mock url status headers body", ACTS, "Answer requests for exactly `url` without the network."),
    ("block url", ACTS, "Make requests for exactly `url` fail."),
    ("rewrite url headers", ACTS, "Intercept requests for exactly `url`, add `headers`, and let them go on."),
    ("extra_headers headers", ACTS, "Add `headers` to every later request."),
    ("authenticate username password", ACTS, "Answer HTTP Basic challenges with these credentials."),
    ("watch_network", ACTS, "Start to record responses."),
    ("responses", READS, "The responses since `watch_network`, as a list of `url` and `status`."),
    ("response_body url", READS, "The text of the response to exactly `url`, seen since `watch_network`."),
    ("watch_console", ACTS, "Start to record console messages and uncaught errors."),
    ("console", READS, "The text of each console message since `watch_console`, as a list."),
    ("page_errors", READS, "The message of each uncaught error since `watch_console`, as a list."),
    ("set_viewport width height", ACTS, "Size the viewport."),
    ("set_user_agent text", ACTS, "Override the user agent, in requests and in `navigator`."),
    ("set_timezone name", ACTS, "Emulate an IANA time zone."),
    ("set_color_scheme scheme", ACTS, "Emulate `prefers-color-scheme`: `dark` or `light`."),
    ("set_geolocation latitude longitude", ACTS, "Emulate a position and let the page's origin read it."),
    ("set_offline offline", ACTS, "Cut or restore the page's network."),
    ("accessibility", READS, "The accessibility tree as text in any layout, with each node's role and name."),
    ("screenshot", READS, "The viewport, as base64 PNG."),
    ("screenshot_full", READS, "The whole page, as base64 PNG."),
    ("screenshot_element selector", READS, "The first match, as base64 PNG."),
    ("pdf", READS, "The page, as base64 PDF."),
)
"""What an adapter implements, or leaves out with a reason."""

RAW = _table(
    ("send method params? session? client?", ACTS, "Send a command and return its result."),
    ("start name method params? session? client?", ACTS, "Send a command without waiting for its result."),
    ("finish name", READS, "Wait for the result of the command that `start` sent under `name`."),
    ("event method where? session? client?", READS, "Take the oldest such event, or wait for it; return its params."),
    ("events method session? client?", READS, "The params of every such event that has arrived and is not taken."),
    ("goto url session? client?", ACTS, "`Page.enable`, `Page.navigate`, and wait for `Page.loadEventFired`."),
    ("evaluate expression session? client?", ACTS, "`Runtime.evaluate`, awaited and by value. A throw is an error."),
    ("disconnect client", ACTS, "Drop a further client's connection without closing its page."),
)

TOOL = _table(("command args", ACTS, "Run an agent-browser command and return the `data` of its JSON answer."))

HARNESS = _table(
    ("server_saw request", READS, "Wait until the fixture server has seen a matching request, and return it."),
    ("server_requests request", READS, "Every matching request that the fixture server has seen."),
    ("release path", READS, "Let go the responses that wait for `path`."),
    ("files", READS, "The attempt's directory, as a table from file name to text."),
    ("reconnect", ACTS, "Close the driver's connection, connect again, and open a clean page."),
)
"""What the harness does itself, in a task of any kind."""
