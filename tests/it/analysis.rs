//! What `sql`, `analyze` and `compare` do around their rows: notes, files, plans, limits, the shell.

use std::io::Read;
use std::sync::atomic::Ordering;

use jobcast::analysis::{AnalysisError, Library, Scope, Session};
use jobcast::runtime::RuntimeError;
use jobcast::store::{Context, Ingest, StoreError};
use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::json;

use crate::support::{ORIGIN, Sandbox, dump, fixture};

/// A sandbox that holds the files of `test_files/analysis/`.
fn site() -> Sandbox {
    let sandbox = Sandbox::new();
    let folder = fixture("analysis");
    for entry in std::fs::read_dir(folder.trim_matches('"')).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_file() {
            sandbox
                .write(entry.file_name().to_str().unwrap(), std::fs::read(entry.path()).unwrap());
        }
    }
    sandbox
}

#[test]
fn what_is_missing_or_assumed_is_noted_once() {
    let sandbox = site();
    let ran = sandbox.ok("analyze bare.csv -q efficiency");
    ran.says(&["no queue, time_limit_s, cores, mem_mib, cpu_used_s, mem_used_mib or gpu_used_pct"]);
    sandbox.ok("analyze site.csv -q wait --set by=qos").says(&["no qos"]);

    let overview = sandbox.ok("analyze site.csv");
    assert_eq!(overview.stderr.matches("inferred from its peak use").count(), 1);
    overview.says(&["--cores or --capacity"]);
    assert!(overview.stdout.contains("Waits by queue") && overview.stdout.contains("ann"));
    assert!(!sandbox.ok("analyze site.csv --cores 16").stderr.contains("inferred"));

    sandbox.write("east.csv", "cluster,cores\neast,4\n");
    sandbox.ok("analyze clusters.csv --capacity east.csv").says(&["no row for west"]);
}

#[test]
fn the_list_of_queries_names_the_flags_that_go_with_them() {
    let list = site().ok("analyze --list").stdout;
    assert!(list.contains("--explain") && list.contains("--from and --to"), "{list}");
}

#[test]
fn every_query_runs_on_a_bare_log_on_several_clusters_and_on_a_replay() {
    let sandbox = site();
    sandbox.ok("simulate site.csv --cores 8 -o replay");
    for query in Library::builtin().iter() {
        let name = query.name();
        sandbox.ok(&format!("analyze bare.csv -q {name}"));
        sandbox.ok(&format!("analyze replay -q {name} --to 2024-02-01"));
        let csv = sandbox.ok(&format!("analyze clusters.csv -q {name} --format csv")).stdout;
        assert!(csv.lines().next().unwrap().split(',').any(|column| column == "cluster"), "{name}");
    }
}

#[test]
fn an_invalid_input_file_is_named_with_the_cause() {
    let sandbox = site();
    sandbox.write("sizes.csv", "from,cores\n2024-01-01,16\n2024-02-01,many\n");
    sandbox.fails("analyze site.csv --capacity sizes.csv", 1, &["sizes.csv", "line 3", "many"]);
    sandbox.write("sizes.csv", "form,cores\n2024-01-01,16\n");
    sandbox.fails("analyze site.csv --capacity sizes.csv", 1, &["form"]);
    sandbox.write("sizes.csv", "# None yet.\nfrom, cores\n");
    sandbox.fails("analyze site.csv --capacity sizes.csv", 1, &["sizes.csv", "no rows"]);
    sandbox.write("own/top.sql", "-- Top.\n-- $n (integer): How many.\nSELECT $n");
    sandbox.fails("analyze site.csv --queries own -q top", 1, &["top.sql", "integer"]);
    sandbox.write("own/top.sql", "SELECT $n");
    sandbox.fails("analyze site.csv --queries own -q top", 1, &["$n is not a parameter"]);
    sandbox.fails("analyze site.csv --queries absent", 1, &["absent"]);
    sandbox.fails("analyze site.csv --where cores", 2, &["neither true nor false"]);
    sandbox.fails("analyze site.csv --where \"cores > 1 queue\"", 2, &["queue"]);
}

