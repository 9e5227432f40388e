//! `cost --model elastic`, on bills that can be worked out on paper.

use serde_json::Value;

use crate::support::{ORIGIN, Sandbox, fixture, seconds};

/// Each row is `id arrival wait run cores GiB nodes`, with times in minutes from [`ORIGIN`].
fn sandbox_with_jobs(rows: &[&str]) -> Sandbox {
    let line = |row: &&str| {
        let cells: Vec<_> = row.split_whitespace().collect();
        let [arrival, wait, run] = [1, 2, 3].map(|at| 60 * cells[at].parse::<i64>().unwrap());
        let (submit, start) = (ORIGIN + arrival, ORIGIN + arrival + wait);
        format!("{},{submit},{start},{},{}\n", cells[0], start + run, cells[4..].join(","))
    };
    let (sandbox, lines) = (Sandbox::new(), rows.iter().map(line).collect::<String>());
    sandbox.write(
        "jobs.csv",
        format!("job_id,submit_time,start_time,end_time,cores,mem_gb,nodes\n{lines}"),
    );
    sandbox
}

fn cost(flags: &str) -> String {
    format!("cost jobs.csv --prices {} --model elastic {flags}", fixture("cost/prices.toml"))
}

#[track_caller]
pub fn assert_figures(row: &Value, expected: &[(&str, f64)]) {
    for &(name, value) in expected {
        let found = row[name].as_f64().unwrap_or(f64::NAN);
        assert!((found - value).abs() < 1e-6, "{name} is not {value} in {row}");
    }
}

/// Each job's id, pool, start in seconds, and cost in sixtieths of a dollar.
fn jobs(sandbox: &Sandbox) -> Vec<String> {
    let columns = format!("job_id, pool, {}, cast(round(cost * 60) as int)", seconds("start_time"));
    sandbox.sql("priced", &format!("select {columns} from jobs order by 1"))
}

#[test]
fn each_host_boots_runs_and_idles() {
    let sandbox = sandbox_with_jobs(&["a 0 10 120 8 4 2", "b 30 0 30 1 1 1", "c 40 5 60 40 1 1"]);
    let expected = [
        ("on_demand_cost", 2.0 * 4.0 * 126.0 / 60.0),
        ("spot_cost", 0.5 * 36.0 / 60.0),
        ("boot_cost", 8.5 * 2.0 / 60.0),
        ("idle_cost", 8.5 * 4.0 / 60.0),
        ("busy_cost", 16.25),
        ("instances", 3.0),
        ("peak_instances", 3.0),
        ("mean_queue_wait_s", 120.0),
        ("observed_mean_queue_wait_s", 300.0),
        ("wait_saved_hours", 0.1),
        ("unplaced_jobs", 1.0),
        ("unplaced_core_hours", 40.0),
    ];
    assert_figures(&sandbox.row(&cost("-o priced")), &expected);
    assert_eq!(jobs(&sandbox), ["a,on_demand,120,1008", "b,spot,1920,18", "c,,2700,"]);
    sandbox.ok(&cost("")).says(&["unplaced: job c", "boots for 2 min"]);
    let hours = sandbox.sql("priced", "select round(sum(cost), 6) from instance_hours");
    assert_eq!(hours, ["17.1"]);
    assert_figures(
        &sandbox.row(&cost("--extra-per-hour 1")),
        &[("extra_cost", 4.8), ("total_cost", 21.9)],
    );
}

#[test]
fn a_shared_instance_is_split_by_its_scarcest_resource() {
    // b fills the core that a leaves. c comes a minute after a has ended, and finds it idle.
    let sandbox = sandbox_with_jobs(&["a 0 0 120 3 1 1", "b 2 0 60 1 1 1", "c 123 0 60 4 1 1"]);
    let row = sandbox.row(&cost("--share-instances --scheduling-period 0 -o priced"));
    assert_figures(&row, &[("instances", 1.0), ("total_cost", 4.0 * 187.0 / 60.0)]);
    assert_eq!(
        jobs(&sandbox),
        ["a,on_demand,120,432", "b,on_demand,120,60", "c,on_demand,7380,256"]
    );
    let apart = sandbox.row(&cost("--share-instances --scheduling-period 0 --no-packing"));
    assert_figures(&apart, &[("instances", 2.0), ("total_cost", (4.0 * 187.0 + 66.0) / 60.0)]);
}

