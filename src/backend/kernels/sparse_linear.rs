//! The first layer as a gather, and its gradient as a scatter.

use tch::{Kind, Tensor};

use super::{Entries, math::add_scaled, memory::Buffer, rows_per_part, sides, values, vectorised};
use crate::backend::{SparseRows, shim::Kernel};

/// Beyond this share of inputs, a dense product is faster.
const DENSEST: f64 = 0.25;

/// `rows · weight + bias`, or None if the rows are too dense to gain. The gradients are of `weight`
/// and of any `bias`.
pub fn sparse_linear(rows: &SparseRows, weight: &Tensor, bias: Option<&Tensor>) -> Option<Kernel> {
    let (batch, _) = sides(&rows.values);
    let (inputs, outputs) = sides(weight);
    let entries = Entries::of(rows);
    if entries.entries.len() as f64 > DENSEST * (batch * inputs) as f64 {
        return None;
    }
    let weights = values::<f32>(weight);
    let biases = bias.map(values::<f32>);
    let [output] =
        Buffer::fill(batch, [outputs], rows_per_part(batch, outputs), |first_row, [output]| {
            vectorised!(for (row, output) in (first_row..).zip(output.chunks_mut(outputs)) {
                if let Some(biases) = biases {
                    output.copy_from_slice(biases);
                }
                for &(input, value) in entries.row(row) {
                    add_scaled(output, value, &weights[input as usize * outputs..][..outputs]);
                }
            })
        });

    let has_bias = bias.is_some();
    Some(Kernel::new(output.into_tensor(), move |upstream| {
        let of_bias = has_bias.then(|| upstream.sum_dim_intlist(0, false, Kind::Float));
        [weight_gradient(&entries, upstream, inputs)].into_iter().chain(of_bias).collect()
    }))
}

/// `rowsᵀ · upstream`. Each thread owns some of the weight's rows, so no two write to one.
fn weight_gradient(entries: &Entries, upstream: &Tensor, inputs: usize) -> Tensor {
    let (_, outputs) = sides(upstream);
    let upstream = values::<f32>(upstream);
    let part_rows = rows_per_part(inputs, outputs);
    let [gradient] = Buffer::fill_in_blocks(
        inputs,
        [outputs],
        part_rows,
        part_rows,
        |first_input, [gradient]| {
            vectorised!(for (row, upstream) in upstream.chunks(outputs).enumerate() {
                for &(input, value) in entries.row(row) {
                    let own_row = (input as usize).wrapping_sub(first_input);
                    if own_row < part_rows {
                        add_scaled(&mut gradient[own_row * outputs..][..outputs], value, upstream);
                    }
                }
            })
        },
    );
    gradient.into_tensor()
}
