//! Which scans make each batch.

use rand::SeedableRng;
use rand_pcg::Pcg64;
use tch::{Device, Tensor};

use crate::{backend::derive_seed, features::Epochs};

/// Shuffled epochs laid end to end. Every batch is full, and a batch depends
/// only on the seed and the step, so there is no state to save.
pub struct BatchSampler<'a> {
    epochs: &'a Epochs,
    scans: usize,
    batch_size: usize,
    seed: u64,
    device: Device,
    /// An epoch's number, and its order followed by the next epoch's.
    window: Option<(usize, Tensor)>,
}

impl<'a> BatchSampler<'a> {
    pub fn new(
        epochs: &'a Epochs,
        scans: usize,
        batch_size: usize,
        seed: u64,
        device: Device,
    ) -> Self {
        Self { epochs, scans, batch_size: batch_size.min(scans), seed, device, window: None }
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
        self.epochs
            .epoch(self.scans, &mut Pcg64::seed_from_u64(derive_seed(self.seed, epoch as u64)))
    }
}
