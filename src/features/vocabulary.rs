//! The access points that a model knows, and finding them in other files.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{KnownScans, siblings::Correlations};
use crate::survey::{ColumnIdentity, Scan, Survey, address_key};

/// In the order of the network's inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vocabulary {
    pub access_points: Vec<String>,
    pub columns: ColumnIdentity,
}

/// Renumbers a file's access points as a model's. It keeps up as a stream meets new ones.
pub struct Matcher {
    input_by_key: HashMap<String, u32>,
    inputs: Vec<Option<u32>>,
}

impl Vocabulary {
    /// Sorted by address, so that the order of a file's columns changes nothing.
    pub fn of(survey: &Survey, keep_silent: bool) -> Self {
        let keep_all = keep_silent || matches!(survey.columns, ColumnIdentity::Pixels { .. });
        let names = survey.access_points.iter().zip(survey.times_heard());
        let mut access_points: Vec<String> = names
            .filter(|&(_, times)| keep_all || times > 0)
            .map(|(name, _)| name.clone())
            .collect();
        access_points.sort_by_cached_key(|name| address_key(name));
        Self { access_points, columns: survey.columns }
    }

    /// Chains each access point to the one most often heard with it, for a convolution to slide over.
    pub fn with_related_together(self, survey: &Survey) -> Self {
        if matches!(self.columns, ColumnIdentity::Pixels { .. }) {
            return self;
        }
        let scans = self.scans_of(survey);
        let presence = scans.converted(vec![1.0; scans.flat().len()]);
        let correlations = Correlations::of(&presence, self.len());
        let mut left = Vec::from_iter(0..self.len());
        let mut access_points = Vec::new();
        let mut likeness = vec![0.0_f64; self.len()];
        while let Some(best) =
            (0..left.len()).max_by(|&a, &b| likeness[left[a]].total_cmp(&likeness[left[b]]))
        {
            let next = left.remove(best);
            access_points.push(self.access_points[next].clone());
            likeness = correlations.with(next);
        }
        Self { access_points, ..self }
    }

    pub fn len(&self) -> usize {
        self.access_points.len()
    }

    /// The inputs as a picture's height and width.
    pub fn shape(&self) -> [i64; 2] {
        match self.columns {
            ColumnIdentity::Pixels { height, width } => [height as i64, width as i64],
            _ => [1, self.len() as i64],
        }
    }

    /// Whether any of the scans hears each input.
    pub fn heard_in(&self, scans: &KnownScans) -> Vec<bool> {
        let mut is_heard = vec![false; self.len()];
        scans.flat().access_points.iter().for_each(|&input| is_heard[input as usize] = true);
        is_heard
    }

    pub fn matcher(&self) -> Matcher {
        let keys = self.access_points.iter().map(|name| address_key(name));
        Matcher { input_by_key: keys.zip(0..).collect(), inputs: Vec::new() }
    }

    /// The survey's scans by input number, without the access points that are not known.
    pub fn scans_of(&self, survey: &Survey) -> KnownScans {
        self.matcher().scans_of(survey)
    }
}

impl Matcher {
    pub fn meet(&mut self, survey: &Survey) {
        let new = &survey.access_points[self.inputs.len()..];
        self.inputs
            .extend(new.iter().map(|name| self.input_by_key.get(&address_key(name)).copied()));
    }

    pub fn scans_of(&mut self, survey: &Survey) -> KnownScans {
        self.meet(survey);
        let known =
            |(access_point, level): (u32, f32)| Some((self.inputs[access_point as usize]?, level));
        survey.scans.iter().map(Scan::readings).map(|readings| readings.filter_map(known)).collect()
    }

    pub fn input_of(&self, address: &str) -> Option<u32> {
        self.input_by_key.get(&address_key(address)).copied()
    }

    /// How many of the access points met so far are known, and how many are not.
    pub fn known_and_unknown(&self) -> (usize, usize) {
        let known = self.inputs.iter().flatten().count();
        (known, self.inputs.len() - known)
    }
}
