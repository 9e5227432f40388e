//! A node as Slurm describes it.

use super::entry::{Entry, amount, is_any};
use super::roster::quoted;
use crate::cluster::{Gpus, Node, NodeState, Result};

/// The node of `entry`, without a name.
pub(super) fn node(entry: &Entry) -> Result<Node> {
    let mut node = Node::new("", cores(entry)?);
    let kept = entry.count(&["MemSpecLimit"])?.unwrap_or(0);
    // Slurm's default of 1 MiB means that nobody has stated the memory.
    if let Some(memory) = entry.count(&["RealMemory"])?.filter(|&memory| memory > 1) {
        if kept >= memory {
            return Err(entry.place.error("MemSpecLimit leaves no RealMemory for jobs"));
        }
        node.mem_mib = Some(f64::from(memory - kept));
    }
    let features = entry.list(&["Feature", "Features", "AvailableFeatures"]);
    node.features = features.map(str::to_owned).collect();
    node.state = state(entry)?.unwrap_or_default();
    let gres = without_brackets(entry.get(&["Gres"]).unwrap_or(""));
    for item in gres.split(',').filter(|item| !item.is_empty()) {
        add_gres(&mut node, item).ok_or_else(|| {
            entry.place.error(format!("Gres has {}; expected name[:type]:count", quoted(item)))
        })?;
    }
    Ok(node)
}

/// The CPUs that jobs may have. Like the job log, it counts threads wherever Slurm does.
fn cores(entry: &Entry) -> Result<f64> {
    let positive = |keys: &[&str]| {
        let parse = |text: &str| text.parse::<u16>().ok().filter(|&n| n > 0).map(f64::from);
        entry.read(keys, "a whole number from 1 to 65535", parse)
    };
    if let Some(effective) = positive(&["CPUEfctv"])? {
        return Ok(effective);
    }
    let boards = positive(&["Boards"])?.unwrap_or(1.0);
    let per_board = positive(&["SocketsPerBoard"])?.map(|sockets| sockets * boards);
    let sockets = per_board.or(positive(&["Sockets"])?);
    let per_socket = positive(&["CoresPerSocket"])?.unwrap_or(1.0);
    let threads = positive(&["ThreadsPerCore"])?.unwrap_or(1.0);
    let physical = sockets.unwrap_or(boards) * per_socket;
    let cpus = positive(&["CPUs", "Procs", "CPUTot"])?.unwrap_or(physical * threads);
    let per_core = if sockets.is_some() && cpus == physical { 1.0 } else { threads };
    let kept = match entry.read(&["CpuSpecList"], "CPU numbers, such as 0,2-3", count_ids)? {
        Some(listed) => listed,
        None => f64::from(entry.count(&["CoreSpecCount"])?.unwrap_or(0)) * per_core,
    };
    if kept >= cpus {
        return Err(entry.place.error("CoreSpecCount or CpuSpecList leaves no CPU for jobs"));
    }
    Ok(cpus - kept)
}

fn count_ids(list: &str) -> Option<f64> {
    let count = |range: &str| {
        let (low, high) = range.split_once('-').unwrap_or((range, range));
        Some(f64::from(high.parse::<u16>().ok()?.checked_sub(low.parse().ok()?)?) + 1.0)
    };
    list.split(',').map(count).sum()
}

/// `gpu:4(S:0,1)` without the sockets that its GPUs are near.
fn without_brackets(list: &str) -> String {
    let mut pieces = list.split('(');
    let first = pieces.next().unwrap_or("");
    pieces.fold(first.to_owned(), |kept, piece| kept + piece.split_once(')').map_or("", |p| p.1))
}

fn add_gres(node: &mut Node, item: &str) -> Option<()> {
    let terms: Vec<&str> = item.split(':').collect();
    if terms.contains(&"no_consume") {
        return Some(());
    }
    let (name, model, count) = match terms[..] {
        [name] => (name, None, 1.0),
        [name, last] => amount(last).map_or((name, Some(last), 1.0), |count| (name, None, count)),
        [name, model, count] => (name, Some(model), amount(count)?),
        _ => return None,
    };
    if name.is_empty() || model.is_some_and(|model| model.is_empty() || model.starts_with('-')) {
        return None;
    }
    if !name.eq_ignore_ascii_case("gpu") {
        // A job's record counts what it held under the name alone, and again under name and type.
        let names = [Some(name.to_owned()), model.map(|model| format!("{name}:{model}"))];
        for name in names.into_iter().flatten() {
            *node.resources.entry(name).or_default() += count;
        }
    } else if let Some(same) = node.gpus.iter_mut().find(|gpus| gpus.model.as_deref() == model) {
        same.count += count;
    } else if count > 0.0 {
        node.gpus.push(Gpus::new(model.map(str::to_owned), count));
    }
    Some(())
}

/// A state and its flags, such as `MIXED+DRAIN`. A node that is powered down to save energy is up.
pub(super) fn state(entry: &Entry) -> Result<Option<NodeState>> {
    entry.read(&["State"], "a state such as UNKNOWN, IDLE, DRAIN, DOWN or FUTURE", |text| {
        let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphabetic() && c != '_').collect();
        let has =
            |names: &str| words.iter().any(|word| names.split(' ').any(|n| is_any(word, &[n])));
        if text.contains('*')
            || has("DOWN FUTURE ERROR NOT_RESPONDING NO_RESPOND INVALID_REG INVAL")
        {
            Some(NodeState::Down)
        } else if has("DRAIN DRAINED DRAINING FAIL FAILING") {
            Some(NodeState::Drain)
        } else if has("ALLOCATED ALLOC MIXED COMPLETING RESERVED MAINT MAINTENANCE PLANNED REBOOT")
        {
            Some(NodeState::Busy)
        } else {
            has("IDLE UNKNOWN CLOUD EXTERNAL").then_some(NodeState::Idle)
        }
    })
}
