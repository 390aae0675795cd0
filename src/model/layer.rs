//! One layer: a linear map, an optional LayerNorm, and an activation.

use anyhow::{Result, ensure};
use rand::RngExt;
use rand_pcg::Pcg64;
use tch::{Tensor, nn};

use crate::{
    backend::{Rows, ops},
    settings::{Activation, Model},
};

const MAX_WEIGHTS_PER_LAYER: i64 = 1 << 28;
/// What the weights next to the input and the output are scaled by at the start.
pub const SMALL_START: f64 = 0.1;

/// Layers pass flat `[batch, features]` rows; a convolution unfolds them for itself.
#[derive(Clone, Copy, Debug)]
pub enum Map {
    Dense { inputs: i64, outputs: i64 },
    Convolution(Convolution),
}

#[derive(Clone, Copy, Debug)]
pub struct Convolution {
    /// Channels, height and width.
    pub from: [i64; 3],
    pub to: [i64; 3],
    pub kernel: [i64; 2],
    pub stride: [i64; 2],
    pub padding: [i64; 2],
}

#[derive(Clone, Copy)]
pub struct Style {
    pub bias: bool,
    pub layer_norm: bool,
    pub activation: Activation,
}

pub struct Layer {
    pub map: Map,
    /// Runs the map backwards, as a decoder layer does.
    pub transposed: bool,
    /// `[inputs, outputs]`, or `[to, from, height, width]` channels and kernel, of the forward map.
    pub weight: Tensor,
    pub bias: Option<Tensor>,
    /// Gain and shift.
    pub norm: Option<[Tensor; 2]>,
    pub activation: Activation,
}

impl Style {
    pub fn hidden(model: &Model) -> Self {
        Self { bias: model.bias, layer_norm: model.layer_norm, activation: model.activation }
    }

    /// With no norm.
    pub fn output(model: &Model, activation: Activation) -> Self {
        Self { bias: model.bias, layer_norm: false, activation }
    }
}

impl Map {
    /// Convolutions one after another. A picture one row high is convolved in one dimension.
    pub fn convolutions(
        mut from: [i64; 3],
        channels: &[i64],
        kernel: i64,
        stride: i64,
        padding: i64,
    ) -> Vec<Self> {
        let is_flat = from[1] == 1;
        let both = |value, flat| [if is_flat { flat } else { value }, value];
        let kernel = both(kernel, 1);
        let stride = both(stride, 1);
        let padding = both(padding, 0);
        let next = |&channels: &i64| {
            let side = |axis: usize| {
                (from[axis + 1] + 2 * padding[axis] - kernel[axis]) / stride[axis] + 1
            };
            let to = [channels, side(0), side(1)];
            Self::Convolution(Convolution {
                from: std::mem::replace(&mut from, to),
                to,
                kernel,
                stride,
                padding,
            })
        };
        channels.iter().map(next).collect()
    }

    /// Appends dense maps of these widths to `maps`, which start from `inputs` features.
    pub fn then_dense(mut maps: Vec<Self>, inputs: i64, widths: &[i64]) -> Vec<Self> {
        for &outputs in widths {
            maps.push(Self::Dense {
                inputs: maps.last().map_or(inputs, |map| map.sides()[1]),
                outputs,
            });
        }
        maps
    }

    /// The number of features going in and coming out.
    pub fn sides(self) -> [i64; 2] {
        match self {
            Self::Dense { inputs, outputs } => [inputs, outputs],
            Self::Convolution(c) => [c.from, c.to].map(|shape| shape.iter().product()),
        }
    }
}

impl Layer {
    pub fn new(path: nn::Path, map: Map, style: Style, rng: &mut Pcg64) -> Result<Self> {
        Self::build(path, map, false, None, style, rng)
    }

    /// A layer for each map, numbered from 0 under `path`. The last has a style of its own.
    pub fn stack(
        path: &nn::Path,
        maps: &[Map],
        hidden: Style,
        last: Style,
        rng: &mut Pcg64,
    ) -> Result<Vec<Self>> {
        let mut layers = Vec::new();
        for (index, &map) in maps.iter().enumerate() {
            let style = if index + 1 == maps.len() { last } else { hidden };
            layers.push(Self::new(path / index, map, style, rng)?);
        }
        Ok(layers)
    }

    /// The layer that undoes this one's change of shape, with this one's weight if `tied`.
    pub fn mirror(
        &self,
        path: nn::Path,
        tied: bool,
        style: Style,
        rng: &mut Pcg64,
    ) -> Result<Self> {
        match self.map {
            Map::Dense { inputs, outputs } if !tied => {
                Self::new(path, Map::Dense { inputs: outputs, outputs: inputs }, style, rng)
            }
            map => {
                Self::build(path, map, true, tied.then(|| self.weight.shallow_clone()), style, rng)
            }
        }
    }

