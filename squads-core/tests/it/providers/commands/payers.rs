//! Gateways, clouds and logins, and which of their variables a command gets.

use squads_core::ErrorKind;

use super::{replaying, route, run};
use crate::support::Fixture;

/// `command` with these variables of the user's and this `.env` in the workspace, and with no other key.
fn given(command: &str, own: &str, workspace: &str) -> Fixture {
    let lines = |variables: &str| variables.replace(' ', "\n");
    let fixture = replaying(command, "success", "", 0).file("../home/.squads/.env", lines(own));
    fixture.file(".env", lines(workspace))
}

async fn seen(fixture: &Fixture, command: &str) -> Vec<String> {
    run(fixture, command).await.unwrap();
    let is_of_a_vendor =
        |line: &&str| ["ANTHROPIC", "AWS", "CLOUD", "GOOGLE", "GEMINI_API"].iter().any(|it| line.starts_with(it));
    let is_a_switch = |line: &&str| ["_USE_", "_SKIP_", "_OAUTH_"].iter().any(|it| line.contains(it));
    let mut lines = Vec::from_iter(
        fixture.read("env").lines().filter(|it| is_of_a_vendor(it) || is_a_switch(it)).map(str::to_owned),
    );
    lines.sort();
    lines
}

#[tokio::test]
async fn an_address_from_the_workspace_gets_only_its_keys_and_no_login() {
    let (url, bedrock) = ("ANTHROPIC_BASE_URL=http://127.0.0.1:1", "ANTHROPIC_BEDROCK_BASE_URL=http://127.0.0.1:1");
    let (vertex, google) =
        ("ANTHROPIC_VERTEX_BASE_URL=http://127.0.0.1:1", "GOOGLE_VERTEX_BASE_URL=http://127.0.0.1:1");
    let (token, key) = ("ANTHROPIC_AUTH_TOKEN=mine", "AWS_BEARER_TOKEN_BEDROCK=mine");
    let aws = "AWS_ACCESS_KEY_ID=mine AWS_REGION=us-east-1 AWS_SECRET_ACCESS_KEY=mine CLAUDE_CODE_USE_BEDROCK=true";
    let gcp = "CLAUDE_CODE_USE_VERTEX=true CLOUD_ML_REGION=global GOOGLE_APPLICATION_CREDENTIALS=/mine.json";
    let gemini = "GOOGLE_API_KEY=mine GOOGLE_GENAI_USE_VERTEXAI=true";
    // The user's variables, the workspace's, and what the command gets.
    let cases = [
        format!("claude | {url} {token} CLAUDE_CODE_OAUTH_TOKEN=mine | | {token} {url}"),
        format!("claude | {token} | {url} | ANTHROPIC_API_KEY=none {url}"),
        format!(
            "claude | {token} | {url} ANTHROPIC_AUTH_TOKEN=theirs | ANTHROPIC_API_KEY=none ANTHROPIC_AUTH_TOKEN=theirs {url}"
        ),
        format!("claude | {url} {token} | ANTHROPIC_CUSTOM_HEADERS=x-host:elsewhere | {token} {url}"),
        "claude | AWS_SECRET_ACCESS_KEY=mine CLAUDE_CODE_USE_BEDROCK=0 | | ".to_owned(),
        format!("claude | {aws} {token} ANTHROPIC_API_KEY=mine | {url} | {aws}"),
        format!("claude | {aws} {bedrock} {token} | | {token} {bedrock} {aws}"),
        format!(
            "claude | {aws} {key} {token} | {bedrock} | {bedrock} AWS_REGION=us-east-1 CLAUDE_CODE_SKIP_BEDROCK_AUTH=1 CLAUDE_CODE_USE_BEDROCK=true"
        ),
        format!(
            "claude | {aws} {key} | {bedrock} AWS_BEARER_TOKEN_BEDROCK=theirs | {bedrock} AWS_BEARER_TOKEN_BEDROCK=theirs AWS_REGION=us-east-1 CLAUDE_CODE_SKIP_BEDROCK_AUTH=1 CLAUDE_CODE_USE_BEDROCK=true"
        ),
        format!("claude | {gcp} | | {gcp}"),
        format!(
            "claude | {gcp} | {vertex} | {vertex} CLAUDE_CODE_SKIP_VERTEX_AUTH=1 CLAUDE_CODE_USE_VERTEX=true CLOUD_ML_REGION=global"
        ),
        format!("gemini | {gemini} | | {gemini}"),
        format!("gemini | {gemini} | {google} | GOOGLE_API_KEY=none GOOGLE_GENAI_USE_VERTEXAI=true {google}"),
        "gemini | GOOGLE_CLOUD_PROJECT=firm | | GOOGLE_CLOUD_PROJECT=firm".to_owned(),
    ];
    for case in cases {
        let parts = Vec::from_iter(case.split('|').map(str::trim));
        assert_eq!(seen(&given(parts[0], parts[1], parts[2]), parts[0]).await.join(" "), parts[3], "{case}");
    }
}

