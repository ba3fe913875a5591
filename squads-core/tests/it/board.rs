//! What the board says of squads, and the trees that it gets of Markdown. A browser tries the rest.

use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::flows::RunTarget;
use squads_core::ops::{self, SquadState};
use squads_core::parse::prose;
use squads_core::providers::Scripted;
use squads_core::{Error, ErrorKind, RunOptions};

use crate::support::Fixture;

fn finished(fixture: &Fixture, agent: &str, model: Scripted) -> String {
    let options = RunOptions::with_provider(Arc::new(model));
    fixture.open().start(RunTarget::new(agent, None), options).wait().unwrap().id
}

fn states(fixture: &Fixture) -> Vec<(String, SquadState)> {
    fixture.open().call(ops::Board {}).unwrap().squads.into_iter().map(|squad| (squad.id, squad.state)).collect()
}

#[test]
fn a_squad_stays_stuck_however_many_other_runs_follow_and_until_it_succeeds() {
    let fixture = Fixture::new().agent("a/one", "Sort.").agent("b/one", "Pack.").agent("c/one", "Post.");
    finished(&fixture, "a/one", Scripted::always("No stamps.\n\n## STATUS: BLOCKED"));
    finished(&fixture, "b/one", Scripted::new().then_fail("b/one", Error::new(ErrorKind::Failed, "no box")));
    (0..13).for_each(|_| drop(finished(&fixture, "c/one", Scripted::always("Posted."))));
    let expected = |first| [("a".into(), first), ("b".into(), SquadState::Failed), ("c".into(), SquadState::Idle)];
    assert_eq!(states(&fixture), expected(SquadState::Blocked));

    finished(&fixture, "a/one", Scripted::always("Sorted."));
    assert_eq!(states(&fixture), expected(SquadState::Idle));
}

#[test]
fn pages_of_runs_hold_each_run_once() {
    let fixture = Fixture::new().agent("a/one", "Sort.").agent("b/one", "Pack.");
    let mut of_a = Vec::new();
    for _ in 0..5 {
        of_a.push(finished(&fixture, "a/one", Scripted::always("Sorted.")));
        finished(&fixture, "b/one", Scripted::always("Packed."));
    }
    let page = |before: Option<&String>| -> Vec<String> {
        let runs =
            ops::Runs { target: Some("a".into()), before: before.cloned(), limit: Some(3), ..Default::default() };
        fixture.open().call(runs).unwrap().runs.into_iter().map(|run| run.id).collect()
    };
    let first = page(None);
    let second = page(first.last());
    of_a.sort_by(|a, b| b.cmp(a));
    assert_eq!([first, second].concat(), of_a);
    assert!(page(Some(&"20200101".into())).is_empty());
}

fn tree(markdown: &str) -> Value {
    json!(prose::tree(markdown))
}

#[test]
fn markdown_keeps_html_as_text_and_links_only_to_the_web() {
    let text =
        "<b onclick=x>a</b> [b](javascript:x) [c](JAVA&#9;SCRIPT:x) [d](/api/stop) ![e](https://example.com/e.png)";
    let plain = |text: &str| json!({ "tag": "span", "children": [text] });
    let link = json!({ "tag": "a", "href": "https://example.com/e.png", "children": ["e"] });
    let children = json!(["<b onclick=x>", "a", "</b>", " ", plain("b"), " ", plain("c"), " ", plain("d"), " ", link]);
    assert_eq!(tree(text), json!([{ "tag": "p", "children": children }]));
}

#[test]
fn markdown_of_any_depth_keeps_its_text_in_a_shallow_tree() {
    let nodes = tree(&format!("{} inside\n\nafter", ">".repeat(50_000)));
    let quote = nodes[0].to_string();
    assert!(quote.contains("inside") && quote.matches("blockquote").count() < 100);
    assert_eq!(nodes[1], json!({ "tag": "p", "children": ["after"] }));
}
