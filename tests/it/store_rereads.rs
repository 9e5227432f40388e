//! What a store remembers, and reading a log again: under other options, by newer decoders, or once
//! it has grown.

use serde_json::{Value, json};

use crate::support::{ORIGIN, Sandbox, dump, fixture, local_dump};

fn rows(sandbox: &Sandbox, input: &str) -> Vec<String> {
    sandbox.sql(&format!("{input} --timezone UTC"), "select * from records order by job_id")
}

fn count(sandbox: &Sandbox, table: &str) -> String {
    sandbox.sql("store", &format!("select count(*) from {table}")).remove(0)
}

const CORRECTED: &str = "--timezone America/Chicago --cluster-name fir";

#[test]
fn corrected_options_replace_what_a_log_gave_even_if_it_has_grown() {
    for grown in [&[1, 2][..], &[1, 2, 3]] {
        let sandbox = Sandbox::new();
        sandbox.write("log", local_dump(&[1, 2]));
        sandbox.ok("ingest log -o store --cores 64");
        if grown.len() > 2 {
            sandbox.write("log", local_dump(grown));
        }
        sandbox.ok(&format!("ingest log -o store {CORRECTED}")).says(&["replaced 2 records"]);
        sandbox.ok(&format!("ingest log -o fresh {CORRECTED}"));
        assert_eq!(rows(&sandbox, "store"), rows(&sandbox, "fresh"));
        assert_eq!(sandbox.row("ingest log -o store")["files"], 0);
        assert_eq!(sandbox.row("store info store")["cores"], 64.0);
    }
}

#[test]
fn logs_that_share_jobs_can_be_corrected_one_at_a_time() {
    for order in [["a", "b"], ["b", "a"]] {
        let sandbox = Sandbox::new();
        sandbox.write("a", local_dump(&[1, 2, 3]));
        sandbox.write("b", local_dump(&[2, 3, 4]));
        sandbox.ok("ingest a b -o store");
        sandbox.ok(&format!("ingest {} -o store {CORRECTED}", order[0])).says(&["1 more log"]);
        assert_eq!(count(&sandbox, "records"), "4");
        sandbox.ok(&format!("ingest {} -o store {CORRECTED}", order[1]));
        sandbox.ok(&format!("ingest a b -o fresh {CORRECTED}"));
        assert_eq!(rows(&sandbox, "store"), rows(&sandbox, "fresh"));
    }
}

#[test]
fn the_rows_of_an_overwritten_log_are_neither_lost_nor_doubled_by_a_correction() {
    let sandbox = Sandbox::new();
    for night in [[1, 2], [2, 3]] {
        sandbox.write("log", local_dump(&night));
        sandbox.ok("ingest log -o store");
    }
    let line = "ingest log -o store --timezone Asia/Kolkata";
    sandbox.fails(line, 1, &["Asia/Kolkata", "1 record", "--force"]);
    sandbox.ok(&format!("{line} --force"));
    let times = sandbox.sql("store --timezone UTC", "select submit_time from records order by 1");
    assert_eq!(times, ["2024-01-01T08:00:01Z", "2024-01-02T02:30:02Z", "2024-01-03T02:30:03Z"]);
}

#[test]
fn bjobs_without_seconds_adds_no_job_that_the_accounting_file_has() {
    // Job 102 was submitted at 08:00:30, and the accounting file also has the end of job 101.
    let job = |id, status, start, end| {
        json!({"JOBID": id, "STAT": status, "SUBMIT_TIME": "Mar  4 08:00 2024",
            "START_TIME": format!("Mar  4 {start} 2024"), "FINISH_TIME": format!("Mar  4 {end} 2024")})
    };
    let accounting = fixture("logs/lsb.acct");
    for status in ["EXIT", "RUN", "PEND"] {
        let records = [job("101", "RUN", "08:01", "09:01"), job("102", status, "09:01", "09:02")];
        let bjobs = json!({"COMMAND": "bjobs", "JOBS": 2, "RECORDS": records}).to_string();
        let together = format!("bjobs {accounting}");
        for inputs in [&[together.as_str()][..], &["bjobs", &accounting], &[&accounting, "bjobs"]] {
            let sandbox = Sandbox::new();
            sandbox.write("bjobs", &bjobs);
            for input in inputs {
                sandbox.ok(&format!("ingest {input} -o store"));
            }
            assert_eq!(rows(&sandbox, "store"), rows(&sandbox, &accounting), "{status} {inputs:?}");
        }
    }
}

