//! What a user sees of the commands: inputs, outputs, messages and exit statuses.

use std::io::Read;

use serde_json::json;

use crate::support::{Ran, Sandbox, dump, fixture};

const CSV_HEADER: &str =
    "job_id,num_cores,max_mem_gb,num_hosts,submit_time,start_time,finish_time\n";

fn csv_job(id: u32, cores: &str) -> String {
    format!("{id},{cores},1,1,2024-01-01T00:00:00,2024-01-01T00:01:00,2024-01-01T00:11:00\n")
}

#[test]
fn run_needs_only_a_log() {
    let sandbox = Sandbox::new();
    let ran = sandbox.ok(&format!("run {} -o out", fixture("sacct.psv")));
    assert!(ran.stderr.lines().next().unwrap().contains("observed"), "the verdict comes first");
    ran.says(&["inferred", "128 cores", "UTC"]);
    for shown in ["observed", "simulated", "mean_wait_s", "mean_run_s", "utilization_pct"] {
        assert!(ran.stdout.contains(shown), "{}", ran.stdout);
    }
    assert_eq!(sandbox.list("out/metrics"), ["summary.parquet", "utilization.parquet"]);
    let (observed, simulated) = (sandbox.totals("out/observed"), sandbox.totals("out/simulated"));
    assert_eq!((&observed["jobs"], &simulated["jobs"]), (&json!(250), &json!(250)));
    assert_eq!(observed["core_s"], simulated["core_s"]);
    assert_eq!(sandbox.list(".tmp"), [""; 0]);
}

#[test]
fn run_again_redoes_nothing_and_keeps_files_that_are_not_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("sacct.txt", dump(&["1 COMPLETED 0 0 5 60 4 5", "2 COMPLETED 1 1 60 90 4 5"]));
    let first = sandbox.ok("run . -o out");
    let files = || (sandbox.list("out/observed/records"), sandbox.list("out/simulated/records"));
    let before = files();
    let second = sandbox.ok("run . -o out");
    second.says(&["0 files read, 1 unchanged", "nothing has changed"]);
    assert_eq!((first.stdout, before), (second.stdout, files()));

    sandbox.write("out/metrics/summary.parquet", "my notes");
    sandbox.fails("run sacct.txt -o out", 1, &["summary.parquet", "not written by jobcast"]);
    assert_eq!(sandbox.read("out/metrics/summary.parquet"), b"my notes");
}

#[test]
fn run_leaves_nothing_of_an_earlier_run_beside_its_own() {
    let sandbox = Sandbox::new();
    sandbox.write("log", dump(&["1 COMPLETED 0 0 5 60 - 5"]));
    sandbox.ok("run log --cores 4 --metrics wait --no-report -o out");
    sandbox.write("out/metrics/mine.parquet", sandbox.read("out/metrics/wait.parquet"));
    sandbox.write("out/metrics/usage.parquet", "my notes");
    // The store then forgets its machine.
    sandbox.ok("run log --rebuild --force --no-report -o out").says(&["no replay"]);
    assert_eq!(sandbox.list("out"), ["metrics", "observed"]);
    assert_eq!(
        sandbox.list("out/metrics"),
        ["mine.parquet", "summary.parquet", "usage.parquet", "utilization.parquet"]
    );
}

#[test]
fn run_on_a_log_without_cores_still_measures_it() {
    let sandbox = Sandbox::new();
    sandbox.write("sacct.txt", dump(&["1 COMPLETED 0 0 5 60 - 5"]));
    sandbox.ok("run sacct.txt -o out").says(&["no replay", "--cores"]);
    assert_eq!(sandbox.list("out"), ["metrics", "observed", "report.html"]);
}

#[cfg(unix)]
#[test]
fn run_with_a_filter_measures_the_machine_on_all_jobs() {
    let sandbox = Sandbox::new();
    let jobs = format!("{} --where \"cores <= 2\"", fixture("sacct.psv"));
    let measured = |output: &str, flags: &str| {
        let ran = sandbox.ok(&format!("run {jobs} {flags} --no-report -o {output} --format json"));
        serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()[0].take()
    };
    let (run, alone) = (measured("peak", ""), sandbox.row(&format!("analyze {jobs} -q summary")));
    assert_eq!(run["capacity_cores"], alone["capacity_cores"]);
    assert!(run["machine_utilization_pct"].as_f64().unwrap() <= 100.0);
    // These cores can only be the part of the machine on which the chosen jobs ran.
    let part = measured("part", "--cores 8");
    assert_eq!(
        (&part["capacity_cores"], &part["machine_utilization_pct"]),
        (&json!(8.0), &json!(null))
    );
}

