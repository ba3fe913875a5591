//! One agent's run: its memory, retries, money, journal and ways to fail.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use squads_core::flows::{Flow, Outcome, Run, Step};
use squads_core::model::{Money, Usage};
use squads_core::provider::{Billing, Failure, Progress, Provider, Reply, Request, Spent, Update};
use squads_core::providers::Scripted;
use squads_core::{CompileOptions, Error, ErrorKind, Event, Result, RunOptions, RunResult, RunStatus, ops};

use crate::support::{Fixture, words};

const AGENT: &str = "team/worker";
const STATE: &str = ".agents/memory/team/worker/state.md";

fn worker() -> Fixture {
    Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\ntools: []\n---\nYou sort the mail.")
}

fn options(model: &Arc<Scripted>) -> RunOptions {
    RunOptions::with_provider(model.clone())
}

fn run(fixture: &Fixture, options: RunOptions) -> RunResult {
    futures::executor::block_on(fixture.open().run(AGENT, Some("Sort it."), options)).unwrap()
}

/// Three steps, each asked about the answer before it.
#[derive(Serialize, Deserialize, JsonSchema)]
struct Relay;

impl Flow for Relay {
    const NAME: &'static str = "relay";
    type Output = ();

    fn target(&self) -> String {
        AGENT.into()
    }

    async fn play(&self, run: &Run) -> Result<Outcome> {
        let mut said = run.effect("start", String::new(), async || Ok(fastrand::u64(..).to_string())).await?;
        for leg in ["one", "two", "three"] {
            said += &run.step(Step::new(leg, AGENT, &said)).await?.text;
        }
        Ok(Outcome::done(said))
    }
}

