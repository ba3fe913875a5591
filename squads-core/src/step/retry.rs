//! When a call that failed is made again, and when the step gives up.

use std::time::Duration;

use crate::provider::{Failure, Patience, Remedy, Spent};

/// For a call that cost money, and for any call if another provider can take over.
const FEW_RETRIES: u32 = 2;
/// How long an outage is sat out while trying costs nothing.
const PATIENCE: Duration = Patience::USUAL_TIME;
const FIRST_BACK_OFF: Duration = Duration::from_secs(1);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(15);
/// A call that took longer to fail was held up by a stop or a sleep, or has cost money.
const LONGEST_TRY: Duration = Duration::from_secs(20);

/// The tries for one reply.
#[derive(Default)]
pub struct Retries {
    /// The agent's `max_retries`, which then holds alone.
    pub max_retries: Option<u32>,
    /// The agent's `retry_delay`.
    pub delay: Option<Duration>,
    pub has_fallback: bool,
    /// Whether any call of the run has been answered.
    pub was_reached: bool,
    /// Tries that do not count, since an earlier process made them.
    pub spare: u32,
    pub tried: Tried,
}

/// The tries that have failed so far.
#[derive(Default)]
pub struct Tried {
    count: u32,
    /// How many of them cost money.
    paid: u32,
    /// With the waits between them.
    time: Duration,
}

impl Retries {
    /// What is left for the retries that a command makes by itself.
    pub fn patience(&self) -> Patience {
        let most = self.max_retries.or(self.has_fallback.then_some(FEW_RETRIES));
        Patience {
            retries: most.map(|most| most.saturating_sub(self.tried.count)),
            time: if most.is_some() { Duration::MAX } else { PATIENCE.saturating_sub(self.tried.time) },
            reconnects: self.reconnects(),
        }
    }

    fn reconnects(&self) -> bool {
        self.was_reached || self.max_retries.is_some()
    }

    /// How long to wait after `failure`, which came after `took`. Nothing if there is to be no further try.
    pub fn wait_after(&mut self, failure: &Failure, took: Duration) -> Option<Duration> {
        self.was_reached |= matches!(failure.spent, Spent::Known { usage, .. } if usage.total() > 0);
        let asked = match failure.remedy {
            Remedy::Retry { after } => after,
            Remedy::Reconnect if self.reconnects() => None,
            _ => return None,
        };
        let tried = &mut self.tried;
        tried.count = tried.count.saturating_add(failure.retried.count);
        let mut wait = asked.or(self.delay).unwrap_or_else(|| back_off(tried.count));
        // A server that keeps asking for no wait would get thousands of calls.
        if self.max_retries.is_none() && tried.count >= FEW_RETRIES {
            wait = wait.max(FIRST_BACK_OFF);
        }
        (tried.count, tried.paid) = (tried.count + 1, tried.paid + u32::from(failure.spent != Spent::Nothing));
        tried.time += took.min(LONGEST_TRY).max(failure.retried.time) + wait;
        let is_within = |count: u32, most: u32| count <= most.saturating_add(self.spare);
        let may_retry = match self.max_retries {
            Some(most) => is_within(tried.count, most),
            None if is_within(tried.count, FEW_RETRIES) => true,
            None => !self.has_fallback && is_within(tried.paid, FEW_RETRIES) && tried.time <= PATIENCE,
        };
        may_retry.then_some(wait)
    }
}

/// Doubles each time, and is spread so that parallel steps do not return together.
fn back_off(tries: u32) -> Duration {
    FIRST_BACK_OFF.saturating_mul(2u32.saturating_pow(tries)).min(LONGEST_BACK_OFF).mul_f64(0.5 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Through a run, this would take two minutes.
    #[test]
    fn a_free_outage_is_sat_out_for_about_two_minutes() {
        let (mut retries, failure) = (Retries::default(), Failure::retryable("overloaded", None));
        let waited: Duration = std::iter::from_fn(|| retries.wait_after(&failure, Duration::ZERO)).sum();
        assert!((100..=120).contains(&waited.as_secs()), "{waited:?}");
    }

    #[test]
    fn the_time_that_a_command_retried_by_itself_counts() {
        let (mut retries, mut failure) = (Retries::default(), Failure::retryable("overloaded", Some(Duration::ZERO)));
        failure.retried = crate::provider::Retried { count: 5, time: Duration::from_secs(70) };
        assert!(retries.wait_after(&failure, failure.retried.time).is_some());
        assert_eq!(retries.patience().time, Duration::from_secs(49));
        assert!(retries.wait_after(&failure, failure.retried.time).is_none());
    }
}
