//! Keeps most units of the code near 0.

use tch::Kind;

use super::{Pass, Penalty, Setup, Term, per_scan};
use crate::settings::Sparsity;

pub fn build(setup: &Setup) -> Option<Box<dyn Penalty>> {
    Some(Box::new(setup.settings.loss.sparsity()?))
}

impl Penalty for Sparsity {
    fn term(&self, pass: &Pass) -> Option<Term> {
        let code = &pass.code.value;
        Some(match *self {
            Self::L1 { weight } => Term::new("sparsity", per_scan(code.abs()), weight),
            // Σ over units of KL(Bernoulli(target) ‖ Bernoulli(the unit's mean over the batch))
            Self::Kl { weight, target } => {
                let rest = 1.0 - target;
                let mean = code.mean_dim(0, false, Kind::Float).clamp(1e-6, 1.0 - 1e-6);
                let cross_entropy = mean.log() * -target - (-mean).log1p() * rest;
                let divergence = cross_entropy + (target * target.ln() + rest * rest.ln());
                Term::new("sparsity", divergence.sum(Kind::Float), weight)
            }
        })
    }
}
