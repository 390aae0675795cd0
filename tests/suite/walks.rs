//! Reading walks as they are logged.

use std::collections::HashSet;

use latentloc::Survey;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{support::*, walking::*};

/// The survey has the scans of these walks, each where it was taken and with its fresh readings.
#[track_caller]
fn assert_reads_as(lab: &Lab, data: &str, walks: &[Walk], to_survey: fn([f64; 2]) -> [f64; 2]) {
    let survey = Survey::read(lab.path(data)).unwrap_or_else(|error| panic!("{data}: {error:#}"));
    let expected: Vec<_> = walks.iter().flat_map(|walk| walk.scans.iter().enumerate()).collect();
    assert_eq!(survey.scans().count(), expected.len(), "{data}");
    for (found, (index, scan)) in survey.scans().zip(expected) {
        let mut readings: Vec<_> =
            found.readings.iter().map(|&(name, level)| (name.to_owned(), level as i32)).collect();
        readings.sort();
        assert_eq!(readings, scan.readings, "{data}");
        assert_eq!(found.spot.xy.is_some(), (1..21).contains(&index), "{data}: scan {index}");
        for (found, expected) in found.spot.xy.into_iter().flatten().zip(to_survey(scan.xy)) {
            assert!((found - expected).abs() < 1e-6, "{data}: {found} against {expected}");
        }
    }
}

fn in_degrees([x, y]: [f64; 2]) -> [f64; 2] {
    [20.0 + x / 71_700.0, 50.0 + y / 111_200.0]
}

fn as_sensor_log(walk: &Walk, frequency: &str) -> String {
    let seconds = |ms: i64| (ms - walk.scans[0].ms) as f64 / 1e3;
    let mut text = String::from(
        "% LogFile created by the 'GetSensorData' App\n% WIFI data: 'WIFI;AppTimestamp(s)'\n\n",
    );
    for (scan, name, level) in walk.readings() {
        let time = seconds(scan.ms);
        text += &format!(
            "ACCE;{time};1;0.1;0.2;9.8;3\nWIFI;{time};{};a;b;{name};{frequency}{level}\n",
            500.0 + time
        );
    }
    for &(ms, xy) in &walk.waypoints {
        let [longitude, latitude] = in_degrees(xy);
        text += &format!("POSI;{};1;{latitude};{longitude};2;7\n", seconds(ms));
    }
    text
}

