//! Lends this machine to other workspaces' runs.

use std::convert::Infallible;

use super::Workspace;
use crate::error::Result;
use crate::providers::remote::{self, WorkerOptions};

impl Workspace {
    /// Makes the calls that runs send through Temporal, with this workspace's keys, until the future is dropped.
    ///
    /// It needs the `squads-temporal` program on `PATH`. `tell` gets a line as each call starts and ends.
    pub async fn work(&self, options: WorkerOptions, tell: impl Fn(&str)) -> Result<Infallible> {
        remote::serve(&self.host.store, self.host.own_command(), options, tell).await
    }
}
