//! Which columns of a table are read, as what, and under whose rules.

use super::columns::{Kind, Meaning, Target, Unit, meaning};
use super::map::Entry;
use crate::job::Column;
use crate::logs::split::normalize;
use crate::logs::{Format, LogError, LogOptions};

/// Whose table it is, where that changes what a row means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    /// The job table itself.
    Own,
    /// Every job ran, and `run_time` wins over the timestamps.
    Hcs,
    /// Time begins at zero, so zero does not mean "not yet".
    Batsim,
    Other,
}

/// A column that is read.
#[derive(Clone, Debug)]
pub(super) struct Binding {
    /// Its place among the names that the plan was made from.
    pub index: usize,
    pub name: String,
    pub target: Target,
    pub kind: Kind,
    pub unit: Unit,
    /// Whether an unreadable value rejects the row.
    pub required: bool,
    /// Whether it is a time limit with no unit, which Slurm counts in minutes and others in seconds.
    pub doubtful: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    pub dialect: Dialect,
    pub bindings: Vec<Binding>,
    /// Whether a row that gives no start has none, since the table has a column for it.
    pub has_start: bool,
    /// Whether the columns have sacct's names, so that a row with no user is a step.
    pub from_sacct: bool,
    /// Whether an end outweighs a live state, which in a trace of pods is only the last one seen.
    pub ends_are_final: bool,
    /// Those of the user's map.
    entries: Vec<Entry>,
}

impl Plan {
    pub(super) fn new(names: &[String], options: &LogOptions) -> Self {
        let keys: Vec<_> = names.iter().map(|name| normalize(name)).collect();
        let has = |key: &str| keys.iter().any(|known| known == key);
        let dialect = match options.format {
            _ if has("phase") && has("arrivaltime") => Dialect::Own,
            _ if options.map.as_ref().is_some_and(|map| map.from_hcs) => Dialect::Hcs,
            Some(Format::HcsCsv) => Dialect::Hcs,
            Some(Format::Batsim) => Dialect::Batsim,
            Some(Format::Csv) => Dialect::Other,
            _ if has("numcores") && has("finishtime") && (has("maxmemgb") || has("numhosts")) => {
                Dialect::Hcs
            }
            _ if has("submissiontime") && has("startingtime") => Dialect::Batsim,
            _ => Dialect::Other,
        };
        let entries = options.map.as_ref().map_or(&[][..], |map| &map.entries);
        let any = |keys: &[&str]| keys.iter().any(|key| has(key));
        let mut plan = Self {
            dialect,
            bindings: Vec::new(),
            has_start: false,
            from_sacct: any(&["user", "partition"])
                && any(&["start", "end"])
                && (any(&["jobidraw", "ncpus", "alloccpus", "alloctres"])
                    || names.iter().any(|name| name == "JobID")),
            ends_are_final: has("deletiontime"),
            entries: entries.to_vec(),
        };
        for entry in entries.iter().filter(|entry| !entry.source.is_empty()) {
            let exact = names.iter().position(|name| *name == entry.source);
            if let Some(index) =
                exact.or_else(|| keys.iter().position(|key| *key == normalize(&entry.source)))
            {
                let named = meaning(&names[index])
                    .filter(|named| named.target.kind() == entry.target.kind());
                let unit = named
                    .filter(|_| entry.unit == Unit::Unstated)
                    .map_or(entry.unit, |named| named.unit);
                plan.bindings.push(plan.binding(index, &names[index], entry.target, unit));
            }
        }
        let mut known: Vec<_> = (0..names.len())
            .filter(|&index| plan.bindings.iter().all(|bound| bound.index != index))
            // In the Helios and Acme traces, `queue` is the wait in seconds.
            .filter(|&index| !(keys[index] == "queue" && has("gpunum") && has("cpunum")))
            .filter_map(|index| Some((meaning(&names[index])?.rank, index)))
            .collect();
        known.sort_unstable();
        for (_, index) in known {
            plan.bindings.extend(plan.bind(index, &names[index]));
        }
        // Cells of one kind are read together, which the processor predicts far better.
        plan.bindings.sort_by_key(|binding| (binding.kind, binding.index));
        plan.has_start = plan.has(Column::StartTime);
        let has_end = plan.has(Column::EndTime);
        for binding in &mut plan.bindings {
            binding.required |= binding.target == Target::RunTime && !has_end;
        }
        plan
    }

