//! Gemini's `streamGenerateContent`.

use serde_json::{Value, json};

use super::{Ending, Frames, GARBLED_ARGUMENTS, Turn, words};
use crate::json::field;
use crate::signature::sign;

pub fn frames(turn: &Turn<'_>) -> Frames {
    let frame = |mut value: Value| {
        (value["modelVersion"], value["responseId"]) = (turn.service.model.into(), turn.id("response", 0).into());
        format!("data: {value}\r\n\r\n")
    };
    let mut usage = json!({"promptTokenCount": 1000, "cachedContentTokenCount": 200, "totalTokenCount": 1000});
    if turn.ending == Ending::Blocked {
        let feedback = json!({"blockReason": "PROHIBITED_CONTENT"});
        return (Vec::new(), vec![frame(json!({"promptFeedback": feedback, "usageMetadata": usage}))]);
    }
    usage["totalTokenCount"] = (1000 + turn.written).into();
    // Thoughts are counted apart from the rest, and a count of zero is left out.
    let counts = [("candidatesTokenCount", turn.written - turn.reasoned()), ("thoughtsTokenCount", turn.reasoned())];
    for (key, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
        usage[key] = count.into();
    }
    let candidate = |part: Value| json!({"index": 0, "content": {"role": "model", "parts": [part]}});
    let mut last = candidate(json!({"text": ""}));
    last["finishReason"] = turn.stop_reason(["STOP", "STOP", "MAX_TOKENS", "SAFETY"]).into();
    if turn.ending == Ending::GarbledCall {
        let message = format!("Malformed function call: {}({GARBLED_ARGUMENTS}", turn.service.first_tool());
        last = json!({"index": 0, "content": {}, "finishReason": "MALFORMED_FUNCTION_CALL", "finishMessage": message});
    }
    let frames = parts(turn).into_iter().map(|part| frame(json!({"candidates": [candidate(part)]})));
    (frames.collect(), vec![frame(json!({"candidates": [last], "usageMetadata": usage}))])
}

fn parts(turn: &Turn<'_>) -> Vec<Value> {
    let config = field(field(turn.service.body, "generationConfig"), "thinkingConfig");
    let thoughts = if *field(config, "includeThoughts") == true { turn.reasoning() } else { "" };
    let mut parts: Vec<Value> = words(thoughts).map(|word| json!({"text": word, "thought": true})).collect();
    parts.extend(words(turn.text).map(|word| json!({"text": word})));
    for (index, (name, arguments)) in turn.calls.iter().enumerate().filter(|_| turn.ending == Ending::Done) {
        let mut part = json!({"functionCall": {"name": name, "args": arguments}});
        // Of parallel calls, only the first is signed.
        if turn.reasons && index == 0 {
            part["thoughtSignature"] = sign(turn.service, &format!("signed_call_{}_0", turn.number), name).into();
        }
        parts.push(part);
    }
    parts
}
