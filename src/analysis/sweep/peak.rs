//! The size of a machine, as far as its use shows it.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::groups::{Groups, lock};
use super::{Gauge, Stays, Sweep, slot};
use crate::analysis::Result;
use crate::analysis::calendar::Calendar;
use crate::job::{Column, JobBatch, Micros, at};
use crate::store::{Answered, Errand, Handler, SelectionRecipe, Site, StoreAddress};
use crate::store::{Context, Selection, Store};

pub(crate) const HANDLERS: &[Handler] = &[Handler::of::<FindPeaks>()];

/// The most cores that the selected rows held at once inside the selection's window, and never
/// less than the widest job that started. `None` if no such row has cores.
///
/// A live job counts up to its `as_of_time`. A job that was suspended counts for the share of its
/// stay in which it ran.
pub fn peak_cores(context: &Context, store: &Store, selection: &Selection) -> Result<Option<f64>> {
    Ok(peaks(context, store, selection, false)?.pop().map(|(_, cores)| cores))
}

/// [`peak_cores`] for each cluster if `split`, and otherwise for `None`.
pub(in crate::analysis) fn peaks(
    context: &Context,
    store: &Store,
    selection: &Selection,
    split: bool,
) -> Result<Vec<(Option<String>, f64)>> {
    if !store.has(Column::Cores) {
        return Ok(Vec::new());
    }
    if let Some(dispatch) = context.dispatch() {
        let find = FindPeaks { store: store.address(), selection: selection.recipe()?, split };
        return Ok(dispatch.run("Sizing", [find])?.concat());
    }
    let keys = Vec::from_iter(split.then(|| Column::Cluster.name().to_owned()));
    let groups = Groups::new(&keys, &Calendar::new(None)?, context.memory_limit)?;
    let columns = [groups.columns(), vec![Column::Cores]].concat();
    let sizes = Mutex::new(Vec::<Sizes>::new());
    let mut held = Vec::<(Micros, Gauge)>::new();
    Sweep { context, store, selection, columns }.run(
        |batch, steps| {
            let (stays, cores) = (Stays::new(batch, selection.window), batch.reals(Column::Cores));
            let mut seen = Vec::<Sizes>::new();
            for (row, group) in groups.of(batch)?.into_iter().enumerate() {
                let (Some((stay, share)), Some(cores)) = (stays.running(row), at(cores, row))
                else {
                    continue;
                };
                let fractions = cores != f64::from(cores as u32);
                slot(&mut seen, group).add(Sizes { widest: Some(cores), fractions });
                steps.hold(group, &stay, [cores * share])?;
            }
            let mut sizes = lock(&sizes);
            (0..).zip(seen).for_each(|(group, seen)| slot(&mut sizes, group).add(seen));
            Ok(())
        },
        |steps| {
            for step in steps {
                let (since, cores) = slot(&mut held, step.series);
                if std::mem::replace(since, step.time) != step.time {
                    cores.hold(0.0);
                }
                cores.level += step.amounts[0];
            }
            Ok(())
        },
    )?;
    let mut peaks = Vec::new();
    for ((group, sizes), (_, cores)) in (0..).zip(lock(&sizes).iter()).zip(held) {
        let Some(widest) = sizes.widest else { continue };
        // Suspension leaves fractions, which a machine of whole cores cannot have.
        let peak = if sizes.fractions { cores.peak() } else { cores.peak().ceil() };
        peaks.push((groups.cluster(group)?, peak.max(widest)));
    }
    Ok(peaks)
}

#[derive(Serialize, Deserialize)]
struct FindPeaks {
    store: StoreAddress,
    selection: SelectionRecipe,
    split: bool,
}

impl Errand for FindPeaks {
    const KIND: &str = "peaks";
    type Answer = Vec<(Option<String>, f64)>;

    fn run(self, site: &Site) -> Answered<Self::Answer> {
        let (store, selection) = (self.store.open(site.context)?, self.selection.make(site)?);
        Ok(peaks(site.context, &store, &selection, self.split)?)
    }
}

/// What is known of the sizes of single jobs.
#[derive(Clone, Copy, Default)]
struct Sizes {
    widest: Option<f64>,
    fractions: bool,
}

impl Sizes {
    #[inline]
    fn add(&mut self, other: Self) {
        if other.widest > self.widest {
            self.widest = other.widest;
        }
        self.fractions |= other.fractions;
    }
}