/// A store of `log` as older decoders might have left it: with a job too many, and a value that is
/// now null. Deduplication alone would keep both.
fn read_by_older_decoders() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("log", dump(&["1 COMPLETED 0 0 5 60 4 5", "2 COMPLETED 0 0 5 60 4 5"]));
    sandbox.ok("ingest log -o store --cluster-name fir");
    sandbox.write("log", dump(&["1 COMPLETED 0 0 5 60 - 5"]));
    sandbox.ok("ingest log -o fresh --cluster-name fir");
    let read = |path| serde_json::from_slice::<Value>(&sandbox.read(path)).unwrap();
    let (mut manifest, fresh) = (read("store/manifests/1.json"), read("fresh/manifests/1.json"));
    manifest["sources"][0]["version"] = fresh["sources"][0]["version"].clone();
    manifest["sources"][0]["decoder_version"] = json!(1);
    sandbox.write("store/manifests/1.json", manifest.to_string());
    sandbox
}

#[test]
fn a_log_that_older_decoders_read_is_read_again_once_and_its_rows_are_replaced() {
    let sandbox = read_by_older_decoders();
    sandbox.ok("ingest log -o store").says(&["replaced 2 records"]);
    assert_eq!(rows(&sandbox, "store"), rows(&sandbox, "fresh"));
    assert_eq!(sandbox.row("ingest log -o store")["files"], 0);
}

#[test]
fn a_new_reading_of_some_rows_replaces_no_others() {
    let sandbox = read_by_older_decoders();
    sandbox.ok("ingest log -o store --where \"job_id = '1'\"");
    assert_eq!(
        sandbox.sql("store", "select job_id, cores from records order by 1"),
        ["1,", "2,4.0"]
    );
}

#[test]
fn reading_options_are_remembered_for_logs_of_the_same_format_only() {
    let sandbox = Sandbox::new();
    let table = |id| format!("n;t0;t1;np\n{id};0{id}/02/2024 08:00;0{id}/02/2024 09:00;4\n");
    sandbox.write("first.csv", table(1));
    sandbox.write("second.csv", table(3));
    sandbox.write("sacct.txt", local_dump(&[5]));
    sandbox.ok("ingest first.csv -o store --map job_id=n,start_time=t0,end_time=t1,cores=np --date-order dmy");
    sandbox
        .ok("ingest second.csv sacct.txt -o store")
        .says(&["the date order dmy", "1 file as sacct"]);
    let starts = sandbox.sql("store", "select start_time from records order by 1");
    assert_eq!(starts, ["2024-01-05T09:00:00Z", "2024-02-01T08:00:00Z", "2024-02-03T08:00:00Z"]);
}

#[test]
fn later_commands_use_the_zone_and_the_machine_of_the_store() {
    let sandbox = Sandbox::new();
    sandbox.write("day1", local_dump(&[1, 2]));
    sandbox.write("day2", local_dump(&[2, 3]));
    sandbox
        .write("slurm.conf", "NodeName=n[1-4] CPUs=16\nPartitionName=all Nodes=ALL Default=YES\n");
    let flags = "--timezone Pacific/Auckland --cores 64";
    sandbox.ok(&format!("ingest day1 -o store {flags}"));
    let daily = "-q utilization --set interval=day --from 2024-01-02 --format csv";
    let expected = sandbox.ok(&format!("analyze day1 {flags} {daily}")).stdout;
    assert_eq!(sandbox.ok(&format!("analyze store {daily}")).stdout, expected);
    assert_eq!(sandbox.sql("store day2", "select count(*) from records"), ["3"]);
    assert!(sandbox.ok("report store -o -").stdout.contains("Pacific/Auckland"));
    let replay = sandbox.row("simulate store -o result");
    assert_eq!((&replay["cores"], &replay["cores_from"]), (&json!(64.0), &json!("store")));
    assert_eq!(sandbox.row("store info result")["timezone"], "Pacific/Auckland");
    sandbox.ok("ingest day1 -o store --rebuild");
    assert_eq!(sandbox.ok(&format!("analyze store {daily}")).stdout, expected);

    sandbox.ok("run day1 -o out --cluster slurm.conf --no-report");
    sandbox.ok("run day2 -o out --no-report");
    assert_eq!(sandbox.row("analyze out/observed")["capacity_cores"], 64.0);
    assert_eq!(sandbox.row("simulate out/observed --nodes n=+1")["cores"], 80.0);
    let target = "--target \"mean_wait_s <= 1h\"";
    assert_eq!(sandbox.row(&format!("plan out/observed {target}"))["cores"], 4.0);
    sandbox.ok(&format!("plan out/observed --vary nodes:n {target}"));
}

