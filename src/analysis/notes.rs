//! What a query assumed, and what it left out.

use serde::{Deserialize, Serialize};

use crate::job::Micros;

/// Something that the reader of a query's rows should know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AnalysisNote {
    /// The scope has no window, so the window of the replay that made the store was used.
    ReplayWindow,
    /// The store has no rows.
    NoJobs,
    /// The query needs columns that are null in every row.
    MissingColumns {
        /// Their names, in the order of the job table.
        columns: Vec<String>,
    },
    /// The log lacks most jobs of its first days, as a dump of the jobs that ended in some period does.
    SparseStart {
        /// The time from which it has all jobs, and from which the machine is measured.
        complete_from: Micros,
    },
    /// The machine's size is not known, so its peak use stands in for it.
    CapacityFromPeakUse,
    /// There are several clusters, and one size was used for each of them.
    SameCapacityForEachCluster {
        /// That size.
        cores: f64,
    },
    /// The capacity table has no size for a cluster.
    NoCapacityRow {
        /// Its name, unless the log names no cluster.
        cluster: Option<String>,
    },
    /// The organisation has no value for some jobs. They are in the totals, under a null.
    NotInOrganization {
        /// Its column `department`, or else its first.
        column: String,
        /// How many such jobs there are.
        jobs: u64,
        /// The accounts, users or groups that have the most of them.
        examples: Vec<String>,
    },
    /// No row of the rates gives some jobs a price.
    NotInRates {
        /// How many such jobs there are.
        jobs: u64,
        /// The commonest of their values in the columns that rates are matched on.
        examples: Vec<String>,
    },
    /// Energy that the scheduler did not measure is estimated.
    EnergyEstimated {
        /// Whether the log has any job's measured energy.
        any_measured: bool,
        /// The parameters that were left at their defaults, with those.
        defaults: Vec<(String, f64)>,
    },
    /// The series of carbon intensity begins after the period does, or ends well before it.
    CarbonSeriesTooShort,
    /// The log begins after the period that is compared with does.
    EarlierPeriodNotCovered,
    /// The log ends before the period that is set beside an earlier one does.
    PeriodIncomplete,
    /// A CSV file is not UTF-8, and looks like what Excel saves in western Europe and the Americas.
    ReadAsWindows1252 {
        /// The file's name.
        file: String,
    },
    /// The query needs the cluster's nodes, which are not known.
    NoCluster,
    /// A comparison dropped a sequence, because its runs differ in their number of jobs.
    JobCountsDiffer {
        /// The sequence that was dropped.
        sequence: String,
        /// The first policy whose run differs from the baseline.
        policy: String,
        /// The jobs that ran in the baseline.
        base_jobs: i64,
        /// The jobs that ran under `policy`.
        other_jobs: i64,
    },
    /// A comparison dropped a sequence, because a job ran so briefly that it must have crashed.
    RunTooShort {
        /// The sequence that was dropped.
        sequence: String,
        /// The shortest run time, in seconds.
        run_s: f64,
    },
    /// Some jobs ran in only one of two compared runs, and count in no figure.
    UnpairedJobs {
        /// The name of the baseline.
        sequence: String,
        /// The name of the other run.
        policy: String,
        /// How many such jobs there are, in both runs together.
        jobs: i64,
    },
}
