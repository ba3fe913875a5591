//! Reads as much of a Makefile as it takes to tell what a target runs.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// A longer value is a list of files, not a command.
const LONGEST_VALUE: usize = 1_000;

static ASSIGNMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:export +)?(\w+)\s*[:?]*=(.*)").expect("it is valid"));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$[({](\w+)[)}]").expect("it is valid"));

pub struct Makefile<'a> {
    rules: Vec<Rule<'a>>,
}

pub struct Rule<'a> {
    targets: Vec<&'a str>,
    needs: &'a str,
    is_phony: bool,
    pub recipe: String,
}

/// The files that `text` includes by their plain names.
pub fn included(text: &str) -> impl Iterator<Item = &str> {
    let lists = text.lines().filter_map(|line| line.trim_start_matches(['-', 's']).strip_prefix("include "));
    let words = lists.flat_map(|list| list.split_whitespace().take_while(|word| !word.starts_with('#')));
    words.filter(|word| !word.contains(['$', '*', ')']))
}

impl<'a> Makefile<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut values = HashMap::from([("MAKE", "make".to_owned()), ("PYTHON", "python".to_owned())]);
        for (_, [name, value]) in text.lines().filter_map(|line| ASSIGNMENT.captures(line)).map(|it| it.extract()) {
            let value = expanded(value.trim(), &values);
            if value.len() <= LONGEST_VALUE {
                values.entry(name).or_insert(value);
            }
        }
        let phony = text.lines().filter_map(|line| line.strip_prefix(".PHONY")?.split_once(':'));
        let phony: HashSet<&str> = phony.flat_map(|(_, names)| names.split_whitespace()).collect();
        let mut rules: Vec<Rule> = Vec::new();
        for line in text.lines() {
            match (line.strip_prefix('\t'), rules.last_mut(), line.split_once(':')) {
                (Some(line), Some(rule), _) => {
                    rule.recipe += &format!("{}\n", expanded(line.trim_start_matches(['-', '+']), &values));
                }
                (None, _, Some((targets, needs))) if !needs.starts_with('=') && !targets.starts_with(['.', '#']) => {
                    let (needs, recipe) = needs.split_once(';').unwrap_or((needs, ""));
                    let targets: Vec<_> = targets.split_whitespace().collect();
                    let is_phony = targets.iter().all(|target| phony.contains(target));
                    rules.push(Rule { targets, needs, is_phony, recipe: format!("{}\n", expanded(recipe, &values)) });
                }
                _ => {}
            }
        }
        Self { rules }
    }

    /// The rules of the targets among `arguments`, or of the first target, and of all that they need.
    pub fn rules_for(self, arguments: &[&'a str]) -> Vec<Rule<'a>> {
        let mut makers: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, rule) in self.rules.iter().enumerate() {
            rule.targets.iter().for_each(|target| makers.entry(target).or_default().push(index));
        }
        let mut wanted: Vec<&str> = arguments.iter().copied().filter(|word| makers.contains_key(word)).collect();
        if wanted.is_empty() {
            wanted.extend(self.rules.first().and_then(|rule| rule.targets.first()));
        }
        let (mut left, mut all) = (self.rules.into_iter().map(Some).collect::<Vec<_>>(), Vec::new());
        while let Some(target) = wanted.pop() {
            for rule in makers.remove(target).into_iter().flatten().filter_map(|index| left[index].take()) {
                wanted.extend(rule.needs.split_whitespace());
                all.push(rule);
            }
        }
        all
    }
}

impl Rule<'_> {
    /// The targets that are only names for the recipe, but that make would take a file of that name for.
    pub fn skippable(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().copied().filter(|target| {
            let makings = ["$@".to_owned(), format!("-o {target}"), format!("touch {target}")];
            let is_file = target.contains(['.', '/']) || makings.iter().any(|making| self.recipe.contains(making));
            !self.is_phony && !is_file && !self.recipe.trim().is_empty()
        })
    }
}

fn expanded(text: &str, values: &HashMap<&str, String>) -> String {
    let value = |found: &Captures| values.get(&found[1]).cloned().unwrap_or_else(|| found[0].to_owned());
    VARIABLE.replace_all(text, value).into_owned()
}
