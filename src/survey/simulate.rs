//! The `demo` survey: a seeded, simulated campus.
//!
//! A level is transmit power less log-distance path loss and the walls and floors in between, plus
//! shadowing that is smooth in space, the phone's own bias, and noise.

use std::{f64::consts::TAU, io::Write};

use anyhow::Result;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

use super::{Label, Origin, Spot, Survey};

const SEED: u64 = 2014;
const BUILDINGS: usize = 3;
const FLOORS: usize = 3;
const BUILDING_M: [f64; 2] = [48.0, 20.0];
const BUILDING_PITCH_M: [f64; 2] = [70.0, 60.0];
const STOREY_M: f64 = 3.7;
const ROOM_M: f64 = 8.0;
const GRID_M: f64 = 4.0;
const ACCESS_POINTS_PER_FLOOR: usize = 12;
const SCANS_PER_POSITION: usize = 6;
const TEST_SCANS_PER_FLOOR: usize = 60;

const PATH_LOSS_DB_PER_DECADE: f64 = 26.0;
const WALL_DB: f64 = 3.0;
const OUTER_WALLS_DB: f64 = 10.0;
const FLOOR_DB: f64 = 11.0;
const SHADOWING_DB: f64 = 4.0;
const SHADOWING_WAVES: usize = 8;
const NOISE_DB: f64 = 3.0;
const MISSED_SHARE: f64 = 0.08;
const RANGE_M: f64 = 120.0;

struct Phone {
    name: &'static str,
    bias_db: f64,
    sensitivity_dbm: f64,
}

/// The last one appears only in the test split.
const PHONES: [Phone; 4] = [
    Phone { name: "phone-a", bias_db: 0.0, sensitivity_dbm: -94.0 },
    Phone { name: "phone-b", bias_db: -4.0, sensitivity_dbm: -90.0 },
    Phone { name: "phone-c", bias_db: 3.0, sensitivity_dbm: -92.0 },
    Phone { name: "phone-d", bias_db: -6.0, sensitivity_dbm: -91.0 },
];

#[derive(Clone, Copy)]
struct Point {
    building: usize,
    floor: usize,
    xy: [f64; 2],
}

struct AccessPoint {
    at: Point,
    dbm_at_one_metre: f64,
    /// Radians a metre along x and y, radians a floor, and a phase.
    waves: [[f64; 4]; SHADOWING_WAVES],
}

impl Point {
    fn new(building: usize, floor: usize, inside: [f64; 2]) -> Self {
        let plot = [building % BUILDINGS, building / BUILDINGS];
        let on_campus = |axis: usize| plot[axis] as f64 * BUILDING_PITCH_M[axis] + inside[axis];
        Self { building, floor, xy: [0, 1].map(|axis| (on_campus(axis) * 100.0).round() / 100.0) }
    }

    fn random(building: usize, floor: usize, rng: &mut Pcg64) -> Self {
        Self::new(building, floor, BUILDING_M.map(|length| rng.random_range(1.0..length - 1.0)))
    }
}

impl AccessPoint {
    fn random(at: Point, rng: &mut Pcg64) -> Self {
        let waves = std::array::from_fn(|_| {
            let wavelength_m = rng.random_range(8.0..30.0);
            let heading = rng.random_range(0.0..TAU);
            let [x, y] = [heading.cos(), heading.sin()].map(|part| part * TAU / wavelength_m);
            [x, y, rng.random_range(0.0..TAU), rng.random_range(0.0..TAU)]
        });
        Self { at, dbm_at_one_metre: rng.random_range(-42.0..-34.0), waves }
    }

    fn mean_dbm(&self, point: Point) -> Option<f64> {
        let [x, y] = point.xy;
        let floors = self.at.floor.abs_diff(point.floor) as f64;
        let distance_m = (x - self.at.xy[0]).hypot(y - self.at.xy[1]).hypot(floors * STOREY_M);
        if distance_m > RANGE_M {
            return None;
        }
        let room = |xy: [f64; 2], axis: usize| (xy[axis] / ROOM_M).floor();
        let walls = |axis| (room(point.xy, axis) - room(self.at.xy, axis)).abs();
        let outer_db = if point.building == self.at.building { 0.0 } else { OUTER_WALLS_DB };
        let loss_db = PATH_LOSS_DB_PER_DECADE * distance_m.max(1.0).log10()
            + WALL_DB * (walls(0) + walls(1)).min(4.0)
            + FLOOR_DB * floors
            + outer_db;
        let wave = |w: &[f64; 4]| (w[0] * x + w[1] * y + w[2] * point.floor as f64 + w[3]).cos();
        let shadow =
            self.waves.iter().map(wave).sum::<f64>() * (2.0 / SHADOWING_WAVES as f64).sqrt();
        Some(self.dbm_at_one_metre - loss_db + SHADOWING_DB * shadow)
    }
}

