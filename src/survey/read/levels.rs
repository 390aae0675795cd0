//! Which cells are readings, and which mean "not heard".

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use super::{
    FileNotes, Guidance,
    cell::{self, Decimal},
    table::Table,
};
use crate::survey::NotHeard;

/// The usual code for not heard, which no one means as a level.
const CODE: f32 = 100.0;
/// Far below the thermal noise of any receiver.
const WEAKEST_DBM: f32 = -150.0;

pub fn is_out_of_range(level: f32) -> bool {
    level <= WEAKEST_DBM || level > 0.0
}

/// One file's rule for reading levels.
pub struct Levels {
    not_heard: NotHeard,
    decimal: Decimal,
    is_table: bool,
    /// The prefix heard everything, so it could not show what a later 0 would mean.
    zero_is_unsettled: bool,
    impossible: usize,
}

impl Levels {
    /// For records, which leave out what they do not hear. Nothing is inferred.
    pub fn as_stated(guidance: Guidance) -> Self {
        Self {
            not_heard: guidance.conventions.not_heard.unwrap_or(NotHeard::None),
            decimal: Decimal::Point,
            is_table: false,
            zero_is_unsettled: false,
            impossible: 0,
        }
    }

    /// Decides from the table's prefix. `absent` counts the readings that a long table leaves out.
    pub fn decide(
        table: &Table,
        columns: &[usize],
        absent: usize,
        guidance: Guidance,
    ) -> Result<Self> {
        let stated = Self { decimal: table.decimal, is_table: true, ..Self::as_stated(guidance) };
        let census = Census::take(table, columns, absent);
        census.check_is_dbm()?;
        if guidance.conventions.not_heard.is_some() {
            return Ok(stated);
        }
        let not_heard = match (census.not_heard(), guidance.hints.not_heard) {
            // The user has said that this survey's zeros and hundreds are readings.
            (Ok(NotHeard::Level(0.0 | -100.0)) | Err(_), Some(NotHeard::None)) => {
                return Ok(stated);
            }
            (Ok(NotHeard::None), Some(NotHeard::Level(level)))
                if level > WEAKEST_DBM && level != CODE =>
            {
                NotHeard::Level(level)
            }
            (Err(_), Some(NotHeard::Level(level)))
                if !is_out_of_range(level) && census.count(level) > 0 =>
            {
                NotHeard::Level(level)
            }
            (found, _) => found?,
        };
        let zero_is_unsettled =
            not_heard == NotHeard::None && census.blanks + census.count(0.0) == 0;
        Ok(Self { not_heard, zero_is_unsettled, ..stated })
    }

    /// The cell's level, or None where nothing was heard.
    #[inline]
    pub fn read(&mut self, cell: &[u8]) -> Result<Option<f32>> {
        match cell {
            b"" | b"100" => Ok(None),
            _ => parse(cell, self.decimal)?.map_or(Ok(None), |level| self.judge(level)),
        }
    }

    pub fn judge(&mut self, level: f32) -> Result<Option<f32>> {
        if self.not_heard == NotHeard::Level(level) || (self.is_table && level == CODE) {
            return Ok(None);
        }
        if level <= WEAKEST_DBM {
            self.impossible += 1;
            return Ok(None);
        }
        ensure!(
            level <= 0.0,
            "{level} cannot be a level in dBm, which is 0 or less; convert the levels to dBm, or \
             if it means not heard, say --not-heard={level}"
        );
        ensure!(level != 0.0 || !self.zero_is_unsettled, ambiguous(0.0));
        Ok(Some(level))
    }

    pub fn note_in(&self, notes: FileNotes) -> FileNotes {
        FileNotes { not_heard: self.not_heard, impossible_levels: self.impossible, ..notes }
    }
}

fn parse(cell: &[u8], decimal: Decimal) -> Result<Option<f32>> {
    let digit = |byte: u8| f32::from(byte - b'0');
    match *cell {
        // Nearly every cell of a real survey is one of these.
        [b'-', a @ b'1'..=b'9', b @ b'0'..=b'9'] => Ok(Some(-10.0 * digit(a) - digit(b))),
        [b'-', b'1', a @ b'0'..=b'9', b @ b'0'..=b'9'] => {
            Ok(Some(-100.0 - 10.0 * digit(a) - digit(b)))
        }
        [b'1', b'0', b'0'] => Ok(Some(CODE)),
        _ => decimal.parse_level(cell::text(cell)?),
    }
}

fn ambiguous(level: f32) -> String {
    format!(
        "cannot tell whether {level} is a reading or means not heard; say --not-heard={level} or \
         --not-heard=none"
    )
}

