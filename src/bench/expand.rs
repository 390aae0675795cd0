//! From a plan to its trials.

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;

use super::{
    cell::Cell,
    names::FileNames,
    plan::Plan,
    rows::RowLabel,
    trial::{INPUTS, TRIALS, Trial},
};
use crate::{
    experiment::{OutsideCommand, Parts, data_hashes},
    run::{DataHashes, Identity, RunFolder},
    settings::{Data, Protocol, Settings, UsageError},
    survey::{Dataset, natural_order},
};

const MAX_TRIALS: usize = 100_000;

struct Expansion<'a> {
    plan: &'a Plan,
    out: &'a RunFolder,
    names: FileNames,
    trials: Vec<Trial>,
}

/// One of the plan's data sets.
struct Source<'a> {
    name: &'a str,
    dataset: &'a Dataset,
    hashes: DataHashes,
}

/// Every trial of the plan, having checked that each can learn from its data.
pub fn expand(plan: &Plan, datasets: &[Dataset], out: &RunFolder) -> Result<Vec<Trial>> {
    let mut expansion = Expansion { plan, out, names: FileNames::default(), trials: Vec::new() };
    for (name, dataset) in plan.datasets.iter().zip(datasets) {
        let source = Source { name, dataset, hashes: data_hashes(dataset) };
        for condition in plan.conditions() {
            expansion.add_methods(&source, &condition)?;
        }
    }
    Ok(expansion.trials)
}

impl Expansion<'_> {
    fn add_methods(&mut self, source: &Source, condition: &Cell) -> Result<()> {
        let plan = self.plan;
        let split_of = |method| {
            anyhow::Ok(Data {
                validation_fraction: 0.0,
                ..plan.layers(method, &[condition])?.resolve()?.data
            })
        };
        let split = split_of(&plan.methods[0])?;
        let suffix = if source.dataset.description.simulated { " (simulated)" } else { "" };
        let data = format!("{}{suffix}", source.name);
        let parts = parts(&split, source.dataset).with_context(|| data.clone())?;
        for method in &plan.methods {
            ensure!(
                split_of(method)? == split,
                UsageError(format!(
                    "{method} has other [data] settings than {}; put those under the plan's [set]",
                    plan.methods[0]
                ))
            );
            for swept in plan.swept(method) {
                let row = RowLabel {
                    data: data.clone(),
                    condition: condition.clone(),
                    method: method.clone(),
                    swept,
                };
                for cell in plan.grid(method) {
                    for (part, selection) in &parts {
                        self.add_seeds(source, &row, &cell, part, selection)
                            .with_context(|| format!("{method} on {data} {part}"))?;
                    }
                }
            }
        }
        Ok(())
    }

    fn add_seeds(
        &mut self,
        source: &Source,
        row: &RowLabel,
        cell: &Cell,
        part: &str,
        selection: &Cell,
    ) -> Result<()> {
        let plan = self.plan;
        let layers = plan.layers(&row.method, &[&row.condition, &row.swept, cell, selection])?;
        let command = plan.command(&row.method);
        let data = DataHashes {
            command: command.as_ref().map(OutsideCommand::sha256).transpose()?,
            ..source.hashes.clone()
        };
        let steps = [
            source.name,
            &row.condition.to_string(),
            &row.method,
            &row.swept.to_string(),
            &cell.to_string(),
            part,
        ]
        .map(String::from);
        let folders: Vec<String> =
            steps.iter().filter(|step| !step.is_empty()).map(|step| self.names.of(step)).collect();
        for (index, seed) in plan.seeds().into_iter().enumerate() {
            let settings = layers.clone().set("seed", seed)?.resolve()?;
            if index == 0 {
                check_scorable(source.dataset, &settings)?;
            }
            let name = format!("{}/seed-{seed}", folders.join("/"));
            self.trials.push(Trial {
                row: row.clone(),
                part: part.into(),
                cell: cell.to_string(),
                identity: Identity { settings, data: data.clone() },
                command: command.clone(),
                folder: RunFolder::at(self.out.file(TRIALS).join(&name)),
                description: toml::to_string(&source.dataset.description)?,
                inputs: self.out.file(INPUTS).join(&name),
                threads: plan.threads,
                name,
            });
            ensure!(
                self.trials.len() <= MAX_TRIALS,
                UsageError(format!("the plan has more than {MAX_TRIALS} trials"))
            );
        }
        Ok(())
    }
}

fn check_scorable(dataset: &Dataset, settings: &Settings) -> Result<()> {
    let parts = Parts::of(dataset, settings)?;
    let is_labelled =
        parts.test.is_some_and(|test| test.label_kinds().overlaps(parts.train.label_kinds()));
    ensure!(is_labelled, "a benchmark needs training and test scans with the same kind of label");
    Ok(())
}

/// The name of each fold or device that is tested on, and the setting that picks it.
fn parts(split: &Data, dataset: &Dataset) -> Result<Vec<(String, Cell)>> {
    let part =
        |name: String, key: &str, value: toml::Value| (name, Cell(vec![(key.into(), value)]));
    Ok(match split.protocol {
        Protocol::Folds => (1..=split.folds as i64)
            .map(|fold| part(format!("fold-{fold}"), "data.fold", fold.into()))
            .collect(),
        Protocol::Device if split.device.is_empty() => {
            let mut devices: IndexSet<&str> =
                dataset.train.labels.iter().filter_map(|label| label.device.as_deref()).collect();
            ensure!(
                devices.len() > 1,
                "leaving one device out needs a device column with two devices or more"
            );
            devices.sort_by(|a, b| natural_order(a, b));
            devices
                .into_iter()
                .map(|name| part(format!("device-{name}"), "data.device", name.into()))
                .collect()
        }
        _ => vec![Default::default()],
    })
}
