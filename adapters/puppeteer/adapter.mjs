import puppeteer from "puppeteer-core";
import { downloading, nothing } from "../_node/protocol.mjs";

export async function connect(session, { ws }) {
  Object.assign(session, { contexts: [], tabs: [] });
  session.browser = await puppeteer.connect({ browserWSEndpoint: ws, protocolTimeout: 0 });
  await openContext(session);
  return { product: await session.browser.version() };
}

export async function close({ browser, contexts }) {
  try {
    await Promise.all(contexts.map((context) => context.close()));
  } finally {
    await browser?.disconnect();
  }
}

async function openContext(session) {
  const context = await session.browser.createBrowserContext();
  session.contexts.push(context);
  adopt(session, await context.newPage());
}

function adopt(session, page) {
  page.setDefaultTimeout(0);
  session.tabs.push(page);
  aim(session, page);
}

// `frame` is a page or a frame: they have the same methods for elements.
function aim(session, page) {
  Object.assign(session, { page, frame: page, context: page.browserContext() });
}

async function switchTab(session, { index }) {
  aim(session, session.tabs[index]);
  await session.page.bringToFront();
}

async function route(session, url, answer) {
  if (!session.routes) {
    session.routes = new Map();
    session.page.on("request", (held) => (session.routes.get(held.url()) ?? (() => held.continue()))(held));
    await session.page.setRequestInterception(true);
  }
  session.routes.set(url, answer);
}

async function element({ frame }, selector) {
  const handle = await frame.$(selector);
  if (!handle) throw new Error(`No element matches ${selector}`);
  return handle;
}

const click = ({ frame }, selector, options) => frame.locator(selector).click(options);
const text = ({ frame }, selector) => frame.$eval(selector, (node) => node.textContent);
const quote = JSON.stringify;