#[test]
fn a_job_is_not_packed_where_it_would_keep_a_large_instance_alive() {
    let sandbox = sandbox_with_jobs(&["a 0 0 60 3 1 1", "b 2 0 600 1 1 1"]);
    let row = sandbox.row(&cost("--share-instances"));
    assert_figures(&row, &[("instances", 2.0), ("total_cost", (4.0 * 66.0 + 606.0) / 60.0)]);
}

#[test]
fn jobs_burst_once_the_owned_servers_have_kept_them_waiting() {
    let sandbox = sandbox_with_jobs(&[
        "a 0 0 120 4 1 1",
        "b 10 0 60 4 1 1",
        "c 100 0 80 2 1 1",
        "d 100 0 60 40 1 1",
    ]);
    let row = sandbox.row(&cost("--owned count=1,cores=4,price=0.6 --burst-after 30m -o priced"));
    let expected = [
        ("owned_jobs", 2.0),
        ("owned_cost", 2.0),
        ("owned_utilization_pct", 80.0),
        ("cloud_cost", 4.4),
        ("total_cost", 6.4),
        ("p95_queue_wait_s", 1920.0),
    ];
    assert_figures(&row, &expected);
    assert_eq!(jobs(&sandbox)[..3], ["a,owned,0,72", "b,on_demand,2520,264", "c,owned,7200,24"]);
    let large = sandbox.row(&cost("--owned count=1,cores=64"));
    assert_figures(&large, &[("unplaced_jobs", 0.0), ("total_cost", 0.0)]);
}

#[test]
fn owned_nodes_keep_the_sites_rules_and_a_job_leaves_whatever_it_waits_for() {
    let sandbox = sandbox_with_jobs(&["a 0 0 120 1 1 1", "b 10 0 60 1 1 1"]);
    let nodes = "[[nodes]]\nnames = 'n1'\ncores = 4\n";
    let flags = "--cluster site.toml --running-price 0.6 --burst-after 30m -o priced";
    sandbox.write("site.toml", nodes);
    assert_figures(&sandbox.row(&cost(flags)), &[("owned_jobs", 2.0), ("total_cost", 1.2)]);
    sandbox.write("site.toml", format!("{nodes}exclusive = true\n"));
    for policy in ["fcfs", "easy", "conservative", "slurm"] {
        let row = sandbox.row(&cost(&format!("{flags} --policy {policy}")));
        assert_figures(
            &row,
            &[("owned_jobs", 1.0), ("cloud_cost", 1.1), ("wait_saved_hours", -32.0 / 60.0)],
        );
        assert_eq!(jobs(&sandbox), ["a,owned,0,72", "b,on_demand,2520,66"]);
    }
    sandbox.fails(&cost("--cluster site.toml --running-price gpu=1"), 1, &["gpu"]);
}

#[test]
fn a_job_that_fits_no_instance_waits_for_the_nodes() {
    let sandbox = sandbox_with_jobs(&["a 0 0 60 40 1 1", "b 0 0 60 40 1 1"]);
    sandbox.ok(&cost("--owned count=1,cores=64 -o priced"));
    assert_eq!(jobs(&sandbox), ["a,owned,0,0", "b,owned,3600,0"]);
}

#[test]
fn a_discount_comes_off_every_price() {
    let sandbox = sandbox_with_jobs(&["a 0 0 120 8 4 2", "b 30 0 30 1 1 1"]);
    assert_figures(&sandbox.row(&cost("--discount 25%")), &[("total_cost", 0.75 * 17.1)]);
    sandbox.fails(&cost("--discount 0.25"), 2, &["15%"]);
    sandbox.ok("cost jobs.csv --discount 25").says(&["AWS EC2 in us-east-1, less 25%"]);
    assert!(!sandbox.ok(&cost("")).stderr.contains("EC2"));
}

#[test]
fn reserved_instances_are_paid_throughout_and_used_first() {
    let sandbox = sandbox_with_jobs(&[
        "a 0 0 60 2 1 1",
        "b 0 0 60 2 1 1",
        "c 0 0 60 1 1 1",
        "d 540 0 60 1 1 1",
    ]);
    let expected = [("reserved_jobs", 3.0), ("reserved_cost", 30.0), ("total_cost", 31.1)];
    assert_figures(&sandbox.row(&cost("--reserved r.large=1")), &expected);
    sandbox.fails(&cost("--reserved r.tiny=1"), 1, &["r.tiny", "no such type"]);
    sandbox.fails(&cost("--reserved g.large=1"), 1, &["g.large", "no 3yr_all rate"]);
}