#[test]
fn a_long_chain_of_operators_is_answered_or_refused_and_overflows_no_stack() {
    let sandbox = site();
    let chain = |terms| Vec::from_iter((0..terms).map(|n| format!("cores < {n}"))).join(" or ");
    let count = |terms| {
        format!("sql site.csv -c \"select count(*) as n from jobs where {}\"", chain(terms))
    };
    assert_eq!(sandbox.row(&count(490)), json!({"n": 5}));
    sandbox.fails(&count(5_000), 1, &["IN (...)"]);
    sandbox.fails(&format!("analyze site.csv --where \"{}\"", chain(5_000)), 2, &["IN (...)"]);
    sandbox.fails("analyze site.csv --where \"count(*) > 1\"", 2, &["one row at a time"]);
}

#[test]
fn a_result_goes_to_a_file_whole_or_not_at_all() {
    let sandbox = site();
    let query = "sql site.csv -c \"select job_id, run_s from jobs where cores = 8 order by 1\"";
    for name in ["out.csv", "out.json", "out.parquet"] {
        assert_eq!(sandbox.ok(&format!("{query} -o {name}")).stdout, "");
        sandbox.fails(&format!("{query} -o {name}"), 1, &["--force"]);
    }
    assert_eq!(sandbox.read("out.csv"), b"job_id,run_s\n1,7200.0\n5,3600.0\n");
    let rows: serde_json::Value = serde_json::from_slice(&sandbox.read("out.json")).unwrap();
    assert_eq!(rows[1], json!({"job_id": "5", "run_s": 3600.0}));
    let parquet = SerializedFileReader::new(bytes::Bytes::from(sandbox.read("out.parquet")));
    let parquet = parquet.unwrap();
    let rows = parquet.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string());
    assert_eq!(rows.last().unwrap(), "{job_id: \"5\", run_s: 3600.0}");

    let before = sandbox.read("out.csv");
    sandbox.fails(
        "sql site.csv -c \"select 1; select nothing\" -o out.csv --force",
        1,
        &["nothing"],
    );
    sandbox.fails("sql site.csv -c \"select 1; select 2\" -o out.csv --force", 2, &["several"]);
    assert_eq!(sandbox.read("out.csv"), before);
    sandbox.fails(&format!("{query} -o out.xlsx"), 2, &[".parquet"]);
}

