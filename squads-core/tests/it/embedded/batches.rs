//! Many tasks in one run.

use std::fs;

use squads_core::flows::{Map, MapDetails, Row};
use squads_core::model::{Money, Usage};
use squads_core::{Error, ErrorKind, Event, RunStatus};

use super::*;
use crate::support::{events, words};

fn reviews(count: usize) -> Map {
    Map::new(HELPER, (0..count).map(|number| format!("Review <{number}>")))
}

fn number_in(sent: &str) -> usize {
    sent.rsplit_once("Review <").and_then(|(_, rest)| rest.split_once('>')?.0.parse().ok()).unwrap()
}

/// Each call costs a quarter of a cent.
fn echo() -> Arc<Model> {
    let usage = Some(Usage { input_tokens: 600, output_tokens: 100, ..Usage::default() });
    Model::new(move |sent| Ok(Reply { usage, ..number_in(sent).to_string().into() }))
}

fn rows(result: &RunResult<Option<MapDetails>>) -> &[Row] {
    &result.details.as_ref().unwrap().rows
}

#[test]
fn rows_come_in_order_with_their_values_costs_and_progress() {
    let (fixture, model) = (Fixture::bare(), echo());
    let batch = open(&fixture, [helper()]).start(reviews(40).with_output_type::<usize>(), model.options());
    let progress =
        events(&batch).filter_map(|it| if let Event::Progress { text, .. } = it { Some(text) } else { None });
    let (progress, result) = (Vec::from_iter(progress), batch.wait().unwrap());
    assert_eq!((progress.len(), progress[39].as_str()), (40, "40 of 40 finished, $0.10"));
    assert_eq!((result.status, result.cost), (RunStatus::Done, Some(Money::from_cents(10))));
    for (number, row) in rows(&result).iter().enumerate() {
        assert_eq!((&row.task, &row.value), (&format!("Review <{number}>"), &number.into()));
        assert_eq!(row.cost, Some(Money::from_micros(2_500)));
    }
    assert!(result.messages.is_empty());
}

#[test]
fn a_row_reads_the_memory_that_there_was_and_no_other_rows_notes() {
    let fixture = Fixture::new()
        .agent("shop/lead", "---\nrole: lead\n---\nYou lead.")
        .agent(HELPER, "You help.")
        .file(".agents/memory/shop/helper/facts.md", "- We never ship on Sundays.\n");
    let memory = || Vec::from_iter(fixture.files().into_iter().filter(|it| it.starts_with(fixture.path(".agents"))));
    let before = memory();
    for target in [HELPER, "shop"] {
        let model = Model::new(|_| Ok("Fine.\n\n## FACT: zebra\n\n## MEMORY\nzebra\n\n## STATUS: DONE".into()));
        let batch = Map { target: target.into(), concurrency: Some(2), ..reviews(5) };
        let options = RunOptions { model: Some("gpt-4o".into()), ..model.options() };
        let result = fixture.open().start(batch, options).wait().unwrap();
        assert_eq!(result.status, RunStatus::Done, "{result:?}");
        for sent in model.heard.lock().unwrap().iter() {
            assert_eq!(
                sent.matches("Review <").count(),
                sent.matches(&format!("Review <{}>", number_in(sent))).count()
            );
            assert!(target == "shop" || !sent.contains("zebra") && sent.contains("Sundays"), "{sent}");
        }
    }
    assert_eq!(memory(), before);
}

#[test]
fn a_row_that_cannot_be_done_fails_alone() {
    let fixture = Fixture::bare();
    let model = Model::new(|sent| match number_in(sent) {
        1 => Err(Error::failed("the content filter refused it")),
        _ => Ok("Fine.".into()),
    });
    let mut batch = reviews(5);
    (batch.tasks[2], batch.tasks[3]) = (" ".into(), words(200_000));
    let result = open(&fixture, [helper()]).start(batch, model.options()).wait().unwrap();
    let [done, failed] = [RunStatus::Done, RunStatus::Failed];
    assert_eq!(Vec::from_iter(rows(&result).iter().map(|row| row.status)), [done, failed, failed, failed, done]);
    assert_eq!((result.status, model.calls()), (failed, 3));
    assert_eq!(result.error.unwrap().message(), "3 of 5 rows failed, first row 2: the content filter refused it");
}

#[test]
fn the_cap_is_for_all_rows_and_more_money_goes_on_at_another_pace() {
    let (fixture, model) = (Fixture::bare(), echo());
    let workspace = open(&fixture, [helper()]);
    let with = |cents| RunOptions { budget: Some(Money::from_cents(cents)), ..model.named("reviews") };
    let stopped = workspace.start(Map { concurrency: Some(16), ..reviews(100) }, with(10)).wait().unwrap();
    let done = rows(&stopped).iter().filter(|row| row.status == RunStatus::Done).count();
    assert_eq!((stopped.status, rows(&stopped).len(), model.calls()), (RunStatus::Stopped, 100, done));
    assert!((30..=40).contains(&done) && stopped.cost <= Some(Money::from_cents(10)), "{done} {:?}", stopped.cost);
    assert_eq!(rows(&stopped)[99].error.as_ref().map(Error::kind), Some(ErrorKind::Budget));

    let whole = workspace.start(Map { concurrency: Some(3), ..reviews(100) }, with(100)).wait().unwrap();
    assert_eq!((whole.status, whole.cost, model.calls()), (RunStatus::Done, Some(Money::from_cents(25)), 100));
    assert!(workspace.start(reviews(101), with(100)).wait().unwrap_err().message().ends_with("in its tasks"));
}

