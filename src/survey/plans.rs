//! Floor plans: a picture for each floor, and where it lies in the survey's coordinates.

use std::{
    collections::HashMap,
    io::{Cursor, Read},
    path::PathBuf,
};

use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, ImageDecoder, ImageReader, Limits, Rgb, RgbImage};
use serde::{Deserialize, Serialize};

use super::{Coordinates, Frame, Name, Spot, Survey, Units, same_name, source::Source};

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_DECODED_BYTES: u64 = 1 << 30;
/// A picture is kept no larger than this, which is more than a plot shows.
const MAX_SIDE_PIXELS: u32 = 1600;
/// Pictures whose scales differ by no more than this share have one scale.
const SCALE_TOLERANCE: f64 = 0.01;

/// A `[[plans]]` entry of a dataset TOML.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanEntry {
    pub image: PathBuf,
    floor: Option<toml::Value>,
    building: Option<toml::Value>,
    /// The scale, as one or the other.
    metres_per_pixel: Option<f64>,
    width_m: Option<f64>,
    /// The coordinates of the lower left corner. The default is 0, 0.
    origin: Option<[f64; 2]>,
}

/// A picture that has been read but not yet placed.
pub struct Picture {
    name: String,
    floor: Option<Name>,
    building: Option<Name>,
    image: RgbImage,
    /// Before it was made smaller.
    pixels: [f64; 2],
    /// What it spans.
    size_m: Option<[f64; 2]>,
    origin: Option<[f64; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// None where the plan is for any.
    pub floor: Option<Name>,
    pub building: Option<Name>,
    /// The picture's lower left and upper right corners, in the survey's coordinates.
    pub corners: [[f64; 2]; 2],
    #[serde(skip)]
    pub image: RgbImage,
}

impl Plan {
    pub fn shows(&self, spot: &Spot) -> bool {
        let fits = |own: &Option<Name>, other| own.is_none() || same_name(own, other);
        fits(&self.floor, &spot.floor) && fits(&self.building, &spot.building)
    }

    fn holds(&self, xy: [f64; 2]) -> bool {
        let [first, second] = self.corners;
        (0..2).all(|axis| (xy[axis] - first[axis]) * (xy[axis] - second[axis]) <= 0.0)
    }
}

impl Picture {
    pub fn of_entry(entry: &PlanEntry) -> Result<Self> {
        let mut picture = Self::read(&Source::File(entry.image.clone()))?;
        let name = |value: &toml::Value| {
            Name::from(value.as_str().map_or_else(|| value.to_string(), String::from))
        };
        picture.floor = entry.floor.as_ref().map(name);
        picture.building = entry.building.as_ref().map(name);
        picture.origin = entry.origin;
        let metres_per_pixel = match (entry.metres_per_pixel, entry.width_m) {
            (Some(_), Some(_)) => {
                bail!("{}: give metres_per_pixel or width_m, not both", picture.name)
            }
            (scale, width_m) => scale.or(width_m.map(|width_m| width_m / picture.pixels[0])),
        };
        picture.size_m = metres_per_pixel.map(|scale| picture.pixels.map(|pixels| pixels * scale));
        picture.checked()
    }

    /// Those of the Indoor Location Competition: `FLOOR/floor_image.png` beside `floor_info.json`.
    pub fn all_among(files: &[Source]) -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct FloorInfo {
            map_info: HashMap<String, f64>,
        }
        let mut pictures = Vec::new();
        for image in files.iter().filter(|file| file.file_name() == "floor_image.png") {
            let info_path = image.path().with_file_name("floor_info.json");
            let Some(info) = files.iter().find(|file| file.path() == info_path) else { continue };
            let FloorInfo { map_info } =
                serde_json::from_reader(info.open()?).with_context(|| info.to_string())?;
            let (Some(&width_m), Some(&height_m)) = (map_info.get("width"), map_info.get("height"))
            else {
                bail!("{info} has no width and height under map_info");
            };
            let folder = image.path().parent().and_then(|folder| folder.file_name());
            let floor = folder.map(|name| name.to_string_lossy().into());
            pictures.push(
                Self { floor, size_m: Some([width_m, height_m]), ..Self::read(image)? }
                    .checked()?,
            );
        }
        Ok(pictures)
    }

