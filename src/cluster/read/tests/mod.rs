//! Each kind of cluster file, as people write it and as they get it wrong.

mod accounting;
mod downtime;
mod round_trip;
mod site;
mod slurm_rules;

use jiff::tz::{Offset, TimeZone};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, ClusterNote, DowntimeKind, Gpus, Node, NodeState};
use crate::job::{HostList, SECOND, parse_instant};

const SITE: &str = include_str!("../../../../test_files/clusters/site.toml");
const SCONTROL: &str = include_str!("../../../../test_files/clusters/scontrol.txt");
const CONF: &str = include_str!("../../../../test_files/clusters/etc/slurm.conf");
const NODES: &str = include_str!("../../../../test_files/clusters/etc/aspen-nodes.conf");
const PARTITIONS: &str = include_str!("../../../../test_files/clusters/etc/conf.d/partitions.conf");
const HOUR: i64 = 3600 * SECOND;

fn parse(text: &str) -> Cluster {
    Cluster::parse(text, &TimeZone::fixed(Offset::constant(1))).unwrap()
}

/// The `slurm.conf` with its includes written out.
fn conf() -> String {
    CONF.replace("Include %c-nodes.conf", NODES).replace("include conf.d/*.conf", PARTITIONS)
}

fn node<'a>(cluster: &'a Cluster, name: &str) -> &'a Node {
    cluster.nodes.iter().find(|node| node.name == name).unwrap()
}

fn names(cluster: &Cluster) -> String {
    HostList::compact(cluster.nodes.iter().map(|node| &node.name))
}

fn utc(text: &str) -> i64 {
    parse_instant(text, &TimeZone::UTC).unwrap()
}

#[track_caller]
fn assert_error(text: &str, line: usize, words: &str) {
    let message = Cluster::parse(text, &TimeZone::UTC).unwrap_err().to_string();
    assert!(message.starts_with(&format!("line {line}: ")) && message.contains(words), "{message}");
}

#[test]
fn toml_gives_every_setting() {
    let cluster = parse(SITE);
    assert_eq!(cluster.kinds(), ["cn", "gpu", "hopper"]);
    let [thin, gpu, new] = ["cn08", "gpu1", "new2"].map(|name| node(&cluster, name));
    assert_eq!((thin.cores, thin.mem_mib), (62.0, Some(250.0 * 1024.0)));
    assert_eq!(thin.partitions.as_deref().unwrap(), ["batch"]);
    assert_eq!(thin.reservations.as_deref().unwrap(), ["course"]);
    assert_eq!(gpu.partitions.as_deref().unwrap(), ["batch", "gpu"]);
    assert_eq!(gpu.gpus, [Gpus::new(Some("a100".into()), 4.0)]);
    assert_eq!((gpu.resources["scratch"], gpu.retires), (3500.0, Some(utc("2025-06-30 23:00"))));
    assert_eq!((new.gpu_count(), new.speed, new.exclusive), (9.0, 1.8, true));
    assert_eq!((&*new.accepts_gpus[0], new.arrives), ("a100", Some(utc("2025-06-01 07:00"))));
    let batch = &cluster.partitions[0];
    assert_eq!((batch.max_time, batch.default_time), (Some(48 * HOUR), Some(HOUR)));
    assert_eq!((batch.default, batch.max_nodes, cluster.licenses["matlab"]), (true, Some(4), 20.0));
    let downtime: Vec<_> =
        cluster.downtime.iter().map(|c| (c.nodes.len(), c.from, c.until)).collect();
    assert_eq!(downtime[0], (2, utc("2025-03-04 10:00"), None));
    assert_eq!(downtime[1], (12, utc("2025-05-12 05:00"), Some(utc("2025-05-12 23:00"))));
    let slurm = cluster.slurm.unwrap();
    assert_eq!((slurm.bf_interval, slurm.priority.unwrap().age), (60 * SECOND, 1000.0));
}

