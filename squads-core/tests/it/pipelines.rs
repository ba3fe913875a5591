//! Pipelines: their order, what runs again, and what happens to people's edits.

use std::fs;
use std::sync::Arc;

use squads_core::flows::RunPipeline;
use squads_core::provider::Request;
use squads_core::providers::Scripted;
use squads_core::{ErrorKind, InitOptions, Result, RunOptions, RunResult, RunStatus, Workspace};

use crate::support::Fixture;

const STAGES: [&str; 4] = ["researcher", "writer", "fact_checker", "formatter"];

fn blog() -> Fixture {
    let fixture = Fixture::bare();
    Workspace::init(fixture.root(), &InitOptions { template: Some("blog".into()), provider: None }).unwrap();
    fixture
}

fn agency(definition: &str) -> Fixture {
    let fixture = Fixture::bare().file("agency.md", definition);
    fixture.file("agents/a.md", "---\nrole: a\noutputs: [a.md]\n---\nYou are A.").file("agents/b.md", "You are B.")
}

/// Its answer changes whenever its prompt does.
fn echo() -> Scripted {
    Scripted::from_fn(|request| {
        Ok(format!("{} {}", request.agent, blake3::hash(request.messages[0].content.as_bytes())).as_str().into())
    })
}

fn play(fixture: &Fixture, flow: RunPipeline, model: Scripted) -> (Result<RunResult>, Vec<Request>) {
    let model = Arc::new(model);
    (fixture.open().start(flow, RunOptions::with_provider(model.clone())).untyped().wait(), model.requests())
}

fn roles(requests: &[Request]) -> Vec<String> {
    requests.iter().map(|request| request.agent.split_once('/').unwrap().1.to_owned()).collect()
}

/// The stages that called the model in a run that must succeed.
fn ran(fixture: &Fixture, flow: RunPipeline) -> Vec<String> {
    let (result, requests) = play(fixture, flow, echo());
    let result = result.unwrap();
    assert_eq!(result.status, RunStatus::Done, "{:?}", result.error);
    roles(&requests)
}

fn again(fixture: &Fixture) -> Vec<String> {
    ran(fixture, RunPipeline::default())
}

fn names(fixture: &Fixture) -> Vec<String> {
    fixture.files().iter().map(|path| path.strip_prefix(fixture.root()).unwrap().display().to_string()).collect()
}

#[test]
fn after_an_edit_of_the_draft_only_the_two_later_stages_run_again() {
    let fixture = blog();
    assert_eq!(again(&fixture), STAGES);
    let kept =
        regex::Regex::new(r"^workspace/task_[^/]+/(logs/)?02_writer_\d{8}-\d{6}(\.prompt|\.answer)?\.md$").unwrap();
    assert_eq!(names(&fixture).iter().filter(|name| kept.is_match(name)).count(), 3);
    fixture
        .write("workspace/draft.md", format!("\u{feff}{}", fixture.read("workspace/draft.md").replace('\n', "\r\n")));
    assert!(again(&fixture).is_empty());

    fixture.write("workspace/draft.md", "My own words.");
    let (result, requests) = play(&fixture, RunPipeline::default(), echo());
    assert_eq!(roles(&requests), STAGES[2..]);
    assert!(requests.iter().all(|request| request.messages[0].content.contains("My own words.")));
    assert_eq!(fixture.read("workspace/draft.md"), "My own words.");
    assert_eq!(result.unwrap().output, fixture.read("workspace/post.md"));
}

#[test]
fn an_edit_outlives_a_change_upstream_and_is_copied_before_a_forced_run() {
    let fixture = blog();
    again(&fixture);
    fixture.write("workspace/draft.md", "My own words.");
    fixture.write("workspace/topic.md", "Tea.");
    assert_eq!(again(&fixture), ["researcher", "fact_checker", "formatter"]);
    assert_eq!(ran(&fixture, RunPipeline { from_stage: Some("writer".into()), ..RunPipeline::default() }), STAGES[1..]);
    let copy = names(&fixture).into_iter().find(|name| name.ends_with("/replaced/draft.md")).unwrap();
    assert_eq!(fixture.read(&copy), "My own words.");

    fixture.write("agents/formatter.md", fixture.read("agents/formatter.md") + "Use no emoji.");
    assert_eq!(again(&fixture), ["formatter"]);
    assert_eq!(ran(&fixture, RunPipeline { force: true, ..RunPipeline::default() }), STAGES);
}

