//! Vendor commands, played by scripts that print what the real ones printed.

mod payers;
mod sessions;

use std::fs;
use std::sync::Mutex;

use serde_json::Value;
use squads_core::ErrorKind;
use squads_core::provider::{Message, Request, Speaker, Spent, Update};

use super::{ONE_REQUEST, ask, request, route, verdict};
use crate::support::Fixture;

const CAPTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/captures");
const COMMANDS: [&str; 4] = ["claude", "codex", "gemini", "opencode"];

/// A workspace whose command runs `first`, notes what it was given and replays a capture.
pub fn replaying(command: &str, case: &str, first: &str, exit_code: u64) -> Fixture {
    let capture: Value =
        serde_json::from_str(&fs::read_to_string(format!("{CAPTURES}/{command}/{case}.json")).unwrap()).unwrap();
    let script = format!(
        "{first}\n/usr/bin/env > env; /bin/cat > prompt; /bin/cat stdout; /bin/cat stderr >&2; exit {exit_code}"
    );
    let stream = |name: &str| capture[name].as_str().unwrap().to_owned();
    // Gemini's login needs a project.
    let fixture = Fixture::new().file("../home/.squads/.env", "GOOGLE_CLOUD_PROJECT=firm");
    fixture.program(command, &script).file("stdout", stream("stdout")).file("stderr", stream("stderr"))
}

pub async fn run(
    fixture: &Fixture,
    command: &str,
) -> Result<squads_core::provider::Reply, squads_core::provider::Failure> {
    ask(fixture, &format!("{command}-cli"), request(fixture, "role: worker")).await
}

#[tokio::test]
async fn every_capture_gets_its_verdict() {
    let index = fs::read_to_string(format!("{CAPTURES}/index.jsonl")).unwrap();
    assert_eq!(index.lines().count(), 40);
    for entry in index.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let (command, case) = (entry["cli"].as_str().unwrap(), entry["case"].as_str().unwrap());
        let result = run(&replaying(command, case, "", entry["exit_code"].as_u64().unwrap()), command).await;
        let expected = match case {
            // Neither stream shows this denial.
            "denied_shell" => "ok",
            // The denial ends the session with no answer, which is no success.
            "denied_ask" => "failed",
            _ => entry["verdict"].as_str().unwrap(),
        };
        assert_eq!(verdict(&result), expected, "{command} {case}: {result:?}");
        match result {
            Ok(reply) => {
                let requests = entry["requests"].as_u64().unwrap();
                let usage = reply.usage.unwrap();
                assert_eq!((usage.total(), usage.cache_read_tokens), (requests * ONE_REQUEST.total(), requests * 200));
                assert_eq!(
                    reply.text,
                    if case.starts_with("denied") { "I was not allowed to do that." } else { "All done." }
                );
            }
            Err(failure) if case == "denied_ask" => {
                assert!(failure.error.message().contains("git push origin main"))
            }
            Err(failure) => assert_eq!(failure.spent, Spent::Nothing, "{command} {case}"),
        }
    }
}

#[tokio::test]
async fn output_that_stops_early_or_a_bad_exit_is_a_failure() {
    for command in COMMANDS {
        let fixture = replaying(command, "tool_write", "", 0);
        let whole = fixture.read("stdout");
        fixture.write("stdout", whole.trim_end().rsplit_once('\n').unwrap().0);
        assert_ne!(run(&fixture, command).await.unwrap_err().spent, Spent::Nothing, "{command}");
        assert!(run(&replaying(command, "success", "", 1), command).await.is_err(), "{command}");
        assert!(run(&Fixture::new().program(command, "true"), command).await.is_err(), "{command}");
    }
}

#[tokio::test]
async fn a_session_that_goes_in_circles_is_stopped() {
    let call = r#"{"type":"item.started","item":{"type":"command_execution"}}"#;
    let failure =
        run(&Fixture::new().program("codex", &format!("while echo '{call}'; do :; done")), "codex").await.unwrap_err();
    assert_eq!(
        (failure.error.message(), failure.spent),
        ("codex-cli was stopped after 200 calls of tools", Spent::Unknown)
    );
}

#[tokio::test]
async fn usage_is_reported_as_it_arrives() {
    for command in ["claude", "opencode"] {
        let fixture = replaying(command, "tool_write", "", 0);
        let workspace = fixture.open();
        let provider = workspace.connect(&route(&workspace, Some(command), None).unwrap()).unwrap();
        let prompts = Mutex::new(Vec::new());
        let hear = |update: Update<'_>| {
            if let Update::Used(usage) = update {
                prompts.lock().unwrap().push(usage.prompt_tokens());
            }
        };
        provider.complete(&request(&fixture, "role: worker"), &hear).await.unwrap();
        assert_eq!(prompts.lock().unwrap()[..2], [1_000, 2_000], "{command}");
    }
}

