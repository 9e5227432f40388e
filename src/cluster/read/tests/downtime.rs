//! Node events and reservations, and the models of GPUs in a `gres.conf`.

use jiff::tz::TimeZone;

use super::site::read_texts;
use super::{parse, utc};
use crate::cluster::{Cluster, DowntimeKind, Gpus, NodeState, Repeat, Shape};

const CONF: &str = "NodeName=n[1-4] CPUs=8";
const EVENTS: &str = "NodeName|TimeStart|TimeEnd|State|Reason\n";
const PAST: &str = "Name|TimeStart|TimeEnd|TRES";

#[test]
fn only_a_node_that_goes_down_unplanned_kills_its_jobs() {
    use DowntimeKind::{Failure, Maintenance, Outage};
    for (states, kind) in [
        ("DOWN DOWN*", Some(Failure)),
        ("DRAIN DRAIN* DRAIN~ DOWN+DRAIN FAIL BOOT^ DOWN^ DOWN~ INVAL FUTR", Some(Outage)),
        ("MAINT DOWN$", Some(Maintenance)),
        ("IDLE~ IDLE% POWERED_DN", None),
    ] {
        for state in states.split(' ') {
            let events = format!("{EVENTS}n1|2024-01-01T00:00:00|2024-01-02T00:00:00|{state}|a|b");
            let downtime = read_texts(&[CONF, &events]).unwrap().downtime;
            assert_eq!(downtime.first().map(|period| &period.kind), kind.as_ref(), "{state}");
        }
    }
    for row in
        ["n1|2024-01-01|Unknown|SLEEPY|", "n1|soon|Unknown|DOWN|", "n1|Unknown|Unknown|DOWN|"]
    {
        let error = read_texts(&[CONF, &[EVENTS, row].concat()]).unwrap_err().to_string();
        assert!(error.starts_with("file1, line 2: "), "{error}");
    }
}

#[test]
fn a_node_that_is_out_now_was_up_until_its_event() {
    let nodes = "NodeName=n1 CPUTot=8 State=IDLE+DRAIN\nNodeName=n2 CPUTot=8 State=DOWN";
    let earlier = format!("{EVENTS}n3|2024-01-01|Unknown|DOWN|\nretired|2024-01-01|Unknown|DOWN|");
    let later = format!("{EVENTS}n3|2024-01-01|2024-01-02|DOWN|\nn1|2024-03-01|Unknown|DRAIN|");
    let cluster = read_texts(&[CONF, nodes, &later, &earlier]).unwrap();
    let states: Vec<_> = cluster.nodes.iter().map(|node| node.state).collect();
    assert_eq!(states, [NodeState::Busy, NodeState::Down, NodeState::Idle, NodeState::Idle]);
    let periods: Vec<_> = cluster.downtime.iter().map(|it| (it.nodes.concat(), it.until)).collect();
    assert_eq!(periods, [("n1".into(), None), ("n3".into(), Some(utc("2024-01-02")))]);
}

#[test]
fn a_node_that_is_out_with_no_event_is_replayed_until_the_time_of_its_reason() {
    let nodes = "NodeName=n1 CPUTot=8 State=MIXED+DRAIN Reason=fan [2] [root@1709280000]\n\
        NodeName=n2 CPUTot=8 State=IDLE+NOT_RESPONDING LastBusyTime=2024-03-02T00:00:00\n\
        NodeName=n3 CPUTot=8 State=IDLE+DRAIN Reason=disk [root@2024-03-03T00:00:00]\n\
        NodeName=n4 CPUTot=8 State=FUTURE LastBusyTime=2024-03-02T00:00:00\n\
        NodeName=n5 CPUTot=8 State=IDLE LastBusyTime=2024-03-02T00:00:00";
    let events = format!("{EVENTS}n3|2024-03-04|Unknown|DRAIN|");
    let cluster = read_texts(&[nodes, &events]).unwrap();
    let periods = cluster.downtime.iter().map(|it| (it.nodes.concat(), it.from, it.until));
    let expected = [("n1", "2024-03-01 08:00"), ("n3", "2024-03-04"), ("n2", "2024-03-02")];
    assert_eq!(
        Vec::from_iter(periods),
        expected.map(|(node, from)| (node.to_owned(), utc(from), None))
    );
    assert_eq!(cluster.shaped(&Shape::default()).unwrap().totals().nodes, 4);
    assert_eq!(cluster.filter_nodes(&Shape::default()).unwrap().usable, [4]);
}

