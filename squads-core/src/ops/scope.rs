//! The checks and walks that operations share.

use super::Scope;
use crate::error::{Error, Result};
use crate::model::{Role, Squad};
use crate::parse::entries;
use crate::store::Watch;

/// In bytes. Far above a long report, and small enough that a runaway agent cannot fill the disk in one call.
const LONGEST_TEXT: usize = 1 << 20;

impl Scope<'_> {
    /// What `make` gives for the squad named, or for each squad. Among all, a broken one is a problem, not an error.
    pub(super) fn each_squad<T>(
        &self,
        only: Option<&str>,
        mut make: impl FnMut(&Squad) -> Result<T>,
    ) -> Result<(Vec<T>, Vec<Error>)> {
        let mut of = |id: &str| make(&*self.store.squad(&mut Watch::default(), id)?);
        if let Some(id) = only {
            return Ok((vec![of(id)?], Vec::new()));
        }
        let (mut made, mut problems) = (Vec::new(), Vec::new());
        for id in self.store.squad_ids(&mut Watch::default())? {
            of(&id).map_or_else(|problem| problems.push(problem), |it| made.push(it));
        }
        Ok((made, problems))
    }

    /// Refuses an agent of another squad, unless it judges the whole company.
    pub(super) fn require_member_of(&self, squad: &str) -> Result<()> {
        match self.caller.filter(|caller| caller.squad != squad && caller.role != Role::Evaluator) {
            Some(caller) => Err(Error::usage(format!("{} may not write for the squad `{squad}`", caller.address()))
                .with_hint(format!("its own squad is `{}`", caller.squad))),
            None => Ok(()),
        }
    }

    /// `text` as it may be saved: trimmed, without secrets, and neither empty nor huge. `what` names it in errors.
    pub(super) fn saveable(&self, what: &str, text: &str) -> Result<String> {
        match text.trim() {
            "" => Err(Error::usage(format!("{what} cannot be empty"))),
            text if text.len() > LONGEST_TEXT => Err(Error::usage(format!("{what} cannot be longer than 1 MB"))
                .with_hint("save it as a file, and name that file instead")),
            text => Ok(self.store.secrets.redact(text).replace('\0', "")),
        }
    }

    /// [`Self::saveable`], on one line.
    pub(super) fn one_line(&self, what: &str, text: &str) -> Result<String> {
        Ok(entries::one_line(&self.saveable(what, text)?))
    }
}
