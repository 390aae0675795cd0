//! Soft targets: a scan's label is spread over the places around it, so that the head learns that
//! near misses are nearly right. A place at distance `d` on the same floor gets a weight in
//! proportion to `exp(−d / spread)`.

use tch::{Device, Kind, Tensor};

use super::{Atlas, Places};
use crate::{backend::SparseRows, survey::Spot};

const PLACES_PER_TARGET: usize = 48;
const MIN_WEIGHT: f64 = 1e-4;
/// Where a target's spare slots lie: too far off to get any weight.
const NOWHERE_M: f32 = 1e12;

/// A row for each of some spots, and one more for scans with no label.
pub struct Targets {
    /// `[rows, slots]`: places, nearest first.
    places: Tensor,
    /// `[rows, 2, slots]`: where those are, from the spot.
    offsets: Tensor,
    /// `[rows, 2, 1]`.
    points: Tensor,
    /// `[rows, 1]`: 1, or 0 with no place to learn.
    masses: Tensor,
    spread_m: f64,
    width: i64,
}

impl Targets {
    pub fn new(spots: &[&Spot], atlas: &Atlas, places: &Places, device: Device) -> Self {
        let wanted = if places.spread_m > 0.0 { PLACES_PER_TARGET } else { 1 };
        let near: Vec<Vec<usize>> =
            spots.iter().map(|spot| places.near(atlas, spot, wanted)).chain([Vec::new()]).collect();
        let points: Vec<[f64; 2]> = spots
            .iter()
            .map(|spot| spot.xy.map_or([0.0; 2], |xy| atlas.frame.to_local(xy)))
            .chain([[0.0; 2]])
            .collect();
        let rows = near.len() as i64;
        let slots = near.iter().map(Vec::len).max().unwrap_or(0).max(1);

        let mut columns = Vec::new();
        let mut offsets = Vec::new();
        for (near, point) in near.iter().zip(&points) {
            columns.extend((0..slots).map(|slot| near.get(slot).map_or(0, |&place| place as i64)));
            for (axis, own) in point.iter().enumerate() {
                let offset =
                    |&place: &usize| (atlas.points[places.positions[place]][axis] - own) as f32;
                offsets.extend((0..slots).map(|slot| near.get(slot).map_or(NOWHERE_M, offset)));
            }
        }
        let masses: Vec<f32> = near.iter().map(|near| f32::from(!near.is_empty())).collect();
        Self {
            places: Tensor::from_slice(&columns).view([rows, -1]).to(device),
            offsets: Tensor::from_slice(&offsets).view([rows, 2, -1]).to(device),
            points: Tensor::from_slice(points.as_flattened())
                .to_kind(Kind::Float)
                .view([rows, 2, 1])
                .to(device),
            masses: Tensor::from_slice(&masses).view([rows, 1]).to(device),
            spread_m: places.spread_m,
            width: places.len() as i64,
        }
    }

    /// The targets of `rows`, or of points a `[batch, 1]` share of the way from them to other rows.
    pub fn at(&self, rows: &Tensor, towards: Option<(&Tensor, &Tensor)>) -> SparseRows {
        let of = |table: &Tensor| table.index_select(0, rows);
        let mut values = of(&self.masses);
        if self.places.size()[1] > 1 {
            let mut offsets = of(&self.offsets);
            if let Some((others, share)) = towards {
                let back = of(&self.points) - self.points.index_select(0, others);
                offsets = offsets.addcmul(&back, &share.unsqueeze(2));
            }
            let distances = offsets.select(1, 0).hypot(&offsets.select(1, 1));
            let shares = (distances / -self.spread_m).softmax(1, Kind::Float);
            values = shares.threshold(MIN_WEIGHT, 0.0) * values;
        }
        SparseRows { columns: of(&self.places), values, width: self.width }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::to_vec;

    /// Three places on one floor, at 0, 2 and 6, and one on another.
    fn targets(spread_m: f64) -> Targets {
        let atlas = Atlas::of_points(&[
            ("0", [0.0, 0.0]),
            ("0", [2.0, 0.0]),
            ("0", [6.0, 0.0]),
            ("1", [0.0, 0.0]),
        ]);
        let places = Places {
            positions: vec![0, 1, 2, 3],
            of_position: vec![0, 1, 2, 3],
            scale_m: 1.0,
            spread_m,
            is_walked: false,
        };
        Targets::new(&Vec::from_iter(&atlas.spots), &atlas, &places, Device::Cpu)
    }

    #[track_caller]
    fn assert_weights(found: SparseRows, distances: [f32; 3]) {
        let odds = distances.map(|distance| (-distance / 2.0).exp());
        let expected = odds.map(|value| value / odds.iter().sum::<f32>());
        let found = to_vec(&found.to_dense());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{found:?}");
        assert_eq!(found[3], 0.0);
    }

    #[test]
    fn weights_fall_with_distance_and_stay_on_the_floor() {
        let row = |row: i64| Tensor::from_slice(&[row]);
        assert_weights(targets(2.0).at(&row(0), None), [0.0, 2.0, 6.0]);
        // A quarter of the way from 0 to 6.
        let share = Tensor::from_slice(&[0.25_f32]).view([1, 1]);
        assert_weights(targets(2.0).at(&row(0), Some((&row(2), &share))), [1.5, 0.5, 4.5]);
        assert_eq!(to_vec(&targets(0.0).at(&row(1), None).to_dense()), [0.0, 1.0, 0.0, 0.0]);
        assert_eq!(to_vec(&targets(2.0).at(&row(4), None).to_dense()), [0.0; 4], "unlabelled");
    }
}
