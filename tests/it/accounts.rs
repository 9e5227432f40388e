//! Departments, periods, charges and energy: the files that feed them, and the pages and metrics
//! that come of them. `tests/slt/accounts.slt` has the figures that can be added up by hand.

use std::collections::BTreeMap;

use calamine::{Data, Reader, Xlsx};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::report::{assert_says, hostile_log, sections};
use crate::support::{ORIGIN, Sandbox, fixture};

/// A sandbox with the files of `test_files/analysis` that these tests use.
pub fn site() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["year.csv", "org.csv", "rates.csv", "slurm.conf", "accounts.cfg"] {
        let path = fixture(&format!("analysis/{name}"));
        sandbox.write(name, std::fs::read(path.trim_matches('"')).unwrap());
    }
    sandbox
}

fn rows(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    serde_json::from_str(&sandbox.ok(&format!("{line} --format json")).stdout).unwrap()
}

fn text(sandbox: &Sandbox, file: &str) -> String {
    String::from_utf8(sandbox.read(file)).unwrap()
}

#[test]
fn an_organisation_is_read_as_people_save_it() {
    let sandbox = site();
    let ask = |file: &str| {
        sandbox
            .ok(&format!("analyze year.csv --org {file} -q usage --set by=department --format csv"))
    };
    let clean = ask("org.csv");
    clean.says(&["the totals include 1 job with no department, such as those of guest"]);
    let untidy = "Accounts, 2024\r\n\r\n Account ;Name;Department;;\r\nASTRO;x;\"Physics\";;\r\n;;;;\r\n\
                  fluids;\"y; z\";Physics \r\n# new\r\nnlp;;Computing\r\nnlp;;Computing\r\n";
    let utf16 = "\u{feff}account\tdepartment\nastro\tPhysics\nfluids\tPhysics\nnlp\tComputing\n";
    sandbox.write("untidy.csv", untidy);
    sandbox.write("utf16.txt", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)));
    for file in ["untidy.csv", "utf16.txt"] {
        assert_eq!(ask(file).stdout, clean.stdout, "{file}");
    }
    let names = "select distinct org_name from jobs where account = 'fluids'";
    assert_eq!(sandbox.sql("year.csv --org untidy.csv", names), ["y; z"]);

    sandbox.write("excel.csv", b"account;department\r\nastro;G\xe9od\xe9sie\r\n");
    let excel = ask("excel.csv");
    excel.says(&["excel.csv is not UTF-8, and was read as Windows-1252"]);
    assert!(excel.stdout.contains("Géodésie,2,120.0"), "{}", excel.stdout);
    let joined = sandbox.ok("sql year.csv --table units=excel.csv -c \"select * from units\"");
    joined.says(&["read as Windows-1252"]);
    assert!(joined.stdout.contains("Géodésie"), "{}", joined.stdout);

    sandbox.write("users.csv", "user,department\ndee,Visitors\nann,Elsewhere\n");
    let both = ask("org.csv --org users.csv");
    assert!(both.stdout.contains("Visitors,1,8.0") && !both.stdout.contains("Elsewhere"));
    assert!(!both.stderr.contains("no department"));
}

#[test]
fn the_tree_of_sacctmgr_gives_departments() {
    let query = "select distinct account, department, parent_account from jobs order by 1";
    let expected =
        ["astro,physics,physics", "fluids,physics,physics", "guest,,", "nlp,computing,computing"];
    assert_eq!(site().sql("year.csv --org accounts.cfg", query), expected);
    let of_cluster = "analyze year.csv --cluster slurm.conf --cluster accounts.cfg -q usage";
    site().ok(&format!("{of_cluster} --set by=department")).says(&["1 job with no department"]);
    assert!(!site().ok(of_cluster).stderr.contains("department"));
}

