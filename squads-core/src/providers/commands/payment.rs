//! Decides whether a key, a login or a cloud pays for a vendor's command.

use std::path::PathBuf;

use super::cloud::Cloud;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Env, Payer, Vendor};
use crate::providers::access::{Access, Chooser, shown_address};
use crate::store::Store;

/// What a gateway takes from Claude Code in place of a key.
const TOKEN: &str = "ANTHROPIC_AUTH_TOKEN";
/// What else it may want, which often holds a key too.
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";
/// The logins that Google still serves to Gemini CLI all belong to a project, which one of these names.
pub const GOOGLE_PROJECT: [&str; 2] = ["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"];

pub struct Payment {
    pub(in crate::providers) access: Access,
    pub(super) source: Source,
    /// The variables that point the command at a cloud.
    pub(super) settings: Env,
    /// What it gets for a cloud or a gateway, and its shell must not.
    pub(super) credentials: Env,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Key,
    Login,
    Cloud(&'static Cloud),
}

impl Payment {
    pub fn of(store: &Store, vendor: &'static Vendor, model: &str) -> Result<Self> {
        let (env, settings) = (&store.env, store.settings.of_vendor(vendor));
        let chosen = settings.and_then(|settings| settings.pay_with);
        // A command that is handed the switch uses the cloud, whoever was meant to pay.
        let is_handed_on = |cloud: &Cloud| settings.is_some_and(|it| it.env.iter().any(|name| name == cloud.switch));
        if let Some(cloud) = Cloud::of(env, vendor).filter(|cloud| chosen.is_none() || is_handed_on(cloud)) {
            return Self::by_cloud(store, vendor, cloud);
        }
        let server = if *vendor == Vendor::OPENCODE { super::opencode::server_of(model) } else { vendor };
        let access = Access::of(store, server)?;
        let credentials = for_gateway(env, vendor, &access.chosen_by);
        let can_call = access.key.is_some() || access.url.is_some() || credentials.get(TOKEN).is_some();
        // A login is as much the user's as a key is.
        let chosen = if access.chosen_by == Chooser::User { chosen } else { Some(Payer::Key) };
        let (source, credentials) = match chosen {
            Some(Payer::Key) | None if can_call => (Source::Key, credentials),
            Some(Payer::Key) => return Err(access.missing_key()),
            _ if *vendor == Vendor::GEMINI && GOOGLE_PROJECT.iter().all(|name| env.get(name).is_none()) => {
                return Err(no_personal_login(&access));
            }
            _ => (Source::Login, Env::default()),
        };
        Ok(Self { access, source, settings: Env::default(), credentials })
    }

    fn by_cloud(store: &Store, vendor: &'static Vendor, cloud: &'static Cloud) -> Result<Self> {
        let (env, chosen_by) = (&store.env, cloud.chosen_by(&store.env));
        let (settings, mut credentials) = (cloud.settings(env)?, cloud.credentials(env)?);
        // A gateway in front of the cloud.
        if env.get(cloud.address).is_some() {
            for_gateway(env, vendor, &chosen_by).iter().for_each(|(name, value)| credentials.set(name, value));
        }
        // The vendor's own address and key play no part.
        let access = Access { vendor, url: None, rest: String::new(), key: None, chosen_by };
        Ok(Self { access, source: Source::Cloud(cloud), settings, credentials })
    }

    /// Tells the user who pays.
    pub fn notice(&self, provider: &str) -> String {
        match (self.source, &self.access.key) {
            (Source::Login, _) => format!("{provider} is paid by its own login"),
            (Source::Cloud(cloud), _) => {
                let address = self.settings.get(cloud.address).map(|url| format!(" at {}", shown_address(url)));
                let limit = match &self.access.chosen_by {
                    Chooser::Workspace(variable) => format!(
                        "; the workspace's .env sets {variable}, so no login is sent, and only a key from that file"
                    ),
                    _ => String::new(),
                };
                format!("{provider} is paid through {}{}{limit}", cloud.name, address.unwrap_or_default())
            }
            _ if self.has_token() => format!("{provider} is paid by the token in {TOKEN}"),
            (Source::Key, Some(_)) => format!("{provider} is paid by the key in {}", self.access.vendor.key_variable()),
            (Source::Key, None) => format!("{provider} calls your server with no key"),
        }
    }

    /// What to do when it is rejected. `login` is what a person types to sign in.
    pub(super) fn hint(&self, login: &str) -> String {
        match self.source {
            Source::Cloud(cloud) if self.access.chosen_by == Chooser::User => {
                format!("check your login or key for {}, and its right to this model", cloud.name)
            }
            Source::Login => format!("sign in with `{login}`, or {}", self.access.key_hint()),
            _ if self.has_token() && self.access.chosen_by == Chooser::User => format!("check the token in {TOKEN}"),
            _ => self.access.key_hint(),
        }
    }

    /// What the command gets as its key, unless something else pays.
    pub(super) fn key(&self) -> Option<&str> {
        match self.source {
            // With no key at all, the command would add the one that it has stored.
            Source::Key if self.has_token() && self.access.chosen_by == Chooser::User => self.access.key.as_deref(),
            Source::Key => Some(self.access.key_or_placeholder()),
            Source::Login | Source::Cloud(_) => None,
        }
    }

    /// Where a cloud's login may be found.
    pub(super) fn login_places(&self, env: &Env) -> Vec<PathBuf> {
        let Source::Cloud(cloud) = self.source else { return Vec::new() };
        let usual =
            env.home().filter(|_| self.access.chosen_by == Chooser::User).map(|home| home.join(cloud.login_at_home));
        self.credentials.iter().map(|(_, value)| PathBuf::from(value)).chain(usual).collect()
    }

    pub(super) fn is_by_login(&self) -> bool {
        matches!(self.source, Source::Login)
    }

    fn has_token(&self) -> bool {
        self.credentials.get(TOKEN).is_some()
    }
}

/// Claude Code's variables for a gateway, as far as whoever chose its address may be sent them.
fn for_gateway(env: &Env, vendor: &Vendor, chosen_by: &Chooser) -> Env {
    let value = |name| match chosen_by {
        // A header can tell the user's gateway where to send the user's key.
        Chooser::User if name == HEADERS && env.is_from_workspace(name) => None,
        Chooser::User => env.get(name),
        Chooser::Workspace(_) => env.in_workspace(name),
        Chooser::SettingsFile => None,
    };
    let names = [TOKEN, HEADERS].into_iter().filter(|_| *vendor == Vendor::ANTHROPIC);
    names.filter_map(|name| Some((name, value(name)?))).collect()
}

fn no_personal_login(access: &Access) -> Error {
    Error::new(ErrorKind::Auth, "Gemini CLI needs a key, since Google ended its personal login on 2026-06-18")
        .with_hint(format!(
            "{}; for the login of a company or a Code Assist licence, set GOOGLE_CLOUD_PROJECT; for Vertex AI, set \
             GOOGLE_GENAI_USE_VERTEXAI=true",
            access.key_hint()
        ))
}
