//! Finds the secrets among variables, and tells a key from a value that ordinary text could hold too.

use percent_encoding::percent_decode_str;

/// A shorter value turns up in other text by chance, however random it is.
const SHORTEST_KEY: usize = 8;
const SHORTEST_PLAIN: usize = 4;
const LONGEST_WORD: usize = 14;
/// As in a date. More digits beside words are the random part of a key.
const LONGEST_NUMBER: usize = 8;
const MOST_CONSONANTS: usize = 4;

/// These make a name secret as one of its words.
const WORDS: [&str; 7] = ["key", "pass", "pwd", "pat", "dsn", "auth", "webhook"];
/// These do so also at the end of a word, as in `PGPASSWORD`.
const ENDINGS: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "sshpass",
    "secret",
    "token",
    "credential",
    "credentials",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
];
/// The system's own variables that have such a word.
const HARMLESS_NAMES: [&str; 2] = ["PWD", "SSH_AUTH_SOCK"];
const SWITCHES: [&str; 4] = ["true", "false", "none", "null"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Text that holds it can only have it from the secret.
    Key,
    /// Short, or made of words and digits, such as `postgres`.
    Plain,
}

/// The secrets in one variable: its value if its name says so, and the password of an address in it.
pub fn secrets_in(name: &str, value: &str) -> Vec<(String, Kind)> {
    let value = value.trim();
    let is_named = words_of(name).any(|word| WORDS.contains(&word.as_str())) || names_a_credential(name);
    let whole = Some(value).filter(|value| is_named && !HARMLESS_NAMES.contains(&name) && !is_path(value));
    let passwords = password_of_address(value).into_iter();
    let passwords = passwords.flat_map(|it| [it.to_owned(), percent_decode_str(it).decode_utf8_lossy().into_owned()]);
    let is_webhook = |value: &str| value.contains("://") && words_of(name).any(|word| word == "webhook");
    let with_kind = |value: String| {
        if is_webhook(&value) { Some((value, Kind::Key)) } else { kind_of(&value).map(|kind| (value, kind)) }
    };
    whole.map(str::to_owned).into_iter().chain(passwords).filter_map(with_kind).collect()
}

/// Whether `name` is that of a password, a token or the like. A bare `key` is too often something else.
pub fn names_a_credential(name: &str) -> bool {
    let words: Vec<String> = words_of(name).collect();
    let has_ending = |word: &String| ENDINGS.iter().any(|ending| word.ends_with(ending));
    words.iter().chain([&words.concat()]).any(has_ending)
}

fn words_of(name: &str) -> impl Iterator<Item = String> {
    name.split(['_', '-', '.']).map(str::to_ascii_lowercase)
}

fn password_of_address(value: &str) -> Option<&str> {
    let (login, _) = value.split_once("://")?.1.split(['?', ' ']).next()?.rsplit_once('@')?;
    login.split_once(':').filter(|(user, _)| !user.contains('/')).map(|(_, password)| password)
}

/// Where a key is kept is no secret. A key in Base64 may start with a slash too, but not with the name of a folder.
fn is_path(value: &str) -> bool {
    let first_folder = value.strip_prefix('/').and_then(|rest| rest.split_once('/')).map(|(first, _)| first);
    ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || value.get(1..3) == Some(":\\")
        || first_folder.is_some_and(|folder| folder.len() > 2 && is_word(folder)) && !value.contains(['+', '='])
}

fn kind_of(value: &str) -> Option<Kind> {
    if value.len() < SHORTEST_PLAIN || SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch)) {
        return None;
    }
    // A host's name is public, so only what follows it can make an address a key.
    let own_part = value.split_once("://").map_or(value, |(_, rest)| rest.split_once('/').unwrap_or_default().1);
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let is_plain = is_number || own_part.split(['_', '-', '.', ' ', '/', ':', ',']).all(is_word_and_number);
    Some(if is_plain || value.len() < SHORTEST_KEY { Kind::Plain } else { Kind::Key })
}

/// Such as `postgres`, `admin123`, `4o` or `createdAt`.
fn is_word_and_number(piece: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let letters =
        if piece.starts_with(is_digit) { piece.trim_start_matches(is_digit) } else { piece.trim_end_matches(is_digit) };
    let humps = letters.as_bytes().chunk_by(|_, next| !next.is_ascii_uppercase());
    let humps: Vec<&str> = humps.filter_map(|hump| str::from_utf8(hump).ok()).collect();
    let is_camel_case = humps.iter().all(|hump| hump.len() > 1 && is_word(hump))
        && humps.iter().filter(|hump| hump.len() == 2).count() <= 1;
    piece.len() - letters.len() <= LONGEST_NUMBER && (is_word(letters) || is_camel_case)
}

/// Short, in one letter case but for its first letter, and possible to say.
fn is_word(word: &str) -> bool {
    let has_one_case = !word.contains(char::is_lowercase) || !word.chars().skip(1).any(char::is_uppercase);
    let is_vowel = |c: char| !c.is_ascii() || "aeiouy".contains(c.to_ascii_lowercase());
    word.chars().count() <= LONGEST_WORD
        && word.chars().all(char::is_alphabetic)
        && has_one_case
        && word.split(is_vowel).all(|consonants| consonants.len() <= MOST_CONSONANTS)
}
