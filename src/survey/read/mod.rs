//! The readers. Each turns one layout into calls on a [`Collector`].
//!
//! Their errors start with line and column; the file's name is added here.

mod aligned;
mod cell;
mod collector;
mod columns;
mod content;
mod idx;
mod json_lines;
mod levels;
mod long;
mod records;
mod roles;
mod table;
mod wide;

use std::{
    collections::BTreeMap,
    fmt,
    io::{BufRead, Cursor, Read},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use collector::{Collector, Consumer};

use super::{
    Conventions, Hints, NotHeard, Role, Survey,
    address::{address_key, names_an_access_point},
    layout::FileSet,
    source::{self, Source},
};
use columns::Columns;
use table::Table;

const MOST_IGNORED_SHOWN: usize = 8;
const MOST_LEADING_BLANK_BYTES: usize = 1 << 20;

/// How one file was understood.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileNotes {
    pub file: String,
    pub layout: String,
    pub not_heard: NotHeard,
    /// The column that plays each role.
    pub roles: BTreeMap<Role, String>,
    pub ignored_columns: Vec<String>,
    pub skipped_rows: usize,
    pub impossible_levels: usize,
    pub repeated_readings: usize,
}

/// What the user and the training data have told a reader.
#[derive(Clone, Copy)]
struct Guidance<'a> {
    conventions: &'a Conventions,
    hints: &'a Hints,
}

impl Guidance<'_> {
    /// Whether a column's name alone shows it to be an access point.
    fn knows(self, name: &str) -> bool {
        names_an_access_point(name) || self.hints.access_point_keys.contains(&address_key(name))
    }
}

impl FileNotes {
    fn new(layout: &str) -> Self {
        Self {
            file: String::new(),
            layout: layout.into(),
            not_heard: NotHeard::None,
            roles: BTreeMap::new(),
            ignored_columns: Vec::new(),
            skipped_rows: 0,
            impossible_levels: 0,
            repeated_readings: 0,
        }
    }

    /// What was in the file but is not in the survey, as counts and their descriptions.
    pub fn losses(&self) -> [(usize, &'static str); 3] {
        [
            (self.impossible_levels, "impossible levels, taken as not heard"),
            (self.repeated_readings, "readings repeated in a scan, the strongest kept"),
            (self.skipped_rows, "title or empty rows skipped"),
        ]
    }

    pub fn names_degrees(&self) -> bool {
        self.roles.get(&Role::X).is_some_and(|name| roles::is_geographic(name))
    }
}

impl fmt::Display for FileNotes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}; not heard is ", self.file, self.layout)?;
        match self.not_heard {
            NotHeard::Level(level) => write!(f, "{level}")?,
            NotHeard::None => write!(f, "blank or absent")?,
        }
        for (index, (role, column)) in self.roles.iter().enumerate() {
            write!(f, "{} {role}", if index == 0 { ";" } else { "," })?;
            if !column.eq_ignore_ascii_case(&role.to_string()) {
                write!(f, " = {column}")?;
            }
        }
        let shown = &self.ignored_columns[..self.ignored_columns.len().min(MOST_IGNORED_SHOWN)];
        if !shown.is_empty() {
            write!(f, "; ignored: {}", shown.join(", "))?;
        }
        match self.ignored_columns.len() - shown.len() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

pub fn whole(sets: &[FileSet], conventions: &Conventions, hints: &Hints) -> Result<Survey> {
    into(Collector::default(), sets, conventions, hints)
}

pub fn into(
    mut collector: Collector,
    sets: &[FileSet],
    conventions: &Conventions,
    hints: &Hints,
) -> Result<Survey> {
    for set in sets {
        let scans_before = collector.scans_read();
        let read = read_set(set, Guidance { conventions, hints }, &mut collector);
        let notes = read.with_context(|| set.scans.to_string())?;
        ensure!(collector.scans_read() > scans_before, "{}: the file has no scans", set.scans);
        collector.end_file(FileNotes { file: set.scans.file_name(), ..notes });
    }
    collector.finish()
}

fn read_set(set: &FileSet, guidance: Guidance, collector: &mut Collector) -> Result<FileNotes> {
    let mut bytes = set.scans.open()?;
    match bytes.fill_buf()? {
        [0, 0, 8, 3, ..] => return idx::read(bytes, set, collector),
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            bail!("this is a workbook or an archive; save it as CSV, or name an archive *.zip")
        }
        _ => {}
    }

    // Reading no further than the first line lets a live feed be answered at once.
    let (mut text, mut start) = (source::text(bytes), Vec::new());
    let first_byte = loop {
        let seen = start.len();
        ensure!(text.read_until(b'\n', &mut start)? > 0, "the file has no scans");
        ensure!(seen < MOST_LEADING_BLANK_BYTES, "the file starts with a megabyte of blank lines");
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
        if set.scans == Source::Stdin {
            collector.hand_over_each_scan();
        }
        return json_lines::read(text, guidance, collector);
    }

    let table = Table::open(text)?;
    if !set.companions.is_empty() {
        return aligned::read(table, set, guidance, collector);
    }
    let columns = Columns::find(&table, guidance)?;
    if columns.is_long() {
        long::read(table, &columns, guidance, collector)
    } else {
        wide::read(table, &columns, guidance, collector, |_, _| Ok(()))
    }
}
