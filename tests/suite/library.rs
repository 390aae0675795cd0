//! The interface for Rust programs.

use std::thread;

use latentloc::{Locator, Settings, Status, Survey};

use crate::support::*;

#[test]
fn a_locator_shared_between_threads_answers_as_predict_does() {
    let lab = Lab::with_survey();
    lab.train("run", "--steps 60");
    let printed = rows(&lab.ok("predict run test.csv"));
    let locator = Locator::open(lab.path("run")).unwrap();
    let survey = Survey::read(lab.path("test.csv")).unwrap();
    thread::scope(|scope| {
        for (scan, row) in survey.scans().zip(&printed) {
            let locator = &locator;
            scope.spawn(move || {
                let respelt = scan
                    .readings
                    .iter()
                    .map(|&(name, level)| (name.to_uppercase().replace(':', "-"), level));
                let answer = locator.locate(&Vec::from_iter(respelt)).unwrap();
                assert!(
                    (answer.spot.xy.unwrap()[0] - row["x"].parse::<f64>().unwrap()).abs() < 1e-3
                );
                assert_eq!(answer.spot.floor.as_deref(), Some(&*row["floor"]));
                assert_eq!(answer.status.to_string(), row["status"]);
            });
        }
    });
    let unheard =
        [("elsewhere", -40.0), ("02:00:00:00:0a:00", 100.0), ("02:00:00:00:0a:01", f32::NAN)];
    assert_eq!(locator.locate(&unheard).unwrap().status, Status::NoSignal);
    assert!(Locator::open(lab.path("nowhere")).is_err());
}

#[test]
fn fit_writes_a_run_that_the_commands_open() {
    let lab = Lab::with_survey();
    let survey = Survey::read(lab.path("")).unwrap();
    let settings = Settings::preset("fast").unwrap().set("model.encoder", "32,16").unwrap();
    let locator = latentloc::fit(&survey, &settings, lab.path("run")).unwrap();
    let readings: Vec<_> = survey.test_scans().map(|scan| scan.readings).collect();
    let answers = locator.locate_all(&readings).unwrap();
    let errors = answers.iter().zip(survey.test_scans()).map(|(answer, scan)| {
        let [ours, truth] = [answer.spot.xy.unwrap(), scan.spot.xy.unwrap()];
        (ours[0] - truth[0]).hypot(ours[1] - truth[1])
    });
    let scored: serde_json::Value =
        serde_json::from_str(&lab.ok("evaluate run test.csv --json")).unwrap();
    assert!(
        (mean(errors) - figure(&scored, "mean_2d")).abs() < 1e-3
            && figure(&scored, "mean_2d") < 3.5
    );

    let unknown = Settings::default().set("method", "forest").unwrap();
    assert!(latentloc::fit(&survey, &unknown, lab.path("other")).is_err());
    assert!(!lab.path("other").exists());
}
