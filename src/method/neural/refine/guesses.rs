//! What unlabelled scans add to the radio map, at the places where the model takes them to be.
//!
//! They even out the noise of a few labelled scans, and show what is heard nowadays. Only their mean at
//! each place is kept, so a model does not grow with them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use tch::Tensor;

use super::{
    fusion::{Clues, Fusion},
    mixture::{Expected, Mixture},
};
use crate::{
    backend,
    estimate::heaviest,
    features::{Features, KnownScans},
};

/// `[places]`: [`Guess::scans`].
const SCANS: &str = "guesses.scans";
/// `[entries, 4]`: a place, and an [`Expected`] there.
const HEARD: &str = "guesses.heard";
/// Lighter guesses are dropped.
const MIN_WEIGHT: f64 = 0.01;

/// By place.
#[derive(Default)]
pub struct Guesses(BTreeMap<usize, Guess>);

pub struct Guess {
    /// How many labelled scans it is worth.
    pub scans: f64,
    pub heard: Vec<Expected>,
}

/// Two places for a scan, each with a weight: the likeliest by the head alone, and by all the votes.
///
/// The map alone would only confirm its own mistakes, and the head alone is coarse, so each has a half
/// share. That is multiplied by its probability, and by the scan's likeness to the nearest labelled
/// one, so that scans from elsewhere count for nothing.
pub fn likely_places(clues: &Clues, fusion: &Fusion, features: &Features) -> [(usize, f64); 2] {
    let head_alone = Fusion { even_distance: 0.0, ..Fusion::default() };
    let likeness = 1.0 - clues.neighbourhood.nearest;
    [&head_alone, fusion].map(|fusion| {
        let ballot = fusion.ballot(clues, features);
        let votes = || ballot.votes.iter().chain(&ballot.refinements);
        let total: f64 = votes().map(|vote| vote.weight).sum();
        let (place, weight) =
            heaviest(votes().map(|vote| (features.places.of_position[vote.position], vote.weight)));
        (place, 0.5 * likeness * weight / total)
    })
}

impl Guesses {
    /// `places` has the [`likely_places`] of each scan.
    pub fn of(scans: &KnownScans, places: &[[(usize, f64); 2]], features: &Features) -> Self {
        let mut rows_of_place = BTreeMap::<usize, Vec<(usize, f64)>>::new();
        for (row, places) in places.iter().enumerate() {
            for &(place, weight) in places.iter().filter(|&&(_, weight)| weight >= MIN_WEIGHT) {
                rows_of_place.entry(place).or_default().push((row, weight));
            }
        }
        let mut mixture = Mixture::new(features.vocabulary.len());
        let mut guesses = BTreeMap::new();
        for (place, rows) in rows_of_place {
            let total: f64 = rows.iter().map(|&(_, weight)| weight).sum();
            for (row, weight) in rows {
                mixture.add_scan(weight / total, scans.get(row), features.encoding.floor);
            }
            // It is stored in f32, and a stored model must answer the same.
            guesses.insert(place, Guess { scans: f64::from(total as f32), heard: mixture.take() });
        }
        Self(guesses)
    }

    pub fn at(&self, place: usize) -> Option<&Guess> {
        self.0.get(&place)
    }

    /// Nothing where there are no guesses.
    pub fn to_tensors(&self, features: &Features) -> Vec<(String, Tensor)> {
        let mut scans = vec![0.0; features.places.len()];
        let mut heard = Vec::new();
        for (&place, guess) in &self.0 {
            scans[place] = guess.scans as f32;
            for &Expected { input, chance, db_above_floor } in &guess.heard {
                heard.extend([place as f32, input as f32, chance, db_above_floor]);
            }
        }
        if heard.is_empty() {
            return Vec::new();
        }
        vec![
            (SCANS.into(), Tensor::from_slice(&scans)),
            (HEARD.into(), Tensor::from_slice(&heard).view([-1, 4])),
        ]
    }

    pub fn from_tensors(tensors: &BTreeMap<String, Tensor>, features: &Features) -> Result<Self> {
        let mut guesses = BTreeMap::new();
        let Some(scans) = tensors.get(SCANS) else { return Ok(Self(guesses)) };
        for (place, scans) in backend::to_vec(scans).into_iter().enumerate() {
            if scans > 0.0 {
                guesses.insert(place, Guess { scans: scans.into(), heard: Vec::new() });
            }
        }
        let heard = tensors.get(HEARD).with_context(|| format!("{HEARD} is missing"))?;
        for &[place, input, chance, db_above_floor] in backend::to_vec(heard).as_chunks().0 {
            let guess = guesses.get_mut(&(place as usize));
            let guess = guess.filter(|_| (input as usize) < features.vocabulary.len());
            let guess = guess.with_context(|| format!("{HEARD} is out of range"))?;
            guess.heard.push(Expected { input: input as u32, chance, db_above_floor });
        }
        Ok(Self(guesses))
    }
}
