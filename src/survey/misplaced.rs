//! Positions that their own scans contradict, such as 0,0 from a phone with no fix.
//!
//! Being far from the rest is not enough, since a second campus is too. But a second campus hears
//! access points of its own, and a misplaced scan hears those of the place where it was taken.

use std::collections::HashMap;

use anyhow::{Result, ensure};

use super::{Spot, Survey, fading::sightings, split};
use crate::statistics::{distance, median, median_point};

/// A position this many reaches from an access point's centre cannot hear it at its usual level.
const MAX_REACHES: f64 = 8.0;
/// Among a handful of positions, two or three may be close together by chance.
const MAX_REACHES_AMONG_FEW: f64 = 200.0;
/// Loggers write 0,0 or −1,−1 for no position, so less shows those to be wrong.
const MAX_REACHES_AT_PLACEHOLDER: f64 = 2.5;
const MIN_POSITIONS_HEARING: usize = 3;
/// A floor with fewer positions is judged by the whole survey's coverage.
const MIN_POSITIONS_ON_FLOOR: usize = 8;
/// With more than this share of its positions wrong, a survey has no one system of coordinates.
const MAX_MISPLACED_SHARE: f64 = 0.05;
const MISPLACED_IN_ANY_SURVEY: usize = 3;

/// Where one access point is heard. Medians keep a wrong position from moving it.
struct Coverage {
    centre: [f64; 2],
    /// The median distance from the centre.
    reach: f64,
    level_dbm: f64,
}

/// Takes the labels off the scans at contradicted positions, and lists them in the survey.
pub fn set_aside(survey: &mut Survey) -> Result<()> {
    if !survey.label_kinds().coordinates {
        return Ok(());
    }
    let positions = split::positions(survey);
    let spot = |rows: &Vec<usize>| &survey.labels[rows[0]].spot;
    let max_reaches =
        if positions.len() > MIN_POSITIONS_ON_FLOOR { MAX_REACHES } else { MAX_REACHES_AMONG_FEW };
    let overall = coverage(survey, &positions);
    let mut misplaced: Vec<&Vec<usize>> = Vec::new();
    // Floor by floor, since each may have been drawn on a plan of its own.
    for floor in positions.chunk_by(|a, b| spot(a).cmp_storey(spot(b)).is_eq()) {
        let own = (floor.len() >= MIN_POSITIONS_ON_FLOOR).then(|| coverage(survey, floor));
        let areas = own.as_ref().unwrap_or(&overall);
        for rows in floor {
            let is_placeholder =
                [Some([0.0; 2]), Some([-1.0; 2])].contains(&spot(rows).xy) && own.is_some();
            // Scans with no position come from all over, so some of them lie near any placeholder.
            let is_astray =
                |&&row: &&usize| is_contradicted(survey, &[row], areas, MAX_REACHES_AT_PLACEHOLDER);
            if is_contradicted(survey, rows, areas, max_reaches)
                || (is_placeholder && 4 * rows.iter().filter(is_astray).count() > rows.len())
            {
                misplaced.push(rows);
            }
        }
    }

    let mut rows: Vec<usize> = misplaced.iter().copied().flatten().copied().collect();
    rows.sort_unstable();
    if let Some(&first) = rows.first() {
        let allowed =
            MISPLACED_IN_ANY_SURVEY.max((MAX_MISPLACED_SHARE * positions.len() as f64) as usize);
        ensure!(
            misplaced.len() <= allowed,
            "{}: this position and {} more lie far from the others that hear the same access \
             points, as when two logs have different origins or units; correct them, or say \
             --trust-positions",
            survey.describe(survey.labels[first].origin),
            misplaced.len() - 1
        );
    }
    for row in rows {
        let label = &mut survey.labels[row];
        survey.misplaced.extend(label.spot.xy.map(|xy| (label.origin, xy)));
        label.spot = Spot::default();
        label.z = None;
    }
    Ok(())
}

fn coverage(survey: &Survey, positions: &[Vec<usize>]) -> HashMap<u32, Coverage> {
    let mut areas = HashMap::new();
    let mut reach_of_each_sighting = Vec::new();
    for (access_point, heard) in sightings(survey, positions) {
        let Some(centre) = median_point(heard.iter().map(|at| at.xy)) else { continue };
        let reach = median(heard.iter().map(|at| distance(at.xy, centre))).unwrap_or_default();
        let level_dbm = median(heard.iter().map(|at| at.level_dbm)).unwrap_or_default();
        if heard.len() >= MIN_POSITIONS_HEARING {
            reach_of_each_sighting.extend(heard.iter().map(|_| reach));
            areas.insert(access_point, Coverage { centre, reach, level_dbm });
        }
    }
    // An access point that is heard in one corner still carries as far as the others do.
    let usual_reach = median(reach_of_each_sighting).unwrap_or_default();
    areas.values_mut().for_each(|area| area.reach = area.reach.max(usual_reach));
    areas
}

/// Whether most of what was heard at one position is heard only far from it.
fn is_contradicted(
    survey: &Survey,
    rows: &[usize],
    areas: &HashMap<u32, Coverage>,
    max_reaches: f64,
) -> bool {
    let Some(xy) = survey.labels[rows[0]].spot.xy else { return false };
    let mut readings = 0;
    let mut judged = 0;
    let mut against = 0;
    for (access_point, level_dbm) in rows.iter().flat_map(|&row| survey.scans.get(row).readings()) {
        readings += 1;
        let Some(area) = areas.get(&access_point) else { continue };
        judged += 1;
        // In free space, a level 20 dB weaker carries ten times as far.
        let weaker_db = (area.level_dbm - f64::from(level_dbm)).max(0.0);
        let limit = max_reaches * area.reach * 10_f64.powf(weaker_db / 20.0);
        against += usize::from(distance(xy, area.centre) > limit);
    }
    // A lone position far off may share one travelling hotspot with the rest.
    2 * against > judged && 4 * against > readings
}

impl Survey {
    /// What was set aside, in words.
    pub fn misplaced_note(&self) -> Option<String> {
        const MAX_NAMED: usize = 3;
        let named = self
            .misplaced
            .iter()
            .take(MAX_NAMED)
            .map(|&(origin, [x, y])| format!("{} at {x}, {y}", self.describe(origin)));
        let more = if self.misplaced.len() > MAX_NAMED { "; and more" } else { "" };
        (!self.misplaced.is_empty()).then(|| {
            format!(
                "positions set aside, being far from all others that hear the same ({}{more}): {}",
                named.collect::<Vec<_>>().join("; "),
                self.misplaced.len()
            )
        })
    }
}
