//! Runs, steps, calls and tools as spans, by OpenTelemetry's GenAI conventions.
//!
//! They always go to the [`tracing`] subscriber of whoever starts the run. A [`Listener`] hears of the same spans, for a
//! program that has another API to give them to.

mod to_tracing;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};
use tracing::Instrument;

use crate::model::{Money, Usage};
use crate::threads::locked;

/// What stands before each key of a run's metadata.
pub(crate) const METADATA: &str = "squads.metadata.";

tokio::task_local! {
    /// The innermost span around the future that is being polled.
    static CURRENT: Option<Arc<Open>>;
}

/// Hears of a run's spans on the run's own thread. Each starts after its parent, and ends before it.
pub type Listener = Arc<dyn Fn(SpanEvent) + Send + Sync>;

/// A span's attributes by name. Each is text, a number, a boolean or a list of texts.
pub type Attributes = Map<String, Value>;

/// The start or the end of a span.
#[derive(Debug, Clone, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum SpanEvent {
    /// A span has started.
    #[non_exhaustive]
    Started {
        /// Tells it from the other spans of this process.
        id: u64,
        /// If it is absent, or this listener has not heard of it, the span belongs under its caller's.
        parent: Option<u64>,
        /// Such as `chat gpt-4o`.
        name: String,
        /// `client` or `internal`.
        kind: &'static str,
        /// In microseconds since 1970.
        time: i64,
        /// What is known by then.
        attributes: Attributes,
    },
    /// A span has ended.
    #[non_exhaustive]
    Ended {
        /// The span.
        id: u64,
        /// In microseconds since 1970.
        time: i64,
        /// What has become known since its start.
        attributes: Attributes,
        /// Present if its status is an error. It is the description of that.
        error: Option<String>,
    },
}

/// The id of the span that a provider or a tool is being called in, if its run is traced.
pub fn current() -> Option<u64> {
    Span::current().0.map(|open| open.id)
}

/// What a span stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Run,
    Step,
    Call,
    Tool,
}

impl Operation {
    const fn name(self) -> &'static str {
        match self {
            Self::Run => "invoke_workflow",
            Self::Step => "invoke_agent",
            Self::Call => "chat",
            Self::Tool => "execute_tool",
        }
    }

    /// The attribute for what its spans are named after.
    const fn subject(self) -> &'static str {
        match self {
            Self::Run => "gen_ai.workflow.name",
            Self::Step => "gen_ai.agent.name",
            Self::Call => "gen_ai.request.model",
            Self::Tool => "gen_ai.tool.name",
        }
    }

    const fn kind(self) -> &'static str {
        if matches!(self, Self::Call) { "client" } else { "internal" }
    }
}

/// What all the spans of one run share.
pub(crate) struct Trace {
    pub listener: Option<Listener>,
    /// Whether prompts, answers, arguments, results and the messages of errors are wanted.
    pub has_content: bool,
    pub attributes: Value,
}

/// Why a span is no success.
pub(crate) struct Fault {
    /// A word from a short list.
    pub kind: String,
    /// May quote a prompt or an answer.
    pub message: String,
}

/// A span, which ends when it is dropped. Unless it is told its outcome first, it counts as cancelled.
///
/// Where nobody listens it is empty, and none of the closures that it is given is called.
pub(crate) struct Span(Option<Arc<Open>>);

struct Open {
    id: u64,
    operation: Operation,
    trace: Arc<Trace>,
    traced: tracing::Span,
    parent: Option<Arc<Self>>,
    ending: Mutex<Ending>,
}

#[derive(Default)]
struct Ending {
    attributes: Attributes,
    outcome: Option<Result<(), Fault>>,
    /// What its calls have used, of those that say.
    usage: Option<Usage>,
    cost: Money,
    is_unpriced: bool,
}

impl Span {
    /// Starts the span of a run. `describe` gives its subject and a JSON object of attributes.
    pub fn of_run(
        listener: Option<&Listener>,
        trace: impl FnOnce() -> Trace,
        describe: impl FnOnce() -> (String, Value),
    ) -> Self {
        let is_heard = listener.is_some() || to_tracing::is_heard();
        Self(is_heard.then(|| Open::start(Operation::Run, trace().into(), Self::current().0, describe())))
    }

    /// Starts a span inside the current one.
    pub fn start(operation: Operation, describe: impl FnOnce() -> (String, Value)) -> Self {
        Self(
            Self::current().0.map(|parent| Open::start(operation, Arc::clone(&parent.trace), Some(parent), describe())),
        )
    }

