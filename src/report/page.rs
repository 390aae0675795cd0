//! A self-contained HTML page. The template escapes all text.

use askama::Template;

use super::text_table::TextTable;

#[derive(Template)]
#[template(path = "page.html")]
pub struct Page {
    pub title: String,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub heading: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Paragraph(String),
    List(Vec<String>),
    Table(TextTable),
    Preformatted(String),
    /// From `render`, which has escaped its text.
    Svg(String),
}

impl Page {
    /// Leaves out empty lists and tables, and then empty sections.
    pub fn add(&mut self, heading: &str, blocks: impl IntoIterator<Item = Block>) {
        let has_content = |block: &Block| match block {
            Block::List(items) => !items.is_empty(),
            Block::Table(table) => !table.rows.is_empty(),
            _ => true,
        };
        let blocks: Vec<Block> = blocks.into_iter().filter(has_content).collect();
        if !blocks.is_empty() {
            self.sections.push(Section { heading: heading.into(), blocks });
        }
    }

    pub fn html(&self) -> anyhow::Result<String> {
        Ok(self.render()?)
    }
}
