//! A replay starts from what users submitted: dependencies, array limits, begin times and preemptions.

use crate::support::{ORIGIN, Sandbox, seconds};

/// Each row is `id user state submit eligible start end options`, with times in seconds from
/// [`ORIGIN`]. Every job has one core, and is called `job`.
fn log(rows: &[&str]) -> Sandbox {
    let line = |row: &&str| {
        let words = Vec::from_iter(row.split_whitespace());
        let times = words[3..7].iter().map(|it| (ORIGIN + it.parse::<i64>().unwrap()).to_string());
        let (times, options) = (Vec::from_iter(times).join("|"), words[7..].join(" "));
        let qos = if words[1] == "low" { "low" } else { "normal" };
        format!("{}|{times}|1|00:10:00|job|{qos}|sbatch {options} run.sh\n", words[..3].join("|"))
    };
    let header =
        "JobID|User|State|Submit|Eligible|Start|End|NCPUS|Timelimit|JobName|QOS|SubmitLine";
    let sandbox = Sandbox::new();
    sandbox.write("log", format!("{header}\n{}", String::from_iter(rows.iter().map(line))));
    sandbox
}

/// The id, the start and further `columns` of each attempt in a replay, in order of id.
fn replay(sandbox: &Sandbox, flags: &str, columns: &str) -> Vec<String> {
    sandbox.ok(&format!("simulate log {flags} -o out"));
    let start = seconds("start_time");
    sandbox.sql("out", &format!("select job_id, {start}{columns} from records order by 1, 2"))
}

const LARGE: &str = "--cores 100 --policy easy";

#[test]
fn a_stated_dependency_releases_a_job_when_the_replay_satisfies_it() {
    let sandbox = log(&[
        "1 ann COMPLETED 0 0 500 600",
        "2 ann COMPLETED 0 0 500 700",
        "3 ann COMPLETED 1 700 700 710 --dependency=afterok:1:2",
        "4 ann COMPLETED 1 600 600 610 --dependency=afterany:1?afterany:2",
        "5 ann COMPLETED 1 560 560 570 --dependency=after:1+1",
        "6 ann COMPLETED 2 710 710 720 --dependency=singleton",
        "7 ann COMPLETED 2 2 2 3 --dependency=afterok:99",
    ]);
    let starts = replay(&sandbox, LARGE, "");
    assert_eq!(starts, ["1,0", "2,0", "3,200", "4,100", "5,60", "6,210", "7,2"]);
}

#[test]
fn the_delay_after_a_start_outlasts_the_job_that_started() {
    let sandbox = log(&[
        "1 ann COMPLETED 0 0 0 60",
        "2 ann COMPLETED 300 3600 3600 3660 --dependency=after:1+60",
    ]);
    assert_eq!(replay(&sandbox, LARGE, ""), ["1,0", "2,3600"]);
}

#[test]
fn a_dependency_is_inferred_only_from_the_end_of_the_same_users_earlier_job() {
    let sandbox = log(&[
        "1 ann COMPLETED 0 0 500 600",
        "2 ann COMPLETED 1 601 601 610",
        "3 bob COMPLETED 1 601 601 610",
        "4 ann COMPLETED 1 900 900 910",
    ]);
    let found = replay(
        &sandbox,
        &format!("{LARGE} --explain"),
        ", dependency, wait_dependency_s, wait_hold_s",
    );
    assert_eq!(
        found,
        ["1,0,,0.0,0.0", "2,100,afterany:1,99.0,0.0", "3,601,,0.0,600.0", "4,900,,0.0,899.0"]
    );
    sandbox
        .ok("simulate log --cores 9")
        .says(&["1 job with a dependency (1 inferred), 2 jobs held"]);
}

#[test]
fn an_arrays_limit_is_the_same_whether_it_is_stated_or_inferred() {
    for option in ["--array=0-3%2", ""] {
        let rows = ["1_0 0 500 600", "1_1 0 500 650", "1_2 600 600 700", "1_3 650 650 750"];
        let rows =
            rows.map(|row| format!("{} {option}", row.replacen(' ', " ann COMPLETED 0 ", 1)));
        let found = replay(&log(&rows.each_ref().map(String::as_str)), LARGE, ", array_limit");
        assert_eq!(found, ["1_0,0,2", "1_1,0,2", "1_2,100,2", "1_3,150,2"], "{option}");
    }
}

#[test]
fn corresponding_tasks_are_paired_whether_that_is_stated_or_inferred() {
    for option in ["--dependency=aftercorr:1", ""] {
        let later = ["2_0 ann COMPLETED 1 600 600 610", "2_1 ann COMPLETED 1 800 800 810"];
        let later = later.map(|row| format!("{row} {option}"));
        let first = ["1_0 ann COMPLETED 0 0 500 600", "1_1 ann COMPLETED 0 0 500 800"];
        let sandbox = log(&[first[0], first[1], &later[0], &later[1]]);
        assert_eq!(
            replay(&sandbox, LARGE, ""),
            ["1_0,0", "1_1,0", "2_0,100", "2_1,300"],
            "{option}"
        );
    }
}

