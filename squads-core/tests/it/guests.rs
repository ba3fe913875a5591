//! Folders and personas that were written for other tools.

use std::fs;
use std::sync::Arc;

use serde_json::json;
use squads_core::flows::RunPipeline;
use squads_core::model::TaskStatus;
use squads_core::ops::{Import, List, MailList, TaskDone, TaskList};
use squads_core::providers::Scripted;
use squads_core::{CompileOptions, RunOptions, RunStatus};
use squads_testkit::{Answer, ModelServer};

use crate::support::Fixture;

const FILE_KEY: &str = "key-in-the-file-5d1c8e";
const USER_KEY: &str = "key-of-the-user-9b2f7a";

fn group() -> Fixture {
    let note = json!({ "from": "tester", "to": "developer", "subject": "Typo", "content": { "file": "a.md" } });
    let status = json!({ "current_task": "Ship it", "completed_tasks": ["Plan it"], "notifications": [] });
    Fixture::bare()
        .file("manager/CLAUDE.md", "You manage.")
        .file("tester/CLAUDE.md", "You test.")
        .file("developer/CLAUDE.md", "You code.")
        .file("developer/PERSONA.md", "You are terse.")
        .file("developer/skills/tdd/SKILL.md", "Test first.")
        .file("shared/notifications.json", json!({ "notifications": [note, note] }).to_string())
        .file("shared/status.json", status.to_string())
}

fn contents(fixture: &Fixture) -> Vec<Vec<u8>> {
    let is_ours =
        |path: &std::path::PathBuf| [".agents", ".squads"].iter().any(|it| path.starts_with(fixture.path(it)));
    fixture.files().iter().filter(|path| !is_ours(path)).map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn an_agent_group_opens_as_a_squad_and_none_of_its_files_change() {
    let fixture = group();
    let (before, workspace) = (contents(&fixture), fixture.open());
    let squad = workspace.call(List::default()).unwrap().squads.remove(0);
    assert_eq!((&*squad.id, squad.lead.as_deref(), squad.agents.len()), ("team", Some("manager"), 3));
    let prompt = || workspace.compile("team/developer", CompileOptions::default()).unwrap().text.clone();
    for text in ["You code.", "You are terse.", "Test first.", "From: team/tester", "> file: a.md", "Title: Ship it"] {
        assert!(prompt().contains(text), "{text}");
    }
    let run = |options| futures::executor::block_on(workspace.run("team/developer", None, options)).unwrap();
    let rehearsed = run(RunOptions { rehearse: true, ..RunOptions::default() });
    let unread = || workspace.call(MailList { unread: true, ..MailList::default() }).unwrap().messages.len();
    assert_eq!((rehearsed.status, unread()), (RunStatus::Done, 2));

    let real = run(RunOptions::with_provider(Arc::new(Scripted::always("Fixed."))));
    assert_eq!(real.steps[0].prompt_tokens, rehearsed.steps[0].prompt_tokens);
    assert!(unread() == 0 && !prompt().contains("Typo"));
    let id = workspace.call(TaskList::default()).unwrap().tasks.remove(0).id;
    workspace.call(TaskDone { id, ..TaskDone::default() }).unwrap();
    let tasks = workspace.call(TaskList { all: true, to: None }).unwrap().tasks;
    assert_eq!(tasks.iter().map(|task| task.status).collect::<Vec<_>>(), [TaskStatus::Done; 2]);
    assert_eq!(contents(&fixture), before);
}

#[test]
fn a_damaged_shared_file_is_reported_and_left_as_it_is() {
    for damage in ["{\"notifications\": [", "{\"notifications\": 3}", ""] {
        let fixture = group().file("shared/notifications.json", damage);
        let workspace = fixture.open();
        let problems = workspace.call(MailList::default()).unwrap().problems;
        assert!(problems[0].path().unwrap().ends_with("shared/notifications.json"));
        assert_eq!(workspace.call_json("doctor", json!({})).unwrap()["findings"][1]["message"], problems[0].message());
        assert!(workspace.compile("team/developer", CompileOptions::default()).unwrap().text.contains("Ship it"));
        assert_eq!(fixture.read("shared/notifications.json"), damage);
    }
}

#[test]
fn a_folder_that_only_looks_like_one_does_not_hide_the_workspace_above() {
    let fixture = Fixture::new().agent("web/lead", "You plan.").file("docs/agency.md", "Our ad agency.");
    let fixture = fixture.file("docs/shared/logo.txt", "").file("docs/site/CLAUDE.md", "Rules.");
    let options = squads_core::OpenOptions { env: Some(Default::default()), settings: None, ..Default::default() };
    assert!(squads_core::Workspace::open_with(fixture.path("docs"), options).unwrap().squad("web").is_ok());
}

#[test]
fn an_address_in_config_yaml_gets_only_the_key_beside_it_or_one_that_the_user_agreed_to() {
    for (key, is_agreed, expected) in [
        (FILE_KEY, false, FILE_KEY),
        ("", false, "none"),
        ("${OPENAI_API_KEY}", false, "none"),
        ("${OPENAI_API_KEY}", true, USER_KEY),
        ("", true, USER_KEY),
    ] {
        let server = ModelServer::start([Answer::raw(503, &[], "{}"), Answer::text("Text.")]);
        let url = server.url();
        let config = format!(
            "base_url: {url}\napi_key: {key}\nmodel: tiny\ntemperature: 0.25\nworkspace_dir: out\napi: {{retry_delay: 0}}"
        );
        let fixture = Fixture::bare()
            .file("agency.md", "agents: [{role: a, inputs: [in.md]}]")
            .file("agents/a.md", "You are A.")
            .file("config.yaml", config)
            .file("in.md", format!("{USER_KEY} {}", key.trim_start_matches('$')))
            .var("OPENAI_API_KEY", USER_KEY)
            .var("OPENAI_BASE_URL", if is_agreed { &url } else { "" });
        fixture.open().start(RunPipeline::default(), RunOptions::default()).wait().unwrap();
        assert_eq!(fixture.read("out/a.md"), "Text.\n");
        let request = server.requests().pop().unwrap();
        assert_eq!(request.headers["authorization"], format!("Bearer {expected}"), "{key}");
        assert_eq!((&request.body["model"], &request.body["temperature"]), (&json!("tiny"), &json!(0.25)));
        let written = fixture.files().into_iter().filter(|path| path.parent() != Some(&fixture.root()));
        let all =
            written.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()).collect::<String>();
        assert!([FILE_KEY, USER_KEY].iter().all(|secret| !all.contains(secret) && !request.mentions(secret)));
    }
}

