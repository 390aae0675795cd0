//! A benchmark plan. `docs/benchmark.md` describes its keys.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use toml::Table;

use super::cell::Cell;
use crate::{
    experiment::OutsideCommand,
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
    label_fractions: Vec<f64>,
    #[serde(default)]
    removed_access_points: Vec<f64>,
    /// For each trial. Results depend on it, so it is in the plan and not on the command line.
    #[serde(default = "one")]
    pub threads: usize,
    #[serde(default)]
    set: Table,
    #[serde(default)]
    grid: Table,
    #[serde(default)]
    sweep: Table,
    /// Outside methods, by name.
    #[serde(default)]
    commands: BTreeMap<String, Vec<String>>,
    /// The seconds that a command may take.
    #[serde(default = "an_hour")]
    timeout: f64,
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

impl Default for Seeds {
    fn default() -> Self {
        Self::Count(1)
    }
}

fn one() -> usize {
    1
}

fn an_hour() -> f64 {
    3600.0
}

impl Plan {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let text = fs::read_to_string(path)?;
            let plan = Self {
                folder: path::absolute(path)?.with_file_name(""),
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

    pub fn command(&self, method: &str) -> Option<OutsideCommand> {
        let words = self.commands.get(method)?.clone();
        Some(OutsideCommand { words, folder: self.folder.clone(), timeout_s: self.timeout })
    }

    /// The choices of scans under which all methods are compared. One empty cell if there are none.
    pub fn conditions(&self) -> Vec<Cell> {
        let listed = [
            ("data.label_fraction", &self.label_fractions),
            ("data.removed_access_points", &self.removed_access_points),
        ];
        let listed = listed
            .into_iter()
            .filter(|(_, values)| !values.is_empty())
            .map(|(key, values)| (key.into(), values.clone().into()));
        Cell::all_of(listed.chain(
            flatten(self.sweep.clone()).into_iter().filter(|(key, _)| key.starts_with("data.")),
        ))
    }

    /// The swept settings that each give the method a row. A command has no settings.
    pub fn swept(&self, method: &str) -> Vec<Cell> {
        let settings = self.layers(method, &[]).and_then(Layers::resolve).ok();
        let own = settings
            .and_then(|settings| method::named(&settings.method).ok())
            .filter(|_| !self.sweep.contains_key("method"));
        let is_own = |(key, _): &(String, _)| {
            !key.starts_with("data.")
                && !self.commands.contains_key(method)
                && !own.is_some_and(|own| own.ignores(key))
        };
        Cell::all_of(flatten(self.sweep.clone()).into_iter().filter(is_own))
    }

    /// The settings of which the best makes a row.
    pub fn grid(&self, method: &str) -> Vec<Cell> {
        Cell::all_of(
            flatten(self.grid.clone()).into_iter().filter(|_| !self.commands.contains_key(method)),
        )
    }

    /// The method's settings, then the plan's own, then those of the cells.
    pub fn layers(&self, method: &str, cells: &[&Cell]) -> Result<Layers> {
        let mut layers = match method {
            _ if self.commands.contains_key(method) => Layers::default(),
            _ if method.ends_with(".toml") => Layers::default().file(&self.folder.join(method))?,
            _ => Layers::default().preset(method)?,
        };
        // A benchmark has its baselines as methods.
        layers = layers.set("baseline", false)?.table(self.set.clone())?;
        if let Some(protocol) = self.protocol {
            layers = layers.set("data.protocol", toml::Value::try_from(protocol)?)?;
        }
        cells.iter().try_fold(layers, |layers, cell| layers.table(cell.to_table()))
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

        ensure!(
            self.timeout > 0.0,
            "`timeout` is the seconds that a command may take, and must be above 0"
        );
        self.check_lists()?;
        self.methods.iter().try_for_each(|method| {
            self.check_method(method).with_context(|| format!("method {method}"))
        })
    }

    fn check_lists(&self) -> Result<()> {
        let mut cells = 1_usize;
        let mut keys = HashSet::new();
        keys.extend((!self.label_fractions.is_empty()).then(|| "data.label_fraction".to_owned()));
        keys.extend(
            (!self.removed_access_points.is_empty())
                .then(|| "data.removed_access_points".to_owned()),
        );
        for (section, table) in [("grid", &self.grid), ("sweep", &self.sweep)] {
            for (key, values) in flatten(table.clone()) {
                let values = values.as_array().map_or(&[][..], Vec::as_slice);
                ensure!(!values.is_empty(), "the {section}'s {key} must be a list of values");
                ensure!(
                    section == "sweep" || (key != "seed" && !key.starts_with("data.")),
                    "a grid over {key} would compare settings on different validation scans"
                );
                ensure!(key != "seed", "give the seeds as `seeds`, not in the sweep");
                cells = cells.saturating_mul(values.len());
                ensure!(
                    cells <= MAX_GRID_CELLS,
                    "the grid and sweep have more than {MAX_GRID_CELLS} cells"
                );
                let texts: HashSet<String> = values.iter().map(super::cell::value_text).collect();
                ensure!(texts.len() == values.len(), "the {section}'s {key} lists something twice");
                ensure!(keys.insert(key.clone()), "{key} is given values in two places");
            }
        }
        Ok(())
    }

    fn check_method(&self, method: &str) -> Result<()> {
        let command = self.command(method);
        if let Some(command) = &command {
            command.check()?;
            ensure!(
                Layers::default().preset(method).is_err(),
                "a preset has that name too; rename the command"
            );
        }
        for swept in self.swept(method) {
            for cell in self.grid(method) {
                let settings = self.layers(method, &[&swept, &cell])?.resolve()?;
                method::named_in(&settings)?;
                ensure!(
                    cell.is_empty() || settings.data.validation_fraction > 0.0,
                    "a grid is ranked on validation, and it has none"
                );
                ensure!(
                    command.is_none() || settings.data.protocol != Protocol::Update,
                    "a command keeps no model, so the update protocol cannot update it"
                );
            }
        }
        Ok(())
    }
}
