//! From weighted surveyed positions to one estimate.

use super::Evidence;
use crate::{backend::vectorised, features::Atlas, survey::Spot};

pub const MEDIAN_ITERATIONS: usize = 10;
/// Leaving out smaller votes moves an estimate by far less than a millimetre.
const MIN_SHARE: f64 = 1e-8;

#[derive(Clone, Copy, Debug)]
pub struct Vote {
    pub position: usize,
    pub weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Centre {
    /// The geometric median, which has the least expected distance to the truth. Within the softness
    /// it acts as a mean, so that it can fall between surveyed positions.
    Median {
        softness_m: f64,
    },
    Mean,
    MeanOfAllFloors,
    Given([f64; 2]),
}

/// One scan's votes, of which there is at least one.
#[derive(Clone, Debug)]
pub struct Ballot {
    pub votes: Vec<Vote>,
    /// More votes, which have no say in the storey.
    pub refinements: Vec<Vote>,
    pub centre: Centre,
}

impl Ballot {
    pub fn new(votes: Vec<Vote>, centre: Centre) -> Self {
        Self { votes, refinements: Vec::new(), centre }
    }

    pub fn evidence(&self, atlas: &Atlas, novelty: f64) -> Evidence {
        let spot = self.decide(atlas);
        Evidence { spread_m: self.spread_m(atlas, &spot), spot, novelty }
    }

    /// Takes the storey with the most weight, and the centre of the votes on it.
    pub fn decide(&self, atlas: &Atlas) -> Spot {
        let storey = match atlas.storeys.len() {
            1 => 0,
            _ => {
                heaviest(
                    weighty(&self.votes).map(|vote| (atlas.storey_of[vote.position], vote.weight)),
                )
                .0
            }
        };
        let counted = weighty(&self.votes).chain(self.refinements.iter().copied());
        let mut on_storey = Vec::with_capacity(
            atlas.storeys[storey].len().min(self.votes.len()) + self.refinements.len(),
        );
        on_storey.extend(counted.filter(|vote| atlas.storey_of[vote.position] == storey));
        let point = || match self.centre {
            Centre::Median { softness_m } => geometric_median(atlas, &on_storey, softness_m),
            Centre::Mean => mean(atlas, on_storey.iter().copied()),
            Centre::MeanOfAllFloors => mean(atlas, self.votes.iter().copied()),
            Centre::Given(point) => point,
        };
        let example = match atlas.kinds.rooms {
            true => {
                heaviest(on_storey.iter().map(|vote| (atlas.room_of[vote.position], vote.weight))).0
            }
            false => atlas.storeys[storey].start,
        };
        Spot {
            xy: atlas.kinds.coordinates.then(|| atlas.frame.to_survey(point())),
            ..atlas.spots[example].clone()
        }
    }

    /// `−Σ p log p` over the votes' shares.
    pub fn entropy(&self) -> f64 {
        let total: f64 = self.votes.iter().map(|vote| vote.weight).sum();
        weighty(&self.votes).map(|vote| -vote.weight / total * (vote.weight / total).ln()).sum()
    }

    /// The mean distance of the votes from an estimate: the error that the voters themselves expect.
    fn spread_m(&self, atlas: &Atlas, estimate: &Spot) -> Option<f64> {
        let point = atlas.frame.to_local(estimate.xy?);
        let sum = |value: &dyn Fn(usize) -> f64| {
            weighty(&self.votes).map(|vote| vote.weight * value(vote.position)).sum::<f64>()
        };
        Some(sum(&|position| atlas.squared_distance(position, point).sqrt()) / sum(&|_| 1.0))
    }
}

fn weighty(votes: &[Vote]) -> impl Iterator<Item = Vote> {
    let least = MIN_SHARE * votes.iter().map(|vote| vote.weight).sum::<f64>();
    votes.iter().copied().filter(move |vote| vote.weight >= least || least.is_nan())
}

/// The key with the greatest total, and that total. In a tie it is the lowest such key.
pub fn heaviest(weights: impl Iterator<Item = (usize, f64)>) -> (usize, f64) {
    let mut totals: Vec<(usize, f64)> = Vec::new();
    // A head's votes come floor by floor, so most keys are that of the vote before.
    for (key, weight) in weights {
        match totals.last_mut() {
            Some(last) if last.0 == key => last.1 += weight,
            _ => totals.push((key, weight)),
        }
    }
    totals.sort_by_key(|&(key, _)| key);
    let totals = totals
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0, same.iter().map(|total| total.1).sum::<f64>()));
    totals.min_by(|a, b| b.1.total_cmp(&a.1)).expect("a ballot has votes")
}

