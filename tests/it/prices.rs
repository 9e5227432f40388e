//! Listing, reading and importing price tables.

use crate::support::{Sandbox, fixture};

fn lines(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let csv = sandbox.ok(&format!("prices {flags} --format csv")).stdout;
    csv.lines().skip(1).map(str::to_owned).collect()
}

fn made_up(flags: &str) -> String {
    format!("--prices {} {flags}", fixture("cost/prices.toml"))
}

#[test]
fn the_built_in_table_needs_no_set_up_and_says_its_date() {
    let sandbox = Sandbox::new();
    sandbox.ok("prices").says(&["us-east-1", "the built-in table, dated", "AWS Price List"]);
    let ran = sandbox.ok(&format!("cost {}", fixture("sacct.psv")));
    ran.says(&["the built-in table, dated", "x86_64 only", "minimum charge of 60 seconds"]);
    sandbox.fails("prices --region mars-1", 1, &["mars-1", "eu-west-1"]);
}

#[test]
fn types_are_filtered_and_stand_ins_are_marked() {
    let sandbox = Sandbox::new();
    assert_eq!(
        lines(&sandbox, &made_up("--min-memory 8GiB --max-price 6 --arch x86_64 --families c.l,r")),
        [
            "c.large,x86_64,4.0,8.0,8192.0,3.0,0.0,,4.0,2.0,,1.6,2.0,",
            "r.large,x86_64,4.0,8.0,65536.0,3.0,0.0,,6.0,3.0,3.0,3.0,,ec2",
        ]
    );
    assert_eq!(lines(&sandbox, &made_up("--min-gpus 1")).len(), 1);
}

#[test]
fn the_best_family_is_given_for_each_ratio_and_pool() {
    assert_eq!(
        lines(&Sandbox::new(), &made_up("--best")),
        [
            "on_demand,2,hpc,hpc.huge,0.625",
            "on_demand,16,r,r.large,1.5",
            "spot,2,c,c.large,0.5",
            "spot,16,r,r.large,0.75",
        ]
    );
}

#[test]
fn the_price_list_gives_the_same_table_as_json_and_as_csv() {
    let sandbox = Sandbox::new();
    for kind in ["json", "csv"] {
        let [plans, offer] = ["plans", "offer"].map(|name| fixture(&format!("cost/{name}.{kind}")));
        sandbox.ok(&format!("prices import {plans} {offer} {offer} -o {kind}.toml.gz"));
        let table = format!("--prices {kind}.toml.gz");
        assert_eq!(
            lines(&sandbox, &table),
            [
                "c9i.large,x86_64,1.0,2.0,4096.0,3.1,0.0,,0.1,,0.04,0.041,0.055,",
                "g9g.xlarge,arm64,4.0,4.0,8192.0,3.1,1.0,,0.5,,,,,",
                "r9a.48xlarge,x86_64,192.0,192.0,1572864.0,4.1,0.0,,15.0,,,,,",
            ]
        );
        assert!(
            lines(&sandbox, &format!("{table} --term 1yr_partial"))[0].ends_with("0.07,compute")
        );
        sandbox.ok(&format!("prices {table}")).says(&["xx-test-1", "dated 2025-01-20"]);
        sandbox.fails(&format!("prices import {offer} -o {kind}.toml.gz"), 1, &["--force"]);
        sandbox.fails(&format!("prices import {plans}"), 1, &["add the AmazonEC2 offer"]);
        sandbox.fails(&format!("prices --prices {offer}"), 1, &["prices import"]);
    }
}

#[test]
fn the_answers_of_get_products_are_imported() {
    let (sandbox, text) = (Sandbox::new(), include_str!("../../test_files/cost/offer.json"));
    let offer: serde_json::Value = serde_json::from_str(text).unwrap();
    let terms = serde_json::json!({ "OnDemand": offer["terms"]["OnDemand"]["D"] });
    let answer = serde_json::json!({ "product": offer["products"]["D"], "terms": terms });
    let answers = serde_json::json!({ "PriceList": [answer.to_string()] }).to_string();
    let ran = sandbox.pipe("prices import -", answers.as_bytes());
    assert!(ran.stdout.contains(r#""r9a.48xlarge" = { on_demand = 15.0 }"#), "{}", ran.stderr);
}

#[test]
fn a_price_list_that_is_cut_short_or_wrong_writes_nothing() {
    let sandbox = Sandbox::new();
    let (json, csv) = (
        include_str!("../../test_files/cost/offer.json"),
        include_str!("../../test_files/cost/offer.csv"),
    );
    for (text, cause) in [
        (&json[..json.len() - 40], "EOF"),
        (&csv[..csv.len() - 40], "line 16"),
        (&csv.replace("15.0000000000", "free"), "\"free\""),
        (&json.replace("1,536 GiB", "plenty"), "r9a.48xlarge: cannot read its memory"),
        ("job_id,cores\n1,2\n", "no price in dollars"),
        ("", "no price in dollars"),
    ] {
        sandbox.write("list", text);
        sandbox.fails("prices import list -o out/prices.toml", 1, &["list: ", cause]);
        assert_eq!(sandbox.list("out"), [""; 0]);
    }
}

#[test]
fn a_table_is_read_as_people_save_it_and_its_faults_are_named() {
    let (sandbox, text) = (Sandbox::new(), include_str!("../../test_files/cost/prices.toml"));
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    sandbox.write("bom.toml", &windows);
    sandbox.write("wide.toml", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    for name in ["bom", "wide"] {
        assert_eq!(
            lines(&sandbox, &format!("--prices {name}.toml")),
            lines(&sandbox, &made_up(""))
        );
    }
    for (from, to, causes) in [
        ("spot = 0.5", "sopt = 0.5", ["line 15", "\"sopt\""]),
        ("on_demand = 20", "on_demand = -20", ["hpc.huge", "-20"]),
        ("on_demand = 20", "on_demand = nan", ["hpc.huge", "on-demand price"]),
        ("on_demand = 20", "spot = 20", ["hpc.huge", "no on_demand price"]),
        ("\"hpc.huge\" = { cores", "\"hpc.big\" = { cores", ["hpc.huge", "[types]"]),
        ("cores = 32", "cpus = 32", ["line 9", "cpus"]),
    ] {
        sandbox.write("wrong.toml", text.replace(from, to));
        sandbox.fails("prices --prices wrong.toml", 1, &causes).says(&["wrong.toml"]);
    }
    sandbox.write("wrong.toml", "region,type,dollars\n");
    sandbox.fails("prices --prices wrong.toml", 1, &["no price table"]);
    sandbox.fails(&format!("prices --best {}", made_up("--families z")), 1, &["\"z\""]);
}
