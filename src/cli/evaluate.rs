//! `evaluate`.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::{
    apply::load,
    args::EvaluateArgs,
    display::{cautions, note, print},
    stream::{Model, report_reading},
};
use crate::{
    experiment::{answer_cautions, score_answers},
    metrics::{self, Miss},
    report::text_table::{TextTable, figure},
    survey::{self, Dataset, comparison, in_words, read_answers},
};

pub fn evaluate(args: &EvaluateArgs) -> Result<()> {
    if args.model.run.is_file() { evaluate_answers(args) } else { evaluate_run(args) }
}

fn evaluate_run(args: &EvaluateArgs) -> Result<()> {
    let Model { locator, facts, .. } = load(&args.model)?;
    locator.check_can_locate()?;
    let vocabulary = &locator.features().vocabulary;
    let shown = args.data.display();
    let (survey, title) = survey::load_for_scoring(
        &args.data,
        &args.reading.conventions(),
        &facts.hints(vocabulary),
        facts.units,
        &note,
    )?;
    let mut matcher = vocabulary.matcher();
    matcher.meet(&survey);
    report_reading(&args.data, &survey, &matcher)?;

    let (answers, misses) = locator.score(&survey)?;
    let misses: Vec<_> = misses.into_iter().flatten().collect();
    ensure!(
        !metrics::summarise(&misses).is_empty(),
        "{shown} has no labels that this model predicts; name their columns, as in --column NAME=x"
    );
    let surveyed: Vec<_> = locator.features().atlas.spots.iter().collect();
    let pairs = comparison::pairs(&survey, answers.iter().map(|answer| answer.spot.xy));
    comparison::check_labels(&surveyed, &survey, &pairs).with_context(|| shown.to_string())?;
    let mut oddities = in_words(comparison::label_cautions(&surveyed, &survey));
    oddities.extend(survey.misplaced_note());
    oddities.extend(answer_cautions(vocabulary, &survey, &answers));
    oddities.extend(facts.units.describe().filter(|_| facts.units.metre.is_some()));
    if survey.sha256() == facts.sha256 {
        oddities.push("the model was trained from these scans, so the figures flatter it".into());
    }
    let rebuilt = locator.reconstruction_figures(&survey).map(|figures| figures.named());
    show(args, &title, &misses, rebuilt.unwrap_or_default(), &oddities)
}

fn evaluate_answers(args: &EvaluateArgs) -> Result<()> {
    let file = || args.model.run.display().to_string();
    let given = read_answers(&args.model.run).with_context(file)?;
    let dataset = Dataset::load(&args.data, None, &args.reading.conventions(), &note)?;
    let all = &dataset.train;
    let test = dataset.test.as_ref().unwrap_or(all);
    ensure!(
        all.label_kinds().overlaps(test.label_kinds()),
        "{} has no labels to score by; name their columns, as in --column NAME=x",
        args.data.display()
    );
    // With no test split, the answers may be for any scans that were held out.
    let scored = score_answers(&given, all, test, dataset.units, dataset.test.is_none())
        .with_context(file)?;
    let mut oddities =
        in_words(comparison::label_cautions(&Vec::from_iter(&scored.atlas.spots), test));
    oddities.extend(scored.cautions);
    oddities.extend(dataset.units.describe().filter(|_| dataset.units.metre.is_some()));
    show(
        args,
        &dataset.title(),
        &Vec::from_iter(scored.misses.into_iter().flatten()),
        Vec::new(),
        &oddities,
    )
}

fn show(
    args: &EvaluateArgs,
    title: &str,
    misses: &[Miss],
    more_figures: Vec<(String, f64)>,
    oddities: &[String],
) -> Result<()> {
    note(&format!("Scored {} scans of {title}.", misses.len()));
    let figures =
        metrics::summarise(misses).into_iter().map(|(name, value)| (name.to_string(), value));
    let figures: IndexMap<String, f64> = figures.chain(more_figures).collect();
    if args.json {
        cautions(oddities).lines().for_each(note);
        return print(serde_json::to_string_pretty(&figures)? + "\n");
    }
    let mut table = TextTable::new([title, &format!("{} scans", misses.len())], 1);
    table.rows = figures.into_iter().map(|(name, value)| vec![name, figure(Some(value))]).collect();
    print(table.plain() + &cautions(oddities))
}
