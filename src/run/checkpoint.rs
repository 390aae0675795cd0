//! The state of an unfinished run.

use std::{collections::BTreeMap, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::{CONFIG, DataHashes, METRICS, RunFolder, Summary, tensor_file};
use crate::{
    settings::{Layers, Settings},
    train::{Cursor, PhaseName, Record},
};

const FILE: &str = "checkpoint.safetensors";

/// What makes two runs the same run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub settings: Settings,
    pub data: DataHashes,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    pub identity: Identity,
    /// Those begun so far.
    #[serde(default)]
    pub networks: Vec<NetworkProgress>,
    /// The binaries that have worked on the run.
    #[serde(default)]
    pub builds: Vec<String>,
    /// Spent by the processes that worked on the run.
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NetworkProgress {
    /// That of its main phase.
    pub name: PhaseName,
    /// A hash of what its inputs, outputs and weights stand for.
    pub layout: String,
    /// It also fixes the schedule and the random state.
    pub cursor: Cursor,
    pub history: Vec<Record>,
}

pub struct Checkpoint {
    pub progress: Progress,
    /// Those networks' weights, and the optimisers of the unfinished ones.
    pub tensors: BTreeMap<String, Tensor>,
}

impl Checkpoint {
    pub fn exists(folder: &RunFolder) -> bool {
        folder.has(FILE)
    }

    pub fn load(folder: &RunFolder) -> Result<Self> {
        let advice = || {
            format!(
                "{}; restore it from a copy, or train again in a new folder",
                folder.damaged(FILE)
            )
        };
        let mut bytes = folder.read(FILE)?;
        // Version 0.1.0 closed the header too early in a checkpoint with no tensors.
        if let Some(start @ [b'{', b'}', b',']) = bytes.get_mut(8..11) {
            start.copy_from_slice(b"{  ");
        }
        let (tensors, note) = tensor_file::decode(&bytes).with_context(advice)?;
        Ok(Self { progress: serde_json::from_str(&note).with_context(advice)?, tensors })
    }

    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        folder.write(
            FILE,
            tensor_file::encode(&self.tensors, &serde_json::to_string(&self.progress)?)?,
        )
    }

    /// The last act of a run.
    pub fn remove(folder: &RunFolder) -> Result<()> {
        Ok(fs::remove_file(folder.file(FILE))?)
    }
}

impl RunFolder {
    pub fn is_finished(&self) -> bool {
        self.has(METRICS) && !Checkpoint::exists(self)
    }

    pub fn settings(&self) -> Result<Settings> {
        Layers::default().file(&self.file(CONFIG))?.resolve()
    }

    pub fn summary(&self) -> Result<Summary> {
        self.read_json(METRICS)
    }

    /// Of a finished or unfinished run.
    pub fn identity(&self) -> Result<Identity> {
        if Checkpoint::exists(self) {
            return Ok(Checkpoint::load(self)?.progress.identity);
        }
        ensure!(self.has(METRICS), "{} holds files, but no run to resume", self.path().display());
        Ok(Identity { settings: self.settings()?, data: self.summary()?.data_sha256 })
    }

    /// The binaries that have worked on a finished or unfinished run.
    pub fn builds(&self) -> Result<Vec<String>> {
        if Checkpoint::exists(self) {
            return Ok(Checkpoint::load(self)?.progress.builds);
        }
        Ok(self.summary()?.versions.builds)
    }
}

impl Identity {
    pub fn check_continues(&self, earlier: &Self) -> Result<()> {
        ensure!(self.data.parent == earlier.data.parent, "it was started with another --from");
        ensure!(
            self.data.command == earlier.data.command,
            "it ran another command, or other files"
        );
        ensure!(self.data == earlier.data, "it was started on other data");
        let changes = earlier.settings.differences(&self.settings);
        ensure!(changes.is_empty(), "it was started with other settings: {}", changes.join("; "));
        Ok(())
    }
}
