//! Groups where the surveyor scanned on the move.
//!
//! Scans in a row on a walk share the phone's state, the crowd and often cached readings. So a model
//! that has seen a scan's neighbours on its walk places it far better than any scan of another walk.

use std::cmp::Ordering;

use super::{
    Group, Ruler,
    ground::Ground,
    groups::{Groups, Kind, NEAR_M, strata},
    twins,
};
use crate::{
    statistics::median,
    survey::{Label, Survey},
};

/// Android lets an app scan every 30 seconds. Scans further apart than this are not one walk's.
const MAX_USUAL_GAP_S: f64 = 35.0;
/// With a usual gap above this, the times are in some smaller unit, and are of no use here.
const MAX_GAP_IN_SECONDS: f64 = 1e5;
/// With no times, scans are a walk's if the file goes from one to the next in steps no longer than this.
const MAX_USUAL_STEP_M: f64 = 3.0;
/// A gap or step this many times the usual one, and beyond the least below, ends a walk.
const BREAK_RATIO: f64 = 5.0;
const MIN_BREAK_S: f64 = 10.0;
const MIN_BREAK_M: f64 = 5.0;
/// Longer than a phone caches readings for, at a walking pace.
const LONG_STRETCH_M: f64 = 30.0;
/// Where no other walk fills the gap, a longer stretch would be harder than real use.
const SHORT_STRETCH_M: f64 = 6.0;
/// Training cannot spare a walk with more than this share of the scans.
const MAX_WALK_SHARE: f64 = 0.55;

/// By file, walk, phone and person, and then by time. With no times, the order of the file stands.
pub fn logging_order(a: &Label, b: &Label) -> Ordering {
    let seconds = |label: &Label| label.seconds.unwrap_or(f64::MIN);
    logger(a).cmp(&logger(b)).then(seconds(a).total_cmp(&seconds(b)))
}

fn logger(label: &Label) -> impl Ord + '_ {
    (label.origin.file, &label.trace, &label.device, &label.user)
}

/// The longest parts of walks that training can do without. None if the survey was not walked.
/// `near` are its groups of nearby positions.
pub fn groups(survey: &Survey, ruler: Ruler, near: &[Group]) -> Option<Groups> {
    let logs = logs(survey);
    let walks = walks(survey, ruler, &logs, near)?;
    let ground = Ground::of(survey, ruler);
    let counts = ground.count(0..survey.len());
    let scans: usize = counts.iter().sum();
    let is_spare = |rows: &Group| {
        rows.len() as f64 <= MAX_WALK_SHARE * scans as f64
            && 2 * ground.covered_without(rows, &counts).len() >= rows.len()
    };

    let is_named =
        survey.files.len() > 1 || survey.labels.iter().any(|label| label.trace.is_some());
    let walk_of =
        |rows: &Group| (survey.labels[rows[0]].origin.file, &survey.labels[rows[0]].trace);
    let named =
        logs.chunk_by(|a, b| walk_of(a) == walk_of(b)).map(<[Group]>::concat).filter(|_| is_named);
    let choices = [
        (Kind::Walks, named.collect()),
        (Kind::Walks, walks.clone()),
        (Kind::LongStretches, stretches(survey, ruler, &walks, LONG_STRETCH_M)),
    ];
    for (kind, groups) in choices {
        let (spare, irreplaceable): (Vec<Group>, Vec<Group>) =
            twins::joined(survey, ruler, groups).into_iter().partition(is_spare);
        let strata = strata(survey, spare);
        let on_offer =
            strata.iter().filter(|groups| groups.len() > 1).flatten().map(Vec::len).sum::<usize>();
        if 2 * on_offer >= scans {
            return Some(Groups { kind, strata, irreplaceable });
        }
    }
    // With a walk's ends held out, its scans would lie beyond the survey, and not in a gap of it.
    let mut ends = Vec::new();
    let mut others = Vec::new();
    for walk in walks {
        let mut stretches = stretches(survey, ruler, &[walk], SHORT_STRETCH_M);
        if stretches.len() >= 4 {
            ends.push(stretches.remove(0));
            ends.extend(stretches.pop());
        }
        others.extend(stretches);
    }
    Some(Groups {
        kind: Kind::ShortStretches,
        strata: strata(survey, twins::joined(survey, ruler, others)),
        irreplaceable: ends,
    })
}