#[test]
fn a_wrong_file_is_refused_with_its_line() {
    let sandbox = site();
    for (flag, content, words) in [
        ("--org", &b"dept,pi\nPhysics,x\n"[..], ["line 1", "account, user_name or group_name"]),
        ("--org", b"account,pi\na,x\n\n# moved\nb,y\na,z\n", ["line 6", "\"x\" on line 2"]),
        ("--org", b"account,pi\na,Smith, J.\n", ["line 2", "no heading"]),
        ("--org", b"account,pi\na,x\n,y\n", ["line 3", "account is missing"]),
        ("--org", b"account,pi\na,\"x\nb,y\n", ["line 2", "never closed"]),
        ("--org", b"account,pi\na,x\nb,\xcf\xe5\xf2\xf0\xee\xe2\n", ["line 3", "UTF-8"]),
        ("--rates", b"queue,core_hours\ncpu,1\n", ["line 1", "core_hours"]),
        ("--rates", b"queue;core_hour\ncpu;0,5\ngpu;1,000\n", ["line 3", "1,000"]),
        ("--rates", b"queue,core_hour\ncpu,1\nCPU,2\n", ["line 3", "line 2 gives core_hour"]),
        ("--carbon", b"time,grams\n2024-01-01,5\nsoon,6\n", ["line 3", "soon"]),
    ] {
        sandbox.write("wrong.csv", content);
        sandbox.fails(&format!("analyze year.csv -q energy {flag} wrong.csv"), 1, &words);
    }
    sandbox.fails("analyze year.csv -q usage --set by=department", 2, &["--org"]);
    sandbox.fails("analyze year.csv -q usage --against previous", 2, &["--from"]);
    sandbox.fails("analyze year.csv --from last-moon", 2, &["now-30days"]);

    sandbox.write("few.csv", "partition,core_hour\ngpu,1\n");
    let unpriced = sandbox
        .ok("analyze year.csv -q chargeback --rates few.csv --set by=none --format csv --quiet");
    unpriced.says(&["no price for 4 jobs, such as those of cpu"]);
    assert!(unpriced.stdout.contains(",50.0,1268.0"), "{}", unpriced.stdout);
}

#[test]
fn periods_are_named_from_now() {
    let (sandbox, now) = (Sandbox::new(), jiff::Timestamp::now().as_second());
    let job =
        |days: i64| format!("{days}|{}|{}|1\n", now - days * 86_400, now - days * 86_400 + 60);
    sandbox.write("log", format!("JobID|Start|End|NCPUS\n{}{}{}", job(3), job(40), job(900)));
    for (window, jobs) in
        [("--from now-30days", 1), ("--to today-1week", 2), ("--from last-year", 2)]
    {
        assert_eq!(sandbox.totals(&format!("log {window}"))["jobs"], jobs, "{window}");
    }
    let year = sandbox.row(
        "sql log --from last-year --to last-year -c \"select seconds_between($from, $to) as s\"",
    );
    assert!([365.0, 366.0].contains(&(year["s"].as_f64().unwrap() / 86_400.0)));
}

