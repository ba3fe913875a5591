//! Models behind an HTTP API, through genai.
//!
//! An answer counts only if the server said that it had ended. One that breaks off or stalls is a
//! failure whose cost is unknown.

mod client;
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
use crate::store::Store;

const DEFAULT_STALL: Duration = Duration::from_secs(300);
const OLLAMA: &str = "http://localhost:11434";

pub struct Http {
    name: String,
    access: Access,
    web: reqwest::Client,
    stall: Duration,
    thoughts: request::Thoughts,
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
            thoughts: request::Thoughts::default(),
        })
    }

    fn adapter(&self, model: &str) -> Result<AdapterKind> {
        let vendor = self.access.vendor;
        // The newest models of OpenAI and Google need a newer API, which other servers seldom have.
        let is_at_home = self.access.url.is_none() && Vendor::of_model(model) == Some(vendor);
        let newer = AdapterKind::from_model(model).ok().filter(|_| is_at_home);
        let newer = newer.filter(|kind| matches!(kind, AdapterKind::OpenAIResp | AdapterKind::GeminiIx));
        let is_vendors = |kind: &AdapterKind| kind.as_lower_str().replace('_', "") == vendor.name.replace('-', "");
        newer
            .or_else(|| AdapterKind::all().iter().copied().find(is_vendors))
            .ok_or_else(|| Error::usage(format!("`{}` has no API", vendor.name)))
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
        let adapter = self.adapter(&request.model)?;
        let chat = request::chat(request, adapter, self.access.url.is_none(), &self.thoughts);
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
        let response = started.await.map_err(|error| Error::failed(format!("{}: {error}", self.name)))?;
        self.read(response.stream, adapter, &tap, progress).await
    }

    fn billing(&self) -> Billing {
        if *self.access.vendor == Vendor::OLLAMA { Billing::Free } else { Billing::PerCall }
    }

    async fn window(&self, model: &str) -> Option<usize> {
        if *self.access.vendor == Vendor::OLLAMA {
            self.ollama_window(model).await
        } else {
            self.served_window(model).await
        }
    }
}
