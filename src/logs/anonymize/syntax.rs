//! Finds the names in values that have a syntax, replaces each with `rename`, and keeps the rest.
//!
//! Lists are split exactly as the simulator splits them, so that the result replays the same.

use crate::job::HostList;

/// The kinds of dependency, and the states that Slurm prints beside them.
const DEPENDENCY_WORDS: [&str; 10] = [
    "after",
    "afterany",
    "afterburstbuffer",
    "aftercorr",
    "afternotok",
    "afterok",
    "expand",
    "singleton",
    "unfulfilled",
    "failed",
];

/// `a,b`.
pub(super) fn list(text: &str, rename: impl Fn(&str) -> String) -> String {
    text.split(',').map(|item| rename(item.trim())).collect::<Vec<_>>().join(",")
}

/// `a:2,b`, where `separator` is the `:`.
pub(super) fn amounts(text: &str, separator: char, rename: impl Fn(&str) -> String) -> String {
    let is_amount = |text: &str| text.trim().parse().is_ok_and(|amount: f64| amount >= 0.0);
    list(text, |item| match item.rsplit_once(separator).filter(|(_, amount)| is_amount(amount)) {
        Some((name, amount)) => format!("{}{separator}{amount}", rename(name.trim())),
        None => rename(item),
    })
}

/// `n[01-04],g1`. Text that is not a host list is replaced as one name.
pub(super) fn host_list(text: &str, rename: impl Fn(&str) -> String) -> String {
    match text.parse::<HostList>() {
        Ok(hosts) => HostList::compact(hosts.iter().map(|host| rename(&host))),
        Err(_) => rename(text),
    }
}

/// `skylake&(ib|opa)`, or `[gpu*2&big*1]`.
pub(super) fn features(text: &str, rename: impl Fn(&str) -> String) -> String {
    const ENDS: [char; 6] = ['&', ',', '|', ')', ']', '*'];
    let mut renamed = String::new();
    for piece in text.split_inclusive(ENDS) {
        let (term, end) = piece.split_at(piece.strip_suffix(ENDS).unwrap_or(piece).len());
        let word = term.trim_start_matches(|it: char| it.is_whitespace() || "([!".contains(it));
        let (opening, word) = (&term[..term.len() - word.len()], word.trim_end());
        let is_count = renamed.ends_with('*') && word.bytes().all(|byte| byte.is_ascii_digit());
        renamed.extend([opening, &if is_count { word.to_owned() } else { rename(word) }, end]);
    }
    renamed
}

/// The server in PBS's `123.server` and `123@server`, and in HTCondor's `server#123.0#1700000000`.
pub(super) fn job_id(id: &str, rename: impl Fn(&str) -> String) -> String {
    let has_letters = |text: &str| text.contains(char::is_alphabetic);
    if let Some((server, numbers)) = id.split_once('#').filter(|(server, _)| has_letters(server)) {
        return format!("{}#{numbers}", rename(server));
    }
    let mut marks = id.match_indices(['.', '@']).map(|(at, _)| id.split_at(at + 1));
    let numbered = id.starts_with(|letter: char| letter.is_ascii_digit());
    // A server may be given by its address, which has dots and no letters.
    let is_server = |rest: &str| has_letters(rest) || rest.matches('.').count() >= 3;
    match marks.find(|(_, rest)| numbered && is_server(rest)) {
        Some((number, server)) => format!("{number}{}", rename(server)),
        None => id.to_owned(),
    }
}

/// `afterok:7:8(unfulfilled),singleton`. A word that is neither Slurm's nor an id is a job's name.
pub(super) fn dependency(
    text: &str,
    rename_id: impl Fn(&str) -> String,
    rename_job: impl Fn(&str) -> String,
) -> String {
    const ENDS: [char; 5] = [',', '?', ':', '(', ')'];
    let is_id = |word: &str| {
        let number = word.split(['.', '@']).next().unwrap_or(word);
        number.starts_with(|it: char| it.is_ascii_digit()) && !number.contains(char::is_alphabetic)
    };
    let rename = |piece: &str| {
        let (word, end) = piece.split_at(piece.strip_suffix(ENDS).unwrap_or(piece).len());
        match word {
            _ if DEPENDENCY_WORDS.contains(&word) => piece.to_owned(),
            _ if is_id(word) => rename_id(word) + end,
            _ => rename_job(word) + end,
        }
    };
    text.split_inclusive(ENDS).map(rename).collect()
}
