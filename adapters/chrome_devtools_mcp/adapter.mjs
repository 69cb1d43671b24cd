import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serve, TIMEOUT_MS } from "./server.mjs";

const TEXT_ROLES = new Set(["StaticText", "LineBreak", "ListMarker"]);
const EXTENSIONS = { html: "html", json: "json", javascript: "js", css: "css", svg: "svg" };

let server;
let known = {};

export async function connect(session, { ws }) {
  server?.stop(); // still open if the last `close` met a hung engine
  Object.assign(session, { tabs: [], emulation: new Map(), scripts: new Map(), mocks: 0 });
  session.cancel = new AbortController();
  session.server = server = await serve(ws);
  session.foreign = await pageIds(session);
  await openTab(session, { url: "about:blank" });
  // Every script costs the server's 100 ms wait for a navigation, and an address names one engine process.
  if (known.ws !== ws) known = { ws, user_agent: await evaluate(session, "navigator.userAgent") };
  return { user_agent: known.user_agent };
}

export async function close({ server: own, cancel, foreign }) {
  cancel.abort();
  try {
    const { pages = [] } = foreign ? await own.call("list_pages") : {};
    for (const { id } of pages) if (!foreign.includes(id)) await own.call("close_page", { pageId: id });
  } finally {
    await own?.stop();
  }
}

const nothing = () => null;
const quote = JSON.stringify;
const call = (session, name, args) => session.server.call(name, args, session.cancel.signal);
const tool = (session, name, args) => call(session, name, { pageId: session.tab, ...args });
const listPages = async (session) => (await call(session, "list_pages")).pages ?? [];
const pageIds = async (session) => (await listPages(session)).map(({ id }) => id);

async function until(probe) {
  for (;;) {
    const value = await probe();
    if (value) return value;
    await new Promise(setImmediate); // a tool that answers from memory would keep the engine's events unread
  }
}

async function openTab(session, args) {
  const { pages } = await call(session, "new_page", { isolatedContext: session.context, timeout: TIMEOUT_MS, ...args });
  Object.assign(session, { tab: pages.find(({ selected }) => selected).id, frame: null });
  session.tabs.push(session.tab);
}

async function switchTo(session, tab) {
  Object.assign(session, { tab, frame: null });
  const { pages } = await tool(session, "select_page", { bringToFront: true });
  session.context = pages.find(({ id }) => id === tab).isolatedContext;
}

// The tool reports a failed navigation in words, not as an error.
async function navigate(session, args) {
  session.frame = null;
  const initScript = session.scripts.get(session.tab);
  const { message } = await tool(session, "navigate_page", { ...args, initScript, timeout: TIMEOUT_MS });
  if (message.startsWith("Unable to")) throw new Error(message);
}

// A script runs in the frame of the elements that it is given.
async function script(session, source, uids = session.frame ? [session.frame] : []) {
  const { message } = await tool(session, "evaluate_script", { function: source, args: uids, waitForStableDom: false });
  const json = message.match(/^```json\n(.*)\n```$/ms)[1];
  return json === "undefined" ? null : JSON.parse(json);
}

const evaluate = (session, expression) => script(session, `() => (${expression}\n)`);
const first = (selector) => `document.querySelector(${quote(selector)})`;
const all = (selector) => `Array.from(document.querySelectorAll(${quote(selector)}))`;
const shown = (selector) => `${all(selector)}.slice(0, 1).some((element) => {
  const { width, height } = element.getBoundingClientRect();
  return width > 0 && height > 0 && getComputedStyle(element).visibility !== "hidden";
})`;

// A navigation may destroy the script's context; the next round then asks the new document.
const waitUntil = (session, expression) =>
  until(() =>
    script(session, `async () => Boolean(await (${expression}\n))`).catch((error) => {
      if (!/context was destroyed|Cannot find context|same JavaScript world/.test(error.message)) throw error;
    }),
  ).then(nothing);

