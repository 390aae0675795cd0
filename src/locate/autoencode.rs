//! What a locator's autoencoder does besides locating. An ensemble's first member does it.

use anyhow::{Context, Result, ensure};
use tch::{Tensor, kind::FLOAT_CPU};

use super::Locator;
use crate::{backend, model::Autoencoder, survey::Scans};

impl Locator {
    pub fn autoencoder(&self) -> Result<&Autoencoder> {
        Ok(&self
            .networks
            .first()
            .context("this run is nearest neighbours, which has no network")?
            .autoencoder)
    }

    pub fn autoencoder_with_decoder(&self) -> Result<&Autoencoder> {
        let autoencoder = self.autoencoder()?;
        ensure!(!autoencoder.decoder.is_empty(), "this model was trained with no decoder");
        Ok(autoencoder)
    }

    pub fn variational_autoencoder(&self) -> Result<&Autoencoder> {
        let autoencoder = self.autoencoder()?;
        ensure!(
            autoencoder.log_variance.is_some(),
            "only a variational model can be sampled; train one with --preset variational"
        );
        Ok(autoencoder)
    }

    pub fn codes(&self, scans: &Scans) -> Result<Vec<Vec<f32>>> {
        let (autoencoder, encoding) = (self.autoencoder()?, &self.features().encoding);
        Ok(self.in_batches(scans, |_, values| {
            backend::to_rows(&autoencoder.encode(&encoding.input(values), false).value)
        }))
    }

    /// Denoised levels, NaN where not heard. A scan with no signal stays so.
    pub fn reconstruct(&self, scans: &Scans) -> Result<Vec<Vec<f32>>> {
        let (autoencoder, encoding) = (self.autoencoder_with_decoder()?, &self.features().encoding);
        Ok(self.in_batches(scans, |scans, values| {
            let rebuilt = autoencoder
                .decode(&autoencoder.encode(&encoding.input(values.shallow_clone()), false).value);
            let mut levels = backend::to_rows(&encoding.levels(&rebuilt, Some(&values)));
            levels
                .iter_mut()
                .zip(scans.iter())
                .filter(|(_, scan)| scan.is_empty())
                .for_each(|(row, _)| row.fill(f32::NAN));
            levels
        }))
    }

    /// Levels decoded from codes drawn from the prior, NaN where not heard.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Vec<Vec<f32>>> {
        let autoencoder = self.variational_autoencoder()?;
        backend::seed_torch(seed);
        let codes =
            Tensor::randn([count as i64, autoencoder.code_size()], FLOAT_CPU).to(self.device);
        Ok(tch::no_grad(|| {
            backend::to_rows(&self.features().encoding.levels(&autoencoder.decode(&codes), None))
        }))
    }
}
