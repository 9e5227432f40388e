//! The words of a request, read once for all the jobs that use the same ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::features;
use super::layout::{Layout, Named, gpus_serving};
use super::need::{CORES, FULL, GPUS, NAMED, Need, SLOTS, Shape, WIDTH};
use crate::cluster::{Node, Partition};
use crate::job::Micros;
use crate::sim::units::{NEVER, fixed};
use crate::sim::{Priorities, Rejection, Request, Scenario, lanes};

/// What a [`Request`] means on one machine.
pub(in crate::sim) struct Class {
    pub request: Request,
    pub places: Arc<Places>,
    /// The named resources that it needs, each with its amount for the whole job.
    named: Vec<(usize, f64)>,
    /// The resource that counts its model of GPU, if one does.
    model: Option<usize>,
    /// By their place among the machine's licences, in thousandths.
    pub licenses: Vec<(usize, i64)>,
    exclusive: bool,
    /// That of its queue and its QOS together.
    pub priority: f64,
}

/// Where the jobs of one queue, with the same features and model of GPU, may go.
pub(in crate::sim) struct Places {
    /// The queue's nodes.
    pub queue: Vec<u64>,
    /// Those of them that suit the jobs.
    pub nodes: Vec<u64>,
    /// Why there are none.
    pub(super) rejection: Option<Rejection>,
    /// The queue's settings. Of several queues, the most generous of each.
    pub partition: Option<Partition>,
}

pub(in crate::sim) struct Classes {
    all: Vec<Class>,
    by_request: HashMap<Request, u32>,
    places: HashMap<[String; 3], Arc<Places>>,
    /// The licences that are counted, in order, with their totals.
    pub(super) licenses: BTreeMap<String, f64>,
    priorities: Priorities,
    all_exclusive: bool,
}

impl Classes {
    pub(super) fn new(scenario: &Scenario, layout: &Layout) -> Self {
        let licenses = layout.cluster.licenses.iter().chain(&scenario.licenses);
        Self {
            all: Vec::new(),
            by_request: HashMap::default(),
            places: HashMap::default(),
            licenses: licenses.map(|(name, &count)| (name.to_lowercase(), count)).collect(),
            priorities: scenario.scheduling.priorities.clone(),
            all_exclusive: scenario.scheduling.exclusive,
        }
    }

    #[inline]
    pub fn of(&self, shape: &Shape) -> &Class {
        &self.all[shape.class as usize]
    }

    /// The number of a request's class.
    pub fn number(&mut self, request: &Request, layout: &Layout) -> u32 {
        if let Some(&number) = self.by_request.get(request) {
            return number;
        }
        let words = [&request.queue, &request.features, &request.gpu_type].map(String::clone);
        let places =
            self.places.entry(words).or_insert_with(|| Arc::new(Places::new(request, layout)));
        let resource =
            |wanted: Named| Some(NAMED + layout.named.iter().position(|it| *it == wanted)?);
        let named = amounts(&request.resources, '=').filter_map(|(name, amount)| {
            Some((resource(Named::Resource(name.to_owned()))?, amount))
        });
        let mut licenses = BTreeMap::new();
        for (name, count) in amounts(&request.licenses, ':') {
            let known = self.licenses.keys().position(|it| it.eq_ignore_ascii_case(name));
            known.into_iter().for_each(|at| *licenses.entry(at).or_default() += fixed(count));
        }
        let Priorities { queues, qos, .. } = &self.priorities;
        let queue = request.queue.split(',').filter_map(|name| queues.get(name.trim()).copied());
        let whole = places.partition.as_ref().is_some_and(|partition| partition.exclusive);
        self.all.push(Class {
            request: request.clone(),
            places: Arc::clone(places),
            named: named.collect(),
            model: resource(Named::Model(request.gpu_type.to_lowercase())),
            licenses: licenses.into_iter().collect(),
            exclusive: !layout.is_pool && (request.exclusive || whole || self.all_exclusive),
            priority: queue.reduce(f64::max).unwrap_or(0.0) + qos.get(&request.qos).unwrap_or(&0.0),
        });
        let number = self.all.len() as u32 - 1;
        self.by_request.insert(request.clone(), number);
        number
    }

