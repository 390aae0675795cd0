//! A dense layer whose matrix products are shared out among threads, each a block for libtorch.

use tch::{Kind, Tensor, kind::FLOAT_CPU};

use super::sides;
use crate::backend::{shim::Kernel, threads::in_parallel};

/// Below this many multiplications, waking another thread costs more than it saves.
const MIN_PRODUCTS_PER_PART: usize = 200_000;
const MIN_ROWS_PER_PART: usize = 64;

/// `result = left · right + bias`
struct Block {
    result: Tensor,
    left: Tensor,
    right: Tensor,
    bias: Option<Tensor>,
}

/// `rows · weight + bias`, or None if one thread is enough. The gradients are of `rows`, `weight`
/// and any `bias`.
pub fn dense_linear(rows: &Tensor, weight: &Tensor, bias: Option<&Tensor>) -> Option<Kernel> {
    let parts =
        rayon::current_num_threads().min(sides(rows).0 * weight.numel() / MIN_PRODUCTS_PER_PART);
    if parts < 2 {
        return None;
    }
    let rows = rows.detach();
    let weight = weight.detach();
    let (output, blocks) = blocks_of(&rows, &weight, bias.map(Tensor::detach), parts);
    in_parallel(blocks.into_iter(), Block::multiply);

    let has_bias = bias.is_some();
    Some(Kernel::new(output, move |upstream| {
        // The two products are the same amount of work, so each takes half of the threads.
        let (of_rows, mut blocks) = blocks_of(upstream, &weight.tr(), None, parts / 2);
        let (of_weight, more) = blocks_of(&rows.tr(), upstream, None, parts / 2);
        blocks.extend(more);
        let to_sum = upstream.shallow_clone();
        let ((), of_bias) = rayon::join(
            || in_parallel(blocks.into_iter(), Block::multiply),
            move || has_bias.then(|| to_sum.sum_dim_intlist(0, false, Kind::Float)),
        );
        [of_rows, of_weight].into_iter().chain(of_bias).collect()
    }))
}

/// The product, not yet filled, and the blocks that fill it. They part its rows, as the kernels before
/// and after do, unless those are so few that every thread would mostly be reading all of `right`.
fn blocks_of(
    left: &Tensor,
    right: &Tensor,
    bias: Option<Tensor>,
    parts: usize,
) -> (Tensor, Vec<Block>) {
    let shape = [sides(left).0, sides(right).1];
    let product = Tensor::empty(shape.map(|side| side as i64), FLOAT_CPU);
    let axis = usize::from(shape[0] < MIN_ROWS_PER_PART * parts && shape[1] > shape[0]);
    let size = shape[axis].div_ceil(parts).next_multiple_of(16);
    let block = |start: usize| {
        let part = |tensor: &Tensor, along: i64| {
            tensor.narrow(along, start as i64, size.min(shape[axis] - start) as i64)
        };
        match axis {
            0 => Block {
                result: part(&product, 0),
                left: part(left, 0),
                right: right.shallow_clone(),
                bias: bias.as_ref().map(Tensor::shallow_clone),
            },
            _ => Block {
                result: part(&product, 1),
                left: left.shallow_clone(),
                right: part(right, 1),
                bias: bias.as_ref().map(|bias| part(bias, 0)),
            },
        }
    };
    let blocks = (0..shape[axis]).step_by(size).map(block).collect();
    (product, blocks)
}

impl Block {
    fn multiply(self) {
        _ = match &self.bias {
            Some(bias) => bias.addmm_out(&self.result, &self.left, &self.right),
            None => self.left.mm_out(&self.result, &self.right),
        };
    }
}
