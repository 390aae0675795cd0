//! Soft targets: a scan's label is spread over the places around it, so that the head learns that
//! near misses are nearly right.

use tch::{Device, Kind, Tensor};

use super::{Atlas, Places};
use crate::{backend::SparseRows, survey::Spot};

const PLACES_A_TARGET: usize = 48;
const LEAST_WEIGHT: f64 = 1e-4;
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
        let wanted = if places.spread_m > 0.0 { PLACES_A_TARGET } else { 1 };
        let near: Vec<Vec<usize>> =
            spots.iter().map(|spot| places.near(atlas, spot, wanted)).chain([Vec::new()]).collect();
        let points: Vec<[f64; 2]> = spots
            .iter()
            .map(|spot| spot.xy.map_or([0.0; 2], |xy| atlas.frame.to_local(xy)))
            .chain([[0.0; 2]])
            .collect();
        let (rows, slots) =
            (near.len() as i64, near.iter().map(Vec::len).max().unwrap_or(0).max(1));

        let (mut columns, mut offsets) = (Vec::new(), Vec::new());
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
                offsets -=
                    (self.points.index_select(0, others) - of(&self.points)) * share.unsqueeze(2);
            }
            let distances = offsets.select(1, 0).hypot(&offsets.select(1, 1));
            let shares = (distances / -self.spread_m).softmax(1, Kind::Float);
            values = shares.threshold(LEAST_WEIGHT, 0.0) * values;
        }
        SparseRows { columns: of(&self.places), values, width: self.width }
    }
}
