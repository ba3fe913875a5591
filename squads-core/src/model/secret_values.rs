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
const WORDS: [&str; 8] = ["key", "pass", "dbpass", "pw", "pwd", "pat", "dsn", "webhook"];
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
/// A name that ends with one of these tells something about a secret, as `PASSWORD_HASH_ALGO` does.
const DESCRIBING: &str = "algo algorithm hasher encoding type format scheme method mode url uri endpoint host domain \
    region user username email name header prefix date expiry ttl length size version file path dir";
/// Before `key`, these make it one that anybody may see.
const OPEN_KEYS: [&str; 6] = ["public", "publishable", "cache", "sort", "partition", "idempotency"];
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

/// The secrets in one variable: its value if its name says so, and the passwords of an address in it.
pub fn secrets_in(name: &str, value: &str) -> Vec<(String, Kind)> {
    let value = value.trim();
    let is_webhook = |value: &str| value.contains("://") && words_of(name).any(|word| word == "webhook");
    let whole = Some(value).filter(|value| is_webhook(value) || is_secret_name(name) && !is_path(value));
    let headers = Some(value).filter(|_| words_of(name).last().is_some_and(|word| word == "headers"));
    let passwords = password_of_address(value).into_iter().chain(passwords_in_pairs(value));
    let passwords = passwords.chain(headers.into_iter().flat_map(keys_in_headers));
    let passwords = passwords.flat_map(|it| [it.to_owned(), percent_decode_str(it).decode_utf8_lossy().into_owned()]);
    let with_kind = |value: String| {
        if is_webhook(&value) { Some((value, Kind::Key)) } else { kind_of(&value).map(|kind| (value, kind)) }
    };
    whole.map(str::to_owned).into_iter().chain(passwords).filter_map(with_kind).collect()
}

/// What looks like a key in a value that a program is given: all of it, what follows `Bearer`, or parts of an address.
pub fn given_keys<'a>(name: &'a str, value: &'a str) -> Vec<&'a str> {
    let value = value.trim();
    let has_scheme = |scheme: &str| ["bearer", "basic", "token"].contains(&&*scheme.to_lowercase());
    let credentials = value.split_once(' ').filter(|(scheme, _)| has_scheme(scheme));
    let credentials = credentials.map(|(_, key)| ("authorization", key.trim()));
    let address = ["https://", "http://"].iter().find_map(|scheme| value.strip_prefix(scheme));
    let parts = address.into_iter().flat_map(|address| address.split(['/', '?', '&', '#', '%']).skip(1));
    let named = parts.map(|part| part.trim_end_matches('=')).map(|part| part.split_once('=').unwrap_or(("", part)));
    // A long name in lower case, such as `modelcontextprotocol`, is no key.
    let random = named.filter(|(_, part)| part.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()));
    let all = [(name, value)].into_iter().chain(credentials).chain(random);
    all.filter(|(name, value)| looks_like_a_key(name, value)).map(|(_, value)| value).collect()
}

/// Whether `value` is long and random, and `name` does not say that it is something else.
fn looks_like_a_key(name: &str, value: &str) -> bool {
    let (value, last) = (value.trim(), words_of(name).last().unwrap_or_default());
    let is_token = value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.+/=~".contains(&byte));
    let is_described = DESCRIBING.split_whitespace().chain(["id", "ids"]).any(|word| word == last);
    let has_random_part =
        value.split(['_', '-', '.', '/']).any(|piece| piece.len() >= 12 && !is_word_and_number(piece));
    (last == "authorization" || has_random_part && is_token && !is_described && !is_path(value))
        && kind_of(value) == Some(Kind::Key)
}

fn is_secret_name(name: &str) -> bool {
    let words: Vec<String> = words_of(name).collect();
    let last = words.last().map_or("", String::as_str);
    let is_open = matches!(&words[..], [.., kind, key] if key == "key" && OPEN_KEYS.contains(&kind.as_str()));
    (words.iter().any(|word| WORDS.contains(&word.as_str())) || last == "auth" || names_a_credential(name))
        && !(is_open || HARMLESS_NAMES.contains(&name) || DESCRIBING.split_whitespace().any(|word| word == last))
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

/// As in `Authorization: Bearer a`, with one header on each line.
fn keys_in_headers(value: &str) -> impl Iterator<Item = &str> {
    let is_secret = |name: &str| is_secret_name(name) || name.to_lowercase().ends_with("authorization");
    let headers = value.lines().filter_map(|line| line.split_once(':'));
    headers.filter(move |(name, _)| is_secret(name.trim())).filter_map(|(_, value)| value.split_whitespace().last())
}

/// As in `?user=a&password=b` and `Server=db;Password=b;`.
fn passwords_in_pairs(value: &str) -> impl Iterator<Item = &str> {
    let is_secret = |name: &str| is_secret_name(name) || matches!(&*name.to_lowercase(), "accountkey" | "sig");
    let pairs = value.split([';', '&', '?', ' ']).filter_map(|pair| pair.split_once('='));
    pairs.filter(move |(name, _)| is_secret(name) || name.eq_ignore_ascii_case("pwd")).map(|(_, password)| password)
}

/// As in `postgres://user:password@host`, and Go's `user:password@tcp(host)`.
fn password_of_address(value: &str) -> Option<&str> {
    let address = value.split_once("://").map(|(_, rest)| rest).or(value.contains("@tcp(").then_some(value))?;
    let (login, _) = address.split(['?', ' ']).next()?.rsplit_once('@')?;
    login.split_once(':').filter(|(user, _)| !user.contains('/')).map(|(_, password)| password)
}

/// Where a key is kept is no secret. A key in Base64 may start with a slash too, but not with the name of a folder.
fn is_path(value: &str) -> bool {
    let first_folder = value.strip_prefix('/').and_then(|rest| rest.split_once('/')).map(|(first, _)| first);
    ["~/", "./", "../"].iter().any(|start| value.starts_with(start))
        || value.contains('/')
            && !value.contains(':')
            && value.rsplit_once('.').is_some_and(|(_, it)| it.len() <= 4 && is_word(it))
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
    // Google's and Apple's passwords for apps are four groups of four random letters.
    let is_for_an_app = value.len() == 19 && value.split([' ', '-']).all(|group| group.len() == 4);
    let is_made_of_words = own_part.split(['_', '-', '.', ' ', '/', ':', ',', '@']).all(is_word_and_number);
    let is_plain = is_number || is_made_of_words && !is_for_an_app;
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
