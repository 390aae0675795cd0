//! Fetching a published archive into the cache.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io,
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use digest_io::IoWrapper;
use sha2::{Digest, Sha256};

use super::source::Source;

const MAX_ARCHIVE_BYTES: u64 = 2 << 30;

/// Unpacks the files named in `sha256` into `folder`, which appears only if all of them check out.
pub fn download(url: &str, sha256: &BTreeMap<String, String>, folder: &Path) -> Result<()> {
    let parent = folder.parent().context("the cache folder has no parent")?;
    fs::create_dir_all(parent)?;
    let scratch = tempfile::tempdir_in(parent)?;
    let archive = scratch.path().join("archive.zip");
    let unpacked = scratch.path().join("files");

    let request = ureq::get(url)
        .config()
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_secs(3600)));
    let mut response = request.build().call()?;
    let mut body = response.body_mut().with_config().limit(MAX_ARCHIVE_BYTES).reader();
    io::copy(&mut body, &mut File::create(&archive)?)?;

    fs::create_dir(&unpacked)?;
    let entries = Source::entries(&archive)?;
    for (name, expected) in sha256 {
        let entry = entries.iter().find(|entry| entry.file_name() == *name);
        let entry = entry.with_context(|| format!("the archive holds no {name}"))?;
        let path = unpacked.join(name);
        io::copy(&mut entry.open()?, &mut File::create(&path)?)?;
        let mut hash = IoWrapper(Sha256::new());
        io::copy(&mut File::open(&path)?, &mut hash)?;
        let found = hex::encode(hash.0.finalize());
        ensure!(found == *expected, "{name} has SHA-256 {found}, where {expected} is expected");
    }
    // Another process may have finished the same download first.
    fs::rename(&unpacked, folder)
        .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
    Ok(())
}
