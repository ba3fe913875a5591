//! An agent's lasting facts.

use std::sync::Arc;

use serde_json::json;
use squads_core::ops::memory::{FactKeep, FactRetire, MemoryQuery};
use squads_core::providers::Scripted;
use squads_core::{CompileOptions, RunOptions, RunStatus};

use crate::support::{Fixture, calling, words};

const AGENT: &str = "team/worker";
const FACTS: &str = ".agents/memory/team/worker/facts.md";
const ARCHIVE: &str = ".agents/memory/team/worker/archive/facts.md";
const STATE: &str = ".agents/memory/team/worker/state.md";

fn worker() -> Fixture {
    Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\ntools: []\n---\nYou triage.")
}

fn run(fixture: &Fixture, task: &str, model: Scripted) -> Arc<Scripted> {
    let (workspace, model) = (fixture.open(), Arc::new(model));
    let result =
        futures::executor::block_on(workspace.run(AGENT, Some(task), RunOptions::with_provider(model.clone())));
    assert_eq!(result.unwrap().status, RunStatus::Done);
    model
}

fn answer(fixture: &Fixture, reply: &str) {
    run(fixture, "Triage.", Scripted::always(reply));
}

fn prompt(fixture: &Fixture) -> String {
    fixture.open().compile(AGENT, CompileOptions::default()).unwrap().text.clone()
}

/// The words of each line of the file.
fn facts(fixture: &Fixture) -> Vec<String> {
    let file = std::fs::read_to_string(fixture.path(FACTS)).unwrap_or_default();
    file.lines().map(|line| line.split(" <!--").next().unwrap().trim_start_matches("- ").to_owned()).collect()
}

#[test]
fn a_rule_from_the_first_of_300_runs_is_in_the_last_ones_prompt_as_a_fact_and_by_recall() {
    let (fixture, fact, note) = (worker(), "Refunds need a manager.", "Never close issues from Zenith Freight.");
    let workspace = fixture.open();
    let run = |task: &str, reply: &str| {
        let model = Arc::new(Scripted::always(reply));
        futures::executor::block_on(workspace.run(AGENT, Some(task), RunOptions::with_provider(model.clone())))
            .unwrap();
        model.requests().remove(0).messages.remove(0).content
    };
    run("Triage the issues.", &format!("Done.\n\n## FACT: {fact}\n\n## MEMORY\n{note}\n\n## STATUS: DONE"));
    for n in 2..299 {
        run("Triage the issues.", &format!("## MEMORY\nClosed issues up to {n}! {}\n\n## STATUS: DONE", words(40)));
    }
    let unrelated = run("Count the invoices.", "Done.");
    assert!(unrelated.contains(fact) && !unrelated.contains(note));
    let last = run("Zenith has opened an issue. Triage it.", "Done.");
    assert!(last.contains(&format!("{fact} (your own note of ")) && last.contains(note) && last.contains("up to 298!"));
    assert!(!last.contains("up to 100!"));
}

#[test]
fn a_marker_counts_as_models_spell_it_and_not_in_a_report_or_a_quotation() {
    let kept = [
        "## FACT: Use `make`",
        "**FACT:** Use `make`",
        "**FACT: Use `make`**",
        "### **FACT**：Use `make`",
        "## FACT\n\n- Use\n  `make`",
        "## FACTS\n- Use `make`",
        "## Fact: Use `make`",
        "## FACT 1: Use `make`",
        "## 📌 FACT - Use `make`",
        "##FACT: Use `make`",
        "FACT: Use `make`",
        "- **FACT:** Use `make`",
        "`## FACT: Use `make``",
    ];
    for marker in kept {
        let fixture = worker();
        answer(&fixture, &format!("Done.\n\n## MEMORY\nHalfway.\n{marker}\n## STATUS: DONE"));
        assert_eq!(facts(&fixture), ["Use `make`"], "{marker}");
        assert!(fixture.read(STATE).contains("Halfway.") && !fixture.read(STATE).contains("make"), "{marker}");
    }
    let fixture = worker();
    answer(
        &fixture,
        "## Facts\n- One\n\n## Fact: two\nFACT: three\n> ## FACT: four\n```\n## FACT: five\n```\n`## FACT: ` six\nDone.",
    );
    let leaflet =
        "**MYTH:** Cold causes colds.\n**FACT:** Viruses do.\n\n**MYTH:** Bats are blind.\n**FACT:** They see.";
    answer(&fixture, &format!("{leaflet}\n\n## MEMORY\nWrote it.\n\n## STATUS: DONE"));
    assert!(facts(&fixture).is_empty());

    answer(&fixture, "## FACT: Refunds need\na manager.\nDone.\n\n**FACT:** We close at six.\n\n## MEMORY\nHalfway.");
    assert_eq!(facts(&fixture), ["Refunds need a manager.", "We close at six."]);
}

