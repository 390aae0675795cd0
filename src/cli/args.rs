//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};

use crate::{
    backend::DeviceChoice,
    survey::{Conventions, Coordinates, NotHeard, Role},
};

/// WiFi fingerprint positioning with a deep stacked autoencoder.
#[derive(Parser)]
#[command(
    name = "latentloc",
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    after_help = "Example:\n  latentloc train demo"
)]
pub struct Cli {
    /// Print the versions of latentloc and libtorch, and whether CUDA can be used
    #[arg(short = 'V', long)]
    pub version: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Train a model, score it, and write a run folder with plots and a report
    #[command(
        after_help = "Examples:\n  latentloc train uji\n  latentloc train survey.csv --preset variational --epochs 20\n  latentloc train new-scans.csv --from runs/survey-1"
    )]
    Train(Box<TrainArgs>),
    /// Print the positions of scans as CSV
    #[command(after_help = "Example:\n  latentloc predict runs/demo-1 scans.csv")]
    Predict(ScansArgs),
    /// Score a run, or anyone's file of predictions, on labelled scans
    #[command(
        after_help = "Examples:\n  latentloc evaluate runs/uji-1 uji --json\n  latentloc evaluate answers.csv uji"
    )]
    Evaluate(EvaluateArgs),
    /// Print the latent codes of scans as CSV
    #[command(after_help = "Example:\n  latentloc encode runs/demo-1 scans.csv > codes.csv")]
    Encode(ScansArgs),
    /// Print denoised scans as a plain table: in dBm, blank where not heard
    #[command(after_help = "Example:\n  latentloc reconstruct runs/demo-1 scans.csv")]
    Reconstruct(ScansArgs),
    /// Print new labelled scans from the decoder, as a plain table
    #[command(after_help = "Example:\n  latentloc sample runs/demo-1 --count 100")]
    Sample(SampleArgs),
    /// Show how data is understood, and what is odd in it
    #[command(after_help = "Example:\n  latentloc inspect survey.csv")]
    Inspect(InspectArgs),
    /// Write data as it was understood, as the plain tables train.csv and test.csv
    #[command(after_help = "Example:\n  latentloc convert uji tables --split")]
    Convert(ConvertArgs),
    /// Write the simulated demo survey as train.csv and test.csv
    #[command(after_help = "Example:\n  latentloc simulate campus --scale 10")]
    Simulate(SimulateArgs),
    /// Draw the figures of a run, of several runs together, or of a benchmark
    #[command(
        after_help = "Examples:\n  latentloc plot runs/uji-1 runs/uji-2 --out plots\n  latentloc plot results --out paper --format pdf --width 3.5in --no-title"
    )]
    Plot(super::plot::PlotArgs),
    /// Run a plan of data sets, methods and seeds, and tabulate the results
    #[command(after_help = "Example:\n  latentloc bench plan.toml --out results")]
    Bench(BenchArgs),
    /// Write a run's model as ONNX, from raw dBm to position
    #[command(after_help = "Example:\n  latentloc export runs/demo-1 model.onnx")]
    Export(ExportArgs),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(latentloc completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct TrainArgs {
    /// A file, folder, zip, dataset TOML, `demo`, or a name such as `uji` [default: demo]
    pub data: Option<PathBuf>,
    /// The test split, if DATA has none or another is wanted
    #[arg(long, value_name = "FILE")]
    pub test: Option<PathBuf>,
    /// The run folder to write [default: a new one under runs/]
    #[arg(long, value_name = "RUN")]
    pub out: Option<PathBuf>,
    /// Update this run's model with DATA, in a new run; the settings start from that run's
    #[arg(long, value_name = "RUN")]
    pub from: Option<PathBuf>,
    /// Finish the run in --out, or start it if there is none
    #[arg(long, requires = "out")]
    pub resume: bool,
    /// How `bench` runs an outside method
    #[arg(long, hide = true)]
    pub outside: Option<PathBuf>,
    /// Seconds between checkpoints
    #[arg(long, value_name = "SECONDS", default_value = "20", value_parser = seconds)]
    pub checkpoint_every: std::time::Duration,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// CPU threads [default: the cores, up to 8]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
    #[command(flatten)]
    pub settings: SettingsArgs,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Args, Default, PartialEq)]
