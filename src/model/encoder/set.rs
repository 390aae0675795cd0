//! A scan as a set: each heard access point is a token, and attention pools the tokens.
//!
//! For an access point `a` with input value `v`, and a head `h`:
//!
//! ```text
//! token(a)  = GELU(embedding[a] + v·level_embedding[a])
//! pooled(h) = Σ over heard a of softmax_a(token(a)·query[h] / √width)·token(a)
//! ```
//!
//! The heads' results, side by side, go through the dense layers of `model.encoder`.

use anyhow::Result;
use rand_pcg::Pcg64;
use tch::{Kind, Tensor, nn};

use super::{Code, Encoder, Stack};
use crate::{backend::Rows, model::layer::uniform_weight, settings::Model};

const TOKEN_WIDTH: i64 = 64;
const HEADS: i64 = 4;
/// As a score, it gets no attention. It is finite so that an empty scan gives no NaN.
const MASKED: f64 = -1e9;

struct SetEncoder {
    /// Both `[inputs, token width]`.
    embedding: Tensor,
    level_embedding: Tensor,
    /// `[token width, heads]`.
    queries: Tensor,
    dense: Stack,
}

pub fn build(
    root: &nn::Path,
    model: &Model,
    [height, width]: [i64; 2],
    rng: &mut Pcg64,
) -> Result<Box<dyn Encoder>> {
    let path = root / "tokens";
    let table = [height * width, TOKEN_WIDTH];
    Ok(Box::new(SetEncoder {
        embedding: uniform_weight(&path, "embedding", &table, 0.1, rng),
        level_embedding: uniform_weight(&path, "level_embedding", &table, 0.5, rng),
        queries: uniform_weight(&path, "queries", &[TOKEN_WIDTH, HEADS], 0.5, rng),
        dense: Stack::new(root, model, [1, HEADS * TOKEN_WIDTH], rng)?,
    }))
}

impl Encoder for SetEncoder {
    fn code_size(&self) -> i64 {
        self.dense.code_size()
    }

    fn encode(&self, input: &Rows, training: bool) -> Code {
        // A slot holds a heard access point, or is spare and has the value 0.
        let slots = input.to_sparse();
        let look_up = |table: &Tensor| {
            let rows = table.index_select(0, &slots.columns.reshape([-1]));
            rows.view([slots.columns.size()[0], -1, TOKEN_WIDTH])
        };
        let values = slots.values.unsqueeze(2); // [batch, slots, 1]
        let is_spare = values.eq(0.0);
        let tokens = look_up(&self.embedding).addcmul(&values, &look_up(&self.level_embedding));
        let tokens = tokens.gelu("none"); // [batch, slots, token width]

        let scores = tokens.matmul(&self.queries) / (TOKEN_WIDTH as f64).sqrt(); // [batch, slots, heads]
        let attention = scores.masked_fill(&is_spare, MASKED).softmax(1, Kind::Float);
        let attention = attention.masked_fill(&is_spare, 0.0);
        let pooled = attention.transpose(1, 2).bmm(&tokens); // [batch, heads, token width]
        self.dense.encode(&Rows::Dense(pooled.flatten(1, 2)), training)
    }

    fn weights_by_input(&self) -> Vec<&Tensor> {
        vec![&self.embedding, &self.level_embedding]
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::{backend::SparseRows, settings::Layers};

    #[test]
    fn the_code_depends_on_the_readings_but_not_on_their_order_or_padding() {
        let model = Layers::default().preset("set").unwrap().resolve().unwrap().model;
        let store = nn::VarStore::new(tch::Device::Cpu);
        let encoder = build(&store.root(), &model, [1, 5], &mut Pcg64::seed_from_u64(1)).unwrap();
        let code = |columns: &[i64], values: &[f32]| {
            let columns = Tensor::from_slice(columns).unsqueeze(0);
            let values = Tensor::from_slice(values).unsqueeze(0);
            encoder.encode(&Rows::Sparse(SparseRows { columns, values, width: 5 }), false).value
        };
        let expected = code(&[1, 3], &[0.5, 2.0]);
        assert!(code(&[3, 0, 1, 4], &[2.0, 0.0, 0.5, 0.0]).allclose(&expected, 1e-4, 1e-4, false));
        assert!(!code(&[1, 3], &[2.0, 0.5]).allclose(&expected, 1e-2, 1e-2, false));
        assert!(code(&[0, 0], &[0.0, 0.0]).allclose(&code(&[2], &[0.0]), 1e-4, 1e-4, false));
    }
}