#[test]
fn the_yaml_may_be_front_matter_fenced_or_bare_and_files_give_the_order() {
    let yaml = "agents:\n- {role: b, inputs: [a.md], outputs: [c.md]}\n# the first\n- role: a\n  file: agents/a.md\n";
    for text in [
        format!("---\n{yaml}---\nOur goal."),
        format!("# Agency\n\nTasks: see below.\n\n```yaml\n{yaml}```\n\n- Our goal."),
        format!("# Agency\n\n{yaml}\nOur goal.").replace('\n', "\r\n"),
    ] {
        let label = RunPipeline { name: Some("any label".into()), ..RunPipeline::default() };
        let (_, requests) = play(&agency(&text), label, echo());
        assert_eq!(roles(&requests), ["a", "b"], "{text}");
        assert!(requests[0].system.contains("Our goal.") && !requests[0].system.contains("file:"));
    }
}

#[test]
fn a_mistake_is_found_before_any_call() {
    let listing = |b: &str| format!("agents: [a, {{role: b, {b}}}]");
    for (definition, expected) in [
        (listing("inputs: [notes.md]"), "did you mean `Notes.md`?"),
        (listing("inputs: [A.md]"), "did you mean `a.md`, from a?"),
        (listing("inputs: [b.md]"), "cycle"),
        (listing("outputs: [a.md]"), "both a and b write"),
        (listing("inputs: [../../secret]"), "may not use"),
        (listing("inputs: [config.yaml]"), "may not use"),
        (listing("outputs: [CLAUDE.md]"), "may not use"),
        (listing("post_process: '('"), "not a regular expression"),
        (listing("aproval: true"), "did you mean `approval`?"),
        (listing("file: ../b.md"), "cannot be read from"),
        ("tasks: {one: [a, c]}".into(), "no stage is named `c`"),
        ("hooks: {c: {approval: true}}".into(), "no stage is named `c`"),
        #[cfg(unix)]
        (listing("inputs: [link.md]"), "link out of its folder"),
    ] {
        let fixture = agency(&definition).file("Notes.md", "Notes.").file("../secret", "Secret.");
        #[cfg(unix)]
        std::os::unix::fs::symlink("../secret", fixture.path("link.md")).unwrap();
        let (result, requests) = play(&fixture, RunPipeline::default(), echo());
        let error = result.unwrap_err();
        assert!(error.to_string().contains(expected) && requests.is_empty(), "{definition}: {error}");
    }
    let (result, _) = play(&blog(), RunPipeline { name: Some("blog_productoin".into()), ..Default::default() }, echo());
    assert_eq!(result.unwrap_err().hint(), Some("did you mean `blog_production`?"));
}

#[test]
fn an_empty_output_stops_the_chain_unless_strict_mode_is_off() {
    let wiring = "agents: [a, {role: b, inputs: [a.md]}]\nhooks:\n  a: {post_process: '(?s)<post>(.*)</post>'}\n";
    let outcome = |more: &str, reply: &str| {
        let fixture = agency(&format!("{wiring}{more}"));
        let (result, requests) = play(&fixture, RunPipeline::default(), echo().then("agency/a", reply));
        (result.unwrap().status, requests.len(), fs::read_to_string(fixture.path("workspace/a.md")).ok())
    };
    assert_eq!(outcome("", "Here: <post>Text</post>"), (RunStatus::Done, 2, Some("Text\n".into())));
    for reply in ["No tags.", " "] {
        assert_eq!(outcome("", reply), (RunStatus::Failed, 1, None));
        assert_eq!(outcome("strict_mode: false", reply), (RunStatus::Done, 2, Some(String::new())));
    }
}

#[test]
fn an_input_that_does_not_fit_is_an_error_and_is_never_cut() {
    let fixture = agency("agents: [{role: b, inputs: [long.md]}]").file("long.md", crate::support::words(5_000));
    let model = Arc::new(echo());
    let options = RunOptions { max_tokens: Some(2_000), ..RunOptions::with_provider(model.clone()) };
    let error = fixture.open().start(RunPipeline::default(), options).wait().unwrap().error.unwrap();
    assert!(error.message().contains("pinned") && model.requests().is_empty());
}

