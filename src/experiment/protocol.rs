//! Which scans are for fitting, validating and testing.

use anyhow::{Context, Result, bail, ensure};
use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

use crate::{
    backend::derive_seed,
    features::Vocabulary,
    method,
    settings::{Data, Protocol, Settings},
    survey::{
        Dataset, Frame, MAX_ACCESS_POINTS, Spot, Survey, address_key, comparison, in_words,
        name_key,
        screen::screen,
        split::{self, Ruler, Split, Splitter},
    },
};

pub struct Parts {
    /// All that the final model learns from.
    pub train: Survey,
    /// `train` less `validation`, and less whatever would give that away.
    pub first_fit: Survey,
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

/// Training and test scans.
struct Division {
    train: Survey,
    test: Option<Survey>,
    description: String,
    caution: Option<String>,
}

impl Parts {
    /// Fails, before any work, if the data cannot be learnt from with these settings.
    pub fn of(dataset: &Dataset, settings: &Settings) -> Result<Self> {
        let data = &settings.data;
        let ruler = Ruler::of(&dataset.train, Frame::around(&dataset.train, dataset.units));
        let splitter =
            Splitter { ruler, hold_out: data.hold_out, refits: false, seed: data.split_seed };
        let Division { mut train, mut test, description: split, caution } =
            divide(dataset, data, splitter)?;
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
        let (train, as_labelled) = tidy(train, ruler, settings, &mut notes)?;
        check_learnable(&train, settings)?;

        let splitter = Splitter {
            refits: settings.train.refit,
            seed: derive_seed(settings.seed, data.split_seed),
            ..splitter
        };
        let found = (data.validation_fraction > 0.0)
            .then(|| splitter.hold_out(&as_labelled, data.validation_fraction));
        let (first_fit, validation, validation_split) = match found {
            Some(Ok(split)) => (
                train.select(&split.kept),
                Some(as_labelled.select(&split.held)),
                split.description,
            ),
            Some(Err(reason)) => (train.clone(), None, format!("none: {reason}")),
            None => (train.clone(), None, "none".into()),
        };
        notes.push(format!("       validation: {validation_split}"));
        Ok(Self {
            train,
            first_fit,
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

fn divide(dataset: &Dataset, data: &Data, splitter: Splitter) -> Result<Division> {
    let all = &dataset.train;
    let given = |train: Survey, test: Option<Survey>, description: &str| Division {
        train,
        test,
        description: description.into(),
        caution: None,
    };
    let of_split = |split: Split, how: &str| Division {
        train: all.select(&split.kept),
        test: Some(all.select(&split.held)),
        description: format!("{how} {}", split.description),
        caution: split.caution.map(String::from),
    };
    Ok(match (data.protocol, &dataset.test) {
        (Protocol::Official, Some(test)) => {
            given(all.clone(), Some(test.clone()), "the data's own test split")
        }
        (Protocol::Official, None) if data.test_fraction == 0.0 || !all.label_kinds().any() => {
            given(all.clone(), None, "none")
        }
        (Protocol::Official, None) => match splitter.hold_out(all, data.test_fraction) {
            Ok(split) => of_split(split, "none was given, so it is"),
            Err(reason) => Division {
                caution: Some(format!("there are no test figures: {reason}")),
                ..given(all.clone(), None, &format!("none: {reason}"))
            },
        },
        (Protocol::Folds, _) => {
            let how = format!("fold {} of {}", data.fold, data.folds);
            let split = splitter
                .fold(all, data.fold - 1, data.folds)
                .with_context(|| format!("{how} is empty"))?;
            of_split(split, &format!("{how}, which is"))
        }
        (Protocol::Device, _) => {
            let is_held = |row: usize| {
                all.labels[row]
                    .device
                    .as_ref()
                    .is_some_and(|device| name_key(device) == name_key(&data.device))
            };
            let held = all.rows_where(is_held);
            ensure!(!held.is_empty(), "no training scan is from data.device `{}`", data.device);
            let description = format!("the {} scans of device {}", held.len(), data.device);
            given(
                all.select(&all.rows_where(|row| !is_held(row))),
                Some(all.select(&held)),
                &description,
            )
        }
        (Protocol::Month, test) => {
            let month = data.month;
            let test = test.as_ref().unwrap_or(all);
            let from_month = all.rows_where(|row| all.labels[row].month == Some(month));
            let later = test.rows_where(|row| test.labels[row].month > Some(month));
            ensure!(
                !from_month.is_empty() && !later.is_empty(),
                "the month protocol needs training scans in a folder numbered {month}, and test scans in later ones"
            );
            given(
                all.select(&from_month),
                Some(test.select(&later)),
                &format!("the months after month {month}"),
            )
        }
    })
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
        0 if !method::named_in(settings)?.learns_without_labels(settings) => {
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
