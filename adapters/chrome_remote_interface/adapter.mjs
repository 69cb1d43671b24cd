import CDP from "chrome-remote-interface";
import {
  answeringDialog,
  borderBox,
  captureNode,
  describe,
  downloading,
  loading,
  next,
  nothing,
  protocolOperations,
  recordErrors,
  traversing,
  until,
} from "../_node/protocol.mjs";
import { clickAt, mouse, press } from "./input.mjs";

export async function connect(session, { ws }) {
  Object.assign(session, { contexts: [], tabs: [] });
  // `local` takes the protocol's description from the package, since only `ws` is sure to be served.
  session.client = await CDP({ target: ws, local: true });
  session.browser = scope(session.client);
  const { product } = await session.browser.send("Browser.getVersion");
  await openContext(session);
  return { product };
}

export async function close({ client, contexts }) {
  try {
    await Promise.all(contexts.map((browserContextId) => client.Target.disposeBrowserContext({ browserContextId })));
  } finally {
    await client?.close();
  }
}

export const errorCode = (error) => error.response?.code;

function scope(client, sessionId) {
  const scoped = (event) => (sessionId ? `${event}.${sessionId}` : event);
  return {
    send: (method, params) => client.send(method, params, sessionId),
    on: (event, listener) => client.on(scoped(event), listener),
    off: (event, listener) => client.off(scoped(event), listener),
  };
}

/** A session on a target, which knows the main world of each of its frames. */
async function attach({ client }, targetId) {
  const { sessionId } = await client.Target.attachToTarget({ targetId, flatten: true });
  const cdp = { ...scope(client, sessionId), worlds: new Map() };
  cdp.on("Runtime.executionContextCreated", ({ context: { id, auxData } }) => {
    if (auxData?.isDefault) cdp.worlds.set(auxData.frameId, id);
  });
  await Promise.all([cdp.send("Page.enable"), cdp.send("Runtime.enable")]);
  return cdp;
}

async function openContext(session) {
  const { browserContextId } = await session.browser.send("Target.createBrowserContext");
  session.contexts.push(browserContextId);
  await openTab(session, browserContextId);
}

async function openTab(session, browserContextId) {
  const { targetId } = await session.browser.send("Target.createTarget", { url: "about:blank", browserContextId });
  await adopt(session, { targetId, browserContextId });
}

async function adopt(session, { targetId, browserContextId }) {
  const tab = { targetId, browserContextId, cdp: await attach(session, targetId) };
  session.tabs.push(tab);
  aim(session, tab);
}

// A frame is the session that holds it and, unless it is that session's root, its id.
function aim(session, tab) {
  Object.assign(session, tab, { frame: { cdp: tab.cdp } });
}

async function switchTab(session, { index }) {
  aim(session, session.tabs[index]);
  await session.cdp.send("Page.bringToFront");
}

async function navigate({ cdp }, url) {
  const loaded = next(cdp, "Page.loadEventFired");
  const { errorText, loaderId } = await cdp.send("Page.navigate", { url });
  // Chrome reports an HTTP error that has no body as this network error, and loads a page of its own.
  if (errorText && errorText !== "net::ERR_HTTP_RESPONSE_CODE_FAILURE") throw new Error(errorText);
  // A navigation within the document has no loader, and no `load`.
  if (loaderId) await loaded;
  return loaderId;
}

/** Navigate, and wait for the navigation's own `event` that `matches`; it may come before the loader's id does. */
async function navigateFor(session, url, event, matches) {
  const seen = [];
  session.cdp.on(event, (params) => seen.push(params));
  const loaderId = await navigate(session, url);
  return until(() => seen.find((params) => params.loaderId === loaderId && matches(params)));
}

async function traverse({ cdp }, distance) {
  const { entries, currentIndex } = await cdp.send("Page.getNavigationHistory");
  const entryId = entries[currentIndex + distance].id;
  await traversing(cdp, () => cdp.send("Page.navigateToHistoryEntry", { entryId }));
}

function unwrap({ result, exceptionDetails }) {
  if (exceptionDetails) throw new Error(describe(exceptionDetails));
  return result;
}

