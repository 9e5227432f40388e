//! A store that is written early has the rows of one whose input fits in memory.

use std::fmt::Write;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::job::{self, Column};
use crate::store::{Context, Ingest};

const JOBS: usize = 12_000;
/// Makes rows so wide that these jobs fill the window of two threads several times.
const NAME_BYTES: usize = 1000;
const ORIGIN: i64 = 1_700_000_000;

#[derive(Clone)]
struct LoggedJob {
    id: usize,
    submit: i64,
    eligible: i64,
    start: i64,
    /// None for a job that is running.
    end: Option<i64>,
    gpus: u8,
}

/// Three jobs a second, which wait for up to a minute, in order of finishing.
fn nearly_ordered() -> Vec<LoggedJob> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let job = |id: usize| {
        let submit = ORIGIN + id as i64 / 3;
        let eligible = submit + random.random_range(0..3) * random.random_range(0..10);
        let start = eligible + random.random_range(0..40);
        let end = Some(start + random.random_range(1..60));
        LoggedJob { id: id + 1, submit, eligible, start, end, gpus: 0 }
    };
    let mut jobs = Vec::from_iter((0..JOBS).map(job));
    jobs.sort_by_key(|job| job.end);
    jobs
}

fn sacct(jobs: &[LoggedJob]) -> String {
    let mut text = "JobID|State|Submit|Eligible|Start|End|AllocTRES|JobName\n".to_owned();
    let padding = "x".repeat(NAME_BYTES);
    for (line, LoggedJob { id, submit, eligible, start, end, gpus }) in jobs.iter().enumerate() {
        let (state, end) =
            end.map_or(("RUNNING", "Unknown".to_owned()), |end| ("COMPLETED", end.to_string()));
        let tres = if id % 7 == 0 && *gpus == 0 { "" } else { &format!("cpu=1,gres/gpu={gpus}") };
        writeln!(text, "{id}|{state}|{submit}|{eligible}|{start}|{end}|{tres}|{line}{padding}")
            .unwrap();
    }
    text
}

/// The rows of the store, and the bytes that were spilled.
fn ingest(logs: &[String], threads: usize, memory_limit: usize) -> (RecordBatch, u64) {
    let (folder, mut context) = (tempfile::tempdir().unwrap(), Context::default());
    (context.threads, context.memory_limit) = (threads, memory_limit);
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    let names = Vec::from_iter((0..logs.len()).map(|number| path(&number.to_string())));
    names.iter().zip(logs).for_each(|(name, log)| std::fs::write(name, log).unwrap());
    let root = context.storage.locate(&path("store")).unwrap();
    let (store, _) = Ingest::new(names).write(&context, &root).unwrap();

    assert!(store.parts().is_sorted_by_key(|part| &part.file.path));
    assert_eq!(std::fs::read_dir(path("store/records")).unwrap().count(), store.parts().len());
    let batches = Vec::from_iter(store.scan(Column::ALL).map(Result::unwrap));
    (concat_batches(&job::schema(), &batches).unwrap(), context.spilled_bytes())
}

/// Asserts that the logs give that many `rows`, whatever the limits. Returns the share of their
/// bytes that spills under the least memory.
fn spilled_share(logs: &[String], rows: usize) -> f64 {
    let (expected, spilled) = ingest(logs, 1, 1 << 30);
    assert_eq!((expected.num_rows(), spilled), (rows, 0));
    assert!(ingest(logs, 2, 48 << 20).0 == expected, "two threads give other rows");
    let (found, spilled) = ingest(logs, 1, 1 << 20);
    assert!(found == expected, "little memory gives other rows");
    spilled as f64 / (JOBS * NAME_BYTES) as f64
}

#[test]
fn a_log_that_is_nearly_in_order_hardly_spills() {
    assert!(spilled_share(&[sacct(&nearly_ordered())], JOBS) < 0.01);
}

#[test]
fn a_log_in_no_order_is_sorted_in_runs() {
    let mut jobs = nearly_ordered();
    jobs.sort_by_key(|job| job.id * 7919 % JOBS);
    assert!(spilled_share(&[sacct(&jobs)], JOBS) > 0.9);
}

#[test]
fn late_rows_take_their_place_even_among_equal_ones() {
    let mut jobs = nearly_ordered();
    let again = LoggedJob { start: ORIGIN + 9000, end: Some(ORIGIN + 9001), ..jobs[3000].clone() };
    let first = jobs.remove(0);
    jobs.extend([first, again.clone()]);
    jobs.insert(0, LoggedJob { start: ORIGIN + 8000, ..again });
    assert!(spilled_share(&[sacct(&jobs)], JOBS + 2) < 0.2);
}

#[test]
fn a_repeated_attempt_counts_once_wherever_its_rows_arrive() {
    let mut jobs = nearly_ordered();
    jobs.push(jobs[1000].clone());
    jobs.insert(3001, jobs[3000].clone());
    // These two rows are each in time for their own period.
    (jobs[6000].start, jobs[6000].end) = (ORIGIN + 3000, Some(ORIGIN + 3001));
    jobs.insert(9000, LoggedJob { eligible: ORIGIN + 3000, ..jobs[6000].clone() });
    assert!(spilled_share(&[sacct(&jobs)], JOBS) < 0.4);
}

#[test]
fn a_live_row_is_ended_by_a_row_of_an_early_part() {
    let mut jobs = nearly_ordered();
    jobs[500].end = None;
    (jobs[2000].start, jobs[2000].end) = (ORIGIN + 3000, None);
    let end = Some(ORIGIN + 3001);
    jobs.insert(9000, LoggedJob { eligible: ORIGIN + 3000, end, ..jobs[2000].clone() });
    assert!(spilled_share(&[sacct(&jobs)], JOBS) < 0.4);
}

#[test]
fn a_gpu_late_in_a_log_shows_that_the_earlier_jobs_had_none() {
    let mut jobs = nearly_ordered();
    jobs[JOBS / 2].gpus = 1;
    assert!(spilled_share(&[sacct(&jobs)], JOBS) < 0.6);
}

#[test]
fn overlapping_dumps_give_each_attempt_once() {
    let jobs = nearly_ordered();
    spilled_share(&[sacct(&jobs[..7000]), sacct(&jobs[6900..])], JOBS);
}

#[test]
fn a_row_without_seconds_is_a_duplicate_of_a_row_of_an_early_part() {
    let jobs = nearly_ordered();
    let LoggedJob { id, submit, start, .. } = jobs[6000];
    let [submit, start] = [submit, start].map(|time| time - time % 60);
    let saved = format!("JobID|Submit|Start|End|Elapsed\n{id}|{submit}|{start}|{start}|00:00:20\n");
    spilled_share(&[sacct(&jobs), saved], JOBS);
}

#[test]
fn identical_rows_of_a_table_all_count_and_keep_their_order() {
    let padding = "x".repeat(NAME_BYTES);
    let row = |line| format!("1,{ORIGIN},{ORIGIN},{},{line}{padding}\n", ORIGIN + 1);
    let header = "job_id,submit_time,start_time,end_time,name\n".to_owned();
    assert!(spilled_share(&[header + &String::from_iter((0..JOBS).map(row))], JOBS) < 0.01);
}