function descendants(node, intoFrames) {
  const children = (node.children ?? []).filter(({ role }) => intoFrames || role !== "RootWebArea");
  return [node, ...children.flatMap((child) => descendants(child, intoFrames))];
}

async function frameNodes(session) {
  const { snapshot } = await tool(session, "take_snapshot", { verbose: true });
  const root = session.frame ? descendants(snapshot, true).find(({ id }) => id === session.frame) : snapshot;
  return descendants(root, false).filter(({ id }) => id);
}

// Tools take a snapshot's uids and no selectors, so a script says which of the snapshot's elements is the match.
async function locate(session, ...expressions) {
  const nodes = (await frameNodes(session)).filter(({ role }) => !TEXT_ROLES.has(role));
  const source = `(...elements) => [${expressions}].map((match) => elements.indexOf(match))`;
  const places = await script(session, source, nodes.map(({ id }) => id));
  if (places.includes(-1)) throw new Error(`Not in the snapshot: ${expressions[places.indexOf(-1)]}`);
  return places.map((place) => nodes[place]);
}

async function useOn(session, name, selector, args) {
  const [{ id }] = await locate(session, first(selector));
  return tool(session, name, { uid: id, ...args });
}

const actOn = (...args) => useOn(...args).then(nothing);

async function clickNamed(session, name, fits) {
  const node = (await frameNodes(session)).find((candidate) => candidate.name?.trim() === name && fits(candidate));
  if (!node) throw new Error(`Not in the snapshot: ${name}`);
  await tool(session, "click", { uid: node.id });
}

// Each call replaces all of the page's settings.
async function emulate(session, change) {
  session.emulation.set(session.tab, { ...session.emulation.get(session.tab), ...change });
  await tool(session, "emulate", session.emulation.get(session.tab));
}

const route = (url) => url.replace(/(?<=\/\/.*\/.*)[:*(){}+\\]/g, "\\$&");
const capture = async ({ image, message }) =>
  image ?? readFile(message.match(/Saved screenshot to (.*)\.$/m)[1], "base64");

async function requests(session, args) {
  const { networkRequests = [] } = await tool(session, "list_network_requests", args);
  return networkRequests;
}

const everyRequest = (session) => requests(session, { includePreservedRequests: true });
const responses = async (session) =>
  (await everyRequest(session)).filter(({ requestId, status }) => requestId > session.lastRequest && Number(status));

async function everyMessage(session) {
  const { consoleMessages = [] } = await tool(session, "list_console_messages", { includePreservedMessages: true });
  return consoleMessages.filter(({ type }) => type !== "issue");
}

// Uncaught errors are listed among the console's messages, and equal neighbours are folded into one.
async function messages(session, uncaught) {
  return (await everyMessage(session))
    .filter(({ id, text }) => id > session.lastMessage && text.startsWith("Uncaught") === uncaught)
    .flatMap(({ text, count = 1 }) => Array(count).fill(text));
}