#[test]
fn a_replay_never_overwrites_its_input() {
    let sandbox = Sandbox::new();
    sandbox.write("log", dump(&["1 COMPLETED 0 0 5 60 4 5", "2 COMPLETED 1 1 60 90 2 5"]));
    sandbox.ok("simulate log -o out/simulated");
    std::fs::create_dir_all(sandbox.path("swept/results")).unwrap();
    for link in ["link", "swept/results/2"] {
        std::os::unix::fs::symlink(sandbox.path("out/simulated"), sandbox.path(link)).unwrap();
    }
    let before = sandbox.list("out/simulated/records");
    for line in [
        "simulate out/simulated --cores 2 -o out/simulated",
        "simulate link/ --cores 2 -o ./out/simulated/",
        "simulate out/simulated --cores 2 -o link",
        "sweep out/simulated --cores 2,3 --results -o swept",
        "run link --cores 2 -o out",
    ] {
        sandbox.fails(line, 1, &["both an input and the output"]);
    }
    assert_eq!(sandbox.list("out/simulated/records"), before);
    assert_eq!(sandbox.list("out"), ["simulated"]);
    assert_eq!(sandbox.list("swept/results"), ["2"]);
}

#[test]
fn every_generated_format_and_compression_reads_back_to_the_true_totals() {
    let sandbox = Sandbox::new();
    let outputs = [
        "a.csv",
        "a.swf.gz",
        "a.psv.zst",
        "a.jsonl.xz",
        "a.txt.bz2",
        "a.parquet",
        "a --to-format store",
    ];
    for output in outputs {
        let truth = sandbox.row(&format!("generate --jobs 500 --cores 64 --seed 3 -o {output}"));
        assert_eq!(sandbox.totals(output.split(' ').next().unwrap()), truth, "{output}");
    }
    sandbox.fails("generate -o a.csv", 1, &["a.csv", "--force"]);
}

#[test]
fn folders_patterns_and_standard_input_give_the_same_jobs() {
    let sandbox = Sandbox::new();
    let jobs = ["1 COMPLETED 0 0 5 60 4 5", "2 FAILED 1 1 60 90 2 5", "3 COMPLETED 2 2 70 80 1 5"];
    sandbox.write("logs/2024-01/day [1].txt", dump(&jobs[..2]));
    sandbox.write("logs/2024-02/100%.txt", dump(&jobs[1..]));
    sandbox.write("logs/README", "Monthly dumps.\n");
    let all = json!({"jobs": 3, "run_s": 95.0, "wait_s": 132.0, "core_s": 290.0});
    for input in [
        "logs",
        "logs/*/*.txt",
        "logs/**/*.txt",
        "logs/2024-0?",
        "\"logs/2024-01/day [1].txt\" logs/2024-02",
    ] {
        assert_eq!(sandbox.totals(input), all, "{input}");
    }
    sandbox.ok("ingest logs -o store").says(&["skipped logs/README", "1 record repeated"]);
    assert_eq!(sandbox.pipe("ingest - -o piped", dump(&jobs).as_bytes()).status, Some(0));
    assert_eq!(sandbox.totals("piped"), all);
    assert_eq!(sandbox.totals("piped store"), all);
}

#[test]
fn joined_archives_are_read_whole_and_cut_ones_refused() {
    let sandbox = Sandbox::new();
    for ending in ["gz", "zst", "xz", "bz2"] {
        sandbox.ok(&format!("generate --jobs 300 -o one.swf.{ending}"));
        let joined = sandbox.read(&format!("one.swf.{ending}")).repeat(2);
        sandbox.write("joined", &joined);
        sandbox.write("cut", &joined[..joined.len() - 100]);
        assert_eq!(sandbox.totals("joined")["jobs"], 600);
        sandbox.fails("ingest cut -o store", 1, &["cut", "cut short"]);
        assert_eq!(sandbox.list("store/records"), [""; 0]);
    }
}

