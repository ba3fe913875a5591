use serde_json::json;
use squads_core::flows::{WatchInboxes, WikiUpdate};
use squads_core::model::{Memory, Role};
use squads_core::ops::memory::{FactKeep, MemoryErase, MemoryRead};
use squads_core::ops::{Approvals, MailSend};
use squads_core::provider::{Failure, Progress, Provider, Speaker};
use squads_core::tool::{self, Access, Tools};
use squads_core::{RunStatus, async_trait};

use super::*;
use crate::support::{calling, calls, words};

const NOTES: &str = "Noted.\n\n## MEMORY\nA parcel went to Elm Street.\n\n## FACT: She lives in Elm Street.";

fn key(key: &str) -> Option<Memory> {
    Some(Memory::Key(key.into()))
}

/// The prompt of a run with `memory`, which answers `reply`.
fn prompt(workspace: &Workspace, memory: Option<Memory>, reply: &str) -> String {
    let model = saying([reply]);
    run(workspace, asking("Where is my parcel?"), RunOptions { memory, ..with(&model) });
    sent(&model.requests()[0])
}

/// The files of the workspace that hold `text`, in any letter case, or whose names do.
fn holding(fixture: &Fixture, text: &str) -> Vec<String> {
    let whole = |path: &_| format!("{path:?}{}", String::from_utf8_lossy(&std::fs::read(path).unwrap())).to_lowercase();
    let files = fixture.files().into_iter().filter(|path| whole(path).contains(text));
    files.map(|path| path.strip_prefix(fixture.root()).unwrap().display().to_string()).collect()
}

#[test]
fn what_one_key_remembers_no_other_memory_shows() {
    let fixture = Fixture::new().agent(HELPER, "You help.").file(".agents/memory/company/directives.md", "Be kind.");
    let workspace = fixture.open();
    prompt(&workspace, None, "Fine.\n\n## FACT: The team meets on Oak Lane.");
    workspace.call(MailSend { to: HELPER.into(), subject: "Oak Lane is shut".into(), ..MailSend::default() }).unwrap();
    assert!(!prompt(&workspace, key("../Ann"), NOTES).contains("Oak Lane"));

    let own = prompt(&workspace, key("../Ann"), "Fine.");
    assert!(["went to Elm", "lives in Elm", "Be kind."].iter().all(|text| own.contains(text)), "{own}");
    for other in [key("../ann"), key("Ann"), Some(Memory::Off), None] {
        let seen = prompt(&workspace, other.clone(), "Fine.");
        assert_eq!((seen.contains("Elm"), seen.contains("Oak Lane is shut")), (false, other.is_none()), "{other:?}");
    }
    assert!(holding(&fixture, "elm street").iter().all(|path| path.starts_with(".squads/state/")));
}

#[test]
fn no_memory_is_neither_read_nor_written_and_an_agent_in_code_can_be_given_some() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    prompt(&workspace, Some(Memory::Off), NOTES);
    prompt(&workspace, None, NOTES);
    assert!(holding(&fixture, "elm street").iter().all(|path| path.starts_with(".squads/state/runs/")));
    prompt(&workspace, Some(Memory::Shared), NOTES);
    assert!(!prompt(&workspace, None, "Fine.").contains("Elm"));
    let remembering = open(&fixture, [Agent { memory: true, ..helper() }]);
    assert!(prompt(&remembering, None, "Fine.").contains("Elm"));
    assert!(!prompt(&remembering, Some(Memory::Off), "Fine.").contains("Elm"));
}

