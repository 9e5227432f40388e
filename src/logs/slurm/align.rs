//! Putting the fields of a row back in their columns when values hold the delimiter.
//!
//! sacct escapes nothing, so `a|b` in a job's name makes one field too many. Columns of known shape
//! (times, numbers, states) show which value the surplus belongs to.

use super::fields::Shape;
use crate::logs::split::{parts, spanning, split_once};

/// The most delimiters inside the values of one row.
const MAX_SURPLUS: usize = 10_000;

/// Joins `pieces` of `record` into one cell for each shape, if that can be done.
///
/// Where several columns could hold the surplus, their cells are left empty and their places are
/// returned.
pub(super) fn align<'a>(
    record: &'a str,
    pieces: &mut Vec<&'a str>,
    shapes: &[Shape],
    comma: bool,
) -> Option<Vec<usize>> {
    let surplus =
        pieces.len().checked_sub(shapes.len()).filter(|&surplus| surplus <= MAX_SURPLUS)?;
    // Only a job that has not started can be in several partitions.
    let queued = comma && pieces.iter().any(|piece| matches!(*piece, "PENDING" | "None assigned"));
    let width = surplus + 1;
    let spans = |column: usize, extra: usize| {
        let (shape, at) = (shapes[column], column + extra);
        extra < surplus
            && (queued || shape != Shape::Partitions)
            && shape.spans(pieces[at], pieces[at + 1], comma)
    };
    // Whether the rest of the row fits if a column's value begins with, or has reached, the piece
    // that is `extra` past the column's own place.
    let mut begins = vec![false; (shapes.len() + 1) * width];
    let mut reached = begins.clone();
    begins[shapes.len() * width + surplus] = true;
    for (column, shape) in shapes.iter().enumerate().rev() {
        for extra in (0..width).rev() {
            let at = column * width + extra;
            reached[at] =
                begins[at + width] || (extra < surplus && reached[at + 1] && spans(column, extra));
            begins[at] = reached[at] && shape.fits(pieces[column + extra]);
        }
    }
    if !begins[0] {
        return None;
    }
    let choose = |greedy: bool| -> Vec<&'a str> {
        let mut extra = 0;
        let cell = |column: usize| {
            let first = pieces[column + extra];
            loop {
                let (at, value) =
                    (column * width + extra, spanning(record, first, pieces[column + extra]));
                let may_go_on = spans(column, extra) && reached[at + 1];
                if !may_go_on
                    || (begins[at + width]
                        && !wants(shapes[column], value, pieces[column + extra + 1], greedy))
                {
                    return value;
                }
                extra += 1;
            }
        };
        (0..shapes.len()).map(cell).collect()
    };
    let (early, late) = (choose(true), choose(false));
    let doubtful: Vec<_> =
        (0..shapes.len()).filter(|&column| early[column] != late[column]).collect();
    *pieces = early;
    doubtful.iter().for_each(|&column| pieces[column] = "");
    Some(doubtful)
}

/// Whether `value` should take in the `next` piece, when the row would fit either way.
fn wants(shape: Shape, value: &str, next: &str, greedy: bool) -> bool {
    let key = |entry| split_once(entry, b'=').map(|(key, _)| key);
    match shape {
        Shape::Id => value.contains('['),
        // The request ends, and the allocation begins, where a key comes round again.
        Shape::Tres => {
            !next.starts_with("billing=")
                && parts(value, b',').take(64).all(|entry| key(entry) != key(next))
        }
        Shape::Hosts | Shape::Flags => true,
        _ => greedy,
    }
}
