//! The smallest parts of a survey that can be held out without a near copy staying behind.

use super::{Group, Ruler, ground::positions, rooms, walks};
use crate::{settings::HoldOut, statistics::evenly_spaced, survey::Survey};

/// Positions this close are held out together.
pub const NEAR_M: f64 = 0.5;
/// The radius of a patch.
const PATCH_M: f64 = 3.0;

pub struct Groups {
    pub kind: Kind,
    /// Those of each floor, or of each room where there are no coordinates. None is empty.
    pub strata: Vec<Vec<Group>>,
    /// Walks, or their ends, whose ground nothing else covers. Only folds hold them out.
    pub irreplaceable: Vec<Group>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Walks,
    /// Of a walk that comes by the same places again.
    LongStretches,
    /// Of a walk that does not.
    ShortStretches,
    Positions,
    /// Of ground.
    Patches,
    /// To a room.
    Visits,
    /// Of one visit's scans.
    Blocks,
}

impl Groups {
    pub fn of(survey: &Survey, ruler: Ruler, hold_out: HoldOut) -> Self {
        let follows_walks = hold_out != HoldOut::Positions;
        let kinds = survey.label_kinds();
        if !kinds.coordinates {
            let all = || Vec::from_iter((!survey.is_empty()).then(|| survey.rows_where(|_| true)));
            return rooms::groups(
                survey,
                if kinds.any() { positions(survey) } else { all() },
                follows_walks,
            );
        }
        let near = ruler.near_positions(survey, NEAR_M);
        let of_walks = follows_walks.then(|| walks::groups(survey, ruler, &near)).flatten();
        of_walks.unwrap_or_else(|| {
            let (kind, groups) = match follows_walks && share_cached_readings(survey, ruler, &near)
            {
                true => (Kind::Patches, ruler.near_positions(survey, PATCH_M)),
                false => (Kind::Positions, near),
            };
            Self { kind, strata: strata(survey, groups), irreplaceable: Vec::new() }
        })
    }
}

/// Whether most positions have much of a scan in common with one nearby, as on a walk whose rows have
/// lost their order.
fn share_cached_readings(survey: &Survey, ruler: Ruler, near: &[Group]) -> bool {
    const POSITIONS_SAMPLED: usize = 50;
    const MIN_EQUAL_SHARE: f64 = 0.4;
    let sample = evenly_spaced(&Vec::from_iter(near.iter().map(|rows| rows[0])), POSITIONS_SAMPLED);
    let has_copy = |&&row: &&usize| {
        let mut others = near
            .iter()
            .map(|rows| rows[0])
            .filter(|&other| other != row && ruler.step_m(survey, row, other) <= PATCH_M);
        let scan = survey.scans.get(row);
        scan.len() >= 6
            && others.any(|other| scan.share_equal_to(survey.scans.get(other)) >= MIN_EQUAL_SHARE)
    };
    2 * sample.iter().filter(has_copy).count() > sample.len()
}

/// Groups by the floor that they start on, or by their room where there are no coordinates.
pub fn strata(survey: &Survey, mut groups: Vec<Group>) -> Vec<Vec<Group>> {
    let order = |a: &Group, b: &Group| {
        let [a, b] = [a, b].map(|rows| &survey.labels[rows[0]].spot);
        if a.xy.is_some() { a.cmp_storey(b) } else { a.cmp_position(b) }
    };
    groups.sort_by(order);
    groups.chunk_by(|a, b| order(a, b).is_eq()).map(<[Group]>::to_vec).collect()
}

impl Kind {
    /// Whether a group is all the scans of some ground, whatever their dates and phones.
    pub fn is_ground(self) -> bool {
        matches!(self, Self::Positions | Self::Patches)
    }

    pub fn describe(self, count: usize) -> String {
        let (one, several, reason) = match self {
            Self::Walks => ("whole walk", "whole walks", "a walk's scans are alike"),
            Self::LongStretches => {
                ("long stretch of walk", "long stretches of walk", "there are too few whole walks")
            }
            Self::ShortStretches => (
                "short stretch of walk",
                "short stretches of walk",
                "the ground was walked only once",
            ),
            Self::Positions => {
                ("whole position", "whole positions", "a position's scans are alike")
            }
            Self::Patches => {
                ("patch of ground", "patches of ground", "nearby scans share cached readings")
            }
            Self::Visits => {
                ("whole visit to a room", "whole visits to rooms", "a visit's scans are alike")
            }
            Self::Blocks => ("contiguous block", "contiguous blocks", "scans in a row are alike"),
        };
        format!("{count} {}, as {reason}", if count == 1 { one } else { several })
    }

    pub fn why_no_split(self) -> &'static str {
        match self {
            Self::Visits | Self::Blocks => {
                "each room has only one scan, or repeats of it; survey more"
            }
            _ => "too few positions have scans of their own; survey more",
        }
    }

    pub fn caution(self) -> Option<&'static str> {
        (self == Self::ShortStretches).then_some(
            "the test scans are from the same walk as their neighbours in training, so the figures are a rough guide; walk the ground again for true ones",
        )
    }
}
