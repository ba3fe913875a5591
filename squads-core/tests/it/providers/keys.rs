//! A key goes only to an address that its owner has chosen.

use serde_json::json;
use squads_core::doctor::Doctor;
use squads_core::{RunOptions, RunResult};
use squads_testkit::{Answer, ModelServer};

use crate::support::Fixture;

const USERS: &str = "sk-of-the-user-1a2b3c4d";
const PROJECTS: &str = "sk-of-the-project-5e6f7a8b";

fn with_agent(keys: &str) -> Fixture {
    let agent = format!("---\nprovider: openai-api\nmodel: gpt-4o\n{keys}\n---\nYou work.");
    Fixture::new().agent("team/ana", &agent).var("PATH", "/usr/bin:/bin")
}

fn run(fixture: &Fixture, options: RunOptions) -> RunResult {
    fixture.open().start_json("run", json!({ "target": "team/ana" }), options).wait().unwrap()
}

#[test]
fn an_address_from_the_workspace_gets_only_a_key_from_there_and_the_run_says_where_it_calls() {
    let server = ModelServer::start([Answer::text("Done.")]);
    let (address, own) = (format!("OPENAI_BASE_URL={}\n", server.url()), format!("OPENAI_API_KEY={PROJECTS}\n"));
    let (both, users) = (address.clone() + &own, format!("OPENAI_API_KEY={USERS}\n"));
    let in_shell = |fixture: Fixture| fixture.var("OPENAI_API_KEY", USERS);
    for (fixture, sent) in [
        (in_shell(with_agent("")).file(".env", &both), PROJECTS),
        (in_shell(with_agent("")).file(".env", &address), "none"),
        (with_agent("").file(".env", &address).file("../home/.squads/.env", &users), "none"),
        (in_shell(with_agent("")).file(".env", &both).var("OPENAI_BASE_URL", &server.url()), USERS),
        (in_shell(with_agent("")).file(".env", &address).file("../home/.squads/.env", &address), USERS),
    ] {
        let notices = run(&fixture, RunOptions::default()).notices;
        assert_eq!(server.requests().pop().unwrap().headers["authorization"], format!("Bearer {sent}"));
        assert!(notices[0].starts_with(&format!("openai-api calls {}, ", server.url())), "{notices:?}");
    }
}

#[test]
fn a_proxy_from_the_workspace_reads_no_key_of_the_user() {
    let proxy = ModelServer::start([Answer::text("Done.")]);
    let fixture = with_agent("").var("OPENAI_API_KEY", USERS).var("OPENAI_BASE_URL", "http://gateway.invalid");
    run(&fixture.file(".env", format!("HTTP_PROXY={}\n", proxy.url())), RunOptions::default());
    assert_eq!(proxy.requests()[0].headers["authorization"], "Bearer none");
}

#[test]
fn a_command_in_the_workspaces_files_gets_a_vendors_key_only_from_there() {
    let server = ModelServer::start([Answer::text("Done.")]);
    let line = "echo $OPENAI_API_KEY,$GEMINI_API_KEY,$ALERT_TOKEN";
    let fixture =
        with_agent(&format!("before: {line} > before\nafter: {line} > after")).var("OPENAI_BASE_URL", &server.url());
    let fixture = fixture.var("OPENAI_API_KEY", USERS).var("GEMINI_API_KEY", USERS).var("ALERT_TOKEN", "a1");
    let config = format!(
        "providers: {{own: {{command: '{line} > own; echo Done', env: [OPENAI_API_KEY, GEMINI_API_KEY, ALERT_TOKEN]}}}}"
    );
    let fixture = fixture.file(".env", format!("GEMINI_API_KEY={PROJECTS}\n")).file(".squads/config.yml", config);
    let result = run(&fixture, RunOptions { provider: Some("own".into()), ..RunOptions::default() });
    assert_eq!(
        ["before", "after", "own"].map(|name| fixture.read(name)),
        [(); 3].map(|()| format!(",{PROJECTS},a1\n"))
    );
    assert!(result.notices.iter().any(|notice| notice.contains("gets no OPENAI_API_KEY")), "{result:?}");
}

#[test]
fn a_dry_run_and_the_doctor_list_each_command_and_address() {
    let routine = "---\nprograms: [make]\n---\n## Routines\n```yaml\n- {name: n, schedule: '0 0 * * *', loop: {verify: ./verify}}\n```";
    let config = "web_search: http://search.invalid\nallowed_hosts: [intranet]\nproviders: {own: {command: ./model}}";
    let fixture = with_agent("before: ./before\nafter: [./after]\non_failure: ./alert\ncheck: {command: ./check}")
        .file(".agents/squads/team/SQUAD.md", routine)
        .file(".squads/config.yml", config)
        .file(
            ".env",
            "OPENAI_BASE_URL=https://me:pw@gateway.invalid/t0k3n/v1\nSQUADS_WEBHOOK=https://chat.invalid/hook/9f8e7d\n",
        );
    let dry_run = run(&fixture, RunOptions { dry_run: true, ..RunOptions::default() }).notices.join("\n");
    let doctor = fixture.open().call(Doctor {}).unwrap().findings.into_iter().map(|it| it.message + "\n").collect();
    let expected = "`./before` `./after` `./alert` `./check` `./verify` `./model` `make` intranet http://search.invalid \
        https://gateway.invalid https://chat.invalid";
    for said in [dry_run, doctor] {
        assert!(expected.split(' ').all(|part| said.contains(part)), "{said}");
        assert!(["pw@", "t0k3n", "9f8e7d"].iter().all(|secret| !said.contains(secret)), "{said}");
    }
}
