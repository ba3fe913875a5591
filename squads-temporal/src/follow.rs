//! The coordinator's side: starts one call, or finds it again, and follows it to its end.
//!
//! Temporal makes one attempt only. The next is a new call, for which squads first reserves money.

use std::time::Duration;

use serde_json::Value;
use temporalio_client::errors::{ActivityResultError, StartActivityError};
use temporalio_client::tonic::Code;
use temporalio_client::{
    ActivityCancelOptions, ActivityDescribeOptions, ActivityIdReusePolicy, ActivityStartOptions, Client, RetryPolicy,
};
use temporalio_common::error::{IncomingError, TimeoutType};
use tokio::time::{sleep, timeout};

use crate::Result;
use crate::line::{Loss, Order, Word};
use crate::pipe::{Orders, say};
use crate::serve::{BEAT, Call, Calls};

/// A worker that is silent for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(20);
const CANCEL_WITHIN: Duration = Duration::from_secs(10);

pub async fn send(
    client: &Client,
    queue: String,
    id: String,
    limit: Duration,
    parcel: Value,
    orders: Orders,
) -> Result<()> {
    let options = ActivityStartOptions::with_start_to_close_timeout(queue, &id, limit)
        .schedule_to_start_timeout(limit)
        .heartbeat_timeout(SILENCE)
        .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
        .id_reuse_policy(ActivityIdReusePolicy::RejectDuplicate)
        .build();
    match client.start_activity(Calls::call, parcel, options).await {
        Err(StartActivityError::Rpc(status)) if !is_outage(status.code()) => return Err(status.message().into()),
        // It may have been started although the answer was lost, and following it will tell.
        Ok(_) | Err(StartActivityError::AlreadyStarted { .. } | StartActivityError::Rpc(_)) => {}
        Err(error) => return Err(error.into()),
    }
    follow(client, id, limit, orders).await;
    Ok(())
}

pub async fn follow(client: &Client, id: String, limit: Duration, mut orders: Orders) {
    let call = client.get_activity_handle(Calls::call, id, None);
    let longest = limit.saturating_mul(2).saturating_add(SILENCE);
    tokio::select! {
        biased;
        order = orders.next() => if let Some(Order::Cancel) = order {
            timeout(CANCEL_WITHIN, call.cancel(ActivityCancelOptions::default())).await.ok();
        },
        word = timeout(longest, last_word(&call)) => say(&word.unwrap_or_else(|_| {
            Word::Lost { how: Loss::Interrupted { why: "the server is out of reach".into(), may_have_run: true } }
        })),
        () = pass_on_news(&call) => {}
    }
}

async fn last_word(call: &Call) -> Word {
    let why = loop {
        match call.result().await {
            Ok(parcel) => return Word::Done { parcel },
            // The call goes on without us, so it is still worth waiting for.
            Err(ActivityResultError::Rpc(status)) if is_outage(status.code()) => sleep(BEAT).await,
            Err(ActivityResultError::ActivityFailed(IncomingError::Timeout(late))) => match late.timeout_type() {
                TimeoutType::ScheduleToStart => return Word::Lost { how: Loss::Unclaimed },
                TimeoutType::Heartbeat => break "its worker fell silent".to_owned(),
                _ => return Word::Lost { how: Loss::TimedOut },
            },
            Err(ActivityResultError::ActivityFailed(error)) => break error.failure().message.clone(),
            Err(ActivityResultError::Cancelled { .. }) => break "it was cancelled".to_owned(),
            Err(ActivityResultError::NotFound(_)) => break "the server has no record of it".to_owned(),
            Err(error) => break error.to_string(),
        }
    };
    let described = call.describe(ActivityDescribeOptions::default()).await;
    let never_ran = described.is_ok_and(|call| call.last_started_time().is_none());
    Word::Lost { how: Loss::Interrupted { why, may_have_run: !never_ran } }
}

async fn pass_on_news(call: &Call) {
    loop {
        sleep(BEAT).await;
        let options = ActivityDescribeOptions::builder().include_heartbeat_details(true).build();
        if let Ok(described) = call.describe(options).await
            && let Ok(Some(news)) = described.heartbeat_details::<Value>().await
        {
            say(&Word::News { news });
        }
    }
}

fn is_outage(code: Code) -> bool {
    matches!(code, Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled | Code::Unknown | Code::Internal)
}
