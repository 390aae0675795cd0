//! The run's own copies of the floor plans, so that it can be redrawn anywhere.

use std::io::Cursor;

use anyhow::{Context, Result};
use image::{ImageFormat, RgbImage};

use super::RunFolder;
use crate::survey::{Plan, decode_picture};

const FILE: &str = "plans.json";

pub fn write(folder: &RunFolder, plans: &[Plan]) -> Result<()> {
    for (index, plan) in plans.iter().enumerate() {
        folder.write(&picture_name(index), to_png(&plan.image)?)?;
    }
    if plans.is_empty() { Ok(()) } else { folder.write_json(FILE, &plans) }
}

pub fn read(folder: &RunFolder) -> Result<Vec<Plan>> {
    let mut plans: Vec<Plan> = if folder.has(FILE) { folder.read_json(FILE)? } else { Vec::new() };
    for (index, plan) in plans.iter_mut().enumerate() {
        let name = picture_name(index);
        plan.image = decode_picture(&folder.read(&name)?)
            .with_context(|| folder.damaged(&name))?
            .into_rgb8();
    }
    Ok(plans)
}

pub fn to_png(image: &RgbImage) -> Result<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, ImageFormat::Png)?;
    Ok(bytes.into_inner())
}

fn picture_name(index: usize) -> String {
    format!("plan-{}.png", index + 1)
}