#[test]
fn slurm_conf_gives_nodes_by_weight_and_name() {
    let cluster = parse(&conf());
    assert_eq!(names(&cluster), "cn[1-2,9-11],gpu[1-2],viz1");
    assert_eq!(cluster.kinds(), ["cn", "cn-64c", "gpu", "viz"]);
    let [thin, gpu, viz] = ["cn1", "gpu1", "viz1"].map(|name| node(&cluster, name));
    assert_eq!((thin.cores, thin.mem_mib), (60.0, Some(190_000.0)));
    assert_eq!(thin.partitions.as_deref().unwrap(), ["all", "scavenge"]);
    assert_eq!((gpu.cores, gpu.gpu_count(), gpu.features.len()), (32.0, 4.0, 2));
    assert_eq!(gpu.resources, [("shard".to_owned(), 8.0)].into());
    assert_eq!((viz.cores, viz.gpus.len(), viz.state), (16.0, 2, NodeState::Down));
    assert_eq!(viz.partitions, gpu.partitions);
    assert_eq!(node(&cluster, "cn10").state, NodeState::Drain);
    assert_eq!((cluster.licenses["matlab"], cluster.licenses["fluent@flex"]), (20.0, 4.0));
    let [all, gpu, _] = &cluster.partitions[..] else { panic!("{:?}", cluster.partitions) };
    assert_eq!((all.max_time, all.default_time), (Some(48 * HOUR), Some(HOUR / 2)));
    assert_eq!((all.default, all.max_nodes, all.priority_factor), (true, Some(4), 0.25));
    assert_eq!((gpu.max_time, gpu.exclusive, gpu.priority_tier), (None, true, 5));
}

#[test]
fn slurm_conf_lists_what_is_not_modelled() {
    let slurm = parse(&conf()).slurm.unwrap();
    assert_eq!((slurm.bf_interval, slurm.bf_window), (60 * SECOND, 72 * HOUR));
    assert_eq!((slurm.backfill, slurm.bf_max_job_user), (true, Some(20)));
    let weights = slurm.priority.unwrap();
    assert_eq!(
        (weights.fair_share, weights.half_life, weights.favor_small),
        (1e4, 336 * HOUR, true)
    );
    let expected = [
        "SchedulerParameters=bf_continue",
        "SelectTypeParameters=CR_LLN",
        "OverSubscribe=FORCE:2 (partition scavenge)",
    ];
    assert_eq!(slurm.not_modelled, expected);
    let misspelt = parse("NodeName=a\nSchedulerParamters=bf_window=60").slurm.unwrap();
    assert_eq!(misspelt.not_modelled, ["SchedulerParamters=bf_window=60"]);
}

#[test]
fn the_select_plugin_decides_what_is_shared_and_counted() {
    for (settings, exclusive, memory) in [
        ("", false, true),
        ("SelectType=select/cons_tres SelectTypeParameters=CR_Core", false, false),
        ("SelectType=select/linear", true, false),
        ("SelectType=select/linear SelectTypeParameters=CR_Memory", true, true),
    ] {
        let node = &parse(&format!("NodeName=a CPUs=4 RealMemory=900\n{settings}")).nodes[0];
        assert_eq!((node.exclusive, node.mem_mib.is_some()), (exclusive, memory), "{settings}");
    }
    for off in ["SchedulerType=sched/builtin", "SchedulerParameters=bf_interval=-1"] {
        assert!(!parse(&format!("{off}\nNodeName=a")).slurm.unwrap().backfill);
    }
}

#[test]
fn scontrol_reads_the_same_on_one_line_or_many() {
    let cluster = parse(SCONTROL);
    assert_eq!(cluster, parse(&SCONTROL.replace("\n  ", "")));
    assert_eq!((names(&cluster), cluster.kinds()), ("cn[1-2],gpu1".into(), vec!["cn", "gpu"]));
    assert_eq!(cluster.present_states(), [NodeState::Drain, NodeState::Idle, NodeState::Busy]);
    let (thin, gpu) = (&cluster.nodes[0], &cluster.nodes[2]);
    assert_eq!((thin.cores, thin.mem_mib, thin.features.len()), (64.0, Some(192_000.0), 0));
    assert_eq!((gpu.cores, gpu.mem_mib, gpu.gpu_count()), (30.0, Some(500_000.0), 4.0));
    assert_eq!((cluster.partitions[0].max_time, gpu.resources["mps"]), (Some(24 * HOUR), 400.0));
    let [drained, course] = &cluster.downtime[..] else { panic!("{:?}", cluster.downtime) };
    assert_eq!((&*drained.nodes[0], drained.from), ("cn1", utc("2024-03-01 07:00")));
    assert_eq!(course.kind, DowntimeKind::Reservation("course".into()));
    assert_eq!((&*course.nodes[0], course.from), ("cn2", utc("2024-03-04 08:00")));
    let settings = ["LLN=YES (partition all)", "CoreIDs=0-1 (reservation login)"];
    let note = ClusterNote::NotModelled { settings: settings.map(str::to_owned).into() };
    assert_eq!((cluster.notes.last(), cluster.slurm), (Some(&note), None));

    let config = "Configuration data as of 2024-03-01T08:00:00\nPriorityFlags           =\n\
        SchedulerParameters     = bf_window=120\nSchedulerType           = sched/backfill\n";
    assert_eq!(parse(&[config, SCONTROL].concat()).slurm.unwrap().bf_window, 2 * HOUR);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    for text in [SITE, SCONTROL, &conf()] {
        assert_eq!(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), parse(text));
    }
}

