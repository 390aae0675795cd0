//! Simulated walks, and the formats that phones log them in.

/// Milliseconds at which the first walk starts: 2 March 2026, 10:00 UTC.
pub const START_MS: i64 = 1_772_445_600_000;
const ACCESS_POINTS: usize = 12;

pub struct WalkScan {
    pub ms: i64,
    pub xy: [f64; 2],
    pub readings: Vec<(String, i32)>,
}

/// 40 m along a corridor at 1 m/s, with a scan every 2 s and a waypoint every 20 s. The first and
/// the last scan lie outside the waypoints.
pub struct Walk {
    pub waypoints: Vec<(i64, [f64; 2])>,
    pub scans: Vec<WalkScan>,
}

/// Between −1 and 1, and the same for the same numbers.
pub fn noise(a: usize, b: usize) -> f64 {
    (43_758.5 * ((a * 7919 + b * 104_729) as f64).sin()).fract()
}

pub fn address(access_point: usize) -> String {
    format!("02:00:00:00:0b:{access_point:02x}")
}

/// Each walk has a bias of its own for each access point, so its scans are alike.
pub fn walk(number: usize) -> Walk {
    let start_ms = START_MS + 300_000 * number as i64;
    let xy = |seconds: f64| {
        let x = if number.is_multiple_of(2) { seconds } else { 40.0 - seconds };
        [x + 2.0, 2.0 + 0.3 * (number % 7) as f64]
    };
    let scan = |index: usize| {
        let seconds = 2.0 * index as f64 - 1.0;
        let [x, y] = xy(seconds);
        let level = |access_point: usize| {
            let distance =
                (x - 4.0 * access_point as f64).hypot(y - 6.0 * (access_point % 2) as f64);
            let level = -38.0 - 26.0 * (1.0 + distance).log10()
                + 5.0 * noise(number, access_point)
                + 1.5 * noise(100 * number + index, 50 + access_point);
            (address(access_point), level.round() as i32)
        };
        WalkScan {
            ms: start_ms + 1000 * seconds as i64,
            xy: [x, y],
            readings: (0..ACCESS_POINTS).map(level).collect(),
        }
    };
    Walk {
        waypoints: [0, 20, 40]
            .map(|seconds| (start_ms + 1000 * seconds, xy(seconds as f64)))
            .into(),
        scans: (0..22).map(scan).collect(),
    }
}

impl Walk {
    /// Each reading, with its scan.
    pub fn readings(&self) -> impl Iterator<Item = (&WalkScan, &str, i32)> {
        self.scans
            .iter()
            .flat_map(|scan| scan.readings.iter().map(move |(name, level)| (scan, &**name, *level)))
    }

    /// As the Indoor Location Competition logs it, with a cached reading in each scan.
    pub fn as_trace(&self) -> String {
        let mut text = String::from(
            "#\tstartTime:0\n#\tSiteID:a\tSiteName:s\tFloorName:F9\n#\tBrand:B\tModel:M1\n",
        );
        for scan in &self.scans {
            let ms = scan.ms;
            text += &format!("{ms}\tTYPE_ACCELEROMETER\t0.1\t0.2\t9.8\t3\n");
            text += &format!(
                "{ms}\tTYPE_WIFI\tcached\t{}\t-30\t2412\t{}\n",
                address(ms as usize / 2000 % 12),
                ms - 9000
            );
            for (name, level) in &scan.readings {
                text += &format!("{ms}\tTYPE_WIFI\t\t{name}\t{level}\t2412\t{}\n", ms - 400);
            }
        }
        for (ms, [x, y]) in self.waypoints.iter().rev() {
            text += &format!("{ms}\tTYPE_WAYPOINT\t{x}\t{y}\n");
        }
        text
    }

    pub fn waypoint_rows(&self, prefix: &str) -> String {
        self.waypoints.iter().map(|(ms, [x, y])| format!("{prefix}{ms},{x},{y}\n")).collect()
    }

    pub fn reading_rows(&self, prefix: &str) -> String {
        self.readings()
            .map(|(scan, name, level)| format!("{prefix}{},{name},{level}\n", scan.ms))
            .collect()
    }
}

/// Walks as one wide table of their placed scans. `extra` names the columns after x and y, and gives
/// their cells from a walk's number and a scan.
pub fn wide_table(walks: usize, extra: &str, cells: impl Fn(usize, &WalkScan) -> String) -> String {
    let names: String =
        (0..ACCESS_POINTS).map(|access_point| address(access_point) + ",").collect();
    let mut text = format!("{names}x,y{extra}\n");
    for number in 0..walks {
        for scan in &walk(number).scans[1..21] {
            let levels: String =
                scan.readings.iter().map(|(_, level)| format!("{level},")).collect();
            text += &format!("{levels}{},{}{}\n", scan.xy[0], scan.xy[1], cells(number, scan));
        }
    }
    text
}
