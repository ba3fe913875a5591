//! The wiki's update, explain and eval, with scripted models.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use squads_core::flows::{Cycle, CycleScope, EvalReport, Flow, RunTarget, WikiEval, WikiExplain, WikiUpdate};
use squads_core::ops::wiki::{WikiAdd, WikiLint};
use squads_core::ops::{TaskAdd, TaskDone};
use squads_core::provider::Request;
use squads_core::providers::Scripted;
use squads_core::{Result, RunOptions, RunResult, RunStatus};

use crate::support::Fixture;
use crate::wiki::shop;

const CASES: &str = ".agents/governance/cases.yml";

fn add(fixture: &Fixture, name: &str, text: &str) {
    fixture.open().call(WikiAdd { text: Some(text.into()), name: Some(name.into()), files: vec![] }).unwrap();
}

fn play(fixture: &Fixture, flow: impl Flow, reply: &str) -> Result<(RunResult, Vec<Request>)> {
    let model = Arc::new(Scripted::always(reply));
    Ok((fixture.open().start(flow, RunOptions::with_provider(model.clone())).untyped().wait()?, model.requests()))
}

fn update(fixture: &Fixture, reply: &str) -> (RunResult, Vec<Request>) {
    play(fixture, WikiUpdate {}, reply).unwrap()
}

fn contents(fixture: &Fixture) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    let kept = fixture.files().into_iter().filter(|path| !path.starts_with(fixture.path(".squads")));
    kept.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

#[test]
fn an_update_only_adds_to_what_a_person_wrote_and_then_has_nothing_to_do() {
    let written = "\u{feff}# Money back\r\n\r\nMy own words.\r\n\r\n- Refunds take 45 days.\r\n- Cards only.\r\n";
    let fixture = shop().file(".agents/wiki/refunds.md", written);
    add(&fixture, "call", "Refunds now take 30 days, cards only. Flour comes on Fridays.");
    let reply = "```markdown\n## PAGE: Money Back\n- Refunds take 30\n  days. [source: call.md]\n- cards only [Source: call.md]\n\
        ## STALE: refunds\n- Refunds take 45 days. [source: call.md]\n\
        ## PAGE: Flour\n- Flour comes on <b>Fridays</b>.\n- The moon is cheese. [source: invented.md]\n```";
    let (result, requests) = update(&fixture, reply);
    assert_eq!(result.status, RunStatus::Done, "{:?}", result.error);
    assert!(requests[0].messages[0].content.contains("My own words.") && requests[0].tools.is_empty());
    assert_eq!(
        fixture.read(".agents/wiki/refunds.md"),
        "\u{feff}# Money back\r\n\r\nMy own words.\r\n\r\n- Refunds take 45 days. **(stale: see [source: call.md])**\r\n\
        - Cards only. [source: call.md]\r\n- Refunds take 30 days. [source: call.md]\r\n"
    );
    assert_eq!(
        fixture.read(".agents/wiki/flour.md"),
        "# Flour\n\n- Flour comes on \\<b>Fridays\\</b>. [source: call.md]\n"
    );
    assert!(result.output.contains("left out, since it cites nothing that was read: The moon"), "{}", result.output);
    assert!(fixture.read(".agents/wiki/index.md").contains("- [Flour](flour.md)"));
    assert!(fixture.open().call(WikiLint {}).unwrap().findings.is_empty());

    let before = contents(&fixture);
    let (again, requests) = update(&fixture, reply);
    assert_eq!((again.output.as_str(), requests.len()), ("Nothing is new.", 0));
    // As after a crash between writing the pages and noting what was read.
    let record = fixture.read(".agents/raw/record.json");
    fixture.write(".agents/raw/record.json", record.replace("\"source: call.md\"", ""));
    assert_eq!(update(&fixture, reply).1.len(), 1);
    assert_eq!(contents(&fixture), before);
}

#[test]
fn a_contradiction_is_marked_however_loosely_it_is_quoted_and_a_remark_is_no_claim() {
    const PAGE: &str = ".agents/wiki/trial.md";
    let (old, other) = ("- The free trial lasts 21 days and needs no card.", "- Support answers within 2 days.");
    let (new, mark) = ("- The free trial lasts 30 days. [source: call.md]", " **(stale: see [source: call.md])**");
    for (quote, expected) in [
        ("\"The free trial lasts 21 days\", now 30 (source: call.md)", format!("{old}{mark}\n{other}\n{new}\n")),
        ("Our trial is free for 21 days. [source: older.md]", format!("{old}{mark}\n{other}\n{new}\n")),
        ("Three weeks.", format!("{old}\n{other}\n{new}\n- Something on this page is in doubt: Three weeks.{mark}\n")),
    ] {
        let fixture = shop().file(PAGE, format!("{old}\n{other}\n"));
        add(&fixture, "call", "The free trial lasts 30 days.");
        let changes =
            format!("## PAGE: trial\n{new}\n\nI added the free trial of 30 days.\n## STALE: trial\n- {quote}");
        update(&fixture, &format!("Here:\n```markdown\n{changes}\n```"));
        assert_eq!(fixture.read(PAGE), expected);
    }
}

