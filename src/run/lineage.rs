//! `parent.json`: the run that this one updates, and what has changed since.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::RunFolder;

const FILE: &str = "parent.json";
const MAX_NAMED: usize = 5;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lineage {
    pub run: PathBuf,
    /// Of its weights.
    pub sha256: String,
    /// How many scans stand for its survey, and whether its decoder made them.
    pub remembered_scans: usize,
    pub are_sampled: bool,
    pub labelled_scans: usize,
    pub unlabelled_scans: usize,
    /// Those of its scans that were given again, and now have the new label.
    pub replaced_scans: usize,
    pub gone_access_points: Vec<String>,
    pub new_access_points: Vec<String>,
}

impl Lineage {
    /// None for a run that was trained afresh.
    pub fn read(folder: &RunFolder) -> Result<Option<Self>> {
        folder.has(FILE).then(|| folder.read_json(FILE)).transpose()
    }

    pub fn write(&self, folder: &RunFolder) -> Result<()> {
        folder.write_json(FILE, self)
    }

    pub fn describe(&self) -> Vec<String> {
        let origin = if self.are_sampled { "sampled from" } else { "kept by" };
        let mut lines = vec![format!(
            "{} labelled and {} unlabelled scans, beside {} {origin} {}",
            self.labelled_scans,
            self.unlabelled_scans,
            self.remembered_scans,
            self.run.display()
        )];
        if self.replaced_scans > 0 {
            lines.push(format!(
                "scans that were given again, and take their new labels: {}",
                self.replaced_scans
            ));
        }
        for (names, what) in
            [(&self.gone_access_points, "have gone"), (&self.new_access_points, "have appeared")]
        {
            let shown = names[..names.len().min(MAX_NAMED)].join(", ");
            let list = match names.len() {
                0 => "none".into(),
                count if count > MAX_NAMED => {
                    format!("{count} ({shown} and more, listed in {FILE})")
                }
                count => format!("{count} ({shown})"),
            };
            lines.push(format!("access points that {what}: {list}"));
        }
        lines
    }
}
