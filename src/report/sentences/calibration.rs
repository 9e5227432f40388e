//! What a calibration found, and how far it can be trusted, as sentences.

use super::Describe;
use crate::calibrate::{ComparedWait, FittedClass, SiteFinding};
use crate::job::words::{count, duration, number};
use crate::sim::{Limit, LimitPer};
use crate::study::{CalibrationCheck, CalibrationKind, FidelityCause, LogSite, LogSiteSource};

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}

impl Describe for SiteFinding {
    fn describe(&self) -> String {
        match self {
            Self::StatedRulesSuffice => {
                "a plain replay already starts the jobs when the log does, so nothing is inferred"
                    .into()
            }
            Self::Sampled { jobs, of } => format!(
                "the log is long, so the order of the queue is fitted to {} of its {}, in periods spread over it",
                number(*jobs as f64),
                count(*of, "job")
            ),
            Self::Gpus(gpus) => format!(
                "the jobs never held more than {} GPUs, so the machine is given that many",
                number(*gpus)
            ),
            Self::Memory(mib) => format!(
                "the jobs often held nearly {} GiB of memory while cores were free, and never more, so the \
                 machine is given that much",
                number(mib / 1024.0)
            ),
            Self::Partitions(queues) => {
                let each: Vec<_> = queues
                    .iter()
                    .map(|(queue, cores)| format!("{queue} {}", number(*cores)))
                    .collect();
                format!(
                    "the queues' peaks add up to about the machine's, so each has cores of its own: {}",
                    each.join(", ")
                )
            }
            Self::Limit { limit, released } => describe_limit(limit, *released),
            Self::Outages { count: outages, planned, seconds } => format!(
                "in {}, which lasted {} in all, the machine was nearly empty while jobs waited; it was drained ahead of {}",
                count(*outages, "outage"),
                duration(*seconds),
                if *planned == 0 { "none".to_owned() } else { number(*planned as f64) },
            ),
            Self::ReducedCapacity { seconds, share } => format!(
                "for {} in all, only about {} of the machine was in service: use stayed that low while jobs \
                 that fitted were waiting",
                duration(*seconds),
                percent(*share)
            ),
            Self::NodesDown { count: times, node_seconds } => format!(
                "a node was down {}, for {} in all: it ran nothing while those like it were busy",
                count(*times, "time"),
                duration(*node_seconds)
            ),
            Self::Holds { dependent, held, jobs } => format!(
                "{} of {} stayed waiting while there was room for them: {} until another job of their user \
                 had ended, and {} for a hold or some other rule",
                number((dependent + held) as f64),
                count(*jobs, "job"),
                number(*dependent as f64),
                number(*held as f64),
            ),
            Self::HeadStarts { first, last } => format!(
                "the order of the queue is fitted by queue, size, time limit and user; for example, {} are \
                 ordered as if they had been submitted {} before {}",
                first.0.describe(),
                duration(first.1 - last.1),
                last.0.describe()
            ),
            Self::UsableShare { mean, least } => {
                let weekly = if least < mean {
                    format!(", and {} in the worst week", percent(*least))
                } else {
                    String::new()
                };
                format!(
                    "for its jobs to wait as long as the log's did, the replay may use only {} of the capacity in service{weekly}; the rest \
                     stands for fragmentation, memory and rules that were not found",
                    percent(*mean)
                )
            }
        }
    }
}

fn describe_limit(limit: &Limit, released: u64) -> String {
    let (owner, whose) = match (&limit.user, &limit.account, limit.per) {
        (Some(user), ..) => (format!("user {user} never"), "its"),
        (_, Some(account), _) => (format!("account {account} never"), "its"),
        (.., LimitPer::User) => ("no user ever".to_owned(), "their"),
        (.., LimitPer::Account) => ("no account ever".to_owned(), "their"),
        _ => ("users together never".to_owned(), "their"),
    };
    let amount = match (limit.jobs, limit.cores, limit.gpus) {
        (Some(jobs), ..) => format!("ran more than {}", count(jobs, "job")),
        (_, Some(cores), _) => format!("held more than {} cores", number(cores)),
        (.., gpus) => format!("held more than {} GPUs", number(gpus.unwrap_or(0.0))),
    };
    let queue = limit.queue.as_ref().map(|queue| format!(" in queue {queue}")).unwrap_or_default();
    format!(
        "{owner} {amount} at once{queue}, rare moments aside, and {} of {whose} jobs started as another ended",
        number(released as f64)
    )
}