/// Against a count of every hour, on jobs that begin and end on the hour.
#[test]
fn hours_by_interval_and_blockers_match_a_naive_count() {
    let (sandbox, mut random) = (Sandbox::new(), ChaCha8Rng::seed_from_u64(18));
    let jobs = Vec::from_iter((0..300).map(|_| {
        let submit = random.random_range(0..400_i64);
        let start = submit + random.random_range(0..6) * random.random_range(0..2);
        let run = random.random_range(0..8) * random.random_range(1..10);
        (random.random_range(0..5), random.random_range(1..9), submit, start, start + run)
    }));
    let line = |(id, (account, cores, submit, start, end)): (usize, &(i64, i64, i64, i64, i64))| {
        let [submit, start, end] = [submit, start, end].map(|hour| ORIGIN + hour * 3600);
        format!("{id}|a{account}|{cores}|{submit}|{start}|{end}\n")
    };
    let lines = String::from_iter(jobs.iter().enumerate().map(line));
    sandbox.write("log", format!("JobID|Account|NCPUS|Submit|Start|End\n{lines}"));

    let (mut daily, mut blame) = (BTreeMap::<_, f64>::new(), BTreeMap::<_, [f64; 2]>::new());
    for hour in 30..330 {
        let running = Vec::from_iter(jobs.iter().filter(|job| (job.3..job.4).contains(&hour)));
        let waiting =
            jobs.iter().filter(|job| job.0 == 0 && (job.2..job.3).contains(&hour)).count();
        let all: i64 = running.iter().map(|job| job.1).sum();
        for &&(account, cores, ..) in &running {
            let key = (format!("2024-01-{:02}T00:00:00Z", hour / 24 + 1), format!("a{account}"));
            *daily.entry(key).or_default() += cores as f64;
            if waiting > 0 {
                let [held, waited] = blame.entry(format!("a{account}")).or_default();
                *held += cores as f64;
                *waited += waiting as f64 * cores as f64 / all as f64;
            }
        }
    }
    let ask = "analyze log --set by=account --from 2024-01-02T06:00 --to 2024-01-14T18:00";
    let name = |row: &Value, column: &str| row[column].as_str().unwrap().to_owned();
    let number = |row: &Value, column: &str| row[column].as_f64().unwrap();
    let usage = rows(&sandbox, &format!("{ask} -q usage --set interval=day"));
    let found = usage
        .iter()
        .map(|row| ((name(row, "interval_time"), name(row, "account")), number(row, "core_hours")));
    assert_eq!(BTreeMap::from_iter(found.filter(|(_, hours)| *hours > 0.0)), daily);
    let started = jobs.iter().filter(|job| (30..330).contains(&job.3)).count();
    assert_eq!(usage.iter().map(|row| number(row, "jobs")).sum::<f64>(), started as f64);

    let blockers = rows(&sandbox, &format!("{ask} -q blockers --where \"account = 'a0'\""));
    assert_eq!(blockers.len(), blame.len());
    for row in &blockers {
        let [held, waited] = blame[&name(row, "account")];
        assert_eq!(number(row, "core_hours"), held);
        assert!((number(row, "waiting_job_hours") - waited).abs() < 1e-9, "{row}");
    }
}

#[test]
fn the_statement_has_the_figures_of_the_other_queries() {
    let sandbox = site();
    let ask = |query: &str| sandbox.row(&format!("analyze year.csv -q {query} --set by=none"));
    let statement = ask("statement");
    let mut compared = 0;
    for query in ["footprint", "chargeback", "energy"] {
        for (column, value) in ask(query).as_object().unwrap() {
            if let (Some(own), Some(other)) = (statement[column].as_f64(), value.as_f64()) {
                assert!((own - other).abs() <= 1e-9 * other, "{column} of {query}");
                compared += 1;
            }
        }
    }
    assert!(compared >= 15, "{compared}");
}

#[test]
fn a_plain_table_keeps_its_columns_and_their_types() {
    let sandbox = site();
    sandbox.write("grants.csv", "Job ID;Code;Budget (EUR);Ends\n1;007;2,5;2024-03-01\n4;12;10;\n");
    let query = "select code, budget_eur * 2, ends > end_time from jobs join grants using (job_id) order by 1";
    assert_eq!(
        sandbox.sql("year.csv --table grants=grants.csv", query),
        ["007,5.0,true", "12,20.0,"]
    );
    sandbox.ok("sql year.csv --table g=grants.csv -c \"select * from g\" -o grants.parquet");
    assert_eq!(sandbox.sql("year.csv --table grants=grants.parquet", query)[0], "007,5.0,true");
    let own = "select count(*) from information_schema.columns where table_name = 'own'";
    assert_eq!(sandbox.sql("year.csv --plain-table own=year.csv", own), ["18"]);
}

#[test]
fn the_page_has_periods_departments_charges_and_energy() {
    let sandbox = site();
    let flags = "year.csv --org org.csv --cluster slurm.conf --rates rates.csv -o -";
    let page = sandbox.ok(&format!("report {flags} --where \"cores > 1\"")).stdout;
    assert_eq!(
        sections(&page)[1..6],
        ["By month", "Departments", "Charges", "Energy", "Partitions"]
    );
    assert_says(
        &page,
        &[
            "<h1>Cluster report, where cores &#62; 1</h1>",
            "Physics had the most core-hours: 73%.",
            "The totals include 1 job with no department",
            "No PI",
            "The jobs come to 59.80",
            "Green Algorithms",
        ],
    );
    let february = sandbox.ok(&format!("report {flags} --from 2024-02-01 --to 2024-03-01")).stdout;
    assert_says(&february, &["Feb 2024 against Jan 2024: core-hours +46% and jobs +50%."]);
    let year = sandbox.ok(&format!("report {flags} --from 2024-01-01 --to 2025-01-01")).stdout;
    assert!(year.contains("does not reach back") && !year.contains("2024 against 2023"));
    sandbox.fails("report year.csv --set by=user", 2, &["core_hour"]);
}

