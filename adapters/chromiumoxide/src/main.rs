//! The chromiumoxide adapter.

mod operations;
mod session;

fn main() -> worker_loop::Result {
    worker_loop::serve::<session::Session>()
}
