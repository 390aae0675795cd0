//! Holding scans out so that they are as new to a model as those of real use will be.
//!
//! Scans that are alike for any reason but their place stay on one side: those of one walk, of one
//! position or of one visit to a room. Where the ground was covered on several dates or by several
//! phones, one of those is also kept out of training. Test split, validation, folds and calibration
//! all come from here.

mod drift;
mod ground;
mod groups;
mod rooms;
mod twins;
mod walks;

use std::collections::HashSet;

use anyhow::{Result, ensure};
use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

pub use ground::{Ruler, merge_near_positions, positions};

use super::Survey;
use crate::settings::HoldOut;
use drift::Drift;
use groups::{Groups, Kind};

/// Shorter scans are often equal by chance.
const MIN_READINGS_OF_REPEAT: usize = 3;

/// Rows in ascending order. A row that is on neither side would have flattered or leaked.
#[derive(Debug, Default)]
pub struct Split {
    pub kept: Vec<usize>,
    pub held: Vec<usize>,
    /// What was held out and why, in one line.
    pub description: String,
    /// Why figures on the held scans may be better than those of real use.
    pub caution: Option<&'static str>,
}

/// Rows that must stay together.
type Group = Vec<usize>;

#[derive(Clone, Copy)]
pub struct Splitter {
    pub ruler: Ruler,
    pub hold_out: HoldOut,
    /// Whether the final model will learn from the held scans too, so that more can be spared.
    pub refits: bool,
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Kept,
    Held,
    Neither,
}

impl Splitter {
    /// Holds out about `fraction` of every floor or room, but never all of one. It fails if no honest
    /// split exists.
    pub fn hold_out(self, survey: &Survey, fraction: f64) -> Result<Split> {
        let groups = self.shuffled_groups(survey);
        let drift = self.drift(survey, &groups, 0);
        // A date or phone with positions of its own is a sample of real use by itself.
        let drift_share = match &drift {
            Some(drift) if drift.has_own_positions => drift.rows.len() as f64 / survey.len() as f64,
            _ => 0.0,
        };
        let mut sides = vec![Side::Kept; survey.len()];
        // What rounding leaves over is carried on, so that many small strata still give their share.
        let mut owed = 0.0;
        for stratum in &groups.strata {
            owed += (fraction - drift_share).max(0.0) * stratum.len() as f64;
            let count = ((owed - 1e-9).ceil() as usize).min(stratum.len() - 1);
            owed -= count as f64;
            stratum[..count].iter().flatten().for_each(|&row| sides[row] = Side::Held);
        }

        if self.refits && groups.kind == Kind::Walks {
            let neighbours =
                walks::neighbours_in_log(survey, self.ruler, |row| sides[row] == Side::Held);
            neighbours.into_iter().for_each(|row| sides[row] = Side::Neither);
        }
        if let Some(drift) = &drift {
            // At a position that training has too, a scan shows the drift but is easier to place. So
            // no more of those are scored than of the others.
            let rows: Vec<usize> =
                drift.rows.iter().copied().filter(|&row| sides[row] == Side::Kept).collect();
            let others = sides.iter().filter(|&&side| side == Side::Held).count();
            let scored = if drift.has_own_positions { rows.len() } else { others.min(rows.len()) };
            rows.iter().for_each(|&row| sides[row] = Side::Neither);
            (0..scored).for_each(|index| sides[rows[index * rows.len() / scored]] = Side::Held);
        }
        finish(survey, sides, &groups, drift.as_ref())
    }

    /// Holds out fold `index`, counted from 0, of `folds`. No scan is held out in two.
    pub fn fold(self, survey: &Survey, index: usize, folds: usize) -> Result<Split> {
        let groups = self.shuffled_groups(survey);
        let drift = self.drift(survey, &groups, index);
        let mut sides = vec![Side::Kept; survey.len()];
        drift.iter().flat_map(|drift| &drift.rows).for_each(|&row| sides[row] = Side::Neither);
        let all = groups.strata.iter().flatten().chain(&groups.irreplaceable);
        all.skip(index).step_by(folds).flatten().for_each(|&row| sides[row] = Side::Held);
        finish(survey, sides, &groups, drift.as_ref())
    }

    /// For when the scans on neither side cannot be taken out of the model.
    pub fn without_drift(self) -> Self {
        Self {
            hold_out: if self.hold_out == HoldOut::Auto { HoldOut::Walks } else { self.hold_out },
            ..self
        }
    }

