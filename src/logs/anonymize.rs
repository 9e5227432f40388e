//! Replacing names with pseudonyms, so that a trace can be shared.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringBuilder, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use crate::job::Column;

/// The columns that users or their projects name, and the word that begins each pseudonym.
const PRIVATE: &[(Column, &str)] = &[
    (Column::UserName, "user"),
    (Column::GroupName, "group"),
    (Column::Account, "account"),
    (Column::Name, "name"),
    (Column::Qos, "qos"),
    (Column::Queue, "queue"),
    (Column::Reservation, "reservation"),
    (Column::ResourceRequest, "request"),
];

/// Replaces users, groups, accounts and job names with pseudonyms made under a secret key.
///
/// Queues, QOS, reservations and the text of requests are replaced too, since sites name them after
/// people and projects. One key always gives one name the same pseudonym; without the key a name
/// cannot be tested against it. Ids, times, sizes, hosts, features and licences are kept.
#[derive(Clone)]
pub struct Anonymizer {
    key: [u8; blake3::KEY_LEN],
}

impl Anonymizer {
    /// `key` may be of any length. It should be long and random, and is not to be shared.
    pub fn new(key: &[u8]) -> Self {
        Self { key: blake3::derive_key("jobcast pseudonyms, version 1", key) }
    }

    /// The batch with its names replaced. Nulls stay null.
    pub fn apply(&self, batch: &RecordBatch) -> RecordBatch {
        let columns =
            batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
                match PRIVATE.iter().find(|(column, _)| column.name() == field.name()) {
                    // What cannot be read as text must not get through either.
                    Some((_, kind)) if array.null_count() < array.len() => self
                        .replace(kind, array)
                        .unwrap_or_else(|| new_null_array(array.data_type(), array.len())),
                    _ => Arc::clone(array),
                }
            });
        RecordBatch::try_new(batch.schema(), columns.collect())
            .unwrap_or_else(|_| RecordBatch::new_empty(batch.schema()))
    }

    fn replace(&self, kind: &str, array: &ArrayRef) -> Option<ArrayRef> {
        let names = cast(array, &DataType::Utf8).ok()?;
        let mut known: HashMap<&str, String, foldhash::fast::RandomState> = HashMap::default();
        let mut pseudonyms = StringBuilder::new();
        for name in names.as_string::<i32>() {
            pseudonyms.append_option(
                name.map(|name| known.entry(name).or_insert_with(|| self.pseudonym(kind, name))),
            );
        }
        cast(&pseudonyms.finish(), array.data_type()).ok()
    }

    fn pseudonym(&self, kind: &str, name: &str) -> String {
        let one = |name: &str| {
            let mut hasher = blake3::Hasher::new_keyed(&self.key);
            hasher.update(kind.as_bytes()).update(b"\0").update(name.as_bytes());
            format!("{kind}-{}", &hasher.finalize().to_hex()[..16])
        };
        // A waiting job may list several queues.
        if kind == "queue" {
            name.split(',').map(one).collect::<Vec<_>>().join(",")
        } else {
            one(name)
        }
    }
}
