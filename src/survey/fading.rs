//! A survey's own measure of length: how fast its signals fade with distance.

use super::{Frame, Survey, split};
use crate::statistics::median;

/// Indoors, a level falls by about a decibel in this distance. On ten public surveys it ranges from
/// half of that to nearly twice.
const METRES_PER_DB: f64 = 0.7;
const MIN_POSITIONS_HEARING: usize = 4;

/// An access point's mean level at one position.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    /// The first row at that position.
    pub row: usize,
    pub xy: [f64; 2],
    pub level_dbm: f64,
}

/// For each access point, where it was heard. `positions` holds each position's rows.
pub(super) fn sightings(survey: &Survey, positions: &[Vec<usize>]) -> Vec<(u32, Vec<Sighting>)> {
    let mut all = vec![Vec::new(); survey.access_points.len()];
    for rows in positions {
        let Some(xy) = survey.labels[rows[0]].spot.xy else { continue };
        let mut readings: Vec<_> =
            rows.iter().flat_map(|&row| survey.scans.get(row).readings()).collect();
        readings.sort_by_key(|&(access_point, _)| access_point);
        for same in readings.chunk_by(|a, b| a.0 == b.0) {
            let level_dbm =
                same.iter().map(|&(_, level)| f64::from(level)).sum::<f64>() / same.len() as f64;
            all[same[0].0 as usize].push(Sighting { row: rows[0], xy, level_dbm });
        }
    }
    (0..).zip(all).filter(|(_, heard)| !heard.is_empty()).collect()
}

/// About how long a metre is in the frame, whatever its unit. None if too little is heard to tell.
///
/// On the floor where an access point is strongest, each position lies some distance from that
/// peak and hears it some decibels less. The slope is `Σ distance / Σ decibels`, and the survey's
/// is the median over the half of its access points that fade the most, which are those inside it.
pub fn metre_by_fading(survey: &Survey, frame: Frame) -> Option<f64> {
    let mut ranges_and_slopes = Vec::new();
    for (_, heard) in sightings(survey, &split::positions(survey)) {
        let peak = *heard.iter().max_by(|a, b| a.level_dbm.total_cmp(&b.level_dbm))?;
        let spot = |sighting: &Sighting| &survey.labels[sighting.row].spot;
        let on_floor: Vec<_> =
            heard.iter().filter(|&other| spot(other).cmp_storey(spot(&peak)).is_eq()).collect();
        let drops_db = || on_floor.iter().map(|other| peak.level_dbm - other.level_dbm);
        let distance: f64 = on_floor.iter().map(|other| frame.distance(other.xy, peak.xy)).sum();
        let range_db = drops_db().fold(0.0, f64::max);
        if on_floor.len() >= MIN_POSITIONS_HEARING && range_db > 0.0 {
            ranges_and_slopes.push((range_db, distance / drops_db().sum::<f64>()));
        }
    }
    let usual_range_db = median(ranges_and_slopes.iter().map(|&(range_db, _)| range_db))?;
    let inside = ranges_and_slopes.iter().filter(|&&(range_db, _)| range_db >= usual_range_db);
    Some(median(inside.map(|&(_, slope)| slope))? / METRES_PER_DB)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::survey::{Units, simulate};

    #[test]
    fn the_metre_follows_the_unit_of_the_coordinates() {
        let (mut survey, _) = simulate::campus(1);
        let metre = |survey: &Survey| {
            metre_by_fading(survey, Frame::around(survey, Units::default())).unwrap()
        };
        let in_metres = metre(&survey);
        assert!((0.5..2.0).contains(&in_metres), "{in_metres}");
        for label in &mut survey.labels {
            label.spot.xy = label.spot.xy.map(|xy| xy.map(|value| 100.0 * value));
        }
        assert!((metre(&survey) / in_metres - 100.0).abs() < 1e-6);
    }
}