    fn shuffled_groups(self, survey: &Survey) -> Groups {
        let mut groups = Groups::of(survey, self.ruler, self.hold_out);
        let mut rng = Pcg64::seed_from_u64(self.seed);
        groups.strata.iter_mut().for_each(|stratum| stratum.shuffle(&mut rng));
        groups
    }

    fn drift(self, survey: &Survey, groups: &Groups, turn: usize) -> Option<Drift> {
        (self.hold_out == HoldOut::Auto).then(|| Drift::find(survey, groups, self, turn))?
    }
}

fn finish(
    survey: &Survey,
    mut sides: Vec<Side>,
    groups: &Groups,
    drift: Option<&Drift>,
) -> Result<Split> {
    keep_every_floor(survey, &mut sides);
    close_leaks(survey, &mut sides);
    let rows_on = |side: Side| survey.rows_where(|row| sides[row] == side);
    let kept = rows_on(Side::Kept);
    let held = rows_on(Side::Held);
    let positions_kept = positions(survey)
        .iter()
        .filter(|rows| rows.iter().any(|&row| sides[row] == Side::Kept))
        .count();
    let can_learn = (positions_kept > 1 || !survey.label_kinds().any())
        && kept.iter().any(|&row| !survey.scans.get(row).is_empty());
    ensure!(
        !held.is_empty() && can_learn,
        "no honest split exists, since {}",
        groups.kind.why_no_split()
    );

    let is_held = |rows: &&Group| rows.iter().any(|&row| sides[row] == Side::Held);
    let is_kept = |rows: &&Group| rows.iter().any(|&row| sides[row] == Side::Kept);
    let whole: Vec<&Group> = groups
        .strata
        .iter()
        .flatten()
        .chain(&groups.irreplaceable)
        .filter(|rows| is_held(rows) && !is_kept(rows))
        .collect();
    let mut parts = Vec::from_iter((!whole.is_empty()).then(|| groups.kind.describe(whole.len())));
    parts.extend(drift.map(|drift| drift.description.clone()));
    let mut description = format!("{} scans: {}", held.len(), parts.join("; and "));
    let unused = survey.len() - kept.len() - held.len();
    if unused > 0 {
        description += &format!("; {unused} more are on neither side");
    }
    Ok(Split { kept, held, description, caution: groups.kind.caution() })
}

/// A floor, or a room with no coordinates, that training would lose goes back to it.
fn keep_every_floor(survey: &Survey, sides: &mut [Side]) {
    for stratum in groups::strata(survey, positions(survey)) {
        if stratum.iter().flatten().all(|&row| sides[row] != Side::Kept) {
            stratum.iter().flatten().for_each(|&row| sides[row] = Side::Kept);
        }
    }
}

/// Takes out held scans that training has a copy of, and the unlabelled ends of held walks.
fn close_leaks(survey: &Survey, sides: &mut [Side]) {
    let walk_of =
        |row: usize| Some((survey.labels[row].origin.file, survey.labels[row].trace.as_ref()?));
    let labelled = survey.labelled_rows();
    let kept_walks: HashSet<_> = labelled
        .iter()
        .filter(|&&row| sides[row] == Side::Kept)
        .filter_map(|&row| walk_of(row))
        .collect();
    let other_walks: HashSet<_> = labelled
        .iter()
        .filter_map(|&row| walk_of(row))
        .filter(|walk| !kept_walks.contains(walk))
        .collect();
    for (row, side) in sides.iter_mut().enumerate() {
        if *side == Side::Kept && walk_of(row).is_some_and(|walk| other_walks.contains(&walk)) {
            *side = Side::Neither;
        }
    }

    let fingerprints = survey.fingerprints();
    let kept: HashSet<u64> = (0..survey.len())
        .filter(|&row| sides[row] == Side::Kept)
        .filter_map(|row| fingerprints[row])
        .collect();
    for (row, side) in sides.iter_mut().enumerate() {
        let is_repeat = survey.scans.get(row).len() >= MIN_READINGS_OF_REPEAT
            && fingerprints[row].is_some_and(|fingerprint| kept.contains(&fingerprint));
        if *side == Side::Held && is_repeat {
            *side = Side::Neither;
        }
    }
}
