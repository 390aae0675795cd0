//! Guessing from a column's first cells what it holds.

use super::{Guidance, census::is_in_range, levels::with_sign, table::Table};
use crate::survey::address::names_an_access_point;

/// Readings above this are rare, so a column of them is something else.
const TYPICAL_CEILING_DBM: f32 = -20.0;

/// What a column's first cells look like.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Levels,
    /// Only blanks and markers for not heard.
    Silent,
    Zeros,
    /// MAC addresses, UUIDs or such as `AP12`.
    Addresses,
    Text,
    Other,
}

/// A column of zeros is a silent access point only where the others use zero that way. One of
/// fractions among whole levels is more likely a coordinate.
pub fn level_like(table: &Table, columns: &[usize], guidance: Guidance) -> Vec<usize> {
    let contents: Vec<Content> =
        columns.iter().map(|&column| content(table, column, guidance)).collect();
    let has_value = |column: usize, is_so: fn(f32) -> bool| {
        table.prefix().any(|row| {
            table.decimal.parse_level(row.peek(column)).ok().flatten().is_some_and(is_so)
        })
    };
    let has_fractions = |column| has_value(column, |value| value.fract() != 0.0);
    let mut level_columns = 0;
    let mut with_zeros = 0;
    let mut with_fractions = 0;
    for (&column, _) in
        columns.iter().zip(&contents).filter(|(_, content)| **content == Content::Levels)
    {
        level_columns += 1;
        with_zeros += usize::from(has_value(column, |value| value == 0.0));
        with_fractions += usize::from(has_fractions(column));
    }
    let zero_is_silence = 2 * with_zeros >= level_columns;
    let levels_are_whole = 2 * with_fractions <= level_columns;

    let mut kept = Vec::new();
    for (&column, content) in columns.iter().zip(contents) {
        let fits = match content {
            Content::Levels => !(levels_are_whole && has_fractions(column)),
            Content::Silent => true,
            Content::Zeros => zero_is_silence,
            Content::Addresses | Content::Text | Content::Other => false,
        };
        kept.extend(fits.then_some(column));
    }
    kept
}

pub fn content(table: &Table, column: usize, guidance: Guidance) -> Content {
    let stated_marker = guidance
        .conventions
        .not_heard
        .or(guidance.hints.not_heard)
        .and_then(|marker| marker.level());
    let [mut levels, mut zeros, mut silent, mut numbers, mut addresses, mut words] = [0_usize; 6];
    for row in table.prefix() {
        let text = row.peek(column);
        match table.decimal.parse_level(text) {
            Ok(None | Some(100.0 | 127.0 | 255.0 | -200.0 | -999.0 | -9999.0)) => silent += 1,
            Ok(Some(0.0)) => zeros += 1,
            Ok(value) if value == stated_marker => silent += 1,
            Ok(Some(value)) => {
                let level = if guidance.has_unsigned_levels() { with_sign(value) } else { value };
                if level <= TYPICAL_CEILING_DBM && is_in_range(level) {
                    levels += 1;
                } else {
                    numbers += 1;
                }
            }
            Err(_) if names_an_access_point(text) => addresses += 1,
            Err(_) => words += 1,
        }
    }
    // A typo must not hide an access point: the reader reports it instead.
    let others = numbers + addresses + words;
    let is_clean = 5 * others <= levels + silent && (levels > 0 || others == 0);
    match (levels, zeros) {
        (1.., _) if is_clean => Content::Levels,
        (0, 1..) if is_clean => Content::Zeros,
        (0, 0) if is_clean => Content::Silent,
        _ if addresses > words + numbers => Content::Addresses,
        _ if words > numbers => Content::Text,
        _ => Content::Other,
    }
}
