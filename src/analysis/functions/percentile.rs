//! The aggregates `percentile(x, 95)` and `percentiles(x, 50, 95)`: exact, by nearest rank.
//!
//! DataFusion's own either keep every value in memory or are approximate.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, LargeListArray, ListArray, UInt64Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type, UInt64Type};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;

use super::tally::Tally;
use crate::analysis::spill::Spill;

/// A tally this large is worth a write to the file. Smaller ones are DataFusion's to spill.
const LARGE_BYTES: usize = 4 << 10;

/// Both aggregates. Their partial results name places in `spill`, so a query must use only one.
/// Where they are `merged_elsewhere`, only the merging spills.
pub(in crate::analysis) fn percentile_functions(
    spill: Spill,
    merged_elsewhere: bool,
) -> [AggregateUDF; 2] {
    let spill = Arc::new(spill);
    [false, true].map(|several| {
        let signature = Signature::user_defined(Volatility::Immutable);
        Percentile { several, merged_elsewhere, signature, spill: Arc::clone(&spill) }.into()
    })
}

#[derive(Debug)]
struct Percentile {
    /// Whether it gives a list.
    several: bool,
    merged_elsewhere: bool,
    signature: Signature,
    spill: Arc<Spill>,
}

impl Percentile {
    fn tallies(&self, args: &AccumulatorArgs) -> Result<Tallies> {
        let percents = args.exprs[1..].iter().map(|percent| {
            match percent.downcast_ref::<Literal>().map(Literal::value) {
                Some(&ScalarValue::Float64(Some(percent @ 0.0..=100.0))) => Ok(percent),
                _ => plan_err!("{}: each percent must be a constant from 0 to 100", self.name()),
            }
        });
        if args.is_distinct {
            return plan_err!("{} does not take DISTINCT", self.name());
        }
        Ok(Tallies {
            percents: percents.collect::<Result<_>>()?,
            several: self.several,
            merged_elsewhere: self.merged_elsewhere,
            groups: Vec::new(),
            memory: Memory { small: 0, large: 0, spill: Arc::clone(&self.spill) },
        })
    }
}

impl AggregateUDFImpl for Percentile {
    fn name(&self) -> &str {
        if self.several { "percentiles" } else { "percentile" }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let counted = given.len() == 2 || (self.several && given.len() > 2);
        if !counted || !given.iter().all(|given| given.is_numeric() || given.is_null()) {
            return plan_err!("write percentile(wait_s, 95) or percentiles(wait_s, 50, 95)");
        }
        Ok(vec![DataType::Float64; given.len()])
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(if self.several {
            DataType::new_list(DataType::Float64, true)
        } else {
            DataType::Float64
        })
    }

    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        Ok(vec![Field::new_large_list(format!("{}[tally]", args.name), word(), true).into()])
    }

    fn accumulator(&self, args: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let mut tallies = self.tallies(&args)?;
        tallies.groups.push(Tally::default());
        Ok(Box::new(tallies))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(
        &self,
        args: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(self.tallies(&args)?))
    }
}

impl PartialEq for Percentile {
    fn eq(&self, other: &Self) -> bool {
        self.several == other.several
    }
}

impl Eq for Percentile {}

impl Hash for Percentile {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.several.hash(state);
    }
}

/// One tally for each group. Without `GROUP BY` there is one group.
#[derive(Debug)]
struct Tallies {
    percents: Vec<f64>,
    several: bool,
    merged_elsewhere: bool,
    groups: Vec<Tally>,
    memory: Memory,
}

/// The bytes in tallies: small ones count against DataFusion's pool, large ones against `spill`.
#[derive(Debug)]
struct Memory {
    small: usize,
    large: usize,
    spill: Arc<Spill>,
}

impl Memory {
    fn change<T>(&mut self, tally: &mut Tally, change: impl FnOnce(&mut Tally) -> T) -> T {
        let large = self.large;
        *self.class(tally) -= tally.bytes();
        let outcome = change(tally);
        *self.class(tally) += tally.bytes();
        if self.large != large {
            self.spill.resize(large, self.large);
        }
        outcome
    }

    fn class(&mut self, tally: &Tally) -> &mut usize {
        if tally.bytes() < LARGE_BYTES { &mut self.small } else { &mut self.large }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.spill.resize(self.large, 0);
    }
}

