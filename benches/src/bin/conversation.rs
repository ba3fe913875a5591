//! Prices the requests of a 200-turn tool loop, with the working limit and with none. It measures no time.

use std::fs;

use serde_json::{Value, json};
use squads_benches::timing::verdict;
use squads_core::flows::RunTarget;
use squads_core::model::Env;
use squads_core::{OpenOptions, RunOptions, RunStatus, Workspace, count_tokens};
use squads_testkit::{Answer, ModelServer, Received};
use tempfile::TempDir;

const TURNS: usize = 200;
const MODEL: &str = "gpt-4.1";
const CACHE_READ: f64 = 0.1;
const CACHE_WRITE: f64 = 1.25;
const SUMMARY_TOKENS: usize = 1_000;
const WORDS: [&str; 8] = ["order", "stock", "price", "total", "shelf", "count", "value", "label"];

/// What the server was sent in one run.
#[derive(Default)]
struct Bill {
    /// In tokens at the plain price of input.
    cost: f64,
    sent: usize,
    cached: usize,
    summaries: usize,
}

fn main() {
    println!("| Tokens in a result | Limit | Everything | squads | Ratio | Target | Cuts | Read from the cache |");
    println!("|--:|--:|--:|--:|--:|---|--:|--:|");
    for tokens in [500, 1_000, 2_000, 4_000] {
        let everything = bill(&requests(tokens, 9_000_000));
        assert_eq!(everything.summaries, 0);
        for limit in [100_000, 50_000] {
            let ours = bill(&requests(tokens, limit));
            let (ratio, share, cuts) = (everything.cost / ours.cost, ours.cached * 100 / ours.sent, ours.summaries);
            let ([theirs, cost], met) = ([&everything, &ours].map(|bill| bill.cost / 1e6), verdict(ratio >= 2.0));
            println!(
                "| {tokens} | {limit} | {theirs:.2} M | {cost:.2} M | {ratio:.1}x | 2x: {met} | {cuts} | {share}% |"
            );
        }
    }
}

/// The requests of an agent that reads a file on each turn. Results take from a quarter to seven quarters of `tokens`.
fn requests(tokens: usize, limit: usize) -> Vec<Received> {
    let (folder, mut random) = (TempDir::new().expect("there is a temporary folder"), fastrand::Rng::with_seed(7));
    let write = |path: &str, text: &str| {
        let path = folder.path().join(path);
        path.ancestors()
            .nth(1)
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, text))
            .expect("it writes");
    };
    for turn in 1..TURNS {
        // With its number and its end, a line takes 25 tokens.
        let lines = random.usize(tokens / 4..=tokens * 7 / 4) / 25;
        let line = |_| Vec::from_iter((0..22).map(|_| WORDS[random.usize(..WORDS.len())])).join(" ") + "\n";
        write(&format!("{turn}.txt"), &(0..lines).map(line).collect::<String>());
    }
    write(".agents/squads/shop/SQUAD.md", "# Shop\n");
    write(
        ".agents/squads/shop/clerk.md",
        &format!("---\nprovider: openai\nmodel: {MODEL}\n---\n{}", "Count. ".repeat(1_000)),
    );
    let limits =
        format!("max_turns: 300\ncost_ceiling: 900\ndaily_budget_usd: 900\nmodels: {{{MODEL}: {{window: 9000000}}}}");
    write(
        ".squads/config.yml",
        &format!("{limits}\nproviders: {{openai: {{api: chat}}}}\nmax_conversation_tokens: {limit}"),
    );

    let mut turns = 1..TURNS;
    let server = ModelServer::answering(move |request| match is_for_a_summary(request) {
        true => Answer::text("counted ".repeat(SUMMARY_TOKENS)),
        false => turns
            .next()
            .map_or(Answer::text("Done."), |it| Answer::call("file_read", json!({ "path": format!("{it}.txt") }))),
    });
    let env = Env::from_iter([("OPENAI_BASE_URL", &*server.url()), ("OPENAI_API_KEY", "sk-for-the-benchmark")]);
    let workspace = Workspace::open_with(folder.path(), OpenOptions { env: Some(env), ..OpenOptions::default() });
    let run = workspace.expect("it opens").start(RunTarget::new("shop/clerk", Some("Count.")), RunOptions::default());
    let ended = run.wait().expect("it starts");
    assert_eq!(ended.status, RunStatus::Done, "{:?}", ended.error);
    server.requests()
}

fn is_for_a_summary(request: &Received) -> bool {
    request.body["tools"].is_null()
}

/// What a request shares with the start of the turn before is read from the cache, and all else is written to it.
///
/// A summary is priced as a turn of the agent's own model, with nothing cached.
fn bill(requests: &[Received]) -> Bill {
    let (mut bill, mut before) = (Bill::default(), Vec::<(&Value, usize)>::new());
    for request in requests {
        let body = &request.body;
        let parts =
            Vec::from_iter(body.get("tools").into_iter().chain(body["messages"].as_array().expect("it is a chat")));
        let shared = parts.iter().zip(&before).take_while(|(part, (earlier, _))| *part == earlier).count();
        let new = Vec::from_iter(parts[shared..].iter().map(|part| (*part, tokens_in(part))));
        let [cached, written] = [&before[..shared], &new].map(|parts| parts.iter().map(|(_, it)| it).sum::<usize>());
        bill.cost += cached as f64 * CACHE_READ + written as f64 * CACHE_WRITE;
        (bill.sent, bill.cached) = (bill.sent + cached + written, bill.cached + cached);
        if is_for_a_summary(request) {
            bill.summaries += 1;
        } else {
            before.splice(shared.., new);
        }
    }
    bill
}

/// Its keys stand in for the framing.
fn tokens_in(value: &Value) -> usize {
    match value {
        Value::String(text) => count_tokens(text, MODEL),
        Value::Array(items) => items.iter().map(tokens_in).sum(),
        Value::Object(fields) => fields.values().map(|field| 1 + tokens_in(field)).sum(),
        _ => 1,
    }
}