/// The training and test surveys. `scale` multiplies the buildings, and so everything else.
pub fn campus(scale: usize) -> (Survey, Survey) {
    let rng = &mut Pcg64::seed_from_u64(SEED);
    let storeys = || (0..BUILDINGS * scale).flat_map(|b| (0..FLOORS).map(move |floor| (b, floor)));
    let access_points: Vec<_> = storeys()
        .flat_map(|storey| [storey; ACCESS_POINTS_PER_FLOOR])
        .map(|(building, floor)| AccessPoint::random(Point::random(building, floor, rng), rng))
        .collect();
    let address = |index: usize| format!("02:00:00:00:{:02x}:{:02x}", index >> 8, index & 0xff);
    let names = (0..access_points.len()).map(address).collect();
    let mut train = Survey { access_points: names, ..Survey::default() };
    let mut test = train.clone();

    let [columns, rows] = BUILDING_M.map(|length| (length / GRID_M) as usize);
    for (building, floor) in storeys() {
        for cell in 0..columns * rows {
            let inside =
                [cell % columns, cell / columns].map(|index| (index as f64 + 0.5) * GRID_M);
            let point = Point::new(building, floor, inside);
            for _ in 0..SCANS_PER_POSITION {
                let phone = &PHONES[rng.random_range(0..PHONES.len() - 1)];
                take_scan(&mut train, &access_points, point, phone, rng);
            }
        }
        for index in 0..TEST_SCANS_PER_FLOOR {
            let point = Point::random(building, floor, rng);
            take_scan(&mut test, &access_points, point, &PHONES[index % PHONES.len()], rng);
        }
    }
    (train, test)
}

fn take_scan(survey: &mut Survey, all: &[AccessPoint], at: Point, phone: &Phone, rng: &mut Pcg64) {
    let heard = (0..).zip(all).filter_map(|(index, access_point)| {
        let mean_dbm = access_point.mean_dbm(at)? + phone.bias_db;
        let dbm = (mean_dbm + NOISE_DB * rng.sample::<f64, _>(StandardNormal)).round();
        (dbm >= phone.sensitivity_dbm && !rng.random_bool(MISSED_SHARE))
            .then_some((index, dbm as f32))
    });
    survey.scans.push(&mut heard.collect());
    let name = |number: usize| Some(number.to_string().into());
    let spot =
        Spot { xy: Some(at.xy), floor: name(at.floor), building: name(at.building), room: None };
    let origin = Origin { number: survey.len() + 1, ..Origin::default() };
    survey.labels.push(Label { spot, device: Some(phone.name.into()), origin, ..Label::default() });
}

/// Writes a simulated survey as a wide table, with 100 for not heard.
pub fn write_csv(survey: &Survey, to: impl Write) -> Result<()> {
    let mut csv = csv::Writer::from_writer(to);
    let names = survey.access_points.iter().map(String::as_str);
    csv.write_record(names.chain(["x", "y", "floor", "building", "device"]))?;
    for (scan, label) in survey.scans.iter().zip(&survey.labels) {
        let mut readings = scan.readings().peekable();
        for column in 0..survey.access_points.len() as u32 {
            match readings.next_if(|reading| reading.0 == column) {
                Some((_, dbm)) => csv.write_field(dbm.to_string())?,
                None => csv.write_field("100")?,
            }
        }
        for value in label.spot.xy.unwrap_or_default() {
            csv.write_field(value.to_string())?;
        }
        let names = [&label.spot.floor, &label.spot.building, &label.device];
        csv.write_record(names.map(|name| name.as_deref().unwrap_or_default()))?;
    }
    Ok(csv.flush()?)
}