    fn read(source: &Source) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            source.open()?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MAX_FILE_BYTES,
                "it is over the limit of {} MiB",
                MAX_FILE_BYTES >> 20
            );
            decode_picture(&bytes)
        };
        let image = read()
            .with_context(|| format!("cannot read the floor plan {source} as PNG or JPEG"))?;
        let pixels = [image.width(), image.height()].map(f64::from);
        let is_large = image.width().max(image.height()) > MAX_SIDE_PIXELS;
        let image =
            if is_large { image.thumbnail(MAX_SIDE_PIXELS, MAX_SIDE_PIXELS) } else { image };
        let name = source.to_string();
        Ok(Self {
            name,
            floor: None,
            building: None,
            image: on_white(image),
            pixels,
            size_m: None,
            origin: None,
        })
    }

    fn checked(self) -> Result<Self> {
        let is_length = |length: &f64| length.is_finite() && *length > 0.0;
        ensure!(
            self.size_m.iter().flatten().all(is_length),
            "{}: its scale must be above 0",
            self.name
        );
        ensure!(
            self.origin.iter().flatten().all(|value| value.is_finite()),
            "{}: its origin is no position",
            self.name
        );
        Ok(self)
    }

    /// The length of a pixel, for coordinates that are pixels. None if no picture has a scale.
    pub fn common_pixel_m(pictures: &[Self]) -> Result<Option<f64>> {
        let mut scales = pictures
            .iter()
            .filter_map(|picture| Some((picture, picture.size_m?[0] / picture.pixels[0])));
        let Some((first, scale)) = scales.next() else { return Ok(None) };
        if let Some((other, _)) =
            scales.find(|(_, other)| (other / scale - 1.0).abs() > SCALE_TOLERANCE)
        {
            bail!(
                "the coordinates are pixels, but {} and {} have different scales, so errors cannot be \
                 pooled; draw them at one scale, or give the coordinates in metres",
                first.name,
                other.name
            );
        }
        Ok(Some(scale))
    }

    /// Refuses a picture that is not of this survey's ground, since a map on it would mislead.
    pub fn place(self, survey: &Survey, units: Units) -> Result<Plan> {
        let name = self.name;
        let corners = if units.length == Some(Coordinates::Pixels) {
            ensure!(
                self.origin.is_none(),
                "{name}: coordinates in pixels count from its top left corner; remove origin"
            );
            [[0.0, self.pixels[1]], [self.pixels[0], 0.0]]
        } else {
            let size_m = self.size_m.with_context(|| {
                format!(
                    "{name} has no scale; give metres_per_pixel or width_m, or coordinates = \"pixels\" under \
                     [read] if the coordinates are its own pixels"
                )
            })?;
            let frame = Frame::around(survey, units);
            let origin = self.origin.unwrap_or_default();
            [origin, [0, 1].map(|axis| origin[axis] + size_m[axis] / frame.metres_per_unit[axis])]
        };
        let plan = Plan { floor: self.floor, building: self.building, corners, image: self.image };
        let shown: Vec<[f64; 2]> = survey
            .labels
            .iter()
            .filter(|label| plan.shows(&label.spot))
            .filter_map(|label| label.spot.xy)
            .collect();
        let on_picture = shown.iter().filter(|&&xy| plan.holds(xy)).count();
        ensure!(
            2 * on_picture >= shown.len(),
            "{name}: only {on_picture} of its floor's {} scans lie on it; check its scale and origin, or \
             say coordinates = \"pixels\" under [read] if the coordinates are its own pixels",
            shown.len()
        );
        Ok(plan)
    }
}

/// Refuses a mistyped floor or building in a dataset TOML, and two plans for one floor.
pub fn check_each_has_its_floor(
    plans: &[Plan],
    entries: &[PlanEntry],
    survey: &Survey,
) -> Result<()> {
    for (index, (plan, entry)) in plans.iter().zip(entries).enumerate() {
        let image = entry.image.display();
        let mut located =
            survey.labels.iter().map(|label| &label.spot).filter(|spot| spot.xy.is_some());
        let spot = located.find(|spot| plan.shows(spot)).with_context(|| {
            format!("{image}: no training scan has coordinates on its floor and building; spell them as the survey does")
        })?;
        ensure!(
            !plans[..index].iter().any(|other| other.shows(spot)),
            "{image}: an earlier plan is for the same floor; give each its floor and building"
        );
    }
    Ok(())
}

/// The right way up, as a viewer shows a photograph.
pub fn decode_picture(bytes: &[u8]) -> Result<DynamicImage> {
    let mut decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    limits.reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn on_white(image: DynamicImage) -> RgbImage {
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|channel| (255 - (255 - channel) * alpha / 255) as u8))
    })
}
