//! Tables of jobs as flat JSON objects.

use std::borrow::Cow;
use std::collections::HashMap;

use super::columns::Kind;
use super::plan::{Binding, Dialect, Plan};
use super::row::Draft;
use crate::job::number::{parse_integer, parse_real};
use crate::logs::LogError;
use crate::logs::detect::{Found, Head};
use crate::logs::json::{self, Candidate, Objects, Pattern, members};
use crate::logs::rows::{Fault, Rows};

struct Table {
    plan: Plan,
    /// The keys that the plan was made from.
    keys: Vec<String>,
}

pub(in crate::logs) fn claim_objects(head: &Head<'_>, objects: &Candidate) -> Option<Found> {
    let (plan, format) = (Plan::new(&objects.keys, head.options), objects.table_format());
    let vouched = head.options.map.is_some() || head.options.format.is_some();
    let readable = plan.check(&objects.keys, head.options, format).is_ok();
    (head.allows(format) && readable && (vouched || plan.is_of_jobs()))
        .then(|| objects.found(format, Table { plan, keys: objects.keys.clone() }))
}

/// Says what objects lack that are plainly jobs, and that no format could read.
pub(in crate::logs) fn check_objects(head: &Head<'_>, objects: &Candidate) -> Result<(), LogError> {
    let plan = Plan::new(&objects.keys, head.options);
    match plan.was_meant(head.options) {
        true => plan.check(&objects.keys, head.options, objects.table_format()),
        false => Ok(()),
    }
}

/// The keys met so far, in the order of their first appearance.
#[derive(Default)]
struct Keys<'a> {
    known: Vec<(Cow<'a, str>, Option<Binding>)>,
    places: HashMap<Cow<'a, str>, usize, foldhash::fast::RandomState>,
}

impl<'a> Keys<'a> {
    /// Objects mostly list their keys in one order, so the place `expected` is tried first.
    #[inline(always)]
    fn place(&mut self, key: Cow<'a, str>, expected: usize, table: &Table) -> usize {
        if self.known.get(expected).is_some_and(|(known, _)| *known == key) {
            return expected;
        }
        self.look_up(key, table)
    }

    #[inline(never)]
    fn look_up(&mut self, key: Cow<'a, str>, table: &Table) -> usize {
        *self.places.entry(key).or_insert_with_key(|key| {
            let planned = table.plan.bindings.iter().find(|binding| binding.name == *key).cloned();
            let is_new = !table.keys.iter().any(|known| known == key);
            self.known.push((
                key.clone(),
                planned.or_else(|| table.plan.bind_late(key).filter(|_| is_new)),
            ));
            self.known.len() - 1
        })
    }
}

impl Objects for Table {
    fn read<'a>(&self, objects: impl Iterator<Item = &'a str>, rows: &mut Rows<'_>) {
        let (mut keys, mut scratch) = (Keys::default(), String::new());
        // `places` holds the key of each of the pattern's values.
        let (mut pattern, mut places, mut values) = (Pattern::default(), Vec::new(), Vec::new());
        rows.each(objects, |object, rows| {
            let plain = pattern.fit(object, &mut values).is_some();
            if !plain {
                let mut expected = 0;
                values.clear();
                places.clear();
                members(object, |key, value| {
                    expected = keys.place(key, expected, self) + 1;
                    places.push(expected - 1);
                    values.push(value);
                })
                .inspect_err(|_| pattern = Pattern::default())?;
                pattern.learn(object, &values);
            }
            let columns = || {
                let keyed = places.iter().zip(&values);
                keyed.filter_map(|(&place, &value)| Some((keys.known[place].1.as_ref()?, value)))
            };
            let is_escaped = |value: &str| value.starts_with('"') && value.contains('\\');
            let mut unescaped: Vec<String> = Vec::new();
            if !plain && memchr::memchr(b'\\', object.as_bytes()).is_some() {
                for (_, value) in columns().filter(|(_, value)| is_escaped(value)) {
                    // Half of a surrogate pair cannot be text, and must not cost the job.
                    unescaped.push(
                        json::parse(value).unwrap_or_else(|_| value[1..value.len() - 1].to_owned()),
                    );
                }
            }
            let (mut draft, mut unescaped) = (Draft::default(), unescaped.iter());
            for (column, value) in columns() {
                let text = match value.as_bytes() {
                    [b'"', ..] if unescaped.len() > 0 && is_escaped(value) => {
                        unescaped.next().map_or("", |text| text)
                    }
                    [b'"', .., b'"'] => &value[1..value.len() - 1],
                    _ => {
                        set_unquoted(&mut draft, column, value, rows)?;
                        continue;
                    }
                };
                match self.plan.dialect {
                    Dialect::Own => draft.set_exact_text(column, text, rows)?,
                    _ => draft.set_text(column, text, rows)?,
                }
            }
            draft.finish(&self.plan, &mut scratch, rows)
        });
    }
}

fn set_unquoted<'a>(
    draft: &mut Draft<'a>,
    column: &Binding,
    value: &'a str,
    rows: &mut Rows<'_>,
) -> Result<(), Fault> {
    match column.kind {
        _ if value == "null" => Ok(()),
        Kind::Text if value.starts_with(['[', '{']) => {
            rows.null(&column.name, value, "is a list or an object");
            Ok(())
        }
        Kind::Text => draft.set_text(column, value, rows),
        Kind::Count if let Some(integer) = parse_integer(value) => {
            draft.set_integer(column, integer, rows)
        }
        _ if let Some(number) = parse_real(value) => draft.set_number(column, number, rows),
        _ => draft.set_text(column, value, rows),
    }
}