async function evaluate({ cdp, frameId }, expression, returnByValue = true) {
  const contextId = frameId && (await until(() => cdp.worlds.get(frameId)));
  const result = unwrap(
    await cdp.send("Runtime.evaluate", { expression, contextId, returnByValue, awaitPromise: true }),
  );
  return returnByValue ? result.value : { objectId: result.objectId };
}

async function documentOf(frame) {
  const { cdp, frameId } = frame;
  const { root } = await cdp.send("DOM.getDocument", { depth: 0 });
  if (!frameId) return root.nodeId;
  return (await cdp.send("DOM.requestNode", await evaluate(frame, "document", false))).nodeId;
}

async function find(frame, selector) {
  const { nodeId } = await frame.cdp.send("DOM.querySelector", { nodeId: await documentOf(frame), selector });
  if (!nodeId) throw new Error(`No element matches ${selector}`);
  return { nodeId };
}

const onNode = async (frame, selector, method, params) =>
  frame.cdp.send(method, { ...(await find(frame, selector)), ...params });

async function centre({ cdp }, node) {
  await cdp.send("DOM.scrollIntoViewIfNeeded", node);
  const { x, y, width, height } = await borderBox(cdp, node);
  return { x: x + width / 2, y: y + height / 2 };
}

const clickNode = async (frame, node, options) => clickAt(frame.cdp, await centre(frame, node), options);
const click = async (frame, selector, options) => clickNode(frame, await find(frame, selector), options);
const wait = (frame, expression) =>
  until(() => evaluate(frame, `(async () => !!(await (${expression})))()`)).then(nothing);
const capture = async (cdp, params) => (await cdp.send("Page.captureScreenshot", params)).data;

const quote = JSON.stringify;
const query = (selector) => `document.querySelector(${quote(selector)})`;
const read =
  (suffix) =>
  ({ frame }, { selector }) =>
    evaluate(frame, query(selector) + suffix);
const shown = (selector) =>
  `((node) => !!node?.getClientRects().length && getComputedStyle(node).visibility === "visible")(${query(selector)})`;

