//! What goes on record, and what does not.

use std::sync::Arc;

use squads_core::flows::{Loop, RunTarget};
use squads_core::ops::{ChangedBy, Results, RunDiff};
use squads_core::providers::Scripted;
use squads_core::{RunOptions, RunStatus};

use super::*;

#[test]
fn the_patch_of_tools_and_programs_is_one_that_git_applies() {
    let fixture = project("seq 1 20 > kept; printf 'a\\r\\nb' > crlf; echo old > gone; echo x > tool; cp -a . ../copy");
    let script = "sed -i s/18/eighteen/ kept; rm gone; chmod 755 tool; mkdir -p a/b; echo new > a/b/c; : > empty";
    let calls = [edit("kept", "\n2\n", "\ntwo\n"), program(&fixture, script), edit("crlf", "b", "c")];
    let id = run(&fixture, &calls);
    assert_eq!(
        changed(&fixture, &id),
        "added a/b/c, modified crlf, added empty, deleted gone, modified kept, modified tool"
    );
    let by = Vec::from_iter(diff(&fixture, &id).files.iter().map(|file| file.by == ChangedBy::FileTool));
    assert_eq!(by, [false, true, false, false, false, false]);
    fixture.write("../patch", patch(&fixture, &id));
    fixture.sh("cd ../copy; git apply ../patch; test -x tool; diff -r -x .squads -x .agents . ../work");
}

#[test]
fn a_run_that_writes_nothing_and_a_rehearsal_store_nothing() {
    let fixture = project(COMMIT);
    let id = run(&fixture, &[("file_list", json!({})), ("shell", json!({ "command": "git status" }))]);
    let rehearsal = RunOptions { rehearse: true, ..RunOptions::default() };
    fixture.open().start(RunTarget::new(AGENT, None), rehearsal).wait().unwrap();
    assert_eq!(fixture.sh("find .squads -name 'changes*' -o -name snapshots"), "");
    assert!(diff(&fixture, &id).files.is_empty() && diff(&fixture, &id).gaps.is_empty());
}

#[test]
fn a_persons_edits_and_commits_between_calls_are_not_the_runs() {
    let fixture = project(&format!("echo 1 > ours; echo 1 > theirs; {COMMIT}"));
    let fixture =
        fixture.agent(AGENT, "---\nmodel: gpt-4o\nprograms: [sh]\nafter: git commit -qm Ours ours\n---\nWork.");
    let calls = [program(&fixture, "echo 2 > ours"), program(&fixture, "echo 3 > ours")];
    let (root, turns) = (fixture.root(), std::sync::Mutex::new(calls.into_iter()));
    let model = Scripted::from_fn(move |_| {
        let mut person = std::process::Command::new("/bin/sh");
        person.args(["-c", "echo more >> theirs; git commit -qm Theirs theirs"]).env_clear();
        assert!(person.env("PATH", "/usr/bin:/bin").current_dir(&root).status().unwrap().success());
        Ok(turns.lock().unwrap().next().map_or("Done.".into(), |(name, arguments)| calling(name, arguments)))
    });
    let options = RunOptions { remember: Some(false), ..RunOptions::with_provider(Arc::new(model)) };
    fixture.open().start(RunTarget::new(AGENT, None), options).wait().unwrap();
    let produced = fixture.open().call(Results::default()).unwrap().runs.remove(0);
    assert_eq!(Vec::from_iter(produced.files), ["ours"]);
    assert_eq!(Vec::from_iter(produced.commits), [fixture.sh("git log --grep Ours --format='%h %s'").trim()]);
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let fixture = project("echo aaa > file; touch -d 2020-01-01 file");
    let id = run(&fixture, &[program(&fixture, "echo bbb > file; touch -d 2020-01-01 file")]);
    assert!(patch(&fixture, &id).ends_with("-aaa\n+bbb\n"));
}

