//! Sweeps and plans, held to the single replays that they stand for.

use jobcast::storage::Storage;
use jobcast::study::Findings;
use serde_json::Value;

use crate::support::{Sandbox, dump};

const SITE: &str = "[[nodes]]\nnames = 'cpu[1-6]'\ncores = 16\n\
                    [[nodes]]\nnames = 'gpu[1-2]'\ncores = 16\ngpus = 4\n";

/// The store `log`, of jobs made for `site.toml`.
fn site() -> Sandbox {
    let sandbox = Sandbox::new();
    let shape = "--cores 128 --node-cores 16 --gpu-share 0.15 --load 0.7";
    sandbox.ok(&format!("generate --jobs 1200 {shape} --to-format store -o log"));
    sandbox.write("site.toml", SITE);
    sandbox
}

fn rows(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    serde_json::from_str(&sandbox.ok(&format!("{line} --format json")).stdout).unwrap()
}

fn real(row: &Value, column: &str) -> f64 {
    row[column].as_f64().unwrap_or_else(|| panic!("no {column} in {row}"))
}

fn findings(sandbox: &Sandbox, name: &str) -> Option<Findings> {
    let location = Storage::default().locate(sandbox.path(name).to_str().unwrap()).unwrap();
    Findings::open(&location).unwrap()
}

#[test]
fn a_sweep_equals_its_single_runs_on_any_threads_and_memory() {
    let sandbox = site();
    sandbox.write("pool.toml", "cores = 100");
    sandbox.write("nodes.toml", "cluster = 'site.toml'\nnodes = { gpu = '+1' }");
    let window = "--from 2024-01-02 --to 2024-01-04";
    let sweep = format!(
        "sweep log --scenario pool.toml,nodes.toml --policy fcfs,easy --load 1,1.2 {window}"
    );
    let found = rows(&sandbox, &sweep);
    assert_eq!(found.len(), 8);
    for row in &found {
        let [file, policy] = ["scenario", "policy"].map(|name| row[name].as_str().unwrap());
        let flags = format!("--scenario {file} --policy {policy} --load {} {window}", row["load"]);
        let single = sandbox.row(&format!("simulate log {flags}"));
        for name in ["cores", "jobs", "mean_wait_s", "p95_queue_wait_s", "utilization_pct"] {
            assert!(real(row, name) > 0.0 && row[name] == single[name], "{name} with {flags}");
        }
    }
    assert_eq!(rows(&sandbox, &format!("{sweep} --threads 1 --memory-limit 64MiB")), found);
}

#[test]
fn a_sweep_writes_its_rows_and_only_when_asked_its_jobs() {
    let sandbox = site();
    let sweep = "sweep log --cluster site.toml --nodes gpu=+0,+2";
    sandbox.ok(&format!("{sweep} -o out"));
    assert_eq!(sandbox.list("out"), ["findings.parquet"]);
    let found = findings(&sandbox, "out").unwrap();
    assert_eq!((found.axes, found.points.len()), (vec!["added_nodes[gpu]".to_owned()], 2));
    assert!(found.trust.is_some() && findings(&sandbox, "log").is_none());

    let row = &rows(&sandbox, &format!("{sweep} -o out --results"))[1];
    let summary =
        sandbox.row(&format!("analyze out/{} -q summary", row["result"].as_str().unwrap()));
    assert_eq!(
        (&summary["p95_wait_s"], real(&summary, "capacity_cores")),
        (&row["p95_wait_s"], 160.0)
    );

    sandbox.write("mine.parquet", "precious");
    sandbox.fails(&format!("{sweep} -o mine.parquet"), 1, &["mine.parquet", "left as it is"]);
    assert_eq!(sandbox.read("mine.parquet"), b"precious");
    let many = (1..=101).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    sandbox.fails(&format!("sweep log --cores {many} --gpus {many}"), 2, &["10201"]);
}

#[test]
fn replicas_give_seeded_ranges_and_mark_the_differences_inside_them() {
    let sandbox = site();
    let sweep = "sweep log --cores 128,128.5,400 --replicas 6 --jitter 1m";
    let found = rows(&sandbox, sweep);
    let [low, mean, high] =
        ["low_", "", "high_"].map(|it| real(&found[0], &format!("{it}mean_wait_s")));
    let single = real(&sandbox.row("simulate log"), "mean_wait_s");
    assert!(low < mean && mean < high && (low..=high).contains(&single));
    let ties: Vec<_> = found.iter().map(|row| row["tied_on_mean_wait"].as_str()).collect();
    assert_eq!(ties, [Some("2"), Some("1"), None]);
    assert_eq!(rows(&sandbox, sweep), found);
    assert_ne!(rows(&sandbox, &format!("{sweep} --jitter-seed 1")), found);
}

#[test]
fn an_answer_meets_its_targets_and_one_step_less_does_not() {
    let sandbox = site();
    for (site, vary, figure, (column, step), flag) in [
        ("", "cores", "p95_wait_s", ("cores", -1.0), "--cores "),
        ("", "cores --step 16", "mean_wait_s[short]", ("cores", -16.0), "--cores "),
        ("", "load", "mean_wait_s", ("load", 0.01), "--load "),
        ("--cluster site.toml", "nodes:gpu", "gpu_p90_wait_s", ("nodes", -1.0), "--nodes gpu="),
    ] {
        let plan = format!("plan log {site} --vary {vary} --target \"{figure} <= 10m\"");
        let answer = sandbox.row(&plan);
        let at = |amount: f64| {
            real(
                &sandbox.row(&format!("simulate log {site} {flag}{amount} --figures {figure}")),
                figure,
            )
        };
        let amount = real(&answer, column);
        assert_eq!(at(amount), real(&answer, figure), "{plan}");
        assert!(at(amount) <= 600.0 && at(amount + step) > 600.0, "{plan}");
    }
}

