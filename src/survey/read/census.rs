//! What the numbers in a file's level cells mean, decided from how often each occurs.
//!
//! True levels form one smooth hump. A *marker*, a logger's way of saying "not heard", is a spike
//! at an end of that hump or away from it. A corrupt cell is a rare value that no radio reports.

use anyhow::{Result, bail, ensure};

use super::Guidance;
use crate::survey::NotHeard;

/// The usual marker, which no one means as a level.
pub const USUAL_MARKER: f32 = 100.0;
/// Far below the thermal noise of any receiver.
const WEAKEST_DBM: i32 = -150;
/// Values are counted by whole decibel up to this far from 0. The outermost counts take the rest.
const MAX_VALUE: i32 = 1000;
/// No logger marks silence with a negative level between this and −1.
const STRONGEST_WEAK_MARKER_DBM: i32 = -90;
/// Positive cells beyond this share of the readings are not a few corrupt ones.
const MAX_CORRUPT_SHARE: f64 = 0.02;

/// Whether a radio could report this number of dBm.
pub fn is_in_range(level: f32) -> bool {
    level > WEAKEST_DBM as f32 && level <= 0.0
}

pub struct Census {
    /// For each whole number from −[`MAX_VALUE`] up, the cells that round to it.
    tallies: Vec<Tally>,
    pub blanks: usize,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    cells: usize,
    /// The cells that hold the whole number itself, and those that hold the first value seen.
    exact: usize,
    like_first: usize,
    first_value: f32,
    first_line: u64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// The values that a radio could report, but that mean not heard in this file.
    pub silent_levels: Vec<f32>,
    /// The file's main marker. None where silence is mostly blank or left out.
    pub marker: Option<f32>,
    /// The other values that are taken as not heard, with their counts, commonest first.
    pub set_aside: Vec<(f32, usize)>,
}

impl Default for Census {
    fn default() -> Self {
        Self { tallies: vec![Tally::default(); 2 * MAX_VALUE as usize + 1], blanks: 0 }
    }
}

impl Census {
    #[inline]
    pub fn add(&mut self, value: f32, line: u64) {
        // Adding a half and truncating rounds, since the sum is positive.
        let index =
            (value.clamp(-MAX_VALUE as f32, MAX_VALUE as f32) + MAX_VALUE as f32 + 0.5) as usize;
        let tally = &mut self.tallies[index];
        if tally.cells == 0 {
            tally.first_value = value;
            tally.first_line = line;
        }
        tally.cells += 1;
        tally.like_first += usize::from(value == tally.first_value);
        tally.exact += usize::from(value == (index as i32 - MAX_VALUE) as f32);
    }

    /// Counts a cell that holds [`USUAL_MARKER`], as most cells of a published survey do.
    #[inline]
    pub fn add_usual_marker(&mut self) {
        let tally = &mut self.tallies[(MAX_VALUE + USUAL_MARKER as i32) as usize];
        tally.first_value = USUAL_MARKER;
        tally.cells += 1;
        tally.exact += 1;
    }

    pub fn verdict(&self, guidance: Guidance) -> Result<Verdict> {
        let stated = guidance.conventions.not_heard;
        let known_markers: Vec<f32> =
            [stated, guidance.hints.not_heard.filter(|_| stated.is_none())]
                .into_iter()
                .filter_map(|given| given?.level())
                .chain([USUAL_MARKER])
                .collect();
        let mut silent: Vec<i32> = known_markers
            .iter()
            .filter(|&&level| is_in_range(level) && level.fract() == 0.0)
            .map(|&level| level as i32)
            .collect();
        if stated != Some(NotHeard::None) {
            // `--not-heard none` in training says that this survey's 0 and −100 are readings.
            let trusts_round_levels = guidance.hints.not_heard == Some(NotHeard::None);
            self.add_weak_markers(&mut silent, trusts_round_levels);
            if !trusts_round_levels {
                self.add_strong_markers(&mut silent, stated.is_some())?;
            }
        }
        let readings = self.cells(WEAKEST_DBM + 1..=0)
            - silent.iter().map(|&level| self.candidate(level).1).sum::<usize>();
        self.check_positive_values(readings, &known_markers)?;
        self.check_is_dbm()?;

        let impossible =
            (-MAX_VALUE..=WEAKEST_DBM).chain(1..=MAX_VALUE).map(|value| self.tally(value));
        let mut unheard: Vec<(f32, usize)> = impossible
            .map(|tally| (tally.first_value, tally.cells))
            .chain(silent.iter().map(|&level| self.candidate(level)))
            .filter(|&(_, count)| count > 0)
            .collect();
        unheard.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let commonest = unheard.first().filter(|&&(value, count)| {
            count > self.blanks && (known_markers.contains(&value) || self.is_frequent(count))
        });
        let marker = stated.and_then(NotHeard::level).or(commonest.map(|&(value, _)| value));
        unheard.retain(|&(value, _)| Some(value) != marker && value != USUAL_MARKER);

        let mut silent_levels: Vec<f32> =
            silent.iter().map(|&level| self.candidate(level).0).collect();
        silent_levels.extend(known_markers.into_iter().filter(|&level| is_in_range(level)));
        silent_levels.sort_by(f32::total_cmp);
        silent_levels.dedup();
        Ok(Verdict { silent_levels, marker, set_aside: unheard })
    }

