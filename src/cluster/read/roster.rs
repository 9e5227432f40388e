//! The nodes read so far, with the rules that hold for them in any kind of file.

use std::collections::HashMap;

use crate::cluster::{Cluster, ClusterError, Node, is_host_name};
use crate::job::HostList;

#[derive(Default)]
pub(super) struct Roster {
    pub nodes: Vec<Node>,
    places: HashMap<String, usize>,
}

impl Roster {
    /// Adds a node like `model` for each name in the host list `names`.
    pub(super) fn add(&mut self, names: &str, model: &Node) -> Result<(), String> {
        let list = hosts(names)?;
        if list.is_empty() {
            return Err("the list of names is empty".to_owned());
        }
        if self.nodes.len() + list.len() > Cluster::MAX_NODES {
            return Err(ClusterError::TooManyNodes.to_string());
        }
        for name in list.iter() {
            if !is_host_name(&name) {
                return Err(format!("{} is no host name; commas separate names", quoted(&name)));
            }
            if self.places.insert(name.clone(), self.nodes.len()).is_some() {
                return Err(format!("the node {name} is described twice"));
            }
            self.nodes.push(Node { name, ..model.clone() });
        }
        Ok(())
    }

    /// The places of the nodes in the host list `names`, all of which must exist.
    pub(super) fn find(&self, names: &str) -> Result<Vec<usize>, String> {
        let place = |name: String| {
            self.place(&name).ok_or_else(|| format!("there is no node {}", quoted(&name)))
        };
        hosts(names)?.iter().map(place).collect()
    }

    pub(super) fn place(&self, name: &str) -> Option<usize> {
        self.places.get(name).copied()
    }

    pub(super) fn all(&self) -> Vec<usize> {
        (0..self.nodes.len()).collect()
    }

    pub(super) fn names(&self, places: &[usize]) -> Vec<String> {
        places.iter().map(|&place| self.nodes[place].name.clone()).collect()
    }

    /// Puts the nodes at `places` in the reservation `name`, and so the others outside it.
    pub(super) fn reserve(&mut self, name: &str, places: &[usize]) {
        for node in &mut self.nodes {
            node.reservations.get_or_insert_default();
        }
        places.iter().for_each(|&place| join(&mut self.nodes[place].reservations, name));
    }
}

pub(super) fn hosts(names: &str) -> Result<HostList, String> {
    names.parse().map_err(|error: crate::job::HostListError| error.to_string())
}

/// Adds `name` to a node's list of partitions or reservations, once.
pub(super) fn join(list: &mut Option<Vec<String>>, name: &str) {
    let list = list.get_or_insert_default();
    if !list.iter().any(|known| known == name) {
        list.push(name.to_owned());
    }
}

/// The start of a user's text, for a message.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", text.chars().take(120).collect::<String>())
}
