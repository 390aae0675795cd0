//! A benchmark plan. `docs/benchmark.md` describes its keys.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use toml::{Table, Value};

use crate::{
    method,
    settings::{Layers, Protocol, UsageError, flatten},
    survey::{Conventions, Dataset},
};

const MAX_GRID_CELLS: usize = 10_000;
const MAX_SEEDS: u32 = 1000;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub datasets: Vec<String>,
    pub methods: Vec<String>,
    #[serde(default)]
    seeds: Seeds,
    /// What the others are compared with.
    baseline: Option<String>,
    pub protocol: Option<Protocol>,
    #[serde(default)]
    pub label_fractions: Vec<f64>,
    #[serde(default)]
    pub removed_access_points: Vec<f64>,
    /// For each trial. Results depend on it, so it is in the plan and not on the command line.
    #[serde(default = "one")]
    pub threads: usize,
    #[serde(default)]
    set: Table,
    #[serde(default)]
    grid: Table,
    #[serde(default)]
    pub slurm: Slurm,
    #[serde(skip)]
    pub text: String,
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected a number of seeds, or a list of them")]
enum Seeds {
    Count(u32),
    List(Vec<u32>),
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slurm {
    pub partition: Option<String>,
    /// For each trial.
    pub gpus: usize,
    pub time: Option<String>,
    pub memory: Option<String>,
    pub account: Option<String>,
    /// More arguments for `sbatch`.
    pub options: Vec<String>,
}

/// One combination of the grid's values.
pub type Cell = Vec<(String, Value)>;

impl Default for Seeds {
    fn default() -> Self {
        Self::Count(1)
    }
}

fn one() -> usize {
    1
}

impl Plan {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let text = fs::read_to_string(path)?;
            let plan = Self {
                folder: path.with_file_name(""),
                text: text.clone(),
                ..toml::from_str(&text)?
            };
            plan.check()?;
            Ok(plan)
        };
        read()
            .with_context(|| format!("the plan {}", path.display()))
            .map_err(UsageError::from_chain)
    }

    pub fn seeds(&self) -> Vec<u32> {
        match &self.seeds {
            Seeds::Count(count) => (1..=*count).collect(),
            Seeds::List(seeds) => seeds.clone(),
        }
    }

    /// `knn` if it takes part, and otherwise the first method.
    pub fn baseline(&self) -> &str {
        let usual = self.methods.iter().find(|method| *method == "knn").unwrap_or(&self.methods[0]);
        self.baseline.as_ref().unwrap_or(usual)
    }

    pub fn methods_and_cells(&self) -> impl Iterator<Item = (&String, Cell)> {
        self.methods
            .iter()
            .flat_map(|method| self.cells().into_iter().map(move |cell| (method, cell)))
    }

    /// One empty cell if there is no grid.
    fn cells(&self) -> Vec<Cell> {
        flatten(self.grid.clone()).into_iter().fold(vec![Cell::new()], |cells, (key, values)| {
            let values = values.as_array().cloned().unwrap_or_default();
            let extend = |cell: &Cell| {
                values
                    .iter()
                    .map(|value| [&cell[..], &[(key.clone(), value.clone())]].concat())
                    .collect::<Vec<_>>()
            };
            cells.iter().flat_map(extend).collect()
        })
    }

    /// The method's settings, then the plan's own, then the cell's.
    pub fn layers(&self, method: &str, cell: &Cell) -> Result<Layers> {
        let layers = Layers::default();
        let layers = if method.ends_with(".toml") {
            layers.file(&self.folder.join(method))?
        } else {
            layers.preset(method)?
        };
        // A benchmark has its baselines as methods.
        layers
            .set("baseline", false)?
            .table(self.set.clone())?
            .table(cell.iter().cloned().collect())
    }

    /// Paths are relative to the plan.
    pub fn load_datasets(&self, on_note: &dyn Fn(&str)) -> Result<Vec<Dataset>> {
        let load = |name: &String| {
            let beside = self.folder.join(name);
            Dataset::load(
                if beside.exists() { &beside } else { Path::new(name) },
                None,
                &Conventions::default(),
                on_note,
            )
        };
        self.datasets.iter().map(load).collect()
    }

    fn check(&self) -> Result<()> {
        ensure!(
            !matches!(self.seeds, Seeds::Count(count) if count > MAX_SEEDS),
            "`seeds` is a count, of at most {MAX_SEEDS}; give particular seeds as a list"
        );
        let texts = |values: &[f64]| values.iter().map(f64::to_string).collect();
        let lists = [
            ("datasets", self.datasets.clone(), true),
            ("methods", self.methods.clone(), true),
            ("seeds", self.seeds().iter().map(u32::to_string).collect(), true),
            ("label_fractions", texts(&self.label_fractions), false),
            ("removed_access_points", texts(&self.removed_access_points), false),
        ];
        for (key, items, is_needed) in lists {
            ensure!(!is_needed || !items.is_empty(), "`{key}` is empty");
            ensure!(
                items.iter().collect::<HashSet<_>>().len() == items.len(),
                "`{key}` lists something twice"
            );
        }
        ensure!(
            self.methods.iter().any(|method| method == self.baseline()),
            "the baseline `{}` is not among the methods",
            self.baseline()
        );
        ensure!((1..=256).contains(&self.threads), "`threads` must be from 1 to 256");
        ensure!(
            self.slurm.gpus <= 1,
            "slurm.gpus counts one trial's GPUs, and a trial uses 0 or 1"
        );

        let mut cells = 1_usize;
        for (key, values) in flatten(self.grid.clone()) {
            let count = values.as_array().map_or(0, Vec::len);
            ensure!(count > 0, "the grid's {key} must be a list of values");
            ensure!(
                key != "seed" && !key.starts_with("data."),
                "a grid over {key} would compare settings on different validation scans"
            );
            cells = cells.saturating_mul(count);
        }
        ensure!(cells <= MAX_GRID_CELLS, "the grid has more than {MAX_GRID_CELLS} cells");
        for (method, cell) in self.methods_and_cells() {
            let settings = self
                .layers(method, &cell)
                .and_then(Layers::resolve)
                .and_then(|settings| method::named_in(&settings).map(|_| settings))
                .with_context(|| format!("method {method}"))?;
            ensure!(
                cell.is_empty() || settings.data.validation_fraction > 0.0,
                "a grid is ranked on validation, and {method} has none"
            );
        }
        Ok(())
    }
}
