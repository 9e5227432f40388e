//! The `dependency` column, which is in the words of Slurm's `--dependency`.

use std::fmt::Display;

use super::{Micros, SECOND};

/// Follows the number in the id of a job's copy or piece, and counts as a part of that number.
pub(crate) const ID_MARK: char = '~';

/// One thing that a job waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dependency<'a> {
    /// The end of a job, however it ended.
    End(AwaitedJob<'a>),
    /// The start of a job, and then a delay.
    Start(AwaitedJob<'a>, Micros),
    /// The end of the task of this array that has the job's own index.
    CorrespondingTask(&'a str),
    /// The end of every earlier job with the same user and name.
    Singleton,
}

/// A job or a whole array, or with an `index` one task of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct AwaitedJob<'a> {
    /// As [`base_id`] gives it.
    pub id: &'a str,
    pub index: Option<i64>,
}

/// What the tasks of an array and the components of a job have in common: `7` of `7_3`, `7+1`,
/// `7.server` and `7[3]`. An id that does not begin with such a number is its own base.
pub(crate) fn base_id(id: &str) -> &str {
    match id.bytes().position(|byte| !byte.is_ascii_digit() && byte != ID_MARK as u8) {
        Some(end @ 1..) if b"_[.+".contains(&id.as_bytes()[end]) => &id[..end],
        _ => id,
    }
}

/// Whether one of the dependencies of `list` is enough.
pub(crate) fn needs_only_one(list: &str) -> bool {
    list.contains('?')
}

/// The dependencies in a list such as `afterok:7:8_3,singleton`. Those of other kinds are left out.
pub(crate) fn parse(list: &str) -> impl Iterator<Item = Dependency<'_>> {
    // squeue adds a state to each, as in `afterok:7(unfulfilled)`.
    let items = list.split([',', '?']).filter_map(|item| item.split('(').next()).map(str::trim);
    items.filter(|item| !item.is_empty()).flat_map(|item| {
        let (kind, jobs) = item.split_once(':').unwrap_or(("afterany", item));
        let is = move |word: &str| kind.eq_ignore_ascii_case(word);
        jobs.split(':').filter(|job| !job.is_empty()).filter_map(move |job| {
            if item.eq_ignore_ascii_case("singleton") {
                Some(Dependency::Singleton)
            } else if is("after") {
                let (job, minutes) = job.split_once('+').unwrap_or((job, "0"));
                let delay = minutes.parse::<u32>().map_or(0, |it| Micros::from(it) * 60 * SECOND);
                Some(Dependency::Start(AwaitedJob::parse(job), delay))
            } else if is("aftercorr") {
                Some(Dependency::CorrespondingTask(base_id(job)))
            } else {
                let ends = ["afterany", "afterok", "afternotok", "afterburstbuffer"];
                ends.into_iter().any(is).then(|| Dependency::End(AwaitedJob::parse(job)))
            }
        })
    })
}

/// The dependency on the end of the job or array `id`, or with an `index` of one of its tasks.
pub(crate) fn after_end(id: impl Display, index: Option<i64>) -> String {
    match index {
        Some(index) => format!("afterany:{id}_{index}"),
        None => format!("afterany:{id}"),
    }
}

/// The dependency of each task on the task of the array `id` that has the same index.
pub(crate) fn after_corresponding_task(id: impl Display) -> String {
    format!("aftercorr:{id}")
}

impl<'a> AwaitedJob<'a> {
    fn parse(text: &'a str) -> Self {
        let id = base_id(text);
        let index = text[id.len()..].strip_prefix(['_', '[']).and_then(|it| it.split(']').next());
        Self { id, index: index.and_then(|index| index.parse().ok()) }
    }
}

#[cfg(test)]
mod tests {
    use super::Dependency::*;
    use super::*;

    #[test]
    fn tasks_and_components_share_the_number_that_their_ids_begin_with() {
        let ids = ["7", "7_3", "7+1", "7.server", "7[3].server", "job_7", "7a_1", "_7", ""];
        assert_eq!(ids.map(base_id), ["7", "7", "7", "7", "7", "job_7", "7a_1", "_7", ""]);
    }

    #[test]
    fn a_list_gives_each_job_that_it_names() {
        let job = |id, index| AwaitedJob { id, index };
        let cases = [
            ("afterok:7:8_3", vec![End(job("7", None)), End(job("8", Some(3)))]),
            (
                "afterany:7_*(unfulfilled),singleton(unfulfilled)",
                vec![End(job("7", None)), Singleton],
            ),
            (
                "after:7+2?AfterNotOK:9[4].pbs",
                vec![Start(job("7", None), 120 * SECOND), End(job("9", Some(4)))],
            ),
            ("aftercorr:7_*", vec![CorrespondingTask("7")]),
            ("7", vec![End(job("7", None))]),
            ("expand:7,,afterok:", vec![]),
        ];
        for (list, expected) in cases {
            assert_eq!(Vec::from_iter(parse(list)), expected, "{list}");
        }
    }
}
