//! Guessing from a column's first cells whether it holds levels.

use super::{levels::is_out_of_range, table::Table};

/// Readings above this are rare, so a column of them is something else.
const TYPICAL_CEILING_DBM: f32 = -20.0;

/// What a column's first cells look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Levels,
    /// Only blanks and codes for not heard.
    Silent,
    Zeros,
    Other,
}

/// A column of zeros is a silent access point only where the others use zero that way. One of
/// fractions among whole levels is more likely a coordinate.
pub fn level_like(table: &Table, columns: &[usize]) -> Vec<usize> {
    let contents: Vec<_> = columns.iter().map(|&column| (column, content(table, column))).collect();
    let with_zeros = |column| {
        table
            .prefix()
            .any(|row| table.decimal.parse_level(row.peek(column)).ok() == Some(Some(0.0)))
    };
    let levels = || contents.iter().filter(|(_, content)| *content == Content::Levels);
    let zero_is_silence =
        2 * levels().filter(|(column, _)| with_zeros(*column)).count() >= levels().count();
    let wanted =
        |content| content != Content::Other && (content != Content::Zeros || zero_is_silence);
    let has_fractions = |column| {
        table.prefix().any(|row| {
            table.decimal.parse(row.peek(column)).ok().flatten().is_some_and(|n| n.fract() != 0.0)
        })
    };
    let levels_are_whole =
        2 * levels().filter(|(column, _)| has_fractions(*column)).count() <= levels().count();
    let kept = contents.iter().filter(|&&(column, content)| {
        wanted(content) && !(levels_are_whole && has_fractions(column))
    });
    kept.map(|(column, _)| *column).collect()
}

pub fn content(table: &Table, column: usize) -> Content {
    let [mut levels, mut zeros, mut silent, mut others] = [0_usize; 4];
    for row in table.prefix() {
        match table.decimal.parse_level(row.peek(column)) {
            Ok(None | Some(100.0 | -200.0 | -999.0 | -9999.0)) => silent += 1,

            Ok(Some(0.0)) => zeros += 1,
            Ok(Some(level)) if level <= TYPICAL_CEILING_DBM && !is_out_of_range(level) => {
                levels += 1
            }
            _ => others += 1,
        }
    }
    // A typo must not hide an access point: the reader reports it instead.
    let is_clean = 5 * others <= levels + silent && (levels > 0 || others == 0);
    match (levels, zeros) {
        _ if !is_clean => Content::Other,
        (1.., _) => Content::Levels,
        (0, 1..) => Content::Zeros,
        (0, 0) => Content::Silent,
    }
}
