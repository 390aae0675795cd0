//! Where a table's data starts, and what its columns are called.

use anyhow::{Context, Result, ensure};

use super::{
    cell::{self, Decimal},
    dialect::{self, SEPARATORS},
    roles,
    table::{Row, Table},
};
use crate::survey::address::names_an_access_point;

/// A header lies no further down than this.
const MAX_TITLE_ROWS: usize = 30;

impl Table {
    /// Takes title rows and the header off the prefix. `width` starts as that of most rows.
    /// `comments` are the lines before the first row, with their numbers.
    pub(super) fn find_header(&mut self, comments: &[(u64, String)]) -> Result<()> {
        match self.header_position() {
            Some(position) => {
                self.title = (position > 0).then(|| self.prefix[0].cell(0).to_vec());
                self.skipped_rows += self.prefix.drain(..position).count();
                let row = self.prefix.pop_front().expect("the header is in the prefix");
                self.take_names(&row)?;
            }
            None => {
                // With no header, a thin row may be a scan that hears little, so only titles go.
                let is_title = |row: &&Row| self.is_thin(row) && words(row) == row.filled().count();
                let titles = self.prefix.iter().take_while(is_title).count();
                self.skipped_rows += self.prefix.drain(..titles).count();
                self.take_names_from(comments);
            }
        }
        if self.header.is_none() {
            // A separator at the end of every line is not a column.
            let is_trailing =
                |row: &Row| row.filled().count() + 1 == self.width && row.extent() < self.width;
            let has_trailing = self.prefix().all(is_trailing);
            self.width -= usize::from(has_trailing);
        }
        self.take_units();
        ensure!(self.prefix().next().is_some() && self.width > 0, "the file has no scans");
        Ok(())
    }

    fn header_position(&self) -> Option<usize> {
        // Rows of another width above a header that names its roles are titles, as WiGLE's is.
        for (position, row) in self.prefix.iter().take(MAX_TITLE_ROWS).enumerate() {
            if row.cells.len() == self.width && names_roles(row) {
                return Some(position);
            }
            let is_title = row.is_blank()
                || self.is_thin(row)
                || (row.cells.len() != self.width && 2 * words(row) > row.filled().count());
            if !is_title {
                break;
            }
        }
        let first = self.prefix.iter().position(|row| !row.is_blank() && !self.is_thin(row))?;
        is_header(&self.prefix[first]).then_some(first)
    }

    fn is_thin(&self, row: &Row) -> bool {
        words(row) > 0 && 2 * row.filled().count() <= self.width
    }

    fn take_names(&mut self, row: &Row) -> Result<()> {
        let names =
            row.cells.iter().take(row.extent()).map(|name| Ok(cell::text(name)?.to_owned()));
        let mut names: Vec<String> =
            names.collect::<Result<_>>().with_context(|| format!("line {}", row.line))?;
        // A column with data but no name still counts.
        let unnamed = self.prefix().map(Row::extent).max().unwrap_or(0).min(row.cells.len());
        names.resize(names.len().max(unnamed), String::new());
        self.width = names.len();
        self.header_line = row.line;
        self.header = Some(names);
        Ok(())
    }

    /// NumPy and many loggers write the header as a comment, not always with the data's separator.
    fn take_names_from(&mut self, comments: &[(u64, String)]) {
        let own_separator = self.separator();
        for (line, comment) in comments.iter().rev() {
            let text = dialect::after_comment_mark(comment.as_bytes()).unwrap_or_default();
            let text = String::from_utf8_lossy(text);
            let text = text.trim_start_matches(['#', '%']);
            // As in `# Columns: x y rssi`.
            let after_label = text.split_once(": ").map(|(_, names)| names);
            for text in after_label.into_iter().chain([text]) {
                for separator in [own_separator, b' '].into_iter().chain(SEPARATORS) {
                    let names = split(text, separator);
                    let are_names = names
                        .iter()
                        .any(|name| roles::role_of(name).is_some() || names_an_access_point(name));
                    let are_words = names.iter().all(|name| name.parse::<f64>().is_err());
                    let is_list = separator == own_separator && separator != b' ';
                    if names.len() == self.width && (are_names || is_list) && are_words {
                        self.skipped_rows = self.skipped_rows.saturating_sub(1);
                        self.header_line = *line;
                        self.header = Some(names);
                        return;
                    }
                }
            }
        }
    }

    /// Instruments often put units in a row of their own, below the names.
    fn take_units(&mut self) {
        let Some(names) = &mut self.header else { return };
        let is_units = |row: &mut Row| {
            let mut cells = row
                .filled()
                .map(|column| row.peek(column))
                .filter(|text| !cell::is_missing(text))
                .peekable();
            cells.peek().is_some() && cells.all(roles::is_unit)
        };
        if let Some(row) = self.prefix.pop_front_if(is_units) {
            for (column, name) in names.iter_mut().enumerate() {
                let unit = row.peek(column).trim_matches(['(', ')', '[', ']']);
                if roles::is_unit(unit) {
                    *name = format!("{name} ({unit})");
                }
            }
        }
    }
}

fn split(text: &str, separator: u8) -> Vec<String> {
    let names: Vec<&str> = match separator {
        b' ' => text.split_whitespace().map(|name| name.trim_end_matches(',')).collect(),
        _ => text.split(char::from(separator)).collect(),
    };
    names.into_iter().map(|name| name.trim().trim_matches('"').to_owned()).collect()
}

/// How many cells are neither numbers nor blank.
fn words(row: &Row) -> usize {
    let is_word =
        |&column: &usize| Decimal::Point.parse_level(&row.peek(column).replace(',', ".")).is_err();
    row.filled().filter(is_word).count()
}

fn names_roles(row: &Row) -> bool {
    row.filled().filter(|&column| roles::role_of(row.peek(column)).is_some()).nth(1).is_some()
}

fn is_header(row: &Row) -> bool {
    let cells = || row.filled().map(|column| row.peek(column));
    let words = words(row);
    let has_levels = cells().any(|cell| cell.starts_with('-') || cell == "100" || cell == "0");
    // pandas numbers unnamed columns.
    let counts_up =
        (0..).zip(cells()).take_while(|(index, cell)| cell.parse() == Ok(*index)).count();
    2 * words > cells().count()
        || names_roles(row)
        || (words > 0 && !has_levels)
        || (counts_up + words == cells().count() && cells().count() > 5)
}
