//! Gemini CLI. It takes settings only from its home, so each call gets a home of its own.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::payment::{GOOGLE_PROJECT, Source};
use super::record::{self, SessionFile};
use super::transcript::{Ending, Transcript, last_words};
use super::{CommandJob, Driver, LONGEST_TOOL_CALL, Loan, count, rules, text};
use crate::error::Result;
use crate::model::Usage;
use crate::policy::Capability;
use crate::process::{Command, Exit, Output};
use crate::providers::refusal::{Refusal, number_after};

const TOOLS: [(Capability, &str); 8] = [
    (Capability::Read, "read_file"),
    (Capability::List, "list_directory"),
    (Capability::List, "glob"),
    (Capability::Grep, "grep_search"),
    (Capability::Write, "write_file"),
    (Capability::Edit, "replace"),
    (Capability::WebSearch, "google_web_search"),
    (Capability::WebFetch, "web_fetch"),
];
const LOGIN_FILES: [&str; 3] = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"];
/// The exit code is the HTTP status modulo 256.
const STATUSES: [u16; 9] = [400, 401, 403, 404, 429, 500, 502, 503, 504];
const NOT_SIGNED_IN: Exit = Exit::Code(41);

/// Where in its home it saves sessions.
const SESSIONS: &str = ".gemini/tmp";
const KEY: &str = "GEMINI_API_KEY";
/// It echoes the prompt, and exits without waiting for a long one and the answer to leave the pipe.
const FLUSH_OUTPUT: &str = "process.stdout._handle&&process.stdout._handle.setBlocking(true)";
/// Asked to end, it takes the whole call back out of its session. The programs that it starts have `GEMINI_CLI` set.
const END_AT_ONCE: &str = "process.env.GEMINI_CLI||process.on('SIGTERM',()=>process.kill(process.pid,'SIGKILL'))";

pub struct Gemini;

