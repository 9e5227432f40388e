//! Work that is cut into remote tasks gives the same result as local work. The executors here are
//! calls in this process, so these tests need no cluster; `remote` has those that do.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use jobcast::analysis::row_filter;
use jobcast::cloud::PriceTable;
use jobcast::distributed::{DistributedError, TaskRunner, run_task};
use jobcast::job::{self, Column};
use jobcast::store::{Context, Ingest, IngestReport, Removal, Store, StoreError};
use jobcast::study::{Bursting, Cost, Label, Plan, Purchase, Replay, Sweep, Vary};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::support::{Sandbox, dump, fixture};

/// Runs every task twice, the second time with other resources, and returns the first output.
#[derive(Default)]
struct RunTwice {
    /// Called once, before the first task.
    before_first_task: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    tasks: AtomicUsize,
    /// Those of the tasks that decode logs.
    decodings: AtomicUsize,
}

impl TaskRunner for RunTwice {
    fn run(&self, _: &Context, tasks: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, DistributedError> {
        self.before_first_task
            .lock()
            .unwrap()
            .take()
            .into_iter()
            .for_each(|before_first_task| before_first_task());
        self.tasks.fetch_add(tasks.len(), Ordering::Relaxed);
        let is_decoding = |task: &&Vec<u8>| {
            String::from_utf8_lossy(&zstd::decode_all(&task[..]).unwrap()).contains("first_rank")
        };
        self.decodings.fetch_add(tasks.iter().filter(is_decoding).count(), Ordering::Relaxed);
        let twice = |task: &Vec<u8>| {
            let mut context = Context::default();
            (context.threads, context.memory_limit) = (1, 32 << 10);
            let output = run_task(&context, task)?;
            run_task(&Context::default(), task).map(|_| output)
        };
        tasks.iter().map(twice).collect()
    }
}

fn remote(executors: RunTwice) -> Context {
    let mut context = Context::default();
    context.executors = Some(Arc::new(executors));
    context
}

fn ingest(sandbox: &Sandbox, input: &str) -> Ingest {
    Ingest::new([sandbox.path(input).display().to_string()])
}

fn write(
    context: &Context,
    ingest: &Ingest,
    sandbox: &Sandbox,
    name: &str,
) -> Result<(Store, IngestReport), StoreError> {
    ingest.write(context, &context.storage.locate(&sandbox.path(name).display().to_string())?)
}

fn rows(store: &Store) -> RecordBatch {
    let batches: Vec<_> = store.scan(Column::ALL).map(Result::unwrap).collect();
    concat_batches(&job::schema(), &batches).unwrap()
}

/// Ingests into the stores `local` and `remote`, which must come out alike.
#[track_caller]
fn both(sandbox: &Sandbox, ingest: &Ingest) -> IngestReport {
    both_with(&remote(RunTwice::default()), sandbox, ingest)
}

#[track_caller]
fn both_with(remote: &Context, sandbox: &Sandbox, ingest: &Ingest) -> IngestReport {
    let (here, mut expected) = write(&Context::default(), ingest, sandbox, "local").unwrap();
    let (there, found) = write(remote, ingest, sandbox, "remote").unwrap();
    assert_eq!(rows(&there), rows(&here));
    // Where one part ends and the next begins depends on how the work was cut.
    (expected.parts_written, expected.parts_kept) = (found.parts_written, found.parts_kept);
    assert_eq!(format!("{found:?}"), format!("{expected:?}"));
    assert_eq!(sandbox.list("remote"), sandbox.list("local"));
    assert_eq!(sandbox.list("remote/records").len() as u64, found.parts_written + found.parts_kept);
    found
}

/// What sacct would say at `now` of the jobs of the last 3,000 seconds.
fn nightly(now: i64) -> String {
    let mut random = ChaCha8Rng::seed_from_u64(9);
    let mut rows = vec![format!("9{now}_[1-9] PENDING {0} {0} - - 1 5", now - 5)];
    for id in 1..400 {
        let submit = random.random_range(0..100) * 60;
        let start = submit + random.random_range(0..900);
        let end = start + random.random_range(1..900);
        let row = match () {
            () if submit > now || end < now - 3000 => continue,
            () if start > now => format!("{id} PENDING {submit} {submit} - - 2 30"),
            () if end > now => format!("{id} RUNNING {submit} {submit} {start} - 2 30"),
            () => format!("{id} COMPLETED {submit} {submit} {start} {end} 2 30"),
        };
        rows.extend(std::iter::repeat_n(row, if id % 50 == 0 { 2 } else { 1 }));
    }
    let unreadable = "7|COMPLETED|x\n8|COMPLETED|1704067200|soon|1704067201|1704067202|1|\n";
    dump(&Vec::from_iter(rows.iter().map(String::as_str))) + unreadable
}

#[test]
fn overlapping_dumps_make_and_extend_the_same_store() {
    let sandbox = Sandbox::new();
    sandbox.write("logs/notes.txt", "no log\n");
    let (mut logs, mut reports) = (ingest(&sandbox, "logs"), Vec::new());
    (logs.options.cluster_name, logs.options.timezone) =
        (Some("aspen".into()), jiff::tz::TimeZone::get("Asia/Kolkata").ok());
    logs.selection.filter = Some(row_filter("job_id <> '17'").unwrap());
    for nights in [&[1500, 2500][..], &[3500], &[3000, 5000, 9000]] {
        nights.iter().for_each(|&now| sandbox.write(&format!("logs/{now}.psv"), nightly(now)));
        reports.push(both(&sandbox, &logs));
    }
    assert!(reports.iter().all(|it| it.duplicates > 0 && it.rejected > 0 && it.added.live > 0));
    assert!(reports[2].superseded > 0 && reports.iter().any(|report| report.filtered > 0));
    let rejects = |store| sandbox.sql(store, "select * from rejects order by file, line");
    assert_eq!(rejects("remote"), rejects("local"));

    let mut removal = Removal::default();
    removal.selection.filter = Some(row_filter("job_id like '2%'").unwrap());
    for name in ["local", "remote"] {
        let context = Context::default();
        let root = context.storage.locate(sandbox.path(name).to_str().unwrap()).unwrap();
        removal.apply(&context, &Store::open_existing(&root).unwrap()).unwrap();
    }
    logs.options.cluster_name = Some("birch".into());
    let corrected = both(&sandbox, &logs);
    assert!(corrected.replaced > 200 && corrected.removed > 100);

    let copy = ingest(&sandbox, "copy");
    std::fs::rename(sandbox.path("local"), sandbox.path("copy")).unwrap();
    std::fs::remove_dir_all(sandbox.path("remote")).unwrap();
    assert!(both(&sandbox, &copy).added.ran > 200);
}

#[test]
fn many_files_that_cover_the_same_time_are_merged_in_rounds() {
    let sandbox = Sandbox::new();
    for file in 0..70 {
        let job = |at| format!("{} COMPLETED {at} {at} {at} 9000 1 -", at + 1);
        sandbox.write(&format!("logs/{file}"), dump(&[&job(file), &job(5000 - file)]));
    }
    assert_eq!(both(&sandbox, &ingest(&sandbox, "logs")).added.ran, 140);
}

/// How many more tasks an ingest of `log` has if the client's memory limit is less than the file.
#[track_caller]
fn tasks_added_by_dividing(name: &str, log: &[u8]) -> usize {
    let [whole, divided] = [1 << 30, log.len()].map(|memory_limit| {
        let (sandbox, executors) = (Sandbox::new(), Arc::new(RunTwice::default()));
        sandbox.write(&format!("logs/{name}"), log);
        sandbox.write("logs/another.txt", nightly(100));
        let mut context = Context::default();
        context.memory_limit = memory_limit;
        context.executors = Some(executors.clone());
        both_with(&context, &sandbox, &ingest(&sandbox, "logs"));
        executors.decodings.load(Ordering::Relaxed)
    });
    divided - whole
}

#[test]
fn a_large_file_is_divided_and_gives_the_same_store_and_report() {
    let log = nightly(6000);
    assert_eq!(tasks_added_by_dividing("sacct.txt", log.trim_end().as_bytes()), 7);
    // It is read again whole, to tell that this time is a mistake.
    let mistake = "9|COMPLETED|4294967000|4294967000|4294967001|4294967002|1|\n";
    assert_eq!(tasks_added_by_dividing("sacct.txt", (log.clone() + mistake).as_bytes()), 8);
    let packed = zstd::encode_all(log.as_bytes(), 1).unwrap();
    assert_eq!(tasks_added_by_dividing("sacct.zst", &packed), 0);
}

#[test]
fn a_log_of_any_format_can_be_divided() {
    let samples = walkdir::WalkDir::new(fixture("logs").trim_matches('"')).sort_by_file_name();
    let samples = samples.into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file());
    let mut divided = 0;
    for sample in samples {
        let log = std::fs::read(sample.path()).unwrap();
        divided +=
            usize::from(tasks_added_by_dividing(sample.file_name().to_str().unwrap(), &log) > 0);
    }
    assert!(divided > 15, "{divided}");
}

