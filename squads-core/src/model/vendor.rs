//! The services that serve models, and what a user can set for each.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a user can set for one vendor, such as `anthropic`, or for a command of their own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    /// The key, in place of the vendor's variable. It is never written anywhere.
    #[serde(skip_serializing)]
    pub api_key: Option<ApiKey>,
    /// Another server that speaks the vendor's API. One that only the settings file names is sent no key.
    pub base_url: Option<String>,
    /// Which of OpenAI's two dialects the server is called in. The default depends on the model.
    pub api: Option<OpenAiApi>,
    /// The model of the `cheap` tier.
    pub cheap: Option<String>,
    /// The model of the `default` tier.
    pub default: Option<String>,
    /// The model of the `strong` tier.
    pub strong: Option<String>,
    /// How long its API may be silent before a call fails. The default is 300.
    pub stall_seconds: Option<f64>,
    /// What pays for the vendor's command. The default is its key if there is one, else its login.
    pub pay_with: Option<Payer>,
    /// A shell line that reads the prompt on standard input and prints the answer. It makes this name a provider.
    pub command: Option<String>,
    /// More variables to hand to the command, by name.
    pub env: Vec<String>,
}

/// One of OpenAI's two dialects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OpenAiApi {
    /// `/chat/completions`, which nearly every server has.
    Chat,
    /// `/responses`, without which OpenAI's newer models cannot both reason and call tools.
    Responses,
}

/// What pays for the calls of a vendor's command.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Payer {
    /// An API key.
    Key,
    /// The account that the command is signed in to.
    Login,
}

/// A key that cannot be printed or serialised.
#[derive(Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ApiKey(pub(super) String);

impl<T: Into<String>> From<T> for ApiKey {
    fn from(key: T) -> Self {
        Self(key.into())
    }
}

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[redacted]")
    }
}

/// A service that serves models.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Vendor {
    /// Its variables are this name in capitals, with `_API_KEY` and `_BASE_URL`.
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// Where its API is, with the version. Empty if that depends on the user's account.
    pub address: &'static str,
    /// The program that it makes, if squads can drive it.
    pub command: Option<&'static str>,
    /// How the ids of its own models start. A vendor with none serves other vendors' models.
    pub families: &'static [&'static str],
    /// Its cheap, default and strong model.
    pub tiers: Option<[&'static str; 3]>,
}

const CLAUDE_TIERS: [&str; 3] = ["claude-haiku-5-5", "claude-sonnet-5-5", "claude-opus-5-5"];
const GEMINI_TIERS: [&str; 3] = ["gemini-3.5-flash-lite", "gemini-3.8-flash", "gemini-3.1-pro-preview"];

const fn host(name: &'static str, address: &'static str) -> Vendor {
    Vendor { name, address, aliases: &[], command: None, families: &[], tiers: None }
}

/// How a vendor is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    /// Through its own program, such as `claude`.
    Command,
    Api,
}

impl Transport {
    /// The one that a provider's name asks for, if it asks for one.
    pub fn of(provider: &str) -> Option<Self> {
        Self::split(provider).1
    }

    fn split(provider: &str) -> (String, Option<Self>) {
        let provider = provider.trim().to_lowercase().replace('_', "-");
        let without = |transport: Self| Some((provider.strip_suffix(transport.suffix())?.to_owned(), Some(transport)));
        without(Self::Command).or(without(Self::Api)).unwrap_or((provider, None))
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Command => "-cli",
            Self::Api => "-api",
        }
    }
}

impl Vendor {
    pub const ANTHROPIC: Self =
        host("anthropic", "https://api.anthropic.com/v1").making(&["claude-"], CLAUDE_TIERS).with_command("claude");
    pub const OPENAI: Self = host("openai", "https://api.openai.com/v1")
        .making(&["gpt-", "chatgpt-", "codex-", "o1", "o3", "o4"], ["gpt-6-luna", "gpt-6.1-terra", "gpt-6.1-sol"])
        .with_command("codex");
    pub const GEMINI: Self = host("gemini", "https://generativelanguage.googleapis.com/v1beta")
        .making(&["gemini-"], GEMINI_TIERS)
        .with_command("gemini")
        .also(&["google"]);
    pub const OPENCODE: Self = host("opencode", "").making(&[], CLAUDE_TIERS).with_command("opencode");
    pub const OLLAMA: Self = host("ollama", "http://localhost:11434");
    pub const AZURE: Self = host("azure", "");
    pub const BEDROCK: Self = host("bedrock", "");
    pub const VERTEX: Self = host("vertex", "").making(&[], GEMINI_TIERS);

