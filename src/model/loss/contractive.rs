//! The contractive penalty of Rifai et al. 2011: `‖J‖²`, the sum of the squares of the Jacobian
//! `J = ∂code / ∂input`, so that a small change to a scan moves its code little.
//!
//! The whole Jacobian would take a backward pass for each unit of the code. Hutchinson's estimate
//! takes one: for `v` drawn from a unit normal, the mean of `‖vᵀJ‖²` is `‖J‖²`.

use tch::{Kind, Tensor};

use super::{Pass, Penalty, Setup, Term, per_scan};
use crate::backend::Rows;

struct Contractive {
    weight: f64,
}

pub fn build(setup: &Setup) -> Option<Box<dyn Penalty>> {
    let weight = setup.settings.loss.contractive_weight;
    if weight == 0.0 {
        return None;
    }
    Some(Box::new(Contractive { weight }))
}

impl Penalty for Contractive {
    fn term(&self, pass: &Pass) -> Option<Term> {
        // Validation turns gradients off, but this term is made of one.
        let slopes = tch::with_grad(|| {
            let input = pass.input.to_dense().detach().set_requires_grad(true); // [batch, inputs]
            let code = (pass.encode)(&Rows::Dense(input.shallow_clone())).value;
            let projection = (&code * code.randn_like()).sum(Kind::Float);
            // `create_graph` lets training differentiate this gradient again, by the weights.
            let create_graph = true;
            Tensor::run_backward(&[projection], &[input], true, create_graph).remove(0)
        });
        Some(Term::new("contractive", per_scan(slopes.square()), self.weight))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Code;

    #[test]
    fn the_penalty_and_its_gradient_are_those_of_the_jacobians_norm() {
        // For a linear map the Jacobian is its matrix, so the penalty is Σ w² and its gradient 2w.
        let weight = Tensor::from_slice(&[1.0_f32, -2.0, 0.5, 1.0, 0.0, 1.5])
            .view([3, 2])
            .set_requires_grad(true);
        let encode = &|rows: &Rows| Code { value: rows.to_dense().mm(&weight), gaussian: None };
        let input = &Rows::Dense(Tensor::ones([100_000, 3], tch::kind::FLOAT_CPU));
        let pass = Pass { input, code: &encode(input), encode, target: None, progress: None };
        let penalty = Contractive { weight: 1.0 }.term(&pass).unwrap().value;
        assert!((penalty.double_value(&[]) - 8.5).abs() < 0.2);
        let gradient = Tensor::run_backward(&[penalty], &[&weight], false, false).remove(0);
        assert!(gradient.allclose(&(&weight * 2.0), 0.0, 0.1, false));
    }
}
