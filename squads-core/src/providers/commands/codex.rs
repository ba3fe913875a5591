//! Codex. It has no list of programs or file tools: a shell inside a sandbox does nearly everything.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::record::{self, SessionFile};
use super::transcript::{Ending, Transcript, last_words};
use super::{CommandJob, Driver, LONGEST_TOOL_CALL, Loan, conversation, count, text};
use crate::error::Result;
use crate::model::Usage;
use crate::policy::{Capability, Policy};
use crate::process::{Command, Output};
use crate::providers::refusal::{Refusal, number_after};
use crate::sandbox::{Enclosure, Right};

/// Codex refuses more characters than this on its standard input.
const LONGEST_INPUT: usize = 1 << 20;
/// Each is a way to act, or to spend, that the policy does not know of.
const FEATURES_OFF: &str = "multi_agent apps plugins hooks goals image_generation browser_use computer_use view_image \
    shell_snapshot unbounded_connection_retries";

const HOME: &str = "CODEX_HOME";
const LOGIN: &str = "auth.json";

pub struct Codex;

impl Driver for Codex {
    fn package(&self) -> &'static str {
        "@openai/codex"
    }

    fn login(&self) -> &'static str {
        "codex login"
    }

    fn prepare(&self, command: Command, job: &CommandJob<'_>) -> Result<Command> {
        let (request, session) = (job.request, &job.request.session);
        if let Some(reason) = beyond_the_sandbox(&session.policy) {
            return Err(job.cannot_enforce("codex-cli", reason));
        }
        let (mut system, mut input) = (request.system.clone(), job.prompt());
        // Its instructions are not part of its session, so one that goes on needs them again.
        let whole = conversation(request);
        if whole.chars().count() > LONGEST_INPUT {
            system = format!("{system}\n\n{whole}");
        }
        if input.chars().count() > LONGEST_INPUT {
            input = "Do the task at the end of your instructions.".to_owned();
        }
        let search = match (session.policy.allows(Capability::WebSearch), session.policy.allows(Capability::WebFetch)) {
            (true, true) => "live",
            (true, false) => "cached",
            (false, _) => "disabled",
        };
        let mut config = vec![
            ("approval_policy", json!("never")),
            ("web_search", json!(search)),
            // The prompt holds `AGENTS.md` already.
            ("project_doc_max_bytes", json!(0)),
            ("shell_environment_policy.exclude", json!(["OPENAI_API_KEY"])),
            ("shell_environment_policy.set", json!(BTreeMap::from_iter(job.for_programs.iter()))),
            ("default_permissions", json!("squads")),
            ("permissions.squads", json!({"filesystem": filesystem(job)})),
            ("features.shell_tool", json!(session.policy.allows(Capability::Run))),
        ];
        if !system.trim().is_empty() {
            config.push(("model_instructions_file", json!(job.file("system.md", &system)?)));
        }
        config.extend(request.effort.as_ref().map(|effort| ("model_reasoning_effort", json!(effort))));
        config.extend(session.mcp.as_ref().map(|server| {
            let (program, args) = (server.program.to_string_lossy(), &server.args);
            let server = json!({
                "command": program, "args": args, "required": true, "default_tools_approval_mode": "approve",
                "tool_timeout_sec": LONGEST_TOOL_CALL.as_secs(),
            });
            ("mcp_servers.squads", server)
        }));
        let url = job.payment.access.url.as_deref();
        let command = match job.payment.key() {
            Some(key) => {
                // With a provider of our own, the key pays even if there is a login.
                let provider = json!({
                    "name": "squads", "base_url": url.unwrap_or("https://api.openai.com/v1"), "env_key": "OPENAI_API_KEY",
                    "wire_api": "responses",
                });
                config.extend([("model_provider", json!("squads")), ("model_providers.squads", provider)]);
                command.var("OPENAI_API_KEY", key)
            }
            None => {
                config.extend(url.map(|url| ("openai_base_url", json!(url))));
                command
            }
        };
        Ok(command
            .args(job.unattended(["exec"]))
            .args(job.resuming("resume"))
            .args(job.unattended(["--json", "--ignore-user-config", "--ignore-rules"]))
            .args((!job.is_attended && !job.keeps_session()).then_some("--ephemeral"))
            .args([if job.is_attended { "--no-daemon" } else { "--skip-git-repo-check" }])
            .args(["-m", &request.model])
            .args(flags(&config))
            .args(job.unattended(["-"]))
            .var(HOME, job.session_folder()?.to_string_lossy())
            .stdin(input))
    }

    fn read(&self, event: &Value, transcript: &mut Transcript<'_>) {
        let item = &event["item"];
        match (text(&event["type"]), text(&item["type"])) {
            ("thread.started", _) => transcript.name_session(text(&event["thread_id"])),
            // As in `Reconnecting... 1/5 (the reason)`.
            ("error", _) if text(&event["message"]).starts_with("Reconnecting") => {
                let message = text(&event["message"]);
                let reason = message.split_once('(').and_then(|(_, reason)| reason.strip_suffix(')'));
                transcript.retry(refusal(reason.unwrap_or(message)));
            }
            ("item.completed", "agent_message") => {
                transcript.text.clear();
                transcript.say(text(&item["text"]));
            }
            ("item.started", tool @ ("command_execution" | "file_change" | "mcp_tool_call" | "web_search")) => {
                transcript.use_tool(item["tool"].as_str().unwrap_or(tool));
            }
            ("item.completed", "command_execution") if item["status"] == "declined" => transcript.deny("shell", item),
            ("turn.completed", _) => {
                transcript.count_session(usage(&event["usage"]));
                transcript.ending = Some(Ending::Done);
            }
            ("turn.failed", _) => transcript.ending = Some(Ending::Refused(refusal(text(&event["error"]["message"])))),
            _ => {}
        }
    }

    fn finish(&self, output: &Output, transcript: &mut Transcript<'_>) {
        for (_, reason) in output.stderr.lines().filter_map(|line| line.split_once("patch rejected: ")) {
            transcript.deny(&format!("an edit: {}", reason.split(';').next().unwrap_or(reason)), &Value::Null);
        }
        if transcript.ending.is_none() && output.stderr.contains("input_too_large") {
            transcript.ending = Some(Ending::Refused(Refusal::saying(last_words(output))));
        }
    }

    /// It reports the usage of the whole session, and only after a turn that ends well.
    fn session_file(&self, job: &CommandJob<'_>, id: &str) -> Option<SessionFile> {
        // Its folders are the year, the month and the day.
        let files = record::find(&job.session_folder().ok()?.join("sessions"), 4, &format!("-{id}.jsonl"));
        let totals =
            record::entries(files, "total_token_usage").map(|it| usage(&it["payload"]["info"]["total_token_usage"]));
        Some(SessionFile { usage: totals.filter(|total| total.total() > 0).last()?, messages: Vec::new() })
    }

    fn lent(&self, job: &CommandJob<'_>) -> Result<Vec<Loan>> {
        let login = job.payment.is_by_login().then(|| job.own_home(HOME, ".codex").join(LOGIN));
        let home = job.session_folder()?;
        login.into_iter().filter_map(|login| Loan::of(login, home.join(LOGIN)).transpose()).collect()
    }

    fn has_sandbox(&self) -> bool {
        true
    }
}

