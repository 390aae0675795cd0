//! The manual against the code.

use std::{fs, path::Path};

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

/// The top-level modules that a file names, in `crate::a::b` and in `crate::{a, b::{c, d}}`.
fn modules_named_in(code: &str) -> Vec<String> {
    let first_word = |text: &str| {
        text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || c == '_').collect()
    };
    let mut modules = Vec::new();
    for path in code.split("crate::").skip(1) {
        if !path.starts_with('{') {
            modules.push(first_word(path));
            continue;
        }
        let mut depth = 0;
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (depth, character) {
                (0, _) => break,
                (1, '{' | ',') => modules.push(first_word(&path[at + 1..])),
                _ => {}
            }
        }
    }
    modules.retain(|module: &String| !module.is_empty());
    modules
}

#[test]
fn modules_import_only_from_their_left_and_below() {
    let example = "use crate::{backend, cli::main, run::{A, bench},}; crate::export::to_onnx();";
    assert_eq!(modules_named_in(example), ["backend", "cli", "run", "export"]);

    let diagram = blocks("docs/architecture.md", "text").remove(0);
    let order: Vec<&str> = diagram.lines().rev().flat_map(|row| row.split(" -> ")).collect();
    let rank = |module: &str| {
        order
            .iter()
            .position(|name| *name == module)
            .unwrap_or_else(|| panic!("{module} is not in the diagram"))
    };
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path()) {
        let top =
            file.strip_prefix(&root).unwrap().iter().next().unwrap_or_default().to_str().unwrap();
        if file.extension().is_none_or(|extension| extension != "rs")
            || ["lib.rs", "main.rs"].contains(&top)
        {
            continue;
        }
        let own_rank = rank(top.trim_end_matches(".rs"));
        for module in modules_named_in(&fs::read_to_string(&file).unwrap()) {
            assert!(rank(&module) <= own_rank, "{} imports {module}", file.display());
        }
    }
}

#[test]
fn the_worked_examples_quote_their_files() {
    let page = source("docs/architecture.md");
    // rustfmt wraps lines, and adds a comma where it does.
    let compact = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ',', "");
    let mut examples = 0;
    for section in page.split("\n## Adding ").skip(1) {
        let linked =
            section.split("(../").skip(1).map(|link| source(link.split(')').next().unwrap()));
        let code = compact(&linked.collect::<String>());
        for block in section.split("```rust\n").skip(1) {
            for line in
                block.split("```").next().unwrap().lines().filter(|line| line.trim() != "// ...")
            {
                assert!(code.contains(&compact(line)), "{line}");
            }
            examples += 1;
        }
    }
    assert_eq!(examples, 3);
}
