//! A conversation over many steps: earlier messages go back unchanged, and what is new goes in the newest.

use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::flows::Chat;
use squads_core::provider::{Request, Speaker};
use squads_core::providers::Scripted;
use squads_core::{Event, RunHandle, RunOptions, RunResult, RunStatus};
use squads_testkit::{Answer, ModelServer};

use super::services::{AGENT, SERVICES, read, shop};
use crate::support::{Fixture, calling, events, o200k, words};

const FACTS: &str = ".agents/memory/shop/clerk/facts.md";

/// Answers each question with what `person` says on that turn. Without words, the chat ends.
fn talk(run: RunHandle, mut person: impl FnMut(usize) -> Option<String>) -> RunResult {
    for event in events(&run) {
        if let Event::Question { key, .. } = event {
            run.reply(&key, person(key.trim_start_matches("person-").parse().unwrap())).unwrap();
        }
    }
    run.wait().unwrap()
}

fn chat(fixture: &Fixture, options: RunOptions, person: impl FnMut(usize) -> Option<String>) -> RunResult {
    talk(
        fixture.open().start(Chat { agent: AGENT.into() }, RunOptions { interactive: true, ..options }).untyped(),
        person,
    )
}

/// A clerk with a long log, whose oldest entries are about pears.
fn clerk() -> Fixture {
    let entries = (1..=400).map(|n| {
        format!("## 2026-{:02}-{:02}\n\n- Order {n} was shipped. {}\n\n", 2 + n / 40, 1 + n % 40 / 2, words(20))
    });
    let oldest = "## 2026-01-04: Pears bruise\n\n## 2026-01-05\n\n- The pears come from Lindau.\n\n";
    let log = oldest.to_owned() + &entries.collect::<String>();
    let fixture = Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\n---\nYou serve.");
    fixture.file(".agents/memory/shop/clerk/state.md", log).file(FACTS, "- We close at six.\n- The till is blue.\n")
}

fn extends(later: &Request, earlier: &Request) -> bool {
    later.system == earlier.system && later.tools == earlier.tools && later.messages.starts_with(&earlier.messages)
}

#[test]
fn what_is_newly_recalled_or_changed_goes_in_the_newest_message_once() {
    let (fixture, model) = (clerk(), Arc::new(Scripted::always("Yes.").then(AGENT, calling("file_list", json!({})))));
    chat(&fixture, RunOptions::with_provider(model.clone()), |turn| {
        match turn {
            4 => fixture.write(FACTS, "- We close at eight.\n- The till is blue.\n"),
            5 => fixture.write(FACTS, "- We close at six.\n- The till is blue.\n"),
            _ => {}
        }
        ["Hello.", "Who grows our pears?", "Who grows our pears?", "Hello.", "Hello."]
            .get(turn - 1)
            .map(|it| (*it).into())
    });
    let requests = model.requests();
    assert!(requests.len() == 6 && requests.windows(2).all(|pair| extends(&pair[1], &pair[0])));
    let newest = Vec::from_iter(requests[2..].iter().map(|request| &*request.messages.last().unwrap().content));
    assert!(!requests[0].messages[0].content.contains("Lindau") && requests[0].messages[0].content.contains("blue"));
    assert!(
        newest[0].contains("## 2026-01-04: Pears bruise\n\n## 2026-01-05\n\n- The pears come from Lindau.")
            && !newest[0].contains("blue"),
        "{}",
        newest[0]
    );
    assert!(newest[0].ends_with("</context-update>\n\nWho grows our pears?") && !newest[0].contains("no longer"));
    assert_eq!(newest[1], "Who grows our pears?");
    for (update, now, before) in [(newest[2], "eight", "six"), (newest[3], "six", "eight")] {
        let (added, removed) = update.split_once("These no longer hold").unwrap();
        assert!(
            added.contains(now) && removed.contains(before) && !update.contains("blue") && !update.contains("Order"),
            "{update}"
        );
    }
}

