//! Asks a server how it serves a model: with how many tokens, which may be far fewer than it can hold, and whether it sees.

use std::time::Duration;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::Http;
use super::client::json_of;
use crate::model::Vendor;

const QUESTION_LIMIT: Duration = Duration::from_secs(5);
/// Where vLLM, OpenRouter, Groq, Mistral and llama.cpp put the window in an entry of `/models`.
const PLACES: [&str; 5] =
    ["/max_model_len", "/context_length", "/context_window", "/max_context_length", "/meta/n_ctx"];
/// Ollama sets memory aside for the whole window that it is asked for.
const OLLAMA_WINDOW: usize = 32_768;

#[derive(Clone, Copy, Default)]
pub struct Served {
    pub window: Option<usize>,
    pub reads_images: Option<bool>,
}

impl Http {
    pub(super) async fn served(&self, model: &str) -> Option<Served> {
        match self.service.vendor.name {
            "ollama" | "ollama-cloud" => self.at_ollama(model).await,
            _ => self.elsewhere(model).await,
        }
    }

    async fn elsewhere(&self, model: &str) -> Option<Served> {
        let (origin, url) = (self.service.access.origin()?, &self.service.base);
        let (props, models) = tokio::join!(
            self.json(self.web.get(format!("{origin}/props"))),
            self.json(self.web.get(format!("{url}/models")))
        );
        let (props, models) = (props.unwrap_or_default(), models.unwrap_or_default());
        let window = tokens(&props["default_generation_settings"]["n_ctx"]).or_else(|| {
            let entry = match &models["data"].as_array()?[..] {
                [only] => only,
                entries => entries.iter().find(|entry| entry["id"] == model)?,
            };
            PLACES.iter().find_map(|place| tokens(entry.pointer(place)?))
        });
        Some(Served { window, reads_images: props["modalities"]["vision"].as_bool() })
    }

    async fn at_ollama(&self, model: &str) -> Option<Served> {
        let show = self.web.post(format!("{}/api/show", self.service.base)).json(&json!({ "model": model }));
        let shown = self.json(show).await?;
        let info = &shown["model_info"];
        let most =
            tokens(&info[format!("{}.context_length", info["general.architecture"].as_str().unwrap_or_default())]);
        let mut parameters = shown["parameters"].as_str().unwrap_or_default().lines();
        let chosen = parameters.find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        let usual = Some(OLLAMA_WINDOW).filter(|_| *self.service.vendor == Vendor::OLLAMA);
        let reads_images = shown["capabilities"].as_array().map(|all| all.contains(&json!("vision")));
        Some(Served { window: chosen.or(usual).into_iter().chain(most).min(), reads_images })
    }

    async fn json(&self, request: RequestBuilder) -> Option<Value> {
        let request = request.timeout(QUESTION_LIMIT).bearer_auth(self.service.access.key_or_placeholder());
        json_of(request.send().await.ok()?.error_for_status().ok()?).await
    }
}

fn tokens(value: &Value) -> Option<usize> {
    value.as_u64().filter(|tokens| *tokens > 0)?.try_into().ok()
}
