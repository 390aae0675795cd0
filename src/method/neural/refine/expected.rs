//! What each place should hear: for each access point a chance of being heard, and the level if it is.
//!
//! Both are kriged from the scans of the places around, which evens out the noise of a few scans.

use rayon::prelude::*;

use super::{
    guesses::Guesses,
    kriging::kriging_weights,
    mixture::{Expected, Mixture},
};
use crate::{features::Features, method::Reference, statistics::distance};

const PLACES_KRIGED: usize = 16;
/// The covariance of two places falls by e over this many times the survey's scale.
const RANGE: f64 = 8.0;
/// Against a variance of 1: what more scans of a place do not even out, and what they do.
const NUGGET: f64 = 0.05;
const SCAN_VARIANCE: f64 = 0.07;

/// The mean of the scans of one place.
struct Surveyed {
    scans: f64,
    point: [f64; 2],
    heard: Vec<Expected>,
}

/// For each place, the access points that it may hear, in ascending order.
pub fn expected_at_places(
    reference: &Reference,
    guesses: &Guesses,
    features: &Features,
) -> Vec<Vec<Expected>> {
    let Features { vocabulary, encoding, atlas, places, .. } = features;
    let mut rows_of_place = vec![Vec::new(); places.len()];
    for (row, &position) in reference.positions.iter().enumerate() {
        rows_of_place[places.of_position[position]].push(row);
    }
    let new_mixture = || Mixture::new(vocabulary.len());
    let surveyed_at = |mixture: &mut Mixture, (place, rows): (usize, &Vec<usize>)| {
        let guess = guesses.at(place);
        let scans = rows.len() as f64 + guess.map_or(0.0, |guess| guess.scans);
        if let Some(guess) = guess {
            mixture.add_all(guess.scans / scans, &guess.heard);
        }
        let mut point = [0.0; 2];
        for &row in rows {
            mixture.add_scan(scans.recip(), reference.scans.get(row), encoding.floor);
            for (mean, own) in point.iter_mut().zip(atlas.points[reference.positions[row]]) {
                *mean += own / rows.len() as f64;
            }
        }
        Surveyed { scans, point, heard: mixture.take() }
    };
    let surveyed: Vec<Surveyed> =
        rows_of_place.par_iter().enumerate().map_init(new_mixture, surveyed_at).collect();

    let kriged_at = |mixture: &mut Mixture, &position: &usize| {
        // Rooms have no coordinates, so each stands alone.
        let near = places.near(atlas, &atlas.spots[position], PLACES_KRIGED);
        let near: Vec<&Surveyed> = near.iter().map(|&place| &surveyed[place]).collect();
        let shares = kriged_shares(atlas.points[position], &near, RANGE * places.scale_m);
        for (place, share) in near.iter().zip(shares).filter(|&(_, share)| share > 0.0) {
            mixture.add_all(share, &place.heard);
        }
        mixture.take()
    };
    places.positions.par_iter().map_init(new_mixture, kriged_at).collect()
}

/// Kriging weights for the covariance `exp(−distance / range)`. Negative ones become 0 and the rest are
/// scaled to sum to 1, so that a mixture of chances is a chance.
fn kriged_shares(point: [f64; 2], near: &[&Surveyed], range_m: f64) -> Vec<f64> {
    let covariance = |a, b| (-distance(a, b) / range_m).exp();
    let mut among = Vec::with_capacity(near.len() * near.len());
    for (index, place) in near.iter().enumerate() {
        among.extend(near.iter().map(|other| covariance(place.point, other.point)));
        among[index * near.len() + index] += SCAN_VARIANCE / place.scans.max(1.0);
    }
    let to_point: Vec<f64> = near.iter().map(|place| covariance(place.point, point)).collect();
    let weights = kriging_weights(&among, &to_point, NUGGET);
    let total: f64 = weights.iter().map(|weight| weight.max(0.0)).sum();
    weights.iter().map(|weight| weight.max(0.0) / total).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(places: &[(f64, f64)]) -> Vec<f64> {
        let surveyed = |&(x, scans)| Surveyed { scans, point: [x, 0.0], heard: Vec::new() };
        let places: Vec<Surveyed> = places.iter().map(surveyed).collect();
        kriged_shares([0.0, 0.0], &Vec::from_iter(&places), 8.0)
    }

    #[test]
    fn a_place_leans_on_its_neighbours_less_the_more_scans_it_has() {
        let few = shares(&[(0.0, 1.0), (-1.0, 1.0), (1.0, 1.0)]);
        let many = shares(&[(0.0, 50.0), (-1.0, 1.0), (1.0, 1.0)]);
        assert!((few.iter().sum::<f64>() - 1.0).abs() < 1e-12 && (few[1] - few[2]).abs() < 1e-12);
        assert!(few[1] < few[0] && few[0] + 0.1 < many[0], "{few:?} {many:?}");
    }
}
