//! The corners of a `slurm.conf`, with the values that Slurm's source gives them.

use super::{HOUR, names, node, parse};
use crate::cluster::{Cluster, ClusterNote, ExclusionReason, NodeState, Shape, SlurmSettings};
use crate::job::SECOND;

fn one_node(keys: &str) -> Cluster {
    parse(&format!("NodeName=n1 {keys}"))
}

fn settings(lines: &str) -> SlurmSettings {
    parse(&format!("{lines}\nNodeName=n1")).slurm.unwrap()
}

/// The values that were replaced, as `Key=written>used`.
fn replaced(cluster: &Cluster) -> String {
    let values = cluster.notes.iter().flat_map(|note| match note {
        ClusterNote::InvalidValuesReplaced { values } => &values[..],
        _ => &[],
    });
    values.map(|it| format!("{}={}>{}", it.key, it.written, it.used)).collect::<Vec<_>>().join(" ")
}

#[test]
fn cpus_are_worked_out_and_corrected_as_in_slurm() {
    for (keys, cores, specialized, corrected) in [
        ("CPUs=30", 30, 0, ""),
        ("CPUs=30 Sockets=2 CoresPerSocket=16", 32, 0, "CPUs=30>32"),
        ("CPUs=2 Sockets=2 CoresPerSocket=16", 2, 0, ""),
        ("CPUs=32 Sockets=2 CoresPerSocket=16 ThreadsPerCore=2", 32, 0, ""),
        ("CPUs=64 CoresPerSocket=16 ThreadsPerCore=2", 64, 0, ""),
        ("CPUs=40 CoresPerSocket=16", 16, 0, "CPUs=40>16"),
        ("CPUs=8 Sockets=2", 2, 0, "CPUs=8>2"),
        ("Boards=2 Sockets=1 SocketsPerBoard=2 CoresPerSocket=4", 16, 0, ""),
        ("CPUs=4 Procs=8", 4, 0, ""),
        ("CPUs=0", 1, 0, "CPUs=0>1"),
        ("Sockets=2 CoresPerSocket=34 CoreSpecCount=4", 64, 4, ""),
        ("CoresPerSocket=8 ThreadsPerCore=2 CoreSpecCount=1", 14, 2, ""),
        ("CPUs=8 CoreSpecCount=8", 7, 1, "CoreSpecCount=8>1"),
        ("CoresPerSocket=8 ThreadsPerCore=2 CpuSpecList=0-2,2,9 CoreSpecCount=1", 10, 6, ""),
        ("CPUs=8 CpuSpecList=7-8", 8, 0, "CpuSpecList=7-8>none"),
        ("CPUs=8 RealMemory=64 MemSpecLimit=64", 8, 0, "MemSpecLimit=64>0"),
    ] {
        let cluster = one_node(keys);
        let node = &cluster.nodes[0];
        let found = (node.cores, node.specialized_cores, replaced(&cluster));
        assert_eq!(found, (cores.into(), specialized.into(), corrected.into()), "{keys}");
    }
    let inherited =
        "NodeName=DEFAULT CPUs=32 Sockets=2 CoresPerSocket=16\nNodeName=n CoresPerSocket=64";
    assert_eq!(parse(inherited).nodes[0].cores, 128.0);
}

#[test]
fn numbers_may_end_in_k_or_have_another_base() {
    for (memory, mib) in [("250k", 256_000.0), ("2K", 2048.0), ("0x100", 256.0), ("0100", 64.0)] {
        assert_eq!(one_node(&format!("RealMemory={memory}")).nodes[0].mem_mib, Some(mib));
    }
    assert_eq!(settings("PriorityWeightFairshare=100k").priority.unwrap().fair_share, 102_400.0);
    let cluster = parse("NodeName=a Weight=INFINITE\nNodeName=b Weight=1k\nNodeName=c Weight=1000");
    assert_eq!(names(&cluster), "c,b,a");
}

#[test]
fn a_resource_is_counted_in_powers_of_1000_or_of_1024() {
    for (gres, count) in [
        ("scratch:800GB", 8e11),
        ("scratch:nvme:800gb", 8e11),
        ("scratch:3KiB", 3072.0),
        ("scratch:2T", 2.0 * 1024_f64.powi(4)),
        ("scratch:1g.5gb", 1.0),
    ] {
        assert_eq!(
            one_node(&format!("Gres={gres}")).nodes[0].resources["scratch"],
            count,
            "{gres}"
        );
    }
}