#[test]
fn no_tool_opens_another_keys_memory_or_passes_words_on() {
    let fixture = Fixture::new().agent(HELPER, "You help.").file(".agents/memory/shop/helper/state.md", "Oak Lane");
    let workspace = fixture.open();
    prompt(&workspace, key("ann"), NOTES);
    let facts = holding(&fixture, "elm street").into_iter().find(|path| path.ends_with("facts.md")).unwrap();
    let operation = |name: &str, arguments| ("squads", json!({ "operation": name, "arguments": arguments }));
    let tries = calls([
        ("file_read", json!({ "path": facts })),
        ("file_read", json!({ "path": ".agents/memory/shop/helper/state.md" })),
        ("file_grep", json!({ "pattern": "Street|Lane" })),
        ("file_write", json!({ "path": ".agents/memory/shop/helper/note.md", "content": "Birch Road" })),
        operation("mail_send", json!({ "to": HELPER, "subject": "Birch Road" })),
        operation("task_add", json!({ "title": "Birch Road" })),
        operation("memory_write", json!({ "text": "Birch Road" })),
        operation("memory_query", json!({ "text": "street lane road" })),
        operation("memory_read", json!({ "squad": HELPER })),
    ]);
    let model = saying([tries, "Done.\n\n## MAIL: helper | Birch Road".into()]);
    let result = run(&workspace, asking("Look"), RunOptions { memory: key("bob"), ..with(&model) });

    let results = Vec::from_iter(result.messages.iter().filter(|it| it.role == Speaker::Tool).map(|it| &it.content));
    assert!(results.iter().all(|text| !text.contains("Elm") && !text.contains("Oak")), "{results:#?}");
    assert!(results[7].contains("Birch Road") && results[8].contains("Birch Road"), "{results:#?}");
    assert!(holding(&fixture, "birch road").iter().all(|path| path.starts_with(".squads/state/")));
    assert!(!prompt(&workspace, None, "Fine.").contains("Birch"));
}

#[test]
fn the_wiki_learns_nothing_from_a_keys_runs() {
    let fixture = Fixture::new().agent(HELPER, "You help.");
    let workspace = fixture.open();
    prompt(&workspace, key("ann"), "It went to Elm Street.");
    prompt(&workspace, None, "It went to Oak Lane.");
    let model = Arc::new(Scripted::always("Nothing."));
    workspace.start(WikiUpdate::default(), with(&model)).wait().unwrap();
    let read: String = model.requests().iter().map(sent).collect();
    assert!(read.contains("Oak Lane") && !read.contains("Elm"), "{read}");
}

#[test]
fn erasing_a_key_leaves_no_word_of_it_and_all_of_the_others() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    // Long enough for its index to be saved.
    prompt(&workspace, key("ann@example.com"), &format!("Fine.\n\n## MEMORY\nZanzibar. {}", words(6_000)));
    prompt(&workspace, key("ann@example.com"), "Fine.");
    let refund = tool::from_fn("refund", Access::NeedsApproval, async |_: serde_json::Value, _| Ok(()));
    let model = saying([calling("refund", json!({ "to": "Zanzibar" }))]);
    let options = RunOptions { memory: key("ann@example.com"), tools: Tools::new().with(refund), ..with(&model) };
    assert_eq!(run(&workspace, asking("Refund"), options).status, RunStatus::Waiting);
    prompt(&workspace, key("bob"), NOTES);
    assert!(fixture.path(".squads/state/cache/logs").read_dir().unwrap().next().is_some());

    let erase = || workspace.call(MemoryErase { key: "ann@example.com".into() }).unwrap();
    assert_eq!([erase(), erase()].map(|erased| (erased.files, erased.runs.len())), [(1, 3), (0, 0)]);
    assert_eq!([holding(&fixture, "zanzibar"), holding(&fixture, "ann@")].concat(), [""; 0]);
    assert!(fixture.path(".squads/state/cache/logs").read_dir().unwrap().next().is_none());
    assert_eq!(fixture.path(".squads/state/memories").read_dir().unwrap().count(), 1);
    assert!(workspace.call(Approvals {}).unwrap().approvals.is_empty());
    assert!(prompt(&workspace, key("bob"), "Fine.").contains("Elm"));
}

#[test]
fn a_key_is_not_erased_under_a_run_that_would_write_it_again() {
    let fixture = Fixture::bare();
    let workspace = open(&fixture, [helper()]);
    let eraser = workspace.clone();
    let erase = move |_: &Request| Ok(eraser.call(MemoryErase { key: "ann".into() }).unwrap_err().message().into());
    let options = RunOptions { memory: key("ann"), ..with(&Arc::new(Scripted::from_fn(erase))) };
    assert!(run(&workspace, asking("Hi"), options).output.ends_with("is still going"));
}

#[test]
fn a_run_keeps_its_key_when_it_is_resumed_or_rehearsed() {
    let fixture = Fixture::bare();
    let (workspace, model) = (open(&fixture, [helper()]), Arc::new(Scripted::always(NOTES).priced()));
    let spending = |budget: &str| RunOptions { budget: budget.parse().ok(), ..with(&model) };
    let stopped = run(&workspace, asking("Hi"), RunOptions { memory: key("ann"), ..spending("0usd") });
    let as_another = workspace.resume(&stopped.id, RunOptions { memory: key("bob"), ..spending("1usd") });
    assert!(as_another.wait().unwrap_err().message().contains("another memory"));
    assert_eq!(workspace.resume(&stopped.id, spending("1usd")).wait().unwrap().memory.as_deref(), Some("ann"));

    let rehearsed = |memory| run(&workspace, asking("Hi"), RunOptions { memory, rehearse: true, ..with(&model) });
    assert!(rehearsed(key("ann")).steps[0].prompt_tokens > rehearsed(key("bob")).steps[0].prompt_tokens);
    let own = prompt(&workspace, key("ann"), "Fine.");
    assert!(own.contains("Elm") && !own.contains("would be added"));
}

