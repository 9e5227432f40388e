//! What was skipped, assumed, repaired or left null on the way from a log to its rows.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Counts of everything in a log that did not simply become a row or a reject.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tally {
    /// Job steps, which are folded into their jobs.
    pub steps: u64,
    /// Records of something other than a job's end, such as a PBS queue event.
    pub not_jobs: u64,
    pub(super) noted: BTreeMap<Note, Sighting>,
    /// Values left null, by field and by what was wrong with them.
    #[serde(serialize_with = "write_pairs", deserialize_with = "read_pairs")]
    pub(super) nulled: Nulled,
}

type Nulled = BTreeMap<(String, Cow<'static, str>), Sighting>;

/// JSON has only text for keys.
fn write_pairs<S: Serializer>(nulled: &Nulled, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(nulled)
}

fn read_pairs<'a, D: Deserializer<'a>>(from: D) -> Result<Nulled, D::Error> {
    Vec::deserialize(from).map(Nulled::from_iter)
}

/// How often something happened, and where first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub count: u64,
    pub line: u64,
    pub value: String,
}

macro_rules! notes {
    ($($name:ident: $sentence:literal,)+) => {
        /// Something that was assumed or repaired.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub(super) enum Note { $($name,)+ }

        impl Note {
            pub(super) const ALL: &[Self] = &[$(Self::$name,)+];

            fn sentence(self) -> &'static str {
                match self { $(Self::$name => $sentence,)+ }
            }
        }
    };
}

notes! {
    Title: "Lines above the header were skipped",
    ZoneAssumed: "Times that name no zone were taken as UTC; --timezone names another",
    HourOff: "The elapsed time is an hour off the start and end, as when clocks change; --timezone mends that",
    ClockChangeSettled: "Times in an hour that clocks skipped or repeated were settled by the job's other times",
    ClockChangeOpen: "Times in an hour that clocks skipped or repeated fit both readings, and the earlier was taken",
    NoWait: "No wait is recorded, so the start was taken to be the submit time",
    StartBeforeSubmit: "A start before its submit time was moved up to it",
    EligibleMoved: "An eligible time outside the job's wait was moved into it",
    EndBeforeSubmit: "A job that never started ends before its submit time, so the end was moved up to it",
    EndFromRunTime: "The run time is longer than the start and end allow, so the end was moved",
    SuspensionInferred: "The run time is shorter than from start to end, and the rest was taken as suspension",
    NoEnd: "A job in a final state has no end time, and was kept as live",
    MaybeNeverStarted: "Cancelled jobs of no length were taken to have run; NodeList or AllocTRES would tell",
    AfterWindow: "Jobs that start after their end, as under sacct -T, were kept as pending; -T also cuts the times of others",
    LimitInSeconds: "A time limit with no unit was taken as seconds; --map time_limit=NAME:min names another",
    MinutesAndSeconds: "A duration of two parts, such as 1:30, was taken as minutes and seconds",
    OnSubmitHost: "Jobs of the scheduler and local universes, such as DAGMan, were passed over, since they hold no slot",
    NoDuration: "Jobs with a duration of 0 take no time, unless one of Uberun's policies predicts it from --profile",
    NoJobId: "Rows have no job id",
    Realigned: "Rows with the delimiter or a line break inside a field were realigned",
    StrayStep: "Steps that do not follow their job add nothing to its usage",
    Deleted: "Deletions were passed over; a job deleted while queued leaves no other record of its end",
    NoTimes: "Jobs that failed before they started were passed over, since the log gives them no time at all",
    LsfMemoryUnit: "LSF's rusage[mem=] was taken as MB; --lsf-memory-unit names another unit",
    LsfMemoryScope: "LSF's rusage[mem=] was taken as for each host; --lsf-memory-scope names another scope",
    ReportedError: "The reply lists errors, so jobs may be missing from it",
    NotUtf8: "Bytes that are not UTF-8 became question marks",
    NoLineEnd: "The last line has no line end; if the log is still being written, read it again later",
}

impl Sighting {
    fn merge(&mut self, other: &Self) {
        let count = self.count + other.count;
        if self.count == 0 || (other.line, &other.value) < (self.line, &self.value) {
            self.clone_from(other);
        }
        self.count = count;
    }
}

impl Tally {
    /// Adds another tally. The order of merging makes no difference.
    pub fn merge(&mut self, other: &Self) {
        self.steps += other.steps;
        self.not_jobs += other.not_jobs;
        for (note, sighting) in &other.noted {
            self.noted.entry(*note).or_default().merge(sighting);
        }
        for (key, sighting) in &other.nulled {
            self.nulled.entry(key.clone()).or_default().merge(sighting);
        }
    }

    /// How often each thing was assumed, repaired or left null, by a sentence that names no place.
    pub(crate) fn counts(&self) -> BTreeMap<String, u64> {
        let noted = self.noted.iter().map(|(note, seen)| (note.sentence().to_owned(), seen.count));
        let nulled = self.nulled.iter().map(|((field, problem), seen)| {
            (format!("{field} {problem}, and was left null"), seen.count)
        });
        noted.chain(nulled).collect()
    }

    /// One sentence for each thing that was assumed, repaired or left null, with its count.
    pub fn notes(&self) -> Vec<String> {
        let place = |Sighting { count, line, .. }: &Sighting| match count {
            1 => format!("once, on line {line}"),
            _ => format!("{count} times, first on line {line}"),
        };
        let noted =
            self.noted.iter().map(|(note, seen)| format!("{} ({}).", note.sentence(), place(seen)));
        let nulled = self.nulled.iter().map(|((field, problem), seen)| {
            format!("{field} {problem}, and was left null ({}: {:?}).", place(seen), seen.value)
        });
        noted.chain(nulled).collect()
    }
}
