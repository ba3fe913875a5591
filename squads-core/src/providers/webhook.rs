//! Posts a line to a team's chat.
//!
//! The address is the only credential, so it is a secret and appears in no message. The text stays
//! text: nothing in it can mention people or disguise a link.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::model::WebhookFormat;
use crate::store::Store;

/// WeCom takes 2,048 bytes, and a sign that is defused takes three.
pub const LONGEST: usize = 1_800;

/// Does nothing unless a webhook is set.
pub async fn post(store: &Store, text: &str) -> Result<()> {
    let Some(url) = store.settings.webhook.as_deref().map(str::trim) else { return Ok(()) };
    let host = url.split('/').nth(2).unwrap_or_default();
    let format = store.settings.webhook_format.unwrap_or(match host {
        "open.feishu.cn" | "open.larksuite.com" => WebhookFormat::Feishu,
        "qyapi.weixin.qq.com" => WebhookFormat::Wecom,
        _ => WebhookFormat::Slack,
    });
    let sent = send(store, url, &payload(format, &store.secrets.redact(text))).await;
    sent.map_err(|error| store.secrets.redact_error(error).map_message(|why| format!("the webhook failed: {why}")))
}

fn payload(format: WebhookFormat, text: &str) -> Value {
    // Discord takes Slack's format, and reads mentions and links in it. An invisible space breaks a mention.
    static MENTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)<@|@(?:everyone|here|channel|all)").expect("a valid pattern"));
    let text =
        &MENTION.replace_all(text, |found: &Captures<'_>| found[0].replace('@', "@\u{200b}")).replace("](", "] (");
    let short = |text: &str| match text.floor_char_boundary(LONGEST) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    };
    // These two have tags for mentions and links, and no way to escape them.
    let without_tags = || short(&text.replace('<', "＜"));
    match format {
        WebhookFormat::Slack => {
            let text = short(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            json!({ "text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false })
        }
        WebhookFormat::Feishu => {
            json!({ "msg_type": "text", "content": { "text": without_tags() } })
        }
        WebhookFormat::Wecom => json!({ "msgtype": "text", "text": { "content": without_tags() } }),
    }
}

#[cfg(feature = "http")]
async fn send(store: &Store, url: &str, payload: &Value) -> Result<()> {
    use super::{root_cause, web_client};

    let failed = |problem: reqwest::Error| Error::failed(root_cause(&problem.without_url()));
    let request = web_client(&store.env, url)?.post(url).timeout(std::time::Duration::from_secs(10));
    let response = request.json(payload).send().await.map_err(failed)?;
    if !response.status().is_success() {
        return Err(Error::failed(format!("HTTP {}", response.status())));
    }
    // Feishu and WeCom refuse with status 200 and a code.
    let answer: Value = super::http::client::json_of(response).await.unwrap_or_default();
    match ["code", "errcode"].iter().find_map(|key| answer[key].as_i64().filter(|code| *code != 0)) {
        Some(code) => Err(Error::failed(format!("the service answered with the code {code}"))),
        None => Ok(()),
    }
}

#[cfg(not(feature = "http"))]
async fn send(_: &Store, _: &str, _: &Value) -> Result<()> {
    Err(Error::usage("this build of squads has no `http` feature"))
}