    /// What a job of this shape asks of each node.
    #[inline]
    pub fn need(&self, shape: &Shape, layout: &Layout) -> Need {
        let (class, mut unit) = (self.of(shape), [0; WIDTH]);
        unit[..3].copy_from_slice(&shape.unit);
        unit[SLOTS] = if class.exclusive { FULL } else { 1 };
        // Whatever takes a node whole takes its cores, so a job that needs a core need not ask.
        let asks = |at: usize| u16::from(unit[at] > 0) << at;
        let slots = u16::from(class.exclusive || unit[CORES] == 0) << SLOTS;
        let mut tested = asks(0) | asks(1) | asks(2) | slots;
        let gpus = || layout.real(GPUS, i64::from(shape.unit[GPUS]) * i64::from(shape.units));
        for (resource, amount) in
            class.named.iter().copied().chain(class.model.map(|at| (at, gpus())))
        {
            unit[resource] = layout.part(resource, amount, shape.units);
            tested |= 1 << resource;
        }
        Need { unit, units: shape.units, flexible: shape.flexible, tested }
    }
}

impl Class {
    /// Whether it needs any named resource that is counted.
    #[inline]
    pub fn has_named(&self) -> bool {
        !self.named.is_empty()
    }

    /// The longest limit that its queue takes.
    pub fn max_time(&self) -> Micros {
        self.places.partition.as_ref().and_then(|partition| partition.max_time).unwrap_or(NEVER)
    }
}

impl Places {
    fn new(request: &Request, layout: &Layout) -> Self {
        let partitions = &layout.cluster.partitions;
        let mut names: Vec<_> = list(&request.queue).collect();
        if names.is_empty() {
            names.extend(partitions.iter().filter(|it| it.default).map(|it| it.name.as_str()));
        }
        let is_named = |name: &String| names.contains(&name.as_str());
        let in_queue =
            |node: &Node| node.partitions.as_ref().is_none_or(|it| it.iter().any(is_named));
        let queue = layout.set(|node| node.state.is_up() && (names.is_empty() || in_queue(node)));

        let models: Vec<_> = list(&request.gpu_type).collect();
        let has_features = |node: &Node| features::satisfy(&node.features, &request.features);
        let has_model =
            |node: &Node| models.is_empty() || models.iter().any(|it| gpus_serving(node, it) > 0.0);
        let (mut nodes, mut rejection) = (queue.clone(), None);
        let mut keep = |set: &[u64], why| {
            lanes::intersect(&mut nodes, set);
            rejection = rejection.or(lanes::is_empty(&nodes).then_some(why));
        };
        if !layout.is_pool {
            keep(&queue, Rejection::Queue);
            keep(&layout.set(has_features), Rejection::Features);
            keep(&layout.set(has_model), Rejection::GpuType);
        }
        let settings = partitions.iter().filter(|partition| is_named(&partition.name)).cloned();
        Self { queue, nodes, rejection, partition: settings.reduce(more_generous) }
    }
}

fn more_generous(a: Partition, b: Partition) -> Partition {
    Partition {
        max_time: a.max_time.zip(b.max_time).map(|(a, b)| a.max(b)),
        max_nodes: a.max_nodes.zip(b.max_nodes).map(|(a, b)| a.max(b)),
        exclusive: a.exclusive && b.exclusive,
        priority_tier: a.priority_tier.max(b.priority_tier),
        priority_factor: a.priority_factor.max(b.priority_factor),
        ..a
    }
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// The items of `name:2,other`. One that has no number counts once.
fn amounts(text: &str, mark: char) -> impl Iterator<Item = (&str, f64)> {
    list(text).map(move |item| {
        let number = |text: &str| text.trim().parse().ok().filter(|amount: &f64| *amount >= 0.0);
        let counted =
            item.rsplit_once(mark).and_then(|(name, it)| Some((name.trim(), number(it)?)));
        counted.unwrap_or((item, 1.0))
    })
}
