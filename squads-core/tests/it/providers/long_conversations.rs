//! Conversations that pass their working limit: the cut, its summary, and what they cost.

use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::flows::RunTarget;
use squads_core::ops::RunTranscript;
use squads_core::provider::{Request, Speaker};
use squads_core::providers::Scripted;
use squads_core::{Event, MessageOptions, RunOptions, RunResult, RunStatus, fit_messages};
use squads_testkit::{Answer, ModelServer, Received, Refusal};

use super::services::{AGENT, CLAUDE, SERVICES, Service, read, run, shop};
use crate::support::{Fixture, calling, events, o200k, words};

const NOTES: &str = "Shelves 1 to 9 are counted.";

/// A shop with `shelves` files of about 700 tokens.
fn stocked(fixture: Fixture, shelves: usize, settings: &str) -> Fixture {
    (1..=shelves).for_each(|n| fixture.write(&format!("{n}.txt"), format!("Shelf {n}.\n{}\nEnd {n}.", words(700))));
    fixture.file(".squads/config.yml", format!("max_conversation_tokens: 12000\n{settings}"))
}

fn is_for_a_summary(request: &Received) -> bool {
    request.mentions("Now write the notes.")
}

/// Reads 20 shelves, and then the first of them from what was cut. `summarise` answers the calls for a summary.
fn stocktaking(mut summarise: impl FnMut(&Received) -> Answer + Send + 'static) -> ModelServer {
    let mut turn = 0;
    ModelServer::answering(move |request| {
        if is_for_a_summary(request) {
            return summarise(request);
        }
        turn += 1;
        match turn {
            ..=20 => read(&format!("{turn}.txt")),
            21 => Answer::call("read_again", json!({ "number": 2 })),
            _ => Answer::text("Counted."),
        }
    })
}

fn take_stock(service: Service, server: &ModelServer) -> (RunResult, Vec<Received>, Vec<Received>) {
    let ended = run(&stocked(shop(service, server, "effort: high\nmax_retries: 0"), 20, ""), RunOptions::default());
    let (summaries, turns) = server.requests().into_iter().partition(is_for_a_summary);
    (ended, summaries, turns)
}

#[test]
fn every_service_takes_a_conversation_that_was_cut_and_summed_up() {
    for service in SERVICES {
        let (ended, summaries, turns) = take_stock(service, &stocktaking(|_| Answer::text(NOTES)));
        assert_eq!((ended.status, &*ended.output), (RunStatus::Done, "Counted."), "{service:?}: {ended:?}");
        assert!((1..=5).contains(&summaries.len()) && summaries[0].mentions("End 1."), "{service:?}");
        assert!(summaries[1..].iter().all(|later| later.mentions(NOTES)), "{service:?}");
        let [.., before, last] = &turns[..] else { unreachable!() };
        assert!(before.mentions("Serve.") && before.mentions(NOTES) && before.mentions("End 20."), "{service:?}");
        assert!(!before.mentions("End 1.") && last.mentions("End 1."), "{service:?}");
        assert_eq!(ended.steps[0].usage, ended.usage, "{service:?}");
    }
}

#[test]
fn a_limit_of_zero_is_not_set() {
    let server = stocktaking(|_| Answer::text(NOTES));
    let fixture = stocked(shop(CLAUDE, &server, ""), 20, "").file(".squads/config.yml", "max_conversation_tokens: 0");
    assert_eq!(run(&fixture, RunOptions::default()).status, RunStatus::Done);
    let requests = server.requests();
    assert!(requests.len() == 22 && requests[21].mentions("End 1.") && requests[21].mentions("End 20."));
}

#[test]
fn a_number_in_quotes_names_a_message_too() {
    let mut answers = (1..=20).map(|n| read(&format!("{n}.txt"))).chain([
        Answer::call("read_again", json!({ "number": "two" })),
        Answer::call("read_again", json!({ "number": "2", "offset": "1" })),
    ]);
    let server = ModelServer::answering(move |request| match is_for_a_summary(request) {
        true => Answer::text(NOTES),
        false => answers.next().unwrap_or_else(|| Answer::text("Counted.")),
    });
    let (_, _, turns) = take_stock(CLAUDE, &server);
    assert!(turns[21].mentions("invalid type") && !turns[21].mentions("End 1.") && turns[22].mentions("End 1."));
}

