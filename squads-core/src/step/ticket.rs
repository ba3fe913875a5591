//! Names each attempt at a remote call, so that a resumed run finds the one that is under way, with its money.

use super::turn::Turn;
use crate::error::Result;
use crate::ledger::Reservation;
use crate::provider::{Billing, Ticket};

impl Turn<'_> {
    /// Whether an earlier process left a call for the reply `key` on a worker.
    pub fn was_left_running(&self, key: &str) -> bool {
        self.provider.is_remote() && self.run.journal.tally().is_open(key)
    }

    /// Puts the ticket of the next attempt in the request. Gives the reservation that it has already, if any.
    pub fn issue_ticket(&mut self, key: &str) -> Result<Option<Reservation>> {
        self.request.session.ticket = None;
        if !self.provider.is_remote() {
            return Ok(None);
        }
        // With the model in it, a run that is resumed on another cannot take this one's answer for its own.
        let id =
            |attempt| format!("{}/{key}/{}/{}/{attempt}", self.run.id(), self.summary.provider, self.summary.model);
        let last = self.run.journal.tally().attempts(key);
        let is_open = self.was_left_running(key);
        let adopted = if is_open { self.run.host.ledger.adopt(&id(last))? } else { None };
        let is_sent = adopted.is_some() || is_open && self.provider.billing() == Billing::Free;
        let id = id(if is_sent { last } else { last + 1 });
        self.request.session.ticket = Some(Ticket { id, limit: self.timeout, is_sent });
        Ok(adopted)
    }
}
