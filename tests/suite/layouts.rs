//! One survey, saved as different loggers save it, gives the same answers.

use serde_json::json;

use crate::support::*;

struct Reading {
    scan: usize,
    /// Its place within the scan.
    index: usize,
    access_point: usize,
    /// 100 where not heard.
    level: i32,
    x: f64,
    y: f64,
    floor: u8,
}

fn address(index: usize) -> String {
    format!("02:00:00:00:0a:{index:02x}")
}

/// Every cell of the office's table.
fn cells() -> Vec<Reading> {
    let table = rows(&office(0.0, 2));
    let mut readings = Vec::new();
    for (scan, row) in table.iter().enumerate() {
        for access_point in 0..10 {
            readings.push(Reading {
                scan,
                index: access_point,
                access_point,
                level: row[&address(access_point)].parse().unwrap(),
                x: row["x"].parse().unwrap(),
                y: row["y"].parse().unwrap(),
                floor: row["floor"].parse().unwrap(),
            });
        }
    }
    readings
}

fn long_table(header: &str, row: impl Fn(&Reading) -> String) -> String {
    let heard = cells().into_iter().filter(|reading| reading.level != 100);
    heard.fold(format!("{header}\n"), |text, reading| text + &row(&reading) + "\n")
}

fn json_lines(record: impl Fn(&[Reading]) -> serde_json::Value) -> String {
    cells().chunks(10).map(|scan| record(scan).to_string() + "\n").collect()
}

fn place(reading: &Reading) -> String {
    format!("{},{},{}", reading.x, reading.y, reading.floor)
}

/// A workbook with inline text, as simple as the format allows.
fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
    let relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let mut files = Vec::new();
    let mut listed = String::new();
    let mut linked = String::new();
    for (index, (name, table)) in sheets.iter().enumerate() {
        let cell = |text: &str| match text.parse::<f64>() {
            Ok(_) => format!("<c><v>{text}</v></c>"),
            Err(_) => format!("<c t=\"inlineStr\"><is><t>{text}</t></is></c>"),
        };
        let rows: String = table
            .lines()
            .map(|line| format!("<row>{}</row>", line.split(',').map(cell).collect::<String>()))
            .collect();
        let sheet =
            format!("<worksheet xmlns=\"{main}\"><sheetData>{rows}</sheetData></worksheet>");
        files.push((format!("xl/worksheets/{index}.xml"), sheet));
        listed += &format!("<sheet name=\"{name}\" sheetId=\"{}\" r:id=\"r{index}\"/>", index + 1);
        linked += &format!(
            "<Relationship Id=\"r{index}\" Type=\"{relations}/worksheet\" Target=\"worksheets/{index}.xml\"/>"
        );
    }
    let book = format!(
        "<workbook xmlns=\"{main}\" xmlns:r=\"{relations}\"><sheets>{listed}</sheets></workbook>"
    );
    let root = format!(
        "<Relationship Id=\"r\" Type=\"{relations}/officeDocument\" Target=\"xl/workbook.xml\"/>"
    );
    files.push(("xl/workbook.xml".into(), book));
    files.push((
        "xl/_rels/workbook.xml.rels".into(),
        format!("<Relationships>{linked}</Relationships>"),
    ));
    files.push(("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")));
    zipped(&files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect::<Vec<_>>())
}

/// The survey's counts, and where a model trained on it puts its own scans.
fn understanding(lab: &Lab, file: &str, flags: &str) -> (Vec<f64>, Vec<[String; 3]>) {
    let found = &lab.inspect(&format!("{file} {flags}"))["train"];
    let counts =
        ["scans", "access_points", "readings", "positions"].map(|name| figure(found, name));
    _ = std::fs::remove_dir_all(lab.path("run"));
    lab.ok(&format!("train {file} {flags} --preset nn1 --out run --set data.test_fraction=0"));
    let answers = rows(&lab.ok(&format!("predict run {file}")));
    (
        counts.into(),
        answers.iter().map(|row| ["x", "y", "floor"].map(|name| row[name].clone())).collect(),
    )
}

