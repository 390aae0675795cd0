//! Refining the head's answer by what the training scans themselves say.
//!
//! The head knows the floor and the neighbourhood, and stays right when a scan is unlike any in the
//! survey. The radio map asks of each of its likeliest places how well it explains the scan. And where
//! some training scans are very like this one, they pin the position down more finely still.

mod expected;
mod fusion;
mod guesses;
mod kriging;
mod mixture;
mod neighbours;
mod onnx;
mod onnx_map;
mod onnx_neighbours;
mod onnx_table;
mod radio_map;
mod tuning;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tch::Tensor;

pub use fusion::Fusion;

use super::Ensemble;
use crate::{
    backend,
    estimate::Evidence,
    features::{Features, KnownScans},
    method::Reference,
    settings::Head,
    statistics::evenly_spaced,
    survey::Survey,
};
use fusion::{Candidate, Clues};
use guesses::Guesses;
use neighbours::Neighbours;
use radio_map::{Agreement, RadioMap};

/// How many of the head's likeliest places the radio map looks at. The others get no vote.
const SHORTLIST: usize = 48;
/// More unlabelled scans than this would add little to the radio map but time.
const MAX_UNLABELLED: usize = 8000;

/// What `model.json` says of the refinement. The rest is worked out from the stored scans.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Recipe {
    /// How many training scans refine an answer. With 0, none is stored.
    pub neighbours: usize,
    #[serde(default)]
    pub fusion: Fusion,
}

pub struct Refiner {
    pub recipe: Recipe,
    features: Arc<Features>,
    pub neighbours: Neighbours,
    guesses: Guesses,
    map: Option<RadioMap>,
}

impl Recipe {
    pub fn of(head: &Head) -> Self {
        Self {
            neighbours: head.neighbours,
            fusion: if head.radio_map { Fusion::WITH_MAP } else { Fusion::default() },
        }
    }
}

impl Refiner {
    /// From the survey that `ensemble` learnt.
    pub fn fit(survey: &Survey, recipe: Recipe, ensemble: &Ensemble) -> Self {
        let features = &ensemble.features;
        let reference = Reference::of(survey, features).without_repeats();
        let mut refiner = Self::new(reference, Guesses::default(), recipe, features.clone());
        let labelled = survey.labelled_rows();
        let unlabelled = survey.rows_where(|row| labelled.binary_search(&row).is_err());
        if recipe.fusion.weighs_map() && !unlabelled.is_empty() {
            let sample = survey.select(&evenly_spaced(&unlabelled, MAX_UNLABELLED));
            let scans = features.vocabulary.scans_of(&sample);
            let places = refiner.with_clues(&scans, ensemble, |clues| {
                guesses::likely_places(&clues, &recipe.fusion, features)
            });
            refiner.guesses = Guesses::of(&scans, &places, features);
            // A map without them placed them. This one has them.
            refiner.map =
                Some(RadioMap::new(&refiner.neighbours.reference, &refiner.guesses, features));
        }
        refiner
    }

    pub fn load(
        tensors: &BTreeMap<String, Tensor>,
        recipe: Recipe,
        features: Arc<Features>,
    ) -> Result<Self> {
        let reference = Reference::from_tensors(tensors, &features)?;
        let guesses = Guesses::from_tensors(tensors, &features)?;
        Ok(Self::new(reference, guesses, recipe, features))
    }

    fn new(
        reference: Reference,
        guesses: Guesses,
        recipe: Recipe,
        features: Arc<Features>,
    ) -> Self {
        let map =
            recipe.fusion.weighs_map().then(|| RadioMap::new(&reference, &guesses, &features));
        let neighbours = Neighbours::new(reference, recipe.fusion.exponent, features.clone());
        Self { recipe, features, neighbours, guesses, map }
    }

    pub fn to_tensors(&self) -> impl Iterator<Item = (String, Tensor)> {
        self.neighbours.reference.to_tensors().chain(self.guesses.to_tensors(&self.features))
    }

    pub fn tune(&mut self, validation: &Survey, ensemble: &Ensemble) {
        let scans = self.features.vocabulary.scans_of(validation);
        let clues = self.with_clues(&scans, ensemble, |clues| clues);
        self.recipe.fusion =
            tuning::tune(self.recipe.fusion, &clues, &scans, validation, &self.features);
    }

    pub fn evidence(&self, scans: &KnownScans, ensemble: &Ensemble) -> Vec<Evidence> {
        self.with_clues(scans, ensemble, |clues| {
            self.recipe.fusion.evidence(&clues, &self.features)
        })
    }

    /// Applies `conclude` to each scan's clues.
    fn with_clues<T: Send>(
        &self,
        scans: &KnownScans,
        ensemble: &Ensemble,
        conclude: impl Fn(Clues) -> T + Sync,
    ) -> Vec<T> {
        ensemble.in_batches(scans, |scans, input| {
            self.with_clues_of_batch(scans, &backend::to_vec(&ensemble.outputs(input)), &conclude)
        })
    }

    /// `logits` is the head's, `[scans, places]`.
    fn with_clues_of_batch<T: Send>(
        &self,
        scans: &KnownScans,
        logits: &[f32],
        conclude: impl Fn(Clues) -> T + Sync,
    ) -> Vec<T> {
        let neighbourhoods = self.neighbours.of(scans, self.recipe.neighbours);
        let rows = logits.par_chunks(self.features.places.len()).zip(neighbourhoods).enumerate();
        rows.map_init(Vec::new, |scratch, (row, (logits, neighbourhood))| {
            let places = self.shortlist(logits);
            let agreements = match &self.map {
                Some(map) => map.agreements(scans.get(row), &places, scratch),
                None => vec![Agreement::default(); places.len()],
            };
            let candidate =
                |(&place, agreement)| Candidate { place, logit: logits[place], agreement };
            let candidates = places.iter().zip(agreements).map(candidate).collect();
            conclude(Clues { candidates, neighbourhood })
        })
        .collect()
    }

    /// How many places are candidates for each scan.
    fn shortlist_len(&self) -> usize {
        let places = self.features.places.len();
        if self.map.is_some() { places.min(SHORTLIST) } else { places }
    }

    /// The places with the greatest logits, in ascending order of place.
    fn shortlist(&self, logits: &[f32]) -> Vec<usize> {
        let count = self.shortlist_len();
        let mut places = Vec::from_iter(0..logits.len());
        if count < places.len() {
            places.select_nth_unstable_by(count, |&a, &b| {
                logits[b].total_cmp(&logits[a]).then(a.cmp(&b))
            });
            places.truncate(count);
            places.sort_unstable();
        }
        places
    }
}
