//! Averaging what several scans or places hear.

use crate::survey::Scan;

/// Access points with less chance than this are left out of a place's row.
const MIN_CHANCE: f32 = 0.005;

/// One access point at one place.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Expected {
    pub input: u32,
    pub chance: f32,
    /// If it is heard.
    pub db_above_floor: f32,
}

/// A weighted mean of chances, and of levels where they are heard.
pub struct Mixture {
    /// For each input: `Σ share·chance` and `Σ share·chance·level`.
    sums: Vec<[f32; 2]>,
    /// Those whose sums are not 0.
    inputs: Vec<u32>,
}

impl Mixture {
    pub fn new(inputs: usize) -> Self {
        Self { sums: vec![[0.0; 2]; inputs], inputs: Vec::new() }
    }

    fn add(&mut self, share: f64, Expected { input, chance, db_above_floor }: Expected) {
        let [total_chance, total_level] = &mut self.sums[input as usize];
        if *total_chance == 0.0 {
            self.inputs.push(input);
        }
        *total_chance += share as f32 * chance;
        *total_level += share as f32 * chance * db_above_floor;
    }

    pub fn add_all(&mut self, share: f64, heard: &[Expected]) {
        heard.iter().for_each(|&expected| self.add(share, expected));
    }

    pub fn add_scan(&mut self, share: f64, scan: Scan, floor_dbm: f64) {
        for (input, dbm) in scan.readings() {
            let db_above_floor = dbm - floor_dbm as f32;
            if db_above_floor > 0.0 {
                self.add(share, Expected { input, chance: 1.0, db_above_floor });
            }
        }
    }

    /// Leaves it empty.
    pub fn take(&mut self) -> Vec<Expected> {
        self.inputs.sort_unstable();
        let mut mixed = Vec::with_capacity(self.inputs.len());
        for input in self.inputs.drain(..) {
            let [chance, total_level] = std::mem::take(&mut self.sums[input as usize]);
            if chance >= MIN_CHANCE {
                mixed.push(Expected { input, chance, db_above_floor: total_level / chance });
            }
        }
        mixed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_is_averaged_only_over_where_it_is_heard() {
        let heard = |input, chance, db_above_floor| Expected { input, chance, db_above_floor };
        let mut mixture = Mixture::new(3);
        mixture.add(0.5, heard(2, 1.0, 30.0));
        mixture.add(0.5, heard(2, 0.5, 15.0));
        mixture.add(0.5, heard(0, 1.0, 20.0));
        assert_eq!(mixture.take(), [heard(0, 0.5, 20.0), heard(2, 0.75, 25.0)]);
        assert_eq!(mixture.take(), []);
    }
}
