//! Anthropic's Messages: the headers, the settings and the tools.

use serde_json::Value;

use super::{Broken, Checked, anthropic_messages, is_name, refuse_hosted_search, schema};
use crate::json::{entries, is_among, list, text, unknown_key};
use crate::models::Claude;
use crate::service::{Service, Vendor};

/// From the SDK's `message_create_params.py`.
const KEYS: &str = "max_tokens messages cache_control container diagnostics inference_geo metadata output_config \
    service_tier speed stop_sequences stream system thinking tool_choice tools";
const BETA_KEYS: &str = "billing_policy compaction context_management fallback_credit_token fallbacks mcp_servers \
    output_format resumption server_timeout_minutes thread";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub fn check(service: &Service<'_>) -> Checked {
    envelope(service)?;
    tools(service.body)?;
    output_format(&service.body["output_config"])?;
    thinking(service)?;
    if let Some(claude) = Claude::named(service.model) {
        settings(service, &claude)?;
    }
    anthropic_messages::check(service)
}

/// As the SDK's `Anthropic` and `AnthropicVertex` clients send it.
fn envelope(service: &Service<'_>) -> Checked {
    let (request, body) = (service.request, service.body);
    let is_vertex = service.vendor == Vendor::Vertex;
    if !request.has_bearer() && (is_vertex || request.header("x-api-key").is_empty()) {
        let header = if is_vertex { "authorization" } else { "x-api-key" };
        return Err(Broken::new(format!("{header} header is required")).with_status(401));
    }
    if is_vertex {
        // litellm sends the first, and the SDK the second.
        let is_known = is_among(text(&body["anthropic_version"]), "vertex-2023-10-16 2026-10-21");
        require!(is_known, "anthropic_version: Field required");
    } else {
        require!(!request.header("anthropic-version").is_empty(), "anthropic-version: header is required");
        require!(!service.model.is_empty(), "model: Field required");
    }
    let own = if is_vertex { "anthropic_version anthropic_beta" } else { "model" };
    let beta = if betas(service).is_empty() { "" } else { BETA_KEYS };
    // Anthropic's "Versions" page: this version has no sampling settings, whatever the model.
    let version = if is_vertex { text(&body["anthropic_version"]) } else { request.header("anthropic-version") };
    let sampling = if version == "2026-10-21" { "" } else { "temperature top_p top_k" };
    if let Some(key) = unknown_key(body, &format!("{KEYS} {own} {beta} {sampling}")) {
        return Err(Broken::new(format!("{key}: Extra inputs are not permitted")));
    }
    require!(body["max_tokens"].is_u64(), "max_tokens: Field required");
    Ok(())
}

fn betas<'a>(service: &Service<'a>) -> Vec<&'a str> {
    let in_header = service.request.header("anthropic-beta").split(',').map(str::trim);
    in_header.chain(list(&service.body["anthropic_beta"]).iter().map(text)).filter(|name| !name.is_empty()).collect()
}

fn tools(body: &Value) -> Checked {
    let tools = list(&body["tools"]);
    for (index, tool) in tools.iter().enumerate() {
        let kind = tool["type"].as_str().unwrap_or("custom");
        refuse_hosted_search(kind.starts_with("web_search"))?;
        require!(kind != "function", "tools.{index}: Input tag 'function' does not match any of the expected tags");
        if kind != "custom" {
            continue;
        }
        let at = format!("tools.{index}.custom");
        // The pattern is in litellm's `anthropic/chat/transformation.py`, and the fields in the SDK's `tool_param.py`.
        require!(
            is_name(text(&tool["name"]), 128),
            "{at}.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'"
        );
        require!(tool["input_schema"]["type"] == "object", "{at}.input_schema.type: Input should be 'object'");
        // Error text.
        require!(tools[..index].iter().all(|other| other["name"] != tool["name"]), "tools: Tool names must be unique.");
        if tool["strict"] == true {
            schema::anthropic(&tool["input_schema"], &at)?;
        }
    }
    Ok(())
}

