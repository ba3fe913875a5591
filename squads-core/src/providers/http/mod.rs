//! Models behind an HTTP API. rig writes and reads each dialect, and the connection is squads' own.
//!
//! An answer counts only if the server said that it had ended. One that breaks off or stalls is a
//! failure whose cost is unknown.

mod aside;
pub mod client;
mod concessions;
mod endpoint;
mod history;
mod reply;
mod request;
mod schema;
mod served;
mod transport;
mod wire;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use rig_core::ProviderError;
use rig_core::completion::{CompletionRequest, Reasoning, adapt};
use rig_core::message::{Message, UserContent};
use rig_core::streaming::{CompletionStream, Item, StreamEvent};
use tokio_util::sync::CancellationToken;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use self::concessions::Concessions;
use self::endpoint::{Dialect, Service};
use self::history::History;
use self::served::Served;
use self::transport::Call;
use self::wire::Wire;
use super::access::Access;
use super::catalog::ModelId;
use crate::error::{Error, Result};
use crate::model::Vendor;
use crate::provider::{Attachment, Billing, Failure, Progress, Provider, Reply, Request, Update};
use crate::runtime;
use crate::store::{CONFIG, Store};
use crate::threads::locked;

const DEFAULT_STALL: Duration = Duration::from_secs(300);
/// In Base64.
const LARGEST_IMAGE_FOR_CLAUDE: usize = 5 << 20;

pub struct Http {
    name: String,
    service: Service,
    web: reqwest::Client,
    stall: Duration,
    conceded: Mutex<Concessions>,
}

impl Http {
    pub fn new(store: &Store, name: &str, vendor: &'static Vendor) -> Result<Self> {
        let settings = store.settings.of_vendor(vendor);
        let service = Service::new(Access::of(store, vendor)?, &store.env, settings.and_then(|it| it.api))?;
        let stall = settings.and_then(|settings| Duration::try_from_secs_f64(settings.stall_seconds?).ok());
        Ok(Self {
            name: name.to_owned(),
            web: client::shared(&store.env, &service.base)?,
            service,
            stall: stall.unwrap_or(DEFAULT_STALL),
            conceded: Mutex::default(),
        })
    }

    fn dialect(&self, model: &str, conceded: &Concessions) -> Dialect {
        self.service.dialect(model, conceded.is_reasoning_alias, !conceded.lacks_responses)
    }

    async fn ask(
        &self,
        request: &Request,
        dialect: Dialect,
        conceded: &Concessions,
        progress: &Progress<'_>,
    ) -> Result<Reply, Failure> {
        let (vendor, model) = (self.service.vendor, request.model.clone());
        let mut history = History::of(request, format!("{}/{model}", self.name), !conceded.refuses_own_turns);
        let completion = request::completion(request, std::mem::take(&mut history.messages), dialect, conceded);
        let (wire, endpoint) = (Wire::new(vendor, dialect, &model), Arc::new(self.service.endpoint(&model, dialect)?));
        let is_alias = conceded.is_reasoning_alias;
        let call = Call {
            web: self.web.clone(),
            runtime: runtime::handle()?,
            endpoint: Arc::clone(&endpoint),
            stall: self.stall,
            adjust: Arc::new(move |body| wire::adjust(body, vendor, &endpoint, &model, is_alias)),
            abandon: CancellationToken::new(),
            aside: Arc::default(),
        };
        let abandons = call.abandon.clone().drop_guard();
        let always_reasons = || ModelId::read(&request.model)?.spec().filter(|spec| !spec.reasoning.can_disable);
        if request::must_not_reason(request, dialect) && always_reasons().is_some() {
            return Err(self.needs_responses(&request.model).into());
        }
        let (mut stream, mut has_begun) = (self.open(&wire, &call, completion)?, false);
        if request::must_not_reason(request, dialect) {
            progress(Update::Notice(&format!(
                "{} does not reason, since in the chat dialect it could call no tool",
                request.model
            )));
        }
        while let Some(Ok(item)) = stream.next().await {
            has_begun |= matches!(item, Item::Event(_));
            if let Item::Event(StreamEvent::Text { text, .. }) = item {
                progress(Update::Text(&text));
            }
        }
        let (ended, aside) = (stream.finish().await, std::mem::take(&mut *locked(&call.aside)));
        let response = ended.map_err(|error| self.failure(&error, aside.error.clone(), has_begun))?;
        abandons.disarm();
        self.reply(response, aside, request, conceded.limit_for(request), &history)
    }

