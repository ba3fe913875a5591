//! Takes up a run that is on record: by `resume`, or because it is asked for again under its caller's id.

use std::time::Duration;

use serde_json::Value;

use super::play::{conclude, perform};
use super::{Playable, Player, asked};
use crate::error::{Error, ErrorKind, Result};
use crate::journal::{DRIVEN, History, Journal, RunResult, Start, ids};
use crate::ops::from_json;
use crate::ops::resumable::undone;
use crate::step::{Event, Run, RunOptions};

/// In bytes. Far above any id or address.
const LONGEST_ID: usize = 1_024;
/// How soon a caller notices that another has finished with its run.
const POLL: Duration = Duration::from_millis(50);

impl Player {
    /// Plays the run `id` again, unless it has finished. It must be of one of the `flows`.
    pub async fn resume(&self, flows: &[Playable<'_>], id: &str) -> Result<RunResult> {
        if self.options.is_rehearsal() {
            return Err(Error::usage("a run cannot be resumed as a rehearsal")
                .with_hint("`squads runs ID` shows where it stands"));
        }
        let (journal, history) = Journal::reopen(&self.host.store, id)?.ok_or_else(|| {
            Error::usage(format!("the run {id} is still going")).with_hint(format!("stop it with `squads stop {id}`"))
        })?;
        self.check_resumable(&history.start)?;
        if let Some(result) = self.stored_result(&history) {
            return Ok(result);
        }
        let name = &history.start.flow;
        let flow = flows.iter().find(|flow| flow.name == name).copied().ok_or_else(|| {
            Error::usage(format!("the run {id} is of the flow `{name}`, which is not built in"))
                .with_hint("resume it from the program that started it")
        })?;
        self.go_on(journal, history, flow).await
    }

    /// Starts the run that its caller names `id`, goes on with it, or gives its result. If another caller has it, waits.
    pub(super) async fn play_once(
        &self,
        id: &str,
        target: String,
        parameters: Value,
        flow: Playable<'_>,
    ) -> Result<RunResult> {
        let store = &self.host.store;
        if id.trim().is_empty() || id.len() > LONGEST_ID {
            return Err(Error::usage(format!("an `id` must have from 1 to {LONGEST_ID} bytes")));
        }
        // A journal would hold it redacted, and so the same as other ids.
        if store.secrets.redact(id) != id {
            return Err(Error::usage("this `id` holds a secret").with_hint("use a hash of it"));
        }
        loop {
            let starting = ids::lock(store, id)?;
            let Some(history) = unless_absent(History::of(store, id))? else {
                let journal = self.new_journal(target, parameters, flow)?;
                drop(starting);
                return self.begin(journal, flow).await;
            };
            drop(starting);
            self.check_same(id, &history.start, flow, &parameters)?;
            if flow.name != DRIVEN
                && let Some(result) = self.stored_result(&history)
            {
                return Ok(result);
            }
            let run = history.start.id;
            if store.is_running(&run) {
                self.wait_for(&run).await?;
            } else if let Some((mut journal, history)) = unless_absent(Journal::reopen(store, &run))?.flatten() {
                // They are the same, but for the pace.
                journal.start.parameters = parameters;
                // It may have been played to its end since it was read.
                return match (flow.name != DRIVEN).then(|| self.stored_result(&history)).flatten() {
                    Some(result) => Ok(result),
                    None => self.go_on(journal, history, flow).await,
                };
            }
        }
    }

    async fn wait_for(&self, run: &str) -> Result<()> {
        self.link.emit(Event::Notice { message: format!("another caller has the run {run}, so this one waits") });
        let until_free = async {
            while self.host.store.is_running(run) {
                tokio::time::sleep(POLL).await;
            }
        };
        let waited = self.link.cancel.run_until_cancelled(until_free).await;
        waited.ok_or_else(|| Error::new(ErrorKind::Cancelled, "the run was cancelled while it waited to start"))
    }

    fn stored_result(&self, history: &History) -> Option<RunResult> {
        let result = history.last_word().filter(|result| result.status.is_final())?;
        self.link.emit(Event::RunFinished { result: Box::new(result.clone()) });
        Some(result)
    }

    /// The error says nothing of the first caller's choices, since the second may be a stranger to them.
    fn check_same(&self, id: &str, start: &Start, flow: Playable<'_>, parameters: &Value) -> Result<()> {
        let (store, now) = (&self.host.store, self.host.store.secrets.redact_json(&self.options)?);
        let before = asked::digests(&start.flow, &start.options, &start.parameters, flow.pacing);
        let now = asked::digests(flow.name, &now, parameters, flow.pacing);
        match (start.user != store.user).then_some("user").or_else(|| asked::difference(&before, &now)) {
            Some(name) => Err(Error::usage(format!("the id `{id}` is that of a run which differs in its {name}"))
                .with_hint("ask for the same again, or give this run another id")),
            None => Ok(()),
        }
    }

    fn check_resumable(&self, start: &Start) -> Result<()> {
        let Start { id, user, options: first, .. } = start;
        if *user != self.host.store.user {
            let how = user.as_ref().map_or("without --user".to_owned(), |user| format!("with --user {user}"));
            return Err(Error::usage(format!("the run {id} was started {how}")).with_hint(format!("resume it {how}")));
        }
        if self.options.memory.as_ref().is_some_and(|memory| serde_json::json!(memory) != first["memory"]) {
            return Err(Error::usage(format!("the run {id} was started with another memory"))
                .with_hint("leave `memory` out, and it keeps its own"));
        }
        if self.options.id.is_some() && self.options.id.as_deref() != start.given_id() {
            return Err(Error::usage(format!("the run {id} cannot be given another id")).with_hint("leave it out"));
        }
        Ok(())
    }

    async fn go_on(&self, journal: Journal, history: History, flow: Playable<'_>) -> Result<RunResult> {
        let (Self { host, link, options, .. }, Start { id, tools, .. }) = (self, &journal.start);
        if let Some(tool) = tools.iter().find(|tool| !options.tools.names().contains(tool)) {
            return Err(Error::usage(format!("the run {id} needs the tool `{tool}` of the program that started it"))
                .with_hint("resume it from that program, with the same `tools`"));
        }
        let first: RunOptions = from_json("the run's options", journal.start.options.clone())?;
        if !options.attachments.is_empty() && options.attachments != first.attachments {
            return Err(Error::usage(format!("the run {id} keeps the attachments that it was started with"))
                .with_hint("leave them out, or start a new run"));
        }
        let added = [("--pr", options.pr && !first.pr), ("--branch", options.branch && !first.branch && !first.pr)];
        if let Some((flag, _)) = added.iter().find(|(_, is_added)| *is_added) {
            return Err(Error::usage(format!(
                "the run {id} was started without `{flag}`, and cannot move to a branch"
            ))
            .with_hint(format!("finish it as it began, with `squads resume {id}`")));
        }
        let options = options.clone().or(first);
        let host = host.with_memory(options.memory.as_ref())?;
        let is_undone = history.was_undone(&host.store);
        journal.take_over(history)?;
        let run = Run::new(host, link.clone(), options, journal);
        // A replay would take the undone writes for done. Unlike a refusal, a failure lets a supervisor move on.
        let played = async { if is_undone { Err(undone()) } else { perform(&run, flow).await } };
        run.observed(async { conclude(&run, flow, played.await).await }).await
    }
}

/// A run that has been deleted, or was killed before its first record, leaves its id free. A damaged one does not.
fn unless_absent<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.kind() == ErrorKind::Usage => Ok(None),
        read => read.map(Some),
    }
}
