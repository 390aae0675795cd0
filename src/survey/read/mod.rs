//! The readers. Each turns one layout into calls on a [`Collector`].
//!
//! Their errors start with line and column; the file's name is added here.

mod access_points;
mod aligned;
mod answers;
mod cell;
mod census;
mod collector;
mod columns;
mod content;
mod dialect;
mod freshness;
mod grouping;
mod header;
mod idx;
mod json_lines;
mod levels;
mod listed;
mod long;
mod notes;
mod records;
mod roles;
mod route;
mod sensor_log;
mod sniff;
mod table;
mod time;
mod timeline;
mod waypoints;
mod wide;

use std::{collections::BTreeSet, io::BufRead};

use anyhow::{Context, Result, ensure};

pub use answers::{GivenAnswer, read_answers};
pub use census::is_in_range;
pub use collector::Consumer;
pub use notes::FileNotes;
pub use sniff::is_sensor_log;
pub use time::{date_seconds, has_date};
pub use waypoints::is_waypoint_table;

use super::{
    Conventions, Hints, Survey,
    address::{address_key, names_an_access_point},
    layout::{self, FileSet, WaypointFile},
    source::{self, Input},
    workbook,
};
use census::Verdict;
use collector::{Collector, Destination};
use columns::Columns;
use sniff::Kind;
use table::Table;
use waypoints::Waypoints;

/// Adds to each scan's label in turn, from outside its own file.
type MoreLabels<'a> = &'a mut dyn FnMut(&mut cell::LabelCells, &mut Collector) -> Result<()>;

/// What the user and the training data have told a reader.
#[derive(Clone, Copy)]
pub struct Guidance<'a> {
    pub conventions: &'a Conventions,
    pub hints: &'a Hints,
    /// The scans have waypoints beside them, so a `--column` name may be in either table.
    spans_two_tables: bool,
}

/// What reading some files gave.
pub struct Reading {
    pub survey: Survey,
    /// The `--column` names and access point patterns that had an effect.
    pub names_used: BTreeSet<String>,
    /// For each file, what its values mean.
    verdicts: Vec<Verdict>,
    /// Whether every file was read as its verdict says.
    follows_verdicts: bool,
}

impl<'a> Guidance<'a> {
    pub fn new(conventions: &'a Conventions, hints: &'a Hints) -> Self {
        Self { conventions, hints, spans_two_tables: false }
    }

    /// Whether a column's name alone shows it to be an access point.
    fn knows(self, name: &str) -> bool {
        names_an_access_point(name) || self.hints.access_point_keys.contains(&address_key(name))
    }

    fn has_unsigned_levels(self) -> bool {
        self.conventions.unsigned_levels || self.hints.unsigned_levels
    }
}

pub fn whole(sets: &[FileSet], guidance: Guidance) -> Result<Reading> {
    let sets = layout::rereadable(sets)?;
    let first = read_all(&sets, guidance, &[], Destination::Memory)?;
    if first.follows_verdicts {
        return Ok(first);
    }
    drop(first.survey);
    read_all(&sets, guidance, &first.verdicts, Destination::Memory)
}

/// Hands the scans over a batch at a time, once a first pass has shown what their values mean.
pub fn in_batches(sets: &[FileSet], guidance: Guidance, consume: Consumer) -> Result<Reading> {
    let mut sets = layout::rereadable(sets)?;
    // These scans are to be located, so a table of where they were is not needed.
    sets.iter_mut().for_each(|set| set.waypoints = None);
    let first = read_all(&sets, guidance, &[], Destination::Batches(&mut |_, _| Ok(())))?;
    read_all(
        &sets,
        guidance,
        &first.verdicts,
        Destination::Batches(&mut |batch, is_live| consume(batch, is_live)),
    )
}

/// Hands each scan over as it arrives.
pub fn live(set: FileSet, guidance: Guidance, consume: Consumer) -> Result<Reading> {
    read_all(
        &[set],
        guidance,
        &[],
        Destination::LiveFeed(&mut |batch, is_live| consume(batch, is_live)),
    )
}

fn read_all<'a>(
    sets: &[FileSet],
    guidance: Guidance<'a>,
    earlier: &[Verdict],
    destination: Destination<'a>,
) -> Result<Reading> {
    let mut collector = Collector::new(layout::short_names(sets), guidance, destination);
    let mut verdicts = Vec::new();
    let mut follows_verdicts = true;
    for (index, set) in sets.iter().enumerate() {
        collector.begin_file(index, set, earlier.get(index));
        let (verdict, was_right) = read_set(set, guidance, &mut collector)
            .and_then(|notes| collector.end_file(notes))
            .with_context(|| set.scans.to_string())?;
        verdicts.push(verdict);
        follows_verdicts &= was_right;
    }
    let (survey, names_used) = collector.finish()?;
    Ok(Reading { survey, names_used, verdicts, follows_verdicts })
}

fn read_set(set: &FileSet, guidance: Guidance, collector: &mut Collector) -> Result<FileNotes> {
    let mut bytes = set.scans.open()?;
    if bytes.fill_buf()?.starts_with(idx::IMAGES_MAGIC) {
        return idx::read(bytes, set, collector);
    }
    let guidance = Guidance { spans_two_tables: set.waypoints.is_some(), ..guidance };
    if let Some(file) = &set.waypoints {
        let waypoints =
            read_waypoints(file, guidance, collector).with_context(|| file.source.to_string());
        collector.timeline.waypoints = Some(waypoints);
    }
    let (kind, text) = sniff::kind_of(text_of(bytes)?)?;
    let has_label_files = !set.companions.is_empty();
    match kind {
        Kind::JsonLines => json_lines::read(text, guidance, collector),
        Kind::SensorLog(format) => sensor_log::read(text, format, set.scans.path(), collector),
        Kind::Listed if has_label_files => {
            aligned::read(set, false, guidance, collector, |collector, labels| {
                listed::read(text, collector, labels)
            })
        }
        Kind::Listed => listed::read(text, collector, &mut |_, _| Ok(())),
        Kind::Table if has_label_files => {
            let table = Table::open(text)?;
            let columns = Columns::all_levels(&table)?;
            aligned::read(set, table.header.is_some(), guidance, collector, |collector, labels| {
                wide::read(table, &columns, guidance, collector, labels)
            })
        }
        Kind::Table => {
            let table = Table::open(text)?;
            let columns = Columns::find(&table, guidance)?;
            columns.announce(&table, collector);
            if columns.is_long() {
                long::read(table, &columns, collector)
            } else {
                wide::read(table, &columns, guidance, collector, &mut |_, _| Ok(()))
            }
        }
    }
}

fn read_waypoints(
    file: &WaypointFile,
    guidance: Guidance,
    collector: &mut Collector,
) -> Result<Waypoints> {
    let waypoints = Waypoints::read(&file.source, guidance, collector)?;
    ensure!(
        !file.is_shared || waypoints.tells_walks_apart,
        "it lies beside several files of scans, and its times do not say which it is for; keep each \
         walk in a folder of its own, or name the walks in a column called trace"
    );
    Ok(waypoints)
}

/// A file's text, or that of a workbook's one sheet.
fn text_of(mut bytes: Input) -> Result<Input> {
    if workbook::starts_one(bytes.fill_buf()?) {
        bytes = workbook::only_sheet_as_csv(bytes)?;
    }
    Ok(source::text(bytes))
}