#[test]
fn what_git_ignores_is_named_unless_git_tracks_it_or_a_file_tool_wrote_it() {
    let setup = "mkdir out; printf 'out\\n*.log\\n' > .gitignore; echo 1 | tee out/tracked out/built a.log b.log local";
    let fixture = project(&format!("{setup}; git init -q; echo local > .git/info/exclude; git add -f out/tracked"));
    let id =
        run(&fixture, &[program(&fixture, "echo 2 | tee out/tracked out/built a.log local"), edit("b.log", "1", "2")]);
    let report = undo(&fixture, &id);
    assert_eq!(
        outcomes(&report),
        "Ignored a.log, Restored b.log, NotCopied local, NotCopied out/built, Restored out/tracked"
    );
    assert!(!report.is_complete);
    assert_eq!(fixture.sh("cat a.log b.log out/built out/tracked"), "2\n1\n2\n1\n");
}

#[test]
fn an_edit_of_gitignore_makes_no_file_come_or_go() {
    let fixture = project("mkdir data src; echo data > .gitignore; echo 1 | tee data/mine src/a src/b");
    let before = tree(&fixture);
    let id = run(&fixture, &[program(&fixture, "echo src > .gitignore; rm src/a"), program(&fixture, "true")]);
    assert_eq!(changed(&fixture, &id), "modified .gitignore, deleted src/a");
    undo(&fixture, &id);
    assert_eq!(tree(&fixture), before);
}

#[test]
fn what_was_ignored_is_not_removed_under_a_new_name() {
    let fixture = project("mkdir data; printf 'data\\n*.db\\n' > .gitignore; echo 1 | tee data/mine my.db");
    let id = run(&fixture, &[program(&fixture, "mv data moved; mv my.db backup"), program(&fixture, "true")]);
    assert_eq!(outcomes(&undo(&fixture, &id)), "Ignored backup, NotCopied data, Ignored moved, NotCopied my.db");
    assert_eq!(fixture.sh("cat moved/mine backup"), "1\n1\n");
}

#[test]
fn a_file_past_the_limit_is_named_and_never_removed() {
    let fixture = project("truncate -s 17M large");
    let id = run(&fixture, &[program(&fixture, "mv large moved; mkfifo pipe")]);
    let report = undo(&fixture, &id);
    assert_eq!(outcomes(&report), "NotCopied large, NotCopied moved, NotCopied pipe");
    assert!(!report.is_complete && fixture.path("moved").exists());
}

#[test]
fn the_repository_is_untouched_and_none_of_its_programs_is_run() {
    let trap = "printf '#!/bin/sh\\ntouch %s/../sprung\\n' $PWD > ../trap; chmod +x ../trap";
    let settings = "for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external; do
        git config $key $PWD/../trap; done; cp ../trap .git/hooks/post-index-change";
    let files = "echo '* filter=x diff=x' > .gitattributes; echo out > .gitignore; echo 1 | tee file out";
    let fixture = project(&format!("{files}; {COMMIT}; {trap}; {settings}"));
    let before = tree(&fixture);
    let id = run(&fixture, &[program(&fixture, "echo 2 > file")]);
    assert!(patch(&fixture, &id).contains("-1\n+2\n"));
    undo(&fixture, &id);
    assert!(tree(&fixture) == before && !fixture.path("../sprung").exists());
}

#[test]
fn a_vendors_command_and_a_hook_are_recorded() {
    let fixture = crate::providers::commands::replaying("claude", "success", "echo 2 > file", 0)
        .agent(AGENT, "---\nprovider: claude-cli\nafter: echo 3 > hooked\n---\nWork.")
        .file(".gitignore", "env\nprompt\n")
        .file("file", "1\n");
    fixture.sh("ln -s /bin/sh ../bin/sh");
    let result = fixture.open().start(RunTarget::new(AGENT, None), RunOptions::default()).wait().unwrap();
    assert_eq!(result.status, RunStatus::Done, "{result:?}");
    assert_eq!(outcomes(&undo(&fixture, &result.id)), "Ignored env, Restored file, Removed hooked, Ignored prompt");
    assert_eq!(fixture.read("file"), "1\n");
}

