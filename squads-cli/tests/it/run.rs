//! `squads context` and `squads run` of one agent, against a server on loopback.

use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use squads_testkit::{Answer, ModelServer, Refusal};

use crate::support::Sandbox;

const RUN: [&str; 2] = ["run", "research/analyst"];

fn served_by(server: &ModelServer) -> Sandbox {
    Sandbox::initialised().served_by(server)
}

#[test]
fn context_prints_just_the_prompt_and_explains_it() {
    let sandbox = Sandbox::initialised();
    let context = ["context", "research/analyst", "--model", "gpt-4o", "--max-tokens", "750"];
    let json = sandbox.json(&context);
    assert_eq!(json["text"], sandbox.ok(&context));
    assert_eq!(
        (&json["max_tokens"], &json["exact"], &json["tokenizer"]),
        (&750.into(), &true.into(), &"o200k_base".into())
    );
    let explained = sandbox.ok(&[&context[..], &["--explain"]].concat());
    assert!(
        explained.contains('█') && explained.contains("dropped") && explained.contains("not_for_role"),
        "{explained}"
    );
    let too_small = sandbox.run(&["context", "research/analyst", "--max-tokens", "50"]);
    assert!(too_small.code == 2 && too_small.stderr.contains("system "), "{too_small:?}");
}

#[test]
fn a_run_is_retried_reports_its_cost_and_teaches_the_next() {
    let server = ModelServer::start([
        Refusal::RateLimit.into(),
        Answer::text("Prices fell \u{1b}[31m4%."),
        Answer::text("Flat."),
    ]);
    let sandbox = served_by(&server);
    let ran = sandbox.run(&RUN);
    assert_eq!((ran.code, ran.stdout.as_str()), (0, "Prices fell \u{fffd}[31m4%.\n"));
    assert!(
        ran.stderr.contains("trying again in 1.0 s")
            && ran.stderr.contains("cost $0.00")
            && ran.stderr.contains(".squads/state/runs/")
    );
    assert!(sandbox.ok(&["context", "research/analyst", "--diff"]).contains("+Prices fell"));
    sandbox.ok(&RUN);
    assert!(server.requests()[2].mentions("Prices fell"));
    assert_eq!(sandbox.json(&["runs"])["runs"][1]["status"], "done");
}

#[test]
fn a_run_takes_a_schema_a_history_and_a_key() {
    let server =
        ModelServer::start([Answer::text("Noted.\n\n## FACT: Ann is in Lyon."), Answer::text("```\n[4]\n```")]);
    let (sandbox, run) = (served_by(&server), [&RUN[..], &["--memory", "ann", "--task"]].concat());
    sandbox.write("said.json", sandbox.json(&[&run[..], &["My name is Ann."]].concat())["messages"].to_string());
    sandbox.write("list.json", "\u{feff}{ \"type\": \"array\" }\r\n");
    let typed = ["Which?", "--history", "said.json", "--output-schema", "list.json"];
    assert_eq!(sandbox.ok(&[&run[..], &typed].concat()), "[4]\n");
    assert!(server.requests()[1].mentions("Ann is in Lyon.") && server.requests()[1].mentions("Noted."));
    assert!(sandbox.ok(&["--memory", "ann", "memory", "read", "research"]).contains("Ann is in Lyon."));
    assert!(!sandbox.ok(&["context", "research/analyst"]).contains("Ann"));
    assert_eq!(sandbox.ok(&["memory", "erase", "ann"]), "Files erased: 2. Runs erased: 2.\n");
}

#[test]
fn exit_codes_tell_failures_apart() {
    for (answer, code) in [(Refusal::Quota.into(), 3), (Refusal::Auth.into(), 1), (Answer::CutOff("Half".into()), 1)] {
        let server = ModelServer::start([answer]);
        assert_eq!(served_by(&server).run(&RUN).code, code);
    }
    let server = ModelServer::start([]);
    let sandbox = served_by(&server);
    assert_eq!(["0", "0.5"].map(|budget| sandbox.run(&[&RUN[..], &["--budget", budget]].concat()).code), [3, 2]);
    assert!(sandbox.ok(&[&RUN[..], &["--dry-run"]].concat()).contains("at most $"));
    assert!(sandbox.run(&[&RUN[..], &["--rehearse"]].concat()).stderr.contains("rehearsal"));
    assert!(server.requests().is_empty() && !sandbox.path(".agents/memory/research/analyst").exists());
}

#[test]
fn ctrl_c_ends_a_run_that_resume_then_finishes() {
    let server = ModelServer::start([Answer::Stall("Pri".into()), Answer::text("Prices fell.")]);
    let sandbox = served_by(&server);
    let mut child = sandbox.command(&RUN).stderr(Stdio::null()).spawn().unwrap();
    while server.requests().is_empty() {
        sleep(Duration::from_millis(10));
    }
    assert!(sandbox.program("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let run = &sandbox.json(&["runs"])["runs"][0];
    assert_eq!(run["status"], "cancelled");
    assert_eq!(sandbox.ok(&["resume", run["id"].as_str().unwrap()]), "Prices fell.\n");
}

#[test]
fn runs_are_listed_with_their_tasks_and_found_by_their_metadata() {
    let server = ModelServer::start([Answer::text("Fell."), Answer::text("Flat.")]);
    let sandbox = served_by(&server);
    let labelled = sandbox.json(&[&RUN[..], &["--task", "Check prices", "--metadata", "query=a=b"]].concat());
    assert_eq!(labelled["metadata"]["query"], "a=b");
    sandbox.ok(&[&RUN[..], &["--task", "Check stock"]].concat());
    let found = sandbox.ok(&["runs", "--metadata", "query=a=b"]);
    assert!(found.contains("Check prices") && !found.contains("Check stock"), "{found}");
    assert!(!server.requests()[0].mentions("a=b"));
    assert_eq!(sandbox.run(&["runs", "--metadata", "query"]).code, 2);
}

#[test]
fn prune_says_what_it_deleted_and_what_stays() {
    let server = ModelServer::start([Answer::text("Fell."), Refusal::Quota.into()]);
    let sandbox = served_by(&server);
    sandbox.ok(&RUN);
    assert_eq!(sandbox.run(&RUN).code, 3);
    assert!(sandbox.ok(&["prune", "--older-than", "30d"]).starts_with("Deleted 0 runs"));
    assert!(sandbox.ok(&["prune", "--older-than", "0s", "--dry-run"]).starts_with("Would delete 1 run,"));
    let said = sandbox.ok(&["prune", "--older-than", "0s"]);
    assert!(said.starts_with("Deleted 1 run,") && said.contains("stays: it was stopped"), "{said}");
    assert_eq!(sandbox.json(&["runs"])["runs"].as_array().unwrap().len(), 1);
}