    /// Levels such as −100 or −110 that far outnumber those up to 5 dB stronger.
    fn add_weak_markers(&self, silent: &mut Vec<i32>, trusts_minus_100: bool) {
        let all_cells = self.all_cells();
        let levels_in_range = self.cells(WEAKEST_DBM + 1..=0);
        for level in (WEAKEST_DBM + 1..=STRONGEST_WEAK_MARKER_DBM).rev() {
            let (_, count) = self.candidate(level);
            if count == 0 || silent.contains(&level) || (level == -100 && trusts_minus_100) {
                continue;
            }
            // Some sets clip their levels at 1 dB above their marker.
            if self.tally(level - 1).exact > count {
                continue;
            }
            let is_below_clip = self.tally(level + 1).cells < count;
            let stronger = (level + 1 + i32::from(is_below_clip)..=level + 5)
                .filter(|other| !silent.contains(other));
            let beside = stronger.map(|other| self.tally(other).cells).max().unwrap_or(0);
            let is_spike = count >= 10 * beside.max(1);
            let is_marker = if level <= -100 {
                // Even one scan shows its marker, if that is a round number below −100.
                let is_plain = count >= 3 || (level < -100 && level % 5 == 0);
                let fills_the_file = is_plain && count > 3 * beside && 20 * count >= all_cells;
                // One of several joined logs may fill only its own rows.
                fills_the_file || (is_spike && 100 * count >= levels_in_range)
            } else {
                // Receivers do report −95, so it must also be the weakest level there is.
                let is_weakest = 10 * self.cells(-100..=level - 1) < count;
                is_spike && is_weakest && 20 * count >= levels_in_range
            };
            if is_marker {
                silent.push(level);
            }
        }
    }

    /// 0 and −1 are readings only where the file has levels nearly as strong, and as many.
    fn add_strong_markers(&self, silent: &mut Vec<i32>, has_stated_marker: bool) -> Result<()> {
        let mut nearly_as_strong = self.cells(-9..=-2);
        for level in [-1, 0] {
            let Tally { exact: count, first_line, .. } = *self.tally(level);
            if count == 0 || silent.contains(&level) {
                continue;
            }
            if count > 20 * nearly_as_strong {
                silent.push(level);
                continue;
            }
            ensure!(
                has_stated_marker || count < 30 || count <= 3 * nearly_as_strong,
                "line {first_line}: cannot tell whether {level}, here and in {} more cells, is a \
                 reading or means not heard; say --not-heard={level} or --not-heard=none",
                count - 1
            );
            nearly_as_strong += count;
        }
        Ok(())
    }

    /// Positive values may be markers or a few corrupt cells, but not levels that lost their sign.
    fn check_positive_values(&self, readings: usize, known_markers: &[f32]) -> Result<()> {
        let is_marker = |value: i32| {
            let tally = self.tally(value);
            let beside = self.cells((value - 5).max(1)..=(value + 5).min(MAX_VALUE)) - tally.cells;
            let looks_like_a_level = readings == 0 && (10..100).contains(&value);
            known_markers.contains(&tally.first_value)
                || (tally.cells >= 3 && tally.cells > 3 * beside && !looks_like_a_level)
        };
        let others: Vec<&Tally> = (1..=MAX_VALUE)
            .filter(|&value| self.tally(value).cells > 0 && !is_marker(value))
            .map(|value| self.tally(value))
            .collect();
        let count: usize = others.iter().map(|tally| tally.cells).sum();
        let are_few =
            count < readings && count as f64 <= (MAX_CORRUPT_SHARE * readings as f64).max(3.0);
        let Some(first) = others.iter().min_by_key(|tally| tally.first_line).filter(|_| !are_few)
        else {
            return Ok(());
        };
        let Tally { first_value: value, first_line: line, .. } = first;
        let extent = match readings {
            0 => "every level is positive".into(),
            _ => format!("{count} levels are positive"),
        };
        bail!(
            "line {line}: {value} cannot be a level in dBm, which is 0 or less, and {extent}; say \
             --unsigned-levels if they are dBm without the minus sign, or else convert them"
        )
    }

    /// Refuses levels on another scale, such as fractions from −1 to 0.
    fn check_is_dbm(&self) -> Result<()> {
        let inexact = |value: i32| self.tally(value).cells - self.tally(value).exact;
        let very_weak = || (-MAX_VALUE..=WEAKEST_DBM).map(|value| self.tally(value).cells);
        // The commonest very weak value may be a marker.
        let strange = self.cells(-9..=-2) + inexact(-1) + inexact(0) + very_weak().sum::<usize>()
            - very_weak().max().unwrap_or(0);
        let mut examples = (-9..=0).chain(-MAX_VALUE..=WEAKEST_DBM).map(|value| self.tally(value));
        match examples.find(|tally| tally.cells > 0 && tally.first_value != 0.0) {
            Some(Tally { first_value, first_line, .. })
                if strange >= 3 && strange > self.cells(WEAKEST_DBM + 1..=-10) =>
            {
                bail!(
                    "line {first_line}: levels such as {first_value} cannot be dBm, which run from \
                     about -110 to 0; convert them"
                )
            }
            _ => Ok(()),
        }
    }

    /// The value near this whole number that could be a marker, and its count. A weak one may have
    /// decimals, as where gaps were filled with a mean.
    fn candidate(&self, level: i32) -> (f32, usize) {
        let Tally { exact, like_first, first_value, .. } = *self.tally(level);
        if level <= STRONGEST_WEAK_MARKER_DBM && like_first > exact {
            (first_value, like_first)
        } else {
            (level as f32, exact)
        }
    }

    fn is_frequent(&self, count: usize) -> bool {
        count >= 2 && 20 * count >= self.all_cells()
    }

    fn tally(&self, value: i32) -> &Tally {
        &self.tallies[(value + MAX_VALUE) as usize]
    }

    fn cells(&self, values: std::ops::RangeInclusive<i32>) -> usize {
        values.map(|value| self.tally(value).cells).sum()
    }

    fn all_cells(&self) -> usize {
        self.blanks + self.cells(-MAX_VALUE..=MAX_VALUE)
    }
}
