//! Where a walker was at any moment, from the waypoints that they marked.

use crate::{
    statistics::median,
    survey::{Label, Spot},
};

/// A leg this many times as long as the usual one, and over [`MIN_BREAK_S`], is a break between walks.
const MIN_BREAK_RATIO: f64 = 10.0;
const MIN_BREAK_S: f64 = 120.0;

/// One walk's waypoints, in order of time.
pub struct Route {
    waypoints: Vec<(f64, Label)>,
    longest_leg_s: f64,
}

impl Route {
    /// From labels and their times in seconds.
    pub fn new(mut waypoints: Vec<(f64, Label)>) -> Self {
        waypoints.sort_by(|a, b| a.0.total_cmp(&b.0));
        // People write a floor down only where it changes.
        for index in 1..waypoints.len() {
            let before = waypoints[index - 1].1.spot.clone();
            let spot = &mut waypoints[index].1.spot;
            spot.floor = spot.floor.take().or(before.floor);
            spot.building = spot.building.take().or(before.building);
        }
        Self { waypoints, longest_leg_s: f64::INFINITY }
    }

    /// For waypoints that may be those of several walks, between which the walker could be anywhere.
    pub fn with_breaks(self) -> Self {
        let usual_s =
            median(self.waypoints.array_windows().map(|[from, to]| to.0 - from.0)).unwrap_or(0.0);
        Self { longest_leg_s: (MIN_BREAK_RATIO * usual_s).max(MIN_BREAK_S), ..self }
    }

    /// Two waypoints that put the walker in different places at one time.
    pub fn contradiction(&self) -> Option<[&Label; 2]> {
        let mut legs = self.waypoints.array_windows();
        let [from, to] = legs.find(|[from, to]| from.0 == to.0 && from.1.spot != to.1.spot)?;
        Some([&from.1, &to.1])
    }

    /// The label at that moment, at a steady pace along the straight line between two waypoints.
    /// None before the first and after the last, in a break, and on the way to another floor.
    pub fn label_at(&self, seconds: f64) -> Option<Label> {
        let next = self.waypoints.partition_point(|(time, _)| *time < seconds);
        let (end_s, end) = self.waypoints.get(next)?;
        if *end_s == seconds {
            return Some(end.clone());
        }
        let (start_s, start) = &self.waypoints[next.checked_sub(1)?];
        let is_break = end_s - start_s > self.longest_leg_s && start.spot != end.spot;
        if is_break || start.spot.cmp_storey(&end.spot).is_ne() {
            return None;
        }
        let share = (seconds - start_s) / (end_s - start_s);
        let between = |from: f64, to: f64| from + share * (to - from);
        let xy = start
            .spot
            .xy
            .zip(end.spot.xy)
            .map(|(from, to)| [between(from[0], to[0]), between(from[1], to[1])]);
        let room = start.spot.room.clone().filter(|_| start.spot.room == end.spot.room);
        // Heights may stand for floors, so a scan takes the nearer waypoint's and none between.
        let z = if share < 0.5 { start.z } else { end.z };
        Some(Label { spot: Spot { xy, room, ..start.spot.clone() }, z, ..start.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scan_is_placed_only_on_a_leg_that_was_walked_on_one_floor() {
        let waypoint = |seconds: f64, x: f64, floor: &str| {
            let spot = Spot { xy: Some([x, 1.0]), floor: Some(floor.into()), ..Spot::default() };
            (seconds, Label { spot, ..Label::default() })
        };
        let route = Route::new(vec![
            waypoint(20.0, 8.0, "1"),
            waypoint(10.0, 0.0, "1"),
            waypoint(30.0, 8.0, "2"),
            waypoint(40.0, 0.0, "2"),
            waypoint(4000.0, 50.0, "2"),
        ])
        .with_breaks();
        let x_at = |seconds| route.label_at(seconds).map(|label| label.spot.xy.unwrap()[0]);
        assert_eq!([10.0, 12.5, 20.0, 35.0].map(x_at), [0.0, 2.0, 8.0, 4.0].map(Some));
        assert_eq!([9.0, 25.0, 1000.0, 4001.0].map(x_at), [None; 4]);
    }
}
