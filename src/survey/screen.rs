//! Readings that would distort or slow a whole model, and teach it nothing.
//!
//! Only training scans are screened. A model ignores the like in the scans that it locates.

use std::collections::HashSet;

use super::{Scan, Survey, split};
use crate::statistics::{median, quantile};

/// A level this far below the weakest twentieth of the readings is no part of their tail. Public
/// surveys' weakest levels lie 4 to 11 dB below it.
const MAX_DB_BELOW_FAINT: f64 = 12.0;
const FAINT_SHARE: f64 = 0.05;
/// With fewer readings than this, the tail cannot be told.
const MIN_READINGS: usize = 200;

/// An access point is rare if the usual one is heard this many times as widely.
const RARITY: f64 = 20.0;
/// A passing phone is heard in no more scans than this, or else at one position only.
const MAX_SCANS_OF_PASSER_BY: usize = 3;

/// A scan is overlong beyond this many times the length that 99 in 100 stay within.
const MAX_LENGTH_RATIO: f64 = 1.5;
/// Batches of scans this short are quick in any case.
const ANY_SCAN_LENGTH: usize = 64;

/// Removes such readings, and says what it removed: descriptions and counts.
///
/// `keeps_every_access_point` is for recipes that fix their inputs to the file's columns.
pub fn screen(survey: &mut Survey, keeps_every_access_point: bool) -> Vec<(usize, String)> {
    if survey.is_images() {
        return Vec::new();
    }
    let mut removed = Vec::new();
    if !keeps_every_access_point {
        removed.push(remove_passers_by(survey));
    }
    removed.push(remove_stray_weak_levels(survey));
    removed.push(shorten_overlong_scans(survey));
    removed.retain(|&(count, _)| count > 0);
    removed
}

/// The weakest level sets the zero of the network's input, so one stray would shift all the others.
fn remove_stray_weak_levels(survey: &mut Survey) -> (usize, String) {
    let levels = survey.scans.flat().levels;
    let faint = quantile(levels.iter().map(|&level| level.into()), FAINT_SHARE);
    let limit = faint
        .filter(|_| levels.len() >= MIN_READINGS)
        .map_or(f64::MIN, |faint| faint - MAX_DB_BELOW_FAINT);
    let count = levels.iter().filter(|&&level| f64::from(level) < limit).count();
    if count > 0 {
        survey.scans = survey
            .scans
            .filter_map(|index, level| (f64::from(level) >= limit).then_some((index, level)));
    }
    (count, format!("levels far weaker than the rest (under {limit:.0} dBm), taken as not heard"))
}

/// Each would be an input of its own, by which a network can recognise a training scan by rote.
fn remove_passers_by(survey: &mut Survey) -> (usize, String) {
    let scans_hearing = survey.times_heard();
    let positions_hearing = positions_hearing(survey);
    // Weighted by readings, and leaving out the candidates, which may be most of the readings.
    let usual = |counts: &[usize], least: usize| {
        let of_readings =
            survey.scans.flat().access_points.iter().map(|&index| counts[index as usize]);
        median(of_readings.filter(|&count| count > least).map(|count| count as f64)).unwrap_or(0.0)
    };
    let usual_scans = usual(&scans_hearing, MAX_SCANS_OF_PASSER_BY);
    let usual_positions = usual(&positions_hearing, 1);
    let is_rare = |index: u32| {
        let scans = scans_hearing[index as usize];
        ((1..=MAX_SCANS_OF_PASSER_BY).contains(&scans) && usual_scans >= RARITY * scans as f64)
            || (positions_hearing[index as usize] == 1 && usual_positions >= RARITY)
    };

    // An outbuilding with one surveyed position has nothing else to be known by.
    let mut needed = HashSet::new();
    for scan in survey.scans.iter() {
        if scan.access_points.iter().all(|&index| is_rare(index)) {
            needed.extend(
                scan.access_points
                    .iter()
                    .filter(|&&index| scans_hearing[index as usize] > 1)
                    .copied(),
            );
        }
    }
    let before = survey.access_points.len();
    survey.retain_access_points(|index| !is_rare(index) || needed.contains(&index));
    let what =
        "access points heard only in passing (at one position, or in up to three scans), left out";
    (before - survey.access_points.len(), what.into())
}

/// For each access point, at how many positions it is heard. 0 with no coordinates. Each unlabelled
/// scan may be from a position of its own.
fn positions_hearing(survey: &Survey) -> Vec<usize> {
    let mut counts = vec![0; survey.access_points.len()];
    if survey.label_kinds().coordinates {
        let kinds = survey.label_kinds();
        let unlabelled = survey.rows_where(|row| !kinds.is_complete(&survey.labels[row].spot));
        for rows in
            split::positions(survey).into_iter().chain(unlabelled.into_iter().map(|row| vec![row]))
        {
            let heard: HashSet<&u32> =
                rows.iter().flat_map(|&row| survey.scans.get(row).access_points).collect();
            heard.into_iter().for_each(|&index| counts[index as usize] += 1);
        }
    }
    counts
}

/// Every batch has room for the longest scan, so one overlong scan would slow them all.
fn shorten_overlong_scans(survey: &mut Survey) -> (usize, String) {
    let lengths = || survey.scans.iter().map(Scan::len);
    let long = quantile(lengths().map(|length| length as f64), 0.99).unwrap_or(0.0);
    let limit = ((MAX_LENGTH_RATIO * long) as usize).max(ANY_SCAN_LENGTH);
    let kept =
        lengths().filter(|&length| length <= limit).max().unwrap_or(limit).max(ANY_SCAN_LENGTH);
    let count = lengths().filter(|&length| length > limit).count();
    if count > 0 {
        let strongest = |scan: Scan| {
            let mut readings: Vec<(u32, f32)> = scan.readings().collect();
            readings.sort_by(|a, b| b.1.total_cmp(&a.1));
            readings.truncate(kept);
            readings
        };
        survey.scans = survey.scans.iter().map(strongest).collect();
    }
    (count, format!("scans far longer than the rest, cut to their strongest {kept} readings"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::simulate;

    #[test]
    fn one_overlong_scan_does_not_lengthen_every_batch() {
        let (mut survey, _) = simulate::campus(2);
        let longest = |survey: &Survey| survey.scans.iter().map(Scan::len).max().unwrap();
        let usual = longest(&survey);
        let mut scans: Vec<Vec<(u32, f32)>> =
            survey.scans.iter().map(|scan| scan.readings().collect()).collect();
        scans[7] = (0..survey.access_points.len() as u32)
            .map(|index| (index, -80.0 + (index % 20) as f32))
            .collect();
        survey.scans = scans.into_iter().collect();
        let removed = screen(&mut survey, false);
        assert!(removed.iter().any(|(count, what)| *count == 1 && what.contains("far longer")));
        assert!(longest(&survey) <= usual.max(ANY_SCAN_LENGTH));
    }
}
