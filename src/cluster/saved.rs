//! Saves like neighbours once, so that a manifest stays small whatever the cluster's size.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Node;

#[derive(Serialize, Deserialize)]
struct Alike {
    names: Vec<String>,
    /// Its name is empty.
    each: Node,
}

pub(super) fn serialize<S: Serializer>(nodes: &[Node], to: S) -> Result<S::Ok, S::Error> {
    let mut runs = Vec::<Alike>::new();
    for mut each in nodes.iter().cloned() {
        let name = std::mem::take(&mut each.name);
        match runs.last_mut() {
            Some(run) if run.each == each => run.names.push(name),
            _ => runs.push(Alike { names: vec![name], each }),
        }
    }
    runs.serialize(to)
}

pub(super) fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<Node>, D::Error> {
    let nodes =
        |Alike { names, each }| names.into_iter().map(move |name| Node { name, ..each.clone() });
    Ok(Vec::<Alike>::deserialize(from)?.into_iter().flat_map(nodes).collect())
}
