//! The centre loss of Wen et al. 2016: each place has a learnt centre, and a scan's code is drawn
//! towards that of its own place. With soft targets, `‖code − Σ target[place]·centre[place]‖²`.

use tch::{Kind, Tensor};

use super::{Pass, Penalty, Setup, Term, per_scan};

struct CentreLoss {
    /// `[places, code size]`.
    centres: Tensor,
    weight: f64,
}

pub fn build(setup: &Setup) -> Option<Box<dyn Penalty>> {
    let weight = setup.settings.loss.centre_weight;
    if weight == 0.0 {
        return None;
    }
    let centres = setup.path.zeros("centres", &[setup.places, setup.code_size]);
    Some(Box::new(CentreLoss { centres, weight }))
}

impl Penalty for CentreLoss {
    fn term(&self, pass: &Pass) -> Option<Term> {
        let target = pass.target?.to_dense(); // [batch, places]
        let is_labelled = target.sum_dim_intlist(1, true, Kind::Float); // [batch, 1]
        let offsets = &pass.code.value - target.matmul(&self.centres); // [batch, code size]
        Some(Term::new("centre", per_scan(offsets.square() * is_labelled), self.weight))
    }
}
