//! Replacing names with pseudonyms, so that a trace can be shared.

mod reasons;
mod syntax;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringBuilder, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use crate::job::Column;
use crate::job::hostlist::split_host_number;

/// The resources that Uberun's policies look for by name. They are jobcast's words, not a site's.
const UBERUN_RESOURCES: [&str; 2] = ["cache_ways", "bandwidth"];

/// The word that begins the pseudonyms in `column`, or `None` if its values are kept.
///
/// The match has no wildcard, so that a new column of the job table does not compile until someone
/// has decided whether it can name a person or a project.
fn pseudonym_prefix(column: Column) -> Option<&'static str> {
    use Column::*;
    match column {
        UserName => Some("user"),
        GroupName => Some("group"),
        Account => Some("account"),
        Name => Some("name"),
        Qos => Some("qos"),
        Queue => Some("queue"),
        Reservation => Some("reservation"),
        ResourceRequest => Some("request"),
        Cluster => Some("cluster"),
        // Hosts, features, licences and resources are often named after the group that bought them.
        NodeList => Some("host"),
        Features => Some("feature"),
        Licenses => Some("license"),
        Resources => Some("resource"),
        // An id may have the name of its server in it, and a dependency has ids or names of jobs.
        JobId | Dependency => Some("server"),
        // It may list nodes, or be what an administrator wrote.
        PendingReason => Some("reason"),
        // Numbers and outcomes.
        ArrayIndex | ArrayTasks | ArrayLimit | Phase | State | ExitCode | Priority => None,
        // The maker's name for the hardware, which prices depend on.
        GpuType => None,
        // Times.
        ArrivalTime | SubmitTime | EligibleTime | StartTime | EndTime | AsOfTime | TimeLimit
        | Suspended | BeginTime => None,
        // Sizes and usage.
        Cores | Nodes | Mem | Gpus | Exclusive | ReqCores | ReqNodes | CpuUsed | MemUsed
        | RuInblock | RuMajflt | RuMaxrss | RuMinflt | RuMsgrcv | RuMsgsnd | RuNswap
        | RuOublock | RuStime | RuUtime | Billing | Energy | GpuUsed => None,
    }
}

/// Replaces the names in a job table with pseudonyms made under a secret key.
///
/// Those are the names of users, groups, accounts and jobs, and all that sites name after people
/// and projects: clusters, hosts, queues, QOS, reservations, features, licences and resources. Lists
/// keep their syntax and their counts. One key always gives one name the same pseudonym; without
/// the key a name cannot be tested against it. Job numbers, times, sizes and GPU models are kept.
#[derive(Clone)]
pub struct Anonymizer {
    key: [u8; blake3::KEY_LEN],
}

impl Anonymizer {
    /// `key` may be of any length. It should be long and random, and is not to be shared.
    pub fn new(key: &[u8]) -> Self {
        Self { key: blake3::derive_key("jobcast pseudonyms, version 1", key) }
    }

    /// The batch with its names replaced. Nulls stay null.
    pub fn apply(&self, batch: &RecordBatch) -> RecordBatch {
        let columns =
            batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
                let column = Column::ALL.iter().find(|column| column.name() == field.name());
                match column.filter(|&&column| pseudonym_prefix(column).is_some()) {
                    // A column that cannot be cast to text becomes null, so that no name leaks.
                    Some(&column) if array.null_count() < array.len() => self
                        .replace(column, array)
                        .unwrap_or_else(|| new_null_array(array.data_type(), array.len())),
                    _ => Arc::clone(array),
                }
            });
        RecordBatch::try_new(batch.schema(), columns.collect())
            .unwrap_or_else(|_| RecordBatch::new_empty(batch.schema()))
    }

    fn replace(&self, column: Column, array: &ArrayRef) -> Option<ArrayRef> {
        let names = cast(array, &DataType::Utf8).ok()?;
        let mut known: HashMap<&str, String, foldhash::fast::RandomState> = HashMap::default();
        let mut pseudonyms = StringBuilder::new();
        for name in names.as_string::<i32>() {
            pseudonyms.append_option(
                name.map(|name| known.entry(name).or_insert_with(|| self.value(column, name))),
            );
        }
        cast(&pseudonyms.finish(), array.data_type()).ok()
    }

    /// A value of `column`, with each name in it replaced.
    fn value(&self, column: Column, text: &str) -> String {
        let name = |name: &str| self.name(column, name);
        match column {
            // A waiting job may list several queues.
            Column::Queue => syntax::list(text, name),
            Column::NodeList => syntax::host_list(text, name),
            Column::Features => syntax::features(text, name),
            Column::Licenses => syntax::amounts(text, ':', name),
            Column::Resources => syntax::amounts(text, '=', name),
            Column::JobId => syntax::job_id(text, name),
            Column::Dependency => syntax::dependency(
                text,
                |id| self.value(Column::JobId, id),
                |job_name| self.name(Column::Name, job_name),
            ),
            Column::PendingReason => reasons::pending_reason(text, name),
            _ => name(text),
        }
    }

    /// The pseudonym of one name in `column`. Names that a replay takes for the same get the same.
    pub(crate) fn name(&self, column: Column, name: &str) -> String {
        let Some(prefix) = pseudonym_prefix(column) else { return name.to_owned() };
        match column {
            Column::Features => self.pseudonym(prefix, &name.to_ascii_lowercase()),
            Column::Resources
                if UBERUN_RESOURCES.iter().any(|it| it.eq_ignore_ascii_case(name)) =>
            {
                name.to_owned()
            }
            Column::Licenses | Column::Resources => self.pseudonym(prefix, &name.to_lowercase()),
            // A host keeps its number, so that a list of neighbours stays short.
            Column::NodeList => match split_host_number(name) {
                Some((before, number, after)) => {
                    format!("{}-{number}", self.pseudonym(prefix, &format!("{before}[]{after}")))
                }
                None => self.pseudonym(prefix, name),
            },
            _ => self.pseudonym(prefix, name),
        }
    }

    /// `prefix` and a keyed hash of `name`. An empty name stays empty, since it means none.
    pub(crate) fn pseudonym(&self, prefix: &str, name: &str) -> String {
        if name.is_empty() {
            return String::new();
        }
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(prefix.as_bytes()).update(b"\0").update(name.as_bytes());
        format!("{prefix}-{}", &hasher.finalize().to_hex()[..16])
    }
}
