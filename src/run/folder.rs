//! A folder that one process writes at a time, a whole file at a time.

use std::{
    fs::{self, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde::{Serialize, de::DeserializeOwned};

const LOCK: &str = ".lock";
const PARTIAL: &str = ".partial-";

#[derive(Clone, Debug)]
pub struct RunFolder(PathBuf);

/// The sole right to write a folder, until dropped.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl RunFolder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Makes the first of `runs/NAME-1`, `runs/NAME-2`, ... that does not exist.
    pub fn create_numbered(name: &str) -> Result<Self> {
        fs::create_dir_all("runs").context("cannot create runs/; choose a folder with --out")?;
        let name = name.replace(|c: char| !c.is_alphanumeric(), "-");
        for number in 1_u64.. {
            let path = Path::new("runs").join(format!("{name}-{number}"));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                made => {
                    return made
                        .map(|()| Self(path))
                        .context("cannot write in runs/; choose a folder with --out");
                }
            }
        }
        unreachable!("the numbers do not run out")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn has(&self, name: &str) -> bool {
        self.file(name).exists()
    }

    /// Whether it is absent or holds nothing but what a killed process leaves.
    pub fn is_unused(&self) -> bool {
        match fs::read_dir(&self.0) {
            Ok(entries) => {
                entries.flatten().all(|entry| entry.file_name() == LOCK || is_partial(&entry))
            }
            Err(_) => !self.0.exists(),
        }
    }

    pub fn claim(&self) -> Result<Claim> {
        let path = self.file(LOCK);
        let shown = self.0.display();
        let lock = fs::create_dir_all(&self.0).and_then(|()| File::create(&path));
        let lock = lock.with_context(|| format!("cannot write in {shown}"))?;
        // The holder removes the file as it ends, so a lock on a removed file is worth nothing.
        let inode =
            |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| metadata.ino());
        let is_current = || inode(path.metadata()) == inode(lock.metadata());
        match lock.try_lock() {
            Ok(()) if is_current() => {}
            Ok(()) | Err(TryLockError::WouldBlock) => {
                bail!("another process is using {shown}; wait for it or stop it")
            }
            Err(TryLockError::Error(error)) => {
                bail!("cannot lock {shown} ({error}); choose a file system with locks")
            }
        }
        for entry in fs::read_dir(&self.0)?.flatten().filter(is_partial) {
            fs::remove_file(entry.path())?;
        }
        Ok(Claim { path, _lock: lock })
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        write_atomically(&self.file(name), bytes.as_ref())
    }

    pub fn write_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.write(name, serde_json::to_string_pretty(value)? + "\n")
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        fs::read(self.file(name))
            .with_context(|| format!("cannot read {}", self.file(name).display()))
    }

    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        serde_json::from_slice(&self.read(name)?).with_context(|| self.damaged(name))
    }

    pub fn damaged(&self, name: &str) -> String {
        format!("{} is damaged", self.file(name).display())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

fn is_partial(entry: &fs::DirEntry) -> bool {
    entry.file_name().to_string_lossy().starts_with(PARTIAL)
}

/// After a crash or a full disk, `path` holds either all of `bytes` or what it held before.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically_with(path, |file| file.write_all(bytes))
}

/// The same for whatever `fill` writes.
pub fn write_atomically_with(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> Result<()> {
    let write = || -> io::Result<()> {
        let folder =
            path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
        let mut file = tempfile::Builder::new()
            .prefix(PARTIAL)
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        fill(file.as_file_mut())?;
        file.as_file().sync_data()?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
