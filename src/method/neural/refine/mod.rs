//! Refining the head's answer by what the training scans themselves say.
//!
//! The head knows the floor and the neighbourhood, and stays right when a scan is unlike any in the
//! survey. The radio map asks of each of its likeliest places how well it explains the scan. And where
//! some training scans are very like this one, they pin the position down more finely still.

mod expected;
mod fusion;
mod kriging;
mod neighbours;
mod onnx;
mod onnx_map;
mod onnx_neighbours;
mod onnx_table;
mod radio_map;
mod tuning;

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tch::Tensor;

pub use fusion::Fusion;
pub use tuning::tune;

use crate::{
    backend,
    features::{Features, KnownScans},
    method::Reference,
    settings::Head,
};
use fusion::{Candidate, Clues};
use neighbours::Neighbours;
use radio_map::{Agreement, RadioMap};

/// How many of the head's likeliest places the radio map looks at. The others get no vote.
const SHORTLIST: usize = 48;

/// What `model.json` says of the refinement. The rest is worked out from the stored scans.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Recipe {
    /// How many training scans refine an answer. With 0, none is stored.
    pub neighbours: usize,
    #[serde(default)]
    pub radio_map: bool,
    #[serde(default)]
    pub fusion: Fusion,
}

pub struct Refiner {
    pub recipe: Recipe,
    features: Arc<Features>,
    pub neighbours: Neighbours,
    map: Option<RadioMap>,
}

impl Recipe {
    pub fn of(head: &Head) -> Self {
        Self {
            neighbours: head.neighbours,
            radio_map: head.radio_map,
            fusion: if head.radio_map { Fusion::WITH_MAP } else { Fusion::default() },
        }
    }
}

impl Refiner {
    pub fn new(reference: Reference, recipe: Recipe, features: Arc<Features>) -> Self {
        let map = recipe.radio_map.then(|| RadioMap::new(&reference, &features));
        let neighbours = Neighbours::new(reference, recipe.fusion.exponent, features.clone());
        Self { recipe, features, neighbours, map }
    }

    /// Applies `conclude` to each scan's clues. `logits` is the head's, `[scans, places]`.
    pub fn with_clues<T: Send>(
        &self,
        scans: &KnownScans,
        logits: &Tensor,
        conclude: impl Fn(Clues) -> T + Sync,
    ) -> Vec<T> {
        let logits = backend::to_vec(logits);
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
