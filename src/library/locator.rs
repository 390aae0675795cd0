//! Locating scans with a stored model.

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
};

use anyhow::Result;
use tch::Device;

use crate::{
    backend,
    estimate::Answer,
    features::{KnownScans, Matcher},
    locate,
    run::{ModelFile, RunFolder},
    survey::is_in_range,
};

/// A trained model, on the CPU. It can be shared between threads, whose calls take turns.
pub struct Locator {
    /// tch's tensors may move between threads, but not be used by two at once.
    model: Mutex<locate::Locator>,
    matcher: Matcher,
}

impl Locator {
    /// Opens a run folder, of this or any earlier version of latentloc.
    ///
    /// This, like [`fit`](super::fit), sets libtorch to one thread for the process, and works on rayon's.
    pub fn open(run: impl AsRef<Path>) -> Result<Self> {
        backend::threads::use_threads(None);
        let (model, _) = ModelFile::load(&RunFolder::at(run.as_ref()), Device::Cpu)?;
        Ok(Self { matcher: model.features().vocabulary.matcher(), model: Mutex::new(model) })
    }

    /// Locates one scan, given as the address and level in dBm of each access point heard.
    ///
    /// Addresses match whatever their case and separators. Unknown ones are ignored, as are levels
    /// above 0 or at −150 and below. It fails only for a model that was trained with no labels.
    pub fn locate(&self, readings: &[(impl AsRef<str>, f32)]) -> Result<Answer> {
        Ok(self.locate_all(&[readings])?.remove(0))
    }

    /// Locates many scans, which is faster than one at a time.
    pub fn locate_all<A: AsRef<str>>(
        &self,
        scans: &[impl AsRef<[(A, f32)]>],
    ) -> Result<Vec<Answer>> {
        let known = |(address, level): &(A, f32)| {
            let input = self.matcher.input_of(address.as_ref())?;
            is_in_range(*level).then_some((input, *level))
        };
        let scans: KnownScans =
            scans.iter().map(|scan| scan.as_ref().iter().filter_map(known)).collect();
        self.model.lock().unwrap_or_else(PoisonError::into_inner).locate(&scans)
    }
}
