//! What a model's answers show to be odd about the scans that it was tested on.

use crate::{
    estimate::{Answer, Status},
    features::Vocabulary,
    statistics::{distance, mean, median, median_point},
    survey::{Survey, comparison},
};

/// Public sets that are tested months later stay below these.
const MAX_UNKNOWN_SHARE: f64 = 0.4;
const MAX_UNFAMILIAR_SHARE: f64 = 0.2;
/// Positions have another frame if mapping them cuts the error, and beats a constant, by this factor.
const CLEAR_GAIN: f64 = 2.5;
const MIN_PAIRS: usize = 20;

pub fn answer_cautions(vocabulary: &Vocabulary, test: &Survey, answers: &[Answer]) -> Vec<String> {
    let mut cautions = Vec::new();
    let known = vocabulary.scans_of(test).flat().len();
    let unknown_share = 1.0 - known as f64 / test.scans.flat().len() as f64;
    if unknown_share > MAX_UNKNOWN_SHARE {
        cautions.push(format!(
            "{:.0}% of the test readings are of access points that the model does not know; are they named alike?",
            100.0 * unknown_share
        ));
    }
    let unfamiliar = answers.iter().filter(|answer| answer.status == Status::Unfamiliar).count();
    if unfamiliar as f64 > MAX_UNFAMILIAR_SHARE * answers.len() as f64 {
        cautions.push(format!(
            "test scans that are unlike the survey: {unfamiliar} of {}",
            answers.len()
        ));
    }
    if has_another_frame(&comparison::pairs(test, answers.iter().map(|answer| answer.spot.xy))) {
        cautions.push(
            "the errors are mostly those of the labels: the test positions fit the answers far better \
             once shifted, scaled, turned or mirrored; give them the training data's origin, axes and unit"
                .into(),
        );
    }
    cautions
}

/// Whether the estimates follow the true positions far more closely under some affine map of those.
fn has_another_frame(pairs: &[[[f64; 2]; 2]]) -> bool {
    let Some(mapped) = affine_fit(pairs).filter(|_| pairs.len() >= MIN_PAIRS) else { return false };
    let estimates = || pairs.iter().map(|&[_, estimate]| estimate);
    let error_of = |guesses: &[[f64; 2]]| {
        median(estimates().zip(guesses).map(|(estimate, &guess)| distance(estimate, guess)))
            .unwrap_or(0.0)
    };
    let as_given = error_of(&Vec::from_iter(pairs.iter().map(|&[truth, _]| truth)));
    // Scans from an unsurveyed wing all get one answer, which a map would fit as well as a constant.
    let of_constant = error_of(&vec![median_point(estimates()).unwrap_or_default(); pairs.len()]);
    CLEAR_GAIN * error_of(&mapped) < as_given.min(of_constant)
}

/// Each pair's first point under the least-squares affine map from the first points to the second.
fn affine_fit(pairs: &[[[f64; 2]; 2]]) -> Option<Vec<[f64; 2]>> {
    // One coordinate of one side, as its mean and its deviations from that.
    let centred = |side: usize, axis: usize| {
        let values: Vec<f64> = pairs.iter().map(|pair| pair[side][axis]).collect();
        let mean = mean(&values)?;
        Some((mean, Vec::from_iter(values.iter().map(|value| value - mean))))
    };
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (_, x) = centred(0, 0)?;
    let (_, y) = centred(0, 1)?;
    // The ridge keeps the normal equations solvable for positions along one corridor.
    let ridge = 1e-9 * (dot(&x, &x) + dot(&y, &y));
    let [xx, xy, yy] = [dot(&x, &x) + ridge, dot(&x, &y), dot(&y, &y) + ridge];
    let determinant = Some(xx * yy - xy * xy).filter(|&determinant| determinant > 0.0)?;

    let mut mapped = vec![[0.0; 2]; pairs.len()];
    for axis in 0..2 {
        let (mean, target) = centred(1, axis)?;
        let per_x = (yy * dot(&x, &target) - xy * dot(&y, &target)) / determinant;
        let per_y = (xx * dot(&y, &target) - xy * dot(&x, &target)) / determinant;
        for (row, point) in mapped.iter_mut().enumerate() {
            point[axis] = mean + per_x * x[row] + per_y * y[row];
        }
    }
    Some(mapped)
}
