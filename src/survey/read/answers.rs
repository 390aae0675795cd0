//! A table of anyone's predictions: `scan`, where each is thought to be, and perhaps a radius.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{
    cell::{self, LabelCells},
    roles,
    table::{Row, Table},
};
use crate::survey::{Name, Role, Spot, source::Source};

const SPOT_ROLES: [Role; 5] = [Role::X, Role::Y, Role::Floor, Role::Building, Role::Room];

pub struct GivenAnswer {
    pub line: u64,
    pub scan: String,
    /// Where the scans are from several files.
    pub file: Option<String>,
    pub spot: Spot,
    pub radius_90: Option<f64>,
}

pub fn read_answers(path: &Path) -> Result<Vec<GivenAnswer>> {
    let mut table = Table::of_source(&Source::File(path.into()))?;
    let scan_column = table
        .column_called("scan")
        .context("there is no column `scan`, by which answers are matched with scans")?;
    let file_column = table.column_called("file");
    let radius_column = table.column_called("radius_90");
    // Of `x` and `true_x`, the first has the better rank.
    let column_of = |role: Role| {
        let names = table.header.iter().flatten().enumerate();
        let ranked = names.filter_map(|(column, name)| {
            roles::role_of(name).filter(|found| found.0 == role).map(|found| (found.1, column))
        });
        ranked
            .filter(|&(rank, _)| rank < roles::FIRST_QUALIFIED_RANK)
            .min()
            .map(|(_, column)| (role, column))
    };
    let spot_columns: Vec<(Role, usize)> = SPOT_ROLES.into_iter().filter_map(column_of).collect();

    let mut answers = Vec::new();
    let mut row = Row::default();
    while table.next(&mut row)? {
        let text = |column: usize| {
            let text =
                cell::text(row.cell(column)).with_context(|| table.place_of(&row, column))?;
            anyhow::Ok(cell::without_apostrophe(text))
        };
        let mut label = LabelCells::default();
        for &(role, column) in &spot_columns {
            label
                .set(role, text(column)?, table.decimal, &mut |name| Name::from(name))
                .with_context(|| table.place_of(&row, column))?;
        }
        let radius_90 = match radius_column {
            Some(column) => {
                table.decimal.parse(text(column)?).with_context(|| table.place_of(&row, column))?
            }
            None => None,
        };
        ensure!(
            radius_90.is_none_or(|radius| radius >= 0.0),
            "line {}: radius_90 is below 0",
            row.line
        );
        answers.push(GivenAnswer {
            line: row.line,
            scan: text(scan_column)?.into(),
            file: file_column.map(text).transpose()?.map(String::from),
            spot: label.finish().with_context(|| format!("line {}", row.line))?.spot,
            radius_90,
        });
    }
    Ok(answers)
}
