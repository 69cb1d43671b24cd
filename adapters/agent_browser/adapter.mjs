import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile, rm, writeFile } from "node:fs/promises";
import { createConnection } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ask, batch, busy, idle, run, stop } from "./daemon.mjs";

// The daemon keeps what these start from one connection to the next, even if the engine dies.
const LASTING = /--headers|--init-script|\nset |\b(har|trace|profiler) start\b|\bstate (save|load)\b/;
const RESIZES = /\bset (viewport|device)\b/;

export async function connect(session, { ws }) {
  if (busy()) stop();
  // The daemon reconnects whenever the address differs, and a fragment is never sent to the engine.
  Object.assign(session, { ws, flags: ["--cdp", `${ws}#${randomUUID()}`], settings: "" });
  const [before] = await batch(
    session,
    ["tab", "list"],
    ["network", "unroute"],
    ["network", "requests", "--clear"],
    ["console", "--clear"],
    ["errors", "--clear"],
  );
  session.foreign = before.tabs.map(({ targetId }) => targetId);
  const { targetId } = await run(session, "tab", "new").catch((error) => {
    // The daemon opens a tab of its own where it finds none, and an engine may allow a connection only that one.
    if (before.tabs.length === 1 && before.tabs[0].url === "about:blank") return before.tabs[0];
    throw error;
  });
  session.tabs = [targetId];
  const [user_agent, ...size] = await evaluate(session, "[navigator.userAgent, self.innerWidth, self.innerHeight]");
  session.size = size;
  return { user_agent };
}

// The daemon holds its connection until the next `connect`: the only command that drops it also ends the daemon.
export async function close(session) {
  const { ws, flags, foreign, settings = "" } = session;
  session.closed = true;
  try {
    await idle();
    if (!foreign || !(await listens(ws))) return;
    const tabs = await tabIds({ flags });
    const commands = [...tabs].filter(([tab]) => !foreign.includes(tab)).map(([, id]) => ["tab", "close", id]);
    // `set viewport` also resizes the window, which later tabs share.
    if (RESIZES.test(settings)) {
      commands.unshift(["tab", tabs.get(session.tabs[0])], ["set", "viewport", ...session.size]);
    }
    if (commands.length) await batch({ flags }, ...commands);
  } finally {
    if (LASTING.test(settings)) stop();
  }
}

// Any command would wait two seconds for the port of a dead engine to open.
function listens(address) {
  const { hostname, port, protocol } = new URL(address);
  const socket = createConnection(Number(port) || (protocol === "wss:" ? 443 : 80), hostname);
  return once(socket, "connect").then(() => Boolean(socket.destroy()), () => false);
}

function note(session, args) {
  session.settings += `\n${args.join(" ")}`;
  return args;
}

const nothing = () => null;
const act = (session, ...args) => run(session, ...args).then(nothing);
const set = (session, ...args) => act(session, ...note(session, ["set", ...args]));
const read = async (field, session, ...args) => (await run(session, ...args))[field];
const quote = JSON.stringify;
const query = (selector) => `.querySelector(${quote(selector)})`;
const script = (source) => ["eval", "--base64", Buffer.from(source).toString("base64")];
const evaluate = async (session, source) => (await batch(session, script(source)))[0].result;

// The daemon's own tab ids change when it reconnects, and it takes an engine's id only in the form of Chrome's.
const tabIds = async (session) =>
  new Map((await read("tabs", session, "tab", "list")).map(({ targetId, tabId }) => [targetId, tabId]));
const listTabs = async (session) => [...(await tabIds(session)).keys()];

async function until(probe) {
  for (;;) {
    const value = await probe();
    if (value) return value;
  }
}

// These commands return before their navigation ends, and `wait --load` is content with the document being left.
async function navigateBy(session, ...command) {
  const [key, token] = ['Symbol.for("departure")', quote(randomUUID())];
  const arrived = `document[${key}] !== ${token} + location.href && document.readyState === "complete"`;
  const wait = ["wait", "--fn", arrived];
  await batch(session, script(`document[${key}] = ${token} + location.href`), command, wait).catch((error) => {
    // The command reads the page's address, and so can be cut off by the very navigation that it began.
    if (!error.message.includes("target navigated or closed")) throw error;
    return batch(session, wait);
  });
}

async function adopt(session, tab) {
  session.tabs.push(tab);
  await switchTo(session, tab);
}

const switchTo = async (session, tab) => act(session, "tab", (await tabIds(session)).get(tab));