#[test]
fn quotes_escapes_and_continued_lines_are_read_as_in_slurm() {
    for (keys, features) in [
        (r#"Parameters="a","b" Feature=x"#, &["x"][..]),
        (r#"Reason="two words" Feature="x,y""#, &["x", "y"]),
        (r#"Reason="open Feature+=x"#, &["x"]),
        (r"Feature=a\#b,c\\# a comment", &["a#b", r"c\"]),
        ("Feature=a,\\ # a comment\nb", &["a", "b"]),
        ("Feature=a\\\\\nClusterName=b", &["a\\"]),
        ("Feature=x # CPUTot=8", &["x"]),
    ] {
        assert_eq!(one_node(keys).nodes[0].features, features, "{keys}");
    }
    let cluster = parse("SlurmctldParameters=\"a\",\"b\"\nNodeName=\"n1 n2\"");
    assert_eq!(names(&cluster), "n[1-2]");
}

#[test]
fn a_key_of_a_later_release_is_noted_and_ignored() {
    let cluster = parse(
        "NodeName=n1 CPUs=8 State=CLOUD SuspendTime=600 GPUs=2\nPartitionName=p MinTime=1\n\
         PoolName=x CPUs=4\nLaterSetting=1",
    );
    let keys = ["GPUs", "MinTime", "PoolName"].map(str::to_owned).into();
    assert_eq!(
        (cluster.totals().cores, &cluster.notes[0]),
        (8.0, &ClusterNote::UnknownKeys { keys })
    );
}

#[test]
fn of_a_repeated_setting_only_the_last_counts() {
    let cluster = parse(
        "SchedulerParameters=bf_interval=-1,defer\nLicenses=old:5\nPriorityFavorSmall=YES\n\
         PreemptType=preempt/qos\nPriorityWeightAge=5\nNodeName=n1\nPreemptType=preempt/none\n\
         schedulerparameters=bf_window=2880\nLicenses=solver:2\nPriorityFavorSmall=NO",
    );
    let slurm = cluster.slurm.unwrap();
    assert_eq!((slurm.backfill, slurm.bf_window, slurm.not_modelled.len()), (true, 48 * HOUR, 0));
    assert!(!slurm.priority.unwrap().favor_small);
    assert_eq!(cluster.licenses, [("solver".to_owned(), 2.0)].into());
}

#[test]
fn backfill_options_out_of_range_get_their_defaults() {
    for options in [
        "bf_window=44640,bf_resolution=7200",
        "bf_interval=10801,bf_max_job_test=1000001",
        "bf_interval=0,bf_window=-5,bf_resolution=soon,bf_max_job_user=-1",
    ] {
        let cluster = parse(&format!("SchedulerParameters={options}\nNodeName=n1"));
        assert_eq!(replaced(&cluster).split(' ').count(), options.split(',').count());
        assert_eq!(
            cluster.slurm.unwrap(),
            SlurmSettings { enforces_limits: false, ..SlurmSettings::default() },
            "{options}"
        );
    }
    let slurm = settings(r#"SchedulerParameters="bf_window=43200","bf_interval=60s",bf_window=5"#);
    assert_eq!((slurm.bf_window, slurm.bf_interval), (720 * HOUR, 60 * SECOND));
    let slurm = settings("SchedulerParameters=bf_max_job_user=5,bf_max_job_assoc=9");
    assert_eq!(slurm.bf_max_job_user, None);
    assert_eq!(settings("PriorityCalcPeriod=0:30").priority.unwrap().period, 60 * SECOND);
}

#[test]
fn a_partitions_keys_override_each_other_as_in_slurm() {
    let partition =
        |keys| parse(&format!("NodeName=n1\nPartitionName=p {keys}")).partitions.remove(0);
    assert_eq!(partition("DefaultTime=61 MaxTime=60").default_time, None);
    assert_eq!(partition("DefaultTime=60 MaxTime=60").default_time, Some(HOUR));
    assert_eq!(partition("Priority=3 PriorityTier=7").priority_tier, 3);
    assert!(partition("OverSubscribe=EXCLUSIVE Shared=NO").exclusive);
    assert!(partition("Exclusive=TOPO").exclusive);
    assert!(!partition("Exclusive=NO OverSubscribe=EXCLUSIVE").exclusive);
}

#[test]
fn down_nodes_may_name_nodes_that_are_gone() {
    let cluster =
        parse("NodeName=n[1-2] State=DRAIN\nDownNodes=n[2-4]\nDownNodes=n1 State=UNKNOWN");
    assert_eq!(
        ["n1", "n2"].map(|it| node(&cluster, it).state),
        [NodeState::Drain, NodeState::Down]
    );
    assert_eq!(cluster.notes[0], ClusterNote::UnknownNodesInFile { nodes: "n[3-4]".into() });
}

#[test]
fn a_node_in_no_partition_is_left_out_unless_a_job_could_use_it() {
    let cluster = parse(
        "NodeName=n[1-2],login1\nNodeName=n3 Feature=ib\nPartitionName=p Nodes=\"n1 n2, feature{ib}\"",
    );
    assert_eq!(names(&cluster.shaped(&Shape::default()).unwrap()), "n[1-3]");
    let reasons = cluster.filter_nodes(&Shape::default()).unwrap().reasons;
    assert_eq!(reasons[0], Some(ExclusionReason::NoPartition));

    let toml = "[[nodes]]\nnames = 'n[1-2]'\ncores = 1\n[[partitions]]\nname = 'p'\nnodes = 'n1'\n";
    for (more, usable) in [("", "n[1-2]"), ("default = true", "n1")] {
        assert_eq!(
            names(&parse(&[toml, more].concat()).shaped(&Shape::default()).unwrap()),
            usable
        );
    }
}

#[test]
fn a_node_that_is_booting_or_saving_energy_is_up() {
    for (state, up) in [
        ("IDLE+CLOUD+POWERED_DOWN", true),
        ("ALLOCATED+CLOUD+NOT_RESPONDING+POWERING_UP", true),
        ("IDLE+NOT_RESPONDING+POWERING_DOWN", true),
        ("MIXED#+CLOUD", true),
        ("IDLE*+POWER", true),
        ("IDLE+NOT_RESPONDING", false),
        ("IDLE*", false),
        ("IDLE+DRAIN+NOT_RESPONDING+POWERING_UP", false),
        ("DOWN+CLOUD+POWERED_DOWN", false),
    ] {
        assert_eq!(
            one_node(&format!("CPUTot=8 State={state}")).nodes[0].state.is_up(),
            up,
            "{state}"
        );
    }
}

#[test]
fn a_partition_that_toml_adds_to_a_slurm_site_has_slurms_default_priority() {
    let texts = ["NodeName=n1\nPartitionName=old Nodes=n1", "[[partitions]]\nname = 'new'"];
    let partitions = super::site::read_texts(&texts).unwrap().partitions;
    let priorities = partitions.iter().map(|it| (it.priority_tier, it.priority_factor));
    assert_eq!(Vec::from_iter(priorities), [(1, 1.0); 2]);
}