#[test]
fn every_layout_gives_the_same_survey() {
    let lab = Lab::new();
    let wide = office(0.0, 2);
    lab.write("clean.csv", &wide);
    let expected = understanding(&lab, "clean.csv", "");

    let (header, body) = wide.split_once('\n').unwrap();
    let levels = |scan: &[Reading], marker: i32| -> serde_json::Map<_, _> {
        let level = |reading: &Reading| if reading.level == 100 { marker } else { reading.level };
        scan.iter().map(|reading| (address(reading.access_point), level(reading).into())).collect()
    };
    let with_zeros = cells().iter().fold("scan,bssid,rssi,x,y,floor\n".to_owned(), |text, r| {
        format!("{text}{},{},{},{}\n", r.scan, address(r.access_point), r.level % 100, place(r))
    });
    let files = [
        with_zeros,
        json_lines(
            |scan| json!({"x": scan[0].x, "y": scan[0].y, "floor": scan[0].floor, "rssi": levels(scan, 0)}),
        ),
        json_lines(|scan| {
            let pose = json!({"orientation": {"x": 0.1, "y": 0.2}, "position": {"x": scan[0].x, "y": scan[0].y}});
            json!({"accel": {"x": 1, "y": 2}, "pose": pose, "floor": scan[0].floor, "wifi": levels(scan, 100)})
        }),
        json_lines(
            |scan| json!({"position": [scan[0].x, scan[0].y], "floor": scan[0].floor, "wifi": levels(scan, -110)}),
        ),
        // Each reading has a time of its own.
        long_table("timestamp,bssid,rssi,x,y,floor", |r| {
            format!(
                "{},{},{},{}",
                1_700_000_000_000 + 2000 * r.scan + 3 * r.index,
                address(r.access_point),
                r.level,
                place(r)
            )
        }),
        // Some readings share one.
        long_table("time,bssid,rssi,x,y,floor", |r| {
            let time = format!(
                "2026-03-02 10:{:02}:{:02}.{:03}",
                r.scan / 12,
                r.scan % 12 * 5,
                r.index / 3 * 90
            );
            format!("{time},{},{},{}", address(r.access_point), r.level, place(r))
        }),
        long_table("time,uuid,major,minor,rssi,x,y,floor", |r| {
            format!(
                "{},f7826da6-4fa2-4e98-8024-bc5b71e0893e,1,{},{},{}",
                r.scan,
                r.access_point,
                r.level,
                place(r)
            )
        }),
        long_table("scan,transmitter,level,x,y,floor", |r| {
            format!("{},{},{},{}", r.scan, address(r.access_point), r.level, place(r))
        }),
        long_table("scan,tag,RSSI (dBm),x,y,floor", |r| {
            format!("{},lamp {},{},{}", r.scan, r.access_point, r.level, place(r))
        }),
        long_table("scan,mac,power,x,y,floor", |r| {
            format!("{},{},{},{}", r.scan, address(r.access_point), r.level, place(r))
        }),
        long_table("% Logged on a Monday\n% Time, X, Y, Floor, Address of AP, RSS", |r| {
            let comment = if r.index == 2 { "\n% a remark" } else { "" };
            format!(
                "{} {} {} {}{comment}",
                r.scan,
                place(r).replace(',', " "),
                address(r.access_point),
                r.level
            )
        }),
        long_table("ssid,scan,bssid,rssi,x,y,floor", |r| {
            format!("# free,{},{},{},{}", r.scan, address(r.access_point), r.level, place(r))
        }),
        json_lines(
            |scan| json!({"x": scan[0].x, "y": scan[0].y, "floor": scan[0].floor, "wifi": levels(&scan[..4], 100), "wifi5": levels(&scan[4..], -200)}),
        ),
        wide.replace("100,", "-104.5,"),
        format!("# Site: office\n#{header}\n{body}"),
        format!(
            "{}\n{body}",
            header.replace(",02", " (dBm),02").replace("x,y", "gt_x [m],gt_y [m]")
        ),
        format!("{header}\n{}m,m,,\n{body}", "dBm,".repeat(10)),
    ];
    for text in files {
        lab.write("a.txt", &text);
        assert_eq!(understanding(&lab, "a.txt", ""), expected, "{}", &text[..300]);
    }
    lab.write("a.xlsx", workbook(&[("About", "Surveyed in March"), ("Scans", &wide)]));
    assert_eq!(understanding(&lab, "a.xlsx", ""), expected);
}

