//! A routine with the key `wiki`, which updates the wiki, runs its eval, or does one and then the other.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::eval::WikiEval;
use super::update::WikiUpdate;
use crate::flow::{Flow, Outcome, Run};
use crate::flows::squad::{RunDetails, Work};
use crate::store::files;
use crate::{Error, Result};

/// Does its jobs in order, as far as they succeed.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct WikiRoutine {
    pub name: String,
    pub jobs: Value,
}

impl Flow for WikiRoutine {
    const NAME: &'static str = "wiki_routine";
    type Output = RunDetails;

    async fn play(&self, run: &Run) -> Result<Work> {
        let (Self { name, jobs }, mut all) = (self, Outcome::default());
        for (job, number) in jobs.as_array().map_or(std::slice::from_ref(jobs), Vec::as_slice).iter().zip(1..) {
            let run = &run.scope(&format!("{number}"));
            let ended = match job.as_str().map(str::to_lowercase).as_deref() {
                Some("update") => WikiUpdate {}.play(run).await.map(|it| it.map(drop)),
                Some("eval") => WikiEval::default().play(run).await.map(|it| it.map(drop)),
                _ => Err(Error::file(format!("the routine `{name}` has `wiki: {job}`"))
                    .with_hint("write `wiki: update`, `wiki: eval` or `wiki: [update, eval]`")),
            };
            let ended = ended.unwrap_or_else(Outcome::from);
            all = Outcome { output: [all.output.as_str(), &ended.output].join("\n\n").trim().to_owned(), ..ended };
            if all.error.is_some() {
                break;
            }
        }
        let mut details = RunDetails::default();
        if !all.output.is_empty() {
            let path = run.store().run_folder(run.id()).join(format!("wiki{}.md", run.suffix()));
            files::write(&path, format!("{}\n", all.output))?;
            details.files.push(run.store().shown(&path));
        }
        Ok(all.map(|()| RunDetails::default()).with(details))
    }
}
