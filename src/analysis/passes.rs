//! A [`RowFilter`] as a function of SQL, so that a query asks the code that an ordered scan does.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, ident,
};

use super::AnalysisError;
use crate::job::{self, Column};
use crate::store::RowFilter;

pub(super) struct Passes {
    pub filter: Arc<dyn RowFilter>,
    /// The places in the job table of its arguments.
    places: Vec<usize>,
    signature: Signature,
}

impl Passes {
    pub(super) const NAME: &str = "passes_filter";

    pub(super) fn new(filter: Arc<dyn RowFilter>) -> Self {
        let always = [Column::ArrivalTime, Column::Phase];
        let read = |column: &&Column| always.contains(column) || filter.columns().contains(column);
        let places: Vec<_> =
            Column::ALL.iter().filter(read).map(|&column| column as usize).collect();
        Self { signature: Signature::any(places.len(), Volatility::Immutable), filter, places }
    }
}

/// Whether a row of `records` passes `filter`.
pub(super) fn passes(filter: &Arc<dyn RowFilter>) -> Expr {
    let function = Passes::new(Arc::clone(filter));
    let arguments = function.places.iter().map(|&place| ident(Column::ALL[place].name())).collect();
    ScalarUDF::from(function).call(arguments)
}

impl ScalarUDFImpl for Passes {
    fn name(&self) -> &str {
        Self::NAME
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let schema = Arc::new(job::schema().project(&self.places)?);
        let args = ColumnarValue::values_to_arrays(&call.args)?;
        let columns = args.iter().zip(schema.fields()).map(|(arg, to)| cast(arg, to.data_type()));
        let columns = columns.collect::<std::result::Result<_, _>>()?;
        let batch = job::widen(&RecordBatch::try_new(schema, columns)?)?;
        Ok(ColumnarValue::Array(Arc::new(self.filter.test(&batch).map_err(AnalysisError::from)?)))
    }
}

impl PartialEq for Passes {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.filter, &other.filter)
    }
}

impl Eq for Passes {}

impl Hash for Passes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.places.hash(state);
    }
}

impl fmt::Debug for Passes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.filter, f)
    }
}
