import { join } from "node:path";
import { chromium } from "playwright-core";

export async function connect(session, { ws }) {
  session.tabs = [];
  session.browser = await chromium.connectOverCDP(ws, { timeout: 0 });
  await openContext(session);
  return { product: session.browser.version() };
}

// On a connected browser this disposes of the contexts that the connection made, and disconnects.
export const close = ({ browser }) => browser?.close();

async function openContext(session) {
  const context = await session.browser.newContext();
  context.setDefaultTimeout(0);
  adopt(session, await context.newPage());
}

function adopt(session, page) {
  session.tabs.push(page);
  aim(session, page);
}

function aim(session, page) {
  Object.assign(session, { page, frame: page.mainFrame(), context: page.context() });
}

async function switchTab(session, { index }) {
  aim(session, session.tabs[index]);
  await session.page.bringToFront();
}

// Playwright's own options for these overrides exist only when a context is made.
async function override({ context, page }, method, params) {
  const cdp = await context.newCDPSession(page);
  await cdp.send(method, params);
}

const first = ({ frame }, selector) => frame.locator(selector).first();
const route = ({ page }, url, handler) => page.route(({ href }) => href === url, handler).then(nothing);
const nothing = () => null;
const base64 = (buffer) => buffer.toString("base64");

export const operations = {
  goto: ({ page }, { url }) => page.goto(url).then(nothing),
  goto_status: ({ page }, { url }) => page.goto(url).then((response) => response?.status()),
  goto_idle: ({ page }, { url }) => page.goto(url, { waitUntil: "networkidle" }).then(nothing),
  reload: ({ page }) => page.reload().then(nothing),
  back: ({ page }) => page.goBack().then(nothing),
  forward: ({ page }) => page.goForward().then(nothing),
  set_content: ({ page }, { html }) => page.setContent(html),

  url: ({ page }) => page.url(),
  title: ({ page }) => page.title(),
  content: ({ page }) => page.content(),
  text: (session, { selector }) => first(session, selector).textContent(),
  texts: ({ frame }, { selector }) => frame.locator(selector).allTextContents(),
  count: ({ frame }, { selector }) => frame.locator(selector).count(),
  attribute: (session, { selector, name }) => first(session, selector).getAttribute(name),
  value: (session, { selector }) => first(session, selector).inputValue(),
  visible: (session, { selector }) => first(session, selector).isVisible(),
  checked: (session, { selector }) => first(session, selector).isChecked(),
  enabled: (session, { selector }) => first(session, selector).isEnabled(),
  box: (session, { selector }) => first(session, selector).boundingBox(),
  xpath_text: (session, { xpath }) => first(session, `xpath=${xpath}`).textContent(),
  shadow_text: (session, { host, selector }) => first(session, host).locator(selector).first().textContent(),
  evaluate: ({ frame }, { expression }) => frame.evaluate(expression),

  click: (session, { selector }) => first(session, selector).click(),
  async click_navigate(session, { selector }) {
    await Promise.all([session.frame.waitForNavigation(), first(session, selector).click()]);
  },
  click_text: ({ frame }, { text }) => frame.getByText(text, { exact: true }).first().click(),
  click_role: ({ frame }, { role, name }) => frame.getByRole(role, { name, exact: true }).first().click(),
  click_at: ({ page }, { x, y }) => page.mouse.click(x, y),
  double_click: (session, { selector }) => first(session, selector).dblclick(),
  right_click: (session, { selector }) => first(session, selector).click({ button: "right" }),
  hover: (session, { selector }) => first(session, selector).hover(),
  drag: (session, { selector, target }) => first(session, selector).dragTo(first(session, target)),
  async wheel({ page }, { x, y, delta }) {
    await page.mouse.move(x, y);
    await page.mouse.wheel(0, delta);
  },
  scroll_to: (session, { selector }) => first(session, selector).scrollIntoViewIfNeeded(),
  focus: (session, { selector }) => first(session, selector).focus(),
  type: (session, { selector, text }) => first(session, selector).pressSequentially(text),
  press: ({ page }, { key }) => page.keyboard.press(key),
  fill: (session, { selector, text }) => first(session, selector).fill(text),
  select: (session, { selector, value }) => first(session, selector).selectOption({ value }).then(nothing),
  set_checked: (session, { selector, checked }) => first(session, selector).setChecked(checked),
  upload: (session, { selector, paths }) => first(session, selector).setInputFiles(paths),

  wait_for: (session, { selector }) => first(session, selector).waitFor({ state: "attached" }),
  wait_visible: (session, { selector }) => first(session, selector).waitFor({ state: "visible" }),
  wait_gone: (session, { selector }) => first(session, selector).waitFor({ state: "detached" }),
  wait_until: ({ frame }, { expression }) => frame.waitForFunction(expression).then(nothing),
  wait_url: ({ page }, { text }) => page.waitForURL(({ href }) => href.includes(text)),

  async enter_frame(session, { selector }) {
    const element = await first(session, selector).elementHandle();
    session.frame = await element.contentFrame();
  },
  leave_frames: (session) => aim(session, session.page),
  async new_tab(session, { url }) {
    adopt(session, await session.context.newPage());
    await session.page.goto(url);
  },
  async click_popup(session, { selector }) {
    const [popup] = await Promise.all([session.page.waitForEvent("popup"), first(session, selector).click()]);
    adopt(session, popup);
    await popup.waitForLoadState();
  },
  switch_tab: switchTab,
  async close_tab(session) {
    await session.page.close();
    session.tabs = session.tabs.filter((tab) => tab !== session.page);
    await switchTab(session, { index: 0 });
  },
  new_context: openContext,

  async click_dialog(session, { selector, accept, text }) {
    const answered = session.page.waitForEvent("dialog").then(async (dialog) => {
      await (accept ? dialog.accept(text) : dialog.dismiss());
      return dialog.message();
    });
    const [message] = await Promise.all([answered, first(session, selector).click()]);
    return message;
  },
  async click_download(session, { selector, directory }) {
    const [download] = await Promise.all([session.page.waitForEvent("download"), first(session, selector).click()]);
    await download.saveAs(join(directory, download.suggestedFilename()));
  },

  async cookies({ context, page }) {
    const cookies = await context.cookies(page.url());
    return Object.fromEntries(cookies.map(({ name, value }) => [name, value]));
  },
  set_cookie: ({ context }, { name, value, url }) => context.addCookies([{ name, value, url: new URL("/", url).href }]),
  clear_cookies: ({ context }) => context.clearCookies(),
  storage_get: ({ page }, { key }) => page.localStorage.getItem(key),
  storage_set: ({ page }, { key, value }) => page.localStorage.setItem(key, value),
  init_script: ({ page }, { script }) => page.addInitScript(script).then(nothing),

  mock: (session, { url, ...response }) => route(session, url, (held) => held.fulfill(response)),
  block: (session, { url }) => route(session, url, (held) => held.abort()),
  rewrite: (session, { url, headers }) =>
    route(session, url, (held) => held.continue({ headers: { ...held.request().headers(), ...headers } })),
  extra_headers: ({ page }, { headers }) => page.setExtraHTTPHeaders(headers),
  authenticate: ({ context }, credentials) => context.setHTTPCredentials(credentials),
  watch_network(session) {
    session.responses = [];
    session.page.on("response", (response) => session.responses.push(response));
  },
  responses: ({ responses }) => responses.map((response) => ({ url: response.url(), status: response.status() })),
  async response_body({ page, responses }, { url }) {
    const matches = (response) => response.url() === url;
    return (responses.findLast(matches) ?? (await page.waitForResponse(matches))).text();
  },
  watch_console(session) {
    Object.assign(session, { messages: [], errors: [] });
    session.page.on("console", (message) => session.messages.push(message.text()));
    session.page.on("pageerror", (error) => session.errors.push(error.message));
  },
  console: ({ messages }) => messages,
  page_errors: ({ errors }) => errors,

  set_viewport: ({ page }, size) => page.setViewportSize(size),
  set_user_agent: (session, { text }) => override(session, "Emulation.setUserAgentOverride", { userAgent: text }),
  set_timezone: (session, { name }) => override(session, "Emulation.setTimezoneOverride", { timezoneId: name }),
  set_color_scheme: ({ page }, { scheme }) => page.emulateMedia({ colorScheme: scheme }),
  async set_geolocation({ context }, position) {
    await context.grantPermissions(["geolocation"]);
    await context.setGeolocation(position);
  },
  set_offline: ({ context }, { offline }) => context.setOffline(offline),

  accessibility: ({ page }) => page.ariaSnapshot(),
  screenshot: ({ page }) => page.screenshot().then(base64),
  screenshot_full: ({ page }) => page.screenshot({ fullPage: true }).then(base64),
  screenshot_element: (session, { selector }) => first(session, selector).screenshot().then(base64),
  pdf: ({ page }) => page.pdf().then(base64),
};
