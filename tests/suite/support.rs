//! Runs the real binary in a scratch folder.

use std::{
    collections::HashMap,
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_latentloc");
/// A network small enough to train in a moment.
pub const SMALL: &str =
    "--threads 1 --set model.encoder=32,32,16 --set baseline=false --set train.members=1";

pub struct Lab(tempfile::TempDir);

pub struct Finished {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

pub type Rows = Vec<HashMap<String, String>>;

impl Lab {
    pub fn new() -> Self {
        Self(tempfile::Builder::new().prefix("lab with spaces ").tempdir().unwrap())
    }

    /// With `train.csv` and `test.csv`.
    pub fn with_survey() -> Self {
        let lab = Self::new();
        lab.write("train.csv", office(0.0, 3));
        lab.write("test.csv", office(1.5, 1));
        lab
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn csv(&self, name: &str) -> Rows {
        rows(&self.read(name))
    }

    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("XDG_CACHE_HOME", self.path("cache"));
        command
            .env("CUDA_VISIBLE_DEVICES", "")
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("LATENTLOC_DATA");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Finished {
        self.command(line).output().unwrap().into()
    }

    /// Runs a binary that differs from the tested one by a byte, as after an edit to the code.
    pub fn run_rebuilt(&self, line: &str) -> Finished {
        // The shell writes it: a file that this process has open for writing cannot be run.
        let script = format!("cp \"$0\" rebuilt && echo >>rebuilt && exec ./rebuilt {line}");
        self.program("sh").args(["-c", &script, BINARY]).output().unwrap().into()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).succeeded().out
    }

    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, words: &[&str]) {
        self.run(line).failed(status, words);
    }

    /// Trains a small network on [`Self::with_survey`]'s files.
    #[track_caller]
    pub fn train(&self, out: &str, flags: &str) -> Value {
        self.ok(&format!("train train.csv --test test.csv --out {out} {SMALL} {flags}"));
        self.json(&format!("{out}/metrics.json"))
    }

    pub fn inspect(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("inspect --json {arguments}"))).unwrap()
    }
}

impl From<Output> for Finished {
    fn from(output: Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!err.contains("panicked"), "{err}");
        Self { status: output.status.code(), out, err }
    }
}

impl Finished {
    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}", self.err);
        self
    }

    #[track_caller]
    pub fn failed(self, status: i32, words: &[&str]) -> Self {
        assert_eq!(self.status, Some(status), "{}", self.err);
        for word in words {
            assert!(self.err.contains(word), "no `{word}` in: {}", self.err);
        }
        self
    }
}

pub fn rows(text: &str) -> Rows {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

pub fn numbers(rows: &Rows, column: &str) -> Vec<f64> {
    rows.iter()
        .filter(|row| !row[column].is_empty())
        .map(|row| row[column].parse().unwrap())
        .collect()
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    assert!(!values.is_empty());
    values.iter().sum::<f64>() / values.len() as f64
}

#[track_caller]
pub fn figure(figures: &Value, name: &str) -> f64 {
    figures[name].as_f64().unwrap_or_else(|| panic!("no {name} in {figures}"))
}

/// Two floors with 10 access points, and 5 by 4 positions 4 m apart on each, moved by `shift`.
pub fn office(shift: f64, scans_a_position: usize) -> String {
    let mut lines = vec![
        (0..10).map(|n| format!("02:00:00:00:0a:{n:02x},")).collect::<String>()
            + "x,y,floor,device",
    ];
    for scan in 0..40 * scans_a_position {
        let position = scan / scans_a_position;
        let x = (position % 5) as f64 * 4.0 + shift;
        let y = (position / 5 % 4) as f64 * 4.0 + shift;
        let floor = position / 20;
        let cell = |n: usize| {
            let distance =
                (x - [0, 16, 8, 0, 16][n % 5] as f64).hypot(y - [0, 0, 6, 12, 12][n % 5] as f64);
            let noise = ((scan * 31 + n * 17) as f64 + shift).sin() * 1.5;
            let level =
                (-38.0 - 28.0 * (1.0 + distance).log10() - 17.0 * (n / 5).abs_diff(floor) as f64
                    + noise)
                    .round();
            format!("{},", if level < -88.0 { 100.0 } else { level })
        };
        lines.push(format!(
            "{}{x},{y},{floor},phone-{}",
            (0..10).map(cell).collect::<String>(),
            scan % 3
        ));
    }
    lines.join("\n") + "\n"
}

/// A comma-separated table with each row's cells rewritten. The header is row 0.
pub fn edited(table: &str, mut edit: impl FnMut(usize, &mut Vec<String>)) -> String {
    let line = |(row, line): (usize, &str)| {
        let mut cells = line.split(',').map(String::from).collect();
        edit(row, &mut cells);
        if cells.is_empty() { String::new() } else { cells.join(",") + "\n" }
    };
    table.lines().enumerate().map(line).collect()
}

pub fn preset_names() -> Vec<String> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/settings/presets")).unwrap();
    files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().into()).collect()
}

/// The folder in this variable, or None after saying that the test is skipped.
pub fn needs(variable: &str) -> Option<PathBuf> {
    let found = env::var_os(variable).map(PathBuf::from).filter(|path| path != Path::new(""));
    if found.is_none() {
        // Straight to the stream, since the harness hides what a passing test prints.
        let name = thread::current().name().unwrap_or_default().to_owned();
        let line = format!("SKIPPED {name}: {variable} is not set\n");
        std::io::stderr().write_all(line.as_bytes()).unwrap();
    }
    found
}

#[track_caller]
pub fn wait_until(mut is_so: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_so() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting");
        thread::sleep(Duration::from_millis(5));
    }
}

pub fn signal(child: &Child, name: &str) {
    let script = format!("kill -{name} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

pub fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
