//! SIGINT, SIGTERM and SIGUSR1 mean "save and stop".

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;
use signal_hook::{
    consts::{SIGINT, SIGTERM, SIGUSR1, SIGXFSZ},
    flag,
};

use super::RESUME_ME;

pub struct Signals {
    nothing_to_save: Arc<AtomicBool>,
    stop: Arc<AtomicBool>,
}

impl Signals {
    /// Until [`Self::defer`], a signal ends the process at once, even in a download.
    pub fn catch() -> Result<Self> {
        let signals = Self { nothing_to_save: Arc::new(true.into()), stop: Arc::default() };
        for signal in [SIGINT, SIGTERM, SIGUSR1] {
            flag::register_conditional_shutdown(
                signal,
                RESUME_ME.into(),
                signals.nothing_to_save.clone(),
            )?;
            flag::register(signal, signals.stop.clone())?;
        }
        // With a handler, passing a file size quota is a write error like a full disk.
        flag::register(SIGXFSZ, Arc::default())?;
        Ok(signals)
    }

    /// From now on a signal only raises this flag.
    pub fn defer(&self) -> &AtomicBool {
        self.nothing_to_save.store(false, Ordering::SeqCst);
        &self.stop
    }
}
