//! New scans from the decoder.

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use tch::{Kind, Tensor, kind::FLOAT_CPU};

use super::Locator;
use crate::{backend, features::KnownScans, model::Decoded, settings::CodeKind, survey::Spot};

/// Scans, and where each is from. A model that learnt no labels gives empty spots.
pub type Samples = (KnownScans, Vec<Spot>);

impl Locator {
    pub fn check_can_sample(&self) -> Result<()> {
        self.decoder()?;
        ensure!(
            self.decoding().is_some() || self.autoencoder()?.code_kind == CodeKind::Gaussian,
            "this run is from a version that kept no codes to sample from; train it again"
        );
        Ok(())
    }

    /// A variational model decodes draws from its prior, and labels them with its own answers. Any
    /// other decodes the codes of positions that are drawn at random.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Samples> {
        self.check_can_sample()?;
        let autoencoder = self.autoencoder()?;
        if let Some(decoding) =
            self.decoding().filter(|_| autoencoder.code_kind != CodeKind::Gaussian)
        {
            let mut rng = Pcg64::seed_from_u64(seed);
            let picks: Vec<usize> = (0..count)
                .map(|_| rng.random_range(0..decoding.codes.size()[0] as usize))
                .collect();
            return self.sample_stored_codes(&picks, seed);
        }
        backend::seed_torch(seed);
        let scans = self.draw_scans(&Tensor::randn(
            [count as i64, autoencoder.encoder.code_size()],
            FLOAT_CPU,
        ))?;
        let spots = match self.check_can_locate() {
            Ok(()) => {
                self.estimator().evidence(&scans).into_iter().map(|found| found.spot).collect()
            }
            Err(_) => vec![Spot::default(); count],
        };
        Ok((scans, spots))
    }

    /// A scan for each of `picks`, which number the [`Decoding::codes`](super::Decoding::codes).
    pub fn sample_stored_codes(&self, picks: &[usize], seed: u64) -> Result<Samples> {
        let decoding = self.decoding().ok_or_else(|| anyhow::anyhow!("this run keeps no codes"))?;
        let spot = |&pick: &usize| match decoding.positions.get(pick) {
            Some(&position) => self.features().atlas.spots[position].clone(),
            None => Spot::default(),
        };
        let rows = Tensor::from_slice(&Vec::from_iter(picks.iter().map(|&pick| pick as i64)));
        backend::seed_torch(seed);
        let codes = decoding.codes.index_select(0, &rows.to(decoding.codes.device()));
        Ok((self.draw_scans(&codes)?, picks.iter().map(spot).collect()))
    }

    /// The decoder gives what a code is expected to hear. A real scan differs by chance: in which
    /// access points it hears, siblings together, and in their levels, to the whole decibel.
    fn draw_scans(&self, codes: &Tensor) -> Result<KnownScans> {
        let _no_gradients = tch::no_grad_guard();
        let decoder = self.decoder()?;
        let features = self.features();
        let encoding = &features.encoding;
        let decoded = decoder.scan(&codes.to(self.autoencoder()?.device), encoding, None);
        let Decoded { presence, dbm } = decoded;
        let [presence, mut dbm] = [presence, dbm].map(|values| values.to(tch::Device::Cpu));

        let groups = Tensor::from_slice(&Vec::from_iter(
            features.siblings.group_of.iter().map(|&group| i64::from(group)),
        ));
        let is_heard = match decoder.decodes_scans {
            true => presence.rand_like().index_select(1, &groups).lt_tensor(&presence.sigmoid()),
            false => presence.ge(self.heard_threshold()),
        };
        if let Some(levels) =
            self.decoding().map(|decoding| decoding.levels).filter(|_| decoder.decodes_scans)
        {
            let offsets =
                Tensor::randn([dbm.size()[0], 1], (Kind::Float, dbm.device())) * levels.offset_db;
            dbm = &dbm + offsets + dbm.randn_like().index_select(1, &groups) * levels.noise_db;
        }
        let dbm = dbm.round().clamp(encoding.floor + 1.0, encoding.floor + encoding.span);
        Ok(encoding.scans(&dbm.masked_fill(&is_heard.logical_not(), encoding.floor)))
    }
}
