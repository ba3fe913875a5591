//! What comes before a loop: `intake` and `prototype`.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use squads_core::flows::{Intake, Loop, Prototype};
use squads_core::providers::Scripted;
use squads_core::{Event, RunOptions, RunStatus};

use super::{Project, prompt, until};

const FILE: &str =
    "# The answer\n\n## Goal\nMake it 42.\n\n## Verify\n- `sh check.sh`\n\n## Decisions\n- Keep the name.\n";

#[test]
fn intake_asks_one_open_question_at_a_time_and_its_file_starts_a_loop() {
    let project = Project::simple();
    project.0.write("meeting.txt", "Ana: the answer is off by one.");
    project.0.write(".agents/context/the-answer.md", "Mine.");
    let replies = [
        "## Question\nWhy? And when?",
        "## Question\nWhich?\nA) 42\nB) 43",
        "## Question\nI assume 42. What counts as done?",
        &format!("```markdown\n{FILE}```"),
    ];
    let model = Arc::new(replies.iter().fold(Scripted::new(), |model, reply| model.then("dev/lead", *reply)));
    let waiting = project.play(Intake { notes: vec!["meeting.txt".into()], ..Intake::default() }, &model);
    assert_eq!(waiting.status, RunStatus::Waiting);

    let run = project
        .0
        .open()
        .resume(&waiting.id, RunOptions { interactive: true, ..RunOptions::with_provider(model.clone()) });
    let mut asked = Vec::new();
    while let Poll::Ready(Some(event)) = run.poll_event(Duration::from_secs(60)) {
        if let Event::Question { key, text, .. } = event {
            asked.push(text);
            run.reply(&key, Some("When check.sh passes.".into())).unwrap();
        }
    }
    assert_eq!(asked, ["I assume 42. What counts as done?"]);
    let last = model.requests().pop().unwrap();
    assert!(
        prompt(&last).contains("off by one")
            && prompt(&last).contains("When check.sh passes.")
            && !last.session.policy.writes()
    );
    let path = run.wait().unwrap().details["path"].as_str().unwrap().to_owned();
    assert_eq!((project.0.read(&path), project.0.read(".agents/context/the-answer.md")), (FILE.into(), "Mine.".into()));

    let flow = Loop { goal: None, verify: vec![], context: Some(path.into()), ..until("") };
    assert_eq!(project.play(flow, &project.doing(&["echo 42 > answer"])).status, RunStatus::Done);
}

#[test]
fn a_prototype_sees_only_the_thin_context_and_hands_back_only_its_conclusion() {
    let project = Project::simple();
    project.0.write("task.md", FILE);
    project.0.write(".agents/memory/dev/coder/state.md", "An old habit.");
    let before = project.sh("git status --porcelain=v2 --branch");
    let flow = Prototype { question: "Does 42 work?".into(), context: Some("task.md".into()), agent: None };
    let model =
        project.doing(&["echo 42 > answer; echo 'Musings.\n## Where to look\nanswer\n## Conclusion\nIt works.'"]);
    let result = project.play(flow.clone(), &model);
    assert_eq!((result.output.as_str(), &result.details["look"]), ("It works.", &"answer".into()));
    let seen = prompt(&model.requests()[0]);
    assert!(seen.contains("Keep the name.") && !seen.contains("An old habit."));
    assert_eq!(project.sh(&format!("cat {}/answer", result.details["worktree"])), "42");
    assert_eq!(project.sh("git status --porcelain=v2 --branch"), before);

    project.play(flow, &project.doing(&[]));
    assert_eq!(project.sh("git worktree list").lines().count(), 2, "a prototype that changed nothing left a worktree");
}
