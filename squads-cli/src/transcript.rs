//! A run's transcript as text. All that an agent or a tool said is indented, so it cannot pass for a speaker's line.

use squads_core::ops::{Transcript, TranscriptCall, TranscriptStep};

/// Of a tool's result. `--json` has all of it.
const MOST_LINES: usize = 20;

pub fn as_text(transcript: &Transcript) -> String {
    match &transcript.steps[..] {
        [] => "The run has begun no step.".to_owned(),
        steps => Vec::from_iter(steps.iter().map(of_step)).join("\n"),
    }
}

fn of_step(TranscriptStep { key, agent, task, replies, is_finished, error, .. }: &TranscriptStep) -> String {
    let mut text = format!("== {key} ==\n") + &said("task:", task);
    for reply in replies {
        text += &said(&format!("{agent}:"), &reply.text);
        text.extend(reply.calls.iter().map(|call| of_call(agent, call)));
        text.extend(reply.fault.iter().map(|fault| said("check failed:", fault)));
    }
    text.extend(error.iter().map(|error| said("the step failed:", &error.to_string())));
    text + if *is_finished { "" } else { "\nThe step has not ended.\n" }
}

fn of_call(agent: &str, TranscriptCall { name, arguments, result, is_error, .. }: &TranscriptCall) -> String {
    let argument = |(name, value): (&String, &serde_json::Value)| match value.as_str() {
        Some(text) if text.contains('\n') => format!("{name}:\n{}", indented(text)),
        Some(text) => format!("{name}: {text}\n"),
        None => format!("{name}: {value}\n"),
    };
    let arguments =
        arguments.as_object().map_or_else(|| arguments.to_string(), |all| all.iter().map(argument).collect());
    let result = result.as_deref().unwrap_or("(The call did not end.)");
    let mut shown = String::from_iter(result.split_inclusive('\n').take(MOST_LINES));
    if let more @ 1.. = result.lines().count().saturating_sub(MOST_LINES) {
        shown += &format!("({more} more lines)");
    }
    let (name, label) = (name.escape_debug(), if *is_error { "error" } else { "result" });
    format!("\n{agent} calls {name}:\n{}{label}:\n{}", indented(&arguments), indented(&shown))
}

fn said(speaker: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { format!("\n{speaker}\n{}", indented(text)) }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}