#[test]
fn a_map_of_columns_means_the_same_to_an_executor() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.csv", "id,t0,t1,\"n,p\"\n1,2024-01-01 00:00:00,2024-01-01 01:00:00,4\n");
    let mut table = ingest(&sandbox, "jobs.csv");
    let map = r#"{"job_id": "id", "start_time": "t0", "finish_time": "t1", "num_cores": "n,p"}"#;
    table.options.map = Some(map.parse().unwrap());
    assert_eq!(both(&sandbox, &table).added.ran, 1);
}

#[test]
fn what_an_executor_cannot_see_is_named_and_nothing_is_left() {
    let log = dump(&["1 COMPLETED 0 0 5 9 1 -"]);
    let failure = |before_first_task: fn(&std::path::Path)| {
        let sandbox = Sandbox::new();
        sandbox.write("jobs.psv", &log);
        let folder = sandbox.path("");
        let executors = RunTwice {
            before_first_task: Mutex::new(Some(Box::new(move || before_first_task(&folder)))),
            ..RunTwice::default()
        };
        let outcome = write(&remote(executors), &ingest(&sandbox, "jobs.psv"), &sandbox, "store");
        assert_eq!(sandbox.list("store"), [""; 0]);
        outcome.unwrap_err().to_string().replace(&sandbox.path("").display().to_string(), "")
    };
    let no_input = failure(|folder| std::fs::remove_file(folder.join("jobs.psv")).unwrap());
    assert!(no_input.starts_with("cannot see jobs.psv"), "{no_input}");
    let other_input = failure(|folder| {
        std::fs::write(folder.join("other"), dump(&["2 COMPLETED 0 0 5 99 1 -"])).unwrap();
        std::fs::rename(folder.join("other"), folder.join("jobs.psv")).unwrap();
    });
    assert_eq!(other_input, no_input);
    let no_output = failure(|folder| std::fs::remove_dir_all(folder.join("store")).unwrap());
    assert!(no_output.starts_with("cannot see the store store"), "{no_output}");
}

