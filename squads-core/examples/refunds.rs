//! A tool and a flow of a program's own: an agent looks an order up, a child flow reviews its proposal under a budget
//! of its own, a person approves, and the money is paid once.
//!
//! Run it with `cargo run --example refunds`. It needs no key. It starts the run in a second process, kills that
//! half-way, and then resumes the run.

use std::error::Error;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, fs};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use squads_core::flow::{ApprovalRequest, ChildOptions, Flow, Outcome, Run, Step};
use squads_core::ops::{Approvals, Approve};
use squads_core::provider::{Reply, Speaker, ToolCall};
use squads_core::providers::Scripted;
use squads_core::store::files;
use squads_core::tool::{Access, Tool, ToolContext, ToolError, Tools};
use squads_core::{Event, InitOptions, RunOptions, RunStatus, Workspace};

const CLERK: &str = "research/analyst";
const REVIEWER: &str = "product/lead";

/// Gives what was paid for an order, in cents.
#[derive(Deserialize, JsonSchema)]
struct OrderQuery {
    /// The order's number.
    order: u32,
}

struct Orders;

impl Tool for Orders {
    type Args = OrderQuery;
    type Output = u32;

    fn name(&self) -> &str {
        "order_total"
    }

    fn access(&self) -> Access {
        Access::Reads
    }

    async fn call(&self, OrderQuery { order }: OrderQuery, _: &ToolContext) -> Result<u32, ToolError> {
        if order == 1042 { Ok(1999) } else { Err(ToolError::new(format!("there is no order {order}"))) }
    }
}

/// Says whether a proposal keeps to the rules.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Review {
    proposal: String,
}

impl Flow for Review {
    const NAME: &'static str = "review";
    type Output = bool;

    async fn play(&self, run: &Run) -> squads_core::Result<Outcome<bool>> {
        let task = format!("Answer yes or no: does this keep to our rules?\n\n{}", self.proposal);
        let answer = run.step(Step::new("judge", REVIEWER, task)).await?;
        Ok(Outcome::done(&answer.text).with(answer.text.to_lowercase().starts_with("yes")))
    }
}

/// Refunds an order.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Refund {
    order: u32,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
struct Refunded {
    is_paid: bool,
}

impl Flow for Refund {
    const NAME: &'static str = "refund";
    type Output = Refunded;

    async fn play(&self, run: &Run) -> squads_core::Result<Outcome<Refunded>> {
        let task = format!("Propose a refund for order {}.", self.order);
        let proposal = run.step(Step::new("propose", CLERK, task)).await?.text;

        let options = ChildOptions { budget: Some("$0.25".parse()?), ..ChildOptions::default() };
        if !run.child_with("review", Review { proposal: proposal.clone() }, options).await?.into_details()? {
            return Ok(Outcome::done("The review said no.").with(Refunded { is_paid: false }));
        }

        let (agent, action) = (CLERK.to_owned(), format!("refund order {}", self.order));
        run.approval("consent", ApprovalRequest { agent, action, text: Some(proposal.clone()), ..Default::default() })
            .await?;

        // Named after the order, so that a repeat after a crash pays nothing more.
        let receipt = run.store().root().join(format!("refunds/{}.txt", self.order));
        let is_paid = run.effect("pay", false, async || files::write(&receipt, &proposal).map(|()| true)).await?;
        Ok(Outcome::done(proposal).with(Refunded { is_paid }))
    }
}

/// Stands in for a model. The first process gets no review, so that it is killed in the middle of that call.
fn model(is_first_process: bool) -> Arc<Scripted> {
    Arc::new(Scripted::from_fn(move |request| match request.messages.last() {
        _ if request.agent == REVIEWER && is_first_process => loop {
            std::thread::park();
        },
        _ if request.agent == REVIEWER => Ok("Yes.".into()),
        Some(result) if result.role == Speaker::Tool => Ok(format!("Refund {} cents.", result.content).into()),
        _ => {
            let call = ToolCall { id: "1".into(), name: "order_total".into(), arguments: json!({ "order": 1042 }) };
            Ok(Reply { tool_calls: vec![call], ..Reply::default() })
        }
    }))
}

fn options(model: &Arc<Scripted>) -> RunOptions {
    RunOptions { tools: Tools::new().with(Orders), ..RunOptions::with_provider(model.clone()) }
}

/// Prints the run's id once the review has begun.
fn first_process(folder: &str) -> Result<(), Box<dyn Error>> {
    let run = Workspace::open(folder)?.start(Refund { order: 1042 }, options(&model(true)));
    let mut id = String::new();
    while let Some(event) = futures::executor::block_on(run.next_event()) {
        match event {
            Event::RunStarted { id: started, .. } => id = started,
            Event::ToolFinished { name, arguments, result, .. } => eprintln!("{name}({arguments}) gave {result}"),
            Event::StepStarted { agent, .. } if agent == REVIEWER => println!("{id}"),
            _ => {}
        }
    }
    Err(format!("it ended before it was killed: {:?}", run.wait()?.error).into())
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(folder) = env::args().nth(1) {
        return first_process(&folder);
    }
    let folder = tempfile::tempdir()?;
    Workspace::init(&folder, &InitOptions::default())?;

    let mut first = Command::new(env::current_exe()?).arg(folder.path()).stdout(Stdio::piped()).spawn()?;
    let id = first.stdout.take().and_then(|output| BufReader::new(output).lines().next());
    first.kill().and_then(|()| first.wait())?;
    let id = id.ok_or("the first process gave no id")??;
    println!("killed the run {id} during its review");

    let (workspace, model) = (Workspace::open(&folder)?, model(false));
    let resumed = workspace.resume_own::<Refund>(&id, options(&model)).wait()?;
    assert_eq!(resumed.status, RunStatus::Waiting);
    for asked in workspace.call(Approvals {})?.approvals {
        println!("approving that {} may {}", asked.agent, asked.action);
        workspace.call(Approve { id: asked.id, seen: None })?;
    }

    let result = workspace.resume_own::<Refund>(&id, options(&model)).wait()?;
    assert!(result.details.is_some_and(|refunded| refunded.is_paid));
    assert_eq!(model.requests().len(), 1, "only the review that was cut short is asked for again");
    println!("paid: {}", fs::read_to_string(folder.path().join("refunds/1042.txt"))?);
    Ok(())
}
