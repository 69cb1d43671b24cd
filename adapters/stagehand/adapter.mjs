// Only Stagehand's page, locator and context API is used: nothing here calls a model.
import { Stagehand } from "@browserbasehq/stagehand";
import {
  answeringDialog,
  borderBox,
  captureNode,
  downloading,
  loading,
  nothing,
  protocolOperations,
  recordErrors,
  traversing,
  until,
} from "../_node/protocol.mjs";

const PATIENCE_MS = 600_000;
const LOAD = { waitUntil: "load", timeoutMs: PATIENCE_MS };

export async function connect(session, { ws }) {
  const localBrowserLaunchOptions = { cdpUrl: ws };
  session.stagehand = new Stagehand({ env: "LOCAL", localBrowserLaunchOptions, verbose: 0, disablePino: true });
  await session.stagehand.init();
  const { context } = session.stagehand;
  Object.assign(session, { context, browser: context.conn, earlier: context.pages() });
  aim(session, await context.newPage());
  const { product } = await session.browser.send("Browser.getVersion");
  return { product };
}

export async function close(session) {
  if (session.context) await Promise.all(tabs(session).map((page) => page.close()));
  await session.stagehand?.close();
}

// Stagehand puts the engine's code at the start of the message.
export function errorCode({ message }) {
  const code = /^-\d+(?= )/.exec(message);
  return code && Number(code[0]);
}

const tabs = ({ context, earlier }) => context.pages().filter((page) => !earlier.includes(page));

// `hops` are the selectors of the iframes that lead to `frame`.
function aim(session, page) {
  Object.assign(session, { page, frame: page.mainFrame(), hops: [], cdp: page.mainFrame().session });
}

function switchTab(session, { index }) {
  aim(session, tabs(session)[index]);
  session.context.setActivePage(session.page);
}

async function matches(locator) {
  return Array.from({ length: await locator.count() }, (_, index) => locator.nth(index));
}

const nodeOf = async (locator) => ({ backendNodeId: await locator.backendNodeId() });
const waitFor =
  (state) =>
  ({ page, hops }, { selector }) =>
    until(() => page.waitForSelector([...hops, selector].join(" >> "), { state, timeout: PATIENCE_MS })).then(nothing);
const wait = (frame, expression) =>
  until(() => frame.evaluate(`(async () => !!(await (${expression})))()`)).then(nothing);
const base64 = (buffer) => buffer.toString("base64");
const quote = JSON.stringify;
const query = (selector) => `document.querySelector(${quote(selector)})`;

