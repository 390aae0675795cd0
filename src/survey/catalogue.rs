//! Data sets by name.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use etcetera::BaseStrategy;
use serde::Deserialize;

use super::{Coordinates, download::download};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    credit: String,
    licence: Option<String>,
    /// Where a person can get the set, and which files they need.
    source: String,
    files: String,
    /// The unit of its coordinates, where its files do not say.
    coordinates: Option<Coordinates>,
    url: Option<String>,
    #[serde(default)]
    sha256: BTreeMap<String, String>,
}

/// What the catalogue knows of a set.
pub struct Found {
    pub folder: PathBuf,
    pub credit: Option<String>,
    pub coordinates: Option<Coordinates>,
}

/// The set called `name`, downloaded if need be.
pub fn find(name: &str, on_note: &dyn Fn(&str)) -> Result<Found> {
    let entries = entries()?;
    let entry = entries.get(name);
    let credit = entry.map(|entry| {
        format!("{} ({})", entry.credit, entry.licence.as_deref().unwrap_or("no licence stated"))
    });
    let coordinates = entry.and_then(|entry| entry.coordinates);
    let shared = env::var_os("LATENTLOC_DATA").map(|folder| Path::new(&folder).join(name));
    if let Some(folder) = shared.filter(|folder| folder.exists()) {
        return Ok(Found { folder, credit, coordinates });
    }
    let Some(entry) = entry else {
        let names: Vec<_> = entries.keys().map(String::as_str).collect();
        bail!(
            "{name} is no file, folder or known data set; the names are demo, {}",
            names.join(", ")
        );
    };
    let cached = etcetera::choose_base_strategy()?.cache_dir().join("latentloc/data").join(name);
    if !cached.exists() {
        let by_hand = format!(
            "get it from {}, and put {} in {} or in $LATENTLOC_DATA/{name}",
            entry.source,
            entry.files,
            cached.display()
        );
        let Some(url) = entry.url.as_ref().filter(|_| !entry.sha256.is_empty()) else {
            bail!("{name} has no known download address; {by_hand}");
        };
        on_note(&format!("Downloading {name} from {url}"));
        download(url, &entry.sha256, &cached)
            .with_context(|| format!("cannot download {name} (or {by_hand})"))?;
    }
    Ok(Found { folder: cached, credit, coordinates })
}

/// The built-in entries, and a lab's own from the file that `LATENTLOC_CATALOGUE` names.
fn entries() -> Result<BTreeMap<String, Entry>> {
    type Entries = BTreeMap<String, Entry>;
    let mut entries: Entries = toml::from_str(include_str!("catalogue.toml"))?;
    if let Some(path) = env::var_os("LATENTLOC_CATALOGUE") {
        let context = || format!("cannot read the catalogue {}", path.display());
        let text = fs::read_to_string(&path).with_context(context)?;
        entries.extend(toml::from_str::<Entries>(&text).with_context(context)?);
    }
    Ok(entries)
}
