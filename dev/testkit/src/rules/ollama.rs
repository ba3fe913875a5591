//! Ollama's own API, after the SDK's `_types.py`. Ollama ignores unknown fields, and refuses those of a wrong type.

use super::{Checked, is_base64};
use crate::json::{list, text};
use crate::service::Service;

pub fn check(service: &Service<'_>) -> Checked {
    let body = service.body;
    require!(!service.model.is_empty(), "model is required");
    let format = &body["format"];
    require!(
        format.is_null() || format.is_object() || format == "json" || format == "",
        "invalid format: {format}; expected \"json\" or a valid JSON Schema object"
    );
    for message in list(&body["messages"]) {
        require!(
            message["content"].is_null() || message["content"].is_string(),
            "json: cannot unmarshal array into Go struct field ChatRequest.messages.content of type string"
        );
        require!(
            list(&message["tool_calls"]).iter().all(|call| call["function"]["arguments"].is_object()),
            "json: cannot unmarshal string into Go struct field ChatRequest.messages.tool_calls.function.arguments \
             of type api.ToolCallFunctionArguments"
        );
        require!(
            list(&message["images"]).iter().all(|image| is_base64(text(image))),
            "illegal base64 data at input byte 4"
        );
    }
    Ok(())
}
