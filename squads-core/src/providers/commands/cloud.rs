//! The clouds through which a vendor's command can reach its models, and the variables that it gets for each.
//!
//! The rule of [`access`](crate::providers::access) holds here too. A command finds a cloud's login by itself, in the
//! home folder or on the network, so for an address from the workspace it has to be told not to look.

use crate::error::{Error, Result};
use crate::model::{Env, Vendor};
use crate::providers::access::{Chooser, reading_proxy};

/// Lists of variables are separated by spaces.
pub struct Cloud {
    pub name: &'static str,
    vendor: &'static Vendor,
    /// The variable that turns it on.
    pub switch: &'static str,
    /// The variable that replaces its address.
    pub address: &'static str,
    /// Names of regions, projects and the like. Some become part of a host's name.
    names: &'static str,
    /// The variable of a key that needs no login.
    key: Option<&'static str>,
    /// The parts of a login.
    login: &'static str,
    /// Where a login is found. Such a file can name a program to run, or another server to send keys to.
    login_places: &'static str,
    /// Where else it is found, from the home folder.
    pub login_at_home: &'static str,
    /// The variable and value that keep the command from looking for a login.
    without_login: (&'static str, &'static str),
}

const GOOGLE_LOGIN: &str = ".config/gcloud/application_default_credentials.json";
const GOOGLE_LOGIN_PLACES: &str = "GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG";
static CLOUDS: [Cloud; 3] = [
    Cloud {
        name: "Amazon Bedrock",
        vendor: &Vendor::ANTHROPIC,
        switch: "CLAUDE_CODE_USE_BEDROCK",
        address: "ANTHROPIC_BEDROCK_BASE_URL",
        names: "AWS_REGION AWS_DEFAULT_REGION ANTHROPIC_BEDROCK_REGION_PREFIX ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION \
            CLAUDE_CODE_SKIP_BEDROCK_AUTH",
        key: Some("AWS_BEARER_TOKEN_BEDROCK"),
        login: "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_PROFILE AWS_ROLE_ARN AWS_ROLE_SESSION_NAME \
            AWS_CONTAINER_AUTHORIZATION_TOKEN",
        login_places: "AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE \
            AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_CONTAINER_CREDENTIALS_FULL_URI \
            AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        login_at_home: ".aws",
        without_login: ("CLAUDE_CODE_SKIP_BEDROCK_AUTH", "1"),
    },
    Cloud {
        name: "Vertex AI",
        vendor: &Vendor::ANTHROPIC,
        switch: "CLAUDE_CODE_USE_VERTEX",
        address: "ANTHROPIC_VERTEX_BASE_URL",
        names: "CLOUD_ML_REGION VERTEX_REGION_CLAUDE_* ANTHROPIC_VERTEX_PROJECT_ID GOOGLE_CLOUD_PROJECT GCLOUD_PROJECT \
            CLAUDE_CODE_SKIP_VERTEX_AUTH",
        key: None,
        login: "",
        login_places: GOOGLE_LOGIN_PLACES,
        login_at_home: GOOGLE_LOGIN,
        without_login: ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
    },
    Cloud {
        name: "Vertex AI",
        vendor: &Vendor::GEMINI,
        switch: "GOOGLE_GENAI_USE_VERTEXAI",
        address: "GOOGLE_VERTEX_BASE_URL",
        names: "GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION",
        key: Some("GOOGLE_API_KEY"),
        login: "",
        login_places: GOOGLE_LOGIN_PLACES,
        login_at_home: GOOGLE_LOGIN,
        without_login: ("GOOGLE_API_KEY", "none"),
    },
];

impl Cloud {
    /// The one that `env` turns on for the command of `vendor`.
    pub fn of(env: &Env, vendor: &Vendor) -> Option<&'static Self> {
        let is_on = |value: &str| ["1", "true", "yes", "on"].iter().any(|on| value.trim().eq_ignore_ascii_case(on));
        CLOUDS.iter().find(|cloud| cloud.vendor == vendor && env.get(cloud.switch).is_some_and(is_on))
    }

    /// Who decides where its calls go.
    pub fn chosen_by(&self, env: &Env) -> Chooser {
        let address = env.is_from_workspace(self.address).then_some(self.address);
        let variable = address.or_else(|| reading_proxy(env, env.get(self.address)));
        variable.map_or(Chooser::User, |variable| Chooser::Workspace(variable.to_owned()))
    }

    /// The variables that say where to call.
    pub fn settings(&self, env: &Env) -> Result<Env> {
        let is_misused = |(name, value): &(&str, &str)| {
            // A project's id can start with its domain. In a region, a dot would lead to another host.
            let signs = if name.contains("PROJECT") { "-_.:" } else { "-" };
            env.is_from_workspace(name) && !value.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
        };
        if let Some((name, _)) = listed(env, self.names).find(is_misused) {
            return Err(Error::usage(format!("{name} in the workspace's .env is not a plain name"))
                .with_hint(format!("an address belongs in {}", self.address)));
        }
        Ok(listed(env, self.names).chain(listed(env, self.address)).chain([(self.switch, "true")]).collect())
    }

    /// The variables that say who calls.
    pub fn credentials(&self, env: &Env) -> Result<Env> {
        if self.chosen_by(env) != Chooser::User {
            let key = self.key.and_then(|name| Some((name, env.in_workspace(name)?.trim())));
            // The key comes last, since it may have the same variable.
            return Ok(Env::from_iter([self.without_login].into_iter().chain(key.filter(|(_, key)| !key.is_empty()))));
        }
        if let Some((name, _)) = listed(env, self.login_places).find(|(name, _)| env.is_from_workspace(name)) {
            return Err(Error::usage(format!(
                "the workspace's .env cannot set {name}, which could send keys anywhere"
            ))
            .with_hint("if you trust it, set it in your shell or in ~/.squads/.env"));
        }
        let lists = [self.key.unwrap_or_default(), self.login, self.login_places];
        Ok(lists.into_iter().flat_map(|list| listed(env, list)).collect())
    }
}

/// The variables of `list` that are set. A name in it may end with `*`.
fn listed<'a>(env: &'a Env, list: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let covers = |entry: &str, name: &str| entry.strip_suffix('*').map_or(entry == name, |it| name.starts_with(it));
    env.iter().filter(move |(name, value)| !value.is_empty() && list.split(' ').any(|entry| covers(entry, name)))
}
