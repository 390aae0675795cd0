//! Finding the files of a walked survey.

use std::collections::HashMap;

use super::{FileSet, WaypointFile, bare_name, has_extension};
use crate::{
    statistics::evenly_spaced,
    survey::{read, source::Source},
};

const WAYPOINT_WORDS: [&str; 9] = [
    "waypoints",
    "waypoint",
    "checkpoints",
    "landmarks",
    "markers",
    "marks",
    "groundtruth",
    "truth",
    "positions",
];
const SCAN_WORDS: [&str; 8] =
    ["scans", "scan", "wifi", "rssi", "rss", "readings", "fingerprints", "log"];
/// A table of any other name is looked into only if it is no larger than this.
const MAX_WAYPOINT_BYTES: u64 = 256 << 10;
const MAX_NOTE_BYTES: u64 = 16 << 10;
const FILES_SNIFFED: usize = 3;

/// The phones' logs, if the files are mostly such, and the notes among them. Beside them lie maps,
/// but no scans.
pub fn sensor_logs(files: &[Source]) -> Option<(Vec<FileSet>, Vec<&Source>)> {
    let texts: Vec<&Source> = files.iter().filter(|file| has_extension(file, &["txt"])).collect();
    let mut sniffed = evenly_spaced(&texts, FILES_SNIFFED).into_iter();
    sniffed.find(|file| read::is_sensor_log(file))?;
    let is_note = |file: &&Source| {
        file.bytes().is_some_and(|bytes| bytes <= MAX_NOTE_BYTES) && !read::is_sensor_log(file)
    };
    let (notes, logs): (Vec<&Source>, Vec<&Source>) = texts.into_iter().partition(is_note);
    let log = |file: &Source| FileSet { is_sensor_log: true, ..FileSet::alone(file.clone()) };
    Some((logs.into_iter().map(log).collect(), notes))
}

/// Takes the tables of waypoints out of `sets`, and gives each of the others the one beside it.
/// With `by_name_only`, a table must be called so.
pub fn pair_with_waypoints(sets: &mut Vec<FileSet>, by_name_only: bool) {
    let is_waypoints = |set: &mut FileSet| {
        let is_named_so = WAYPOINT_WORDS.iter().any(|word| plain_name(&set.scans).contains(word));
        let is_small =
            || !by_name_only && set.scans.bytes().is_some_and(|bytes| bytes <= MAX_WAYPOINT_BYTES);
        set.companions.is_empty()
            && (is_named_so || is_small())
            && read::is_waypoint_table(&set.scans, is_named_so)
    };
    if sets.len() < 2 {
        return;
    }
    let tables: Vec<Source> = sets.extract_if(.., is_waypoints).map(|set| set.scans).collect();
    let mut sets_in_folder = HashMap::new();
    for set in sets.iter() {
        *sets_in_folder.entry(set.scans.path().with_file_name("")).or_insert(0) += 1;
    }
    for set in sets.iter_mut().filter(|set| set.companions.is_empty()) {
        let folder = set.scans.path().with_file_name("");
        let beside: Vec<&Source> =
            tables.iter().filter(|table| table.path().with_file_name("") == folder).collect();
        let namesake = beside.iter().find(|table| walk_name(table) == walk_name(&set.scans));
        // As `scans/3.csv` and `waypoints/3.csv`.
        let is_in_next_folder = |table: &&Source| {
            let theirs = table.path().with_file_name("");
            table.file_name() == set.scans.file_name()
                && theirs.parent() == folder.parent()
                && !sets_in_folder.contains_key(&theirs)
        };
        let namesake = namesake.copied().or_else(|| tables.iter().find(is_in_next_folder));
        set.waypoints = match (namesake, &beside[..]) {
            (Some(table), _) => Some(WaypointFile { source: table.clone(), is_shared: false }),
            (None, &[table]) if walk_name(table).is_empty() || sets_in_folder[&folder] == 1 => {
                Some(WaypointFile { source: table.clone(), is_shared: sets_in_folder[&folder] > 1 })
            }
            _ => None,
        };
    }
}

/// Letters and digits of the stem, in lower case.
fn plain_name(file: &Source) -> String {
    let name = bare_name(file);
    name.rsplit_once('.')
        .map_or(&*name, |(stem, _)| stem)
        .replace(|c: char| !c.is_alphanumeric(), "")
}

/// What `monday_scans.csv` and `monday-waypoints.csv` have in common.
fn walk_name(file: &Source) -> String {
    WAYPOINT_WORDS
        .iter()
        .chain(&SCAN_WORDS)
        .chain(&["gt"])
        .fold(plain_name(file), |name, word| name.replace(word, ""))
}