export const operations = {
  ...protocolOperations,

  goto: (session, { url }) => navigate(session, url).then(nothing),
  async goto_status(session, { url }) {
    await session.cdp.send("Network.enable");
    const { response } = await navigateFor(session, url, "Network.responseReceived", ({ type }) => type === "Document");
    return response.status;
  },
  async goto_idle(session, { url }) {
    await session.cdp.send("Page.setLifecycleEventsEnabled", { enabled: true });
    await navigateFor(session, url, "Page.lifecycleEvent", ({ name }) => name === "networkIdle");
  },
  reload: ({ cdp }) => loading(cdp, () => cdp.send("Page.reload")),
  back: (session) => traverse(session, -1),
  forward: (session) => traverse(session, 1),

  url: ({ cdp }) => evaluate({ cdp }, "location.href"),
  title: ({ cdp }) => evaluate({ cdp }, "document.title"),
  content: async ({ cdp }) => (await cdp.send("DOM.getOuterHTML", { nodeId: await documentOf({ cdp }) })).outerHTML,
  text: read(".textContent"),
  texts: ({ frame }, { selector }) =>
    evaluate(frame, `Array.from(document.querySelectorAll(${quote(selector)}), (node) => node.textContent)`),
  async count({ frame }, { selector }) {
    const { nodeIds } = await frame.cdp.send("DOM.querySelectorAll", { nodeId: await documentOf(frame), selector });
    return nodeIds.length;
  },
  async attribute({ frame }, { selector, name }) {
    const { attributes } = await onNode(frame, selector, "DOM.getAttributes");
    return attributes.find((_, index) => index % 2 === 1 && attributes[index - 1] === name);
  },
  value: read(".value"),
  visible: ({ frame }, { selector }) => evaluate(frame, shown(selector)),
  checked: read(".checked"),
  enabled: read('.matches(":enabled")'),
  box: async ({ frame }, { selector }) => borderBox(frame.cdp, await find(frame, selector)),
  xpath_text: ({ frame }, { xpath }) =>
    evaluate(frame, `document.evaluate(${quote(xpath)}, document, null, XPathResult.STRING_TYPE).stringValue`),
  shadow_text: ({ frame }, { host, selector }) =>
    evaluate(frame, `${query(host)}.shadowRoot.querySelector(${quote(selector)}).textContent`),
  evaluate: ({ frame }, { expression }) => evaluate(frame, expression),

  click: ({ frame }, { selector }) => click(frame, selector),
  click_navigate: ({ cdp, frame }, { selector }) => loading(cdp, () => click(frame, selector)),
  async click_text({ frame }, { text }) {
    const shows = `(node) => node.textContent.trim() === ${quote(text)}`;
    await clickNode(frame, await evaluate(frame, `[...document.querySelectorAll("body *")].findLast(${shows})`, false));
  },
  async click_role({ frame }, { role, name }) {
    const wanted = { nodeId: await documentOf(frame), role, accessibleName: name };
    const { nodes } = await frame.cdp.send("Accessibility.queryAXTree", wanted);
    const node = nodes.find(({ ignored }) => !ignored);
    if (!node) throw new Error(`No ${role} is named ${quote(name)}`);
    await clickNode(frame, { backendNodeId: node.backendDOMNodeId });
  },
  click_at: ({ cdp }, point) => clickAt(cdp, point),
  double_click: ({ frame }, { selector }) => click(frame, selector, { count: 2 }),
  right_click: ({ frame }, { selector }) => click(frame, selector, { button: "right" }),
  async hover({ frame }, { selector }) {
    await mouse(frame.cdp, "mouseMoved", await centre(frame, await find(frame, selector)));
  },
  async drag({ frame }, { selector, target }) {
    const from = await centre(frame, await find(frame, selector));
    await mouse(frame.cdp, "mouseMoved", from);
    await mouse(frame.cdp, "mousePressed", { ...from, button: "left", clickCount: 1 });
    const to = await centre(frame, await find(frame, target));
    await mouse(frame.cdp, "mouseMoved", { ...to, button: "left", buttons: 1 });
    await mouse(frame.cdp, "mouseReleased", { ...to, button: "left", clickCount: 1 });
  },
  async wheel({ cdp }, { x, y, delta }) {
    await mouse(cdp, "mouseMoved", { x, y });
    await mouse(cdp, "mouseWheel", { x, y, deltaX: 0, deltaY: delta });
  },
  scroll_to: ({ frame }, { selector }) => onNode(frame, selector, "DOM.scrollIntoViewIfNeeded").then(nothing),
  focus: ({ frame }, { selector }) => onNode(frame, selector, "DOM.focus").then(nothing),
  async type({ frame }, { selector, text }) {
    await onNode(frame, selector, "DOM.focus");
    for (const character of text) await press(frame.cdp, character);
  },
  press: ({ frame }, { key }) => press(frame.cdp, ...key.split("+").reverse()),
  async fill({ frame }, { selector, text }) {
    await onNode(frame, selector, "DOM.focus");
    await evaluate(frame, `${query(selector)}.select()`);
    await (text ? frame.cdp.send("Input.insertText", { text }) : press(frame.cdp, "Delete"));
  },
  select: ({ frame }, { selector, value }) =>
    evaluate(
      frame,
      `((node) => {
        node.value = ${quote(value)};
        for (const type of ["input", "change"]) node.dispatchEvent(new Event(type, { bubbles: true }));
      })(${query(selector)})`,
    ),
  async set_checked({ frame }, { selector, checked }) {
    if ((await evaluate(frame, `${query(selector)}.checked`)) !== checked) await click(frame, selector);
  },
  upload: ({ frame }, { selector, paths }) =>
    onNode(frame, selector, "DOM.setFileInputFiles", { files: paths }).then(nothing),

  wait_for: ({ frame }, { selector }) => wait(frame, query(selector)),
  wait_visible: ({ frame }, { selector }) => wait(frame, shown(selector)),
  wait_gone: ({ frame }, { selector }) => wait(frame, `!${query(selector)}`),
  wait_until: ({ frame }, { expression }) => wait(frame, expression),
  wait_url: ({ cdp }, { text }) => wait({ cdp }, `location.href.includes(${quote(text)})`),

  async enter_frame(session, { selector }) {
    const { node } = await onNode(session.frame, selector, "DOM.describeNode");
    // A frame in another process is a target of its own.
    const { targetInfos } = await session.browser.send("Target.getTargets");
    session.frame = targetInfos.some(({ targetId }) => targetId === node.frameId)
      ? { cdp: await attach(session, node.frameId) }
      : { cdp: session.frame.cdp, frameId: node.frameId };
  },
  leave_frames(session) {
    session.frame = { cdp: session.cdp };
  },
  async new_tab(session, { url }) {
    await openTab(session, session.browserContextId);
    await navigate(session, url);
  },
  async click_popup(session, { selector }) {
    const { browser, tabs, frame } = session;
    await browser.send("Target.setDiscoverTargets", { discover: true });
    const isNew = ({ type, targetId }) => type === "page" && !tabs.some((tab) => tab.targetId === targetId);
    const created = next(browser, "Target.targetCreated", ({ targetInfo }) => isNew(targetInfo));
    const [{ targetInfo }] = await Promise.all([created, click(frame, selector)]);
    await adopt(session, targetInfo);
    await wait(session.frame, 'location.href !== "about:blank" && document.readyState === "complete"');
  },
  switch_tab: switchTab,
  async close_tab(session) {
    await session.browser.send("Target.closeTarget", { targetId: session.targetId });
    session.tabs = session.tabs.filter(({ targetId }) => targetId !== session.targetId);
    await switchTab(session, { index: 0 });
  },
  new_context: openContext,

  click_dialog: ({ cdp, frame }, { selector, ...answer }) => answeringDialog(cdp, answer, () => click(frame, selector)),
  click_download: ({ browser, browserContextId, frame }, { selector, directory }) =>
    downloading(browser, { directory, browserContextId }, () => click(frame, selector)),

  async cookies({ cdp }) {
    const { cookies } = await cdp.send("Network.getCookies");
    return Object.fromEntries(cookies.map(({ name, value }) => [name, value]));
  },
  set_cookie: ({ cdp }, cookie) => cdp.send("Network.setCookie", { ...cookie, path: "/" }).then(nothing),
  clear_cookies: ({ cdp }) => cdp.send("Network.clearBrowserCookies").then(nothing),
  storage_get: ({ cdp }, { key }) => evaluate({ cdp }, `localStorage.getItem(${quote(key)})`),
  storage_set: ({ cdp }, { key, value }) => evaluate({ cdp }, `localStorage.setItem(${quote(key)}, ${quote(value)})`),
  init_script: ({ cdp }, { script }) =>
    cdp.send("Page.addScriptToEvaluateOnNewDocument", { source: script }).then(nothing),

  async extra_headers({ cdp }, { headers }) {
    await cdp.send("Network.enable");
    await cdp.send("Network.setExtraHTTPHeaders", { headers });
  },
  watch_console(session) {
    Object.assign(session, { messages: [], errors: recordErrors(session.cdp) });
    session.cdp.on("Runtime.consoleAPICalled", ({ args }) => {
      session.messages.push(args.map(({ value, description }) => String(description ?? value)).join(" "));
    });
  },
  console: ({ messages }) => messages,
  page_errors: ({ errors }) => errors,

  set_viewport: ({ cdp }, size) =>
    cdp.send("Emulation.setDeviceMetricsOverride", { ...size, deviceScaleFactor: 1, mobile: false }).then(nothing),
  async accessibility({ cdp }) {
    const { nodes } = await cdp.send("Accessibility.getFullAXTree");
    const lines = nodes
      .filter(({ ignored }) => !ignored)
      .map(({ role, name }) => `${role?.value} ${name?.value ?? ""}`);
    return lines.join("\n");
  },
  screenshot: ({ cdp }) => capture(cdp),
  async screenshot_full({ cdp }) {
    const { cssContentSize } = await cdp.send("Page.getLayoutMetrics");
    return capture(cdp, { clip: { ...cssContentSize, scale: 1 }, captureBeyondViewport: true });
  },
  screenshot_element: async ({ frame }, { selector }) => captureNode(frame.cdp, await find(frame, selector)),
};