/// The SDK's `output_config_param.py` and `json_output_format_param.py`.
fn output_format(config: &Value) -> Checked {
    if let Some(key) = unknown_key(config, "effort format task_budget") {
        return Err(Broken::new(format!("output_config.{key}: Extra inputs are not permitted")));
    }
    let format = &config["format"];
    if format.is_null() {
        return Ok(());
    }
    require!(format["type"] == "json_schema", "output_config.format.type: Input should be 'json_schema'");
    require!(format["schema"].is_object(), "output_config.format.schema: Field required");
    if let Some(key) = unknown_key(format, "type schema") {
        return Err(Broken::new(format!("output_config.format.{key}: Extra inputs are not permitted")));
    }
    schema::anthropic(&format["schema"], "output_config.format.schema")
}

/// The SDK's `thinking_config_*_param.py`.
fn thinking(service: &Service<'_>) -> Checked {
    let thinking = &service.body["thinking"];
    let kind = text(&thinking["type"]);
    require!(thinking.is_null() || !kind.is_empty(), "thinking.type: Field required");
    let binding = if betas(service).contains(&BINDING_BETA) { "block_binding" } else { "" };
    let known = match kind {
        "enabled" => format!("type display budget_tokens {binding}"),
        "adaptive" => format!("type display {binding}"),
        _ => "type".to_owned(),
    };
    if let Some(key) = unknown_key(thinking, &known) {
        return Err(Broken::new(format!("thinking.{kind}.{key}: Extra inputs are not permitted")));
    }
    if kind == "enabled" {
        let budget = thinking["budget_tokens"].as_u64();
        require!(budget >= Some(1024), "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024");
        require!(
            budget < service.request.output_limit(),
            "`max_tokens` must be greater than `thinking.budget_tokens`."
        );
    }
    Ok(())
}

/// pydantic-ai's `profiles/anthropic.py`.
fn settings(service: &Service<'_>, claude: &Claude<'_>) -> Checked {
    let (body, model) = (service.body, service.model);
    let (asked, limit) = (service.request.output_limit().unwrap_or(0), claude.output_limit());
    require!(
        asked <= limit,
        "max_tokens: {asked} > {limit}, which is the maximum allowed number of output tokens for {model}"
    );
    let kind = text(&body["thinking"]["type"]);
    require!(
        kind.is_empty() || claude.takes_thinking(kind),
        "\"thinking.type.{kind}\" is not supported for this model."
    );
    if let Some(effort) = body["output_config"]["effort"].as_str() {
        require!(claude.takes_effort(effort), "This model does not support effort level '{effort}'.");
        let is_top_while_off = is_among(effort, "xhigh max") && is_among(kind, "disabled between_tools");
        require!(
            !is_top_while_off || claude.takes_top_effort_without_thinking(),
            "output_config.effort '{effort}' is not supported when thinking is disabled on this model."
        );
    }
    if is_among(text(&body["tool_choice"]["type"]), "any tool") {
        require!(kind != "enabled", "Thinking may not be enabled when tool_choice forces tool use.");
        require!(
            claude.takes_forced_tools(),
            "tool_choice: type \"tool\" and \"any\" are not supported for this model."
        );
    }
    for (key, value) in entries(body).filter(|(key, _)| is_among(key, "temperature top_p top_k")) {
        require!(claude.takes_sampling(), "`{key}` is deprecated for this model.");
        let suits_thinking = match key {
            "temperature" => value.as_f64() == Some(1.0),
            "top_p" => value.as_f64() >= Some(0.95),
            _ => false,
        };
        require!(suits_thinking || !service.reasons(), "`{key}` may not be set to {value} when thinking is enabled.");
    }
    require!(
        claude.takes_temperature_with_top_p() || body["temperature"].is_null() || body["top_p"].is_null(),
        "`temperature` and `top_p` cannot both be specified for this model. Please use only one."
    );
    Ok(())
}
