//! What other vendors ask of a conversation in OpenAI's chat dialect.

use serde_json::Value;

use super::{Checked, gemini};
use crate::json::{list, text};
use crate::service::{Service, Vendor};
use crate::signature::{is_signed, reasoning_mark};

pub fn check(service: &Service<'_>, messages: &[Value]) -> Checked {
    let turn_start = messages.iter().rposition(|message| message["role"] == "user").unwrap_or(0);
    for (index, message) in messages.iter().enumerate().filter(|(_, message)| message["role"] == "assistant") {
        let calls = list(&message["tool_calls"]);
        let is_current = index > turn_start;
        let needs_reasoning = !calls.is_empty() && service.reasons();
        let reasoning = &message["reasoning_content"];
        match service.vendor {
            // pydantic-ai's `providers/deepseek.py`. An empty string is taken, for a call that had no reasoning.
            Vendor::DeepSeek if needs_reasoning => {
                require!(
                    reasoning.is_string(),
                    "The `reasoning_content` in the thinking mode must be passed back to the API."
                );
                require!(
                    !text(reasoning).trim().is_empty() || !came_with_reasoning(service, calls),
                    "testkit: messages.{index} has a blank in place of its reasoning_content"
                );
            }
            // litellm's `moonshot/chat/transformation.py`.
            Vendor::Kimi if needs_reasoning => {
                require!(
                    !text(reasoning).is_empty(),
                    "thinking is enabled but reasoning_content is missing in assistant tool call message \
                     at index {index}"
                );
            }
            // Error text.
            Vendor::Groq | Vendor::Cerebras => {
                for key in ["reasoning_content", "reasoning_details"] {
                    require!(
                        message.get(key).is_none(),
                        "'messages.{index}' : for 'role:assistant' the following must be satisfied\
                         [('messages.{index}' : property '{key}' is unsupported)]"
                    );
                }
            }
            // litellm's `mistral/common_utils.py`.
            Vendor::Mistral => {
                for id in calls.iter().map(|call| text(&call["id"])) {
                    require!(
                        id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
                        "Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9."
                    );
                }
            }
            Vendor::Google => {
                for (place, call) in calls.iter().enumerate() {
                    let signature = &call["extra_content"]["google"]["thought_signature"];
                    gemini::signature(service, signature, text(&call["function"]["name"]), is_current && place == 0)?;
                }
            }
            Vendor::OpenRouter => details(service, message, index, is_current && came_with_reasoning(service, calls))?,
            _ => {}
        }
    }
    Ok(())
}

fn came_with_reasoning(service: &Service<'_>, calls: &[Value]) -> bool {
    calls.iter().any(|call| text(&call["id"]).ends_with(&reasoning_mark(service)))
}

/// OpenRouter hands `reasoning_details` on as Claude's thinking or Gemini's signature, and relays their errors.
fn details(service: &Service<'_>, message: &Value, index: usize, is_needed: bool) -> Checked {
    let details = list(&message["reasoning_details"]);
    let joined = |key: &str| details.iter().map(|detail| text(&detail[key])).collect::<String>();
    if service.model.starts_with("google/") {
        let data = joined("data");
        require!(!is_needed || !data.is_empty(), "Function call is missing a thought_signature in functionCall parts.");
        require!(data.is_empty() || is_signed(service, &data, ""), "Corrupted thought signature.");
    } else if service.model.starts_with("anthropic/") {
        require!(!is_needed || !details.is_empty(), "testkit: messages.{index} lost its reasoning_details");
        let is_claudes = details.iter().any(|detail| detail["format"] != "google-gemini-v1");
        require!(
            !is_claudes || is_signed(service, &joined("signature"), &joined("text")),
            "messages.{index}.content.0: Invalid `signature` in `thinking` block"
        );
    }
    Ok(())
}