/// The rows that were logged just before or after a row that `is_held`, and right beside it.
///
/// With no times or names, a jump back to the start of the next lane looks like the end of a walk,
/// though the two lanes were scanned moments apart.
pub fn neighbours_in_log(
    survey: &Survey,
    ruler: Ruler,
    is_held: impl Fn(usize) -> bool,
) -> Vec<usize> {
    const ROWS_IN_A_MOMENT: usize = 12;
    const BESIDE_M: f64 = 1.5;
    let is_unmarked =
        |row: usize| survey.labels[row].seconds.is_none() && survey.labels[row].trace.is_none();
    let labelled = survey.labelled_rows();
    let mut neighbours = Vec::new();
    for (index, &row) in
        labelled.iter().enumerate().filter(|&(_, &row)| !is_held(row) && is_unmarked(row))
    {
        let around = &labelled[index.saturating_sub(ROWS_IN_A_MOMENT)
            ..labelled.len().min(index + ROWS_IN_A_MOMENT + 1)];
        let is_beside = |&other: &usize| {
            is_held(other)
                && survey.labels[other].origin.file == survey.labels[row].origin.file
                && ruler.step_m(survey, row, other) <= BESIDE_M
        };
        neighbours.extend(around.iter().any(is_beside).then_some(row));
    }
    neighbours
}

/// Each logger's labelled rows, in the order in which they were taken.
fn logs(survey: &Survey) -> Vec<Group> {
    let label = |row: &usize| &survey.labels[*row];
    let mut rows = survey.labelled_rows();
    rows.sort_by(|a, b| logger(label(a)).cmp(&logger(label(b))));
    let mut logs: Vec<Group> =
        rows.chunk_by(|a, b| logger(label(a)) == logger(label(b))).map(<[usize]>::to_vec).collect();
    for log in &mut logs {
        // Times that only now and then go back are those of joined walks that each count from 0.
        let goes_back = log
            .array_windows()
            .filter(|[row, next]| label(next).seconds < label(row).seconds)
            .count();
        if 4 * goes_back > log.len() {
            log.sort_by(|a, b| logging_order(label(a), label(b)));
        }
    }
    logs
}

/// The logs, cut at their breaks. None if the surveyor mostly stood still, or scanned here and there.
fn walks(survey: &Survey, ruler: Ruler, logs: &[Group], near: &[Group]) -> Option<Vec<Group>> {
    let mut near_group_of = vec![0; survey.len()];
    for (index, rows) in near.iter().enumerate() {
        rows.iter().for_each(|&row| near_group_of[row] = index);
    }
    let pairs: Vec<&[usize]> = logs.iter().flat_map(|log| log.windows(2)).collect();
    let moves: Vec<&[usize]> = pairs
        .iter()
        .copied()
        .filter(|pair| near_group_of[pair[0]] != near_group_of[pair[1]])
        .collect();
    let step_m = |pair: &[usize]| ruler.step_m(survey, pair[0], pair[1]);
    let gap_s = |pair: &[usize]| {
        Some((survey.labels[pair[1]].seconds? - survey.labels[pair[0]].seconds?).abs())
    };
    // The median of infinite steps would be NaN.
    let usual_step_m = median(moves.iter().map(|pair| step_m(pair).min(1e9)))?;
    let usual_gap_s = median(moves.iter().filter_map(|pair| gap_s(pair)))
        .filter(|gap_s| (1e-6..MAX_GAP_IN_SECONDS).contains(gap_s));

    // A quick scanner stays near one position for several scans, but never jumps.
    let is_moving = 2 * moves.len() > pairs.len() || usual_step_m < NEAR_M;
    let has_traces = survey.labels.iter().any(|label| label.trace.is_some());
    let is_in_a_row =
        usual_gap_s.map_or(usual_step_m <= MAX_USUAL_STEP_M, |gap_s| gap_s <= MAX_USUAL_GAP_S);
    if !is_moving || !(has_traces || is_in_a_row) {
        return None;
    }
    let goes_on = |&from: &usize, &to: &usize| {
        let is_long_gap = usual_gap_s
            .zip(gap_s(&[from, to]))
            .is_some_and(|(usual, gap)| gap > MIN_BREAK_S.max(BREAK_RATIO * usual));
        !is_long_gap && step_m(&[from, to]) <= MIN_BREAK_M.max(BREAK_RATIO * usual_step_m)
    };
    Some(logs.iter().flat_map(|log| log.chunk_by(goes_on)).map(<[usize]>::to_vec).collect())
}

/// Each walk in parts of `length_m` along its way.
fn stretches(survey: &Survey, ruler: Ruler, walks: &[Group], length_m: f64) -> Vec<Group> {
    let mut stretches = Vec::new();
    for walk in walks {
        let mut stretch = vec![walk[0]];
        let mut walked_m = 0.0;
        for pair in walk.windows(2) {
            walked_m += ruler.step_m(survey, pair[0], pair[1]);
            if walked_m > length_m {
                stretches.push(std::mem::take(&mut stretch));
                walked_m = 0.0;
            }
            stretch.push(pair[1]);
        }
        stretches.push(stretch);
    }
    stretches
}
