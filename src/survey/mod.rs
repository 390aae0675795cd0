//! Files, the catalogue and the simulator into one sparse [`Survey`], and ways to split one.

mod address;
mod catalogue;
mod dataset;
mod description;
mod download;
mod inspect;
mod label;
mod layout;
mod read;
mod scans;
pub mod simulate;
mod source;
pub mod split;
mod units;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use address::address_key;
pub use dataset::{Dataset, load_for_scoring, stream_scans};
pub use description::{Conventions, Coordinates, Description, Hints, NotHeard, Role};
pub use inspect::Inspection;
pub use label::{Label, LabelKinds, Name, Spot, natural_order, same_name};
pub use read::FileNotes;
pub use scans::{Scan, Scans};
pub use units::{Frame, Units};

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
        }
    }

    /// At most `count` scans, from all through the survey.
    pub fn evenly_spaced(&self, count: usize) -> Self {
        let count = count.min(self.len());
        self.select(
            &(0..count).map(|index| (2 * index + 1) * self.len() / (2 * count)).collect::<Vec<_>>(),
        )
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
        format!("{:x}", hash.finalize())
    }
}
