//! An outside method: any program that reads two tables and writes a third.

use std::{
    fs::{self, File},
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::atomic::Ordering,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use digest_io::IoWrapper;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Job, Stopped};
use crate::backend::{DeviceChoice, process};

const PLACEHOLDERS: [&str; 6] = ["{train}", "{test}", "{out}", "{seed}", "{threads}", "{device}"];
const THREAD_VARIABLES: [&str; 4] =
    ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "LOKY_MAX_CPU_COUNT"];
const POLL_EVERY: Duration = Duration::from_millis(10);
const MAX_QUOTED_CHARACTERS: usize = 300;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutsideCommand {
    /// The program, and then its arguments.
    pub words: Vec<String>,
    /// Where it runs.
    pub folder: PathBuf,
    pub timeout_s: f64,
}

impl OutsideCommand {
    pub fn check(&self) -> Result<()> {
        for needed in ["{test}", "{out}"] {
            ensure!(
                self.words.iter().skip(1).any(|word| word.contains(needed)),
                "it has no {needed}; give a list such as [\"python3\", \"mine.py\", \"{{train}}\", \"{{test}}\", \"{{out}}\"]"
            );
        }
        Ok(())
    }

    /// Of its words, and of each file that one of them names, also after an `=`.
    pub fn sha256(&self) -> Result<String> {
        let mut hash = IoWrapper(Sha256::new_with_prefix(serde_json::to_vec(&self.words)?));
        for word in &self.words {
            let paths = [Some(&**word), word.split_once('=').map(|(_, value)| value)];
            for path in paths
                .into_iter()
                .flatten()
                .map(|path| self.folder.join(path))
                .filter(|path| path.is_file())
            {
                let read = File::open(&path).and_then(|mut file| io::copy(&mut file, &mut hash));
                hash.0.update(
                    read.with_context(|| format!("cannot read {}", path.display()))?.to_le_bytes(),
                );
            }
        }
        Ok(hex::encode(hash.0.finalize()))
    }

    /// `files` are the training table, the test table and the answers. What it prints goes to `log`.
    pub fn run(&self, job: &Job, files: [&Path; 3], log: &Path) -> Result<()> {
        let device = job.device_flag.unwrap_or(DeviceChoice::Cpu);
        let [train, test, out] = files.map(|path| path.to_string_lossy().into_owned());
        let values = [
            train,
            test,
            out,
            job.settings.seed.to_string(),
            job.threads.to_string(),
            device.to_string(),
        ];
        let filled = |word: &String| {
            PLACEHOLDERS
                .iter()
                .zip(&values)
                .fold(word.clone(), |word, (name, value)| word.replace(name, value))
        };
        let name = &self.words[0];
        let mut command =
            Command::new(if name.contains('/') { self.folder.join(name) } else { name.into() });
        command.args(self.words[1..].iter().map(filled)).current_dir(&self.folder);
        command.envs(THREAD_VARIABLES.map(|variable| (variable, job.threads.to_string())));
        let output = File::create(log)?;
        // In a group of its own, whatever it starts can be ended with it.
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output).process_group(0);
        let mut child = process::end_with_us(&mut command)
            .spawn()
            .with_context(|| format!("cannot start `{name}`"))?;

        let started = Instant::now();
        let is_late = || started.elapsed().as_secs_f64() > self.timeout_s;
        let must_stop = || job.stop.load(Ordering::Relaxed);
        while !process::has_ended(&child) && !is_late() && !must_stop() {
            thread::sleep(POLL_EVERY);
        }
        let has_ended = process::has_ended(&child);
        process::kill_group(&child);
        let status = child.wait()?;
        ensure!(!must_stop(), Stopped("The command was stopped, and will start again.".into()));
        ensure!(
            has_ended,
            "the command had not ended after {} s; if it needs longer, raise the plan's `timeout`",
            self.timeout_s
        );
        match (status.code(), status.signal()) {
            (Some(0), _) => Ok(()),
            (Some(code), _) => bail!("the command ended with status {code}{}", last_line(log)),
            (None, signal) => {
                bail!("the command was killed by signal {}{}", signal.unwrap_or(0), last_line(log))
            }
        }
    }
}

fn last_line(log: &Path) -> String {
    let printed = fs::read(log).unwrap_or_default();
    let printed = String::from_utf8_lossy(&printed);
    let line = printed.lines().rfind(|line| !line.trim().is_empty());
    line.map(|line| format!(": {:.MAX_QUOTED_CHARACTERS$}", line.trim())).unwrap_or_default()
}
