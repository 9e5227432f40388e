//! Calibration, on logs that a small scheduler of this file makes under rules that jobcast is not told.
//! The same scheduler gives the true answer to each what-if.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::support::{ORIGIN, Sandbox, fixture};

const CORES: i64 = 64;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

#[derive(Clone, Copy)]
struct Job {
    submit: i64,
    run: i64,
    cores: i64,
    user: u32,
    /// The index of the job whose end it waits for.
    after: Option<usize>,
    not_before: i64,
}

#[derive(Default)]
struct Site {
    jobs: Vec<Job>,
    /// The user who may run only one job at a time.
    limited: Option<u32>,
    /// No job starts in it.
    outage: Range<i64>,
}

impl Site {
    /// About two weeks of jobs of users 1 to 6, which would fill `load` of the machine.
    fn busy(load: f64) -> Self {
        let (mut random, mut submit) = (ChaCha8Rng::seed_from_u64(1), 0);
        let gap = (2.0 * 6.2 * HOUR as f64 / (load * CORES as f64)) as i64;
        let job = |_| {
            submit += random.random_range(1..gap);
            let (run, cores) = (random.random_range(600..6600), 1 << random.random_range(0..5));
            Job { submit, run, cores, user: random.random_range(1..7), after: None, not_before: 0 }
        };
        Self { jobs: (0..1500).map(job).collect(), ..Self::default() }
    }

    /// Adds a burst of `size` jobs of user 7 each day. With `chained`, each waits for the one before.
    fn with_bursts(mut self, size: i64, chained: bool) -> Self {
        for day in 0..self.jobs[self.jobs.len() - 1].submit / DAY {
            let submit = day * DAY + HOUR;
            let job = |at| Job { submit, run: 3000 + 70 * at, cores: 1, user: 7, ..self.jobs[0] };
            let burst = Vec::from_iter((0..size).map(job));
            self.jobs.extend(burst);
        }
        self.jobs.sort_by_key(|job| job.submit);
        for at in (1..self.jobs.len()).filter(|_| chained) {
            let is_link = self.jobs[at].user == 7 && self.jobs[at - 1].user == 7;
            self.jobs[at].after = is_link.then_some(at - 1);
        }
        self
    }

    /// Each job's wait. At each event, jobs that are free to start do so in order, until one does not fit.
    fn waits(&self, cores: i64) -> Vec<i64> {
        let (jobs, mut starts) = (&self.jobs, vec![None; self.jobs.len()]);
        let times = jobs.iter().flat_map(|job| [job.submit, job.not_before]);
        let mut events = std::collections::BTreeSet::from_iter(times.chain([self.outage.end]));
        let (mut running, mut first) = (Vec::<(i64, Job)>::new(), 0);
        while let Some(now) = events.pop_first() {
            running.retain(|&(end, _)| end > now);
            first += starts[first..].iter().take_while(|it: &&Option<i64>| it.is_some()).count();
            for at in (first..jobs.len()).take_while(|&at| jobs[at].submit <= now) {
                let job = jobs[at];
                let has_ended =
                    |it: usize| starts[it].is_some_and(|start| start + jobs[it].run <= now);
                let is_limited = self.limited == Some(job.user)
                    && running.iter().any(|it| it.1.user == job.user);
                let is_held = job.not_before > now || !job.after.is_none_or(has_ended);
                if starts[at].is_some() || is_limited || is_held || self.outage.contains(&now) {
                    continue;
                } else if running.iter().map(|it| it.1.cores).sum::<i64>() + job.cores > cores {
                    break;
                }
                starts[at] = Some(now);
                running.push((now + job.run, job));
                events.insert(now + job.run);
            }
        }
        starts.iter().zip(jobs).map(|(start, job)| start.unwrap() - job.submit).collect()
    }

    fn mean_wait(&self, cores: i64) -> f64 {
        self.waits(cores).iter().sum::<i64>() as f64 / self.jobs.len() as f64
    }

    /// A folder with its `log` on [`CORES`] cores, which the log does not state.
    fn logged(&self) -> Sandbox {
        let mut log = "JobID|User|State|Submit|Start|End|NCPUS|Timelimit\n".to_owned();
        for (id, (job, wait)) in (1..).zip(self.jobs.iter().zip(self.waits(CORES))) {
            let Job { submit, run, cores, user, .. } = *job;
            let [submit, start, end] = [0, wait, wait + run].map(|it| ORIGIN + submit + it);
            log += &format!("{id}|u{user}|COMPLETED|{submit}|{start}|{end}|{cores}|02:00:00\n");
        }
        let sandbox = Sandbox::new();
        sandbox.write("log", log);
        sandbox
    }
}

