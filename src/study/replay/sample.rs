//! The jobs of a replay, kept in memory for a calibration to replay again and again.

use super::arrivals::ArrivalReader;
use super::rows::{ReplayRole, ReplayRows};
use super::{ReplaySource, ReplayTask};
use crate::calibrate::{LoggedStart, SHORT_LOG_JOBS, SamplePeriod};
use crate::job::at;
use crate::study::Result;

impl ReplaySource<'_> {
    /// Its jobs, as the simulator of `task` would be given them.
    pub(in crate::study) fn sample(&self, task: &ReplayTask) -> Result<SamplePeriod> {
        let (replayed, window) = (self.jobs(&self.key(&task.scenario))?, self.selection.window);
        let mut reader = ArrivalReader::new(&replayed, &[task]);
        let running = reader.running()?;
        let mut sample = SamplePeriod { starts: vec![None; running.len()], batches: vec![running] };
        for input in reader {
            self.context.check_interrupt()?;
            let input = input?;
            for jobs in input.batches.iter().map(ReplayRows::of) {
                let logged = |row| {
                    let (arrival, start) = (jobs.arrivals[row], jobs.starts.value(row));
                    let eligible = jobs.logged_arrival(row, replayed.submissions.is_some());
                    // A later attempt arrives with the first, and its wait is not from then.
                    let is_first = at(jobs.submits, row).is_none_or(|submit| submit <= arrival);
                    let is_counted =
                        is_first && window.contains(arrival) && jobs.live_until(row).is_none();
                    is_counted.then_some(LoggedStart { start, eligible })
                };
                let queued =
                    jobs.rows().filter(|&row| jobs.role(row, window) == ReplayRole::Queued);
                sample.starts.extend(queued.map(logged));
            }
            sample.batches.push(input.arrivals);
            // A period is meant to be far shorter, but millions of jobs can arrive in one instant.
            if sample.starts.len() > 2 * SHORT_LOG_JOBS {
                break;
            }
        }
        Ok(sample)
    }
}
