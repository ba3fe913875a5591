//! Reads a web page as text.
//!
//! Each hop looks its host up once, checks every address, and connects to those addresses alone, so a
//! name cannot be public for the check and private for the request. Only the user's own proxy
//! is trusted to look a name up again.

use std::net::SocketAddr;
use std::time::Duration;

use encoding_rs::{Encoding, UTF_8};
use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response, Url};
use schemars::JsonSchema;
use serde::Deserialize;

use super::addresses::{is_public, is_public_name, is_stand_in};
use crate::error::{Error, Result};
use crate::providers::{WebSetup, root_cause};
use crate::store::{CONFIG, Store};
use crate::threads::run_blocking;
use crate::tool::{Access, Tool, ToolContext, ToolError};

pub const TIME_LIMIT: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 8;
const LARGEST_PAGE: usize = 5 << 20;

/// Read a web page, from the line `offset`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(!deny_unknown_fields)]
pub struct FetchArgs {
    url: String,
    offset: Option<usize>,
}

pub struct WebFetch;

impl Tool for WebFetch {
    type Args = FetchArgs;
    type Output = String;

    fn name(&self) -> &str {
        "web_fetch"
    }

    fn access(&self) -> Access {
        Access::Reads
    }

    async fn call(&self, args: FetchArgs, context: &ToolContext) -> Result<String, ToolError> {
        let (FetchArgs { url, offset }, context) = (args, context.clone());
        let fetched = async {
            let address = Url::parse(&url).map_err(|problem| not_an_address(&url, &problem))?;
            let (is_html, text) = text_of(follow(context.store(), address).await?).await?;
            let read = move || {
                let text = if is_html { nanohtml2text::html2text(&text) } else { text };
                context.from_line(&context.store.secrets.redact(crate::store::files::unix_lines(text)), offset)
            };
            Ok(run_blocking(read).await?)
        };
        tokio::time::timeout(TIME_LIMIT, fetched).await.map_err(|_| Error::failed(format!("{url} took too long")))?
    }
}

async fn follow(store: &Store, mut url: Url) -> Result<Response, ToolError> {
    for _ in 0..=MOST_REDIRECTS {
        let response = pinned_client(store, &url).await?.get(url.clone()).send().await.map_err(failed)?;
        let next = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let Some(next) = next.map(|next| String::from_utf8_lossy(next.as_bytes())) else { return Ok(response) };
        url = url.join(&next).map_err(|problem| not_an_address(&next, &problem))?;
    }
    Err(Error::failed("the page redirects too many times").into())
}

async fn pinned_client(store: &Store, url: &Url) -> Result<Client, ToolError> {
    let (Some(host), Some(port), "http" | "https") = (url.host_str(), url.port_or_known_default(), url.scheme()) else {
        return Err(ToolError::denied(format!("fetching {url}: only http and https are read")));
    };
    let address = format!("{host}:{port}");
    let setup = WebSetup::of(url, |name| store.env.get(name).filter(|_| !store.env.is_from_workspace(name)));
    let may_be_public = url.domain().is_some_and(is_public_name);
    let addresses: Vec<SocketAddr> = match tokio::net::lookup_host(&address).await {
        Ok(found) => found.collect(),
        // On some networks only the proxy knows the names of the internet.
        Err(_) if setup.has_proxy() && may_be_public => Vec::new(),
        Err(problem) => return Err(Error::failed(format!("{host}: {problem}")).into()),
    };
    let is_open = |found: &SocketAddr| is_public(found.ip()) || may_be_public && is_stand_in(found.ip());
    let is_named = |allowed: &String| allowed.eq_ignore_ascii_case(host) || allowed.eq_ignore_ascii_case(&address);
    if !addresses.iter().all(is_open) && !store.settings.allowed_hosts.iter().any(is_named) {
        return Err(ToolError::denied(format!(
            "fetching from {address}: it is a private address; to allow it, put `allowed_hosts: [\"{address}\"]` in {CONFIG}"
        )));
    }
    Ok(setup.builder().and_then(|builder| builder.resolve_to_addrs(host, &addresses).build()).map_err(failed)?)
}

/// The body of a successful response, and whether it is HTML.
pub async fn text_of(mut response: Response) -> Result<(bool, String)> {
    if !response.status().is_success() {
        return Err(Error::failed(format!("the server answered {}", response.status())));
    }
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("text").to_lowercase();
    if !["text", "json", "xml", "javascript", "yaml"].iter().any(|textual| kind.contains(textual)) {
        return Err(Error::failed(format!("the page is {kind}, not text")));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend(chunk);
        if bytes.len() > LARGEST_PAGE {
            return Err(Error::failed(format!("the page is larger than {} MB", LARGEST_PAGE >> 20)));
        }
    }
    let label = kind.split_once("charset=").map(|(_, label)| label.trim_matches(['"', ';']));
    let encoding = label.and_then(|label| Encoding::for_label(label.as_bytes())).unwrap_or(UTF_8);
    Ok((kind.contains("html"), encoding.decode(&bytes).0.into_owned()))
}

pub fn failed(problem: reqwest::Error) -> Error {
    Error::failed(root_cause(&problem))
}

pub fn not_an_address(text: &str, problem: &dyn std::error::Error) -> Error {
    Error::usage(format!("`{text}` is not a web address: {problem}"))
}
