//! Carries the calls of `squads` to its workers through a Temporal server.
//!
//! `squads` starts this program and talks to it in the lines of [`line`](mod@line). A call is one
//! standalone activity, so the queue, the heartbeats and the kept results are all Temporal's.
//! This program is given no model's key, and touches no workspace.

mod follow;
#[path = "../../squads-core/src/providers/remote/line.rs"]
mod line;
mod pipe;
mod serve;

use std::error::Error;
use std::process;
use std::time::Duration;

use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::IntoRequest;
use temporalio_client::{Client, ClientOptions, Connection, NamespacedClient};
use temporalio_common::protos::temporal::api::enums::v1::TaskQueueType;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeTaskQueueRequest;

use crate::line::{Order, PROTOCOL, Word};
use crate::pipe::{Orders, say};

type Result<T, E = Box<dyn Error>> = std::result::Result<T, E>;

const CONNECT_WITHIN: Duration = Duration::from_secs(30);

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let outcome = match std::env::args_os().nth(1).unwrap_or_default().to_string_lossy() {
        protocol if protocol == PROTOCOL => obey(Orders::read()).await,
        other if other.starts_with("--protocol") => Err("squads and squads-temporal are of different versions".into()),
        _ => {
            let version = env!("CARGO_PKG_VERSION");
            return println!(
                "squads-temporal {version} is started for you by `squads worker` and `squads run --temporal`"
            );
        }
    };
    if let Err(error) = &outcome {
        say(&Word::Refused { why: error.to_string() });
    }
    // Dropping the runtime would wait for calls that nobody will answer.
    process::exit(outcome.is_err().into());
}

async fn obey(mut orders: Orders) -> Result<()> {
    match orders.next().await {
        Some(Order::Check { queue }) => greet(&connect().await?, &queue).await,
        Some(Order::Send { queue, id, limit, parcel }) => {
            follow::send(&connect().await?, queue, id, limit, parcel, orders).await
        }
        Some(Order::Rejoin { id, limit }) => {
            follow::follow(&connect().await?, id, limit, orders).await;
            Ok(())
        }
        Some(Order::Serve { queue, slots }) => {
            let client = connect().await?;
            greet(&client, &queue).await?;
            serve::serve(client, queue, slots, orders).await
        }
        _ => Err("the first line does not say what to do".into()),
    }
}

/// Reaches the server that the `TEMPORAL_*` variables or Temporal's own settings file name.
async fn connect() -> Result<Client> {
    let (mut server, options) = ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())?;
    server.identity = format!("squads-{}@{}", process::id(), gethostname::gethostname().to_string_lossy());
    let address = format!(
        "{}:{}",
        server.target.host_str().unwrap_or_default(),
        server.target.port_or_known_default().unwrap_or_default()
    );
    let connection = tokio::time::timeout(CONNECT_WITHIN, Connection::connect(server)).await;
    let connection = connection.map_err(|_| format!("{address} does not answer"))?;
    Ok(Client::new(connection.map_err(|error| format!("{address}: {}", root_cause(&error)))?, options)?)
}

async fn greet(client: &Client, queue: &str) -> Result<()> {
    let request = DescribeTaskQueueRequest {
        namespace: client.namespace(),
        task_queue: Some(TaskQueue { name: queue.to_owned(), ..TaskQueue::default() }),
        task_queue_type: TaskQueueType::Activity.into(),
        ..DescribeTaskQueueRequest::default()
    };
    let described = client.clone().describe_task_queue(request.into_request()).await;
    say(&Word::Ready { workers: described.map_err(|status| status.message().to_owned())?.into_inner().pollers.len() });
    Ok(())
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
