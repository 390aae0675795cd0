//! Holding scans out. Surveys repeat scans, so a split by row would flatter: these move whole
//! positions, or runs of consecutive scans where there are no coordinates.

use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

use super::Survey;

const BLOCKS_PER_ROOM: usize = 10;

/// Rows in ascending order.
#[derive(Debug, Default)]
pub struct Split {
    pub kept: Vec<usize>,
    pub held: Vec<usize>,
}

/// Rows that must stay together.
type Group = Vec<usize>;

impl Split {
    pub fn by(survey: &Survey, is_held: impl Fn(usize) -> bool) -> Self {
        let (held, kept) = (0..survey.len()).partition(|&row| is_held(row));
        Self { kept, held }
    }

    fn holding<'a>(survey: &Survey, groups: impl Iterator<Item = &'a Group>) -> Self {
        let mut is_held = vec![false; survey.len()];
        groups.flatten().for_each(|&row| is_held[row] = true);
        Self::by(survey, |row| is_held[row])
    }
}

/// The labelled rows at each position, or in each room, in order of building and floor.
pub fn positions(survey: &Survey) -> Vec<Group> {
    let order = |&a: &usize, &b: &usize| survey.labels[a].spot.cmp_position(&survey.labels[b].spot);
    let mut rows = survey.labelled_rows();
    rows.sort_by(order);
    rows.chunk_by(|a, b| order(a, b).is_eq()).map(<[usize]>::to_vec).collect()
}

/// Holds out about `fraction` of every floor or room, but never all of one.
pub fn hold_out(survey: &Survey, fraction: f64, seed: u64) -> Split {
    let strata = shuffled_strata(survey, seed);
    // What rounding leaves over is carried on, so that many small strata still give their share.
    let mut owed = 0.0;
    let held = strata.iter().flat_map(|groups| {
        owed += fraction * groups.len() as f64;
        let count = ((owed - 1e-9).ceil() as usize).min(groups.len() - 1);
        owed -= count as f64;
        &groups[..count]
    });
    Split::holding(survey, held)
}

/// Holds out fold `index`, counted from 0, of `folds`.
pub fn fold(survey: &Survey, index: usize, folds: usize, seed: u64) -> Split {
    let strata = shuffled_strata(survey, seed);
    Split::holding(survey, strata.iter().flatten().skip(index).step_by(folds))
}

/// The positions of each floor, or the blocks of each room, in random order.
fn shuffled_strata(survey: &Survey, seed: u64) -> Vec<Vec<Group>> {
    let blocks = |rows: &Group| -> Vec<Group> {
        rows.chunks(rows.len().div_ceil(BLOCKS_PER_ROOM)).map(<[usize]>::to_vec).collect()
    };
    let kinds = survey.label_kinds();
    let mut strata: Vec<Vec<Group>> = if kinds.coordinates {
        let spot = |group: &Group| &survey.labels[group[0]].spot;
        let same_storey = |a: &Group, b: &Group| spot(a).cmp_storey(spot(b)).is_eq();
        positions(survey).chunk_by(same_storey).map(<[Group]>::to_vec).collect()
    } else if kinds.any() {
        positions(survey).iter().map(blocks).collect()
    } else {
        Vec::from_iter((!survey.is_empty()).then(|| blocks(&survey.rows_where(|_| true))))
    };
    let mut rng = Pcg64::seed_from_u64(seed);
    strata.iter_mut().for_each(|groups| groups.shuffle(&mut rng));
    strata
}
