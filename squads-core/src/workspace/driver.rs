//! The end of a driven flow that its program holds.

use std::sync::Arc;

use futures::channel::mpsc;
use serde_json::Value;

use super::start::flow_named;
use super::{RunHandle, Workspace};
use crate::error::{Error, Result};
use crate::flow::Player;
use crate::flow::driven::{Part, Request, Work};
use crate::step::RunOptions;

/// Takes the steps of a flow whose body is in another language. A Rust program implements [`Flow`](crate::flow::Flow).
///
/// Each part has a name that is the same on every entry, and a handle of its own. Dropping the driver cancels the flow.
pub struct Driver(mpsc::UnboundedSender<Request>);

impl Workspace {
    /// Starts a flow that the caller drives, or enters the one with this `id` again, even if it has finished.
    pub fn drive(&self, options: RunOptions) -> (RunHandle, Driver) {
        // Unlike flume's, this receiver drops what it has not taken, so that no part's caller waits for ever.
        let (host, (driver, requests)) = (Arc::clone(&self.host), mpsc::unbounded());
        let handle =
            RunHandle::spawn(options.nested, async move |link| Player::new(host, link, options)?.drive(requests).await);
        (handle, Driver(driver))
    }
}

impl Driver {
    /// Plays the built-in `flow` as the part `name`. Its `options` beat the whole's, and its `budget` is a further cap.
    pub fn child(&self, name: &str, flow: &str, parameters: Value, options: RunOptions) -> Result<RunHandle> {
        let refusal = || Error::usage(format!("`{flow}` never ends, so it can be no part of a flow"));
        let flow = flow_named(flow)?.replay.ok_or_else(refusal)?;
        Ok(self.part(name, Work::Child { flow, parameters, options: Box::new(options) }))
    }

    /// Has the effect `name`, whose value is the `output`, as JSON text.
    ///
    /// If it is not on record, a `question` event says to act. The reply is the value, or nothing if acting failed.
    pub fn effect(&self, name: &str) -> RunHandle {
        self.part(name, Work::Effect)
    }

    /// Says that the body has ended, perhaps with an `error`. The run ends once its parts have.
    pub fn end(&self, error: Option<Error>) {
        self.0.unbounded_send(Request::End(error)).ok();
    }

    fn part(&self, name: &str, work: Work) -> RunHandle {
        let (handle, link, ending) = RunHandle::pending();
        let part = Part { name: name.to_owned(), work, link, finish: Box::new(|result| ending.with(result)) };
        self.0.unbounded_send(Request::Part(Box::new(part))).ok();
        handle
    }
}
