//! `--cluster` with several files or a folder, in each command that takes it, and `compare --on`.

use jiff::tz::TimeZone;
use jobcast::cluster::{Cluster, Shape};
use jobcast::sim::Scenario;
use jobcast::store::Context;
use jobcast::study::{ScenarioReader, machine_of, read_cluster, read_scenario};

use crate::support::{Sandbox, fixture};

const SITE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/test_files/site-a/site");
const LOG: &str = "JobID|User|Account|Partition|QOS|State|Submit|Start|End|NCPUS
1|alice|astro|batch|normal|COMPLETED|1700000000|1700000000|1700000060|4
";
const MORE: &str = "[[nodes]]\nnames = 'cn09'\ncores = 100\npartitions = ['batch']";

fn site() -> Cluster {
    read_cluster(&Context::default(), SITE, &TimeZone::UTC).unwrap()
}

#[test]
fn a_folder_is_read_as_slurm_reads_it_and_the_rest_is_skipped() {
    let sandbox = Sandbox::new();
    sandbox.write("etc/slurm.conf", "ClusterName=elm\nInclude nodes.conf\nInclude other.conf");
    sandbox.write("etc/nodes.conf", "NodeName=n[1-2] CPUs=8");
    sandbox.write("etc/other.conf", "KillWait=5");
    let skipped = [
        ("README.md", "Run this:\n\nNodeName=x CPUs=1\nName|Priority\n"),
        ("cgroup.conf", "ConstrainCores=yes"),
        ("jobs.psv", LOG),
        ("nodes.conf.old", "NodeName=old1"),
        ("slurm.conf.bak", "ClusterName=elm\nNodeName=older1"),
        ("sshare.psv", "Account|User|FairShare\ngeo|ada|0.5"),
    ];
    skipped.iter().for_each(|(name, text)| sandbox.write(&format!("etc/{name}"), text));
    let names = skipped.map(|(name, _)| format!("etc/{name}")).join(", ");
    sandbox
        .ok("nodes --cluster etc")
        .says(&[&format!("not read as part of the cluster: {names}\n")]);
    let cores = |flags: &str| sandbox.row(&format!("nodes {flags} --kinds"))["cores"].as_f64();
    assert_eq!(cores("--cluster etc"), Some(16.0));
    assert_eq!(cores("--cluster etc/nodes.conf --cluster etc/slurm.conf"), Some(16.0));
    sandbox.write("larger/nodes.conf", "NodeName=n[1-3] CPUs=8");
    assert_eq!(cores("--cluster etc --cluster larger"), Some(24.0));
    sandbox.fails(
        "nodes --cluster etc --cluster etc/jobs.psv",
        1,
        &["etc/jobs.psv: it describes no"],
    );

    sandbox.write("etc/qos-1.psv", "Name|Priority\nhigh|1");
    sandbox.write("etc/qos-2.psv", "Name|Priority\nhigh|2");
    sandbox.fails("nodes --cluster etc", 1, &["etc/qos-2.psv, line 2", "etc/qos-1.psv, line 2"]);
}

#[test]
#[ignore = "needs MinIO"]
fn a_folder_may_be_on_s3() {
    let sandbox = crate::archive::direct();
    sandbox.write("log", LOG);
    sandbox.ok(&format!("nodes --cluster {SITE} -o s3://test/site-files/site.toml"));
    sandbox.ok("export log --to-format parquet -o s3://test/site-files/jobs.parquet");
    let ran = sandbox.ok("nodes --cluster s3://test/site-files --toml");
    ran.says(&["not read as part of the cluster: s3://test/site-files/jobs.parquet"]);
    assert!(ran.stdout.ends_with(&site().to_toml()), "{}", ran.stdout);
    sandbox.fails("nodes --cluster s3://test/site-files/none", 1, &["no such file"]);
}

#[test]
fn each_command_takes_several_files() {
    let sandbox = Sandbox::new();
    sandbox.write("log", LOG);
    sandbox.write("more.toml", MORE);
    sandbox.write("most.toml", MORE.replace("100", "200"));
    let cores = |line: &str| sandbox.row(line)["cores"].as_f64();
    let flags = format!("--cluster more.toml --cluster {SITE}");
    assert_eq!(cores(&format!("simulate log {flags}")), Some(516.0));
    sandbox.ok(&format!("ingest log -o store {flags}"));
    assert_eq!(cores("simulate store"), Some(516.0));

    let sweep = format!("sweep log --cluster {SITE} --cluster more.toml,most.toml --format json");
    let rows: Vec<serde_json::Value> = serde_json::from_str(&sandbox.ok(&sweep).stdout).unwrap();
    let swept = rows.iter().map(|row| (row["cluster"].as_str(), row["cores"].as_f64()));
    let expected = [(Some("more.toml"), Some(516.0)), (Some("most.toml"), Some(616.0))];
    assert_eq!(Vec::from_iter(swept), expected);
    sandbox.fails("sweep log --cluster a,b --cluster c,d", 2, &["only one --cluster"]);

    sandbox.write("plans/a.toml", format!("cluster = ['{SITE}', '../more.toml']"));
    let file = sandbox.path("plans/a.toml");
    let scenario = read_scenario(&Context::default(), file.to_str().unwrap(), &TimeZone::UTC);
    assert_eq!(scenario.unwrap().total_cores(), 516.0);
}

