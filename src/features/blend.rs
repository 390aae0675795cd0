//! Scans from between the surveyed positions, made by blending two that are near each other.

use tch::Tensor;

use crate::backend::{SparseRows, ops, random};

/// `pairs` is `[batch, 2·slots]`: a scan's decibels above the floor, and then its partner's. `share`
/// is `[batch, 1]`: how far to go towards the partner.
///
/// An access point that both heard gets `(1 − share)·own + share·partner`. One that only one heard
/// is kept whole or not at all, with probability `1 − share` or `share`: a receiver at the edge of
/// its range hears a weak signal or none, never a fraction of one.
///
/// The masks are floats of 0 and 1, compared in place, so that they multiply with no cast.
pub fn blend(pairs: &SparseRows, share: &Tensor) -> SparseRows {
    // For each slot, what the other scan of the pair heard of that access point.
    let counterparts = ops::values_at(pairs, &pairs.columns) - &pairs.values;
    let [own, partner] = halves(&pairs.values);
    let [own_counterparts, _] = halves(&counterparts);
    let [mut own_is_shared, mut partner_is_shared] =
        halves(&counterparts.minimum(&pairs.values).gt_(0.0));
    let blended = own.lerp_tensor(&own_counterparts, &(&own_is_shared * share));

    let follows_partner = random::uniform_like(&own).lt_tensor_(share);
    let keeps_own = own_is_shared.ge_tensor_(&follows_partner);
    let takes_partner = partner_is_shared.lt_tensor_(&follows_partner);
    ops::packed(pairs.with_values(Tensor::cat(&[blended * keeps_own, partner * takes_partner], 1)))
}

fn halves(values: &Tensor) -> [Tensor; 2] {
    let slots = values.size()[1] / 2;
    [values.narrow(1, 0, slots), values.narrow(1, slots, slots)]
}

#[cfg(test)]
mod tests {
    use tch::Kind;

    use super::*;
    use crate::backend::to_vec;

    #[test]
    fn shared_readings_are_interpolated_and_the_others_are_kept_whole_or_dropped() {
        const BATCH: i64 = 20_000;
        // The scan hears 0 and 1, and its partner 1 and 2.
        let pairs = SparseRows {
            columns: Tensor::from_slice(&[0_i64, 1, 1, 2]).repeat([BATCH, 1]),
            values: Tensor::from_slice(&[10.0_f32, 20.0, 40.0, 30.0]).repeat([BATCH, 1]),
            width: 3,
        };
        let blended = blend(&pairs, &Tensor::from(0.25_f32).repeat([BATCH, 1])).to_dense();
        for row in to_vec(&blended).chunks(3) {
            assert!(
                [0.0, 10.0].contains(&row[0]) && row[1] == 25.0 && [0.0, 30.0].contains(&row[2])
            );
        }
        let heard = to_vec(&blended.sign().mean_dim(0, false, Kind::Float));
        assert!((heard[0] - 0.75).abs() < 0.02 && (heard[2] - 0.25).abs() < 0.02, "{heard:?}");
    }
}
