//! The rows of an elastic cluster's priced store: the jobs at their simulated times.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow::compute::filter_record_batch;

use super::ledger::Fate;
use super::{Elastic, OWNED, RESERVED};
use crate::cloud::Pool;
use crate::job::{self, Column, JobBatch, Micros, at};
use crate::sim::{Charge, Fleet, Host};
use crate::store::{ExtraColumn, ExtraKind};
use crate::study::Result;
use crate::study::cost::jobs::Source;
use crate::study::cost::result;

/// What a row says of its kind of host. An owned server has no type.
#[derive(Clone, Copy)]
struct Label<'a> {
    name: Option<&'a str>,
    family: Option<&'a str>,
    pool: &'static str,
    price: f64,
}

pub(super) struct Rows<'a> {
    instances: Vec<[Label<'a>; 2]>,
    servers: Vec<Label<'a>>,
}

/// The per-job model's columns, and three more.
pub(super) fn columns() -> Vec<ExtraColumn> {
    let more = [
        ("instance_number", ExtraKind::Count),
        ("interruptions", ExtraKind::Count),
        ("observed_start_time", ExtraKind::Time),
    ];
    result::columns().into_iter().chain(more.map(|it| ExtraColumn::new(it.0, it.1))).collect()
}

impl<'a> Rows<'a> {
    pub(super) fn new(source: &Source<'a>, cluster: &Elastic, fleet: &Fleet) -> Self {
        let label = |name: Option<&'a str>, pool, price| Label {
            name,
            family: name.and_then(|name| name.split('.').next()),
            pool,
            price,
        };
        let instances = source.chooser.types().iter().map(|kind| {
            let price = |pool| kind.price(pool).unwrap_or(0.0) + fleet.extra_price;
            Pool::ALL.map(|pool| label(Some(&kind.name), pool.name(), price(pool)))
        });
        let reserved = source.cost.config.cluster.reserved.keys();
        let kinds = std::iter::repeat_n((None, OWNED), cluster.owned.len())
            .chain(reserved.map(|name| (Some(name.as_str()), RESERVED)));
        let servers =
            kinds.zip(&fleet.servers).map(|((name, pool), it)| label(name, pool, it.price));
        Self { instances: instances.collect(), servers: servers.collect() }
    }

    /// The `kept` rows of `batch`, each given with its run time. An unplaced job keeps its times.
    pub(super) fn join(
        &self,
        batch: &RecordBatch,
        kept: &[(usize, Micros, Fate)],
    ) -> Result<RecordBatch> {
        let mut mask = vec![false; batch.num_rows()];
        kept.iter().for_each(|&(row, ..)| mask[row] = true);
        let batch = filter_record_batch(batch, &BooleanArray::from(mask))?;
        let charges = || {
            kept.iter().map(|(.., fate)| match fate {
                Fate::Ran(charge) => Some(charge),
                Fate::Unplaced(_) => None,
            })
        };
        let label = |charge: &Charge| match charge.host {
            Host::Instance(index, pool) => self.instances[index as usize][pool as usize],
            Host::Server(index) => self.servers[index as usize],
        };
        let texts = |text: &dyn Fn(Label<'a>) -> Option<&'a str>| -> ArrayRef {
            Arc::new(charges().map(|it| text(label(it?))).collect::<StringArray>())
        };
        let counts = |count: &dyn Fn(&Charge) -> i64| -> ArrayRef {
            Arc::new(charges().map(|it| it.map(count)).collect::<Int64Array>())
        };
        let reals = |real: &dyn Fn(&Charge) -> f64| -> ArrayRef {
            Arc::new(charges().map(|it| it.map(real)).collect::<Float64Array>())
        };
        let reasons = kept.iter().map(|(.., fate)| match fate {
            Fate::Ran(_) => None,
            Fate::Unplaced(why) => Some(why.reason()),
        });

        let mut all = batch.columns().to_vec();
        for (column, runs) in [(Column::StartTime, 0), (Column::EndTime, 1)] {
            let logged = batch.times(column);
            let times = charges().zip(kept).zip(logged.values()).map(|((charge, job), &logged)| {
                charge.map_or(logged, |charge| charge.start + runs * job.1)
            });
            let times = TimestampMicrosecondArray::from_iter_values(times);
            all[column as usize] = Arc::new(times.with_data_type(logged.data_type().clone()));
        }
        let suspended = batch.reals(Column::Suspended);
        let suspended =
            charges().enumerate().map(|(row, it)| at(suspended, row).filter(|_| it.is_none()));
        all[Column::Suspended as usize] = Arc::new(suspended.collect::<Float64Array>());
        let nodes = &mut all[Column::NodeList as usize];
        *nodes = job::nulls(nodes.data_type(), kept.len());
        all.extend([
            texts(&|label| label.name),
            texts(&|label| label.family),
            texts(&|label| Some(label.pool)),
            counts(&|charge| charge.hosts.into()),
            reals(&|charge| label(charge).price),
            reals(&|charge| charge.cost),
            Arc::new(reasons.collect::<StringArray>()),
            counts(&|charge| charge.number as i64),
            counts(&|charge| charge.interruptions.into()),
            Arc::clone(batch.column(Column::StartTime as usize)),
        ]);
        Ok(RecordBatch::try_new(ExtraColumn::append(&job::schema(), &columns()), all)?)
    }
}
