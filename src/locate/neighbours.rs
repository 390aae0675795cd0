//! Exact nearest neighbours among sparse rows.
//!
//! Each distance needs only the columns that two rows share, through `|a − b| = a + b − 2·min(a, b)`
//! or `(a − b)² = a² + b² − 2ab`. So a query walks the lists of the columns that it has.

use rayon::prelude::*;

use crate::{
    settings::Distance,
    survey::{Scan, Scans},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub row: usize,
    pub distance: f64,
}

pub struct Index {
    distance: Distance,
    /// For each column, the rows that have it and their values.
    columns: Vec<(Vec<u32>, Vec<f32>)>,
    rows: Scans,
    /// Each row's sum of values, or of squares.
    norms: Vec<f64>,
    /// What the values of two rows would add up to if nothing were heard.
    silent_total: f64,
}

impl Index {
    /// Values must not be negative unless every row has every column. `silence` is added to all.
    pub fn new(rows: Scans, width: usize, silence: f64, distance: Distance) -> Self {
        let columns =
            rows.columns(width).into_iter().map(|column| column.into_iter().unzip()).collect();
        let norms = rows.iter().map(|row| norm(row, distance)).collect();
        Self { distance, columns, rows, norms, silent_total: 2.0 * silence * width as f64 }
    }

    pub fn rows(&self) -> &Scans {
        &self.rows
    }

    /// The `k` nearest rows to each query, nearest first, and the earlier row first in a tie.
    pub fn search(&self, queries: &Scans, k: usize) -> Vec<Vec<Neighbour>> {
        let scratch = || vec![0.0; self.norms.len()];
        (0..queries.len())
            .into_par_iter()
            .with_min_len(16)
            .map_init(scratch, |shared, row| self.nearest(queries.get(row), k, shared))
            .collect()
    }

    fn nearest(&self, query: Scan, k: usize, shared: &mut [f64]) -> Vec<Neighbour> {
        shared.fill(0.0);
        match self.distance {
            Distance::Euclidean => {
                self.accumulate(query, shared, |a, b| f64::from(a) * f64::from(b))
            }
            _ => self.accumulate(query, shared, |a, b| f64::from(if a < b { a } else { b })),
        }
        let own = norm(query, self.distance);
        let pairs = shared.iter_mut().zip(&self.norms);
        if self.distance == Distance::Sorensen {
            let least_total = self.silent_total + f64::MIN_POSITIVE;
            pairs.for_each(|(value, norm)| {
                *value = (own + norm - 2.0 * *value) / (own + norm + least_total)
            });
        } else {
            pairs.for_each(|(value, norm)| *value = own + norm - 2.0 * *value);
        }

        let mut found = smallest(shared, k);
        for Neighbour { distance, .. } in &mut found {
            *distance = if self.distance == Distance::Euclidean {
                distance.max(0.0).sqrt()
            } else {
                distance.max(0.0)
            };
        }
        found
    }

    fn accumulate(&self, query: Scan, shared: &mut [f64], overlap: impl Fn(f32, f32) -> f64) {
        for (column, ours) in query.readings() {
            let (rows, values) = &self.columns[column as usize];
            if rows.len() == shared.len() {
                shared
                    .iter_mut()
                    .zip(values)
                    .for_each(|(sum, &theirs)| *sum += overlap(ours, theirs));
            } else {
                rows.iter()
                    .zip(values)
                    .for_each(|(&row, &theirs)| shared[row as usize] += overlap(ours, theirs));
            }
        }
    }
}

/// The Sørensen distance between each two of a few rows, through a dense table of the columns that
/// any of them has.
pub fn sorensen_among(rows: &[Scan]) -> Vec<Vec<f64>> {
    let mut used: Vec<u32> = rows.iter().flat_map(|row| row.access_points).copied().collect();
    used.sort_unstable();
    used.dedup();
    let slot = |column| used.partition_point(|&other| other < column) * rows.len();
    let mut table = vec![0.0_f32; used.len() * rows.len()];
    for (index, row) in rows.iter().enumerate() {
        row.readings().for_each(|(column, value)| table[slot(column) + index] = value);
    }
    let totals: Vec<f64> = rows.iter().map(|&row| norm(row, Distance::Sorensen)).collect();
    let distances = |(row, own): (&Scan, &f64)| {
        let mut shared = vec![0.0; rows.len()];
        for (column, ours) in row.readings() {
            let pairs = shared.iter_mut().zip(&table[slot(column)..]);
            pairs.for_each(|(sum, &theirs)| {
                *sum += f64::from(if ours < theirs { ours } else { theirs })
            });
        }
        shared
            .iter()
            .zip(&totals)
            .map(|(shared, total)| 1.0 - 2.0 * shared / (own + total + f64::MIN_POSITIVE))
            .collect()
    };
    rows.iter().zip(&totals).map(distances).collect()
}

fn norm(row: Scan, distance: Distance) -> f64 {
    let power = if distance == Distance::Euclidean { 2 } else { 1 };
    row.levels.iter().map(|&value| f64::from(value).powi(power)).sum()
}

fn smallest(distances: &[f64], k: usize) -> Vec<Neighbour> {
    let order =
        |a: &Neighbour, b: &Neighbour| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row));
    let (mut found, mut bar) = (Vec::with_capacity(2 * k + 1), f64::INFINITY);
    for (row, &distance) in distances.iter().enumerate() {
        if distance < bar || row == 0 {
            found.push(Neighbour { row, distance });
            if found.len() > 2 * k {
                bar = found.select_nth_unstable_by(k - 1, order).1.distance;
                found.truncate(k);
            }
        }
    }
    found.sort_unstable_by(order);
    found.truncate(k);
    found
}
