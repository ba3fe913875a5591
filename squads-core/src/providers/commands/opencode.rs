//! opencode, which runs any vendor's models.

use std::path::PathBuf;

use serde_json::{Map, Value, json};

use super::transcript::{Ending, Transcript};
use super::{CommandJob, Driver, LONGEST_TOOL_CALL, Loan, count, rules, text};
use crate::error::Result;
use crate::model::{Env, Usage, Vendor};
use crate::policy::Capability;
use crate::process::Command;
use crate::providers::refusal::Refusal;
use crate::store::files;

const TOOLS: [(Capability, &str); 5] = [
    (Capability::List, "glob"),
    (Capability::List, "list"),
    (Capability::Grep, "grep"),
    (Capability::WebSearch, "websearch"),
    (Capability::WebFetch, "webfetch"),
];
const KEY: &str = "SQUADS_MODEL_API_KEY";
const LOGIN: &str = "opencode/auth.json";

pub struct Opencode;

/// Whose key and address a model needs. It is `provider/model`, a vendor's id, or an id on a server like OpenAI's.
pub fn server_of(model: &str) -> &'static Vendor {
    match model.split_once('/') {
        Some((provider, _)) => Vendor::named(provider).unwrap_or(&Vendor::OPENCODE),
        None => Vendor::of_model(model).unwrap_or(&Vendor::OPENAI),
    }
}

impl Driver for Opencode {
    fn package(&self) -> &'static str {
        "opencode-ai"
    }

    fn login(&self) -> &'static str {
        "opencode auth login"
    }

    fn prepare(&self, command: Command, job: &CommandJob<'_>) -> Result<Command> {
        let (request, session) = (job.request, &job.request.session);
        if session.policy.allows(Capability::Write) != session.policy.allows(Capability::Edit) {
            return Err(job.cannot_enforce("opencode-cli", "it cannot tell making a file from editing one"));
        }
        if session.policy.writes() && session.policy.folders().is_some() {
            return Err(job.cannot_enforce("opencode-cli", "it cannot be kept to the folders under `writes`"));
        }
        let (provider, model, entry) = provider(job);
        let mut config = json!({
            "provider": {provider: entry},
            "instructions": [job.file("system.md", &request.system)?],
            // An agent's rules come after those of the user's own config, and the last match wins.
            "agent": {"squads": {"mode": "primary", "permission": permissions(job)}},
            "share": "disabled", "snapshot": false, "formatter": false, "lsp": false,
        });
        if let Some(server) = &session.mcp {
            let call = [vec![server.program.to_string_lossy().into_owned()], server.args.clone()].concat();
            config["mcp"] =
                json!({"squads": {"type": "local", "command": call, "timeout": LONGEST_TOOL_CALL.as_millis()}});
        }
        // opencode fills in `{env:…}` and `{file:…}` anywhere in the file. Only the key may use that.
        let config = config.to_string().replace("{env:", r"\u007benv:").replace("{file:", r"\u007bfile:");
        let config = config.replace(r#""apiKey":null"#, &format!(r#""apiKey":"{{env:{KEY}}}""#));
        let mut command = command
            .args(job.unattended(["run", "--format", "json", "--title", "squads"]))
            // Only its log tells of a retry.
            .args(job.unattended(["--print-logs", "--log-level", "ERROR"]))
            .args(job.resuming("--session"))
            .args(["--pure", "--agent", "squads"])
            .args(["-m", &format!("{provider}/{model}")])
            .args(job.unattended(["--dir", &session.workdir.to_string_lossy()]))
            .var("OPENCODE_CONFIG", job.file("opencode.json", &config)?)
            .vars(&turned_off())
            .stdin(job.prompt());
        command = command.var("XDG_DATA_HOME", job.scratch.join("data").to_string_lossy());
        command = command.var("OPENCODE_DB", job.scratch.join("sessions/opencode.db").to_string_lossy());
        Ok(job.payment.key().into_iter().fold(command, |command, key| command.var(KEY, key)))
    }

    fn lent(&self, job: &CommandJob<'_>) -> Result<Vec<Loan>> {
        let lent = job
            .lend("sessions", [(job.own_home("XDG_DATA_HOME", ".local/share").join(LOGIN), format!("data/{LOGIN}"))])?;
        files::make_private(&job.scratch.join("sessions")).map(|()| lent)
    }

    /// Its own settings may name the provider that its login is for.
    fn reads(&self, job: &CommandJob<'_>) -> Vec<PathBuf> {
        let settings = job.own_home("XDG_CONFIG_HOME", ".config").join("opencode");
        let files = ["opencode.json", "opencode.jsonc"].map(|name| settings.join(name));
        files.into_iter().filter(|_| job.payment.is_by_login()).collect()
    }

    fn greps_every_file(&self) -> bool {
        true
    }

    fn read(&self, event: &Value, transcript: &mut Transcript<'_>) {
        let part = &event["part"];
        transcript.name_session(text(&event["sessionID"]));
        match text(&event["type"]) {
            "step_start" => {
                transcript.begin_request();
                transcript.text.clear();
                transcript.ending = None;
            }
            "text" => transcript.say(text(&part["text"])),
            "tool_use" => {
                transcript.use_tool(text(&part["tool"]));
                let error = text(&part["state"]["error"]);
                if error.contains("a rule which prevents") || error.contains("rejected permission") {
                    transcript.deny(text(&part["tool"]), &part["state"]["input"]);
                } else if part["tool"] == "invalid" {
                    transcript.deny(text(&part["state"]["input"]["tool"]), &Value::Null);
                }
            }
            "step_finish" => {
                transcript.note_work();
                let tokens = &part["tokens"];
                transcript.count(part["id"].as_str(), |usage| {
                    *usage = Usage {
                        input_tokens: count(&tokens["input"]),
                        cache_read_tokens: count(&tokens["cache"]["read"]),
                        cache_write_tokens: count(&tokens["cache"]["write"]),
                        output_tokens: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
                    };
                });
                // It finishes a step whose stream broke off too, with no reason and no tokens.
                if !matches!(text(&part["reason"]), "unknown" | "other") || count(&tokens["output"]) > 0 {
                    transcript.end_request();
                }
                match text(&part["reason"]) {
                    "stop" => transcript.ending = Some(Ending::Done),
                    "length" => transcript.ending = Some(Ending::CutOff),
                    _ => {}
                }
            }
            "error" => {
                let (name, data) = (text(&event["error"]["name"]), &event["error"]["data"]);
                transcript.ending = Some(Ending::Refused(Refusal {
                    status: data["statusCode"].as_u64().and_then(|status| status.try_into().ok()),
                    message: data["message"].as_str().unwrap_or(name).to_owned(),
                    details: format!("{name} {}", text(&data["responseBody"])),
                    retry_after: data["responseHeaders"]["retry-after"].as_str().map(str::to_owned),
                }));
            }
            _ => {}
        }
    }

    /// It logs each request that fails, with no status, and whether or not it will retry it.
    fn read_log(&self, line: &str, transcript: &mut Transcript<'_>) {
        if logged(line, "message").as_deref() != Some("stream error") {
            return;
        }
        transcript.name_session(&logged(line, "session.id").unwrap_or_default());
        let error = logged(line, "error.error").unwrap_or_else(|| "a request failed".to_owned());
        // OpenAI's words for an empty account. Google has them for a rate limit too, and adds when to retry.
        let is_quota = error.contains("exceeded your current quota") && !error.contains("retry in");
        let details = if is_quota { "insufficient_quota".to_owned() } else { String::new() };
        transcript.retry(Refusal { details, ..Refusal::saying(error.trim_start_matches("AI_APICallError: ")) });
    }
}

