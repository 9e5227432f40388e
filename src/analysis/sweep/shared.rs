//! One pass that serves several timelines, such as utilisation by day and backlog by hour.

use std::sync::Mutex;

use super::Step;
use super::groups::lock;
use super::table::Call;
use super::timeline::{self, FIGURES, MARK, Row, WAITING};
use crate::analysis::Result;
use crate::analysis::calendar::Interval;
use crate::job::Micros;

/// Every figure of the whole machine, for each of its steps. It is found when first asked for.
pub(in crate::analysis) struct SharedTimeline {
    step: Interval,
    found: Mutex<Option<Found>>,
}

struct Found {
    rows: Vec<Row>,
    /// Whether the rows would cover the same time if waiting jobs were left out. They do not if,
    /// for one, a job was still pending after the last one ended.
    same_without_waits: bool,
}

impl SharedTimeline {
    pub(in crate::analysis) fn new(step: Interval) -> Self {
        Self { step, found: Mutex::new(None) }
    }

    /// The rows that a pass of its own would give `call`, or `None` if it needs one.
    pub(super) fn rows(&self, call: &Call, interval: Interval) -> Result<Option<Vec<Row>>> {
        if call.groups.fields().next().is_some() || !self.step.divides(interval) {
            return Ok(None);
        }
        let found = &mut *lock(&self.found);
        let found = match found {
            Some(found) => found,
            None => found.insert(self.find(call)?),
        };
        if !found.same_without_waits && !call.wants("waiting") {
            return Ok(None);
        }
        let mut rows = Vec::<Row>::new();
        for step in &found.rows {
            let start = call.dataset.calendar.around(step.times[0], interval).start;
            if let Some(row) = rows.last_mut().filter(|row| row.times[0] == start) {
                row.times[2] = step.times[2];
                for (place, (name, ..)) in FIGURES.iter().enumerate() {
                    let (own, more) = (&mut row.figures[place], step.figures[place]);
                    *own = if name.starts_with("peak_") { own.max(more) } else { *own + more };
                }
            } else {
                rows.push_mut(step.clone()).times[0] = start;
            }
        }
        Ok(Some(rows))
    }

    fn find(&self, call: &Call) -> Result<Found> {
        let [mut first_mark, mut first_start, mut last_end] = [None::<Micros>; 3];
        let mut watch = |steps: &[Step<3>]| {
            let runs = |step: &&Step<3>| step.series != MARK && step.series % 2 != WAITING;
            let marks = |step: &&Step<3>| step.series == MARK;
            first_mark = first_mark.or_else(|| Some(steps.iter().find(marks)?.time));
            first_start = first_start.or_else(|| Some(steps.iter().find(runs)?.time));
            last_end = steps.iter().rfind(runs).map(|step| step.time).or(last_end);
        };
        let mut rows = Vec::<Row>::new();
        timeline::pass(call, self.step, &|_| true, &mut watch, &mut |more| {
            rows.extend(more);
            Ok(())
        })?;
        let span = call.dataset.span();
        let same = |(first, last): (&Row, &Row)| {
            let begins = first_mark == Some(first.times[1]) && first_start <= Some(first.times[2]);
            (span.from.is_some() || begins) && span.to.or(last_end) == Some(last.times[2])
        };
        Ok(Found { same_without_waits: rows.first().zip(rows.last()).is_none_or(same), rows })
    }
}