    pub fn current() -> Self {
        Self(CURRENT.try_with(Clone::clone).ok().flatten())
    }

    /// `work`, with this as the parent of the spans that start in it: ours, and any of the program's.
    pub fn around<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        let traced = self.0.as_ref().map_or_else(tracing::Span::none, |open| open.traced.clone());
        CURRENT.scope(self.0.clone(), work.instrument(traced))
    }

    /// Adds the attributes of a JSON object, but for those that are null.
    pub fn set(&self, attributes: impl FnOnce() -> Value) {
        if let Some(open) = &self.0 {
            let attributes = present(attributes());
            locked(&open.ending).attributes.extend(attributes);
        }
    }

    /// The same, if content is wanted.
    pub fn set_content(&self, attributes: impl FnOnce() -> Value) {
        if self.0.as_ref().is_some_and(|open| open.trace.has_content) {
            self.set(attributes);
        }
    }

    /// Says what a call has used and cost so far. That is added to the spans around it when it ends.
    pub fn set_spending(&self, usage: Option<Usage>, cost: Option<Money>) {
        if let Some(mut ending) = self.0.as_ref().map(|open| locked(&open.ending)) {
            (ending.usage, ending.cost, ending.is_unpriced) = (usage, cost.unwrap_or_default(), cost.is_none());
        }
    }

    /// Ends it, as a success unless there is a `fault`.
    pub fn end(self, fault: impl FnOnce() -> Option<Fault>) {
        if let Some(open) = &self.0 {
            locked(&open.ending).outcome = Some(fault().map_or(Ok(()), Err));
        }
    }
}

impl Open {
    fn start(operation: Operation, trace: Arc<Trace>, parent: Option<Arc<Self>>, about: (String, Value)) -> Arc<Self> {
        static STARTED: AtomicU64 = AtomicU64::new(1);
        let (id, name) = (STARTED.fetch_add(1, Ordering::Relaxed), format!("{} {}", operation.name(), about.0));
        let mut attributes = present(about.1);
        attributes.insert("gen_ai.operation.name".into(), operation.name().into());
        attributes.insert(operation.subject().into(), about.0.into());
        attributes.extend(present(trace.attributes.clone()));
        let traced = to_tracing::start(operation, &name, &attributes);
        if let Some(listener) = &trace.listener {
            let (parent, kind, time) = (parent.as_ref().map(|it| it.id), operation.kind(), now());
            listener(SpanEvent::Started { id, parent, name, kind, time, attributes });
        }
        Arc::new(Self { id, operation, trace, traced, parent, ending: Mutex::default() })
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let Ending { mut attributes, outcome, usage, cost, is_unpriced } = std::mem::take(&mut *locked(&self.ending));
        if let Some(mut outer) = self.parent.as_ref().map(|parent| locked(&parent.ending)) {
            usage.into_iter().for_each(|usage| *outer.usage.get_or_insert_default() += usage);
            (outer.cost, outer.is_unpriced) = (outer.cost + cost, outer.is_unpriced || is_unpriced);
        }
        let mut set = |name: &str, value: Value| drop(attributes.insert(name.to_owned(), value));
        if self.operation != Operation::Tool && !is_unpriced {
            set("squads.cost", cost.dollars().into());
        }
        // The conventions give a workflow no tokens, and count cached ones among the input.
        if let Some(usage) = usage.filter(|_| self.operation != Operation::Run) {
            set("gen_ai.usage.input_tokens", usage.prompt_tokens().into());
            set("gen_ai.usage.cache_read.input_tokens", usage.cache_read_tokens.into());
            set("gen_ai.usage.cache_creation.input_tokens", usage.cache_write_tokens.into());
            set("gen_ai.usage.output_tokens", usage.output_tokens.into());
        }
        let dropped = || Err(Fault { kind: "cancelled".to_owned(), message: "cancelled".to_owned() });
        let error = outcome.unwrap_or_else(dropped).err().map(|Fault { kind, message }| {
            set("error.type", kind.as_str().into());
            if self.trace.has_content { message } else { kind }
        });
        to_tracing::end(&self.traced, &attributes, error.as_deref());
        if let Some(listener) = &self.trace.listener {
            listener(SpanEvent::Ended { id: self.id, time: now(), attributes, error });
        }
    }
}

fn present(object: Value) -> Attributes {
    let mut attributes = if let Value::Object(attributes) = object { attributes } else { Attributes::new() };
    attributes.retain(|_, value| !value.is_null());
    attributes
}

fn now() -> i64 {
    Timestamp::now().as_microsecond()
}
