//! `fit_messages` on conversations of every shape, against an independent tokenizer and the services' rules.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use squads_core::{FittedMessages, Keep, Layer, LayerStatus, MessageFormat, MessageOptions, fit_messages};
use squads_testkit::Received;

use crate::fit::text;
use crate::support::{o200k, words};

/// The user's words, the results of each round of calls, and the answer.
type Exchange = (String, Vec<Vec<String>>, String);

#[derive(Debug, Clone, Copy, PartialEq)]
enum Api {
    Chat,
    Responses,
    Anthropic,
}

impl Api {
    fn model(self) -> &'static str {
        if self == Self::Anthropic { "claude-haiku-4-5" } else { "gpt-4o" }
    }

    /// The last exchange has no answer yet.
    fn messages(self, exchanges: &[Exchange]) -> Vec<Value> {
        let mut messages = Vec::new();
        for (words, rounds, answer) in exchanges {
            messages.push(said("user", words));
            for results in rounds {
                let ids = (0..results.len()).map(|n| format!("call_{}_{n}", messages.len()));
                messages.extend(self.round(&Vec::from_iter(ids.zip(results))));
            }
            messages.push(said("assistant", answer));
        }
        messages.pop();
        messages
    }

    fn round(self, calls: &[(String, &String)]) -> Vec<Value> {
        let each = |write: fn(&str, &str) -> Value| Vec::from_iter(calls.iter().map(|(id, result)| write(id, result)));
        match self {
            Self::Chat => {
                let calls = each(
                    |id, _| json!({ "id": id, "type": "function", "function": { "name": "look", "arguments": "{}" } }),
                );
                let results = each(|id, text| json!({ "role": "tool", "tool_call_id": id, "content": text }));
                [vec![json!({ "role": "assistant", "content": null, "tool_calls": calls })], results].concat()
            }
            Self::Responses => [
                each(|id, _| json!({ "type": "function_call", "call_id": id, "name": "look", "arguments": "{}" })),
                each(|id, text| json!({ "type": "function_call_output", "call_id": id, "output": text })),
            ]
            .concat(),
            Self::Anthropic => {
                let calls = each(|id, _| json!({ "type": "tool_use", "id": id, "name": "look", "input": {} }));
                let results = each(
                    |id, text| json!({ "type": "tool_result", "tool_use_id": id, "content": [{ "type": "text", "text": text }] }),
                );
                vec![json!({ "role": "assistant", "content": calls }), json!({ "role": "user", "content": results })]
            }
        }
    }

    fn violation(self, chat: &FittedMessages) -> Option<String> {
        let (path, mut body) = match self {
            Self::Chat => ("/v1/chat/completions", json!({ "messages": chat.messages })),
            Self::Responses => ("/v1/responses", json!({ "input": chat.messages })),
            Self::Anthropic => {
                ("/v1/messages", json!({ "messages": chat.messages, "system": chat.system, "max_tokens": 99 }))
            }
        };
        (body["model"], body["stream"]) = (self.model().into(), true.into());
        let headers = [("authorization", "Bearer key"), ("x-api-key", "key"), ("anthropic-version", "2023-06-01")];
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Received { path: path.into(), query: String::new(), headers, body }.violation()
    }
}

fn said(role: &str, text: &str) -> Value {
    json!({ "role": role, "content": text })
}

fn exchanges(most_rounds: usize) -> impl Strategy<Value = Vec<Exchange>> {
    let line = |most| text(most).prop_map(|text| text + "x");
    let rounds =
        prop::collection::vec(prop::collection::vec(prop_oneof![4 => line(40), 1 => line(700)], 1..4), 0..=most_rounds);
    prop::collection::vec((line(20), rounds, line(60)), 1..8)
}

fn layers() -> impl Strategy<Value = Vec<Layer<'static>>> {
    let layer = (text(500), prop::sample::select(&[Keep::Head, Keep::Relevant][..]));
    prop::collection::vec(layer.prop_map(|(text, keep)| Layer::new("notes", text).keep(keep)), 0..3)
}

