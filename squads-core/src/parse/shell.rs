//! Reads a shell line far enough to say which programs it starts.
//!
//! Only lists of pipelines are understood. Loops, functions and the like come out as calls of programs named `for` or `}`,
//! which nobody is granted. So a line that is not understood has no grant.

use std::fmt;
use std::sync::LazyLock;

use brush_parser::word::{ParameterExpr, WordPiece, WordPieceWithSource};
use brush_parser::{ParserOptions, Token, TokenizerOptions};
use regex::Regex;

/// The tokenizer recurses, and the reader of words backtracks, at each level.
const DEEPEST: usize = 24;
/// The reserved words that a call follows, and the others.
const LEADING: &str = "! { if then elif else while until do";
const RESERVED: &str = "} [[ ]] fi for select done case esac function coproc";
const BUILT_IN: &str = "source . eval exec export set unset read trap alias command builtin declare local exit";

/// Pipelines in their order.
#[derive(Debug, Clone, Default)]
pub struct Line {
    pub pipelines: Vec<Pipeline>,
    /// Whether they run one after another in one shell: there is no group, loop or background job.
    pub is_flat: bool,
}

/// Calls joined by `|`.
#[derive(Debug, Clone, Default)]
pub struct Pipeline {
    pub when: When,
    pub calls: Vec<Call>,
}

/// What a pipeline waits for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum When {
    #[default]
    Always,
    Success,
    Failure,
}

#[derive(Debug, Clone, Default)]
pub struct Call {
    /// The `NAME=value` before the program.
    pub variables: Vec<Word>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug, Clone)]
pub struct Redirect {
    /// With its descriptor, as in `2>&`.
    pub operator: String,
    /// For a here-document, its tag.
    pub target: Word,
    pub document: Option<Word>,
}

#[derive(Debug, Clone)]
pub struct Word {
    pub written: String,
    /// Without its quotes. A glob stays as it is.
    pub text: String,
    pub kind: WordKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum WordKind {
    Literal,
    /// Only the shell knows its value, as of `$HOME`.
    Variable,
    /// Finding its value may start a program.
    Code,
}

impl Line {
    /// Nothing if a quotation is never closed, or it nests too deeply to be read.
    pub fn read(text: &str) -> Option<Self> {
        if depth(text) > DEEPEST {
            return None;
        }
        let tokens = brush_parser::uncached_tokenize_str(&format!("{text}\n"), &TokenizerOptions::default()).ok()?;
        let mut tokens = tokens.iter().peekable();
        let (mut line, mut pipeline, mut call) =
            (Self { is_flat: true, ..Self::default() }, Pipeline::default(), Call::default());
        let mut descriptor = "";
        while let Some(token) = tokens.next() {
            match token {
                Token::Word(word, place) => match tokens.peek() {
                    Some(Token::Operator(next, after))
                        if next.starts_with(['<', '>'])
                            && after.start.index == place.end.index
                            && word.parse::<u8>().is_ok() =>
                    {
                        descriptor = word;
                    }
                    _ if call.words.is_empty() && LEADING.split(' ').any(|it| it == word) => line.is_flat = false,
                    _ if call.words.is_empty() && is_assignment(word) => call.variables.push(Word::read(word)),
                    _ => {
                        line.is_flat &= !call.words.is_empty() || RESERVED.split(' ').all(|reserved| reserved != word);
                        call.words.push(Word::read(word));
                    }
                },
                Token::Operator(operator, _) if operator.contains(['<', '>']) => {
                    let mut next_word = || tokens.next_if(|it| matches!(it, Token::Word(..))).map(Token::to_str);
                    // With no word after it, this is a process substitution.
                    let target = next_word().map_or_else(|| Word::code(""), Word::read);
                    let document = match &**operator {
                        "<<" | "<<-" => Some(Word::document(&target.written, [next_word()?, next_word()?][0])),
                        _ => None,
                    };
                    let operator = [std::mem::take(&mut descriptor), operator].concat();
                    call.redirects.push(Redirect { operator, target, document });
                }
                Token::Operator(operator, _) => {
                    let has_call = call.all_words().next().is_some();
                    // `name()` defines a function, which could stand in for any program.
                    if has_call && operator == "(" {
                        call.words.push(Word::code(""));
                    }
                    pipeline.calls.extend(has_call.then(|| std::mem::take(&mut call)));
                    let when = match &**operator {
                        "|" => continue,
                        "\n" if !has_call => continue,
                        "&&" => When::Success,
                        "||" => When::Failure,
                        other => {
                            line.is_flat &= matches!(other, ";" | "\n");
                            When::Always
                        }
                    };
                    let ended = std::mem::replace(&mut pipeline, Pipeline { when, calls: Vec::new() });
                    line.pipelines.extend((!ended.calls.is_empty()).then_some(ended));
                }
            }
        }
        pipeline.calls.extend(Some(call).filter(|call| call.all_words().next().is_some()));
        line.pipelines.extend((!pipeline.calls.is_empty()).then_some(pipeline));
        Some(line)
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.pipelines.iter().flat_map(|pipeline| &pipeline.calls)
    }
}

impl When {
    /// Whether the pipeline runs, after one that `has_failed` or not.
    pub fn holds(self, has_failed: bool) -> bool {
        self != if has_failed { Self::Success } else { Self::Failure }
    }
}

impl Call {
    /// The program, or nothing if it only sets variables.
    pub fn name(&self) -> &str {
        self.words.first().map_or("", |word| &word.text)
    }

