//! Folders that were laid out for other tools, each of which opens as one more squad.
//!
//! Reading one changes none of its files. What squads has to keep for it, such as memory, goals
//! and read marks, goes in `.agents/` and in a `SQUAD.md` of its own.

use std::path::{Path, PathBuf};

use super::roster::{SQUAD_FILE, SQUADS};
use super::{Definitions, FileDeps, Store, agency, group};
use crate::error::{Error, Result};
use crate::model::{Agent, Member, Squad, is_name_of};
use crate::parse;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Guest {
    /// `agency.md`, `config.yaml` and `agents/`.
    Agency,
    /// An agentGroup team: a folder for each member, and `shared/`.
    Group,
}

impl Guest {
    /// The layout that `folder` has, unless a squad of its own takes that layout's id.
    pub(crate) fn of(folder: &Path) -> Option<Self> {
        let guest = match () {
            () if folder.ancestors().take(3).any(|outer| outer.ends_with(SQUADS)) => return None,
            () if agency::is_at(folder) => Self::Agency,
            () if group::is_at(folder) => Self::Group,
            () => return None,
        };
        (!folder.join(SQUADS).join(guest.id()).join(SQUAD_FILE).exists()).then_some(guest)
    }

    /// Not the folder's name, so that memory and mail outlive a move.
    pub(crate) fn id(self) -> &'static str {
        match self {
            Self::Agency => "agency",
            Self::Group => "team",
        }
    }
}

impl Definitions<'_> {
    /// The format of another tool that `squad` is read from, if any.
    pub fn guest_named(&self, squad: &str) -> Option<Guest> {
        self.store.guest.filter(|guest| guest.id() == squad)
    }

    pub(super) fn guest_squad(&self, deps: &mut FileDeps, guest: Guest) -> Result<Squad> {
        let text = self.definition_text(deps, &self.store.root().join(SQUAD_FILE))?.unwrap_or_default();
        let mut squad = parse::squad(&text, guest.id(), SQUAD_FILE.into()).map_err(|it| it.in_file(SQUAD_FILE))?;
        let members = self.guest_members(deps, guest)?;
        if squad.roster.is_empty() {
            let member = |(agent, line): (&String, usize)| Member { agent: agent.clone(), line, ..Member::default() };
            squad.roster = members.iter().map(|(id, _)| id).zip(1..).map(member).collect();
        }
        match guest {
            Guest::Agency => self.describe_agency(deps, &mut squad)?,
            Guest::Group => group::describe(&mut squad, &members),
        }
        Ok(squad)
    }

    /// The id and the file of each agent.
    pub(super) fn guest_members(&self, deps: &mut FileDeps, guest: Guest) -> Result<Vec<(String, PathBuf)>> {
        match guest {
            Guest::Agency => self.agency_members(deps),
            Guest::Group => group::members(deps, self.store.root()),
        }
    }

    pub(super) fn guest_agent(&self, deps: &mut FileDeps, guest: Guest, squad: &Squad, name: &str) -> Result<Agent> {
        let members = self.guest_members(deps, guest)?;
        let exact = members.iter().find(|(id, _)| id == name);
        let (id, path) = exact.or_else(|| members.iter().find(|(id, _)| is_name_of(id, name))).ok_or_else(|| {
            let addresses = members.iter().map(|(id, _)| format!("{}/{id}", squad.id));
            Error::unknown("agent", &format!("{}/{name}", squad.id), addresses)
        })?;
        let agent = self.definition(deps, path, |text, shown| parse::agent(text, id, shown, squad))?;
        match guest {
            Guest::Agency => self.configured(deps, agent),
            Guest::Group => self.with_persona(deps, agent),
        }
    }

    /// The files and folders that a prompt can be made from.
    pub(super) fn guest_files(&self) -> Result<Vec<PathBuf>> {
        let (Some(guest), deps) = (self.store.guest, &mut FileDeps::default()) else { return Ok(Vec::new()) };
        let members = self.guest_members(deps, guest)?;
        let mut paths = match guest {
            Guest::Agency => agency::definition_in(deps, self.store.root())?.into_iter().collect(),
            Guest::Group => group::files(self.store.root(), &members),
        };
        paths.extend(members.into_iter().map(|(_, path)| path).chain([self.store.root().join(SQUAD_FILE)]));
        Ok(paths)
    }
}

impl Store {
    /// Keeps agents from changing what defines the guest, as they are kept from `.agents`.
    pub(super) fn protect_guest(&mut self) {
        // A file that cannot be read defines no agents either.
        let names: Vec<String> =
            self.definitions().guest_files().unwrap_or_default().iter().map(|path| self.shown(path)).collect();
        self.settings.protected_paths.extend(names);
        if self.guest == Some(Guest::Agency) {
            self.settings.protected_paths.push(agency::AGENTS.to_owned());
            self.settings.secret_paths.extend(agency::CONFIG_FILES.map(str::to_owned));
        }
    }
}