#[test]
fn each_page_names_only_its_own() {
    let sandbox = site();
    sandbox.ok(
        "report year.csv --org org.csv --each department -o pages --where \"user_name <> 'zed'\"",
    );
    assert_eq!(
        sandbox.list("pages"),
        ["computing.html", "index.html", "none.html", "physics.html"]
    );
    let names = |file: &str| {
        let (page, all) =
            (text(&sandbox, file), "ann bob cy dee zed astro nlp Physics Computing Navier Jones");
        let has = |name: &&str| regex::Regex::new(&format!(r"\b{name}\b")).unwrap().is_match(&page);
        Vec::from_iter(all.split(' ').filter(has)).join(" ")
    };
    let physics = names("pages/physics.html");
    assert_eq!(physics, "ann bob astro Physics Navier");
    assert_says(&text(&sandbox, "pages/physics.html"), &["held 160 core-hours: 73% of all"]);
    assert_says(&text(&sandbox, "pages/index.html"), &["<a href=\"physics.html\">Physics</a>"]);
    sandbox.ok("report year.csv --org org.csv --each user -o users");
    assert_eq!(names("users/bob.html"), "bob");

    sandbox.write("pages/physics.html", "mine");
    sandbox.fails("report year.csv --org org.csv --each department -o pages", 1, &["--force"]);
    sandbox.fails("report year.csv --each department", 2, &["--org"]);

    sandbox.write("hostile.txt", hostile_log());
    sandbox.ok("report hostile.txt --each user -o hostile");
    let files = sandbox.list("hostile");
    assert_eq!(files.len(), 9);
    for file in files {
        assert!(file.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it)), "{file}");
        assert!(!text(&sandbox, &format!("hostile/{file}")).contains("<img"));
    }
}

#[test]
fn the_workbook_has_numbers_as_numbers_and_names_as_text() {
    let sandbox = site();
    sandbox.write("org.csv", "account,department\nastro,=1+1\nfluids,=1+1\n");
    let line = "report year.csv --org org.csv --set core_hour=0.5 -o year.xlsx";
    sandbox.ok(line);
    let mut book = Xlsx::new(std::io::Cursor::new(sandbox.read("year.xlsx"))).unwrap();
    let mut column = |sheet: &str, heading: &str| {
        let cells = book.worksheet_range(sheet).unwrap();
        let at = cells.rows().next().unwrap().iter().position(|cell| *cell == *heading).unwrap();
        Vec::from_iter(cells.rows().skip(1).map(|row| row[at].clone()))
    };
    assert_eq!(column("By month", "Core-hours"), [80.0, 56.0, 82.0].map(Data::Float));
    assert_eq!(column("Departments", "Charge"), [80.0, 29.0].map(Data::Float));
    assert_eq!(
        column("Departments", "Department"),
        ["=1+1", "No department"].map(|it| Data::String(it.into()))
    );
    assert_eq!(column("Department by month", "Month").len(), 4);
    sandbox.fails(line, 1, &["--force"]);
}

