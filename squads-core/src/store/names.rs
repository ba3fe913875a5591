//! Who is meant by a name that a person or a model wrote.

use std::collections::BTreeMap;

use super::{Definitions, FileDeps};
use crate::error::{Error, Result};
use crate::model::{HUMAN, is_name_of};

impl Definitions<'_> {
    /// The address of the agent that `name` means: its address, or its id if that is unique or in the squad `near`.
    pub(crate) fn find_agent(&self, name: &str, near: Option<&str>) -> Result<Option<String>> {
        let (name, deps) = (name.trim().trim_start_matches('@'), &mut FileDeps::default());
        if name.contains('/') {
            return Ok(Some(self.agent_with(deps, name)?.1.address()));
        }
        let mut meant = self.addresses(deps)?;
        meant.retain(|address| address.split_once('/').is_some_and(|(_, id)| is_name_of(id, name)));
        match meant.iter().position(|address| address.split('/').next() == near) {
            None if meant.len() > 1 => Err(Error::usage(format!("more than one agent is named `{name}`"))
                .with_hint(format!("choose from {}", meant.join(", ")))),
            at => Ok(meant.into_iter().nth(at.unwrap_or(0))),
        }
    }

    /// `find_agent`, where there must be one.
    pub fn agent_named(&self, name: &str, near: Option<&str>) -> Result<String> {
        self.find_agent(name, near)?.ok_or_else(|| {
            let addresses = self.addresses(&mut FileDeps::default()).unwrap_or_default();
            let mut by_id: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
            for address in &addresses {
                by_id.entry(address.split_once('/').unwrap_or_default().1).or_default().push(address);
            }
            // An id that several squads have names nobody.
            let names = by_id.into_iter().flat_map(|(id, all)| if all.len() == 1 { vec![id] } else { all });
            Error::unknown("agent", name, names)
        })
    }

    /// The mailbox that `name` means. A squad's mail goes to its lead.
    pub(crate) fn recipient(&self, name: &str, near: Option<&str>) -> Result<String> {
        if let Some(address) = self.find_agent(name, near)? {
            return Ok(address);
        }
        if [HUMAN, "user"].iter().any(|word| word.eq_ignore_ascii_case(name.trim())) {
            return Ok(HUMAN.to_owned());
        }
        let lead = self.team(name).ok().and_then(|team| Some(team.lead()?.address()));
        lead.map_or_else(|| self.agent_named(name, near), Ok)
    }

    /// Of every agent whose squad can be listed.
    pub(crate) fn addresses(&self, deps: &mut FileDeps) -> Result<Vec<String>> {
        let mut addresses = Vec::new();
        for squad in self.squad_ids_with(deps)? {
            let ids = self.agent_ids(deps, &squad).unwrap_or_default();
            addresses.extend(ids.iter().map(|id| format!("{squad}/{id}")));
        }
        Ok(addresses)
    }
}