impl Tallies {
    fn add(
        &mut self,
        values: &ArrayRef,
        filter: Option<&BooleanArray>,
        group: impl Fn(usize) -> usize,
    ) -> Result<()> {
        let values = values.as_primitive::<Float64Type>();
        let mut add = |row: usize| {
            let (tally, value) = (&mut self.groups[group(row)], values.value(row));
            if !tally.try_add(value) {
                self.memory.change(tally, |tally| tally.add(value));
            }
        };
        let rows = 0..values.len();
        match (values.null_count(), filter) {
            (0, None) => rows.for_each(&mut add),
            _ => rows.filter(|&row| counts(values, filter, row)).for_each(&mut add),
        }
        if self.merged_elsewhere { Ok(()) } else { self.keep_to_budget() }
    }

    fn merge(&mut self, states: &ArrayRef, group: impl Fn(usize) -> usize) -> Result<()> {
        let states = states.as_list::<i64>();
        let words = states.values().as_primitive::<UInt64Type>().values();
        for (row, ends) in states.offsets().windows(2).enumerate() {
            let words = &words[ends[0] as usize..ends[1] as usize];
            self.memory.change(&mut self.groups[group(row)], |tally| tally.merge(words));
        }
        self.keep_to_budget()
    }

    fn keep_to_budget(&mut self) -> Result<()> {
        if self.memory.large > 0 && self.memory.spill.is_over_budget() {
            let spill = Arc::clone(&self.memory.spill);
            for tally in self.groups.iter_mut().filter(|tally| tally.bytes() >= LARGE_BYTES) {
                self.memory.change(tally, |tally| tally.spill(&spill))?;
            }
        }
        Ok(())
    }

    fn take(&mut self, which: EmitTo) -> Vec<Tally> {
        let taken = which.take_needed(&mut self.groups).into_iter();
        taken.map(|mut tally| self.memory.change(&mut tally, std::mem::take)).collect()
    }

    fn results(&self, tallies: &[Tally]) -> Result<ArrayRef> {
        let found =
            tallies.iter().map(|tally| tally.percentiles(&self.percents, &self.memory.spill));
        let found = found.collect::<std::result::Result<Vec<_>, _>>()?.into_iter();
        Ok(if self.several {
            let lists = found.map(|values| Some(values?.into_iter().map(Some)));
            Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists))
        } else {
            Arc::new(found.map(|values| Some(values?[0])).collect::<Float64Array>())
        })
    }
}

fn counts(values: &Float64Array, filter: Option<&BooleanArray>, row: usize) -> bool {
    values.is_valid(row) && filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row))
}

fn word() -> Field {
    Field::new_list_field(DataType::UInt64, true)
}

fn states<T: std::borrow::Borrow<Tally>>(tallies: impl IntoIterator<Item = T>) -> ArrayRef {
    let (mut words, mut ends) = (Vec::new(), vec![0]);
    for tally in tallies {
        tally.borrow().encode(&mut words);
        ends.push(words.len() as i64);
    }
    let (ends, words) = (OffsetBuffer::new(ends.into()), Arc::new(UInt64Array::from(words)));
    Arc::new(LargeListArray::new(word().into(), ends, words, None))
}

impl GroupsAccumulator for Tallies {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        total: usize,
    ) -> Result<()> {
        self.groups.resize_with(total, Tally::default);
        self.add(&values[0], filter, |row| groups[row])
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], total: usize) -> Result<()> {
        self.groups.resize_with(total, Tally::default);
        self.merge(&states[0], |row| groups[row])
    }

    fn evaluate(&mut self, which: EmitTo) -> Result<ArrayRef> {
        let tallies = self.take(which);
        self.results(&tallies)
    }

    fn state(&mut self, which: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![states(self.take(which))])
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        let values = values[0].as_primitive::<Float64Type>();
        Ok(vec![states((0..values.len()).map(|row| {
            let mut tally = Tally::default();
            if counts(values, filter, row) {
                tally.add(values.value(row));
            }
            tally
        }))])
    }

    fn size(&self) -> usize {
        // What cannot go to the file has to answer to the pool.
        let large = if self.merged_elsewhere { self.memory.large } else { 0 };
        self.groups.capacity() * size_of::<Tally>() + self.memory.small + large
    }
}

impl Accumulator for Tallies {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.add(&values[0], None, |_| 0)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.merge(&states[0], |_| 0)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.results(&self.groups)?, 0)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![ScalarValue::try_from_array(&states(&self.groups), 0)?])
    }

    fn size(&self) -> usize {
        GroupsAccumulator::size(self)
    }
}
