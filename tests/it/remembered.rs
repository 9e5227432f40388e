//! The time zone and the site that a store remembers reach every command that reads it.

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
