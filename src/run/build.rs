//! Which build of latentloc did a run's work.

use std::{fs::File, io, sync::OnceLock};

use anyhow::{Context, Result};
use digest_io::IoWrapper;
use sha2::{Digest, Sha256};

/// A hash of the running binary, so that any edit to the code gives another.
///
/// It is read through `/proc`, which still has the running binary after a rebuild replaces the file.
pub fn this_build() -> Result<&'static str> {
    static BUILD: OnceLock<String> = OnceLock::new();
    if let Some(build) = BUILD.get() {
        return Ok(build);
    }
    let mut hash = IoWrapper(Sha256::new());
    File::open("/proc/self/exe")
        .and_then(|mut binary| io::copy(&mut binary, &mut hash))
        .context("cannot read the running binary")?;
    Ok(BUILD.get_or_init(|| hex::encode(&hash.0.finalize()[..8])))
}