#[test]
fn only_a_fence_round_the_whole_reply_is_taken_off() {
    let kept =
        ["```\na\n```\nand\n```\nb\n```", "# Syntax\n```md\n*A long example*\n```", "Write it so:\n```md\n*a*\n```"];
    let wrapped = [
        ("```md\n# A\n```sh\nls\n```\n```", "# A\n```sh\nls\n```"),
        ("好的！初稿：\n\n```markdown\n# 绿茶\n绿茶怕光，也怕潮。\n```\n\n请过目！", "# 绿茶\n绿茶怕光，也怕潮。"),
    ];
    for (reply, saved) in wrapped.into_iter().chain(kept.map(|reply| (reply, reply))) {
        let fixture = agency("agents: [a]");
        play(&fixture, RunPipeline::default(), Scripted::always(reply)).0.unwrap();
        assert_eq!(fixture.read("workspace/a.md").trim_end(), saved);
    }
}

#[test]
fn a_forced_run_copies_an_output_that_it_cannot_read() {
    let fixture = agency("agents: [a]").file("workspace/a.md", b"\xb2\xe8");
    let (result, _) = play(&fixture, RunPipeline { force: true, ..RunPipeline::default() }, Scripted::always("Tea."));
    let copy = fixture.path(format!("workspace/task_{}/replaced/a.md", result.unwrap().id));
    assert_eq!((&*std::fs::read(copy).unwrap(), &*fixture.read("workspace/a.md")), (&b"\xb2\xe8"[..], "Tea.\n"));
}

#[test]
fn the_hint_for_a_missing_input_names_no_other_stages_file() {
    let fixture = agency("agents: [{role: b, file: agents/b.md, inputs: [选题.md], outputs: [笔记.md]}]");
    let hint = |fixture| play(fixture, RunPipeline::default(), echo()).0.unwrap_err().hint().unwrap().to_owned();
    fixture.write("workspace/笔记.md", "茶");
    assert_eq!(hint(&fixture), "create workspace/选题.md");
    fixture.write("workspace/选题.md.txt", "茶");
    assert_eq!(hint(&fixture), "rename `选题.md.txt` to `选题.md`");
}

#[test]
fn a_stage_may_have_several_outputs_and_chinese_names() {
    let fixture = Fixture::bare()
        .file("agency.md", "agents：\n  - {role: 撰稿人, file: agents/撰稿人.md}\ntasks:\n  博客: [撰稿人]")
        .file(
            "agents/撰稿人.md",
            "---\nname: 小编\ninputs: [选题.md]\noutputs: [草稿.md, 摘要.json]\n---\n你负责写作。",
        )
        .file("workspace/选题.md", "喝茶的好处");
    let model = Scripted::new().then("agency/撰稿人", "茶很好。").then("agency/撰稿人", "```json\n{\"字数\": 4}\n```");
    let (_, requests) = play(&fixture, RunPipeline { name: Some("博客".into()), ..RunPipeline::default() }, model);
    assert!(["喝茶的好处", "茶很好。"].iter().all(|text| requests[1].messages[0].content.contains(text)));
    assert_eq!(
        [fixture.read("workspace/草稿.md"), fixture.read("workspace/摘要.json")],
        ["茶很好。\n", "{\"字数\": 4}\n"]
    );
}

#[test]
fn independent_stages_run_at_once_unless_parallel_is_off() {
    struct Slow;
    #[async_trait::async_trait]
    impl squads_core::provider::Provider for Slow {
        fn name(&self) -> &str {
            "slow"
        }
        async fn complete(
            &self,
            _: &Request,
            _: &squads_core::provider::Progress<'_>,
        ) -> Result<squads_core::provider::Reply, squads_core::provider::Failure> {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            Ok("Text.".into())
        }
    }
    for (definition, expected) in [("", "++--"), ("parallel: false", "+-+-")] {
        let fixture = agency(definition);
        let run = fixture.open().start(RunPipeline::default(), RunOptions::with_provider(Arc::new(Slow)));
        let marks =
            std::iter::from_fn(|| futures::executor::block_on(run.next_event())).filter_map(|event| match event {
                squads_core::Event::StepStarted { .. } => Some('+'),
                squads_core::Event::StepFinished { .. } => Some('-'),
                _ => None,
            });
        assert_eq!(marks.collect::<String>(), expected);
    }
}

