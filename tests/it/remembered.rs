//! The time zone and the machines that a store remembers reach every command that reads it.

use crate::support::{Sandbox, fixture};

/// Stores of one job, which ran from 01:00 to 05:00 on 1 January in the zone of each.
fn stores_in_two_zones() -> Sandbox {
    let sandbox = Sandbox::new();
    let times = "2024-01-01 01:00:00,2024-01-01 01:00:00,2024-01-01 05:00:00";
    sandbox
        .write("log.csv", format!("job_id,cores,submit_time,start_time,end_time\n1,2,{times}\n"));
    sandbox.ok("ingest log.csv -o tokyo --timezone Asia/Tokyo");
    sandbox.ok("ingest log.csv -o lima --timezone America/Lima");
    sandbox
}

/// The store `site` of a real Slurm's log, with that Slurm's files.
fn store_with_site() -> Sandbox {
    let sandbox = Sandbox::new();
    let (log, site) = (fixture("site-a/runs/base-1/sacct.psv.gz"), fixture("site-a/site"));
    sandbox.ok(&format!("ingest {log} -o site --cluster {site}"));
    sandbox
}

#[test]
fn the_zone_applies_to_a_list_of_pairs_and_to_the_commands_of_hcs() {
    let sandbox = stores_in_two_zones();
    sandbox.write("pairs.csv", "sequence,policy,base,other\none,same,tokyo,tokyo\n");
    let listed = sandbox.row("compare --pairs pairs.csv --each --from 2024-01-01");
    assert_eq!(listed["jobs"], 1);
    let bill = sandbox.row("job-analyzer --starttime 2024-01-01T03:00:00 csv --input-csv tokyo");
    assert_eq!(bill["core_hours"], 4.0);
}

#[test]
fn stores_of_different_zones_are_read_in_that_of_the_first() {
    let sandbox = stores_in_two_zones();
    let line = "sql tokyo --table other=lima --from 2024-01-01 --format csv";
    let ran = sandbox.ok(&format!("{line} -c \"select count(*) as jobs from jobs\""));
    assert_eq!(ran.stdout, "jobs\n1\n");
    ran.says(&["different time zones", "Asia/Tokyo"]);
}

#[test]
fn the_accounts_give_departments_to_a_replay_and_to_a_comparison_with_it() {
    let sandbox = store_with_site();
    sandbox.ok("simulate site --policy easy -o replay");
    let count = "select count(distinct job_id) from jobs";
    let of_life =
        |input: &str| sandbox.sql(&format!("{input} --where \"department = 'life'\""), count);
    assert_eq!(of_life("replay"), of_life("site"));
    assert_ne!(of_life("site"), sandbox.sql("site", count));
    assert!(sandbox.ok("compare site replay --by department").stdout.contains("life"));

    let (log, site) = (fixture("site-a/runs/base-1/sacct.psv.gz"), fixture("site-a/site"));
    let flags = format!("--cluster {site} --policy easy --where \"department = 'life'\"");
    sandbox.ok(&format!("simulate {log} {flags} -o part"));
    assert_eq!(sandbox.sql("part", count), of_life("site"));
}

#[test]
fn a_plan_of_the_load_is_for_the_remembered_site() {
    let sandbox = store_with_site();
    let plan = "plan site --vary load --step 0.5 --target mean_wait_s<=2m --policy slurm";
    let stated = sandbox.row(&format!("{plan} --cluster {}", fixture("site-a/site")));
    assert_eq!(sandbox.row(plan), stated);
}

#[test]
fn a_chosen_cluster_gives_what_a_store_of_it_alone_gives() {
    let sandbox = Sandbox::new();
    sandbox.ok("generate --jobs 400 --cores 256 -o a.psv");
    sandbox.ok("generate --jobs 400 --cores 64 --seed 3 --start 2024-03-20 -o b.psv");
    let b = "b.psv --cores 100 --cluster-name b";
    sandbox.ok("ingest a.psv --cores 400 --cluster-name a --timezone America/Lima -o both");
    sandbox.ok(&format!("ingest {b} -o both"));
    sandbox.ok(&format!("ingest {b} --timezone America/Lima -o alone"));
    for command in [
        "simulate {} --policy easy",
        "simulate {} --policy easy --load 1.5",
        "cost {} --commit best",
    ] {
        let chosen = sandbox.row(&command.replace("{}", "both --where \"cluster = 'b'\""));
        let alone = sandbox.row(&command.replace("{}", "alone"));
        for column in ["cores", "mean_wait_s", "utilization_pct", "total_cost", "yearly_cost"] {
            assert_eq!(chosen[column], alone[column], "{column} of {command}");
        }
        assert!(alone["cores"] == 100.0 || alone["yearly_cost"].is_number());
    }
    assert_eq!(sandbox.row("simulate both --policy easy --merge-clusters")["cores"], 500.0);
}

#[test]
fn a_pool_of_another_size_keeps_the_remembered_gpus() {
    let sandbox = Sandbox::new();
    sandbox.ok("generate --jobs 200 --cores 256 --node-cores 32 --gpu-share 0.2 -o log.psv");
    sandbox.ok("run log.psv --cores 256 --gpus 64 --policy easy --no-report -o out");
    let larger = sandbox.row("simulate out --cores 512 --policy easy");
    assert!(larger["gpu_utilization_pct"].is_number());
    assert_eq!(larger, sandbox.row("simulate out --cores 512 --gpus 64 --policy easy"));
    sandbox.fails("ingest log.psv -o out", 2, &["folder of a run", "-o out/observed"]);
}

#[test]
fn each_day_is_measured_against_the_size_that_the_cluster_had_then() {
    let sandbox = Sandbox::new();
    let times = "2024-01-01 00:00:00,2024-01-01 00:00:00,2024-01-03 00:00:00";
    sandbox
        .write("log.csv", format!("job_id,cores,submit_time,start_time,end_time\n1,4,{times}\n"));
    sandbox.write("slurm.conf", "NodeName=n[1-2] CPUs=8");
    sandbox.write("dates.toml", "[[nodes]]\nnames = 'n2'\narrives = 2024-01-02");
    // Slurm has counted two threads for each of those cores.
    let events = "NodeName|TimeStart|TimeEnd|State|TRES\n\
        |2023-06-01T00:00:00|2024-01-02T00:00:00||cpu=16,mem=2M,energy=0,node=1\n\
        |2024-01-02T00:00:00|Unknown||cpu=32,mem=4M,energy=0,node=2\n";
    sandbox.write("events.psv", events);
    for history in ["dates.toml", "events.psv"] {
        let site = format!("log.csv --cluster slurm.conf --cluster {history}");
        sandbox.ok(&format!("ingest {site} -o {history}.store"));
        for input in [site, format!("{history}.store")] {
            let line = format!("analyze {input} -q utilization --set interval=day --format json");
            let days: Vec<serde_json::Value> =
                serde_json::from_str(&sandbox.ok(&line).stdout).unwrap();
            assert_eq!(
                Vec::from_iter(days.iter().map(|day| &day["utilization_pct"])),
                [50.0, 25.0]
            );
        }
    }
}
