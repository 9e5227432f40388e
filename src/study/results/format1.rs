//! Reads the footer of a `findings.parquet` of format 1, which kept its notes as sentences.

use serde_json::{Value, json};

use super::SweepResults;
use crate::study::replay::format1::{upgrade_fidelity, wrap_sentences};

/// The footer's key.
pub(super) const FOOTER_KEY: &str = "jobcast.findings.1";

pub(super) fn read(json: &str) -> serde_json::Result<SweepResults> {
    let mut results: serde_json::Map<String, Value> = serde_json::from_str(json)?;
    wrap_sentences(results.get_mut("assumptions"));
    wrap_sentences(results.get_mut("warnings"));
    if let Some(Value::Object(mut check)) = results.remove("trust") {
        upgrade_fidelity(check.get_mut("fidelity"));
        check.insert("machine".into(), json!({ "text": check.get("machine") }));
        results.insert("baseline".into(), check.into());
    }
    if let Some(Value::Object(answer)) = results.get_mut("answer") {
        wrap_sentences(answer.get_mut("caveats"));
        answer.insert("conclusion".into(), json!({ "text": answer.get("text") }));
        answer.insert("best_case".into(), json!(answer.get("luckiest")));
        // Any what-if is part of the text.
        answer.insert("what_if".into(), json!({}));
    }
    serde_json::from_value(results.into())
}
