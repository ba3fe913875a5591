//! Tells the team's chat how a run ended, or after a cycle what is new in the inbox.

use crate::error::Result;
use crate::journal::{RunResult, RunStatus};
use crate::ops::inbox::News;
use crate::providers::webhook;
use crate::store::Store;

/// A run that only looked and found nothing to do is no news, and neither is one that a person ended.
pub async fn announce(store: &Store, result: &RunResult) -> Result<()> {
    if result.flow == "cycle" && !result.rehearsal && result.status != RunStatus::Cancelled {
        return announce_inbox(store).await;
    }
    let is_idle = result.steps.is_empty() && result.status != RunStatus::Waiting;
    if store.settings.webhook.is_none() || is_idle || result.rehearsal {
        return Ok(());
    }
    let news = match result.status {
        RunStatus::Done => "has finished",
        RunStatus::Blocked => "is blocked",
        RunStatus::Waiting => "needs approval",
        RunStatus::Failed => "has failed",
        RunStatus::Stopped | RunStatus::Interrupted => "has stopped",
        RunStatus::Cancelled | RunStatus::Running => return Ok(()),
    };
    let more = result.error.as_ref().map_or(result.output.clone(), ToString::to_string);
    // What is said under a key is not the team's to read, and could not be erased there.
    let more = if result.memory.is_some() { "" } else { &more };
    webhook::post(store, &format!("{} {news} (run {})\n{more}", result.target, result.id)).await
}

/// A post that fails is tried again after the next cycle.
pub async fn announce_inbox(store: &Store) -> Result<()> {
    if store.settings.webhook.is_none() || store.is_copy() {
        return Ok(());
    }
    let Some(news) = News::of(store, webhook::LONGEST)? else { return Ok(()) };
    webhook::post(store, &news.text).await?;
    news.mark_posted(store)
}
