//! A request as rig takes it, without the options that its model would reject.

use rig_core::completion::{CompletionRequest, Effort, GenerationOptions, OnUnsupported, Reasoning, ToolDefinition};
use rig_core::message::{Message, ToolName};
use serde::Deserialize;
use serde_json::{Value, json};

use super::concessions::Concessions;
use super::endpoint::Dialect;
use super::schema;
use crate::model::Vendor;
use crate::provider::Request;
use crate::providers::catalog::ModelId;

pub fn completion(
    request: &Request,
    messages: Vec<Message>,
    dialect: Dialect,
    conceded: &Concessions,
) -> CompletionRequest {
    let id = ModelId::read(&request.model);
    let (takes_effort, takes_temperature) = match &id {
        Some(id) if id.is_since(&Vendor::ANTHROPIC, (4, 6)) => (true, id.version == (4, 6) && request.effort.is_none()),
        Some(id) if id.is_since(&Vendor::OPENAI, (5, 0)) => (id.thinks_unseen(), false),
        Some(id) if *id.maker == Vendor::OPENAI => (id.thinks_unseen(), !id.thinks_unseen()),
        Some(id) if *id.maker != Vendor::ANTHROPIC => {
            (id.spec().is_some_and(|spec| !spec.reasoning.levels.is_empty()), id.maker.name != "kimi")
        }
        _ => (conceded.is_reasoning_alias, !conceded.is_reasoning_alias),
    };
    let effort = request.effort.as_deref().filter(|_| takes_effort).and_then(|it| Effort::deserialize(json!(it)).ok());
    let effort = effort
        .map(|effort| nearest(effort, id.as_ref().and_then(ModelId::spec).map_or(&[], |it| &it.reasoning.levels)));
    let mut options = GenerationOptions::new().on_unsupported(OnUnsupported::Error);
    options.reasoning = if must_not_reason(request, dialect) { Some(Reasoning::Off) } else { effort.map(Into::into) };

    let mut completion = CompletionRequest::new("").options(options);
    completion.chat_history = messages;
    completion.tools = Vec::from_iter(request.tools.iter().filter_map(|tool| {
        Some(ToolDefinition::new(ToolName::new(&tool.name).ok()?, &tool.description, tool.parameters.clone()))
    }));
    completion.temperature = request.temperature.filter(|_| takes_temperature);
    completion.max_tokens = Some(conceded.limit_for(request) as u64).filter(|limit| *limit > 0);
    let mut more = match dialect {
        // Nothing stays with OpenAI, so its reasoning travels with the conversation.
        Dialect::Responses if conceded.is_reasoning_alias || id.as_ref().is_some_and(ModelId::thinks_unseen) => {
            json!({ "store": false, "include": ["reasoning.encrypted_content"] })
        }
        Dialect::Responses => json!({ "store": false }),
        // Left to itself, Ollama has a window of 4,096 tokens and cuts a longer prompt in silence.
        Dialect::Ollama if request.window > 0 => json!({ "num_ctx": request.window, "truncate": false }),
        _ => json!({}),
    };
    if let Some((field, value)) = schema::option(request, dialect).filter(|_| !conceded.lacks_schemas) {
        more[field] = value;
    }
    completion.additional_params = Some(more).filter(|more| *more != Value::Object(Default::default()));
    completion
}

/// The level that a model has which is closest to `wanted`, and of two the higher.
fn nearest(wanted: Effort, levels: &[Effort]) -> Effort {
    let distance = |level: &Effort| ((*level as u8).abs_diff(wanted as u8), std::cmp::Reverse(*level as u8));
    levels.iter().copied().min_by_key(distance).unwrap_or(wanted)
}

/// In the chat dialect, OpenAI's newer models take tools only while they do not reason.
pub fn must_not_reason(request: &Request, dialect: Dialect) -> bool {
    let is_newer = |id: ModelId| id.is_since(&Vendor::OPENAI, (5, 4)) && id.name.eq_ignore_ascii_case(&request.model);
    dialect == Dialect::Chat && !request.tools.is_empty() && ModelId::read(&request.model).is_some_and(is_newer)
}
