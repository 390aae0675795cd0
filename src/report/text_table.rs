//! A table of text, for the terminal, Markdown or a page.

/// The first `labels` columns are names, and the rest figures.
#[derive(Clone, Debug, Default)]
pub struct TextTable {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub labels: usize,
}

impl TextTable {
    pub fn new<T: ToString>(header: impl IntoIterator<Item = T>, labels: usize) -> Self {
        Self {
            header: header.into_iter().map(|name| name.to_string()).collect(),
            rows: Vec::new(),
            labels,
        }
    }

    pub fn plain(&self) -> String {
        let widths: Vec<usize> = (0..self.header.len())
            .map(|c| self.lines().map(|row| row[c].chars().count()).max().unwrap_or(0))
            .collect();
        let line = |row: &Vec<String>| {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                match column < self.labels {
                    true => format!("{cell:<width$}"),
                    false => format!("{cell:>width$}"),
                }
            });
            cells.collect::<Vec<_>>().join("  ").trim_end().replace(char::is_control, " ") + "\n"
        };
        self.lines().map(line).collect()
    }

    pub fn markdown(&self) -> String {
        let escape =
            |c: char| if "\\`*[]<>|&$~".contains(c) { format!("\\{c}") } else { c.to_string() };
        let line = |row: &Vec<String>| format!("| {} |\n", escaped(row, escape).join(" | "));
        let rule: String = (0..self.header.len())
            .map(|column| if column < self.labels { " --- |" } else { " ---: |" })
            .collect();
        [line(&self.header), format!("|{rule}\n")]
            .into_iter()
            .chain(self.rows.iter().map(line))
            .collect()
    }

    pub fn insert_column(
        &mut self,
        column: usize,
        name: &str,
        cells: impl Iterator<Item = String>,
    ) {
        self.header.insert(column, name.into());
        self.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.insert(column, cell));
    }

    /// Removes the column of that name if every cell of it is dull.
    pub fn remove_column_if(&mut self, name: &str, is_dull: impl Fn(&str) -> bool) {
        let column = self.header.iter().position(|own| own == name);
        if let Some(column) =
            column.filter(|&column| self.rows.iter().all(|row| is_dull(&row[column])))
        {
            self.header.remove(column);
            self.rows.iter_mut().for_each(|row| drop(row.remove(column)));
            self.labels -= usize::from(column < self.labels);
        }
    }

    fn lines(&self) -> impl Iterator<Item = &Vec<String>> {
        [&self.header].into_iter().chain(&self.rows)
    }
}

fn escaped(row: &[String], escape: impl Fn(char) -> String) -> Vec<String> {
    row.iter()
        .map(|cell| cell.replace(char::is_control, " ").chars().map(&escape).collect())
        .collect()
}

/// A figure, or nothing.
pub fn figure(value: Option<f64>) -> String {
    value.map(|value| format!("{value:.*}", decimals_for(value))).unwrap_or_default()
}

/// Two, or more for a figure as small as an error in kilometres.
pub fn decimals_for(value: f64) -> usize {
    if value > 0.0 && value < 0.1 { (2.0 - value.log10().floor()).min(9.0) as usize } else { 2 }
}
