//! Reading a survey.

use std::path::Path;

use anyhow::Result;

use crate::survey::{Conventions, Dataset, Inspection, Spot};

/// Scans with their labels, and the test split if the data has one.
pub struct Survey {
    pub(super) dataset: Dataset,
    pub(super) inspection: Inspection,
}

/// One scan of a [`Survey`].
#[derive(Clone, Debug)]
pub struct Scan<'a> {
    /// The address and level in dBm of each access point that was heard.
    pub readings: Vec<(&'a str, f32)>,
    /// Where it was taken. It is empty for an unlabelled scan.
    pub spot: &'a Spot,
}

impl Survey {
    /// Reads whatever `latentloc train` does: a file, folder, zip, dataset TOML or a set's name.
    pub fn read(data: impl AsRef<Path>) -> Result<Self> {
        let dataset = Dataset::load(data.as_ref(), None, &Conventions::default(), &|_| ())?;
        Ok(Self { inspection: Inspection::of(&dataset), dataset })
    }

    /// The training scans, in the order of their files.
    pub fn scans(&self) -> impl Iterator<Item = Scan<'_>> {
        scans_of(&self.dataset.train)
    }

    /// The scans of the data's own test split, if it has one.
    pub fn test_scans(&self) -> impl Iterator<Item = Scan<'_>> {
        self.dataset.test.iter().flat_map(scans_of)
    }

    /// What is odd in the data or was set aside, as `latentloc inspect` lists it.
    pub fn oddities(&self) -> &[String] {
        &self.inspection.oddities
    }
}

fn scans_of(survey: &crate::survey::Survey) -> impl Iterator<Item = Scan<'_>> {
    let named = |(index, level): (u32, f32)| (survey.access_points[index as usize].as_str(), level);
    let pairs = survey.scans.iter().zip(&survey.labels);
    pairs.map(move |(scan, label)| Scan {
        readings: scan.readings().map(named).collect(),
        spot: &label.spot,
    })
}