#[test]
fn a_stop_starts_no_more_rows_and_hides_none_that_are_done() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    let fails_at = |row| {
        let no_credit = || Error::new(ErrorKind::Quota, "no credit");
        Model::new(move |sent| if number_in(sent) == row { Err(no_credit()) } else { Ok("Fine.".into()) })
    };
    let done = |concurrency, model: &Arc<Model>| {
        let batch = Map { concurrency: Some(concurrency), ..reviews(50) };
        let result = workspace.start(batch, model.named("reviews")).wait().unwrap();
        rows(&result).iter().filter(|row| row.status == RunStatus::Done).count()
    };
    let (first, second) = (fails_at(0), fails_at(0));
    let at_first = done(4, &first);
    assert!((3..20).contains(&at_first) && first.calls() == at_first + 1, "{at_first}");
    assert_eq!((done(1, &second), second.calls()), (at_first, 1));
}

#[test]
fn a_batch_cut_at_any_line_repeats_no_recorded_call() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    let whole = workspace.start(reviews(4), echo().named("reviews")).wait().unwrap();
    let path = fixture.path(whole.path.as_ref().unwrap()).join("journal.jsonl");
    let journal = fs::read_to_string(&path).unwrap();
    for (end, _) in journal.match_indices('\n') {
        fs::write(&path, &journal[..=end]).unwrap();
        let recorded = journal[..end].lines().filter(|line| line.starts_with("{\"value") && line.contains("#reply"));
        let model = echo();
        let again = workspace.start(reviews(4), model.named("reviews")).wait().unwrap();
        assert_eq!(Vec::from_iter(rows(&again).iter().map(|row| &row.output)), ["0", "1", "2", "3"]);
        assert_eq!(model.calls(), 4 - recorded.count());
    }
}

#[test]
fn a_mistake_in_the_whole_batch_is_an_error_and_leaves_no_run() {
    let (fixture, model) = (Fixture::bare(), echo());
    let workspace = open(&fixture, [helper()]);
    let refusal = |batch| workspace.start(batch, model.options()).wait().unwrap_err().to_string();
    assert!(refusal(Map { target: "shop/helpr".into(), ..reviews(9) }).contains("helpr"));
    assert!(refusal(Map { concurrency: Some(0), ..reviews(9) }).contains("from 1 to 512"));
    assert!(refusal(reviews(100_001)).contains("at most 100000 rows"));
    assert!(workspace.call(squads_core::ops::Runs::default()).unwrap().runs.is_empty());
    assert!(rows(&workspace.start(reviews(0), model.options()).wait().unwrap()).is_empty());
}

#[test]
fn rows_reserve_little_once_answers_prove_short_and_a_long_one_still_gets_its_room() {
    struct Wordy;
    #[squads_core::async_trait]
    impl Provider for Wordy {
        fn name(&self) -> &str {
            "wordy"
        }

        async fn complete(&self, request: &Request, _: &Progress<'_>) -> Result<Reply, Failure> {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            let (wanted, limit) = (if number_in(&sent(request)) == 90 { 5_000 } else { 50 }, request.max_output_tokens);
            let usage = Some(Usage { input_tokens: 100, output_tokens: limit.min(wanted) as u64, ..Usage::default() });
            Ok(Reply { usage, cut_off: limit < wanted, ..limit.to_string().into() })
        }
    }
    let fixture = Fixture::bare();
    let batch = Map { concurrency: Some(16), ..reviews(100) };
    let result = open(&fixture, [helper()]).start(batch, RunOptions::with_provider(Arc::new(Wordy))).wait().unwrap();
    let limits = Vec::from_iter(rows(&result).iter().map(|row| row.output.parse::<usize>().unwrap()));
    assert!(limits[0] > 8_000 && limits[90] > 5_000, "{limits:?}");
    assert!(limits.iter().filter(|limit| **limit == 2_048).count() > 30, "{limits:?}");
}

#[test]
fn a_batch_with_more_than_a_million_values_can_be_read_again() {
    let fixture = Fixture::bare();
    let (workspace, answer) = (open(&fixture, [helper()]), serde_json::json!(vec![0; 60_000]).to_string());
    let usage = Some(Usage { input_tokens: 600, output_tokens: 100, ..Usage::default() });
    let model = Model::new(move |_| Ok(Reply { usage, ..answer.clone().into() }));
    let batch = || Map { output_schema: Some(serde_json::json!({ "type": "array" })), ..reviews(17) };
    workspace.start(batch(), model.named("reviews")).wait().unwrap();
    let again = workspace.start(batch(), model.named("reviews")).wait().unwrap();
    assert_eq!((rows(&again)[16].value.as_array().map(Vec::len), model.calls()), (Some(60_000), 17));
}