#[test]
fn an_import_keeps_tool_limits_replaces_nothing_and_can_be_repeated() {
    let persona =
        |tools: &str| format!("---\nname: Reviewer\ndescription: Use when: reviewing\ntools: {tools}\n---\nReview.");
    let fixture = Fixture::new()
        .agent("help/reviewer", "My own.")
        .file("../pack/README.md", "---\nname: pack\n---\nAbout.")
        .file("../pack/go/agents/reviewer.md", persona("Read, Grep"))
        .file("../pack/rust/Reviewer.agent.md", persona("[]"))
        .file("../pack/SQUAD.md", persona("Read"))
        .file("../pack/broken.md", "---\nname: x\ntools: [Read\n");
    let workspace = fixture.open();
    let import = || workspace.call(Import { path: "../pack".into(), into: "help".into() }).unwrap();
    let first = import();
    let ids: Vec<_> = first.agents.iter().map(|agent| &*agent.id).collect();
    assert_eq!(
        (ids, first.skipped.len(), first.problems.len()),
        (vec!["pack-squad", "go-reviewer", "rust-reviewer"], 1, 1)
    );
    assert_eq!(workspace.agent("help/go-reviewer").unwrap().tools, Some(vec!["Read".into(), "Grep".into()]));
    assert_eq!(workspace.agent("help/rust-reviewer").unwrap().tools, Some(Vec::new()));
    assert_eq!(workspace.agent("help/reviewer").unwrap().body, "My own.");
    assert!(import().agents.iter().all(|agent| agent.unchanged));
}
