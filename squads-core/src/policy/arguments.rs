//! Reads a program's options from its arguments.

/// Whether an option is given by one of its letters, alone or among others, or by any start of its long name.
pub fn has_flag(arguments: &[&str], letters: &str, long: &str) -> bool {
    arguments.iter().any(|argument| match argument.strip_prefix('-') {
        Some("-") | None => false,
        Some(rest) if rest.starts_with('-') => argument.split('=').next().is_some_and(|name| long.starts_with(name)),
        Some(given) => given.contains(|letter| letters.contains(letter)),
    })
}

pub fn without_pager<'a>(arguments: &'a [&'a str]) -> &'a [&'a str] {
    &arguments[arguments.iter().take_while(|argument| matches!(**argument, "--no-pager" | "-P")).count()..]
}
