//! Draws a Gaussian code towards a unit normal:
//! `KL(N(mean, variance) ‖ N(0, 1)) = Σ (mean² + variance − 1 − log variance) / 2`.

use super::{Pass, Penalty, Setup, Term, per_scan};
use crate::settings::CodeKind;

struct Divergence {
    weight: f64,
    /// The share of a phase over which the weight rises from 0.
    warmup: f64,
}

pub fn build(setup: &Setup) -> Option<Box<dyn Penalty>> {
    let loss = &setup.settings.loss;
    let is_variational = setup.settings.model.code_kind() == CodeKind::Gaussian;
    is_variational
        .then(|| Box::new(Divergence { weight: loss.kl_weight, warmup: loss.kl_warmup }) as _)
}

impl Penalty for Divergence {
    fn term(&self, pass: &Pass) -> Option<Term> {
        let [mean, log_variance] = pass.code.gaussian.as_ref()?;
        let divergence = per_scan(mean.square() + log_variance.expm1() - log_variance) * 0.5;
        let mut term = Term::new("kl", divergence, self.weight);
        if let Some(progress) = pass.progress.filter(|_| self.warmup > 0.0) {
            term.weighted = &term.weighted * (progress / self.warmup).clamp_max(1.0);
        }
        Some(term)
    }
}
