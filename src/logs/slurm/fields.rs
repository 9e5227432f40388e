//! The columns that sacct can print: which are read, and what each may look like.

use crate::job::instant::{parse_iso, readings};
use crate::job::number::parse_real;
use crate::logs::rows::is_missing;
use crate::logs::split::normalize;

macro_rules! fields {
    ($($name:ident $shape:ident,)+) => {
        /// A column that is read, by sacct's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(clippy::upper_case_acronyms)]
        pub(super) enum Field { $($name,)+ }

        impl Field {
            pub(super) const ALL: &[Self] = &[$(Self::$name,)+];

            pub(super) fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)+ }
            }

            fn shape(self) -> Shape {
                match self { $(Self::$name => Shape::$shape,)+ }
            }
        }
    };
}

fields! {
    JobID Id, JobIDRaw Id, JobName Free, Cluster Word, User Word, UID Number, Group Word, GID Number,
    Account Word, Partition Partitions, QOS Word, State State, ExitCode Number,
    Submit Time, Eligible Time, Start Time, End Time,
    Elapsed Number, ElapsedRaw Number, Suspended Number, Timelimit Number, TimelimitRaw Number,
    Priority Number, NCPUS Number, AllocCPUS Number, NNodes Number, AllocNodes Number,
    ReqCPUS Number, ReqNodes Number, ReqMem Number, ReqTRES Tres, AllocTRES Tres,
    ReqGRES Gres, AllocGRES Gres, NodeList Hosts, Constraints Free, Reservation Word,
    Licenses Word, TotalCPU Number, UserCPU Number, SystemCPU Number, MaxRSS Number,
}

/// What the values of a column look like, by which a row with too many fields is realigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Whatever a user typed.
    Free,
    /// The same, and often of several lines.
    Prose,
    /// Anything that does not hold the delimiter.
    Any,
    Word,
    Id,
    State,
    Time,
    /// A count, size, duration or exit code.
    Number,
    Tres,
    Gres,
    Hosts,
    Flags,
    Partitions,
}

/// The field that a header names, if it is one that is read, and the shape of its values.
///
/// A name that is `cut` to the width of its column may be the start of a longer one.
pub(super) fn column(name: &str, cut: bool) -> (Option<Field>, Shape) {
    let name = normalize(name);
    let all = || Field::ALL.iter().copied();
    let exact = all().find(|field| field.name().eq_ignore_ascii_case(&name));
    let mut longer =
        all().filter(|field| cut && name.len() > 3 && normalize(field.name()).starts_with(&name));
    if let Some(field) = exact.or_else(|| longer.next().filter(|_| longer.next().is_none())) {
        return (Some(field), field.shape());
    }
    let shape = match name.as_str() {
        "submitline" | "comment" | "admincomment" | "systemcomment" | "extra" => Shape::Prose,
        "workdir" | "container" | "stdin" | "stdout" | "stderr" | "wckey" => Shape::Free,
        "flags" => Shape::Flags,
        "cputime" | "cputimeraw" | "derivedexitcode" | "associd" | "dbindex" | "ntasks"
        | "avecpu" | "averss" | "maxvmsize" => Shape::Number,
        name if name.starts_with("tresusage") => Shape::Tres,
        _ => Shape::Any,
    };
    (None, shape)
}

impl Shape {
    pub(super) fn is_free(self) -> bool {
        matches!(self, Self::Free | Self::Prose)
    }

    /// Whether a value of this shape may begin with, or be, `text`.
    pub(super) fn fits(self, text: &str) -> bool {
        let digit_first = text.starts_with(|c: char| c.is_ascii_digit());
        match self {
            Self::Id => digit_first && !text.contains([' ', ':']),
            _ if text.is_empty() => true,
            Self::Free | Self::Prose => true,
            Self::Any => !text.contains('\n'),
            Self::Word | Self::Partitions => !text.contains([' ', '\n']),
            Self::State => text.bytes().take(2).all(|byte| byte.is_ascii_uppercase()),
            Self::Time => {
                is_missing(text)
                    || is_date(text)
                    || parse_real(text).is_some_and(|epoch| epoch > 1e8)
            }
            Self::Number => {
                (digit_first && !text.contains([' ', '\n', '=']) && parse_iso(text).is_none())
                    || is_word_for_no_number(text)
            }
            Self::Tres => text.contains('='),
            Self::Gres => !text.contains([' ', '=', '\n']),
            Self::Hosts => text == "None assigned" || !text.contains([' ', '=', '\n']),
            Self::Flags => text.starts_with(|c: char| c.is_ascii_uppercase()),
        }
    }

    /// Whether the delimiter between `last` and `next` may be part of a value of this shape.
    pub(super) fn spans(self, last: &str, next: &str, comma: bool) -> bool {
        let is_flag = |text: &str| ["Sched", "Start"].iter().any(|start| text.starts_with(start));
        match self {
            // A time between delimiters belongs to another row, not to a name.
            Self::Free | Self::Prose => parse_iso(next).is_none(),
            _ if !comma || last.is_empty() || next.is_empty() => false,
            Self::Id => !last.ends_with(']') && next.starts_with(|c: char| c.is_ascii_digit()),
            Self::Tres | Self::Partitions => self.fits(next),
            Self::Hosts => self.fits(next) && !is_flag(next),
            Self::Flags => is_flag(next),
            _ => false,
        }
    }
}

pub(super) fn is_date(text: &str) -> bool {
    parse_iso(text).is_some() || {
        let read = readings(text);
        read.day_first.or(read.month_first).is_some()
    }
}

pub(super) fn is_word_for_no_number(text: &str) -> bool {
    matches!(text, "UNLIMITED" | "Partition_Limit" | "INVALID") || is_missing(text)
}