fn fitted(messages: &[Value], limit: usize, model: &str) -> FittedMessages {
    fit_messages(messages.to_vec(), limit, model, &MessageOptions::default()).unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 80, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn each_service_takes_the_result_and_the_receipt_accounts_for_it(exchanges in exchanges(4), layers in layers(), limit in 1_000..5_000usize) {
        for api in [Api::Chat, Api::Responses, Api::Anthropic] {
            let (messages, options) = (api.messages(&exchanges), MessageOptions { layers: layers.clone(), ..MessageOptions::default() });
            let chat = fit_messages(messages.clone(), limit, api.model(), &options).unwrap();
            prop_assert_eq!(api.violation(&chat), None);

            let system = Some(chat.system.clone()).filter(|system| system != "");
            let again = fit_messages(chat.messages.clone(), limit, api.model(), &MessageOptions { system, ..MessageOptions::default() }).unwrap();
            prop_assert!(chat.tokens <= limit && again.tokens == chat.tokens && again.messages == chat.messages);

            prop_assert!(chat.receipt.iter().map(|row| row.index).eq(0..messages.len()));
            let kept = Vec::from_iter(chat.receipt.iter().filter(|row| row.status != LayerStatus::Dropped));
            let own = &chat.messages[chat.messages.len() - kept.len()..];
            for (row, message) in kept.iter().zip(own) {
                prop_assert_eq!(row.reason == "it fits", *message == messages[row.index], "{:?}", row);
            }
            let last_words = &exchanges.last().unwrap().0;
            prop_assert!(own.iter().any(|it| it["role"] == "user" && it["content"].as_str().is_some_and(|it| it.ends_with(last_words))));
            prop_assert_eq!((&*kept[0].role, kept.last().unwrap().index), ("user", messages.len() - 1));
            let takes_turns = own.windows(2).all(|pair| pair[0]["role"] != pair[1]["role"]);
            prop_assert!(api != Api::Anthropic || takes_turns);
        }
    }

    #[test]
    fn plain_chat_is_counted_by_openais_published_rule(exchanges in exchanges(0), layers in layers(), limit in 200..2_000usize) {
        let messages = [vec![json!({ "role": "system", "name": "shop", "content": "Be brief." })], Api::Chat.messages(&exchanges)].concat();
        let chat = fit_messages(messages, limit, "gpt-4o", &MessageOptions { layers, ..MessageOptions::default() }).unwrap();
        let fields = chat.messages.iter().flat_map(|message| message.as_object().unwrap());
        let counted: usize = fields.map(|(key, text)| o200k(text.as_str().unwrap()) + usize::from(key == "name")).sum();
        prop_assert_eq!((chat.tokens, chat.exact), (counted + 3 * chat.messages.len() + 3, true));
        prop_assert!(chat.messages[0]["content"].as_str().unwrap().starts_with("Be brief."));
    }

    #[test]
    fn what_fits_is_left_alone(exchanges in exchanges(2)) {
        for api in [Api::Chat, Api::Responses, Api::Anthropic] {
            let messages = api.messages(&exchanges);
            let whole = fitted(&messages, usize::MAX, api.model()).tokens;
            prop_assert_eq!(fitted(&messages, whole, api.model()).messages, messages);
        }
    }
}

fn tool_loop(rounds: usize) -> Vec<Exchange> {
    vec![("Count the shelves.".into(), vec![vec![words(100)]; rounds], String::new())]
}

#[test]
fn a_growing_loop_keeps_its_task_and_is_cut_seldom_so_that_the_cache_hits() {
    let layers = vec![Layer::new("manual", words(9_000))];
    let options = MessageOptions { layers, ..MessageOptions::default() };
    let turn = |rounds| fit_messages(Api::Chat.messages(&tool_loop(rounds)), 8_000, "gpt-4o", &options).unwrap();
    let turns = Vec::from_iter((1..=120).map(turn));
    let changes = turns.windows(2).filter(|pair| !pair[1].messages.starts_with(&pair[0].messages)).count();
    assert!((5..=12).contains(&changes), "{changes}");
    assert!(turns.iter().all(|chat| chat.messages[1]["content"] == "Count the shelves." && chat.tokens > 5_600));

    let tight = MessageOptions { cut_step: Some(0), ..MessageOptions::default() };
    assert!(fit_messages(Api::Chat.messages(&tool_loop(120)), 8_000, "gpt-4o", &tight).unwrap().tokens > 7_850);
}

#[test]
fn a_greeting_does_not_take_the_place_of_the_task() {
    let opening = [said("assistant", "How can I help?"), said("user", "Plan my trip."), said("assistant", "Gladly.")];
    let later = (0..41).map(|n| said(["user", "assistant"][n % 2], &words(50)));
    let chat = fitted(&Vec::from_iter(opening.iter().cloned().chain(later)), 500, "gpt-4o");
    assert_eq!(chat.messages[..2], opening[1..]);
}

#[test]
fn the_error_for_long_pinned_layers_names_a_limit_that_holds_them() {
    let options =
        MessageOptions { layers: vec![Layer::new("rules", words(300)).pinned()], ..MessageOptions::default() };
    let within = |limit| fit_messages(vec![said("user", &words(50))], limit, "gpt-4o", &options);
    let needed = within(1_000).unwrap().tokens;
    assert_eq!(
        within(200).unwrap_err().message(),
        format!("what cannot be cut takes {needed} tokens, over the limit of 200")
    );
    assert_eq!(within(needed).unwrap().tokens, needed);
}

