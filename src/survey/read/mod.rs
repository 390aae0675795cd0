//! The readers. Each turns one layout into calls on a [`Collector`].
//!
//! Their errors start with line and column; the file's name is added here.

mod access_points;
mod aligned;
mod cell;
mod census;
mod collector;
mod columns;
mod content;
mod dialect;
mod grouping;
mod header;
mod idx;
mod json_lines;
mod levels;
mod long;
mod notes;
mod records;
mod roles;
mod table;
mod time;
mod wide;

use std::{
    collections::BTreeSet,
    io::{BufRead, Cursor, Read},
};

use anyhow::{Context, Result, ensure};

pub use census::is_in_range;
pub use collector::Consumer;
pub use notes::FileNotes;

use super::{
    Conventions, Hints, Survey,
    address::{address_key, names_an_access_point},
    layout::{self, FileSet},
    source, workbook,
};
use census::Verdict;
use collector::{Collector, Destination};
use columns::Columns;
use table::Table;

const MAX_LEADING_BLANK_BYTES: usize = 1 << 20;

/// What the user and the training data have told a reader.
#[derive(Clone, Copy)]
pub struct Guidance<'a> {
    pub conventions: &'a Conventions,
    pub hints: &'a Hints,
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

impl Guidance<'_> {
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
    let sets = layout::rereadable(sets)?;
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
        collector.begin_file(index, earlier.get(index));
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
    if workbook::starts_one(bytes.fill_buf()?) {
        bytes = workbook::only_sheet_as_csv(bytes)?;
    }

    // Reading no further than the first line lets a live feed be answered at once.
    let mut text = source::text(bytes);
    let mut start = Vec::new();
    let first_byte = loop {
        let seen = start.len();
        ensure!(text.read_until(b'\n', &mut start)? > 0, "the file has no scans");
        ensure!(seen < MAX_LEADING_BLANK_BYTES, "the file starts with a megabyte of blank lines");
        if let Some(&byte) = start[seen..].trim_ascii().first() {
            break byte;
        }
    };
    ensure!(!start.contains(&0), "this is not text; save it as CSV in UTF-8");
    let is_array = matches!(start.trim_ascii(), [b'['] | [b'[', b'{', ..]);
    ensure!(!is_array, "this is a JSON array; write one object a line, as `jq -c '.[]'` does");
    // A comment above the records is an error, but the JSON reader's to report.
    let is_json = first_byte == b'{' || text.fill_buf()?.starts_with(b"{\"");
    let text = source::buffered(Cursor::new(start).chain(text));
    if is_json {
        return json_lines::read(text, guidance, collector);
    }

    let table = Table::open(text)?;
    if !set.companions.is_empty() {
        return aligned::read(table, set, guidance, collector);
    }
    let columns = Columns::find(&table, guidance)?;
    columns.stated.iter().for_each(|name| collector.use_column(name));
    if columns.is_long() {
        long::read(table, &columns, collector)
    } else {
        wide::read(table, &columns, guidance, collector, |_, _| Ok(()))
    }
}
