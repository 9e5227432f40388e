//! The formats that can be written, and which columns each of them holds.

use serde::{Deserialize, Serialize};

use crate::job::Column;
use crate::logs::option_error::{OptionError, unknown_variant};

/// A format that can be written.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[strum(parse_err_ty = OptionError, parse_err_fn = unknown_variant::<Self>)]
#[non_exhaustive]
pub enum TextFormat {
    /// What `sacct --parsable2` prints, with a header and in UTC.
    Sacct,
    /// The Standard Workload Format. It holds no live jobs, and numbers in place of names.
    Swf,
    /// The job CSV of the HPC Cost Simulator. It holds only jobs that ran.
    HcsCsv,
    /// Every column of the job table, as CSV.
    Csv,
    /// Every column of the job table, as one JSON object a line.
    Jsonl,
}

impl TextFormat {
    /// Whether the writer of this format reads `column`.
    ///
    /// CSV and JSON Lines write every column. The other formats have fixed fields, and the match
    /// has no wildcard, so that a new column of the job table does not compile until someone has
    /// decided which of them should write it.
    pub(crate) fn uses(self, column: Column) -> bool {
        use Column::*;
        use TextFormat::{Csv, HcsCsv, Jsonl, Sacct, Swf};
        let formats: &[Self] = match column {
            Phase | JobId | Queue | SubmitTime | StartTime | EndTime | Cores | Mem | Gpus => {
                &[Sacct, Swf, HcsCsv]
            }
            Name | UserName | GroupName | State | TimeLimit | ReqCores | CpuUsed | MemUsed => {
                &[Sacct, Swf]
            }
            Account | ExitCode | EligibleTime | Suspended | Nodes => &[Sacct, HcsCsv],
            Cluster | Qos | AsOfTime | GpuType | NodeList | PendingReason | Billing | Energy
            | GpuUsed => &[Sacct],
            Licenses | ResourceRequest | RuInblock | RuMajflt | RuMaxrss | RuMinflt | RuMsgrcv
            | RuMsgsnd | RuNswap | RuOublock | RuStime | RuUtime => &[HcsCsv],
            ArrivalTime | ArrayIndex | Priority | Exclusive | ReqNodes | Features | Reservation
            | Resources | ArrayTasks | ArrayLimit | Dependency | BeginTime => &[],
        };
        matches!(self, Csv | Jsonl) || formats.contains(&self)
    }
}