#[test]
fn a_job_waits_for_one_that_was_running_when_the_window_opened() {
    let sandbox = log(&[
        "1 ann COMPLETED 0 0 0 600",
        "2 ann COMPLETED 1 600 700 800 --dependency=afterok:1",
        "3 ann COMPLETED 2 800 800 810 --dependency=afterok:2",
    ]);
    let flags = format!("{LARGE} --from {}", ORIGIN + 100);
    assert_eq!(replay(&sandbox, &flags, ""), ["1,0", "2,600", "3,700"]);
}

#[test]
fn more_load_copies_the_jobs_that_were_running_when_the_window_opened() {
    let sandbox = log(&["1 ann COMPLETED 0 0 0 600", "2 bob COMPLETED 200 200 200 300"]);
    let flags = format!("--cores 2 --policy easy --load 2 --from {}", ORIGIN + 100);
    assert_eq!(replay(&sandbox, &flags, ""), ["1,0", "1~1,0", "2,600", "2~1,600"]);
}

#[test]
fn the_waits_of_a_requeued_jobs_attempts_do_not_overlap() {
    let sandbox = log(&[
        "1 bob COMPLETED 0 0 0 1000",
        "2 ann REQUEUED 1 1 1 11",
        "2 ann COMPLETED 11 20 20 30",
    ]);
    let found =
        replay(&sandbox, "--cores 1 --policy fcfs", &format!(", {}", seconds("submit_time")));
    assert_eq!(found, ["1,0,0", "2,1000,1", "2,1010,1010"]);
}

#[test]
fn the_replay_decides_afresh_whether_a_job_is_preempted() {
    let sandbox = log(&[
        "1 low PREEMPTED 0 0 0 50",
        "2 ann COMPLETED 50 50 50 80",
        "1 low COMPLETED 50 60 80 180",
    ]);
    let site = |cores: u32, mode: &str| {
        let slurm = format!(
            "PreemptType = 'preempt/qos'\nPreemptMode = '{mode}'\nSchedulerParameters = 'requeue_delay=9'"
        );
        let qos = "[[qos]]\nname = 'normal'\nPreempt = ['low']\n[[qos]]\nname = 'low'";
        let nodes = format!("[[nodes]]\nnames = 'n1'\ncores = {cores}");
        sandbox.write("site.toml", format!("[slurm]\n{slurm}\n{qos}\n{nodes}"));
        let columns = format!(", {}, state, suspended_s", seconds("end_time"));
        replay(&sandbox, "--cluster site.toml --policy slurm", &columns)
    };
    let other = "2,50,80,completed,";
    assert_eq!(site(2, "requeue"), ["1,0,100,completed,", other]);
    assert_eq!(site(1, "requeue"), ["1,0,50,preempted,", "1,80,180,completed,", other]);
    assert_eq!(site(1, "cancel"), ["1,0,50,preempted,", other]);
    assert_eq!(site(1, "suspend,gang"), ["1,0,130,completed,30.0", other]);
    assert_eq!(replay(&sandbox, LARGE, ""), ["1,0", "1,60", "2,50"]);
}

#[test]
fn an_attempt_that_was_lost_with_its_node_is_kept_unless_the_site_lists_past_failures() {
    let sandbox = log(&["1 ann NODE_FAIL 0 0 0 50", "1 ann COMPLETED 50 60 80 180"]);
    sandbox.write("slurm.conf", "NodeName=n[1-2] CPUs=1");
    let with_failure_until = |end: &str| {
        let event = format!("n2|{}|{end}|DOWN|", ORIGIN + 1000);
        sandbox.write("events", format!("NodeName|TimeStart|TimeEnd|State|Reason\n{event}\n"));
        let flags = "--cluster slurm.conf --cluster events --policy fcfs";
        replay(&sandbox, flags, &format!(", {}", seconds("end_time")))
    };
    assert_eq!(with_failure_until("Unknown"), ["1,0,50", "1,60,160"]);
    assert_eq!(with_failure_until(&(ORIGIN + 2000).to_string()), ["1,0,100"]);
}

#[test]
fn a_long_chain_gives_the_same_result_in_little_memory_as_in_much() {
    // In the log each job waits 5 s once it is eligible. All were submitted at once.
    let job =
        |n: i64| format!("{} ann COMPLETED 0 {} {} {}", n + 1, 15 * n, 15 * n + 5, 15 * n + 15);
    let rows = Vec::from_iter((0..40_000).map(job));
    let sandbox = log(&Vec::from_iter(rows.iter().map(String::as_str)));
    let (mut context, mut replay) =
        (jobcast::store::Context::default(), jobcast::study::Replay::default());
    let ingest = jobcast::store::Ingest::new([sandbox.path("log").to_str().unwrap()]);
    let store = ingest.open(&context).unwrap().0;
    (context.memory_limit, replay.cores, replay.explain) = (1 << 20, Some(4.0), true);
    let output = context.storage.locate(sandbox.path("out").to_str().unwrap()).unwrap();
    let figures = replay.run(&context, &store, Some(&output)).unwrap().figures;
    assert!(context.spilled_bytes() > 0);
    assert_eq!(figures.simulated.mean_s, Some(10.0 * 39_999.0 / 2.0));
    assert_eq!(
        (figures.simulated.mean_queue_s, figures.observed.mean_queue_s),
        (Some(0.0), Some(5.0))
    );
    sandbox.ok("store check out");
    let query = "select count(observed_start_time), max(wait_dependency_s) from records";
    assert_eq!(sandbox.sql("out", query), ["40000,399990.0"]);
}
