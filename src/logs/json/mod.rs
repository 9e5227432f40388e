//! JSON logs: finding the objects that are jobs, without ever holding a whole document.

mod pattern;
mod value;
mod walk;

use serde::Deserialize;

pub(super) use self::pattern::Pattern;
pub(super) use self::value::{Loose, members, object};
use self::walk::{Nest, Walk};
use super::decoder::{Boundary, Context, Reader};
use super::detect::{Claim, Found, Head};
use super::rows::{Fault, Rows};
use super::split::{self, is_aside, trim};
use super::tally::Note;
use super::{Format, gridengine, htcondor, philly, slurm, table};

/// The objects from whose keys a format is known.
const SAMPLE_OBJECTS: usize = 200;

/// A format whose jobs are JSON objects.
pub(super) trait Objects: Send + Sync + 'static {
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>, rows: &mut Rows<'_>);
}

struct Json<O> {
    /// `None` for one object a line, where a broken line costs only itself.
    nest: Option<Nest>,
    objects: O,
}

/// A list of objects at the top of a log, which may be its jobs.
pub(super) struct Candidate {
    /// The keys of its first objects.
    pub keys: Vec<String>,
    nest: Option<Nest>,
    body: usize,
}

impl Candidate {
    pub(super) fn has(&self, key: &str) -> bool {
        self.keys.iter().any(|known| known.eq_ignore_ascii_case(key))
    }

    /// The format of a plain table that is laid out like this.
    pub(super) fn table_format(&self) -> Format {
        if self.nest.is_some() { Format::Json } else { Format::Jsonl }
    }

    pub(super) fn found(&self, format: Format, objects: impl Objects) -> Found {
        Found { body: self.body, ..Found::new(format, Json { nest: self.nest.clone(), objects }) }
    }

    fn new<'a>(nest: Option<Nest>, body: usize, objects: impl Iterator<Item = &'a str>) -> Self {
        let mut keys: Vec<String> = Vec::new();
        for object in objects.take(SAMPLE_OBJECTS) {
            // An object that the head cuts short still shows its first keys.
            let _ = members(object, |key, _| {
                if keys.len() < 1000 && !keys.iter().any(|known| *known == key) {
                    keys.push(key.into_owned());
                }
            });
        }
        Self { keys, nest, body }
    }
}

pub(super) fn claim(head: &Head<'_>) -> Claim {
    let first =
        split::lines(head.text).map(trim).find(|line| !is_aside(line) && !line.starts_with("//"));
    let Some(first) = first.filter(|line| line.starts_with(['{', '['])) else { return Ok(None) };
    let body = split::range_in(head.text, first).start;
    let text = &head.text[body..];
    let within = |nest: Nest| {
        let objects =
            Walk::new(text.as_bytes(), &nest, true).with_unfinished().map(|range| &text[range]);
        Candidate::new(Some(nest.clone()), body, objects)
    };
    let mut candidates = Vec::new();
    if first.starts_with('[') {
        candidates.push(within(Nest::Array));
    } else {
        let lines = head.mostly(|line| trim(line).starts_with('{') && trim(line).ends_with('}'));
        let top =
            if lines { Candidate::new(None, body, head.sample()) } else { within(Nest::Bare) };
        let others = top.keys.iter().map(String::as_str).filter(|&key| key != "jobs").take(20);
        let keys = ["jobs"].into_iter().chain(others);
        let inner: Vec<_> = keys.map(|key| within(Nest::Member(key.to_owned()))).collect();
        let reply = top.has("jobs")
            && (top.has("meta") || top.has("errors"))
            && text.to_lowercase().contains("slurm");
        if reply && inner[0].keys.is_empty() && head.allows(Format::SlurmJson) {
            return Ok(Some(inner[0].found(Format::SlurmJson, slurm::SlurmJson)));
        }
        candidates.push(top);
        candidates.extend(inner);
    }
    let formats = [
        slurm::claim_objects,
        gridengine::claim_objects,
        htcondor::claim_objects,
        philly::claim_objects,
        table::claim_objects,
    ];
    let claims =
        candidates.iter().flat_map(|objects| formats.iter().map(move |claim| claim(head, objects)));
    match claims.flatten().next() {
        None => candidates
            .iter()
            .try_for_each(|objects| table::check_objects(head, objects))
            .map(|()| None),
        found => Ok(found),
    }
}

impl<O: Objects> Reader for Json<O> {
    fn read(&self, text: &str, context: Context, rows: &mut Rows<'_>) {
        let Some(nest) = &self.nest else {
            return self.objects.read(split::lines(text).filter(|line| !is_aside(line)), rows);
        };
        let mut walk = Walk::new(text.as_bytes(), nest, context.first);
        self.objects.read(walk.by_ref().map(|range| &text[range]), rows);
        for at in walk.errors {
            rows.begin(&text[at..at]);
            rows.note(Note::ReportedError);
        }
    }

    fn boundary(&self, bytes: &[u8], context: Context) -> Boundary {
        let Some(nest) = &self.nest else { return Ok(split::last_line_end(bytes)) };
        let mut walk = Walk::new(bytes, nest, context.first);
        let end = walk.by_ref().last().map(|range| range.end);
        walk.finish(context.last).map(|()| end)
    }

    fn is_line_oriented(&self) -> bool {
        self.nest.is_none()
    }
}

/// Parses one record.
pub(super) fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(not_a_job)
}

#[cold]
fn not_a_job(error: serde_json::Error) -> Fault {
    Fault::new(format!("not a job in JSON: {error} of the record"))
}
