//! A conversation as rig takes it. A turn that this model made here goes back in the form in which it came.

use std::collections::HashMap;

use rig_core::message::{
    self, AssistantContent, AssistantMessage, CallId, DocumentMediaType, DocumentSourceKind, ImageMediaType, MimeType,
    ToolFunction, ToolName, ToolResult, ToolResultContent, UserContent,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::Xxh3;

use crate::provider::{Attachment, Message, ProviderTurn, Request, Speaker};
use crate::providers::catalog::ModelId;

/// The fields of a block that can be made again from a reply's text and calls.
const PLAIN: &str =
    "type id index status role text content citations call_id name input arguments function functionCall caller";

pub const HIDDEN_SIGNATURE: &str = "signatureAsItCame";

/// What a [`ProviderTurn`] holds.
#[derive(Serialize, Deserialize)]
struct OwnTurn {
    /// Stands for all that came before it.
    after: String,
    message: AssistantMessage,
}

pub struct History {
    pub messages: Vec<message::Message>,
    source: String,
    digest: Xxh3,
}

impl History {
    /// `source` names the service and the model, since another would reject their signatures.
    pub fn of(request: &Request, source: String, keeps_own_turns: bool) -> Self {
        // Other models need their reasoning even after a cut.
        let is_bound = ModelId::read(&request.model).is_some_and(|id| id.binds_thinking());
        let mut history = Self { messages: Vec::new(), source, digest: Xxh3::new() };
        history.messages.extend((!request.system.is_empty()).then(|| message::Message::system(&request.system)));
        history.add_to_digest(is_bound.then_some((&request.system, &request.tools)));
        let mut calls = HashMap::new();
        for said in request.messages.chunk_by(|a, b| a.role == Speaker::Tool && b.role == Speaker::Tool) {
            if let [turn @ Message { role: Speaker::Assistant, .. }] = said {
                let own = turn.provider_turn.as_ref().filter(|own| keeps_own_turns && own.source == history.source);
                let own = own.and_then(|own| OwnTurn::deserialize(&own.turn).ok());
                let own = own.filter(|own| own.after == history.digest());
                let turn = own.map_or_else(|| plain(turn), |own| with_signatures_hidden(own.message));
                calls
                    .extend(turn.tool_calls().map(|it| (it.id.to_string(), (it.id.clone(), it.function.name.clone()))));
                history.messages.extend((!turn.content.is_empty()).then_some(message::Message::Assistant(turn)));
            } else {
                // Files come after all the results, where every service takes them.
                let files = said.iter().flat_map(|message| &message.attachments).map(attachment);
                let content = said.iter().map(|message| words(message, &calls)).chain(files).collect();
                history.messages.push(message::Message::User { content });
            }
            for Message { content, tool_calls, attachments, .. } in said.iter().filter(|_| is_bound) {
                history.add_to_digest((content, tool_calls, attachments));
            }
        }
        history
    }

    /// `message` as the turn that follows, unless its text and its calls say all.
    pub fn next_turn(&self, message: AssistantMessage) -> Option<ProviderTurn> {
        let is_plain = |block: &AssistantContent| {
            let mut fields = block.native_item().and_then(|item| item.as_object()).into_iter().flat_map(|it| it.keys());
            matches!(block, AssistantContent::Text(_) | AssistantContent::ToolCall(_))
                && fields.all(|field| PLAIN.split(' ').any(|plain| plain == field))
        };
        (!message.content.iter().all(is_plain)).then(|| ProviderTurn {
            source: self.source.clone(),
            turn: json!(OwnTurn { after: self.digest(), message }),
            ..ProviderTurn::default()
        })
    }

    fn add_to_digest(&mut self, value: impl Serialize) {
        self.digest.update(&serde_json::to_vec(&value).unwrap_or_default());
    }

    fn digest(&self) -> String {
        format!("{:016x}", self.digest.digest())
    }
}

/// rig drops a signature of Gemini's that is in another Base64 than it expects. The body gets it back under its own name.
fn with_signatures_hidden(mut turn: AssistantMessage) -> AssistantMessage {
    for block in &mut turn.content {
        if let AssistantContent::ToolCall(message::ToolCall { native: Some(native), .. }) = block
            && let Some(signature) = native.item.as_object_mut().and_then(|it| it.shift_remove("thoughtSignature"))
        {
            native.item[HIDDEN_SIGNATURE] = signature;
        }
    }
    turn
}

fn plain(turn: &Message) -> AssistantMessage {
    let text = (!turn.content.is_empty()).then(|| AssistantContent::Text(message::Text::new(&turn.content)));
    let calls = turn.tool_calls.iter().filter_map(|call| {
        let function = ToolFunction::new(ToolName::new(&call.name).ok()?, call.arguments.clone());
        Some(AssistantContent::ToolCall(message::ToolCall::from_wire(&call.id, function)))
    });
    AssistantMessage::new(text.into_iter().chain(calls).collect())
}

fn words(message: &Message, calls: &HashMap<String, (CallId, ToolName)>) -> UserContent {
    let text = message::Text::new(&message.content);
    match message.tool_call_id.as_ref().and_then(|id| calls.get(id)).cloned() {
        Some((call, name)) => UserContent::ToolResult(ToolResult {
            call,
            name,
            content: vec![ToolResultContent::Text(text)],
            is_error: false,
        }),
        None => UserContent::Text(text),
    }
}

pub fn attachment(Attachment { media_type, base64, .. }: &Attachment) -> UserContent {
    let data = DocumentSourceKind::base64(&**base64);
    match ImageMediaType::from_mime_type(media_type) {
        // Left to choose, OpenAI's newer models read an image at its full size, at any price.
        media_type @ Some(_) => UserContent::Image(message::Image {
            data,
            media_type,
            detail: Some(message::ImageDetail::High),
            native: None,
        }),
        None => {
            let media_type = DocumentMediaType::from_mime_type(media_type);
            UserContent::Document(message::Document { data, media_type, additional_params: None })
        }
    }
}
