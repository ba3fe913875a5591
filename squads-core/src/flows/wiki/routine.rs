//! A routine with the key `wiki`, which updates the wiki, runs its eval, or does one and then the other.

use serde_json::Value;

use super::{Place, WikiEval, WikiUpdate};
use crate::error::{Error, Result};
use crate::flows::squad::{TakenTurn, Work, ends_the_cycle};
use crate::flows::{Outcome, Run};
use crate::model::Routine;
use crate::store::files;

/// In the key of each of its steps.
pub(super) const KEY_MARK: &str = "#wiki/";

/// Does the routine's jobs in order, as far as they succeed.
pub(in crate::flows) async fn run_routine(run: &Run, key: &str, routine: &Routine) -> Result<Work> {
    let (prefix, mut work) = (format!("{key}{KEY_MARK}"), Work::default());
    let named = routine.extra.get("wiki").unwrap_or(&Value::Null);
    for (job, number) in named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice).iter().zip(1..) {
        let place = Place { prefix: format!("{prefix}{number}/"), model: routine.model.as_deref() };
        let outcome = match job.as_str().map(str::to_lowercase).as_deref() {
            Some("update") => WikiUpdate {}.play_at(run, &place).await,
            Some("eval") => WikiEval::default().play_at(run, &place).await,
            _ => Err(Error::file(format!("the routine `{}` has `wiki: {job}`", routine.name))
                .with_hint("write `wiki: update`, `wiki: eval` or `wiki: [update, eval]`")),
        };
        let ended = match outcome {
            Ok(Outcome { status, output, error, .. }) => Work { status, output, error, ..Work::default() },
            Err(error) if ends_the_cycle(&error) => return Err(error),
            Err(error) => error.into(),
        };
        work = Work { output: [work.output.as_str(), &ended.output].join("\n\n").trim().to_owned(), ..ended };
        if work.error.is_some() {
            break;
        }
    }
    if !work.output.is_empty() {
        let name = format!("wiki-{}.md", &blake3::hash(key.as_bytes()).to_hex()[..4]);
        let path = run.store().run_folder(run.id()).join(name);
        files::write(&path, format!("{}\n", work.output))?;
        work.files.push(run.store().shown(&path));
    }
    work.turns = TakenTurn::journaled(run, |key| Some(key.strip_prefix(&prefix)?.split_once('/')?.1));
    Ok(work)
}
