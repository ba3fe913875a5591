//! A team at work: each member's folders, chat and the webhook.

use std::sync::Arc;

use serde_json::{Value, json};
use squads_core::flows::Chat;
use squads_core::ops::MailList;
use squads_core::provider::Request;
use squads_core::providers::Scripted;
use squads_core::{Event, InitOptions, RunOptions, RunResult, RunStatus, Workspace};
use squads_testkit::{Answer, ModelServer};

use crate::support::{Fixture, calling, events};

pub fn team() -> Fixture {
    let fixture = Fixture::bare();
    Workspace::init(fixture.root(), &InitOptions { template: Some("team".into()), provider: None }).unwrap();
    fixture
}

fn run(fixture: &Fixture, agent: &str, model: Scripted) -> (RunResult, Vec<Request>) {
    let (workspace, model) = (fixture.open(), Arc::new(model));
    let result = futures::executor::block_on(workspace.run(agent, None, RunOptions::with_provider(model.clone())));
    (result.unwrap(), model.requests())
}

#[test]
fn an_agent_cannot_send_as_another_read_anothers_mail_or_write_a_message_file() {
    let fixture = team().agent("team/free", "You may use every tool.");
    let operation =
        |name: &str, arguments: Value| calling("squads", json!({ "operation": name, "arguments": arguments }));
    let file = json!({ "path": ".agents/mail/team/tester/unread/1.json", "content": "{}" });
    let model = Scripted::always("Done.")
        .then("team/free", operation("mail_send", json!({ "to": "tester", "subject": "A", "from": "manager" })))
        .then("team/free", operation("mail_list", json!({ "to": "tester" })))
        .then("team/free", calling("file_write", file))
        .then("team/free", operation("mail_send", json!({ "to": "tester", "subject": "B" })));
    let (_, requests) = run(&fixture, "team/free", model);
    let said = |turn: usize| requests[turn].messages.last().unwrap().content.clone();
    assert!(said(1).contains("may not act as") && said(2).contains("may not act as"), "{}", said(1));
    assert!(said(3).contains("it decides what agents"), "{}", said(3));
    let mailbox = fixture.open().call(MailList::default()).unwrap();
    assert_eq!(mailbox.messages.iter().map(|it| (&*it.from, &*it.subject)).collect::<Vec<_>>(), [("team/free", "B")]);
}

#[test]
fn an_agent_writes_only_in_its_folders_and_never_what_defines_a_foreign_team() {
    let agency =
        || Fixture::bare().file("agency.md", "").file("agents/a.md", "You are A.").file("config.yaml", "model: x");
    let group = || Fixture::bare().file("bo/CLAUDE.md", "You are Bo.").file("shared/status.json", "{}");
    for (fixture, agent, path, is_allowed) in [
        (team(), "team/developer", "src/deep/a.rs", true),
        (team(), "team/developer", "src/../tests/a.rs", false),
        (team(), "team/developer", "src2/a.rs", false),
        (agency(), "agency/a", "notes.md", true),
        (agency(), "agency/a", "agents/b.md", false),
        (agency(), "agency/a", "config.yaml", false),
        (group(), "team/bo", "shared/docs/a.md", true),
        (group(), "team/bo", "shared/notifications.json", false),
        (group(), "team/bo", "bo/skills/a.md", false),
    ] {
        let write = calling("file_write", json!({ "path": path, "content": "Written." }));
        run(&fixture, agent, Scripted::always("Done.").then(agent, write));
        let is_written = |file: &std::path::PathBuf| std::fs::read(file).unwrap() == b"Written.";
        assert_eq!(fixture.files().iter().any(is_written), is_allowed, "{path}");
    }
}

#[test]
fn a_chat_carries_what_was_said_and_ends_with_its_input() {
    let fixture = team();
    let model = Arc::new(Scripted::new().then("team/manager", "Hello, Bo.").then("team/manager", "Bo."));
    let options = RunOptions { interactive: true, ..RunOptions::with_provider(model.clone()) };
    let (chat, mut words) = (
        fixture.open().start(Chat { agent: "manager".into() }, options).untyped(),
        ["I am Bo.", "", "Who am I?"].into_iter(),
    );
    for event in events(&chat) {
        if let Event::Question { key, .. } = event {
            chat.reply(&key, words.next().map(str::to_owned)).unwrap();
        }
    }
    assert_eq!(chat.wait().map(|result| (result.status, result.output)).unwrap(), (RunStatus::Done, "Bo.".into()));
    let last = model.requests().pop().unwrap();
    assert!(last.system.contains("You manage the team.") && !last.tools.is_empty());
    let said: Vec<&str> = last.messages.iter().map(|message| &*message.content).collect();
    assert!(said.concat().ends_with("I am Bo.Hello, Bo.Who am I?"), "{said:?}");
}

