//! LayerNorm and GELU in one pass each way.

use tch::{Device, Kind, Tensor};

use super::{math, rows_a_part, sides, unfilled, values, values_mut, vectorised};
use crate::backend::shim::{in_parallel, record};

pub fn layer_norm_gelu(rows: &Tensor, gain: &Tensor, shift: &Tensor, epsilon: f32) -> Tensor {
    let (batch, width) = sides(rows);
    let (gains, shifts, part) =
        (values::<f32>(gain), values::<f32>(shift), rows_a_part(batch, width));
    // For the way back, each row keeps its normalised values, GELU's slopes and 1 / deviation.
    let (mut output, mut kept) = (unfilled(batch, width), unfilled(batch, 2 * width + 1));
    let outputs = values_mut(&mut output)
        .chunks_mut(part * width)
        .zip(values_mut(&mut kept).chunks_mut(part * (2 * width + 1)));
    in_parallel(values::<f32>(rows).chunks(part * width).zip(outputs), |(rows, (output, kept))| {
        vectorised!(for ((row, output), kept) in
            rows.chunks(width).zip(output.chunks_mut(width)).zip(kept.chunks_mut(2 * width + 1))
        {
            let (normal, rest) = kept.split_at_mut(width);
            let (slopes, reciprocal) = rest.split_at_mut(width);
            reciprocal[0] = normalise(row, normal, epsilon);
            activate(normal, gains, shifts, output, slopes);
        })
    });

    let gains = gains.to_vec();
    record(output, &[rows, gain, shift], move |upstream| backward(upstream, &kept, &gains))
}

fn backward(upstream: &Tensor, kept: &Tensor, gains: &[f32]) -> Vec<Tensor> {
    let (batch, width) = sides(upstream);
    let part = rows_a_part(batch, width);
    let mut of_rows = unfilled(batch, width);
    let mut sums =
        Tensor::zeros([batch.div_ceil(part) as i64, 2, width as i64], (Kind::Float, Device::Cpu));
    let inputs = values::<f32>(upstream)
        .chunks(part * width)
        .zip(values::<f32>(kept).chunks(part * (2 * width + 1)));
    let outputs = values_mut(&mut of_rows)
        .chunks_mut(part * width)
        .zip(values_mut(&mut sums).chunks_mut(2 * width));
    in_parallel(inputs.zip(outputs), |((upstream, kept), (of_rows, sums))| {
        let (of_gain, of_shift) = sums.split_at_mut(width);
        vectorised!(for ((upstream, kept), of_row) in
            upstream.chunks(width).zip(kept.chunks(2 * width + 1)).zip(of_rows.chunks_mut(width))
        {
            row_backward(upstream, kept, gains, of_row, of_gain, of_shift);
        })
    });
    [of_rows].into_iter().chain(sums.sum_dim_intlist(0, false, Kind::Float).unbind(0)).collect()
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

#[inline(always)]
fn activate(normal: &[f32], gains: &[f32], shifts: &[f32], output: &mut [f32], slopes: &mut [f32]) {
    for (((normal, gain), shift), (output, slope)) in
        normal.iter().zip(gains).zip(shifts).zip(output.iter_mut().zip(slopes))
    {
        (*output, *slope) = math::gelu(normal * gain + shift);
    }
}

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
    let (normal, slopes, reciprocal) = (&kept[..width], &kept[width..2 * width], kept[2 * width]);
    let (gains, of_row, of_gain, of_shift) =
        (&gains[..width], &mut of_row[..width], &mut of_gain[..width], &mut of_shift[..width]);
    for unit in 0..width {
        let before_gelu = upstream[unit] * slopes[unit];
        of_gain[unit] += before_gelu * normal[unit];
        of_shift[unit] += before_gelu;
        of_row[unit] = before_gelu * gains[unit];
    }
    let (mean, along) =
        (math::sum(of_row) / width as f32, math::dot(of_row, normal) / width as f32);
    for (value, normal) in of_row.iter_mut().zip(normal) {
        *value = (*value - mean - normal * along) * reciprocal;
    }
}