#[test]
fn a_workbooks_sheets_are_its_splits_or_an_error() {
    let lab = Lab::new();
    let [train, test] = [office(0.0, 2), office(1.5, 1)];
    lab.write("a.xlsx", workbook(&[("Test", &test), ("Train", &train)]));
    let found = lab.inspect("a.xlsx");
    assert_eq!([&found["train"]["scans"], &found["test"]["scans"]], [80, 40]);
    lab.write("a.xlsx", workbook(&[("Monday", &train), ("Friday", &test)]));
    lab.fails("inspect a.xlsx", 1, &["several sheets", "Monday"]);
    lab.write("a.xlsx", workbook(&[("Scans", &train.replacen("\n-", "\n-o", 1))]));
    lab.fails("inspect a.xlsx", 1, &["line 2", "is not a number"]);
    lab.write("a.xlsx", &workbook(&[("Scans", &train)])[..300]);
    lab.fails("inspect a.xlsx", 1, &["damaged workbook"]);
}

#[test]
fn times_that_put_several_scans_together_are_refused() {
    let lab = Lab::new();
    let table = long_table("time,bssid,rssi,x,y,floor", |r| {
        format!("{},{},{},{}", r.scan / 2, address(r.access_point), r.level, place(r))
    });
    lab.write("a.csv", table);
    lab.fails("inspect a.csv", 1, &["line 2", "too coarse"]);

    // Each scan runs on into the next second, and the next scan starts a second later.
    let table = long_table("time,bssid,rssi,x,y,floor", |r| {
        format!("{},{},{},{}", 2 * r.scan + r.index / 5, address(r.access_point), r.level, place(r))
    });
    lab.write("a.csv", table);
    lab.fails("inspect a.csv", 1, &["go on with the scan before"]);
}

#[test]
fn a_column_or_field_that_could_be_either_is_asked_about() {
    let lab = Lab::new();
    let table = long_table("scan,uuid,name,rssi", |r| {
        format!("{0},session-{0},{1},{2}", r.scan, address(r.access_point), r.level)
    });
    lab.write("a.csv", table);
    lab.fails("inspect a.csv", 1, &["`uuid` never changes"]);
    assert_eq!(lab.inspect("a.csv --column name=address")["train"]["access_points"], 10);

    lab.write(
        "a.jsonl",
        json_lines(
            |scan| json!({"position": [1, 2], "truth": [scan[0].x, scan[0].y], "rssi": {"a": -50}}),
        ),
    );
    lab.fails("inspect a.jsonl", 1, &["two positions"]);
    assert_eq!(
        lab.inspect("a.jsonl --column truth.x=x --column truth.y=y")["train"]["positions"],
        20
    );
}

fn wigle() -> String {
    let header = "WigleWifi-1.6,appRelease=2,model=m,release=14,device=d,display=d,board=b,brand=b\n\
                  MAC,SSID,AuthMode,FirstSeen,RSSI,CurrentLatitude,CurrentLongitude,AltitudeMeters,AccuracyMeters,Type";
    long_table(header, |r| {
        let time = format!("2026-03-02 10:{:02}:{:02}", r.scan / 12, r.scan % 12 * 5);
        let position =
            format!("{},{},{},4", 50.0 + r.y * 9e-6, 20.0 + r.x * 1.4e-5, 200 + r.scan % 7);
        let network = if r.access_point < 6 { "eduroam" } else { "Guest 5G" };
        let wifi = format!(
            "{},{network},[ESS],{time},{},{position},WIFI",
            address(r.access_point),
            r.level
        );
        if r.index == 2 && r.scan < 3 {
            format!("{wifi}\n26003_1_1,,LTE,{time},-91,{position},LTE")
        } else {
            wifi
        }
    })
}