#[test]
fn each_cluster_of_a_store_has_its_own_machine() {
    let sandbox = Sandbox::new();
    for (name, cores) in [("fir", 8), ("oak", 32)] {
        sandbox.write(name, local_dump(&[1]));
        sandbox.ok(&format!("ingest {name} -o store --cluster-name {name} --cores {cores}"));
    }
    let csv = sandbox.ok("analyze store --format json").stdout;
    let each: Vec<Value> = serde_json::from_str(&csv).unwrap();
    assert_eq!(json!([each[0]["capacity_cores"], each[1]["capacity_cores"]]), json!([8.0, 32.0]));
    assert_eq!(sandbox.row("analyze store --merge-clusters")["capacity_cores"], 40.0);
    sandbox.ok("ingest fir oak -o store --cores 9").says(&["not remembered"]);
}

#[test]
fn a_half_written_line_gives_way_to_the_whole_one_under_any_name() {
    let line = |id| {
        format!(
            "JobId={id} UserId=u(1) GroupId=g(1) Name=j JobState=COMPLETED Partition=p \
             TimeLimit=90 StartTime=2024-01-01T09:00:00 EndTime=2024-01-01T10:00:00 \
             NodeList=n1 NodeCnt=1 ProcCnt=16 SubmitTime=2024-01-01T08:00:00\n"
        )
    };
    let whole = line(1) + &line(2);
    for name in ["log", "log.1"] {
        let sandbox = Sandbox::new();
        sandbox.write("log", &whole[..whole.len() - "6 SubmitTime=2024-01-01T08:00:00\n".len()]);
        sandbox.ok("ingest log -o store");
        assert_eq!(count(&sandbox, "records"), "2");
        sandbox.write(name, &whole);
        sandbox.ok(&format!("ingest {name} -o store"));
        assert_eq!(rows(&sandbox, "store"), rows(&sandbox, name));
    }

    let sandbox = Sandbox::new();
    for ids in [[1, 2], [3, 4]] {
        sandbox.write("log", (line(ids[0]) + &line(ids[1])).trim_end());
        sandbox.ok("ingest log -o store");
    }
    assert_eq!(count(&sandbox, "records"), "4", "a whole line needs no line end");
}

#[test]
fn a_row_with_an_absurd_time_is_rejected_and_does_not_date_the_dump() {
    // Only the end is absurd, in 2106. Or all of its times are, in 2099 or in 1970.
    let all = |time: i64| format!("{time} {time} {time} {time}");
    for times in ["0 0 5 2590900095".to_owned(), all(2_366_841_600), all(3600 - ORIGIN)] {
        let (sandbox, odd) = (Sandbox::new(), format!("60 COMPLETED {times} 1 5"));
        sandbox
            .write("first", dump(&["1 COMPLETED 0 0 5 600 4 5", "50 RUNNING 0 0 100 - 8 5", &odd]));
        sandbox.write("second", dump(&["200_[1-5] PENDING 900 900 - - 1 5"]));
        sandbox.fails("ingest first -o store --strict", 1, &["first:4"]);
        sandbox.ok("ingest first -o store").says(&["first:4"]);
        sandbox.ok("ingest second -o store");
        assert_eq!(
            sandbox.sql("store", "select core_s from ledger where job_id = '50'"),
            ["4000.0"]
        );
        assert_eq!(
            (count(&sandbox, "records"), count(&sandbox, "rejects")),
            ("3".into(), "1".into())
        );
    }
}

#[test]
fn a_log_that_is_about_the_future_is_read_whole() {
    let sandbox = Sandbox::new();
    let job = |id: i64| format!("{id} COMPLETED {0} {0} {0} {0} 1 5", id * 20_000_000);
    for ids in [0..200, 150..160] {
        let jobs = Vec::from_iter(ids.clone().map(job));
        sandbox.write("log", dump(&Vec::from_iter(jobs.iter().map(String::as_str))));
        assert_eq!(sandbox.totals("log")["jobs"], ids.count());
    }
}

#[test]
fn a_job_whose_end_the_filter_leaves_out_does_not_stay_live() {
    for inputs in [&["night1", "night2"][..], &["night2 night1"]] {
        let sandbox = Sandbox::new();
        sandbox.write("night1", dump(&["1 COMPLETED 0 0 5 60 4 5", "50 RUNNING 0 0 5 - 4 5"]));
        sandbox.write("night2", dump(&["50 FAILED 0 0 5 900 4 5"]));
        for input in inputs {
            sandbox.ok(&format!("ingest {input} -o store --where \"state <> 'failed'\""));
        }
        assert_eq!(sandbox.sql("store", "select job_id from records"), ["1"]);
        sandbox.write("again", dump(&["1 COMPLETED 0 0 5 60 4 5"]));
        sandbox.ok("ingest again -o store --where \"job_id <> '1'\"");
        assert_eq!(count(&sandbox, "records"), "1", "a filter deletes no job that has ended");
    }
}
