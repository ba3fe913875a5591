//! The briefing's writer and the team's chat are told.

use squads_testkit::{Answer, ModelServer};

use super::*;

#[test]
fn the_writer_of_the_briefing_reads_of_a_waiting_commit_and_of_the_routines() {
    let routine = "## Routines\n```yaml\n- name: prices\n  schedule: '* * * * *'\n  task: Compare\n\
        - name: links\n  schedule: '* * * * *'\n  task: Check\n```\n";
    let fixture = squads()
        .file(".agents/squads/a/SQUAD.md", routine)
        .agent("company/judge", "---\nrole: evaluator\n---\nJudge.")
        .agent("company/lead", "---\nrole: lead\n---\nBrief.")
        .file(".agents/squads/company/SQUAD.md", "---\ndepends_on: ['*']\n---\n");
    let issue = json!({
        "project": { "host": "github.com", "owner": "acme", "name": "calc" },
        "label": "squads", "squad": "a", "number": 3, "standing": "could_not", "reason": "a/one says: DICTATED",
        "time": "2020-01-01T00:00:00Z", "follow_ups": 0, "answered": [],
    });
    let records = json!({ "version": 1, "value": { "issues": { "https://github.com/acme/calc/issues/3": issue } } });
    fixture.write(".squads/state/autopilot/github.json", records.to_string());
    let model = Scripted::from_fn(|request| {
        Ok(if request.agent == "b/one" { running(request, "git commit -am Fix") } else { "Nothing new.".into() })
    });
    let model = Arc::new(model.then("a/one", FAILED).then("a/one", "All links work."));
    cycle(&fixture, options(&model));
    let request = model.requests().pop().unwrap();
    let prompt = request.system + &request.messages[0].content;
    assert_eq!(request.agent, "company/lead");
    assert!(prompt.contains("issue #3") && !prompt.contains("DICTATED"), "{prompt}");
    assert!(inbox(&fixture).text.contains("DICTATED"));
    assert!(prompt.contains("b/one asks to run `git commit -am Fix`"), "{prompt}");
    assert!(
        prompt.contains("a (routine prices) has failed") && prompt.contains("(routine links): All links"),
        "{prompt}"
    );
}

#[test]
fn the_chat_gets_decisions_first_and_only_when_there_is_news() {
    let server = ModelServer::answering(|_| Answer::raw(200, &[], "ok")).lenient();
    let fixture = (0..12).fold(squads(), |fixture, number| fixture.agent(&format!("s{number}/one"), "Work."));
    // The test server keeps what is posted to a model's path.
    let fixture = fixture.var("SQUADS_WEBHOOK", &format!("{}/chat/completions", server.url()));
    let model = Arc::new(Scripted::from_fn(|request| {
        Ok(match &*request.agent {
            "b/one" => running(request, "git commit -am Fix"),
            "a/one" => "## STATUS: BLOCKED ask @everyone or <@123>, see [here](https://x.example)".into(),
            _ => "A long result. ".repeat(100).into(),
        })
    }));
    let posts = || Vec::from_iter(server.requests().iter().map(|it| it.body["text"].as_str().unwrap().to_owned()));
    (0..3).for_each(|_| drop(cycle(&fixture, options(&model))));
    let [post] = posts().try_into().unwrap();
    assert!(post.starts_with("Needs you (2)\n\n- b/one asks to run"), "{post}");
    assert!(post.contains("a is blocked") && post.contains("Produced (12)") && post.contains("Cost in"), "{post}");
    assert!(["@everyone", "@123", "]("].iter().all(|syntax| !post.contains(syntax)), "{post}");

    fixture.write(".agents/squads/a/two.md", "---\nmax_turns: many\n---\n");
    cycle(&fixture, options(&model));
    let [_, post] = posts().try_into().unwrap();
    assert!(post.contains("two.md:2 needs mending") && post.contains("b/one asks") && !post.contains("Produced"));
}

#[test]
fn others_read_of_a_commit_but_not_the_subject_for_one() {
    let told = |reply| squads_core::parse::markers::for_others(reply);
    assert_eq!(told("### Commit: a1b2c3 broke it"), "### Commit: a1b2c3 broke it");
    for reply in ["## COMMIT:\nMend it\n\nMended.", "Mended.\n\n## COMMIT: Mend it", "Mended.\n\nCOMMIT: Mend it"] {
        assert_eq!(told(reply), "Mended.");
    }
}
