//! The labelled training scans that neighbours are sought among.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Context, Result, ensure};
use tch::Tensor;

use crate::{
    features::{Features, KnownScans},
    survey::{Scan, Survey},
};

const TENSORS: [&str; 4] =
    ["reference.positions", "reference.lengths", "reference.inputs", "reference.levels"];

pub struct Reference {
    pub scans: KnownScans,
    /// Each scan's position in the atlas.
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
        let is_new = |&row: &usize| seen.insert((self.positions[row], self.scans.get(row).key()));
        let rows: Vec<usize> = (0..self.scans.len()).filter(is_new).collect();
        Self {
            scans: self.scans.select(&rows),
            positions: rows.iter().map(|&row| self.positions[row]).collect(),
        }
    }

    /// The rows that equal one of `scans`.
    pub fn rows_among(&self, scans: &KnownScans) -> Vec<usize> {
        if scans.is_empty() {
            return Vec::new();
        }
        let wanted: HashSet<_> = scans.iter().map(Scan::key).collect();
        (0..self.scans.len()).filter(|&row| wanted.contains(&self.scans.get(row).key())).collect()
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
        let mut scans = KnownScans::default();
        let mut scan = Vec::new();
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
