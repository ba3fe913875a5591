//! What to use in place of the agents-squads commands and flags that squads does not have.

use clap::error::{ContextKind, ErrorKind};
use squads_core::Error;

const INSTEAD: [(&[&str], &str); 9] = [
    (&["logs", "exec"], "`squads runs` lists past runs, and `squads stats` adds them up"),
    (&["env"], "`squads context SQUAD/AGENT --explain` shows what an agent sees"),
    (&["session"], "remove this call: `squads sessions` finds the running agents by itself"),
    (&["providers", "health"], "`squads doctor` shows which providers are ready"),
    (&["autonomous", "trigger"], "`squads autopilot` runs squads and their routines when they are due"),
    (&["orchestrate"], "`squads run SQUAD` has the lead hand out the work"),
    (&["goals", "progress"], "`squads goal list` shows each goal with its progress"),
    (&["login", "logout", "whoami", "deploy"], "there is no account or hosted service; put your keys in .env"),
    (&["update"], "upgrade with the tool that installed squads: cargo, pip or npm"),
];

/// A command, its flags, and the hint.
const FLAGS: [(&str, &[&str], &str); 8] = [
    ("autopilot", &["-b"], "write `--daily-budget 50usd` for a day, or `--budget 50c` for a cycle"),
    ("init", &["--pack"], "`squads import PATH --into SQUAD` adds agents to the starter squads"),
    ("run", &["-b", "--background", "-w", "--watch"], "start it with `&`, and watch it with `squads board`"),
    ("run", &["--use-api"], "name the API, as in `--provider anthropic-api`"),
    ("run", &["--skills"], "list them under `skills` in the agent's or the squad's file"),
    ("runs", &["-a", "--agent"], "write `--squad SQUAD/AGENT`"),
    ("runs", &["--since", "-d", "--days"], "`-n` limits the list, and `squads results --days N` covers a period"),
    ("stop", &["--all"], "`squads sessions` lists the runs to stop, each by its id"),
];

/// A better error than `usage`, if that is about one of these.
pub fn instead(usage: &clap::Error) -> Option<Error> {
    for_command(usage).or_else(|| for_flag(usage))
}

fn for_flag(usage: &clap::Error) -> Option<Error> {
    let (flag, line) = (usage.get(ContextKind::InvalidArg)?.to_string(), usage.get(ContextKind::Usage)?.to_string());
    let command = line.split_whitespace().skip_while(|word| !word.starts_with("squads")).nth(1)?;
    let (.., hint) = FLAGS.iter().find(|(of, flags, _)| *of == command && flags.contains(&flag.as_str()))?;
    (usage.kind() == ErrorKind::UnknownArgument)
        .then(|| Error::usage(format!("`squads {command}` has no `{flag}`")).with_hint(*hint))
}

fn for_command(usage: &clap::Error) -> Option<Error> {
    let name = usage.get(ContextKind::InvalidSubcommand)?.to_string();
    let is_first_word = usage.get(ContextKind::Usage)?.to_string().contains("squads [");
    let (_, hint) = INSTEAD.iter().find(|(names, _)| names.contains(&name.as_str()))?;
    (usage.kind() == ErrorKind::InvalidSubcommand && is_first_word)
        .then(|| Error::usage(format!("squads has no `{name}` command")).with_hint(*hint))
}
