//! Recognising a sacct dump, and finding which column is which.

use std::cmp::Reverse;
use std::ops::Range;

use super::fields::{Field, Shape, column, is_date};
use super::sacct::Sacct;
use crate::logs::detect::{Claim, Found, Head, Header};
use crate::logs::limits::TITLE_LINES;
use crate::logs::split::{self, normalize, trim};
use crate::logs::{Format, LogError, table};

/// The fields that XDMoD asks for, and then prints no header. Older versions lack the QOS, and
/// ask for `ReqGRES` before or instead of one list of TRES.
const XDMOD: &str = "JobID,JobIDRaw,Cluster,Partition,QOS,Account,Group,GID,User,UID,Submit,Eligible,\
    Start,End,Elapsed,ExitCode,State,NNodes,NCPUS,ReqCPUS,ReqMem,ReqTRES,AllocTRES,Timelimit,NodeList,JobName";

/// The same for the HPC Cost Simulator, whose older versions stop before the partition.
pub(crate) const HCS: &str = "State,JobID,ReqCPUS,ReqMem,ReqNodes,Constraints,Submit,Eligible,Start,Elapsed,\
    Suspended,End,ExitCode,DerivedExitCode,AllocNodes,NCPUS,MaxDiskRead,MaxDiskWrite,MaxPages,MaxRSS,\
    MaxVMSize,CPUTime,UserCPU,SystemCPU,TotalCPU,Partition";

/// How a row is cut into fields.
pub(super) enum Separation {
    Delimiter(String),
    /// The bytes of each column, as the dashes under the header show them.
    Widths(Vec<Range<usize>>),
}

/// The columns of a dump.
pub(super) struct Layout {
    pub separation: Separation,
    pub names: Vec<String>,
    pub shapes: Vec<Shape>,
    /// The column of each [`Field`], or `usize::MAX`.
    places: [usize; Field::ALL.len()],
    /// The column that tells a job from a step.
    pub id: Field,
    /// Whether each row ends with the delimiter, as under `sacct -p`.
    pub trailing: bool,
    /// Whether a row may stop before the last column, which is HCS's partition after a CPU time.
    pub may_end_early: bool,
}

impl Layout {
    fn new(names: &[String], separation: Separation) -> Self {
        let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        let (mut places, mut shapes) = ([usize::MAX; Field::ALL.len()], Vec::new());
        for (index, name) in names[..named].iter().enumerate() {
            let cut = matches!(&separation, Separation::Widths(widths) if widths[index].len() == name.len());
            let (field, shape) = column(name, cut);
            if let Some(field) = field {
                places[field as usize] = places[field as usize].min(index);
            }
            shapes.push(shape);
        }
        let id = if places[Field::JobID as usize] < named { Field::JobID } else { Field::JobIDRaw };
        Self {
            separation,
            names: names[..named].to_vec(),
            shapes,
            places,
            id,
            trailing: named < names.len(),
            may_end_early: false,
        }
    }

    #[inline(always)]
    pub(super) fn place(&self, field: Field) -> usize {
        self.places[field as usize]
    }

    #[inline(always)]
    pub(super) fn has(&self, field: Field) -> bool {
        self.place(field) != usize::MAX
    }

    fn found(self) -> Result<Found, LogError> {
        let elapsed = self.has(Field::Elapsed) || self.has(Field::ElapsedRaw);
        let lacking = match (self.has(Field::Start), self.has(Field::End), elapsed) {
            (true, true, _) | (true, _, true) | (_, true, true) => {
                return Ok(Found::new(Format::Sacct, Sacct::new(self)));
            }
            (true, false, _) => "the end time",
            (false, true, _) => "the start time",
            (false, false, _) => "the start and end times",
        };
        Err(LogError::NoTimes { format: Format::Sacct, lacking })
    }
}

/// Whether these are sacct's names. Other tables share many, but their ids do not mark steps.
fn is_sacct(names: &[String], head: &Head<'_>) -> bool {
    let is_id = |name: &String| {
        ["jobid", "jobidraw"].contains(&name.replace(' ', "").to_lowercase().as_str())
    };
    let is_read = |name: &&String| column(name, false).0.is_some();
    let foreign = |name: &String| !is_read(&name) && table::knows_column(name);
    let forced = head.options.format == Some(Format::Sacct);
    let read = names.iter().filter(is_read).count();
    let squeue =
        names.iter().any(|name| matches!(normalize(name).as_str(), "st" | "nodelistreason"));
    names.iter().any(is_id)
        && read >= 2
        && (forced
            || head.options.format.is_none()
                && head.options.map.is_none()
                && !squeue
                && !names.iter().any(foreign))
}