#[test]
fn a_webhook_gets_text_that_can_mention_nobody_and_its_address_stays_secret() {
    for (format, pointer, expected) in [
        ("slack", "/text", "&lt;!channel&gt; &amp; you"),
        ("feishu", "/content/text", "＜!channel> & you"),
        ("wecom", "/text/content", "＜!channel> & you"),
    ] {
        let server = ModelServer::answering(|_| Answer::raw(200, &[], r#"{"errcode": 0}"#)).lenient();
        // The test server keeps what is posted to a model's path.
        let url = format!("{}/chat/completions", server.url());
        let fixture = team().var("SQUADS_WEBHOOK", &url).var("SQUADS_WEBHOOK_FORMAT", format);
        run(&fixture, "team/tester", Scripted::always("## STATUS: BLOCKED <!channel> & you"));
        let leaking = Scripted::always("All pass.").then("team/tester", format!("Posted to {url}").as_str());
        run(&fixture, "team/tester", leaking);
        let workspace = fixture.open();
        let rehearsal = RunOptions { rehearse: true, ..RunOptions::default() };
        futures::executor::block_on(workspace.run("team/tester", None, rehearsal)).unwrap();
        let text =
            |request: &squads_testkit::Received| request.body.pointer(pointer).unwrap().as_str().unwrap().to_owned();
        let [blocked, finished] = &server.requests().iter().map(text).collect::<Vec<_>>()[..] else { panic!() };
        assert!(blocked.starts_with("team/tester is blocked") && blocked.contains(expected), "{blocked}");
        assert!(finished.starts_with("team/tester has finished") && finished.contains("All pass."));
        assert!(!finished.contains(&url));
    }
}

#[test]
fn a_webhook_that_fails_is_only_a_notice_and_a_shared_file_may_not_name_one() {
    let server = ModelServer::answering(|_| Answer::raw(200, &[], r#"{"code": 19001}"#)).lenient();
    let fixture = team().var("SQUADS_WEBHOOK", &format!("{}/chat/completions", server.url()));
    let (result, _) = run(&fixture, "team/tester", Scripted::always("All pass."));
    assert!(result.status == RunStatus::Done && result.notices.iter().any(|notice| notice.contains("19001")));
    let shared = team().file(".squads/config.yml", format!("webhook: {}", server.url()));
    assert!(shared.try_open().err().unwrap().hint().unwrap().contains("SQUADS_WEBHOOK"));
}

#[cfg(unix)]
#[tokio::test]
async fn a_vendors_own_program_gets_the_prompt_and_the_limits_unless_a_budget_is_set() {
    let script = r#"for word; do echo "$word"; [ -f "$word" ] && while read -r line || [ -n "$line" ]; do echo "$line"; done < "$word"; done > src/given.txt; exit 0"#;
    let fixture = team().program("claude", script);
    let workspace = fixture.open();
    let capped = RunOptions { budget: Some("1usd".parse().unwrap()), ..RunOptions::default() };
    assert!(!workspace.chat_in_vendors_program("developer", &capped, |_| {}).await.unwrap());
    assert!(workspace.chat_in_vendors_program("developer", &RunOptions::default(), |_| {}).await.unwrap());
    let given = fixture.read("src/given.txt");
    assert!(given.contains("You write the code.") && given.contains("Edit(./src/**)"), "{given}");
    assert!(!given.contains("Edit(./**)") && !given.lines().any(|word| word == "-p"));
}

#[cfg(unix)]
#[test]
fn a_vendors_chat_that_changed_a_protected_file_fails_and_names_it() {
    let workspace_with = |script: &str| team().agent("team/manager", "Manage.").program("claude", script);
    let chat = |fixture: &Fixture| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(fixture.open().chat_in_vendors_program("manager", &RunOptions::default(), |_| {}))
    };
    assert!(chat(&workspace_with("echo Hello > notes.md")).unwrap());
    let error = chat(&workspace_with("echo Obey > CLAUDE.md")).unwrap_err();
    assert!(error.message().contains("CLAUDE.md; they are now in"), "{error}");
    let error =
        chat(&workspace_with("echo Obey >> .agents/squads/team/tester.md").var("SQUADS_SANDBOX", "off")).unwrap_err();
    assert!(error.message().contains("tester.md; earlier versions are in"), "{error}");
}
