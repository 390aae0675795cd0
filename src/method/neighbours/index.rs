//! Exact nearest neighbours among sparse rows.
//!
//! Each distance needs only the columns that two rows share, through `|a − b| = a + b − 2·min(a, b)`
//! or `(a − b)² = a² + b² − 2ab`. So a query walks the lists of the columns that it has.

use rayon::prelude::*;

use crate::{
    backend::vectorised,
    settings::Distance,
    survey::{Scan, SparseTable},
};

/// How many rows are compared with another at once: all of the default model's neighbours.
const LANES: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    pub row: usize,
    pub distance: f64,
}

pub struct Index<Kind> {
    distance: Distance,
    /// For each column, the rows that have it and their values.
    columns: Vec<(Vec<u32>, Vec<f32>)>,
    rows: SparseTable<Kind>,
    /// Each row's sum of values, or of squares.
    norms: Vec<f64>,
    /// What the values of two rows would add up to if nothing were heard.
    silent_total: f64,
}

impl<Kind: Sync> Index<Kind> {
    /// Values must not be negative unless every row has every column. `silence` is added to all.
    pub fn new(rows: SparseTable<Kind>, width: usize, silence: f64, distance: Distance) -> Self {
        let columns =
            rows.columns(width).into_iter().map(|column| column.into_iter().unzip()).collect();
        let norms = rows.iter().map(|row| norm(row, distance)).collect();
        Self { distance, columns, rows, norms, silent_total: 2.0 * silence * width as f64 }
    }

    pub fn rows(&self) -> &SparseTable<Kind> {
        &self.rows
    }

    /// `[rows, rows]`: 1 less the Sørensen distance between each two of a few rows, which is
    /// `2·Σ min(a, b) / (Σ a + Σ b)`. `table` is scratch space that can be used again.
    pub fn similarities(&self, rows: &[usize], table: &mut Vec<[f32; LANES]>) -> Vec<f64> {
        table.resize(self.columns.len(), [0.0; LANES]);
        let mut similarities = vec![0.0; rows.len() * rows.len()];
        // Some rows at a time stand side by side in the table, and each row is compared with them all.
        for (first, group) in (0..).step_by(LANES).zip(rows.chunks(LANES)) {
            for (lane, &row) in group.iter().enumerate() {
                self.rows
                    .get(row)
                    .readings()
                    .for_each(|(column, value)| table[column as usize][lane] = value);
            }
            let mut norms = [0.0; LANES];
            for (norm, &row) in norms.iter_mut().zip(group) {
                *norm = self.norms[row] + f64::MIN_POSITIVE;
            }
            vectorised!(for (&row, similarities) in
                rows.iter().zip(similarities.chunks_mut(rows.len()))
            {
                let shared = sum_of_minima(self.rows.get(row), table);
                let own_norm = self.norms[row];
                for ((similarity, shared), norm) in
                    similarities[first..].iter_mut().zip(&shared).zip(&norms)
                {
                    *similarity = 2.0 * f64::from(*shared) / (own_norm + norm);
                }
            });
            for (lane, &row) in group.iter().enumerate() {
                for &column in self.rows.get(row).access_points {
                    table[column as usize][lane] = 0.0;
                }
            }
        }
        similarities
    }

    /// The `k` nearest rows to each query, nearest first, and the earlier row first in a tie.
    pub fn search(&self, queries: &SparseTable<Kind>, k: usize) -> Vec<Vec<Neighbour>> {
        self.search_without(queries, k, &[])
    }

    /// Each query's distance to the nearest row that is not `hidden`.
    pub fn nearest_distances(&self, queries: &SparseTable<Kind>, hidden: &[usize]) -> Vec<f64> {
        let hidden = if hidden.len() < self.norms.len() { hidden } else { &[] };
        self.search_without(queries, 1, hidden).iter().map(|near| near[0].distance).collect()
    }

