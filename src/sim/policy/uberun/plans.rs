//! A job's attempts as requests on the nodes that it may use, worked out once for like jobs.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::profile::{Program, SCALES};
use super::{BANDWIDTH, CACHE_WAYS, Uberun};
use crate::sim::machine::nodes::{Nodes, Shape};
use crate::sim::{PolicyKind, Request, lanes};

/// A job that would have more nodes than this is not spread if it needs half the machine anyway.
const WIDE_NODES: u32 = 32;
/// TensorFlow programs, which run on one node or not at all.
const UNSPREAD: [&str; 2] = ["gan", "rnn"];
/// The most sorts of job whose plans are remembered.
const REMEMBERED: usize = 1 << 16;

/// What a job's name says of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Name {
    /// Its place among the programs, of which the first stands for all that have no profile.
    program: u32,
    unspread: bool,
}

/// An attempt that divides evenly.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub class: u32,
    pub nodes: u32,
    pub slowdown: f64,
    /// The scale of which it is a profiling run.
    pub profiles: Option<usize>,
}

/// The commonest of the nodes that a class may use, and how many it may use.
#[derive(Clone, Copy)]
struct Usual {
    cores: u32,
    ways: usize,
    nodes: usize,
}

pub(super) struct Plans {
    policy: PolicyKind,
    alpha: f64,
    numbers: HashMap<String, u32>,
    programs: Vec<Program>,
    usual: HashMap<u32, Usual>,
    /// By class, name and processes.
    known: HashMap<(u32, Name, u32), Arc<[Plan]>>,
}

impl Plans {
    pub(super) fn new(policy: PolicyKind, settings: &Uberun) -> Self {
        let profiles = &settings.profiles.0;
        Self {
            policy,
            alpha: settings.alpha,
            numbers: profiles.keys().cloned().zip(1..).collect(),
            programs: [Program::default()].into_iter().chain(profiles.values().cloned()).collect(),
            usual: HashMap::default(),
            known: HashMap::default(),
        }
    }

    pub(super) fn name(&self, name: &str) -> Name {
        let unspread = name.split('-').next().is_some_and(|word| UNSPREAD.contains(&word));
        Name { program: self.numbers.get(name).copied().unwrap_or(0), unspread }
    }

    pub(super) fn compact_time(&self, name: Name) -> Option<f64> {
        self.programs[name.program as usize].compact_time()
    }

    pub(super) fn learn(&mut self, name: Name, scale: usize) {
        let program = &mut self.programs[name.program as usize];
        if program.can_learn(scale) {
            program.learn(scale);
            self.known.clear();
        }
    }

    /// The plans for a job of that shape's class, in the order in which they are tried.
    pub(super) fn of(
        &mut self,
        machine: &mut Nodes,
        shape: &Shape,
        name: Name,
        processes: u32,
    ) -> Arc<[Plan]> {
        if let Some(plans) = self.known.get(&(shape.class, name, processes)) {
            return Arc::clone(plans);
        }
        let usual = *self.usual.entry(shape.class).or_insert_with(|| Usual::of(machine, shape));
        let (program, fewest) =
            (&self.programs[name.program as usize], processes.div_ceil(usual.cores));
        let asked = machine.classes.of(shape).request.clone();
        let mut plans = Vec::new();
        for attempt in program.attempts(self.policy, self.alpha, usual.ways) {
            let nodes = fewest.saturating_mul(SCALES[attempt.scale]);
            let too_wide = nodes > WIDE_NODES && 2 * fewest as usize > usual.nodes;
            if !processes.is_multiple_of(nodes)
                || (attempt.scale > 0 && (name.unspread || too_wide))
            {
                continue;
            }
            let mut request = Request { exclusive: attempt.share.is_none(), ..asked.clone() };
            if let Some((ways @ 1.., bandwidth)) = attempt.share {
                let [ways, bandwidth] =
                    [ways as f64, bandwidth].map(|each| each * f64::from(nodes));
                request.resources += &format!(",{CACHE_WAYS}={ways},{BANDWIDTH}={bandwidth}");
            }
            let learns =
                self.policy == PolicyKind::SpreadNShare && program.can_learn(attempt.scale);
            plans.push(Plan {
                class: machine.classes.number(&request, &machine.layout),
                nodes,
                slowdown: attempt.slowdown,
                profiles: learns.then_some(attempt.scale),
            });
        }
        if self.known.len() == REMEMBERED {
            self.known.clear();
        }
        Arc::clone(self.known.entry((shape.class, name, processes)).or_insert(plans.into()))
    }
}

impl Usual {
    fn of(machine: &Nodes, shape: &Shape) -> Self {
        let mut counts = BTreeMap::<(u32, usize), usize>::new();
        for place in lanes::members(&machine.classes.of(shape).places.nodes) {
            let node = &machine.layout.cluster.nodes[place];
            let ways = node.resources.get(CACHE_WAYS).map_or(0, |&ways| ways as usize);
            *counts.entry((node.cores as u32, ways)).or_default() += 1;
        }
        let nodes = counts.values().sum();
        let (cores, ways) = counts.into_iter().max_by_key(|&(_, n)| n).unwrap_or_default().0;
        Self { cores: cores.max(1), ways, nodes }
    }
}
