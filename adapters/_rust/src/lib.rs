//! The worker loop of every Rust adapter. docs/adding-a-driver.md describes the channel.

use std::collections::BTreeMap;
use std::os::fd::FromRawFd;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{Either, select};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T = ()> = std::result::Result<T, Error>;

/// The harness allows `close` two seconds.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(1500);

/// The arguments of any operation. Those that the operation does not take are empty.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Args {
    pub ws: String,
    pub url: String,
    pub html: String,
    pub selector: String,
    pub target: String,
    pub host: String,
    pub xpath: String,
    pub expression: String,
    pub script: String,
    pub name: String,
    pub value: String,
    pub text: String,
    pub key: String,
    pub role: String,
    pub body: String,
    pub directory: String,
    pub scheme: String,
    pub username: String,
    pub password: String,
    pub x: f64,
    pub y: f64,
    pub delta: f64,
    pub latitude: f64,
    pub longitude: f64,
    pub index: usize,
    pub status: i64,
    pub width: i64,
    pub height: i64,
    pub accept: bool,
    pub checked: bool,
    pub offline: bool,
    pub paths: Vec<String>,
    pub headers: BTreeMap<String, String>,
}

/// One attempt's connection to the engine. Dropping it must disconnect.
pub trait Session: Default {
    fn connect(&mut self, args: &Args) -> impl Future<Output = Result<Value>>;
    fn close(&mut self) -> impl Future<Output = Result>;
    /// The engine's own code for an error.
    fn error_code(error: &Error) -> Option<i64>;
}

/// What [`operations!`] implements.
pub trait Operations {
    const NAMES: &[&str];
    fn perform(&mut self, name: &str, args: &Args) -> impl Future<Output = Result<Value>>;
}

/// Declares a session's operations, as a table from a name to an expression that may await and may use `?`.
#[macro_export]
macro_rules! operations {
    ($type:ty, |$session:ident, $args:ident| { $($name:literal => $body:expr,)* }) => {
        impl $crate::Operations for $type {
            const NAMES: &[&str] = &[$($name),*];

            async fn perform(&mut self, name: &str, $args: &$crate::Args) -> $crate::Result<serde_json::Value> {
                let $session = self;
                match name {
                    // Each has its own box, or an unoptimised build would give one stack frame room for them all.
                    $($name => Box::pin(async { Ok(serde_json::to_value($body)?) }).await,)*
                    _ => Err(format!("no operation {name}").into()),
                }
            }
        }
    };
}

#[derive(Deserialize)]
struct Request {
    id: u64,
    op: String,
    args: Value,
}

/// Answers requests until the channel closes.
pub fn serve<S: Session + Operations>() -> Result {
    let descriptor = std::env::var("HBENCH_CHANNEL")?.parse()?;
    // SAFETY: the harness hands this descriptor to the worker alone, and nothing else here takes it.
    let channel = unsafe { std::os::unix::net::UnixStream::from_raw_fd(descriptor) };
    channel.set_nonblocking(true)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (reader, mut writer) = UnixStream::from_std(channel)?.into_split();
        let mut lines = BufReader::new(reader).lines();
        writer.write_all(format!("{}\n", json!({"id": 0, "value": S::NAMES})).as_bytes()).await?;

        let mut session = S::default();
        let mut next = lines.next_line().await?;
        while let Some(line) = next {
            let answering = answer(&mut session, serde_json::from_str(&line)?);
            // Only `close` arrives while a request is unanswered, and it cancels that request.
            next = match select(pin!(answering), pin!(lines.next_line())).await {
                Either::Left((reply, line)) => {
                    writer.write_all(format!("{reply}\n").as_bytes()).await?;
                    line.await?
                }
                Either::Right((line, _)) => line?,
            };
        }
        Ok(())
    })
}

async fn answer<S: Session + Operations>(session: &mut S, Request { id, op, args }: Request) -> Value {
    let outcome = AssertUnwindSafe(perform(session, &op, args)).catch_unwind().await.unwrap_or_else(|cause| {
        let message = cause.downcast_ref::<String>().map(String::as_str).or(cause.downcast_ref::<&str>().copied());
        Err(format!("panic: {}", message.unwrap_or("no message")).into())
    });
    match outcome {
        Ok(value) => json!({"id": id, "value": value}),
        Err(error) => json!({"id": id, "error": {"message": error.to_string(), "code": S::error_code(&error)}}),
    }
}

async fn perform<S: Session + Operations>(session: &mut S, op: &str, args: Value) -> Result<Value> {
    let args = serde_json::from_value(args)?;
    match op {
        "connect" => {
            *session = S::default();
            session.connect(&args).await
        }
        "close" => {
            tokio::time::timeout(CLOSE_TIMEOUT, std::mem::take(session).close()).await??;
            Ok(Value::Null)
        }
        _ => session.perform(op, &args).await,
    }
}