impl Describe for FittedClass {
    fn describe(&self) -> String {
        let length = |seconds: u64| duration(seconds as f64);
        match self {
            Self::Queue(name) if name.is_empty() => "jobs with no queue".into(),
            Self::Queue(name) => format!("jobs in queue {name}"),
            Self::Cores(0) => "jobs of 1 core".into(),
            Self::Cores(from) => format!(
                "jobs of {} to {} cores",
                number(*from as f64),
                number(2.0 * *from as f64 - 1.0)
            ),
            Self::TimeLimit(0) => format!("jobs with a limit below {}", length(256)),
            Self::TimeLimit(from) => {
                format!("jobs with a limit of {} to {}", length(*from), length(4 * from))
            }
            Self::User(name) if name.is_empty() => "jobs with no user".into(),
            Self::User(name) => format!("jobs of user {name}"),
        }
    }
}

impl Describe for LogSite {
    fn describe(&self) -> String {
        let nodes =
            self.nodes.map(|nodes| format!(" in {}", count(nodes, "node"))).unwrap_or_default();
        let source = match self.source {
            LogSiteSource::Stated => "the log's machine as given",
            LogSiteSource::Header => "the size that is stated for the log",
            LogSiteSource::UsedNodes => "the nodes that the log used",
            LogSiteSource::Peak => "the log's peak use",
        };
        format!("{} cores{nodes} ({source})", number(self.cores))
    }
}

impl Describe for ComparedWait {
    fn describe(&self) -> String {
        format!("{} against {} observed", duration(self.replayed_s), duration(self.observed_s))
    }
}

/// This leaves out what is [lacking](CalibrationCheck::lacking), which has sentences of its own.
impl Describe for CalibrationCheck {
    fn describe(&self) -> String {
        let (site, quality) = (self.site.describe(), &self.quality);
        match self.kind {
            CalibrationKind::NoWaits => {
                return "the log records no waits, so the replay can be neither calibrated nor checked".into();
            }
            CalibrationKind::TooShort { jobs, waited } => {
                return format!(
                    "the log is too short to calibrate to: it has {}, of which {} waited. Dump a month or more, \
                     with the jobs of all users",
                    count(jobs, "job"),
                    number(waited as f64)
                );
            }
            _ if self.has_other_rules() => {
                return format!(
                    "these limits seem not to be those of the log's time: under them, on {site}, the mean wait is \
                     {}. They are taken as a what-if, and nothing is fitted",
                    quality.mean.describe()
                );
            }
            _ => {}
        }
        let is_fitted = self.kind == CalibrationKind::Fitted;
        let mut figures = Vec::new();
        if !is_fitted || !quality.matches_mean() {
            figures.push(format!("the mean wait for a first start is {}", quality.mean.describe()));
        }
        figures.push(format!("the 95th percentile of the wait is {}", quality.p95.describe()));
        let is_new = |name: &str| {
            !(["mean_wait_s", "p95_wait_s"].contains(&name)
                || is_fitted && name == "mean_queue_wait_s")
        };
        let asked = self
            .asked
            .iter()
            .map(|(figure, wait)| (figure.to_string(), wait))
            .filter(|it| is_new(&it.0));
        let mut asked: Vec<_> = asked.collect();
        asked.sort_by(|a, b| b.1.error.total_cmp(&a.1.error));
        figures.extend(
            asked.iter().take(3).map(|(name, wait)| format!("{name} is {}", wait.describe())),
        );
        figures.extend(quality.worst_class.iter().map(|(class, wait)| {
            format!(
                "the large group that is furthest off is {}, with a mean of {}",
                class.describe(),
                wait.describe()
            )
        }));
        let opening = match (self.is_poor(), self.kind) {
            (true, _) => format!(
                "do not trust these waits: even when calibrated, the replay on {site} is unlike the log"
            ),
            (_, CalibrationKind::GivenRules) => {
                format!("the replay on {site}, under the rules that were given, is like the log")
            }
            _ => format!("the replay is calibrated to the log on {site}"),
        };
        let fitted = if is_fitted && quality.matches_mean() {
            "Its mean wait was fitted to the log's, so judge it by the other figures. "
        } else {
            ""
        };
        let filtered = match self.lacking.contains(&FidelityCause::FilteredJobs) {
            true => {
                ". The chosen jobs are taken as the whole log, so they still wait for the room that others took"
            }
            false => "",
        };
        format!("{opening}. {fitted}In that replay, {}{filtered}", figures.join("; "))
    }
}
