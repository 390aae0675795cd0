//! Floor plans, and the maps drawn on them.

use std::io::Cursor;

use image::{ImageFormat, Rgb, RgbImage};

use crate::{support::*, walking::*};

/// 200 by 150 pixels: green in its top left quarter, and otherwise grey.
fn picture(format: ImageFormat) -> Vec<u8> {
    let colour = |x, y| Rgb(if x < 100 && y < 75 { [0, 255, 0] } else { [220; 3] });
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(200, 150, colour).write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

/// The middle of the pixels that `is_wanted` picks in a plot, below its legend.
fn middle_of(lab: &Lab, file: &str, is_wanted: fn([u8; 3]) -> bool) -> [f64; 2] {
    let plot = image::open(lab.path(file)).unwrap().into_rgb8();
    let wanted: Vec<_> =
        plot.enumerate_pixels().filter(|(_, y, pixel)| *y > 140 && is_wanted(pixel.0)).collect();
    [
        mean(wanted.iter().map(|pixel| f64::from(pixel.0))),
        mean(wanted.iter().map(|pixel| f64::from(pixel.1))),
    ]
}

#[test]
fn a_plan_lies_under_its_scans_in_metres_and_in_its_own_pixels() {
    let lab = Lab::new();
    lab.write("plan.png", picture(ImageFormat::Png));
    lab.write("plan.jpg", picture(ImageFormat::Jpeg));
    // One floor. The test scans are all in the picture's green quarter.
    let survey = |shift: f64, scans: usize, in_pixels: bool| {
        edited(&office(shift, scans), |row, cells| {
            if row == 0 {
                return;
            }
            let [x, y] = [10, 11].map(|column| cells[column].parse::<f64>().unwrap());
            if in_pixels {
                cells[10] = (10.0 * (x + 1.0)).to_string();
                cells[11] = (150.0 - 10.0 * (y + 1.0)).to_string();
            }
            if cells[12] == "1" || (shift > 0.0 && (x > 9.0 || y < 5.0)) {
                cells.clear();
            }
        })
    };
    let mut errors = Vec::new();
    for (name, in_pixels, plan) in [
        (
            "metres",
            false,
            "[[plans]]\nimage = 'plan.png'\nfloor = 0\nmetres_per_pixel = 0.1\norigin = [-1, -1]",
        ),
        (
            "pixels",
            true,
            "read.coordinates = 'pixels'\n[[plans]]\nimage = 'plan.jpg'\nwidth_m = 20",
        ),
    ] {
        lab.write("train.csv", survey(0.0, 3, in_pixels));
        lab.write("test.csv", survey(0.7, 1, in_pixels));
        lab.write("site.toml", format!("train = 'train.csv'\ntest = 'test.csv'\n{plan}"));
        lab.ok(&format!("train site.toml --preset nn1 --out {name}"));
        errors.push(figure(&lab.json(&format!("{name}/metrics.json"))["test"], "mean_2d"));
        std::fs::remove_file(lab.path(&format!("{name}/positions.png"))).unwrap();
        lab.ok(&format!("plot {name}"));
        let file = format!("{name}/positions.png");
        let green =
            middle_of(&lab, &file, |[red, green, blue]| green > 240 && red < 140 && blue < 140);
        let truths = middle_of(&lab, &file, |pixel| pixel == [0, 114, 178]);
        assert!(
            (green[0] - truths[0]).hypot(green[1] - truths[1]) < 110.0,
            "{name}: {green:?} {truths:?}"
        );
        assert!(lab.read(&format!("{name}/report.html")).contains("data:image/png;base64,"));
        assert!(lab.read(&format!("{name}/error_map.svg")).contains("up to"));
    }
    assert!((errors[0] - errors[1]).abs() < 1e-6, "both are in metres: {errors:?}");
}

#[test]
fn the_competitions_plans_are_found_and_wrong_ones_are_refused() {
    let lab = Lab::with_survey();
    (0..4).for_each(|number| {
        lab.write(&format!("site/F1/path_data_files/{number}.txt"), walk(number).as_trace())
    });
    lab.write("site/F1/floor_image.png", picture(ImageFormat::Png));
    lab.write("site/F1/floor_info.json", r#"{"map_info": {"height": 37.5, "width": 50}}"#);
    lab.ok("train site --preset nn1 --out run");
    assert_eq!(
        lab.json("run/plans.json")[0]["corners"],
        serde_json::json!([[0.0, 0.0], [50.0, 37.5]])
    );
    assert!(lab.read("run/error_map.svg").contains("<image"));

    lab.write("plan.png", picture(ImageFormat::Png));
    for (plan, words) in [
        ("image = 'plan.png'", "no scale"),
        ("image = 'plan.png'\nwidth_m = 2", "lie on it"),
        ("image = 'plan.png'\nwidth_m = 20\nfloor = 'F7'", "spell them"),
        ("image = 'train.csv'\nwidth_m = 20", "PNG or JPEG"),
    ] {
        lab.write("site.toml", format!("train = 'train.csv'\n[[plans]]\n{plan}"));
        lab.fails("inspect site.toml", 1, &[words]);
    }
    lab.train("plain", "--steps 5");
    assert!(!lab.read("plain/error_map.svg").contains("<image"));
}