pub(in crate::logs) fn claim_header(head: &Head<'_>, header: &Header<'_>) -> Claim {
    if !is_sacct(&header.names, head) {
        return Ok(None);
    }
    let mut layout = Layout::new(&header.names, Separation::Delimiter(header.delimiter.clone()));
    if header.line.is_none() {
        let count = |line: &str| line.split(&header.delimiter).count();
        let named = layout.names.len();
        let fewest =
            head.sample().map(count).filter(|&fields| 2 * fields > named).min().unwrap_or(named);
        layout.trailing =
            head.mostly(|line| count(line) == named + 1 && line.ends_with(&header.delimiter));
        if !layout.trailing && !head.sample().any(|line| count(line) == named) {
            let found =
                head.sample().map(count).next().filter(|_| fewest == named).unwrap_or(fewest);
            return Err(LogError::layout(format!(
                "--fields names {named} columns, but the rows have {found}"
            )));
        }
    }
    layout.found().map(Some)
}

pub(in crate::logs) fn claim_fixed_width(head: &Head<'_>) -> Claim {
    let lines = || split::lines(head.text).filter(|line| !trim(line).is_empty());
    let is_rule =
        |line: &str| line.contains("- -") && line.bytes().all(|byte| byte == b'-' || byte == b' ');
    let Some((header, rule)) =
        lines().zip(lines().skip(1)).take(TITLE_LINES).find(|(_, rule)| is_rule(rule))
    else {
        return Ok(None);
    };
    let widths: Vec<_> =
        rule.split_ascii_whitespace().map(|dashes| split::range_in(rule, dashes)).collect();
    let name = |width: &Range<usize>| {
        trim(header.get(width.start..width.end.min(header.len())).unwrap_or_default()).to_owned()
    };
    let names: Vec<_> = widths.iter().map(name).collect();
    if !is_sacct(&names, head) {
        return Ok(None);
    }
    Ok(Some(Layout::new(&names, Separation::Widths(widths)).found()?.below(head, header, rule)))
}

pub(in crate::logs) fn claim_headerless(head: &Head<'_>) -> Claim {
    if !head.allows(Format::Sacct) {
        return Ok(None);
    }
    let delimiter = head.options.delimiter.as_ref().map_or("|", |given| &given.0);
    let without_qos = XDMOD.replace("QOS,", "");
    let with_gres = without_qos.replace("ReqTRES", "ReqGRES,ReqTRES");
    let oldest = with_gres.replace("AllocTRES,", "");
    let known = [XDMOD, &oldest, &with_gres, &without_qos, HCS, HCS.trim_end_matches(",Partition")];
    let candidates = known.into_iter().filter_map(|names| {
        let names: Vec<_> = names.split(',').map(str::to_owned).collect();
        let layout = Layout::new(&names, Separation::Delimiter(delimiter.to_owned()));
        let fits = |line: &str| {
            let cells = || line.split(delimiter).map(trim);
            cells().count() >= names.len()
                && layout.shapes.iter().zip(cells()).all(|(shape, cell)| shape.fits(cell))
        };
        let exact = |line: &&str| fits(line) && line.split(delimiter).count() == names.len();
        head.mostly(fits).then(|| head.sample().filter(exact).count()).map(|exact| (exact, layout))
    });
    // A surplus field may be part of a job's name, so the layout that needs the fewest wins.
    if let Some((_, mut layout)) = candidates.min_by_key(|&(exact, _)| Reverse(exact)) {
        // A dump that grew over several versions of HCS has rows of both its layouts.
        if HCS.starts_with(&layout.names.join(",")) {
            let names: Vec<_> = HCS.split(',').map(str::to_owned).collect();
            layout = Layout { may_end_early: true, ..Layout::new(&names, layout.separation) };
        }
        return layout.found().map(Some);
    }
    let like_sacct = |line: &str| {
        let cells = || line.split(delimiter);
        cells().any(is_date) && cells().any(|cell| Shape::Id.fits(cell)) && cells().count() >= 4
    };
    let state = ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "RUNNING", "PENDING"]
        .iter()
        .any(|state| head.text.contains(state));
    let headed = head.sample().next().is_some_and(|line| {
        line.contains(delimiter) && !line.contains(|c: char| c.is_ascii_digit())
    });
    if !headed && (head.options.format.is_some() || (state && head.mostly(like_sacct))) {
        return Err(LogError::layout(
            "this sacct dump has no header; give the list that followed sacct's -o with --fields",
        ));
    }
    Ok(None)
}