fn limited_site() -> Site {
    Site { limited: Some(7), ..Site::busy(0.4).with_bursts(12, false) }
}

fn rows(sandbox: &Sandbox, line: &str) -> Vec<Value> {
    serde_json::from_str(&sandbox.ok(&format!("{line} --format json")).stdout).unwrap()
}

fn number(row: &Value, name: &str) -> f64 {
    row[name].as_f64().unwrap_or_else(|| panic!("{name} is not in {row}"))
}

#[track_caller]
fn assert_within(factor: f64, ours: f64, truth: f64) {
    assert!(ours <= factor * truth && truth <= factor * ours, "{ours} against {truth}");
}

/// The percentage of all waiting that `wait_causes` puts down to `cause`.
fn share(sandbox: &Sandbox, cause: &str) -> f64 {
    let rows = rows(sandbox, "analyze log -q wait_causes");
    let hours = |row: &Value| number(row, "wait_hours");
    let own: f64 = rows.iter().filter(|row| row["cause"] == cause).map(hours).sum();
    100.0 * own / rows.iter().map(hours).sum::<f64>()
}

#[test]
fn a_users_limit_is_found_and_cores_are_not_sold_to_shorten_its_waits() {
    let site = limited_site();
    let sandbox = site.logged();
    let found = sandbox.ok("calibrate log").stdout;
    assert!(found.contains("user u7 never ran more than 1 job at once"), "{found}");
    assert_eq!(found.matches("at once").count(), 1, "{found}");
    let doubled = &rows(&sandbox, "sweep log --cores 64,128")[1];
    assert_within(1.1, number(doubled, "mean_wait_s"), site.mean_wait(128));
    assert!(share(&sandbox, "limit") > 90.0);

    let exact = sandbox.row("simulate log --policy easy");
    assert!(number(&exact, "mean_wait_s") < 0.1 * site.mean_wait(CORES), "{exact}");
    let uncalibrated = sandbox.row("simulate log --no-calibrate");
    assert_eq!(uncalibrated, exact);
    let kept = sandbox.row("simulate log --policy fcfs --calibrate");
    assert_within(1.1, number(&kept, "mean_wait_s"), site.mean_wait(CORES));
}

#[test]
fn a_chain_of_jobs_is_found_and_moves_with_its_links() {
    let mut site = Site::busy(0.4).with_bursts(4, true);
    // Such a user looks the same as one with a limit, unless they sometimes run more.
    site.jobs.iter_mut().filter(|job| job.user == 6).for_each(|job| job.user = 7);
    let sandbox = site.logged();
    assert!(share(&sandbox, "dependency") > 75.0);
    sandbox.ok("simulate log --run-scale 0.5 -o out");
    site.jobs.iter_mut().for_each(|job| job.run /= 2);
    let replayed = sandbox.row("analyze out -q summary");
    assert_within(1.2, number(&replayed, "mean_wait_s"), site.mean_wait(CORES));
}

#[test]
fn holds_and_an_outage_stay_on_a_larger_machine() {
    let mut site = Site { outage: 6 * DAY..6 * DAY + 10 * HOUR, ..Site::busy(0.4) };
    site.jobs.iter_mut().step_by(25).for_each(|job| job.not_before = job.submit + 5 * HOUR);
    let sandbox = site.logged();
    assert!(sandbox.ok("calibrate log").stdout.contains("1 outage"));
    let larger = &rows(&sandbox, "sweep log --cores 64,96")[1];
    assert_within(1.15, number(larger, "mean_wait_s"), site.mean_wait(96));
    let held = 100.0 * (5 * HOUR) as f64 / 25.0 / site.mean_wait(CORES);
    assert!((share(&sandbox, "hold") - held).abs() < 10.0, "{held}");
    assert!(share(&sandbox, "downtime") > 20.0);
}