    /// Starts the call, without each option that rig knows the model to refuse. Tools are never left out.
    fn open(&self, wire: &Wire, call: &Call, mut request: CompletionRequest) -> Result<CompletionStream> {
        loop {
            let refused = match wire.stream(call.clone(), request.clone()) {
                Ok(stream) => return Ok(stream),
                Err(problem) => match *problem {
                    ProviderError::UnsupportedOption(refused) => refused,
                    problem => return Err(Error::failed(format!("{}: {problem}", self.name))),
                },
            };
            let is_left_out = match &*refused.option {
                "reasoning" => request.options.reasoning.take().is_some_and(|it| it != Reasoning::Off),
                "temperature" => request.temperature.take().is_some(),
                _ => false,
            };
            if !is_left_out {
                return Err(Error::usage(format!("{}: {refused}", self.name)));
            }
        }
    }

    fn needs_responses(&self, model: &str) -> Error {
        let vendor = self.service.access.vendor.name;
        Error::usage(format!("{model} can call tools only in OpenAI's Responses dialect")).with_hint(format!(
            "use a server that has it, with `providers: {{{vendor}: {{api: responses}}}}` in {CONFIG}"
        ))
    }

    /// Whether `file` would reach `model`, for all that is known without asking. rig would put a remark in its place.
    fn carries(&self, model: &str, file: &Attachment) -> bool {
        let dialect = self.dialect(model, &locked(&self.conceded));
        let said = Message::User { content: vec![history::attachment(file)] };
        let is_text =
            |said: &Message| matches!(said, Message::User { content } if matches!(content[..], [UserContent::Text(_)]));
        let reads = ModelId::read(model).and_then(|id| id.spec()).is_none_or(|spec| spec.input.image || spec.input.pdf);
        reads && !adapt(&[said], Wire::new(self.service.vendor, dialect, model).target()).iter().any(is_text)
    }

    async fn ask_server(&self, model: &str) -> Served {
        runtime::within(self.served(model)).await.ok().flatten().unwrap_or_default()
    }
}

#[async_trait]
impl Provider for Http {
    fn name(&self) -> &str {
        &self.name
    }

    async fn complete(&self, request: &Request, progress: &Progress<'_>) -> Result<Reply, Failure> {
        let mut files = request.messages.iter().flat_map(|message| &message.attachments);
        if let Some(file) = files.find(|file| !self.carries(&request.model, file)) {
            return Err(file.refused_by(&request.model).into());
        }
        let mut conceded = *locked(&self.conceded);
        loop {
            let dialect = self.dialect(&request.model, &conceded);
            // rig would log what the server says, before any secret is taken out of it.
            match self.ask(request, dialect, &conceded, progress).with_subscriber(NoSubscriber::new()).await {
                Ok(reply) => {
                    *locked(&self.conceded) = Concessions { refuses_own_turns: false, ..conceded };
                    return Ok(reply);
                }
                Err(failure) => match conceded.after(&failure, request, dialect) {
                    more if more == conceded => return Err(failure),
                    more => conceded = more,
                },
            }
        }
    }

    fn billing(&self) -> Billing {
        if *self.service.vendor == Vendor::OLLAMA { Billing::Free } else { Billing::PerCall }
    }

    async fn window(&self, model: &str) -> Option<usize> {
        self.ask_server(model).await.window
    }

    fn output_limit(&self) -> Option<usize> {
        locked(&self.conceded).output_limit
    }

    async fn accept(&self, model: &str, file: &Attachment) -> Result<()> {
        let id = ModelId::read(model);
        if !self.carries(model, file) || id.is_none() && self.ask_server(model).await.reads_images == Some(false) {
            return Err(file.refused_by(model));
        }
        if file.is_image()
            && file.base64.len() > LARGEST_IMAGE_FOR_CLAUDE
            && id.is_some_and(|id| *id.maker == Vendor::ANTHROPIC)
        {
            return Err(
                Error::usage(format!("{} is too large for {model}", file.shown())).with_hint("scale it down to 3.7 MB")
            );
        }
        Ok(())
    }
}
