//! Where the test scans come from, under each protocol.

use anyhow::{Context, Result, ensure};

use crate::{
    settings::{Data, Protocol},
    survey::{
        Dataset, Spot, Survey, name_key,
        split::{Ruler, Split, Splitter},
    },
};

/// The update protocol cuts the test split into this many blocks, since scans in a row are alike.
const BLOCKS: usize = 10;

pub struct Division {
    pub train: Survey,
    pub test: Option<Survey>,
    /// Under the update protocol, the unlabelled scans to update with.
    pub later: Option<Survey>,
    pub description: String,
    pub caution: Option<String>,
}

impl Division {
    pub fn of(dataset: &Dataset, data: &Data, ruler: Ruler) -> Result<Self> {
        divide(
            dataset,
            data,
            Splitter { ruler, hold_out: data.hold_out, refits: false, seed: data.split_seed },
        )
    }

    /// Every other block of the test scans loses its labels, and is no longer tested on.
    fn with_later_scans(self) -> Result<Self> {
        let test = self.test.filter(|test| test.len() >= BLOCKS);
        let test = test
            .with_context(|| format!("the update protocol needs at least {BLOCKS} test scans"))?;
        let is_later = |row: usize| (row * BLOCKS / test.len()).is_multiple_of(2);
        let mut later = test.select(&test.rows_where(is_later));
        later.labels.iter_mut().for_each(|label| label.spot = Spot::default());
        Ok(Self {
            test: Some(test.select(&test.rows_where(|row| !is_later(row)))),
            later: Some(later),
            description: format!(
                "every other tenth of {}; the rest, with no labels, updates the model",
                self.description
            ),
            ..self
        })
    }
}

fn divide(dataset: &Dataset, data: &Data, splitter: Splitter) -> Result<Division> {
    let all = &dataset.train;
    let given = |train: Survey, test: Option<Survey>, description: &str| Division {
        train,
        test,
        description: description.into(),
        caution: None,
        later: None,
    };
    let of_split = |split: Split, how: &str| Division {
        train: all.select(&split.kept),
        test: Some(all.select(&split.held)),
        description: format!("{how} {}", split.description),
        caution: split.caution.map(String::from),
        later: None,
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
        (Protocol::Update, _) => {
            let official = Data { protocol: Protocol::Official, ..data.clone() };
            divide(dataset, &official, splitter)?.with_later_scans()?
        }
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