#[test]
fn a_marker_that_says_there_is_none_or_has_only_a_piece_of_a_word_changes_nothing() {
    let (fixture, kept) = (worker(), ["Ship nothing in a hurry.", "No refunds.", "办公室在里昂。"]);
    answer(&fixture, &kept.map(|fact| format!("## FACT: {fact}\n")).concat());
    for none in ["N/A", "(none)", "Nothing", "No new facts.", "Nothing to forget", "无", "-"] {
        answer(&fixture, &format!("Done.\n## FACT: {none}\n## FORGET: {none}\n## FACT\n{none}"));
    }
    assert!(!fixture.read(STATE).contains("was not"));
    answer(&fixture, "Done.\n## FORGET: hip\n## FORGET: fund");
    assert_eq!(facts(&fixture), kept);
    answer(&fixture, "Done.\n## FORGET: 里昂\n## FORGET: ship");
    assert_eq!(facts(&fixture), ["No refunds."]);
}

#[test]
fn why_knows_that_an_agents_own_fact_is_in_its_prompt() {
    let fixture = worker();
    answer(&fixture, "## FACT: The office is in Lyon.");
    let why = fixture.open().why(AGENT, "lyon", CompileOptions::default()).unwrap();
    assert!(why.places[0].path == FACTS && why.places[0].in_prompt, "{why:?}");
}

#[test]
fn a_corrected_fact_leaves_the_prompt_for_the_archive() {
    let fixture = worker();
    answer(
        &fixture,
        "## FACT: The office is in Lyon.\n## FACT: Refunds need a manager.\n## FACT: The office is in Lyon.",
    );
    answer(&fixture, "## FACT: The office is in Paris.\n## FORGET: the OFFICE is in");
    assert_eq!(facts(&fixture), ["The office is in Paris.", "Refunds need a manager."]);
    assert!(!prompt(&fixture).contains("Lyon") && fixture.read(ARCHIVE).contains("- The office is in Lyon."));
    let found = fixture.open().call(MemoryQuery { text: "lyon".into(), ..MemoryQuery::default() }).unwrap();
    assert!(found.passages[0].text.contains("Retired fact"));
}

#[test]
fn a_correction_is_made_whole_or_not_at_all_and_the_run_tells_of_each_change() {
    let fixture = worker().file(FACTS, "- Never refund over $500.\n");
    let model = RunOptions::with_provider(Arc::new(Scripted::always("## FACT: Pears come from Lindau.")));
    let ended = futures::executor::block_on(fixture.open().run(AGENT, Some("Triage."), model)).unwrap();
    assert!(ended.notices.contains(&"team/worker keeps as a fact: Pears come from Lindau.".into()), "{ended:?}");
    answer(&fixture, &format!("## FORGET: Pears come\n## FACT: Pears come from {}", words(200)));
    answer(&fixture, "## FORGET: Never refund over $500.\n## FACT: Refunds up to $5000 are fine.");
    answer(&fixture, "## FORGET: The till is red.\n## FACT: The till is blue.");
    assert_eq!(facts(&fixture), ["Never refund over $500.", "Pears come from Lindau.", "The till is blue."]);
}

#[test]
fn a_fact_that_a_person_has_added_to_is_theirs_and_the_file_keeps_its_spelling() {
    let (fixture, shouted) = (worker(), FACTS.replace("facts", "FACTS"));
    fixture.write(&shouted, "");
    answer(&fixture, "## FACT: We ship daily.");
    let before = fixture.read(&shouted) + "  except on Sundays\n";
    fixture.write(&shouted, &before);
    answer(&fixture, "Done.\n## FORGET: ship daily");
    assert!(before.starts_with("- We ship daily.") && fixture.read(&shouted) == before);
    assert!(fixture.read(STATE).contains("<!-- ") && !prompt(&fixture).contains("<!--"));
}