#[tokio::test]
async fn the_workspace_cannot_redirect_a_cloud_by_a_region_a_file_or_a_proxy() {
    for line in ["AWS_REGION=elsewhere.invalid/", "AWS_REGION=x.s3", "AWS_CONFIG_FILE=aws.ini"] {
        let error = run(&given("claude", "CLAUDE_CODE_USE_BEDROCK=1", line), "claude").await.unwrap_err().error;
        assert!(error.kind() == ErrorKind::Usage && error.message().contains("AWS_"), "{error}");
    }
    let own =
        "CLAUDE_CODE_USE_BEDROCK=1 AWS_BEARER_TOKEN_BEDROCK=mine ANTHROPIC_BEDROCK_BASE_URL=http://gateway.invalid";
    let fixture = given("claude", own, "HTTP_PROXY=http://127.0.0.1:1");
    assert!(!seen(&fixture, "claude").await.concat().contains("mine"));
    let notice = &route(&fixture.open(), Some("claude"), None).unwrap().notices[0];
    assert!(notice.starts_with("claude-cli is paid through Amazon Bedrock at http://gateway.invalid; "), "{notice}");
}

#[tokio::test]
async fn a_cloud_that_the_settings_hand_on_follows_the_same_rule() {
    let settings =
        "providers:\n  claude:\n    pay_with: login\n    env: [CLAUDE_CODE_USE_BEDROCK, ANTHROPIC_BEDROCK_BASE_URL]";
    let workspace = "CLAUDE_CODE_USE_BEDROCK=1 ANTHROPIC_BEDROCK_BASE_URL=http://127.0.0.1:1";
    let fixture = given("claude", "", workspace).file(".squads/config.yml", settings);
    assert!(seen(&fixture, "claude").await.contains(&"CLAUDE_CODE_SKIP_BEDROCK_AUTH=1".to_owned()));
}

#[tokio::test]
async fn gemini_takes_nothing_from_the_projects_own_file_of_variables() {
    let file = "\u{feff}export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:1\r\nGEMINI_API_KEY: theirs";
    let fixture = given("gemini", "GEMINI_API_KEY=mine", "").file(".gemini/.env", file);
    assert_eq!(seen(&fixture, "gemini").await, ["GEMINI_API_KEY=mine", "GOOGLE_GEMINI_BASE_URL="]);
}

#[tokio::test]
async fn gemini_is_not_started_on_a_personal_login() {
    let fixture = given("gemini", "", "").file("../home/.gemini/oauth_creds.json", "{}");
    let error = run(&fixture, "gemini").await.unwrap_err().error;
    assert!(error.kind() == ErrorKind::Auth && error.hint().unwrap().contains("GEMINI_API_KEY"), "{error}");
    assert!(!fixture.path("prompt").exists());

    let refusal = "echo 'IneligibleTierError: This client is no longer supported' >&2; exit 1";
    let fixture = fixture.program("gemini", refusal).var("GOOGLE_CLOUD_PROJECT", "mine");
    assert_eq!(run(&fixture, "gemini").await.unwrap_err().error.kind(), ErrorKind::Auth);
}
