//! The compiler's promises, on text that is hard to count and to cut, against an independent tokenizer.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use pulldown_cmark::{Event, Parser, Tag};
use squads_core::{Context, Keep, Layer, LayerStatus, Tokenizer, count_tokens, fit};

use crate::support::{o200k, words};

#[rustfmt::skip]
const FRAGMENTS: [&str; 34] = [
    "The price rose by 12345 units. ", "it's", " ", "   ", "\t", "\n", "\n", "\n\n", "\n\n", "\r\n", "\r\n\r\n", " \n", "\n \r",
    "客户反馈说价格太高，", "。", "\u{3000}", "👩‍👩‍👧‍👦", "🎉", "e\u{301}", "\u{a0}", "\u{2028}", "/", "\n// note\n", "\n    let x = f(a)?;\n",
    "\n## 2027-01-02: Entry\n", "\n- item", "<|endoftext|>", "{{x}}", "\n```rust\n", "\n```\n", "\n~~~~\n", "`", "!!", "CamelCase",
];

pub fn text(most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&FRAGMENTS[..]), 0..most).prop_map(|fragments| fragments.concat())
}

fn layers() -> impl Strategy<Value = Vec<Layer<'static>>> {
    let keep = prop::sample::select(&[Keep::Head, Keep::Tail, Keep::Newest][..]);
    let body = prop_oneof![text(30), text(1_200), text(600).prop_map(|text| text.replace('\n', " "))];
    prop::collection::vec((body, keep, any::<bool>()), 1..7).prop_map(|layers| {
        let layer =
            |(number, (text, keep, grows))| Layer { grows, ..Layer::new(format!("layer{number}"), text).keep(keep) };
        layers.into_iter().enumerate().map(layer).collect()
    })
}

fn is_short(context: &Context, layer: usize) -> bool {
    matches!(context.layers[layer].status, LayerStatus::Cut | LayerStatus::Dropped)
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_count_is_exact_within_the_limit_and_nearly_fills_it(layers in layers(), limit in prop_oneof![0..200usize, 200..6_000usize]) {
        let cl100k = |text: &str| tiktoken_rs::cl100k_base_singleton().encode_ordinary(text).len();
        for (model, reference) in [("gpt-4o", o200k as fn(&str) -> usize), ("gpt-4", cl100k)] {
            let context = fit(&layers, limit, model).unwrap();
            prop_assert_eq!(context.tokens, reference(&context.text));
            prop_assert_eq!(context.tokens, context.layers.iter().map(|layer| layer.tokens).sum::<usize>());
            prop_assert!(context.tokens <= limit);
            if limit >= 2_000 && (0..layers.len()).any(|layer| is_short(&context, layer)) {
                prop_assert!(context.tokens * 100 >= limit * 95, "{} of {limit}", context.tokens);
            }
        }
    }

    #[test]
    fn layers_keep_to_their_own_terms_and_the_count_stays_exact(
        mut layers in layers(),
        terms in prop::collection::vec((-1..2, prop::option::of(0..400usize), any::<bool>(), any::<bool>()), 6),
        limit in 0..3_000usize,
    ) {
        for (layer, terms) in layers.iter_mut().zip(terms) {
            (layer.priority, layer.max_tokens, layer.whole, layer.bare) = terms;
        }
        layers[0].keep = Keep::Relevant;
        let context = squads_core::fit_for("the price", &layers, limit, "gpt-4o").unwrap();
        prop_assert!(context.tokens == o200k(&context.text) && context.tokens <= limit, "{:?}", context);
        for (layer, row) in layers.iter().zip(&context.layers) {
            prop_assert!(row.tokens <= layer.max_tokens.unwrap_or(limit) && !(layer.whole && row.status == LayerStatus::Cut));
            prop_assert_eq!(context.text.contains(&format!("# {}\n", layer.name)), row.tokens > 0 && !layer.bare);
        }
    }

    #[test]
    fn if_everything_fits_nothing_is_cut(layers in layers()) {
        let whole = fit(&layers, usize::MAX, "gpt-4o").unwrap();
        prop_assert_eq!(&fit(&layers, whole.tokens, "gpt-4o").unwrap().text, &whole.text);
        prop_assert!(layers.iter().all(|layer| whole.text.contains(layer.text.trim())));
    }

    #[test]
    fn ordinary_layers_go_from_the_bottom_up_and_growing_ones_leave_half(layers in layers(), limit in 100..6_000usize) {
        let context = fit(&layers, limit, "gpt-4o").unwrap();
        let mut room = limit;
        for (rank, layer) in layers.iter().enumerate() {
            let below = || context.layers[rank + 1..].iter().map(|layer| layer.tokens).sum::<usize>();
            prop_assert!(layer.grows || !is_short(&context, rank) || below() == 0);
            let squeezes = (rank + 1..layers.len()).any(|lower| !layers[lower].grows && is_short(&context, lower));
            prop_assert!(!(layer.grows && squeezes) || context.layers[rank].tokens <= (room / 2).max(1_000));
            room -= context.layers[rank].tokens;
        }
    }

    #[test]
    fn counts_add_up_in_every_public_vocabulary(text in text(300)) {
        for model in ["gpt-4o", "gpt-4", "llama3.1", "qwen2.5", "deepseek-v3", "deepseek-v4", "mistral-nemo", "kimi-k2", "glm-4.6", "glm-5", "minimax-m2"] {
            let whole = tiktoken::get_encoding(Tokenizer::for_model(model).name()).unwrap().count(&text);
            prop_assert_eq!(count_tokens(&text, model), whole, "{}", model);
        }
    }

    #[test]
    fn no_cut_leaves_a_fence_open_or_takes_prose_for_code(limit in 40..1_500usize, keep in prop::sample::select(&[Keep::Head, Keep::Tail][..])) {
        let part = |n: usize| format!("Prose number {n}.\n\n```python\n{}```\n\n", "code = call(1)\n".repeat(n % 5 * 30));
        let text: String = (0..200).map(part).collect();
        let context = fit(&[Layer::new("guide", text).keep(keep), Layer::new("task", "Prose at the end.").pinned()], limit, "gpt-4o").unwrap();
        let mut in_code = false;
        for event in Parser::new(&context.text) {
            match event {
                Event::Start(tag) => in_code = matches!(tag, Tag::CodeBlock(_)),
                Event::Text(text) if in_code => prop_assert!(!text.contains("Prose") && !text.contains("cut to fit"), "{}", context.text),
                Event::Text(text) => prop_assert!(!text.contains("call(1)"), "{}", context.text),
                _ => {}
            }
        }
    }
}