#[test]
fn the_next_ingest_deletes_what_a_killed_one_has_staged() {
    let sandbox = Sandbox::new();
    sandbox.write("jobs.psv", dump(&["1 COMPLETED 0 0 5 9 1 -"]));
    sandbox.write(&format!("store/staging/1-{}-77.tmp", "a".repeat(32)), "blocks");
    sandbox.ok("ingest jobs.psv -o store");
    assert_eq!(sandbox.list("store"), ["manifests", "records", "recovery"]);
}

#[test]
fn a_sweep_has_the_same_figures_to_the_last_bit() {
    let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&Context::default()).unwrap();
    let mut base = Replay::default();
    base.selection.filter = Some(row_filter("cores < 64").unwrap());
    let mut sweep = Sweep::new(base);
    sweep.replicas.count = 2;
    for cores in [200.0 / 3.0, 100.0] {
        let mut replay = Replay::default();
        replay.cores = Some(cores);
        sweep.add(vec![("cores".to_owned(), Label::Number(cores))], replay);
    }
    let local = sweep.run(&Context::default(), &store, None).unwrap().rows();
    sweep.executors = Some(Arc::new(RunTwice::default()));
    assert_eq!(sweep.run(&remote(RunTwice::default()), &store, None).unwrap().rows(), local);
}

