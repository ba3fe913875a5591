//! Asks a server how many tokens it serves a model with, which may be far fewer than the model can hold.

use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::Http;
use super::client::json_of;

const QUESTION_LIMIT: Duration = Duration::from_secs(5);
/// Where vLLM, OpenRouter, Groq, Mistral and llama.cpp put the window in an entry of `/models`.
const PLACES: [&str; 5] =
    ["/max_model_len", "/context_length", "/context_window", "/max_context_length", "/meta/n_ctx"];
/// What Ollama gives a model unless it is told otherwise.
const OLLAMA_DEFAULT: usize = 4_096;

impl Http {
    pub(super) async fn served_window(&self, model: &str) -> Option<usize> {
        let (origin, url) = (self.access.origin()?, self.access.url.as_deref()?);
        let props = self.json(self.web.get(format!("{origin}/props")).timeout(QUESTION_LIMIT));
        let models = self.json(self.web.get(format!("{url}/models")).timeout(QUESTION_LIMIT));
        let (props, models) = tokio::join!(props, models);
        props.and_then(|props| tokens(&props["default_generation_settings"]["n_ctx"])).or_else(|| {
            let entry = match &models.as_ref()?["data"].as_array()?[..] {
                [only] => only,
                entries => entries.iter().find(|entry| entry["id"] == model)?,
            };
            PLACES.iter().find_map(|place| tokens(entry.pointer(place)?))
        })
    }

    /// Ollama cuts a longer prompt in silence, and tells the window only of a model that it has loaded.
    pub(super) async fn ollama_window(&self, model: &str) -> Option<usize> {
        let url = self.access.url.as_deref()?;
        self.json(self.web.post(format!("{url}/api/generate")).json(&json!({"model": model})).timeout(self.stall))
            .await?;
        let loaded = self.json(self.web.get(format!("{url}/api/ps")).timeout(QUESTION_LIMIT)).await?;
        let is_it = |entry: &&Value| entry["name"] == model || entry["name"] == format!("{model}:latest");
        let entry = loaded["models"].as_array()?.iter().find(is_it);
        Some(entry.and_then(|entry| tokens(&entry["context_length"])).unwrap_or(OLLAMA_DEFAULT))
    }

    async fn json(&self, request: RequestBuilder) -> Option<Value> {
        let response = request.bearer_auth(self.access.key_or_placeholder()).send().await.ok()?;
        json_of(response.error_for_status().ok()?).await
    }
}

fn tokens(value: &Value) -> Option<usize> {
    value.as_u64().filter(|tokens| *tokens > 0)?.try_into().ok()
}