    fn build(
        path: nn::Path,
        map: Map,
        transposed: bool,
        weight: Option<Tensor>,
        style: Style,
        rng: &mut Pcg64,
    ) -> Result<Self> {
        let (shape, units) = match map {
            Map::Dense { inputs, outputs } => (vec![inputs, outputs], [inputs, outputs]),
            Map::Convolution(c) => {
                (vec![c.to[0], c.from[0], c.kernel[0], c.kernel[1]], [c.from[0], c.to[0]])
            }
        };
        let weights = shape.iter().product::<i64>();
        let end = usize::from(!transposed);
        ensure!(
            weights <= MAX_WEIGHTS_PER_LAYER,
            "a layer of shape {shape:?} has over {MAX_WEIGHTS_PER_LAYER} weights; choose narrower layers"
        );

        // PyTorch's default: ±1 / √(fan-in).
        let bound = ((units[end] as f32) / weights as f32).sqrt();
        let mut uniform = |name, shape: &[i64]| uniform_weight(&path, name, shape, bound, rng);
        let features = [map.sides()[end]];
        Ok(Self {
            map,
            transposed,
            weight: weight.unwrap_or_else(|| uniform("weight", &shape)),
            bias: style.bias.then(|| uniform("bias", &[units[end]])),
            norm: style
                .layer_norm
                .then(|| [path.ones("gain", &features), path.zeros("shift", &features)]),
            activation: style.activation,
        })
    }

    /// Scales the starting weights and bias.
    pub fn shrink(&self, factor: f64) {
        for parameter in [&self.weight].into_iter().chain(&self.bias) {
            _ = parameter.detach().g_mul_scalar_(factor);
        }
    }

    pub fn forward(&self, rows: &Rows) -> Tensor {
        let mapped = self.affine(rows);
        match &self.norm {
            Some([gain, shift]) if self.activation == Activation::Gelu => {
                ops::layer_norm_gelu(&mapped, gain, shift)
            }
            Some([gain, shift]) => activate(self.activation, ops::layer_norm(&mapped, gain, shift)),
            None => activate(self.activation, mapped),
        }
    }

    /// The output before any norm and activation.
    pub fn affine(&self, rows: &Rows) -> Tensor {
        let weight = &self.weight;
        let bias = self.bias.as_ref();
        let unfolded = |[channels, height, width]: [i64; 3]| {
            rows.to_dense().reshape([-1, channels, height, width])
        };
        match (self.map, self.transposed) {
            (Map::Dense { .. }, false) => ops::linear(rows, weight, bias),
            (Map::Dense { .. }, true) => ops::linear(rows, &weight.transpose(-2, -1), bias),
            (Map::Convolution(c), false) => {
                unfolded(c.from).conv2d(weight, bias, c.stride, c.padding, [1, 1], 1).flatten(1, -1)
            }
            (Map::Convolution(c), true) => unfolded(c.to)
                .conv_transpose2d(weight, bias, c.stride, c.padding, c.left_over(), 1, [1, 1])
                .flatten(1, -1),
        }
    }
}

impl Convolution {
    /// The rows and columns that the stride passed over, which a transposed convolution adds back.
    pub fn left_over(self) -> [i64; 2] {
        [0, 1].map(|axis| {
            (self.from[axis + 1] + 2 * self.padding[axis] - self.kernel[axis]) % self.stride[axis]
        })
    }
}

/// A trainable weight, uniform in ±`bound`. It is drawn on the host, so that every device starts
/// from the same values.
pub fn uniform_weight(
    path: &nn::Path,
    name: &str,
    shape: &[i64],
    bound: f32,
    rng: &mut Pcg64,
) -> Tensor {
    let count: i64 = shape.iter().product();
    let values: Vec<f32> = (0..count).map(|_| rng.random_range(-bound..=bound)).collect();
    path.add(name, Tensor::from_slice(&values).view(shape).to(path.device()), true)
}

pub fn activate(activation: Activation, rows: Tensor) -> Tensor {
    match activation {
        Activation::Linear => rows,
        Activation::Sigmoid => rows.sigmoid(),
        Activation::Tanh => rows.tanh(),
        Activation::Relu => rows.relu(),
        Activation::Elu => rows.elu(),
        Activation::Gelu => rows.gelu("none"),
    }
}