#[test]
fn a_what_if_is_not_fitted_away_and_its_range_holds_the_truth() {
    let site = Site::busy(0.8);
    let sandbox = site.logged();
    let swept = rows(&sandbox, "sweep log --cores 64,80");
    assert_within(1.0 + 1e-9, number(&swept[0], "mean_wait_s"), site.mean_wait(CORES));
    let [low, high] = ["low", "high"].map(|it| number(&swept[1], &format!("{it}_mean_wait_s")));
    let truth = site.mean_wait(80);
    assert!((low..high).contains(&truth), "{truth} is not in {low} to {high}");
    assert!(high < 0.5 * site.mean_wait(CORES));
    assert!(share(&sandbox, "capacity") > 90.0);

    let line = "simulate log --cores 80";
    assert_eq!(sandbox.row(line)["forecast_mean_wait_s"], swept[1]["mean_wait_s"]);
    for what_if in [line, "simulate log --cores 32 --max-jobs-per-user 1"] {
        let said = sandbox.ok(what_if).stderr;
        assert!(
            said.contains("calibrated to the log on 64 cores") && !said.contains("warning"),
            "{said}"
        );
    }
}

#[test]
fn a_plan_judges_the_machine_by_its_observed_waits_and_gives_a_range() {
    let site = Site::busy(0.8);
    let target = (0.9 * site.mean_wait(CORES)).floor();
    let answer =
        site.logged().row(&format!("plan log --vary cores --target mean_wait_s<={target}"));
    let [low, cores, high] = ["low_cores", "cores", "high_cores"].map(|it| number(&answer, it));
    assert!(cores > 64.0 && low <= cores && cores <= high, "{answer}");
    assert!(site.mean_wait(high as i64) <= target, "{answer}");
}

#[test]
fn the_file_replays_the_same_and_a_correction_to_it_is_followed() {
    let sandbox = limited_site().logged();
    sandbox.ok("calibrate log -o site.toml");
    let wait = |flags| number(&sandbox.row(&format!("simulate log {flags}")), "mean_wait_s");
    assert_eq!(wait("--scenario site.toml --threads 1"), wait("--threads 3"));
    sandbox.fails("calibrate log -o site.toml", 1, &["site.toml"]);

    let text = String::from_utf8(sandbox.read("site.toml")).unwrap();
    assert!(text.contains("jobs = 1"), "{text}");
    sandbox.write("looser.toml", text.replacen("jobs = 1", "jobs = 12", 1));
    assert!(wait("--scenario looser.toml") < 0.2 * wait("--scenario site.toml"));
    sandbox
        .write("bad.toml", "capacity = [{ from = '2024-01-02', until = '2024-01-01', share = 1 }]");
    sandbox.fails("simulate log --scenario bad.toml", 1, &["must end after it begins"]);
}

#[test]
fn a_short_log_is_not_calibrated_and_that_is_said_first() {
    let mut site = Site::busy(0.9);
    site.jobs.truncate(200);
    let sandbox = site.logged();
    for line in ["calibrate log", "simulate log", "sweep log --cores 64,80"] {
        let said = sandbox.ok(line).stderr;
        let first = said.lines().next().unwrap();
        assert!(first.contains("too short") && first.contains("Dump a month"), "{said}");
    }
}

#[test]
fn the_causes_of_real_waits_add_up_in_each_group_and_open_the_reports_section() {
    let sandbox = limited_site().logged();
    let causes = rows(&sandbox, "analyze log -q wait_causes --set by=user");
    for line in sandbox.sql("log", "select user_name, sum(wait_s) from jobs group by 1") {
        let (user, waited) = line.split_once(',').unwrap();
        let own = causes.iter().filter(|row| row["user_name"] == user);
        let hours: f64 = own.map(|row| number(row, "wait_hours")).sum();
        assert!((3600.0 * hours - waited.parse::<f64>().unwrap()).abs() < 1e-3, "{line}");
    }
    sandbox.ok("run log -o out");
    let page = String::from_utf8(sandbox.read("out/report.html")).unwrap();
    assert!(
        page.contains("More hardware could remove at most") && page.contains("Mean wait by day")
    );
}

#[test]
fn a_forecast_of_more_work_stands_beside_the_logs_own_waits() {
    let (sandbox, log) = (Sandbox::new(), fixture("sacct.psv"));
    let [today, busier] =
        ["", "--load 1.5"].map(|flags| sandbox.row(&format!("simulate {log} {flags}")));
    assert!(busier["jobs"].as_u64() > today["jobs"].as_u64());
    assert_eq!(busier["observed_mean_wait_s"], today["observed_mean_wait_s"]);
}