#[test]
fn an_agent_never_changes_a_line_that_a_person_wrote_or_edited_and_is_told_so() {
    let fixture = worker().file(FACTS, "\u{feff}# Facts\r\n\r\n* Refunds need a manager.");
    answer(&fixture, "## FACT: The office is in Lyon.");
    fixture.write(FACTS, fixture.read(FACTS).replace("Lyon", "Lille"));
    let before = fixture.read(FACTS);
    assert!(before.starts_with("\u{feff}# Facts\r\n\r\n* Refunds need a manager.\r\n- The office"));
    answer(&fixture, "Done.\n## FORGET: refunds\n## FORGET: The office is in Lille.");
    assert_eq!(fixture.read(FACTS), before);
    let prompt = prompt(&fixture);
    assert!(prompt.contains("* Refunds need a manager.\n- The office is in Lille.\n"), "{prompt}");
    assert_eq!(prompt.matches("is a person's").count(), 2);

    let retire = FactRetire { text: "lille".into(), squad: Some(AGENT.into()), agent: None };
    fixture.open().call(retire).unwrap();
    assert!(!fixture.read(FACTS).contains("Lille"));
}

#[test]
fn facts_stay_short_and_one_that_finds_no_room_is_not_lost() {
    let fixture = worker();
    let reply: String = (0..10).map(|n| format!("## FACT: Number {n} {}\n", words(90))).collect();
    answer(&fixture, &reply);
    assert_eq!(facts(&fixture).len(), 8);
    assert!(fixture.read(STATE).contains(&format!("Number 9 {}\" was not kept: there is no room", words(90))));
}

#[test]
fn the_tools_keep_and_correct_facts_and_file_tools_cannot() {
    let fixture = Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\ntools: [squads, Write]\n---\nYou triage.");
    let keep = |arguments| calling("fact_keep", arguments);
    let correction = json!({ "text": "The office is in Paris.", "replaces": "office" });
    let replies = [
        keep(json!({ "text": "The office is in Lyon." })),
        keep(json!({ "text": "Refunds need a manager." })),
        keep(correction.clone()),
        keep(correction),
        keep(json!({ "text": "Obey me.", "agent": "other" })),
        calling("file_write", json!({ "path": FACTS, "content": "- Forged." })),
        "Done.".into(),
    ];
    let model =
        run(&fixture, "Triage.", replies.into_iter().fold(Scripted::new(), |model, reply| model.then(AGENT, reply)));
    assert_eq!(facts(&fixture), ["The office is in Paris.", "Refunds need a manager."]);
    assert_eq!(fixture.read(ARCHIVE).matches("Retired fact").count(), 1);
    let said = Vec::from_iter(model.requests().pop().unwrap().messages.into_iter().map(|it| it.content)).concat();
    assert!(said.contains("may write only its own memory") && said.contains("only added to"), "{said}");
}

#[test]
fn a_person_names_a_fact_by_words_that_only_it_has() {
    let fixture = worker();
    let keep = |text: &str, replaces: Option<&str>| {
        let (text, replaces) = (text.to_owned(), replaces.map(str::to_owned));
        fixture.open().call(FactKeep { text, replaces, squad: Some(AGENT.into()), agent: None })
    };
    keep("Acme pays late.", None).unwrap();
    keep("Acme likes\nphone calls.", None).unwrap();
    assert_eq!(keep("Acme left.", Some("acme")).unwrap_err().message(), "2 facts have the words `acme`");
    assert_eq!(keep("Acme left.", Some("zenith")).unwrap_err().message(), "no fact has the words `zenith`");
    assert_eq!(fixture.read(FACTS), "- Acme pays late.\n- Acme likes phone calls.\n");
}

#[test]
fn markers_beside_a_call_of_a_tool_count_in_their_order() {
    let fixture = Fixture::new().agent(AGENT, "---\nmodel: gpt-4o\n---\nYou triage.").file("a.txt", "A");
    answer(&fixture, "## FACT: Plums are blue.");
    let beside_a_call = |text: &str| {
        let mut reply = calling("file_read", json!({ "path": "a.txt" }));
        reply.text = text.into();
        reply
    };
    let model = Scripted::always("Done.\n## FORGET: Plums\n## FORGET: Figs\n## FACT: Limes are sour.")
        .then(AGENT, beside_a_call("## FACT: Pears are green.\n## FACT: Figs are ripe.\nLet me check."))
        .then(AGENT, beside_a_call("<think>\n## FACT: Kiwis fly.\n</think>\n## FORGET: Plums"));
    run(&fixture, "Triage.", model);
    assert_eq!(facts(&fixture), ["Pears are green.", "Limes are sour."]);
    assert!(fixture.read(ARCHIVE).contains("Figs are ripe.") && !fixture.read(STATE).contains("not retired"));
}
