//! Caps, held against real processes and a server that counts their calls.

use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use squads_testkit::{Answer, ModelServer};

use crate::support::Sandbox;

const RUN: [&str; 2] = ["run", "mail/sorter"];

/// A dollar a day, where a call reserves 20 cents and costs 10.
fn workspace(server: &ModelServer) -> Sandbox {
    let sandbox = Sandbox::new().var("OPENAI_API_KEY", "dummy-key").var("OPENAI_BASE_URL", &server.url());
    sandbox.write(".agents/squads/mail/SQUAD.md", "# Mail\n");
    sandbox.write(".agents/squads/mail/sorter.md", "Sort the mail.\n");
    sandbox.write(
        ".squads/config.yml",
        "provider: openai-api\nmodel: dear\nmax_output_tokens: 100\ndaily_budget_usd: 1\n\
         models:\n  dear: { window: 32000, input: 0, output: 2000 }\n",
    );
    sandbox
}

#[test]
fn eight_processes_on_one_cap_spend_no_more_than_it() {
    let server = ModelServer::answering(|_| {
        // Long enough for the calls to overlap.
        thread::sleep(Duration::from_millis(50));
        Answer::text("Sorted.")
    });
    let sandbox = workspace(&server);
    let run_until_refused = || {
        let refused = (0..20).map(|_| sandbox.run(&RUN)).find(|ran| ran.code != 0).unwrap();
        assert!(
            refused.code == 3 && refused.stderr.contains("the daily cap is $1.00, with $0.90 spent"),
            "{refused:?}"
        );
    };
    thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(run_until_refused))));
    assert_eq!(server.requests().len(), 9);
    assert_eq!(sandbox.json(&["cost"])["workspace"]["today"]["spent"], 0.9);
}

#[test]
fn a_call_whose_process_is_killed_counts_in_full_and_blocks_nobody() {
    let ((arrived, arrival), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let server = ModelServer::answering(move |_| {
        arrived.send(()).ok();
        released.recv().ok();
        Answer::text("Sorted.")
    });
    let sandbox = workspace(&server);
    let mut child = sandbox.command(&RUN).stderr(Stdio::null()).spawn().unwrap();
    let called = arrival.recv_timeout(Duration::from_secs(60));
    child.kill().unwrap();
    child.wait().unwrap();
    called.unwrap();
    drop(release);
    let refused = sandbox.run(&[&RUN[..], &["--daily-budget", "30c"]].concat());
    assert!(refused.code == 3 && refused.stderr.contains("with $0.20 spent"), "{refused:?}");
    assert_eq!(sandbox.json(&["stats"])["total"]["unsettled_calls"], 1);
}
