//! The drawing as each kind of file.

use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow};
use image::RgbImage;
use resvg::{
    tiny_skia::{Color, Pixmap, Transform},
    usvg::{Options, Tree, fontdb},
};
use svg2pdf::{ConversionOptions, PageOptions};

use super::{Paper, lettering::Lettering, svg};
use crate::{report::figure::Figure, run::plans::to_png};

/// SVG's own pixels are this many to the inch.
const SVG_DPI: f32 = 96.0;
const SCREEN_DPI: f32 = 168.0;
const PRINT_DPI: f32 = 400.0;
const MAX_PIXELS: f32 = 4e7;

static FONTS: LazyLock<Arc<fontdb::Database>> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    fonts.load_font_source(fontdb::Source::Binary(Arc::new(dejavu::sans::regular())));
    Arc::new(fonts)
});

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Format {
    Png,
    Svg,
    Pdf,
}

impl Format {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Svg => "svg",
            Self::Pdf => "pdf",
        }
    }

    pub fn draw(self, figure: &Figure, paper: Paper) -> Result<Vec<u8>> {
        let tree = || -> Result<Tree> {
            let options = Options { fontdb: FONTS.clone(), ..Options::default() };
            Ok(Tree::from_str(&svg(figure, paper, Lettering::BuiltInOnly)?, &options)?)
        };
        match self {
            Self::Svg => Ok(svg(figure, paper, Lettering::AsItIs)?.into()),
            Self::Png => {
                png(&tree()?, if paper.width_pt.is_some() { PRINT_DPI } else { SCREEN_DPI })
            }
            Self::Pdf => svg2pdf::to_pdf(
                &tree()?,
                ConversionOptions::default(),
                PageOptions { dpi: SVG_DPI },
            )
            .map_err(|error| anyhow!("cannot make a PDF: {error}")),
        }
    }
}

fn png(tree: &Tree, dpi: f32) -> Result<Vec<u8>> {
    let size = tree.size();
    let scale = (dpi / SVG_DPI).min((MAX_PIXELS / (size.width() * size.height())).sqrt());
    let [width, height] = [size.width(), size.height()].map(|side| (side * scale).round() as u32);
    let mut pixels = Pixmap::new(width, height).context("the figure has no size")?;
    pixels.fill(Color::WHITE);
    resvg::render(tree, Transform::from_scale(scale, scale), &mut pixels.as_mut());
    let mut picture = RgbImage::new(width, height);
    for (rgb, &[red, green, blue, _]) in picture.pixels_mut().zip(pixels.data().as_chunks().0) {
        rgb.0 = [red, green, blue];
    }
    to_png(&picture)
}
