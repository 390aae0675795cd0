//! Scans from between the surveyed positions, made by blending two that are near each other.

use tch::Tensor;

use crate::backend::SparseRows;

/// `pairs` has the heights of each scan and then of its partner, side by side in one row. `share`
/// is `[batch, 1]`: how far to go towards the partner.
///
/// What both heard is interpolated in decibels. What one heard is kept whole or not at all, since a
/// receiver at the edge of its range hears a weak signal or none, never a fraction of one.
pub fn blend(pairs: &SparseRows, share: &Tensor) -> SparseRows {
    let halves = |values: &Tensor| values.chunk(2, 1);
    let others = pairs.to_dense().gather(1, &pairs.columns, false) - &pairs.values;
    let (heights, both_heard) =
        (halves(&pairs.values), halves(&others.minimum(&pairs.values).sign_().relu_()));
    // Own readings stay with probability 1 − share, and the partner's come with probability share.
    let draws = heights[0].rand_like();
    let own_stays = (&draws - share).sign_().maximum(&both_heard[0]);
    let theirs_comes = ((share - draws).sign_() - &both_heard[1]).relu_();

    let own = heights[0].lerp_tensor(&halves(&others)[0], &(&both_heard[0] * share)) * own_stays;
    pairs.with_values(Tensor::cat(&[own, &heights[1] * theirs_comes], 1))
}
