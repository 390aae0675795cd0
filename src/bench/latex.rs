//! `summary.tex`: the main figures as a table for a paper. It needs the booktabs package.

use indexmap::IndexSet;

use super::{
    cell::value_text,
    outcomes::common_unit,
    rows::grouped,
    tables::{Line, shown_metrics, with_deviation},
};
use crate::{
    metrics::{Metric, with_unit},
    report::text_table::figure,
};

/// A page has no room for these too. `summary.csv` has them.
const LEFT_OUT: [Metric; 2] = [Metric::Mean3d, Metric::Coverage90];

pub fn table(lines: &[Line]) -> String {
    let mut metrics = shown_metrics(lines);
    metrics.retain(|metric| !LEFT_OUT.contains(metric));
    let unit = common_unit(lines.iter().map(|line| line.outcome));
    let has_several_units =
        lines.iter().any(|line| !line.outcome.seeds.is_empty() && line.outcome.unit != unit);
    let swept: IndexSet<&String> =
        lines.iter().flat_map(|line| &line.outcome.row.label.swept.0).map(|(key, _)| key).collect();

    // Each heading has two lines.
    let mut headings =
        vec![["Data set".to_owned(), String::new()], ["Method".to_owned(), String::new()]];
    for key in &swept {
        let (section, name) = key.split_at(key.find('.').map_or(key.len(), |dot| dot + 1));
        headings.push([section, name].map(escaped));
    }
    for metric in &metrics {
        let heading = metric.heading(if has_several_units { "units at left" } else { unit });
        let (name, unit) = heading.split_at(heading.find(" (").unwrap_or(heading.len()));
        headings.push([name, unit.trim()].map(escaped));
    }
    let [names, units] =
        [0, 1].map(|line| Vec::from_iter(headings.iter().map(|heading| heading[line].clone())));

    let columns = "r".repeat(swept.len() + metrics.len());
    let mut text =
        format!("\\begin{{tabular}}{{ll{columns}}}\n\\toprule\n{}{}", row(&names), row(&units));
    for lines in grouped(lines.iter(), |line| line.outcome.dataset()) {
        text += "\\midrule\n";
        let mut dataset = lines[0].outcome.dataset();
        if has_several_units {
            dataset = with_unit(&dataset, common_unit(lines.iter().map(|line| line.outcome)));
        }
        for line in &lines {
            let outcome = line.outcome;
            let failures = if outcome.row.failed > 0 {
                format!(" ({} failed)", outcome.row.failed)
            } else {
                String::new()
            };
            let method = outcome.short_method() + &failures;
            let mut cells = vec![escaped(&std::mem::take(&mut dataset)), escaped(&method)];
            cells.extend(swept.iter().map(|key| {
                escaped(&outcome.row.label.swept.get(key).map(value_text).unwrap_or_default())
            }));
            cells.extend(metrics.iter().map(|&metric| cell(line, metric, &lines)));
            text += &row(&cells);
        }
    }
    text += "\\bottomrule\n";
    let mut notes = vec!["Best in bold.".to_owned()];
    if lines.iter().any(|line| line.outcome.seeds.len() > 1) {
        notes.push("$\\pm$: s.d.\\ over seeds.".into());
    }
    if lines.iter().any(is_significant) {
        let baselines: IndexSet<String> =
            lines.iter().filter_map(|line| Some(line.difference?.0.short_method())).collect();
        let is_one_row = baselines.len() == 1 && swept.is_empty();
        let baseline = if is_one_row { escaped(&baselines[0]) } else { "its baseline".into() };
        notes.push(format!("$^\\dagger$Differs from {baseline} ($p<0.05$)."));
    }
    text + &format!(
        "\\multicolumn{{{}}}{{l}}{{\\footnotesize {}}} \\\\\n\\end{{tabular}}\n",
        names.len(),
        notes.join(" ")
    )
}

fn row(cells: &[String]) -> String {
    format!("{} \\\\\n", cells.join(" & "))
}

/// `rivals` are all the lines on the same scans.
fn cell(line: &Line, metric: Metric, rivals: &[&Line]) -> String {
    let mean_of = |line: &Line| line.outcome.figures.get(&metric).map(|&(mean, _)| mean);
    let pick = if matches!(metric, Metric::BuildingFloorPct | Metric::RoomPct) {
        f64::max
    } else {
        f64::min
    };
    let best = rivals.iter().filter_map(|rival| mean_of(rival)).reduce(pick);
    let mut text = escaped(&with_deviation(&line.outcome.figures, metric));
    // Figures that are printed alike are equally the best.
    if !text.is_empty() && rivals.len() > 1 && figure(mean_of(line)) == figure(best) {
        text = format!("\\textbf{{{text}}}");
    }
    if line.outcome.headline() == Some(metric) && is_significant(line) {
        text += "\\rlap{$^\\dagger$}";
    }
    text
}

fn is_significant(line: &Line) -> bool {
    line.difference.is_some_and(|(_, difference)| difference.excludes_zero())
}

fn escaped(text: &str) -> String {
    let escape = |character: char| match character {
        '&' | '%' | '$' | '#' | '_' | '{' | '}' => format!("\\{character}"),
        '"' => "\\texttt{\"}".into(),
        '[' | ']' | '*' => format!("{{{character}}}"),
        '\\' => "\\textbackslash{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '<' | '>' | '|' => format!("${character}$"),
        '±' => "$\\pm$".into(),
        _ if character.is_control() => " ".into(),
        // pdfLaTeX stops at a letter that its default fonts lack.
        _ if character.is_ascii()
            || (('À'..='ÿ').contains(&character) && !"ÐÞðþ".contains(character)) =>
        {
            character.to_string()
        }
        _ => format!("(U+{:04X})", u32::from(character)),
    };
    text.chars().map(escape).collect::<String>().replace("--", "-{}-")
}
