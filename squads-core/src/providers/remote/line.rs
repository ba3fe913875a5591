//! What squads and the `squads-temporal` program say to each other, as one JSON value a line.
//!
//! Both crates compile this file, and share nothing else. The program never looks inside a `parcel`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The program's one argument. It changes with these types.
pub const PROTOCOL: &str = "--protocol=1";

/// A line to the program. The first one says what it is started for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Reach the server, and answer `Ready`.
    Check { queue: String },
    /// Have a worker do the call `id`, and follow it. It may wait for `limit`, and then run for as long.
    Send { queue: String, id: String, limit: Duration, parcel: Value },
    /// Follow a call that was sent earlier.
    Rejoin { id: String, limit: Duration },
    /// End the call that is followed. The end of the input leaves it running.
    Cancel,
    /// Take calls, `slots` at a time, until the input ends.
    Serve { queue: String, slots: usize },
    /// How a call that was taken is going.
    Report { id: String, news: Value },
    /// How it ended.
    Finish { id: String, parcel: Value },
}

/// A line from the program.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Word {
    /// The server answers, and has heard from this many of the queue's workers lately.
    Ready { workers: usize },
    /// The server cannot be used, and no call was started.
    Refused { why: String },
    /// The worker's latest report.
    News { news: Value },
    /// The worker's last.
    Done { parcel: Value },
    /// The call ended without one.
    Lost { how: Loss },
    /// A call for this worker.
    Start { id: String, parcel: Value },
    /// Nobody waits for that call any more.
    Stop { id: String },
}

/// Why a call has no result.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// No worker took it in time.
    Unclaimed,
    /// It ran past its limit.
    TimedOut,
    /// Its worker died, it was cancelled, or the server has forgotten it.
    Interrupted { why: String, may_have_run: bool },
}