#[test]
fn metrics_are_in_base_units_with_names_as_labels() {
    let sandbox = site();
    sandbox.write("org.csv", "account,department\nastro,\"a \"\"b\"\"\\\"\n");
    sandbox.ok("analyze year.csv --org org.csv -q usage --set by=department -o usage.prom");
    let metrics = text(&sandbox, "usage.prom");
    for line in [
        "# TYPE jobcast_usage_core_seconds gauge\n",
        "jobcast_usage_core_seconds{department=\"a \\\"b\\\"\\\\\"} 432000\n",
        "jobcast_usage_core_seconds 352800\n",
    ] {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
    assert!(metrics.ends_with("# EOF\n"));
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics_of_every_query() {
    let (sandbox, log) = (Sandbox::new(), fixture("sacct.psv"));
    sandbox.write("hostile.txt", hostile_log());
    sandbox.ok(&format!("simulate {log} --explain -o replay"));
    let library = jobcast::analysis::Library::builtin();
    let queries = library.iter().map(|query| format!("analyze replay -q {}", query.name()));
    let others = [
        "analyze hostile.txt -q usage --set interval=hour --against previous".to_owned(),
        "sql replay -c \"select count(*), cores from jobs group by cores\"".to_owned(),
        format!("simulate {log}"),
    ];
    for line in queries.chain(others) {
        sandbox.write("metrics", sandbox.ok(&format!("{line} --format openmetrics")).stdout);
        let mut promtool =
            std::process::Command::new(std::env::var("PROMTOOL").unwrap_or("promtool".into()));
        let input = std::fs::File::open(sandbox.path("metrics")).unwrap();
        let checked = promtool.args(["check", "metrics"]).stdin(input).output().unwrap();
        assert!(checked.status.success(), "{line}: {}", String::from_utf8_lossy(&checked.stderr));
    }
}

#[test]
fn the_folder_of_a_run_is_its_log_and_a_name_gives_an_export_its_format() {
    let sandbox = site();
    sandbox.ok("run year.csv --org org.csv -o out");
    assert!(sections(&text(&sandbox, "out/report.html")).contains(&"Departments"));
    assert_eq!(sandbox.row("analyze out"), sandbox.row("analyze out/observed"));
    sandbox.ok("export out -o jobs.csv.gz").says(&["6 jobs as csv"]);
    assert_eq!(sandbox.totals("jobs.csv.gz"), sandbox.totals("year.csv"));
    sandbox.fails("export out -o jobs.dat", 2, &["--to-format"]);
}

#[test]
fn the_answer_comes_before_the_notes() {
    let sandbox = site();
    for line in [
        "run year.csv -o out",
        "analyze out --from 2024-02-01 -q energy",
        "sql out --org org.csv -c \"select 1\"",
        "simulate year.csv --policy fcfs",
        "compare year.csv out/simulated",
    ] {
        let both = std::fs::File::create(sandbox.path("both")).unwrap();
        let mut command = sandbox.command(line);
        assert!(command.stdout(both.try_clone().unwrap()).stderr(both).status().unwrap().success());
        let both = text(&sandbox, "both");
        let is_message =
            |line: &str| ["note: ", "warning: ", "  - "].iter().any(|it| line.starts_with(it));
        let kinds = Vec::from_iter(both.lines().map(is_message));
        assert!(kinds.is_sorted() && !kinds[0] && kinds.contains(&true), "{line}\n{both}");
    }
}

#[test]
fn a_replay_counts_what_idle_nodes_draw() {
    let sandbox = site();
    let kwh = |line: &str| sandbox.row(line)["estimated_node_kwh"].as_f64().unwrap();
    // For 10 hours, jobs 4 and 5 have the machine to themselves.
    let jobs = "year.csv --where \"job_id in ('4', '5')\" --policy fcfs";
    let watts = |names, core, idle| {
        format!(
            "[[nodes]]\nnames = '{names}'\ncore_watts = {core}\ngpu_watts = 100\nidle_watts = {idle}\n"
        )
    };
    sandbox.write("watts.toml", watts("g1", 5, 210) + &watts("c1", 10, 20));
    // g1 spans 210 to 420 W, and job 4 holds 220 W's worth of the 420. Job 5 fills c1 for an hour.
    let expected = (10.0 * (210.0 + 110.0) + 9.0 * 20.0 + 80.0) / 1000.0;
    let on_nodes = format!("{jobs} --cluster slurm.conf --cluster watts.toml");
    assert!((kwh(&format!("simulate {on_nodes}")) - expected).abs() < 1e-9);
    sandbox.ok(&format!("simulate {jobs}")).says(&["the defaults of Green Algorithms"]);
    let sweep = rows(&sandbox, &format!("sweep {on_nodes} --nodes c=1,2"));
    let [one, two] = [0, 1].map(|at| sweep[at]["estimated_node_kwh"].as_f64().unwrap());
    assert!((one - expected).abs() < 1e-9 && (two - one - 0.2).abs() < 1e-9, "{sweep:?}");
    let plan = |most: f64| {
        format!("plan {on_nodes} --vary nodes:c --target \"estimated_node_kwh <= {most}\"")
    };
    assert!((kwh(&plan(4.0)) - expected).abs() < 1e-9);
    sandbox.fails(&plan(3.3), 1, &["estimated_node_kwh"]);
    sandbox.fails(
        &format!("sweep {jobs} --figures estimated_node_kwh[cpu]"),
        2,
        &["whole machine"],
    );

    // A machine that is always full draws what the query says of its jobs.
    let job = "year.csv --where \"job_id = '4'\"";
    let of_job =
        sandbox.row(&format!("analyze {job} -q energy --set pue=1"))["kwh"].as_f64().unwrap();
    assert!(
        (kwh(&format!("simulate {job} --cores 4 --gpus 2 --memory 64GiB")) - of_job).abs() < 1e-9
    );
}

#[test]
fn what_slurm_measured_on_a_node_is_divided_among_the_jobs_that_shared_it() {
    // Each node drew 1 kWh in the hour, and Slurm gives all of that to each job on the node.
    let jobs = [("a", "cpu=2", "n1"), ("b", "cpu=6", "n1"), ("c", "cpu=8", "n2")];
    let line = |(id, (account, tres, node))| {
        format!("{id}|{account}|{ORIGIN}|{}|{tres},node=1|{node}|3600000\n", ORIGIN + 3600)
    };
    let header = "JobID|Account|Start|End|AllocTRES|NodeList|ConsumedEnergyRaw\n";
    let sandbox = Sandbox::new();
    sandbox.write("sacct.txt", header.to_owned() + &String::from_iter((1..).zip(jobs).map(line)));
    sandbox.write("slurm.conf", "NodeName=n1 CPUs=16\nPartitionName=all Nodes=n1\n");
    let kwh = |flags: &str| {
        let line = format!("analyze sacct.txt --set pue=1 --format json {flags}");
        let rows: Vec<Value> = serde_json::from_str(&sandbox.ok(&line).stdout).unwrap();
        let of = |account| &rows.iter().find(|row| row["account"] == account).unwrap()["kwh"];
        ["a", "b", "c"].map(|account| (of(account).as_f64().unwrap() * 1e6).round() / 1e6)
    };
    assert_eq!(kwh("-q energy"), [0.25, 0.75, 1.0]);
    assert_eq!(kwh("-q statement"), [0.25, 0.75, 1.0]);
    // Half of n1 was idle. The file no longer has n2, whose size the log still shows.
    assert_eq!(kwh("-q energy --cluster slurm.conf"), [0.125, 0.375, 1.0]);
}

#[test]
fn measured_energy_is_divided_by_the_nodes_of_each_cluster() {
    // Both clusters have a node n1, which drew 1 kWh in the hour. One has 8 cores, and the other 4.
    let jobs = [("east", "a", 2), ("east", "b", 6), ("west", "c", 2), ("west", "d", 2)];
    let line = |(id, (cluster, account, cores))| {
        let end = ORIGIN + 3600;
        format!("{id}|{cluster}|{account}|{ORIGIN}|{end}|cpu={cores},node=1|n1|3600000\n")
    };
    let header = "JobID|Cluster|Account|Start|End|AllocTRES|NodeList|ConsumedEnergyRaw\n";
    let sandbox = Sandbox::new();
    sandbox.write("sacct.txt", header.to_owned() + &String::from_iter((1..).zip(jobs).map(line)));
    for flags in ["", "--merge-clusters"] {
        let line = format!("analyze sacct.txt -q energy --set pue=1 --format json {flags}");
        let rows: Vec<Value> = serde_json::from_str(&sandbox.ok(&line).stdout).unwrap();
        let of = |account| &rows.iter().find(|row| row["account"] == account).unwrap()["kwh"];
        let kwh = ["a", "b", "c", "d"].map(|it| (of(it).as_f64().unwrap() * 1e6).round() / 1e6);
        assert_eq!(kwh, [0.25, 0.75, 0.5, 0.5]);
    }
}