#[test]
fn a_loop_on_a_branch_has_its_diff_and_its_commit_and_leaves_no_snapshot() {
    let fixture = project(&format!("echo 41 > answer; {COMMIT}"));
    let model = making(Scripted::always("## STATUS: DONE"), AGENT, &[program(&fixture, "echo 42 > answer")]);
    let flow = json!({ "agent": AGENT, "goal": "Mend it.", "verify": ["grep 42 answer"], "branch": true });
    let flow: Loop = serde_json::from_value(flow).unwrap();
    let id = fixture.open().start(flow, RunOptions::with_provider(Arc::new(model))).wait().unwrap().id;
    assert!(patch(&fixture, &id).ends_with("--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-41\n+42\n"));
    assert_eq!(diff(&fixture, &id).commits, [fixture.sh(&format!("git log -1 --format='%h %s' squads/{id}")).trim()]);
    let report = undo(&fixture, &id);
    assert!(report.files[0].reason.as_ref().unwrap().contains(&format!("git branch -D squads/{id}")), "{report:?}");
    assert_eq!(fixture.sh("cat answer; find .squads/state/snapshots .squads/state/worktrees -type f"), "41\n");
}

#[test]
fn a_verifier_is_given_the_diff_but_for_what_is_secret_to_it() {
    let fixture = project("echo 41 > answer")
        .agent("team/lead", "Lead.")
        .agent("team/critic", "---\nrole: verifier\nsecret_paths: [notes]\n---\nCheck.");
    let model =
        Scripted::always("## VERDICT: APPROVED\n## STATUS: DONE").then("team/lead", "- worker: ana | task: mend");
    let model = Arc::new(making(model, AGENT, &[edit("answer", "41", "42"), write("notes", "For my eyes.")]));
    let id =
        fixture.open().start(RunTarget::new("team", None), RunOptions::with_provider(model.clone())).wait().unwrap().id;
    for request in model.requests() {
        let prompt = &request.messages[0].content;
        assert_eq!(prompt.contains("-41\n+42\n") && prompt.contains("- notes (added)"), request.agent == "team/critic");
        assert!(!prompt.contains("For my eyes."));
    }
    let of = |step: &str| fixture.open().call(RunDiff { id: id.clone(), step: Some(step.into()), names_only: true });
    assert_eq!(["team/round-1", "team/round-1/review"].map(|step| of(step).unwrap().files.len()), [2, 0]);
    assert!(of("team/round").is_err());
}

#[test]
fn a_damaged_snapshot_is_made_again() {
    for damage in
        ["echo junk >> index.jsonl", "truncate -s 150 index.jsonl", "rm contents.pack", "truncate -s 30 *.pack"]
    {
        let fixture = project("echo 1 > one; echo 2 > two; echo 3 > three");
        run(&fixture, &[program(&fixture, "sleep 0.05")]);
        fixture.sh(&format!("cd .squads/state/snapshots/[0-9a-f]*; {damage}"));
        let before = tree(&fixture);
        let id = run(&fixture, &[program(&fixture, "rm one two three")]);
        assert!(undo(&fixture, &id).is_complete && tree(&fixture) == before, "{damage}");
    }
}

#[test]
fn a_snapshot_that_is_lost_while_a_program_runs_leaves_a_gap_and_no_false_change() {
    let fixture = project("echo 1 > file");
    let id = run(&fixture, &[program(&fixture, "rm .squads/state/snapshots/*/index.jsonl; echo 2 > file")]);
    let report = undo(&fixture, &id);
    assert!(report.files.is_empty() && !report.is_complete && report.gaps[0].contains("not on record"), "{report:?}");
}

#[test]
fn a_record_of_a_newer_version_is_refused() {
    let fixture = project("");
    let id = run(&fixture, &[write("file", "1")]);
    fixture.sh(&format!("sed -i '1s/1/2/' .squads/state/runs/{id}/changes.jsonl"));
    let error = fixture.open().call(RunDiff { id, ..RunDiff::default() }).unwrap_err();
    assert_eq!(error.hint(), Some("upgrade squads"));
}

