//! Reads a window's jobs once, in bounded memory: each of them while they are few, and their sums.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::rows::{Stay, rows_of};
use crate::job::{Column, HostList, Micros, SECOND, Window};
use crate::report::rows::{self, Row};
use crate::report::{Result, words};
use crate::study::Subject;

/// The steps of time in a heat map.
pub(super) const COLUMNS: usize = 160;
/// What the jobs may be coloured by, in order of choice.
pub(super) const KINDS: [(&str, &str); 3] =
    [("queue", "queue"), ("account", "account"), ("user_name", "user")];

pub(super) struct Gathered {
    pub window: Range<Micros>,
    /// Whether the log names no nodes, so that the whole machine stands as one.
    pub pooled: bool,
    pub nodes: Vec<Node>,
    pub jobs: u64,
    /// Jobs that are not drawn, because their nodes are not known.
    pub unplaced: u64,
    /// Each job, unless they are too many.
    pub each: Option<(Vec<Stay>, Vec<Label>)>,
}

pub(super) struct Node {
    pub name: String,
    /// Its cores, if a replay's cluster gives them.
    pub cores: Option<f64>,
    /// The most cores that one job had on it.
    pub widest: f32,
    /// How its mean busy cores change from each column to the next, so a job costs four additions.
    changes: [f32; COLUMNS + 2],
}

pub(super) struct Label {
    /// Its value for each of [`KINDS`].
    pub kinds: [Option<String>; 3],
    pub tip: String,
}

impl Node {
    fn new(name: &str, cores: Option<f64>) -> Self {
        Self { name: name.to_owned(), cores, widest: 0.0, changes: [0.0; COLUMNS + 2] }
    }

    /// Its mean busy cores in each column.
    pub(super) fn busy(&self) -> impl Iterator<Item = f64> {
        self.changes[..COLUMNS].iter().scan(0.0, |level, &change| {
            *level += f64::from(change);
            Some(level.max(0.0))
        })
    }

    fn hold(&mut self, columns: [f64; 2], cores: f64) {
        self.widest = self.widest.max(cores as f32);
        for (at, cores) in columns.into_iter().zip([cores, -cores]) {
            self.changes[at as usize] += (cores * (1.0 - at.fract())) as f32;
            self.changes[at as usize + 1] += (cores * at.fract()) as f32;
        }
    }
}

/// The jobs of `cluster`, if the rows name theirs. No more than `most` stays on nodes are kept.
pub(super) fn gather(
    subject: &Subject,
    cluster: Option<&str>,
    window: Range<Micros>,
    most: usize,
) -> Result<Gathered> {
    let bounds = Window { from: Some(window.start), to: Some(window.end) };
    let length = window.end.abs_diff(window.start) as f64;
    let column = |time: Micros| time.abs_diff(window.start) as f64 / length * COLUMNS as f64;
    let (pooled, zone) = (!subject.has(Column::NodeList), subject.zone());
    let mut nodes: Vec<_> = subject
        .nodes()
        .filter(|_| !pooled)
        .map(|(name, cores)| Node::new(name, Some(cores)))
        .collect();
    let mut numbers: foldhash::HashMap<_, u32> =
        nodes.iter().map(|node| node.name.clone()).zip(0..).collect();
    let (mut jobs, mut unplaced, mut kept) = (0, 0, 0);
    let mut each = Some((Vec::new(), Vec::new()));
    for batch in subject.within(bounds)?.stream("schedule")? {
        for row in rows::of(&batch?)? {
            let times = row.time("start_time").zip(row.time("until_time"));
            let own = !row.has_column("cluster") || row.text("cluster") == cluster;
            let Some((start, end)) = times.filter(|_| own) else { continue };
            let hosts: Vec<String> = match row.text("node_list").map(str::parse::<HostList>) {
                Some(Ok(hosts)) => hosts.iter().collect(),
                _ => Vec::from_iter(pooled.then(String::new)),
            };
            if hosts.is_empty() || numbers.len() > HostList::MAX_HOSTS {
                unplaced += 1;
                continue;
            }
            let (time, cores) = (bounds.clip(start, end), row.number("cores"));
            let share = cores.map_or(1.0, |cores| cores / hosts.len() as f64);
            let hold = |host: String| {
                let number = *numbers.entry(host).or_insert_with_key(|host| {
                    nodes.push(Node::new(host, None));
                    nodes.len() as u32 - 1
                });
                nodes[number as usize].hold([time.start, time.end].map(column), share);
                number
            };
            let held: Vec<_> = hosts.into_iter().map(hold).collect();
            (jobs, kept) = (jobs + 1, kept + held.len());
            each = each.filter(|_| kept <= most);
            if let Some((stays, labels)) = &mut each {
                stays.push(Stay { time, rows: rows_of(cores, held.len()), nodes: held });
                labels.push(label(&row, start..end, &zone));
            }
        }
    }
    Ok(Gathered { window, pooled, nodes, jobs, unplaced, each })
}

fn label(row: &Row, time: Range<Micros>, zone: &TimeZone) -> Label {
    let text = |column| row.text(column).map(|text| words::clip(text, 40));
    let index = row.number("array_index").map(|index| format!("[{index}]"));
    let name = text("name").map(|name| format!(": {name}"));
    let [id, index, name] = [text("job_id"), index, name].map(Option::unwrap_or_default);
    let kinds = KINDS.map(|(column, _)| text(column));
    let who = kinds.iter().zip(KINDS).rev();
    let who = who.filter_map(|(value, (_, kind))| Some(format!("{kind} {}", value.as_ref()?)));
    let cores = row.number("cores").map_or("Ran".to_owned(), |cores| words::count(cores, "core"));
    let nodes = text("node_list").map(|nodes| format!(" on {nodes}")).unwrap_or_default();
    let seconds = |from: Micros, to: Micros| to.abs_diff(from) as f64 / SECOND as f64;
    let waited = seconds(row.time("arrival_time").unwrap_or(time.start), time.start);
    let lines = [
        format!("Job {id}{index}{name}"),
        words::capital(&Vec::from_iter(who).join(", ")),
        format!("{cores}{nodes} for {}", words::duration(seconds(time.start, time.end))),
        format!(
            "Started {} after {}",
            words::time(time.start, zone, "%-d %b %H:%M"),
            words::duration(waited)
        ),
    ];
    let lines: Vec<_> = lines.into_iter().filter(|line| !line.is_empty()).collect();
    Label { kinds, tip: lines.join("\n") }
}
