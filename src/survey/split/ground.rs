//! Which scans were taken at the same position, or near each other.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::{Group, groups::strata};
use crate::{
    statistics::distance,
    survey::{Frame, Survey, metre_by_fading, units::bounds},
};

/// Labels this close are one position, marked or measured twice.
const SAME_POSITION_M: f64 = 0.25;
/// Labels are moved only if that leaves no more than this share of the positions.
const MAX_SHARE_LEFT: f64 = 0.8;
/// A survey spans at least this many metres, whatever levels that hardly fade suggest.
const MIN_DIAGONAL_M: f64 = 20.0;
/// Levels fade slowly along a corridor, which must not stretch a metre beyond this.
const MAX_METRE_RATIO: f64 = 1.5;
/// The side of a square of [`Ground`].
const CELL_M: f64 = 2.5;

/// Measures a survey in metres as its signals show them, so that its unit changes no split.
#[derive(Clone, Copy)]
pub struct Ruler {
    frame: Frame,
    /// In the frame.
    metre: f64,
}

/// A square on one storey; or a room, where there are no coordinates.
type Cell = (usize, [i64; 2]);

/// The surveyed area in squares, to tell what a part of the survey covers.
pub struct Ground {
    /// None for an unlabelled row.
    cell_of_row: Vec<Option<usize>>,
    /// Each cell with the eight around it, as far as they are surveyed.
    around: Vec<Vec<usize>>,
}

/// The labelled rows at each position, or in each room, in order of building and floor.
pub fn positions(survey: &Survey) -> Vec<Group> {
    let order = |&a: &usize, &b: &usize| survey.labels[a].spot.cmp_position(&survey.labels[b].spot);
    let mut rows = survey.labelled_rows();
    rows.sort_by(order);
    rows.chunk_by(|a, b| order(a, b).is_eq()).map(<[usize]>::to_vec).collect()
}

/// Gives labels that are nearly the same their mean position, where there are many such. Returns a
/// note of that.
pub fn merge_near_positions(survey: &mut Survey, ruler: Ruler) -> Option<String> {
    let before = positions(survey).len();
    let groups = ruler.near_positions(survey, SAME_POSITION_M);
    if groups.len() as f64 >= MAX_SHARE_LEFT * before as f64 {
        return None;
    }
    for rows in &groups {
        let points: Vec<[f64; 2]> =
            rows.iter().filter_map(|&row| survey.labels[row].spot.xy).collect();
        // As offsets from the first, so that equal labels stay exactly as they are.
        let mean = [0, 1].map(|axis| {
            let first = points[0][axis];
            first
                + points.iter().map(|point| point[axis] - first).sum::<f64>() / points.len() as f64
        });
        rows.iter().for_each(|&row| survey.labels[row].spot.xy = Some(mean));
    }
    Some(format!("{before} positions count as {}, since many are nearly the same", groups.len()))
}

impl Ruler {
    pub fn of(survey: &Survey, frame: Frame) -> Self {
        let points = survey.labels.iter().filter_map(|label| Some(frame.to_local(label.spot.xy?)));
        let diagonal = bounds(points)
            .map(|[x, y]| (x.1 - x.0).hypot(y.1 - y.0))
            .filter(|&length| length > 0.0);
        let metre = metre_by_fading(survey, frame)
            .or(frame.metre)
            .filter(|&metre| metre > 0.0)
            .unwrap_or(1.0);
        let metre = metre.min(MAX_METRE_RATIO * frame.metre.unwrap_or(1.0));
        Self {
            frame,
            metre: diagonal.map_or(metre, |diagonal| metre.min(diagonal / MIN_DIAGONAL_M)),
        }
    }

    /// Where a row is, in metres. The origin if it has no coordinates.
    pub(super) fn point(self, survey: &Survey, row: usize) -> [f64; 2] {
        survey.labels[row]
            .spot
            .xy
            .map_or([0.0; 2], |xy| self.frame.to_local(xy).map(|value| value / self.metre))
    }

