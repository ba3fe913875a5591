//! Our spans as those of `tracing`, with the fields that `tracing-opentelemetry` reads.
//!
//! A field must be declared beforehand and cannot be a list. So the metadata is one field, and lists are JSON.

use serde_json::Value;
use tracing::Span;
use tracing::field::Empty;
use tracing::subscriber::NoSubscriber;

use super::{Attributes, METADATA, Operation};

pub fn is_heard() -> bool {
    tracing::dispatcher::get_default(|subscriber| !subscriber.is::<NoSubscriber>())
}

pub fn start(operation: Operation, name: &str, attributes: &Attributes) -> Span {
    macro_rules! span_of {
        ($operation:expr) => {
            tracing::info_span!(
                target: "squads",
                $operation.name(),
                otel.name = name,
                otel.kind = operation.kind(),
                otel.status_code = Empty,
                otel.status_description = Empty,
                "error.type" = Empty,
                gen_ai.agent.name = Empty,
                gen_ai.input.messages = Empty,
                gen_ai.operation.name = Empty,
                gen_ai.output.messages = Empty,
                "gen_ai.output.type" = Empty,
                gen_ai.provider.name = Empty,
                gen_ai.request.max_tokens = Empty,
                gen_ai.request.model = Empty,
                gen_ai.request.temperature = Empty,
                gen_ai.response.finish_reasons = Empty,
                gen_ai.response.model = Empty,
                gen_ai.system_instructions = Empty,
                gen_ai.tool.call.arguments = Empty,
                gen_ai.tool.call.id = Empty,
                gen_ai.tool.call.result = Empty,
                gen_ai.tool.name = Empty,
                "gen_ai.tool.type" = Empty,
                gen_ai.usage.cache_creation.input_tokens = Empty,
                gen_ai.usage.cache_read.input_tokens = Empty,
                gen_ai.usage.input_tokens = Empty,
                gen_ai.usage.output_tokens = Empty,
                gen_ai.workflow.name = Empty,
                squads.attempt = Empty,
                squads.cost = Empty,
                squads.metadata = Empty,
                squads.provider = Empty,
                squads.rehearsal = Empty,
                squads.run.flow = Empty,
                squads.run.id = Empty,
                squads.run.resumed = Empty,
                squads.run.status = Empty,
                squads.step.key = Empty,
                user.id = Empty,
            )
        };
    }
    // A place that is first reached with no subscriber can stay off for one that another thread has.
    let span = match operation {
        _ if !is_heard() => return Span::none(),
        Operation::Run => span_of!(Operation::Run),
        Operation::Step => span_of!(Operation::Step),
        Operation::Call => span_of!(Operation::Call),
        Operation::Tool => span_of!(Operation::Tool),
    };
    record(&span, attributes);
    span
}

pub fn end(span: &Span, attributes: &Attributes, error: Option<&str>) {
    record(span, attributes);
    if let Some(description) = error {
        span.record("otel.status_code", "error").record("otel.status_description", description);
    }
}

fn record(span: &Span, attributes: &Attributes) {
    if span.is_disabled() {
        return;
    }
    let mut metadata = Attributes::new();
    for (name, value) in attributes {
        if let Some(key) = name.strip_prefix(METADATA) {
            metadata.insert(key.to_owned(), value.clone());
            continue;
        }
        debug_assert!(span.has_field(name.as_str()), "`{name}` is not declared");
        match value {
            Value::String(text) => span.record(name.as_str(), text),
            Value::Bool(flag) => span.record(name.as_str(), flag),
            // Signed, since OpenTelemetry has no other integers.
            Value::Number(number) if number.is_i64() => span.record(name.as_str(), number.as_i64()),
            Value::Number(number) => span.record(name.as_str(), number.as_f64()),
            list => span.record(name.as_str(), list.to_string()),
        };
    }
    if !metadata.is_empty() {
        span.record("squads.metadata", Value::from(metadata).to_string());
    }
}