#[test]
fn a_plan_shows_its_points_its_trust_and_what_a_log_omits() {
    let sandbox = site();
    let plan = "plan log --target \"p95_wait_s < 1h\" --replicas 3 --jitter 30s";
    let words = ["as a check", "points tried", "misses", "nobody submitted", "replicas"];
    sandbox.ok(&format!("{plan} -o plan.parquet")).says(&words);
    let found = findings(&sandbox, "plan.parquet").unwrap();
    let answer = found.answer.unwrap();
    let (at, below) = (&found.points[answer.point], &found.points[answer.point - 1]);
    assert!(at.reading("p95_wait_s").unwrap().high < 3600.0 && below.meets == Some(false));
    assert!(answer.luckiest <= at.setting("cores").unwrap().number());
    assert_eq!(rows(&sandbox, &format!("{plan} --points --threads 1")).len(), found.points.len());
}

#[test]
fn a_plan_never_wins_by_rejecting_jobs() {
    let sandbox = Sandbox::new();
    sandbox.write("log", dump(&["1 COMPLETED 0 0 0 10 37 5", "2 COMPLETED 0 0 0 10 2 5"]));
    for start in ["", "--cores 3"] {
        let answer = sandbox.row(&format!("plan log {start} --target \"mean_wait_s <= 1e12\""));
        assert_eq!((real(&answer, "cores"), real(&answer, "rejected")), (37.0, 0.0));
    }
    let sandbox = site();
    let few_gpus = sandbox.ok("plan log --gpus 1 --target \"mean_wait_s <= 1e12\"");
    few_gpus.says(&["warning: even with any number of cores", "more GPUs"]);
}

#[test]
fn targets_that_cannot_be_met_are_explained() {
    let sandbox = site();
    for (flags, status, words) in [
        ("--target \"mean_wait_s < 0\"", 1, ["mean_wait_s < 0", "any number of cores"]),
        ("--target \"mean_wait_s[nowhere] < 9\"", 1, ["nowhere", "no such job"]),
        ("--target \"max_wait_s < 9\" --gpus 8", 1, ["max_wait_s is", "--explain"]),
        (
            "--target \"mean_wait_s < 1\" --target \"utilization_pct > 90\"",
            1,
            ["utilization_pct > 90", "wrong way"],
        ),
        ("--target \"utilization_pct > 9\" --vary load", 2, ["limits the load", "waits"]),
        (
            "--target \"mean_wait_s < 9\" --cluster site.toml --vary cores",
            2,
            ["nodes:KIND", "cpu, gpu"],
        ),
        ("--target \"wait < 9\"", 2, ["\"wait\"", "p95_"]),
    ] {
        sandbox.fails(&format!("plan log {flags} -o out"), status, &words);
    }
    assert_eq!(sandbox.list("out"), [""; 0]);
}

#[test]
fn the_cheapest_mix_is_priced_as_cost_prices_it_and_follows_the_price_of_a_node() {
    let sandbox = site();
    let plan = |price: f64| {
        format!("plan log --target \"p95_wait_s <= 30m\" --step 16 --node-price {price} --points")
    };
    let cheapest = |price| {
        let mut points = rows(&sandbox, &plan(price));
        points.retain(|point| point["meets"] == true);
        points.sort_by(|a, b| real(a, "total_cost").total_cmp(&real(b, "total_cost")));
        assert_eq!(sandbox.row(plan(price).trim_end_matches(" --points")), points[0]);
        points.remove(0)
    };
    let (cheap, dear) = (cheapest(0.2), cheapest(500.0));
    assert!(real(&cheap, "cores") > 0.0 && real(&dear, "cores") == 0.0);
    assert!(real(&cheap, "p95_wait_s") <= 1800.0 && cheap["on_frontier"] == true);
    let (count, after) =
        (real(&cheap, "cores") / 16.0, cheap["burst_after_s"].as_f64().unwrap_or(1e8));
    let owned = format!("--owned count={count},cores=16,price=0.2 --burst-after {after}");
    let bill = sandbox.row(&format!("cost log --model elastic {owned}"));
    assert_eq!(bill["total_cost"], cheap["total_cost"]);

    let grown = "plan log --cluster site.toml --vary nodes:cpu --run-scale 2 --node-price 0.2";
    let grown = sandbox.row(&format!("{grown} --target \"p95_wait_s <= 30m\" --burst-after 20m"));
    assert!(real(&grown, "total_cost") > 0.0 && real(&grown, "burst_after_s") == 1200.0);
}

#[test]
fn owning_all_is_a_mix_too() {
    let sandbox = Sandbox::new();
    // One job in 21 waits for five hours, which the target allows and any set wait would not.
    let short =
        (2..21).map(|n| format!("{n} COMPLETED {0} {0} {0} {1} 4 5", n * 20_000, n * 20_000 + 9));
    let long = [0, 1].map(|n| format!("{n} COMPLETED 0 0 0 18000 4 -"));
    let jobs: Vec<_> = long.into_iter().chain(short).collect();
    sandbox.write("log", dump(&jobs.iter().map(String::as_str).collect::<Vec<_>>()));
    let answer = sandbox.row("plan log --target p95_wait_s<=1m --step 4 --node-price 0.001");
    assert_eq!((real(&answer, "cores"), real(&answer, "cloud_cost")), (4.0, 0.0));
    assert!(answer["burst_after_s"].is_null());
}