export const operations = {
  ...protocolOperations,

  goto: ({ page }, { url }) => page.goto(url, LOAD).then(nothing),
  goto_status: ({ page }, { url }) => page.goto(url, LOAD).then((response) => response?.status()),
  goto_idle: ({ page }, { url }) => page.goto(url, { ...LOAD, waitUntil: "networkidle" }).then(nothing),
  // With `waitUntil`, these three can take the old document's `readyState` for the new one's.
  reload: ({ page, cdp }) => loading(cdp, () => page.reload()),
  back: ({ page, cdp }) => traversing(cdp, () => page.goBack()),
  forward: ({ page, cdp }) => traversing(cdp, () => page.goForward()),

  // `page.url()` drops the fragment of a newly loaded document.
  url: ({ page }) => page.evaluate("location.href"),
  title: ({ page }) => page.title(),
  content: ({ page }) => page.evaluate("document.documentElement.outerHTML"),
  text: ({ frame }, { selector }) => frame.locator(selector).textContent(),
  async texts({ frame }, { selector }) {
    return Promise.all((await matches(frame.locator(selector))).map((match) => match.textContent()));
  },
  count: ({ frame }, { selector }) => frame.locator(selector).count(),
  attribute: ({ frame }, { selector, name }) => frame.evaluate(`${query(selector)}.getAttribute(${quote(name)})`),
  value: ({ frame }, { selector }) => frame.locator(selector).inputValue(),
  visible: ({ frame }, { selector }) => frame.locator(selector).isVisible(),
  checked: ({ frame }, { selector }) => frame.locator(selector).isChecked(),
  enabled: ({ frame }, { selector }) => frame.evaluate(`${query(selector)}.matches(":enabled")`),
  box: async ({ frame }, { selector }) => borderBox(frame.session, await nodeOf(frame.locator(selector))),
  xpath_text: ({ frame }, { xpath }) => frame.locator(`xpath=${xpath}`).textContent(),
  // A locator looks into shadow roots, but no selector leads from a host into its own.
  shadow_text: ({ frame }, { host, selector }) =>
    frame.evaluate(`${query(host)}.shadowRoot.querySelector(${quote(selector)}).textContent`),
  evaluate: ({ frame }, { expression }) => frame.evaluate(expression),

  click: ({ frame }, { selector }) => frame.locator(selector).click(),
  click_navigate: ({ frame, cdp }, { selector }) => loading(cdp, () => frame.locator(selector).click()),
  async click_text({ frame }, { text }) {
    // The text selector also matches a part of an element's text.
    for (const match of await matches(frame.locator(`text=${text}`))) {
      if ((await match.textContent()).trim() === text) return match.click();
    }
    throw new Error(`No element shows ${quote(text)}`);
  },
  async click_role({ page }, { role, name }) {
    const { formattedTree, xpathMap } = await page.snapshot();
    const nodes = formattedTree.matchAll(/^ *\[(?<id>[\d-]+)\] (?<label>.*?)(?: \[\w+\])*$/gm);
    const node = [...nodes].find(({ groups }) => groups.label === `${role}: ${name}`);
    if (!node) throw new Error(`No ${role} is named ${quote(name)}`);
    await page.deepLocator(`xpath=${xpathMap[node.groups.id]}`).click();
  },
  click_at: ({ page }, { x, y }) => page.click(x, y).then(nothing),
  double_click: ({ frame }, { selector }) => frame.locator(selector).click({ clickCount: 2 }),
  right_click: ({ frame }, { selector }) => frame.locator(selector).click({ button: "right" }),
  hover: ({ frame }, { selector }) => frame.locator(selector).hover(),
  async drag({ page, frame }, { selector, target }) {
    const from = await frame.locator(selector).centroid();
    const to = await frame.locator(target).centroid();
    await page.dragAndDrop(from.x, from.y, to.x, to.y);
  },
  wheel: ({ page }, { x, y, delta }) => page.scroll(x, y, 0, delta).then(nothing),
  async scroll_to({ frame }, { selector }) {
    await frame.session.send("DOM.scrollIntoViewIfNeeded", await nodeOf(frame.locator(selector)));
  },
  async focus({ frame }, { selector }) {
    await frame.session.send("DOM.focus", await nodeOf(frame.locator(selector)));
  },
  // Without a delay, a locator inserts the text at once, with no key events.
  type: ({ frame }, { selector, text }) => frame.locator(selector).type(text, { delay: 1 }),
  press: ({ page }, { key }) => page.keyPress(key),
  fill: ({ frame }, { selector, text }) => frame.locator(selector).fill(text),
  select: ({ frame }, { selector, value }) => frame.locator(selector).selectOption(value).then(nothing),
  async set_checked({ frame }, { selector, checked }) {
    const control = frame.locator(selector);
    if ((await control.isChecked()) !== checked) await control.click();
  },
  upload: ({ frame }, { selector, paths }) => frame.locator(selector).setInputFiles(paths),

  wait_for: waitFor("attached"),
  wait_visible: waitFor("visible"),
  wait_gone: waitFor("detached"),
  wait_until: ({ frame }, { expression }) => wait(frame, expression),
  wait_url: ({ page }, { text }) => wait(page, `location.href.includes(${quote(text)})`),

  async enter_frame(session, { selector }) {
    session.hops.push(selector);
    session.frame = await session.hops.reduce((outer, hop) => outer.frameLocator(hop), session.page).resolveFrame();
  },
  leave_frames: (session) => aim(session, session.page),
  async new_tab(session, { url }) {
    aim(session, await session.context.newPage());
    await session.page.goto(url, LOAD);
  },
  async click_popup(session, { selector }) {
    const known = tabs(session);
    await session.frame.locator(selector).click();
    aim(session, await until(() => tabs(session).find((page) => !known.includes(page))));
    await wait(session.page, 'location.href !== "about:blank" && document.readyState === "complete"');
  },
  switch_tab: switchTab,
  async close_tab(session) {
    await session.page.close();
    switchTab(session, { index: 0 });
  },

  click_dialog: ({ frame, cdp }, { selector, ...answer }) =>
    answeringDialog(cdp, answer, () => frame.locator(selector).click()),
  click_download: ({ frame, browser }, { selector, directory }) =>
    downloading(browser, { directory }, () => frame.locator(selector).click()),

  async cookies({ context, page }) {
    return Object.fromEntries((await context.cookies(page.url())).map(({ name, value }) => [name, value]));
  },
  set_cookie: ({ context }, { name, value, url }) => context.addCookies([{ name, value, url: new URL("/", url).href }]),
  clear_cookies: ({ context }) => context.clearCookies(),
  storage_get: ({ page }, { key }) => page.evaluate(`localStorage.getItem(${quote(key)})`),
  storage_set: ({ page }, { key, value }) => page.evaluate(`localStorage.setItem(${quote(key)}, ${quote(value)})`),
  init_script: ({ page }, { script }) => page.addInitScript(script),

  extra_headers: ({ page }, { headers }) => page.setExtraHTTPHeaders(headers),
  watch_console(session) {
    Object.assign(session, { messages: [], errors: recordErrors(session.cdp) });
    session.page.on("console", (message) => session.messages.push(message.text()));
  },
  console: ({ messages }) => messages,
  page_errors: ({ errors }) => errors,

  set_viewport: ({ page }, { width, height }) => page.setViewportSize(width, height),
  accessibility: async ({ page }) => (await page.snapshot()).formattedTree,
  screenshot: ({ page }) => page.screenshot().then(base64),
  screenshot_full: ({ page }) => page.screenshot({ fullPage: true }).then(base64),
  screenshot_element: async ({ frame }, { selector }) =>
    captureNode(frame.session, await nodeOf(frame.locator(selector))),
};
