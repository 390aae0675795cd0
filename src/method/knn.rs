//! Weighted nearest neighbours among the training scans.

use std::sync::Arc;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use tch::Device;

use super::{
    Estimator, Fit, Journal, Method, Stored,
    neighbours::{self, Index, MILD_EXPONENT, NeighbourRule, Reference, Space},
};
use crate::{
    estimate::Evidence,
    features::{Encoding, Features, KnownScans, kind},
    settings::{Distance, Representation, Settings},
    survey::Scan,
};

const DISTANCES: [Distance; 3] = [Distance::Sorensen, Distance::Manhattan, Distance::Euclidean];
const REPRESENTATIONS: [Representation; 3] =
    [Representation::Powed, Representation::Exponential, Representation::Positive];

pub struct Knn;

struct NearestScans {
    features: Arc<Features>,
    reference: Reference,
    rule: NeighbourRule,
    has_relative_novelty: bool,
    search: Search,
}

#[derive(Serialize, Deserialize)]
struct Description {
    #[serde(flatten)]
    rule: NeighbourRule,
    /// Whether novelty is the nearest distance over the scan's own size. By plain distance, a faint
    /// scan from far away is close to every other faint scan. Format 1 was calibrated on that.
    #[serde(default)]
    has_relative_novelty: bool,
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

    fn ignores(&self, key: &str) -> bool {
        super::is_for_networks(key)
    }

    fn fit(&self, fit: &Fit, _: &dyn Journal) -> Result<Box<dyn Estimator>> {
        let reference = Reference::of(fit.survey, &fit.features);
        let knn = &fit.settings.knn;
        let mut spaces: Vec<Space> =
            knn.representation.or_all(&REPRESENTATIONS).into_iter().map(Space::Levels).collect();
        spaces.extend(knn.representation.0.is_none().then_some(Space::MildlyPowed));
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
        NearestScans::boxed(
            fit.features.clone(),
            reference,
            Description { rule, has_relative_novelty: true },
        )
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
        let (representation, exponent) = match rule.space {
            Space::Levels(representation) => (representation, features.encoding.input.exponent),
            Space::MildlyPowed => (Representation::Powed, MILD_EXPONENT),
            Space::Code => bail!("kNN has no codes to compare"),
        };
        let encoding = features.encoding.unscaled(representation, exponent);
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
        Description { rule, has_relative_novelty }: Description,
    ) -> Result<Box<dyn Estimator>> {
        let search = Search::new(&reference.scans, &features, rule)?;
        Ok(Box::new(Self { features, reference, rule, has_relative_novelty, search }))
    }

    /// From a scan's values and its distance to the nearest training scan.
    fn novelty(&self, values: Scan, distance: f64) -> f64 {
        let size = |power: i32| {
            values.levels.iter().map(|&value| f64::from(value).powi(power)).sum::<f64>()
        };
        match self.rule.distance {
            Distance::Euclidean if self.has_relative_novelty => distance / size(2).sqrt(),
            Distance::Manhattan if self.has_relative_novelty => distance / size(1),
            _ => distance,
        }
    }
}

impl Estimator for NearestScans {
    fn evidence(&self, scans: &KnownScans) -> Vec<Evidence> {
        let values = self.search.encoding.values_of(scans);
        let found = self.search.index.search(&values, self.rule.k);
        let mut all = self.rule.evidence(&found, &self.reference, &self.features.atlas);
        for (evidence, values) in all.iter_mut().zip(values.iter()) {
            evidence.novelty = self.novelty(values, evidence.novelty);
        }
        all
    }

    fn save(&self) -> Result<Stored> {
        Ok(Stored {
            description: serde_json::to_value(Description {
                rule: self.rule,
                has_relative_novelty: self.has_relative_novelty,
            })?,
            tensors: self.reference.to_tensors().collect(),
        })
    }

    fn novelties(&self, scans: &KnownScans, hidden: &KnownScans) -> Vec<f64> {
        let values = self.search.encoding.values_of(scans);
        let distances =
            self.search.index.nearest_distances(&values, &self.reference.rows_among(hidden));
        values
            .iter()
            .zip(distances)
            .map(|(values, distance)| self.novelty(values, distance))
            .collect()
    }

    fn reference(&self) -> Option<&Reference> {
        Some(&self.reference)
    }

    fn neighbour_rule(&self) -> Option<NeighbourRule> {
        Some(self.rule)
    }
}
