//! Which scans are for fitting, validating and testing.

use anyhow::{Result, bail, ensure};
use rand::{SeedableRng, seq::SliceRandom};
use rand_pcg::Pcg64;

use crate::{
    backend::derive_seed,
    features::Vocabulary,
    method,
    settings::{Data, Protocol, Settings},
    survey::{
        Dataset, MAX_ACCESS_POINTS, Spot, Survey, address_key, comparison, in_words, name_key,
        screen::screen,
        split::{self, Split},
    },
};

pub struct Parts {
    /// All that the final model learns from.
    pub train: Survey,
    /// `train` less `validation`.
    pub first_fit: Survey,
    pub validation: Option<Survey>,
    pub test: Option<Survey>,
    /// Where the test scans came from.
    pub split: String,
    pub notes: Vec<String>,
    /// What a reader of the test figures should know.
    pub cautions: Vec<String>,
}

impl Parts {
    /// Fails, before any work, if the data cannot be learnt from with these settings.
    pub fn of(dataset: &Dataset, settings: &Settings) -> Result<Self> {
        let data = &settings.data;
        let (mut train, mut test, split) = divide(dataset, data)?;
        let mut notes = vec![format!("Split  test: {split}")];
        let mut cautions = Vec::new();
        if let Some(test) = &test {
            check_shares_access_points(&train, test)?;
            if data.protocol == Protocol::Official && dataset.test.is_some() {
                comparison::check_test_split(&train, test)?;
            }
            cautions = list_cautions(dataset, &train, test);
        }
        if data.label_fraction < 1.0 {
            let rows = shuffled(train.labelled_rows(), data, 1);
            let kept = (data.label_fraction * rows.len() as f64).ceil() as usize;
            rows[kept..].iter().for_each(|&row| train.labels[row].spot = Spot::default());
            notes.push(format!("       {kept} of {} training labels are kept", rows.len()));
        }
        if let Some(test) = &mut test {
            remove_access_points(test, data);
        }
        let screened = in_words(screen(&mut train, settings.input.keep_silent));
        notes.extend(screened.iter().map(|line| format!("       train: {line}")));
        ensure!(
            train.access_points.len() <= MAX_ACCESS_POINTS,
            "{} access points are more than the limit of {MAX_ACCESS_POINTS}; choose some with --keep-access-points",
            train.access_points.len()
        );

        let heard = train.rows_where(|row| !train.scans.get(row).is_empty());
        ensure!(
            !heard.is_empty(),
            "no training scan hears any access point; is --not-heard right?"
        );
        if heard.len() < train.len() && !settings.input.keep_silent {
            notes.push(format!(
                "       {} training scans hear nothing, and are left out",
                train.len() - heard.len()
            ));
            train = train.select(&heard);
        }
        check_learnable(&train, settings)?;

        let Split { kept, held } = split::hold_out(
            &train,
            data.validation_fraction,
            derive_seed(settings.seed, data.split_seed),
        );
        let first_fit = train.select(&kept);
        ensure!(
            data.validation_fraction == 0.0
                || (!held.is_empty() && !first_fit.scans.flat().is_empty()),
            "too little is surveyed to hold any out for validation; survey more, or --set data.validation_fraction=0"
        );
        let validation = (!held.is_empty()).then(|| train.select(&held));
        notes.extend(
            validation.as_ref().map(|held| format!("       validation: {}", describe_held(held))),
        );
        Ok(Self { train, first_fit, validation, test, split, notes, cautions })
    }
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

fn divide(dataset: &Dataset, data: &Data) -> Result<(Survey, Option<Survey>, String)> {
    let all = &dataset.train;
    let (split, how) = match (data.protocol, &dataset.test) {
        (Protocol::Official, Some(test)) => {
            return Ok((all.clone(), Some(test.clone()), "the data's own test split".into()));
        }
        (Protocol::Official, None) if data.test_fraction == 0.0 || !all.label_kinds().any() => {
            return Ok((all.clone(), None, "none".into()));
        }
        (Protocol::Official, None) => {
            (split::hold_out(all, data.test_fraction, data.split_seed), "none was given".to_owned())
        }
        (Protocol::Folds, _) => (
            split::fold(all, data.fold - 1, data.folds, data.split_seed),
            format!("fold {} of {}", data.fold, data.folds),
        ),
        (Protocol::Device, _) => {
            let is_held = |row: usize| {
                all.labels[row]
                    .device
                    .as_ref()
                    .is_some_and(|d| name_key(d) == name_key(&data.device))
            };
            let split = Split::by(all, is_held);
            ensure!(
                !split.held.is_empty(),
                "no training scan is from data.device `{}`",
                data.device
            );
            let description = format!("the {} scans of device {}", split.held.len(), data.device);
            return Ok((all.select(&split.kept), Some(all.select(&split.held)), description));
        }
        (Protocol::Month, test) => return by_month(all, test.as_ref().unwrap_or(all), data.month),
    };
    ensure!(
        !split.held.is_empty(),
        "too few positions are surveyed to hold any out for testing ({how}); survey more"
    );
    let test = all.select(&split.held);
    let description = format!("{how}, so {} are held out", describe_held(&test));
    Ok((all.select(&split.kept), Some(test), description))
}

fn by_month(train: &Survey, test: &Survey, month: u32) -> Result<(Survey, Option<Survey>, String)> {
    let from_month = train.rows_where(|row| train.labels[row].month == Some(month));
    let later = test.rows_where(|row| test.labels[row].month > Some(month));
    ensure!(
        !from_month.is_empty() && !later.is_empty(),
        "the month protocol needs training scans in a folder numbered {month}, and test scans in later ones"
    );
    Ok((
        train.select(&from_month),
        Some(test.select(&later)),
        format!("the months after month {month}"),
    ))
}

fn describe_held(held: &Survey) -> String {
    match held.label_kinds().coordinates {
        true => format!("{} scans at {} whole positions", held.len(), split::positions(held).len()),
        false => format!("{} scans in contiguous blocks", held.len()),
    }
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
