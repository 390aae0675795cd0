//! Which scans are for fitting, validating and testing.

use anyhow::{Result, bail, ensure};
use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

use super::{division::Division, update};
use crate::{
    backend::derive_seed,
    features::Vocabulary,
    locate::Locator,
    method,
    run::Lineage,
    settings::{Data, Protocol, Settings},
    survey::{
        Dataset, Frame, MAX_ACCESS_POINTS, Spot, Survey, address_key, comparison, in_words,
        misplaced,
        screen::screen,
        split::{self, Ruler, Splitter},
    },
};

#[derive(Clone)]
pub struct Parts {
    /// All that the final model learns from.
    pub train: Survey,
    /// `train` less `validation`, and less whatever would give that away.
    pub first_fit: Survey,
    /// The rows of `train` that those are.
    pub first_fit_rows: Vec<usize>,
    pub validation: Option<Survey>,
    pub test: Option<Survey>,
    /// Where the test scans came from, and the validation scans.
    pub split: String,
    pub validation_split: String,
    /// That chose the validation scans.
    pub splitter: Splitter,
    pub notes: Vec<String>,
    /// What a reader of the test figures should know.
    pub cautions: Vec<String>,
}

impl Parts {
    /// Fails, before any work, if the data cannot be learnt from with these settings.
    pub fn of(dataset: &Dataset, settings: &Settings) -> Result<Self> {
        let ruler = ruler_of(&dataset.train, dataset);
        Self::of_division(Division::of(dataset, &settings.data, ruler)?, dataset, settings, ruler)
    }

    /// For an update of `parent`. It holds no scans out, since the parent has seen most of them.
    pub fn for_update(
        dataset: &Dataset,
        settings: &Settings,
        parent: &Locator,
        lineage: &mut Lineage,
    ) -> Result<Self> {
        let mut division =
            Division::of(dataset, &settings.data, ruler_of(&dataset.train, dataset))?;
        let new = division.later.take().unwrap_or(division.train);
        division.train = update::merge(parent, new, lineage)?;
        // A few new scans show what is wrong with them only beside the old ones.
        division.train.misplaced.clear();
        if !dataset.description.read.trust_positions {
            misplaced::set_aside(&mut division.train)?;
        }
        let ruler = ruler_of(&division.train, dataset);
        let mut settings = settings.clone();
        settings.data.validation_fraction = 0.0;
        let mut parts = Self::of_division(division, dataset, &settings, ruler)?;
        parts.cautions.extend(parts.train.misplaced_note());
        lineage.new_access_points = update::new_access_points(parent, &parts.train);
        for (index, line) in lineage.describe().into_iter().enumerate() {
            parts.notes.push(format!("{:<7}{line}", if index == 0 { "Update" } else { "" }));
        }
        Ok(parts)
    }

    fn of_division(
        division: Division,
        dataset: &Dataset,
        settings: &Settings,
        ruler: Ruler,
    ) -> Result<Self> {
        let data = &settings.data;
        let Division { mut train, mut test, description: split, caution, .. } = division;
        let mut notes = vec![format!("Split  test: {split}")];
        let mut cautions = Vec::from_iter(caution);
        if let Some(test) = &mut test {
            check_shares_access_points(&train, test)?;
            if data.protocol == Protocol::Official && dataset.test.is_some() {
                comparison::check_test_split(&train, test)?;
            }
            cautions.extend(list_cautions(dataset, &train, test));
            remove_access_points(test, data);
        }
        if data.label_fraction < 1.0 {
            let rows = shuffled(train.labelled_rows(), data, 1);
            let kept = (data.label_fraction * rows.len() as f64).ceil() as usize;
            rows[kept..].iter().for_each(|&row| train.labels[row].spot = Spot::default());
            notes.push(format!("       {kept} of {} training labels are kept", rows.len()));
        }
        if data.sparse_labels > 0.0 {
            notes.push(keep_sparse_labels(&mut train, data));
        }
        notes.extend(leave_out_useless_unlabelled(&mut train, settings)?);
        let (train, as_labelled) = tidy(train, ruler, settings, &mut notes)?;
        check_learnable(&train, settings)?;

        let splitter = Splitter {
            ruler,
            hold_out: data.hold_out,
            refits: settings.train.refit,
            seed: derive_seed(settings.seed, data.split_seed),
        };
        let found = (data.validation_fraction > 0.0)
            .then(|| splitter.hold_out(&as_labelled, data.validation_fraction));
        let all = || train.rows_where(|_| true);
        let (first_fit_rows, validation, validation_split) = match found {
            Some(Ok(split)) => {
                (split.kept, Some(as_labelled.select(&split.held)), split.description)
            }
            Some(Err(reason)) => (all(), None, format!("none: {reason}")),
            None => (all(), None, "none".into()),
        };
        notes.push(format!("       validation: {validation_split}"));
        Ok(Self {
            first_fit: train.select(&first_fit_rows),
            first_fit_rows,
            train,
            validation,
            test,
            split,
            validation_split,
            splitter,
            notes,
            cautions,
        })
    }
}

