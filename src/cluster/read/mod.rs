//! The text of a cluster file to a [`Cluster`]: TOML, a `slurm.conf`, or what `scontrol` shows.

mod conf;
mod entry;
mod roster;
mod scheduler;
mod scontrol;
mod slurm;
mod slurm_node;
mod tables;
#[cfg(test)]
mod tests;
mod toml;

use jiff::tz::TimeZone;

use super::{Cluster, Place, Result};

/// Gives the name and text of each file that an `Include` line means, or says why it cannot. Its
/// arguments are the name of the file that has the line, and the path written there.
pub type Includes<'a> =
    dyn FnMut(&str, &str) -> std::result::Result<Vec<(String, String)>, String> + 'a;

impl Cluster {
    /// Reads TOML, a `slurm.conf`, or the output of `scontrol show nodes`, told apart by content.
    ///
    /// Times that name no zone are in `zone`. An `Include` line is an error here:
    /// [`study::read_cluster`](crate::study::read_cluster) follows them.
    ///
    /// ```
    /// # use jobcast::cluster::Cluster;
    /// let conf = "NodeName=gpu[1-4] Sockets=2 CoresPerSocket=16 Gres=gpu:a100:4";
    /// let totals = Cluster::parse(conf, &jiff::tz::TimeZone::UTC)?.totals();
    /// assert_eq!((totals.nodes, totals.cores, totals.gpus), (4, 128.0, 16.0));
    /// # Ok::<(), jobcast::cluster::ClusterError>(())
    /// ```
    pub fn parse(text: &str, zone: &TimeZone) -> Result<Self> {
        let mut refuse = |_: &str, _: &str| Err("this text is not from a file".to_owned());
        read(&Place::default(), text, zone, &mut refuse)
    }

    /// [`parse`](Self::parse) for the file `name`, which errors then name.
    pub fn parse_file(
        name: &str,
        text: &str,
        zone: &TimeZone,
        includes: &mut Includes<'_>,
    ) -> Result<Self> {
        read(&Place { file: Some(name.into()), line: None }, text, zone, includes)
    }
}

fn read(file: &Place, text: &str, zone: &TimeZone, includes: &mut Includes<'_>) -> Result<Cluster> {
    let text = text.trim_start_matches('\u{feff}');
    let lines = || text.lines().map(str::trim_start).filter(|line| !line.starts_with('#'));
    let any_opens = |words: &[&str]| {
        lines().any(|line| words.iter().any(|word| entry::after(line, word).is_some()))
    };
    let mut cluster = if any_opens(&["[[", "[nodes", "nodes = ["]) {
        toml::read(file, text, zone)?
    } else if any_opens(&["NodeName="]) && lines().any(|line| line.contains("CPUTot=")) {
        slurm::read(file, scontrol::entries(file, text), slurm::Source::Scontrol, zone)?
    } else if any_opens(&["NodeName", "PartitionName", "ClusterName", "Include "]) {
        slurm::read(file, conf::entries(file, text, includes)?, slurm::Source::Conf, zone)?
    } else if any_opens(&["[", "nodes=", "names ="]) && !any_opens(&["{", "[{"]) {
        toml::read(file, text, zone)?
    } else {
        Cluster::default()
    };
    if cluster.nodes.is_empty() {
        return Err(file.error(
            "it describes no nodes; a cluster file is TOML with [[nodes]] tables, a slurm.conf with \
             NodeName lines, or the output of `scontrol show nodes`",
        ));
    }
    let largest = cluster.partitions.iter().map(|one| one.priority_factor).fold(0.0, f64::max);
    if largest > 0.0 {
        cluster.partitions.iter_mut().for_each(|one| one.priority_factor /= largest);
    }
    cluster.name_kinds();
    Ok(cluster)
}
