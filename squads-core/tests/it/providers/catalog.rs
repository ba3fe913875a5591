use squads_core::model::{Money, Usage};

use super::{ONE_REQUEST, route};
use crate::support::Fixture;

const CACHE: &str = ".squads/state/cache/sizes";

#[test]
fn every_tier_of_every_vendor_has_a_price_and_a_window() {
    let workspace = Fixture::new().open();
    for vendor in ["anthropic", "openai", "gemini", "mistral", "xai", "deepseek", "zai", "kimi", "minimax"] {
        for tier in ["cheap", "default", "strong"] {
            let model = route(&workspace, Some(vendor), Some(tier)).unwrap().model;
            assert!(workspace.price(&model).is_some() && workspace.window(&model) > Some(100_000), "{model}");
            assert!(route(&workspace, None, Some(&model)).unwrap().notices.is_empty(), "{model}");
        }
    }
}

#[test]
fn each_kind_of_token_has_its_own_price() {
    let price = Fixture::new().open().price("claude-sonnet-4-5-20250929").unwrap();
    assert_eq!(price.of(&ONE_REQUEST).micros(), 800 * 3 + 60 + 50 * 15);
    assert_eq!(price.of(&Usage { cache_read_tokens: 1, ..Usage::default() }).micros(), 1);
    assert_eq!(price.worst_case(1_000, 100).micros(), 3_750 + 1_500);
}

#[test]
fn a_long_prompt_costs_the_higher_rate_but_a_session_of_short_ones_does_not() {
    let price = Fixture::new().open().price("claude-sonnet-4-5").unwrap();
    let usage = Usage { input_tokens: 300_000, ..Usage::default() };
    assert_eq!(price.of(&usage), Money::from_cents(180));
    assert_eq!(price.of_session(&usage), Money::from_cents(90));
}

#[test]
fn a_hosted_model_has_a_price_and_an_unknown_one_has_none() {
    let workspace = Fixture::new().open();
    for model in ["llama-3.3-70b-versatile", "anthropic/claude-sonnet-4-5", "openai/gpt-oss-120b"] {
        assert!(workspace.price(model).unwrap().of(&ONE_REQUEST) > Money::ZERO, "{model}");
    }
    for model in ["smollm2", "claude-local:8b", "", "a/b", "字"] {
        assert!(workspace.price(model).is_none(), "{model}");
    }
}

#[test]
fn settings_beat_the_data() {
    let settings = "models: {local: {input: 1, output: 2, window: 9000}, gpt-4o: {output: 100}, half: {input: 1}}";
    let workspace = Fixture::new().file(".squads/config.yml", settings).open();
    assert_eq!(workspace.window("local"), Some(9_000));
    assert_eq!(workspace.price("local").unwrap().of(&ONE_REQUEST).micros(), 1_100);
    assert_eq!(workspace.price("gpt-4o").unwrap().of(&ONE_REQUEST).micros(), 2_000 + 250 + 5_000);
    assert!(workspace.price("half").is_none());
}

#[test]
fn windows_are_remembered_in_a_file_that_may_be_damaged_or_unwritable() {
    let first = Fixture::new();
    assert_eq!((first.open().window("gpt-4o"), first.open().window("smollm2")), (Some(128_000), None));
    let saved = std::fs::read(first.path(CACHE)).unwrap();
    let mut altered = saved.clone();
    altered[saved.windows(6).position(|digits| digits == b"128000").unwrap()] = b'9';

    let warm = Fixture::new().file(CACHE, &saved);
    assert_eq!(warm.open().window("smollm2"), None);
    assert!(!warm.path(".squads/state/.gitignore").exists(), "a remembered miss was looked up and saved again");

    for fixture in [Fixture::new().file(CACHE, altered), Fixture::new().file(".squads/state", "")] {
        assert_eq!(fixture.open().window("gpt-4o"), Some(128_000));
    }
}

#[test]
fn a_model_newer_than_the_data_is_priced_as_the_dearest_of_its_family_and_sized_as_the_nearest() {
    let workspace = Fixture::new().open();
    for (model, dearest, nearest) in [
        ("claude-sonnet-9-1", "claude-sonnet-4-6", "claude-sonnet-5-5"),
        ("anthropic/claude-sonnet-9.1", "claude-sonnet-4-6", "claude-sonnet-5-5"),
        ("us.anthropic.claude-haiku-9-v1:0", "claude-haiku-4-5", "claude-haiku-5-5"),
        ("gpt-9.2-sol", "gpt-5.6-sol", "gpt-6.1-sol"),
        ("gemini-9-flash-lite@001", "gemini-3.5-flash-lite", "gemini-3.5-flash-lite"),
        ("claude-ballad-9", "claude-fable-5-1", "claude-sonnet-5-5"),
    ] {
        let price = workspace.price(model).expect(model);
        assert_eq!(
            (price.borrowed_from(), workspace.window(model)),
            (Some(dearest), workspace.window(nearest)),
            "{model}"
        );
        assert_eq!(price.of(&ONE_REQUEST), workspace.price(dearest).unwrap().of(&ONE_REQUEST));
    }
    assert_eq!(workspace.price("claude-sonnet-5-5").unwrap().borrowed_from(), None);
}
