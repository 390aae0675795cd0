//! Which access points are heard together.

use serde::{Deserialize, Serialize};

use super::{InputValues, KnownScans};

const SIBLING_CORRELATION: f64 = 0.9;
/// How far a sibling's value moves towards its group's.
pub const POOLING: f32 = 0.5;

/// Groups of access points that rise and fall together, as one radio's several networks do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Siblings {
    /// For each input, the input that leads its group.
    pub group_of: Vec<u32>,
}

/// Correlations between inputs, a row at a time, since the whole table could be vast.
pub struct Correlations<'a> {
    scans: &'a InputValues,
    columns: Vec<Vec<(u32, f32)>>,
    means: Vec<f64>,
    deviations: Vec<f64>,
}

impl<'a> Correlations<'a> {
    pub fn of(scans: &'a InputValues, width: usize) -> Self {
        let columns = scans.columns(width);
        let moment = |column: &[(u32, f32)], power| {
            column.iter().map(|entry| f64::from(entry.1).powi(power)).sum::<f64>()
                / scans.len() as f64
        };
        let means: Vec<f64> = columns.iter().map(|column| moment(column, 1)).collect();
        let deviations = columns
            .iter()
            .zip(&means)
            .map(|(column, mean)| (moment(column, 2) - mean * mean).max(1e-6).sqrt())
            .collect();
        Self { scans, columns, means, deviations }
    }

    pub fn with(&self, input: usize) -> Vec<f64> {
        let mut products = vec![0.0; self.columns.len()];
        for &(row, ours) in &self.columns[input] {
            for (other, theirs) in self.scans.get(row as usize).readings() {
                products[other as usize] += f64::from(ours * theirs);
            }
        }
        let correlation = |(other, product): (usize, f64)| {
            (product / self.scans.len() as f64 - self.means[input] * self.means[other])
                / (self.deviations[input] * self.deviations[other])
        };
        products.into_iter().enumerate().map(correlation).collect()
    }
}

impl Siblings {
    pub fn find(scans: &KnownScans, width: usize, floor: f64) -> Self {
        // Squared, so that strong readings decide and not the flicker of weak ones.
        let strengths =
            scans.flat().levels.iter().map(|level| (level - floor as f32).max(0.0).powi(2));
        let strengths = scans.converted(strengths.collect());
        let correlations = Correlations::of(&strengths, width);
        let mut leaders: Vec<usize> = (0..width).collect();
        leaders.sort_by(|&a, &b| correlations.deviations[b].total_cmp(&correlations.deviations[a]));

        let mut group_of = vec![None; width];
        for leader in leaders {
            if group_of[leader].is_none() {
                for (input, correlation) in correlations.with(leader).into_iter().enumerate() {
                    if input == leader || correlation > SIBLING_CORRELATION {
                        group_of[input].get_or_insert(leader as u32);
                    }
                }
            }
        }
        Self { group_of: group_of.into_iter().flatten().collect() }
    }

    /// Moves each value part of the way to the mean of the siblings that were heard, which evens out
    /// noise and fills in a missed one.
    pub fn pooled(&self, values: &InputValues) -> InputValues {
        let mut members = vec![Vec::new(); self.group_of.len()];
        (0..).zip(&self.group_of).for_each(|(input, &group)| members[group as usize].push(input));
        // For each group: the sum and the count of the scan's values in it.
        let mut totals = vec![(0.0, 0_u32); self.group_of.len()];
        let mut groups = Vec::new();
        let mut readings = Vec::new();
        let mut pooled = InputValues::default();
        for scan in values.iter() {
            for (input, value) in scan.readings().filter(|&(_, value)| value > 0.0) {
                let group = self.group_of[input as usize] as usize;
                groups.extend((totals[group].1 == 0).then_some(group));
                totals[group] = (totals[group].0 + value, totals[group].1 + 1);
            }
            for group in groups.drain(..) {
                let (sum, count) = std::mem::take(&mut totals[group]);
                for &input in &members[group] {
                    let own = scan
                        .access_points
                        .binary_search(&input)
                        .map_or(0.0, |slot| scan.levels[slot]);
                    readings.push((input, (1.0 - POOLING) * own + POOLING * (sum / count as f32)));
                }
            }
            pooled.push(&mut readings);
        }
        pooled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn access_points_that_rise_and_fall_together_are_siblings() {
        let scan = |step: u8| {
            let rising = -90.0 + 2.0 * f32::from(step);
            [(0, rising), (1, -40.0 - 2.0 * f32::from(step)), (2, rising - 3.0)]
        };
        let siblings = Siblings::find(&(0..20).map(scan).collect(), 3, -100.0);
        assert_eq!(siblings.group_of, [0, 1, 0]);
    }

    #[test]
    fn pooling_moves_half_way_to_the_mean_of_the_siblings_heard() {
        let siblings = Siblings { group_of: vec![0, 0, 0, 3, 4] };
        let pooled = siblings.pooled(&[[(0, 2.0), (1, 6.0), (3, 5.0)]].into_iter().collect());
        assert_eq!(
            Vec::from_iter(pooled.get(0).readings()),
            [(0, 3.0), (1, 5.0), (2, 2.0), (3, 5.0)]
        );
    }
}
