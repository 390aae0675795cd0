//! The head's classes, and each scan's soft target over them.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use super::Atlas;
use crate::{
    settings::{Head, HeadKind},
    survey::{Name, Spot, same_name},
};

const MOST_PLACES_A_TARGET: usize = 64;
const LEAST_WEIGHT: f64 = 1e-3;
const FIRST_CELL_M: f64 = 0.25;
const CELL_GROWTH: f64 = 1.15;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Places {
    /// The position in the atlas that stands for each place, ascending.
    pub positions: Vec<usize>,
    /// The width of the Gaussian that spreads a target over nearby places.
    pub spread_m: f64,
}

/// Each place as a building, a floor and a number within that floor, for heads that predict those
/// apart.
pub struct Slots {
    pub of_place: Vec<[usize; 3]>,
    pub counts: [usize; 3],
    /// Regressed coordinates are in units of this.
    pub extent_m: f64,
}

impl Places {
    pub fn of(atlas: &Atlas, head: &Head) -> Self {
        let mut positions: Vec<usize> = (0..atlas.spots.len()).collect();
        if head.kind == HeadKind::Floors {
            let middles =
                atlas.storeys.iter().map(|storey| most_central(atlas, &positions[storey.clone()]));
            return Self { positions: middles.collect(), spread_m: 0.0 };
        }
        let (mut cell_m, mut spread_m) = (FIRST_CELL_M, head.spread_m);
        while atlas.kinds.coordinates && positions.len() > head.most_places.max(atlas.storeys.len())
        {
            positions = one_a_cell(atlas, cell_m);
            spread_m = head.spread_m.max(cell_m / 2.0);
            cell_m *= CELL_GROWTH;
        }
        Self { positions, spread_m }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    pub fn on_storey(&self, atlas: &Atlas, storey: usize) -> Range<usize> {
        let Range { start, end } = atlas.storeys[storey];
        self.positions.partition_point(|&p| p < start)..self.positions.partition_point(|&p| p < end)
    }

    /// Places and weights that sum to 1, nearest first, all on the spot's own floor. Empty for a
    /// floor or room that was not surveyed.
    pub fn target(&self, atlas: &Atlas, spot: &Spot) -> Vec<(usize, f32)> {
        let Some(storey) = atlas.storey_at(spot) else { return Vec::new() };
        let places = self.on_storey(atlas, storey);
        let Some(point) = spot.xy.map(|xy| atlas.frame.to_local(xy)) else {
            let own = atlas
                .position_of(spot)
                .and_then(|position| self.positions.binary_search(&position).ok());
            return Vec::from_iter(
                own.or((places.len() == 1).then_some(places.start)).map(|place| (place, 1.0)),
            );
        };
        let mut near: Vec<_> = places
            .map(|place| (place, atlas.squared_distance(self.positions[place], point)))
            .collect();
        let order = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0));
        let wanted = if self.spread_m > 0.0 { MOST_PLACES_A_TARGET } else { 1 };
        if near.len() > wanted {
            near.select_nth_unstable_by(wanted, order);
            near.truncate(wanted);
        }
        near.sort_unstable_by(order);

        let (nearest, variance) = (near[0].1, self.spread_m.powi(2).max(f64::MIN_POSITIVE));
        near.iter_mut()
            .for_each(|(_, value)| *value = ((nearest - *value) / (2.0 * variance)).exp());
        near.retain(|&(_, weight)| weight >= LEAST_WEIGHT);
        let total: f64 = near.iter().map(|(_, weight)| weight).sum();
        near.into_iter().map(|(place, weight)| (place, (weight / total) as f32)).collect()
    }

    pub fn slots(&self, atlas: &Atlas) -> Slots {
        fn number<'a>(seen: &mut Vec<&'a Option<Name>>, name: &'a Option<Name>) -> usize {
            seen.iter().position(|known| same_name(known, name)).unwrap_or_else(|| {
                seen.push(name);
                seen.len() - 1
            })
        }
        let (mut buildings, mut floors, mut of_place) = (Vec::new(), Vec::new(), Vec::new());
        for (storey, positions) in atlas.storeys.iter().enumerate() {
            let spot = &atlas.spots[positions.start];
            let (building, floor) =
                (number(&mut buildings, &spot.building), number(&mut floors, &spot.floor));
            of_place.extend(
                (0..self.on_storey(atlas, storey).len()).map(|slot| [building, floor, slot]),
            );
        }
        Slots {
            counts: [0, 1, 2]
                .map(|part| of_place.iter().map(|slots| slots[part] + 1).max().unwrap_or(0)),
            of_place,
            extent_m: atlas
                .points
                .iter()
                .flatten()
                .fold(1.0, |extent, value| value.abs().max(extent)),
        }
    }
}

/// The most central position in each square of a grid.
fn one_a_cell(atlas: &Atlas, cell_m: f64) -> Vec<usize> {
    let corner =
        [0, 1].map(|axis| atlas.points.iter().map(|point| point[axis]).fold(0.0, f64::min));
    let mut cells = BTreeMap::<_, Vec<usize>>::new();
    for (position, point) in atlas.points.iter().enumerate() {
        let cell = [0, 1].map(|axis| ((point[axis] - corner[axis]) / cell_m) as u64);
        cells.entry((atlas.storey_of[position], cell)).or_default().push(position);
    }
    let mut chosen: Vec<_> = cells.values().map(|members| most_central(atlas, members)).collect();
    chosen.sort_unstable();
    chosen
}

fn most_central(atlas: &Atlas, positions: &[usize]) -> usize {
    let mean = [0, 1].map(|axis| {
        positions.iter().map(|&p| atlas.points[p][axis]).sum::<f64>() / positions.len() as f64
    });
    let offset = |&position: &usize| atlas.squared_distance(position, mean);
    positions
        .iter()
        .copied()
        .min_by(|a, b| offset(a).total_cmp(&offset(b)))
        .expect("a cell has a position")
}
