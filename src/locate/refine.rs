//! Refining the head's answer by the nearest training scans.
//!
//! The head knows the floor and the neighbourhood, and stays right when a scan is unlike any in the
//! survey. Where some training scans are very like it, they pin the position down more finely.

use super::{Ballot, Neighbour, Vote, neighbours::sorensen_among};
use crate::{features::Features, survey::Scans};

/// Of the powed representation in which neighbours are compared.
pub const EXPONENT: f64 = 1.7;
/// At this Sørensen distance to the nearest scan, head and neighbours count the same.
pub const EVEN_DISTANCE: f64 = 0.18;
pub const TRUST_STEEPNESS: i32 = 4;
pub const LEAST_NUGGET: f64 = 1e-4;
pub const LEAST_WEIGHT: f64 = 1e-9;

/// Adds the neighbours' votes to `ballot`, whose votes are the head's, one for each place.
/// `values` and `positions` are those of the rows that `neighbours` name.
pub fn refine(
    ballot: &mut Ballot,
    neighbours: &[Neighbour],
    values: &Scans,
    positions: &[usize],
    features: &Features,
) {
    let probability = |position: usize| ballot.votes[features.places.of_position[position]].weight;
    let vote = |(neighbour, weight): (&Neighbour, f64)| {
        let position = positions[neighbour.row];
        Vote { position, weight: weight.max(LEAST_WEIGHT).powi(2) * probability(position).sqrt() }
    };
    let votes: Vec<Vote> =
        neighbours.iter().zip(kriging_weights(neighbours, values)).map(vote).collect();
    let total = votes.iter().map(|vote| vote.weight).sum::<f64>() + f64::MIN_POSITIVE;
    // As odds, so that the head's votes stand as they are.
    let odds = (EVEN_DISTANCE / neighbours[0].distance.max(LEAST_NUGGET)).powi(TRUST_STEEPNESS);
    ballot.refinements =
        votes.into_iter().map(|vote| Vote { weight: odds * vote.weight / total, ..vote }).collect();
}

/// Ordinary kriging, with 1 − Sørensen distance as the covariance. Unlike weights by distance
/// alone, these do not count a clump of near copies as so many witnesses.
fn kriging_weights(neighbours: &[Neighbour], values: &Scans) -> Vec<f64> {
    let (count, nugget) = (neighbours.len(), neighbours[0].distance.max(LEAST_NUGGET));
    // Each row is of the covariance, and then of the two right-hand sides.
    let mut rows =
        sorensen_among(&neighbours.iter().map(|near| values.get(near.row)).collect::<Vec<_>>());
    for (index, row) in rows.iter_mut().enumerate() {
        row.iter_mut().for_each(|value| *value = 1.0 - *value);
        row[index] += nugget;
        row.extend([1.0 - neighbours[index].distance, 1.0]);
    }
    // Gauss-Jordan. The matrix is positive definite, so it needs no pivoting.
    for step in 0..count {
        let pivot: Vec<f64> =
            rows[step][step..].iter().map(|value| value / rows[step][step]).collect();
        for (index, row) in rows.iter_mut().enumerate() {
            let times = row[step] - f64::from(index == step);
            row[step..].iter_mut().zip(&pivot).for_each(|(value, pivot)| *value -= times * pivot);
        }
    }
    let total = |side: usize| rows.iter().map(|row| row[count + side]).sum::<f64>();
    let shortfall = (1.0 - total(0)) / total(1);
    rows.iter().map(|row| row[count] + shortfall * row[count + 1]).collect()
}
