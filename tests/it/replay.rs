//! The rules of a replay that lie outside the simulator: windows, attempts, live jobs and trust.

use serde_json::json;

use crate::support::{Sandbox, dump, fixture, seconds};

/// Replays `rows`, and returns the summary and each row of the result as `id,state,start,end`.
fn replay(rows: &[&str], flags: &str) -> (serde_json::Value, Vec<String>) {
    let sandbox = Sandbox::new();
    sandbox.write("log", dump(rows));
    let summary = sandbox.row(&format!("simulate log {flags} -o out"));
    let columns = format!("job_id, state, {}, {}", seconds("start_time"), seconds("end_time"));
    (
        summary,
        sandbox.sql("out", &format!("select {columns} from records order by arrival_time, job_id")),
    )
}

#[test]
fn a_job_that_can_never_fit_is_rejected_with_its_reason_and_blocks_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "log",
        dump(&["1 COMPLETED 0 0 7 17 5 1", "2 COMPLETED 1 1 9 19 4 1", "3 CANCELLED 2 2 - 5 1 1"]),
    );
    sandbox
        .ok("simulate log --cores 4 --policy fcfs -o out")
        .says(&["1 job could not run", "more cores"]);
    let columns = format!(
        "phase, state, reason, {}, {}",
        seconds("start_time"),
        seconds("observed_start_time")
    );
    assert_eq!(
        sandbox.sql("out", &format!("select {columns} from records order by job_id")),
        ["never_started,rejected,needs more cores than the machine has,,7", "ran,completed,,1,9"]
    );
}

#[test]
fn a_window_starts_warm_and_counts_only_its_arrivals() {
    let log = [
        "1 COMPLETED 0 0 0 50 4 5",
        "2 COMPLETED 5 5 70 90 4 5",
        "3 COMPLETED 10 10 50 100 4 5",
        "4 COMPLETED 65 65 300 310 4 5",
        "5 COMPLETED 600 600 600 610 4 5",
    ];
    let (summary, rows) = replay(&log, "--cores 4 --from 2024-01-01T00:01 --to 2024-01-01T00:10");
    assert_eq!(rows, ["2,completed,100,120", "3,completed,50,100", "4,completed,120,130"]);
    assert_eq!((&summary["jobs"], &summary["mean_wait_s"]), (&json!(1), &json!(55.0)));
    assert_eq!(summary["observed_mean_wait_s"], 235.0);
}

#[test]
fn a_requeued_attempt_waits_for_the_one_before_and_a_repeated_id_does_not() {
    let log = |state| {
        [
            "1 COMPLETED 0 0 0 100 2 5".to_owned(),
            format!("2 {state} 1 1 1 11 3 5"),
            "2 COMPLETED 11 11 11 21 1 1".to_owned(),
        ]
    };
    let starts = |state| replay(&log(state).each_ref().map(String::as_str), "--cores 4").1;
    assert_eq!(starts("REQUEUED")[1..], ["2,requeued,100,110", "2,completed,110,120"]);
    assert_eq!(starts("FAILED")[1..], ["2,failed,100,110", "2,completed,11,21"]);
}

#[test]
fn a_resized_job_does_not_queue_again() {
    let log =
        ["1 RESIZING 0 0 0 10 4 5", "2 COMPLETED 1 1 30 40 4 5", "1 COMPLETED 10 10 0 30 2 5"];
    assert_eq!(
        replay(&log, "--cores 4").1,
        ["1,resized,0,10", "2,completed,30,40", "1,completed,10,30"]
    );
}

#[test]
fn a_running_job_holds_its_cores_until_the_dump() {
    let log = ["1 RUNNING 0 0 0 - 4 5", "2 COMPLETED 10 10 10 80 4 5", "3 PENDING 20 20 - - 4 5"];
    let (summary, rows) = replay(&log, "--cores 4");
    assert_eq!(rows, ["1,running,0,", "2,completed,80,150"]);
    assert_eq!(summary["jobs"], 1);
}

#[test]
fn memory_counts_only_when_its_total_is_given() {
    let sandbox = Sandbox::new();
    let job =
        |id| format!("{id},1,3,1,2024-01-01T00:00:00,2024-01-01T00:00:00,2024-01-01T00:01:00\n");
    sandbox.write(
        "log",
        format!(
            "job_id,num_cores,max_mem_gb,num_hosts,submit_time,start_time,finish_time\n{}{}",
            job(1),
            job(2)
        ),
    );
    assert_eq!(sandbox.row("simulate log --cores 2")["p95_wait_s"], 0.0);
    assert_eq!(sandbox.row("simulate log --cores 2 --memory 4GiB")["p95_wait_s"], 60.0);
}

