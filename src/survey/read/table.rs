//! Delimited text as rows of cells: the separator, decimal mark, title rows and header.

use std::{
    collections::VecDeque,
    io::{BufRead, Cursor, Read},
};

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder};

use super::{
    cell::{self, Decimal},
    collector::MAX_ACCESS_POINTS,
    records::{Cells, Records},
    roles,
};
use crate::survey::source::{self, Input};

/// A comma comes late because it may be a decimal mark.
const SEPARATORS: [u8; 4] = [b'\t', b';', b'|', b','];
const SNIFFED_LINES: usize = 30;
const PREFIX_ROWS: usize = 1000;
const PREFIX_BYTES: usize = 1 << 20;
const MAX_COLUMNS: usize = MAX_ACCESS_POINTS + 1000;

#[derive(Default)]
pub struct Row {
    pub cells: Cells,
    pub line: u64,
}

pub struct Table {
    records: Records,
    pub header: Option<Vec<String>>,
    pub header_line: u64,
    pub width: usize,
    pub decimal: Decimal,
    /// The first rows, from which the meaning of the file is decided.
    prefix: VecDeque<Row>,
    /// Where blank means not heard and there are no labels, a blank row is a scan.
    pub keep_blank_rows: bool,
    pub skipped_rows: usize,
}

impl Row {
    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).unwrap_or_default()
    }

    /// For guessing only: a cell that is not text is blank.
    pub fn peek(&self, column: usize) -> &str {
        cell::text(self.cell(column)).unwrap_or_default()
    }

    fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cell(column).trim_ascii().is_empty())
    }

    /// Or a rule of dashes.
    fn is_blank(&self) -> bool {
        self.cells.iter().flatten().all(|&byte| byte == b'-' || byte.is_ascii_whitespace())
    }

    fn extent(&self) -> usize {
        self.filled().last().map_or(0, |last| last + 1)
    }

    fn words(&self) -> usize {
        self.filled()
            .filter(|&column| {
                Decimal::Point.parse_level(&self.peek(column).replace(',', ".")).is_err()
            })
            .count()
    }

    fn is_header(&self) -> bool {
        let cells = || self.filled().map(|column| self.peek(column));
        // pandas numbers unnamed columns.
        let counts_up =
            (0..).zip(cells()).take_while(|(index, cell)| cell.parse() == Ok(*index)).count();
        2 * self.words() > cells().count()
            || cells().filter(|cell| roles::role_of(cell).is_some()).count() >= 2
            || (self.words() > 0
                && !cells().any(|cell| cell.starts_with('-') || cell == "100" || cell == "0"))
            || (counts_up + self.words() == cells().count() && cells().count() > 5)
    }
}

impl Table {
    pub fn open(mut text: Input) -> Result<Self> {
        let (mut start, mut lines) = (Vec::new(), 0);
        while lines < SNIFFED_LINES && start.len() < 4 * PREFIX_BYTES {
            match text.read_until(b'\n', &mut start)? {
                0 => break,
                length => lines += usize::from(length > 1),
            }
        }
        let (separator, width) = sniff(&start);
        ensure!(
            width <= MAX_COLUMNS,
            "{width} columns are more than the limit of {MAX_ACCESS_POINTS} access points"
        );
        let mut table = Self::new(source::buffered(Cursor::new(start).chain(text)), separator);
        table.read_prefix()?;
        table.find_header(width)?;
        table.decimal = table.find_decimal();
        Ok(table)
    }

    /// One cell a line, with no header.
    pub fn of_lines(text: Input) -> Self {
        Self::new(text, 0)
    }

    fn new(text: Input, separator: u8) -> Self {
        Self {
            records: Records::new(text, separator),
            header: None,
            header_line: 0,
            width: 1,
            decimal: Decimal::Point,
            prefix: VecDeque::new(),
            keep_blank_rows: false,
            skipped_rows: 0,
        }
    }

    pub fn prefix(&self) -> impl Iterator<Item = &Row> + Clone {
        self.prefix.iter().filter(|row| !row.is_blank())
    }

    pub fn column_name(&self, column: usize) -> String {
        let name = self.header.as_ref().map(|names| &names[column]).filter(|name| !name.is_empty());
        name.cloned().unwrap_or_else(|| format!("column {}", column + 1))
    }

    /// Where a cell is, for a message.
    pub fn place_of(&self, row: &Row, column: usize) -> String {
        let name = self.header.as_ref().map(|names| format!(" ({})", cell::quoted(&names[column])));
        format!("line {}, column {}{}", row.line, column + 1, name.unwrap_or_default())
    }

    /// Reads the next row of data, which has at least `width` cells.
    pub fn next(&mut self, row: &mut Row) -> Result<bool> {
        loop {
            match self.prefix.pop_front() {
                Some(next) => *row = next,
                None if self.read(row)? => {}
                None => return Ok(false),
            }
            self.check_quotes(row)?;
            let cells = row.cells.len();
            if row.is_blank() && !(self.keep_blank_rows && cells >= self.width) {
                self.skipped_rows += 1;
            } else if cells == self.width || (cells > self.width && row.extent() <= self.width) {
                return Ok(true);
            } else {
                bail!(
                    "line {}: {cells} cells, where {} are expected; look for a missing or extra \
                     separator or quote",
                    row.line,
                    self.width
                );
            }
        }
    }