#[test]
fn no_name_from_a_model_leaves_the_folder_of_pages() {
    let fixture = shop();
    add(&fixture, "call", "A fact.");
    let (before, outside) = (contents(&fixture), fixture.path("outside.md"));
    let names = ["../raw/sources/call.md", "..", outside.to_str().unwrap(), "..\\..\\x", "index", "NUL", ".git/config"];
    update(&fixture, &names.map(|name| format!("## PAGE: {name}\n- A fact. [source: call.md]\n")).concat());
    let changed: Vec<_> = contents(&fixture).into_iter().filter(|file| !before.contains(file)).collect();
    assert_eq!(changed.len(), 8);
    for (path, _) in changed {
        assert!(path.parent().unwrap().ends_with(".agents/wiki") || path.ends_with("record.json"), "{path:?}");
    }
}

#[test]
fn what_a_model_failed_on_is_read_again_from_there() {
    let fixture = shop();
    add(&fixture, "long", &(0..300).map(|line| format!("Line {line} of the talk.\n")).collect::<String>());
    let run = |model: Scripted| {
        let model = Arc::new(model);
        let options = RunOptions { max_tokens: Some(2_000), ..RunOptions::with_provider(model.clone()) };
        let status = fixture.open().start(WikiUpdate {}, options).wait().unwrap().status;
        (status, model.requests().iter().map(|it| it.messages[0].content.clone()).collect::<Vec<_>>())
    };
    let (status, first) = run(Scripted::always("Nice talk!").then("wiki/librarian", "## PAGE: NONE"));
    assert_eq!((status, first.len()), (RunStatus::Failed, 2));
    let (status, second) = run(Scripted::always("## PAGE: NONE"));
    assert_eq!((status, &second[0]), (RunStatus::Done, &first[1]));
    let read = [&first[..1], &second].concat().concat();
    assert!((0..300).all(|line| read.matches(&format!("Line {line} of the talk.")).count() == 1));
}

#[tokio::test]
async fn an_update_reads_runs_finished_tasks_and_subtitles() {
    let fixture = shop();
    let workspace = fixture.open();
    let model = RunOptions::with_provider(Arc::new(Scripted::always("Rye sells best.")));
    let run = workspace.run("shop/clerk", None, model).await.unwrap();
    let task = workspace.call_json("task_add", json!({ "title": "Fix the mixer" })).unwrap();
    workspace.call_json("task_done", json!({ "id": task["id"], "note": "It was the belt" })).unwrap();
    workspace.call_json("task_add", json!({ "title": "Paint the door" })).unwrap();
    add(&fixture, "talk.vtt", "WEBVTT\n\n1\n00:01.000 --> 00:02.000\nWe open at six.");
    let seen = update(&fixture, "## PAGE: NONE").1[0].messages[0].content.clone();
    for wanted in [&format!("[run: {}]", run.id), "Rye sells best.", "It was the belt", "We open at six."] {
        assert!(seen.contains(wanted), "{wanted}: {seen}");
    }
    assert!(!seen.contains("Paint") && !seen.contains("-->"));
    assert!(update(&fixture, "").1.is_empty());
}

#[test]
fn a_routine_updates_and_evaluates_and_its_own_cycle_is_nothing_new() {
    let routines = "## Routines\n```yaml\n- { name: till, schedule: '* * * * *', agents: [clerk], task: Count }\n\
        - { name: upkeep, schedule: '* * * * *', wiki: [update, eval], model: gpt-4o-mini }\n```\n";
    let fixture = shop()
        .file(".agents/squads/shop/SQUAD.md", routines)
        .file(CASES, "- {task: When does flour come?, agent: clerk, expect: Fridays}");
    add(&fixture, "call", "Flour comes on Fridays.");
    let cycle = Cycle { scope: CycleScope::Routines, ..Cycle::default() };
    let (result, requests) = play(&fixture, cycle, "## PAGE: Flour\n- Flour comes on Fridays.").unwrap();
    assert_eq!(result.status, RunStatus::Done, "{}", result.output);
    let calls: Vec<_> = requests.iter().map(|it| (it.agent.as_str(), it.model == "gpt-4o-mini")).collect();
    assert_eq!(calls, [("shop/clerk", false), ("wiki/librarian", true), ("shop/clerk", true), ("shop/clerk", true)]);
    let report = fixture.read(result.details["squads"][1]["files"][0].as_str().unwrap());
    assert!(report.contains("created .agents/wiki/flour.md") && report.contains("pages    flour"), "{report}");

    let seen = update(&fixture, "## PAGE: NONE").1[0].messages[0].content.clone();
    assert!(seen.contains("shop, routine till reported") && !seen.contains("upkeep reported"), "{seen}");
}

