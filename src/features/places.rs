//! The head's classes.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use super::{Atlas, atlas::nearest};
use crate::{
    settings::{Head, HeadKind},
    statistics::evenly_spaced,
    survey::{Name, Spot},
};

/// In units of [`Places::scale_m`].
const USUAL_SPREAD: f64 = 0.5;
const SPACING_NEIGHBOUR: usize = 8;
const SPACING_SAMPLES: usize = 1000;
/// Positions too close together to tell apart share a place, which saves time. Squares up to so many
/// times [`Places::scale_m`] are merged while there are more than so many places.
const MERGING: (f64, usize) = (1.0, 1024);
/// A walk's positions are interpolated, and good to a metre or two, so wider squares lose nothing.
const MERGING_OF_WALKS: (f64, usize) = (2.5, 1600);
/// In units of [`Places::scale_m`].
const FIRST_CELL: f64 = 0.125;
const CELL_GROWTH: f64 = 1.15;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Places {
    /// The position in the atlas that stands for each place, ascending.
    pub positions: Vec<usize>,
    /// The place that each position belongs to.
    pub of_position: Vec<usize>,
    /// What counts as near in this survey: `√(metre × spacing)`. The metre is as the fading of the
    /// signals measures it, and the spacing the usual distance from a position to its eighth nearest.
    pub scale_m: f64,
    /// A target's weight on a place falls by e over this distance.
    pub spread_m: f64,
    /// Whether the positions are those of walks.
    #[serde(default)]
    pub is_walked: bool,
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
    /// `metre` is the length in the atlas's frame that signals show to be about a metre.
    pub fn of(atlas: &Atlas, metre: Option<f64>, is_walked: bool, head: &Head) -> Self {
        let spacing_m = spacing_m(atlas);
        // Most surveys' spacing is about four metres.
        let scale_m = (spacing_m * metre.unwrap_or(spacing_m / 4.0)).sqrt();
        let mut spread_m = head.spread_m.0.unwrap_or(USUAL_SPREAD * scale_m);
        let mut members: Vec<Vec<usize>> = match head.kind {
            HeadKind::Floors => {
                atlas.storeys.iter().map(|storey| storey.clone().collect()).collect()
            }
            _ => (0..atlas.spots.len()).map(|position| vec![position]).collect(),
        };
        let mut cell_m = FIRST_CELL * scale_m;
        let most = |cell_m: f64| {
            let mut rules = [MERGING].into_iter().chain(is_walked.then_some(MERGING_OF_WALKS));
            let rule = rules.find(|&(scales, _)| cell_m < scales * scale_m);
            rule.map_or(head.most_places, |(_, places)| places.min(head.most_places))
        };
        while atlas.kinds.coordinates && members.len() > most(cell_m).max(atlas.storeys.len()) {
            members = grid_cells(atlas, cell_m);
            spread_m = head.spread_m.0.unwrap_or(spread_m.max(cell_m / 4.0));
            cell_m *= CELL_GROWTH;
        }

        members.sort_by_cached_key(|members| most_central(atlas, members));
        let mut of_position = vec![0; atlas.spots.len()];
        for (place, members) in members.iter().enumerate() {
            members.iter().for_each(|&position| of_position[position] = place);
        }
        Self {
            positions: members.iter().map(|members| most_central(atlas, members)).collect(),
            of_position,
            scale_m,
            spread_m,
            is_walked,
        }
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

    /// Up to `count` places on the spot's own floor, nearest first; or its room's. Empty for a floor
    /// or room that was not surveyed.
    pub fn near(&self, atlas: &Atlas, spot: &Spot, count: usize) -> Vec<usize> {
        match (atlas.storey_at(spot), spot.xy) {
            (Some(storey), Some(xy)) => {
                let distance = |place: usize| {
                    atlas.squared_distance(self.positions[place], atlas.frame.to_local(xy))
                };
                nearest(self.on_storey(atlas, storey), distance, count)
                    .into_iter()
                    .map(|(place, _)| place)
                    .collect()
            }
            _ => Vec::from_iter(atlas.position_of(spot).map(|position| self.of_position[position])),
        }
    }

    pub fn slots(&self, atlas: &Atlas) -> Slots {
        fn number<'a>(seen: &mut Vec<&'a Option<Name>>, name: &'a Option<Name>) -> usize {
            seen.iter().position(|known| *known == name).unwrap_or_else(|| {
                seen.push(name);
                seen.len() - 1
            })
        }
        let mut buildings = Vec::new();
        let mut floors = Vec::new();
        let mut of_place = Vec::new();
        for (storey, positions) in atlas.storeys.iter().enumerate() {
            let spot = &atlas.spots[positions.start];
            let building = number(&mut buildings, &spot.building);
            let floor = number(&mut floors, &spot.floor);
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
                .fold(atlas.frame.metre.unwrap_or(1.0), |extent, value| value.abs().max(extent)),
        }
    }
}

fn spacing_m(atlas: &Atlas) -> f64 {
    let sampled = evenly_spaced(&Vec::from_iter(0..atlas.spots.len()), SPACING_SAMPLES);
    let reach = |position| {
        atlas.nearest_to(position, SPACING_NEIGHBOUR + 1).last().map(|near| near.1.sqrt())
    };
    let mut reaches: Vec<f64> =
        sampled.into_iter().filter_map(reach).filter(|&reach| reach > 0.0).collect();
    reaches.sort_by(f64::total_cmp);
    reaches.get(reaches.len() / 2).copied().unwrap_or(1.0)
}

/// The positions in each square of a grid.
fn grid_cells(atlas: &Atlas, cell_m: f64) -> Vec<Vec<usize>> {
    let corner =
        [0, 1].map(|axis| atlas.points.iter().map(|point| point[axis]).fold(0.0, f64::min));
    let mut cells = BTreeMap::<_, Vec<usize>>::new();
    for (position, point) in atlas.points.iter().enumerate() {
        let cell = [0, 1].map(|axis| ((point[axis] - corner[axis]) / cell_m) as u64);
        cells.entry((atlas.storey_of[position], cell)).or_default().push(position);
    }
    cells.into_values().collect()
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
        .expect("a place has a position")
}
