//! Scenario files: TOML whose keys are the flags.

use std::collections::BTreeMap;

use clap::builder::Resettable;
use clap::{Arg, Id};
use jobcast::study::read_small;
use toml::{Spanned, Value};

use super::setting::{self, Setting};
use crate::cli::{App, Failure, Result};

/// The settings of the file `name`, each of which is known to parse.
pub fn read(app: &App, name: &str) -> Result<Vec<Setting>> {
    let (shown, text) = read_small(&app.context, name)?;
    let fault = |at: usize, problem: &str| {
        let line = text.bytes().take(at).filter(|&byte| byte == b'\n').count() + 1;
        Failure::Work(format!("{shown}, line {line}: {problem}").into())
    };
    let keys: BTreeMap<Spanned<String>, Value> = toml::from_str(&text)
        .map_err(|error| fault(error.span().map_or(0, |span| span.start), error.message()))?;
    let mut keys: Vec<_> = keys.into_iter().collect();
    keys.sort_by_key(|(key, _)| key.span().start);

    let (folder, mut settings) =
        (&name[..name.rfind('/').map_or(0, |slash| slash + 1)], Vec::new());
    // What a key requires may come from the command line.
    let lenient = setting::definitions().mut_args(|arg| arg.requires(Resettable::<Id>::Reset));
    for (key, value) in keys {
        let fault = |problem: String| fault(key.span().start, &problem);
        let flag = key.get_ref().replace('_', "-");
        let arg = setting::definition(&flag).filter(|_| flag != "scenario");
        let arg = arg.ok_or_else(|| fault(unknown(key.get_ref())))?;
        let entries = match value {
            Value::Table(entries) if setting::has_entries(&arg) => {
                entries.into_iter().map(|(name, value)| (Some(name), value)).collect()
            }
            _ if setting::has_entries(&arg) => {
                return Err(fault(format!("{key} is a table: write {key} = {{ NAME = VALUE }}")));
            }
            value => vec![(None, value)],
        };
        for (entry, value) in entries {
            let values = words(&arg, value, folder);
            let values = values
                .ok_or_else(|| fault(format!("{key} takes one value, not a list or a table")))?;
            settings.push(Setting { flag: flag.clone(), entry, values });
        }
        setting::parse(lenient.clone(), &settings).map_err(fault)?;
    }
    Ok(settings)
}

/// `value` as it would be written after the flag.
fn words(arg: &Arg, value: Value, folder: &str) -> Option<Vec<String>> {
    let word = |value| match value {
        Value::String(path) if setting::value_name(arg) == "FILE" => {
            let absolute = path.starts_with('/') || path.contains("://");
            Some(if absolute { path } else { format!("{folder}{path}") })
        }
        Value::String(text) => Some(text),
        Value::Array(_) | Value::Table(_) => None,
        other => Some(other.to_string()),
    };
    match value {
        Value::Array(values) if !setting::is_single(arg) => values.into_iter().map(word).collect(),
        value => Some(vec![word(value)?]),
    }
}

fn unknown(key: &str) -> String {
    let definitions = setting::definitions();
    let keys = definitions.get_arguments().filter_map(Arg::get_long).filter(|&it| it != "scenario");
    let keys: Vec<_> = keys.map(|flag| flag.replace('-', "_")).collect();
    format!("unknown key {key:?}; the keys are {}", keys.join(", "))
}