#[test]
fn a_bad_record_is_named_and_kept_and_the_rest_is_read() {
    let sandbox = Sandbox::new();
    let log = |third| [CSV_HEADER, &csv_job(1, "1"), &csv_job(2, "1"), &csv_job(3, third)].concat();
    sandbox.write("jobs.csv", log("many"));
    sandbox.ok("ingest jobs.csv -o store").says(&["jobs.csv:4", "num_cores", "many"]);
    assert_eq!(sandbox.sql("store", "select file, line from rejects"), ["jobs.csv,4"]);
    sandbox.fails("ingest jobs.csv --strict -o strict", 1, &["jobs.csv:4", "--strict"]);

    sandbox.write("jobs.csv", log("2"));
    assert_eq!(sandbox.row("ingest jobs.csv -o store")["ran"], 1);
    assert_eq!(sandbox.sql("store", "select count(*) from rejects"), ["0"]);

    sandbox.write(
        "bad.csv",
        [CSV_HEADER, &csv_job(1, "1"), &csv_job(2, "x"), &csv_job(3, "y")].concat(),
    );
    sandbox.fails("ingest bad.csv -o bad", 1, &["bad.csv", "2 of its 3 records", "line 3"]);
    assert_eq!(sandbox.list("bad/rejects"), [""; 0]);
}

#[test]
fn dumps_with_different_columns_joined_in_one_file_are_refused() {
    let (sandbox, first) = (Sandbox::new(), dump(&["1 COMPLETED 0 0 5 60 4 5"]));
    sandbox.write("same", first.repeat(2));
    assert_eq!(sandbox.totals("same")["jobs"], 1);
    sandbox.write("mixed", first.repeat(2) + &first.replace("Eligible|Start", "Start|Eligible"));
    sandbox.fails("ingest mixed -o store", 1, &["mixed: line 5", "other columns"]);
}

#[test]
fn mistakes_are_explained() {
    let sandbox = Sandbox::new();
    sandbox.write("notes/todo.txt", "Remember the milk.\n");
    sandbox.write("sacct.txt", dump(&["1 COMPLETED 0 0 5 60 4 5"]));
    sandbox.ok("ingest sacct.txt -o store");
    sandbox.fails("run notes/todo.txt -o out", 1, &["todo.txt"]);
    sandbox.fails("run notes -o out", 1, &["notes: no job log", "todo.txt"]);
    sandbox.fails("run absent.log -o out", 1, &["absent.log: no such file"]);
    sandbox.fails("run *.acct -o out", 1, &["no file matches"]);
    sandbox.fails("run gs://bucket/key -o out", 1, &["gs://"]);
    sandbox.fails("ingest sacct.txt -o sacct.txt", 1, &["holds a file"]);
    sandbox.fails("ingest store -o store", 1, &["both an input and the output"]);
    sandbox.fails("simulate sacct.txt -o store", 1, &["a store of logs"]);
    sandbox.fails("simulate sacct.txt --temp-dir nowhere", 1, &["nowhere", "--temp-dir"]);
    sandbox.fails("ingest sacct.txt -o -", 2, &["a store is a folder"]);
    sandbox.fails("simulate store --policy eazy", 2, &["easy", "fcfs"]);
    sandbox.fails("simulate store --from 2024-02-01 --to 2024-01-01", 2, &["--from"]);
    sandbox.fails("simulate store --where \"qeue = 1\"", 2, &["qeue"]);
    sandbox.fails("simulate store --timezone Mars/Olympus", 2, &["America/Chicago"]);
    assert_eq!(sandbox.list("out"), [""; 0]);
}

#[test]
fn a_window_keeps_every_job_that_overlaps_it() {
    let sandbox = Sandbox::new();
    let jobs = [
        "1 COMPLETED 0 0 0 50 1 5",
        "2 COMPLETED 0 0 50 70 1 5",
        "3 COMPLETED 100 100 200 210 1 5",
        "4 COMPLETED 120 120 120 130 1 5",
    ];
    sandbox.write("sacct.txt", dump(&jobs));
    let (from, to) = ("--from 2024-01-01T00:01", "--to 2024-01-01T00:02");
    for (n, (window, kept)) in
        [(from.to_owned(), "2 3 4"), (to.to_owned(), "1 2 3"), (format!("{from} {to}"), "2 3")]
            .iter()
            .enumerate()
    {
        let row = sandbox.row(&format!("ingest sacct.txt {window} -o store{n}"));
        let ids = sandbox.sql(&format!("store{n}"), "select job_id from records order by 1");
        assert_eq!(
            (ids.join(" "), &row["outside_window"]),
            (kept.to_string(), &json!(4 - ids.len()))
        );
    }
    assert_eq!(
        sandbox.row("ingest sacct.txt -o store2")["ran"],
        2,
        "a wider window reads the file again"
    );
}

