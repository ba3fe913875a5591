//! An orchestrator with a provider and a layer of its own: the analyst reads today's prices, and the lead its report.
//!
//! Run it with `cargo run --example orchestrator`. It needs no key and works in a temporary folder.

use std::sync::Arc;

use squads_core::async_trait;
use squads_core::flows::RunTarget;
use squads_core::provider::{Failure, Progress, Provider, Reply, Request, Update};
use squads_core::{Event, InitOptions, Layer, RunOptions, RunStatus, Workspace};

/// Stands in for a client of your model: it repeats the last line of its prompt that names a price.
struct PriceReader;

#[async_trait]
impl Provider for PriceReader {
    fn name(&self) -> &str {
        "price-reader"
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        let mut lines = request.messages.iter().flat_map(|message| message.content.lines());
        let price = lines.rfind(|line| line.contains("a seat")).unwrap_or("I saw no price.");
        progress(Update::Text(price));
        Ok(Reply::from(price))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    Workspace::init(&folder, &InitOptions::default())?;
    let workspace = Workspace::open(&folder)?;

    let mut news = "The rival's team plan now costs $12 a seat.".to_owned();
    for (agent, task) in [("research/analyst", "Scan prices"), ("product/lead", "Decide on our price")] {
        let options = RunOptions {
            model: Some("gpt-5.5".into()),
            budget: Some("$1".parse()?),
            layers: vec![Layer::new("news", news).pinned()],
            ..RunOptions::with_provider(Arc::new(PriceReader))
        };
        let run = workspace.start(RunTarget::new(agent, Some(task)), options);
        while let Some(event) = run.next_event().await {
            if let Event::StepStarted { agent, prompt_tokens, .. } = event {
                println!("{agent} reads {prompt_tokens} tokens");
            }
        }
        let result = run.finish().await?;
        if result.status != RunStatus::Done {
            return Err(format!("{agent} ended as {}: {:?}", result.status, result.error).into());
        }
        news = result.output;
    }
    println!("{news}");
    Ok(())
}
