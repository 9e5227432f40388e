//! The tables that `jobcast cost` can print of a bill.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Float64Array, RecordBatch, StringArray, TimestampMicrosecondArray, UInt64Array,
};
use jobcast::cloud::{HOUR, Pool};
use jobcast::job::Micros;
use jobcast::study::CostReport;

use super::Result;
use super::output::Row;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Show {
    /// The bill in one row
    #[default]
    Total,
    /// Each family and pool, before commitments
    Families,
    /// Each instance type and pool, before commitments
    Types,
    /// Each clock hour
    Hours,
    /// The jobs, by memory for each host and by run time
    Buckets,
    /// The Savings Plans of --commit
    Commitments,
    /// The hundred largest jobs that fit no instance type
    Unplaced,
}

impl Show {
    pub fn table(self, report: &CostReport) -> Result<RecordBatch> {
        let columns = match self {
            Self::Total => return Ok(total(report)),
            Self::Families => by_instance(report, true),
            Self::Types => by_instance(report, false),
            Self::Hours => hours(report),
            Self::Buckets => buckets(report),
            Self::Commitments => commitments(report),
            Self::Unplaced => unplaced(report),
        };
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

pub type Columns = Vec<(&'static str, ArrayRef)>;

pub fn texts<'a, T: Into<Option<&'a str>>>(values: impl Iterator<Item = T>) -> ArrayRef {
    Arc::new(values.map(Into::into).collect::<StringArray>())
}

pub fn reals<T: Into<Option<f64>>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(values.into_iter().map(Into::into).collect::<Float64Array>())
}

pub fn counts(values: impl Iterator<Item = u64>) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values(values))
}

fn times(values: impl Iterator<Item = Micros>) -> ArrayRef {
    Arc::new(TimestampMicrosecondArray::from_iter_values(values).with_timezone("UTC"))
}

fn total(report: &CostReport) -> RecordBatch {
    let mut row = Row::default()
        .text("model", report.model.name())
        .text("region", &report.region)
        .count("jobs", report.jobs.priced)
        .real("total_cost", Some(report.total_cost))
        .real("on_demand_cost", Some(report.on_demand_cost))
        .real("spot_cost", Some(report.spot_cost));
    if let Some(savings) = &report.savings {
        row = row
            .real("commitment_cost", Some(savings.committed_cost))
            .real("unused_commitment_cost", Some(savings.unused_cost))
            .real("commitment_per_hour", Some(savings.commitments.per_hour()))
            .real("uncommitted_cost", Some(report.uncommitted_cost()));
    }
    let row = super::elastic::figures(row, report);
    let per_core_hour = (report.core_hours > 0.0).then(|| report.total_cost / report.core_hours);
    row.real("yearly_cost", report.yearly_cost())
        .real("core_hours", Some(report.core_hours))
        .real("cost_per_core_hour", per_core_hour)
        .real("instance_hours", Some(report.usage.total(|_, _| 1.0)))
        .count("unplaced_jobs", report.jobs.unplaced)
        .real("unplaced_core_hours", Some(report.unplaced_core_hours))
        .text("prices", &report.prices.name)
        .text("prices_date", report.prices.date.as_deref().unwrap_or("unknown"))
        .finish()
}

fn by_instance(report: &CostReport, by_family: bool) -> Columns {
    let mut sums = BTreeMap::<_, [f64; 3]>::new();
    for used in report.by_type() {
        let kind = used.instance_type;
        let sum = sums.entry((if by_family { kind.family() } else { &kind.name }, used.pool));
        let more = [used.instance_hours, used.instance_hours * kind.cores, used.cost];
        sum.or_default().iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
    }
    let mut rows = Vec::from_iter(sums);
    rows.sort_by(|a, b| b.1[2].total_cmp(&a.1[2]));
    let name = if by_family { "instance_family" } else { "instance_type" };
    let column = |index: usize| reals(rows.iter().map(|(_, sums)| sums[index]));
    vec![
        (name, texts(rows.iter().map(|((name, _), _)| *name))),
        ("pool", texts(rows.iter().map(|((_, pool), _)| pool.name()))),
        ("instance_hours", column(0)),
        ("instance_core_hours", column(1)),
        ("cost", column(2)),
    ]
}

fn hours(report: &CostReport) -> Columns {
    let usage = &report.usage;
    let on_demand = match &report.savings {
        Some(savings) => savings.hourly_on_demand_cost.clone(),
        None => usage.hourly_cost(Pool::OnDemand, None),
    };
    let mut columns = vec![
        ("hour", times(usage.hours.clone().map(|hour| hour * HOUR))),
        ("instance_hours", reals(usage.hourly(|_, _| 1.0))),
        ("on_demand_cost", reals(on_demand)),
        ("spot_cost", reals(usage.hourly_cost(Pool::Spot, None))),
    ];
    if let Some(savings) = &report.savings {
        let each = savings.commitments.per_hour();
        columns.push(("commitment_cost", reals(usage.hours.clone().map(|_| each))));
    }
    columns
}

fn buckets(report: &CostReport) -> Columns {
    let (memory, run) = (report.config.memory_edges.labels(), report.config.run_edges.labels());
    let rows = memory.iter().zip(&report.buckets).flat_map(|(memory, buckets)| {
        run.iter().zip(buckets).map(move |(run, bucket)| (memory.as_str(), run.as_str(), bucket))
    });
    let rows: Vec<_> = rows.filter(|(.., bucket)| bucket.jobs > 0).collect();
    vec![
        ("memory_gib", texts(rows.iter().map(|row| row.0))),
        ("run_minutes", texts(rows.iter().map(|row| row.1))),
        ("jobs", counts(rows.iter().map(|row| row.2.jobs))),
        ("total_run_s", reals(rows.iter().map(|row| row.2.run_s))),
        ("total_queue_wait_s", reals(rows.iter().map(|row| row.2.wait_s))),
    ]
}

fn commitments(report: &CostReport) -> Columns {
    let mut rows = Vec::new();
    if let Some(plans) = report.savings.as_ref().map(|savings| &savings.commitments) {
        rows.extend(plans.ec2.iter().map(|(name, &each)| ("ec2", Some(name.as_str()), each)));
        rows.push(("compute", None, plans.compute));
    }
    vec![
        ("plan", texts(rows.iter().map(|row| row.0))),
        ("instance_family", texts(rows.iter().map(|row| row.1))),
        ("per_hour", reals(rows.iter().map(|row| row.2))),
        ("cost", reals(rows.iter().map(|row| row.2 * report.usage.hour_count() as f64))),
    ]
}

fn unplaced(report: &CostReport) -> Columns {
    let jobs = || report.unplaced.iter();
    vec![
        ("job_id", texts(jobs().map(|job| job.job_id.as_deref()))),
        ("start_time", times(jobs().map(|job| job.start))),
        ("hosts", counts(jobs().map(|job| job.hosts.into()))),
        ("cores", reals(jobs().map(|job| job.cores))),
        ("mem_mib", reals(jobs().map(|job| job.mem_mib))),
        ("gpus", reals(jobs().map(|job| job.gpus))),
        ("core_hours", reals(jobs().map(|job| job.core_hours))),
    ]
}
