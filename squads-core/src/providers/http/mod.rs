//! Models behind an HTTP API, through genai.
//!
//! An answer counts only if the server said that it had ended. One that breaks off or stalls is a
//! failure whose cost is unknown.

mod bounded;
pub mod client;
mod request;
mod stream;
mod window;

use std::time::Duration;

use async_trait::async_trait;
use genai::adapter::AdapterKind;
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};

use super::access::Access;
use crate::error::{Error, Result};
use crate::model::Vendor;
use crate::provider::{Billing, Failure, Progress, Provider, Reply, Request};
use crate::runtime;
use crate::store::Store;

const DEFAULT_STALL: Duration = Duration::from_secs(300);
const OLLAMA: &str = "http://localhost:11434";
const OWN_DIALECTS: [&str; 4] = ["anthropic", "minimax", "gemini", "ollama"];

pub struct Http {
    name: String,
    access: Access,
    web: reqwest::Client,
    stall: Duration,
}

impl Http {
    pub fn new(store: &Store, name: &str, vendor: &'static Vendor) -> Result<Self> {
        let mut access = Access::of(store, vendor)?;
        if *vendor == Vendor::OLLAMA {
            access.url.get_or_insert_with(|| OLLAMA.to_owned());
        }
        if access.key.is_none() && access.url.is_none() {
            return Err(access.missing_key());
        }
        let stall = store.settings.of_vendor(vendor).and_then(|settings| settings.stall_seconds);
        Ok(Self {
            name: name.to_owned(),
            web: client::shared(&store.env, access.url.as_deref())?,
            access,
            stall: stall.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(DEFAULT_STALL),
        })
    }

    fn adapter(&self, model: &str) -> Result<AdapterKind> {
        let vendor = self.access.vendor;
        // Some of genai's adapters for OpenAI's dialect go to their vendor whatever address they are given.
        if self.access.url.is_some() && !OWN_DIALECTS.contains(&vendor.name) {
            return Ok(AdapterKind::OpenAI);
        }
        // The newest models of OpenAI and Google need a newer API, which other servers seldom have.
        let is_at_home = self.access.url.is_none() && Vendor::of_model(model) == Some(vendor);
        let newer = AdapterKind::from_model(model).ok().filter(|_| is_at_home);
        let newer = newer.filter(|kind| matches!(kind, AdapterKind::OpenAIResp | AdapterKind::GeminiIx));
        let is_vendors = |kind: &AdapterKind| kind.as_lower_str().replace('_', "") == vendor.name.replace('-', "");
        newer
            .or_else(|| AdapterKind::all().iter().copied().find(is_vendors))
            .ok_or_else(|| Error::usage(format!("`{}` has no API", vendor.name)))
    }

    async fn ask(&self, adapter: AdapterKind, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        let chat = request::chat(request, adapter, &self.source(request));
        let tap = stream::Tap::default();
        let options = request::options(request, adapter)
            .with_stream_header_timeout(self.stall)
            .with_stream_read_timeout(self.stall)
            .with_raw_frame_sink(tap.clone());
        let started = async {
            let client = genai::Client::builder().with_reqwest(self.web.clone()).build()?;
            let target = self.target(&client, ModelIden::new(adapter, &request.model)).await?;
            client.exec_chat_stream(target, chat, Some(&options)).await
        };
        let response =
            runtime::within(started).await?.map_err(|error| Error::failed(format!("{}: {error}", self.name)))?;
        self.read(response.stream, request, adapter, &tap, progress).await
    }

    /// What a turn in this service's own form is good for. Another model would reject its signatures.
    fn source(&self, request: &Request) -> String {
        format!("{}/{}", self.name, request.model)
    }

    /// Both the key and the address are given, so genai reads nothing from the process's environment.
    async fn target(&self, client: &genai::Client, model: ModelIden) -> genai::Result<ServiceTarget> {
        let endpoint = match &self.access.url {
            Some(url) => Endpoint::from_owned(format!("{url}/")),
            None => client.resolve_service_target(model.clone()).await?.endpoint,
        };
        Ok(ServiceTarget { endpoint, auth: AuthData::from_single(self.access.key_or_placeholder()), model })
    }
}

#[async_trait]
impl Provider for Http {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        self.ask(self.adapter(&request.model)?, request, progress).await
    }

    fn billing(&self) -> Billing {
        if *self.access.vendor == Vendor::OLLAMA { Billing::Free } else { Billing::PerCall }
    }

    async fn window(&self, model: &str) -> Option<usize> {
        match *self.access.vendor == Vendor::OLLAMA {
            true => runtime::within(self.ollama_window(model)).await.ok()?,
            false => runtime::within(self.served_window(model)).await.ok()?,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Env, Settings};

    /// This cannot be seen from outside without calling each vendor.
    #[test]
    fn every_vendor_has_an_adapter_for_its_own_server() {
        let env: Env = Vendor::ALL.iter().map(|vendor| (vendor.key_variable(), "key")).collect();
        let store = Store::new(".".into(), Settings::default(), env);
        let adapter = |vendor: &'static Vendor, model| Http::new(&store, vendor.name, vendor).unwrap().adapter(model);
        for vendor in Vendor::ALL.iter().filter(|vendor| **vendor != Vendor::OPENCODE) {
            assert!(adapter(vendor, "any").is_ok(), "{}", vendor.name);
        }
        assert_eq!(adapter(&Vendor::OPENAI, "gpt-6.1-sol").unwrap(), AdapterKind::OpenAIResp);
        assert_eq!(adapter(&Vendor::OPENAI, "gpt-4o").unwrap(), AdapterKind::OpenAI);
    }

    #[tokio::test]
    async fn the_responses_api_gives_text_calls_and_early_ends() {
        use squads_testkit::{Answer, ModelServer};

        let (text, call) = (Answer::text("The sum"), Answer::call("add", serde_json::json!({"a": 1})));
        let server = ModelServer::start([text, call, Answer::CutOff("The".into()), Answer::BreakOff("The".into())]);
        let store = Store::new(".".into(), Settings::default(), Env::from_iter([("OPENAI_BASE_URL", server.url())]));
        let http = Http::new(&store, "openai-api", &Vendor::OPENAI).unwrap();
        let request = Request { model: "gpt-6.1-sol".into(), system: "Add.".into(), ..Request::default() };
        let ask = async || http.ask(AdapterKind::OpenAIResp, &request, &|_| {}).await;
        let reply = ask().await.unwrap();
        assert_eq!((&*reply.text, reply.usage.unwrap().cache_read_tokens), ("The sum", 200));
        assert_eq!(ask().await.unwrap().tool_calls[0].arguments["a"], 1);
        assert!(ask().await.unwrap().cut_off);
        assert_eq!(ask().await.unwrap_err().spent, crate::provider::Spent::Unknown);
    }
}