#[test]
fn a_later_turn_recalls_little_and_a_marker_in_a_chat_keeps_a_fact() {
    let (fixture, model) = (clerk(), Arc::new(Scripted::always("Yes.\n\n## FACT: Dana likes pears.")));
    let person = |turn: usize| ["Hello.", "Was order 7 shipped in March?"].get(turn - 1).map(|it| (*it).into());
    chat(&fixture, RunOptions::with_provider(model.clone()), person);
    let newest = model.requests().pop().unwrap().messages.pop().unwrap().content;
    assert!(newest.contains("Order 7 was") && newest.contains("Dana likes pears. (your own note"), "{newest}");
    assert!(o200k(&newest) < 1_100, "{}", o200k(&newest));
}

#[test]
fn a_long_chat_is_summed_up_once_for_each_cut_and_a_resumed_one_goes_on_in_the_same_words() {
    let fixture = clerk().file(".squads/config.yml", "max_conversation_tokens: 12000");
    let person = |turn| (turn <= 30).then(|| format!("Remark {turn}. {}", words(500)));
    let model = || Arc::new(Scripted::always("Yes.").then("squads/summary", "They spoke of pears."));
    let first = model();
    let whole = chat(&fixture, RunOptions::with_provider(first.clone()), person);
    let (turns, summaries): (Vec<_>, Vec<_>) = first.requests().into_iter().partition(|it| it.agent == AGENT);
    let cuts = turns.windows(2).filter(|pair| !extends(&pair[1], &pair[0])).count();
    assert!((2..=5).contains(&cuts) && cuts == summaries.len(), "{cuts} {}", summaries.len());
    assert!(
        turns.iter().all(|turn| turn.messages[1].role == Speaker::User && turn.messages[0].content.contains("blue"))
    );
    let tells = |request: &Request| request.messages[0].content.contains("<context-update>");
    assert!(turns[1].messages[3].content.starts_with("<context-update>") && !turns.iter().chain(&summaries).any(tells));
    assert!(summaries[0].messages[0].content.contains("user: Remark 2."));

    let path = format!("{}/journal.jsonl", whole.path.unwrap());
    let journal = fixture.read(&path);
    fixture.write(&path, &journal[..journal.find("\"person-30\"").unwrap()]);
    let second = model();
    let options = RunOptions { interactive: true, ..RunOptions::with_provider(second.clone()) };
    talk(fixture.open().resume(&whole.id, options), person);
    let [last] = &second.requests()[..] else { panic!("{}", second.requests().len()) };
    assert!(extends(last, &turns[29]) && last.messages.len() == turns[29].messages.len());
}

#[test]
fn on_every_service_a_later_turn_sends_the_earlier_calls_back_as_they_were() {
    fn without_cache_marks(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(without_cache_marks),
            Value::Object(fields) => {
                fields.shift_remove("cache_control");
                fields.values_mut().for_each(without_cache_marks);
            }
            _ => {}
        }
    }
    for service in SERVICES {
        let script =
            [read("a.txt"), read("a.txt"), Answer::text("Apples."), read("a.txt"), Answer::text("Still apples.")];
        let server = ModelServer::start(script);
        let fixture = shop(service, &server, "effort: high");
        let ended = chat(&fixture, RunOptions::default(), |turn| {
            fixture.write(FACTS, format!("- The shop has {turn} doors.\n"));
            (turn <= 2).then(|| "What is there?".into())
        });
        assert_eq!((ended.status, &*ended.output), (RunStatus::Done, "Still apples."), "{service:?}");
        let [before, after] = [2, 3].map(|index| {
            let mut body = server.requests().remove(index).body;
            without_cache_marks(&mut body);
            ["messages", "input", "contents"].iter().find_map(|key| body[key].as_array().cloned()).unwrap()
        });
        // Behind a gateway, the last message is put in parts to carry its mark.
        assert!(after.starts_with(&before[..before.len() - 1]), "{service:?}");
        assert!(after.last().unwrap().to_string().contains("2 doors"), "{service:?}");
    }
}