#[test]
fn in_an_explanation_all_text_stays_text_and_only_real_pages_are_cited() {
    let hostile =
        "<script>alert(1)</script> ![x](https://example.com/x.png) [y](javascript:alert(1)) </pre><img src=x>";
    let fixture = shop().file(".agents/wiki/flour.md", format!("# Flour <i>\n\n- Rye {hostile} [source: call.md]\n"));
    add(&fixture, "call", &format!("Rye flour. {hostile}"));
    let explain = |out: Option<&str>| WikiExplain { topic: "flour </title><u>".into(), out: out.map(Into::into) };
    let reply = format!("It is **rye** [1], not wheat [7].\n\n{hostile}");
    let page = fixture.read(&play(&fixture, explain(None), &reply).unwrap().0.output);
    for live in ["<script", "<img", "<i>", "<u>", "href=\"http", "href=\"java", "#page-7"] {
        assert!(!page.contains(live), "{live}: {page}");
    }
    for wanted in ["<strong>rye</strong>", "href=\"#page-1\"", "href=\"#source-0\"", "Rye flour. &lt;script&gt;"] {
        assert!(page.contains(wanted), "{wanted}: {page}");
    }
    assert!(play(&fixture, explain(None), "Rye.").unwrap().0.notices[0].contains("cites no page"));

    fixture.write("mine.html", "<p>Mine</p>");
    assert!(play(&fixture, explain(Some("mine.html")), &reply).is_err());
    assert_eq!(fixture.read("mine.html"), "<p>Mine</p>");
    assert!(play(&fixture, WikiExplain { topic: "zebras".into(), out: None }, &reply).is_err());
}

#[test]
fn an_eval_is_paired_changes_nothing_and_spends_from_the_real_budget() {
    let cases = "agent: shop/clerk\ncases:\n\
        - {task: How soon is a refund?, expect: 45, pages: [refunds]}\n\
        - {task: When is the oven serviced?, expect: [never | no idea], forbid: Mondays, pages: [refunds]}\n\
        - {task: Count, expect: 4}\n";
    // Without tools, the budget below does not depend on how long their descriptions are.
    let fixture = shop().agent("shop/clerk", "---\ntools: []\n---\nAnswer briefly.").file(CASES, cases);
    let (workspace, before) = (fixture.open(), contents(&fixture));
    let model = Scripted::from_fn(|request| {
        assert!(!request.session.workdir.join(CASES).exists());
        let facts = request.messages[0].content.lines().filter(|line| line.starts_with("- "));
        Ok(format!("No idea, 450 or 4.5. {}", facts.collect::<String>()).as_str().into())
    });
    let model = Arc::new(model.priced());
    let options = |budget: &str| RunOptions {
        model: Some("gpt-4o".into()),
        budget: Some(budget.parse().unwrap()),
        ..RunOptions::with_provider(model.clone())
    };
    let stopped = workspace.start(WikiEval::default(), options("0.0112usd")).wait().unwrap();
    assert!(stopped.status == RunStatus::Stopped && (1..6).contains(&stopped.steps.len()), "{stopped:?}");
    let result = workspace.resume(&stopped.id, options("1usd")).wait().unwrap();
    assert_eq!((result.status, model.requests().len()), (RunStatus::Done, 6));

    let report: EvalReport = serde_json::from_value(result.details).unwrap();
    assert_eq!((report.helped, report.hurt), (1, 1));
    let judged: Vec<_> = report.cases.iter().map(|case| (case.consulted.join(" "), case.right_pages)).collect();
    assert_eq!(judged, [("refunds".into(), Some(true)), ("ops/ovens".into(), Some(false)), (String::new(), None)]);
    assert!(result.output.contains("With the wiki: 1 of 3") && result.output.ends_with("whether the wiki helps."));
    let costs = report.cases.iter().flat_map(|case| [case.with_wiki.cost, case.without_wiki.cost]);
    assert_eq!(costs.sum::<Option<_>>(), result.cost);
    let stats = workspace.call_json("stats", json!({})).unwrap();
    assert_eq!(stats["total"]["cost"], json!(result.cost), "{stats}");
    assert_eq!(contents(&fixture), before);
}