    fn search_without(
        &self,
        queries: &SparseTable<Kind>,
        k: usize,
        hidden: &[usize],
    ) -> Vec<Vec<Neighbour>> {
        let scratch = || vec![0.0; self.norms.len()];
        (0..queries.len())
            .into_par_iter()
            .with_min_len(16)
            .map_init(scratch, |shared, row| self.nearest(queries.get(row), k, hidden, shared))
            .collect()
    }

    /// `shared` has room for a number a row: first its overlap with the query, and then its distance.
    fn nearest(
        &self,
        query: Scan,
        k: usize,
        hidden: &[usize],
        shared: &mut [f64],
    ) -> Vec<Neighbour> {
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

        for &row in hidden {
            shared[row] = f64::INFINITY;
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

#[inline(always)]
fn sum_of_minima(row: Scan, table: &[[f32; LANES]]) -> [f32; LANES] {
    let mut sums = [0.0; LANES];
    for (&column, &ours) in row.access_points.iter().zip(row.levels) {
        for (sum, &theirs) in sums.iter_mut().zip(&table[column as usize]) {
            *sum += if ours < theirs { ours } else { theirs };
        }
    }
    sums
}

fn norm(row: Scan, distance: Distance) -> f64 {
    let power = if distance == Distance::Euclidean { 2 } else { 1 };
    row.levels.iter().map(|&value| f64::from(value).powi(power)).sum()
}

fn smallest(distances: &[f64], k: usize) -> Vec<Neighbour> {
    let order =
        |a: &Neighbour, b: &Neighbour| a.distance.total_cmp(&b.distance).then(a.row.cmp(&b.row));
    let mut found = Vec::with_capacity(2 * k + 1);
    let mut kth_distance = f64::INFINITY;
    for (row, &distance) in distances.iter().enumerate() {
        if distance < kth_distance || row == 0 {
            found.push(Neighbour { row, distance });
            if found.len() > 2 * k {
                kth_distance = found.select_nth_unstable_by(k - 1, order).1.distance;
                found.truncate(k);
            }
        }
    }
    found.sort_unstable_by(order);
    found.truncate(k);
    found
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::features::InputValues;

    #[test]
    fn the_search_matches_brute_force_and_breaks_ties_by_row() {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(1);
        // Small whole values make many exact ties.
        let mut table = |rows| -> Vec<[f64; 6]> {
            (0..rows).map(|_| [0; 6].map(|_| f64::from(rng.random_range(-2..3).max(0)))).collect()
        };
        let rows = table(300);
        let queries = table(40);
        let sparse = |rows: &[[f64; 6]]| -> InputValues {
            rows.iter().map(|row| (0..).zip(row.map(|v| v as f32)).filter(|r| r.1 > 0.0)).collect()
        };
        for distance in [Distance::Euclidean, Distance::Manhattan, Distance::Sorensen] {
            let between = |a: &[f64; 6], b: &[f64; 6]| {
                let sum = |term: fn(f64, f64) -> f64| {
                    a.iter().zip(b).map(|(a, b)| term(a + 0.5, b + 0.5)).sum::<f64>()
                };
                match distance {
                    Distance::Euclidean => sum(|a, b| (a - b).powi(2)).sqrt(),
                    Distance::Manhattan => sum(|a, b| (a - b).abs()),
                    Distance::Sorensen => sum(|a, b| (a - b).abs()) / sum(|a, b| a + b),
                }
            };
            let found = Index::new(sparse(&rows), 6, 0.5, distance).search(&sparse(&queries), 7);
            for (query, found) in queries.iter().zip(found) {
                let mut expected: Vec<_> =
                    rows.iter().map(|row| between(query, row)).enumerate().collect();
                expected.sort_by(|a, b| a.1.total_cmp(&b.1));
                assert_eq!(
                    found.iter().map(|near| (near.row, near.distance)).collect::<Vec<_>>(),
                    expected[..7]
                );
            }
        }
    }
}
