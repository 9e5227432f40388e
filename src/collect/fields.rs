//! The fields that are asked of each release of Slurm, which refuses one that it lacks.

use std::fmt;

/// The year and the month that a release of Slurm is named after.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SlurmRelease(u32, u32);

/// Fields in the order of their columns, each group with the first release that has it.
pub(super) type FieldList = [(SlurmRelease, &'static str)];

const ALL: SlurmRelease = SlurmRelease::OLDEST;

/// Each field of free text has one of a known shape on either side, by which a row is realigned if
/// that text has a line break.
pub(super) const JOB_FIELDS: &FieldList = &[
    (ALL, "JobID,Cluster,User,Group,Account,Partition,QOS,State,ExitCode,Eligible,Start,End"),
    (ALL, "Elapsed,Suspended,Timelimit,Priority,NCPUS,NNodes,ReqCPUS,ReqNodes,ReqTRES,AllocTRES"),
    (ALL, "NodeList,Reservation"),
    (SlurmRelease(19, 5), "Reason"),
    (SlurmRelease(23, 2), "Licenses"),
    (SlurmRelease(26, 5), "Exclusive"),
    (ALL, "NTasks,MaxRSS"),
    (SlurmRelease(18, 8), "TRESUsageInTot"),
    (ALL, "ConsumedEnergyRaw"),
    (SlurmRelease(19, 5), "Constraints"),
    (ALL, "TotalCPU,JobName,Submit"),
    (SlurmRelease(21, 8), "SubmitLine"),
];

/// The limits that a replay does not follow are here too, so that it can say that they are set.
pub(super) const QOS_FIELDS: &FieldList = &[
    (ALL, "Name,Priority,GraceTime,Preempt,PreemptMode,Flags,UsageThres,UsageFactor"),
    (ALL, "GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall"),
    (ALL, "MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxWall,MinTRES"),
    (ALL, "MaxTRESPerUser,MaxJobsPerUser,MaxSubmitJobsPerUser,MaxTRESRunMinsPerUser"),
    (ALL, "MaxTRESPerAcct,MaxJobsPerAcct,MaxSubmitJobsPerAcct,MaxTRESRunMinsPerAcct"),
    (SlurmRelease(18, 8), "GrpJobsAccrue,MaxJobsAccruePU,MaxJobsAccruePA,MinPrioThreshold"),
    (SlurmRelease(19, 5), "PreemptExemptTime"),
    (SlurmRelease(21, 8), "LimitFactor"),
];

pub(super) const ASSOCIATION_FIELDS: &FieldList = &[
    (ALL, "Cluster,Account,User,Partition,ParentName,Share,DefaultQOS"),
    (ALL, "GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall"),
    (ALL, "MaxTRES,MaxTRESPerNode,MaxTRESMins,MaxJobs,MaxSubmit,MaxWall"),
    (SlurmRelease(18, 8), "GrpJobsAccrue,MaxJobsAccrue"),
    (SlurmRelease(19, 5), "Priority"),
];

/// These two have the same first columns, and no free text.
pub(super) const EVENT_FIELDS: &FieldList = &[(ALL, "Cluster,Start,End,NodeName,State,TRES")];
pub(super) const RESERVATION_FIELDS: &FieldList =
    &[(ALL, "Cluster,Start,End,NodeName,Name,Flags,TRES")];

impl SlurmRelease {
    pub(super) const OLDEST: Self = Self(17, 11);

    /// Reads what `sacct --version` prints, such as `slurm-wlm 22.05.8`.
    pub(super) fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.split_whitespace().nth(1)?.split('.').map(str::parse);
        Some(Self(numbers.next()?.ok()?, numbers.next()?.ok()?))
    }

    /// Those of `fields` that this release has, with commas between them.
    pub(super) fn format(self, fields: &FieldList) -> String {
        let known = fields.iter().filter(|(first, _)| *first <= self);
        Vec::from_iter(known.map(|(_, names)| *names)).join(",")
    }
}

impl fmt::Display for SlurmRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}
