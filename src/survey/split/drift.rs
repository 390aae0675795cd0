//! A date or phone that training can do without, so that held scans differ from it as later ones will.

use std::{cell::LazyCell, collections::BTreeMap};

use jiff::Timestamp;
use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

use super::{
    Group, Splitter,
    ground::Ground,
    groups::{Groups, Kind},
};
use crate::survey::{Label, Name, Survey, name_key, read::has_date};

/// A gap this long is a night.
const MIN_GAP_BETWEEN_DATES_S: f64 = 6.0 * 3600.0;
/// Of the scans: what the final model can spare, and what a first fit can.
const MAX_SHARE: f64 = 0.35;
const MAX_SHARE_BEFORE_REFIT: f64 = 0.5;
/// What is left out must come near this share of the surveyed area, to be a fair sample of it.
const MIN_GROUND_SHARE: f64 = 0.5;
const MAX_CANDIDATES: usize = 100;
const MAX_NAMED: usize = 3;

pub struct Drift {
    /// Those that others cover. Where only these dates or phones went, their scans stay in training.
    pub rows: Vec<usize>,
    /// False if they are mostly at positions that the others have too.
    pub has_own_positions: bool,
    pub description: String,
}

/// A date's or phone's name, and its labelled rows.
type Candidate = (String, Group);

impl Drift {
    /// The latest dates that will do, or else some phones. Each `turn` starts from the next one.
    pub fn find(survey: &Survey, groups: &Groups, splitter: Splitter, turn: usize) -> Option<Self> {
        let by_name = |name_of: fn(&Label) -> &Option<Name>| {
            let mut candidates = named(survey, name_of);
            candidates.shuffle(&mut Pcg64::seed_from_u64(splitter.seed));
            candidates
        };
        // Where the surveyor stood still, a trace is one round of the positions.
        let rounds =
            if groups.kind.is_ground() { by_name(|label| &label.trace) } else { Vec::new() };
        let kinds = [
            ("date", "signals change with time", dates(survey)),
            ("phone", "phones hear differently", by_name(|label| &label.device)),
            ("round", "signals change with time", rounds),
        ];
        let ground = LazyCell::new(|| Ground::of(survey, splitter.ruler));
        for (what, reason, mut candidates) in
            kinds.into_iter().filter(|(.., candidates)| candidates.len() > 1)
        {
            let first = turn % candidates.len();
            candidates.rotate_left(first);
            if let Some((names, rows)) = take_enough(survey, groups, &ground, splitter, &candidates)
            {
                let which = match &names[..] {
                    [name] => format!("the {what} {name}"),
                    _ if names.len() <= MAX_NAMED => format!("the {what}s {}", names.join(", ")),
                    _ => format!("{} {what}s", names.len()),
                };
                let description = format!("{which}, left out of training as {reason}");
                return Some(Self {
                    has_own_positions: has_own_positions(groups, &rows),
                    rows,
                    description,
                });
            }
        }
        None
    }
}

/// Takes candidates in turn until they span the survey, passing over those that cannot be spared.
fn take_enough<'a>(
    survey: &Survey,
    groups: &Groups,
    ground: &Ground,
    splitter: Splitter,
    candidates: &'a [Candidate],
) -> Option<(Vec<&'a str>, Vec<usize>)> {
    let counts = ground.count(0..survey.len());
    let max_share = if splitter.refits { MAX_SHARE_BEFORE_REFIT } else { MAX_SHARE };
    let max_scans = max_share * counts.iter().sum::<usize>() as f64;
    let mut names = Vec::new();
    let mut taken = Vec::new();
    for (name, rows) in candidates.iter().take(MAX_CANDIDATES) {
        let with_these = [&taken[..], rows].concat();
        let covered = ground.covered_without(&with_these, &counts);
        if covered.len() as f64 > max_scans || 4 * covered.len() < 3 * with_these.len() {
            continue;
        }
        names.push(name.as_str());
        taken = with_these;
        let rows = in_whole_groups(survey, groups, covered);
        if ground.share_near(&rows) >= MIN_GROUND_SHARE {
            return Some((names, rows));
        }
    }
    None
}

/// A walk or visit goes whole if most of it is among the rows, and otherwise stays.
fn in_whole_groups(survey: &Survey, groups: &Groups, mut rows: Vec<usize>) -> Vec<usize> {
    if !groups.kind.is_ground() && groups.kind != Kind::Blocks {
        let mut is_among = vec![false; survey.len()];
        rows.iter().for_each(|&row| is_among[row] = true);
        let goes =
            |group: &&Group| 2 * group.iter().filter(|&&row| is_among[row]).count() > group.len();
        rows = groups.strata.iter().flatten().filter(goes).flatten().copied().collect();
    }
    rows.sort_unstable();
    rows
}

/// `rows` ascend.
fn has_own_positions(groups: &Groups, rows: &[usize]) -> bool {
    let is_own = |group: &&Group| group.iter().all(|row| rows.binary_search(row).is_ok());
    let at_own: usize = groups.strata.iter().flatten().filter(is_own).map(Vec::len).sum();
    !groups.kind.is_ground() || 2 * at_own > rows.len()
}

/// The latest first.
fn dates(survey: &Survey) -> Vec<Candidate> {
    let timed = survey
        .labelled_rows()
        .into_iter()
        .filter_map(|row| Some((survey.labels[row].seconds?, row)));
    let mut timed: Vec<(f64, usize)> = timed.filter(|&(seconds, _)| has_date(seconds)).collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let candidate = |day: &[(f64, usize)]| {
        let start = Timestamp::from_second(day[0].0 as i64).unwrap_or(Timestamp::MAX);
        (start.strftime("%F").to_string(), day.iter().map(|&(_, row)| row).collect())
    };
    let dates: Vec<Candidate> =
        timed.chunk_by(|a, b| b.0 - a.0 < MIN_GAP_BETWEEN_DATES_S).rev().map(candidate).collect();
    // Nanoseconds since a phone started can pass for milliseconds, with weeks between two scans.
    if 2 * dates.len() > timed.len() { Vec::new() } else { dates }
}

fn named(survey: &Survey, name_of: fn(&Label) -> &Option<Name>) -> Vec<Candidate> {
    let mut candidates = BTreeMap::<String, Candidate>::new();
    for row in survey.labelled_rows() {
        if let Some(name) = name_of(&survey.labels[row]) {
            candidates
                .entry(name_key(name))
                .or_insert_with(|| (name.to_string(), Vec::new()))
                .1
                .push(row);
        }
    }
    candidates.into_values().collect()
}
