//! Which scans make each batch.

use std::ops::Range;

use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;
use tch::{Device, Tensor};

use crate::{backend::derive_seed, features::Epochs};

/// Shuffled epochs laid end to end. Every batch is full, and a batch depends
/// only on the seed and the step, so there is no state to save.
pub struct BatchSampler<'a> {
    source: Source<'a>,
    scans: usize,
    batch_size: usize,
    seed: u64,
    device: Device,
    /// An epoch's number, and its order followed by the next epoch's.
    window: Option<(usize, Tensor)>,
}

pub enum Source<'a> {
    /// So many of the first rows, with partners.
    First(usize, &'a Epochs),
    /// Each of these rows once an epoch, as its own partner.
    Unlabelled(Range<usize>),
}

impl<'a> BatchSampler<'a> {
    /// `batch_size` is at most the number of rows.
    pub fn new(source: Source<'a>, batch_size: usize, seed: u64, device: Device) -> Self {
        let scans = match &source {
            Source::First(scans, _) => *scans,
            Source::Unlabelled(rows) => rows.len(),
        };
        Self { source, scans, batch_size, seed, device, window: None }
    }

    pub fn epochs_after(&self, steps: usize) -> f64 {
        (steps * self.batch_size) as f64 / self.scans as f64
    }

    /// `[batch, 2]`: rows and their partners.
    pub fn rows(&mut self, step: usize) -> Tensor {
        let epoch = step * self.batch_size / self.scans;
        let start = step * self.batch_size % self.scans;
        let window = match self.window.take() {
            Some((known, window)) if known == epoch => window,
            _ => Tensor::from_slice(
                [self.order(epoch), self.order(epoch + 1)].concat().as_flattened(),
            )
            .view([-1, 2])
            .to(self.device),
        };
        let rows = window.narrow(0, start as i64, self.batch_size as i64);
        self.window = Some((epoch, window));
        rows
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