#[test]
fn a_filter_on_time_skips_parts_and_time_order_needs_no_sort() {
    let sandbox = Sandbox::new();
    let jobs =
        (0..30_000).map(|n| format!("{n} COMPLETED {0} {0} {0} {1} 1 5", n * 60, n * 60 + 30));
    let jobs: Vec<_> = jobs.collect();
    sandbox.write("log", dump(&jobs.iter().map(String::as_str).collect::<Vec<_>>()));
    sandbox.ok("ingest log -o store --memory-limit 8MiB");
    let parts = sandbox.list("store/records");
    assert!((3..=10).contains(&parts.len()), "a plan shows five files of each group: {parts:?}");

    let plan = |flags: &str, query: &str| {
        sandbox.sql(&format!("store --threads 2 {flags}"), &format!("explain {query}")).concat()
    };
    let read = |flags, query| {
        let plan = plan(flags, query);
        (0..parts.len()).filter(|&part| plan.contains(&parts[part])).collect::<Vec<_>>()
    };
    let last = parts.len() - 1;
    assert_eq!(read("", "select sum(core_s) from jobs").len(), parts.len());
    assert_eq!(read("", "select sum(core_s) from jobs where start_time < '2024-01-02'"), [0]);
    assert_eq!(
        read(
            "--timezone Asia/Tokyo",
            "select max(cores) from records where end_time >= '2024-01-22'"
        ),
        [last]
    );
    assert_eq!(read("--from 2024-01-21", "select sum(core_s) from ledger"), [last]);
    let sum = "select sum(core_s) from jobs";
    assert_eq!(read(r#"--where "start_time < '2024-01-02' and cores > 0""#, sum), [0]);
    assert_eq!(read(r#"--where "licenses = 'none has any'""#, sum), [0; 0]);
    assert!(!plan("", "select job_id from jobs order by arrival_time").contains("SortExec"));
    assert_eq!(
        sandbox.sql("store", "select count(*) from jobs where start_time < '2024-01-02'"),
        ["1440"]
    );

    sandbox.write(&format!("store/records/{}", parts[last]), "damaged");
    let first_day = sandbox.ok(r#"export store --to-format csv --where "end_time < '2024-01-02'""#);
    assert_eq!(first_day.stdout.lines().count(), 1 + 24 * 60);
}

#[test]
fn past_the_memory_limit_a_query_spills_or_says_why_it_cannot() {
    let sandbox = site();
    let sql = |query| format!("sql site.csv --memory-limit 32MiB -c \"{query}\"");
    let sorted = "select value from range(3000000) order by -value offset 2999999";
    assert_eq!(sandbox.row(&sql(sorted)), json!({"value": 0}));
    let ranked = "select percentile(value + 0.5, 25) as p25 from range(600000)";
    assert_eq!(sandbox.row(&sql(ranked)), json!({"p25": 149_999.5}));
    for held in [
        "select max(total) from (select sum(value) over () + value as total from range(9000000))",
        "select count(*) from range(9000000) as a join range(9000000) as b on a.value * 7 = b.value * 9",
    ] {
        sandbox.fails(&sql(held), 1, &["32 MiB", "--memory-limit"]);
    }
    assert_eq!(sandbox.list(".tmp"), [""; 0]);
}

#[test]
fn rows_stream_and_a_closed_pipe_ends_the_query() {
    let sandbox = site();
    let endless = "sql site.csv --format csv -c \"select value from range(1000000000000)\"";
    let mut child = sandbox.command(endless).spawn().unwrap();
    let mut first = [0; 8];
    child.stdout.take().unwrap().read_exact(&mut first).unwrap();
    assert_eq!((&first, child.wait().unwrap().code()), (b"value\n0\n", Some(0)));
}

#[test]
fn an_interrupt_ends_the_query_and_not_the_session() {
    let (sandbox, context) = (site(), Context::default());
    let (store, _) =
        Ingest::new([sandbox.path("site.csv").to_str().unwrap()]).open(&context).unwrap();
    let session = Session::new(&context, &store, &Scope::default()).unwrap();
    let mut endless = session.sql("select sum(value % 7) from range(1000000000000)").unwrap();
    std::thread::scope(|scope| {
        let outcome = scope.spawn(|| endless.next());
        context.interrupt.store(true, Ordering::Relaxed);
        let outcome = outcome.join().unwrap();
        assert!(matches!(
            outcome,
            Some(Err(AnalysisError::Store(StoreError::Runtime(RuntimeError::Interrupted))))
        ));
    });
    context.interrupt.store(false, Ordering::Relaxed);
    let rows = session.sql("select * from jobs").unwrap().map(|batch| batch.unwrap().num_rows());
    assert_eq!(rows.sum::<usize>(), 5);
}

#[test]
fn the_shell_reads_commands_and_statements_of_several_lines() {
    let sandbox = site();
    let script = "\\d\n-- a comment\nselect count(*) as n\nfrom jobs where name != ';';\n\\d rejects\nselect 2 as last";
    let ran = sandbox.pipe("sql site.csv --table b=bare.csv --format csv", script.as_bytes());
    let tables = "name\nb\nb.jobs\nb.ledger\nb.left_out\nb.records\nb.rejects\njobs\nledger\nleft_out\nrecords\nrejects\n";
    assert!(ran.stdout.starts_with(&format!("{tables}n\n5\n")), "{}", ran.stdout);
    assert!(
        ran.stdout.contains("\nreason,") && ran.stdout.ends_with("last\n2\n"),
        "{}",
        ran.stdout
    );

    let ran = sandbox.pipe("sql site.csv", b"select nothing;\nselect 1;\n");
    assert_eq!((ran.status, ran.stdout.as_str()), (Some(1), ""));
    sandbox.fails("sql -", 2, &["-c"]);
}

#[test]
fn a_log_and_its_own_replay_give_fidelity() {
    let sandbox = Sandbox::new();
    // On one core, first come first served, these wait 0, 100 and 200 s. The wide one is rejected.
    let jobs = [
        "1 COMPLETED 0 0 0 100 1 5",
        "2 COMPLETED 0 0 150 250 2 5",
        "2 COMPLETED 0 0 250 350 1 5",
        "3 COMPLETED 0 0 350 450 1 5",
    ];
    sandbox.write("log", dump(&jobs));
    sandbox.ok("simulate log --cores 1 --policy fcfs -o replay");
    let row = sandbox.row("compare log replay");
    let figure = |name: &str| (row[name].as_f64().unwrap() * 1e4).round() / 1e4;
    assert_eq!(["jobs", "only_in_base", "only_in_other"].map(figure), [3.0, 1.0, 0.0]);
    // Observed waits are 0, 250 and 350, so r is 35000 / sqrt(65000 x 20000).
    let fidelity = ["mean_wait_error_pct", "median_start_error_s", "wait_correlation"];
    assert_eq!(fidelity.map(figure), [-50.0, 150.0, 0.9707]);
    assert!(sandbox.row("compare replay log")["wait_correlation"].is_null());
}

/// A `console` block is a command after `$ `, and then all that it prints.
#[test]
fn the_examples_in_the_manual_print_what_it_shows() {
    let sandbox = site();
    let pages = [
        include_str!("../../docs/reference/queries.md"),
        include_str!("../../docs/reference/schema.md"),
    ];
    let blocks = pages.iter().flat_map(|page| page.split("```console\n$ jobcast ").skip(1));
    let mut checked = 0;
    for block in blocks.map(|rest| rest.split("```").next().unwrap().replace("\\\n", " ")) {
        let (command, shown) = block.split_once('\n').unwrap();
        assert_eq!(sandbox.ok(command).stdout, shown, "jobcast {command}");
        checked += 1;
    }
    assert!(checked >= 5);
}

#[test]
fn every_column_is_known_by_its_bare_name() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "job_id,cluster,start_time,end_time\n1,alder,1700000000,1700000060\n");
    sandbox.ok("cost log.csv -o priced");
    let tables = "select table_name, string_agg(column_name, ' ') from information_schema.columns \
                  where table_name in ('ledger', 'rejects', 'instance_hours') group by 1";
    let tables = sandbox.sql("priced", tables);
    assert_eq!(tables.len(), 3);
    let select = |line: &String| {
        let (table, names) = line.split_once(',').unwrap();
        format!("select 1, {} from {table} limit 0", names.replace(' ', ", "))
    };
    sandbox.sql("priced", &Vec::from_iter(tables.iter().map(select)).join("; "));

    let query = "select job_id, cluster, count(*) over (partition by job_id, cluster) as n from \
                 records where cluster in ('a', cluster) group by job_id, cluster order by 1, cluster";
    let input = "log.csv --where \"coalesce(queue, cluster) = 'alder'\"";
    assert_eq!(sandbox.sql(input, query), ["1,alder,1"]);
}

#[test]
fn the_first_days_of_a_dump_do_not_count_as_idle() {
    // Four cores are busy throughout thirty days. One of them has a job that was submitted sixty days
    // before those, and has run for two.
    const DAY: i64 = 86_400;
    let (start, mut rows) = (60 * DAY, Vec::new());
    rows.push(format!("1 COMPLETED 0 0 {} {} 1 -", start - 2 * DAY, start + 30 * DAY));
    rows.push(format!("2 COMPLETED {0} {0} {0} {start} 3 -", start - 3600));
    for (id, from) in (3..).zip((start..start + 30 * DAY).step_by(6 * 3600)) {
        rows.push(format!("{id} COMPLETED {from} {from} {from} {} 3 -", from + 6 * 3600));
    }
    let sandbox = Sandbox::new();
    sandbox.write("dump.txt", dump(&Vec::from_iter(rows.iter().map(String::as_str))));

    let summary = "analyze dump.txt -q summary --cores 4";
    sandbox.ok(summary).says(&["only a few jobs from before 2024-03-01 00:00 UTC"]);
    let row = sandbox.row(summary);
    let figures = ["utilization_pct", "makespan_s", "jobs", "core_hours"].map(|it| &row[it]);
    assert_eq!(figures, [&json!(100.0), &json!(30.0 * DAY as f64), &json!(122), &json!(2931.0)]);
    let chosen = sandbox.row(&format!("{summary} --where \"cores = 1\""));
    let shares = [&chosen["utilization_pct"], &chosen["machine_utilization_pct"]];
    assert_eq!(shares, [&json!(25.0), &json!(100.0)]);

    let months = "analyze dump.txt -q utilization --set interval=month --cores 4 --format csv";
    let months = sandbox.ok(months).stdout;
    let incomplete = months.lines().next().unwrap().split(',').position(|it| it == "incomplete");
    let flags = months.lines().skip(1).map(|row| row.split(',').nth(incomplete.unwrap()).unwrap());
    assert_eq!(Vec::from_iter(flags.take(2)), ["true", "true"]);

    // In a replay the early job starts at once, and has ended before the others come.
    let replay = sandbox.row("simulate dump.txt --cores 4 --policy easy -o replay");
    let stored = sandbox.row("analyze replay -q summary");
    assert_eq!([&replay["utilization_pct"], &stored["utilization_pct"]], [&json!(75.0); 2]);

    sandbox.ok("report dump.txt --cores 4 -o report.html");
    let page = String::from_utf8(sandbox.read("report.html")).unwrap();
    assert!(page.contains("kept 100% of its 4 cores busy"));
}

#[test]
fn the_first_days_of_a_dump_are_not_idle_hours_or_an_earlier_period() {
    // One node of four cores is full from March to May. The dump also has a job of one core that waited
    // throughout January and February, and ran for an hour before 1 March.
    const DAY: i64 = 86_400;
    let (start, mut log) =
        (ORIGIN + 60 * DAY, "JobID|Submit|Start|End|NCPUS|NodeList\n".to_owned());
    log += &format!("1|{ORIGIN}|{}|{start}|1|n1\n", start - 3600);
    for (id, from) in (2..).zip((start..start + 92 * DAY).step_by(6 * 3600)) {
        log += &format!("{id}|{from}|{from}|{}|4|n1\n", from + 6 * 3600);
    }
    let sandbox = Sandbox::new();
    sandbox.write("dump.txt", log);
    let row = |flags: &str| sandbox.row(&format!("analyze dump.txt --cores 4 {flags}"));

    assert_eq!(row("-q idle --set interval=year")["idle_core_hours"], json!(0.0));
    assert_eq!(row("-q occupation")["bubble_core_h"], json!(0.0));
    assert!(row("-q summary --to 2024-02-29T23:30")["utilization_pct"].is_null());
    let previous = |period: &str| {
        row(&format!("-q summary --against previous {period}"))["previous_core_hours"].clone()
    };
    assert!(previous("--from 2024-03-01 --to 2024-04-01").is_null());
    assert_eq!(previous("--from 2024-04-01 --to 2024-05-01"), json!(2976.0));

    let page = sandbox.ok("report dump.txt --cores 4 --to 2024-04-01 -o -").stdout;
    assert!(page.contains("Feb 2024*") && page.contains("only a few jobs from before"));
    assert!(!page.contains("against Feb 2024") && !page.contains("stood idle"));
}
