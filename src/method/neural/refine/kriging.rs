//! Ordinary kriging: weights for neighbours that do not count a clump of near copies as so many
//! independent witnesses, as weights by distance alone would.

use crate::backend::vectorised;

/// The weights `w` that solve `(C + nugget·I)·w + μ = c` with `Σ w = 1`.
///
/// `covariances` is the `[n, n]` matrix `C` among the neighbours, row by row, and `to_query` the `[n]`
/// vector `c` between each of them and the scan. With `a` and `b` the solutions for the right-hand
/// sides `c` and all ones, `w = a + b·(1 − Σ a) / Σ b`.
pub fn kriging_weights(mut covariances: Vec<f64>, to_query: &[f64], nugget: f64) -> Vec<f64> {
    let count = to_query.len();
    covariances.iter_mut().step_by(count + 1).for_each(|diagonal| *diagonal += nugget);
    let mut solutions: Vec<[f64; 2]> =
        to_query.iter().map(|&covariance| [covariance, 1.0]).collect();
    vectorised!(solve(&mut covariances, &mut solutions));
    let sum_a: f64 = solutions.iter().map(|[a, _]| a).sum();
    let sum_b: f64 = solutions.iter().map(|[_, b]| b).sum();
    let shortfall = (1.0 - sum_a) / sum_b;
    solutions.iter().map(|[a, b]| a + shortfall * b).collect()
}

/// Turns two right-hand sides into their solutions, by Gaussian elimination. The matrix is positive
/// definite, so it needs no pivoting, and symmetric, so only its upper half is kept up.
#[inline(always)]
fn solve(matrix: &mut [f64], sides: &mut [[f64; 2]]) {
    let count = sides.len();
    for step in 0..count {
        let (above, below) = matrix.split_at_mut((step + 1) * count);
        let pivot_row = &above[step * count..];
        let reciprocal = pivot_row[step].recip();
        let pivot_side = sides[step];
        for (index, row) in (step + 1..).zip(below.chunks_exact_mut(count)) {
            let times = pivot_row[index] * reciprocal;
            for (value, pivot) in row[index..].iter_mut().zip(&pivot_row[index..]) {
                *value -= times * pivot;
            }
            sides[index][0] -= times * pivot_side[0];
            sides[index][1] -= times * pivot_side[1];
        }
    }
    for (step, row) in matrix.chunks_exact(count).enumerate().rev() {
        let mut rest = sides[step];
        for (value, solved) in row[step + 1..].iter().zip(&sides[step + 1..]) {
            rest[0] -= value * solved[0];
            rest[1] -= value * solved[1];
        }
        sides[step] = rest.map(|value| value / row[step]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_solve_the_kriging_equations() {
        let covariances = [vec![1.0, 0.6, 0.2], vec![0.6, 1.0, 0.4], vec![0.2, 0.4, 1.0]];
        let to_query = [0.8, 0.7, 0.3];
        let weights = kriging_weights(covariances.concat(), &to_query, 0.1);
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
        let weights = kriging_weights(covariances.concat(), &[0.5; 3], 1e-6);
        assert!(
            weights.iter().zip([0.25, 0.25, 0.5]).all(|(a, b)| (a - b).abs() < 1e-5),
            "{weights:?}"
        );
    }
}
