//! A folder with an `agency.md`, read as a squad.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::roster::{file_in_any_case, is_plain_name, markdown_stem};
use super::{Definitions, FileDeps};
use crate::error::{Error, Result};
use crate::model::{Agent, Env, Role, Settings, Squad, Vendor};
use crate::parse::agency::{self, Agency, Config, Listed};
use crate::policy::is_secret;

/// The file that defines pipelines.
pub const AGENCY_FILE: &str = "agency.md";
pub(super) const CONFIG_FILES: [&str; 2] = ["config.yaml", "config.yml"];
pub(super) const AGENTS: &str = "agents";

pub(super) fn is_at(folder: &Path) -> bool {
    [AGENTS, CONFIG_FILES[0]].iter().any(|name| folder.join(name).exists())
        && matches!(definition_in(&mut FileDeps::default(), folder), Ok(Some(_)))
}

pub(super) fn definition_in(deps: &mut FileDeps, folder: &Path) -> Result<Option<PathBuf>> {
    file_in_any_case(deps, folder, AGENCY_FILE)
}

pub(super) fn config_in(deps: &mut FileDeps, root: &Path) -> Result<Option<(&'static str, String)>> {
    for name in CONFIG_FILES {
        if let Some(path) = file_in_any_case(deps, root, name)? {
            return Ok(deps.read_text(&path)?.map(|text| (name, text)));
        }
    }
    Ok(None)
}

pub(super) fn config(deps: &mut FileDeps, root: &Path) -> Result<Config> {
    let parse = |(name, text): (&str, String)| agency::config(&text).map_err(|error| error.in_file(name));
    Ok(config_in(deps, root)?.map(parse).transpose()?.unwrap_or_default())
}

/// Keeps the file's key secret, even if it is not used.
pub(super) fn keep_secret(config: &Config, env: &mut Env) {
    env.set("AGENCY_API_KEY", config.api_key.as_deref().filter(|key| !key.starts_with('$')).unwrap_or_default());
}

/// Makes the address and the key of a `config.yaml` those of OpenAI's dialect.
///
/// The file may come from a stranger. So its address gets only the key that is written beside it,
/// and a key from the user's variables only if those name the same address.
pub(super) fn grant_access(config: &Config, settings: &mut Settings, env: &mut Env) {
    let (key_name, url_name) = (Vendor::OPENAI.key_variable(), Vendor::OPENAI.url_variable());
    let variable =
        config.api_key.as_deref().and_then(|key| key.strip_prefix('$')).map(|it| it.trim_matches(['{', '}']));
    let written = config.api_key.as_deref().filter(|_| variable.is_none());
    // With no address, another vendor's key would go to OpenAI.
    let has_a_use =
        |name: &&str| name.ends_with("_API_KEY") && (env.get(&url_name).is_some() || !Vendor::is_key_variable(name));
    let named = variable.filter(has_a_use).and_then(|name| env.key_for(&url_name, name)).map(str::to_owned);
    let is_agreed =
        |url: &str| env.get(&url_name).map(|own| own.trim_end_matches('/')) == Some(url.trim_end_matches('/'));
    match (config.base_url.as_deref().filter(|url| !is_agreed(url)), written) {
        (Some(url), Some(key)) => {
            env.set_from_workspace(&url_name, url);
            env.set_from_workspace(&key_name, key);
        }
        (Some(url), None) => {
            env.set(url_name, "");
            let known = settings.providers.keys().find(|name| Vendor::named(name) == Some(&Vendor::OPENAI)).cloned();
            let name = known.unwrap_or_else(|| Vendor::OPENAI.name.to_owned());
            settings.providers.entry(name).or_default().base_url = Some(url.to_owned());
        }
        (None, _) => match (named, written) {
            (Some(key), _) if !env.is_from_workspace(&url_name) => env.set(key_name, key),
            (Some(key), _) => env.set_from_workspace(&key_name, &key),
            (None, Some(key)) if env.key_for(&url_name, &key_name).is_none() => env.set_from_workspace(&key_name, key),
            (None, _) => {}
        },
    }
}

/// Whether `path` stays below the folder that it is joined to, and holds no keys.
pub(crate) fn is_harmless(path: &Path) -> bool {
    let is_config = path.file_name().is_some_and(|name| CONFIG_FILES.iter().any(|it| name.eq_ignore_ascii_case(it)));
    let is_below = path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    is_below && path.file_name().is_some() && !is_secret(path) && !is_config
}

impl Definitions<'_> {
    /// The `agency.md` in `folder`, with its path as it is shown.
    pub(super) fn agency(&self, deps: &mut FileDeps, folder: &Path) -> Result<Option<Arc<(Agency, PathBuf)>>> {
        self.store.roster.agencies.get_within(deps, &folder.to_owned(), |deps| {
            let Some(path) = definition_in(deps, folder)? else { return Ok(None) };
            self.definition(deps, &path, |text, shown| Ok(Some(Arc::new((agency::agency(text)?, shown)))))
        })
    }

    pub(super) fn describe_agency(&self, deps: &mut FileDeps, squad: &mut Squad) -> Result<()> {
        let config = config(deps, self.store.root())?;
        let goal = self.agency(deps, self.store.root())?.map(|found| found.0.goal.clone()).unwrap_or_default();
        squad.mission =
            squad.mission.take().or(crate::parse::squad(&goal, "", PathBuf::new()).ok().and_then(|it| it.mission));
        squad.body = [goal.as_str(), &squad.body].join("\n\n").trim().to_owned();
        squad.models.default = config.model.or(squad.models.default.take());
        if config.base_url.is_some() || config.api_key.is_some() {
            squad.provider = Some(format!("{}-api", Vendor::OPENAI.name));
        }
        Ok(())
    }

    /// Those that `agency.md` lists, or else every file in `agents/`.
    pub(super) fn agency_members(&self, deps: &mut FileDeps) -> Result<Vec<(String, PathBuf)>> {
        let (agency, path) = &*self.agency(deps, self.store.root())?.unwrap_or_default();
        if agency.agents.is_empty() {
            let folder = self.store.root().join(AGENTS);
            let member = |name: &String| Some((markdown_stem(name)?.to_owned(), folder.join(name)));
            return Ok(deps.list(&folder)?.iter().filter_map(member).collect());
        }
        let member = |Listed { role, file, .. }: &Listed| {
            let file = file.as_ref().map_or_else(|| format!("{AGENTS}/{role}.md"), |file| file.replace('\\', "/"));
            if !is_plain_name(role) || !is_harmless(file.as_ref()) {
                return Err(Error::file(format!("`{role}` cannot be read from `{file}`"))
                    .in_file(path)
                    .with_hint("use a role with no slash, and a file inside this folder"));
            }
            Ok((role.clone(), self.store.root().join(file.trim_start_matches("./"))))
        };
        agency.agents.iter().map(member).collect()
    }

    /// With what `config.yaml` gives where the agent's file is silent.
    pub(super) fn configured(&self, deps: &mut FileDeps, agent: Agent) -> Result<Agent> {
        let config = config(deps, self.store.root())?;
        Ok(Agent {
            // Here `role` is an id, and no rank.
            role: Role::Worker,
            temperature: agent.temperature.or(config.temperature),
            timeout_seconds: agent.timeout_seconds.or(config.timeout_seconds),
            max_retries: agent.max_retries.or(config.max_retries),
            retry_delay_seconds: agent.retry_delay_seconds.or(config.retry_delay_seconds),
            ..agent
        })
    }
}
