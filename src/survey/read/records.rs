//! Text into rows of cells. A line with no quote in it is simply split, which is the bulk of the
//! time that a survey takes to load; the others go through the CSV parser.

use std::io::BufRead;

use anyhow::Result;
use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::survey::source::Input;

#[derive(Default)]
pub struct Cells {
    /// The cells, with one byte between each two.
    text: Vec<u8>,
    ends: Vec<usize>,
}

pub struct Records {
    input: Input,
    /// A space stands for any run of spaces.
    pub separator: u8,
    parser: csv_core::Reader,
    lines_read: u64,
}

impl Cells {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends.get(index)?;
        Some(&self.text[index.checked_sub(1).map_or(0, |before| self.ends[before] + 1)..end])
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.text[std::mem::replace(&mut start, end + 1)..end])
    }

    pub fn as_slice(&self) -> &[u8] {
        &self.text
    }

    fn push(&mut self, cell: &[u8]) {
        self.text.extend(cell);
        self.ends.push(self.text.len());
        self.text.push(0);
    }
}

impl Records {
    /// Every line of `input` ends in `\n`.
    pub fn new(input: Input, separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).build();
        Self { input, separator, parser, lines_read: 0 }
    }

    /// Returns the line on which the row starts, or None at the end.
    pub fn read(&mut self, cells: &mut Cells) -> Result<Option<u64>> {
        while self.read_line(&mut cells.text)? {
            let line = self.lines_read;
            if cells.text == b"\n" {
                continue;
            } else if memchr::memchr(b'"', &cells.text).is_some() {
                *cells = self.parse(std::mem::take(&mut cells.text))?;
            } else {
                self.split(cells);
            }
            if self.separator == b' ' {
                let spaced = std::mem::take(cells);
                spaced.iter().filter(|cell| !cell.is_empty()).for_each(|cell| cells.push(cell));
            }
            return Ok(Some(line));
        }
        Ok(None)
    }

    fn read_line(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        line.clear();
        self.lines_read += 1;
        Ok(self.input.read_until(b'\n', line)? > 0)
    }

    /// Eight bytes at a time, since cells are too short for a search for each to pay.
    fn split(&self, Cells { text, ends }: &mut Cells) {
        const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
        text.pop();
        let (words, rest) = text.as_chunks::<8>();
        let mut found = std::mem::take(ends);
        let separator = self.separator;
        found.clear();
        for (index, word) in words.iter().enumerate() {
            let differences = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([separator; 8]);
            // The top bit of each byte that does not differ.
            let mut matches = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
            while matches != 0 {
                found.push(8 * index + matches.trailing_zeros() as usize / 8);
                matches &= matches - 1;
            }
        }
        found.extend(memchr::memchr_iter(separator, rest).map(|index| 8 * words.len() + index));
        found.push(text.len());
        *ends = found;
    }

    /// A quoted cell may go on over more lines.
    fn parse(&mut self, mut line: Vec<u8>) -> Result<Cells> {
        let mut cells = Cells::default();
        let mut cell = Vec::new();
        let mut room = [0; 256];
        let mut taken = 0;
        loop {
            if taken == line.len() {
                taken = 0;
                self.read_line(&mut line)?;
            }
            let (result, read, written) = self.parser.read_field(&line[taken..], &mut room);
            taken += read;
            cell.extend(&room[..written]);
            match result {
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
                ReadFieldResult::Field { record_end: false } => {
                    cells.push(&std::mem::take(&mut cell))
                }
                ReadFieldResult::Field { record_end: true } | ReadFieldResult::End => {
                    cells.push(&cell);
                    return Ok(cells);
                }
            }
        }
    }
}
