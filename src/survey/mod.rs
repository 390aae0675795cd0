//! Files, the catalogue and the simulator into one sparse [`Survey`], and ways to split one.

mod address;
mod catalogue;
pub mod comparison;
mod dataset;
mod description;
mod download;
mod fading;
mod floors;
mod inspect;
mod label;
mod layout;
pub mod misplaced;
mod plans;
mod read;
mod scans;
pub mod screen;
pub mod simulate;
mod source;
pub mod split;
mod units;
mod workbook;

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use address::address_key;
pub use dataset::{Dataset, load_for_scoring, stream_scans};
pub use description::{Conventions, Coordinates, Description, Hints, NotHeard, Role};
pub use fading::metre_by_fading;
pub use floors::{floor_number, floor_order, floors_between};
pub use inspect::{Inspection, in_words};
pub use label::{Label, LabelKinds, Name, Origin, Spot, name_key, natural_order, same_name};
pub use plans::{Plan, decode_picture};
pub use read::{FileNotes, GivenAnswer, is_in_range, read_answers};
pub use scans::{Scan, Scans, SparseTable};
pub use units::{Frame, Units};

use crate::statistics::evenly_spaced;

/// The most inputs that a model takes.
pub const MAX_ACCESS_POINTS: usize = 100_000;

/// Scans with their labels, row for row.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// As the file spells them. Compare them through [`address_key`].
    pub access_points: Vec<String>,
    pub scans: Scans,
    pub labels: Vec<Label>,
    pub columns: ColumnIdentity,
    /// How each file was understood.
    pub files: Vec<FileNotes>,
    /// The scans whose positions were set aside as wrong, and those positions.
    pub misplaced: Vec<(Origin, [f64; 2])>,
}

/// What tells one input from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ColumnIdentity {
    #[default]
    Named,
    /// A table with no header, which can only be matched with one of the same width.
    Positional { count: usize },
    /// Images: a pixel is an access point, and its brightness the level.
    Pixels { height: usize, width: usize },
}

impl ColumnIdentity {
    /// Refuses inputs that would line up with ours only by accident.
    pub fn check_matches(self, other: Self) -> anyhow::Result<()> {
        anyhow::ensure!(self == other, "it has {other}, where {self} are expected");
        Ok(())
    }
}

impl std::fmt::Display for ColumnIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Named => write!(f, "named access points"),
            Self::Positional { count } => write!(f, "{count} access point columns with no header"),
            Self::Pixels { height, width } => write!(f, "images of {height} by {width} pixels"),
        }
    }
}

impl Survey {
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    pub fn label_kinds(&self) -> LabelKinds {
        LabelKinds::of(self.labels.iter().map(|label| &label.spot))
    }

    pub fn rows_where(&self, wanted: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.len()).filter(|&row| wanted(row)).collect()
    }

    pub fn labelled_rows(&self) -> Vec<usize> {
        let kinds = self.label_kinds();
        self.rows_where(|row| kinds.is_complete(&self.labels[row].spot))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            access_points: self.access_points.clone(),
            scans: self.scans.select(rows),
            labels: rows.iter().map(|&row| self.labels[row].clone()).collect(),
            columns: self.columns,
            files: self.files.clone(),
            misplaced: self.misplaced.clone(),
        }
    }

    /// Adds the scans of `other`, whose access points are matched by their addresses.
    pub fn append(&mut self, other: &Self) {
        let mut known: HashMap<String, u32> =
            self.access_points.iter().map(|name| address_key(name)).zip(0..).collect();
        let mut numbers = Vec::new();
        for name in &other.access_points {
            numbers.push(*known.entry(address_key(name)).or_insert_with(|| {
                self.access_points.push(name.clone());
                self.access_points.len() as u32 - 1
            }));
        }
        for scan in other.scans.iter() {
            self.scans.push(
                &mut scan.readings().map(|(index, dbm)| (numbers[index as usize], dbm)).collect(),
            );
        }
        self.labels.extend(other.labels.iter().cloned());
    }

    /// Drops the other access points and their readings.
    pub fn retain_access_points(&mut self, is_kept: impl Fn(u32) -> bool) {
        let mut new_index = Vec::new();
        let mut kept = Vec::new();
        for (index, name) in (0..).zip(std::mem::take(&mut self.access_points)) {
            new_index.push(is_kept(index).then_some(kept.len() as u32));
            kept.extend(is_kept(index).then_some(name));
        }
        self.access_points = kept;
        self.scans =
            self.scans.filter_map(|index, level| Some((new_index[index as usize]?, level)));
    }

    /// Such as "train.csv, line 22", for a message.
    pub fn describe(&self, origin: Origin) -> String {
        match self.files.get(origin.file) {
            Some(notes) if origin.line > 0 => format!("{}, line {}", notes.file, origin.line),
            _ => format!("scan {}", origin.number),
        }
    }

    /// The name of a scan's file, if there are several that it could be from.
    pub fn file_of(&self, label: &Label) -> Option<&str> {
        (self.files.len() > 1).then(|| self.files[label.origin.file].file.as_str())
    }

    /// Whether its scans are on named walks, and mostly each at a position of its own.
    pub fn is_walked(&self) -> bool {
        self.labels.iter().any(|label| label.trace.is_some())
            && 2 * split::positions(self).len() > self.labelled_rows().len()
    }

    pub fn is_images(&self) -> bool {
        matches!(self.columns, ColumnIdentity::Pixels { .. })
    }

    /// A hash of each scan's readings, whatever the order of the columns. None if it hears nothing.
    pub fn fingerprints(&self) -> Vec<Option<u64>> {
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let keys: Vec<u64> =
            self.access_points.iter().map(|name| hasher.hash_one(address_key(name))).collect();
        let hash = |(access_point, dbm): (u32, f32)| {
            hasher.hash_one((keys[access_point as usize], dbm.to_bits()))
        };
        self.scans.iter().map(|scan| scan.readings().map(hash).reduce(u64::wrapping_add)).collect()
    }

    /// At most `count` scans, from all through the survey.
    pub fn evenly_spaced(&self, count: usize) -> Self {
        self.select(&evenly_spaced(&self.rows_where(|_| true), count))
    }

    /// How many scans hear each access point.
    pub fn times_heard(&self) -> Vec<usize> {
        let mut counts = vec![0; self.access_points.len()];
        for (access_point, _) in self.scans.iter().flat_map(Scan::readings) {
            counts[access_point as usize] += 1;
        }
        counts
    }

    /// A SHA-256 of the contents as read, so the same whether or not the files were packed.
    pub fn sha256(&self) -> String {
        let mut hash = Sha256::new();
        for name in &self.access_points {
            hash.update(address_key(name) + "\n");
        }
        let mut bytes = Vec::new();
        for (scan, label) in self.scans.iter().zip(&self.labels) {
            bytes.clear();
            serde_json::to_writer(&mut bytes, label).expect("labels are plain data");
            for (access_point, level) in scan.readings() {
                bytes.extend(access_point.to_le_bytes());
                bytes.extend(level.to_le_bytes());
            }
            hash.update(&bytes);
        }
        hex::encode(hash.finalize())
    }
}
