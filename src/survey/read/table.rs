//! Delimited text as rows of cells.

use std::{
    collections::VecDeque,
    io::{BufRead, Cursor, Read},
};

use anyhow::{Result, bail, ensure};

use super::{
    cell::{self, Decimal},
    dialect,
    records::{Cells, Records},
};
use crate::survey::{
    MAX_ACCESS_POINTS,
    source::{self, Input, Source},
};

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
    /// The first cell of the first row, if that is a title above the header.
    pub(super) title: Option<Vec<u8>>,
    pub width: usize,
    pub decimal: Decimal,
    /// The first rows, from which the layout of the file is decided.
    pub(super) prefix: VecDeque<Row>,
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

    pub fn filled(&self) -> impl Iterator<Item = usize> {
        (0..self.cells.len()).filter(|&column| !self.cell(column).trim_ascii().is_empty())
    }

    /// Or a rule of dashes.
    pub fn is_blank(&self) -> bool {
        self.cells.iter().flatten().all(|&byte| byte == b'-' || byte.is_ascii_whitespace())
    }

    pub fn extent(&self) -> usize {
        self.filled().last().map_or(0, |last| last + 1)
    }
}

impl Table {
    pub fn of_source(source: &Source) -> Result<Self> {
        Self::open(super::text_of(source.open()?)?)
    }

    pub fn open(mut text: Input) -> Result<Self> {
        let mut start = Vec::new();
        let mut rows = Vec::new();
        let mut comments = Vec::new();
        let mut rows_seen = 0;
        for line_number in 1.. {
            let from = start.len();
            if rows_seen == SNIFFED_LINES
                || from >= 4 * PREFIX_BYTES
                || text.read_until(b'\n', &mut start)? == 0
            {
                break;
            }
            let line = &start[from..];
            if dialect::after_comment_mark(line).is_none() {
                rows_seen += usize::from(line.len() > 1);
                rows.extend(line);
            } else if rows_seen == 0 {
                comments.push((
                    line_number,
                    String::from_utf8_lossy(line).trim_end_matches('\n').to_owned(),
                ));
            }
        }
        // Every row may start with an id such as `#12`.
        let (separator, width) = dialect::sniff(if rows_seen == 0 { &start } else { &rows });
        ensure!(
            width <= MAX_COLUMNS,
            "{width} columns are more than the limit of {MAX_ACCESS_POINTS} access points"
        );
        let mut table = Self::new(source::buffered(Cursor::new(start).chain(text)), separator);
        table.width = width;
        table.read_prefix()?;
        table.find_header(&comments)?;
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
            title: None,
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

    pub fn separator(&self) -> u8 {
        self.records.separator
    }

    pub fn column_called(&self, wanted: &str) -> Option<usize> {
        self.header.iter().flatten().position(|name| name.eq_ignore_ascii_case(wanted))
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
            let is_blank = row.is_blank() && !(self.keep_blank_rows && cells >= self.width);
            if is_blank || self.repeats_header(row) {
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
        while let Some(line) = self.records.read(&mut row.cells)? {
            row.line = line;
            if !self.is_comment(row) {
                return Ok(true);
            }
            self.skipped_rows += 1;
        }
        Ok(false)
    }

    /// A full row of data may start with a label such as `# 12` or `#N/A`.
    fn is_comment(&self, row: &Row) -> bool {
        // A file of one cell a line has no comments: each line belongs to a scan.
        let Some(rest) = dialect::after_comment_mark(row.cell(0)).filter(|_| self.separator() != 0)
        else {
            return false;
        };
        let has_numbers =
            || row.filled().any(|column| self.decimal.parse(row.peek(column)).is_ok());
        // Between spaces, a lone mark is a cell of its own.
        let starts_with_label = !rest.is_empty() || self.separator() != b' ';
        !(starts_with_label && row.cells.len() >= self.width && has_numbers())
    }

    /// As where two logs were joined.
    fn repeats_header(&self, row: &Row) -> bool {
        let repeats_title =
            row.cells.len() != self.width && self.title.as_deref() == Some(row.cell(0));
        repeats_title
            || self.header.as_ref().is_some_and(|names| {
                names
                    .iter()
                    .enumerate()
                    .all(|(column, name)| row.cell(column).trim_ascii() == name.as_bytes())
            })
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

    fn find_decimal(&self) -> Decimal {
        let marked =
            self.prefix().filter(|row| memchr::memchr2(b'.', b',', row.cells.as_slice()).is_some());
        let mut cells = marked.flat_map(|row| (0..row.cells.len()).map(|column| row.peek(column)));
        let usual = if self.records.separator == b';' { Decimal::Comma } else { Decimal::Point };
        cells.find_map(Decimal::shown_by).unwrap_or(usual)
    }
}
