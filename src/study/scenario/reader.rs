//! Makes a [`Scenario`] of a scenario file, of settings that override it, or of both.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use toml::{Spanned, Table, Value};

use super::keys::{self, BY_QUEUE_KEYS, FILE_KEYS};
use super::log_machine::cluster_of;
use super::{ScenarioError, SettingProblem, read_cluster_files};
use crate::cluster::{Cluster, Shape};
use crate::sim::{Profiles, Scenario, SimError, WhatIf};
use crate::storage::TextFile;
use crate::store::{Context, LogMachine};
use crate::study::Result;

/// Reads the scenario file `name`, and the cluster and the profiles that it names. Dates in the
/// cluster's file that name no zone are in `zone`.
///
/// ```
/// use jiff::tz::TimeZone;
/// use jobcast::store::{Context, Ingest};
/// use jobcast::study::{Replay, read_scenario};
///
/// let context = Context::default();
/// let scenario = read_scenario(&context, "test_files/scenario.toml", &TimeZone::UTC)?;
/// let (store, _) = Ingest::new(["test_files/sacct.psv"]).open(&context)?;
/// // The scenario's load adds work to the log's 250 jobs.
/// assert!(Replay::new(scenario).run(&context, &store, None)?.figures.jobs > 250);
/// # Ok::<(), jobcast::study::StudyError>(())
/// ```
pub fn read_scenario(context: &Context, name: &str, zone: &TimeZone) -> Result<Scenario> {
    ScenarioReader::new(context, zone).read(Some(name), &Table::new())
}

/// Makes any number of scenarios, as a sweep needs, and reads each file only once.
pub struct ScenarioReader<'a> {
    context: &'a Context,
    zone: TimeZone,
    files: BTreeMap<String, Table>,
    clusters: BTreeMap<String, Arc<Cluster>>,
    profiles: BTreeMap<String, Arc<Profiles>>,
    /// The machine of a scenario that gives none.
    machine: Option<LogMachine>,
}

impl<'a> ScenarioReader<'a> {
    /// Dates in a cluster's file that name no zone will be in `zone`.
    pub fn new(context: &'a Context, zone: &TimeZone) -> Self {
        let (files, clusters, profiles) = Default::default();
        Self { context, zone: zone.clone(), files, clusters, profiles, machine: None }
    }

    /// Puts each scenario that has neither cores nor a cluster on `machine`, such as the one that a
    /// store remembers.
    #[must_use]
    pub fn with_machine(self, machine: Option<LogMachine>) -> Self {
        Self { machine, ..self }
    }

