import { chromium } from "playwright-core";

export async function connect(session, { ws }) {
  session.browser = await chromium.connectOverCDP(ws, { timeout: 0 });
  const context = await session.browser.newContext();
  context.setDefaultTimeout(0);
  session.page = session.frame = await context.newPage();
  return { product: session.browser.version() };
}

export const close = ({ browser }) => browser?.close();

const first = ({ frame }, selector) => frame.locator(selector).first();

export const operations = {
  goto: ({ page }, { url }) => page.goto(url).then(() => null),
  title: ({ page }) => page.title(),
  text: (session, { selector }) => first(session, selector).textContent(),
  fill: (session, { selector, text }) => first(session, selector).fill(text),
  click: (session, { selector }) => first(session, selector).click(),
  evaluate: ({ frame }, { expression }) => frame.evaluate(expression),
};
