//! The flags that answer the notes, rejects and errors of [`jobcast::logs`].

use jobcast::job::words::shell_word;
use jobcast::logs::{
    Ambiguity, AmbiguousValue, CountedLogNote, ExportNote, Format, LogError, LogNote,
    MissingColumns, NullCause, RejectCause, RejectReason,
};

use super::Hint;

/// The flag that reads the log's `field` as `column`, in `unit`.
fn map_flag(column: &str, field: &str, unit: &str) -> String {
    format!("--map {}", shell_word(&format!("{column}={field}:{unit}")))
}

impl Hint for LogNote {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::ZoneAssumed => "--timezone names another zone",
            Self::ElapsedOffByAnHour => "--timezone names the zone of the log, which corrects that",
            Self::LimitInSeconds => "--map time_limit=NAME:min names another unit",
            Self::ZeroDuration => "--profile names the profiles",
            Self::LsfMemoryUnit => "--lsf-memory-unit names another unit",
            Self::LsfMemoryScope => "--lsf-memory-scope names another scope",
            Self::LeftNull { field, cause: NullCause::NoUnit } => {
                let name = field.to_lowercase();
                let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
                let (column, unit) = match () {
                    () if has(&["energy"]) => ("energy_j", "kwh"),
                    () if has(&["gpu"]) => ("gpu_used_pct", "pct"),
                    () if has(&["used", "maxrss", "max_rss"]) => ("mem_used", "mb"),
                    () => ("mem", "mb"),
                };
                return Some(format!("give the unit, as in {}", map_flag(column, field, unit)));
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

impl Hint for CountedLogNote {
    fn hint(&self) -> Option<String> {
        self.note.hint()
    }
}

impl Hint for MissingColumns {
    fn hint(&self) -> Option<String> {
        let column = self.columns.first()?.name();
        matches!(self.format, Format::Csv | Format::Json | Format::Jsonl).then(|| {
            format!("if the table has one under another name, say so: --map {column}=NAME")
        })
    }
}

impl Hint for ExportNote {
    fn hint(&self) -> Option<String> {
        None
    }
}

impl Hint for AmbiguousValue {
    fn hint(&self) -> Option<String> {
        Some(match self.ambiguity {
            Ambiguity::DateOrder => "say which with --date-order dmy or mdy".to_owned(),
            Ambiguity::DecimalMark | Ambiguity::DecimalPoint => {
                "say which is the decimal mark with --decimal-mark comma or point".to_owned()
            }
            Ambiguity::DurationUnit => {
                let is_wait = self.field.to_lowercase().contains("wait");
                let column = if is_wait { "wait_time" } else { "run_time" };
                format!("give the unit, as in {} or :s", map_flag(column, &self.field, "ms"))
            }
            Ambiguity::SecondsOrDays => format!(
                "say which for each time, as in {} or :serial",
                map_flag("submit_time", &self.field, "s")
            ),
            _ => return None,
        })
    }
}

impl Hint for RejectReason {
    fn hint(&self) -> Option<String> {
        match &self.cause {
            RejectCause::Ambiguous(value) => value.hint(),
            _ => None,
        }
    }
}

impl Hint for LogError {
    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::UnknownFormat { .. } => "for a table of jobs, name its columns with --map",
            Self::UnknownTable { .. } => "if its rows are jobs, name the columns with --map",
            Self::NoTimes { format, .. } if *format != Format::Sacct => {
                "name the columns, as in --map submit_time=NAME,start_time=NAME,end_time=NAME"
            }
            Self::NoHeader => "give the list that followed sacct's -o with --fields",
            Self::FieldCount { .. } => "--fields must be the list that followed sacct's -o",
            Self::UnknownMappedColumn { .. } => "name one of those in --map",
            Self::Ambiguous { value, .. } => return value.hint(),
            _ => return None,
        };
        Some(hint.to_owned())
    }
}
