use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::job::SECOND;

const CONFIG: &str = include_str!("../../test_files/cost/config.yml");

#[test]
fn the_look_up_agrees_with_a_scan_of_all_types() {
    let (table, mut random) = (PriceTable::built_in(), ChaCha8Rng::seed_from_u64(1));
    for (region, _) in table.regions() {
        let threads_per_core = random.random_range(1..=2);
        let config = Config { region: Some(region.into()), threads_per_core, ..Config::default() };
        let chooser = Chooser::new(&table, &config).unwrap();
        for _ in 0..1000 {
            // Powers of two land on the very sizes of types, and the others between them.
            let mut size = |bits: f64| match random.random_range(0.0..bits) {
                power if random.random() => power.floor().exp2(),
                power => power.exp2(),
            };
            let (slots, mem_mib, gpus) = (size(10.0), size(15.0) * 1024.0, size(4.0));
            let need = Need::new(slots, mem_mib, if random.random_bool(0.3) { gpus } else { 0.0 });
            let scan = |pool| {
                let fitting = chooser.types().iter().enumerate().filter(|(_, kind)| {
                    kind.slots(threads_per_core) >= need.slots
                        && kind.memory_mib >= need.mem_mib
                        && kind.gpus >= need.gpus
                        && (kind.gpus > 0.0) == (need.gpus > 0.0)
                });
                let sold = fitting.filter_map(|(index, kind)| {
                    Some(Choice { index, pool, price: kind.price(pool)? })
                });
                sold.min_by(|a, b| a.price.total_cmp(&b.price))
            };
            let (on_demand, spot) = (scan(Pool::OnDemand), scan(Pool::Spot));
            assert_eq!(chooser.cheapest(need, Pool::OnDemand), on_demand, "{need:?}");
            assert_eq!(chooser.cheapest(need, Pool::Spot), spot.or(on_demand), "{need:?}");
            let best = spot.into_iter().chain(on_demand).min_by(|a, b| a.price.total_cmp(&b.price));
            assert_eq!(chooser.best(need, Pool::Spot), best, "{need:?}");
        }
    }
}

#[test]
fn a_tie_goes_to_the_earlier_name_though_it_is_larger() {
    let text = "[types]\n'a.big' = { cores = 8, memory_gib = 8 }\n'b.small' = { cores = 1, memory_gib = 1 }
        [prices.r]\n'a.big' = { on_demand = 1 }\n'b.small' = { on_demand = 1 }";
    let chooser = Chooser::new(&PriceTable::parse("t", text).unwrap(), &Config::default()).unwrap();
    assert_eq!(chooser.cheapest(Need::default(), Pool::Spot).map(|it| it.index), Some(0));
}

#[test]
fn the_meter_agrees_with_a_loop_over_each_hour() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let (mut meters, mut expected) = ([Meter::default(), Meter::default()], [0.0; 400]);
    for n in 0..500 {
        // Quarters of an hour, so that many spans begin or end on the hour, also before 1970.
        let start = random.random_range(-400..400) * HOUR / 4;
        let end = start + random.random_range(0..[3, 400][n % 2]) * HOUR / 4;
        let instances = f64::from(random.random_range(1..9));
        meters[n % 3 % 2].add(0, Pool::Spot, start..end, instances);
        for (hour, sum) in (-100..).zip(&mut expected) {
            let overlap = end.min((hour + 1) * HOUR) - start.max(hour * HOUR);
            *sum += instances * overlap.max(0) as f64 / HOUR as f64;
        }
    }
    let [mut meter, other] = meters;
    meter.merge(other);
    let mut usage = meter.finish(&[InstanceType::default()].into()).unwrap();
    usage.cover(-100..300).unwrap();
    assert_eq!(usage.hourly(|_, _| 1.0), expected);
}

#[test]
fn a_bill_of_centuries_is_refused() {
    let mut meter = Meter::default();
    meter.add(0, Pool::Spot, 0..8000 * 8766 * HOUR, 1.0);
    let error = meter.finish(&[InstanceType::default()].into()).unwrap_err();
    assert!(error.to_string().contains("100 years"), "{error}");
}

#[test]
fn a_table_survives_being_written() {
    let table = PriceTable::built_in();
    assert_eq!(PriceTable::parse("the built-in table", &table.to_toml()).unwrap(), table);
}

