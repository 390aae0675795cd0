//! LayerNorm and GELU in one pass each way.

use std::sync::Mutex;

use tch::{Kind, Tensor};

use super::{math, memory::Buffer, rows_per_part, sides, values, vectorised};
use crate::backend::shim::Kernel;

/// `GELU(gain·normal + shift)`, where `normal` is each of `[batch, width]` rows less its mean and
/// over its deviation. The gradients are of `rows`, `gain` and `shift`.
pub fn layer_norm_gelu(rows: &Tensor, gain: &Tensor, shift: &Tensor, epsilon: f32) -> Kernel {
    let (batch, width) = sides(rows);
    let inputs = values::<f32>(rows);
    let gains = values::<f32>(gain).to_vec();
    let shifts = values::<f32>(shift);
    if !rows.requires_grad() {
        return Kernel::forward_only(forward_only(inputs, &gains, shifts, epsilon));
    }
    // For the way back, each row keeps its normalised values, GELU's slopes and 1 / deviation.
    let widths = [width, 2 * width + 1];
    let [output, kept] =
        Buffer::fill(batch, widths, rows_per_part(batch, width), |first_row, [output, kept]| {
            let rows = inputs[first_row * width..].chunks(width);
            vectorised!(for ((row, output), kept) in
                rows.zip(output.chunks_mut(width)).zip(kept.chunks_mut(widths[1]))
            {
                let (normal, rest) = kept.split_at_mut(width);
                let (slopes, reciprocal) = rest.split_at_mut(width);
                reciprocal[0] = normalise(row, normal, epsilon);
                scale_and_shift(normal, &gains, shifts, output, slopes);
                for (value, slope) in output.iter_mut().zip(slopes) {
                    (*value, *slope) = math::gelu(*value, *slope);
                }
            })
        });
    Kernel::new(output.into_tensor(), move |upstream| backward(upstream, kept.values(), &gains))
}

fn forward_only(inputs: &[f32], gains: &[f32], shifts: &[f32], epsilon: f32) -> Tensor {
    let width = gains.len();
    let batch = inputs.len() / width;
    let [output] =
        Buffer::fill(batch, [width], rows_per_part(batch, width), |first_row, [output]| {
            let rows = inputs[first_row * width..].chunks(width);
            let mut normal = vec![0.0; width];
            let mut densities = vec![0.0; width];
            vectorised!(for (row, output) in rows.zip(output.chunks_mut(width)) {
                normalise(row, &mut normal, epsilon);
                scale_and_shift(&normal, gains, shifts, output, &mut densities);
                for (value, &density) in output.iter_mut().zip(&densities) {
                    *value = math::gelu(*value, density).0;
                }
            })
        });
    output.into_tensor()
}

fn backward(upstream: &Tensor, kept: &[f32], gains: &[f32]) -> Vec<Tensor> {
    let (batch, width) = sides(upstream);
    let upstream = values::<f32>(upstream);
    let part_rows = rows_per_part(batch, width);
    // Each part adds up its own rows' gradients of the gain and the shift: `[parts, 2, width]`.
    let sums: Vec<_> =
        (0..batch.div_ceil(part_rows)).map(|_| Mutex::new(vec![0.0; 2 * width])).collect();
    let [of_rows] = Buffer::fill(batch, [width], part_rows, |first_row, [of_rows]| {
        let mut sums = sums[first_row / part_rows].lock().expect("one thread has this part");
        let (of_gain, of_shift) = sums.split_at_mut(width);
        let upstream = upstream[first_row * width..].chunks(width);
        let kept = kept[first_row * (2 * width + 1)..].chunks(2 * width + 1);
        vectorised!(for ((upstream, kept), of_row) in
            upstream.zip(kept).zip(of_rows.chunks_mut(width))
        {
            row_backward(upstream, kept, gains, of_row, of_gain, of_shift);
        })
    });
    let sums: Vec<Vec<f32>> =
        sums.into_iter().map(|part| part.into_inner().expect("no part panicked")).collect();
    let sums = Tensor::from_slice(&sums.concat()).view([-1, 2, width as i64]);
    [of_rows.into_tensor()]
        .into_iter()
        .chain(sums.sum_dim_intlist(0, false, Kind::Float).unbind(0))
        .collect()
}

/// Returns 1 / deviation.
#[inline(always)]
fn normalise(row: &[f32], normal: &mut [f32], epsilon: f32) -> f32 {
    let mean = math::sum(row) / row.len() as f32;
    for (normal, value) in normal.iter_mut().zip(row) {
        *normal = value - mean;
    }
    let reciprocal = (math::dot(normal, normal) / row.len() as f32 + epsilon).sqrt().recip();
    math::scale(normal, reciprocal);
    reciprocal
}

/// Writes `gain·normal + shift`, and the density there that GELU needs.
#[inline(always)]
fn scale_and_shift(
    normal: &[f32],
    gains: &[f32],
    shifts: &[f32],
    values: &mut [f32],
    densities: &mut [f32],
) {
    for (((normal, gain), shift), (value, density)) in
        normal.iter().zip(gains).zip(shifts).zip(values.iter_mut().zip(densities))
    {
        *value = normal.mul_add(*gain, *shift);
        *density = math::normal_density(*value);
    }
}

/// With `g` the gradient of `normal`, the row's is `(g − mean(g) − normal·mean(g·normal)) / deviation`.
#[inline(always)]
fn row_backward(
    upstream: &[f32],
    kept: &[f32],
    gains: &[f32],
    of_row: &mut [f32],
    of_gain: &mut [f32],
    of_shift: &mut [f32],
) {
    let width = upstream.len();
    let normal = &kept[..width];
    let slopes = &kept[width..2 * width];
    let reciprocal = kept[2 * width];
    let gains = &gains[..width];
    let of_row = &mut of_row[..width];
    let of_gain = &mut of_gain[..width];
    let of_shift = &mut of_shift[..width];
    for unit in 0..width {
        let before_gelu = upstream[unit] * slopes[unit];
        of_gain[unit] += before_gelu * normal[unit];
        of_shift[unit] += before_gelu;
        of_row[unit] = before_gelu * gains[unit];
    }
    let mean = math::sum(of_row) / width as f32;
    let along = math::dot(of_row, normal) / width as f32;
    for (value, normal) in of_row.iter_mut().zip(normal) {
        *value = (*value - mean - normal * along) * reciprocal;
    }
}
