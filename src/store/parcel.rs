//! Plain data as bytes for another machine: compressed JSON, in which every float stays exact.
//!
//! `serde_json` reads some floats back a bit off, and a remote result is to equal the local one.
//! A float is therefore sent as its bits.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Result, StoreError};

/// The only key of an object that stands for a float. No name holds a NUL.
const BITS: &str = "\0";

pub(crate) fn pack(data: &impl Serialize) -> Result<Vec<u8>> {
    let mut value = serde_json::to_value(data).map_err(broken)?;
    replace(&mut value, &|value| {
        value.as_f64().filter(|_| value.is_f64()).map(|float| json!({ BITS: float.to_bits() }))
    });
    zstd::encode_all(&serde_json::to_vec(&value).map_err(broken)?[..], 1).map_err(broken)
}

pub(crate) fn unpack<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let json = zstd::decode_all(bytes).map_err(broken)?;
    let mut value = serde_json::from_slice(&json).map_err(broken)?;
    replace(&mut value, &|value| Some(f64::from_bits(value.get(BITS)?.as_u64()?).into()));
    serde_json::from_value(value).map_err(broken)
}

fn replace(value: &mut Value, with: &impl Fn(&Value) -> Option<Value>) {
    match (with(value), value) {
        (Some(new), value) => *value = new,
        (None, Value::Array(items)) => items.iter_mut().for_each(|item| replace(item, with)),
        (None, Value::Object(fields)) => fields.values_mut().for_each(|item| replace(item, with)),
        (None, _) => {}
    }
}

fn broken(error: impl std::fmt::Display) -> StoreError {
    StoreError::Internal(format!("a message between the nodes is malformed: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_back_to_the_last_bit() {
        let floats: Vec<f64> = (1..2000).map(|n| 1e5 / f64::from(n)).chain([0.0, 1e-300]).collect();
        let sent = (floats, Some(u64::MAX), i64::MIN, None);
        let got: (Vec<f64>, Option<u64>, i64, Option<f64>) = unpack(&pack(&sent).unwrap()).unwrap();
        assert_eq!(got, sent);
    }
}
