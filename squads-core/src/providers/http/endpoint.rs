//! Where a call goes, in which dialect, and how it carries its key.

use reqwest::Url;

use crate::error::{Error, Result};
use crate::model::{Env, OpenAiApi, Vendor};
use crate::providers::access::{Access, is_azure};
use crate::providers::catalog::ModelId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Chat,
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

/// A vendor's API, or a server that stands in for it.
pub struct Service {
    pub access: Access,
    /// Whose ways it has. With `OPENAI_BASE_URL` at Groq's address, that is Groq.
    pub vendor: &'static Vendor,
    pub base: String,
    /// What the settings or the end of the address ask for.
    pub api: Option<OpenAiApi>,
}

pub struct Endpoint {
    pub dialect: Dialect,
    pub url: Url,
    /// The name and the value of a header.
    pub key: (&'static str, String),
    /// What Azure calls the model, if the address says.
    pub deployment: Option<String>,
}

impl Service {
    pub fn new(access: Access, env: &Env, api: Option<OpenAiApi>) -> Result<Self> {
        let base = match &access.url {
            Some(url) => url.clone(),
            None if access.key.is_none() && *access.vendor != Vendor::OLLAMA => return Err(access.missing_key()),
            None => own_address(access.vendor, env)?,
        };
        let owner = Vendor::ALL.iter().find(|vendor| vendor.owns(&base) && *access.vendor == Vendor::OPENAI);
        let named = [("/chat/completions", OpenAiApi::Chat), ("/responses", OpenAiApi::Responses)];
        let api = api.or(named.into_iter().find(|(ending, _)| access.rest.starts_with(ending)).map(|(_, api)| api));
        Ok(Self { vendor: owner.unwrap_or(access.vendor), access, base, api })
    }

    /// With `is_alias`, `model` is taken for one of OpenAI's that reason, whatever its name.
    pub fn dialect(&self, model: &str, is_alias: bool, has_responses: bool) -> Dialect {
        let id = ModelId::read(model);
        let is_by = |maker: &Vendor| id.as_ref().is_some_and(|id| id.maker == maker);
        let is_openais_host = [&Vendor::OPENAI, &Vendor::AZURE, &Vendor::BEDROCK].contains(&self.vendor);
        let reasons = is_alias || is_by(&Vendor::OPENAI) && id.as_ref().is_some_and(ModelId::thinks_unseen);
        match (self.access.vendor.name, self.api) {
            ("anthropic" | "minimax", _) => Dialect::Anthropic,
            ("bedrock" | "vertex", _) if is_by(&Vendor::ANTHROPIC) => Dialect::Anthropic,
            ("gemini" | "vertex", None) if !self.base.ends_with("/openai") => Dialect::Gemini,
            ("ollama" | "ollama-cloud", _) => Dialect::Ollama,
            (_, Some(OpenAiApi::Responses)) => Dialect::Responses,
            (_, None) if reasons && is_openais_host && has_responses => Dialect::Responses,
            _ => Dialect::Chat,
        }
    }

    pub fn endpoint(&self, model: &str, dialect: Dialect) -> Result<Endpoint> {
        let (vendor, key) = (self.access.vendor, self.access.key_or_placeholder());
        let (account, deployment) = self.base.split_once("/deployments/").filter(|_| is_azure(&self.base)).unzip();
        let call = |verb: &str| format!("{}:{verb}", model.trim_start_matches("models/"));
        let (base, path) = match (vendor.name, dialect) {
            ("vertex", Dialect::Anthropic) => {
                (&*self.base, format!("publishers/anthropic/models/{}", call("streamRawPredict")))
            }
            ("vertex", Dialect::Gemini) => {
                (&*self.base, format!("publishers/google/models/{}", call("streamGenerateContent")))
            }
            ("bedrock", _) => {
                let path = match dialect {
                    Dialect::Anthropic => "anthropic/v1/messages",
                    Dialect::Responses => "openai/v1/responses",
                    _ => "v1/chat/completions",
                };
                (
                    self.base.trim_end_matches("/v1").trim_end_matches("/openai").trim_end_matches("/anthropic"),
                    path.into(),
                )
            }
            (_, Dialect::Chat) => (&*self.base, "chat/completions".into()),
            (_, Dialect::Responses) => (account.unwrap_or(&self.base), "responses".into()),
            (_, Dialect::Anthropic) => (&*self.base, "messages".into()),
            (_, Dialect::Gemini) => (&*self.base, format!("models/{}", call("streamGenerateContent"))),
            (_, Dialect::Ollama) => (&*self.base, "api/chat".into()),
        };
        let invalid = || Error::usage(format!("the address of `{}` is not valid", vendor.name));
        let mut url = Url::parse(base).map_err(|_| invalid())?;
        url.path_segments_mut().map_err(|()| invalid())?.pop_if_empty().extend(path.split('/'));
        url.set_query(self.access.rest.split_once('?').map(|(_, query)| query));
        if dialect == Dialect::Gemini {
            url.query_pairs_mut().append_pair("alt", "sse");
        }
        // Microsoft's and Google's tokens of a sign-in start so, and go where their keys do not.
        let is_token = key.starts_with("eyJ") || key.starts_with("ya29.");
        let header = match dialect {
            _ if is_token && dialect != Dialect::Anthropic || *vendor == Vendor::BEDROCK => None,
            Dialect::Anthropic => Some("x-api-key").filter(|_| *vendor != Vendor::VERTEX),
            Dialect::Gemini => Some("x-goog-api-key"),
            _ => Some("api-key").filter(|_| *vendor == Vendor::AZURE || is_azure(&self.base)),
        };
        let key = header.map_or_else(|| ("authorization", format!("Bearer {key}")), |header| (header, key.to_owned()));
        Ok(Endpoint { dialect, url, key, deployment: deployment.map(str::to_owned) })
    }
}

fn own_address(vendor: &Vendor, env: &Env) -> Result<String> {
    // These become a part of the host's name, so they must not be able to end it.
    let word = |names: [&str; 2]| {
        let found = names.into_iter().find_map(|name| Some((name, env.get(name)?.trim())));
        match found {
            Some((name, word)) if !word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') => {
                Err(Error::usage(format!("{name} may hold only letters, digits and `-`")))
            }
            found => Ok(found.map(|(_, word)| word)),
        }
    };
    let missing = |line: &str| {
        Error::usage(format!("squads does not know where to reach `{}`", vendor.name)).with_hint(format!("set {line}"))
    };
    Ok(match vendor.name {
        "azure" => return Err(missing("AZURE_OPENAI_ENDPOINT=https://NAME.openai.azure.com")),
        "bedrock" => {
            let region = word(["AWS_REGION", "AWS_DEFAULT_REGION"])?.ok_or_else(|| missing("AWS_REGION=us-east-1"))?;
            format!("https://bedrock-mantle.{region}.api.aws")
        }
        "vertex" => {
            let location = word(["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"])?.unwrap_or("global");
            let host = match location {
                "global" => "aiplatform".to_owned(),
                "us" | "eu" => format!("aiplatform.{location}.rep"),
                _ => format!("{location}-aiplatform"),
            };
            let project = word(["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"])?;
            let place = project.map(|project| format!("/projects/{project}/locations/{location}"));
            format!("https://{host}.googleapis.com/v1{}", place.unwrap_or_default())
        }
        _ => vendor.address.to_owned(),
    })
}
