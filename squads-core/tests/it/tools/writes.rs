//! No write takes away text that its model has not seen, and an edit changes only the bytes meant.

use std::fs;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::json;
use squads_core::flows::RunTarget;
use squads_core::provider::{Reply, Request, Speaker};
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunOptions, RunStatus};

use super::{AGENT, calling, edit, read, results, run, told, with_agent, write};

fn reply((name, arguments): (&str, serde_json::Value)) -> Reply {
    calling(name, arguments)
}

fn tool_results(request: &Request) -> Vec<&str> {
    request.messages.iter().filter(|it| it.role == Speaker::Tool).map(|it| it.content.as_str()).collect()
}

#[test]
fn a_file_is_replaced_only_once_its_whole_text_has_been_read_or_written() {
    let fixture = with_agent("").file("notes", "mine\n").file("empty", "").file("same", "a\n");
    let calls = [
        write("notes", "x"),
        write("empty", "x"),
        write("same", "a\n"),
        write("new", "1"),
        edit("new", "1", "2"),
        write("new", "3"),
    ];
    let said = results(&fixture, &calls);
    assert!(said[0].contains("text that you have not read") && said[0].contains("file_read"), "{said:?}");
    assert!(said[1..].iter().all(|it| it.starts_with("saved")), "{said:?}");
    assert_eq!(["notes", "empty", "new"].map(|name| fixture.read(name)), ["mine\n", "x", "3"]);

    // An edit needs only its match, and shows the model nothing else. Nor does a search, or an earlier step.
    let said = results(
        &fixture,
        &[edit("notes", "mi", "fi"), ("file_grep", json!({ "pattern": "." })), write("notes", "x"), write("new", "4")],
    );
    assert!(said[2..].iter().all(|it| it.starts_with("error: ")), "{said:?}");
    results(&fixture, &[read("./notes"), write("notes", "x")]);
    assert_eq!(fixture.read("notes"), "x");
}

#[test]
fn a_long_file_counts_as_read_once_every_part_has_been() {
    let text: String = (1..=4_000).map(|number| format!("line number {number}\n")).collect();
    let fixture = with_agent("").file("long", &text).file("wide", "word ".repeat(30_000));
    let from = |offset: usize| ("file_read", json!({ "path": "long", "offset": offset }));
    let said = results(&fixture, &[read("long"), from(3_500), write("long", "x"), read("wide"), write("wide", "x")]);
    assert!(said[2].contains("only a part") && said[4].contains("too long to show"), "{} {}", said[2], said[4]);
    assert_eq!(fixture.read("long"), text);
    results(&fixture, &[read("long"), from(1_200), from(2_400), from(3_500), write("long", "x")]);
    assert_eq!(fixture.read("long"), "x");
}

#[test]
fn a_read_that_was_cut_from_the_conversation_does_not_count() {
    let text: String = (1..=2_000).map(|number| format!("line number {number}\n")).collect();
    let fixture = (0..20).fold(with_agent("model: gpt-4o"), |it, number| it.file(&format!("d{number}"), &text));
    let reads = (0..20).flat_map(|number| reply(read(&format!("d{number}"))).tool_calls).collect();
    let model = Scripted::always("Done.").then(AGENT, Reply { tool_calls: reads, ..Reply::default() });
    run(&fixture, &Arc::new(model.then(AGENT, reply(write("d0", "x")))));
    assert!(fixture.read("d0") == text);
}

#[test]
fn an_edit_keeps_the_line_ends_that_it_spells_out() {
    let fixture = with_agent("").file("request", "Host: x\n");
    results(&fixture, &[edit("request", "Host: x", "Host: y\r\nA: b")]);
    assert_eq!(fixture.read("request"), "Host: y\r\nA: b\n");
}

#[test]
fn a_read_in_the_same_reply_has_not_been_seen() {
    let fixture = with_agent("").file("notes", "mine\n");
    let both = Reply {
        tool_calls: [reply(read("notes")).tool_calls, reply(write("notes", "x")).tool_calls].concat(),
        ..Reply::default()
    };
    run(&fixture, &Arc::new(Scripted::always("Done.").then(AGENT, both)));
    assert_eq!(fixture.read("notes"), "mine\n");
}