fn turned_off() -> Env {
    let features = ["PROJECT_CONFIG", "CLAUDE_CODE", "MODELS_FETCH", "AUTOUPDATE"];
    features.into_iter().map(|feature| (format!("OPENCODE_DISABLE_{feature}"), "1")).collect()
}

/// The value of `field` in a line of its log, such as `level=ERROR message="stream error"`.
fn logged(line: &str, field: &str) -> Option<String> {
    let (_, rest) = line.split_once(&format!(" {field}="))?;
    match rest.starts_with('"') {
        true => serde_json::Deserializer::from_str(rest).into_iter().next()?.ok(),
        false => rest.split(' ').next().map(str::to_owned),
    }
}

/// opencode's names for the provider and the model, and the provider's entry in its config.
fn provider<'a>(job: &'a CommandJob<'_>) -> (&'a str, &'a str, Value) {
    let (access, model) = (&job.payment.access, job.request.model.as_str());
    let by_vendor = if *access.vendor == Vendor::GEMINI { "google" } else { access.vendor.name };
    let (mut provider, model) = model.split_once('/').unwrap_or((by_vendor, model));
    // The model is named since opencode's own list may be older than it.
    let mut entry = json!({"models": {model: {}}});
    if job.payment.key().is_some() {
        entry["options"]["apiKey"] = Value::Null;
    }
    if let Some(url) = &access.url {
        // Under a name of our own, no login that opencode holds goes to this address.
        provider = "squads";
        entry["options"]["baseURL"] =
            json!(if *access.vendor == Vendor::OLLAMA { format!("{url}/v1") } else { url.clone() });
        entry["npm"] = json!(match by_vendor {
            "anthropic" | "google" => format!("@ai-sdk/{by_vendor}"),
            _ => "@ai-sdk/openai-compatible".to_owned(),
        });
    }
    (provider, model, entry)
}

/// The last match wins, so the order of the keys matters.
fn permissions(job: &CommandJob<'_>) -> Value {
    let session = &job.request.session;
    let policy = &session.policy;
    let table = |first: &str, allowed: Vec<String>, denied: Vec<String>| {
        let mut table = Map::from_iter([("*".to_owned(), json!(first))]);
        table.extend(allowed.into_iter().map(|pattern| (pattern, json!("allow"))));
        for pattern in denied {
            table.shift_remove(&pattern);
            table.insert(pattern, json!("deny"));
        }
        Value::Object(table)
    };
    let all_but = |names: Vec<String>| {
        let anywhere = |name: &String| [name.clone(), format!("{name}/*"), format!("*/{name}"), format!("*/{name}/*")];
        // Its `*` crosses folders.
        table("allow", Vec::new(), names.iter().flat_map(anywhere).map(|name| name.replace("**/", "*")).collect())
    };
    let mut rights = json!({"*": "deny", "squads_*": "allow"});
    TOOLS.iter().filter(|(needs, _)| job.gets(*needs)).for_each(|(_, tool)| rights[tool] = json!("allow"));
    if policy.allows(Capability::Read) {
        rights["read"] = all_but(rules::unreadable(session));
    }
    if policy.writes() {
        rights["edit"] = all_but(rules::unwritable(session));
    }
    rights["external_directory"] =
        table("deny", Vec::from_iter(job.outside_memory().map(|memory| format!("{memory}/*"))), Vec::new());
    rights
}
