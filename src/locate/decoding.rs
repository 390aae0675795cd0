//! What turns a decoder's outputs into scans, as measured on the training scans.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::Fitted;
use crate::{
    backend,
    features::KnownScans,
    model::Decoded,
    statistics::{evenly_spaced, mean},
    survey::{Survey, split},
};

const MAX_CODES: usize = 4096;
const SCANS_PER_CODE: usize = 4;
const SCANS_MEASURED: usize = 256;
const CODES: &str = "decoding.codes";
const POSITIONS: &str = "decoding.positions";

pub struct Decoding {
    pub levels: DecodedLevels,
    /// `[codes, code size]`: the mean code of each of `positions`. With no labels, some scans' codes.
    pub codes: Tensor,
    /// In the atlas.
    pub positions: Vec<usize>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DecodedLevels {
    /// The [`Decoded::presence`] at which rebuilt scans hear as many access points as real ones.
    pub threshold: f64,
    /// The standard deviations of real levels around rebuilt ones: of whole scans, and within a scan.
    pub offset_db: f64,
    pub noise_db: f64,
}

impl Decoding {
    /// None for a model with no decoder. `train` is what it learnt from.
    pub fn fit(fitted: &Fitted, train: &Survey) -> Option<Self> {
        let ensemble = fitted.estimator.ensemble()?;
        let autoencoder = ensemble.autoencoder();
        autoencoder.decoder.as_ref()?;
        let features = &*fitted.features;
        let encoding = &features.encoding;

        // With no refit, the validation scans' positions are not in the atlas.
        let position_of =
            |rows: &Vec<usize>| features.atlas.position_of(&train.labels[rows[0]].spot);
        let mut groups = split::positions(train);
        groups.retain(|rows| position_of(rows).is_some());
        groups = evenly_spaced(&groups, MAX_CODES);
        let positions: Vec<usize> = groups.iter().filter_map(position_of).collect();
        if groups.is_empty() {
            groups = evenly_spaced(&train.rows_where(|_| true), SCANS_MEASURED)
                .into_iter()
                .map(|row| vec![row])
                .collect();
        }
        // Each group gives the same number of rows, with repeats if it is short.
        let pick = |rows: &Vec<usize>| {
            Vec::from_iter(
                (0..SCANS_PER_CODE).map(|index| rows[index * rows.len() / SCANS_PER_CODE]),
            )
        };
        let scans = features
            .vocabulary
            .scans_of(&train.select(&Vec::from_iter(groups.iter().flat_map(pick))));
        let codes = features.in_batches(&scans, autoencoder.device, |_, values| {
            vec![autoencoder.code(&encoding.input(values))]
        });
        let codes = Tensor::cat(&codes, 0).view([groups.len() as i64, SCANS_PER_CODE as i64, -1]);

        let sample = features.vocabulary.scans_of(&train.evenly_spaced(SCANS_MEASURED));
        let levels = features.in_batches(&sample, autoencoder.device, |scans, values| {
            let decoded = ensemble.decode(&encoding.input(values.shallow_clone()), &values);
            Vec::from_iter(decoded.map(|decoded| DecodedLevels::measure(scans, &decoded)))
        });
        Some(Self { levels: levels[0], codes: codes.mean_dim(1, false, Kind::Float), positions })
    }

    pub fn to_tensors(&self) -> [(String, Tensor); 2] {
        // A last entry keeps the tensor from being empty.
        let positions = self.positions.iter().map(|&position| position as i32).chain([0]);
        [
            (CODES.into(), self.codes.shallow_clone()),
            (POSITIONS.into(), Tensor::from_slice(&Vec::from_iter(positions))),
        ]
    }

    pub fn from_tensors(
        levels: DecodedLevels,
        tensors: &BTreeMap<String, Tensor>,
        atlas_size: usize,
    ) -> Result<Self> {
        let tensor = |name: &str| tensors.get(name).with_context(|| format!("{name} is missing"));
        let mut positions: Vec<usize> = Vec::<i32>::try_from(tensor(POSITIONS)?)?
            .into_iter()
            .map(|position| position as usize)
            .collect();
        positions.pop();
        ensure!(
            positions.iter().all(|&position| position < atlas_size),
            "{POSITIONS} is out of range"
        );
        Ok(Self { levels, codes: tensor(CODES)?.shallow_clone(), positions })
    }
}

impl DecodedLevels {
    fn measure(scans: &KnownScans, decoded: &Decoded) -> Self {
        let mut presence = backend::to_vec(&decoded.presence);
        let rank = presence.len() - scans.flat().len().max(1);
        let threshold = f64::from(*presence.select_nth_unstable_by(rank, f32::total_cmp).1);

        let mut squared_offsets = Vec::new();
        let mut squared_noise = Vec::new();
        for (scan, rebuilt) in scans.iter().zip(backend::to_rows(&decoded.dbm)) {
            let errors: Vec<f64> = scan
                .readings()
                .map(|(input, dbm)| f64::from(dbm - rebuilt[input as usize]))
                .collect();
            if let Some(offset) = mean(&errors) {
                squared_offsets.push(offset * offset);
                squared_noise.extend(errors.iter().map(|error| (error - offset).powi(2)));
            }
        }
        let deviation = |squares: &[f64]| mean(squares).unwrap_or(0.0).sqrt();
        Self {
            threshold,
            offset_db: deviation(&squared_offsets),
            noise_db: deviation(&squared_noise),
        }
    }
}
