//! Groups where there are rooms but no coordinates.

use std::collections::HashMap;

use super::{
    Group,
    groups::{Groups, Kind},
    walks::logging_order,
};
use crate::survey::{Label, Survey};

const BLOCKS_PER_ROOM: usize = 10;
/// A longer gap between two scans of a room is time spent elsewhere.
const MAX_GAP_IN_VISIT_S: f64 = 600.0;
/// A scan with this share of its readings equal to those of the one before is that scan, cached.
const MIN_EQUAL_SHARE: f64 = 0.75;

/// Whole visits if most rooms had several, and otherwise blocks of consecutive scans.
pub fn groups(survey: &Survey, rooms: Vec<Group>, follows_visits: bool) -> Groups {
    let is_same_visit = |a: &Label, b: &Label| {
        let gap_s = a.seconds.zip(b.seconds).map_or(0.0, |(a, b)| (a - b).abs());
        a.origin.file == b.origin.file && a.trace == b.trace && gap_s <= MAX_GAP_IN_VISIT_S
    };
    let visits = |rows: &Group| -> Vec<Group> {
        let mut rows = rows.clone();
        rows.sort_by(|&a, &b| logging_order(&survey.labels[a], &survey.labels[b]));
        rows.chunk_by(|&a, &b| is_same_visit(&survey.labels[a], &survey.labels[b]))
            .map(<[usize]>::to_vec)
            .collect()
    };
    let revisited = rooms.iter().filter(|rows| visits(rows).len() > 1).count();
    let kind =
        if follows_visits && 2 * revisited > rooms.len() { Kind::Visits } else { Kind::Blocks };

    let fingerprints = survey.fingerprints();
    let groups_in = |rows: &Group| match kind {
        Kind::Visits => with_repeats_together(visits(rows), &fingerprints),
        _ => blocks(with_repeats_together(cached_runs(survey, rows), &fingerprints)),
    };
    Groups { kind, strata: rooms.iter().map(groups_in).collect(), irreplaceable: Vec::new() }
}

/// Each scan with the cached copies that follow it.
fn cached_runs(survey: &Survey, rows: &[usize]) -> Vec<Group> {
    let is_copy = |&a: &usize, &b: &usize| {
        !survey.is_images()
            && survey.scans.get(a).share_equal_to(survey.scans.get(b)) >= MIN_EQUAL_SHARE
    };
    rows.chunk_by(is_copy).map(<[usize]>::to_vec).collect()
}

fn blocks(runs: Vec<Group>) -> Vec<Group> {
    runs.chunks(runs.len().div_ceil(BLOCKS_PER_ROOM)).map(<[Group]>::concat).collect()
}

/// Moves each repeat of a scan into the group that has it first.
fn with_repeats_together(groups: Vec<Group>, fingerprints: &[Option<u64>]) -> Vec<Group> {
    let mut first_group = HashMap::new();
    let mut regrouped = vec![Group::new(); groups.len()];
    for (index, rows) in groups.into_iter().enumerate() {
        for row in rows {
            regrouped[*first_group.entry(fingerprints[row]).or_insert(index)].push(row);
        }
    }
    regrouped.retain(|rows| !rows.is_empty());
    regrouped
}
