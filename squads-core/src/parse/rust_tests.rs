//! Tells the tests in a Rust file from the code beside them.
//!
//! This works on the compiler's tokens, so comments, layout and braces in strings mean nothing.
//! Each test and each thing that tests rest on is a [`Unit`], whose hash also covers the `cfg`s around it.

use std::collections::BTreeSet;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::fences::fences;

/// A module that is nested deeper is taken as one item.
const DEEPEST: usize = 64;
const KEYWORDS: [&str; 11] =
    ["fn", "mod", "struct", "enum", "union", "impl", "trait", "use", "static", "type", "macro_rules"];

/// A piece of a file that can be sealed by itself.
#[derive(Debug, Clone, Default)]
pub struct Unit {
    pub hash: String,
    /// Its name for people. Empty for a whole file.
    pub label: String,
    pub role: Role,
    /// The modules around it, each followed by `::`.
    scope: String,
    /// The names that it looks up in its scope.
    mentions: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Test,
    /// Anything else that exists only for tests, with the name that it defines.
    Support(String),
    /// A line `mod name;`.
    Module { name: String, is_for_tests: bool },
    /// A place where the code itself acts differently under test.
    Fork,
}

impl Unit {
    pub fn whole(hash: blake3::Hash) -> Self {
        Self { hash: hash.to_hex()[..32].to_owned(), ..Self::default() }
    }

    /// The strings in it.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.mentions.iter().map(String::as_str).filter(|word| word.contains('"'))
    }

    /// Whether it could take the place of something that `other` uses.
    pub fn shadows(&self, other: &Self) -> bool {
        let Role::Support(name) = &self.role else { return false };
        name.starts_with(char::is_alphabetic) && other.scope.starts_with(&self.scope) && other.mentions.contains(name)
    }
}

/// The units of a file. If it `is_for_tests`, every item is one.
pub fn units(source: &str, is_for_tests: bool) -> Vec<Unit> {
    // The bug may be a missing brace above the tests.
    let has_none_above = |start: &usize| !is_for_tests && !source[..*start].contains("test]");
    let tests = || &source[source.find("#[cfg(test)]").filter(has_none_above).unwrap_or(0)..];
    let Ok(tokens) = source.parse().or_else(|_| tests().parse()) else {
        let has_tests = is_for_tests || source.contains("test]");
        return has_tests.then(|| Unit::whole(blake3::hash(source.as_bytes()))).into_iter().collect();
    };
    let mut outline = Outline::default();
    outline.read(tokens, Scope { is_for_tests, ..Scope::default() });
    outline.read_doc_tests(source);
    outline.units
}

#[derive(Clone, Default)]
struct Scope {
    path: String,
    /// The attributes around it that could keep it from being compiled.
    gates: Vec<String>,
    is_for_tests: bool,
    depth: usize,
}

#[derive(Default)]
struct Outline {
    units: Vec<Unit>,
    forks: usize,
}

#[derive(Default)]
struct Item {
    attributes: Vec<Vec<String>>,
    keyword: String,
    name: String,
    tokens: Vec<TokenTree>,
}

impl Outline {
    fn read(&mut self, tokens: TokenStream, mut scope: Scope) {
        let (inner, items) = items(tokens);
        scope.enter(&inner);
        items.into_iter().for_each(|item| self.read_item(item, scope.clone()));
    }

    fn read_item(&mut self, item: Item, mut scope: Scope) {
        let Item { attributes, keyword, name, tokens } = item;
        scope.enter(&attributes);
        if !scope.is_for_tests {
            self.count_forks(&attributes.concat());
        }
        let label = format!("{}{name}", scope.path);
        match (keyword.as_str(), tokens.last()) {
            ("mod" | "impl", Some(TokenTree::Group(body))) if scope.depth < DEEPEST => {
                let header = words(tokens[..tokens.len() - 1].iter().cloned());
                let name = if keyword == "mod" { name } else { header.join(" ") };
                let inside = Scope { path: format!("{}{name}::", scope.path), depth: scope.depth + 1, ..scope };
                self.read(body.stream(), inside);
            }
            ("mod", Some(TokenTree::Punct(_))) => {
                let role = Role::Module { name: name.clone(), is_for_tests: scope.is_for_tests };
                self.add(&scope, format!("mod {label}"), role, &["mod".to_owned(), name]);
            }
            ("use", _) if scope.is_for_tests => {
                for path in imports(&words(tokens)) {
                    let role = Role::Support(path.last().cloned().unwrap_or_default());
                    self.add(&scope, format!("use {}", path.join("::")), role, &[path.join("::")]);
                }
            }
            _ => {
                let all = [attributes.concat(), words(tokens)].concat();
                if holds_test(&all) {
                    self.add(&scope, label, Role::Test, &all);
                } else if scope.is_for_tests {
                    self.add(&scope, label, Role::Support(name), &all);
                } else {
                    self.count_forks(&all[attributes.iter().map(Vec::len).sum()..]);
                }
            }
        }
    }

    fn count_forks(&mut self, words: &[String]) {
        let is_fork = |at: &usize| match &words[*at..] {
            [cfg, rest @ ..] if cfg == "cfg" => condition(rest).any(|word| word == "test"),
            [rules, _, name, ..] if rules == "macro_rules" => {
                matches!(name.as_str(), "assert" | "assert_eq" | "assert_ne" | "panic")
            }
            _ => false,
        };
        for _ in (0..words.len()).filter(is_fork) {
            self.forks += 1;
            self.add(&Scope::default(), String::new(), Role::Fork, &[self.forks.to_string()]);
        }
    }

