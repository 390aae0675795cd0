//! What a user can say about their data, in flags or in a dataset TOML.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fmt, fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::IntoDeserializer};

use super::{ColumnIdentity, Units, address_key, plans::PlanEntry};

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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plans: Vec<PlanEntry>,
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
    /// Levels are dBm without the minus sign.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unsigned_levels: bool,
    /// Patterns of addresses or network names. With any here, only what they match is kept.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub keep_access_points: Vec<String>,
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub drop_access_points: Vec<String>,
    /// Every position is right, however far it is from the others that hear the same.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub trust_positions: bool,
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
    pub unsigned_levels: bool,
}

/// The level that stands for "not heard", besides blanks and levels that no radio reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotHeard {
    #[default]
    None,
    #[serde(untagged)]
    Level(f32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Coordinates {
    #[serde(alias = "meters", alias = "m")]
    Metres,
    Degrees,
    #[serde(alias = "centimeters", alias = "cm")]
    Centimetres,
    #[serde(alias = "millimeters", alias = "mm")]
    Millimetres,
    #[serde(alias = "kilometers", alias = "km")]
    Kilometres,
    #[serde(alias = "ft")]
    Feet,
    Inches,
    #[serde(alias = "px")]
    Pixels,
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
    /// Beside a time of day.
    Date,
    /// Which walk a scan is from.
    Trace,
    Scan,
    /// In a long table: which access point a row is about.
    Address,
    /// In a long table: the name of that access point's network.
    Network,
    /// In a long table: that access point's level.
    Level,
    /// In a long table: when the phone last heard that access point, or how long ago.
    LastSeen,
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
        for file in description.paths() {
            *file = path.with_file_name("").join(&*file);
        }
        Ok(description)
    }

    pub fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let images = self.plans.iter_mut().map(|plan| &mut plan.image);
        self.train.iter_mut().chain(&mut self.test).chain(images)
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
            unsigned_levels: units.unsigned_levels,
        }
    }
}

impl NotHeard {
    pub fn level(self) -> Option<f32> {
        match self {
            Self::Level(level) => Some(level),
            Self::None => None,
        }
    }
}

impl Coordinates {
    /// The length of one unit, where that is fixed.
    pub fn metres(self) -> Option<f64> {
        match self {
            Self::Metres => Some(1.0),
            Self::Centimetres => Some(0.01),
            Self::Millimetres => Some(0.001),
            Self::Kilometres => Some(1000.0),
            Self::Feet => Some(0.3048),
            Self::Inches => Some(0.0254),
            Self::Degrees | Self::Pixels => None,
        }
    }
}

impl Conventions {
    pub fn overridden_by(mut self, other: &Self) -> Self {
        self.not_heard = other.not_heard.or(self.not_heard);
        self.coordinates = other.coordinates.or(self.coordinates);
        self.floor_height = other.floor_height.or(self.floor_height);
        self.columns.extend(other.columns.clone());
        self.unsigned_levels |= other.unsigned_levels;
        self.trust_positions |= other.trust_positions;
        for (own, given) in [
            (&mut self.keep_access_points, &other.keep_access_points),
            (&mut self.drop_access_points, &other.drop_access_points),
        ] {
            if !given.is_empty() {
                own.clone_from(given);
            }
        }
        self
    }

    /// Without the choice of access points, which the training data has already made: a model
    /// ignores those that it does not know, and a later file may have no network names to go by.
    pub fn for_later_files(self) -> Self {
        Self { keep_access_points: Vec::new(), drop_access_points: Vec::new(), ..self }
    }

    /// The role that the user gave the column of this name.
    pub fn role_of(&self, name: &str) -> Option<Role> {
        self.columns
            .iter()
            .find(|(column, _)| column.eq_ignore_ascii_case(name))
            .map(|(_, &role)| role)
    }

    /// Refuses a column name or pattern that is not among `used`, since it is likely mistyped.
    pub fn check_all_used(&self, used: &BTreeSet<String>) -> Result<()> {
        for (name, role) in &self.columns {
            ensure!(
                used.contains(name),
                "there is no column or access point `{name}` to take the role {role}"
            );
        }
        for pattern in self.keep_access_points.iter().chain(&self.drop_access_points) {
            ensure!(
                used.contains(pattern),
                "no access point has an address or network name that matches `{pattern}`; \
                 * stands for any text, and only long tables and JSON have network names"
            );
        }
        Ok(())
    }
}

fn one_or_many<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de>,
{
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum OneOrMany<T> {
        One(T),
        Many(Vec<T>),
    }
    Ok(match OneOrMany::deserialize(from)? {
        OneOrMany::One(item) => vec![item],
        OneOrMany::Many(items) => items,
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

impl fmt::Display for Coordinates {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
