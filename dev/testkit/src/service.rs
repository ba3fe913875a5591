//! Which service a request is meant for.

use serde_json::Value;

use crate::Received;
use crate::json::{field, is_among, list, text};
use crate::models::{Claude, Gpt, gemini_version};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    Azure,
    Cerebras,
    DeepSeek,
    Google,
    Groq,
    Kimi,
    LlamaCpp,
    Mistral,
    Ollama,
    OpenAi,
    OpenRouter,
    Vertex,
    Vllm,
}

/// A request, and whom it is for.
pub struct Service<'a> {
    pub request: &'a Received,
    pub body: &'a Value,
    pub dialect: Dialect,
    pub vendor: Vendor,
    pub model: &'a str,
}

impl Dialect {
    pub fn of_path(path: &str) -> Option<Self> {
        let endings = [
            ("/chat/completions", Self::Chat),
            ("/responses", Self::Responses),
            ("/messages", Self::Anthropic),
            (":streamRawPredict", Self::Anthropic),
            (":streamGenerateContent", Self::Gemini),
            ("/api/chat", Self::Ollama),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, dialect)| dialect)
    }

    pub fn content_type(self) -> &'static str {
        if self == Self::Ollama { "application/x-ndjson" } else { "text/event-stream" }
    }
}

impl Vendor {
    fn of(request: &Received, dialect: Dialect, model: &str) -> Self {
        let path = &request.path;
        let family = model.split('-').next().unwrap_or_default();
        match dialect {
            Dialect::Anthropic if path.ends_with(":streamRawPredict") => Self::Vertex,
            Dialect::Anthropic => Self::Anthropic,
            Dialect::Gemini if path.contains("/publishers/") => Self::Vertex,
            Dialect::Gemini => Self::Google,
            Dialect::Ollama => Self::Ollama,
            _ if path.contains("/deployments/") => Self::Azure,
            _ if path.starts_with("/openai/") && request.headers.contains_key("api-key") => Self::Azure,
            _ if path.contains("/groq/") || path.starts_with("/openai/v1/chat") => Self::Groq,
            _ if path.contains("/cerebras/") => Self::Cerebras,
            _ if path.contains("/vllm/") => Self::Vllm,
            _ if path.contains("/openrouter/") || path.starts_with("/api/v1/") => Self::OpenRouter,
            _ if model.starts_with("anthropic/") || model.starts_with("google/") => Self::OpenRouter,
            _ if path.contains("/ollama/") || model.contains(':') => Self::Ollama,
            _ if family == "deepseek" => Self::DeepSeek,
            _ if family == "kimi" => Self::Kimi,
            _ if family == "gemini" => Self::Google,
            _ if is_among(family, "mistral magistral ministral codestral devstral pixtral") => Self::Mistral,
            _ if Gpt::named(model).is_some() => Self::OpenAi,
            _ => Self::LlamaCpp,
        }
    }
}

impl<'a> Service<'a> {
    pub fn of(request: &'a Received) -> Option<Self> {
        let dialect = Dialect::of_path(&request.path)?;
        let after = |marker| request.path.split_once(marker).and_then(|(_, rest)| rest.split([':', '/']).next());
        let model = after("/models/").or(request.body["model"].as_str()).or(after("/deployments/")).unwrap_or_default();
        Some(Self { request, body: &request.body, dialect, vendor: Vendor::of(request, dialect, model), model })
    }

    pub fn is_openai(&self) -> bool {
        matches!(self.vendor, Vendor::OpenAi | Vendor::Azure)
    }

    /// The model, if OpenAI or Azure serves it: gateways take more than they do.
    pub fn gpt(&self) -> Option<Gpt<'a>> {
        Gpt::named(self.model).filter(|_| self.is_openai())
    }

    /// The effort that is asked for in one of OpenAI's dialects.
    pub fn effort(&self) -> Option<&'a str> {
        self.body["reasoning_effort"].as_str().or(self.body["reasoning"]["effort"].as_str())
    }

    /// Whether the model reasons before it answers this request. The defaults are those of pydantic-ai's profiles.
    pub fn reasons(&self) -> bool {
        let (body, model) = (self.body, self.model);
        let claude_does = Claude::named(model).is_some_and(|claude| claude.thinks_by_default());
        if self.dialect == Dialect::Anthropic {
            let is_forced = is_among(text(&body["tool_choice"]["type"]), "any tool");
            let kind = body["thinking"]["type"].as_str();
            return !is_forced && kind.map_or(claude_does, |kind| kind != "disabled");
        }
        let is_off = self.effort() == Some("none") || body["thinking"]["type"] == "disabled" || body["think"] == false;
        let begins = |names: &[&str]| names.iter().any(|name| model.starts_with(name));
        match self.vendor {
            Vendor::OpenAi | Vendor::Azure => self.gpt().is_some_and(|gpt| gpt.reasons_at(self.effort())),
            Vendor::Google | Vendor::Vertex => gemini_version(model).is_none_or(|version| version >= (2, 5)),
            Vendor::OpenRouter if gemini_version(model) >= Some((3, 0)) => true,
            _ if is_off || body["reasoning"]["enabled"] == false => false,
            Vendor::OpenRouter => {
                begins(&["anthropic/"]) && (claude_does || self.effort().is_some() || body["reasoning"].is_object())
            }
            Vendor::DeepSeek => model != "deepseek-chat" || body["thinking"]["type"] == "enabled",
            Vendor::Kimi => !begins(&["kimi-k2-"]) || model.contains("thinking"),
            Vendor::Groq | Vendor::Cerebras | Vendor::Ollama => {
                ["gpt-oss", "qwen3", "deepseek-r1"].iter().any(|name| model.contains(name)) && !model.contains("coder")
            }
            _ => false,
        }
    }

    /// The name of the first tool that is offered.
    pub fn first_tool(&self) -> &'a str {
        let tool = list(&self.body["tools"]).first().unwrap_or(&Value::Null);
        let places = [tool, &tool["function"], &field(tool, "functionDeclarations")[0]];
        places.into_iter().find_map(|place| place["name"].as_str()).unwrap_or("tool")
    }
}
