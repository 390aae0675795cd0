//! Layers one after another: any convolutions, and then dense layers down to the code.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Tensor, nn};

use super::{Code, Encoder};
use crate::{
    backend::Rows,
    model::layer::{Layer, Map, SMALL_START, Style},
    settings::{Activation, CodeKind, Model},
};

pub struct Stack {
    /// The last gives the code, or its mean.
    layers: Vec<Layer>,
    /// Beside the last layer, in a variational model.
    log_variance: Option<Layer>,
    dropout: f64,
}

pub fn build(
    root: &nn::Path,
    model: &Model,
    shape: [i64; 2],
    rng: &mut Pcg64,
) -> Result<Box<dyn Encoder>> {
    Ok(Box::new(Stack::new(root, model, shape, rng)?))
}

impl Stack {
    pub fn new(
        root: &nn::Path,
        model: &Model,
        [height, width]: [i64; 2],
        rng: &mut Pcg64,
    ) -> Result<Self> {
        let hidden = Style::hidden(model);
        let code = match model.code_kind() {
            CodeKind::Deterministic(activation) => {
                Style { activation, layer_norm: model.has_code_norm(), ..hidden }
            }
            CodeKind::Gaussian => Style::output(model, Activation::Linear),
        };
        let convolutions = Map::convolutions(
            [1, height, width],
            &model.channels,
            model.kernel,
            model.stride,
            model.kernel / 2,
        );
        let maps = Map::then_dense(convolutions, height * width, &model.encoder);
        let layers = Layer::stack(&(root / "encoder"), &maps, hidden, code, rng)?;
        let log_variance = match model.code_kind() {
            CodeKind::Deterministic(_) => None,
            CodeKind::Gaussian => {
                Some(Layer::new(root / "log_variance", maps[maps.len() - 1], code, rng)?)
            }
        };
        // LayerNorm ignores the first layer's scale, so starting it small only lets it learn sooner.
        if layers[0].norm.is_some() {
            layers[0].shrink(SMALL_START);
        }
        Ok(Self { layers, log_variance, dropout: model.dropout })
    }

    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// What the first `depth` layers make of the input. None at depth 0.
    pub fn hidden(&self, input: &Rows, depth: usize, training: bool) -> Option<Rows> {
        let mut rows = None;
        for layer in &self.layers[..depth] {
            let output = layer.forward(rows.as_ref().unwrap_or(input));
            rows = Some(Rows::Dense(output.dropout(self.dropout, training)));
        }
        rows
    }

    /// One layer's output. A variational code is `mean + exp(log variance / 2)·noise` in training,
    /// and its mean otherwise.
    pub fn encode_at(&self, depth: usize, below: &Rows, training: bool) -> Code {
        let mean = self.layers[depth].forward(below);
        let Some(layer) = self.log_variance.as_ref().filter(|_| depth + 1 == self.layers.len())
        else {
            return Code { value: mean, gaussian: None };
        };
        let log_variance = layer.forward(below);
        let value = if training {
            &mean + (&log_variance * 0.5).exp() * mean.randn_like()
        } else {
            mean.shallow_clone()
        };
        Code { value, gaussian: Some([mean, log_variance]) }
    }
}

impl Encoder for Stack {
    fn code_size(&self) -> i64 {
        self.layers[self.layers.len() - 1].map.sides()[1]
    }

    fn encode(&self, input: &Rows, training: bool) -> Code {
        let top = self.layers.len() - 1;
        let below = self.hidden(input, top, training);
        self.encode_at(top, below.as_ref().unwrap_or(input), training)
    }

    fn weights_by_input(&self) -> Vec<&Tensor> {
        let beside = self.log_variance.iter().filter(|_| self.layers.len() == 1);
        let first = [&self.layers[0]].into_iter().chain(beside);
        first
            .filter(|layer| matches!(layer.map, Map::Dense { .. }))
            .map(|layer| &layer.weight)
            .collect()
    }

    fn as_stack(&self) -> Option<&Stack> {
        Some(self)
    }
}
