//! One attempt's connection, tabs and recordings, and the steps that several operations share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::cdp::IntoEventKind;
use chromiumoxide::cdp::browser_protocol::{browser::BrowserContextId, dom, fetch, input, network, page, target};
use chromiumoxide::cdp::js_protocol::runtime;
use chromiumoxide::error::CdpError;
use chromiumoxide::handler::HandlerConfig;
use chromiumoxide::layout::Point;
use chromiumoxide::listeners::EventStream;
use chromiumoxide::{Browser, Element, Page};
use futures::{FutureExt, StreamExt, future, stream};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use worker_loop::{Args, Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// What CDP answers to a command whose document went away under it.
const NAVIGATED: [&str; 7] = [
    "context was destroyed",
    "Cannot find context",
    "Cannot find default execution context",
    "target navigated",
    "Could not find node with given id",
    "No node with given id found",
    "does not belong to the document",
];

#[derive(Clone)]
pub enum Route {
    Mock(Args),
    Block,
    Rewrite(Args),
}

pub struct Tab {
    pub page: Page,
    pub context: BrowserContextId,
    routes: Option<Arc<Mutex<HashMap<String, Route>>>>,
}

#[derive(Default)]
pub struct Session {
    browser: Option<Browser>,
    /// The handler, which owns the socket, and the interceptors. They end when the set is dropped.
    tasks: JoinSet<()>,
    contexts: Vec<BrowserContextId>,
    pub tabs: Vec<Tab>,
    pub current: usize,
    /// The selectors of the iframes that lead to the current frame.
    pub frames: Vec<String>,
    pub responses: Recording<network::EventResponseReceived>,
    pub finished: Recording<network::EventLoadingFinished>,
    pub messages: Recording<runtime::EventConsoleApiCalled>,
    pub errors: Recording<runtime::EventExceptionThrown>,
}

impl worker_loop::Session for Session {
    async fn connect(&mut self, args: &Args) -> Result<Value> {
        let config = HandlerConfig { request_timeout: Duration::from_secs(600), ..Default::default() };
        let (browser, mut handler) = Browser::connect_with_config(&args.ws, config).await?;
        self.browser = Some(browser);
        self.tasks.spawn(async move { while let Some(Ok(())) = handler.next().await {} });
        self.open_context().await?;
        Ok(json!({"product": self.browser().version().await?.product}))
    }

    async fn close(&mut self) -> Result {
        for context in &self.contexts {
            self.browser().dispose_browser_context(context.clone()).await?;
        }
        Ok(())
    }

    fn error_code(error: &Error) -> Option<i64> {
        match error.downcast_ref()? {
            CdpError::Chrome(refusal) => Some(refusal.code),
            _ => None,
        }
    }
}

impl Session {
    pub fn browser(&self) -> &Browser {
        self.browser.as_ref().expect("connect comes first")
    }

    pub fn tab(&self) -> &Tab {
        &self.tabs[self.current]
    }

    pub fn page(&self) -> &Page {
        &self.tab().page
    }

    pub async fn open_context(&mut self) -> Result {
        let params = target::CreateBrowserContextParams::builder().dispose_on_detach(true).build();
        let context = self.browser().create_browser_context(params).await?;
        self.contexts.push(context.clone());
        self.open_tab(context).await
    }

    pub async fn open_tab(&mut self, context: BrowserContextId) -> Result {
        let params = target::CreateTargetParams::builder().url("about:blank").browser_context_id(context.clone());
        self.adopt(self.browser().new_page(params.build()?).await?, context);
        Ok(())
    }

    pub fn adopt(&mut self, page: Page, context: BrowserContextId) {
        (self.current, self.frames) = (self.tabs.len(), Vec::new());
        self.tabs.push(Tab { page, context, routes: None });
    }

    pub async fn switch_tab(&mut self, index: usize) -> Result {
        (self.current, self.frames) = (index, Vec::new());
        self.page().bring_to_front().await?;
        Ok(())
    }

    /// Makes an element search below another node: the driver's queries start from the element's `node_id`.
    pub async fn rooted_at(&self, mut element: Element, root: dom::BackendNodeId) -> Result<Element> {
        let pushed = self.page().execute(dom::PushNodesByBackendIdsToFrontendParams::new(vec![root])).await?;
        element.node_id = *pushed.node_ids.first().ok_or(CdpError::NotFound)?;
        Ok(element)
    }

    /// The current frame's iframe element, which searches the frame's document; `None` in the top document.
    async fn frame(&self) -> Result<Option<Element>> {
        let mut frame = None::<Element>;
        for selector in &self.frames {
            let element = match frame {
                Some(parent) => parent.find_element(selector).await?,
                None => self.page().find_element(selector).await?,
            };
            let document = element.description().await?.content_document.ok_or("the frame shows no document")?;
            frame = Some(self.rooted_at(element, document.backend_node_id).await?);
        }
        Ok(frame)
    }

    pub async fn frame_id(&self) -> Result<page::FrameId> {
        let id = match self.frame().await? {
            Some(frame) => frame.description().await?.frame_id,
            None => self.page().mainframe().await?,
        };
        Ok(id.ok_or(CdpError::NotFound)?)
    }

    pub async fn first(&self, selector: &str) -> Result<Element> {
        Ok(match self.frame().await? {
            Some(frame) => frame.find_element(selector).await?,
            None => self.page().find_element(selector).await?,
        })
    }

    pub async fn all(&self, selector: &str) -> Result<Vec<Element>> {
        Ok(match self.frame().await? {
            Some(frame) => frame.find_elements(selector).await?,
            None => self.page().find_elements(selector).await?,
        })
    }

    pub async fn click(&self, selector: &str) -> Result {
        self.first(selector).await?.click().await?;
        Ok(())
    }

    pub async fn evaluate(&self, expression: &str) -> Result<Value> {
        let mut params = runtime::EvaluateParams::new(expression);
        if !self.frames.is_empty() {
            let context = self.page().frame_execution_context(self.frame_id().await?).await?;
            params.context_id = Some(context.ok_or("Cannot find context of the frame")?);
        }
        Ok(self.page().evaluate_expression(params).await?.value().cloned().unwrap_or_default())
    }

    pub async fn wait_until(&self, expression: &str) -> Result {
        let truthy = format!("(async () => !!await ({expression}\n))()");
        until(async || Ok(self.evaluate(&truthy).await? == true)).await
    }

    /// Runs an action that navigates a frame, and waits for the load. The driver's `wait_for_navigation` returns at
    /// once while the old document is still there.
    pub async fn navigate(&self, action: impl Future<Output = Result>) -> Result {
        let frame = self.frame_id().await?;
        let lifecycle = self.page().event_listener::<page::EventLifecycleEvent>().await?;
        let across = self.page().event_listener::<page::EventFrameNavigated>().await?;
        let within = self.page().event_listener::<page::EventNavigatedWithinDocument>().await?;
        action.await?;
        let loaded = lifecycle.map(|e| e.frame_id == frame && e.name == "load");
        // Neither a document out of the back-forward cache nor a step within a document loads.
        let restored = across.map(|e| e.frame.id == frame && e.r#type == page::NavigationType::BackForwardCacheRestore);
        let stepped = within.map(|e| e.frame_id == frame);
        next(stream::select(loaded, stream::select(restored, stepped)), |shown| *shown).await.map(drop)
    }

    pub async fn traverse(&mut self, step: i64) -> Result {
        self.frames.clear();
        let history = self.page().execute(page::GetNavigationHistoryParams {}).await?.result;
        let entry = history.entries.get(usize::try_from(history.current_index + step)?).ok_or("no history entry")?;
        self.navigate(self.send(page::NavigateToHistoryEntryParams::new(entry.id))).await
    }

    pub async fn send(&self, command: impl chromiumoxide::Command) -> Result {
        self.page().execute(command).await?;
        Ok(())
    }

    pub async fn mouse(&self, kind: input::DispatchMouseEventType, button: input::MouseButton, at: Point) -> Result {
        let event = input::DispatchMouseEventParams::builder().r#type(kind).button(button).click_count(1);
        self.send(event.x(at.x).y(at.y).build()?).await
    }

    pub async fn route(&mut self, url: &str, route: Route) -> Result {
        let tab = &mut self.tabs[self.current];
        if tab.routes.is_none() {
            let (page, routes) = (tab.page.clone(), Arc::clone(tab.routes.insert(Arc::default())));
            let mut paused = page.event_listener::<fetch::EventRequestPaused>().await?;
            page.execute(fetch::EnableParams::default()).await?;
            self.tasks.spawn(async move {
                while let Some(held) = paused.next().await {
                    let route = routes.lock().expect("no holder panics").get(&held.request.url).cloned();
                    // The page may have given up the request by now.
                    answer(&page, &held, route).await.ok();
                }
            });
        }
        tab.routes.get_or_insert_default().lock().expect("no holder panics").insert(url.into(), route);
        Ok(())
    }
}

async fn answer(page: &Page, held: &fetch::EventRequestPaused, route: Option<Route>) -> Result {
    let id = held.request_id.clone();
    let entry = |(name, value): (String, String)| fetch::HeaderEntry::new(name, value);
    match route {
        None => drop(page.execute(fetch::ContinueRequestParams::new(id)).await?),
        Some(Route::Block) => {
            page.execute(fetch::FailRequestParams::new(id, network::ErrorReason::BlockedByClient)).await?;
        }
        Some(Route::Mock(Args { status, headers, body, .. })) => {
            let response = fetch::FulfillRequestParams::builder().request_id(id).response_code(status);
            let response = response.response_headers(headers.into_iter().map(entry));
            page.execute(response.body(BASE64_STANDARD.encode(body)).build()?).await?;
        }
        Some(Route::Rewrite(Args { headers, .. })) => {
            let own: HashMap<String, String> = serde_json::from_value(held.request.headers.inner().clone())?;
            let request = fetch::ContinueRequestParams::builder().request_id(id);
            page.execute(request.headers(own.into_iter().chain(headers).map(entry)).build()?).await?;
        }
    }
    Ok(())
}

/// Polls a condition, also across a navigation. The driver has no waits of its own.
pub async fn until(mut condition: impl AsyncFnMut() -> Result<bool>) -> Result {
    loop {
        match condition().await {
            Ok(true) => return Ok(()),
            Err(error) if !NAVIGATED.iter().any(|sign| error.to_string().contains(sign)) => return Err(error),
            _ => tokio::time::sleep(POLL_INTERVAL).await,
        }
    }
}

pub async fn next<T>(events: impl stream::Stream<Item = T> + Unpin, matches: impl Fn(&T) -> bool) -> Result<T> {
    Ok(events.filter(|event| future::ready(matches(event))).next().await.ok_or(CdpError::NoResponse)?)
}

/// The events of one kind since `start`.
pub struct Recording<T: IntoEventKind> {
    events: Option<EventStream<T>>,
    seen: Vec<Arc<T>>,
}

impl<T: IntoEventKind> Default for Recording<T> {
    fn default() -> Self {
        Self { events: None, seen: Vec::new() }
    }
}

impl<T: IntoEventKind + Unpin> Recording<T> {
    pub async fn start(page: &Page) -> Result<Self> {
        Ok(Self { events: Some(page.event_listener().await?), seen: Vec::new() })
    }

    pub fn seen(&mut self) -> impl DoubleEndedIterator<Item = &Arc<T>> {
        while let Some(event) = self.events.as_mut().and_then(|events| events.next().now_or_never()?) {
            self.seen.push(event);
        }
        self.seen.iter()
    }
}