// A snapshot does not say which element a ref stands for, so the attributes that name an iframe are compared.
async function frameRef(session, selector) {
  const names = async (target) => {
    const answers = await batch(session, ...["id", "name", "src"].map((name) => ["get", "attr", target, name]));
    return quote(answers.map(({ value }) => value));
  };
  const wanted = await names(selector);
  for (const [ref, { role }] of Object.entries(await read("refs", session, "snapshot", "--interactive"))) {
    if (role === "Iframe" && (await names(`@${ref}`)) === wanted) return `@${ref}`;
  }
  throw new Error(`Not in the snapshot: ${selector}`);
}

const clickAt = (session, x, y, button) =>
  batch(session, ["mouse", "move", x, y], ["mouse", "down", button], ["mouse", "up", button]).then(nothing);

async function capture(session, extension, ...command) {
  const path = join(tmpdir(), `${randomUUID()}.${extension}`);
  await run(session, ...command, path);
  return readFile(path, "base64").finally(() => rm(path));
}

const responses = async (session) =>
  (await read("requests", session, "network", "requests")).filter(({ status }) => status);

export const operations = {
  command: (session, { args }) => ask(session, note(session, args)),

  goto: (session, { url }) => act(session, "open", url),
  async goto_status(session, { url }) {
    const [page, { requests }] = await batch(session, ["open", url], ["network", "requests", "--type", "document"]);
    return requests.findLast((request) => request.url === page.url)?.status;
  },
  goto_idle: (session, { url }) => batch(session, ["open", url], ["wait", "--load", "networkidle"]).then(nothing),
  // The `reload` command listens for `load` only after asking. It misses a fast engine's, and then waits ten seconds.
  reload: (session) => navigateBy(session, "eval", "location.reload()"),
  back: (session) => navigateBy(session, "back"),
  forward: (session) => navigateBy(session, "forward"),
  set_content: (session, { html }) =>
    evaluate(session, `document.open(); document.write(${quote(html)}); document.close()`),

  url: (session) => read("url", session, "get", "url"),
  title: (session) => read("title", session, "get", "title"),
  content: (session) => evaluate(session, "document.documentElement.outerHTML"),
  text: (session, { selector }) => read("text", session, "get", "text", selector),
  texts: (session, { selector }) =>
    evaluate(session, `Array.from(document.querySelectorAll(${quote(selector)}), (match) => match.textContent)`),
  count: (session, { selector }) => read("count", session, "get", "count", selector),
  attribute: (session, { selector, name }) => read("value", session, "get", "attr", selector, name),
  value: (session, { selector }) => read("value", session, "get", "value", selector),
  visible: (session, { selector }) => read("visible", session, "is", "visible", selector),
  checked: (session, { selector }) => read("checked", session, "is", "checked", selector),
  enabled: (session, { selector }) => read("enabled", session, "is", "enabled", selector),
  async box(session, { selector }) {
    const { x, y, width, height } = await run(session, "get", "box", selector);
    return { x, y, width, height };
  },
  xpath_text: (session, { xpath }) => read("text", session, "get", "text", `xpath=${xpath}`),
  shadow_text: (session, { host, selector }) =>
    evaluate(session, `document${query(host)}.shadowRoot${query(selector)}.textContent`),
  evaluate: (session, { expression }) => evaluate(session, `(${expression}\n)`),

  click: (session, { selector }) => act(session, "click", selector),
  click_navigate: (session, { selector }) => navigateBy(session, "click", selector),
  click_text: (session, { text }) => act(session, "find", "text", text, "click", "--exact"),
  click_role: (session, { role, name }) => act(session, "find", "role", role, "click", "--name", name, "--exact"),
  click_at: (session, { x, y }) => clickAt(session, x, y, "left"),
  double_click: (session, { selector }) => act(session, "dblclick", selector),
  async right_click(session, { selector }) {
    const [, box] = await batch(session, ["scrollintoview", selector], ["get", "box", selector]);
    await clickAt(session, Math.round(box.x + box.width / 2), Math.round(box.y + box.height / 2), "right");
  },
  hover: (session, { selector }) => act(session, "hover", selector),
  drag: (session, { selector, target }) => act(session, "drag", selector, target),
  wheel: (session, { x, y, delta }) => batch(session, ["mouse", "move", x, y], ["mouse", "wheel", delta]).then(nothing),
  scroll_to: (session, { selector }) => act(session, "scrollintoview", selector),
  focus: (session, { selector }) => act(session, "focus", selector),
  // The `type` command inserts text without key events.
  type: (session, { selector, text }) =>
    batch(session, ["focus", selector], ...Array.from(text, (key) => ["press", key])).then(nothing),
  press: (session, { key }) => act(session, "press", key),
  fill: (session, { selector, text }) => batch(session, ["fill", selector, text]).then(nothing),
  select: (session, { selector, value }) => act(session, "select", selector, value),
  set_checked: (session, { selector, checked }) => act(session, checked ? "check" : "uncheck", selector),
  upload: (session, { selector, paths }) => act(session, "upload", selector, ...paths),

  wait_for: (session, { selector }) => act(session, "wait", selector, "--state", "attached"),
  wait_visible: (session, { selector }) => act(session, "wait", selector, "--state", "visible"),
  wait_gone: (session, { selector }) => act(session, "wait", selector, "--state", "detached"),
  wait_until: (session, { expression }) => act(session, "wait", "--fn", expression),
  wait_url: (session, { text }) => act(session, "wait", "--url", `**${text}**`),

  // `frame` looks for a selector only in the top document, and only among frames of the same process.
  async enter_frame(session, { selector }) {
    const byRef = async () => run(session, "frame", await frameRef(session, selector));
    await (session.framed ? byRef() : run(session, "frame", selector).catch(byRef));
    session.framed = true;
  },
  leave_frames: (session) => act(Object.assign(session, { framed: false }), "frame", "main"),
  // `tab new URL` does not wait for the load.
  async new_tab(session, { url }) {
    const [{ targetId }] = await batch(session, ["tab", "new"], ["open", url]);
    session.tabs.push(targetId);
  },
  async click_popup(session, { selector }) {
    const before = await listTabs(session);
    await run(session, "click", selector);
    await adopt(session, await until(async () => (await listTabs(session)).find((tab) => !before.includes(tab))));
    await run(session, "wait", "--fn", 'location.href !== "about:blank" && document.readyState === "complete"');
  },
  switch_tab: (session, { index }) => switchTo(session, session.tabs[index]),
  async close_tab(session) {
    const [{ tabs }] = await batch(session, ["tab", "list"], ["tab", "close"]);
    session.tabs = session.tabs.filter((tab) => tab !== tabs.find(({ active }) => active).targetId);
    await switchTo(session, session.tabs[0]);
  },
  async new_context(session) {
    const [, { tabs }] = await batch(session, ["window", "new"], ["tab", "list"]);
    session.tabs.push(tabs.find(({ active }) => active).targetId);
  },

  async click_dialog(session, { selector, accept, text }) {
    await run(session, "click", selector);
    const { message } = await until(() => run(session, "dialog", "status").then((open) => open.hasDialog && open));
    await batch(session, accept ? ["dialog", "accept", text ?? []].flat() : ["dialog", "dismiss"]);
    return message;
  },

  cookies: async (session) =>
    Object.fromEntries((await read("cookies", session, "cookies", "get")).map(({ name, value }) => [name, value])),
  set_cookie: (session, { name, value, url }) =>
    act(session, "cookies", "set", name, value, "--url", url, "--path", "/"),
  clear_cookies: (session) => act(session, "cookies", "clear"),
  storage_get: (session, { key }) => read("value", session, "storage", "local", "get", key),
  storage_set: (session, { key, value }) => act(session, "storage", "local", "set", key, value),
  async init_script(session, { script: source }) {
    const path = join(tmpdir(), `init-${session.flags.length}.js`);
    await writeFile(path, source);
    // The first command with the new flag reconnects, and the daemon returns to the tab that it was on.
    session.flags.push(...note(session, ["--init-script", path]));
    await listTabs(session);
  },

  mock: (session, { url, body }) => act(session, "network", "route", url, "--body", body),
  block: (session, { url }) => act(session, "network", "route", url, "--abort"),
  extra_headers: (session, { headers }) => set(session, "headers", quote(headers)),
  authenticate: (session, { username, password }) => set(session, "credentials", username, password),
  watch_network: (session) => act(session, "network", "requests", "--clear"),
  responses: async (session) => (await responses(session)).map(({ url, status }) => ({ url, status })),
  async response_body(session, { url }) {
    const { requestId } = await until(async () => (await responses(session)).findLast((seen) => seen.url === url));
    return read("responseBody", session, "network", "request", requestId);
  },
  watch_console: (session) => batch(session, ["console", "--clear"], ["errors", "--clear"]).then(nothing),
  console: async (session) => (await read("messages", session, "console")).map(({ text }) => text),
  page_errors: async (session) => (await read("errors", session, "errors")).map(({ text }) => text),

  set_viewport: (session, { width, height }) => set(session, "viewport", width, height),
  set_color_scheme: (session, { scheme }) => set(session, "media", scheme),
  set_offline: (session, { offline }) => set(session, "offline", offline ? "on" : "off"),

  accessibility: (session) => read("snapshot", session, "snapshot"),
  screenshot: (session) => capture(session, "png", "screenshot"),
  screenshot_full: (session) => capture(session, "png", "screenshot", "--full"),
  screenshot_element: (session, { selector }) => capture(session, "png", "screenshot", selector),
  pdf: (session) => capture(session, "pdf", "pdf"),
};
