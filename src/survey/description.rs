//! What a user can say about their data, in flags or in a dataset TOML.

use std::{
    collections::{BTreeMap, HashSet},
    fmt, fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use super::{ColumnIdentity, Units, address_key};

/// A dataset TOML.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Description {
    pub name: Option<String>,
    pub credit: Option<String>,
    pub simulated: bool,
    #[serde(deserialize_with = "one_or_many")]
    pub train: Vec<PathBuf>,
    #[serde(deserialize_with = "one_or_many")]
    pub test: Vec<PathBuf>,
    pub read: Conventions,
}

/// How to read files, where that cannot be inferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conventions {
    pub not_heard: Option<NotHeard>,
    pub coordinates: Option<Coordinates>,
    /// Turns heights into floors where there is no floor column.
    pub floor_height: Option<f64>,
    /// A column's name, or its number from 1 where there is no header, and its role.
    pub columns: BTreeMap<String, Role>,
}

/// What the training data taught us. Unlike [`Conventions`], a file may differ.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// Settles a file that does not speak for itself. `None` only if the user said so.
    pub not_heard: Option<NotHeard>,
    pub columns: BTreeMap<String, Role>,
    pub access_point_keys: HashSet<String>,
    pub identity: ColumnIdentity,
    /// Picks between two pairs of coordinates.
    pub degrees: Option<bool>,
}

/// The level that stands for "not heard", besides blanks and levels that no radio reports.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotHeard {
    None,
    #[serde(untagged)]
    Level(f32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coordinates {
    #[serde(alias = "meters")]
    Metres,
    Degrees,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    X,
    Y,
    Z,
    Floor,
    Building,
    Room,
    Device,
    User,
    Time,
    Scan,
    /// In a long table: which access point a row is about.
    Address,
    /// In a long table: that access point's level.
    Level,
    AccessPoint,
    Ignore,
}

impl Description {
    /// Paths in the file are relative to it.
    pub fn load(path: &Path) -> Result<Self> {
        let context = || format!("cannot read the dataset description {}", path.display());
        let text = fs::read_to_string(path).with_context(context)?;
        let mut description: Self = toml::from_str(&text).with_context(context)?;
        // The demo is the one survey with no files.
        ensure!(
            !description.train.is_empty() || description.simulated,
            "{}: add train = \"FILE\"",
            path.display()
        );
        for file in description.train.iter_mut().chain(&mut description.test) {
            *file = path.with_file_name("").join(&*file);
        }
        Ok(description)
    }
}

impl Hints {
    pub fn new(
        access_points: &[String],
        identity: ColumnIdentity,
        not_heard: Option<NotHeard>,
        units: Units,
    ) -> Self {
        let access_point_keys = access_points.iter().map(|name| address_key(name)).collect();
        Self {
            not_heard,
            columns: BTreeMap::new(),
            access_point_keys,
            identity,
            degrees: Some(units.degrees),
        }
    }
}

impl Conventions {
    pub fn overridden_by(mut self, other: &Self) -> Self {
        self.columns.extend(other.columns.clone());
        Self {
            not_heard: other.not_heard.or(self.not_heard),
            coordinates: other.coordinates.or(self.coordinates),
            floor_height: other.floor_height.or(self.floor_height),
            columns: self.columns,
        }
    }
}

fn one_or_many<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<PathBuf>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a path or a list of paths")]
    enum Paths {
        One(PathBuf),
        Many(Vec<PathBuf>),
    }
    Ok(match Paths::deserialize(from)? {
        Paths::One(path) => vec![path],
        Paths::Many(paths) => paths,
    })
}

type ParseError = serde::de::value::Error;

impl FromStr for NotHeard {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match text.parse::<f32>() {
            Ok(level) if level.is_finite() => Ok(Self::Level(level)),
            _ if text == "none" => Ok(Self::None),
            _ => Err(serde::de::Error::custom("expected a level such as -110, or `none`")),
        }
    }
}

impl FromStr for Coordinates {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::deserialize(text.into_deserializer())
    }
}

impl FromStr for Role {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::deserialize(text.into_deserializer())
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