    /// The scenario of `file`, if there is one, with `overrides` in place of the same keys. Of a
    /// key that is a table, only the same entries are replaced.
    pub fn read(&mut self, file: Option<&str>, overrides: &Table) -> Result<Scenario> {
        let wrong = |problem| ScenarioError::Override { file: file.map(str::to_owned), problem };
        let mut settings = match file {
            Some(name) => cached(&mut self.files, name, || read_settings(self.context, name))?,
            None => Table::new(),
        };
        for (key, value) in overrides {
            keys::check_setting(key, value).map_err(wrong)?;
            match (settings.get_mut(key), value.clone()) {
                (Some(Value::Table(entries)), Value::Table(more)) => entries.extend(more),
                (Some(all), Value::Table(mut more)) if BY_QUEUE_KEYS.contains(&key.as_str()) => {
                    more.entry(WhatIf::ALL_QUEUES).or_insert(all.clone());
                    *all = more.into();
                }
                (_, value) => drop(settings.insert(key.clone(), value)),
            }
        }
        let [cluster_files, log_cluster_files, profile_files] = FILE_KEYS.map(|key| {
            let names = keys::file_names(key, settings.get(key)?)?;
            settings.remove(key).map(|_| names)
        });
        let names_policy = settings.contains_key("policy");
        settings.entry("calibrate").or_insert(Value::from(!names_policy));
        let (mut scenario, shape) = keys::deserialize(settings)
            .map_err(|error| wrong(SettingProblem::Syntax(error.message().to_owned())))?;

        let files = [
            (cluster_files, &mut scenario.cluster),
            (log_cluster_files, &mut scenario.log_cluster),
        ];
        for (names, cluster) in files {
            let Some(names) = names else { continue };
            let read = || Ok(Arc::new(read_cluster_files(self.context, &names, &self.zone)?));
            *cluster = Some(cached(&mut self.clusters, &names.join("\0"), read)?);
        }
        if scenario.cluster.is_none()
            && scenario.cores.or(scenario.mem_mib).or(scenario.gpus).is_none()
        {
            scenario.cluster.clone_from(&scenario.log_cluster);
        }
        if let (Some(machine), None, None) = (&self.machine, &scenario.cluster, scenario.log_cores)
        {
            let is_pool = scenario.cores.or(scenario.mem_mib).or(scenario.gpus).is_some();
            scenario.cluster = cluster_of(machine)?.filter(|_| !is_pool);
            if !machine.has_nodes() {
                scenario.mem_mib = scenario.mem_mib.or(machine.mem_mib);
                scenario.gpus = scenario.gpus.or(machine.gpus);
            }
        }
        if let Some(name) = profile_files.and_then(|mut names| names.pop()) {
            scenario.scheduling.profile =
                cached(&mut self.profiles, &name, || read_profiles(self.context, &name))?;
        }
        match &scenario.cluster {
            Some(cluster) => {
                let on_nodes = Scenario::on(cluster.shaped(&shape)?);
                scenario.policy = if names_policy { scenario.policy } else { on_nodes.policy };
                scenario.cluster = on_nodes.cluster;
            }
            None if shape != Shape::default() => {
                return Err(wrong(SimError::NoCluster.into()).into());
            }
            None => {}
        }
        if names_policy && scenario.calibrate {
            // The policy's own order is then a rule that is stated, and so is not fitted.
            scenario.scheduling.order = Some(scenario.choices().0);
        }
        scenario.check_keys().map_err(|error| wrong(error.into()))?;
        Ok(scenario)
    }
}

fn cached<T: Clone>(
    cache: &mut BTreeMap<String, T>,
    name: &str,
    read: impl FnOnce() -> Result<T>,
) -> Result<T> {
    if !cache.contains_key(name) {
        cache.insert(name.to_owned(), read()?);
    }
    Ok(cache[name].clone())
}

/// The settings of a scenario file, each of which is known to be valid by itself. The names of
/// other files are made relative to where this one is.
fn read_settings(context: &Context, name: &str) -> Result<Table> {
    let TextFile { name: file, text, .. } = context.storage.read_text(name)?;
    let wrong = |offset: usize, problem| {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        ScenarioError::File { file: file.clone(), line, problem }
    };
    let written: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        wrong(
            error.span().map_or(0, |span| span.start),
            SettingProblem::Syntax(error.message().to_owned()),
        )
    })?;
    let mut written = Vec::from_iter(written);
    written.sort_by_key(|(key, _)| key.span().start);

    let (folder, mut settings) =
        (&name[..name.rfind('/').map_or(0, |slash| slash + 1)], Table::new());
    for (key, mut value) in written {
        let (offset, key) = (key.span().start, key.get_ref().replace('-', "_"));
        keys::check_setting(&key, &value).map_err(|problem| wrong(offset, problem))?;
        let paths = match &mut value {
            Value::Array(paths) => paths.as_mut_slice(),
            one => std::slice::from_mut(one),
        };
        for path in paths.iter_mut().filter(|_| FILE_KEYS.contains(&key.as_str())) {
            if let Value::String(path) = path
                && !(path.starts_with('/') || path.contains("://"))
            {
                path.insert_str(0, folder);
            }
        }
        if settings.insert(key.clone(), value).is_some() {
            let why = "it is given twice".to_owned();
            return Err(wrong(offset, SettingProblem::Value { key, why }).into());
        }
        if settings.contains_key("cluster")
            && ["cores", "memory", "gpus"].iter().any(|&key| settings.contains_key(key))
        {
            return Err(wrong(offset, SimError::ClusterAndPool.into()).into());
        }
    }
    Ok(settings)
}

fn read_profiles(context: &Context, name: &str) -> Result<Arc<Profiles>> {
    let TextFile { name: file, text, .. } = context.storage.read_text(name)?;
    Ok(Arc::new(Profiles::parse(&text).map_err(|error| ScenarioError::Profile { file, error })?))
}
