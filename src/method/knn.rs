//! Weighted nearest neighbours among the training scans.

use std::sync::Arc;

use anyhow::{Result, bail};
use tch::Device;

use super::{
    Estimator, Fit, Journal, Method, Stored,
    neighbours::{self, Index, NeighbourRule, Reference, Space},
};
use crate::{
    estimate::Evidence,
    features::{Encoding, Features, KnownScans, kind},
    settings::{Distance, Representation, Settings},
};

const DISTANCES: [Distance; 3] = [Distance::Sorensen, Distance::Manhattan, Distance::Euclidean];
const REPRESENTATIONS: [Representation; 3] =
    [Representation::Powed, Representation::Exponential, Representation::Positive];

pub struct Knn;

struct NearestScans {
    features: Arc<Features>,
    reference: Reference,
    rule: NeighbourRule,
    search: Search,
}

/// Some scans, to be searched in one representation and by one distance.
struct Search {
    encoding: Encoding,
    index: Index<kind::Input>,
}

impl Method for Knn {
    fn name(&self) -> &'static str {
        "knn"
    }

    fn check(&self, settings: &Settings) -> Result<()> {
        neighbours::check_can_tune(settings)
    }

    fn fit(&self, fit: &Fit, _: &mut dyn Journal) -> Result<Box<dyn Estimator>> {
        let reference = Reference::of(fit.survey, &fit.features);
        let knn = &fit.settings.knn;
        let spaces: Vec<Space> =
            knn.representation.or_all(&REPRESENTATIONS).into_iter().map(Space::Levels).collect();
        let rule = NeighbourRule::choose(
            fit,
            &reference,
            &spaces,
            &knn.distance.or_all(&DISTANCES),
            |rule, scans| {
                let search = Search::new(&reference.scans, &fit.features, rule)?;
                Ok(search.index.search(&search.encoding.values_of(scans), rule.k))
            },
        )?;
        NearestScans::boxed(fit.features.clone(), reference, rule)
    }

    fn load(
        &self,
        stored: &Stored,
        features: Arc<Features>,
        _: Device,
    ) -> Result<Box<dyn Estimator>> {
        let reference = Reference::from_tensors(&stored.tensors, &features)?;
        NearestScans::boxed(
            features,
            reference,
            serde_json::from_value(stored.description.clone())?,
        )
    }
}

impl Search {
    fn new(scans: &KnownScans, features: &Features, rule: NeighbourRule) -> Result<Self> {
        let Space::Levels(representation) = rule.space else {
            bail!("kNN has no codes to compare")
        };
        let encoding = features.encoding.unscaled(representation, features.encoding.input.exponent);
        let index = Index::new(
            encoding.values_of(scans),
            features.vocabulary.len(),
            encoding.silence(),
            rule.distance,
        );
        Ok(Self { encoding, index })
    }
}

impl NearestScans {
    fn boxed(
        features: Arc<Features>,
        reference: Reference,
        rule: NeighbourRule,
    ) -> Result<Box<dyn Estimator>> {
        let search = Search::new(&reference.scans, &features, rule)?;
        Ok(Box::new(Self { features, reference, rule, search }))
    }
}

impl Estimator for NearestScans {
    fn evidence(&self, scans: &KnownScans) -> Vec<Evidence> {
        let found = self.search.index.search(&self.search.encoding.values_of(scans), self.rule.k);
        self.rule.evidence(&found, &self.reference, &self.features.atlas)
    }

    fn save(&self) -> Result<Stored> {
        Ok(Stored {
            description: serde_json::to_value(self.rule)?,
            tensors: self.reference.to_tensors().collect(),
        })
    }

    fn novelties(&self, scans: &KnownScans, hidden: &KnownScans) -> Vec<f64> {
        self.search.index.nearest_distances(
            &self.search.encoding.values_of(scans),
            &self.reference.rows_among(hidden),
        )
    }

    fn neighbour_rule(&self) -> Option<NeighbourRule> {
        Some(self.rule)
    }
}
