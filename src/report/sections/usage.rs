//! Who used the machine, and what was held to no purpose.

use std::collections::BTreeMap;

use crate::job::Column;
use crate::report::chart::{Cell, Figure, Ink, Table};
use crate::report::machine::Machine;
use crate::report::page::Section;
use crate::report::rows::{self, Row};
use crate::report::{Result, words};

/// The groups that are named in a table.
const TOP: usize = 10;

/// A name, and its rows of the footprint.
type Group<'a> = (Option<&'a str>, Vec<&'a Row>);

pub(in crate::report) fn top(machine: &Machine) -> Result<Section> {
    let mut section = Section::new("Top users and accounts");
    let (footprint, first) = (machine.footprint()?, machine.first());
    let (measure, heading) = match rows::total(&footprint, "core_hours") > 0.0 {
        true => ("core_hours", "Core-hours"),
        false => ("jobs", "Jobs"),
    };
    let (whole, unit) = (rows::total(&footprint, measure), heading.to_lowercase());
    let share = |part| words::or_unknown(rows::share(part, whole), words::percent);
    for (column, noun) in [(Column::UserName, "user"), (Column::Account, "account")] {
        let groups = ranked(&footprint, column.name(), measure);
        let named = groups.iter().filter(|(name, _)| name.is_some()).count();
        if named == 0 {
            continue;
        }
        let (top, rest) = groups.split_at(if groups.len() > TOP + 1 { TOP } else { groups.len() });
        let mut table = Table::new([&words::capital(noun), heading, "Share", "Jobs"]);
        let mut line = |name: String, rows: &[&Row], ink: Option<Ink>| {
            let sum = |column| rows::total(rows.iter().copied(), column);
            let (amount, jobs) = (words::number(sum(measure)), words::number(sum("jobs")));
            let gpus = Some(sum("gpu_hours")).filter(|&hours| hours > 0.0);
            let gpus = gpus.map(|hours| format!("\n{} GPU-hours", words::large(hours)));
            let tip = format!("{name}\n{amount} {unit}{}", gpus.unwrap_or_default());
            let amount = match ink {
                Some(ink) => Cell::bar(amount, sum(measure), ink, tip),
                None => amount.into(),
            };
            table.row(name, vec![amount, share(sum(measure)).into(), jobs.into()]);
        };
        top.iter().for_each(|(name, rows)| line(name_or_none(*name), rows, Some(first.ink)));
        if !rest.is_empty() {
            let rows: Vec<_> = rest.iter().flat_map(|(_, rows)| rows).copied().collect();
            line(format!("{} others", words::number(rest.len() as f64)), &rows, None);
        }
        let sum = |groups: &[Group]| {
            rows::total(groups.iter().flat_map(|(_, rows)| rows).copied(), measure)
        };
        let all = words::count(named as f64, noun);
        section.lead.extend(match top {
            _ if !rest.is_empty() => {
                Some(format!("The top {TOP} of {all} had {} of the {unit}.", share(sum(top))))
            }
            [(Some(name), _), _, ..] => Some(format!(
                "Of {all}, {} had the most {unit}: {}.",
                words::name(name),
                share(sum(&top[..1]))
            )),
            _ => None,
        });
        section.figures.push(Figure::new(words::capital(noun) + "s", table).narrow());
    }
    Ok(section)
}

pub(in crate::report) fn waste(machine: &Machine) -> Result<Section> {
    let mut section = Section::new("Waste");
    let (footprint, first) = (machine.footprint()?, machine.first());
    let all = |column| rows::total(&footprint, column);
    let percent = |part, whole| words::or_unknown(rows::share(part, whole), words::percent);

    if all("failed_core_hours") > 0.0 {
        section.lead.push(format!(
            "{} of the jobs did not complete, and they held {} of the core-hours.",
            percent(all("failed_jobs"), all("jobs")),
            percent(all("failed_core_hours"), all("core_hours")),
        ));
        let mut table = Table::new(["Ending", "Core-hours", "Share", "Jobs"]);
        for (state, rows) in ranked(&footprint, "state", "failed_core_hours").into_iter().take(TOP)
        {
            let sum = |column| rows::total(rows.iter().copied(), column);
            let (name, hours) = (name_or_none(state).replace('_', " "), sum("failed_core_hours"));
            let share = percent(hours, all("core_hours"));
            let tip = format!("{name}\n{share} of all core-hours");
            let bar = Cell::bar(words::number(hours), hours, first.ink, tip);
            if hours > 0.0 {
                table.row(name, vec![bar, share.into(), words::number(sum("failed_jobs")).into()]);
            }
        }
        let caption = "Not all of this is lost: a job that timed out may have saved its work.";
        section
            .figures
            .push(Figure::new("Jobs that did not complete", table).caption(caption).narrow());
    }

    let resources = [
        ("core", "core-hours", "Cores", "A core is unused while its job takes no CPU time on it."),
        ("mem_gib", "GiB-hours", "Memory", "Memory is unused above its job's peak."),
    ];
    let mut shares = Vec::new();
    for (resource, unit, title, caption) in resources {
        let [unused, measured] =
            ["unused", "measured"].map(|what| format!("{what}_{resource}_hours"));
        let all = |column: &str| rows::total(&footprint, column);
        if all(&unused) <= 0.0 {
            continue;
        }
        let share = percent(all(&unused), all(&measured));
        shares.push(format!("{share} of the {}", title.to_lowercase()));
        let mut table = Table::new(["User", &format!("Unused {unit}"), "Of what they held"]);
        for (user, rows) in ranked(&footprint, "user_name", &unused).into_iter().take(TOP) {
            let [unused, held] =
                [&unused, &measured].map(|sum| rows::total(rows.iter().copied(), sum));
            let (name, amount) = (name_or_none(user), words::number(unused));
            let tip = format!("{name}\n{amount} of {} {unit}", words::number(held));
            if unused > 0.0 {
                let bar = Cell::bar(amount, unused, first.ink, tip);
                table.row(name, vec![bar, percent(unused, held).into()]);
            }
        }
        let figure = Figure::new(format!("{title} held but not used"), table);
        section.figures.push(figure.caption(caption).narrow());
    }
    if !shares.is_empty() {
        let shares = words::list(&shares);
        section
            .lead
            .push(format!("Jobs whose use was measured left {shares} that they held unused."));
    }
    Ok(section)
}

/// The rows of each value in the column `by`, those with the most of `measure` first.
fn ranked<'a>(footprint: &'a [Row], by: &str, measure: &str) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    footprint.iter().for_each(|row| groups.entry(row.text(by)).or_default().push(row));
    let sum = |group: Group<'a>| (rows::total(group.1.iter().copied(), measure), group);
    let mut groups: Vec<_> = groups.into_iter().map(sum).collect();
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    groups.into_iter().map(|(_, group)| group).collect()
}

fn name_or_none(name: Option<&str>) -> String {
    name.map_or("not named".to_owned(), words::name)
}