    /// Infinite between storeys.
    pub(super) fn step_m(self, survey: &Survey, from: usize, to: usize) -> f64 {
        match survey.labels[from].spot.cmp_storey(&survey.labels[to].spot).is_eq() {
            true => distance(self.point(survey, from), self.point(survey, to)),
            false => f64::INFINITY,
        }
    }

    /// As [`positions`], with each joined to an earlier one within `radius_m` that has joined none.
    pub(super) fn near_positions(self, survey: &Survey, radius_m: f64) -> Vec<Group> {
        let mut groups: Vec<Group> = Vec::new();
        let mut groups_in = HashMap::<Cell, Vec<usize>>::new();
        for (cell, rows) in self.cells(survey, radius_m) {
            let nearby = cells_around(cell).filter_map(|cell| groups_in.get(&cell)).flatten();
            let steps =
                nearby.map(|&group| (group, self.step_m(survey, groups[group][0], rows[0])));
            match steps.filter(|&(_, step_m)| step_m <= radius_m).min_by(|a, b| a.1.total_cmp(&b.1))
            {
                Some((group, _)) => groups[group].extend(rows),
                None => {
                    groups_in.entry(cell).or_default().push(groups.len());
                    groups.push(rows);
                }
            }
        }
        groups
    }

    /// Each position's rows, with the square of side `side_m` that it lies in.
    fn cells(self, survey: &Survey, side_m: f64) -> Vec<(Cell, Group)> {
        let mut cells = Vec::new();
        for (stratum, positions) in strata(survey, positions(survey)).into_iter().enumerate() {
            for rows in positions {
                let square =
                    self.point(survey, rows[0]).map(|value| (value / side_m).floor() as i64);
                cells.push(((stratum, square), rows));
            }
        }
        cells
    }
}

fn cells_around((stratum, [x, y]): Cell) -> impl Iterator<Item = Cell> {
    (-1..=1).flat_map(move |dx| {
        (-1..=1).map(move |dy| (stratum, [x.saturating_add(dx), y.saturating_add(dy)]))
    })
}

impl Ground {
    pub fn of(survey: &Survey, ruler: Ruler) -> Self {
        let mut numbers = IndexSet::new();
        let mut cell_of_row = vec![None; survey.len()];
        for (cell, rows) in ruler.cells(survey, CELL_M) {
            let (number, _) = numbers.insert_full(cell);
            rows.iter().for_each(|&row| cell_of_row[row] = Some(number));
        }
        let around = |&cell: &Cell| {
            cells_around(cell).filter_map(|other| numbers.get_index_of(&other)).collect()
        };
        Self { cell_of_row, around: numbers.iter().map(around).collect() }
    }

    /// How many of the rows lie in each cell.
    pub fn count(&self, rows: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut counts = vec![0; self.around.len()];
        rows.into_iter().filter_map(|row| self.cell_of_row[row]).for_each(|cell| counts[cell] += 1);
        counts
    }

    /// Those of the rows that still have a scan nearby once they are all taken out of `counts`.
    pub fn covered_without(&self, rows: &[usize], counts: &[usize]) -> Vec<usize> {
        let mut own = HashMap::<usize, usize>::new();
        rows.iter()
            .filter_map(|&row| self.cell_of_row[row])
            .for_each(|cell| *own.entry(cell).or_default() += 1);
        let has_others = |cell: &usize| counts[*cell] > own.get(cell).copied().unwrap_or(0);
        let is_covered = |row: &usize| {
            self.cell_of_row[*row].is_some_and(|cell| self.around[cell].iter().any(has_others))
        };
        rows.iter().copied().filter(is_covered).collect()
    }

    /// The share of the cells that have one of the rows nearby.
    pub fn share_near(&self, rows: &[usize]) -> f64 {
        let counts = self.count(rows.iter().copied());
        let near = self.around.iter().filter(|cells| cells.iter().any(|&cell| counts[cell] > 0));
        near.count() as f64 / self.around.len() as f64
    }
}