    /// A stray quote makes one cell of the lines after it.
    fn check_quotes(&self, row: &Row) -> Result<()> {
        let text = row.cells.as_slice();
        let Some(line_end) = memchr::memchr(b'\n', text) else { return Ok(()) };
        let separators = memchr::memchr_iter(self.records.separator, &text[line_end..]).count();
        ensure!(
            separators + 1 < self.width,
            "line {}: a quote is not closed, and takes in the rows after it; close it or remove it",
            row.line
        );
        Ok(())
    }

    fn read(&mut self, row: &mut Row) -> Result<bool> {
        Ok(self.records.read(&mut row.cells)?.map(|line| row.line = line).is_some())
    }

    fn read_prefix(&mut self) -> Result<()> {
        let mut bytes = 0;
        while self.prefix.len() < SNIFFED_LINES
            || (self.prefix.len() < PREFIX_ROWS && bytes < PREFIX_BYTES)
        {
            let mut row = Row::default();
            if !self.read(&mut row)? {
                break;
            }
            ensure!(
                row.cells.len() <= MAX_COLUMNS,
                "line {}: more than {MAX_COLUMNS} cells",
                row.line
            );
            bytes += row.cells.as_slice().len();
            self.prefix.push_back(row);
        }
        Ok(())
    }

    fn find_header(&mut self, usual_width: usize) -> Result<()> {
        let is_thin = |row: &Row| row.words() > 0 && 2 * row.filled().count() <= usual_width;
        let is_preamble = |row: &Row| row.is_blank() || is_thin(row);
        let first = self.prefix.iter().position(|row| !is_preamble(row));
        // With no header, a thin row may be a scan that hears little, so only titles go.
        let is_title = |row: &&Row| is_thin(row) && row.words() == row.filled().count();
        let has_header = first.is_some_and(|first| self.prefix[first].is_header());
        let titles = match first {
            Some(first) if has_header => first,
            _ => self.prefix.iter().take_while(is_title).count(),
        };
        self.skipped_rows += self.prefix.drain(..titles).count();

        if let Some(row) = self.prefix.pop_front_if(|_| has_header) {
            let names =
                row.cells.iter().take(row.extent()).map(|name| Ok(cell::text(name)?.to_owned()));
            let mut names: Vec<String> =
                names.collect::<Result<_>>().with_context(|| format!("line {}", row.line))?;
            // NumPy writes the header as a comment.
            if names[0] == "#" && self.records.separator == b' ' {
                names.remove(0);
            } else if let Some(name) = names[0].strip_prefix("# ") {
                names[0] = name.into();
            }
            // A column with data but no name still counts.
            let unnamed = self.prefix().map(Row::extent).max().unwrap_or(0).min(row.cells.len());
            names.resize(names.len().max(unnamed), String::new());
            (self.width, self.header_line, self.header) = (names.len(), row.line, Some(names));
        } else {
            // A separator at the end of every line is not a column.
            let trailing = self
                .prefix()
                .all(|row| row.filled().count() + 1 == usual_width && row.extent() < usual_width);
            self.width = usual_width - usize::from(trailing);
        }
        ensure!(self.prefix().next().is_some() && self.width > 0, "the file has no scans");
        Ok(())
    }

    fn find_decimal(&self) -> Decimal {
        let marked =
            self.prefix().filter(|row| memchr::memchr2(b'.', b',', row.cells.as_slice()).is_some());
        let mut cells = marked.flat_map(|row| (0..row.cells.len()).map(|column| row.peek(column)));
        let usual = if self.records.separator == b';' { Decimal::Comma } else { Decimal::Point };
        cells.find_map(Decimal::shown_by).unwrap_or(usual)
    }
}

/// The separator, and the usual number of cells in a row.
fn sniff(start: &[u8]) -> (u8, usize) {
    let usual_width = |separator| {
        let reader = ReaderBuilder::new()
            .delimiter(separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(start);
        let rows = reader.into_byte_records().map_while(Result::ok);
        let cells = |row: ByteRecord| {
            row.iter().filter(|cell| separator != b' ' || !cell.is_empty()).count()
        };
        let widths: Vec<usize> = rows.map(cells).collect();
        let rows_with = |width: usize| widths.iter().filter(|&&other| other == width).count();
        // Weighting by width lets a table of a row or two outvote its title lines.
        (
            separator,
            widths.iter().copied().max_by_key(|&width| rows_with(width) * width).unwrap_or(1),
        )
    };
    let candidates = SEPARATORS.map(usual_width);
    let widest = candidates.iter().map(|&(_, width)| width).max().unwrap_or(1);
    let spaced = usual_width(b' ');
    let found = candidates.into_iter().find(|&(_, width)| width > 1 && 2 * width > widest);
    found.unwrap_or(spaced)
}
