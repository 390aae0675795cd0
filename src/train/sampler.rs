//! Which scans make each batch.

use std::ops::Range;

use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

use crate::{backend::derive_seed, features::Epochs};

/// Shuffled epochs laid end to end. Every batch is full, and a batch depends
/// only on the seed and the step, so there is no state to save.
pub struct BatchSampler<'a> {
    source: Source<'a>,
    scans: usize,
    batch_size: usize,
    seed: u64,
    /// The epoch that was drawn from last: its number and its order.
    current: Option<(usize, Vec<[i64; 2]>)>,
}

pub enum Source<'a> {
    /// So many of the first rows, with partners.
    First(usize, &'a Epochs),
    /// Each of these rows once an epoch, as its own partner.
    Unlabelled(Range<usize>),
}

impl<'a> BatchSampler<'a> {
    /// `batch_size` is at most the number of rows.
    pub fn new(source: Source<'a>, batch_size: usize, seed: u64) -> Self {
        let scans = match &source {
            Source::First(scans, _) => *scans,
            Source::Unlabelled(rows) => rows.len(),
        };
        Self { source, scans, batch_size, seed, current: None }
    }

    pub fn epochs_after(&self, steps: usize) -> f64 {
        (steps * self.batch_size) as f64 / self.scans as f64
    }

    /// Appends the step's rows, each with its partner.
    pub fn draw(&mut self, step: usize, pairs: &mut Vec<[i64; 2]>) {
        for draw in step * self.batch_size..(step + 1) * self.batch_size {
            let epoch = draw / self.scans;
            let order = match &self.current {
                Some((known, order)) if *known == epoch => order,
                _ => &self.current.insert((epoch, self.order(epoch))).1,
            };
            pairs.push(order[draw % self.scans]);
        }
    }

    fn order(&self, epoch: usize) -> Vec<[i64; 2]> {
        let rng = &mut Pcg64::seed_from_u64(derive_seed(self.seed, epoch as u64));
        match &self.source {
            Source::First(scans, epochs) => epochs.epoch(*scans, rng),
            Source::Unlabelled(rows) => {
                let mut pairs: Vec<[i64; 2]> = rows.clone().map(|row| [row as i64; 2]).collect();
                pairs.shuffle(rng);
                pairs
            }
        }
    }
}
