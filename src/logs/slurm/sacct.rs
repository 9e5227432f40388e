//! The rows of `sacct`: one for each job, followed by one for each of its steps.

use super::fields::{Field, Shape, is_word_for_no_number};
use super::job::{Memory, SlurmJob, Usage};
use super::layout::{Layout, Separation};
use super::row::Row;
use super::tres::{Extras, Tres, count, gres_gpus};
use crate::job::duration::to_seconds;
use crate::job::number::{parse_integer, parse_real};
use crate::job::size::BYTE;
use crate::job::{parse_duration, parse_size_mib};
use crate::logs::decoder::{Boundary, Context, Reader};
use crate::logs::rows::{Fault, Moment, Rows, filled};
use crate::logs::split::{self, as_text, is_aside, split_once};
use crate::logs::states::{is_live, state_of};
use crate::logs::tally::Note;

pub(super) struct Sacct {
    layout: Layout,
}

#[derive(Default)]
struct Scratch {
    state: String,
    extras: Extras,
}

impl Reader for Sacct {
    fn read(&self, text: &str, _: Context, rows: &mut Rows<'_>) {
        let mut splitter = self.layout.splitter(text);
        let (mut row, mut job) = (Row::default(), Row::default());
        // The usage of the steps of `job`, which waits for them while this is set.
        let mut steps: Option<Usage> = None;
        let mut scratch = Scratch::default();
        let mut in_prose = false;
        while let Some(line) = splitter.next(&mut row.cells) {
            if !self.layout.fit(line, &mut row) {
                if is_aside(line) || self.layout.is_heading(line) {
                    continue;
                }
                if !self.layout.join(text, line, &mut splitter, &mut row) {
                    rows.begin(line);
                    match in_prose && !self.layout.begins_a_row(line) {
                        true => rows.note(Note::Realigned),
                        false => rows.reject(self.layout.misfit(line)),
                    }
                    continue;
                }
            }
            in_prose = self.layout.shapes.last() == Some(&Shape::Prose);
            if !self.layout.is_step(&row) {
                if let Some(steps) = steps.replace(Usage::default()) {
                    self.push(&job, steps, &mut scratch, rows);
                }
                rows.survey.has_jobs.saw(());
                std::mem::swap(&mut job, &mut row);
                continue;
            }
            rows.begin(row.text);
            rows.tally.steps += 1;
            let (step_id, job_id) = (self.layout.id(&row), self.layout.id(&job));
            match &mut steps {
                Some(steps) if is_step_of(step_id, job_id) => {
                    steps.add(self.max_rss(&row, rows), self.cpu_seconds(&row, rows));
                }
                _ => {
                    rows.note(Note::StrayStep);
                    if rows.survey.has_jobs.is_blank() {
                        let problem = "marks a step, and no row is a job; did a spreadsheet add .0 to the ids?";
                        let line = rows.line();
                        rows.survey.has_jobs.doubt(line, &Fault::value("JobID", step_id, problem));
                    }
                }
            }
        }
        if let Some(steps) = steps {
            self.push(&job, steps, &mut scratch, rows);
        }
    }

    /// A line that is a whole job by itself is never read as part of the one before.
    fn boundary(&self, bytes: &[u8], _: Context) -> Boundary {
        let is_job =
            |line: &str| self.layout.whole_row(line).is_some_and(|row| !self.layout.is_step(&row));
        Ok(split::lines_backwards(bytes)
            .find(|(_, line)| is_job(&as_text(line)))
            .map(|(start, _)| start))
    }
}

impl Sacct {
    pub(super) fn new(layout: Layout) -> Self {
        Self { layout }
    }

    #[inline(always)]
    fn parsed<'a, T>(
        &self,
        row: &Row<'a>,
        field: Field,
        rows: &mut Rows<'_>,
        parse: impl FnOnce(&'a str) -> Option<T>,
    ) -> Option<T> {
        let text = filled(self.layout.cell(row, field))?;
        let value = parse(text);
        if value.is_none() && !is_word_for_no_number(text) {
            rows.null(field.name(), text, "could not be read");
        }
        value
    }

    fn max_rss(&self, row: &Row<'_>, rows: &mut Rows<'_>) -> Option<f64> {
        self.parsed(row, Field::MaxRSS, rows, |size| parse_size_mib(size, BYTE))
    }

    fn cpu_seconds(&self, row: &Row<'_>, rows: &mut Rows<'_>) -> Option<f64> {
        let mut time = |field| self.parsed(row, field, rows, parse_duration);
        time(Field::TotalCPU)
            .or_else(|| Some(time(Field::UserCPU)? + time(Field::SystemCPU).unwrap_or(0)))
            .map(to_seconds)
    }

    fn push(&self, row: &Row<'_>, steps: Usage, scratch: &mut Scratch, rows: &mut Rows<'_>) {
        rows.begin(row.text);
        if row.realigned {
            rows.note(Note::Realigned);
        }
        if let Err(fault) = self.read_job(row, steps, scratch, rows) {
            rows.reject(fault.unless_header(&row.cells, &self.layout.names));
        }
    }

    /// Counts the values that are unknown. A job cannot do without its times.
    #[cold]
    fn report_unknown(&self, row: &Row<'_>, rows: &mut Rows<'_>) -> Result<(), Fault> {
        let problem = match self.layout.separation {
            Separation::Widths(_) => "was cut short by its column (sacct -P cuts nothing)",
            Separation::Delimiter(_) => {
                "could not be told from its neighbours, which hold the delimiter"
            }
        };
        for &(column, value) in &row.unknown {
            match Field::ALL.iter().find(|&&field| self.layout.place(field) == column) {
                Some(field @ (Field::Submit | Field::Start | Field::End)) => {
                    return Err(Fault::value(field.name(), value, problem));
                }
                Some(field) => rows.null(field.name(), value, problem),
                None => {}
            }
        }
        Ok(())
    }

