//! One file of scans, with the files beside it that hold its labels.

use std::path::Path;

use anyhow::Result;

use super::bare_name;
use crate::survey::{read::date_seconds, source::Source};

/// Words that mark a file as one walk among several, as in `walk-03.csv`.
const WALK_WORDS: [&str; 7] = ["walk", "trace", "path", "track", "route", "trajectory", "lap"];

/// One file of scans, with any files that hold the rest of its rows.
#[derive(Clone, Debug)]
pub struct FileSet {
    pub scans: Source,
    pub companions: Vec<(Companion, Source)>,
    pub month: Option<u32>,
    pub waypoints: Option<WaypointFile>,
    /// Whether it is a phone's log of all its sensors.
    pub is_sensor_log: bool,
}

#[derive(Clone, Debug)]
pub struct WaypointFile {
    pub source: Source,
    /// Whether it could as well be that of other scans beside it.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Companion {
    Coordinates,
    Device,
    Time,
    Id,
    ImageLabels,
}

/// A word in the name of a scans file, and the word that replaces it in a companion's name.
const COMPANIONS: [(&str, &str, Companion); 14] = [
    ("rss", "crd", Companion::Coordinates),
    ("rss", "coordinates", Companion::Coordinates),
    ("rssi", "coordinates", Companion::Coordinates),
    ("rssi", "coords", Companion::Coordinates),
    ("rssis", "coordinates", Companion::Coordinates),
    ("rssis", "timestamps", Companion::Time),
    ("rssi", "timestamps", Companion::Time),
    ("rss", "timestamps", Companion::Time),
    ("rss", "device", Companion::Device),
    ("rss", "date", Companion::Time),
    ("rss", "tms", Companion::Time),
    ("rss", "ids", Companion::Id),
    ("images-idx3", "labels-idx1", Companion::ImageLabels),
    ("images.idx3", "labels.idx1", Companion::ImageLabels),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Train,
    Test,
    Validation,
}

impl FileSet {
    pub fn alone(scans: Source) -> Self {
        Self { scans, companions: Vec::new(), month: None, waypoints: None, is_sensor_log: false }
    }

    /// Whether the file is one walk, going by its name or by its having waypoints of its own.
    pub fn is_named_as_walk(&self) -> bool {
        self.walk_series().is_some() || self.waypoints.is_some()
    }

    /// The name less its digits, if it is such as `walk-03.csv`.
    fn walk_series(&self) -> Option<String> {
        let name = bare_name(&self.scans);
        let is_walk =
            name.split(|c: char| !c.is_alphabetic()).any(|word| WALK_WORDS.contains(&word));
        is_walk.then(|| name.replace(|c: char| c.is_ascii_digit(), ""))
    }

    pub(super) fn among(scans: &Source, files: &[Source]) -> Self {
        let name = bare_name(scans);
        let beside = || files.iter().filter(|file| file.path().parent() == scans.path().parent());
        let companions = COMPANIONS.iter().filter_map(|&(word, other, kind)| {
            let (before, after) = name.rsplit_once(word)?;
            let wanted = format!("{before}{other}{after}");
            Some((kind, beside().find(|file| bare_name(file) == wanted)?.clone()))
        });
        let folder = scans.path().parent().and_then(Path::file_name);
        let month = folder.and_then(|name| name.to_str()?.parse().ok());
        let mut companions: Vec<_> = companions.collect();
        // Without those, a file of devices or dates beside it is a coincidence.
        if !companions
            .iter()
            .any(|(kind, _)| matches!(kind, Companion::Coordinates | Companion::ImageLabels))
        {
            companions.clear();
        }
        Self {
            month: month.filter(|_| !companions.is_empty()),
            companions,
            ..Self::alone(scans.clone())
        }
    }

    /// Read from the path below `root`, the nearest name first.
    pub(super) fn side(&self, root: &Path) -> Option<Side> {
        const WORDS: [(&str, Side); 8] = [
            ("train", Side::Train),
            ("trn", Side::Train),
            ("test", Side::Test),
            ("tst", Side::Test),
            ("t10k", Side::Test),
            ("valid", Side::Validation),
            ("val.", Side::Validation),
            ("eval", Side::Validation),
        ];
        let path = self.scans.path();
        path.strip_prefix(root).unwrap_or(path).iter().rev().find_map(|name| {
            let name = name.to_string_lossy().to_lowercase().replace("latest", "");
            WORDS.iter().find(|(word, _)| name.contains(word)).map(|&(_, side)| side)
        })
    }

    /// Files with the same series are instalments of one survey: walks, the files under a folder called
    /// train or test, and row-aligned files that differ only in their numbers or their folder.
    pub(super) fn series(&self) -> Option<String> {
        if self.is_sensor_log || self.waypoints.is_some() {
            return Some("walks".into());
        }
        let mut folders = self.scans.path().ancestors().skip(1).take(2).filter_map(Path::file_stem);
        let side = folders.find_map(|folder| {
            ["train", "training", "test", "testing"]
                .into_iter()
                .find(|word| folder.eq_ignore_ascii_case(word))
        });
        if let Some(series) = side.map(String::from).or_else(|| self.walk_series()) {
            return Some(series);
        }
        let name = bare_name(&self.scans);
        let numbered_from = name.find("trn").or_else(|| name.find("tst")).unwrap_or(name.len());
        let (stem, rest) = name.split_at(numbered_from);
        let rest = rest.replace(|c: char| c.is_ascii_digit(), "");
        // Undated folders with the same files may as well be different buildings.
        let is_instalment = !rest.is_empty() || self.folder_date_s().is_some();
        (is_instalment && !self.companions.is_empty()).then(|| format!("{stem}{rest}"))
    }

    /// The date that its folder is named after.
    pub fn folder_date_s(&self) -> Option<f64> {
        date_seconds(self.scans.path().parent()?.file_name()?.to_str()?)
    }
}

/// The same sets, with pipes copied so that they can be read twice.
pub fn rereadable(sets: &[FileSet]) -> Result<Vec<FileSet>> {
    sets.iter().map(|set| Ok(FileSet { scans: set.scans.rereadable()?, ..set.clone() })).collect()
}

/// Each scans file's path below the folder that holds them all.
pub fn short_names(sets: &[FileSet]) -> Vec<String> {
    let folder = sets.first().and_then(|first| {
        first.scans.path().ancestors().skip(1).find(|folder| holds_all(folder, sets))
    });
    let short_name = |set: &FileSet| {
        let path = set.scans.path();
        folder
            .and_then(|folder| path.strip_prefix(folder).ok())
            .unwrap_or(path)
            .display()
            .to_string()
    };
    sets.iter().map(short_name).collect()
}

pub(super) fn holds_all(folder: &Path, sets: &[FileSet]) -> bool {
    sets.iter().all(|set| set.scans.path().starts_with(folder))
}