#[test]
fn the_cap_makes_jobs_wait_and_turns_away_wider_ones() {
    let sandbox = sandbox_with_jobs(&["a 0 0 60 1 1 1", "b 0 0 60 1 1 1", "c 0 0 60 2 1 2"]);
    let ran = sandbox.ok(&cost("--max-instances 1 -o priced"));
    ran.says(&["unplaced: job c", "cap"]);
    assert_eq!(jobs(&sandbox), ["a,on_demand,120,66", "b,on_demand,4080,66", "c,,0,"]);
}

#[test]
fn a_window_cuts_the_bill_and_commitments_cover_it() {
    let sandbox = sandbox_with_jobs(&["a 0 0 234 1 1 1"]);
    let halves =
        ["--to", "--from"].map(|flag| sandbox.row(&cost(&format!("{flag} 2024-01-01T01:30"))));
    assert_figures(&halves[0], &[("total_cost", 1.5), ("jobs", 1.0), ("idle_cost", 0.0)]);
    assert_figures(&halves[1], &[("total_cost", 2.5), ("jobs", 0.0), ("boot_cost", 0.0)]);
    assert_figures(&sandbox.row(&cost("--commit best")), &[("total_cost", 1.6)]);
}

#[test]
fn charges_that_spill_give_the_same_store() {
    let sandbox = Sandbox::new();
    sandbox.ok("generate --jobs 140000 -o store");
    let totals =
        "select count(*), cast(sum(cost * instance_number) as bigint), max(end_time) from jobs";
    let [in_memory, spilled] = ["--threads 1", "--memory-limit 16MiB"].map(|flags| {
        let flags = format!("--share-instances --spot-interruptions 0.1 {flags}");
        let ran =
            sandbox.ok(&format!("cost store --model elastic -o priced --format json {flags}"));
        (ran, sandbox.sql("priced", totals))
    });
    spilled.0.says(&["spilled"]);
    assert_eq!((in_memory.0.stdout, in_memory.1), (spilled.0.stdout, spilled.1));
}

#[test]
fn wrong_flags_are_refused_with_their_cause() {
    let sandbox = sandbox_with_jobs(&["a 0 0 60 1 1 1"]);
    sandbox.fails("cost jobs.csv --share-instances", 2, &["--model elastic"]);
    sandbox.fails(&cost("--owned cores=4"), 2, &["count=20,cores=64"]);
    sandbox.fails(&cost("--owned count=1,cores=4,memory=64"), 2, &["memory", "unit"]);
    sandbox.fails(&cost("--burst-after 1h"), 2, &["--owned"]);
    sandbox.fails(&cost("--no-packing"), 2, &["--share-instances"]);
    sandbox.fails(&cost("--owned count=2000000,cores=4"), 1, &["nodes"]);
}

#[test]
fn under_a_real_sites_rules_no_job_waits_for_its_nodes_beyond_the_burst() {
    let sandbox = Sandbox::new();
    let [log, site] =
        ["site-a/runs/base-1/sacct.psv.gz", "site-a/site"].map(crate::support::fixture);
    sandbox.ok(&format!("cost {log} --cluster {site} --policy slurm --burst-after 20s -o out"));
    let waits =
        "select pool = 'owned', max(queue_wait_s) <= 20, count(*) > 100 from jobs group by 1";
    let found = sandbox.sql("out", &format!("{waits} order by 1"));
    assert_eq!(found, ["false,false,true", "true,true,true"]);
}

#[test]
fn the_observed_waits_beside_owned_nodes_are_the_logs() {
    let (sandbox, log) = (Sandbox::new(), fixture("site-a/runs/base-1/sacct.psv.gz"));
    let site = fixture("site-a/site");
    let bill = sandbox.row(&format!("cost {log} --cluster {site} --burst-after 0"));
    let logged = sandbox.sql(&log, "select avg(queue_wait_s), sum(queue_wait_s) / 3600 from jobs");
    let (mean_s, hours) = logged[0].split_once(',').unwrap();
    let figure = |name: &str| bill[name].as_f64().unwrap();
    assert!((figure("observed_mean_queue_wait_s") - mean_s.parse::<f64>().unwrap()).abs() < 1e-6);
    let saved =
        hours.parse::<f64>().unwrap() - figure("jobs") * figure("mean_queue_wait_s") / 3600.0;
    assert!((figure("wait_saved_hours") - saved).abs() < 1e-6);
}