#[test]
fn a_cut_falls_between_blocks_where_it_can_and_names_the_file() {
    let text: String = (1..=300).map(|n| format!("Block {n} starts\nand block {n} ends.\n\n")).collect();
    let context = fit(&[Layer::new("notes", text).at_path("notes.md")], 500, "gpt-4o").unwrap();
    assert!(context.text.ends_with("ends.\n\n[The rest was cut to fit. It is in notes.md]\n\n"), "{}", context.text);
}

#[test]
fn a_priority_decides_who_gets_room_and_not_who_stands_first() {
    let layers = [
        Layer::new("notes", words(900)),
        Layer::new("schema", words(900)).whole().priority(2),
        Layer::new("log", words(900)).max_tokens(100).priority(2),
        Layer::new("question", "Why?").bare().priority(1),
    ];
    let context = fit(&layers, 500, "gpt-4o").unwrap();
    let reasons = ["kept the start", "it does not fit whole", "it is longer than its own limit", "it fits"];
    assert_eq!(Vec::from_iter(context.layers.iter().map(|row| &row.reason)), reasons);
    assert!(context.text.starts_with("# notes") && context.text.ends_with("]\n\nWhy?\n\n") && context.tokens > 480);
}

#[test]
fn pinned_layers_that_do_not_fit_are_an_error_with_their_sizes() {
    let layers = [Layer::new("rules", words(300)).pinned(), Layer::new("task", words(100)).pinned()];
    let error = fit(&layers, 200, "gpt-4o").unwrap_err();
    assert_eq!(error.message(), "the pinned layers take 408 tokens, over the limit of 200: rules 304, task 104");
    let error = fit(&[layers[0].clone().whole().max_tokens(100)], 2_000, "gpt-4o").unwrap_err();
    assert_eq!(error.message(), "the pinned layer `rules` does not fit its own limit");
}

#[test]
fn a_log_keeps_its_newest_entries_however_its_dates_are_spelled() {
    let spellings: [fn(usize) -> String; 7] = [
        |day| format!("## 2026-12-{day:02}"),
        |day| format!("### Run on {day} December 2026"),
        |day| format!("## Dec {day}, 2026"),
        |day| format!("## 2026年12月{day}日"),
        |day| format!("- **{day:02}.12.2026**:"),
        |day| format!("## 12/{day}/2026"),
        |day| format!("## 2026-12-01 {:02}:{:02}", 9 + day / 10, day % 10),
    ];
    for date in spellings {
        let entries: Vec<String> =
            (1..=28).map(|day| format!("{}\nentry-{day}! {}\n\n", date(day), words(40))).collect();
        for log in [entries.concat(), entries.iter().rev().cloned().collect()] {
            let context =
                fit(&[Layer::new("state", format!("# State\n\n{log}")).keep(Keep::Newest)], 400, "gpt-4o").unwrap();
            assert!(context.text.contains("entry-28!") && !context.text.contains("entry-1!"), "{}", context.text);
        }
    }
}

#[test]
fn one_unbroken_megabyte_is_cut_like_any_other_text() {
    for unit in ["x", "字", "🎉", "ab "] {
        let context = fit(&[Layer::new("blob", unit.repeat(1 << 20))], 2_000, "gpt-4o").unwrap();
        assert_eq!(context.tokens, o200k(&context.text));
        assert!((1_900..=2_000).contains(&context.tokens), "{unit}: {}", context.tokens);
    }
}

#[test]
fn only_a_public_tokenizer_is_called_exact() {
    for model in ["gpt-5.4", "openai/gpt-4o", "o3-mini", "meta-llama/Llama-3.3-70B", "qwen3:8b", "deepseek-chat"] {
        assert!(Tokenizer::for_model(model).is_exact(), "{model}");
    }
    for model in
        ["claude-sonnet-4-5", "gemini-2.5-pro", "llama-4-scout", "qwen3.5-27b", "mixtral-8x7b", "deepseek-r1:8b"]
    {
        assert!(!Tokenizer::for_model(model).is_exact(), "{model}");
    }
    let text = words(1_000);
    assert_eq!(
        ["claude-3-5-haiku", "claude-sonnet-4-20250514", "claude-opus-4.7"].map(|model| count_tokens(&text, model)),
        [1_400, 1_400, 1_800]
    );
    let context = fit(&[Layer::new("notes", words(5_000))], 3_000, "claude-opus-4-7").unwrap();
    assert_eq!((context.exact, context.tokens), (false, count_tokens(&context.text, "claude-opus-4-7")));
    assert!((2_850..=3_000).contains(&context.tokens));
}
