//! Users and accounts: what each holds now, what it has used, and how long its jobs ran.

use foldhash::HashMap;

use crate::job::Micros;
use crate::sim::{Dictionary, Quota};

/// The owner of the jobs that name none.
pub(in crate::sim) const NOBODY: u32 = 0;

#[derive(Default)]
struct Owner {
    name: String,
    jobs: u64,
    cores: i64,
    /// Core time as it stood at `used_at`, with what lies further back faded.
    used: f64,
    used_at: Micros,
    /// The end, turn and run of its last two jobs to end, the later first.
    runs: [Option<(Micros, u64, Micros)>; 2],
}

/// All users, or all accounts.
pub(in crate::sim) struct Owners {
    all: Vec<Owner>,
    numbers: HashMap<String, u32>,
    most_jobs: u64,
    most_cores: i64,
    /// The half-life of past use, if use is kept at all. At 0 it never fades.
    half_life: Option<Micros>,
}

impl Owners {
    /// `quanta` turns real cores into those of a shape.
    pub(super) fn new(
        quota: Quota,
        quanta: impl Fn(f64) -> i64,
        half_life: Option<Micros>,
    ) -> Self {
        Self {
            all: vec![Owner::default()],
            numbers: [(String::new(), NOBODY)].into_iter().collect(),
            most_jobs: quota.jobs.unwrap_or(u64::MAX),
            most_cores: quota.cores.map_or(i64::MAX, quanta),
            half_life,
        }
    }

    /// The number of each name in a batch.
    pub(super) fn numbers(&mut self, names: &Dictionary<String>) -> Vec<u32> {
        let number = |name: &String| match self.numbers.get(name) {
            Some(&number) => number,
            None => {
                let number = self.all.len() as u32;
                self.all.push(Owner { name: name.clone(), ..Owner::default() });
                self.numbers.insert(name.clone(), number);
                number
            }
        };
        names.values.iter().map(number).collect()
    }

    pub fn name(&self, owner: u32) -> &str {
        &self.all[owner as usize].name
    }

    /// Whether the owner may start a job of so many cores, beside those that run or `alone`.
    #[inline]
    pub(super) fn allow(&self, owner: u32, cores: i64, alone: bool) -> bool {
        let held = &self.all[owner as usize];
        let (jobs, held) = if alone { (0, 0) } else { (held.jobs, held.cores) };
        owner == NOBODY || (jobs < self.most_jobs && held + cores <= self.most_cores)
    }

    #[inline]
    pub(super) fn start(&mut self, owner: u32, cores: i64, now: Micros) {
        let owner = self.settle(owner, now);
        (owner.jobs, owner.cores) = (owner.jobs + 1, owner.cores + cores);
    }

    #[inline]
    pub(super) fn end(&mut self, owner: u32, cores: i64, now: Micros) {
        let owner = self.settle(owner, now);
        (owner.jobs, owner.cores) = (owner.jobs - 1, owner.cores - cores);
    }

    #[inline]
    fn settle(&mut self, owner: u32, now: Micros) -> &mut Owner {
        let owner = &mut self.all[owner as usize];
        if let Some(half_life) = self.half_life {
            (owner.used, owner.used_at) = (owner.used_by(now, half_life), now);
        }
        owner
    }

    /// The name and the faded use of each owner, by number.
    pub fn usage(&self, now: Micros) -> impl Iterator<Item = (&str, f64)> {
        let half_life = self.half_life.unwrap_or(0);
        self.all.iter().map(move |owner| (owner.name.as_str(), owner.used_by(now, half_life)))
    }

    /// Of jobs that end together, the one with the later `turn` to start counts as the later.
    pub(super) fn remember_run(&mut self, owner: u32, end: Micros, turn: u64, run: Micros) {
        let (runs, new) = (&mut self.all[owner as usize].runs, Some((end, turn, run)));
        *runs = [runs[0].max(new), runs[0].min(new).max(runs[1])];
    }

    /// The mean of the owner's last two runs.
    pub(super) fn usual_run(&self, owner: u32) -> Option<Micros> {
        let [last, before] = self.all[owner as usize].runs.map(|ended| ended.map(|(.., run)| run));
        last.filter(|_| owner != NOBODY).map(|last| last.midpoint(before.unwrap_or(last)))
    }
}

impl Owner {
    fn used_by(&self, now: Micros, half_life: Micros) -> f64 {
        if self.used == 0.0 && self.cores == 0 {
            return 0.0;
        }
        let (elapsed, cores) = ((now - self.used_at) as f64, self.cores as f64);
        if half_life == 0 {
            return self.used + cores * elapsed;
        }
        let rate = std::f64::consts::LN_2 / half_life as f64;
        let faded = -(-rate * elapsed).exp_m1();
        self.used * (1.0 - faded) + cores * faded / rate
    }
}
