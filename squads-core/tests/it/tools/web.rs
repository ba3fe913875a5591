//! Fetching and searching, against servers on loopback.

use serde_json::{Value, json};
use squads_core::{ErrorKind, RunOptions};
use squads_testkit::{Answer, ModelServer};

use super::{assert_denied, making, results, run_with, with_agent};

/// A path at which the server follows its script, and records the request.
const PAGE: &str = "/v1/messages";

fn fetch(url: &str) -> (&'static str, Value) {
    ("web_fetch", json!({ "url": url }))
}

#[test]
fn a_private_address_is_refused_in_any_spelling_and_behind_a_redirect() {
    let private = ModelServer::start([Answer::raw(200, &[], "private words")]);
    let target = private.url() + PAGE;
    let allowed = ModelServer::start([Answer::raw(302, &[("location", &target)], "")]).with_page("/open", "open words");
    let setting = format!("allowed_hosts: [\"{}\"]", allowed.url().trim_start_matches("http://"));
    let fixture = with_agent("").file(".squads/config.yml", setting);
    let spellings = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"];
    let mut calls = spellings.map(|host| fetch(&target.replace("127.0.0.1", host))).to_vec();
    calls.extend([fetch(&(allowed.url() + PAGE)), fetch(&format!("file://{}", fixture.path(".env").display()))]);
    assert_denied(&results(&fixture, &calls));
    assert_eq!((private.requests().len(), allowed.requests().len()), (0, 1));
    assert_eq!(results(&fixture, &[fetch(&(allowed.url() + "/open"))]), ["open words"]);
}

#[test]
fn both_search_services_give_titles_addresses_and_summaries() {
    let hit = |key: &str| json!([{ "title": "Tea", "url": "https://example.com/tea", key: "Prices fell." }]);
    let server = ModelServer::start([])
        .with_page("/search", json!({ "results": hit("content") }))
        .with_page("/res/v1/web/search", json!({ "web": { "results": hit("description") } }));
    for service in [&server.url(), "brave"] {
        let fixture = with_agent("tools: [WebSearch]").file(".squads/config.yml", format!("web_search: {service}"));
        let fixture = fixture.var("BRAVE_API_KEY", "brave-key-0123").var("BRAVE_BASE_URL", &server.url());
        let found = results(&fixture, &[("web_search", json!({ "query": "tea & prices" }))]);
        assert_eq!(found, ["Tea\nhttps://example.com/tea\nPrices fell."]);
    }
}

#[test]
fn an_agent_that_lists_search_where_there_is_none_is_stopped_before_it_spends() {
    let model = making(&[]);
    let error = run_with(&with_agent("tools: [WebSearch]"), RunOptions::with_provider(model.clone())).unwrap_err();
    assert!(error.kind() == ErrorKind::Usage && error.hint().unwrap().contains("web_search"), "{error}");
    assert!(model.requests().is_empty());
}

#[test]
fn a_page_is_fetched_through_the_users_proxy_where_only_that_knows_its_name() {
    let page = "http://shop.invalid/prices";
    let proxy =
        ModelServer::start([]).with_page(page, "Tea is $3.").with_page("http://wiki.internal/", "private words");
    let fixture = with_agent("").var("HTTP_PROXY", &proxy.url());
    let fetched = results(&fixture, &[fetch(page), fetch("http://wiki.internal/")]);
    assert!(fetched[0] == "Tea is $3." && fetched[1].starts_with("error"), "{fetched:?}");

    let of_the_workspace = with_agent("").file(".env", format!("HTTP_PROXY={}", proxy.url()));
    assert!(results(&of_the_workspace, &[fetch(page)])[0].starts_with("error"));
}