#[test]
fn what_a_person_saves_between_the_read_and_the_write_is_kept() {
    let fixture = with_agent("").file("notes", "one\n");
    let path = fixture.path("notes");
    let model = Arc::new(Scripted::from_fn(move |request| {
        Ok(match tool_results(request).len() {
            0 => reply(read("notes")),
            1 => fs::write(&path, "one\nmine\n").map(|()| reply(write("notes", "one\ntwo\n"))).unwrap(),
            _ => "Done.".into(),
        })
    }));
    run(&fixture, &model);
    assert!(told(&model)[1].contains("has changed since you read it"));
    assert_eq!(fixture.read("notes"), "one\nmine\n");
}

#[test]
fn a_resumed_step_knows_what_it_had_read() {
    let fixture = with_agent("").file("notes", "one\n");
    let model = Scripted::always("Done.")
        .then(AGENT, reply(read("notes")))
        .then_fail(AGENT, Error::new(ErrorKind::Quota, "none"));
    let model = Arc::new(model.then(AGENT, reply(write("notes", "two\n"))));
    let stopped = run(&fixture, &model);
    let resumed = fixture.open().resume(&stopped.id, RunOptions::with_provider(model)).wait().unwrap();
    assert_eq!(
        (stopped.status, resumed.status, &*fixture.read("notes")),
        (RunStatus::Stopped, RunStatus::Done, "two\n")
    );
}

#[test]
fn members_that_add_to_one_file_at_once_lose_no_line() {
    let fixture = with_agent("").agent("team/bo", "You help.").file("list", "start\n");
    let model = Scripted::from_fn(|request| {
        Ok(match tool_results(request).last() {
            Some(saved) if saved.starts_with("saved") => "Added.".into(),
            Some(text) if text.starts_with("1→start") => {
                let lines = text.lines().map(|line| line.split_once('→').unwrap().1).chain([&*request.agent, ""]);
                reply(write("list", &Vec::from_iter(lines).join("\n")))
            }
            _ => reply(read("list")),
        })
    });
    let squad = RunTarget { parallel: true, ..RunTarget::new("team", Some("Sign it.")) };
    assert_eq!(
        fixture.open().start(squad, RunOptions::with_provider(Arc::new(model))).wait().unwrap().status,
        RunStatus::Done
    );
    let mut lines = Vec::from_iter(fixture.read("list").lines().map(str::to_owned));
    lines.sort();
    assert_eq!(lines, ["start", "team/ana", "team/bo"]);
}

#[test]
fn an_edit_leaves_every_other_line_end_as_it_is() {
    for (before, old, new, after) in [
        ("cd old\nls\n# pasted\r\n", "old", "new", "cd new\nls\n# pasted\r\n"),
        ("printf \"a\rb\"\nn=1\n", "n=1", "n=2", "printf \"a\rb\"\nn=2\n"),
        ("printf \"a\rb\"\n", "a\rb", "a\rc", "printf \"a\rc\"\n"),
        ("ls\r\npwd\r\n", "ls\r\npwd", "ls\npwd", "ls\npwd\r\n"),
        ("a\r\nb", "b", "b\nc", "a\r\nb\r\nc"),
        ("a\r\nb\nc\r\n", "a\nb\nc", "A\nb\nC\nD", "A\r\nb\nC\r\nD\r\n"),
        ("a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"),
    ] {
        let fixture = with_agent("").file("f", before);
        results(&fixture, &[edit("f", old, new)]);
        assert_eq!(fixture.read("f"), after, "{before:?}");
    }
    let said = results(&with_agent("").file("f", "aaa\n"), &[edit("f", "aa", "b"), edit("f", "aaa", "aaa")]);
    assert!(said[0].contains("2 times") && said[1].contains("nothing changed"), "{said:?}");
}

#[test]
fn an_entry_in_memory_leaves_a_lone_carriage_return_alone() {
    const STATE: &str = ".agents/memory/team/ana/state.md";
    let fixture = with_agent("").file(STATE, "a\rb\nc\r\nd\n");
    results(&fixture, &[]);
    assert!(fixture.read(STATE).starts_with("a\rb\nc\r\nd\n") && fixture.read(STATE).contains("Done."));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_edit_inside_a_line_changes_only_its_own_bytes(before in "[ab\r\n]{0,12}", after in "[ab\r\n]{0,12}") {
        let fixture = with_agent("").file("f", format!("{before}old{after}"));
        results(&fixture, &[edit("f", "old", "new")]);
        prop_assert_eq!(fixture.read("f"), format!("{before}new{after}"));
    }
}
