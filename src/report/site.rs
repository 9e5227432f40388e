//! What a store remembers of its site, as part of a query's scope.

use std::sync::Arc;

use super::Result;
use crate::analysis::{Organization, Scope};
use crate::calibrate::{CalibrateError, draft_cluster, explain_waits};
use crate::cluster::Node;
use crate::store::{Context, Selection, Store, StoreError};
use crate::study::{StudyError, cluster_of, remembered_cluster};

/// `scope`, with the cluster that `store` was replayed on or remembers, unless it has one. With no
/// organisation of its own, it gets that cluster's tree of accounts. It can also tell why observed jobs
/// waited, as the query `wait_causes` needs, and how large the nodes were, as `energy` needs.
pub fn with_site(scope: &Scope, store: &Store) -> Result<Scope> {
    let mut scope = Scope {
        wait_explainer: Some(explain_waits),
        node_finder: Some(find_nodes),
        ..scope.clone()
    };
    if scope.cluster.is_none() {
        scope.cluster = remembered_cluster(store)?;
    }
    if let Some(cluster) = scope.cluster.as_ref().filter(|_| scope.organization.is_empty()) {
        scope.organization = Arc::new(Organization::of_accounts(&cluster.accounting));
    }
    Ok(scope)
}

/// The nodes that the `jobs` of `cluster` show, and then those that the store remembers for it.
fn find_nodes(
    context: &Context,
    store: &Store,
    cluster: Option<&str>,
    jobs: &Selection,
) -> std::result::Result<Vec<Node>, StoreError> {
    let mut nodes = match draft_cluster(context, store, jobs) {
        Err(CalibrateError::Store(error)) => return Err(error),
        drafted => drafted.map(|draft| draft.nodes).unwrap_or_default(),
    };
    match store.machine_of(cluster).map(cluster_of) {
        Some(Err(StudyError::Store(error))) => return Err(error),
        Some(Ok(Some(remembered))) => nodes.extend_from_slice(&remembered.nodes),
        _ => {}
    }
    Ok(nodes)
}
