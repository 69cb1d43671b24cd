//! The table of operations.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use chromiumoxide::auth::Credentials;
use chromiumoxide::cdp::browser_protocol::input::DispatchMouseEventType::{MouseMoved, MousePressed, MouseReleased};
use chromiumoxide::cdp::browser_protocol::input::MouseButton::{Left, Right};
use chromiumoxide::cdp::browser_protocol::{accessibility, browser, dom, emulation, input, network, page, target};
use chromiumoxide::cdp::js_protocol::runtime::RemoteObject;
use chromiumoxide::error::CdpError;
use chromiumoxide::layout::{BoundingBox, ElementQuad, Point};
use chromiumoxide::page::ScreenshotParams;
use chromiumoxide::types::ClickOptions;
use chromiumoxide::{Element, keys};
use futures::future::{try_join, try_join_all};
use serde_json::{Value, json};
use worker_loop::{Args, Result};

use crate::session::{Recording, Route, Session, next, until};

worker_loop::operations! { Session, |s, a| {
    "goto" => { s.page().goto(&a.url).await?; },
    "goto_status" => goto_status(s, a).await?,
    "goto_idle" => goto_idle(s, a).await?,
    "reload" => { s.frames.clear(); s.navigate(async { Ok(s.page().reload().await.map(drop)?) }).await? },
    "back" => s.traverse(-1).await?,
    "forward" => s.traverse(1).await?,
    "set_content" => { s.page().set_content(&a.html).await?; },

    "url" => s.page().url().await?,
    "title" => s.page().get_title().await?.unwrap_or_default(),
    "content" => s.page().content().await?,
    "text" => text(s.first(&a.selector).await?).await?,
    "texts" => try_join_all(s.all(&a.selector).await?.into_iter().map(text)).await?,
    "count" => s.all(&a.selector).await?.len(),
    "attribute" => s.first(&a.selector).await?.attribute(&a.name).await?,
    "value" => s.first(&a.selector).await?.property("value").await?,
    "visible" => visible(&s.first(&a.selector).await?).await?,
    "checked" => s.first(&a.selector).await?.property("checked").await?,
    "enabled" => s.first(&a.selector).await?.property("disabled").await? == Some(false.into()),
    "box" => {
        let found = s.first(&a.selector).await?.bounding_box().await?;
        json!({"x": found.x, "y": found.y, "width": found.width, "height": found.height})
    },
    "xpath_text" => text(s.page().find_xpath(&a.xpath).await?).await?,
    "shadow_text" => {
        let host = s.first(&a.host).await?;
        let root = host.description().await?.shadow_roots.and_then(|mut roots| roots.pop()).ok_or("no shadow root")?;
        text(s.rooted_at(host, root.backend_node_id).await?.find_element(&a.selector).await?).await?
    },
    "evaluate" => s.evaluate(&a.expression).await?,

    "click" => s.click(&a.selector).await?,
    "click_navigate" => s.navigate(s.click(&a.selector)).await?,
    "click_text" => { s.page().find_xpath(text_xpath(&a.text)).await?.click().await?; },
    "click_role" => click_role(s, a).await?,
    "click_at" => { s.page().click(Point::new(a.x, a.y)).await?; },
    "double_click" => { s.first(&a.selector).await?.click_with(ClickOptions { click_count: 2 }).await?; },
    "right_click" => {
        let point = s.first(&a.selector).await?.hover().await?.clickable_point().await?;
        s.mouse(MousePressed, Right, point).await?;
        s.mouse(MouseReleased, Right, point).await?
    },
    "hover" => { s.first(&a.selector).await?.hover().await?; },
    "drag" => {
        let from = s.first(&a.selector).await?.hover().await?.clickable_point().await?;
        let to = s.first(&a.target).await?.clickable_point().await?;
        s.mouse(MousePressed, Left, from).await?;
        s.mouse(MouseMoved, Left, (from + to) / 2.0).await?;
        s.mouse(MouseMoved, Left, to).await?;
        s.mouse(MouseReleased, Left, to).await?
    },
    "wheel" => {
        s.page().move_mouse(Point::new(a.x, a.y)).await?;
        let event = input::DispatchMouseEventParams::builder().r#type(input::DispatchMouseEventType::MouseWheel);
        s.send(event.x(a.x).y(a.y).delta_x(0).delta_y(a.delta).build()?).await?
    },
    "scroll_to" => { s.first(&a.selector).await?.scroll_into_view().await?; },
    "focus" => { s.first(&a.selector).await?.focus().await?; },
    "type" => { s.first(&a.selector).await?.focus().await?.type_str(&a.text).await?; },
    "press" => press(s, a).await?,
    "fill" => {
        call(s.first(&a.selector).await?.focus().await?, "this.select()").await?;
        s.send(input::InsertTextParams::new(&a.text)).await?
    },
    "select" => {
        let events = "for (const type of ['input', 'change']) this.dispatchEvent(new Event(type, { bubbles: true }))";
        call(&s.first(&a.selector).await?, &format!("this.value = {}; {events}", json!(a.value))).await?;
    },
    "set_checked" => {
        let element = s.first(&a.selector).await?;
        if element.property("checked").await? != Some(a.checked.into()) {
            element.click().await?;
        }
    },
    "upload" => {
        let node = s.first(&a.selector).await?.backend_node_id;
        s.send(dom::SetFileInputFilesParams::builder().files(&a.paths).backend_node_id(node).build()?).await?
    },

    "wait_for" => until(async || Ok(!s.all(&a.selector).await?.is_empty())).await?,
    "wait_visible" => until(async || match s.all(&a.selector).await?.first() {
        Some(element) => visible(element).await,
        None => Ok(false),
    }).await?,
    "wait_gone" => until(async || Ok(s.all(&a.selector).await?.is_empty())).await?,
    "wait_until" => s.wait_until(&a.expression).await?,
    "wait_url" => until(async || Ok(s.page().url().await?.is_some_and(|url| url.contains(&a.text)))).await?,

    "enter_frame" => { s.frames.push(a.selector.clone()); s.frame_id().await?; },
    "leave_frames" => s.frames.clear(),
    "new_tab" => { s.open_tab(s.tab().context.clone()).await?; s.page().goto(&a.url).await?; },
    "click_popup" => click_popup(s, a).await?,
    "switch_tab" => s.switch_tab(a.index).await?,
    "close_tab" => { s.tabs.remove(s.current).page.close().await?; s.switch_tab(0).await? },
    "new_context" => s.open_context().await?,
    "click_dialog" => click_dialog(s, a).await?,
    "click_download" => click_download(s, a).await?,

    "cookies" => BTreeMap::from_iter(s.page().get_cookies().await?.into_iter().map(|it| (it.name, it.value))),
    "set_cookie" => {
        let cookie = network::CookieParam::builder().name(&a.name).value(&a.value).url(&a.url).path("/");
        s.page().set_cookie(cookie.build()?).await?;
    },
    // `Browser::clear_cookies` reaches only the default context.
    "clear_cookies" => s.send(network::ClearBrowserCookiesParams {}).await?,
    "storage_get" => s.evaluate(&format!("localStorage.getItem({})", json!(a.key))).await?,
    "storage_set" => s.evaluate(&format!("localStorage.setItem({}, {})", json!(a.key), json!(a.value))).await?,
    "init_script" => { s.page().add_init_script(&a.script).await?; },

    "mock" => s.route(&a.url, Route::Mock(a.clone())).await?,
    "block" => s.route(&a.url, Route::Block).await?,
    "rewrite" => s.route(&a.url, Route::Rewrite(a.clone())).await?,
    "extra_headers" => s.send(network::SetExtraHttpHeadersParams::new(network::Headers::new(json!(a.headers)))).await?,
    "authenticate" => {
        s.page().authenticate(Credentials { username: a.username.clone(), password: a.password.clone() }).await?
    },
    "watch_network" => {
        (s.responses, s.finished) = try_join(Recording::start(s.page()), Recording::start(s.page())).await?
    },
    "responses" => {
        Vec::from_iter(s.responses.seen().map(|e| json!({"url": e.response.url, "status": e.response.status})))
    },
    "response_body" => response_body(s, a).await?,
    "watch_console" => (s.messages, s.errors) = try_join(Recording::start(s.page()), Recording::start(s.page())).await?,
    "console" => Vec::from_iter(s.messages.seen().map(|e| Vec::from_iter(e.args.iter().map(describe)).join(" "))),
    "page_errors" => Vec::from_iter(s.errors.seen().map(|e| {
        e.exception_details.exception.as_ref().map_or_else(|| e.exception_details.text.clone(), describe)
    })),

    "set_viewport" => s.send(emulation::SetDeviceMetricsOverrideParams::new(a.width, a.height, 1, false)).await?,
    "set_user_agent" => { s.page().set_user_agent(&a.text).await?; },
    "set_timezone" => { s.page().emulate_timezone(emulation::SetTimezoneOverrideParams::new(&a.name)).await?; },
    "set_color_scheme" => {
        s.page().emulate_media_features(vec![emulation::MediaFeature::new("prefers-color-scheme", &a.scheme)]).await?;
    },
    "set_geolocation" => {
        let permission = browser::PermissionDescriptor::new("geolocation");
        let mut grant = browser::SetPermissionParams::new(permission, browser::PermissionSetting::Granted);
        grant.browser_context_id = Some(s.tab().context.clone());
        s.browser().execute(grant).await?;
        let position = emulation::SetGeolocationOverrideParams::builder().latitude(a.latitude).longitude(a.longitude);
        s.page().emulate_geolocation(position.accuracy(1).build()).await?;
    },
    "set_offline" => set_offline(s, a).await?,

    "accessibility" => {
        let tree = s.page().execute(accessibility::GetFullAxTreeParams::default()).await?.result.nodes;
        let word = |field: Option<accessibility::AxValue>| field.and_then(|it| it.value).map(plain).unwrap_or_default();
        let shown = tree.into_iter().filter(|node| !node.ignored);
        String::from_iter(shown.map(|node| format!("{} \"{}\"\n", word(node.role), word(node.name))))
    },
    "screenshot" => BASE64_STANDARD.encode(s.page().screenshot(ScreenshotParams::default()).await?),
    "screenshot_full" => {
        BASE64_STANDARD.encode(s.page().screenshot(ScreenshotParams::builder().full_page(true).build()).await?)
    },
    "screenshot_element" => BASE64_STANDARD.encode(screenshot_element(s, a).await?),
    "pdf" => BASE64_STANDARD.encode(s.page().pdf(Default::default()).await?),
}}