#[cfg(unix)]
#[test]
fn no_try_of_an_eval_finds_what_an_earlier_one_did_to_its_files() {
    let cases = "agent: shop/clerk\ncases: [{task: a, expect: x}, {task: b, expect: x}, {task: c, expect: x}]";
    let fixture = shop().file(CASES, cases).file(".agents/a/edited.md", "Mine.").file(".agents/b/gone.md", "Mine.");
    let (before, original) = (contents(&fixture), fixture.path(".agents/wiki"));
    let model = Scripted::from_fn(move |request| {
        let path = |name: &str| request.session.workdir.join(name);
        let read = |name: &str| fs::read_to_string(path(name)).ok();
        let found = [".agents/a/edited.md", ".agents/b/gone.md", "left.md", ".agents/a/left.md"].map(read);
        assert_eq!(found.each_ref().map(Option::as_deref), [Some("Mine."), Some("Mine."), None, None]);
        for name in [".agents/a/edited.md", "left.md", ".agents/a/left.md"] {
            fs::write(path(name), "Ours.").unwrap();
        }
        fs::remove_dir_all(path(".agents/b")).unwrap();
        std::os::unix::fs::symlink(&original, path(".agents/b")).unwrap();
        Ok("x".into())
    });
    let result = fixture.open().start(WikiEval::default(), RunOptions::with_provider(Arc::new(model))).wait().unwrap();
    assert_eq!((result.status, result.steps.len(), contents(&fixture)), (RunStatus::Done, 6, before));
}

#[test]
fn a_rehearsal_reads_the_wiki_and_the_finished_tasks_and_changes_neither() {
    let fixture = shop().file(CASES, "- {task: How soon is a refund?, agent: clerk, expect: 45}");
    let workspace = fixture.open();
    let task =
        |depends_on| TaskAdd { title: "Sweep".into(), to: Some("shop/clerk".into()), depends_on, ..TaskAdd::default() };
    let first = workspace.call(task(vec![])).unwrap().id;
    workspace.call(task(vec![first.clone()])).unwrap();
    workspace.call(TaskDone { id: first, ..TaskDone::default() }).unwrap();
    let (before, rehearsal) = (contents(&fixture), || RunOptions { rehearse: true, ..RunOptions::default() });

    let ask = || RunTarget::new("shop/clerk", Some("How soon is a refund?"));
    let rehearsed = workspace.start(ask(), RunOptions { model: Some("gpt-4o".into()), ..rehearsal() }).wait().unwrap();
    let updated = workspace.start(WikiUpdate {}, rehearsal()).untyped().wait().unwrap();
    assert_eq!(
        (&updated.details["read"], &updated.details["created"]),
        (&json!(["task: 1"]), &json!(["rehearsal.md"]))
    );
    let report = workspace.start(WikiEval::default(), rehearsal()).untyped().wait().unwrap().details;
    assert_eq!((&report["cases"][0]["consulted"], contents(&fixture)), (&json!(["refunds"]), before));

    let model = Arc::new(Scripted::always("Soon."));
    let options = RunOptions { model: Some("gpt-4o".into()), ..RunOptions::with_provider(model.clone()) };
    let real = workspace.start(ask(), options).wait().unwrap();
    let prompt = &model.requests()[0].messages[0].content;
    assert!(prompt.contains("45 days") && prompt.contains("task 2"), "{prompt}");
    assert_eq!(rehearsed.steps[0].prompt_tokens, real.steps[0].prompt_tokens);
}

#[test]
fn an_eval_that_could_not_measure_is_refused_or_fails() {
    let first = "- task: a\n  agent: clerk\n  expect: b\n";
    for (second, cause) in [
        ("- task: c\n", "any answer would pass"),
        ("- task: c\n  expcet: d\n", "`expcet`"),
        ("- task: c\n  expect: 4.50\n", "quotes"),
        (first, "same task"),
    ] {
        let error = play(&shop().file(CASES, [first, second].concat()), WikiEval::default(), "b").unwrap_err();
        assert!(error.to_string().contains(cause) && error.line() == Some(4), "{error}");
    }
    assert_eq!(play(&shop().file(CASES, first), WikiEval::default(), " ").unwrap().0.status, RunStatus::Failed);
}
