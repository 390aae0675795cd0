//! Training a model.

use std::{
    path::Path,
    sync::{Mutex, PoisonError, atomic::AtomicBool},
    time::Duration,
};

use anyhow::Result;

use super::{Locator, Survey};
use crate::{
    backend::{self, DeviceChoice},
    experiment::{self, Job},
    settings::Layers,
};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(20);

/// The settings of `docs/settings.md`. Their ranges and combination are checked by [`fit`].
#[derive(Clone, Debug, Default)]
pub struct Settings(Layers);

impl Settings {
    /// A built-in preset, such as `fast` or `knn`.
    pub fn preset(name: &str) -> Result<Self> {
        Ok(Self(Layers::default().preset(name)?))
    }

    /// Changes one setting, as `--set KEY=VALUE` does.
    pub fn set(self, key: &str, value: &str) -> Result<Self> {
        Ok(Self(self.0.assignment(&format!("{key}={value}"))?))
    }
}

/// Does what `latentloc train` does, on a GPU if there is one, and opens the run that it writes to
/// the folder `out`. A run of the same data and settings in `out` is finished or reused.
///
/// Calls from several threads take turns, since each uses all the cores.
pub fn fit(survey: &Survey, settings: &Settings, out: impl AsRef<Path>) -> Result<Locator> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let job = Job {
        dataset: &survey.dataset,
        inspection: &survey.inspection,
        settings: &settings.0.clone().resolve()?,
        device: backend::select(DeviceChoice::Auto)?,
        device_flag: None,
        threads: backend::threads::use_threads(None),
        out: Some(out.as_ref()),
        from: None,
        command: None,
        resume: true,
        checkpoint_every: CHECKPOINT_EVERY,
        stop: &AtomicBool::new(false),
    };
    let (folder, _) = experiment::run(&job, &mut |_| ())?;
    Locator::open(folder.path())
}