#[test]
fn a_later_file_changes_each_of_the_clusters_that_a_sweep_tries() {
    let sandbox = Sandbox::new();
    for (file, cores) in [("small", 16), ("medium", 32), ("change", 64)] {
        let nodes = format!("[[nodes]]\nnames = 'n[1-4]'\ncores = {cores}");
        sandbox.write(&format!("{file}.toml"), nodes);
    }
    let flags = "--cluster small.toml,medium.toml --cluster change.toml --policy easy";
    let rows = sandbox.ok(&format!("sweep {} {flags} --format json", fixture("sacct.psv")));
    let rows: Vec<serde_json::Value> = serde_json::from_str(&rows.stdout).unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row["cores"])), [256.0, 256.0]);
}

#[test]
fn resizing_filtering_and_a_store_keep_the_rules() {
    let (site, mut shape) = (site(), Shape::default());
    shape.exclude = "gpu01".parse().unwrap();
    let changed = site.with_count("cn", 12).unwrap().shaped(&shape).unwrap();
    let (context, machine) = (Context::default(), machine_of(&Scenario::on(changed)));
    let mut reader = ScenarioReader::new(&context, &TimeZone::UTC).with_machine(machine);
    let kept = reader.read(None, &toml::Table::new()).unwrap().cluster.unwrap();
    assert_eq!(
        (kept.nodes.len(), &kept.accounting, &kept.slurm),
        (19, &site.accounting, &site.slurm)
    );
    assert_eq!((&kept.partitions, &kept.downtime), (&site.partitions, &site.downtime));
}

#[test]
fn an_anonymised_site_has_its_rules_under_the_pseudonyms_of_the_log() {
    let sandbox = Sandbox::new();
    sandbox.write("log", LOG);
    sandbox
        .write("licence.toml", "[[qos]]\nname = 'high'\nGrpTRES = 'license/solver=2,gres/fpga=1'");
    let flags = format!("--anonymize --cluster {SITE} --cluster licence.toml");
    sandbox.ok(&format!("export log --to-format csv -o out.csv {flags}"));
    let text = String::from_utf8(sandbox.read("out.cluster.toml")).unwrap();
    for name in ["alice", "astro", "physics", "normal", "scavenger", "gpupart", "solver", "fpga"] {
        assert!(!text.contains(name), "{name}\n{text}");
    }
    let accounting = Cluster::parse(&text, &TimeZone::UTC).unwrap().accounting;
    let job = sandbox.row("sql out.csv -c \"select user_name, account, qos from jobs\"");
    let mut all = accounting.associations.iter();
    let alice = all.find(|it| it.user.as_deref() == job["user_name"].as_str()).unwrap();
    assert!(job["account"] == alice.account && alice.is_default);
    let normal = accounting.qos.iter().find(|qos| job["qos"] == qos.name).unwrap();
    assert_eq!((normal.priority, normal.per_user.tres["cpu"]), (50.0, 96.0));
}

#[test]
fn reruns_pair_by_any_columns_with_the_attempts_of_a_job_as_one() {
    let sandbox = Sandbox::new();
    let log = |rows: &[(&str, &str, &str, [u32; 3])]| {
        let row = |(id, name, state, times): &(_, _, _, [u32; 3])| {
            let [submit, start, end] = times.map(|time| 1_700_000_000 + time);
            format!("{id}|{name}|{state}|{submit}|{start}|{end}|1\n")
        };
        format!(
            "JobID|JobName|State|Submit|Start|End|NCPUS\n{}",
            String::from_iter(rows.iter().map(row))
        )
    };
    let done = "COMPLETED";
    let first = [
        ("1", "mesh", done, [0, 10, 110]),
        ("2_1", "fold", done, [5, 25, 75]),
        ("2_2", "fold", done, [5, 65, 145]),
    ];
    let second = [
        ("7_2", "fold", done, [5, 125, 205]),
        ("7_1", "fold", done, [5, 45, 95]),
        ("8", "mesh", "PREEMPTED", [0, 20, 50]),
        ("8", "mesh", done, [50, 120, 220]),
    ];
    sandbox.write("first", log(&first));
    sandbox.write("second", log(&second));
    let line = "compare first second --on name,array_index";
    let row = sandbox.row(line);
    let figures = ["jobs", "only_in_other", "base_mean_wait_s", "mean_wait_s", "run_max"];
    assert_eq!(figures.map(|name| row[name].as_f64().unwrap()), [3.0, 0.0, 30.0, 60.0, 1.0]);
    assert!(row["wait_correlation"].as_f64().unwrap() > 0.999, "{row}");
    let mesh = sandbox.row(&format!("{line} --jobs --where \"name = 'mesh'\""));
    assert_eq!(mesh["turnaround_ratio"], 2.0);
    assert_eq!(sandbox.row("compare first second")["jobs"], 0);
    let failed = sandbox.call("compare first second --on nmae");
    assert!(failed.status != Some(0) && failed.stderr.contains("nmae"), "{}", failed.stderr);
}