impl Driver for Gemini {
    fn package(&self) -> &'static str {
        "@google/gemini-cli"
    }

    fn login(&self) -> &'static str {
        "gemini"
    }

    fn prepare(&self, command: Command, job: &CommandJob<'_>) -> Result<Command> {
        let request = job.request;
        if request.session.policy.writes() && request.session.policy.folders().is_some() {
            return Err(job.cannot_enforce("gemini-cli", "it cannot be kept to the folders under `writes`"));
        }
        let auth = match job.payment.source {
            Source::Key => "gemini-api-key",
            // This is its name for a company's login too.
            Source::Login => "oauth-personal",
            Source::Cloud(_) => "vertex-ai",
        };
        let mut settings = json!({
            "security": {"auth": {"selectedType": auth}},
            "general": {"enableAutoUpdate": false, "sessionRetention": {"enabled": false}},
            "privacy": {"usageStatisticsEnabled": false},
            // Otherwise it loads the workspace's `.env`, with every other vendor's key.
            "advanced": {"ignoreLocalEnv": true},
        });
        if let Some(server) = &request.session.mcp {
            let (program, timeout) = (server.program.to_string_lossy(), LONGEST_TOOL_CALL.as_millis());
            let server = json!({"command": program, "args": server.args, "trust": true, "timeout": timeout});
            settings["mcpServers"] = json!({"squads": server});
        }
        job.file(".gemini/settings.json", &settings.to_string())?;
        let end_at_once = if job.keeps_session() { END_AT_ONCE } else { "" };
        let mut command = command
            .args(job.unattended(["-o", "stream-json"]))
            .args(job.resuming("--resume"))
            .args(["-m", &request.model, "--skip-trust", "--allowed-mcp-server-names", "squads"])
            .args(["--policy", &job.file("policy.toml", &policy(job))?])
            .args(job.outside_memory().iter().flat_map(|memory| ["--include-directories", memory]))
            .var("GEMINI_CLI_HOME", job.scratch.to_string_lossy())
            .var("GEMINI_SYSTEM_MD", job.file("system.md", &request.system)?)
            .var("NO_BROWSER", "true")
            .var("NODE_OPTIONS", format!("--import=data:text/javascript,{FLUSH_OUTPUT};{end_at_once}"))
            .stdin(without_mentions(job.prompt()));
        command = names_in_own_env_files(job).iter().fold(command, |command, name| command.reserve_var(name));
        if let Some(origin) = job.payment.access.origin() {
            command = command.var("GOOGLE_GEMINI_BASE_URL", origin);
        }
        match job.payment.key() {
            Some(key) => Ok(command.var(KEY, key)),
            None if job.payment.is_by_login() => Ok(command.pass(job.env, GOOGLE_PROJECT)),
            None => Ok(command),
        }
    }

    fn lent(&self, job: &CommandJob<'_>) -> Result<Vec<Loan>> {
        let names = LOGIN_FILES.map(|name| format!(".gemini/{name}"));
        job.lend(SESSIONS, names.map(|name| (job.own_home("GEMINI_CLI_HOME", "").join(&name), name)))
    }

    fn greps_every_file(&self) -> bool {
        true
    }

    fn read(&self, event: &Value, transcript: &mut Transcript<'_>) {
        match text(&event["type"]) {
            "init" => transcript.name_session(text(&event["session_id"])),
            "message" if event["role"] == "assistant" => transcript.say(text(&event["content"])),
            "tool_use" => {
                transcript.use_tool(text(&event["tool_name"]));
                transcript.calls.push(event.clone());
            }
            "tool_result" if matches!(text(&event["error"]["type"]), "policy_violation" | "tool_not_registered") => {
                if let Some(call) = transcript.calls.iter().rfind(|call| call["tool_id"] == event["tool_id"]).cloned() {
                    transcript.deny(text(&call["tool_name"]), &call["parameters"]);
                }
            }
            // It stops a model that repeats itself, and then reports success.
            "error" if text(&event["message"]).to_lowercase().contains("loop detected") => {
                transcript.ending = Some(Ending::CutOff);
            }
            "result" => {
                let names = ["input_tokens", "cached", "output_tokens", "total_tokens"];
                transcript.count_total(usage(names.map(|name| count(&event["stats"][name]))));
                if event["status"] == "success" {
                    transcript.ending.get_or_insert(Ending::Done);
                } else {
                    let message = text(&event["error"]["message"]).lines().next().unwrap_or_default();
                    let message = message.trim_start_matches("[API Error: ").trim_end_matches(']');
                    transcript.ending = Some(Ending::Refused(Refusal::saying(message)));
                }
            }
            _ => {}
        }
    }

    /// As in `Attempt 1 failed with status 503. Retrying with backoff... _ApiError: {…}`.
    fn read_log(&self, line: &str, transcript: &mut Transcript<'_>) {
        let failed = line.strip_prefix("Attempt ").and_then(|rest| rest.split_once(" failed"));
        let Some((reason, rest)) = failed.and_then(|(_, rest)| rest.split_once(". Retrying ")) else { return };
        let cause = rest.split_once("... ").map_or("", |(_, cause)| cause);
        let body: Value = cause.find('{').and_then(|at| serde_json::from_str(&cause[at..]).ok()).unwrap_or_default();
        let said = [text(&body["error"]["message"]), cause, reason.trim_start_matches([':', ' '])];
        let wait = rest.strip_prefix("after").and_then(|_| number_after(rest, "after"));
        // It names a wait for a rate limit, and then no status.
        let status = number_after(reason, "with status ").map(|(status, _)| status as u16).or(wait.map(|_| 429));
        transcript.retry(Refusal {
            status,
            retry_after: wait.map(|(milliseconds, _)| (milliseconds / 1000.0).to_string()),
            ..Refusal::saying(said.into_iter().find(|words| !words.is_empty()).unwrap_or("a request failed"))
        });
    }

    /// It reports usage only if it ends by itself, and does not say when it starts an answer again.
    fn session_file(&self, job: &CommandJob<'_>, id: &str) -> Option<SessionFile> {
        let files = record::find(&job.scratch.join(SESSIONS), 3, &format!("-{}.jsonl", id.get(..8)?));
        let (mut file, mut requests) = (SessionFile::default(), HashMap::new());
        // A message is saved again each time that it changes.
        for message in record::entries(files, r#""gemini""#).filter(|entry| entry["type"] == "gemini") {
            let id = text(&message["id"]);
            file.messages.retain(|(known, _)| known != id);
            file.messages.push((id.to_owned(), text(&message["content"]).to_owned()));
            if message["tokens"].is_object() {
                let tokens = ["input", "cached", "output", "total"].map(|name| count(&message["tokens"][name]));
                requests.insert(id.to_owned(), usage(tokens));
            }
        }
        requests.into_values().for_each(|usage| file.usage += usage);
        Some(file)
    }

    fn finish(&self, output: &Output, transcript: &mut Transcript<'_>) {
        let sent_nothing = transcript.usage().is_none() && transcript.text.is_empty() && transcript.tool_calls == 0;
        let refused = |message: String| Some(Ending::Refused(Refusal::saying(message)));
        match &mut transcript.ending {
            Some(Ending::Refused(refusal)) => {
                refusal.status = STATUSES.into_iter().find(|status| output.exit == Exit::Code((status % 256).into()));
            }
            _ if output.exit == NOT_SIGNED_IN || sent_nothing && output.stderr.contains("IneligibleTier") => {
                transcript.ending = refused(format!("not logged in: {}", last_words(output)))
            }
            // It takes a prompt that it judges too long for a success.
            Some(Ending::Done) if sent_nothing => transcript.ending = refused("the prompt is too long to send".into()),
            _ => {}
        }
    }
}