#[test]
fn every_kind_of_log_gives_the_scans_where_they_were_taken() {
    let lab = Lab::new();
    let walks = [walk(0), walk(1)];
    let as_is = |xy| xy;

    lab.write("one.txt", walks[0].as_trace() + "1772445700000\tTYPE_WIFI\tcut\t02:00");
    assert_reads_as(&lab, "one.txt", &walks[..1], as_is);
    let traces = walks.each_ref().map(Walk::as_trace);
    lab.write("site/B1/path_data_files/a.txt", &traces[0]);
    lab.write("site/F1/path_data_files/b.txt", traces[1].replace('\n', "\r\n"));
    lab.write("site/F1/path_data_files/c.txt", "#\tstartTime:0\n5\tTYPE_WAYPOINT\t1\t1\n");
    lab.write("site/F1/notes.txt", "The lift was out of order.");
    lab.write("site/F1/geojson_map.json", "{}");
    assert_reads_as(&lab, "site", &walks, as_is);
    lab.write(
        "site.zip",
        zipped(&[("s/B1/a.txt", traces[0].as_bytes()), ("s/F1/b.txt", traces[1].as_bytes())]),
    );
    assert_reads_as(&lab, "site.zip", &walks, as_is);
    let found = lab.inspect("site");
    assert_eq!(found["train"]["floors"][0]["name"], "floor B1");
    assert!(found["oddities"].to_string().contains("cached readings left out: 44"));

    lab.write("ipin/logfile_1.txt", as_sensor_log(&walks[0], "2412;"));
    lab.write("ipin/logfile_2.txt", as_sensor_log(&walks[1], ""));
    assert_reads_as(&lab, "ipin", &walks, in_degrees);

    let joined = |rows: &dyn Fn(usize) -> String| rows(0) + &rows(1);
    lab.write(
        "long/scans.csv",
        format!("time,bssid,rssi\n{}", joined(&|n| walks[n].reading_rows(""))),
    );
    lab.write(
        "long/where.csv",
        format!("walk,time,x,y\n{}", joined(&|n| walks[n].waypoint_rows(&format!("w{n},")))),
    );
    assert_reads_as(&lab, "long", &walks, as_is);
    assert_eq!(lab.inspect("long")["train"]["traces"], 3, "w0, w1 and the scans on neither");

    for (name, walk) in ["monday", "tuesday"].iter().zip(&walks) {
        let record = |scan: &WalkScan| {
            let fresh = scan.readings.iter().map(|(name, level)| (name.clone(), *level, scan.ms));
            let readings = fresh.chain([(address(3), -30, scan.ms - 20_000)]);
            let wifi: Vec<_> =
                readings.map(|(name, level, ms)| serde_json::json!({"bssid": name, "rssi": level, "lastSeen": ms})).collect();
            serde_json::json!({"timestamp": scan.ms, "wifi": wifi}).to_string() + "\n"
        };
        lab.write(&format!("json/{name}.jsonl"), walk.scans.iter().map(record).collect::<String>());
        lab.write(
            &format!("json/{name}-waypoints.csv"),
            format!("time,x,y\n{}", walk.waypoint_rows("")),
        );
    }
    assert_reads_as(&lab, "json", &walks, as_is);
    assert_reads_as(&lab, "json/tuesday.jsonl", &walks[1..], as_is);
}

#[test]
fn rows_of_ids_and_levels_are_read_from_a_folder_a_date() {
    let lab = Lab::new();
    for date in ["2019-02-19", "2019-03-25"] {
        lab.write(&format!("d/{date}/rssis.csv"), "001:-50,002:-60\n\n002:-41\n");
        lab.write(&format!("d/{date}/coordinates.csv"), "-53.5,5,1.00\n-50,5,1.00\n-46,5,1.00\n");
        let time = date.replace('-', "") + "160945826\n";
        lab.write(&format!("d/{date}/timestamps.csv"), time.repeat(3));
    }
    let survey = Survey::read(lab.path("d")).unwrap();
    let scans: Vec<_> =
        survey.scans().map(|scan| (scan.readings, scan.spot.xy.unwrap()[0])).collect();
    let day = [
        (vec![("001", -50.0), ("002", -60.0)], -53.5),
        (vec![], -50.0),
        (vec![("002", -41.0)], -46.0),
    ];
    assert_eq!(scans, [day.clone(), day].concat());
    lab.write("d/2019-03-25/rssis.csv", "001:-50\n002:-6O\n001:-40\n");
    lab.fails("inspect d", 1, &["2019-03-25", "line 2", "-6O"]);
}

#[test]
fn waypoints_may_name_a_floor_once_and_say_how_long_the_walker_stood() {
    let lab = Lab::new();
    lab.write("w/scans/1.csv", "time,AP1,AP2\n5,-40,-50\n15,-41,-52\n25,-42,-54\n");
    lab.write(
        "w/waypoints/1.csv",
        "start_time,end_time,x,y,floor,label\n0,10,2,0,2F,P0\n20,30,8,0,,P1\n",
    );
    let survey = Survey::read(lab.path("w")).unwrap();
    let spots: Vec<_> = survey
        .scans()
        .map(|scan| {
            (scan.spot.xy.unwrap()[0], scan.spot.floor.as_deref(), scan.spot.room.is_some())
        })
        .collect();
    assert_eq!(spots, [2.0, 5.0, 8.0].map(|x| (x, Some("2F"), false)));
}

