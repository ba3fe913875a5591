//! The checks and walks that operations share.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Scope;
use crate::error::{Error, Result};
use crate::model::{HUMAN, Role, Squad};
use crate::parse::{entries, fields};

/// In bytes. Far above a long report, and small enough that a runaway agent cannot fill the disk in one call.
const LONGEST_TEXT: usize = 1 << 20;
/// In bytes. A goal or its progress is in every prompt of its squad.
const LONGEST_LINE: usize = 10 << 10;

impl Scope<'_> {
    /// What `make` gives for the squad named, or for each squad. Among all, a broken one is a problem, not an error.
    pub(super) fn each_squad<T>(
        &self,
        only: Option<&str>,
        mut make: impl FnMut(&Squad) -> Result<T>,
    ) -> Result<(Vec<T>, Vec<Error>)> {
        let mut of = |id: &str| make(&*self.store.definitions().squad(id)?);
        if let Some(id) = only {
            return Ok((vec![of(id)?], Vec::new()));
        }
        let (mut made, mut problems) = (Vec::new(), Vec::new());
        for id in self.store.definitions().squad_ids()? {
            of(&id).map_or_else(|problem| problems.push(self.store.located(problem)), |it| made.push(it));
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

    /// Who acts. An agent is always itself, while a person may take any name.
    pub(super) fn actor(&self, name: Option<&str>) -> Result<String> {
        let Some(caller) = self.caller else {
            let Some(name) = name else { return Ok(HUMAN.to_owned()) };
            return self.store.definitions().find_agent(name, None)?.map_or_else(|| self.one_line("a name", name), Ok);
        };
        let own = caller.address();
        match name.filter(|name| !name.is_empty() && *name != own && !caller.answers_to(name)) {
            Some(other) => Err(Error::usage(format!("{own} may not act as `{other}`")).with_hint("leave the name out")),
            None => Ok(own),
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

    /// [`Self::saveable`], where no text is fine.
    pub(super) fn saveable_or_empty(&self, what: &str, text: &str) -> Result<String> {
        if text.trim().is_empty() { Ok(String::new()) } else { self.saveable(what, text) }
    }

    /// [`Self::saveable`], on one line.
    pub(super) fn one_line(&self, what: &str, text: &str) -> Result<String> {
        match entries::one_line(&self.saveable(what, text)?) {
            line if line.len() > LONGEST_LINE => Err(Error::usage(format!("{what} cannot be longer than 10 KB"))),
            line => Ok(line),
        }
    }
}

/// The moment that is a length of time, such as `2h`, from now.
pub(super) fn from_now(length: &str) -> Result<Timestamp> {
    let seconds = fields::seconds(length).and_then(|seconds| i64::try_from(seconds).ok());
    let moment = seconds.and_then(|seconds| Timestamp::now().checked_add(SignedDuration::from_secs(seconds)).ok());
    moment
        .ok_or_else(|| Error::usage(format!("`{length}` is not a length of time")).with_hint("write it like 45m or 2d"))
}

/// Elsewhere `30` is seconds and `3m` is minutes. Whoever meant days or months here would prune every run.
pub(crate) fn age(spelled: &str) -> Result<Duration> {
    let has_unit = spelled.trim().trim_end_matches(['m', 'M']).ends_with(|last: char| last.is_ascii_alphabetic());
    fields::seconds(spelled).filter(|_| has_unit).map(Duration::from_secs).ok_or_else(|| {
        Error::usage(format!("`{spelled}` is no clear age")).with_hint("write it like `30d`, `2w`, `12h` or `10min`")
    })
}

#[cfg(all(test, unix))]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::{Agent, Env, Settings};
    use crate::store::{Store, files};

    #[test]
    fn an_agent_writes_only_what_is_its_own_and_follows_no_link_out_of_memory() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::new(folder.path().into(), Settings::default(), Env::default());
        for squad in ["mail", "sales"] {
            files::write(&store.definitions().squad_folder(squad).join("SQUAD.md"), "## Goals\n- [ ] Win\n").unwrap();
        }
        let is_allowed = |role, name: &str, parameters: &Value| {
            let caller = Agent { squad: "mail".into(), id: "sorter".into(), role, ..Agent::default() };
            let entry = crate::ops::entries().into_iter().find(|entry| entry.name == name).unwrap();
            (entry.apply)(&Scope { caller: Some(&caller), ..Scope::of(&store) }, parameters.clone()).is_ok()
        };
        let calls = |squad| {
            [
                ("memory_write", json!({ "squad": squad, "text": "a" })),
                ("learn", json!({ "squad": squad, "text": "a" })),
                ("feedback_add", json!({ "squad": squad, "rating": 5, "text": "a" })),
                ("kpi_record", json!({ "squad": squad, "name": "a", "value": 1 })),
                ("goal_progress", json!({ "squad": squad, "number": 1, "text": "a" })),
                ("goal_complete", json!({ "squad": squad, "number": 1 })),
            ]
        };
        let allowed = |role, squad| calls(squad).map(|(name, parameters)| is_allowed(role, name, &parameters));
        assert_eq!(allowed(Role::Worker, "mail"), [true; 6]);
        assert_eq!(allowed(Role::Lead, "sales"), [false; 6]);
        assert_eq!(allowed(Role::Evaluator, "sales"), [false, true, true, true, true, true]);
        assert!(!is_allowed(Role::Lead, "memory_write", &json!({ "agent": "other", "text": "a" })));

        let outside = folder.path().join("outside");
        std::fs::rename(store.memory("mail"), &outside).unwrap();
        std::os::unix::fs::symlink(outside, store.memory("mail")).unwrap();
        assert_eq!(allowed(Role::Worker, "mail")[..4], [false; 4]);
        assert!(!is_allowed(Role::Worker, "memory_read", &json!({ "squad": "mail" })));
    }
}