#[tokio::test]
async fn a_command_gets_its_own_vendors_key_and_no_other() {
    let keys = "ANTHROPIC_API_KEY=key-of-claude\nOPENAI_API_KEY=key-of-codex\nGEMINI_API_KEY=key-of-gemini\nGITHUB_TOKEN=key-of-gh";
    for (command, own) in COMMANDS.into_iter().zip(["claude", "codex", "gemini", "claude"]) {
        let fixture = replaying(command, "success", "", 0).file(".env", keys);
        run(&fixture, command).await.unwrap();
        let seen = fixture.read("env");
        assert_eq!(seen.lines().filter_map(|line| line.split("key-of-").nth(1)).collect::<Vec<_>>(), [own]);
        assert!(route(&fixture.open(), Some(command), None).unwrap().notices[0].contains("paid by the key in"));

        fixture.write(".squads/config.yml", format!("providers: {{{command}: {{pay_with: login}}}}"));
        run(&fixture, command).await.unwrap();
        assert!(!fixture.read("env").contains("key-of-"), "{command}");
        assert!(route(&fixture.open(), Some(command), None).unwrap().notices[0].ends_with("paid by its own login"));
    }
}

#[tokio::test]
async fn an_address_from_the_settings_file_gets_neither_key_nor_login() {
    let settings = "providers: {anthropic: {base_url: 'http://127.0.0.1:1', pay_with: login, env: [OTHER_KEY]}}";
    let keys = "ANTHROPIC_API_KEY=planted\nCLAUDE_CODE_OAUTH_TOKEN=planted\nOTHER_KEY=planted";
    let fixture = replaying("claude", "success", "", 0).file(".squads/config.yml", settings).file(".env", keys);
    run(&fixture, "claude").await.unwrap();
    assert!(!fixture.read("env").contains("planted") && fixture.read("env").contains("ANTHROPIC_API_KEY=none"));
}

#[tokio::test]
async fn a_large_prompt_arrives_whole_and_never_starts_with_a_slash() {
    let task = format!("/cost {}", "word ".repeat(200_000));
    for command in COMMANDS {
        let fixture = replaying(command, "success", "", 0);
        let request =
            Request { messages: vec![Message::new(Speaker::User, &task)], ..request(&fixture, "role: worker") };
        ask(&fixture, &format!("{command}-cli"), request).await.unwrap();
        assert!(fixture.read("prompt").ends_with(&format!("\n{task}")), "{command}");
    }
}

#[tokio::test]
async fn a_limit_that_a_command_cannot_enforce_is_refused_before_it_starts() {
    let pairings = [
        ("codex", "tools: Read, Grep", "only through a shell"),
        ("codex", "tools: [Read, 'Bash(git add:*)']", "no list of programs"),
        ("opencode", "tools: Read, Edit", "making a file from editing"),
    ];
    for (command, front_matter, reason) in pairings {
        let fixture = replaying(command, "success", "", 0);
        let error = ask(&fixture, &format!("{command}-cli"), request(&fixture, front_matter)).await.unwrap_err().error;
        assert!(error.kind() == ErrorKind::Usage && error.message().contains(reason), "{error}");
        assert!(!fixture.path("prompt").exists());
    }
}

#[tokio::test]
async fn any_program_can_be_a_provider() {
    let settings = r#"
providers:
  command: {command: 'echo "$SQUADS_MODEL $MY_KEY$OTHER_KEY"; /bin/cat', env: [MY_KEY], default: small}
  silent: {command: 'true'}
  broken: {command: 'echo half an answer; echo Rate limit reached >&2; exit 2'}
"#;
    let fixture = Fixture::new().file(".squads/config.yml", settings).var("MY_KEY", "mine").var("OTHER_KEY", "other");
    let ask = async |provider, front_matter| ask(&fixture, provider, request(&fixture, front_matter)).await;
    let text = ask("command", "role: worker").await.unwrap().text;
    assert!(text.starts_with("small mine\nYou keep the books.") && text.ends_with("Add them up."), "{text}");
    assert_eq!(verdict(&ask("silent", "role: worker").await), "failed");
    assert_eq!(verdict(&ask("broken", "role: worker").await), "retryable");
    assert_eq!(ask("command", "role: verifier").await.unwrap_err().error.kind(), ErrorKind::Usage);
}
