use serde_json::json;
use squads_testkit::{Answer, Refusal};

use crate::client::{ask, with};
use crate::{anthropic, chat, gemini, ollama, responses};

#[test]
fn each_service_misbehaves_in_its_own_way() {
    let (claude, gemini) = (anthropic::request("claude-opus-5-5"), gemini::request("gemini-3-pro"));
    let (gpt, responses) = (chat::request("gpt-4.1"), responses::request("gpt-5.5"));
    let (ollama, routed) = (ollama::request("qwen3"), chat::request("google/gemini-3-pro"));
    let rows = [
        (&chat::at("/groq/v1", "llama"), Answer::GarbledCall, 400, "tool_use_failed"),
        (&ollama, Answer::GarbledCall, 500, "error parsing tool call"),
        (&gemini, Answer::GarbledCall, 200, "MALFORMED_FUNCTION_CALL"),
        (&ollama, Answer::NoTools, 400, "qwen3 does not support tools"),
        (&chat::request("gemma3:4b"), Answer::NoTools, 400, "does not support tools"),
        (&chat::request("local"), Answer::NoTools, 500, "--jinja"),
        (&chat::at("/vllm/v1", "local"), Answer::NoTools, 400, "--enable-auto-tool-choice"),
        (&routed, Answer::NoTools, 404, "No endpoints found"),
        (&routed, Refusal::Overloaded.into(), 503, "Provider returned error"),
        (&gemini, Answer::Blocked, 200, "blockReason"),
        (&claude, Answer::Blocked, 200, r#""stop_reason":"refusal""#),
        (&gpt, Answer::Blocked, 200, r#""finish_reason":"content_filter""#),
        (&responses, Answer::Blocked, 200, r#""reason":"content_filter""#),
        (&chat::azure(), Answer::Blocked, 400, "content_filter"),
    ];
    for (request, answer, status, words) in rows {
        let response = ask(request, answer);
        assert!(response.status == status && response.body.contains(words), "{words}: {}", response.body);
    }
    assert!(ask(&gemini, Answer::Blocked).all("/candidates").is_empty());
    let arguments = "/choices/0/delta/tool_calls/0/function/arguments";
    for (request, pointer) in [(&claude, "/delta/partial_json"), (&gpt, arguments), (&responses, "/arguments")] {
        assert_eq!(ask(request, Answer::GarbledCall).joined(pointer), r#"{"path": "notes"#);
    }
}

#[test]
fn reasoning_uses_up_a_small_limit() {
    let gemini = with(&gemini::request("gemini-3-pro"), json!({"generationConfig": {"maxOutputTokens": 99}}));
    let rows = [
        (with(&anthropic::request("claude-opus-5-5"), json!({"max_tokens": 99})), "max_tokens", "output_tokens"),
        (with(&chat::request("gpt-5"), json!({"max_completion_tokens": 99})), "length", "completion_tokens"),
        (with(&chat::request("kimi-k3"), json!({"max_tokens": 99})), "length", "reasoning_tokens"),
        (with(&responses::request("gpt-5.5"), json!({"max_output_tokens": 99})), "max_output_tokens", "output_tokens"),
        (gemini, "MAX_TOKENS", "thoughtsTokenCount"),
        (with(&ollama::request("qwen3"), json!({"options": {"num_predict": 99}})), "length", "eval_count"),
    ];
    for (request, reason, count) in rows {
        let body = |tokens| ask(&request, Answer::Thinks { tokens, then: Answer::text("Soup.").into() }).body;
        let cut_off = body(100);
        assert!(cut_off.contains(reason) && cut_off.contains(&format!("\"{count}\":99")), "{cut_off}");
        assert!(!cut_off.contains("Soup.") && body(99).contains("Soup."));
    }
}

#[test]
fn reasoning_is_part_of_the_fifty_written_tokens() {
    let response = ask(&gemini::request("gemini-3-pro"), Answer::text("Soup."));
    assert_eq!(response.all("/usageMetadata/candidatesTokenCount"), [30]);
    assert_eq!(response.all("/usageMetadata/thoughtsTokenCount"), [20]);
}

#[test]
fn openai_reports_usage_only_when_asked() {
    let usage = |request| ask(&request, Answer::text("Soup.")).all("/usage/completion_tokens");
    assert_eq!(usage(chat::request("gpt-4.1")), [50]);
    assert!(usage(with(&chat::request("gpt-4.1"), json!({"stream_options": null}))).is_empty());
}
