//! Jobs that leave a site's own scheduler for the cloud.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cloud::{Chooser, CloudError, Config, Need, Pool, PriceTable};
use crate::job::Micros;

/// When a job leaves. It then starts on no node, and the elastic model says what it costs.
///
/// A job that the site would reject leaves at once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BurstRule {
    /// How long a job that the cloud can run waits for the site, from when it is eligible.
    pub after: Micros,
    /// From when it leaves until it starts.
    pub launch: Micros,
    /// How many times as fast as on the log's machine it then runs.
    pub speed: f64,
    /// The most instances that one job can have.
    pub max_instances: Option<u64>,
    pub cloud: BurstCloud,
}

/// The instances that a job can leave for. It is serialised as what its chooser is made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "(Arc<PriceTable>, Config)", into = "(Arc<PriceTable>, Config)")]
pub(crate) struct BurstCloud {
    settings: Arc<(Arc<PriceTable>, Config)>,
    chooser: Arc<Chooser>,
}

impl TryFrom<(Arc<PriceTable>, Config)> for BurstCloud {
    type Error = CloudError;

    fn try_from(settings: (Arc<PriceTable>, Config)) -> Result<Self, CloudError> {
        let chooser = Arc::new(Chooser::new(&settings.0, &settings.1)?);
        Ok(Self { settings: Arc::new(settings), chooser })
    }
}

impl From<BurstCloud> for (Arc<PriceTable>, Config) {
    fn from(cloud: BurstCloud) -> Self {
        Arc::unwrap_or_clone(cloud.settings)
    }
}

impl PartialEq for BurstCloud {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.chooser, &other.chooser)
    }
}

impl BurstRule {
    /// The `node_list` of a job that left, in the result of a replay. No host has such a name.
    pub(crate) const NODE_LIST: &str = "(cloud)";

    /// Whether the cloud can run a job of these cores, MiB and GPUs over `nodes`, or over any number
    /// at 0.
    pub(super) fn can_run(&self, [cores, mib, gpus]: [f64; 3], nodes: u32, gpu_type: &str) -> bool {
        let (cloud, mut job) = (&self.cloud.chooser, Need::new(cores, mib, gpus));
        if gpus > 0.0 {
            job.gpu_class = cloud.gpu_class(gpu_type).0;
        }
        let (hosts, each) = cloud.spread(job, Some(nodes.into()));
        self.max_instances.is_none_or(|most| u64::from(hosts) <= most)
            && cloud.cheapest(each.rounded_up(), Pool::OnDemand).is_some()
    }
}
