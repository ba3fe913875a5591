//! Which stages run. A dispatcher's choice is checked just like a person's.

use super::output_folder::OutputFolder;
use crate::flow::{Run, Step, ToolUse};
use crate::parse::markers;
use crate::store::{AGENCY_FILE, DISPATCHER, Pipelines, Stage, Store};
use crate::{Error, ErrorKind, Result};

/// The `agency.md` that `name` belongs to, and the name within it.
pub fn find<'a>(store: &Store, name: Option<&'a str>) -> Result<(Pipelines, Option<&'a str>)> {
    let (mut all, problems) = store.definitions().all_pipelines()?;
    let full_names = |all: &[Pipelines]| -> Vec<String> {
        all.iter().flat_map(|held| held.names().into_iter().map(|name| format!("{}/{name}", held.squad))).collect()
    };
    let (squad, name) = match name.map(|name| name.split_once('/').ok_or(name)) {
        Some(Ok((squad, name))) => (Some(squad), Some(name)),
        Some(Err(name)) if all.iter().any(|held| held.names().iter().any(|other| other == name)) => {
            all.retain(|held| held.names().iter().any(|other| other == name));
            return only(all, full_names).map(|held| (held, Some(name)));
        }
        Some(Err(name)) if all.iter().any(|held| held.squad == name) => (Some(name), None),
        other => (None, other.and_then(|name| name.err())),
    };
    all.retain(|held| squad.is_none_or(|squad| held.squad == squad));
    match problems.into_iter().next() {
        // The one that is meant may be in the file that is broken.
        Some(problem) if squad.is_none() || all.is_empty() => Err(problem),
        _ => only(all, full_names).map(|held| (held, name)),
    }
}

fn only(all: Vec<Pipelines>, names: impl Fn(&[Pipelines]) -> Vec<String>) -> Result<Pipelines> {
    match <[Pipelines; 1]>::try_from(all) {
        Ok([held]) => Ok(held),
        Err(all) if all.is_empty() => Err(Error::usage(format!("there is no {AGENCY_FILE} here or in that squad"))
            .with_hint("`squads init --template blog` starts one")),
        Err(all) => Err(Error::usage("that does not name one pipeline")
            .with_hint(format!("choose from {}", names(&all).join(", ")))),
    }
}

/// The stages of this run, which a resumed run keeps whatever the files say by then.
pub async fn stages(
    run: &Run,
    held: &Pipelines,
    output_folder: &OutputFolder<'_>,
    name: Option<&str>,
    request: Option<&str>,
    from_stage: Option<&str>,
) -> Result<Vec<Stage>> {
    let checked = |stages: Vec<Stage>| {
        held.schedule(&stages)?;
        first_forced(&stages, from_stage)?;
        for stage in &stages {
            let is_given = |name: &&String| !stages.iter().any(|other| other.outputs.contains(name));
            for name in stage.inputs.iter().filter(is_given) {
                output_folder.input(stage, name)?;
                refuse_unapproved(held, output_folder, name)?;
            }
        }
        Ok(stages)
    };
    let names = held.names();
    match (name, request, &names[..]) {
        (None, Some(request), _) => {
            let answer = run.step(dispatch(run, held, output_folder, request)?).await?;
            let roles = markers::listed(&answer.text, "PLAN").ok_or_else(|| {
                Error::failed("the dispatcher named no stages").with_hint("name a pipeline, or try another model")
            })?;
            let unfit = |error: Error| {
                error.with_kind(ErrorKind::Failed).map_message(|why| format!("the dispatcher's plan cannot run: {why}"))
            };
            run.notice(format!("the dispatcher picked {}", roles.join(", ")));
            run.local_effect("#plan", async || held.pick(&roles).and_then(checked).map_err(unfit)).await
        }
        (Some(name), ..) => run.local_effect("#plan", async || checked(held.named(name)?)).await,
        (None, None, [name]) => run.local_effect("#plan", async || checked(held.named(name)?)).await,
        (None, None, _) => Err(Error::usage("name a pipeline").with_hint(format!("choose from {}", names.join(", ")))),
    }
}

/// Leaving a stage out is no way round its approval.
fn refuse_unapproved(held: &Pipelines, output_folder: &OutputFolder<'_>, name: &String) -> Result<()> {
    match held.stages.iter().find(|writer| writer.approval && writer.outputs.contains(name)) {
        Some(writer) if output_folder.unapproved(name)?.is_some() => {
            Err(Error::usage(format!("{} has not been approved", output_folder.shown(name)))
                .with_hint(format!("run a pipeline with the stage {}, and approve it there", writer.role)))
        }
        _ => Ok(()),
    }
}

pub fn first_forced<'a>(stages: &'a [Stage], name: Option<&str>) -> Result<Option<&'a str>> {
    let roles = || stages.iter().map(|stage| stage.role.as_str());
    name.map(|name| roles().find(|role| *role == name).ok_or_else(|| Error::unknown("stage", name, roles())))
        .transpose()
}

fn dispatch(run: &Run, held: &Pipelines, output_folder: &OutputFolder<'_>, request: &str) -> Result<Step> {
    let mut task = String::from("These are the stages:\n\n");
    for Stage { role, agent, inputs, outputs, .. } in &held.stages {
        let about = run.store().definitions().agent(agent)?.1.description.clone().unwrap_or_default();
        let input =
            |name: &String| if output_folder.has_input(name) { format!("{name} (exists)") } else { name.clone() };
        let inputs = inputs.iter().map(input).collect::<Vec<_>>().join(", ");
        task += &format!("- {role}: reads [{inputs}], writes [{}]. {about}\n", outputs.join(", "));
    }
    task += "\nPick the fewest that meet the request below. Each input must exist, or be written by a stage that you \
        pick. End with a line `## PLAN: ` and their names, with commas between them.\n\n";
    let roles: Vec<&str> = held.stages.iter().map(|stage| stage.role.as_str()).collect();
    let step = Step::new(DISPATCHER, format!("{}/{DISPATCHER}", held.squad), task + request);
    Ok(Step { tools: ToolUse::None, rehearsal: Some(format!("## PLAN: {}", roles.join(", "))), ..step })
}
