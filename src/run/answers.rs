//! Matching a file of anyone's answers with the scans that they are for.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};

use crate::{
    estimate::{Answer, Status},
    survey::{GivenAnswer, LabelKinds, Spot, Survey},
};

/// What `scan` is in a plain table: the file's own id, or else the scan's number in its file. Where
/// those repeat, the file's name comes before each, and then a count after any that still does.
pub fn unique_ids(survey: &Survey) -> Vec<String> {
    let own = |row: usize| {
        let label = &survey.labels[row];
        label.id.as_deref().map_or_else(|| label.origin.number.to_string(), String::from)
    };
    let ids: Vec<String> = (0..survey.len()).map(own).collect();
    if ids.iter().collect::<HashSet<_>>().len() == ids.len() {
        return ids;
    }
    let with_file = |(id, label)| {
        survey.file_of(label).map_or_else(|| String::clone(id), |file| format!("{file}:{id}"))
    };
    counted(ids.iter().zip(&survey.labels).map(with_file))
}

/// The second `a` becomes `a#2`.
fn counted(ids: impl Iterator<Item = String>) -> Vec<String> {
    let mut counts = HashMap::<String, usize>::new();
    let count = |id: String| {
        let count = counts.entry(id.clone()).or_default();
        *count += 1;
        if *count == 1 { id } else { format!("{id}#{count}") }
    };
    ids.map(count).collect()
}

/// Each scan's answer, if it has one. An answer has all of `kinds`, or is blank, which counts as no signal.
pub fn match_answers(
    given: &[GivenAnswer],
    test: &Survey,
    kinds: LabelKinds,
) -> Result<Vec<Option<Answer>>> {
    let ids = unique_ids(test);
    let row_of: HashMap<&str, usize> = ids.iter().map(String::as_str).zip(0..).collect();
    let id_of = |answer: &GivenAnswer| {
        // pandas writes 12 as 12.0 once it has been among floats.
        let spellings = [
            &*answer.scan,
            answer
                .scan
                .strip_suffix(".0")
                .or(answer.scan.strip_suffix(",0"))
                .unwrap_or(&answer.scan),
        ];
        let with_file =
            spellings.map(|scan| format!("{}:{scan}", answer.file.as_deref().unwrap_or_default()));
        let mut all = spellings.map(String::from).into_iter().chain(with_file);
        all.find(|id| row_of.contains_key(&**id)).unwrap_or_else(|| answer.scan.clone())
    };

    let mut answers: Vec<Option<Answer>> = vec![None; test.len()];
    for (answer, id) in given.iter().zip(counted(given.iter().map(id_of))) {
        let GivenAnswer { line, scan, spot, radius_90, .. } = answer;
        let Some(slot) =
            row_of.get(&*id).map(|&row| &mut answers[row]).filter(|slot| slot.is_none())
        else {
            match row_of.contains_key(&*id_of(answer)) {
                true => bail!("line {line}: scan `{scan}` is answered twice"),
                false => bail!("line {line}: there is no test scan `{scan}`"),
            }
        };
        let is_blank = *spot == Spot::default();
        ensure!(
            is_blank || kinds.is_complete(spot),
            "line {line}: an answer needs {kinds}, and this has {}",
            LabelKinds::of([spot])
        );
        *slot = Some(match is_blank {
            true => Answer::no_signal(),
            false => Answer { spot: spot.clone(), radius_90: *radius_90, status: Status::Ok },
        });
    }

    ensure!(
        answers.iter().flatten().any(|answer| answer.status == Status::Ok),
        "no answer has {kinds}"
    );
    Ok(answers)
}