#[test]
fn errors_in_toml_name_their_line() {
    for (last, words) in [
        ("memroy = '4GiB'", "unknown field `memroy`"),
        ("memory = 4096", "with its unit"),
        ("gpus = -1", "expected a count"),
        ("gpu_type = 'a100'", "needs a count"),
        ("accepts_gpus = ['v100']", "no gpus"),
        ("state = 'broken'", "`drain`"),
        ("speed = 0", "from 0.001"),
        ("overhead = { cores = 4 }", "leaves nothing"),
        ("arrives = 'soon'", "is not a time"),
        ("arrives = 2024-02-01\nretires = 2024-01-01", "not later"),
        ("[[nodes]]\ncores = 1\nnames = 'n2'", "n2 is described twice"),
        ("[[nodes]]\ncores = 1\nnames = 'a b'", "not a host name"),
        ("[[nodes]]\ncores = 1\nnames = 'm[1-199999]'", "at most 199999 nodes"),
        ("[[nodes]]\nnames = 'm'\ncores = nan", "from 0.001"),
        ("[[nodes]]", "missing field `names`"),
        ("[[outages]]\nfrom = 2024-01-01\nnodes = 'n[2-3]'", "no node \"n3\""),
        ("[[partitions]]\nname = 'a'\nmax_time = 60", "length of time"),
        ("[[domains]]\nnodes = 'n1'", "no domain has n2"),
        ("[slurm]\nSchedulerParameters = 'bf_window=0'", "bf_window is \"0\""),
        ("[slurm]\nPriorityWeightAgee = 1", "unknown field"),
        ("[licences]", "`licenses`"),
    ] {
        let text = format!("[[nodes]]\nnames = 'n[1-2]'\ncores = 4\n{last}");
        assert_error(&text, text.lines().count(), words);
    }
}

#[test]
fn errors_in_slurm_conf_name_their_line() {
    for (last, words) in [
        ("NodeName=m RealMemroy=4", "RealMemroy is not a key"),
        ("NodeName=DEFAULT Wieght=4", "Wieght is not a key"),
        ("NodeNames=m CPUs=4", "begins with NodeNames"),
        ("NodeName=m CPUs=70000", "CPUs is \"70000\""),
        ("NodeName=m CPUs=1k PartitionName=p", "PartitionName is not a key"),
        ("Sockets=2 RealMemory=4", "begins with Sockets"),
        ("NodeName=m RealMemory=64G", "RealMemory is \"64G\""),
        ("NodeName=m Gres=gpu:2G", "gpu:2G"),
        ("NodeName=m Gres=gpu:a100:many", "gpu:a100:many"),
        ("NodeName=m State=SLEEPY", "SLEEPY"),
        ("NodeName=m[2-1]", "backwards"),
        ("NodeName=n1", "twice"),
        ("PartitionName=p Nodes=n[1-3]", "n3"),
        ("PartitionName=p MaxTime=2days", "MaxTime"),
        ("Licenses=matlab:lots", "matlab:lots"),
        ("Include more.conf", "cannot include more.conf"),
        ("stray words", "Key=value"),
    ] {
        assert_error(&format!("NodeName=n[1-2] \\\n  CPUs=4\n{last}"), 3, words);
    }
    for text in ["", "JobID|State\n1|COMPLETED", "ClusterName=bare", "[licenses]"] {
        let error = Cluster::parse(text, &TimeZone::UTC).unwrap_err();
        assert!(error.to_string().contains("describes no nodes"), "{error}");
    }
}

#[test]
fn damaged_files_give_an_error_or_a_possible_machine() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    let marks: Vec<char> = "=[]\"\\#,:-09 \né(".chars().collect();
    for text in [SITE, SCONTROL, &conf()] {
        for _ in 0..300 {
            let mut letters: Vec<char> = text.chars().collect();
            let at = random.random_range(0..letters.len());
            letters[at] = marks[random.random_range(0..marks.len())];
            match Cluster::parse(&String::from_iter(letters), &TimeZone::UTC) {
                Ok(cluster) => assert!(cluster.nodes.iter().all(|node| node.cores > 0.0)),
                Err(error) => assert!(error.to_string().starts_with("line "), "{error}"),
            }
        }
    }
}
