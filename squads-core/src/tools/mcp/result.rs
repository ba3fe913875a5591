//! What a server answers, as text and files for a model.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::provider::Attachment;
use crate::tool::ToolContext;

const MOST_FILES: usize = 8;
/// Anthropic takes no larger image, in Base64.
const LARGEST_FILE: usize = 5 << 20;
/// So many values of structured content are looked for in the text.
const COMPARED_VALUES: usize = 100;

/// The text of a result of `tools/call`. Its images and PDFs are attached.
pub fn text(result: &Value, context: &ToolContext) -> String {
    let blocks = result["content"].as_array().map_or(&[][..], Vec::as_slice);
    let mut text = Vec::from_iter(blocks.iter().map(|block| shown(block, context))).join("\n");
    // Servers are asked to repeat structured content as text. Some only sum it up there.
    let is_all_text = blocks.iter().all(|block| block["type"] == "text");
    if let Some(structured) = result.get("structuredContent").filter(|it| is_all_text && !is_said(it, &text)) {
        text = format!("{text}\n{structured}").trim_start().to_owned();
    }
    let mut notes = context.notes();
    (notes.is_failure, notes.stands_without_files) = (result["isError"] == true, true);
    if notes.is_failure { format!("error: {text}") } else { text }
}

fn shown(block: &Value, context: &ToolContext) -> String {
    let of = |value: &Value, key: &str| value[key].as_str().unwrap_or_default().to_owned();
    let resource = &block["resource"];
    match block["type"].as_str().unwrap_or_default() {
        "text" => of(block, "text"),
        "resource_link" => format!("[{}]({}) {}", of(block, "name"), of(block, "uri"), of(block, "description")),
        "resource" if resource["text"].is_string() => format!("[{}]\n{}", of(resource, "uri"), of(resource, "text")),
        "resource" => file(&of(resource, "uri"), &of(resource, "blob"), context),
        _ => file(&of(block, "mimeType"), &of(block, "data"), context),
    }
}

/// A file's kind is told from its bytes, since a service refuses the whole request for a wrong one.
fn file(label: &str, base64: &str, context: &ToolContext) -> String {
    let has_room = base64.len() <= LARGEST_FILE && context.notes().attachments.len() < MOST_FILES;
    let bytes = has_room.then(|| BASE64_STANDARD.decode(base64).ok()).flatten();
    match bytes.and_then(|bytes| Attachment::of_file(Path::new(""), &bytes).ok().flatten()) {
        Some(file) => {
            context.attach(file);
            format!("[A file: {label}]")
        }
        None => format!("[A file that cannot be shown: {label}]"),
    }
}

fn is_said(structured: &Value, text: &str) -> bool {
    let mut pending = vec![structured];
    let values = std::iter::from_fn(|| {
        let value = pending.pop()?;
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        Some(value)
    });
    let is_in_text = |value: &Value| match value {
        Value::String(string) => text.contains(string) || text.contains(&value.to_string()),
        Value::Number(_) | Value::Bool(_) => text.contains(&value.to_string()),
        _ => !text.is_empty(),
    };
    serde_json::from_str::<Value>(text).is_ok_and(|said| said == *structured)
        || values.take(COMPARED_VALUES).all(is_in_text)
}
