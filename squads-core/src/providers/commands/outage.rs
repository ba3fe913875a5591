//! Follows the retries that a command reports, and says when to end it.
//!
//! Commands retry for minutes, even a key that is wrong. The step's patience covers their tries and its own together.

use std::time::Instant;

use crate::error::ErrorKind;
use crate::provider::{Failure, Patience, Remedy, Retried};

/// The failed tries since the model last answered.
#[derive(Default)]
pub struct Outage {
    began: Option<Instant>,
    retries: u32,
    /// Whether the last of them is one that waiting cannot mend.
    was_hopeless: bool,
}

impl Outage {
    /// Takes in a failed try, and says whether the command may make another.
    pub fn allows_retry(&mut self, failure: &mut Failure, patience: Patience) -> bool {
        let is_unexplained = failure.error.kind() == ErrorKind::Failed && failure.error.status().is_none();
        // The command saw more of the error than it reports, and has found it worth a retry.
        if failure.remedy == Remedy::None && is_unexplained && self.retries > 0 {
            failure.remedy = Remedy::Retry { after: None };
        }
        let is_hopeless = matches!(failure.error.kind(), ErrorKind::Auth | ErrorKind::Quota)
            || failure.remedy == Remedy::Reconnect && !patience.reconnects;
        let lasted = self.began.get_or_insert_with(Instant::now).elapsed();
        let has_tries = patience.retries.is_none_or(|most| self.retries < most);
        let is_allowed = match failure.remedy {
            // One more try lets a command renew a login that has run out.
            _ if is_hopeless => !self.was_hopeless,
            // The step judges a long wait, which may be a quota in all but name.
            Remedy::Retry { after: Some(wait) } => {
                has_tries && wait <= Patience::USUAL_TIME && lasted + wait <= patience.time
            }
            Remedy::Retry { after: None } | Remedy::Reconnect => has_tries && lasted <= patience.time,
            _ => true,
        };
        self.was_hopeless = is_hopeless;
        self.retries += u32::from(is_allowed);
        is_allowed
    }

    pub fn retried(&self) -> Retried {
        Retried { count: self.retries, time: self.began.map(|began| began.elapsed()).unwrap_or_default() }
    }
}