fn usage([prompt, cached, output, total]: [u64; 4]) -> Usage {
    Usage {
        input_tokens: prompt.saturating_sub(cached),
        cache_read_tokens: cached,
        cache_write_tokens: 0,
        // Only the total counts its reasoning.
        output_tokens: output.max(total.saturating_sub(prompt)),
    }
}

/// Gemini replaces `@path` with that file, whatever the policy says.
fn without_mentions(prompt: String) -> String {
    if !prompt.contains('@') {
        return prompt;
    }
    format!("Below, a backslash before an at sign is not part of the text.\n{}", prompt.replace('@', "\\@"))
}

/// The variables in a project's `.gemini/.env`, which could send the user's key to another address.
///
/// No setting keeps it from loading that file, but it leaves alone a variable that exists.
fn names_in_own_env_files(job: &CommandJob<'_>) -> Vec<String> {
    let folders = job.request.session.workdir.ancestors().filter(|folder| job.env.home().as_deref() != Some(folder));
    let files = folders.map(|folder| folder.join(".gemini/.env")).filter(|path| path.is_file()).flat_map(std::fs::read);
    let files = Vec::from_iter(files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
    let starts = files.iter().flat_map(|file| file.split(['\n', '\r', '\u{2028}', '\u{2029}']));
    let words = starts.filter_map(|line| line.split(['=', ':']).next()).flat_map(|it| it.split(|c| !is_in_name(c)));
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Rules in TOML. The highest priority wins, and patterns are matched against a call's arguments as JSON.
fn policy(job: &CommandJob<'_>) -> String {
    let session = &job.request.session;
    let rule = |decision: &str, priority: u16, tools: Value, only: Option<(&str, String)>| {
        let only = only.map(|(key, pattern)| format!("{key} = {}\n", json!(pattern))).unwrap_or_default();
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = {priority}\n{only}\n")
    };
    // Gemini drops a rule whose pattern is long or repeats a group that repeats, so each name has a plain one.
    let deny_paths = |tools: Value, names: Vec<String>| -> String {
        let pattern = |name: &str| {
            format!(r#"(?i)_path":"(?:|[^"]*[/\\]){}[/\\"]"#, {
                let parts = name.split("**/").map(|part| wildcard(part, r#"[^"/]*"#));
                parts.collect::<Vec<_>>().join(r#"[^"]*"#)
            })
        };
        names.iter().map(|name| rule("deny", 300, tools.clone(), Some(("argsPattern", pattern(name))))).collect()
    };
    let tools = TOOLS.iter().filter(|(needs, _)| job.gets(*needs));
    let mut rules = vec![rule("deny", 100, json!("*"), None)];
    rules.extend(tools.map(|(_, tool)| rule("allow", 200, json!(tool), None)));
    rules.push(deny_paths(json!(["read_file", "grep_search"]), rules::unreadable(session)));
    rules.push(deny_paths(json!(["write_file", "replace"]), rules::unwritable(session)));
    rules.concat()
}

/// `text` as a regular expression in which each `*` is `anything`.
fn wildcard(text: &str, anything: &str) -> String {
    text.split('*').map(regex::escape).collect::<Vec<_>>().join(anything)
}
