//! What the columns of a table of jobs are commonly called, and what they then hold.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::job::Column;
use crate::job::size::unit_mib;
use crate::logs::split::normalize;

/// What a column supplies: a column of the job table, or something that one follows from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Own(Column),
    RunTime,
    WaitTime,
    /// From the submit time to the eligible time.
    HeldTime,
    MemPerNode,
    MemPerCore,
    /// The part of each GPU that the job has.
    GpuShare,
    /// 1 if the job completed and 0 if it failed.
    Success,
    /// Numbered resources, as in `0-3 7`.
    Allocation,
    /// Slurm's list of what was allocated, as in `cpu=4,mem=8G`.
    Tres,
}

/// What a bare number in a column counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unit {
    /// Seconds for a duration and whatever fits for an instant. A size must name its own.
    Unstated,
    /// So many seconds, MiB, or cores.
    Times(f64),
    /// Days since 1899-12-30, as spreadsheets count them.
    Serial,
}

/// How a target's values are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Text,
    Instant,
    Duration,
    Size,
    Amount,
    Count,
    Flag,
}

impl Target {
    pub(super) fn kind(self) -> Kind {
        use Column::*;
        match self {
            Self::Own(SubmitTime | EligibleTime | StartTime | EndTime | AsOfTime | ArrivalTime) => {
                Kind::Instant
            }
            Self::Own(TimeLimit | Suspended | CpuUsed | RuStime | RuUtime)
            | Self::RunTime
            | Self::WaitTime
            | Self::HeldTime => Kind::Duration,
            Self::Own(Mem | MemUsed) | Self::MemPerNode | Self::MemPerCore => Kind::Size,
            Self::Own(Cores | ReqCores | Gpus | Priority) | Self::GpuShare => Kind::Amount,
            Self::Own(
                ArrayIndex | ExitCode | Nodes | ReqNodes | RuInblock | RuMajflt | RuMaxrss
                | RuMinflt | RuMsgrcv | RuMsgsnd | RuNswap | RuOublock,
            ) => Kind::Count,
            Self::Own(Exclusive) | Self::Success => Kind::Flag,
            Self::Own(_) | Self::Allocation | Self::Tres => Kind::Text,
        }
    }
}

impl Unit {
    /// The unit that `word` names for a column of this kind.
    pub(super) fn parse(word: &str, kind: Kind) -> Option<Self> {
        let word = word.to_ascii_lowercase();
        let times = match (kind, word.as_str()) {
            (Kind::Instant, "serial") => return Some(Self::Serial),
            (Kind::Instant | Kind::Duration, word) => match word {
                "ns" => 1e-9,
                "us" => 1e-6,
                "ms" => 1e-3,
                "s" | "sec" | "secs" | "seconds" | "raw" => 1.0,
                "min" | "mins" | "minutes" => 60.0,
                "h" | "hours" => 3600.0,
                "d" | "days" => 86_400.0,
                _ => return None,
            },
            (Kind::Size, "bytes") => unit_mib("b")?,
            (Kind::Size, word) => unit_mib(word)?,
            // HCS's schema maps turn a size into bytes for any column but the memory.
            (Kind::Count, word) => unit_mib(word)? / unit_mib("b")?,
            (Kind::Amount, "milli") => 1e-3,
            _ => return None,
        };
        Some(Self::Times(times))
    }
}

