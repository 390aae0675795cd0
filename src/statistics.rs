//! Means, quantiles, samples and distances. A mean or quantile of no values is None.

pub fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    quantile(values, 0.5)
}

/// The value that `share` of the values lie below. It interpolates between ranks, as NumPy does.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    let rank = share * values.len().checked_sub(1)? as f64;
    let (_, &mut below, larger) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = larger.iter().copied().reduce(f64::min).unwrap_or(below);
    Some(below + (above - below) * rank.fract())
}

/// At most `count` of the items, each from the middle of an equal part.
pub fn evenly_spaced<T: Clone>(items: &[T], count: usize) -> Vec<T> {
    let count = count.min(items.len());
    (0..count).map(|index| items[(2 * index + 1) * items.len() / (2 * count)].clone()).collect()
}

/// The median of the points along each axis.
pub fn median_point(points: impl Iterator<Item = [f64; 2]> + Clone) -> Option<[f64; 2]> {
    Some([median(points.clone().map(|point| point[0]))?, median(points.map(|point| point[1]))?])
}

pub fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_interpolate_between_ranks() {
        let values = [10.0, 1.0, 4.0, 2.0];
        assert_eq!(
            [0.0, 0.5, 0.75, 1.0].map(|share| quantile(values, share).unwrap()),
            [1.0, 3.0, 5.5, 10.0]
        );
        assert_eq!(median([]), None);
    }
}