// `wait_for_navigation_response` gives the frame's latest response, which may be that of any resource.
async fn goto_status(s: &Session, a: &Args) -> Result<i64> {
    let responses = s.page().event_listener::<network::EventResponseReceived>().await?;
    let frame = s.page().goto(&a.url).await?.mainframe().await?;
    let document = next(responses, |e| e.r#type == network::ResourceType::Document && e.frame_id == frame).await?;
    Ok(document.response.status)
}

async fn goto_idle(s: &Session, a: &Args) -> Result {
    let events = s.page().event_listener::<page::EventLifecycleEvent>().await?;
    let tree = s.page().goto(&a.url).await?.execute(page::GetFrameTreeParams {}).await?.result.frame_tree;
    next(events, |e| e.name == "networkIdle" && e.loader_id == tree.frame.loader_id).await.map(drop)
}

async fn click_role(s: &Session, a: &Args) -> Result {
    let query = accessibility::QueryAxTreeParams::builder().backend_node_id(s.first("html").await?.backend_node_id);
    let nodes = s.page().execute(query.role(&a.role).accessible_name(&a.name).build()).await?.result.nodes;
    let node = nodes.iter().filter(|node| !node.ignored).find_map(|node| node.backend_dom_node_id);
    let node = node.ok_or(CdpError::NotFound)?;
    s.send(dom::ScrollIntoViewIfNeededParams::builder().backend_node_id(node).build()).await?;
    let shape = s.page().execute(dom::GetContentQuadsParams::builder().backend_node_id(node).build()).await?;
    s.page().click(ElementQuad::from_quad(shape.quads.first().ok_or(CdpError::NotFound)?).quad_center()).await?;
    Ok(())
}

async fn press(s: &Session, a: &Args) -> Result {
    let Some((modifier, name)) = a.key.split_once('+') else {
        // Only an element can press a key, which goes to the focused one all the same.
        s.first("html").await?.press_key(&a.key).await?;
        return Ok(());
    };
    let key = keys::get_key_definition(name).ok_or(CdpError::NotFound)?;
    let event = input::DispatchKeyEventParams::builder().key(key.key).code(key.code);
    let event = event.windows_virtual_key_code(key.key_code).modifiers(if modifier == "Shift" { 8 } else { 2 });
    let typed = key.text.or(Some(key.key)).filter(|text| text.len() == 1 && modifier == "Shift");
    s.send(event.clone().r#type(input::DispatchKeyEventType::KeyDown).text(typed.unwrap_or_default()).build()?).await?;
    s.send(event.r#type(input::DispatchKeyEventType::KeyUp).build()?).await
}

async fn click_popup(s: &mut Session, a: &Args) -> Result {
    let attached = s.browser().event_listener::<target::EventAttachedToTarget>().await?;
    s.click(&a.selector).await?;
    let popup = next(attached, |e| e.target_info.opener_id.as_ref() == Some(s.page().target_id())).await?;
    s.adopt(s.browser().get_page(popup.target_info.target_id.clone()).await?, s.tab().context.clone());
    // A pop-up starts as a blank document, which counts as loaded.
    s.wait_until("location.href !== 'about:blank' && document.readyState === 'complete'").await
}

async fn click_dialog(s: &Session, a: &Args) -> Result<String> {
    let dialogs = s.page().event_listener::<page::EventJavascriptDialogOpening>().await?;
    let answered = async {
        let dialog = next(dialogs, |_| true).await?;
        s.send(page::HandleJavaScriptDialogParams::builder().accept(a.accept).prompt_text(&a.text).build()?).await?;
        Ok(dialog.message.clone())
    };
    // The click returns only once the dialog is answered.
    Ok(try_join(answered, s.click(&a.selector)).await?.0)
}

async fn click_download(s: &Session, a: &Args) -> Result {
    let progress = s.browser().event_listener::<browser::EventDownloadProgress>().await?;
    let allow = browser::SetDownloadBehaviorParams::builder().behavior(browser::SetDownloadBehaviorBehavior::Allow);
    let allow = allow.browser_context_id(s.tab().context.clone()).download_path(&a.directory).events_enabled(true);
    s.browser().execute(allow.build()?).await?;
    s.click(&a.selector).await?;
    next(progress, |e| e.state == browser::DownloadProgressState::Completed).await.map(drop)
}

async fn response_body(s: &mut Session, a: &Args) -> Result<String> {
    let mut id = None;
    until(async || {
        id = s.responses.seen().rfind(|e| e.response.url == a.url).map(|e| e.request_id.clone());
        Ok(s.finished.seen().any(|e| Some(&e.request_id) == id.as_ref()))
    })
    .await?;
    let found = s.page().execute(network::GetResponseBodyParams::new(id.ok_or(CdpError::NotFound)?)).await?.result;
    Ok(if found.base64_encoded { String::from_utf8(BASE64_STANDARD.decode(found.body)?)? } else { found.body })
}

#[expect(deprecated, reason = "the driver's own network manager goes offline by this command")]
async fn set_offline(s: &Session, a: &Args) -> Result {
    s.send(network::EmulateNetworkConditionsParams::new(a.offline, 0, -1, -1)).await
}

// `Element::screenshot` adds the scroll offset twice, and so misses an element on a scrolled page.
async fn screenshot_element(s: &Session, a: &Args) -> Result<Vec<u8>> {
    let BoundingBox { x, y, width, height } =
        s.first(&a.selector).await?.scroll_into_view().await?.bounding_box().await?;
    let view = s.page().layout_metrics().await?.css_visual_viewport;
    let clip = page::Viewport { x: x + view.page_x, y: y + view.page_y, width, height, scale: 1.0 };
    Ok(s.page().screenshot(ScreenshotParams::builder().clip(clip).build()).await?)
}

async fn text(element: Element) -> Result<String> {
    Ok(element.inner_text().await?.unwrap_or_default())
}

async fn visible(element: &Element) -> Result<bool> {
    let shown = "return this.getClientRects().length > 0 && getComputedStyle(this).visibility !== 'hidden'";
    Ok(call(element, shown).await? == true)
}

/// Runs statements with the element as `this`.
async fn call(element: &Element, statements: &str) -> Result<Value> {
    let returned = element.call_js_fn(format!("function () {{ {statements} }}"), false).await?;
    match returned.exception_details {
        Some(details) => Err(CdpError::JavascriptException(details.into()).into()),
        None => Ok(returned.result.value.unwrap_or_default()),
    }
}

/// Finds the innermost elements that show exactly `text`.
fn text_xpath(text: &str) -> String {
    // An XPath string has no escapes, so a quote goes in as a string of its own.
    let shows = format!(r#"normalize-space(.)=concat("{}", "")"#, text.replace('"', r#"", '"', ""#));
    format!("//body//*[{shows} and not(*[{shows}])]")
}

fn describe(object: &RemoteObject) -> String {
    object.description.clone().unwrap_or_else(|| plain(object.value.clone().unwrap_or_default()))
}

fn plain(value: Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