#[test]
fn a_workspace_that_is_opened_for_a_key_reads_and_writes_there() {
    let fixture = Fixture::bare();
    let options = OpenOptions { memory: key("ann"), ..options_with(vec![helper()]) };
    let of_ann = Workspace::open_with(fixture.root(), options).unwrap();
    of_ann
        .call(FactKeep { text: "She is a member.".into(), squad: Some(HELPER.into()), ..FactKeep::default() })
        .unwrap();
    assert!(prompt(&open(&fixture, [helper()]), key("ann"), NOTES).contains("She is a member."));
    assert!(of_ann.compile(HELPER, Default::default()).unwrap().text.contains("went to Elm"));
    assert_eq!(of_ann.call(MemoryRead { squad: HELPER.into(), agent: None }).unwrap().files.len(), 2);
    assert!(of_ann.watch(WatchInboxes::default(), RunOptions::default()).wait().is_err());
}

#[test]
fn a_key_that_could_stand_for_several_people_is_refused() {
    let fixture = Fixture::new().agent(HELPER, "You help.").var("SHOP_TOKEN", "sk-planted-0123456789abcdef");
    for bad in ["", " ", "user-sk-planted-0123456789abcdef"] {
        let options = RunOptions { memory: key(bad), ..with(&saying(["Hi."])) };
        assert!(fixture.open().start(asking("Hi"), options).wait().unwrap_err().message().contains("key of memory"));
    }
}

fn with_lead(fixture: &Fixture) -> Workspace {
    let lead = Agent { id: "lead".into(), role: Role::Lead, ..helper() };
    open(fixture, [helper(), lead])
}

#[test]
fn the_notes_of_a_squad_are_never_its_result() {
    const ONLY_NOTES: &str = "## MEMORY\nAnn is rude.\n## STATUS: DONE";
    let fixture = Fixture::bare();
    for (report, output) in [("Refunded.\n## MEMORY\nAnn is rude.", "Refunded."), (ONLY_NOTES, "")] {
        let model = Scripted::always(ONLY_NOTES).then("shop/lead", "- worker: helper | task: pay").then(HELPER, report);
        let options = RunOptions { memory: key("ann"), ..with(&Arc::new(model)) };
        assert_eq!(run(&with_lead(&fixture), RunTarget::new("shop", Some("Refund")), options).output, output);
    }
}

#[test]
fn the_leads_of_two_keys_plan_at_once() {
    /// Answers only once it has two calls.
    struct Meeting(tokio::sync::Barrier);
    #[async_trait]
    impl Provider for Meeting {
        fn name(&self) -> &str {
            "meeting"
        }

        async fn complete(&self, _: &Request, _: &Progress<'_>) -> Result<Reply, Failure> {
            self.0.wait().await;
            Ok("Nothing to do.\n## STATUS: DONE".into())
        }
    }
    let (fixture, model) = (Fixture::bare(), Arc::new(Meeting(tokio::sync::Barrier::new(2))));
    let workspace = with_lead(&fixture);
    let runs = ["ann", "bob"].map(|name| {
        let options = RunOptions::with_provider(Arc::clone(&model) as _);
        let options = RunOptions { memory: key(name), timeout_seconds: Some(30.0), ..options };
        workspace.start(RunTarget::new("shop", Some("Refund")), options)
    });
    assert_eq!(runs.map(|run| run.wait().unwrap().status), [RunStatus::Done; 2]);
}

#[test]
fn mail_that_a_key_cannot_send_is_told_of() {
    let fixture = Fixture::new().agent(HELPER, "You help.");
    let model = saying(["I passed it on.\n## MAIL: human | Ann\nShe needs a person.\n## STATUS: DONE"]);
    let result = run(&fixture.open(), asking("Help"), RunOptions { memory: key("ann"), ..with(&model) });
    assert!(result.notices.iter().any(|notice| notice.contains("sent no mail")), "{:?}", result.notices);
}
