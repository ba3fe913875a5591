//! The thin context of a task: a file with headings, or a `/goal` text with labels.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::front_matter;
use super::markdown::{Line, label, lines, section};

/// The labels that we know, with commas between them. Those in `INLINE` may also stand in the middle of a line.
const AT_LINE_START: [(Topic, &str); 3] = [
    (Topic::Goal, "goal,objective,目标,目標,任务目标"),
    (Topic::Verify, "verification,checks"),
    (Topic::Other, "decisions,rejected options,notes,决策,決策,决定,已否决的方案,否决的方案,备注,備註"),
];
const INLINE: [(Topic, &str); 2] = [
    (Topic::Verify, "verify,verify with,verify command,verify commands,验证,验证命令,验证方式,检查命令,驗證,驗證命令"),
    (
        Topic::Other,
        "acceptance,acceptance criteria,exit condition,exit conditions,done when,constraints,\
         退出条件,完成条件,完成标准,验收,验收标准,约束,约束条件,退出條件,完成條件,驗收標準",
    ),
];

/// A label in the middle of a line, as in `/goal Fix the login. Verify: cargo test` or `/goal 修复登录。验证：cargo test`.
static INLINE_LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let labels = INLINE.map(|(_, labels)| labels.replace(',', "|")).join("|");
    let before = r"([^\s*-])(?:[;,]?[^\S\n]+|[；，][^\S\n]*)|([。！？])";
    Regex::new(&format!("(?i)(?:{before})((?:{labels})[:：])")).expect("it is valid")
});

/// What a loop needs from the text. Agents get all of the text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskContext {
    /// The whole file.
    pub text: String,
    /// What to achieve.
    pub goal: String,
    /// Shell lines.
    pub verify: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Topic {
    Goal,
    Verify,
    Other,
}

impl TaskContext {
    /// Text before the first heading or label is the goal, unless a later part is.
    pub fn parse(text: &str) -> Self {
        let text = match text.trim_start().strip_prefix("/goal") {
            Some(rest) => INLINE_LABEL.replace_all(rest.trim_start_matches([':', '：']).trim_start(), "$1$2\n$3"),
            None => front_matter::body(text),
        };
        let (mut topic, mut opening, mut goal, mut verify) = (None, Vec::new(), Vec::new(), Vec::new());
        for mut line in lines(&text, 1) {
            if let Some((started, rest)) = start_of_topic(&line) {
                (topic, line) = (Some(started), line.with_text(rest));
            } else if let Some((level, title)) = line.heading() {
                topic = topic.or((level > 1).then_some(Topic::Other)).map(|_| Topic::Other);
                line.text = title;
            }
            match topic {
                None => opening.push(line.text),
                Some(Topic::Goal) => goal.push(line.text),
                Some(Topic::Verify) => verify.push(line),
                Some(Topic::Other) => {}
            }
        }
        let goal = if goal.is_empty() { opening } else { goal }.join("\n").trim().to_owned();
        Self { goal, verify: commands(&verify), text: text.trim().to_owned() }
    }
}

/// A heading or a label that we know, and what follows it on its line.
fn start_of_topic<'a>(line: &Line<'a>) -> Option<(Topic, &'a str)> {
    let text = line.prose()?;
    let (name, rest) = text.split_once([':', '：']).or(line.heading().map(|(_, title)| (title, "")))?;
    let name = label(name);
    let (topic, _) = INLINE.iter().chain(&AT_LINE_START).find(|(_, labels)| labels.split(',').any(|it| it == name))?;
    Some((*topic, rest.trim_start_matches('*').trim()))
}

/// What is set as code, or else the entries of a list, or else each line.
fn commands(lines: &[Line]) -> Vec<String> {
    let (mut commands, mut bare) = (Vec::<String>::new(), Vec::new());
    for line in lines {
        let text = line.text.trim();
        let spans: Vec<_> = code_spans(text).collect();
        match (line.prose(), line.item()) {
            (None, _) if text.is_empty() || ["#", "```", "~~~"].iter().any(|mark| text.starts_with(mark)) => {}
            (None, _) => match commands.last_mut().filter(|last| last.ends_with('\\')) {
                Some(last) => last.extend(["\n", text]),
                None => commands.push(text.trim_start_matches("$ ").to_owned()),
            },
            // After a command comes a remark, which may set a name as code.
            (_, Some(item)) if item.text.starts_with('`') => commands.extend(spans.into_iter().take(1)),
            _ if !spans.is_empty() => commands.extend(spans),
            (_, Some(item)) => commands.push(without_full_stop(item.text)),
            _ if text.ends_with([':', '：']) || text == "---" => {}
            _ => bare.push(without_full_stop(text)),
        }
    }
    commands.retain(|command| !command.trim().is_empty());
    bare.retain(|command| !command.is_empty());
    if commands.is_empty() { bare } else { commands }
}

fn code_spans(line: &str) -> impl Iterator<Item = String> {
    Parser::new(line).filter_map(|event| if let Event::Code(code) = event { Some(code.into_string()) } else { None })
}

/// A command that ends a sentence. The dots of `pytest .` and `go test ./...` are its own.
fn without_full_stop(text: &str) -> String {
    let sentence = text.strip_suffix('.').filter(|rest| rest.ends_with(char::is_alphanumeric));
    sentence.unwrap_or(text).trim_end_matches(['。', '；', '，']).to_owned()
}

/// Adds to the list under `## Decisions` the ones that it lacks.
pub fn add_decisions(text: &mut String, decisions: &[String]) {
    let entries = decisions.iter().map(|decision| format!("- {}\n", decision.trim().replace('\n', " ")));
    if !text.ends_with('\n') {
        text.push('\n');
    }
    let entries: String = entries.filter(|entry| !text.contains(entry)).collect();
    let all = lines(text, 1);
    let last = section(&all, "decisions").iter().rfind(|line| !line.text.trim().is_empty());
    match last.map(|line| line.span_in(text).end) {
        _ if entries.is_empty() => {}
        Some(end) => text.insert_str(end, &entries),
        None => *text += &format!("\n## Decisions\n\n{entries}"),
    }
}
