//! Any survey in any layout reads back equal, and no bytes cause a panic.

use std::collections::BTreeMap;

use latentloc::Survey;
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use crate::support::*;

#[derive(Clone, Debug, PartialEq)]
struct Scan {
    levels: Vec<Option<f32>>,
    xy: [f64; 2],
    floor: f64,
}

#[derive(Clone, Debug)]
struct Dialect {
    separator: &'static str,
    line_end: &'static str,
    not_heard: &'static str,
    decimal_comma: bool,
    upper_case: bool,
    reversed: bool,
    title: bool,
    blank_rows: bool,
    encoding: &'static str,
    packing: &'static str,
}

fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn surveys() -> impl Strategy<Value = Vec<Scan>> {
    (3..9_usize).prop_flat_map(|width| {
        let level = (-178..-50).prop_map(|halves| halves as f32 / 2.0);
        let coordinate = || (-40_000..40_000).prop_map(|quarters| f64::from(quarters) / 4.0);
        let scan =
            (level.clone(), vec(option::of(level), width - 1), [coordinate(), coordinate()], -2..9);
        let scan = scan.prop_map(|(first, rest, xy, halves)| Scan {
            levels: [Some(first)].into_iter().chain(rest).collect(),
            xy,
            floor: f64::from(halves) / 2.0,
        });
        vec(scan, 2..9)
    })
}

fn dialects() -> impl Strategy<Value = Dialect> {
    let text = (select(&[",", ";", "\t", "|", ", "][..]), select(&["\n", "\r\n", "\r"][..]));
    let bytes = (select(&["utf-8", "bom", "utf-16"][..]), select(&["plain", "gzip", "zip"][..]));
    (text, select(&["100", "", "NA", "-200"][..]), any::<[bool; 5]>(), bytes).prop_map(
        |(
            (separator, line_end),
            not_heard,
            [comma, upper_case, reversed, title, blank_rows],
            (encoding, packing),
        )| Dialect {
            decimal_comma: comma && !separator.contains(','),
            separator,
            line_end,
            not_heard,
            upper_case,
            reversed,
            title,
            blank_rows,
            encoding,
            packing,
        },
    )
}

fn address(index: usize) -> String {
    format!("02:00:00:00:ab:{index:02x}")
}

impl Dialect {
    fn number(&self, value: impl ToString) -> String {
        value.to_string().replace('.', if self.decimal_comma { "," } else { "." })
    }

    fn levels(&self, scan: &Scan) -> Vec<String> {
        scan.levels
            .iter()
            .map(|level| level.map_or(self.not_heard.into(), |level| self.number(level)))
            .collect()
    }

    fn place(&self, scan: &Scan) -> Vec<String> {
        [scan.xy[0], scan.xy[1], scan.floor].map(|value| self.number(value)).into()
    }

    fn table(&self, header: Option<Vec<String>>, rows: Vec<Vec<String>>) -> String {
        let has_header = header.is_some();
        let width = rows[0].len();
        let mut rows: Vec<Vec<String>> = header.into_iter().chain(rows).collect();
        if has_header && self.reversed {
            rows.iter_mut().for_each(|row| row.reverse());
        }
        if has_header && self.blank_rows {
            rows.insert(2, vec![String::new(); width]);
        }
        let title = self.title.then(|| "Site survey".to_owned());
        self.lines(title.into_iter().chain(rows.iter().map(|row| row.join(self.separator))))
    }

    fn lines(&self, lines: impl Iterator<Item = String>) -> String {
        let text =
            lines.collect::<Vec<_>>().join(&self.line_end.repeat(1 + usize::from(self.blank_rows)));
        if self.upper_case { text.to_uppercase() } else { text }
    }

    /// Returns the path to load.
    fn save(&self, lab: &Lab, files: &[(&str, String)]) -> &'static str {
        let encode = |text: &String| match self.encoding {
            "bom" => format!("\u{feff}{text}").into_bytes(),
            "utf-16" => {
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            _ => text.clone().into_bytes(),
        };
        let files: Vec<(&str, Vec<u8>)> =
            files.iter().map(|(name, text)| (*name, encode(text))).collect();
        lab.write(
            "set.zip",
            zipped(&files.iter().map(|(name, bytes)| (*name, &bytes[..])).collect::<Vec<_>>()),
        );
        for (name, bytes) in &files {
            lab.write(&format!("plain/{name}"), bytes);
            lab.write(&format!("gzip/{name}.gz"), gzipped(bytes));
        }
        if self.packing == "zip" { "set.zip" } else { self.packing }
    }
}