/// Names without case or punctuation, the likelier first. A unit may follow any of them.
const NAMES: &[(Target, &str)] = {
    use Column::*;
    use Target::*;
    &[
        (Own(JobId), "jobid idjob jobnumber jobidraw id job"),
        (Own(ArrayIndex), "arrayindex arraytaskid tasknumber"),
        (Own(Cluster), "cluster clustername workloadname machinename"),
        (Own(Name), "name jobname"),
        (Own(UserName), "username user owner userid iduser uid"),
        (Own(GroupName), "groupname group groupid idgroup gid"),
        (Own(Account), "account project projectname"),
        (Own(Queue), "partition queuename qname vc queue"),
        (Own(State), "state jobstate finalstate status jobstatus stat podphase"),
        (Own(ExitCode), "exitcode exitstatus returncode"),
        (
            Own(SubmitTime),
            "submittime submit submissiontime submittedtime submitted submittedat timesubmit submitdate creationtime createdat ctime qdate submittimestamp queuedtimestamp qsubtime",
        ),
        (Own(EligibleTime), "eligibletime eligible timeeligible"),
        (
            Own(StartTime),
            "starttime start startingtime started startedat timestart startdate scheduledtime starttimestamp",
        ),
        (
            Own(EndTime),
            "endtime end finishtime finish finished finishedat ended endedat timeend enddate completiontime completedat deletiontime endtimestamp",
        ),
        (Own(AsOfTime), "asoftime"),
        (
            Own(TimeLimit),
            "timelimit requestedtime reqtime walltimelimit requestedwalltime runlimit wallclockreq",
        ),
        (Own(Suspended), "suspended suspendedtime"),
        (
            Own(Cores),
            "cores numcores ncores ncpus alloccpus cpus numcpus cpunum cpucount processors numprocessors procs nprocs nproc slots totalcpus numcoresalloc coresused cpu",
        ),
        (
            Own(ReqCores),
            "reqcores reqcpus cpusreq requestedcores requestedcpus requestednumberofresources requestednumberofprocessors numcoresreq coresrequested processorsreq",
        ),
        (
            Own(Nodes),
            "totalnodes numnodesalloc nodes numhosts numnodes nnodes nodenum nodecount allocnodes nodesalloc nodesused",
        ),
        (Own(ReqNodes), "reqnodes requestednodes nodesreq nodesrequested numnodesreq"),
        (Own(Mem), "mem maxmem memory reqmem requestedmemory ram"),
        (Own(MemUsed), "memused memoryused usedmemory maxrss"),
        (Own(Gpus), "gpus numgpus ngpus gpunum numgpu gpucount numgpusalloc gpusreq gpu"),
        (Own(GpuType), "gputype gpumodel gpuspec"),
        (Own(Licenses), "licenses licences"),
        (Own(Features), "features constraints"),
        (Own(NodeList), "nodelist hostlist"),
        (Own(CpuUsed), "cpuused totalcpu"),
        (RunTime, "runtime elapsed executiontime duration run"),
        (WaitTime, "waittime waitingtime wait"),
        (HeldTime, "ineligiblependtime"),
        (MemPerNode, "mempernode memperpod memperhost"),
        (MemPerCore, "mempercore mempercpu"),
        (Success, "success"),
        (Allocation, "allocatedresources allocatedprocessors"),
        (Tres, "alloctres tresalloc"),
    ]
};

/// What a column's name says of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Meaning {
    pub target: Target,
    pub unit: Unit,
    /// Of two columns with one target, that with the lower rank is read.
    pub rank: usize,
}

/// What a column of this name holds: `Num Cores`, `mem_per_pod_GB`, `Duration (ms)`.
pub(super) fn meaning(name: &str) -> Option<Meaning> {
    static KNOWN: LazyLock<HashMap<String, (Target, usize)>> = LazyLock::new(|| {
        let own = Column::ALL.iter().filter(|&&column| column != Column::ArrivalTime);
        let own =
            own.filter(|column| !column.name().ends_with("_s") && !column.name().ends_with("_mib"));
        let own = own.map(|&column| (normalize(column.name()), (Target::Own(column), 0)));
        let others = NAMES.iter().flat_map(|&(target, names)| {
            names.split(' ').enumerate().map(move |(rank, name)| (name.to_owned(), (target, rank)))
        });
        own.chain(others).collect()
    });
    // The last letter of `runs` or `starts` is no unit.
    let plural = name.strip_suffix('s').is_some_and(|stem| stem.ends_with(char::is_lowercase));
    let name = normalize(name);
    if name == "gpumilli" {
        return Some(Meaning { target: Target::GpuShare, unit: Unit::Times(1e-3), rank: 0 });
    }
    if name == "timelimitraw" {
        return Some(Meaning {
            target: Target::Own(Column::TimeLimit),
            unit: Unit::Times(60.0),
            rank: 1,
        });
    }
    (0..=7).find_map(|letters| {
        let (stem, unit) = name.split_at_checked(name.len().checked_sub(letters)?)?;
        let &(target, rank) = KNOWN.get(stem)?;
        let unit = match (unit, target.kind()) {
            ("", _) => Unit::Unstated,
            ("s", _) if plural => return None,
            (_, Kind::Count) => return None,
            (unit, kind) => Unit::parse(unit, kind)?,
        };
        Some(Meaning { target, unit, rank })
    })
}