#[test]
fn both_of_hcs_layouts_give_the_same_type() {
    let table = |sizes: &str| {
        let text = format!(
            r#"{{"r": {{"instance_families": {{}}, "instance_types": {{
                "mac.metal": {{"architecture": "x86_64_mac", "MemoryInMiB": 1, {sizes}}},
                "c.large": {{"architecture": "x86_64", "Hypervisor": "nitro", "MemoryInMiB": 4096, {sizes},
                  "assumed": ["Compute SP 3yr All Upfront = OnDemand"],
                  "pricing": {{"OnDemand": 0.1, "spot": {{"r-a": 0.02, "max": 0.03}}, "Reserved_min": 0.04,
                    "Reserved": {{"RI 3yr standard All Upfront": 0.04}},
                    "ComputeSavingsPlan": {{"Compute SP 3yr All Upfront": 0.1}}}}}}}}}}}}"#
        );
        PriceTable::parse("t", &text).unwrap()
    };
    let new = table(r#""DefaultCores": 1, "DefaultVCpus": 2"#);
    assert_eq!(new, table(r#""CoreCount": 1.0, "ThreadsPerCore": 2"#));
    let [kind] = new.region(None).unwrap().1 else { panic!("the unpriced type is listed") };
    assert_eq!((kind.vcpus, kind.spot), (2.0, Some(0.03)));
    assert_eq!(kind.rate(Plan::Ec2, Term::default()), Some(Rate { price: 0.04, stand_in: true }));
    assert_eq!(kind.rate(Plan::Compute, Term::default()), None);
}

#[test]
fn every_key_of_an_hcs_config_is_read() {
    let text = CONFIG.replace("  region_name", "  hyperthreading: True\n  region_name").replace(
        "duration: 3\n  compute_savings_plan_payment_option: All",
        "duration: '1'\n  job_file_batch_size: 5\n  compute_savings_plan_payment_option: No",
    ) + "version: 1\nJobs:\n  QueueRegExps: ['-a', '.*']\n  ProjectRegExps:\n\
         ComputeClusterModel:\n  BootTime: 1:30\n  IdleTime: 45\n  SchedulingFrequency: '0:00'\n  \
         ShareInstances: true\n  ReservedInstances:\n    - c.large: 2\n    - c.small: 3\n";
    let config = Config::from_hcs("f", &text).unwrap();
    assert_eq!((config.threads_per_core, config.minimum_charge, &config.arch), (2, 0, &None));
    assert_eq!(
        [config.ec2_term, config.compute_term].map(|it| it.to_string()),
        ["3yr_all", "1yr_no"]
    );
    assert_eq!(config.run_edges.labels(), ["0-30", "30-120", "120-9999"]);
    assert_eq!([0.0, 30.0, 30.1, 1e6].map(|x| config.run_edges.bucket(x)), [0, 0, 1, 2]);
    assert_eq!((config.queues.keeps("ab"), config.projects.is_empty()), (false, true));
    let expected = ClusterModel {
        boot: 90 * SECOND,
        idle: 45 * SECOND,
        scheduling_period: 0,
        share_instances: true,
        reserved: [("c.large".into(), 2), ("c.small".into(), 3)].into(),
    };
    assert_eq!(config.cluster, expected);
}

#[test]
fn a_wrong_config_is_refused_with_its_cause() {
    for (from, to, cause) in [
        ("region_name", "region", "`region`"),
        ("  range_minimum: 0\n", "", "range_minimum"),
        ("[2, 8]", "[8, 2]", "must rise"),
        ("duration: 3", "duration: 2", "ec2_savings_plan_duration is 2"),
        ("'All Upfront'", "Later", "Later"),
        ("spot: 60", "spot: -1", "maximum_minutes_for_spot"),
        ("spot: 60", "spot: soon", "expected a number at line 15"),
        ("spot: 60", "spot: soon", "maximum_minutes_for_spot: soon"),
        ("duration: 3", "duration: long", "\"long\" is not a number"),
        ("# A", "ComputeClusterModel: {BootTime: soon}\n#", "BootTime"),
        ("# A", "ComputeClusterModel: {Boot: 1}\n#", "`Boot`"),
        ("# A", "Jobs: {QueueRegExps: ['(']}\n#", "unclosed group"),
    ] {
        let error = Config::from_hcs("f.yml", &CONFIG.replace(from, to)).unwrap_err().to_string();
        assert!(error.starts_with("f.yml: ") && error.contains(cause), "{to}: {error}");
    }
}

#[test]
fn the_first_pattern_that_matches_at_the_start_decides() {
    let filter = NameFilter::new(["-short-x", "short", "'long|wide'"]).unwrap();
    let names = ["short", "short-x1", "shorter", "very-short", "wide", "a-wide", ""];
    assert_eq!(names.map(|it| filter.keeps(it)), [true, false, true, false, true, false, false]);
    assert!(!NameFilter::new(["-a"]).unwrap().keeps("b") && NameFilter::default().keeps("b"));
}
