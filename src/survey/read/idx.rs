//! MNIST's IDX files: each image is a scan, and its class a room.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::{Collector, FileNotes, collector::check_size};
use crate::survey::{
    ColumnIdentity, Label, MAX_ACCESS_POINTS, NotHeard, layout::FileSet, source::Input,
};

pub const IMAGES_MAGIC: &[u8] = &[0, 0, 8, 3];
const LABELS_MAGIC: usize = 0x0801;

pub fn read(mut images: Input, set: &FileSet, collector: &mut Collector) -> Result<FileNotes> {
    let [_, count, height, width] = header(&mut images)?;
    let pixels = height.saturating_mul(width);
    ensure!(
        (1..=MAX_ACCESS_POINTS).contains(&pixels),
        "images must have 1 to {MAX_ACCESS_POINTS} pixels"
    );
    check_size(count, 0)?;
    let classes = set.companions.first().map(|(_, source)| {
        source.open().and_then(|file| read_classes(file, count)).with_context(|| source.to_string())
    });
    let classes = classes.transpose()?;

    collector.set_columns(ColumnIdentity::Pixels { height, width })?;
    for pixel in 0..pixels {
        collector.access_point(&format!("pixel{pixel:05}"))?;
    }
    let mut image = vec![0; pixels];
    for index in 0..count {
        images
            .read_exact(&mut image)
            .with_context(|| format!("it ends at image {} of {count}", index + 1))?;
        for (pixel, &brightness) in (0..).zip(&image).filter(|(_, brightness)| **brightness > 0) {
            collector.reading(pixel, brightness.into());
        }
        let mut label = Label::default();
        label.spot.room =
            classes.as_ref().map(|classes| collector.name(&classes[index].to_string()));
        collector.end_scan(label, 0)?;
    }
    Ok(FileNotes { not_heard: NotHeard::Level(0.0), ..FileNotes::new("IDX images") })
}

fn read_classes(mut file: Input, count: usize) -> Result<Vec<u8>> {
    ensure!(header(&mut file)? == [LABELS_MAGIC, count], "it is no IDX file of {count} labels");
    let mut classes = vec![0; count];
    file.read_exact(&mut classes).context("it is cut short")?;
    Ok(classes)
}

fn header<const N: usize>(file: &mut Input) -> Result<[usize; N]> {
    let mut words = [[0; 4]; N];
    file.read_exact(words.as_flattened_mut()).context("its IDX header is cut short")?;
    Ok(words.map(|word| u32::from_be_bytes(word) as usize))
}
