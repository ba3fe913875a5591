//! Whether work that is on record was asked for in the same words. If not, its result would answer another question.

use std::collections::BTreeMap;

use serde_json::Value;

/// The options that change what a model is shown. The others, such as `model` and `budget`, may differ.
const OPTIONS: [&str; 4] = ["memory", "attachments", "layers", "workdir"];
const FLOW: &str = "kind of run";

/// A hash of each choice, by its name.
pub type Digests = BTreeMap<String, String>;

/// What is not given, and the parameters that are `passed_over`, have none.
pub fn digests(flow: &str, options: &Value, parameters: &Value, passed_over: &[&str]) -> Digests {
    let named = match parameters.as_object() {
        Some(named) => Vec::from_iter(named.iter().map(|(name, it)| (name.as_str(), it))),
        None => vec![("parameters", parameters)],
    };
    let flow = Value::from(flow);
    let all = named.into_iter().chain(OPTIONS.map(|name| (name, &options[name]))).chain([(FLOW, &flow)]);
    let digest = |value: &Value| blake3::hash(essence(value).to_string().as_bytes()).to_hex()[..16].to_owned();
    all.filter(|(name, it)| !it.is_null() && !passed_over.contains(name))
        .map(|(name, it)| (name.to_owned(), digest(it)))
        .collect()
}

/// The name of a choice that differs.
pub fn difference<'a>(first: &'a Digests, second: &'a Digests) -> Option<&'a str> {
    let mut names = [FLOW].into_iter().chain(first.keys().chain(second.keys()).map(String::as_str));
    names.find(|name| first.get(*name) != second.get(*name))
}

/// `value` with its keys in order, since a database may give a history back with them in any.
fn essence(value: &Value) -> Value {
    let mut value = value.clone();
    value.sort_all_objects();
    value
}
