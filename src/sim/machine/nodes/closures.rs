//! When nodes start no jobs: outages, maintenance, reservations, and before and after their lives.

use std::collections::BTreeMap;

use super::layout::Layout;
use crate::cluster::ClosureKind;
use crate::job::Micros;
use crate::sim::lanes;
use crate::sim::units::{END_OF_TIME, NEVER};

/// Before any arrival.
const ALWAYS: Micros = -END_OF_TIME;

struct Period {
    nodes: Vec<u64>,
    from: Micros,
    until: Micros,
    kind: ClosureKind,
}

pub(in crate::sim) struct Closures {
    /// Those that have begun and not ended.
    current: Vec<Period>,
    /// The rest, the next one last.
    coming: Vec<Period>,
    next_change: Micros,
}

impl Closures {
    pub(super) fn new(layout: &Layout) -> Self {
        let dated = &layout.cluster.closures;
        let sets = layout.sets_named(dated.iter().map(|closure| &closure.nodes));
        let period = |nodes, from: Micros, until: Option<Micros>, kind| {
            let until = until.filter(|&until| until < END_OF_TIME).unwrap_or(NEVER);
            Period { nodes, from: from.clamp(ALWAYS, END_OF_TIME), until, kind }
        };
        let periods = dated.iter().zip(sets);
        let mut coming: Vec<_> =
            periods.map(|(it, nodes)| period(nodes, it.from, it.until, it.kind.clone())).collect();

        let mut absent = BTreeMap::new();
        for (place, node) in layout.cluster.nodes.iter().enumerate() {
            let before = node.arrives.map(|arrives| (ALWAYS, Some(arrives)));
            for span in before.into_iter().chain(node.retires.map(|retires| (retires, None))) {
                lanes::insert(absent.entry(span).or_insert_with(|| layout.nowhere()), place);
            }
        }
        let lives = absent.into_iter();
        coming
            .extend(lives.map(|((from, until), it)| period(it, from, until, ClosureKind::Outage)));
        coming.retain(|period| period.from < period.until && !lanes::is_empty(&period.nodes));
        coming.sort_by_key(|period| std::cmp::Reverse(period.from));
        let next_change = coming.last().map_or(NEVER, |period| period.from);
        Self { current: Vec::new(), coming, next_change }
    }

    /// Whether no node is closed, or ever will be.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.current.is_empty() && self.coming.is_empty()
    }

    #[inline]
    pub(super) fn next_change(&self) -> Micros {
        self.next_change
    }

    pub(super) fn advance(&mut self, now: Micros) {
        while let Some(period) = self.coming.pop_if(|period| period.from <= now) {
            self.current.push(period);
        }
        self.current.retain(|period| period.until > now);
        let ends = self.current.iter().map(|period| period.until);
        self.next_change = ends.chain(self.coming.last().map(|it| it.from)).min().unwrap_or(NEVER);
    }

    /// Those that plans know of, and that apply to a job of this reservation. The coming ones are
    /// in order, up to those that begin at `horizon`.
    fn known(&self, reservation: &str, horizon: Micros) -> impl Iterator<Item = &Period> {
        let coming = self.coming.iter().rev().take_while(move |period| period.from < horizon);
        let planned = coming.filter(|period| period.kind != ClosureKind::Outage);
        self.current.iter().chain(planned).filter(move |period| {
            !matches!(&period.kind, ClosureKind::Reservation(name) if name == reservation)
        })
    }

    /// Takes out of `area` the nodes on which a job may not start at `start`.
    pub(super) fn close(&self, area: &mut [u64], reservation: &str, start: Micros, length: Micros) {
        let met = self.known(reservation, start + length.max(1)).filter(|it| it.until > start);
        met.for_each(|period| lanes::subtract(area, &period.nodes));
    }

    /// Takes out of `area` the nodes that are closed for good.
    pub(super) fn close_for_good(&self, area: &mut [u64], reservation: &str) {
        let endless = self.known(reservation, ALWAYS).filter(|period| period.until == NEVER);
        endless.for_each(|period| lanes::subtract(area, &period.nodes));
    }

    /// The next start after `start` for which [`close`](Self::close) may answer differently.
    pub(super) fn next_turn(&self, reservation: &str, start: Micros, length: Micros) -> Micros {
        let mut turn = NEVER;
        for period in self.known(reservation, NEVER).filter(|period| period.until > start) {
            match period.from - length.max(1) + 1 {
                first_barred if first_barred > start => return turn.min(first_barred),
                _ => turn = turn.min(period.until),
            }
        }
        turn
    }
}
