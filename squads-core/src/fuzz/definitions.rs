//! The files that define something, and the values in them.

use std::path::PathBuf;

use super::accepted;
use crate::model::{Agent, Env, Money, Settings, Squad, number};
use crate::parse::task_context::{TaskContext, add_decisions};
use crate::parse::wiki::cases;
use crate::parse::{self, agency, dates, fields};
use crate::policy::Policy;

/// What stands around the front matter never lifts a limit in it.
pub fn agent(text: &str) -> bool {
    let read = |text: &str| accepted(text, parse::agent(text, "sorter", PathBuf::new(), &Squad::default()));
    let limits =
        |agent: &Agent| (agent.tools.clone(), agent.disallowed_tools.clone(), agent.writes.clone(), agent.budget);
    let Some(agent) = read(text) else { return false };
    Policy::of(&Settings::default(), &Squad::default(), &agent);
    let with_title = text.starts_with("---\n").then(|| format!("# Sorter\n\n{text}"));
    for other in with_title.into_iter().chain([format!("\n\n{text}")]).filter_map(|other| read(&other)) {
        assert_eq!(limits(&other), limits(&agent));
    }
    true
}

pub fn agency(text: &str) -> bool {
    accepted(text, agency::agency(text)).is_some()
}

/// Comments change nothing, and a broken entry says what to try.
pub fn mcp(text: &str) -> bool {
    let read = |text: &str| {
        let entries = accepted(text, parse::mcp::servers(text))?;
        entries.iter().flat_map(|entry| &entry.problem).for_each(|problem| super::helps(text, problem));
        Some(Vec::from_iter(entries.into_iter().map(|entry| (entry.name, entry.config))))
    };
    let Some(servers) = read(text) else { return false };
    read(&format!("// \"Servers\": {{\n{text}")).inspect(|commented| assert_eq!(*commented, servers));
    true
}

pub fn pipeline_config(text: &str) -> bool {
    accepted(text, parse::provider(text));
    accepted(text, agency::config(text)).is_some()
}

/// The text is also given as a variable.
pub fn settings(text: &str) -> bool {
    for variable in ["SQUADS_MODELS", "SQUADS_COST_CEILING"] {
        let problem = parse::settings("", &Env::from_iter([(variable, text)])).err();
        assert!(problem.is_none_or(|error| error.line().is_none() && error.message().starts_with(variable)));
    }
    accepted(text, parse::settings(text, &Env::default())).is_some()
}

/// A value is taken from the file as it stands.
pub fn dotenv(text: &str) -> bool {
    let Some(env) = accepted(text, parse::dotenv(text)) else { return false };
    for (_, value) in env.iter().take(8) {
        assert!(value.lines().take(8).all(|line| text.contains(line)), "{value:?}");
    }
    true
}

/// No case passes every answer.
pub fn cases(text: &str) -> bool {
    let Some(cases) = accepted(text, cases::cases(text)) else { return false };
    for case in cases {
        assert!(case.fault("").is_some() || !case.forbid.is_empty());
        case.fault(&case.task);
    }
    true
}

/// A decision is added once, and takes nothing away.
pub fn task(text: &str) -> bool {
    let (mut once, decisions) = (text.to_owned(), ["Keep the old name".to_owned()]);
    add_decisions(&mut once, &decisions);
    let mut twice = once.clone();
    add_decisions(&mut twice, &decisions);
    assert!(once == twice && super::prose::only_adds(text, &once));
    let verify = TaskContext::parse(text).verify;
    assert!(verify.iter().all(|command| !command.trim().is_empty()), "an empty command always passes");
    !verify.is_empty()
}

/// One a line: amounts, numbers, lengths of time and dates.
pub fn values(text: &str) -> bool {
    let reads = |line: &&str| {
        let money = accepted(line, line.parse::<Money>());
        if let Some(money) = money.filter(|money| money.micros() < 1 << 40) {
            let shown: Money = money.to_string().parse().expect("an amount reads back");
            assert!(shown.micros().abs_diff(money.micros()) <= 5_000);
        }
        let (number, date) = (number::read::<f64>(line), dates::item_date(line).or(dates::heading_date(line)));
        assert!(number.is_none() || number::readings(line).len() < 2);
        money.is_some() || number.is_some() || date.is_some() || fields::seconds(line).is_some()
    };
    text.lines().filter(reads).count() == text.lines().count()
}