#[test]
fn a_wigle_export_is_read_without_its_mobile_networks() {
    let lab = Lab::new();
    lab.write("a.csv", wigle());
    let found = lab.inspect("a.csv");
    assert_eq!([&found["train"]["scans"], &found["train"]["access_points"]], [80, 10]);
    assert_eq!(found["units"]["degrees"], true);
    assert!(lab.ok("inspect a.csv").contains("mobile-network rows left out: 3"));
    lab.write("joined.csv", wigle() + &wigle().replace("-03-02", "-03-03"));
    assert_eq!(lab.inspect("joined.csv")["train"]["scans"], 160);
}

#[test]
fn access_points_are_kept_or_dropped_by_address_or_network_in_every_layout() {
    let lab = Lab::new();
    lab.write("wide.csv", office(0.0, 2));
    lab.write("long.csv", wigle());
    let list = |scan: &[Reading]| -> Vec<_> {
        let network = |r: &Reading| if r.access_point < 6 { "eduroam" } else { "Guest 5G" };
        scan.iter()
            .map(|r| json!({"ssid": network(r), "bssid": address(r.access_point), "rssi": r.level}))
            .collect()
    };
    lab.write(
        "lines.jsonl",
        json_lines(|scan| json!({"x": scan[0].x, "y": scan[0].y, "aps": list(scan)})),
    );
    let access_points = |arguments: &str| figure(&lab.inspect(arguments)["train"], "access_points");
    for file in ["wide.csv", "long.csv", "lines.jsonl"] {
        assert_eq!(access_points(&format!("{file} --column 02-00-00-00-0A-03=ignore")), 9.0);
        assert_eq!(access_points(&format!("{file} --drop-access-points '*0a:01'")), 9.0);
        assert_eq!(access_points(&format!("{file} --keep-access-points 020000000a04")), 1.0);
        for flags in
            ["--column nothing=ignore", "--column nothing=room", "--drop-access-points nothing"]
        {
            lab.fails(&format!("inspect {file} {flags}"), 1, &["`nothing`"]);
        }
    }
    for file in ["long.csv", "lines.jsonl"] {
        assert_eq!(access_points(&format!("{file} --keep-access-points eduroam")), 6.0);
        assert_eq!(access_points(&format!("{file} --drop-access-points 'guest*'")), 6.0);
    }
    lab.fails("inspect wide.csv --column device=address", 1, &["long tables"]);

    // The test file has no network names, and needs none.
    lab.write("test.csv", office(1.5, 1));
    lab.ok("train lines.jsonl --test test.csv --keep-access-points eduroam --preset nn1 --out run");
    assert_eq!(
        lab.json("run/model.json")["vocabulary"]["access_points"].as_array().unwrap().len(),
        6
    );
    lab.ok("evaluate run run/dataset.toml");
    assert_ne!(
        lab.ok("predict run test.csv"),
        lab.ok("predict run test.csv --drop-access-points *0a:02")
    );
    lab.fails("predict run test.csv --column nothing=ignore", 1, &["`nothing`"]);
}

#[test]
fn columns_that_may_be_coordinates_are_used_or_asked_about() {
    let lab = Lab::new();
    for names in ["x_px,y_px", "x (cm),y (cm)", "posXmm,posYmm", "true_x,true_y"] {
        lab.write("a.csv", office(0.0, 1).replace("x,y", names));
        assert_eq!(lab.inspect("a.csv")["train"]["labels"]["coordinates"], true, "{names}");
    }
    lab.write("a.csv", office(0.0, 1).replace("x,y", "cart_x,cart_y"));
    lab.fails("train a.csv", 1, &["no coordinates", "--column 'cart_x=x'"]);
    lab.ok("inspect a.csv --column cart_x=ignore");
    lab.write("a.csv", office(0.0, 1).replace("x,y", "gyro_x,gyro_y"));
    lab.ok("inspect a.csv");
    lab.write(
        "a.jsonl",
        json_lines(|scan| json!({"cart": {"x": scan[0].x, "y": scan[0].y}, "rssi": {"a": -50}})),
    );
    lab.fails("inspect a.jsonl", 1, &["cart.x"]);
    assert_eq!(
        lab.inspect("a.jsonl --column cart.x=x --column cart.y=y")["train"]["positions"],
        20
    );
}