export const operations = {
  goto: (session, { url }) => navigate(session, { url }),
  async goto_status(session, { url }) {
    await navigate(session, { url });
    const documents = await requests(session, { resourceTypes: ["document"] });
    const final = (await operations.url(session)).split("#")[0];
    return Number(documents.findLast((request) => request.url.split("#")[0] === final)?.status);
  },
  reload: (session) => navigate(session, { type: "reload" }),
  back: (session) => navigate(session, { type: "back" }),
  forward: (session) => navigate(session, { type: "forward" }),
  set_content: (session, { html }) =>
    evaluate(session, `document.open(), document.write(${quote(html)}), document.close()`),

  url: async (session) => (await listPages(session)).find(({ id }) => id === session.tab).url,
  title: (session) => script(session, "() => document.title", []), // list_pages shortens titles
  content: (session) => evaluate(session, "document.documentElement.outerHTML"),
  text: (session, { selector }) => evaluate(session, `${first(selector)}.textContent`),
  texts: (session, { selector }) => evaluate(session, `${all(selector)}.map((match) => match.textContent)`),
  count: (session, { selector }) => evaluate(session, `${all(selector)}.length`),
  attribute: (session, { selector, name }) => evaluate(session, `${first(selector)}.getAttribute(${quote(name)})`),
  value: (session, { selector }) => evaluate(session, `${first(selector)}.value`),
  visible: (session, { selector }) => evaluate(session, shown(selector)),
  checked: (session, { selector }) => evaluate(session, `${first(selector)}.checked`),
  enabled: (session, { selector }) => evaluate(session, `!${first(selector)}.matches(":disabled")`),
  async box(session, { selector }) {
    const rectangle = `${first(selector)}.getBoundingClientRect()`;
    return evaluate(session, `(({ x, y, width, height }) => ({ x, y, width, height }))(${rectangle})`);
  },
  xpath_text: (session, { xpath }) =>
    evaluate(session, `document.evaluate(${quote(xpath)}, document, null, 9).singleNodeValue.textContent`),
  shadow_text: (session, { host, selector }) =>
    evaluate(session, `${first(host)}.shadowRoot.querySelector(${quote(selector)}).textContent`),
  evaluate: (session, { expression }) => evaluate(session, expression),

  click: (session, { selector }) => actOn(session, "click", selector),
  // The tool waits for a navigation only if it starts within 100 ms, and then for three seconds at most.
  async click_navigate(session, { selector }) {
    const mark = `document[Symbol.for(${quote(randomUUID())})]`;
    const [{ id }] = await locate(session, `(${mark} = true, ${first(selector)})`);
    await tool(session, "click", { uid: id });
    await waitUntil(session, `!${mark} && document.readyState === "complete"`);
  },
  click_text: (session, { text }) => clickNamed(session, text, ({ role }) => role === "StaticText"),
  click_role: (session, { role, name }) => clickNamed(session, name, (node) => node.role === role),
  click_at: (session, { x, y }) => tool(session, "click_at", { x, y }).then(nothing),
  double_click: (session, { selector }) => actOn(session, "click", selector, { dblClick: true }),
  hover: (session, { selector }) => actOn(session, "hover", selector),
  async drag(session, { selector, target }) {
    const [from, to] = await locate(session, first(selector), first(target));
    await tool(session, "drag", { from_uid: from.id, to_uid: to.id });
  },
  scroll_to: (session, { selector }) => evaluate(session, `void ${first(selector)}.scrollIntoView()`),
  focus: (session, { selector }) => evaluate(session, `${first(selector)}.focus()`),
  async type(session, { selector, text }) {
    await operations.focus(session, { selector });
    await tool(session, "type_text", { text });
  },
  press: (session, { key }) => tool(session, "press_key", { key }).then(nothing),
  fill: (session, { selector, text }) => actOn(session, "fill", selector, { value: text }),
  // A click on a native option selects it.
  async select(session, { selector, value }) {
    const option = `Array.from(${first(selector)}.options).find(({ value }) => value === ${quote(value)})`;
    const [{ id }] = await locate(session, option);
    await tool(session, "click", { uid: id });
  },
  set_checked: (session, { selector, checked }) => actOn(session, "fill", selector, { value: String(checked) }),
  upload: (session, { selector, paths }) => actOn(session, "upload_file", selector, { filePaths: paths }),

  wait_for: (session, { selector }) => waitUntil(session, first(selector)),
  wait_visible: (session, { selector }) => waitUntil(session, shown(selector)),
  wait_gone: (session, { selector }) => waitUntil(session, `!${first(selector)}`),
  wait_until: (session, { expression }) => waitUntil(session, expression),
  wait_url: (session, { text }) => waitUntil(session, `location.href.includes(${quote(text)})`),

  async enter_frame(session, { selector }) {
    const [iframe] = await locate(session, first(selector));
    const root = iframe.children?.find(({ role }) => role === "RootWebArea");
    if (!root) throw new Error(`The snapshot holds no document under ${selector}`);
    session.frame = root.id;
  },
  leave_frames: (session) => void (session.frame = null),
  new_tab: (session, { url }) => openTab(session, { url }),
  async click_popup(session, { selector }) {
    const before = await pageIds(session);
    await actOn(session, "click", selector);
    session.tabs.push(await until(async () => (await pageIds(session)).find((id) => !before.includes(id))));
    await switchTo(session, session.tabs.at(-1));
    await waitUntil(session, 'location.href !== "about:blank" && document.readyState === "complete"');
  },
  switch_tab: (session, { index }) => switchTo(session, session.tabs[index]),
  async close_tab(session) {
    await tool(session, "close_page");
    session.tabs = session.tabs.filter((tab) => tab !== session.tab);
    await switchTo(session, session.tabs[0]);
  },
  new_context: (session) => openTab(Object.assign(session, { context: randomUUID() }), { url: "about:blank" }),

  async click_dialog(session, { selector, accept, text }) {
    const clicked = await useOn(session, "click", selector);
    const dialog = clicked.dialog ?? (await until(async () => (await tool(session, "list_console_messages")).dialog));
    await tool(session, "handle_dialog", { action: accept ? "accept" : "dismiss", promptText: text });
    return dialog.message;
  },

  storage_get: (session, { key }) => evaluate(session, `localStorage.getItem(${quote(key)})`),
  storage_set: (session, { key, value }) => evaluate(session, `localStorage.setItem(${quote(key)}, ${quote(value)})`),
  set_cookie: (session, { name, value }) =>
    evaluate(session, `void (document.cookie = ${quote(`${name}=${value}; path=/`)})`),
  // navigate_page takes the script anew for each navigation.
  init_script: ({ scripts, tab }, { script: source }) => void scripts.set(tab, `${scripts.get(tab) ?? ""}\n;${source}`),

  // The content type follows from the file's extension.
  async mock(session, { url, headers, body }) {
    const type = new Headers(headers).get("content-type") ?? "";
    const extension = Object.entries(EXTENSIONS).find(([word]) => type.includes(word))?.[1] ?? "txt";
    const path = join(tmpdir(), `mock-${session.mocks++}.${extension}`);
    await writeFile(path, body);
    await tool(session, "mock_network", { route: route(url), body: path });
  },
  block: (session, { url }) => tool(session, "mock_network", { route: route(url), abort: true }).then(nothing),
  extra_headers: (session, { headers }) => emulate(session, { extraHttpHeaders: quote(headers) }),
  async watch_network(session) {
    session.lastRequest = Math.max(0, ...(await everyRequest(session)).map(({ requestId }) => requestId));
  },
  responses: async (session) => (await responses(session)).map(({ url, status }) => ({ url, status: Number(status) })),
  async response_body(session, { url }) {
    const { requestId } = await until(async () => (await responses(session)).findLast((seen) => seen.url === url));
    // A body that is returned inline is cut short.
    const responseFilePath = join(tmpdir(), "body.network-response");
    const { networkRequest } = await tool(session, "get_network_request", { reqid: requestId, responseFilePath });
    if (!networkRequest.responseBodyFilePath) throw new Error(networkRequest.responseBody);
    return readFile(networkRequest.responseBodyFilePath, "utf8");
  },
  async watch_console(session) {
    session.lastMessage = Math.max(0, ...(await everyMessage(session)).map(({ id }) => id));
  },
  console: (session) => messages(session, false),
  page_errors: (session) => messages(session, true),

  set_viewport: (session, { width, height }) => emulate(session, { viewport: `${width}x${height}x1` }),
  set_user_agent: (session, { text }) => emulate(session, { userAgent: text }),
  set_color_scheme: (session, { scheme }) => emulate(session, { colorScheme: scheme }),
  set_offline: (session, { offline }) => emulate(session, { networkConditions: offline ? "Offline" : undefined }),

  accessibility: async (session) => (await tool(session, "take_snapshot")).text,
  screenshot: (session) => tool(session, "take_screenshot").then(capture),
  screenshot_full: (session) => tool(session, "take_screenshot", { fullPage: true }).then(capture),
  screenshot_element: (session, { selector }) => useOn(session, "take_screenshot", selector).then(capture),
};