    pub const ALL: &[Self] = &[
        Self::ANTHROPIC,
        Self::OPENAI,
        Self::GEMINI,
        Self::OPENCODE,
        Self::OLLAMA,
        Self::AZURE,
        Self::BEDROCK,
        Self::VERTEX,
        host("mistral", "https://api.mistral.ai/v1").making(
            &["mistral-", "ministral-", "codestral", "devstral", "magistral"],
            ["mistral-small-2603", "mistral-medium-3-5", "mistral-large-4"],
        ),
        host("xai", "https://api.x.ai/v1").making(&["grok-"], ["grok-4.3", "grok-4.7", "grok-4.7"]).also(&["grok"]),
        host("deepseek", "https://api.deepseek.com/v1")
            .making(&["deepseek-"], ["deepseek-flash", "deepseek-flash", "deepseek-v4-pro"]),
        host("zai", "https://api.z.ai/api/paas/v4")
            .making(&["glm-"], ["glm-5.3-flash", "glm-5.3", "glm-5.3"])
            .also(&["glm"]),
        host("kimi", "https://api.moonshot.ai/v1")
            .making(&["kimi-"], ["kimi-k2.6", "kimi-k3.1-pro", "kimi-k3.1-pro"])
            .also(&["kimi-code"]),
        host("minimax", "https://api.minimax.io/anthropic/v1")
            .making(&["minimax-"], ["MiniMax-M3.1-Flash", "MiniMax-M3", "MiniMax-M3"]),
        host("openrouter", "https://openrouter.ai/api/v1").also(&["open-router"]),
        host("groq", "https://api.groq.com/openai/v1"),
        host("cerebras", "https://api.cerebras.ai/v1"),
        host("together", "https://api.together.xyz/v1"),
        host("fireworks", "https://api.fireworks.ai/inference/v1"),
        host("nebius", "https://api.studio.nebius.com/v1"),
        host("cohere", "https://api.cohere.ai/compatibility/v1"),
        host("moonshot", "https://api.moonshot.cn/v1"),
        host("mimo", "https://api.xiaomimimo.com/v1"),
        host("bigmodel", "https://open.bigmodel.cn/api/paas/v4"),
        host("aliyun", "https://dashscope.aliyuncs.com/compatible-mode/v1"),
        host("qwen-cloud", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1"),
        host("aihubmix", "https://aihubmix.com/v1"),
        host("ollama-cloud", "https://ollama.com"),
    ];

    const fn making(self, families: &'static [&'static str], tiers: [&'static str; 3]) -> Self {
        Self { families, tiers: Some(tiers), ..self }
    }

    const fn with_command(self, command: &'static str) -> Self {
        Self { command: Some(command), ..self }
    }

    const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// The vendor of a provider's name, such as `anthropic`, `claude`, `claude-cli` or `anthropic-api`.
    pub fn named(provider: &str) -> Option<&'static Self> {
        let name = &*Transport::split(provider).0;
        Self::ALL
            .iter()
            .find(|vendor| vendor.name == name || vendor.command == Some(name) || vendor.aliases.contains(&name))
    }

    /// The full name of the provider that reaches this vendor by `transport`, if it can be reached so.
    pub fn provider(&self, transport: Transport) -> Option<String> {
        match transport {
            Transport::Command => self.command.map(|command| format!("{command}{}", transport.suffix())),
            Transport::Api if *self == Self::OPENCODE => None,
            Transport::Api if *self == Self::OLLAMA => Some(self.name.to_owned()),
            Transport::Api => Some(format!("{}{}", self.name, transport.suffix())),
        }
    }

    /// The vendor whose own API serves `model`. A tag or a path marks a model that someone else hosts.
    pub fn of_model(model: &str) -> Option<&'static Self> {
        let id = model.to_lowercase();
        let is_hosted = id.contains([':', '/']) || id.starts_with("gpt-oss");
        Self::ALL.iter().find(|vendor| !is_hosted && vendor.families.iter().any(|family| id.starts_with(family)))
    }

    pub fn key_variable(&self) -> String {
        match self.name {
            "azure" => "AZURE_OPENAI_API_KEY".to_owned(),
            "bedrock" => "AWS_BEARER_TOKEN_BEDROCK".to_owned(),
            _ => self.variable("API_KEY"),
        }
    }

    /// The variables that may hold its key, the usual one first.
    pub fn key_variables(&self) -> impl Iterator<Item = String> {
        let other = match self.name {
            "gemini" => Some("GOOGLE_API_KEY"),
            "openrouter" => Some("OPEN_ROUTER_API_KEY"),
            "kimi" => Some("MOONSHOT_API_KEY"),
            "azure" => Some("AZURE_API_KEY"),
            "bedrock" => Some("BEDROCK_API_KEY"),
            "ollama-cloud" => Some("OLLAMA_API_KEY"),
            _ => None,
        };
        [self.key_variable()].into_iter().chain(other.map(str::to_owned))
    }

    /// Whether `name` holds a key or a login of any vendor.
    pub fn is_key_variable(name: &str) -> bool {
        let logins = ["CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS", "CODEX_API_KEY"];
        let mut names = Self::ALL.iter().flat_map(Self::key_variables).chain(logins.map(str::to_owned));
        names.any(|known| known.eq_ignore_ascii_case(name))
    }

    /// Whether `url` is an address of its own service, over TLS.
    pub fn owns(&self, url: &str) -> bool {
        fn host(url: &str) -> Option<&str> {
            url.strip_prefix("https://")?.split('/').next()
        }
        host(self.address).is_some_and(|own| host(url) == Some(own))
    }

    pub fn url_variable(&self) -> String {
        self.variable("BASE_URL")
    }

    fn variable(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.name.to_uppercase().replace('-', "_"))
    }
}
