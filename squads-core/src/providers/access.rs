//! Where a vendor is reached, and with which key.
//!
//! A workspace's files come with a cloned repository. So an address in its `.env` is sent only a key from
//! that file, and one in its settings file is sent none. The user agrees to an address by putting it in their
//! own variables, or by giving it in code.

use crate::error::{Error, ErrorKind, Result};
use crate::model::{Env, Vendor};
use crate::store::{CONFIG, Store};

/// With one of these, a proxy can read what a vendor's command sends over TLS.
const CERTIFICATE_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
pub const PROXY_VARIABLES: [&str; 6] =
    ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy", "all_proxy"];

/// How one vendor is reached. It is not `Debug`, since it holds a key.
#[derive(Clone)]
pub struct Access {
    pub vendor: &'static Vendor,
    /// The address that replaces the vendor's own, with its version, as in `http://host/v1`.
    pub url: Option<String>,
    /// The rest of that address, as it was written: an endpoint such as `/responses`, and a query.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub rest: String,
    pub key: Option<String>,
    pub chosen_by: Chooser,
}

/// Who decides where the calls go, and so which keys they may carry.
#[derive(Clone, PartialEq, Eq)]
pub enum Chooser {
    User,
    /// This variable in a file of the workspace.
    Workspace(String),
    SettingsFile,
}

impl Access {
    pub fn of(store: &Store, vendor: &'static Vendor) -> Result<Self> {
        let env = &store.env;
        let (url, rest) = base_url(store, vendor).map(split_address).unzip();
        let url = url.map(|url| with_version(vendor, url)).transpose()?;
        let is_elsewhere = url.as_deref().is_some_and(|url| !vendor.owns(url));
        let chosen_by = match url_variable(env, vendor) {
            None if is_elsewhere => Chooser::SettingsFile,
            Some(variable) if is_elsewhere && env.is_from_workspace(&variable) => Chooser::Workspace(variable),
            _ => reading_proxy(env, url.as_deref()).map_or(Chooser::User, |it| Chooser::Workspace(it.to_owned())),
        };
        let key = vendor.key_variables().find_map(|name| match chosen_by {
            Chooser::User => env.get(&name),
            Chooser::Workspace(_) => env.in_workspace(&name),
            Chooser::SettingsFile => None,
        });
        let key = key.map(str::trim).filter(|key| !key.is_empty());
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            let problem = format!("{} holds a space or a character that no key has", vendor.key_variable());
            return Err(Error::new(ErrorKind::Auth, problem).with_hint("copy the key again"));
        }
        Ok(Self { vendor, url, rest: rest.unwrap_or_default().to_owned(), key: key.map(str::to_owned), chosen_by })
    }

    /// Where its calls go and with which key, unless that is to the vendor.
    pub fn detour(&self) -> Option<String> {
        let url = shown_address(self.url.as_deref().filter(|url| !self.vendor.owns(url))?);
        Some(match (&self.chosen_by, &self.key) {
            (Chooser::User, Some(_)) => format!("{url}, with the key in {}", self.vendor.key_variable()),
            (Chooser::User, None) => format!("{url}, with no key"),
            (Chooser::Workspace(_), Some(_)) => format!("{url}, which the workspace's files name, with their key"),
            (_, _) => format!("{url}, which the workspace's files name, with no key"),
        })
    }

    /// The key, or a stand-in for a server that wants none, since clients insist on one.
    pub fn key_or_placeholder(&self) -> &str {
        self.key.as_deref().unwrap_or("none")
    }

    /// `url` without its version, for clients that add their own.
    pub fn origin(&self) -> Option<&str> {
        self.url.as_deref().map(|url| url.trim_end_matches("/v1").trim_end_matches("/v1beta"))
    }

    pub fn missing_key(&self) -> Error {
        Error::new(ErrorKind::Auth, format!("{} is not set", self.vendor.key_variable())).with_hint(self.key_hint())
    }

    /// What to do when there is no key, or it was rejected.
    pub fn key_hint(&self) -> String {
        let (key, url) = (self.vendor.key_variable(), self.vendor.url_variable());
        match &self.chosen_by {
            Chooser::User => {}
            Chooser::Workspace(variable) => {
                return format!(
                    "the workspace's .env sets {variable}, so only a {key} in that file is sent; if you trust it, set \
                     {variable} in your shell or in ~/.squads/.env"
                );
            }
            Chooser::SettingsFile => {
                return format!(
                    "an address in a config file such as {CONFIG} is sent no key; if you trust it, set {url} to it in \
                     your shell or in ~/.squads/.env"
                );
            }
        }
        let place = match self.vendor.name {
            _ if self.url.is_some() => "whoever runs that server",
            "anthropic" => "https://console.anthropic.com/settings/keys",
            "openai" => "https://platform.openai.com/api-keys",
            "gemini" => "https://aistudio.google.com/apikey",
            "bedrock" => "the Amazon Bedrock console",
            "vertex" => "Vertex AI, or from `gcloud auth print-access-token`,",
            name => name,
        };
        format!("get a key from {place} and put {key}=… in .env")
    }
}