#[test]
fn recalled_text_joins_the_newest_message_and_other_layers_the_system_text() {
    let layers = vec![Layer::new("rules", "Be brief."), Layer::new("log", "We sold pears.").keep(Keep::Relevant)];
    let messages = vec![said("user", "Hello."), said("assistant", "Hello."), said("user", "What did we sell?")];
    let options = MessageOptions { layers, ..MessageOptions::default() };
    let chat = fit_messages(messages.clone(), 500, "claude-opus-5-5", &options).unwrap();
    assert_eq!((&chat.system, &chat.messages[..2]), (&json!("# rules\n\nBe brief.\n\n"), &messages[..2]));
    assert_eq!(chat.messages[2]["content"], "# log\n\nWe sold pears.\n\nWhat did we sell?");

    let at_a_gateway = MessageOptions { format: Some(MessageFormat::OpenAi), ..options };
    let chat = fit_messages(messages, 500, "claude-opus-5-5", &at_a_gateway).unwrap();
    assert_eq!((&chat.system, &chat.messages[0]["role"]), (&json!(""), &json!("system")));
}

#[test]
fn tools_and_files_take_room() {
    let image = json!({ "type": "image_url", "image_url": { "url": format!("data:image/png;base64,{}", "A".repeat(1 << 20)) } });
    let messages = vec![json!({ "role": "user", "content": [image] })];
    let tool = json!({ "type": "function", "function": { "name": "look", "description": words(500) } });
    let options = MessageOptions { tools: vec![tool], file_tokens: Some(900), ..MessageOptions::default() };
    let chat = fit_messages(messages.clone(), 2_000, "gpt-4o", &options).unwrap();
    assert!(!chat.exact && chat.tool_tokens > 500 && chat.tokens == chat.tool_tokens + 907, "{}", chat.tokens);
    assert_eq!(fitted(&messages, 8_000, "gpt-4o").tokens, 6_007);
    let error = fit_messages(messages.clone(), 2_000, "gpt-4o", &MessageOptions::default()).unwrap_err();
    assert!(error.hint().unwrap().contains("file_tokens"));
    let mut small = messages;
    small[0]["content"][0]["image_url"]["detail"] = "low".into();
    assert_eq!(fitted(&small, 2_000, "gpt-4o").tokens, 757);
}

#[test]
fn recalled_text_takes_a_quarter_of_the_limit_unless_it_fits_whole_or_has_a_limit() {
    let taken = |notes: usize, max_tokens| {
        let text: String = (0..notes).map(|n| format!("- We sold {n} pears.\n")).collect();
        let layers = vec![Layer { max_tokens, ..Layer::new("notes", text).keep(Keep::Relevant) }];
        let options = MessageOptions { layers, ..MessageOptions::default() };
        fit_messages(vec![said("user", "Pears?")], 4_000, "gpt-4o", &options).unwrap().layers[0].tokens
    };
    assert!(
        (950..=1_000).contains(&taken(2_000, None)) && taken(300, None) > 2_000 && taken(2_000, Some(2_500)) > 2_400
    );
}

#[test]
fn what_cannot_be_fitted_or_read_is_an_error_that_names_the_message() {
    let error = |messages| fit_messages(messages, 100, "gpt-4o", &MessageOptions::default()).unwrap_err().to_string();
    assert!(error(vec![said("system", "Hi."), said("user", &words(500))]).contains("message 1 takes 504"));
    for odd in [json!("Hi."), said("human", "Hi."), json!({ "type": "ai", "content": "Hi." })] {
        assert!(error(vec![said("user", "Hi."), odd]).contains("message 1 is in neither"));
    }
}

#[test]
fn opening_system_messages_move_to_system_only_in_anthropics_format() {
    let cached = json!({ "type": "text", "text": "Be kind.", "cache_control": { "type": "ephemeral" } });
    let rest = [said("user", "Hi"), said("system", "Now in German.")];
    let messages =
        [&[said("system", "Be brief."), json!({ "role": "system", "content": [cached] })], &rest[..]].concat();
    let options = MessageOptions { system: Some("Serve.".into()), ..MessageOptions::default() };
    assert_eq!(fit_messages(messages.clone(), 500, "gpt-4o", &options).unwrap().messages, messages);

    let options = MessageOptions { format: Some(MessageFormat::Anthropic), ..options };
    let chat = fit_messages(messages, 500, "claude-haiku-4-5", &options).unwrap();
    assert_eq!(chat.messages, rest);
    assert_eq!(chat.system, json!([{ "type": "text", "text": "Serve.\n\nBe brief." }, cached]));
    let reasons = Vec::from_iter(chat.receipt.iter().map(|row| &row.reason));
    assert_eq!(reasons, ["it is now in `system`", "it is now in `system`", "it fits", "system text always stays"]);
}

#[test]
fn a_whole_layer_is_told_of_its_own_limit_only_if_it_is_over_it() {
    let whole = |name, cap| Layer::new(name, words(200)).whole().max_tokens(cap);
    let layers = vec![whole("first", 5), Layer::new("notes", words(900)), whole("over", 5), whole("under", 400)];
    let options = MessageOptions { layers, ..MessageOptions::default() };
    let chat = fit_messages(vec![said("user", "Hi")], 500, "gpt-4o", &options).unwrap();
    let over = "it is longer than its own limit";
    let reasons = Vec::from_iter(chat.layers.iter().map(|row| &row.reason));
    assert_eq!(reasons, [over, "kept the start", over, "the layers above it took the room"]);
}
