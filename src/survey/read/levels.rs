//! From one file's level cells to readings.
//!
//! A file is read under a guess at which levels mean not heard, while its values are counted. If
//! the [`Verdict`] on the whole file differs from the guess, the file is read again.

use anyhow::Result;

use super::{
    Guidance,
    cell::{self, Decimal},
    census::{Census, USUAL_MARKER, Verdict, is_in_range},
    table::Table,
};

#[derive(Default)]
pub struct Levels {
    census: Census,
    /// None until guessed, or known from an earlier reading of the file.
    silent_levels: Option<Vec<f32>>,
    /// Positive values are dBm without their sign.
    is_unsigned: bool,
}

impl Levels {
    pub fn new(guidance: Guidance, earlier: Option<&Verdict>) -> Self {
        Self {
            census: Census::default(),
            silent_levels: earlier.map(|verdict| verdict.silent_levels.clone()),
            is_unsigned: guidance.has_unsigned_levels(),
        }
    }

    /// Guesses from a table's first rows, so that a table full of markers is never held whole.
    /// Returns whether those rows have a marker.
    pub fn guess(&mut self, table: &Table, columns: &[usize], guidance: Guidance) -> bool {
        let mut sample = Self::new(guidance, None);
        for row in table.prefix() {
            for &column in columns {
                // The reader reports a bad cell, with its place.
                _ = sample.read(row.cell(column), table.decimal, row.line);
            }
        }
        let guess = sample.census.verdict(guidance).unwrap_or_default();
        self.silent_levels.get_or_insert(guess.silent_levels);
        guess.marker.is_some()
    }

    /// The cell's level, or None where nothing was heard.
    #[inline(always)]
    pub fn read(&mut self, cell: &[u8], decimal: Decimal, line: u64) -> Result<Option<f32>> {
        let digit = |byte: u8| f32::from(byte - b'0');
        // Nearly every cell of a real survey is one of the first five.
        let value = match *cell {
            [b'1', b'0', b'0'] => {
                self.census.add_usual_marker();
                return Ok(None);
            }
            [] => None,
            [b'0'] => Some(0.0),
            [b'-', a @ b'1'..=b'9', b @ b'0'..=b'9'] => Some(-10.0 * digit(a) - digit(b)),
            [b'-', b'1', a @ b'0'..=b'9', b @ b'0'..=b'9'] => {
                Some(-100.0 - 10.0 * digit(a) - digit(b))
            }
            _ => decimal.parse_level(cell::text(cell)?)?,
        };
        Ok(self.judge(value, line))
    }

    /// The value as a level, or None where it means that nothing was heard.
    #[inline(always)]
    pub fn judge(&mut self, value: Option<f32>, line: u64) -> Option<f32> {
        let Some(value) = value else {
            self.census.blanks += 1;
            return None;
        };
        let level = if self.is_unsigned { with_sign(value) } else { value };
        self.census.add(level, line);
        (is_in_range(level) && !self.is_silent(level)).then_some(level)
    }

    #[inline]
    pub fn is_silent(&self, level: f32) -> bool {
        self.silent_levels.as_ref().is_some_and(|levels| levels.contains(&level))
    }

    /// Decides from all the cells so far, and goes by that from now on. Also returns whether those
    /// cells were read accordingly.
    pub fn settle(&mut self, guidance: Guidance) -> Result<(Verdict, bool)> {
        let verdict = self.census.verdict(guidance)?;
        let guess = self.silent_levels.replace(verdict.silent_levels.clone());
        let was_right = guess.unwrap_or_default() == verdict.silent_levels;
        Ok((verdict, was_right))
    }
}

/// A value from a file whose levels have no sign. Markers above any level stay as they are.
pub fn with_sign(value: f32) -> f32 {
    if value > 0.0 && value <= 120.0 && value != USUAL_MARKER { -value } else { value }
}