#[command(next_help_heading = "Settings (later ones win)")]
pub struct SettingsArgs {
    /// Built-in settings, such as denoising, variational, kim2018 or knn
    #[arg(long, value_name = "NAME")]
    pub preset: Option<String>,
    /// A TOML file of settings, such as a run's config.toml
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// One setting, such as model.encoder=256,128,64
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Seeds the weights, batches, noise and validation split
    #[arg(long, value_name = "N")]
    pub seed: Option<u32>,
    /// Sets train.epochs
    #[arg(long, value_name = "N", conflicts_with = "steps")]
    pub epochs: Option<u32>,
    /// Sets train.steps
    #[arg(long, value_name = "N")]
    pub steps: Option<u32>,
    /// Sets train.batch_size
    #[arg(long, value_name = "N")]
    pub batch_size: Option<u32>,
    /// Sets train.learning_rate
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    pub learning_rate: Option<f64>,
    /// Sets train.optimizer: sgd, adam, adamw, adamax or rmsprop
    #[arg(long, value_name = "NAME")]
    pub optimizer: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Reading data (inferred where that is safe)")]
pub struct ReadingArgs {
    /// The level that means not heard, or `none`
    #[arg(long, value_name = "LEVEL", allow_negative_numbers = true)]
    not_heard: Option<NotHeard>,
    /// A column's role: x, y, z, floor, building, room, device, user, time, date, trace, scan, address,
    /// network, level, last-seen, access-point or ignore. With no header, NAME is the column's number from 1
    #[arg(long, value_name = "NAME=ROLE", value_parser = column_role)]
    column: Vec<(String, Role)>,
    /// metres, degrees, centimetres, millimetres, kilometres, feet, inches or pixels
    #[arg(long, value_name = "UNITS")]
    coordinates: Option<Coordinates>,
    /// Turns heights into floors where there is no floor column
    #[arg(long, value_name = "METRES")]
    floor_height: Option<f64>,
    /// Levels are dBm without the minus sign: 67 is -67
    #[arg(long)]
    unsigned_levels: bool,
    /// Use only the access points whose address or network name matches; * is any text
    #[arg(long, value_name = "PATTERN")]
    keep_access_points: Vec<String>,
    /// Leave out the access points whose address or network name matches
    #[arg(long, value_name = "PATTERN")]
    drop_access_points: Vec<String>,
    /// Keep positions that lie far from the others that hear the same access points
    #[arg(long)]
    trust_positions: bool,
}

#[derive(Args)]
pub struct ModelArgs {
    /// A run folder; for `evaluate`, also a table of predictions with a `scan` column
    pub run: PathBuf,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    pub device: DeviceChoice,
    /// CPU threads [default: the cores, up to 8]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    pub threads: Option<u16>,
}

#[derive(Args)]
pub struct ScansArgs {
    #[command(flatten)]
    pub model: ModelArgs,
    /// A file of scans, or - for standard input
    pub scans: PathBuf,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Args)]
pub struct EvaluateArgs {
    #[command(flatten)]
    pub model: ModelArgs,
    /// Labelled scans; of data with a test split, that split is scored
    pub data: PathBuf,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Args)]
pub struct SampleArgs {
    #[command(flatten)]
    pub model: ModelArgs,
    /// How many scans
    #[arg(long, value_name = "N", default_value_t = 10)]
    pub count: usize,
    /// Seeds the draw
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub seed: u64,
}

#[derive(Args)]
pub struct InspectArgs {
    /// A file, folder, zip, dataset TOML, `demo`, or a name such as `uji`
    pub data: PathBuf,
    /// The test split, if DATA has none or another is wanted
    #[arg(long, value_name = "FILE")]
    pub test: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Args)]
pub struct SimulateArgs {
    /// The folder to write
    pub dir: PathBuf,
    /// Multiplies the buildings, and so the scans, access points and places
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=50))]
    pub scale: u16,
}

#[derive(Args)]
pub struct ConvertArgs {
    /// A file, folder, zip, dataset TOML, `demo`, or a name such as `uji`
    pub data: PathBuf,
    /// The folder to write
    pub dir: PathBuf,
    /// The test split, if DATA has none or another is wanted
    #[arg(long, value_name = "FILE")]
    pub test: Option<PathBuf>,
    /// Write what a run with these settings learns from, validates on and is tested on
    #[arg(long)]
    pub split: bool,
    /// With --split, one setting, such as data.protocol=folds or seed=2
    #[arg(long, value_name = "KEY=VALUE", requires = "split")]
    pub set: Vec<String>,
    #[command(flatten)]
    pub reading: ReadingArgs,
}

#[derive(Args)]
pub struct BenchArgs {
    /// A TOML file with `datasets`, `methods` and `seeds`
    pub plan: PathBuf,
    /// Where to write; finished trials in it are kept
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Submit the trials as a Slurm job array, wait, and merge the results
    #[arg(long, conflicts_with_all = ["device", "jobs"])]
    pub slurm: bool,
    /// auto (every GPU, or else the CPU), cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// Trials side by side [default: one to a core, or to a GPU]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    pub jobs: Option<u16>,
}

#[derive(Args)]
pub struct ExportArgs {
    /// A run folder
    pub run: PathBuf,
    /// The file to write
    #[arg(value_name = "FILE.onnx")]
    pub file: PathBuf,
    /// Leave out the radio map and the neighbours, and with them the training scans
    #[arg(long)]
    pub network_only: bool,
    /// Also output the code and the rebuilt scan
    #[arg(long)]
    pub autoencoder: bool,
}

impl ReadingArgs {
    pub fn conventions(&self) -> Conventions {
        Conventions {
            not_heard: self.not_heard,
            coordinates: self.coordinates,
            floor_height: self.floor_height,
            columns: self.column.iter().cloned().collect(),
            unsigned_levels: self.unsigned_levels,
            keep_access_points: self.keep_access_points.clone(),
            drop_access_points: self.drop_access_points.clone(),
            trust_positions: self.trust_positions,
        }
    }
}

fn column_role(text: &str) -> anyhow::Result<(String, Role)> {
    let (name, role) = text
        .rsplit_once('=')
        .ok_or_else(|| anyhow::anyhow!("expected NAME=ROLE, such as east=x"))?;
    Ok((name.trim().into(), role.trim().parse()?))
}

fn seconds(text: &str) -> anyhow::Result<std::time::Duration> {
    Ok(std::time::Duration::try_from_secs_f64(text.parse()?)?)
}