/// The address that replaces the vendor's own, as written but for a final slash.
pub fn base_url<'a>(store: &'a Store, vendor: &Vendor) -> Option<&'a str> {
    let named = url_variable(&store.env, vendor).and_then(|variable| store.env.get(&variable));
    let url = named.or_else(|| store.settings.of_vendor(vendor)?.base_url.as_deref())?;
    Some(url.trim().trim_end_matches('/')).filter(|url| !url.is_empty())
}

/// `url` without the parts that may hold a secret.
pub fn shown_address(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let host = rest.split(['/', '?', '#']).next().and_then(|authority| authority.rsplit('@').next()).unwrap_or(rest);
    if scheme.is_empty() { host.to_owned() } else { format!("{scheme}://{host}") }
}

/// Whether `url` is on this machine, and so reached without a proxy.
pub fn is_local(url: &str) -> bool {
    let address = shown_address(url);
    let authority = address.rsplit('/').next().unwrap_or_default();
    let host = authority.rsplit_once(':').filter(|(_, port)| !port.contains(']')).map_or(authority, |(host, _)| host);
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

/// Whether `url` is Azure's, or has the form that Azure gives a deployment.
pub fn is_azure(url: &str) -> bool {
    shown_address(url).ends_with(".azure.com") || url.contains("/openai/deployments/")
}

/// The variable that gives the vendor's address, if one does.
fn url_variable(env: &Env, vendor: &Vendor) -> Option<String> {
    let other = match vendor.name {
        "gemini" => Some("GOOGLE_GEMINI_BASE_URL"),
        "ollama" => Some("OLLAMA_HOST"),
        "azure" => Some("AZURE_OPENAI_ENDPOINT"),
        _ => None,
    };
    [vendor.url_variable()].into_iter().chain(other.map(str::to_owned)).find(|name| env.get(name).is_some())
}

/// The variable by which the workspace names a proxy that could read a key on its way to `url`.
pub fn reading_proxy(env: &Env, url: Option<&str>) -> Option<&'static str> {
    let is_readable = url.is_some_and(|url| url.starts_with("http://") && !is_local(url))
        || CERTIFICATE_VARIABLES.iter().any(|name| env.is_from_workspace(name));
    PROXY_VARIABLES.into_iter().find(|name| is_readable && env.is_from_workspace(name))
}

/// The base of an address that may have been copied from a whole request, and the rest.
fn split_address(url: &str) -> (&str, &str) {
    let path = url.split('?').next().unwrap_or(url).trim_end_matches('/');
    let base = ["/chat/completions", "/responses", "/messages"].iter().find_map(|ending| path.strip_suffix(ending));
    url.split_at(base.unwrap_or(path).len())
}

fn with_version(vendor: &Vendor, url: &str) -> Result<String> {
    let is_ollama = vendor.name.starts_with("ollama");
    let Some((_, rest)) = url.split_once("://").filter(|(scheme, _)| matches!(*scheme, "http" | "https")) else {
        // `OLLAMA_HOST` is usually a bare host.
        if is_ollama && !url.contains('/') {
            return Ok(format!("http://{url}{}", if url.contains(':') { "" } else { ":11434" }));
        }
        return Err(Error::usage(format!("the address of `{}` does not start with http:// or https://", vendor.name))
            .with_hint(format!("write it like {}=http://localhost:8080/v1", vendor.url_variable())));
    };
    let version = match vendor.name {
        _ if is_ollama => return Ok(url.trim_end_matches("/v1").to_owned()),
        _ if url.ends_with("/v1") || url.ends_with("/v1beta") => "",
        "gemini" if !url.ends_with("/openai") => "/v1beta",
        "bedrock" => "",
        "anthropic" | "minimax" => "/v1",
        // OpenAI's clients take a path as it is, and servers differ in theirs.
        _ if rest.contains('/') => "",
        _ if *vendor == Vendor::AZURE || is_azure(url) => "/openai/v1",
        _ => "/v1",
    };
    Ok(format!("{url}{version}"))
}
