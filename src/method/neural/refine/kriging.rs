//! Ordinary kriging: weights for neighbours that do not count a clump of near copies as so many
//! independent witnesses, as weights by distance alone would.

use std::array;

use crate::backend::vectorised;

/// Rows are padded to a multiple of this, so that their short loops have no remainder.
const LANES: usize = 4;

/// The weights `w` that solve `(C + nugget·I)·w + μ = c` with `Σ w = 1`.
///
/// `covariances` is the `[n, n]` matrix `C` among the neighbours, row by row, and `to_query` the `[n]`
/// vector `c` between each of them and the scan. With `a` and `b` the solutions for the right-hand
/// sides `c` and all ones, `w = a + b·(1 − Σ a) / Σ b`.
pub fn kriging_weights(covariances: &[f64], to_query: &[f64], nugget: f64) -> Vec<f64> {
    let count = to_query.len();
    // Each row of `C + nugget·I` is followed by its two right-hand sides, and by zeros.
    let width = (count + 2).next_multiple_of(LANES);
    let mut augmented = vec![0.0; count * width];
    for (index, row) in augmented.chunks_exact_mut(width).enumerate() {
        row[..count].copy_from_slice(&covariances[index * count..][..count]);
        row[index] += nugget;
        row[count] = to_query[index];
        row[count + 1] = 1.0;
    }
    let mut solutions = vec![[0.0; 2]; count];
    vectorised!(solve(&mut augmented, width, &mut solutions));
    let sum_a: f64 = solutions.iter().map(|[a, _]| a).sum();
    let sum_b: f64 = solutions.iter().map(|[_, b]| b).sum();
    let shortfall = (1.0 - sum_a) / sum_b;
    solutions.iter().map(|[a, b]| a + shortfall * b).collect()
}

/// Gaussian elimination. The matrix is positive definite, so it needs no pivoting, and symmetric, so
/// only its upper half is kept up.
#[inline(always)]
fn solve(augmented: &mut [f64], width: usize, solutions: &mut [[f64; 2]]) {
    let count = solutions.len();
    for step in 0..count {
        let (above, below) = augmented.split_at_mut((step + 1) * width);
        let pivot_row = &above[step * width..];
        let reciprocal = pivot_row[step].recip();
        for (index, row) in (step + 1..).zip(below.chunks_exact_mut(width)) {
            let times = -pivot_row[index] * reciprocal;
            let blocks = &mut row.as_chunks_mut::<LANES>().0[index / LANES..];
            let pivots = &pivot_row.as_chunks::<LANES>().0[index / LANES..];
            for (block, pivots) in blocks.iter_mut().zip(pivots) {
                *block = array::from_fn(|lane| times.mul_add(pivots[lane], block[lane]));
            }
        }
    }
    for (step, row) in augmented.chunks_exact(width).enumerate().rev() {
        let mut rest = [row[count], row[count + 1]];
        // From the far end, so that only the last term waits for the row below.
        for (value, solved) in row[step + 1..count].iter().zip(&solutions[step + 1..]).rev() {
            rest[0] -= value * solved[0];
            rest[1] -= value * solved[1];
        }
        solutions[step] = rest.map(|value| value / row[step]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_solve_the_kriging_equations() {
        let covariances = [vec![1.0, 0.6, 0.2], vec![0.6, 1.0, 0.4], vec![0.2, 0.4, 1.0]];
        let to_query = [0.8, 0.7, 0.3];
        let weights = kriging_weights(&covariances.concat(), &to_query, 0.1);
        assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        let mu = |row: usize| {
            let product: f64 = covariances[row].iter().zip(&weights).map(|(c, w)| c * w).sum();
            to_query[row] - product - 0.1 * weights[row]
        };
        assert!((mu(0) - mu(1)).abs() < 1e-12 && (mu(0) - mu(2)).abs() < 1e-12);
    }

    #[test]
    fn copies_share_one_vote() {
        let covariances = [vec![1.0, 1.0, 0.0], vec![1.0, 1.0, 0.0], vec![0.0, 0.0, 1.0]];
        let weights = kriging_weights(&covariances.concat(), &[0.5; 3], 1e-6);
        assert!(
            weights.iter().zip([0.25, 0.25, 0.5]).all(|(a, b)| (a - b).abs() < 1e-5),
            "{weights:?}"
        );
    }
}
