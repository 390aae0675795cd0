//! Every surveyed position, numbered.

use std::{collections::HashMap, ops::Range};

use serde::{Deserialize, Serialize};

use crate::survey::{Frame, LabelKinds, Spot, Survey, split};

/// Positions, or rooms where there are no coordinates, in order of building and floor.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Atlas {
    pub frame: Frame,
    pub kinds: LabelKinds,
    pub spots: Vec<Spot>,
    /// In the frame; the origin where there are no coordinates.
    pub points: Vec<[f64; 2]>,
    /// A storey is one floor of one building. Each has a run of positions.
    pub storeys: Vec<Range<usize>>,
    pub storey_of: Vec<usize>,
    /// The first position in the same room on the same storey.
    pub room_of: Vec<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    frame: Frame,
    positions: Vec<Spot>,
}

impl Atlas {
    pub fn of(survey: &Survey, frame: Frame) -> Self {
        let spots = |rows: Vec<usize>| rows.into_iter().map(|row| &survey.labels[row].spot);
        let with_room = |rows| spots(rows).min_by_key(|spot| spot.room.is_none()).cloned();
        Stored {
            frame,
            positions: split::positions(survey).into_iter().filter_map(with_room).collect(),
        }
        .into()
    }

    /// From floors and points, which must be in order.
    #[cfg(test)]
    pub fn of_points(points: &[(&str, [f64; 2])]) -> Self {
        let spot = |&(floor, xy): &(&str, [f64; 2])| Spot {
            xy: Some(xy),
            floor: Some(floor.into()),
            ..Spot::default()
        };
        let frame = Frame { origin: [0.0; 2], metres_per_unit: [1.0; 2], metre: None };
        Stored { frame, positions: points.iter().map(spot).collect() }.into()
    }

    pub fn position_of(&self, spot: &Spot) -> Option<usize> {
        let storey = self.storeys[self.storey_at(spot)?].clone();
        let on_storey =
            self.spots[storey.clone()].binary_search_by(|known| known.cmp_position(spot));
        Some(storey.start + on_storey.ok()?)
    }

    /// The nearest position on the spot's floor, if it is within reach; or that of its room.
    pub fn position_near(&self, spot: &Spot, reach_m: f64) -> Option<usize> {
        let Some(xy) = spot.xy else { return self.position_of(spot) };
        let point = self.frame.to_local(xy);
        let storey = self.storeys[self.storey_at(spot)?].clone();
        let (position, squared) =
            nearest(storey, |position| self.squared_distance(position, point), 1).pop()?;
        (squared <= reach_m * reach_m).then_some(position)
    }

    pub fn storey_at(&self, spot: &Spot) -> Option<usize> {
        let order = |storey: &Range<usize>| self.spots[storey.start].cmp_storey(spot);
        // A run of format 1 has floors such as `B2` and `F10` in the order of the alphabet.
        let found = self.storeys.binary_search_by(order).ok();
        found.or_else(|| self.storeys.iter().position(|storey| order(storey).is_eq()))
    }

    /// Up to `count` positions on the same storey, with their squared distances, itself first.
    pub fn nearest_to(&self, position: usize, count: usize) -> Vec<(usize, f64)> {
        let storey = self.storeys[self.storey_of[position]].clone();
        nearest(storey, |other| self.squared_distance(other, self.points[position]), count)
    }

    /// The squared distance from a position to a point in the frame.
    pub fn squared_distance(&self, position: usize, [x, y]: [f64; 2]) -> f64 {
        (self.points[position][0] - x).powi(2) + (self.points[position][1] - y).powi(2)
    }
}

impl From<Stored> for Atlas {
    fn from(Stored { frame, positions: spots }: Stored) -> Self {
        let mut storeys = Vec::new();
        let mut storey_of = Vec::new();
        for storey in spots.chunk_by(|a, b| a.cmp_storey(b).is_eq()) {
            let start = storey_of.len();
            storey_of.resize(start + storey.len(), storeys.len());
            storeys.push(start..storey_of.len());
        }
        let mut firsts = HashMap::new();
        let first_in_room = |position: usize| {
            *firsts.entry((storey_of[position], &spots[position].room)).or_insert(position)
        };
        let room_of = (0..spots.len()).map(first_in_room).collect();
        let points =
            spots.iter().map(|spot| spot.xy.map_or([0.0; 2], |xy| frame.to_local(xy))).collect();
        Self { frame, kinds: LabelKinds::of(&spots), spots, points, storeys, storey_of, room_of }
    }
}

impl From<Atlas> for Stored {
    fn from(atlas: Atlas) -> Self {
        Self { frame: atlas.frame, positions: atlas.spots }
    }
}

/// The `count` items with the least distance, and their distances, nearest first.
pub(super) fn nearest(
    items: Range<usize>,
    distance: impl Fn(usize) -> f64,
    count: usize,
) -> Vec<(usize, f64)> {
    let mut near: Vec<_> = items.map(|item| (item, distance(item))).collect();
    let order = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0));
    if near.len() > count {
        near.select_nth_unstable_by(count, order);
        near.truncate(count);
        near.shrink_to_fit();
    }
    near.sort_unstable_by(order);
    near
}