fn ruler_of(survey: &Survey, dataset: &Dataset) -> Ruler {
    Ruler::of(survey, Frame::around(survey, dataset.units))
}

/// Leaves one scan its label at a share of the positions, as after a quick survey. Returns a note.
fn keep_sparse_labels(train: &mut Survey, data: &Data) -> String {
    let positions = shuffled(split::positions(train), data, 3);
    let kept = (data.sparse_labels * positions.len() as f64).ceil() as usize;
    for (index, rows) in positions.iter().enumerate() {
        let rows = shuffled(rows.clone(), data, 4 + index as u64);
        rows[usize::from(index < kept)..]
            .iter()
            .for_each(|&row| train.labels[row].spot = Spot::default());
    }
    format!("       one scan keeps its label at {kept} of {} positions", positions.len())
}

/// Unlabelled scans that a method does not learn from would still add inputs to it. Returns a note.
fn leave_out_useless_unlabelled(train: &mut Survey, settings: &Settings) -> Result<Option<String>> {
    let labelled = train.labelled_rows();
    let unlabelled = train.len() - labelled.len();
    let are_useful = settings.train.unlabelled
        && method::named(&settings.method)?.learns_without_labels(settings);
    if are_useful || unlabelled == 0 || labelled.is_empty() {
        return Ok(None);
    }
    *train = train.select(&labelled);
    Ok(Some(format!(
        "       {unlabelled} unlabelled scans are left out, as these settings do not learn from them"
    )))
}

/// The training scans without what would mislead a model; and the same with their labels as given.
fn tidy(
    mut train: Survey,
    ruler: Ruler,
    settings: &Settings,
    notes: &mut Vec<String>,
) -> Result<(Survey, Survey)> {
    let labels = train.labels.clone();
    let merged = split::merge_near_positions(&mut train, ruler);
    let screened = in_words(screen(&mut train, settings.input.keep_silent));
    notes.extend(merged.iter().chain(&screened).map(|line| format!("       train: {line}")));
    ensure!(
        train.access_points.len() <= MAX_ACCESS_POINTS,
        "{} access points are more than the limit of {MAX_ACCESS_POINTS}; choose some with --keep-access-points",
        train.access_points.len()
    );

    let as_labelled = Survey { labels, ..train.clone() };
    let heard = train.rows_where(|row| !train.scans.get(row).is_empty());
    ensure!(!heard.is_empty(), "no training scan hears any access point; is --not-heard right?");
    if heard.len() == train.len() || settings.input.keep_silent {
        return Ok((train, as_labelled));
    }
    notes.push(format!(
        "       {} training scans hear nothing, and are left out",
        train.len() - heard.len()
    ));
    Ok((train.select(&heard), as_labelled.select(&heard)))
}

fn list_cautions(dataset: &Dataset, train: &Survey, test: &Survey) -> Vec<String> {
    let surveyed: Vec<&Spot> = train.labels.iter().map(|label| &label.spot).collect();
    let mut counts = comparison::label_cautions(&surveyed, test);
    counts.push((
        comparison::copied_scans(train, test),
        "test scans that are also training scans".into(),
    ));
    let silent = test.scans.iter().filter(|scan| scan.is_empty()).count();
    counts
        .push((silent, "test scans that hear nothing, scored at the middle of the survey".into()));

    let mut cautions = in_words(counts);
    let files = [&dataset.train].into_iter().chain(&dataset.test);
    cautions.extend(files.filter_map(Survey::misplaced_note));
    cautions.extend(dataset.units.describe().filter(|_| dataset.units.metre.is_some()));
    cautions
}

fn shuffled<T>(mut items: Vec<T>, data: &Data, purpose: u64) -> Vec<T> {
    items.shuffle(&mut Pcg64::seed_from_u64(derive_seed(data.split_seed, purpose)));
    items
}

fn remove_access_points(test: &mut Survey, data: &Data) {
    let mut order: Vec<usize> = (0..test.access_points.len()).collect();
    order.sort_by_cached_key(|&index| address_key(&test.access_points[index]));
    let mut is_removed = vec![false; order.len()];
    let count = (data.removed_access_points * order.len() as f64).round() as usize;
    shuffled(order, data, 2)[..count].iter().for_each(|&index| is_removed[index] = true);
    test.scans = test
        .scans
        .filter_map(|index, level| (!is_removed[index as usize]).then_some((index, level)));
}

fn check_shares_access_points(train: &Survey, test: &Survey) -> Result<()> {
    let mut matcher = Vocabulary::of(train, true).matcher();
    matcher.meet(test);
    ensure!(
        matcher.known_and_unknown().0 > 0,
        "the test split shares no access point with the training data"
    );
    Ok(())
}

fn check_learnable(train: &Survey, settings: &Settings) -> Result<()> {
    match split::positions(train).len() {
        0 if !method::named(&settings.method)?.learns_without_labels(settings) => {
            bail!(
                "no scan has a label, and these settings have nothing else to learn; name the label columns, as in --column NAME=x"
            )
        }
        1 => bail!(
            "the training scans are all from one position or room, so there is nothing to tell apart; survey more"
        ),
        _ => Ok(()),
    }
}
