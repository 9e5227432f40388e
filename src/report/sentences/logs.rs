//! The sentences for the notes of [`crate::logs`].

use super::Describe;
use crate::logs::{CountedLogNote, ExportNote, Format, LogNote, MissingColumns, NullCause};

impl Describe for LogNote {
    fn describe(&self) -> String {
        let sentence = match self {
            Self::LinesAboveHeader => "lines above the header were skipped",
            Self::ZoneAssumed => "times that name no zone were taken as UTC",
            Self::ElapsedOffByAnHour => {
                "the elapsed time is an hour off the start and end times, as when clocks change"
            }
            Self::ClockChangeResolved => {
                "times in an hour that clocks skipped or repeated were resolved from the job's \
                 other times"
            }
            Self::ClockChangeAmbiguous => {
                "times in an hour that clocks skipped or repeated could mean two instants, and \
                 the earlier was taken"
            }
            Self::NoWait => "no wait is recorded, so the start was taken to be the submit time",
            Self::StartBeforeSubmit => {
                "a start time before its submit time was set to the submit time"
            }
            Self::EligibleMoved => "an eligible time outside the job's wait was moved into it",
            Self::EndBeforeSubmit => {
                "a job that never started ends before its submit time, so the end was set to \
                 the submit time"
            }
            Self::EndFromRunTime => {
                "the start and end do not fit the run time, so the end was moved"
            }
            Self::SuspensionInferred => {
                "the run time is shorter than the time from start to end, and the rest was \
                 taken as suspension"
            }
            Self::NoEnd => "a job in a final state has no end time, and was kept as live",
            Self::MaybeNeverStarted => {
                "cancelled jobs of zero length were taken to have run; NodeList or AllocTRES \
                 would show whether they did"
            }
            Self::StartAfterEnd => {
                "jobs that start after their end, as under sacct -T, were kept as pending; -T \
                 also truncates the times of other jobs"
            }
            Self::LimitInSeconds => "a time limit with no unit was taken as seconds",
            Self::MinutesAndSeconds => {
                "a duration of two parts, such as 1:30, was taken as minutes and seconds"
            }
            Self::OnSubmitHost => {
                "jobs of the scheduler and local universes, such as DAGMan, were skipped, since \
                 they hold no slot"
            }
            Self::ZeroDuration => {
                "jobs with a duration of 0 take no time, unless one of Uberun's policies \
                 predicts it from a profile"
            }
            Self::NoJobId => "rows have no job id",
            Self::Realigned => {
                "rows with the delimiter or a line break inside a field were realigned"
            }
            Self::StepWithoutJob => "steps that do not follow their job add nothing to its usage",
            Self::DeletionSkipped => {
                "deletions with no record of an end were skipped, since they are of whole arrays \
                 or of jobs that may have been running"
            }
            Self::NoTimes => {
                "jobs that failed before they started were skipped, since the log gives them no \
                 time at all"
            }
            Self::LsfMemoryUnit => "LSF's rusage[mem=] was taken as MB",
            Self::LsfMemoryScope => "LSF's rusage[mem=] was taken to be for each host",
            Self::ReportedError => "the reply lists errors, so jobs may be missing from it",
            Self::NotUtf8 => "bytes that are not UTF-8 became question marks",
            Self::NoLineEnd => {
                "the last line has no line end; if the log is still being written, read it \
                 again later"
            }
            Self::StepByItsValues => {
                "rows whose ids do not show that they are steps were taken as steps, going by \
                 their other values"
            }
            Self::TotalRowSkipped => "a row of totals was skipped",
            Self::StrayQuote => {
                "a quote that opens no quoted value was read as an ordinary character"
            }
            Self::DurationInUnitOfTimes => {
                "a duration with no unit was taken to be in the unit of the table's times"
            }
            Self::SizeInBytes => {
                "a size with no unit was taken as bytes, since it is too large for anything \
                 else"
            }
            Self::ExtraFieldsSkipped => "fields after those that the format defines were skipped",
            Self::RequestAsAllocation => {
                "the allocation of a job that ran is unknown, so its request was used"
            }
            Self::EarlierRunsPlaced => {
                "a job's earlier runs are known only by their total length, and were placed \
                 before its last run"
            }
            Self::StartTimeUnreadable => {
                "the start time in the header could not be read, so times count from 1970"
            }
            Self::YearAssumed => {
                "times that name no year were given the latest year that puts them in the past"
            }
            Self::RunawayJob => {
                "a job is still running long after its time limit, so its end was probably \
                 lost; it counts only up to that limit"
            }
            Self::LeftNull { field, cause } => {
                return format!("{field} {}, and was left null", null_cause(*cause));
            }
            Self::Text(sentence) => sentence,
        };
        sentence.to_owned()
    }
}

/// The words that follow the name of the field.
fn null_cause(cause: NullCause) -> &'static str {
    match cause {
        NullCause::Unreadable => "could not be read",
        NullCause::OutOfRange => "was negative or absurdly large",
        NullCause::Formula => "is a formula",
        NullCause::Truncated => "was cut short by its column (sacct -P cuts nothing)",
        NullCause::DelimiterInNeighbours => {
            "could not be told from its neighbours, which hold the delimiter"
        }
        NullCause::UnsupportedType => "is of a type that cannot be read",
        NullCause::NotScalar => "is a list or an object",
        NullCause::Placeholder => "holds no number",
        NullCause::NoUnit => "has no unit",
        NullCause::NotOfWholeJob => "is known only for a part of the job",
    }
}

impl Describe for CountedLogNote {
    fn describe(&self) -> String {
        let Self { note, count, first_line, first_value } = self;
        let place = match count {
            1 => format!("once, on line {first_line}"),
            _ => format!("{count} times, first on line {first_line}"),
        };
        let value = first_value.as_ref().map(|value| format!(": {value:?}")).unwrap_or_default();
        format!("{} ({place}{value})", note.describe())
    }
}

impl Describe for MissingColumns {
    fn describe(&self) -> String {
        let names: Vec<_> = self.columns.iter().map(|column| column.name()).collect();
        let missing = format!("the log gives no {}", names.join(", "));
        if self.format != Format::Sacct {
            return missing;
        }
        let fields = self.sacct_fields().join(", ");
        format!("{missing}; to have them, add {fields} to the fields of sacct")
    }
}

impl Describe for ExportNote {
    fn describe(&self) -> String {
        let (sentence, count) = match self {
            Self::NeverStartedOmitted { jobs } => (
                "jobs that never started were left out, since the format would show them as run",
                jobs,
            ),
            Self::LiveOmitted { jobs } => {
                ("jobs that had not ended were left out, since the format cannot hold them", jobs)
            }
            Self::IncompleteOmitted { jobs } => {
                ("jobs that lack the times or cores which the format needs were left out", jobs)
            }
            Self::CharactersReplaced { values } => {
                ("characters that the format cannot escape became underscores", values)
            }
            Self::GpusOmitted { jobs } => (
                "the format has no column for GPUs, so a replay or a bill made from this file would \
                 lack those of its jobs",
                jobs,
            ),
        };
        format!("{sentence} ({count})")
    }
}
