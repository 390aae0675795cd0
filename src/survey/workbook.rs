//! Spreadsheet workbooks, whose sheets are read as the CSV that they would be saved as.

use std::{
    io::{Cursor, Read, Seek},
    ops::ControlFlow,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use calamine::{Data, DataType, Reader, Sheets};

use super::source::{self, Input};

pub const EXTENSIONS: [&str; 4] = ["xlsx", "xlsm", "xls", "ods"];
const MAX_BYTES: u64 = 256 << 20;
const MAX_CELLS: u64 = 500_000_000;
/// How far into a sheet to look for levels.
const CELLS_SAMPLED: usize = 50_000;

type Workbook = Sheets<Cursor<Arc<[u8]>>>;

/// Whether a file that starts with these bytes is a zip archive or an older Office file.
pub fn starts_one(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(&[0xd0, 0xcf, 0x11, 0xe0])
}

/// The sheets that hold scans, as against notes and charts.
pub fn sheets_of_scans(file: Input) -> Result<Vec<String>> {
    find_sheets(&mut open(file)?)
}

pub fn only_sheet_as_csv(file: Input) -> Result<Input> {
    let mut workbook = open(file)?;
    match &find_sheets(&mut workbook)?[..] {
        [sheet] => to_csv(&mut workbook, sheet),
        sheets => {
            bail!("the sheets {} all hold scans; save the one to use as CSV", sheets.join(", "))
        }
    }
}

pub fn sheet_as_csv(file: Input, sheet: &str) -> Result<Input> {
    to_csv(&mut open(file)?, sheet)
}

fn open(file: Input) -> Result<Workbook> {
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= MAX_BYTES,
        "a workbook may have at most {} MiB; save it as CSV",
        MAX_BYTES >> 20
    );
    calamine::open_workbook_auto_from_rs(Cursor::new(bytes.into())).context(
        "this is a damaged workbook, or an archive; save it as CSV, or name an archive *.zip",
    )
}

/// Those with a number that could be a level, or else the first.
fn find_sheets(workbook: &mut Workbook) -> Result<Vec<String>> {
    let names = workbook.sheet_names();
    let mut found = Vec::new();
    for name in names.iter().filter(|_| names.len() > 1) {
        let mut cells_seen = 0;
        // A chart is a sheet with no cells to read.
        _ = for_each_cell(workbook, name, |_, value| {
            cells_seen += 1;
            let is_level = value.as_f64().is_some_and(|number| (-120.0..=-20.0).contains(&number));
            found.extend(is_level.then(|| name.clone()));
            if is_level || cells_seen == CELLS_SAMPLED {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
    }
    if found.is_empty() {
        found.push(names.first().context("the workbook has no sheets")?.clone());
    }
    Ok(found)
}

/// Row for row, so that a line number in a message is the sheet's row number.
fn to_csv(workbook: &mut Workbook, sheet: &str) -> Result<Input> {
    let mut cells: Vec<((u32, u32), String)> = Vec::new();
    for_each_cell(workbook, sheet, |position, value| {
        cells.push((position, text_of(value)));
        ControlFlow::Continue(())
    })?;
    cells.sort_by_key(|&(position, _)| position);
    let columns = || cells.iter().map(|&((_, column), _)| column);
    let first_column = columns().min().context("the file has no scans")?;
    let width = columns().max().unwrap_or(0) - first_column + 1;
    let height = cells.last().map_or(0, |&((row, _), _)| u64::from(row) + 1);
    ensure!(
        height * u64::from(width) <= MAX_CELLS,
        "the sheet spans more than the limit of {MAX_CELLS} cells; delete stray cells far from the table"
    );

    let mut writer = csv::Writer::from_writer(tempfile::tempfile()?);
    let mut cells = cells.into_iter().peekable();
    for row in 0..height as u32 {
        let mut record = vec![String::new(); width as usize];
        while let Some(((_, column), text)) = cells.next_if(|&((its_row, _), _)| its_row == row) {
            record[(column - first_column) as usize] = text;
        }
        writer.write_record(record)?;
    }
    let mut file = writer.into_inner()?;
    file.rewind()?;
    Ok(source::buffered(file))
}

/// Visits the filled cells, with their row and column.
fn for_each_cell(
    workbook: &mut Workbook,
    sheet: &str,
    mut visit: impl FnMut((u32, u32), &Data) -> ControlFlow<()>,
) -> Result<()> {
    // Streamed, since a range of cells is dense, and one stray cell can make it vast.
    if let Sheets::Xlsx(workbook) = workbook {
        let mut reader = workbook.worksheet_cells_reader(sheet)?;
        while let Some(cell) = reader.next_cell()? {
            let value = Data::from(cell.get_value().clone());
            if !value.is_empty() && visit(cell.get_position(), &value).is_break() {
                break;
            }
        }
        return Ok(());
    }
    let range = workbook.worksheet_range(sheet)?;
    let (top, left) = range.start().unwrap_or_default();
    _ = range.used_cells().try_for_each(|(row, column, value)| {
        visit((top + row as u32, left + column as u32), value)
    });
    Ok(())
}

fn text_of(value: &Data) -> String {
    match value {
        Data::DateTime(moment) => {
            let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
            let fraction = if milli == 0 { String::new() } else { format!(".{milli:03}") };
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}")
        }
        other => other.to_string().replace(['\r', '\n'], " "),
    }
}
