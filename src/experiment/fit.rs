//! From the training scans to a calibrated locator, the same way for every method.

use std::sync::Arc;

use anyhow::Result;
use tch::Device;

use super::{Job, Parts, outputs};
use crate::{
    backend::threads,
    features::Features,
    locate::{Calibration, Decoding, Fitted, Locator, calibrate, recalibrate},
    method::{self, Estimator, Fit, Journal, NeighbourRule},
    metrics::{self, Metrics, Miss},
    run::{self, RunFolder},
    settings::{Layers, Settings},
    survey::{Frame, Survey},
    train::Stage,
};

/// The final model, and the first fit's misses on validation.
pub fn final_model(
    job: &Job,
    parts: &Parts,
    parent: Option<&Locator>,
    folder: &RunFolder,
    journal: &dyn Journal,
) -> Result<(Locator, Vec<Miss>)> {
    let (locator, misses) = match parent {
        Some(parent) => {
            let fitted = fit(job, journal, &parts.train, Pass::Update(parent))?;
            let calibration = recalibrate(&fitted, parent, &parts.train, parts.splitter)?;
            (Locator::new(fitted, calibration), Vec::new())
        }
        None => fit_and_calibrate(job, parts, folder, journal)?,
    };
    let decoding = Decoding::fit(locator.fitted(), &parts.train);
    Ok((locator.with_decoding(decoding), misses))
}

/// The first fit leaves the validation scans out. It makes every choice, and is calibrated. A
/// refit then learns from all scans, and takes over those choices and that calibration.
fn fit_and_calibrate(
    job: &Job,
    parts: &Parts,
    folder: &RunFolder,
    journal: &dyn Journal,
) -> Result<(Locator, Vec<Miss>)> {
    let settings = job.settings;
    let refits = settings.train.refit && parts.validation.is_some();
    let first_fit = |job: &Job| -> Result<(Locator, Vec<Miss>)> {
        let validation = parts.validation.as_ref();
        let fitted =
            fit(job, journal, &parts.first_fit, Pass::First { validation, is_final: !refits })?;
        let calibration = calibrate(&fitted, &parts.first_fit, validation, parts.splitter)?;
        let locator = Locator::new(fitted, calibration);
        let misses = match validation.filter(|_| locator.check_can_locate().is_ok()) {
            Some(validation) => {
                outputs::save_predictions(folder, run::VALIDATION, &locator, validation)?.misses
            }
            None => Vec::new(),
        };
        Ok((locator, misses))
    };
    if !refits {
        return first_fit(job);
    }

    let can_overlap = job.device == Device::Cpu
        && job.threads > 1
        && !method::named_in(settings)?.refit_needs_first_fit(settings);
    let ((first, misses), mut refitted) = if can_overlap {
        let first_threads = (job.threads / (settings.train.members + 1)).max(1);
        let with_threads = |threads: usize| Job { threads, ..*job };
        let (first, refitted) = threads::join(
            || first_fit(&with_threads(first_threads)),
            || {
                fit(
                    &with_threads(job.threads - first_threads),
                    journal,
                    &parts.train,
                    Pass::Refit(None),
                )
            },
        );
        (first?, refitted?)
    } else {
        let first = first_fit(job)?;
        let refitted = fit(job, journal, &parts.train, Pass::Refit(Some(first.0.estimator())))?;
        (first, refitted)
    };
    refitted.estimator.adopt_choices(first.estimator());
    Ok((Locator::new(refitted, first.calibration().clone()), misses))
}

/// The rule and test figures of the `knn` preset on the same split, to show beside `model`'s.
pub fn baseline(
    job: &Job,
    parts: &Parts,
    model: &Locator,
    folder: &RunFolder,
    journal: &dyn Journal,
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
    let job = &Job { settings: &settings, ..*job };
    let [first_fit, train] =
        [&parts.first_fit, &parts.train].map(|survey| survey.select(&survey.labelled_rows()));
    let tuned = fit(
        job,
        journal,
        &first_fit,
        Pass::First { validation: Some(validation), is_final: false },
    )?;
    let refitted = fit(job, journal, &train, Pass::Refit(Some(&*tuned.estimator)))?;
    let locator = Locator::new(refitted, Calibration::default());
    let misses =
        outputs::save_predictions(folder, run::BASELINE_PREDICTIONS, &locator, test)?.misses;
    Ok(tuned.estimator.neighbour_rule().map(|rule| (rule, metrics::summarise(&misses))))
}

enum Pass<'a> {
    First {
        validation: Option<&'a Survey>,
        is_final: bool,
    },
    /// With the first fit, if that has ended.
    Refit(Option<&'a dyn Estimator>),
    Update(&'a Locator),
}

fn fit(job: &Job, journal: &dyn Journal, survey: &Survey, pass: Pass) -> Result<Fitted> {
    let Job { dataset, settings, device, threads, .. } = *job;
    let method = method::named_in(settings)?;
    let parent = if let Pass::Update(parent) = pass { Some(parent) } else { None };
    let frame = Frame::around(survey, dataset.units);
    let features = Arc::new(Features::of(survey, frame, settings, parent.map(Locator::features)));
    let (stage, validation, earlier, is_final) = match pass {
        Pass::First { validation, is_final } => (Stage::Fit, validation, None, is_final),
        Pass::Refit(earlier) => (Stage::Refit, None, earlier, true),
        Pass::Update(_) => (Stage::Fit, None, None, true),
    };
    let fit = Fit {
        survey,
        features: features.clone(),
        settings,
        device,
        threads,
        validation,
        stage,
        earlier,
        parent: parent.map(Locator::estimator),
        is_final,
    };
    Ok(Fitted { method, features, estimator: method.fit(&fit, journal)? })
}
