//! What each place should hear: for each access point a chance of being heard, and the level if it is.
//!
//! Both are kriged from the scans of the places around, which evens out the noise of a few scans.

use rayon::prelude::*;

use super::kriging::kriging_weights;
use crate::{features::Features, method::Reference, statistics::distance};

const PLACES_KRIGED: usize = 16;
/// The covariance of two places falls by e over this many times the survey's scale.
const RANGE: f64 = 8.0;
/// Against a variance of 1: what more scans of a place do not even out, and what they do.
const NUGGET: f64 = 0.05;
const SCAN_VARIANCE: f64 = 0.07;
/// Access points with less chance than this are left out of a place's row.
const MIN_CHANCE: f32 = 0.005;

/// One access point at one place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expected {
    pub input: u32,
    pub chance: f32,
    /// If it is heard.
    pub db_above_floor: f32,
}

/// The training scans of one place.
struct Surveyed {
    scans: usize,
    /// The mean of their positions.
    point: [f64; 2],
    heard: Vec<Expected>,
}

/// For each place, the access points that it may hear, in ascending order.
pub fn expected_at_places(reference: &Reference, features: &Features) -> Vec<Vec<Expected>> {
    let Features { vocabulary, encoding, atlas, places, .. } = features;
    let mut rows_of_place = vec![Vec::new(); places.len()];
    for (row, &position) in reference.positions.iter().enumerate() {
        rows_of_place[places.of_position[position]].push(row);
    }
    let new_mixture = || Mixture::new(vocabulary.len());
    let surveyed_at = |mixture: &mut Mixture, rows: &Vec<usize>| {
        let share = (rows.len() as f64).recip();
        let mut point = [0.0; 2];
        for &row in rows {
            let [x, y] = atlas.points[reference.positions[row]];
            point = [point[0] + share * x, point[1] + share * y];
            for (input, dbm) in reference.scans.get(row).readings() {
                let db_above_floor = dbm - encoding.floor as f32;
                if db_above_floor > 0.0 {
                    mixture.add(share, Expected { input, chance: 1.0, db_above_floor });
                }
            }
        }
        Surveyed { scans: rows.len(), point, heard: mixture.take() }
    };
    let surveyed: Vec<Surveyed> =
        rows_of_place.par_iter().map_init(new_mixture, surveyed_at).collect();

    let kriged_at = |mixture: &mut Mixture, &position: &usize| {
        // Rooms have no coordinates, so each stands alone.
        let near = places.near(atlas, &atlas.spots[position], PLACES_KRIGED);
        let near: Vec<&Surveyed> = near.iter().map(|&place| &surveyed[place]).collect();
        let shares = kriged_shares(atlas.points[position], &near, RANGE * places.scale_m);
        for (place, share) in near.iter().zip(shares).filter(|&(_, share)| share > 0.0) {
            place.heard.iter().for_each(|&expected| mixture.add(share, expected));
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
        among[index * near.len() + index] += SCAN_VARIANCE / place.scans.max(1) as f64;
    }
    let to_point: Vec<f64> = near.iter().map(|place| covariance(place.point, point)).collect();
    let weights = kriging_weights(among, &to_point, NUGGET);
    let total: f64 = weights.iter().map(|weight| weight.max(0.0)).sum();
    weights.iter().map(|weight| weight.max(0.0) / total).collect()
}

/// A weighted mean of chances, and of levels where they are heard.
struct Mixture {
    /// For each input: `Σ share·chance` and `Σ share·chance·level`.
    sums: Vec<[f32; 2]>,
    /// Those whose sums are not 0.
    inputs: Vec<u32>,
}

impl Mixture {
    fn new(inputs: usize) -> Self {
        Self { sums: vec![[0.0; 2]; inputs], inputs: Vec::new() }
    }

    fn add(&mut self, share: f64, Expected { input, chance, db_above_floor }: Expected) {
        let [total_chance, total_level] = &mut self.sums[input as usize];
        if *total_chance == 0.0 {
            self.inputs.push(input);
        }
        *total_chance += share as f32 * chance;
        *total_level += share as f32 * chance * db_above_floor;
    }

    /// Leaves it empty.
    fn take(&mut self) -> Vec<Expected> {
        self.inputs.sort_unstable();
        let mut mixed = Vec::with_capacity(self.inputs.len());
        for input in self.inputs.drain(..) {
            let [chance, total_level] = std::mem::take(&mut self.sums[input as usize]);
            if chance >= MIN_CHANCE {
                mixed.push(Expected { input, chance, db_above_floor: total_level / chance });
            }
        }
        mixed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(places: &[(f64, usize)]) -> Vec<f64> {
        let surveyed = |&(x, scans)| Surveyed { scans, point: [x, 0.0], heard: Vec::new() };
        let places: Vec<Surveyed> = places.iter().map(surveyed).collect();
        kriged_shares([0.0, 0.0], &Vec::from_iter(&places), 8.0)
    }

    #[test]
    fn a_place_leans_on_its_neighbours_less_the_more_scans_it_has() {
        let few = shares(&[(0.0, 1), (-1.0, 1), (1.0, 1)]);
        let many = shares(&[(0.0, 50), (-1.0, 1), (1.0, 1)]);
        assert!((few.iter().sum::<f64>() - 1.0).abs() < 1e-12 && (few[1] - few[2]).abs() < 1e-12);
        assert!(few[1] < few[0] && few[0] + 0.1 < many[0], "{few:?} {many:?}");
    }

    #[test]
    fn a_level_is_averaged_only_over_where_it_is_heard() {
        let heard = |input, chance, db_above_floor| Expected { input, chance, db_above_floor };
        let mut mixture = Mixture::new(3);
        mixture.add(0.5, heard(2, 1.0, 30.0));
        mixture.add(0.5, heard(2, 0.5, 15.0));
        mixture.add(0.5, heard(0, 1.0, 20.0));
        assert_eq!(mixture.take(), [heard(0, 0.5, 20.0), heard(2, 0.75, 25.0)]);
        assert_eq!(mixture.take(), []);
    }
}