    fn read_job(
        &self,
        row: &Row<'_>,
        steps: Usage,
        scratch: &mut Scratch,
        rows: &mut Rows<'_>,
    ) -> Result<(), Fault> {
        use Field::*;
        if !row.unknown.is_empty() {
            self.report_unknown(row, rows)?;
        }
        let cell = |field| self.layout.cell(row, field);
        let text = |field| filled(cell(field));
        let mut slurm = SlurmJob { steps, ..SlurmJob::default() };
        slurm.elapsed = self
            .parsed(row, Elapsed, rows, parse_duration)
            .or_else(|| self.parsed(row, ElapsedRaw, rows, parse_duration));
        slurm.suspended = self.parsed(row, Suspended, rows, parse_duration);
        slurm.memory = self.parsed(row, ReqMem, rows, Memory::parse);
        slurm.requested = self.tres(row, ReqTRES, &mut scratch.extras, rows);
        if text(AllocTRES).is_some() {
            slurm.allocated = self.tres(row, AllocTRES, &mut scratch.extras, rows);
        }
        let known_empty =
            self.layout.has(AllocTRES) && text(AllocTRES).is_none() && row.unknown.is_empty();
        slurm.unallocated = known_empty || cell(AllocNodes) == "0";
        slurm.counts_nodes = self.layout.has(AllocNodes);

        let job = &mut slurm.record;
        job.job_id = text(self.layout.id);
        if let Some(cut) = job.job_id.take_if(|id| id.ends_with('+')) {
            rows.null(
                self.layout.id.name(),
                cut,
                "was cut short by its column (sacct -P cuts nothing)",
            );
        }
        job.state = state_of(cell(State), &mut scratch.state);
        job.submit_time = rows.time(Moment::Submit, "Submit", cell(Submit))?;
        job.start_time = rows.time(Moment::Start, "Start", cell(Start))?;
        job.end_time = rows.time(Moment::End, "End", cell(End))?;
        job.eligible_time =
            rows.time(Moment::Eligible, "Eligible", cell(Eligible)).unwrap_or_else(|_| {
                rows.null("Eligible", cell(Eligible), "could not be read");
                None
            });
        let span = slurm.elapsed.map(|elapsed| elapsed + slurm.suspended.unwrap_or(0));
        if !self.layout.has(End) && !is_live(job.state) {
            job.end_time = job.start_time.zip(span).map(|(start, span)| start + span);
        } else if !self.layout.has(Start) {
            job.start_time = job.end_time.zip(span).map(|(end, span)| end - span);
        }
        (job.name, job.cluster, job.account) = (text(JobName), text(Cluster), text(Account));
        (job.user_name, job.group_name) = (text(User).or(text(UID)), text(Group).or(text(GID)));
        (job.queue, job.qos, job.node_list) = (text(Partition), text(QOS), text(NodeList));
        (job.features, job.reservation, job.licenses) =
            (text(Constraints), text(Reservation), text(Licenses));
        job.exit_code = self.parsed(row, ExitCode, rows, exit_code);
        job.priority = self.parsed(row, Priority, rows, parse_real);
        job.time_limit_s = (self.parsed(row, Timelimit, rows, parse_duration).map(to_seconds))
            .or_else(|| {
                self.parsed(row, TimelimitRaw, rows, parse_real).map(|minutes| minutes * 60.0)
            });
        let mut amount =
            |field| self.parsed(row, field, rows, count).filter(|&amount| amount > 0.0);
        job.cores = amount(NCPUS).or_else(|| amount(AllocCPUS));
        job.nodes = amount(NNodes).or_else(|| amount(AllocNodes)).map(|nodes| nodes as i64);
        (job.req_cores, job.req_nodes) =
            (amount(ReqCPUS), amount(ReqNodes).map(|nodes| nodes as i64));
        (job.cpu_used_s, job.mem_used_mib) = (self.cpu_seconds(row, rows), self.max_rss(row, rows));
        if let Some((gpus, model)) = text(AllocGRES).and_then(gres_gpus) {
            (job.gpus, job.gpu_type) = (Some(gpus), model);
        } else if let Some((each, model)) = text(ReqGRES).and_then(gres_gpus) {
            (job.gpus, job.gpu_type) = (Some(each * job.nodes.unwrap_or(1) as f64), model);
        }
        slurm.push(&scratch.extras, rows)
    }

    fn tres<'a>(
        &self,
        row: &Row<'a>,
        field: Field,
        extras: &mut Extras,
        rows: &mut Rows<'_>,
    ) -> Tres<'a> {
        extras.clear();
        self.parsed(row, field, rows, |list| Tres::parse(list, extras)).unwrap_or_default()
    }
}

/// Either id may have been cut short with `+`.
#[inline]
fn is_step_of(step: &str, job: &str) -> bool {
    match job.strip_suffix('+') {
        Some(start) => step.starts_with(start),
        None => match step.strip_prefix(job) {
            Some(rest) => rest.starts_with(['.', '+']),
            None => step.strip_suffix('+').is_some_and(|start| job.starts_with(start)),
        },
    }
}

/// The code in `code:signal`.
pub(super) fn exit_code(text: &str) -> Option<i64> {
    parse_integer(split_once(text, b':').map_or(text, |(code, _)| code))
}