    pub fn texts(&self) -> Vec<&str> {
        self.words.iter().map(|word| &*word.text).collect()
    }

    /// That of its least known word.
    pub fn kind(&self) -> WordKind {
        self.all_words().map(|word| word.kind).max().unwrap_or(WordKind::Literal)
    }

    /// The folder of a plain `cd`.
    pub fn goes_to(&self) -> Option<&str> {
        match self.texts()[..] {
            ["cd", folder] if self.kind() == WordKind::Literal && !folder.starts_with('-') => Some(folder),
            _ => None,
        }
    }

    fn all_words(&self) -> impl Iterator<Item = &Word> {
        let redirected = self.redirects.iter().flat_map(|it| it.document.iter().chain([&it.target]));
        self.variables.iter().chain(&self.words).chain(redirected)
    }
}

/// As a shell would read it, with a line break at its end.
impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |call: &Call| {
            let words = call.variables.iter().chain(&call.words).map(|word| word.written.clone());
            let redirects = call.redirects.iter().map(|it| [&*it.operator, &it.target.written].concat());
            Vec::from_iter(words.chain(redirects)).join(" ")
        };
        writeln!(f, "{}", Vec::from_iter(self.calls.iter().map(written)).join(" | "))?;
        let mut redirects = self.calls.iter().flat_map(|call| &call.redirects);
        redirects.try_for_each(|it| {
            it.document.iter().try_for_each(|body| writeln!(f, "{}{}", body.written, it.target.text))
        })
    }
}

impl Word {
    pub fn read(written: &str) -> Self {
        /// How models quote a text of many lines.
        static QUOTED_TEXT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)^([\w-]+=)?"\$\(\s*cat\s*<<\s*(\w+|'\w+'|"\w+")[ \t]*\n(.*\n)(\w+)\s*\)"$"#)
                .expect("it is valid")
        });
        if let Some(found) = QUOTED_TEXT.captures(written)
            && found[2].trim_matches(['\'', '"']) == &found[4]
            && found[3].lines().all(|line| !line.starts_with(&found[4]))
        {
            let Self { text, kind, .. } = Self::document(&found[2], &found[3]);
            let text = [found.get(1).map_or("", |option| option.as_str()), text.trim_end_matches('\n')].concat();
            return Self { written: written.to_owned(), text, kind };
        }
        if written.contains("$(") && written.matches('(').count() > DEEPEST / 4 && !written.starts_with('\'') {
            return Self::code(written);
        }
        let mut word = Self { written: written.to_owned(), text: String::new(), kind: WordKind::Literal };
        match brush_parser::word::parse(written, &ParserOptions::default()) {
            Ok(pieces) => word.take_in(&pieces, false),
            Err(_) => return Self::code(written),
        }
        word
    }

    fn code(written: &str) -> Self {
        Self { written: written.to_owned(), text: written.to_owned(), kind: WordKind::Code }
    }

    /// The body of a here-document, which is expanded unless its `tag` is quoted.
    fn document(tag: &str, body: &str) -> Self {
        let is_literal = tag.contains(['\'', '"', '\\']) || !body.contains(['$', '`', '\\']);
        Self { kind: if is_literal { WordKind::Literal } else { WordKind::Code }, ..Self::code(body) }
    }

    fn take_in(&mut self, pieces: &[WordPieceWithSource], is_quoted: bool) {
        for WordPieceWithSource { piece, start_index, end_index } in pieces {
            let written = self.written.get(*start_index..*end_index).unwrap_or_default();
            let (text, kind) = match piece {
                WordPiece::DoubleQuotedSequence(inner) => {
                    self.take_in(inner, true);
                    continue;
                }
                WordPiece::Text(text) if !is_quoted && text.contains('{') && text.contains(',') => {
                    (&**text, WordKind::Variable)
                }
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => (&**text, WordKind::Literal),
                WordPiece::EscapeSequence(escaped) => {
                    (escaped.strip_prefix('\\').unwrap_or(escaped), WordKind::Literal)
                }
                // An index, as in `${a[…]}`, is evaluated.
                WordPiece::ParameterExpansion(ParameterExpr::Parameter { indirect: false, .. })
                    if !written.contains('[') || written == "${PIPESTATUS[0]}" =>
                {
                    (written, WordKind::Variable)
                }
                WordPiece::TildeExpansion(_) | WordPiece::AnsiCQuotedText(_) => (written, WordKind::Variable),
                _ => (written, WordKind::Code),
            };
            self.text.push_str(text);
            self.kind = self.kind.max(kind);
        }
    }
}

/// Whether `name` is the shell's own, and can stand for any program. A grant of it would be one of all.
pub fn is_shell_word(name: &str) -> bool {
    [RESERVED, BUILT_IN].iter().flat_map(|list| list.split(' ')).any(|word| word == name)
}

pub fn is_assignment(word: &str) -> bool {
    let is_name =
        |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    word.split_once('=').is_some_and(|(name, _)| is_name(name))
}

/// No less than how deeply its substitutions nest. A bracket in quotes may close none, so closing ones are not counted.
fn depth(text: &str) -> usize {
    ["$(", "${", "$["].iter().map(|opening| text.matches(opening).count()).sum()
}
