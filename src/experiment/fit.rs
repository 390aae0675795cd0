//! From the training scans to a calibrated locator, the same way for every method.

use std::sync::Arc;

use anyhow::Result;

use super::{Job, Parts, outputs};
use crate::{
    features::Features,
    locate::{Calibration, Fitted, Locator, calibrate},
    method::{self, Estimator, Fit, Journal, NeighbourRule},
    metrics::{self, Metrics, Miss},
    run::{self, RunFolder},
    settings::{Layers, Settings},
    survey::{Frame, Survey},
};

/// The final model, and the first fit's misses on validation.
///
/// The first fit leaves the validation scans out. It makes every choice, and is calibrated. A
/// refit then learns from all scans, and takes over those choices and that calibration.
pub fn fit_and_calibrate(
    job: &Job,
    parts: &Parts,
    folder: &RunFolder,
    journal: &mut dyn Journal,
) -> Result<(Locator, Vec<Miss>)> {
    let validation = parts.validation.as_ref();
    let refits = job.settings.train.refit && validation.is_some();
    let fitted = fit(job, journal, &parts.first_fit, validation, None, !refits)?;
    let calibration = calibrate(&fitted, &parts.first_fit, validation, parts.splitter)?;
    let first = Locator::new(fitted, calibration);
    let misses = match validation.filter(|_| first.check_can_locate().is_ok()) {
        Some(validation) => {
            outputs::save_predictions(folder, run::VALIDATION, &first, validation)?.misses
        }
        None => Vec::new(),
    };
    if !refits {
        return Ok((first, misses));
    }
    let refitted = fit(job, journal, &parts.train, None, Some(first.estimator()), true)?;
    Ok((Locator::new(refitted, first.calibration().clone()), misses))
}

/// The rule and test figures of the `knn` preset on the same split, to show beside `model`'s.
pub fn baseline(
    job: &Job,
    parts: &Parts,
    model: &Locator,
    journal: &mut dyn Journal,
) -> Result<Option<(NeighbourRule, Metrics)>> {
    let is_wanted = job.settings.baseline && model.check_can_locate().is_ok();
    let (Some(test), Some(validation), true) = (&parts.test, &parts.validation, is_wanted) else {
        return Ok(None);
    };
    let mut settings: Settings = Layers::default().preset("knn")?.resolve()?;
    // A model that answers by the `knn.*` settings leaves its baseline to be tuned in full.
    if model.estimator().neighbour_rule().is_none() {
        settings.knn = job.settings.knn;
    }
    let job = &Job { settings: &settings, out: None, ..*job };
    let tuned = fit(job, journal, &parts.first_fit, Some(validation), None, false)?;
    let refitted = fit(job, journal, &parts.train, None, Some(&*tuned.estimator), true)?;
    let (_, misses) = Locator::new(refitted, Calibration::default()).score(test)?;
    Ok(tuned
        .estimator
        .neighbour_rule()
        .map(|rule| (rule, metrics::summarise(misses.iter().flatten()))))
}

fn fit(
    job: &Job,
    journal: &mut dyn Journal,
    survey: &Survey,
    validation: Option<&Survey>,
    earlier: Option<&dyn Estimator>,
    is_final: bool,
) -> Result<Fitted> {
    let Job { dataset, settings, device, .. } = *job;
    let method = method::named_in(settings)?;
    let features = Arc::new(Features::of(survey, Frame::around(survey, dataset.units), settings));
    let fit =
        Fit { survey, features: features.clone(), settings, device, validation, earlier, is_final };
    Ok(Fitted { method, features, estimator: method.fit(&fit, journal)? })
}
