//! From weighted surveyed positions to one estimate.

use crate::{features::Atlas, survey::Spot};

pub const MEDIAN_ITERATIONS: usize = 12;
/// Rounds off the median's cusps, which keeps it steady under rounding errors.
pub const MEDIAN_SOFTNESS_M: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub struct Vote {
    pub position: usize,
    pub weight: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Centre {
    /// The geometric median, which has the least expected distance to the truth.
    Median,
    Mean,
    MeanOfAllFloors,
    Given([f64; 2]),
}

/// One scan's votes, of which there is at least one.
#[derive(Clone, Debug)]
pub struct Ballot {
    pub votes: Vec<Vote>,
    pub centre: Centre,
}

impl Ballot {
    /// Takes the storey with the most weight, and the centre of the votes on it.
    pub fn decide(&self, atlas: &Atlas) -> Spot {
        let storey =
            heaviest(self.votes.iter().map(|vote| (atlas.storey_of[vote.position], vote.weight)));
        let on_storey: Vec<Vote> = self
            .votes
            .iter()
            .copied()
            .filter(|vote| atlas.storey_of[vote.position] == storey)
            .collect();
        let point = || match self.centre {
            Centre::Median => geometric_median(atlas, &on_storey),
            Centre::Mean => mean(atlas, on_storey.iter().copied()),
            Centre::MeanOfAllFloors => mean(atlas, self.votes.iter().copied()),
            Centre::Given(point) => point,
        };
        let example = if atlas.kinds.rooms {
            heaviest(on_storey.iter().map(|vote| (atlas.room_of[vote.position], vote.weight)))
        } else {
            atlas.storeys[storey].start
        };
        Spot {
            xy: atlas.kinds.coordinates.then(|| atlas.frame.to_survey(point())),
            ..atlas.spots[example].clone()
        }
    }
}

/// The key with the greatest total, and the lowest such key in a tie.
fn heaviest(weights: impl Iterator<Item = (usize, f64)>) -> usize {
    let mut weights: Vec<_> = weights.collect();
    weights.sort_by_key(|&(key, _)| key);
    let totals = weights
        .chunk_by(|a, b| a.0 == b.0)
        .map(|same| (same[0].0, same.iter().map(|w| w.1).sum::<f64>()));
    totals.min_by(|a, b| b.1.total_cmp(&a.1)).expect("a ballot has votes").0
}

fn mean(atlas: &Atlas, votes: impl Iterator<Item = Vote>) -> [f64; 2] {
    let [x, y, total] = votes.fold([0.0; 3], |[x, y, total], Vote { position, weight }| {
        let point = atlas.points[position];
        [x + weight * point[0], y + weight * point[1], total + weight]
    });
    [x / total, y / total]
}

/// Weiszfeld's iteration.
fn geometric_median(atlas: &Atlas, votes: &[Vote]) -> [f64; 2] {
    (0..MEDIAN_ITERATIONS).fold(mean(atlas, votes.iter().copied()), |centre, _| {
        let distance = |position| {
            (atlas.squared_distance(position, centre) + MEDIAN_SOFTNESS_M.powi(2)).sqrt()
        };
        mean(
            atlas,
            votes
                .iter()
                .map(|&vote| Vote { weight: vote.weight / distance(vote.position), ..vote }),
        )
    })
}
