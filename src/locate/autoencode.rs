//! What a locator's autoencoder does besides locating.

use anyhow::{Context, Result, ensure};
use tch::{Tensor, kind::FLOAT_CPU};

use super::Locator;
use crate::{
    backend,
    features::KnownScans,
    model::{Autoencoder, Decoder},
    settings::CodeKind,
};

impl Locator {
    pub fn autoencoder(&self) -> Result<&Autoencoder> {
        let missing =
            || format!("this run's method is {}, which has no network", self.method_name());
        self.estimator().autoencoder().with_context(missing)
    }

    pub fn decoder(&self) -> Result<&Decoder> {
        self.autoencoder()?.decoder.as_ref().context("this model was trained with no decoder")
    }

    pub fn check_can_sample(&self) -> Result<()> {
        ensure!(
            self.autoencoder()?.code_kind == CodeKind::Gaussian,
            "only a variational model can be sampled; train one with --preset variational"
        );
        Ok(())
    }

    pub fn codes(&self, scans: &KnownScans) -> Result<Vec<Vec<f32>>> {
        let autoencoder = self.autoencoder()?;
        let features = self.features();
        Ok(features.in_batches(scans, autoencoder.device, |_, values| {
            backend::to_rows(&autoencoder.code(&features.encoding.input(values)))
        }))
    }

    /// Denoised levels, NaN where not heard. A scan with no signal stays so.
    pub fn reconstruct(&self, scans: &KnownScans) -> Result<Vec<Vec<f32>>> {
        let autoencoder = self.autoencoder()?;
        let decoder = self.decoder()?;
        let features = self.features();
        Ok(features.in_batches(scans, autoencoder.device, |scans, values| {
            let code = autoencoder.code(&features.encoding.input(values.shallow_clone()));
            let mut levels =
                backend::to_rows(&features.encoding.levels(&decoder.decode(&code), Some(&values)));
            for (row, scan) in levels.iter_mut().zip(scans.iter()) {
                if !features.has_signal(scan) {
                    row.fill(f32::NAN);
                }
            }
            levels
        }))
    }

    /// Levels decoded from codes drawn from the prior, NaN where not heard.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Vec<Vec<f32>>> {
        self.check_can_sample()?;
        let autoencoder = self.autoencoder()?;
        let _no_gradients = tch::no_grad_guard();
        backend::seed_torch(seed);
        let codes = Tensor::randn([count as i64, autoencoder.encoder.code_size()], FLOAT_CPU);
        let rebuilt = self.decoder()?.decode(&codes.to(autoencoder.device));
        Ok(backend::to_rows(&self.features().encoding.levels(&rebuilt, None)))
    }
}
