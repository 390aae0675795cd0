//! `inspect` and `simulate`.

use std::fs::{self, File};

use anyhow::{Context, Result, ensure};

use super::{
    args::{InspectArgs, SimulateArgs},
    display::{inert, note, print},
};
use crate::survey::{Dataset, Inspection, simulate};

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

pub fn simulate(args: &SimulateArgs) -> Result<()> {
    let [train_file, test_file, description] =
        ["train.csv", "test.csv", "dataset.toml"].map(|name| args.dir.join(name));
    for file in [&train_file, &test_file, &description] {
        ensure!(!file.exists(), "{} already exists; choose another folder", file.display());
    }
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