/// A store of generated jobs that is long enough to calibrate to, and its calibrated replay.
fn calibrated(sandbox: &Sandbox) -> (Store, Replay) {
    sandbox.ok("generate --jobs 1500 --cores 128 --load 0.9 -o log.txt");
    let (store, _) =
        write(&Context::default(), &ingest(sandbox, "log.txt"), sandbox, "log").unwrap();
    let mut base = Replay::default();
    (base.calibrate, base.log_cores, base.cores) = (true, Some(128.0), Some(128.0));
    (store, base)
}

#[test]
fn executors_write_the_same_results_of_a_calibrated_sweep() {
    let (sandbox, context) = (Sandbox::new(), Context::default());
    let (store, base) = calibrated(&sandbox);
    let mut sweep = Sweep::new(base.clone());
    sweep.results = true;
    let mut larger = base;
    larger.cores = Some(160.0);
    sweep.add(vec![("cores".to_owned(), Label::Number(160.0))], larger);
    let run = |sweep: &Sweep, name: &str| {
        let output = context.storage.locate(&sandbox.path(name).display().to_string()).unwrap();
        let results = sweep.run(&context, &store, Some(&output)).unwrap();
        let result = output.join(results.points[0].result.as_deref().unwrap());
        sandbox.ok(&format!("store check {result}"));
        (results.rows(), rows(&Store::open(&result).unwrap().unwrap()))
    };
    let local = run(&sweep, "local");
    assert!(local.0.column_by_name("low_mean_wait_s").is_some() && local.1.num_rows() == 1500);

    let executors = Arc::new(RunTwice::default());
    sweep.executors = Some(executors.clone());
    assert_eq!(run(&sweep, "remote"), local);
    // The second time, the result is there already.
    let first = executors.tasks.swap(0, Ordering::Relaxed);
    assert_eq!(run(&sweep, "remote"), local);
    assert_eq!(executors.tasks.load(Ordering::Relaxed), first - 1);
}

#[test]
fn a_plan_and_a_purchase_have_the_same_answers() {
    let (sandbox, context) = (Sandbox::new(), Context::default());
    let (store, mut base) = calibrated(&sandbox);
    base.calibrate = false;
    let executors = Arc::new(RunTwice::default());
    let targets = vec!["mean_wait_s <= 1h".parse().unwrap()];
    let mut plan = Plan::new(base.clone(), Vary::Cores, targets);
    plan.step = Some(64.0);
    let local = plan.run(&context, &store, None).unwrap().rows();
    plan.executors = Some(executors.clone());
    assert_eq!(plan.run(&context, &store, None).unwrap().rows(), local);
    assert!(executors.tasks.swap(0, Ordering::Relaxed) >= local.num_rows());

    plan.bursting = Some(Bursting::new(Cost::new(PriceTable::built_in()), 2.0));
    let remote = plan.run(&context, &store, None).unwrap().rows();
    assert!(executors.tasks.swap(0, Ordering::Relaxed) >= remote.num_rows());
    plan.executors = None;
    assert_eq!(plan.run(&context, &store, None).unwrap().rows(), remote);

    let mut purchase = Purchase::new(base, vec![("cores".to_owned(), 1.0)]);
    (purchase.budget, purchase.step) = (Some(64.0), 64);
    let local = purchase.run(&context, &store, None).unwrap().rows();
    purchase.executors = Some(executors.clone());
    assert_eq!(purchase.run(&context, &store, None).unwrap().rows(), local);
    assert!(executors.tasks.load(Ordering::Relaxed) >= local.num_rows());
}