#[test]
fn past_occurrences_of_a_repeating_reservation_are_not_doubled() {
    let text = format!(
        "NodeName=n1 CPUTot=8\nReservationName=lab StartTime=2024-04-02T09:00:00 \
         EndTime=2024-04-02T12:00:00 Nodes=n1 Flags=DAILY,SPEC_NODES\n{PAST}\n\
         lab|2024-03-29T09:00:00|2024-03-29T12:00:00|cpu=8\n\
         lab|2024-04-01T09:00:00|2024-04-01T12:00:00|cpu=8\n\
         lab|2024-02-01T14:00:00|2024-02-01T16:00:00|cpu=8"
    );
    let cluster = Cluster::parse(&text, &TimeZone::get("Europe/Paris").unwrap()).unwrap();
    let [daily, once] = &cluster.downtime[..] else { panic!("{:?}", cluster.downtime) };
    assert_eq!(
        (daily.repeat, daily.timezone.as_deref()),
        (Some(Repeat::Daily), Some("Europe/Paris"))
    );
    assert_eq!((once.repeat, once.from), (None, utc("2024-02-01 13:00")));
    assert_eq!(parse(&cluster.to_toml()).downtime, cluster.downtime);
    let with_offset = parse(&text).downtime;
    assert_eq!(with_offset.len(), 2);
    assert_eq!(parse(&parse(&text).to_toml()).downtime, with_offset);
}

#[test]
fn a_reservation_closes_only_whole_nodes_that_are_known() {
    let times = "StartTime=2024-01-01T00:00:00 EndTime=2024-01-02T00:00:00";
    let present = format!(
        "ReservationName=flex {times} Nodes=n1 Flags=FLEX\n\
         ReservationName=float {times} Nodes=n2 Flags=TIME_FLOAT\n\
         ReservationName=solver {times} Nodes=(null) Flags=ANY_NODES Licenses=solver:2"
    );
    let whole =
        format!("{PAST}\nupgrade|2023-01-01|2023-01-02|cpu=32\nsome|2023-01-01|2023-01-02|cpu=8");
    let listed = format!(
        "{PAST}|NodeName\ncourse|2023-02-01|2023-02-02|cpu=16|n[3-4]\ncores|2023-02-01|2023-02-02|cpu=2|n1"
    );
    let cluster = read_texts(&[CONF, &present, &whole, &listed]).unwrap();
    let closed: Vec<_> = cluster.downtime.iter().map(|period| period.nodes.concat()).collect();
    assert_eq!(closed, ["n1", "n1n2n3n4", "n3n4"]);
    let expected = [
        "Flags=FLEX (reservation flex)",
        "Flags=TIME_FLOAT (reservation float)",
        "Flags=ANY_NODES (reservation solver)",
        "Licenses=solver:2 (reservation solver)",
        "CoreIDs (reservation cores)",
    ];
    assert_eq!(cluster.slurm.unwrap().not_modelled, expected);
}

#[test]
fn gres_conf_gives_models_to_the_gpus_that_have_none() {
    let conf = "NodeName=g[1-2] Gres=gpu:3\nNodeName=g3 Gres=gpu:v100:3";
    let gres = "AutoDetect=off\nNodeName=g[1,3] Name=gpu Type=t4 File=/dev/nvidia[0-1] Cores=0-7\n\
        NodeName=g[1-3] Name=gpu Type=a40 Count=1\nName=mps Count=100";
    let models = |gpus: &[(Option<&str>, f64)]| {
        Vec::from_iter(gpus.iter().map(|&(model, count)| Gpus::new(model.map(Into::into), count)))
    };
    let nodes = read_texts(&[gres, conf]).unwrap().nodes;
    assert_eq!(nodes[0].gpus, models(&[(Some("a40"), 1.0), (Some("t4"), 2.0)]));
    assert_eq!(nodes[1].gpus, models(&[(None, 3.0)]));
    assert_eq!(nodes[2].gpus, models(&[(Some("v100"), 3.0)]));
}
