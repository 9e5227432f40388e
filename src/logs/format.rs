//! The formats that can be read.

use super::options::choices;
use crate::job::Column;

choices! {
    /// A kind of job log.
    Format {
        /// Slurm's `sacct`, delimited or in fixed width.
        Sacct = "sacct",
        /// Slurm's `sacct --json`, or a reply of slurmrestd.
        SlurmJson = "slurm-json",
        /// Slurm's `jobcomp/filetxt`.
        Jobcomp = "jobcomp",
        /// LSF's `lsb.acct`.
        Lsf = "lsf",
        /// The accounting log of PBS Pro, OpenPBS or Torque.
        Pbs = "pbs",
        /// Grid Engine's accounting file, with colons or as JSON lines.
        GridEngine = "gridengine",
        /// HTCondor's history.
        Htcondor = "htcondor",
        /// The output of Altair Accelerator's `vovsql_query`.
        Accelerator = "accelerator",
        /// The Standard Workload Format.
        Swf = "swf",
        /// Batsim's jobs CSV.
        Batsim = "batsim",
        /// Uberun's history.
        Uberun = "uberun",
        /// Uberun's trace of jobs to simulate.
        UberunTrace = "uberun-trace",
        /// The job CSV of the HPC Cost Simulator.
        HcsCsv = "hcs-csv",
        /// Any other delimited table of jobs.
        Csv = "csv",
        /// An array of JSON objects, one a job.
        Json = "json",
        /// One JSON object a line, one a job.
        Jsonl = "jsonl",
    }
}

/// The command that dumps everything that the job table can hold. Free text comes last.
pub(super) const SACCT_COMMAND: &str = "TZ=UTC sacct --allusers --duplicates --parsable2 \
    --noconvert -S 2024-01-01 -E now -o JobID,Cluster,User,Group,Account,Partition,QOS,State,\
    ExitCode,Submit,Eligible,Start,End,Elapsed,Suspended,Timelimit,Priority,NCPUS,NNodes,ReqCPUS,\
    ReqNodes,ReqTRES,AllocTRES,NodeList,Reservation,Constraints,TotalCPU,MaxRSS,JobName";

/// Columns whose lack limits an answer, with their names in sacct.
const USEFUL: &[(Column, &str)] = &[
    (Column::SubmitTime, "Submit"),
    (Column::EligibleTime, "Eligible"),
    (Column::Cores, "NCPUS"),
    (Column::Nodes, "NNodes"),
    (Column::Mem, "AllocTRES"),
    (Column::Gpus, "AllocTRES"),
    (Column::TimeLimit, "Timelimit"),
    (Column::State, "State"),
    (Column::UserName, "User"),
    (Column::Account, "Account"),
    (Column::Queue, "Partition"),
    (Column::NodeList, "NodeList"),
    (Column::CpuUsed, "TotalCPU"),
    (Column::MemUsed, "MaxRSS"),
];

impl Format {
    /// Which useful columns are among `missing`, those null throughout a log, and how to get them.
    pub fn advice(self, missing: &[Column]) -> Option<String> {
        let lacking = || USEFUL.iter().filter(|(column, _)| missing.contains(column));
        let names: Vec<_> = lacking().map(|(column, _)| column.name()).collect();
        if names.is_empty() {
            return None;
        }
        let remedy = match self {
            Self::Sacct => {
                let mut fields: Vec<_> = lacking().map(|(_, field)| *field).collect();
                fields.dedup();
                format!(" This dump has them ({}): {SACCT_COMMAND}", fields.join(", "))
            }
            Self::Csv | Self::Json | Self::Jsonl => {
                format!(" If the table has one under another name, say so: --map {}=NAME", names[0])
            }
            _ => String::new(),
        };
        Some(format!("The log gives no {}.{remedy}", names.join(", ")))
    }
}
