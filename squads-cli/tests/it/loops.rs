//! `squads loop` as a process, with a shell script for a model.

use std::process::Stdio;
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::support::Sandbox;

/// Logs each turn. The part `c` hangs until the file `go` exists.
const MODEL: &str = r#"
case "$(cat)" in
  *"Split this goal"*) part=plan ;;
  *MAKE-a*) part=a ;;
  *MAKE-b*) part=b ;;
  *) part=c ;;
esac
echo $part >> "$HOME/turns"
if [ $part = plan ]; then
  echo '```yaml'; echo 'parts:'
  for name in a b; do echo "- {name: $name, goal: MAKE-$name, check: sh check.sh $name}"; done
  echo '- {name: c, goal: MAKE-c, check: sh check.sh c, depends_on: [a, b]}'; echo '```'
  exit
fi
if [ $part = c ] && [ ! -e "$HOME/go" ]; then echo half > notes; echo > "$HOME/hangs"; sleep 60; fi
echo done > $part
echo "Made $part."
"#;

fn repository() -> Sandbox {
    let sandbox = Sandbox::initialised();
    sandbox.write("../home/model.sh", MODEL);
    sandbox
        .write(".squads/config.yml", "provider: script\nproviders:\n  script:\n    command: sh \"$HOME/model.sh\"\n");
    sandbox.write(".agents/squads/dev/SQUAD.md", "# Squad: dev\n");
    sandbox.write(".agents/squads/dev/lead.md", "You plan and build.\n");
    sandbox.write("check.sh", "[ $# = 0 ] && set a b c\ncat \"$@\"\n");
    sandbox.sh("git init -q -b main && git add -A && git -c user.name=t -c user.email=t@t commit -qm Start");
    sandbox
}

#[test]
fn a_task_of_three_parts_that_is_killed_halfway_resumes_and_merges() {
    let sandbox = repository();
    let state = "git status --porcelain=v2 --branch; git diff; git worktree list";
    let before = sandbox.sh(&format!("echo '# mine' >> check.sh; echo new > staged; git add staged; {state}"));
    let mut command =
        sandbox.command(&["loop", "dev/lead", "--split", "--goal", "Make all three.", "--verify", "sh check.sh"]);
    let (mut child, began) = (command.stderr(Stdio::null()).spawn().unwrap(), Instant::now());
    while !sandbox.path("../home/hangs").exists() {
        assert!(child.try_wait().unwrap().is_none() && began.elapsed() < Duration::from_secs(60));
        sleep(Duration::from_millis(20));
    }
    child.kill().unwrap();
    child.wait().unwrap();

    sandbox.write("../home/go", "");
    let result = sandbox.json(&["resume", sandbox.json(&["runs"])["runs"][0]["id"].as_str().unwrap()]);
    assert_eq!(result["details"]["files"], serde_json::json!(["a", "b", "c", "notes"]));
    let mut turns: Vec<String> = sandbox.read("../home/turns").lines().map(str::to_owned).collect();
    turns.sort();
    assert_eq!(turns, ["a", "b", "c", "c", "plan"]);
    assert_eq!(sandbox.sh(state), before);
}

#[test]
fn the_exit_code_says_how_a_loop_ended() {
    let sandbox = repository();
    let code = |text: &str| sandbox.run(&["loop", "dev/lead", text, "--attempts", "1"]).code;
    assert_eq!(code("/goal MAKE-a. Verify: sh check.sh b"), 1);
    assert_eq!(code("/goal MAKE-b. Verify: sh check.sh b"), 0);
    assert_eq!(code("/goal MAKE-b. Verify: sh check.sh b"), 2);
}

#[test]
fn a_resumed_intake_takes_its_answers_from_a_pipe_too() {
    let sandbox = repository();
    let model = r"case $(cat) in *Tomorrow*) printf '# Tea\n## Goal\nTea.';; *) printf '## Question\nWhen?';; esac";
    sandbox.write("../home/model.sh", model);
    assert_eq!(sandbox.run(&["intake", "Tea", "--agent", "dev/lead"]).code, 4);
    let id = &sandbox.json(&["runs"])["runs"][0]["id"];
    assert!(sandbox.sh(&format!("echo Tomorrow | '{}' resume {id}", env!("CARGO_BIN_EXE_squads"))).contains("## Goal"));
}
