//! `model.json` and `model.safetensors`.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tch::Device;

use super::{Checkpoint, RunFolder, migration, tensor_file};
use crate::{
    features::{Features, Vocabulary},
    locate::{Calibration, DecodedLevels, Decoding, Fitted, Locator},
    method::{self, Stored},
    survey::{Hints, NotHeard, Role, Units},
};

/// Raised whenever an older latentloc would misread a run folder.
const FORMAT_VERSION: u32 = 2;
const JSON: &str = "model.json";
const WEIGHTS: &str = "model.safetensors";

#[derive(Serialize, Deserialize)]
pub struct ModelFile {
    format_version: u32,
    pub data: DataFacts,
    #[serde(flatten)]
    pub features: Features,
    method: String,
    /// In whatever form the method saves it.
    estimator: serde_json::Value,
    calibration: Calibration,
    #[serde(default)]
    pub decoding: Option<DecodedLevels>,
}

/// What is needed to read more scans as the training data was read.
#[derive(Clone, Serialize, Deserialize)]
pub struct DataFacts {
    pub title: String,
    pub sha256: String,
    pub units: Units,
    pub not_heard: Option<NotHeard>,
    pub columns: BTreeMap<String, Role>,
}

impl ModelFile {
    pub fn save(folder: &RunFolder, locator: &Locator, data: DataFacts) -> Result<()> {
        let Stored { description, mut tensors } = locator.estimator().save()?;
        tensors.extend(locator.decoding().into_iter().flat_map(Decoding::to_tensors));
        let file = Self {
            format_version: FORMAT_VERSION,
            data,
            features: locator.features().clone(),
            method: locator.method_name().into(),
            estimator: description,
            calibration: locator.calibration().clone(),
            decoding: locator.decoding().map(|decoding| decoding.levels),
        };
        let json = serde_json::to_vec(&file)?;
        folder.write(WEIGHTS, tensor_file::encode(&tensors, &digest(&json)?)?)?;
        folder.write(JSON, json)
    }

    pub fn exists(folder: &RunFolder) -> bool {
        folder.has(JSON)
    }

    /// Tells one stored model from any other.
    pub fn sha256(folder: &RunFolder) -> Result<String> {
        Ok(hex::encode(Sha256::digest(folder.read(WEIGHTS)?)))
    }

    pub fn read(folder: &RunFolder) -> Result<Self> {
        Self::parse(folder, &Self::bytes(folder)?)
    }

    pub fn load(folder: &RunFolder, device: Device) -> Result<(Locator, DataFacts)> {
        let json = Self::bytes(folder)?;
        let file = Self::parse(folder, &json)?;
        let (tensors, expected) =
            tensor_file::decode(&folder.read(WEIGHTS)?).with_context(|| folder.damaged(WEIGHTS))?;
        ensure!(
            digest(&json)? == expected,
            "{}, or is from another run than {WEIGHTS}",
            folder.damaged(JSON)
        );
        let method = method::named(&file.method).map_err(|_| {
            anyhow!(
                "{} is of the method `{}`, which this latentloc lacks",
                folder.path().display(),
                file.method
            )
        })?;
        let features = Arc::new(file.features);
        let cannot_load =
            |error| anyhow!("cannot load {}: {error:#}", folder.file(WEIGHTS).display());
        let decoding = file
            .decoding
            .map(|levels| Decoding::from_tensors(levels, &tensors, features.atlas.spots.len()));
        let decoding = decoding.transpose().map_err(cannot_load)?;
        let stored = Stored { description: file.estimator, tensors };
        let estimator = method.load(&stored, features.clone(), device).map_err(cannot_load)?;
        let locator = Locator::new(Fitted { method, features, estimator }, file.calibration);
        Ok((locator.with_decoding(decoding), file.data))
    }

    fn bytes(folder: &RunFolder) -> Result<Vec<u8>> {
        let path = folder.path().display();
        match (folder.has(JSON), Checkpoint::exists(folder)) {
            (true, _) => folder.read(JSON),
            (false, true) => bail!(
                "{path} is unfinished; finish it with `latentloc train --resume --out {path}`"
            ),
            (false, false) => bail!("{path} is no run folder: there is no {JSON} in it"),
        }
    }

    fn parse(folder: &RunFolder, json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format_version: u32,
        }
        let Version { format_version } =
            serde_json::from_slice(json).with_context(|| folder.damaged(JSON))?;
        ensure!(
            format_version <= FORMAT_VERSION,
            "{} is in format {format_version}, which is newer than this latentloc's {FORMAT_VERSION}; upgrade latentloc",
            folder.path().display()
        );
        let mut model: serde_json::Value =
            serde_json::from_slice(json).with_context(|| folder.damaged(JSON))?;
        if format_version == 1 && model.is_object() {
            migration::from_format_1(&mut model);
        }
        serde_json::from_value(model).with_context(|| folder.damaged(JSON))
    }
}

impl DataFacts {
    pub fn hints(&self, vocabulary: &Vocabulary) -> Hints {
        let hints =
            Hints::new(&vocabulary.access_points, vocabulary.columns, self.not_heard, self.units);
        Hints { columns: self.columns.clone(), ..hints }
    }
}

/// Ties the weights to the description's content, however it is indented.
fn digest(json: &[u8]) -> Result<String> {
    let compact = serde_json::to_vec(&serde_json::from_slice::<serde_json::Value>(json)?)?;
    Ok(hex::encode(Sha256::digest(compact)))
}