#[test]
fn an_undo_is_whole_after_a_build_but_not_after_a_change_deep_in_ignored_data() {
    let setup = "mkdir -p target data/deep; echo 1 | tee target/old data/deep/mine main.o; git init -q";
    let fixture = project(setup)
        .file("../home/.gitconfig", "[core]\nexcludesFile = ~/skip")
        .file("../home/skip", "target\ndata\n*.o\nnew");
    let report = undo(&fixture, &run(&fixture, &[program(&fixture, "echo 2 | tee target/more main.o new")]));
    assert_eq!((outcomes(&report), report.is_complete), ("Ignored main.o, Ignored new, Ignored target".into(), true));
    let report = undo(&fixture, &run(&fixture, &[program(&fixture, "echo 22 > data/deep/mine")]));
    assert_eq!((outcomes(&report), report.error.is_some()), ("NotCopied data".into(), true));
}

#[test]
fn git_takes_back_all_that_a_patch_can_hold_and_skips_the_rest() {
    let setup = r#"git init -q; seq 1 20 > plain; printf 'a\rb\r\nc\r' > returns; printf '\0a' > binary; echo 1 | tee mode private gone kind
        echo out > .gitignore; echo 1 | iconv -t utf-16 > wide; printf '1\351\n' > latin; (printf '\351\n'; seq 1 20) > far
        printf 'DB_PASSWORD=hunter\n1\n' | tee .env > masked; echo 1 | tee 'a "b" c' "$(printf 'odd\351')" 'sp ace'"#;
    let fixture = project(setup);
    let before = tree(&fixture);
    let script = r"sed -i s/19/x/ plain far; sed -i s/1/2/ latin masked a* odd* sp*; sed -i s/b/x/ returns; printf b >> binary; echo 1 > out
        echo 2 | iconv -t utf-16 > wide; chmod +x mode; chmod 600 private; rm gone kind; ln -s plain kind; touch empty; mkdir hollow";
    let shown = patch(&fixture, &run(&fixture, &[program(&fixture, script)]));
    fixture.write("../patch", &shown);
    fixture.sh("git apply -R ../patch");
    let left = tree(&fixture).into_iter().filter(|(path, now)| before.get(path) != Some(now));
    let left = Vec::from_iter(left.map(|(path, _)| path.display().to_string()));
    assert_eq!(left, ["binary", "hollow", "latin", "masked", "out", "private", "wide"], "{shown}");
    assert!(fixture.path("gone").exists() && left.iter().all(|name| shown.contains(&format!("# {name}: "))), "{shown}");
}

#[test]
fn past_the_limit_of_a_runs_record_a_programs_changes_are_named_and_the_file_tools_go_on() {
    let fixture = project("echo 1 | tee a b c");
    let calls = [program(&fixture, "echo 2 > a"), program(&fixture, "echo 3 > b"), edit("c", "1", "4")];
    let runs = fixture.path(".squads/state/runs");
    let model = Scripted::from_fn(move |request| {
        let turn = request.messages.len() / 2;
        if turn == 1 {
            // One more content of 2 GB, which takes no room on disk.
            let pack = fs::read_dir(&runs).unwrap().next().unwrap().unwrap().path().join("changes.pack");
            let mut pack = fs::File::options().append(true).open(pack).unwrap();
            std::io::Write::write_all(&mut pack, &[&[7; 16][..], &(2u64 << 30).to_be_bytes()].concat()).unwrap();
            pack.set_len(pack.metadata().unwrap().len() + (2 << 30)).unwrap();
        }
        Ok(calls.get(turn).map_or("Done.".into(), |(name, arguments)| calling(name, arguments.clone())))
    });
    let id = fixture
        .open()
        .start(RunTarget::new(AGENT, None), RunOptions::with_provider(Arc::new(model)))
        .wait()
        .unwrap()
        .id;
    assert!(patch(&fixture, &id).contains("# b: not shown: the run's record was full"));
    assert_eq!(outcomes(&undo(&fixture, &id)), "Restored a, NotCopied b, Restored c");
}

#[test]
fn a_persons_commit_while_a_program_runs_is_not_the_runs() {
    let fixture = project(&format!("echo 1 > theirs; {COMMIT}; echo 2 > theirs"));
    let run = start(&fixture, &[program(&fixture, "touch began; until test -e go; do sleep 0.01; done")]);
    wait_for(&fixture, "began", &run);
    fixture.sh("git commit -qam Theirs; touch go");
    assert_eq!(diff(&fixture, &run.wait().unwrap().id).commits, [""; 0]);
}
