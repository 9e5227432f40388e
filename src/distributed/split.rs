//! Divides a query between the cluster and the client.
//!
//! Each maximal subplan that only scans our tables, filters, projects, aggregates and joins on
//! equal keys becomes a Ballista job. The rest of the plan sees it as an unordered table. That
//! rest, which has the sorts and the windows, runs on the client as in any other session, within
//! the same memory limit.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, project_schema};
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::physical_plan::{FileScanConfig, FileScanConfigBuilder};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::context::QueryPlanner;
use datafusion::logical_expr::{
    Expr, FetchType, LogicalPlan, LogicalPlanBuilder, SkipType, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use datafusion_proto::bytes::physical_plan_from_bytes_with_extension_codec;

use super::codec::PlanCodec;
use super::job::SchedulerClient;
use super::remote_exec::RemoteExec;
use super::task_exec::TaskExec;
use super::{job, table_call};
use crate::analysis::portable;

/// A stage has a task for each part up to the first number, and then for every `PARTS_IN_TASK` up
/// to the second. A shuffle makes as many requests as the square of that.
const TASKS: (usize, usize) = (16, 256);
const PARTS_IN_TASK: usize = 8;

#[derive(Debug)]
pub(super) struct SplitPlanner {
    pub client: SchedulerClient,
    pub codec: PlanCodec,
}

#[async_trait]
impl QueryPlanner for SplitPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn Session,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let plan = plan.clone().transform_down_with_subqueries(|node| {
            Ok(match self.replace(&node, session)? {
                Some(new) => Transformed::new(new, true, TreeNodeRecursion::Jump),
                None => Transformed::no(node),
            })
        });
        DefaultPhysicalPlanner::default().create_physical_plan(&plan.data()?, session).await
    }
}

impl SplitPlanner {
    /// What takes the place of `node`, if the cluster can compute it.
    fn replace(&self, node: &LogicalPlan, session: &dyn Session) -> Result<Option<LogicalPlan>> {
        // The cluster picks the first rows, and they are put in order or skipped here.
        let first_rows = match node {
            LogicalPlan::Sort(sort) if sort.fetch.is_some() && expressions_are_portable(node)? => {
                node.clone()
            }
            LogicalPlan::Limit(limit)
                if let (SkipType::Literal(skip), FetchType::Literal(Some(fetch))) =
                    (limit.get_skip_type()?, limit.get_fetch_type()?) =>
            {
                let rows = skip.saturating_add(fetch).min(i64::MAX as usize);
                LogicalPlanBuilder::from(Arc::clone(&limit.input)).limit(0, Some(rows))?.build()?
            }
            _ => return pieces(node)?.map_or(Ok(None), |pieces| self.send(node, pieces, session)),
        };
        let Some(pieces) = pieces(node.inputs()[0])? else { return Ok(None) };
        let table = self.send(&first_rows, pieces, session)?;
        table.map(|table| node.with_new_exprs(node.expressions(), vec![table])).transpose()
    }

    /// A scan of the result of running `branch` on the cluster, or `None` if DataFusion cannot
    /// encode it.
    fn send(
        &self,
        branch: &LogicalPlan,
        pieces: usize,
        session: &dyn Session,
    ) -> Result<Option<LogicalPlan>> {
        let tasks = pieces.clamp(2, TASKS.0).max(pieces / PARTS_IN_TASK).min(TASKS.1);
        let config = job::settings(session.config().clone()).with_target_partitions(tasks);
        let state = SessionStateBuilder::new_with_default_features()
            .with_config(config.clone())
            .with_runtime_env(Arc::clone(session.runtime_env()))
            .build();
        let portable = branch.clone().transform_up(|mut node| {
            if let LogicalPlan::TableScan(scan) = &mut node {
                let table = source_as_provider(&scan.source)?;
                scan.source =
                    provider_as_source(Arc::new(PortableTable(table, self.codec.clone())));
            }
            Ok(Transformed::yes(node))
        });
        // Our tables are planned from their manifests, so nothing has to be waited for.
        let (planner, portable) = (DefaultPhysicalPlanner::default(), portable.data()?);
        let plan = futures::executor::block_on(planner.create_physical_plan(&portable, &state))?;
        let encoded = self.codec.encode(Arc::clone(&plan)).and_then(|bytes| {
            physical_plan_from_bytes_with_extension_codec(&bytes, &state.task_ctx(), &self.codec)
                .map(|_| bytes)
        });
        let Ok(encoded) = encoded else { return Ok(None) };

        let schema = Arc::clone(branch.schema().inner());
        let table = RemoteExec::new(self.client.clone(), plan, encoded, config, schema);
        // A join can have two columns of one name, which only the branch's own schema tells apart.
        let nothing = provider_as_source(Arc::new(EmptyTable::new(Arc::new(Schema::empty()))));
        let mut scan = LogicalPlanBuilder::scan("cluster", nothing, None)?.build()?;
        if let LogicalPlan::TableScan(scan) = &mut scan {
            scan.source = provider_as_source(Arc::new(table));
            scan.projected_schema = Arc::clone(branch.schema());
        }
        Ok(Some(scan))
    }
}

/// Into how many partitions the largest scan in `branch` can be cut, or `None` if some of the
/// branch cannot run on the cluster.
fn pieces(branch: &LogicalPlan) -> Result<Option<usize>> {
    let mut most = 0;
    let client_only = branch.exists(|node| {
        let portable = match node {
            LogicalPlan::TableScan(scan) => {
                let table = source_as_provider(&scan.source).ok();
                let pieces = table.and_then(|table| portable::max_partitions(&*table));
                pieces.inspect(|&pieces| most = pieces.max(most)).is_some()
            }
            LogicalPlan::Join(join) => !join.on.is_empty() && !join.null_aware,
            LogicalPlan::Filter(_)
            | LogicalPlan::Projection(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Unnest(_)
            | LogicalPlan::Aggregate(_) => true,
            _ => false,
        };
        Ok(!portable || !expressions_are_portable(node)?)
    })?;
    Ok((!client_only).then_some(most))
}

fn expressions_are_portable(node: &LogicalPlan) -> Result<bool> {
    let client_only = |expr: &Expr| {
        Ok(match expr {
            Expr::ScalarFunction(call) => portable::is_local_only(&call.func),
            Expr::ScalarSubquery(_)
            | Expr::InSubquery(_)
            | Expr::Exists(_)
            | Expr::OuterReferenceColumn(..) => true,
            _ => false,
        })
    };
    node.expressions().iter().try_fold(true, |all, expr| Ok(all && !expr.exists(client_only)?))
}

/// Wraps one of our tables, so that its scan can be sent to the cluster.
#[derive(Debug)]
struct PortableTable(Arc<dyn TableProvider>, PlanCodec);

#[async_trait]
impl TableProvider for PortableTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        self.0.table_type()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if let Some(call) = table_call::encode_table_call(&*self.0, projection)? {
            let schema = project_schema(&self.schema(), projection)?;
            return TaskExec::table_call(&self.1.context, &call, schema);
        }
        let scan = self.0.scan(state, projection, filters, limit).await?;
        let files = scan.downcast_ref::<DataSourceExec>();
        let Some(files) = files.and_then(|it| it.data_source().downcast_ref::<FileScanConfig>())
        else {
            return Ok(scan);
        };
        // A shuffle keeps no order, so the plan must not count on that of the parts.
        let files = FileScanConfigBuilder::from(files.clone()).with_output_ordering(Vec::new());
        Ok(DataSourceExec::from_data_source(files.build()))
    }
}
