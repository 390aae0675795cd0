//! `inspect`, `convert` and `simulate`.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    args::{ConvertArgs, InspectArgs, SimulateArgs},
    display::{inert, note, print},
};
use crate::{
    experiment::{Parts, write_split},
    run::{write_atomically, write_plain_table},
    settings::Layers,
    survey::{
        Conventions, Coordinates, Dataset, Description, Inspection, NotHeard, Survey, simulate,
    },
};

const SIMULATED: &str = "simulated = true\ntrain = \"train.csv\"\ntest = \"test.csv\"\n";

pub fn inspect(args: &InspectArgs) -> Result<()> {
    let dataset =
        Dataset::load(&args.data, args.test.as_deref(), &args.reading.conventions(), &note)?;
    let inspection = Inspection::of(&dataset);
    if args.json {
        return print(serde_json::to_string_pretty(&inspection)? + "\n");
    }
    let mut lines = inspection.understanding();
    lines.push(if inspection.oddities.is_empty() { "Nothing odd." } else { "Odd" }.into());
    lines.extend(inspection.oddities.iter().map(|oddity| format!("       {oddity}")));
    print(inert(&lines.join("\n")) + "\n")
}

pub fn convert(args: &ConvertArgs) -> Result<()> {
    let [train_file, test_file, description_file] = unused_files(&args.dir)?;
    let settings = args
        .set
        .iter()
        .try_fold(Layers::default(), |layers, text| layers.assignment(text))?
        .resolve()?;
    let dataset =
        Dataset::load(&args.data, args.test.as_deref(), &args.reading.conventions(), &note)?;
    let inspection = Inspection::of(&dataset);
    inspection.understanding().iter().for_each(|line| note(line));
    inspection.losses().iter().for_each(|line| note(&format!("Note   {line}")));
    let parts = args.split.then(|| Parts::of(&dataset, &settings)).transpose()?;

    fs::create_dir_all(&args.dir)
        .with_context(|| format!("cannot create {}", args.dir.display()))?;
    if let Some(parts) = &parts {
        parts.notes.iter().for_each(|line| note(line));
        write_split(parts, &train_file, &test_file)?;
    } else {
        let mut both = dataset.train.clone();
        dataset.test.iter().for_each(|test| both.append(test));
        // Both tables get the same columns.
        let train = Survey { access_points: both.access_points.clone(), ..dataset.train.clone() };
        write_plain_table(&train_file, &train, None)?;
        if let Some(test) = &dataset.test {
            let scans = both.scans.select(&Vec::from_iter(train.len()..both.len()));
            let test = Survey { access_points: both.access_points, scans, ..test.clone() };
            write_plain_table(&test_file, &test, None)?;
        }
    }
    // What the columns' names no longer say.
    let coordinates =
        if dataset.units.degrees { Some(Coordinates::Degrees) } else { dataset.units.length };
    let description = Description {
        train: vec!["train.csv".into()],
        test: Vec::from_iter(test_file.exists().then(|| "test.csv".into())),
        read: Conventions {
            not_heard: Some(NotHeard::None),
            coordinates,
            trust_positions: true,
            ..Conventions::default()
        },
        ..dataset.description
    };
    write_atomically(&description_file, toml::to_string(&description)?.as_bytes())?;
    note(&format!("Wrote {}", args.dir.display()));
    Ok(())
}

/// The training table, the test table and the dataset TOML of a folder that has none of them.
fn unused_files(folder: &Path) -> Result<[PathBuf; 3]> {
    let files = ["train.csv", "test.csv", "dataset.toml"].map(|name| folder.join(name));
    for file in &files {
        ensure!(!file.exists(), "{} already exists; choose another folder", file.display());
    }
    Ok(files)
}

pub fn simulate(args: &SimulateArgs) -> Result<()> {
    let [train_file, test_file, description] = unused_files(&args.dir)?;
    let (train, test) = simulate::campus(args.scale.into());
    let write = || -> Result<()> {
        fs::create_dir_all(&args.dir)?;
        simulate::write_csv(&train, File::create(&train_file)?)?;
        simulate::write_csv(&test, File::create(&test_file)?)?;
        Ok(fs::write(&description, SIMULATED)?)
    };
    write().with_context(|| format!("cannot write in {}", args.dir.display()))?;
    note(&format!(
        "Wrote {} training and {} test scans, simulated, to {}",
        train.len(),
        test.len(),
        args.dir.display()
    ));
    Ok(())
}
