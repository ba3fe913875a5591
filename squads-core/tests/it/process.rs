//! Child processes.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::process::Stdio;
use std::time::Duration;

use squads_core::model::Env;
use squads_core::process::{Command, Exit, git, which};

use crate::support::Fixture;

/// Prints its own id, a child's that ignores TERM, and a child's in a group of its own.
const FAMILY: &str =
    r#"(trap '' TERM; exec sleep 60) & a=$!; bash -c 'set -m; sleep 60 & echo ids $0 $1 $!; wait' $$ $a"#;

fn env() -> Env {
    Env::from_iter([("PATH", "/usr/bin:/bin"), ("https_proxy", "http://proxy.test"), ("OPENAI_API_KEY", "planted")])
}

fn is_running(id: &str) -> bool {
    let state = std::process::Command::new("/bin/ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    state.first().is_some_and(|state| *state != b'Z')
}

async fn assert_all_end(line: &str) {
    let ids: Vec<&str> = line.split_once("ids ").unwrap().1.split_whitespace().collect();
    for _ in 0..200 {
        if !ids.iter().any(|id| is_running(id)) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("some of {ids:?} still run");
}

#[tokio::test]
async fn a_child_sees_only_listed_variables() {
    let output = Command::new(&env(), "env").var("GIVEN", "1").run().await.unwrap();
    assert_eq!(output.stdout, "GIVEN=1\nPATH=/usr/bin:/bin\nhttps_proxy=http://proxy.test\n");
}

#[tokio::test]
async fn arguments_meet_no_shell() {
    let output = Command::new(&env(), "echo").args(["$PATH; `id` *"]).run().await.unwrap();
    assert_eq!(output.stdout, "$PATH; `id` *\n");
}

#[tokio::test]
async fn large_input_streams_through_while_the_capture_stays_small() {
    let input = format!("first\n{}last", "línea\r\n".repeat(300_000));
    let mut lines = 0;
    let count = |line: &str| {
        lines += usize::from(line == "línea" || line == "last");
        ControlFlow::Continue(())
    };
    let output = Command::new(&env(), "cat").stdin(input).capture(100).stream(count).await.unwrap();
    assert_eq!(lines, 300_001);
    assert!(output.truncated && output.stdout.len() < 150, "{output:?}");
    assert!(output.stdout.starts_with("first\n") && output.stdout.ends_with("last"));
}

#[tokio::test]
async fn a_child_need_not_read_its_input() {
    let output = Command::shell(&env(), "echo no >&2; exit 3").stdin(vec![0; 1 << 20]).run().await.unwrap();
    assert_eq!((output.exit, &*output.stderr), (Exit::Code(3), "no\n"));
}

#[tokio::test]
async fn what_a_child_leaves_running_ends_with_it() {
    let output = Command::shell(&env(), "sleep 60 & echo ids $!").run().await.unwrap();
    assert!(output.succeeded());
    assert_all_end(&output.stdout).await;
}

#[tokio::test]
async fn a_time_limit_or_the_reader_ends_the_whole_tree() {
    let output = Command::shell(&env(), FAMILY).timeout(Duration::from_secs(1)).run().await.unwrap();
    assert_eq!(output.exit, Exit::TimedOut);
    assert_all_end(&output.stdout).await;
    let output = Command::shell(&env(), FAMILY).stream(|_| ControlFlow::Break(())).await.unwrap();
    assert_eq!(output.exit, Exit::Stopped);
    assert_all_end(&output.stdout).await;
}

#[tokio::test]
async fn dropping_the_future_ends_the_tree_and_no_other_process() {
    let mut bystander = std::process::Command::new("/bin/sleep").arg("60").spawn().unwrap();
    let (send, mut lines) = tokio::sync::mpsc::unbounded_channel();
    let run = Command::shell(&env(), FAMILY).stream(|line| {
        send.send(line.to_owned()).unwrap();
        ControlFlow::Continue(())
    });
    let line = tokio::select! {
        line = lines.recv() => line.unwrap(),
        output = run => panic!("{output:?}"),
    };
    assert_all_end(&line).await;
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

/// The test `name` starts itself as the host, which prints the ids of a family, and kills that.
async fn kill_the_host(name: &str, host: impl Future) {
    if std::env::var_os("IS_THE_HOST").is_some() {
        host.await;
        return;
    }
    let mut host = std::process::Command::new(std::env::current_exe().unwrap());
    host.args([name, "--nocapture"]).env_clear().env("IS_THE_HOST", "1");
    let mut host = host.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(host.stdout.take().unwrap()).lines().map(Result::unwrap);
    let line = lines.find(|line| line.contains("ids ")).unwrap();
    assert!(is_running(line.rsplit(' ').next().unwrap()));
    host.kill().unwrap();
    host.wait().unwrap();
    assert_all_end(&line).await;
}

#[tokio::test]
async fn the_tree_ends_when_its_host_is_killed() {
    let pass_on = |line: &str| {
        println!("{line}");
        ControlFlow::Continue(())
    };
    kill_the_host("the_tree_ends_when_its_host_is_killed", Command::shell(&env(), FAMILY).stream(pass_on)).await;
}

#[tokio::test]
async fn a_program_that_has_the_terminal_ends_with_its_host_too() {
    kill_the_host("a_program_that_has_the_terminal_ends", Command::shell(&env(), FAMILY).run_interactive()).await;
}

#[tokio::test]
async fn a_program_that_has_the_terminal_stays_in_its_hosts_group() {
    let same_group = "[ $(ps -o pgid= -p $$) = $(ps -o pgid= -p $PPID) ]";
    assert!(Command::shell(&env(), same_group).run_interactive().await.unwrap());
}

#[tokio::test]
async fn a_program_is_never_taken_from_the_working_folder() {
    let fixture = Fixture::new().program("planted", "true").file("bin/plain", "");
    assert_eq!(which(&Env::from_iter([("PATH", fixture.path("bin").to_str().unwrap())]), "plain"), None);
    let run = |name| Command::new(&Env::from_iter([("PATH", ".:")]), name).in_folder(fixture.programs()).run();
    assert_eq!(run("planted").await.unwrap_err().message(), "`planted` is not installed");
    assert!(run("./planted").await.unwrap().succeeded());
}

#[tokio::test]
async fn git_gives_its_output_or_its_own_words() {
    let fixture = Fixture::new().file("café.md", "");
    git(&env(), &fixture.root(), &["init", "-q"]).await.unwrap();
    assert_eq!(git(&env(), &fixture.root(), &["status", "--porcelain"]).await.unwrap(), "?? café.md");
    let error = git(&env(), &fixture.root(), &["log"]).await.unwrap_err();
    assert!(error.message().contains("does not have any commits"), "{error}");
}