/// How often each level occurs in the prefix.
struct Census {
    /// Ascending.
    levels: Vec<(f32, usize)>,
    blanks: usize,
}

impl Census {
    fn take(table: &Table, columns: &[usize], absent: usize) -> Self {
        let (mut counts, mut codes, mut blanks) = (HashMap::new(), 0, absent);
        for row in table.prefix() {
            for &column in columns {
                match parse(row.cell(column), table.decimal) {
                    Ok(Some(CODE)) => codes += 1,
                    Ok(Some(level)) => *counts.entry(level.to_bits()).or_insert(0) += 1,
                    Ok(None) => blanks += 1,
                    // The reader reports it, with its place.
                    Err(_) => {}
                }
            }
        }
        let mut levels: Vec<_> =
            counts.into_iter().map(|(bits, count)| (f32::from_bits(bits), count)).collect();
        levels.extend((codes > 0).then_some((CODE, codes)));
        levels.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self { levels, blanks }
    }

    fn among(&self, wanted: impl Fn(f32) -> bool) -> impl Iterator<Item = (f32, usize)> {
        self.levels.iter().copied().filter(move |&(level, _)| wanted(level))
    }

    fn total(&self, wanted: impl Fn(f32) -> bool) -> usize {
        self.among(wanted).map(|(_, count)| count).sum()
    }

    fn count(&self, level: f32) -> usize {
        self.total(|other| other == level)
    }

    fn commonest(&self, wanted: impl Fn(f32) -> bool) -> Option<(f32, usize)> {
        self.among(wanted).max_by_key(|&(_, count)| count)
    }

    fn check_is_dbm(&self) -> Result<()> {
        let typical = self.total(|level| level > WEAKEST_DBM && level <= -10.0);
        let strange = || self.among(|level| level <= WEAKEST_DBM || (level > -10.0 && level < 0.0));
        let most = strange().map(|(_, count)| count).max().unwrap_or(0);
        // The commonest may be a code for not heard.
        let others = strange().map(|(_, count)| count).sum::<usize>() - most;
        match strange().nth(2) {
            Some((example, _)) if others > typical => {
                bail!(
                    "levels such as {example} cannot be dBm, which run from about -110 to 0; convert them"
                )
            }
            _ => Ok(()),
        }
    }

    fn not_heard(&self) -> Result<NotHeard> {
        let cells = self.blanks + self.total(|_| true);
        let readings = self.total(|level| !is_out_of_range(level));
        let code = self.commonest(|level| level <= WEAKEST_DBM || level == CODE);
        let plainly_silent = self.blanks + code.map_or(0, |(_, count)| count);

        // Another positive code, such as 1 or 127: alone above zero, and filling the table.
        if let [(level, count)] = self.among(|level| level > 0.0).collect::<Vec<_>>()[..]
            && level != CODE
            && count > plainly_silent
            && 20 * count >= cells
            && count >= 3
            && readings > 0
        {
            return Ok(NotHeard::Level(level));
        }

        let floor = self.commonest(|level| level > WEAKEST_DBM && level <= -90.0);
        let mut candidates = Vec::from_iter(
            floor.into_iter().chain(self.commonest(|level| level == 0.0 || level == -1.0)),
        );
        candidates.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        for (level, count) in candidates {
            let beside = self.commonest(|other| other != level && (other - level).abs() <= 5.0);
            let is_full_floor = self.levels[0].0 == level && count >= 10 && 5 * count >= cells;
            let stands_out = is_full_floor || count > 3 * beside.map_or(0, |(_, count)| count);
            let is_usual_code = level >= -1.0 || level <= -100.0;
            if count <= plainly_silent {
                // The file already has a way to say "not heard", so a second would be odd.
                let share = if level >= -1.0 { 10 } else { 4 };
                ensure!(
                    !(stands_out && is_usual_code && count >= 10 && share * count >= readings),
                    ambiguous(level)
                );
            } else if stands_out && is_usual_code {
                let fills = 20 * count >= cells && (count >= 3 || ![-1.0, -100.0].contains(&level));
                if fills || (level == 0.0 && beside.is_none()) {
                    return Ok(NotHeard::Level(level));
                }
                ensure!(count < 10, ambiguous(level));
            } else {
                let share = if beside.is_none() { 20 } else { 3 };
                ensure!(!(stands_out && cells >= 100 && share * count >= cells), ambiguous(level));
            }
        }
        Ok(code
            .filter(|&(_, count)| count > self.blanks)
            .map_or(NotHeard::None, |(level, _)| NotHeard::Level(level)))
    }
}
