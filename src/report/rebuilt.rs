//! Scans beside their corrupted and rebuilt copies.

use super::figure::{Axis, Figure, INK, Marks, Panel, Series, colour};
use crate::{
    features::{Features, KnownScans},
    run::samples::STAGES,
    survey::{ColumnIdentity, Scan},
};

const SCANS_SHOWN: usize = 4;
const MAX_ACCESS_POINTS_SHOWN: usize = 80;

/// `scans` has each example at each of [`STAGES`] in turn.
pub fn examples(title: &str, scans: &KnownScans, features: &Features) -> Option<Figure> {
    let scans: Vec<Scan> = scans.iter().collect();
    let (examples, _) = scans.as_chunks::<3>();
    examples.first()?;
    let title = format!("Scans and their rebuilt copies on {title}");
    if let ColumnIdentity::Pixels { height, width } = features.vocabulary.columns {
        let mut panels = Vec::new();
        for (stage, name) in STAGES.into_iter().enumerate() {
            for (index, example) in examples.iter().enumerate() {
                let label = if index == 0 { name } else { "" };
                panels.push(picture(
                    example[stage],
                    label,
                    [height, width],
                    features.encoding.span,
                ));
            }
        }
        return Some(Figure::new("reconstructions", title, panels, examples.len(), (84, 84)));
    }
    let panels = (1..=SCANS_SHOWN)
        .zip(examples)
        .map(|(number, example)| levels(number, example, features.encoding.floor));
    Some(Figure::new("reconstructions", title, panels.collect(), 2, (440, 200)))
}

/// The access points that any stage hears, from the clean scan's strongest down.
fn levels(number: usize, stages: &[Scan; 3], floor_dbm: f64) -> Panel {
    let mut inputs: Vec<u32> = Vec::new();
    for scan in [stages[0], stages[2], stages[1]] {
        let mut readings: Vec<(u32, f32)> =
            scan.readings().filter(|(input, _)| !inputs.contains(input)).collect();
        readings.sort_by(|a, b| b.1.total_cmp(&a.1));
        inputs.extend(readings.into_iter().map(|(input, _)| input));
        inputs.truncate(MAX_ACCESS_POINTS_SHOWN);
    }
    let [clean, corrupted, rebuilt] = stages.map(|scan| {
        let point = |(input, dbm): (u32, f32)| {
            Some((1.0 + inputs.iter().position(|&shown| shown == input)? as f64, f64::from(dbm)))
        };
        Vec::from_iter(scan.readings().filter_map(point))
    });
    let all = clean.iter().chain(&corrupted).chain(&rebuilt).map(|point| point.1);
    Panel {
        name: number.to_string(),
        title: String::new(),
        x: Axis::between("access point", 0.0, inputs.len() as f64 + 1.0),
        y: Axis::covering("level (dBm)", all.chain([floor_dbm])),
        series: vec![
            Series::new(
                STAGES[0],
                colour(5),
                Marks::Segments(clean.iter().map(|&(x, dbm)| [(x, floor_dbm), (x, dbm)]).collect()),
            ),
            Series::new(STAGES[1], colour(9), Marks::Dots(corrupted, 1.6)),
            Series::numbered(STAGES[2], 1, Marks::Dots(rebuilt, 2.6)),
        ],
    }
}

fn picture(image: Scan, label: &str, [height, width]: [usize; 2], brightest: f64) -> Panel {
    let cell = |(pixel, brightness): (u32, f32)| {
        let pixel = pixel as usize;
        (
            ((pixel % width) as f64, (pixel / width) as f64),
            f64::from(brightness) / brightest,
            String::new(),
        )
    };
    Panel {
        name: String::new(),
        title: String::new(),
        x: Axis::blank(width),
        y: Axis { label: label.into(), ..Axis::blank(height).reversed() },
        series: vec![Series::new("", INK, Marks::Cells(image.readings().map(cell).collect()))],
    }
}