#[test]
fn an_anonymous_export_keeps_the_jobs_and_none_of_the_names() {
    let mut sandbox = Sandbox::new();
    let export = format!("export {} --to-format csv --anonymize", fixture("sacct.psv"));
    assert_ne!(sandbox.ok(&export).stdout, sandbox.ok(&export).stdout);
    sandbox.env.insert("JOBCAST_ANONYMIZE_KEY", "a long secret".to_owned());
    let text = sandbox.ok(&export).stdout;
    assert_eq!(text, sandbox.ok(&export).stdout);
    assert!(["alice", "physics", "a000"].iter().all(|name| !text.contains(&format!(",{name},"))));
    sandbox.write("shared.csv", text);
    assert_eq!(sandbox.totals("shared.csv"), sandbox.totals(&fixture("sacct.psv")));
}

#[test]
fn text_from_a_log_stays_text() {
    let sandbox = Sandbox::new();
    let times = "2024-01-01T00:00:00|2024-01-01T01:00:00";
    sandbox.write(
        "sacct.txt",
        format!("JobID|JobName|Start|End\n1|=1+1|{times}\n2|\x1b[2J|{times}\n"),
    );
    assert_eq!(sandbox.sql("sacct.txt", "select name from jobs where job_id = '1'"), ["'=1+1"]);
    let table = sandbox.ok("sql sacct.txt -c \"select name from jobs\"").stdout;
    assert!(table.contains("[2J") && !table.contains('\x1b'), "{table}");
}

#[test]
fn a_flag_in_a_hint_is_safe_to_paste_into_a_shell() {
    let sandbox = Sandbox::new();
    let row = |cluster| format!("1,{cluster},1,1700000000,1700000000,1700000060\n");
    let header = "job_id,cluster,cores,submit_time,start_time,end_time\n";
    sandbox.write("log.csv", [header, &row("a'$(id)"), &row("b")].concat());
    let flag = r"--where 'cluster = '\''a'\'''\''$(id)'\'''";
    sandbox.fails("simulate log.csv", 1, &[flag]);
}

#[test]
fn only_the_ending_of_a_name_gives_its_format_and_lost_gpus_are_reported() {
    let sandbox = Sandbox::new();
    let generate = "generate --jobs 50 --cores 640 --node-cores 64 --gpu-share 0.5 -o";
    sandbox.write("parquet/other", "");
    sandbox.ok(&format!("{generate} parquet/sacct"));
    assert!(sandbox.read("parquet/sacct").starts_with(b"JobID"));
    let with_gpus = sandbox.sql("parquet/sacct", "select count(*) from jobs where gpus > 0");
    let warning = ["no column for GPUs", &format!("({})", with_gpus[0])];
    sandbox.ok(&format!("{generate} JOBS.CSV.GZ")).says(&warning);
    assert!(sandbox.read("JOBS.CSV.GZ").starts_with(&[0x1f, 0x8b]));
    sandbox.ok("export parquet/sacct -o jobs.swf").says(&warning);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let sandbox = Sandbox::new();
    sandbox.ok("generate --jobs 5000 --to-format store -o store");
    for line in [
        "generate",
        "export store --to-format jsonl",
        "export store --to-format parquet",
        "sql store -c \"select * from jobs\" --format csv",
    ] {
        let mut child = sandbox.command(&format!("{line} --quiet")).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert_eq!((ran.status, ran.stderr.as_str()), (Some(0), ""), "{line}");
    }
}

#[cfg(not(feature = "distributed"))]
#[test]
fn a_build_without_the_feature_says_how_to_get_it() {
    for line in ["scheduler", "executor df://127.0.0.1", "sql store --remote df://127.0.0.1"] {
        Sandbox::new().fails(line, 2, &["--features distributed"]);
    }
}
