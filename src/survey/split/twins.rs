//! Walks that are really one: two phones carried together, or a log that was saved twice.

use std::collections::HashMap;

use super::{Group, Ruler};
use crate::survey::{Label, Survey, read::has_date};

const MAX_GAP_S: f64 = 3.0;
const MAX_STEP_M: f64 = 2.0;
/// A walk that starts where another ended meets it once or twice.
const MIN_MEETINGS: usize = 3;

/// Joins two groups where they meet at half of the smaller one's scans.
pub fn joined(survey: &Survey, ruler: Ruler, groups: Vec<Group>) -> Vec<Group> {
    let mut scans: Vec<(usize, usize)> = groups
        .iter()
        .enumerate()
        .flat_map(|(group, rows)| rows.iter().map(move |&row| (row, group)))
        .collect();
    let date_s =
        |row: usize| survey.labels[row].seconds.filter(|&seconds| has_date(seconds)).unwrap_or(0.0);
    scans.sort_by(|a, b| date_s(a.0).total_cmp(&date_s(b.0)).then(a.0.cmp(&b.0)));

    let mut meetings = HashMap::<[usize; 2], usize>::new();
    for &[(row, group), (next_row, next_group)] in scans.array_windows() {
        let [label, next] = [row, next_row].map(|row| &survey.labels[row]);
        if group != next_group
            && are_simultaneous(label, next)
            && ruler.step_m(survey, row, next_row) <= MAX_STEP_M
        {
            *meetings.entry([group.min(next_group), group.max(next_group)]).or_default() += 1;
        }
    }

    // Each group points at an earlier one that it has joined, or at itself.
    let mut parent: Vec<usize> = (0..groups.len()).collect();
    let root = |parent: &[usize], mut group: usize| {
        while parent[group] != group {
            group = parent[group];
        }
        group
    };
    for (pair, count) in meetings {
        if count >= MIN_MEETINGS && 2 * count >= groups[pair[0]].len().min(groups[pair[1]].len()) {
            let [a, b] = pair.map(|group| root(&parent, group));
            parent[a.max(b)] = a.min(b);
        }
    }
    let mut joined = vec![Group::new(); groups.len()];
    for (group, rows) in groups.into_iter().enumerate() {
        joined[root(&parent, group)].extend(rows);
    }
    joined.retain(|rows| !rows.is_empty());
    joined
}

/// Of two scans that are next to each other by date, or else in their file.
fn are_simultaneous(a: &Label, b: &Label) -> bool {
    let is_same_file = a.origin.file == b.origin.file;
    match a.seconds.zip(b.seconds) {
        Some((first, second)) => {
            (first - second).abs() <= MAX_GAP_S
                && (has_date(first) || (is_same_file && a.trace == b.trace))
        }
        None => is_same_file && a.device != b.device,
    }
}