/// `config` as arguments, with what is always turned off.
fn flags(config: &[(&str, Value)]) -> Vec<String> {
    let config = config.iter().map(|(key, value)| format!("{key}={}", toml(value)));
    let features = FEATURES_OFF.split_whitespace().map(|feature| format!("features.{feature}=false"));
    let settings = config.chain(features).chain(["analytics.enabled=false".to_owned()]);
    settings.flat_map(|setting| ["-c".to_owned(), setting]).collect()
}

fn refusal(message: &str) -> Refusal {
    let status = ["status ", "status: "].iter().find_map(|marker| number_after(message, marker));
    Refusal { status: status.map(|(status, _)| status as u16), ..Refusal::saying(message) }
}

fn usage(usage: &Value) -> Usage {
    let (read, written) = (count(&usage["cached_input_tokens"]), count(&usage["cache_write_input_tokens"]));
    Usage {
        input_tokens: count(&usage["input_tokens"]).saturating_sub(read).saturating_sub(written),
        cache_read_tokens: read,
        cache_write_tokens: written,
        output_tokens: count(&usage["output_tokens"]),
    }
}

/// A limit in the agent's file that a sandbox cannot express.
fn beyond_the_sandbox(policy: &Policy) -> Option<&'static str> {
    let runs = policy.allows(Capability::Run);
    let reads = [Capability::Read, Capability::List, Capability::Grep].map(|capability| policy.allows(capability));
    let reasons = [
        (!runs && reads.contains(&true), "it reads files only through a shell, which this agent may not use"),
        (runs && !reads[0], "its shell can read files, which this agent may not do"),
        (runs && policy.lists_calls(), "its shell has no list of programs"),
        (
            policy.allows(Capability::Write) != policy.allows(Capability::Edit),
            "it cannot tell making a file from editing one",
        ),
    ];
    reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}

/// Its sandbox's rights by path, which are those of our own.
fn filesystem(job: &CommandJob<'_>) -> BTreeMap<String, Right> {
    let temporary = job.request.session.policy.writes().then_some((":tmpdir".as_ref(), Right::Write));
    let rights = [(":minimal".as_ref(), Right::Read)].into_iter().chain(temporary);
    let rights = rights.chain(job.enclosure.into_iter().flat_map(Enclosure::rights));
    rights.map(|(path, right): (&Path, _)| (path.to_string_lossy().into_owned(), right)).collect()
}

/// TOML writes text, numbers and lists as JSON does, and tables with `=`.
fn toml(value: &Value) -> String {
    let Value::Object(table) = value else { return value.to_string() };
    let entries: Vec<String> = table.iter().map(|(key, value)| format!("{}={}", json!(key), toml(value))).collect();
    format!("{{{}}}", entries.join(","))
}
