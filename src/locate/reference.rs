//! The labelled training scans that neighbours are sought among.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{Ballot, Centre, Neighbour, Vote};
use crate::{
    features::Features,
    settings::{Distance, Representation},
    survey::{Scan, Scans, Survey},
};

const TENSORS: [&str; 4] =
    ["reference.positions", "reference.lengths", "reference.inputs", "reference.levels"];
/// Keeps the weight of an exact match finite.
pub const LEAST_DISTANCE: f64 = 1e-9;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct NeighbourRule {
    pub k: usize,
    pub distance: Distance,
    pub space: Space,
    /// A neighbour's weight is its distance to the power of minus this.
    pub weight_power: f64,
    /// Whether only the neighbours on the winning floor are averaged.
    pub same_floor: bool,
}

/// The form in which scans are compared.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Space {
    /// The network's codes.
    Code,
    /// Powed levels, pooled among sibling access points.
    Pooled,
    #[serde(untagged)]
    Levels(Representation),
}

#[derive(Default)]
pub struct Reference {
    pub scans: Scans,
    pub positions: Vec<usize>,
}

impl Reference {
    pub fn of(survey: &Survey, Features { vocabulary, atlas, .. }: &Features) -> Self {
        let rows = survey.labelled_rows();
        let position = |&row: &usize| {
            atlas.position_of(&survey.labels[row].spot).expect("the atlas is this survey's")
        };
        Self {
            scans: vocabulary.scans_of(survey).select(&rows),
            positions: rows.iter().map(position).collect(),
        }
    }

    /// Phones often report one scan several times, and copies would crowd out other neighbours.
    pub fn without_repeats(self) -> Self {
        let mut seen = HashSet::new();
        let mut is_new = |&row: &usize| {
            let scan = self.scans.get(row);
            seen.insert((
                self.positions[row],
                scan.access_points,
                Vec::from_iter(scan.levels.iter().map(|level| level.to_bits())),
            ))
        };
        let rows: Vec<usize> = (0..self.scans.len()).filter(|row| is_new(row)).collect();
        Self {
            scans: self.scans.select(&rows),
            positions: rows.iter().map(|&row| self.positions[row]).collect(),
        }
    }

    pub fn scans_other_than(&self, hidden: &Scans) -> Scans {
        let key = |scan: Scan| {
            Vec::from_iter(scan.readings().map(|(input, level)| (input, level.to_bits())))
        };
        let hidden: HashSet<_> = hidden.iter().map(key).collect();
        self.scans.iter().filter(|&scan| !hidden.contains(&key(scan))).map(Scan::readings).collect()
    }

    /// `neighbours` are nearest first, and may be more than the rule uses.
    pub fn ballot(&self, rule: &NeighbourRule, neighbours: &[Neighbour]) -> Ballot {
        let nearest = neighbours[0].distance + LEAST_DISTANCE;
        let vote = |neighbour: &Neighbour| Vote {
            position: self.positions[neighbour.row],
            weight: (nearest / (neighbour.distance + LEAST_DISTANCE)).powf(rule.weight_power),
        };
        let centre = if rule.same_floor { Centre::Mean } else { Centre::MeanOfAllFloors };
        Ballot::new(neighbours.iter().take(rule.k).map(vote).collect(), centre)
    }

    pub fn to_tensors(&self) -> impl Iterator<Item = (String, Tensor)> {
        let integers = |values: &mut dyn Iterator<Item = usize>| {
            Tensor::from_slice(&values.map(|v| v as i32).collect::<Vec<_>>())
        };
        let tensors = [
            integers(&mut self.positions.iter().copied()),
            integers(&mut self.scans.iter().map(|scan| scan.len())),
            integers(&mut self.scans.flat().access_points.iter().map(|&input| input as usize)),
            Tensor::from_slice(self.scans.flat().levels),
        ];
        TENSORS.map(String::from).into_iter().zip(tensors)
    }

    pub fn from_tensors(
        tensors: &BTreeMap<String, Tensor>,
        Features { vocabulary, atlas, .. }: &Features,
    ) -> Result<Self> {
        let tensor = |index: usize| {
            tensors.get(TENSORS[index]).with_context(|| format!("{} is missing", TENSORS[index]))
        };
        let integers = |index, limit: usize| {
            let values = Vec::<i32>::try_from(tensor(index)?)?;
            ensure!(
                values.iter().all(|&value| (value as usize) < limit),
                "{} is out of range",
                TENSORS[index]
            );
            Ok(values.into_iter().map(|value| value as usize))
        };
        let positions: Vec<usize> = integers(0, atlas.spots.len())?.collect();
        let inputs = integers(2, vocabulary.len())?.map(|input| input as u32);
        let mut readings = inputs.zip(Vec::<f32>::try_from(tensor(3)?)?);
        let (mut scans, mut scan) = (Scans::default(), Vec::new());
        for length in integers(1, vocabulary.len() + 1)? {
            scan.extend(readings.by_ref().take(length));
            scans.push(&mut scan);
        }
        ensure!(
            scans.len() == positions.len() && !positions.is_empty(),
            "the reference scans do not match their positions"
        );
        Ok(Self { scans, positions })
    }
}