/// Streams its text a character at a time, and then answers or hangs.
struct Trickle(&'static str, bool);

#[async_trait]
impl Provider for Trickle {
    fn name(&self) -> &str {
        "trickle"
    }

    async fn complete(&self, _: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        self.0.split_inclusive(|_| true).for_each(|piece| progress(Update::Text(piece)));
        if self.1 { Ok(self.0.into()) } else { std::future::pending().await }
    }
}

#[test]
fn the_model_gets_the_compiled_prompt_and_the_next_run_gets_what_it_learned() {
    let (fixture, model) =
        (worker(), Arc::new(Scripted::always("Sorted.\n\n## MEMORY\nInvoices go in tray 3.\n\n## STATUS: DONE")));
    let task = || CompileOptions { task: Some("Sort it.".into()), ..CompileOptions::default() };
    let expected = fixture.open().compile(AGENT, task()).unwrap();
    let first = run(&fixture, options(&model));
    let request = &model.requests()[0];
    assert_eq!(request.system.clone() + &request.messages[0].content, expected.text);
    assert_eq!(first.status, RunStatus::Done);
    assert_eq!(fixture.read(&format!("{}/001-team-worker.prompt.md", first.path.unwrap())), expected.text);

    let since = fixture.open().diff(AGENT, task()).unwrap();
    assert!(since.changes.diff.contains("+Invoices go in tray 3.") && !fixture.read(STATE).contains("STATUS"));
    assert_eq!(since.changes.layers.iter().map(|layer| layer.name.as_str()).collect::<Vec<_>>(), ["state"]);
    run(&fixture, options(&model));
    assert!(model.requests()[1].messages[0].content.contains("Invoices go in tray 3."));
}

#[test]
fn plain_text_is_remembered_unless_the_caller_says_not_to() {
    let (fixture, model) = (worker(), Arc::new(Scripted::always("Tray 3 is full.")));
    run(&fixture, RunOptions { remember: Some(false), ..options(&model) });
    run(&fixture, RunOptions { rehearse: true, ..RunOptions::default() });
    assert!(!fixture.path(".agents/memory").exists());
    run(&fixture, options(&model));
    assert!(fixture.read(STATE).contains("Tray 3 is full."));
}

#[test]
fn an_empty_or_cut_off_answer_is_a_failure_that_is_paid_for_and_not_remembered() {
    for reply in [Reply::from(" \n"), Reply { cut_off: true, ..Reply::from("Half a sen") }] {
        let fixture = worker();
        let result = run(&fixture, options(&Arc::new(Scripted::always(reply).priced())));
        assert_eq!((result.status, result.output.as_str()), (RunStatus::Failed, ""));
        assert!(result.cost > Some(Money::ZERO) && !fixture.path(STATE).exists());
    }
}

#[test]
fn a_passing_failure_is_tried_again_a_bounded_number_of_times() {
    let busy = || Failure::retryable("busy", Some(Duration::from_millis(1)));
    let model = Arc::new(Scripted::always("Sorted.").then_fail(AGENT, busy()).then_fail(AGENT, busy()));
    assert_eq!((run(&worker(), options(&model)).status, model.requests().len()), (RunStatus::Done, 3));
    let model = Arc::new(Scripted::from_fn(move |_| Err(busy().having_spent(Spent::Unknown))));
    assert_eq!((run(&worker(), options(&model)).status, model.requests().len()), (RunStatus::Stopped, 3));
    let model = Arc::new(Scripted::from_fn(move |_| Err(busy())));
    let patient = Fixture::new().agent(AGENT, "---\nmax_retries: 4\n---\nYou sort the mail.");
    assert_eq!((run(&patient, options(&model)).status, model.requests().len()), (RunStatus::Stopped, 5));
    let model = Arc::new(Scripted::from_fn(|_| Err(Failure::retryable("later", Some(Duration::from_secs(7_200))))));
    assert_eq!((run(&worker(), options(&model)).status, model.requests().len()), (RunStatus::Stopped, 1));
}

#[test]
fn a_prompt_that_is_too_long_is_refitted_once_to_the_window_that_the_server_names() {
    let fixture = worker().file(STATE, words(30_000));
    let too_long = || Failure::too_long("too long", Some(4_096));
    let model = Arc::new(Scripted::always("Sorted.").then_fail(AGENT, too_long()));
    let result = run(&fixture, options(&model));
    assert_eq!(result.status, RunStatus::Done);
    assert!(result.steps[0].prompt_tokens + model.requests()[1].max_output_tokens <= 4_096);
    let model = Arc::new(Scripted::from_fn(move |_| Err(too_long())));
    assert_eq!((run(&fixture, options(&model)).status, model.requests().len()), (RunStatus::Failed, 2));
}

#[test]
fn the_output_limit_is_lowered_to_fit_the_budget_and_below_that_no_call_starts() {
    let usage = Usage { input_tokens: 1_000, cache_read_tokens: 1_000, output_tokens: 100, ..Usage::default() };
    let model = Arc::new(Scripted::always(Reply { usage: Some(usage), ..Reply::from("Sorted.") }).priced());
    let with_cents = |cents| run(&worker(), RunOptions { budget: Some(Money::from_cents(cents)), ..options(&model) });
    // gpt-4o costs $2.50 a million tokens in, half of that from the cache, and $10 out.
    assert_eq!(with_cents(3).cost, Some(Money::from_micros(2_500 + 1_250 + 1_000)));
    assert!((2_800..3_000).contains(&model.requests()[0].max_output_tokens));
    for cents in [0, 1] {
        let stopped = with_cents(cents);
        assert_eq!((stopped.status, stopped.error.unwrap().kind()), (RunStatus::Stopped, ErrorKind::Budget));
    }
    assert_eq!(model.requests().len(), 1);
}

/// A vendor's command that reports more and more use, and never ends by itself.
#[derive(Default)]
struct Spendthrift(std::sync::Mutex<(Option<Money>, u64)>);

#[async_trait]
impl Provider for Spendthrift {
    fn name(&self) -> &str {
        "spendthrift"
    }

    fn billing(&self) -> Billing {
        Billing::Session
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        for calls in 1..100 {
            *self.0.lock().unwrap() = (request.session.allowance, calls);
            progress(Update::Used(Usage { output_tokens: calls * 12_000, ..Usage::default() }));
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok("Spent.".into())
    }
}

#[test]
fn a_session_is_told_its_allowance_and_is_stopped_by_the_report_that_passes_it() {
    let session = Arc::new(Spendthrift::default());
    let options = RunOptions { budget: Some(Money::from_cents(100)), ..RunOptions::with_provider(session.clone()) };
    let result = run(&worker(), options);
    // Each report adds 12 cents, so the fifth passes half of the budget.
    let (allowance, reports) = *session.0.lock().unwrap();
    assert!(allowance == Some(Money::from_cents(50)) && (5..=6).contains(&reports), "{allowance:?}, {reports}");
    assert_eq!((result.status, result.cost), (RunStatus::Stopped, Some(Money::from_cents(12 * reports))));
}

#[test]
fn a_dry_run_counts_any_command_as_a_session() {
    let fixture = worker().file(".squads/config.yml", "providers: {mine: {command: cat}}");
    let worst = ["mine", "codex-cli", "openai-api"].map(|name| {
        let options = RunOptions { provider: Some(name.into()), dry_run: true, ..RunOptions::default() };
        run(&fixture, options).steps[0].worst_case.unwrap()
    });
    assert!(worst[0] == worst[1] && worst[1] > worst[2], "{worst:?}");
}

#[test]
fn a_model_with_no_known_price_is_never_called_free() {
    let model = Arc::new(Scripted::always("Sorted.").priced());
    assert_eq!(run(&worker(), RunOptions { model: Some("homemade-7b".into()), ..options(&model) }).cost, None);
}

#[test]
fn a_call_that_hangs_times_out_and_counts_at_its_worst_case() {
    let options =
        RunOptions { timeout_seconds: Some(0.05), ..RunOptions::with_provider(Arc::new(Trickle("Sor", false))) };
    let result = run(&worker(), options);
    assert_eq!((result.status, result.cost), (RunStatus::Failed, result.steps[0].worst_case));
}

#[tokio::test]
async fn a_cancelled_run_says_so_and_another_process_can_ask_for_it() {
    let fixture = worker();
    let workspace = fixture.open();
    for by_id in [false, true] {
        let run = workspace.start(Relay, RunOptions::with_provider(Arc::new(Trickle("Sor", false))));
        while !matches!(run.next_event().await.unwrap(), Event::Text { .. }) {}
        let listed = fixture.open().call(ops::Runs::default()).unwrap().runs.remove(0);
        assert_eq!(listed.status, RunStatus::Running);
        assert!(workspace.resume_own::<Relay>(&listed.id, RunOptions::default()).finish().await.is_err());
        if by_id {
            assert!(fixture.open().call(ops::Stop { id: listed.id }).unwrap().was_running)
        } else {
            run.cancel()
        }
        let result = run.finish().await.unwrap();
        assert_eq!(result.status, RunStatus::Cancelled);
        assert!(result.cost > Some(Money::ZERO), "a call that was cut short may have been paid for");
    }
}

#[tokio::test]
async fn a_key_that_the_model_repeats_reaches_no_event_and_no_file() {
    let fixture = worker().var("OPENAI_API_KEY", "sk-planted-0123456789");
    let options = RunOptions::with_provider(Arc::new(Trickle("It is sk-planted-0123456789, not sk-p", true)));
    let run = fixture.open().start_json(
        "run",
        serde_json::json!({ "target": AGENT, "task": "Use sk-planted-0123456789" }),
        options,
    );
    let mut streamed = String::new();
    while let Some(event) = run.next_event().await {
        assert!(!serde_json::to_string(&event).unwrap().contains("sk-planted"));
        if let Event::Text { text, .. } = event {
            streamed += &text;
        }
    }
    assert_eq!(streamed, ["It is [redacted], not sk-p"; 3].join("\n\n"));
    assert_eq!(run.wait().unwrap().status, RunStatus::Failed);
    for file in fixture.files() {
        assert!(!String::from_utf8_lossy(&fs::read(&file).unwrap()).contains("sk-planted"), "{}", file.display());
    }
}

#[test]
fn a_journal_cut_at_any_byte_resumes_to_the_same_result_and_repeats_no_recorded_call() {
    let fixture = worker();
    let workspace = fixture.open();
    let whole = workspace.start(Relay, options(&Arc::new(Scripted::always("+")))).wait().unwrap();
    let path = fixture.path(whole.path.unwrap()).join("journal.jsonl");
    let journal = fs::read_to_string(&path).unwrap();
    let ends: Vec<usize> = journal.match_indices('\n').map(|(at, _)| at + 1).collect();
    for kept in ends[1..].iter().flat_map(|end| [*end, (end + 9).min(journal.len())]) {
        fs::write(&path, &journal[..kept]).unwrap();
        let recorded = journal[..kept]
            .split_inclusive('\n')
            .filter(|line| line.starts_with("{\"value") && line.contains("#reply"));
        let model = Arc::new(Scripted::always("+"));
        let resumed = workspace.resume_own::<Relay>(&whole.id, options(&model)).wait().unwrap();
        assert_eq!((resumed.status, &resumed.output, resumed.steps.len()), (RunStatus::Done, &whole.output, 3));
        assert_eq!(model.requests().len(), 3 - recorded.count());
    }
}

#[test]
fn a_run_that_a_quota_stopped_goes_on_where_it_was() {
    let fixture = worker();
    let model =
        Arc::new(Scripted::always("c").then(AGENT, "a").then_fail(AGENT, Error::new(ErrorKind::Quota, "no credit")));
    let stopped = fixture.open().start(Relay, options(&model)).wait().unwrap();
    assert_eq!((stopped.status, stopped.steps.len()), (RunStatus::Stopped, 1));
    assert!(fixture.open().resume_own::<Relay>(&stopped.id, options(&model)).wait().unwrap().output.ends_with("acc"));
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_garbled_or_newer_journal_is_refused_with_its_line() {
    let fixture = worker();
    let result = run(&fixture, options(&Arc::new(Scripted::always("Sorted."))));
    let path = format!("{}/journal.jsonl", result.path.unwrap());
    let journal = fixture.read(&path);
    let resume = || fixture.open().resume(&result.id, RunOptions::default()).wait().unwrap_err();
    fixture.write(&path, journal.replacen("{\"prompt\"", "\0\0", 1));
    assert_eq!((resume().kind(), resume().line()), (ErrorKind::File, Some(2)));
    fixture.write(&path, journal.replacen("\"version\":2", "\"version\":3", 1));
    assert_eq!(resume().hint(), Some("upgrade squads"));
}

#[test]
fn a_mistake_is_an_error_and_leaves_no_run() {
    let fixture = worker();
    let error =
        futures::executor::block_on(fixture.open().run("team/wroker", None, RunOptions::default())).unwrap_err();
    assert_eq!(error.hint(), Some("did you mean `team/worker`?"));
    let error = futures::executor::block_on(fixture.open().run(AGENT, None, RunOptions::default())).unwrap_err();
    assert!(error.kind() == ErrorKind::Auth && error.hint().unwrap().contains("OPENAI_API_KEY"));
    assert!(fixture.open().call(ops::Runs::default()).unwrap().runs.is_empty());
}
