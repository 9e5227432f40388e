//! The per-job model: each job on the cheapest instances that fit, at its recorded times.
//!
//! No job affects another, so each part of the store is a task of its own.

use std::sync::{Mutex, PoisonError};

use super::jobs::{self, Job, Place, Source};
use super::result::{self, Charge};
use super::tally::Tally;
use super::{Bounds, Priced};
use crate::cloud::{HOUR, Meter};
use crate::job::Column;
use crate::store::{Context, Transaction};
use crate::study::Result;

pub(super) fn price(
    context: &Context,
    source: &Source,
    output: Option<&Transaction>,
) -> Result<Priced> {
    let (columns, bytes) = match output {
        Some(_) => (Column::ALL, 128 << 20),
        None => (&jobs::COLUMNS[..], 24 << 20),
    };
    let (parts, whole) = (source.store.parts(), Mutex::new(Meter::default()));
    let done = context.map(context.workers(bytes), 0..parts.len(), |part| {
        let (mut tally, mut meter) = (Tally::default(), Meter::default());
        let (mut first, mut rows) = (0, Vec::new());
        for batch in source.read(part, columns, &mut tally)? {
            let mut charges = vec![Charge::LeftOut; output.map_or(0, |_| batch.num_rows())];
            source.each_job(&batch, &mut tally, |row, job, tally| {
                let charge = bill(source, (part, first + row), job, tally, &mut meter);
                if let Some(slot) = charges.get_mut(row) {
                    *slot = charge;
                }
            });
            first += batch.num_rows();
            rows.extend(result::join(&batch, &charges, source.chooser.types())?);
        }
        whole.lock().unwrap_or_else(PoisonError::into_inner).merge(meter);
        let written = output.filter(|_| !rows.is_empty()).map(|to| to.add_part((part, 0), &rows));
        context.progress.advance(parts[part].file.rows);
        Result::Ok((tally, written.transpose()?))
    })?;

    let meter = whole.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut priced = Priced { meter, columns: result::columns(), ..Priced::default() };
    for (tally, part) in done {
        priced.tally.merge(tally);
        priced.parts.extend(part);
    }
    Ok(priced)
}

#[inline]
fn bill(source: &Source, place: Place, job: &Job, tally: &mut Tally, meter: &mut Meter) -> Charge {
    let (config, window) = (&source.cost.config, source.cost.selection.window);
    let mut billed = window.clip(job.start, job.start + job.run);
    let (inside, starts_inside) = (billed.end - billed.start, window.contains(job.start));
    // What tops a job up to the minimum charge goes with its start, so that windows add up.
    let top_up = if starts_inside { (config.minimum_charge - job.run).max(0) } else { 0 };
    billed.end += top_up;
    if let Some(over @ 1..) = window.to.filter(|_| top_up > 0).map(|to| billed.end - to) {
        billed = billed.start - over..billed.end - over;
    }
    let belongs = starts_inside || source.cost.bounds == Bounds::Touching;
    if !belongs && billed.is_empty() {
        tally.jobs.outside += 1;
        return Charge::LeftOut;
    }
    let Some(choice) = source.chooser.best(job.need.rounded_up(), config.pool(job.run)) else {
        tally.add_unplaced(place, job, inside);
        return Charge::Unplaced;
    };
    match belongs {
        true => tally.add_priced(config, job, inside),
        false => tally.add_carried(job, inside),
    }
    let hosts = f64::from(job.hosts);
    let cost = (billed.end - billed.start) as f64 / HOUR as f64 * hosts * choice.price;
    if starts_inside || !billed.is_empty() {
        meter.add(choice.index, choice.pool, billed, hosts);
    }
    Charge::Billed { choice, instances: job.hosts, cost }
}
