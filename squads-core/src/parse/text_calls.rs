//! Recognises a call of a tool that a model wrote as text, and that its server passed on as an answer.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fences::{Fence, fences};

/// A longer text before a call in a code fence makes that an example.
const LONGEST_LEAD_IN: usize = 400;
/// Each is read to its end, so a text of nothing but braces would take quadratic time.
const MOST_OBJECTS: usize = 50;
/// The keys of a call in JSON.
const NAME_KEYS: [&str; 6] = ["name", "tool", "tool_name", "function", "action", "recipient_name"];
const ARGUMENT_KEYS: [&str; 7] = ["arguments", "parameters", "args", "input", "action_input", "tool_input", "params"];

/// What starts a call in the chat templates of open models, and in what hosted models have learned to write.
static OPENER: LazyLock<Regex> = LazyLock::new(|| {
    let marks = [
        r"<\|?(?:[a-z]+:)?tool_?calls?(?:_section_begin|_begin|_start)?\|?>",
        r"<tool_use>|<(?:[a-z]+:)?function_calls?>|<function=|<(?:[a-z]+:)?invoke name=|<start_function_call>",
        r"<\|python_(?:tag|start)\|>|<\|START_ACTION\|>|\[TOOL_(?:CALLS|REQUEST)\]|functools\[",
        r"<｜tool▁calls?▁begin｜>|<｜DSML｜|(?:<\|channel\|>)?commentary to=|\bto=functions\.",
    ];
    Regex::new(&format!(r#"(?im)(?:^|[^`"'])({})"#, marks.join("|"))).expect("it is valid")
});

/// A whole line or more that is one call and nothing else, with the tool's name as the group that matched.
static BARE_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"(?:\[|print\()?(?:default_api\.|functions\.)?(\w+)\(\s*(?:\w+\s*=|[{\x22])(?s:.*)\)\]?",
        r"Action:\s*(\w+)\s*\n\s*Action Input:(?s:.*)",
        r"<(\w+)>\s*<\w+>(?s:.*)</\w+>",
    ];
    Regex::new(&format!(r"(?m)^[ \t]*(?:{})\s*\z", forms.join("|"))).expect("it is valid")
});

/// Whether `answer` is, or holds, a call. One with no template's own mark counts only if it is of one of the `tools`.
pub fn is_call_as_text(answer: &str, tools: &[&str]) -> bool {
    let names_a_tool = |text: &str| tools.iter().any(|tool| text.contains(tool));
    // Most answers have neither, and then no pattern is compiled.
    if !names_a_tool(answer) && !["<", "[T", "to=", "functools["].iter().any(|start| answer.contains(start)) {
        return false;
    }
    let code: Vec<_> = fences(answer).collect();
    let is_marked = OPENER.captures_iter(answer).filter_map(|found| found.get(1)).any(|mark| {
        let starts_a_line = answer[..mark.start()].trim_end_matches(' ').chars().next_back().is_none_or(|c| c == '\n');
        let follows = &answer[mark.start()..answer.floor_char_boundary(mark.end() + 200)];
        let fence = code.partition_point(|fence| fence.range.end <= mark.start());
        code.get(fence).is_none_or(|fence| mark.start() < fence.range.start) && (starts_a_line || names_a_tool(follows))
    });
    let said = super::markers::for_others(answer);
    let last_fence = fences(&said).last().filter(|fence| fence.range.end == said.len());
    let ending = match &last_fence {
        Some(fence) if is_example(fence) => "",
        Some(fence) => said[fence.range.start + fence.opener.len()..].trim_end().trim_end_matches(['`', '~']).trim(),
        None => &said[fences(&said).last().map_or(0, |fence| fence.range.end)..],
    };
    let is_bare_call =
        |call: regex::Captures<'_>| call.iter().skip(1).flatten().any(|name| tools.contains(&name.as_str()));
    let examples: Vec<_> = fences(&said).filter(is_example).map(|fence| fence.range).collect();
    let objects = said.match_indices('{').map(|(at, _)| at).filter(|at| !examples.iter().any(|it| it.contains(at)));
    let is_json_call = |at: usize| {
        let object = serde_json::Deserializer::from_str(&said[at..]).into_iter::<Value>().next().and_then(Result::ok);
        !said[..at].ends_with('`') && object.is_some_and(|object| is_call(&object, tools))
    };
    is_marked
        || names_a_tool(&said) && objects.take(MOST_OBJECTS).any(is_json_call)
        || names_a_tool(ending)
            && (BARE_CALL.captures(ending).is_some_and(is_bare_call) || last_fence.is_some() && OPENER.is_match(ending))
}

/// Whether a fence shows how a tool is called, by where it stands or by its language.
fn is_example(fence: &Fence<'_>) -> bool {
    let language = fence.opener.trim().trim_start_matches(['`', '~']).trim();
    fence.range.start > LONGEST_LEAD_IN || !(matches!(language, "" | "json" | "xml") || language.starts_with("tool"))
}

fn is_call(object: &Value, tools: &[&str]) -> bool {
    let names_a_tool =
        |key: &&str| object[key].as_str().is_some_and(|it| tools.contains(&it.trim_start_matches("functions.")));
    // With a description, it is the tool's definition.
    NAME_KEYS.iter().any(names_a_tool)
        && ARGUMENT_KEYS.iter().any(|key| !object[key].is_null())
        && object["description"].is_null()
}
