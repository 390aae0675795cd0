//! A file of levels whose labels are in other files, row for row.

use anyhow::{Context, Result, bail, ensure};

use super::{
    Collector, FileNotes, Guidance, MoreLabels,
    cell::LabelCells,
    columns::Columns,
    table::{Row, Table},
};
use crate::survey::{
    Role,
    layout::{Companion, FileSet},
    source::{self, Source},
};

struct LabelFile<'a> {
    source: &'a Source,
    table: Table,
    columns: Columns,
    row: Row,
}

/// `read_levels` reads the file of levels, and calls its argument for each row's label.
pub fn read(
    set: &FileSet,
    has_header: bool,
    guidance: Guidance,
    collector: &mut Collector,
    read_levels: impl FnOnce(&mut Collector, MoreLabels) -> Result<FileNotes>,
) -> Result<FileNotes> {
    let opened = set.companions.iter().map(|(kind, source)| {
        LabelFile::open(*kind, source, has_header, guidance).with_context(|| source.to_string())
    });
    let mut files: Vec<LabelFile> = opened.collect::<Result<_>>()?;
    for file in &files {
        file.columns.announce(&file.table, collector);
    }
    let mut notes = read_levels(collector, &mut |label, names| {
        label.set_month(set.month);
        files
            .iter_mut()
            .try_for_each(|file| file.fill(label, names).with_context(|| file.source.to_string()))
    })?;

    notes.layout = "row-aligned files".into();
    for file in &mut files {
        let name = file.source.file_name();
        ensure!(
            !file.table.next(&mut file.row)?,
            "{name} goes on at line {} after the scans end; the files must have the same rows",
            file.row.line
        );
        let theirs = file.columns.notes(&file.table, "");
        notes.skipped_rows += theirs.skipped_rows;
        notes.roles.extend(theirs.roles);
        notes.ignored_columns.extend(theirs.ignored_columns);
    }
    Ok(notes)
}

impl<'a> LabelFile<'a> {
    fn open(
        kind: Companion,
        source: &'a Source,
        has_header: bool,
        guidance: Guidance,
    ) -> Result<Self> {
        let text = source::text(source.open()?);
        let mut row = Row::default();
        let (table, columns) = if kind == Companion::Coordinates {
            let table = Table::open(text)?;
            let columns = coordinate_columns(&table, source, guidance)?;
            (table, columns)
        } else {
            let mut table = Table::of_lines(text);
            if has_header {
                table.next(&mut row)?;
            }
            let role = match kind {
                Companion::Device => Role::Device,
                Companion::Time => Role::Time,
                _ => Role::Scan,
            };
            table.header = Some(vec![source.file_name()]);
            (table, Columns { roles: [(role, 0)].into(), ..Columns::default() })
        };
        Ok(Self { source, table, columns, row })
    }

    fn fill(&mut self, label: &mut LabelCells, names: &mut Collector) -> Result<()> {
        ensure!(
            self.table.next(&mut self.row)?,
            "it ends before the scans do; the files must have the same rows"
        );
        self.columns.fill_label(&self.table, &self.row, label, names)
    }
}

fn coordinate_columns(table: &Table, source: &Source, guidance: Guidance) -> Result<Columns> {
    use Role::{Building, Floor, X, Y, Z};
    let stated = Columns::labels(table, guidance)?;
    if table.header.is_some() || stated.roles.contains_key(&X) {
        return Ok(stated);
    }
    let usual: &[Role] = match table.width {
        2 => &[X, Y],
        // The UJI library's crd files count floors, and Tampere's coordinates give heights.
        3 if source.file_name().to_lowercase().contains("crd") => &[X, Y, Floor],
        3 => &[X, Y, Z],
        5 => &[X, Y, Z, Floor, Building],
        width => bail!(
            "it has {width} columns and no header; say what each is, as in --column 1=x --column 2=y"
        ),
    };
    let mut columns = stated;
    let taken: Vec<usize> = columns.roles.values().chain(&columns.ignored).copied().collect();
    for (column, &role) in usual.iter().enumerate().filter(|(column, _)| !taken.contains(column)) {
        columns.roles.entry(role).or_insert(column);
    }
    Ok(columns)
}
