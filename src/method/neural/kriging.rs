//! Ordinary kriging: weights for neighbours that do not count a clump of near copies as so many
//! independent witnesses, as weights by distance alone would.

/// The weights `w` that solve `(C + nugget·I)·w + μ = c` with `Σ w = 1`.
///
/// `covariances` is the `[n, n]` matrix `C` among the neighbours, and `to_query` the `[n]` vector `c`
/// between each of them and the scan. With `a` and `b` the solutions for the right-hand sides `c`
/// and all ones, `w = a + b·(1 − Σ a) / Σ b`.
pub fn kriging_weights(covariances: Vec<Vec<f64>>, to_query: &[f64], nugget: f64) -> Vec<f64> {
    let count = to_query.len();
    // `[n, n + 2]`: the matrix, and then the two right-hand sides.
    let mut rows = covariances;
    for (index, row) in rows.iter_mut().enumerate() {
        row[index] += nugget;
        row.extend([to_query[index], 1.0]);
    }
    // Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
    for step in 0..count {
        let pivot_row: Vec<f64> =
            rows[step][step..].iter().map(|value| value / rows[step][step]).collect();
        for (index, row) in rows.iter_mut().enumerate() {
            // That leaves 1 in this column of the pivot's own row, and 0 in the others.
            let times = row[step] - f64::from(index == step);
            for (value, pivot) in row[step..].iter_mut().zip(&pivot_row) {
                *value -= times * pivot;
            }
        }
    }
    let sum_a: f64 = rows.iter().map(|row| row[count]).sum();
    let sum_b: f64 = rows.iter().map(|row| row[count + 1]).sum();
    let shortfall = (1.0 - sum_a) / sum_b;
    rows.iter().map(|row| row[count] + shortfall * row[count + 1]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_weights_solve_the_kriging_equations() {
        let covariances = vec![vec![1.0, 0.6, 0.2], vec![0.6, 1.0, 0.4], vec![0.2, 0.4, 1.0]];
        let to_query = [0.8, 0.7, 0.3];
        let weights = kriging_weights(covariances.clone(), &to_query, 0.1);
        assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-12);
        let mu = |row: usize| {
            let product: f64 = covariances[row].iter().zip(&weights).map(|(c, w)| c * w).sum();
            to_query[row] - product - 0.1 * weights[row]
        };
        assert!((mu(0) - mu(1)).abs() < 1e-12 && (mu(0) - mu(2)).abs() < 1e-12);
    }

    #[test]
    fn copies_share_one_vote() {
        let covariances = vec![vec![1.0, 1.0, 0.0], vec![1.0, 1.0, 0.0], vec![0.0, 0.0, 1.0]];
        let weights = kriging_weights(covariances, &[0.5; 3], 1e-6);
        assert!(
            weights.iter().zip([0.25, 0.25, 0.5]).all(|(a, b)| (a - b).abs() < 1e-5),
            "{weights:?}"
        );
    }
}
