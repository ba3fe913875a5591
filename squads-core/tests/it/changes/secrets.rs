//! No secret file's content and no key is stored or shown.

use super::*;

const KEY: &str = "sk-planted-0123456789abcdef";

/// Whether any file of squads' own holds `text`, in UTF-8 or UTF-16.
fn is_stored(fixture: &Fixture, text: &str) -> bool {
    let own = fixture.files().into_iter().filter(|path| path.starts_with(fixture.path(".squads")));
    own.map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).replace('\0', "")).any(|it| it.contains(text))
}

#[test]
fn secret_files_are_named_and_not_copied() {
    let setup = "mkdir vault conf; echo A=hush | tee .env.local vault/a conf/real secrets.yml; ln -s conf/real .envrc";
    let fixture = project(setup).file(".squads/config.yml", "secret_paths: [vault]");
    let script = "echo B=hush | tee -a .env.local vault/a conf/real new.pem > /dev/null; mv secrets.yml plain";
    let id = run(&fixture, &[program(&fixture, script)]);
    assert!(!is_stored(&fixture, "hush") && !patch(&fixture, &id).contains("hush"));
    let after = tree(&fixture);
    let names = [".env.local", "conf/real", "new.pem", "plain", "secrets.yml", "vault/a"];
    assert_eq!(outcomes(&undo(&fixture, &id)), names.map(|name| format!("NotCopied {name}")).join(", "));
    assert_eq!(tree(&fixture), after);
}

#[test]
fn a_file_that_holds_a_key_is_stored_without_it_and_restored_with_it() {
    let setup = format!("printf 'key = {KEY}\\nport = 1\\n' | tee by-tool by-program | iconv -t utf-16 > wide");
    let fixture = project(&setup).file("../home/.squads/.env", format!("OTHER_API_KEY={KEY}"));
    let before = tree(&fixture);
    let id = run(&fixture, &[edit("by-tool", "port = 1", "port = 2"), program(&fixture, "rm by-program wide")]);
    let shown = patch(&fixture, &id);
    assert!(!is_stored(&fixture, KEY) && !shown.contains(KEY) && shown.matches("-port = 1").count() == 3, "{shown}");

    fixture.write("../home/.squads/.env", format!("OTHER_API_KEY={}", KEY.replace('0', "9")));
    let report = undo(&fixture, &id);
    assert_eq!(outcomes(&report), "Refused by-program, Refused by-tool, Refused wide");
    assert!(report.files.iter().all(|file| file.reason.as_ref().unwrap().contains("OTHER_API_KEY")), "{report:?}");
    let fixture = fixture.var("OTHER_API_KEY", KEY);
    assert!(undo(&fixture, &id).is_complete);
    assert_eq!(tree(&fixture), before);
}

#[test]
fn the_copies_are_closed_to_other_accounts() {
    let fixture = project("echo 1 > file");
    run(&fixture, &[program(&fixture, "echo 2 > file")]);
    let stored = "find .squads/state -name '*.pack' -o -name index.jsonl -o -name changes.jsonl";
    assert_eq!(fixture.sh(&format!("{stored} | xargs stat -c %a .squads/state")), "700\n600\n600\n600\n600\n");
}

#[test]
fn a_key_stays_out_with_other_line_ends_and_under_a_new_name() {
    let setup = format!("printf '{KEY}\\r\\nZk9q7Lm2\\r\\n' > pasted; echo hush > id_rsa");
    let fixture = project(&setup).var("SIGNING_KEY", &format!("{KEY}\nZk9q7Lm2"));
    let id = run(&fixture, &[program(&fixture, "rm pasted; mv id_rsa old"), program(&fixture, "rm old")]);
    let shown = patch(&fixture, &id);
    assert!([KEY, "hush"].iter().all(|secret| !is_stored(&fixture, secret) && !shown.contains(secret)), "{shown}");
}

#[test]
fn what_a_program_copies_out_of_a_secret_file_is_named_and_not_copied() {
    let setup = format!(
        "mkdir app; printf 'PORT=1\\nAPP_KEY={KEY}\\n' > app/.env; echo DB_PASSWORD=hunter > .env; seq 1000 1040 > id_rsa
         echo 1 > notes; echo CI_PASSWORD=postgres | tee .env.ci > compose; echo 1 >> compose"
    );
    let fixture = project(&setup);
    let copy = "cp app/.env whole; grep KEY app/.env >> notes; cp .env plain; (echo key:; cat id_rsa) > quoted; sed -i s/1/2/ compose";
    let id = run(&fixture, &[program(&fixture, copy), program(&fixture, "echo more >> whole; rm plain")]);
    let shown = patch(&fixture, &id);
    assert!(
        [KEY, "hunter", "1020\n"].iter().all(|secret| !is_stored(&fixture, secret) && !shown.contains(secret)),
        "{shown}"
    );
    assert_eq!(outcomes(&undo(&fixture, &id)), "Restored compose, NotCopied notes, NotCopied quoted, NotCopied whole");
}
