// What the users of a driver without an API of its own for these things write over its CDP access.
// A `cdp` is one protocol session, with `send(method, params)`, `on(event, listener)` and `off(event, listener)`.
// The operations expect `session.cdp` (the current tab's) and `session.browser` (the browser's).
import { setTimeout } from "node:timers/promises";

const POLL_MS = 10;
const DOCUMENT_REPLACED = /context was destroyed|Cannot find (default execution )?context|target navigated/;

export const nothing = () => null;

/** The params of the next `event` that `matches`. */
export function next(cdp, event, matches = () => true) {
  return new Promise((resolve) => {
    cdp.on(event, function listener(params) {
      if (!matches(params)) return;
      cdp.off(event, listener);
      resolve(params);
    });
  });
}

/** The first truthy answer of `read`, which may be asked across a navigation. */
export async function until(read) {
  for (;;) {
    try {
      const answer = await read();
      if (answer) return answer;
    } catch (error) {
      if (!DOCUMENT_REPLACED.test(error.message)) throw error;
    }
    await setTimeout(POLL_MS);
  }
}

export async function loading(cdp, action) {
  await Promise.all([next(cdp, "Page.loadEventFired"), action()]);
}

/** An entry of the same document, or one from the back/forward cache, is shown with no `load`. */
export async function traversing(cdp, action) {
  const shown = Promise.race([
    next(cdp, "Page.loadEventFired"),
    next(cdp, "Page.navigatedWithinDocument"),
    next(cdp, "Page.frameNavigated", ({ type }) => type === "BackForwardCacheRestore"),
  ]);
  await Promise.all([shown, action()]);
}

export async function answeringDialog(cdp, { accept, text }, action) {
  const answered = next(cdp, "Page.javascriptDialogOpening").then(async ({ message }) => {
    await cdp.send("Page.handleJavaScriptDialog", { accept, promptText: text });
    return message;
  });
  const [message] = await Promise.all([answered, action()]);
  return message;
}

export async function downloading(browser, { directory, browserContextId }, action) {
  const behavior = { behavior: "allow", downloadPath: directory, browserContextId, eventsEnabled: true };
  await browser.send("Browser.setDownloadBehavior", behavior);
  const ended = next(browser, "Browser.downloadProgress", ({ state }) => state !== "inProgress");
  const [{ state }] = await Promise.all([ended, action()]);
  if (state !== "completed") throw new Error(`The download was ${state}.`);
}

export async function borderBox(cdp, node) {
  const { model } = await cdp.send("DOM.getBoxModel", node);
  return { x: model.border[0], y: model.border[1], width: model.width, height: model.height };
}

export async function captureNode(cdp, node) {
  await cdp.send("DOM.scrollIntoViewIfNeeded", node);
  const box = await borderBox(cdp, node);
  const { cssVisualViewport: viewport } = await cdp.send("Page.getLayoutMetrics");
  const clip = { ...box, x: box.x + viewport.pageX, y: box.y + viewport.pageY, scale: 1 };
  return (await cdp.send("Page.captureScreenshot", { clip })).data;
}

export function recordErrors(cdp) {
  const errors = [];
  cdp.on("Runtime.exceptionThrown", ({ exceptionDetails }) => errors.push(describe(exceptionDetails)));
  return errors;
}

/** The first line of what was thrown. */
export const describe = ({ exception, text }) =>
  String(exception?.description ?? exception?.value ?? text).split("\n")[0];

const headerList = (headers) => Object.entries(headers).map(([name, value]) => ({ name, value }));

async function intercept(session) {
  const { cdp } = session;
  if (!session.routes) {
    session.routes = new Map();
    cdp.on("Fetch.requestPaused", ({ requestId, request }) => {
      const [method, params] = session.routes.get(request.url)?.(request) ?? ["Fetch.continueRequest"];
      cdp.send(method, { requestId, ...params });
    });
  }
  await cdp.send("Fetch.enable", { patterns: [{ urlPattern: "*" }], handleAuthRequests: session.authenticates });
}

async function route(session, url, answer) {
  await intercept(session);
  session.routes.set(url, answer);
}

const command = (method, params) => (session, args) => session.cdp.send(method, params(args)).then(nothing);

export const protocolOperations = {
  async set_content({ cdp }, { html }) {
    const { frameTree } = await cdp.send("Page.getFrameTree");
    await cdp.send("Page.setDocumentContent", { frameId: frameTree.frame.id, html });
  },

  mock: (session, { url, status, headers, body }) =>
    route(session, url, () => [
      "Fetch.fulfillRequest",
      { responseCode: status, responseHeaders: headerList(headers), body: Buffer.from(body).toString("base64") },
    ]),
  block: (session, { url }) => route(session, url, () => ["Fetch.failRequest", { errorReason: "Failed" }]),
  rewrite: (session, { url, headers }) =>
    route(session, url, (held) => ["Fetch.continueRequest", { headers: headerList({ ...held.headers, ...headers }) }]),
  async authenticate(session, credentials) {
    const { cdp } = session;
    const challenged = new Set();
    cdp.on("Fetch.authRequired", ({ requestId }) => {
      // Refused credentials bring the same challenge again, for ever.
      const response = challenged.has(requestId) ? "CancelAuth" : "ProvideCredentials";
      challenged.add(requestId);
      cdp.send("Fetch.continueWithAuth", { requestId, authChallengeResponse: { response, ...credentials } });
    });
    session.authenticates = true;
    await intercept(session);
  },

  async watch_network(session) {
    const { cdp } = session;
    const [responses, finished] = [[], new Set()];
    Object.assign(session, { responses, finished });
    cdp.on("Network.requestWillBeSent", ({ redirectResponse }) => redirectResponse && responses.push(redirectResponse));
    cdp.on("Network.responseReceived", ({ requestId, response }) => responses.push({ ...response, requestId }));
    cdp.on("Network.loadingFinished", ({ requestId }) => finished.add(requestId));
    await cdp.send("Network.enable");
  },
  responses: ({ responses }) => responses.map(({ url, status }) => ({ url, status })),
  async response_body({ cdp, responses, finished }, { url }) {
    const { requestId } = await until(() => responses.find((seen) => seen.url === url && finished.has(seen.requestId)));
    const { body, base64Encoded } = await cdp.send("Network.getResponseBody", { requestId });
    return base64Encoded ? Buffer.from(body, "base64").toString() : body;
  },

  set_user_agent: command("Emulation.setUserAgentOverride", ({ text }) => ({ userAgent: text })),
  set_timezone: command("Emulation.setTimezoneOverride", ({ name }) => ({ timezoneId: name })),
  set_color_scheme: command("Emulation.setEmulatedMedia", ({ scheme }) => ({
    features: [{ name: "prefers-color-scheme", value: scheme }],
  })),
  async set_geolocation({ browser, cdp, browserContextId }, position) {
    await browser.send("Browser.grantPermissions", { permissions: ["geolocation"], browserContextId });
    await cdp.send("Emulation.setGeolocationOverride", { ...position, accuracy: 1 });
  },
  async set_offline({ cdp }, { offline }) {
    const unthrottled = { latency: 0, downloadThroughput: -1, uploadThroughput: -1 };
    await cdp.send("Network.enable");
    await cdp.send("Network.emulateNetworkConditions", { offline, ...unthrottled });
  },
  pdf: async ({ cdp }) => (await cdp.send("Page.printToPDF")).data,
};
