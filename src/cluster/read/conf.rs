//! The lines of a `slurm.conf`, and of the files that it includes, as entries.

use super::Includes;
use super::entry::{Entry, after, is_any};
use super::roster::quoted;
use crate::cluster::{Place, Result};

/// How deep includes may nest, and how many there may be. Both end a file that includes itself.
const MAX_DEPTH: usize = 16;
const MAX_FILES: usize = 10_000;

/// Each list begins with the key that opens such a line.
const LINES: [&str; 4] =
    [NODE_KEYS, PARTITION_KEYS, "NodeSet Nodes Feature", "DownNodes State Reason"];
const NODE_KEYS: &str = "NodeName NodeHostname NodeAddr BcastAddr Boards CoreSpecCount \
    CoresPerSocket CpuBind CPUs CpuSpecList Feature Features Gres MemSpecLimit Parameters Port \
    Procs RealMemory Reason RestrictedCoresPerGPU Sockets SocketsPerBoard State ThreadsPerCore \
    TmpDisk Topology TRESWeights Weight";
const PARTITION_KEYS: &str = "PartitionName AllocNodes AllowAccounts AllowGroups AllowQos \
    Alternate CpuBind Default DefaultTime DefCpuPerGPU DefMemPerCPU DefMemPerGPU DefMemPerNode \
    DenyAccounts DenyQos DisableRootJobs Exclusive ExclusiveTopo ExclusiveUser GraceTime Hidden \
    LLN MaxCPUsPerNode MaxCPUsPerSocket MaxMemPerCPU MaxMemPerNode MaxNodes MaxTime MinNodes Nodes \
    OverSubscribe OverTimeLimit PowerDownOnIdle PreemptMode Priority PriorityJobFactor \
    PriorityTier QOS ReqResv ResumeTimeout RootOnly SelectTypeParameters Shared State \
    SuspendTime SuspendTimeout Topology TRESBillingWeights";

pub(super) fn entries(file: &Place, text: &str, includes: &mut Includes<'_>) -> Result<Vec<Entry>> {
    let mut reader = Reader { includes, entries: Vec::new(), files: 0 };
    reader.read(file, text, 0)?;
    Ok(reader.entries)
}

struct Reader<'a, 'b> {
    includes: &'a mut Includes<'b>,
    entries: Vec<Entry>,
    files: usize,
}

impl Reader<'_, '_> {
    fn read(&mut self, file: &Place, text: &str, depth: usize) -> Result<()> {
        let mut lines = text.lines().enumerate();
        while let Some((index, first)) = lines.next() {
            let (place, mut line) = (file.at(index + 1), uncommented(first));
            while line.ends_with('\\') {
                line.pop();
                line += &lines.next().map(|(_, next)| uncommented(next)).unwrap_or_default();
            }
            let line = line.trim();
            match after(line, "include").filter(|path| path.starts_with(char::is_whitespace)) {
                Some(path) => self.include(&place, path.trim().trim_matches('"'), depth)?,
                None if line.is_empty() => {}
                None => {
                    let pairs = pairs(line)
                        .and_then(spelt_right)
                        .map_err(|problem| place.error(problem))?;
                    self.entries.push(Entry { place, pairs });
                }
            }
        }
        Ok(())
    }

    fn include(&mut self, place: &Place, path: &str, depth: usize) -> Result<()> {
        let failed = |why: &str| place.error(format!("cannot include {path}: {why}"));
        self.files += 1;
        if depth == MAX_DEPTH || self.files > MAX_FILES {
            return Err(failed("the files include each other without end"));
        }
        let named = || self.entries.iter().rev().find_map(|entry| entry.get(&["ClusterName"]));
        let path = match path.contains("%c").then(named) {
            Some(Some(cluster)) => path.replace("%c", &cluster.to_lowercase()),
            Some(None) => return Err(failed("%c needs a ClusterName before it")),
            None => path.to_owned(),
        };
        let from = place.file.as_deref().unwrap_or_default();
        for (name, text) in (self.includes)(from, &path).map_err(|why| failed(&why))? {
            self.read(&Place { file: Some(name.into()), line: None }, &text, depth + 1)?;
        }
        Ok(())
    }
}

/// A line up to its comment, and without the space at its end. `\#` is a plain `#`.
fn uncommented(line: &str) -> String {
    let mut marks = line.match_indices('#').map(|(at, _)| at);
    let end = marks.find(|&at| !line[..at].ends_with('\\')).unwrap_or(line.len());
    line[..end].trim_end().replace("\\#", "#")
}

/// Space may surround the `=`, and a value with spaces is in double quotes.
fn pairs(mut rest: &str) -> std::result::Result<Vec<(String, String)>, String> {
    let is_key = |key: &str| {
        !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '.')
    };
    let mut pairs = Vec::new();
    while !rest.is_empty() {
        let (key, after) = rest
            .split_once('=')
            .filter(|(key, _)| is_key(key.trim_end()))
            .ok_or_else(|| format!("expected Key=value, and found {}", quoted(rest)))?;
        let spaced = after.trim_start();
        let (value, after) = match spaced.strip_prefix('"') {
            Some(inside) => inside.split_once('"').ok_or("a quotation mark is not closed")?,
            None => match spaced.split_once(char::is_whitespace).unwrap_or((spaced, "")) {
                // In `Nodes= State=UP`, the next word is another pair.
                (word, _) if spaced.len() < after.len() && opens_pair(word) => ("", spaced),
                value_and_rest => value_and_rest,
            },
        };
        pairs.push((key.trim_end().to_owned(), value.to_owned()));
        rest = after.trim_start();
    }
    Ok(pairs)
}

/// Refuses a misspelling that would lose nodes or their settings. The keys of other lines are many
/// and change with every release, so they are not checked.
fn spelt_right(pairs: Vec<(String, String)>) -> std::result::Result<Vec<(String, String)>, String> {
    let keys = || pairs.iter().map(|(key, _)| key.as_str());
    let first = keys().next().unwrap_or_default();
    let known = LINES.map(|list| list.split(' ').collect::<Vec<_>>());
    let stray = match known.iter().find(|known| is_any(first, &known[..1])) {
        Some(known) => keys().find(|key| !is_any(key, known)),
        None => {
            keys().find(|key| is_any(key, &["CPUs", "Sockets", "RealMemory", "Gres", "MaxTime"]))
        }
    };
    match stray {
        Some(key) => Err(format!("{key} is no key of a line that begins with {first}")),
        None => Ok(pairs),
    }
}

/// Slurm's keys are capitalised, and the options inside a value such as `bf_window=60` are not.
fn opens_pair(word: &str) -> bool {
    word.contains('=') && word.starts_with(|c: char| c.is_ascii_uppercase())
}