#[test]
fn several_clusters_are_refused_until_one_is_chosen_or_they_are_merged() {
    let sandbox = Sandbox::new();
    let times = "2024-01-01T00:00:00|2024-01-01T01:00:00";
    sandbox.write(
        "log",
        format!("JobID|Cluster|NCPUS|Start|End\n1|east|2|{times}\n1|west|3|{times}\n"),
    );
    sandbox.fails("simulate log", 1, &["east", "west", "--merge-clusters"]);
    sandbox.fails("run log -o out", 1, &["--merge-clusters"]);
    assert_eq!(sandbox.list("out/observed/records"), [""; 0]);
    assert_eq!(sandbox.row("simulate log --where \"cluster = 'west'\"")["cores"], 3.0);
    assert_eq!(sandbox.row("simulate log --merge-clusters")["cores"], 5.0);
}

#[test]
fn a_replay_far_from_its_log_says_so_first() {
    let sandbox = Sandbox::new();
    sandbox.write("log", dump(&["1 COMPLETED 0 0 900 960 4 5", "2 COMPLETED 50 50 1000 1060 4 5"]));
    let said = sandbox.ok("simulate log --quiet").stderr;
    assert!(
        said.starts_with("warning: do not trust") && said.contains("5 s, against 925 s"),
        "{said}"
    );
    assert!(said.contains("inferred"), "{said}");
    sandbox.ok(&format!("simulate {}", fixture("sacct.psv"))).says(&["within 2×"]);
}

#[test]
fn the_figures_of_a_replay_are_those_of_the_summary_query_on_its_result() {
    let sandbox = Sandbox::new();
    sandbox.ok("generate --jobs 3000 --cores 128 --load 0.9 -o log.psv");
    let figures = sandbox.row("simulate log.psv --cores 120 -o out");
    let summary = sandbox.row("analyze out -q summary");
    for column in ["jobs", "mean_wait_s", "p95_wait_s", "mean_bounded_slowdown", "utilization_pct"]
    {
        let (ours, theirs) = (figures[column].as_f64().unwrap(), summary[column].as_f64().unwrap());
        assert!(ours > 0.0 && (ours / theirs - 1.0).abs() < 1e-9, "{column}: {ours} and {theirs}");
    }
}

#[test]
fn starts_held_up_by_starving_jobs_spill_and_come_back() {
    use jobcast::store::{Context, Ingest};

    // Each wide job waits for the first one, which outlasts the log, while the others backfill.
    let job = |n: i64| match n {
        0 => "0 COMPLETED 0 0 0 90000 1 -".to_owned(),
        _ => format!("{n} COMPLETED {n} {n} {n} {} {} 1", n + 2, if n % 1000 == 1 { 4 } else { 1 }),
    };
    let sandbox = Sandbox::new();
    let rows: Vec<String> = (0..60_000).map(job).collect();
    sandbox.write("log", dump(&rows.iter().map(String::as_str).collect::<Vec<_>>()));
    let figures = |threads, memory_limit| {
        let mut context = Context::default();
        (context.threads, context.memory_limit) = (threads, memory_limit);
        let (store, _) =
            Ingest::new([sandbox.path("log").to_str().unwrap()]).open(&context).unwrap();
        let (mut replay, before) = (jobcast::study::Replay::default(), context.spilled_bytes());
        replay.cores = Some(4.0);
        (replay.run(&context, &store, None).unwrap().figures, context.spilled_bytes() > before)
    };
    let ((roomy, spilled_with_room), (tight, spilled)) = (figures(1, 1 << 30), figures(3, 1 << 20));
    assert_eq!((spilled_with_room, spilled), (false, true));
    assert_eq!((tight.jobs, tight.simulated), (60_000, roomy.simulated));
    // The 60 wide jobs start two seconds apart from 90,000, and no other job waits.
    let waited: i64 = (0..60).map(|k| 90_000 + 2 * k - (1000 * k + 1)).sum();
    assert_eq!(tight.simulated.mean_s, Some(waited as f64 / 60_000.0));
}