#[test]
fn waypoints_that_cannot_be_matched_are_refused() {
    let lab = Lab::new();
    lab.write("a/scans.csv", format!("time,bssid,rssi\n{}", walk(0).reading_rows("")));
    lab.write("a/waypoints.csv", "time,x,y\n2026-03-02 11:00:00,0,0\n2026-03-02 11:00:40,40,0\n");
    lab.fails("inspect a", 1, &["time zone"]);
    lab.write("a/waypoints.csv", "at,x,y\n2026-03-02 10:00:00,0,0\n2026-03-02 10:00:40,40,0\n");
    lab.fails("inspect a", 1, &["waypoints.csv", "NAME=time"]);
    assert_eq!(lab.inspect("a --column at=time")["train"]["positions"], 20);
    lab.write("a/waypoints.csv", "time,x,y\n0,0,0\n9,9,0\n0,5,5\n");
    lab.fails("inspect a", 1, &["line 4", "line 2", "trace"]);

    lab.write("b/one.txt", walk(0).as_trace());
    lab.write("b/two.txt", walk(1).as_trace().replace("SiteID:a", "SiteID:b"));
    lab.fails("inspect b", 1, &["another site"]);
    lab.write("joined.txt", walk(0).as_trace() + &walk(1).as_trace());
    lab.fails("inspect joined.txt", 1, &["another log begins"]);
    lab.write("joined.txt", as_sensor_log(&walk(0), "") + &as_sensor_log(&walk(1), ""));
    lab.fails("inspect joined.txt", 1, &["another log begins"]);
    lab.write("b/two.txt", walk(1).as_trace().replacen("\t-30\t", "\t-3O\t", 1));
    lab.fails("inspect b", 1, &["two.txt", "line 5", "-3O"]);
}

#[test]
fn predict_leaves_out_cached_readings_and_names_each_scans_walk_and_time() {
    let lab = Lab::new();
    for number in 0..6 {
        let floor = ["B1", "F1"][number % 2];
        lab.write(&format!("site/{floor}/{number}.txt"), walk(number).as_trace());
    }
    lab.ok("train site --preset knn --out run");
    let new = walk(9);
    lab.write("=new.txt", new.as_trace());
    lab.write("fresh.csv", format!("time,bssid,rssi\n{}", new.reading_rows("")));
    let finished = lab.run("predict run =new.txt").succeeded();
    assert!(finished.err.contains("cached readings left out: 22"));
    assert!(finished.out.starts_with("scan,x,y,floor,radius_90,status,trace,time\n"));
    let printed = rows(&finished.out);
    assert_eq!(
        [&printed[1]["trace"], &printed[1]["time"]],
        ["'=new", &new.scans[1].ms.to_string()]
    );
    assert_eq!(numbers(&printed, "x"), numbers(&rows(&lab.ok("predict run fresh.csv")), "x"));

    // The two floors sound alike, so some answers are on the wrong one, which is one floor away.
    let off: HashSet<String> =
        lab.csv("run/predictions.csv").into_iter().map(|row| row["floor_error"].clone()).collect();
    assert!(off.contains("1") && !off.contains("2"), "{off:?}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_traces_lines_may_come_in_any_order(lines in Just(Vec::from_iter(walk(0).as_trace().lines().map(String::from))).prop_shuffle()) {
        let lab = Lab::new();
        lab.write("walk.txt", lines.join("\n"));
        assert_reads_as(&lab, "walk.txt", &[walk(0)], |xy| xy);
    }

    #[test]
    fn a_damaged_log_is_read_or_refused(at in 0_usize..9000, length in 0_usize..40, junk in "[-0-9;.\t\nA-Z]{0,6}", is_ipin: bool) {
        let lab = Lab::new();
        let mut log = if is_ipin { as_sensor_log(&walk(0), "") } else { walk(0).as_trace() };
        log.replace_range(at..at + length, &junk);
        lab.write("walk.txt", log);
        prop_assert!(matches!(lab.run("inspect walk.txt").status, Some(0 | 1)));
    }
}
