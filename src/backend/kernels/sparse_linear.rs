//! The first layer as a gather, and its gradient as a scatter.

use tch::{Kind, Tensor};

use super::{
    Entries, math::add_scaled, rows_a_part, sides, unfilled, values, values_mut, vectorised,
};
use crate::backend::{
    SparseRows,
    shim::{in_parallel, record},
};

/// Beyond this share of inputs, a dense product is faster.
const DENSEST: f64 = 0.25;

/// None if the rows are too dense to gain.
pub fn sparse_linear(rows: &SparseRows, weight: &Tensor, bias: Option<&Tensor>) -> Option<Tensor> {
    let (batch, (inputs, outputs), entries) =
        (sides(&rows.values).0, sides(weight), Entries::of(rows));
    if entries.entries.len() as f64 > DENSEST * (batch * inputs) as f64 {
        return None;
    }
    let (weights, biases) = (values::<f32>(weight), bias.map(values::<f32>));
    let (mut output, part_rows) = (unfilled(batch, outputs), rows_a_part(batch, outputs));
    in_parallel(
        values_mut(&mut output).chunks_mut(part_rows * outputs).enumerate(),
        |(part, output)| {
            vectorised!(for (row, output) in (part * part_rows..).zip(output.chunks_mut(outputs)) {
                match biases {
                    Some(biases) => output.copy_from_slice(biases),
                    None => output.fill(0.0),
                }
                for &(input, value) in entries.row(row) {
                    add_scaled(output, value, &weights[input as usize * outputs..][..outputs]);
                }
            })
        },
    );

    let (has_bias, parameters) = (bias.is_some(), Vec::from_iter([weight].into_iter().chain(bias)));
    Some(record(output, &parameters, move |upstream| {
        let of_bias = has_bias.then(|| upstream.sum_dim_intlist(0, false, Kind::Float));
        [weight_gradient(&entries, upstream, inputs)].into_iter().chain(of_bias).collect()
    }))
}

/// Each thread owns some of the weight's rows, so no two write to one.
fn weight_gradient(entries: &Entries, upstream: &Tensor, inputs: usize) -> Tensor {
    let (outputs, upstream) = (sides(upstream).1, values::<f32>(upstream));
    let (mut gradient, part_rows) = (unfilled(inputs, outputs), rows_a_part(inputs, outputs));
    in_parallel(
        values_mut(&mut gradient).chunks_mut(part_rows * outputs).enumerate(),
        |(part, gradient)| {
            gradient.fill(0.0);
            vectorised!(for (row, upstream) in upstream.chunks(outputs).enumerate() {
                for &(input, value) in entries.row(row) {
                    let own_row = (input as usize).wrapping_sub(part * part_rows);
                    if own_row < part_rows {
                        add_scaled(&mut gradient[own_row * outputs..][..outputs], value, upstream);
                    }
                }
            })
        },
    );
    gradient
}
