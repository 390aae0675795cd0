//! The manual against the code.

use std::{fs, path::Path};

use latentloc::settings::{Layers, PRESETS, RANGES, flatten};

use crate::support::*;

fn source(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// The contents of the fenced blocks in this language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = source(page);
    text.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| Some(block.strip_prefix(&format!("{language}\n"))?.to_owned()))
        .collect()
}

#[test]
fn the_settings_page_has_every_key_default_range_and_preset() {
    let page = source("docs/settings.md");
    let defaults = flatten(Layers::default().resolve().unwrap().to_toml().parse().unwrap());
    for (key, value) in &defaults {
        let range = RANGES.iter().find(|range| range.key == key).map(ToString::to_string);
        let row = format!("| `{key}` | `{value}` | {} |", range.unwrap_or_default());
        assert!(page.contains(&row), "{row}");
    }
    assert_eq!(page.split("| Key |").nth(1).unwrap().matches("\n| `").count(), defaults.len());
    assert!(RANGES.iter().all(|range| defaults.iter().any(|(key, _)| key == range.key)));
    assert!(PRESETS.iter().all(|(name, _)| page.contains(&format!("`{name}`"))));
}

#[test]
fn the_readmes_commands_run() {
    let lab = Lab::new();
    lab.write("shelf/uji/train.csv", office(0.0, 2));
    let lines: Vec<String> = blocks("README.md", "sh")
        .iter()
        .flat_map(|block| block.lines())
        .map(String::from)
        .collect();
    let mut commands = 0;
    for line in &lines {
        let line = line.split('#').next().unwrap().trim();
        let Some(arguments) = line.strip_prefix("scripts/run").or(line.strip_prefix("latentloc"))
        else {
            continue;
        };
        let arguments = if arguments.is_empty() { "train demo" } else { arguments.trim() };
        let shortened = if arguments.starts_with("train") { "--steps 20 --threads 1" } else { "" };
        Finished::from(
            lab.command(&format!("{arguments} {shortened}"))
                .env("LATENTLOC_DATA", "shelf")
                .output()
                .unwrap(),
        )
        .succeeded();
        commands += 1;
    }
    assert!(commands >= 6);
}

#[test]
fn every_help_has_an_example_and_version_names_libtorch() {
    let lab = Lab::new();
    let help = lab.ok("--help");
    let listed =
        help.split("Commands:\n").nth(1).unwrap().lines().take_while(|line| !line.is_empty());
    let commands: Vec<&str> = listed
        .filter(|line| !line.starts_with("   "))
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.len() >= 12);
    for command in commands.into_iter().filter(|command| *command != "help") {
        assert!(
            lab.ok(&format!("{command} --help"))
                .split("Example")
                .nth(1)
                .unwrap()
                .contains(&format!("latentloc {command}"))
        );
    }
    assert!(lab.ok("--version").contains("libtorch 2.11.0\nCUDA: not usable: "));
    assert!(lab.ok("completions bash").contains("--not-heard"));
}

#[test]
fn modules_import_only_from_their_left_and_below() {
    let diagram = blocks("docs/architecture.md", "text").remove(0);
    let order: Vec<&str> = diagram.lines().rev().flat_map(|row| row.split(" -> ")).collect();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
        let module = file
            .strip_prefix(&root)
            .unwrap()
            .iter()
            .next()
            .map(|name| name.to_str().unwrap().trim_end_matches(".rs"));
        let rank = order.iter().position(|name| Some(*name) == module);
        let (Some(rank), true) =
            (rank, file.extension().is_some_and(|extension| extension == "rs"))
        else {
            continue;
        };
        let text = fs::read_to_string(&file).unwrap();
        for import in text.split("use crate::").skip(1).map(|rest| rest.split(';').next().unwrap())
        {
            // rustfmt puts each module of a long import first on its line, four spaces in.
            let starts = import.trim_start_matches('{').split("\n    ").flat_map(|line| {
                if import.contains("::") { vec![line] } else { line.split(", ").collect() }
            });
            for start in starts.map(|line| line.split([':', ',', '}']).next().unwrap()) {
                assert!(!order[rank + 1..].contains(&start), "{} imports {start}", file.display());
            }
        }
    }
}