export const operations = {
  goto: ({ page }, { url }) => page.goto(url).then(nothing),
  goto_status: ({ page }, { url }) => page.goto(url).then((response) => response?.status()),
  goto_idle: ({ page }, { url }) => page.goto(url, { waitUntil: "networkidle0" }).then(nothing),
  reload: ({ page }) => page.reload().then(nothing),
  back: ({ page }) => page.goBack().then(nothing),
  forward: ({ page }) => page.goForward().then(nothing),
  set_content: ({ page }, { html }) => page.setContent(html),

  url: ({ page }) => page.url(),
  title: ({ page }) => page.title(),
  content: ({ page }) => page.content(),
  text: (session, { selector }) => text(session, selector),
  texts: ({ frame }, { selector }) => frame.$$eval(selector, (nodes) => nodes.map((node) => node.textContent)),
  count: async ({ frame }, { selector }) => (await frame.$$(selector)).length,
  attribute: ({ frame }, { selector, name }) => frame.$eval(selector, (node, key) => node.getAttribute(key), name),
  value: ({ frame }, { selector }) => frame.$eval(selector, (node) => node.value),
  visible: async (session, { selector }) => (await element(session, selector)).isVisible(),
  checked: ({ frame }, { selector }) => frame.$eval(selector, (node) => node.checked),
  enabled: ({ frame }, { selector }) => frame.$eval(selector, (node) => !node.matches(":disabled")),
  box: async (session, { selector }) => (await element(session, selector)).boundingBox(),
  xpath_text: (session, { xpath }) => text(session, `::-p-xpath(${quote(xpath)})`),
  shadow_text: (session, { host, selector }) => text(session, `${host} >>>> ${selector}`),
  evaluate: ({ frame }, { expression }) => frame.evaluate(expression),

  click: (session, { selector }) => click(session, selector),
  async click_navigate(session, { selector }) {
    await Promise.all([session.frame.waitForNavigation(), click(session, selector)]);
  },
  async click_text({ frame }, { text }) {
    // The text selector also matches a part of an element's text.
    for (const handle of await frame.$$(`::-p-text(${quote(text)})`)) {
      if ((await handle.evaluate((node) => node.textContent.trim())) === text) return handle.click();
    }
    throw new Error(`No element shows ${quote(text)}`);
  },
  click_role: (session, { role, name }) => click(session, `aria/[name=${quote(name)}][role=${quote(role)}]`),
  click_at: ({ page }, { x, y }) => page.mouse.click(x, y),
  double_click: (session, { selector }) => click(session, selector, { count: 2 }),
  right_click: (session, { selector }) => click(session, selector, { button: "right" }),
  hover: ({ frame }, { selector }) => frame.locator(selector).hover(),
  drag: async (session, { selector, target }) =>
    (await element(session, target)).drop(await element(session, selector)),
  async wheel({ page }, { x, y, delta }) {
    await page.mouse.move(x, y);
    await page.mouse.wheel({ deltaY: delta });
  },
  scroll_to: async (session, { selector }) => (await element(session, selector)).scrollIntoView(),
  focus: ({ frame }, { selector }) => frame.focus(selector),
  type: ({ frame }, { selector, text }) => frame.type(selector, text),
  async press({ page: { keyboard } }, { key }) {
    const [name, modifier] = key.split("+").reverse();
    if (modifier) await keyboard.down(modifier);
    // Shift changes a letter only when its key is named by position.
    await keyboard.press(modifier && name.length === 1 ? `Key${name.toUpperCase()}` : name);
    if (modifier) await keyboard.up(modifier);
  },
  fill: ({ frame }, { selector, text }) => frame.locator(selector).fill(text),
  select: ({ frame }, { selector, value }) => frame.select(selector, value).then(nothing),
  set_checked: ({ frame }, { selector, checked }) => frame.locator(selector).fill(checked),
  upload: async (session, { selector, paths }) => (await element(session, selector)).uploadFile(...paths),

  wait_for: ({ frame }, { selector }) => frame.waitForSelector(selector).then(nothing),
  wait_visible: ({ frame }, { selector }) => frame.waitForSelector(selector, { visible: true }).then(nothing),
  // `waitForSelector` with `hidden` would also be content with a match that is not shown.
  wait_gone: ({ frame }, { selector }) =>
    frame.waitForFunction(`!document.querySelector(${quote(selector)})`).then(nothing),
  wait_until: ({ frame }, { expression }) => frame.waitForFunction(expression).then(nothing),
  wait_url: ({ page }, { text }) => page.waitForFunction(`location.href.includes(${quote(text)})`).then(nothing),

  async enter_frame(session, { selector }) {
    session.frame = await (await element(session, selector)).contentFrame();
  },
  leave_frames: (session) => aim(session, session.page),
  async new_tab(session, { url }) {
    adopt(session, await session.context.newPage());
    await session.page.goto(url);
  },
  async click_popup(session, { selector }) {
    const opened = new Promise((resolve) => session.page.once("popup", resolve));
    const [popup] = await Promise.all([opened, click(session, selector)]);
    adopt(session, popup);
    await popup.waitForFunction('location.href !== "about:blank" && document.readyState === "complete"');
  },
  switch_tab: switchTab,
  async close_tab(session) {
    await session.page.close();
    session.tabs = session.tabs.filter((tab) => tab !== session.page);
    await switchTab(session, { index: 0 });
  },
  new_context: openContext,

  async click_dialog(session, { selector, accept, text }) {
    const answered = new Promise((resolve) => session.page.once("dialog", resolve)).then(async (dialog) => {
      await (accept ? dialog.accept(text) : dialog.dismiss());
      return dialog.message();
    });
    const [message] = await Promise.all([answered, click(session, selector)]);
    return message;
  },
  // Puppeteer has no event for the end of a download.
  async click_download(session, { selector, directory }) {
    const cdp = await session.page.createCDPSession();
    await downloading(cdp, { directory, browserContextId: session.context.id }, () => click(session, selector));
  },

  // The context's own `cookies` does not filter by URL.
  cookies: async ({ page }) => Object.fromEntries((await page.cookies()).map(({ name, value }) => [name, value])),
  set_cookie: ({ context }, { name, value, url }) =>
    context.setCookie({ name, value, domain: new URL(url).hostname, path: "/" }),
  clear_cookies: async ({ context }) => context.deleteCookie(...(await context.cookies())),
  storage_get: ({ page }, { key }) => page.evaluate(`localStorage.getItem(${quote(key)})`),
  storage_set: ({ page }, { key, value }) => page.evaluate(`localStorage.setItem(${quote(key)}, ${quote(value)})`),
  init_script: ({ page }, { script }) => page.evaluateOnNewDocument(script).then(nothing),

  mock: (session, { url, ...response }) => route(session, url, (held) => held.respond(response)),
  block: (session, { url }) => route(session, url, (held) => held.abort()),
  rewrite: (session, { url, headers }) =>
    route(session, url, (held) => held.continue({ headers: { ...held.headers(), ...headers } })),
  extra_headers: ({ page }, { headers }) => page.setExtraHTTPHeaders(headers),
  authenticate: ({ page }, credentials) => page.authenticate(credentials),
  watch_network(session) {
    session.responses = [];
    session.page.on("response", (response) => session.responses.push(response));
  },
  responses: ({ responses }) => responses.map((response) => ({ url: response.url(), status: response.status() })),
  async response_body({ page, responses }, { url }) {
    return (responses.findLast((response) => response.url() === url) ?? (await page.waitForResponse(url))).text();
  },
  watch_console(session) {
    Object.assign(session, { messages: [], errors: [] });
    session.page.on("console", (message) => session.messages.push(message.text()));
    session.page.on("pageerror", (error) => session.errors.push(error?.message ?? String(error)));
  },
  console: ({ messages }) => messages,
  page_errors: ({ errors }) => errors,

  set_viewport: ({ page }, size) => page.setViewport(size),
  set_user_agent: ({ page }, { text }) => page.setUserAgent({ userAgent: text }),
  set_timezone: ({ page }, { name }) => page.emulateTimezone(name),
  set_color_scheme: ({ page }, { scheme }) =>
    page.emulateMediaFeatures([{ name: "prefers-color-scheme", value: scheme }]),
  async set_geolocation({ context, page }, position) {
    await context.setPermission("*", { permission: { name: "geolocation" }, state: "granted" });
    await page.setGeolocation(position);
  },
  set_offline: ({ page }, { offline }) => page.setOfflineMode(offline),

  accessibility: async ({ page }) => JSON.stringify(await page.accessibility.snapshot({ interestingOnly: false })),
  screenshot: ({ page }) => page.screenshot({ encoding: "base64" }),
  screenshot_full: ({ page }) => page.screenshot({ encoding: "base64", fullPage: true }),
  screenshot_element: async (session, { selector }) =>
    (await element(session, selector)).screenshot({ encoding: "base64" }),
  pdf: async ({ page }) => Buffer.from(await page.pdf({ timeout: 0 })).toString("base64"),
};
