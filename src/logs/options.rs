//! What the user may say of a log that the log does not say of itself.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{ColumnMap, Format, OptionError};

/// Defines an enum of plain choices, with the names by which a flag selects them.
macro_rules! choices {
    ($(#[$doc:meta])+ $name:ident { $($(#[$about:meta])+ $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$about])+ $variant,)+
        }

        impl $name {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            /// The name by which a flag selects it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::logs::OptionError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|choice| choice.name().eq_ignore_ascii_case(text));
                found.copied().ok_or_else(|| {
                    Self::Err::new(text, format!("one of {}", [$($text,)+].join(", ")))
                })
            }
        }
    };
}
pub(super) use choices;

/// How to read a log. The default works everything out from the content.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogOptions {
    /// The format, where the content does not show it.
    pub format: Option<Format>,
    /// The columns of a sacct dump or CSV that has no header. A header wins over them.
    pub fields: Option<Vec<String>>,
    /// The zone of times that name none. Without it they are taken as UTC, and a note says so.
    #[serde(serialize_with = "write_zone", deserialize_with = "read_zone")]
    pub timezone: Option<TimeZone>,
    /// The cluster of rows that name none.
    pub cluster_name: Option<String>,
    /// What separates the fields of a sacct dump or CSV.
    pub delimiter: Option<Delimiter>,
    /// Which columns of a table hold what, and in which units.
    pub map: Option<ColumnMap>,
    /// How to read `01/02/2024`, where no other date near the top of the log settles it.
    pub date_order: Option<DateOrder>,
    /// How to read `1,234`, where no other number near the top of the table settles it.
    pub decimal_mark: Option<DecimalMark>,
    /// The unit of a bare number in LSF's `rusage[mem=]`. MB unless given.
    pub lsf_memory_unit: Option<MemoryUnit>,
    /// What LSF's `rusage[mem=]` is reserved for. Each host unless given.
    pub lsf_memory_scope: Option<MemoryScope>,
}

impl LogOptions {
    /// The flag and value of every option that is set. Equal descriptions read a log alike.
    pub fn describe(&self) -> BTreeMap<String, String> {
        fn shown(value: &Option<impl ToString>) -> Option<String> {
            value.as_ref().map(ToString::to_string)
        }
        let zone = self.timezone.as_ref().map(|zone| {
            let name = DateTimePrinter::new().time_zone_to_string(zone);
            name.unwrap_or_else(|_| "unnamed".to_owned())
        });
        [
            ("log-format", shown(&self.format)),
            ("fields", self.fields.as_ref().map(|fields| fields.join(","))),
            ("timezone", zone),
            ("cluster-name", self.cluster_name.clone()),
            ("delimiter", shown(&self.delimiter)),
            ("map", shown(&self.map)),
            ("date-order", shown(&self.date_order)),
            ("decimal-mark", shown(&self.decimal_mark)),
            ("lsf-memory-unit", shown(&self.lsf_memory_unit)),
            ("lsf-memory-scope", shown(&self.lsf_memory_scope)),
        ]
        .into_iter()
        .filter_map(|(flag, value)| Some((flag.to_owned(), value?)))
        .collect()
    }
}

fn write_zone<S: Serializer>(zone: &Option<TimeZone>, to: S) -> Result<S::Ok, S::Error> {
    let name = zone.as_ref().map(|zone| DateTimePrinter::new().time_zone_to_string(zone));
    name.transpose().map_err(ser::Error::custom)?.serialize(to)
}

fn read_zone<'a, D: Deserializer<'a>>(from: D) -> Result<Option<TimeZone>, D::Error> {
    let zone = Option::<String>::deserialize(from)?
        .map(|name| DateTimeParser::new().parse_time_zone(&name));
    zone.transpose().map_err(de::Error::custom)
}

/// The text between two fields. `tab` and `\t` spell a tab.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delimiter(pub(super) String);

impl FromStr for Delimiter {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "tab" | r"\t" => Ok(Self("\t".to_owned())),
            _ if text.is_empty() || text.contains(['\n', '\r', '"']) => {
                Err(OptionError::new(text, "some characters other than line ends and quotes"))
            }
            _ => Ok(Self(text.to_owned())),
        }
    }
}

impl fmt::Display for Delimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.0 == "\t" { "tab" } else { &self.0 })
    }
}

choices! {
    /// Which comes first in a date that ends with its year.
    DateOrder {
        /// `31/01/2024`.
        DayFirst = "dmy",
        /// `01/31/2024`.
        MonthFirst = "mdy",
    }
}

choices! {
    /// What comes before the fraction of a number.
    DecimalMark {
        /// `1,234.5`.
        Point = "point",
        /// `1.234,5`.
        Comma = "comma",
    }
}

choices! {
    /// The site's `LSF_UNIT_FOR_LIMITS`.
    MemoryUnit {
        /// 1024 bytes.
        Kb = "kb",
        /// 1024 KB.
        Mb = "mb",
        /// 1024 MB.
        Gb = "gb",
        /// 1024 GB.
        Tb = "tb",
    }
}

choices! {
    /// What an amount of memory is reserved for.
    MemoryScope {
        /// The whole job.
        Job = "job",
        /// Each of its hosts.
        Host = "host",
        /// Each of its slots, as under `RESOURCE_RESERVE_PER_TASK=Y`.
        Slot = "slot",
    }
}
