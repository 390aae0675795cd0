//! Settings laid over one another: defaults, a preset, a file, single assignments.

use std::{fs, path::Path};

use anyhow::{Context, Result, anyhow, bail};
use toml::{Table, Value};

use super::{PRESETS, Settings, UsageError, check};

/// Names a preset for a file to start from.
const PRESET_KEY: &str = "preset";

/// Unchecked settings. Every error from here is a [`UsageError`].
#[derive(Clone, Debug)]
pub struct Layers(Table);

impl Default for Layers {
    fn default() -> Self {
        Self(include_str!("defaults.toml").parse().expect("the defaults are valid TOML"))
    }
}

impl Layers {
    pub fn preset(self, name: &str) -> Result<Self> {
        let Some((_, text)) = PRESETS.iter().find(|(known, _)| *known == name) else {
            let names = || PRESETS.iter().map(|(name, _)| *name);
            bail!(UsageError(format!(
                "there is no preset `{name}`; did you mean `{}`? The presets are {}",
                nearest(name, names()),
                names().collect::<Vec<_>>().join(", ")
            )));
        };
        self.table(text.parse()?)
    }

    pub fn file(self, path: &Path) -> Result<Self> {
        let laid = || self.table(fs::read_to_string(path)?.parse()?);
        laid().with_context(|| path.display().to_string()).map_err(UsageError::from_chain)
    }

    /// `KEY=VALUE`, where a bare word is text and `256,128` a list.
    pub fn assignment(self, text: &str) -> Result<Self> {
        let Some((key, value)) = text.split_once('=').map(|(k, v)| (k.trim(), v.trim())) else {
            bail!(UsageError(format!("`{text}` is not KEY=VALUE, such as train.steps=500")));
        };
        let defaults = flatten(Self::default().0);
        let parsed = match defaults.iter().find(|(known, _)| known == key) {
            Some((_, Value::Array(_))) if !value.starts_with('[') => format!("[{value}]").parse(),
            Some(_)
                if key == "model.decoder" && value.starts_with(|c: char| c.is_ascii_digit()) =>
            {
                format!("[{value}]").parse()
            }
            Some(_) if key == "data.device" => Ok(value.into()),
            _ => value.parse(),
        };
        self.set(key, parsed.unwrap_or_else(|_| Value::from(value)))
    }

    pub fn set(self, key: &str, value: impl Into<Value>) -> Result<Self> {
        self.table(Table::from_iter([(key.to_owned(), value.into())]))
    }

    pub fn table(mut self, mut layer: Table) -> Result<Self> {
        if let Some(name) = layer.remove(PRESET_KEY) {
            self = self.preset(name.as_str().unwrap_or_default())?;
        }
        let entries = flatten(layer);
        // A length in steps replaces an earlier layer's length in epochs, and the other way round.
        for (key, _) in entries.iter().filter(|(_, value)| value.is_integer()) {
            match key.split_once('.') {
                Some((section, "steps")) => {
                    self.put(&format!("{section}.epochs"), "auto".into()).ok()
                }
                Some((section, "epochs")) => {
                    self.put(&format!("{section}.steps"), "auto".into()).ok()
                }
                _ => None,
            };
        }
        for (key, value) in entries {
            self.put(&key, value).map_err(UsageError::from_chain)?;
        }
        Ok(self)
    }

    pub fn resolve(self) -> Result<Settings> {
        let checked = || {
            check::ranges(&flatten(self.0.clone()))?;
            let settings = self.0.try_into().map_err(|error: toml::de::Error| {
                anyhow!(error.to_string().trim().replace('\n', " "))
            })?;
            check::combination(&settings)?;
            Ok(settings)
        };
        checked().map_err(UsageError::from_chain)
    }

    fn put(&mut self, key: &str, value: Value) -> Result<()> {
        let slot = match key.split_once('.') {
            Some((section, name)) => self.0.get_mut(section).and_then(|table| table.get_mut(name)),
            None => self.0.get_mut(key),
        };
        let Some(slot) = slot.filter(|slot| !slot.is_table()) else {
            let known = flatten(self.0.clone());
            let keys = known.iter().map(|(key, _)| key.as_str());
            bail!("there is no setting `{key}`; did you mean `{}`?", nearest(key, keys));
        };
        *slot = value;
        Ok(())
    }
}

impl Settings {
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("checked settings fit in TOML")
    }

    /// The keys at which two settings differ, with both values.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let entries = |settings| flatten(Table::try_from(settings).expect("settings are a table"));
        let pairs = entries(self).into_iter().zip(entries(other));
        pairs
            .filter(|(a, b)| a != b)
            .map(|((key, a), (_, b))| format!("{key} was {a}, not {b}"))
            .collect()
    }
}

/// Each value under its dotted key.
pub fn flatten(table: Table) -> Vec<(String, Value)> {
    let mut entries = Vec::new();
    for (key, value) in table {
        match value {
            Value::Table(inner) => {
                entries.extend(
                    flatten(inner).into_iter().map(|(name, v)| (format!("{key}.{name}"), v)),
                );
            }
            value => entries.push((key, value)),
        }
    }
    entries
}

fn nearest<'a>(wanted: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    let likeness = |key: &str| {
        strsim::normalized_damerau_levenshtein(wanted, key)
            + strsim::normalized_damerau_levenshtein(&last(wanted), &last(key))
    };
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}
