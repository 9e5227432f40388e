//! The names of the users and the jobs that a what-if adds to a log, each as a copy of one of its own.

use super::dependency::{ID_MARK, base_id};

/// The name of the `copy`th copy of `user`.
pub(crate) fn copied_user(user: &str, copy: u32) -> String {
    format!("{user}+{copy}")
}

/// The user whose rules apply to `user`: the original if `user` is a copy, and otherwise `user`.
pub(crate) fn original_user(user: &str) -> &str {
    user.rsplit_once('+').filter(|(_, copy)| copy.parse::<u32>().is_ok()).map_or(user, |it| it.0)
}

/// The id of the `copy`th copy of a job: `7~1` of `7`, and `7~1_3` of `7_3`. It keeps its number,
/// and so its place among the jobs that arrive with it.
pub(crate) fn copied_id(id: &str, copy: u32) -> String {
    let (base, rest) = id.split_at(base_id(id).len());
    format!("{base}{ID_MARK}{copy}{rest}")
}

/// A list of dependencies, with each job that it names replaced by its `copy`th copy.
pub(crate) fn copied_dependencies(list: &str, copy: u32) -> String {
    let copied = |item: &str| {
        let separator = &item[item.trim_end_matches([',', '?']).len()..];
        let item = item.split(['(', ',', '?']).next().unwrap_or_default().trim();
        if item.is_empty() || item.eq_ignore_ascii_case("singleton") {
            return format!("{item}{separator}");
        }
        let (kind, jobs) = item.split_once(':').unwrap_or(("afterany", item));
        let jobs = jobs.split(':').filter(|job| !job.is_empty());
        let jobs = String::from_iter(jobs.map(|job| format!(":{}", copied_id(job, copy))));
        format!("{kind}{jobs}{separator}")
    };
    list.split_inclusive([',', '?']).map(copied).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_copies_of_an_array_are_one_array_that_copies_can_depend_on() {
        let ids = ["7", "7_3", "7[4].server"].map(|id| copied_id(id, 2));
        assert_eq!(ids.each_ref().map(|id| base_id(id)), ["7~2"; 3]);
        for (list, copied) in [
            ("afterok:7:8_3,singleton", "afterok:7~2:8~2_3,singleton"),
            ("after:7+5?afterany:9(unfulfilled)", "after:7~2+5?afterany:9~2"),
            ("7,job_8", "afterany:7~2,afterany:job_8~2"),
        ] {
            assert_eq!(copied_dependencies(list, 2), copied);
        }
    }
}