#[test]
fn the_summary_comes_from_the_cheap_tier_else_the_agents_model_else_a_list_stands_in() {
    let model = |request: &Received| request.body["model"].as_str().unwrap().to_owned();
    let (_, summaries, _) = take_stock(CLAUDE, &stocktaking(|_| Answer::text(NOTES)));
    assert!(summaries.iter().all(|request| model(request).contains("haiku") && request.body["tools"].is_null()));

    let no_such_model = Answer::raw(404, &[], r#"{"error":{"type":"not_found_error","message":"model: haiku"}}"#);
    let server = stocktaking(move |it| if model(it) == CLAUDE.2 { Answer::text(NOTES) } else { no_such_model.clone() });
    let (ended, _, turns) = take_stock(CLAUDE, &server);
    assert!(ended.status == RunStatus::Done && turns[20].mentions(NOTES), "{ended:?}");

    for failure in [Answer::text("<think>Hm.</think>"), Answer::Blocked, Refusal::Quota.into()] {
        let (ended, _, turns) = take_stock(CLAUDE, &stocktaking(move |_| failure.clone()));
        assert!(ended.notices.iter().any(|it| it.contains("a call for a summary failed")), "{ended:?}");
        assert!(ended.status == RunStatus::Done && turns[21].mentions("End 1."), "{ended:?}");
        assert!(turns[20].mentions("result of file_read") && !turns[20].mentions("End 1."));
    }
}

#[test]
fn a_cut_waits_a_turn_for_a_provider_that_is_down() {
    let mut calls = 0;
    let server = stocktaking(move |_| {
        calls += 1;
        if calls <= 2 { Refusal::Quota.into() } else { Answer::text(NOTES) }
    });
    let (_, _, turns) = take_stock(CLAUDE, &server);
    assert!(turns[1..20].iter().all(|turn| turn.mentions("End 1.") || turn.mentions(NOTES)));
}

/// Reads the shelf after the last one that it was shown, up to the 30th, so it needs no state of its own.
fn clerk(summary: String) -> Arc<Scripted> {
    let next = move |request: &Request| {
        let last = request.messages.iter().rfind(|it| it.role == Speaker::Assistant).map(|it| &it.tool_calls[0]);
        let done = last.and_then(|call| call.arguments["path"].as_str()?.strip_suffix(".txt")?.parse().ok());
        Ok(match done.unwrap_or(0) {
            _ if request.agent == "squads/summary" => summary.as_str().into(),
            30 => "Counted.".into(),
            done => calling("file_read", json!({ "path": format!("{}.txt", done + 1) })),
        })
    };
    Arc::new(Scripted::from_fn(next).priced())
}

fn offline_shop(settings: &str) -> Fixture {
    stocked(Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\n---\nYou serve."), 30, settings)
}

#[test]
fn requests_only_grow_between_large_cuts_and_a_summary_is_no_part_of_the_answer() {
    let (fixture, model) = (offline_shop(""), clerk(format!("{NOTES} {}", words(20_000))));
    let handle = fixture.open().start(RunTarget::new(AGENT, Some("Serve.")), RunOptions::with_provider(model.clone()));
    let said = events(&handle).filter_map(|it| if let Event::Text { text, .. } = it { Some(text) } else { None });
    assert_eq!(said.collect::<String>(), "Counted.");
    let transcript = fixture.open().call(RunTranscript { id: handle.wait().unwrap().id }).unwrap();
    assert_eq!(transcript.steps[0].replies.len(), 31);

    let turns = Vec::from_iter(model.requests().into_iter().filter(|request| request.agent == AGENT));
    let size = |it: &Request| o200k(&json!([it.system, it.tools, it.messages]).to_string());
    let cuts = Vec::from_iter(turns.windows(2).filter(|pair| !pair[1].messages.starts_with(&pair[0].messages)));
    assert!(cuts.len() == 2 && turns.iter().all(|turn| size(turn) <= 12_000), "{}", cuts.len());
    for pair in cuts {
        let (before, after) = (&pair[0].messages, &pair[1].messages);
        assert!(size(&pair[1]) < 5_000 && pair[0].system == pair[1].system, "{}", size(&pair[1]));
        assert!(after[0].content.starts_with(&turns[0].messages[0].content) && after[0].content.contains(NOTES));
        assert_eq!(after[1..5], before[before.len() - 4..]);
    }
}

#[test]
fn a_run_that_is_killed_anywhere_around_a_cut_sends_the_same_and_pays_for_nothing_again() {
    let (fixture, first) = (offline_shop("cost_ceiling: 50\ndaily_budget_usd: 50"), clerk(NOTES.into()));
    let whole = run(&fixture, RunOptions::with_provider(first.clone()));
    let path = format!("{}/journal.jsonl", whole.path.as_ref().unwrap());
    let journal = fixture.read(&path);
    let lines = Vec::from_iter(journal.split_inclusive('\n'));
    let near_a_cut =
        |end: &usize| lines[end - 4..end + 2].iter().any(|line| line.contains("#cut#") || line.contains("-cut-"));
    let ends = Vec::from_iter((10..lines.len() - 3).filter(near_a_cut).chain([lines.len() - 3]));
    assert!(ends.len() > 12);
    for end in ends {
        fixture.write(&path, lines[..end].concat());
        let values = lines[..end].iter().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let paid = values.filter(|record| record["value"]["value"]["tool_calls"].is_array()).count();
        let model = clerk(NOTES.into());
        let resumed = fixture.open().resume(&whole.id, RunOptions::with_provider(model.clone())).wait().unwrap();
        let sent = |it: &Request| (it.system.clone(), it.tools.clone(), it.messages.clone());
        assert!(model.requests().iter().map(sent).eq(first.requests()[paid..].iter().map(sent)), "line {end}");
        assert_eq!((resumed.status, resumed.steps[0].cost), (RunStatus::Done, whole.steps[0].cost), "line {end}");
    }
}

#[test]
fn with_no_money_for_a_summary_the_run_stops_and_writes_it_when_resumed() {
    let server = stocktaking(|_| Answer::text(NOTES));
    let dear = "models: {dear: {input: 9000, output: 9000, window: 200000}}\nproviders: {anthropic: {cheap: dear}}";
    let fixture = stocked(shop(CLAUDE, &server, ""), 20, dear);
    let stopped = run(&fixture, RunOptions::default());
    assert!(stopped.status == RunStatus::Stopped && !server.requests().iter().any(is_for_a_summary), "{stopped:?}");
    let resumed = stocked(fixture, 0, "").open().resume(&stopped.id, RunOptions::default()).wait().unwrap();
    assert!(resumed.status == RunStatus::Done && server.requests().pop().unwrap().mentions(NOTES), "{resumed:?}");
}

#[test]
fn a_prompt_that_is_longer_than_the_limit_is_kept_and_does_not_bring_a_cut_on_every_turn() {
    let (fixture, model) = (offline_shop("").file(".agents/SYSTEM.md", words(15_000)), clerk(NOTES.into()));
    assert_eq!(run(&fixture, RunOptions::with_provider(model.clone())).status, RunStatus::Done);
    let (turns, summaries): (Vec<_>, Vec<_>) = model.requests().into_iter().partition(|it| it.agent == AGENT);
    assert!((3..=7).contains(&summaries.len()) && turns.iter().all(|turn| turn.system == turns[0].system));
}

#[test]
fn every_service_takes_its_own_signed_turns_back_from_fit_messages() {
    for service in SERVICES {
        let server = ModelServer::start((1..=8).map(|n| read(&format!("{n}.txt"))).chain([Answer::text("Counted.")]));
        let fixture = stocked(shop(service, &server, "effort: high"), 8, "").file(".squads/config.yml", "");
        run(&fixture, RunOptions::default());
        let mut request = server.requests().pop().unwrap();
        let Some(key) = ["messages", "input"].into_iter().find(|key| request.body[key].is_array()) else { continue };
        let options = MessageOptions { system: request.body.get("system").cloned(), ..MessageOptions::default() };
        let chat = fit_messages(request.body[key].as_array().unwrap().clone(), 4_000, service.2, &options).unwrap();
        request.body[key] = chat.messages.into();
        assert!(request.mentions("End 8.") && !request.mentions("End 2."), "{service:?}");
        assert_eq!(request.violation(), None, "{service:?}");
    }
}
