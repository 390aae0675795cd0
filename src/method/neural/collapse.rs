//! Noticing a network whose code no longer depends on the scan.

use anyhow::{Result, ensure};
use tch::{Kind, Tensor};

use super::Ensemble;
use crate::{features::KnownScans, model::Network, settings::CodeKind, statistics::evenly_spaced};

const SCANS_TRIED: usize = 256;
/// The least that codes may differ by: as a share of their size, or for a variational code, of its noise.
const MIN_SPREAD: f64 = 1e-3;

/// `scans` are those that it learnt from.
pub fn check(ensemble: &Ensemble, scans: &KnownScans) -> Result<()> {
    let rows = evenly_spaced(&Vec::from_iter(0..scans.len()), SCANS_TRIED);
    let verdicts = ensemble.in_batches(&scans.select(&rows), |_, input| {
        let has_collapsed = |network: &Network| {
            let least_size = f64::from(network.autoencoder.code_kind == CodeKind::Gaussian);
            is_constant(&network.autoencoder.code(input), least_size)
        };
        vec![!is_constant(&input.to_dense(), 0.0) && ensemble.networks.iter().any(has_collapsed)]
    });
    ensure!(
        !verdicts.contains(&true),
        "the network has collapsed: it gives most scans the same code; lower --learning-rate or a \
         penalty's weight, or leave model.code_activation and model.code_norm at auto"
    );
    Ok(())
}

/// Whether nine in ten of `[rows, width]` rows are next to the median row.
fn is_constant(rows: &Tensor, least_size: f64) -> bool {
    let (median, _) = rows.median_dim(0, true);
    let size = median.abs().max().double_value(&[]).max(least_size);
    let offsets = (rows - median).abs().amax(1, false);
    offsets.le(MIN_SPREAD * size).to_kind(Kind::Float).mean(Kind::Float).double_value(&[]) >= 0.9
}
