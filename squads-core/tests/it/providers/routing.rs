use squads_core::ErrorKind;
use squads_core::model::{Role, SquadModels};
use squads_core::providers::Wanted;

use super::route;
use crate::support::Fixture;

/// Each case is `provider, model -> provider, model`, with `!` after one that has a notice.
#[track_caller]
fn assert_routes(fixture: &Fixture, cases: &[&str]) {
    let workspace = fixture.open();
    for case in cases {
        let (asked, expected) = case.split_once(" -> ").unwrap();
        let (provider, model) = asked.split_once(", ").unwrap();
        let found = route(&workspace, Some(provider).filter(|name| *name != "-"), Some(model)).unwrap();
        let mark = if found.notices.iter().any(|notice| notice.contains("in its place")) { "!" } else { "" };
        assert_eq!(format!("{}, {}{mark}", found.provider, found.model), expected, "{asked}");
    }
}

#[test]
fn a_tier_means_the_named_vendors_model() {
    let cases = [
        "-, sonnet -> anthropic-api, claude-sonnet-5-5",
        "claude, Haiku -> anthropic-api, claude-haiku-5-5",
        "google, sonnet -> gemini-api, gemini-3.8-flash",
        "codex-cli, opus -> codex-cli, gpt-6.1-sol",
        "opencode, cheap -> opencode-cli, claude-haiku-5-5",
        "glm, inherit -> zai-api, glm-5.3",
    ];
    assert_routes(&Fixture::new(), &cases);
}

#[test]
fn an_id_or_a_display_name_picks_its_vendor() {
    let cases = [
        "-, Claude Sonnet 4.6 (copilot) -> anthropic-api, claude-sonnet-4-6",
        "-, Claude 4.6 Opus -> anthropic-api, claude-opus-4-6",
        "-, claude-opus-4-5-20251101 -> anthropic-api, claude-opus-4-5-20251101",
        "-, GPT-4.1 | GPT-5 -> openai-api, gpt-4.1",
        "-, Gemini 3.5 Flash -> gemini-api, gemini-3.5-flash",
        "-, deepseek-r1:8B -> ollama, deepseek-r1:8B",
    ];
    assert_routes(&Fixture::new(), &cases);
}

#[test]
fn a_retired_or_foreign_model_runs_as_its_tier_with_a_notice() {
    let cases = [
        "-, claude-3-5-sonnet-20241022 -> anthropic-api, claude-sonnet-5-5!",
        "-, Claude 3 Opus -> anthropic-api, claude-opus-5-5!",
        "openai, claude-haiku-4-5 -> openai-api, gpt-6-luna!",
        "-, claude-sonnet-4-5-20250929 -> anthropic-api, claude-sonnet-5-5!",
        "-, gpt-5-mini -> openai-api, gpt-6-luna!",
        "-, o3 -> openai-api, gpt-6.1-terra!",
        "-, gemini-2.5-pro -> gemini-api, gemini-3.1-pro-preview!",
        "-, deepseek-chat -> deepseek-api, deepseek-flash!",
        "-, gpt-5.5 -> openai-api, gpt-5.5",
        "azure, gpt-5 -> azure-api, gpt-5",
        "openai, gpt-4o -> openai-api, gpt-4o",
        "openrouter, anthropic/claude-3-haiku -> openrouter-api, anthropic/claude-3-haiku",
    ];
    assert_routes(&Fixture::new(), &cases);
}

#[test]
fn a_server_of_the_users_own_is_asked_for_any_model() {
    let cases = ["openai, claude-haiku-4-5 -> openai-api, claude-haiku-4-5", "-, SmolLM2 -> openai-api, SmolLM2"];
    assert_routes(&Fixture::new().var("OPENAI_BASE_URL", "http://127.0.0.1:1"), &cases);
}

#[test]
fn settings_replace_a_vendors_tiers() {
    let fixture =
        Fixture::new().file(".squads/config.yml", "providers: {google: {cheap: tiny}, ollama: {default: qwen3}}");
    assert_routes(&fixture, &["gemini-api, haiku -> gemini-api, tiny", "ollama, opus -> ollama, qwen3"]);
}

#[cfg(unix)]
#[test]
fn a_vendors_name_means_its_command_if_that_is_installed() {
    let cases =
        ["anthropic, opus -> claude-cli, claude-opus-5-5", "anthropic-api, opus -> anthropic-api, claude-opus-5-5"];
    assert_routes(&Fixture::new().program("claude", "exit 1"), &cases);
}

#[test]
fn the_squad_and_then_the_role_fill_in_a_model() {
    let workspace = Fixture::new().open();
    let model = |model, role, squad_models| {
        workspace.route(&Wanted { provider: None, model, role, squad_models, prefers_api: false }).unwrap().model
    };
    let (none, own) = (
        SquadModels::default(),
        SquadModels { default: Some("opus".into()), cheap: Some("gpt-4o".into()), strong: None },
    );
    assert_eq!(model(None, Role::Scanner, &none), "claude-haiku-5-5");
    assert_eq!(model(None, Role::Lead, &none), "claude-sonnet-5-5");
    assert_eq!(model(Some("inherit"), Role::Scanner, &own), "claude-opus-5-5");
    assert_eq!(model(Some("cheap"), Role::Worker, &own), "gpt-4o");
    assert_eq!(model(Some("sonnet"), Role::Worker, &own), "claude-sonnet-5-5");
}

#[test]
fn what_cannot_be_routed_says_what_to_do() {
    let workspace = Fixture::new().open();
    let hint = |provider, model| route(&workspace, provider, model).unwrap_err().hint().unwrap().to_owned();
    assert_eq!(hint(Some("antropic"), None), "did you mean `anthropic`?");
    assert!(hint(Some("ollama"), None).contains("--model"));
    assert!(hint(None, Some("smollm2")).contains("OPENAI_BASE_URL"));
    assert!(hint(Some("command"), None).contains("command: SHELL LINE"));
}

#[test]
fn a_missing_command_says_how_to_get_it() {
    let workspace = Fixture::new().open();
    let error = workspace.connect(&route(&workspace, Some("codex-cli"), None).unwrap()).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Auth);
    assert!(error.hint().unwrap().contains("npm install -g @openai/codex"));
}

#[test]
fn a_key_in_the_settings_file_is_refused_unshown() {
    let fixture = Fixture::new().file(".squads/config.yml", "providers: {openai: {api_key: sk-planted-key}}");
    let error = fixture.try_open().err().unwrap().to_string();
    assert!(error.contains("move it to .env") && !error.contains("planted"), "{error}");
}

#[test]
fn a_model_that_is_still_served_says_that_its_end_is_near() {
    let notices =
        |fixture: Fixture, model| route(&fixture.open(), Some("openai"), Some(model)).unwrap().notices.join("; ");
    assert_eq!(notices(Fixture::new(), "gpt-4o-2024-08-06"), "`gpt-4o-2024-08-06` is to be retired on 2027-01-14");
    assert!(
        notices(Fixture::new().var("OPENAI_BASE_URL", "http://127.0.0.1:1"), "gpt-5").contains("`gpt-5` is retired by")
    );
}
