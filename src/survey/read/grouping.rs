//! Which readings of a long table make one scan, where only their times say so.
//!
//! A scan hears an access point once. So times are too coarse if access points repeat under one of
//! them, and too fine if neighbouring times can be joined with no access point repeating.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::timeline::Timeline;
use crate::survey::{Label, Name};

pub const GIVE_IDS: &str =
    "give each scan its own id, in a column called scan or named by --column NAME=scan";
/// The gaps between scans must be this many times those within one.
const CLEAR_GAP_RATIO: f64 = 2.0;
/// A sweep of all channels takes no longer than this.
pub const LONGEST_SCAN_S: f64 = 8.0;

/// The rows that share one id, or one time, device and place.
pub struct Group {
    pub label: Label,
    /// Of its first row.
    pub line: u64,
    pub rows: Vec<Entry>,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub access_point: u32,
    /// None if it was not heard.
    pub level: Option<f32>,
    pub seen_s: Option<f64>,
}

impl Group {
    fn access_points(&self) -> HashSet<u32> {
        self.rows.iter().map(|row| row.access_point).collect()
    }

    /// Groups with different ones are never one scan.
    fn logger(&self) -> [&Option<Name>; 2] {
        [&self.label.device, &self.label.trace]
    }
}

/// Refuses a time under which several scans fall.
pub fn check_times_tell_scans_apart(groups: &[Group]) -> Result<()> {
    for group in groups {
        // A row that is there twice over is one reading.
        let readings: HashSet<(u32, u32)> = group
            .rows
            .iter()
            .filter_map(|row| Some((row.access_point, row.level?.to_bits())))
            .collect();
        let heard: HashSet<u32> = readings.iter().map(|&(access_point, _)| access_point).collect();
        let repeats = readings.len() - heard.len();
        ensure!(
            repeats < 2 || 4 * repeats < readings.len(),
            "line {}: the times are too coarse to tell scans apart: {} access points have {} \
             readings at this one, so it holds several scans; {GIVE_IDS}",
            group.line,
            heard.len(),
            readings.len()
        );
    }
    Ok(())
}

/// Joins groups that are moments apart, as when a logger stamps each reading as it writes it.
/// The scans come back in the order of their first rows.
pub fn join_close_times(groups: Vec<Group>, timeline: &Timeline) -> Result<Vec<Group>> {
    let times: Option<Vec<f64>> =
        groups.iter().map(|group| timeline.seconds_of(&group.label)).collect();
    let Some(times) = times else { return Ok(groups) };
    let mut timed: Vec<(f64, Group)> = times.into_iter().zip(groups).collect();
    timed.sort_by(|a, b| a.1.logger().cmp(&b.1.logger()).then(a.0.total_cmp(&b.0)));
    let longest_gap = longest_gap_within_a_scan(&timed);

    // Each with the time of its first row.
    let mut scans: Vec<(f64, Group)> = Vec::new();
    let mut previous_time = f64::NEG_INFINITY;
    for (time, group) in timed {
        let is_close = longest_gap.is_some_and(|gap| time - previous_time <= gap);
        previous_time = time;
        match scans.last_mut() {
            Some((_, scan))
                if is_close
                    && scan.logger() == group.logger()
                    && scan.label.spot == group.label.spot =>
            {
                scan.line = scan.line.min(group.line);
                scan.rows.extend(group.rows);
            }
            _ => scans.push((time, group)),
        }
    }
    check_scans_are_whole(&scans)?;
    scans.sort_by_key(|(_, scan)| scan.line);
    Ok(scans.into_iter().map(|(_, scan)| scan).collect())
}

/// Two scans moments apart at one place hear some of the same access points. Where many such pairs
/// share none, they are pieces of scans that ran on past a tick of the clock.
fn check_scans_are_whole(timed: &[(f64, Group)]) -> Result<()> {
    const MIN_READINGS_TO_JUDGE: usize = 10;
    let mut judged = 0;
    let mut lines_of_pieces = Vec::new();
    for [(earlier_time, earlier), (later_time, later)] in timed.array_windows() {
        let is_same_place =
            earlier.logger() == later.logger() && earlier.label.spot == later.label.spot;
        if is_same_place
            && later_time - earlier_time <= LONGEST_SCAN_S
            && earlier.rows.len() + later.rows.len() >= MIN_READINGS_TO_JUDGE
        {
            judged += 1;
            if earlier.access_points().is_disjoint(&later.access_points()) {
                lines_of_pieces.push(later.line);
            }
        }
    }
    ensure!(
        lines_of_pieces.len() < 3 || 10 * lines_of_pieces.len() < judged,
        "line {}: this seems to go on with the scan before it, as do {} more, but the times do not show where scans end; {GIVE_IDS}",
        lines_of_pieces[0],
        lines_of_pieces.len() - 1
    );
    Ok(())
}

/// The longest gap that can be bridged with no access point repeating, if the next is clearly
/// longer. `timed` is in order of device and time.
fn longest_gap_within_a_scan(timed: &[(f64, Group)]) -> Option<f64> {
    let same_device = |a: &(f64, Group), b: &(f64, Group)| a.1.logger() == b.1.logger();
    let mut gaps: Vec<f64> = timed
        .array_windows()
        .filter(|[earlier, later]| same_device(earlier, later))
        .map(|[earlier, later]| later.0 - earlier.0)
        .collect();
    gaps.sort_by(f64::total_cmp);
    gaps.dedup();

    let could_be_one_scan = |run: &[(f64, Group)]| {
        let mut seen = HashSet::new();
        run.iter().all(|(_, group)| {
            group.access_points().into_iter().all(|access_point| seen.insert(access_point))
        })
    };
    let can_bridge = |&gap: &f64| {
        timed.chunk_by(|a, b| same_device(a, b) && b.0 - a.0 <= gap).all(could_be_one_scan)
    };
    let bridged = gaps.partition_point(can_bridge);
    let longest = gaps[bridged.checked_sub(1)?];
    match gaps.get(bridged) {
        Some(&next) => (next >= CLEAR_GAP_RATIO * longest).then_some(longest),
        // Nothing ever repeats, as in a file of one scan.
        None => (timed[timed.len() - 1].0 - timed[0].0 <= LONGEST_SCAN_S).then_some(longest),
    }
}
