//! Writing everything that derives from a benchmark's trials.

use std::fs;

use anyhow::Result;

use super::{
    Plan, latex,
    names::FileNames,
    outcomes::Outcome,
    plots, published,
    rows::{self, ROWS, Ranking},
    tables::{self, Line},
    trial::Trial,
};
use crate::{
    report::{
        PlotOptions,
        page::{Block, Page},
        text_table::TextTable,
    },
    run::{self, RunFolder, as_text, to_csv},
};

pub const PLOTS: &str = "plots";
const WINNERS: &str = "winners";
const CARE: &str = "Read these figures with care";

/// Returns the main table.
pub fn write(
    plan: &Plan,
    trials: &[Trial],
    failures: &[String],
    cautions: &[String],
    out: &RunFolder,
) -> Result<TextTable> {
    let (rows, rankings) = rows::gather(trials)?;
    out.write_json(ROWS, &rows)?;
    let outcomes: Vec<Outcome> =
        rows.into_iter().map(|row| Outcome::load(row, out)).collect::<Result<_>>()?;
    let lines = Line::all_of(&outcomes, plan.baseline());
    let table = tables::readable(&lines);
    let comparison = tables::comparison(&lines);
    let published = published::table(&plan.datasets)?;
    let grid = tables::grid(&rankings);
    save_csv(out, "summary.csv", &tables::summary(&lines))?;
    save_csv(out, "comparison.csv", &comparison)?;
    save_csv(out, "published.csv", &published)?;
    save_csv(out, "parts.csv", &tables::by_part(&outcomes))?;
    save_csv(out, "grid.csv", &grid)?;
    save_winners(&rankings, out)?;
    out.write("summary.tex", latex::table(&lines))?;

    let about = "Means and standard deviations over seeds, on the test scans. The interval is of the first figure, \
                 over test positions. fit_s is seconds for one trial.";
    let paired = "Each method's figure minus its baseline's, with a 95% interval from a paired bootstrap over test positions.";
    let sections = [
        ("Accuracy", about, &table),
        ("Against the baseline", paired, &comparison),
        ("Published", published::CAVEAT, &published),
    ];
    let mut page = Page { title: "latentloc benchmark".into(), sections: Vec::new() };
    page.add("Failed trials", [Block::List(failures.into())]);
    let mut markdown = Vec::new();
    for (heading, text, table) in sections.into_iter().filter(|section| !section.2.rows.is_empty())
    {
        markdown.push(format!("## {heading}\n\n{text}\n\n{}", table.markdown()));
        page.add(heading, [Block::Paragraph(text.into()), Block::Table(table.clone())]);
    }
    page.add(CARE, [Block::List(cautions.into())]);
    if !cautions.is_empty() {
        let mut table = TextTable::new([CARE], 1);
        table.rows = cautions.iter().map(|caution| vec![caution.clone()]).collect();
        markdown.push(table.markdown());
    }
    out.write("summary.md", markdown.join("\n"))?;

    let options = PlotOptions::default();
    let svgs = options.save(&emptied(out, PLOTS)?, plots::of_accuracy(&outcomes, &options)?)?;
    page.add("Plots", svgs.into_iter().map(Block::Svg));
    page.add("Grid, ranked on validation", [Block::Table(grid)]);
    page.add("Plan", [Block::Preformatted(plan.text.clone())]);
    out.write(run::REPORT, page.html()?)?;
    Ok(table)
}

fn save_winners(rankings: &[Ranking], out: &RunFolder) -> Result<()> {
    let winners = emptied(out, WINNERS)?;
    let mut names = FileNames::default();
    for best in
        rankings.iter().map(|cells| &cells[0]).filter(|best| best.validation_error.is_some())
    {
        let Trial { row, part, identity, .. } = best.trials[0];
        let parts = [row.dataset(), row.method.clone(), row.swept.to_string(), part.clone()];
        let parts: Vec<String> =
            parts.iter().filter(|part| !part.is_empty()).map(|part| names.of(part)).collect();
        winners.write(&format!("{}.toml", parts.join("--")), identity.settings.to_toml())?;
    }
    _ = fs::remove_dir(winners.path());
    Ok(())
}

/// An empty table leaves no file, not even an earlier plan's.
fn save_csv(out: &RunFolder, name: &str, table: &TextTable) -> Result<()> {
    if table.rows.is_empty() {
        _ = fs::remove_file(out.file(name));
        return Ok(());
    }
    let rows = [&table.header].into_iter().chain(&table.rows);
    out.write(name, to_csv(rows.map(|row| row.iter().map(|cell| as_text(cell).into_owned()))))
}

fn emptied(out: &RunFolder, name: &str) -> Result<RunFolder> {
    _ = fs::remove_dir_all(out.file(name));
    fs::create_dir_all(out.file(name))?;
    Ok(RunFolder::at(out.file(name)))
}