    /// How to read a column by its name, unless another supplies the same thing.
    fn bind(&self, index: usize, name: &str) -> Option<Binding> {
        let Meaning { target, unit, .. } = meaning(name)?;
        let ignored = match target {
            Target::WaitTime => self.dialect == Dialect::Hcs,
            Target::Own(Column::Phase) => self.dialect != Dialect::Own,
            _ => false,
        };
        let free = !ignored
            && !self.supplies(target)
            && self.entries.iter().all(|entry| entry.target != target);
        free.then(|| self.binding(index, name, target, unit))
    }

    /// How to read a key that the top of a JSON log does not have.
    pub(super) fn bind_late(&self, key: &str) -> Option<Binding> {
        let mapped = self.entries.iter().find(|entry| entry.source == key);
        mapped
            .map(|entry| self.binding(0, key, entry.target, entry.unit))
            .or_else(|| self.bind(0, key))
    }

    /// Whether the table is plainly of jobs, or the user takes it to be, even if it cannot be read.
    pub(super) fn was_meant(&self, options: &LogOptions) -> bool {
        let vouched = options.format.is_some() || options.map.is_some();
        let plain = self.is_of_jobs() && self.has(Column::JobId) && self.bindings.len() >= 3;
        plain || (vouched && !self.bindings.is_empty())
    }

    fn binding(&self, index: usize, name: &str, target: Target, unit: Unit) -> Binding {
        use Column::*;
        let required = match target {
            Target::Own(SubmitTime | StartTime | EndTime | Cores) => true,
            Target::Own(Mem | Nodes) => self.dialect == Dialect::Hcs,
            _ => false,
        };
        let seconds = self.dialect == Dialect::Batsim
            && target.kind() == Kind::Instant
            && unit == Unit::Unstated;
        let unit = if seconds { Unit::Times(1.0) } else { unit };
        let doubtful = (target, unit, self.dialect)
            == (Target::Own(TimeLimit), Unit::Unstated, Dialect::Other);
        Binding {
            index,
            name: name.to_owned(),
            target,
            kind: target.kind(),
            unit,
            required,
            doubtful,
        }
    }

    fn supplies(&self, target: Target) -> bool {
        self.bindings.iter().any(|binding| binding.target == target)
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.supplies(Target::Own(column))
    }

    /// Which of the times that every table needs this one lacks.
    pub(super) fn lacking(&self) -> Option<&'static str> {
        let (end, run) = (self.has(Column::EndTime), self.supplies(Target::RunTime));
        match (self.has(Column::SubmitTime) || self.has_start || (end && run), end || run) {
            _ if self.dialect == Dialect::Own => None,
            (true, true) => None,
            (true, false) => Some("the end or the run time"),
            (false, true) => Some("the submit or the start time"),
            (false, false) => Some("the start and end times"),
        }
    }

    /// Whether the columns are those of jobs, and not of anything else that begins and ends.
    pub(super) fn is_of_jobs(&self) -> bool {
        let job_id = |binding: &Binding| {
            binding.target == Target::Own(Column::JobId) && normalize(&binding.name).contains("job")
        };
        self.bindings.iter().any(job_id)
            || self.has(Column::SubmitTime)
            || self.has(Column::Cores)
            || self.dialect == Dialect::Own
    }

    /// Refuses a plan under which no row could be read, or that misses a column of the user's map.
    pub(super) fn check(
        &self,
        names: &[String],
        options: &LogOptions,
        format: Format,
    ) -> Result<(), LogError> {
        let entries = options.map.iter().filter(|map| !map.from_hcs).flat_map(|map| &map.entries);
        for entry in entries.filter(|entry| !entry.source.is_empty()) {
            if !self.supplies(entry.target) {
                let (source, names) = (&entry.source, names[..names.len().min(60)].join(", "));
                return Err(LogError::layout(format!(
                    "--map names {source:?}, but the columns are {names}"
                )));
            }
        }
        self.lacking().map_or(Ok(()), |lacking| Err(LogError::NoTimes { format, lacking }))
    }
}