#[test]
fn a_dispatchers_plan_is_checked_like_any_other() {
    let request = || RunPipeline { request: Some("Only a draft.".into()), ..RunPipeline::default() };
    let planned = |plan: &str| play(&blog(), request(), echo().then("agency/dispatcher", plan));
    let (_, requests) = planned("Two will do.\n## PLAN: writer, `researcher`");
    assert_eq!(roles(&requests), ["dispatcher", "researcher", "writer"]);
    assert!(requests[2].messages[0].content.contains("Only a draft."));
    for (plan, expected) in
        [("## PLAN: writer", "needs `research.md`"), ("## PLAN: poet", "`poet`"), ("Hm.", "no stages")]
    {
        let (result, requests) = planned(plan);
        let error = result.unwrap().error.unwrap();
        assert!(
            error.kind() == ErrorKind::Failed && error.message().contains(expected) && requests.len() == 1,
            "{error}"
        );
    }
}

#[test]
fn a_paused_stage_holds_up_the_rest_until_a_person_approves_what_they_may_have_edited() {
    let fixture = agency("agents: [{role: a, approval: true}, {role: b, inputs: [a.md]}]");
    let workspace = fixture.open();
    let pause_and = |verdict: &str| {
        let paused = play(&fixture, RunPipeline::default(), echo()).0.unwrap();
        assert!(paused.status == RunStatus::Waiting && !fixture.path("workspace/b.md").exists());
        fixture.write("workspace/a.md", "My own words.");
        let id = workspace.call(squads_core::ops::Approvals {}).unwrap().approvals.remove(0).id;
        workspace.call_json(verdict, serde_json::json!({ "id": id })).unwrap();
        let model = Arc::new(echo());
        (
            workspace.resume(&paused.id, RunOptions::with_provider(model.clone())).wait().unwrap().status,
            model.requests(),
        )
    };
    assert_eq!(pause_and("deny"), (RunStatus::Failed, Vec::new()));
    let (status, requests) = pause_and("approve");
    assert!(status == RunStatus::Done && requests[0].messages[0].content.contains("My own words."));
    assert!(again(&fixture).is_empty());
}

#[test]
fn an_approval_holds_for_the_next_run_and_leaving_its_stage_out_is_no_way_round_it() {
    let fixture =
        agency("agents: [{role: a, approval: true}, {role: b, inputs: [a.md]}]\ntasks: {all: [a, b], late: [b]}");
    let (workspace, named) =
        (fixture.open(), |name: &str| RunPipeline { name: Some(name.into()), ..RunPipeline::default() });
    let paused = [(); 2].map(|()| play(&fixture, named("all"), echo()).0.unwrap());
    assert!(paused.iter().all(|run| run.status == RunStatus::Waiting));
    assert!(play(&fixture, named("late"), echo()).0.unwrap_err().message().ends_with("a.md has not been approved"));

    let [asked] = &workspace.call(squads_core::ops::Approvals {}).unwrap().approvals[..] else {
        panic!("one should wait")
    };
    workspace.call(squads_core::ops::Approve { id: asked.id.clone(), seen: None }).unwrap();
    assert_eq!(ran(&fixture, named("all")), ["b"]);
    let resumed = workspace.resume(&paused[0].id, RunOptions::with_provider(Arc::new(echo()))).wait().unwrap();
    assert_eq!(resumed.status, RunStatus::Done);
    assert!(ran(&fixture, named("late")).is_empty());
}

#[test]
fn a_squad_can_hold_pipelines() {
    let definition =
        "Be brief.\n\nagents: [scout, {role: sum, file: clerk.md, inputs: [scout.md]}]\ntasks: {daily: [scout, sum]}";
    let fixture = Fixture::new().agent("news/scout", "You look.").agent("news/clerk", "You sum up.");
    fixture.write(".agents/squads/news/agency.md", definition);
    assert_eq!(ran(&fixture, RunPipeline { name: Some("daily".into()), ..RunPipeline::default() }), ["scout", "clerk"]);
    assert!(fixture.read("workspace/news/sum.md").starts_with("news/clerk"));
    assert!(fixture.open().agent("news/agency").is_err());
}

#[test]
fn a_rehearsal_shows_what_would_run_and_changes_nothing() {
    let fixture = blog();
    again(&fixture);
    fixture.write("workspace/draft.md", "My own words.");
    let (before, post) = (fixture.files(), fixture.read("workspace/post.md"));
    let workspace = fixture.open();
    let result = workspace.start(RunPipeline::default(), RunOptions { rehearse: true, ..RunOptions::default() }).wait();
    assert_eq!(result.unwrap().steps.len(), 2);
    assert_eq!((fixture.files(), fixture.read("workspace/post.md")), (before, post));
}
