//! Where a vendor is reached, and with which key.
//!
//! A settings file comes with a cloned repository, so an address that only it names is sent no key.
//! The user agrees to an address by putting it in their own variables, or by giving it in code.

use crate::error::{Error, ErrorKind, Result};
use crate::model::Vendor;
use crate::store::Store;

/// How one vendor is reached. It is not `Debug`, since it holds a key.
#[derive(Clone)]
pub struct Access {
    pub vendor: &'static Vendor,
    /// The address that replaces the vendor's own, with its version, as in `http://host/v1`.
    pub url: Option<String>,
    pub key: Option<String>,
    /// Whether only the settings file names `url`.
    pub is_untrusted: bool,
}

impl Access {
    pub fn of(store: &Store, vendor: &'static Vendor) -> Result<Self> {
        let url = base_url(store, vendor).map(|url| with_version(vendor, url)).transpose()?;
        let is_untrusted = url.is_some() && users_url(store, vendor).is_none();
        let other_name = match vendor.name {
            "gemini" => "GOOGLE_API_KEY",
            "openrouter" => "OPEN_ROUTER_API_KEY",
            "kimi" => "MOONSHOT_API_KEY",
            "ollama-cloud" => "OLLAMA_API_KEY",
            _ => "",
        };
        let key = store.env.get(&vendor.key_variable()).or(store.env.get(other_name)).map(str::trim);
        let key = key.filter(|key| !key.is_empty() && !is_untrusted);
        if key.is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
            let problem = format!("{} holds a space or a character that no key has", vendor.key_variable());
            return Err(Error::new(ErrorKind::Auth, problem).with_hint("copy the key again"));
        }
        Ok(Self { vendor, url, key: key.map(str::to_owned), is_untrusted })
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
        let or_command = self.vendor.command.map(|command| format!(", or install the `{command}` command and sign in"));
        Error::new(ErrorKind::Auth, format!("{} is not set", self.vendor.key_variable()))
            .with_hint(self.key_hint() + &or_command.unwrap_or_default())
    }

    /// What to do when there is no key, or it was rejected.
    pub fn key_hint(&self) -> String {
        if self.is_untrusted {
            return format!(
                "an address from a config file is sent no key; if you trust it, set {} to it in .env",
                self.vendor.url_variable()
            );
        }
        let place = match self.vendor.name {
            _ if self.url.is_some() => "whoever runs that server",
            "anthropic" => "https://console.anthropic.com/settings/keys",
            "openai" => "https://platform.openai.com/api-keys",
            "gemini" => "https://aistudio.google.com/apikey",
            name => name,
        };
        format!("get a key from {place} and put {}=… in .env", self.vendor.key_variable())
    }
}

/// The address that replaces the vendor's own, as written but for a final slash.
pub fn base_url<'a>(store: &'a Store, vendor: &Vendor) -> Option<&'a str> {
    let url = users_url(store, vendor).or_else(|| store.settings.of_vendor(vendor)?.base_url.as_deref())?;
    Some(url.trim().trim_end_matches('/')).filter(|url| !url.is_empty())
}

fn users_url<'a>(store: &'a Store, vendor: &Vendor) -> Option<&'a str> {
    store.env.get(&vendor.url_variable()).or_else(|| match vendor.name {
        "gemini" => store.env.get("GOOGLE_GEMINI_BASE_URL"),
        "ollama" => store.env.get("OLLAMA_HOST"),
        _ => None,
    })
}

fn with_version(vendor: &Vendor, url: &str) -> Result<String> {
    let url = url.trim_end_matches("/chat/completions").trim_end_matches("/messages");
    let is_ollama = *vendor == Vendor::OLLAMA;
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
        "gemini" => "/v1beta",
        "anthropic" | "minimax" => "/v1",
        // OpenAI's clients take a path as it is, and servers differ in theirs.
        _ if rest.contains('/') => "",
        _ => "/v1",
    };
    Ok(format!("{url}{version}"))
}