fn files(layout: &str, scans: &[Scan], dialect: &Dialect) -> Vec<(&'static str, String)> {
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
    let heard = |scan: &Scan| {
        scan.levels
            .clone()
            .into_iter()
            .enumerate()
            .filter_map(|(index, level)| Some((address(index), level?)))
    };
    match layout {
        "wide" => {
            let header = (0..scans[0].levels.len())
                .map(address)
                .chain(names(&["x", "y", "floor"]))
                .collect();
            let rows = scans
                .iter()
                .map(|scan| [dialect.levels(scan), dialect.place(scan)].concat())
                .collect();
            vec![("a.csv", dialect.table(Some(header), rows))]
        }
        "paired" => vec![
            (
                "A_trnrss.csv",
                dialect.table(None, scans.iter().map(|scan| dialect.levels(scan)).collect()),
            ),
            (
                "A_trncrd.csv",
                dialect.table(None, scans.iter().map(|scan| dialect.place(scan)).collect()),
            ),
        ],
        "long" => {
            let mut rows: Vec<Vec<String>> = Vec::new();
            for (id, scan) in scans.iter().enumerate() {
                rows.extend(heard(scan).map(|(address, level)| {
                    [vec![id.to_string(), address, dialect.number(level)], dialect.place(scan)]
                        .concat()
                }));
            }
            // By address, so that each scan's rows lie apart.
            rows.sort_by_key(|row| row[1].clone());
            vec![(
                "a.csv",
                dialect.table(Some(names(&["scan", "bssid", "level", "x", "y", "floor"])), rows),
            )]
        }
        _ => {
            let line = |scan: &Scan| {
                let rssi: BTreeMap<_, _> = heard(scan).collect();
                serde_json::json!({"x": scan.xy[0], "y": scan.xy[1], "floor": scan.floor, "s": {"wifi": rssi}}).to_string()
            };
            vec![("a.jsonl", dialect.lines(scans.iter().map(line)))]
        }
    }
}

fn load(lab: &Lab, name: &str) -> anyhow::Result<Survey> {
    Survey::read(lab.path(name))
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn a_survey_reads_back_equal(scans in surveys(), dialect in dialects(), layout in select(&["wide", "paired", "long", "json"][..])) {
        let lab = Lab::new();
        let survey = load(&lab, dialect.save(&lab, &files(layout, &scans, &dialect))).unwrap();
        let column = |name: &str| match layout {
            "paired" => name[2..].parse::<usize>().unwrap() - 1,
            _ => usize::from_str_radix(&name[15..], 16).unwrap(),
        };
        let read = survey.scans().map(|scan| {
            let mut levels = vec![None; scans[0].levels.len()];
            scan.readings.iter().for_each(|&(name, level)| levels[column(name)] = Some(level));
            Scan { levels, xy: scan.spot.xy.unwrap(), floor: scan.spot.floor.as_ref().unwrap().parse().unwrap() }
        });
        prop_assert_eq!(read.collect::<Vec<_>>(), scans);
    }
}

const PIECES: [&str; 30] = [
    ",",
    ",",
    ",",
    ";",
    "\t",
    " ",
    "\n",
    "\n",
    "\r",
    "\"",
    "#",
    "-50",
    "-110",
    "0",
    "100",
    "1e39",
    "1,5",
    "AP1",
    "AP2",
    "x",
    "y",
    "z",
    "floor",
    "scan",
    "bssid",
    "rssi",
    "é",
    "{\"rssi\":",
    "{}",
    "}",
];

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn no_bytes_cause_a_panic(
        start in select(vec![&b""[..], b"AP1,x,y,z\n", b"scan,bssid,rssi\n", b"\x1f\x8b\x08", b"\xff\xfe", b"\0\0\x08\x03\0\0\0\x01"]),
        rest in prop_oneof![vec(any::<u8>(), 0..60), vec(select(&PIECES[..]), 0..30).prop_map(|pieces| pieces.concat().into_bytes())],
        name in select(&["a.csv", "a.csv", "a.zip", "a.toml", "trnrss.csv"][..]),
    ) {
        let lab = Lab::new();
        let bytes = [start, &rest].concat();
        lab.write(name, &bytes);
        lab.write("trncrd.csv", &rest);
        match load(&lab, name) {
            Ok(dataset) => prop_assert!(dataset.scans().count() > 0),
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
    }
}
