//! What to use in place of the agents-squads commands that squads does not have.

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

/// A better error than "unrecognized subcommand", if that is what `usage` says of one of these.
pub fn instead(usage: &clap::Error) -> Option<Error> {
    let name = usage.get(ContextKind::InvalidSubcommand)?.to_string();
    let is_first_word = usage.get(ContextKind::Usage)?.to_string().contains("squads [");
    let (_, hint) = INSTEAD.iter().find(|(names, _)| names.contains(&name.as_str()))?;
    (usage.kind() == ErrorKind::InvalidSubcommand && is_first_word)
        .then(|| Error::usage(format!("squads has no `{name}` command")).with_hint(*hint))
}