fn mean(atlas: &Atlas, votes: impl Iterator<Item = Vote>) -> [f64; 2] {
    let [x, y, total] = votes.fold([0.0; 3], |[x, y, total], Vote { position, weight }| {
        let point = atlas.points[position];
        [x + weight * point[0], y + weight * point[1], total + weight]
    });
    [x / total, y / total]
}

/// The point that minimises `Σ weight·√(distance² + softness²)`, by Weiszfeld's iteration: from
/// the mean, take the mean again with each weight divided by that softened distance.
fn geometric_median(atlas: &Atlas, votes: &[Vote], softness_m: f64) -> [f64; 2] {
    let mut centre = mean(atlas, votes.iter().copied());
    // As plain lists, over which the square roots vectorise.
    let [xs, ys] = [0, 1]
        .map(|axis| Vec::from_iter(votes.iter().map(|vote| atlas.points[vote.position][axis])));
    let mut pulls = vec![0.0; votes.len()];
    for _ in 0..MEDIAN_ITERATIONS {
        vectorised!(for ((pull, vote), (x, y)) in
            pulls.iter_mut().zip(votes).zip(xs.iter().zip(&ys))
        {
            let squared = (x - centre[0]).powi(2) + (y - centre[1]).powi(2);
            *pull = vote.weight / (squared + softness_m.powi(2)).sqrt();
        });
        let mut sums = [0.0; 3];
        for (pull, (x, y)) in pulls.iter().zip(xs.iter().zip(&ys)) {
            sums = [sums[0] + pull * x, sums[1] + pull * y, sums[2] + pull];
        }
        centre = [sums[0] / sums[2], sums[1] / sums[2]];
    }
    centre
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decide(weights: [f64; 4], centre: Centre) -> Evidence {
        let atlas = Atlas::of_points(&[
            ("0", [0.0, 0.0]),
            ("0", [1.0, 0.0]),
            ("0", [100.0, 0.0]),
            ("1", [50.0, 9.0]),
        ]);
        let votes =
            weights.into_iter().enumerate().map(|(position, weight)| Vote { position, weight });
        Ballot::new(votes.collect(), centre).evidence(&atlas, 0.0)
    }

    #[test]
    fn the_median_ignores_a_far_minority_and_acts_as_a_mean_within_its_softness() {
        let x = |weights, centre| decide(weights, centre).spot.xy.unwrap()[0];
        let weights = [0.3, 0.5, 0.2, 0.0];
        assert!((x(weights, Centre::Mean) - 20.5).abs() < 1e-9);
        assert!((x(weights, Centre::Median { softness_m: 0.01 }) - 1.0).abs() < 0.02);
        assert!((x([0.3, 0.7, 0.0, 0.0], Centre::Median { softness_m: 100.0 }) - 0.7).abs() < 1e-3);
    }

    #[test]
    fn the_floor_with_most_weight_in_all_wins() {
        let evidence = decide([0.3, 0.3, 0.0, 0.4], Centre::Mean);
        assert_eq!(
            (evidence.spot.floor.as_deref(), evidence.spot.xy),
            (Some("0"), Some([0.5, 0.0]))
        );
        assert!((evidence.spread_m.unwrap() - (0.3 + 0.4 * 49.5_f64.hypot(9.0))).abs() < 1e-9);
    }
}
