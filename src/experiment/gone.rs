//! Which access points are no longer heard where they used to be.

use crate::{
    estimate::{Answer, Status},
    features::Features,
    statistics::median,
    survey::Survey,
};

/// An access point has gone if the new scans should have heard it well this many times,
const MIN_EXPECTED: f64 = 10.0;
/// and did hear it less than this share of that.
const MAX_HEARD_SHARE: f64 = 0.05;
/// Scans at one position fail together, so no more than this many count.
const MAX_SCANS_PER_POSITION: usize = 2;
/// A scan further than this many scales from every position is on new ground.
const REACH: f64 = 3.0;

/// The parent's inputs that have gone. `old` stands for its survey, with its access points in order.
///
/// Each new scan is taken to be at the position nearest to its label, or else to the parent's answer
/// in `answers`.
/// It is expected to hear an access point well as often as the old scans there did, which means at
/// or above that access point's median level: at the edge of its range, silence shows nothing.
pub fn gone_access_points(
    features: &Features,
    old: &Survey,
    new: &Survey,
    answers: &[Answer],
) -> Vec<usize> {
    let atlas = &features.atlas;
    let mut visits = vec![0; atlas.spots.len()];
    // A scan that is unlike the survey may be from elsewhere, or have other names for the same radios.
    for (answer, label) in
        answers.iter().zip(&new.labels).filter(|(answer, _)| answer.status == Status::Ok)
    {
        let spot = if atlas.kinds.is_complete(&label.spot) { &label.spot } else { &answer.spot };
        if let Some(position) = atlas.position_near(spot, REACH * features.places.scale_m) {
            visits[position] = MAX_SCANS_PER_POSITION.min(visits[position] + 1);
        }
    }

    let position_of_row: Vec<usize> = old
        .labels
        .iter()
        .map(|label| atlas.position_of(&label.spot).expect("the scans are the parent's"))
        .collect();
    let mut old_scans = vec![0; atlas.spots.len()];
    position_of_row.iter().for_each(|&position| old_scans[position] += 1);
    let heard_now = features.vocabulary.scans_of(new).columns(features.vocabulary.len());

    let mut gone = Vec::new();
    for (input, readings) in old.scans.columns(old.access_points.len()).iter().enumerate() {
        let usual_dbm = median(readings.iter().map(|&(_, dbm)| f64::from(dbm))).unwrap_or(0.0);
        let mut expected = 0.0;
        for &(row, _) in readings.iter().filter(|&&(_, dbm)| f64::from(dbm) >= usual_dbm) {
            let position = position_of_row[row as usize];
            expected += visits[position] as f64 / f64::from(old_scans[position]);
        }
        if expected >= MIN_EXPECTED && (heard_now[input].len() as f64) < MAX_HEARD_SHARE * expected
        {
            gone.push(input);
        }
    }
    gone
}