    fn read_doc_tests(&mut self, source: &str) {
        let lines = source.lines().map(str::trim_start);
        let docs = lines.filter_map(|line| line.strip_prefix("///").or(line.strip_prefix("//!")));
        let docs: String = docs.flat_map(|line| [line.trim(), "\n"]).collect();
        for fence in fences(&docs) {
            if matches!(fence.opener.trim_matches('`'), "" | "rust" | "should_panic" | "compile_fail") {
                self.add(&Scope::default(), "a doc test".into(), Role::Test, &[docs[fence.range].to_owned()]);
            }
        }
    }

    fn add(&mut self, scope: &Scope, label: String, role: Role, words: &[String]) {
        let hash = blake3::hash(format!("{} {:?} {words:?}", scope.path, scope.gates).as_bytes());
        let is_member = |before: &[String]| matches!(before, [_, dot] if dot == ".") || before == [":", ":"];
        let mentions = words.windows(3).filter(|three| !is_member(&three[..2])).map(|three| three[2].clone()).collect();
        self.units.push(Unit { label, role, scope: scope.path.clone(), mentions, ..Unit::whole(hash) });
    }
}

impl Scope {
    fn enter(&mut self, attributes: &[Vec<String>]) {
        for gate in attributes.iter().filter(|words| words.iter().any(|word| word == "cfg" || word == "path")) {
            let before_any_not = || gate.iter().take_while(|word| *word != "not");
            self.is_for_tests |= before_any_not().any(|word| word == "test") && !gate.iter().any(|word| word == "any");
            self.gates.extend_from_slice(gate);
        }
    }
}

/// The inner attributes and the items of a file, a module or an `impl`. Doc comments are left out.
fn items(tokens: TokenStream) -> (Vec<Vec<String>>, Vec<Item>) {
    let is = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark);
    let (mut inner, mut items, mut item) = (Vec::new(), Vec::new(), Item::default());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        if item.tokens.is_empty() && is(&token, '#') {
            let list = if tokens.next_if(|next| is(next, '!')).is_some() { &mut inner } else { &mut item.attributes };
            let attribute = words([token].into_iter().chain(tokens.next()));
            list.extend(attribute.get(2).is_some_and(|name| name != "doc").then_some(attribute));
            continue;
        }
        if let TokenTree::Ident(word) = &token {
            let word = word.to_string();
            let is_constant = word == "const" && !tokens.peek().is_some_and(starts_function);
            if item.keyword.is_empty() && (KEYWORDS.contains(&word.as_str()) || is_constant) {
                item.keyword = word;
                item.name.clear();
            } else if item.name.is_empty() && word != "mut" {
                item.name = word;
            }
        }
        let is_block = matches!(&token, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace);
        let ends = is(&token, ';') || (is_block && !matches!(&*item.keyword, "use" | "const" | "static" | "type"));
        item.tokens.push(token);
        if ends || tokens.peek().is_none() {
            items.push(std::mem::take(&mut item));
        }
    }
    (inner, items)
}

fn starts_function(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Ident(word) if ["fn", "unsafe", "async", "extern"].iter().any(|start| word == start))
}

/// The tokens in a row, without the final commas that a formatter adds and removes.
fn words(tokens: impl IntoIterator<Item = TokenTree>) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut open = vec![(TokenStream::from_iter(tokens).into_iter(), None)];
    while let Some((tokens, closer)) = open.last_mut() {
        match tokens.next() {
            Some(TokenTree::Group(group)) => {
                let (opener, closer) = match group.delimiter() {
                    Delimiter::Brace => ("{", "}"),
                    Delimiter::Bracket => ("[", "]"),
                    _ => ("(", ")"),
                };
                words.push(opener.into());
                open.push((group.stream().into_iter(), Some(closer)));
            }
            Some(token) => words.push(token.to_string()),
            None => {
                words.pop_if(|last| last == ",");
                words.extend(closer.map(str::to_owned));
                open.pop();
            }
        }
    }
    words
}

/// What follows a `cfg` or `cfg!`, up to its closing parenthesis.
fn condition(words: &[String]) -> impl Iterator<Item = &String> {
    let mut depth = 0;
    words.iter().skip_while(|word| *word == "!").take_while(move |word| {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        depth > 0
    })
}

/// Whether there is an attribute such as `#[test]`, `#[tokio::test]` or `#[rstest]`, also inside a macro.
fn holds_test(words: &[String]) -> bool {
    (2..words.len()).filter(|at| words[at - 2..*at] == ["#", "["]).any(|at| {
        let name = words[at..].iter().take_while(|word| !matches!(word.as_str(), "(" | "]" | "=")).last();
        name.is_some_and(|name| name.ends_with("test") || name == "test_case" || name == "quickcheck")
    })
}

/// Each path of a `use`, so that adding one to a list changes none of the others.
fn imports(words: &[String]) -> Vec<Vec<String>> {
    let (mut paths, mut path, mut stems) = (Vec::new(), Vec::new(), Vec::new());
    for word in words.iter().skip_while(|word| *word != "use").skip(1) {
        match word.as_str() {
            ":" => {}
            "{" => stems.push(path.len()),
            "," | "}" | ";" => {
                if path.len() > stems.last().copied().unwrap_or(0) {
                    paths.push(path.clone());
                }
                stems.pop_if(|_| word == "}");
                path.truncate(stems.last().copied().unwrap_or(0));
            }
            _ => path.push(word.clone()),
        }
    }
    paths
}
