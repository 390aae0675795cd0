//! What defines each kind of autoencoder.

use latentloc::{
    backend::{self, Rows as Input},
    features::ScanTable,
    locate::Locator,
    run::{ModelFile, RunFolder},
    settings::PRESETS,
    survey::{Conventions, Dataset, Scans},
};
use tch::{Device, Kind, Tensor};

use crate::support::*;

fn load(lab: &Lab, run: &str) -> Locator {
    ModelFile::load(&RunFolder::at(lab.path(run)), Device::Cpu).unwrap().0
}

fn scans(lab: &Lab, locator: &Locator, file: &str) -> Scans {
    let survey =
        Dataset::load(&lab.path(file), None, &Conventions::default(), &|_| ()).unwrap().train;
    locator.features().vocabulary.scans_of(&survey)
}

fn inputs(locator: &Locator, scans: &Scans) -> Tensor {
    let (table, encoding) = (
        ScanTable::new(
            scans,
            locator.features().vocabulary.len(),
            locator.features().encoding.floor,
            Device::Cpu,
        ),
        locator.features().encoding,
    );
    encoding.input(encoding.values(&table.heights(&table.rows()))).to_dense()
}

fn rebuilt(locator: &Locator, inputs: &Tensor) -> Tensor {
    let autoencoder = locator.autoencoder().unwrap();
    autoencoder.decode(&autoencoder.encode(&Input::Dense(inputs.shallow_clone()), false).value)
}

fn squared(values: Tensor) -> f64 {
    values.square().sum(Kind::Double).double_value(&[])
}

#[test]
fn every_preset_learns_and_survives_saving() {
    let lab = Lab::with_survey();
    for (name, _) in PRESETS {
        let length = "--batch-size 16 --set pretrain.steps=20 --set head.dropout=0 --set train.validations=1 --set train.members=1";
        // Its convolutions are slow, and slow to learn.
        let length = format!(
            "{length} {}",
            if *name == "cnnloc2019" {
                "--steps 400 --set head.channels=8,4"
            } else {
                "--steps 120"
            }
        );
        lab.ok(&format!(
            "train train.csv --test test.csv --out {name} --threads 1 --preset {name} {length}"
        ));
        let test = &lab.json(&format!("{name}/metrics.json"))["test"];
        assert!(figure(test, "building_floor_pct") >= 90.0, "{name}: {test}");
        // The middle of the floor is 7.3 m off, and that is all that a floor classifier knows.
        assert!(
            figure(test, "mean_2d") < if *name == "nowicki2017" { 9.0 } else { 5.5 },
            "{name}: {test}"
        );
        let saved = lab.read(&format!("{name}/predictions.csv"));
        let printed = lab.ok(&format!("predict {name} test.csv --threads 1"));
        assert!(
            printed.lines().count() == 41
                && printed.lines().zip(saved.lines()).all(|(a, b)| b.starts_with(a)),
            "{name}"
        );
    }
}

#[test]
fn variants_combine() {
    let lab = Lab::with_survey();
    let all = "--steps 200 --set model.tied=true --set model.variational=true --set model.channels=3 --set loss.sparsity=l1 \
               --set loss.sparsity_weight=0.01 --set pretrain.mode=layer-wise --set pretrain.steps=20 --set corruption.mask=0.1 \
               --set input.scale=1 --set model.output=sigmoid --set loss.reconstruction=bce --set input.representation=exponential \
               --optimizer rmsprop --set train.clip_norm=5 --set train.schedule=cosine";
    assert!(figure(&lab.train("run", all)["test"], "mean_2d") < 5.5);
    let mut phases: Vec<_> =
        lab.csv("run/history.csv").into_iter().map(|row| row["phase"].clone()).collect();
    phases.dedup();
    assert_eq!(
        phases[..6],
        ["fit layer 1", "fit layer 2", "fit layer 3", "fit layer 4", "fit", "refit layer 1"]
    );
}

#[test]
fn the_linear_autoencoder_finds_the_principal_subspace() {
    let lab = Lab::with_survey();
    let flags = "--preset linear --steps 1 --set model.encoder=3 --set pretrain.steps=4000 --set train.precision=f32";
    lab.train("run", &format!("{flags} --set data.validation_fraction=0 --learning-rate 0.03"));
    let locator = load(&lab, "run");
    let data = inputs(&locator, &scans(&lab, &locator, "train.csv"));
    let (_, singular, directions) = (&data - data.mean_dim(0, true, Kind::Float)).svd(true, true);
    let (ours, best) =
        (squared(rebuilt(&locator, &data) - &data), squared(singular.narrow(0, 3, 7)));
    assert!((0.999 * best..1.01 * best).contains(&ours), "{ours} against {best}");

    let (basis, ..) = locator.autoencoder().unwrap().decoder[0].weight.tr().svd(true, true);
    let cosines = backend::to_vec(&basis.tr().mm(&directions.narrow(1, 0, 3)).svd(true, false).1);
    assert!(cosines.iter().all(|&cosine| cosine > 0.99), "{cosines:?}");
}

#[test]
fn tied_layers_share_one_matrix() {
    let lab = Lab::with_survey();
    lab.train("run", "--preset tied --steps 20");
    let locator = load(&lab, "run");
    let (autoencoder, names) = (locator.autoencoder().unwrap(), locator.to_tensors());
    for (depth, layer) in autoencoder.encoder.iter().enumerate() {
        assert!(layer.weight.is_set_to(&autoencoder.mirror_of(depth).weight));
        assert!(!names.contains_key(&format!("network0.decoder.{depth}.weight")));
        assert!(names.contains_key(&format!("network0.decoder.{depth}.bias")));
    }
}

#[test]
fn sparse_codes_are_sparse() {
    let lab = Lab::with_survey();
    let activity = |name: &str, flags: &str| {
        lab.train(
            name,
            &format!("--steps 500 --batch-size 32 --learning-rate 0.05 --set data.validation_fraction=0 {flags}"),
        );
        let codes = rows(&lab.ok(&format!("encode {name} test.csv")));
        mean((1..=16).flat_map(|unit| numbers(&codes, &format!("z{unit}"))).map(f64::abs))
    };
    let kl = activity("kl", "--preset sparse --set loss.sparsity_weight=3");
    assert!(
        (kl - 0.05).abs() < 0.02
            && activity("off", "--preset sparse --set loss.sparsity=none") > 4.0 * kl,
        "{kl}"
    );
    assert!(
        3.0 * activity(
            "l1",
            "--preset plain --set loss.sparsity=l1 --set loss.sparsity_weight=0.3"
        ) < activity("plain", "--preset plain")
    );
}

#[test]
fn denoising_moves_corrupted_held_out_scans_towards_the_clean_ones() {
    let lab = Lab::with_survey();
    lab.train("run", "--preset denoising --steps 800 --learning-rate 0.01 --set data.validation_fraction=0 --set loss.reconstruction_weight=5");
    lab.write(
        "masked.csv",
        edited(&lab.read("test.csv"), |row, cells| {
            if row > 0 {
                (cells[row % 10], cells[(row * 3 + 1) % 10]) = ("100".into(), "100".into());
            }
        }),
    );
    let locator = load(&lab, "run");
    let [clean, masked] =
        ["test.csv", "masked.csv"].map(|file| inputs(&locator, &scans(&lab, &locator, file)));
    let (before, after) = (squared(&masked - &clean), squared(rebuilt(&locator, &masked) - &clean));
    assert!(after < 0.6 * before, "{after} against {before}");

    let (printed, truth) = (rows(&lab.ok("reconstruct run test.csv")), lab.csv("test.csv"));
    let strongest = |rows: &Rows| mean(numbers(&rows[..20].to_vec(), "02:00:00:00:0a:02"));
    assert!((strongest(&printed) - strongest(&truth)).abs() < 3.0);
}

#[test]
fn samples_resemble_the_data() {
    let lab = Lab::with_survey();
    lab.train("run", "--preset variational --steps 800 --learning-rate 0.01 --set data.validation_fraction=0 --set model.encoder=32,32,4 --set loss.kl_weight=0.3 --set input.exponent=1");
    lab.write("samples.csv", lab.ok("sample run --count 300"));
    assert_ne!(lab.ok("sample run"), lab.ok("sample run --seed 2"));
    let locator = load(&lab, "run");
    let [drawn, real] =
        ["samples.csv", "train.csv"].map(|file| inputs(&locator, &scans(&lab, &locator, file)));
    let spread = |rows: &Tensor| rows.var_dim(0, false, false).sum(Kind::Double).double_value(&[]);
    let to_nearest = Tensor::cdist(&drawn, &real, 2.0, None).amin(1, false);
    // Each is near some real scan, and together they vary as real ones do.
    assert!(squared(to_nearest) / 300.0 < 0.25 * spread(&real));
    let ratio = spread(&drawn) / spread(&real);
    assert!((0.4..1.6).contains(&ratio), "{ratio}");

    lab.train("plain", "--steps 5");
    lab.fails("sample plain", 1, &["--preset variational"]);
}

#[test]
fn a_frozen_encoder_keeps_its_pretrained_weights() {
    let lab = Lab::with_survey();
    let codes = |name: &str, flags: &str| {
        lab.train(name, &format!("--set pretrain.mode=end-to-end --set pretrain.steps=20 {flags}"));
        lab.ok(&format!("encode {name} test.csv"))
    };
    let frozen = codes("a", "--steps 5 --set train.freeze_encoder=true");
    assert_eq!(frozen, codes("b", "--steps 40 --set train.freeze_encoder=true"));
    assert_ne!(frozen, codes("c", "--steps 5"));
}

#[test]
fn images_train_through_the_same_model() {
    let lab = Lab::new();
    let header =
        |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<u8>>();
    // Class 0 is an upright bar, and class 1 a lying one.
    let pixel = |image: usize, at: usize| {
        if [at % 7, at / 7][image % 2] == image / 2 % 6 { 200 + (image % 50) as u8 } else { 0 }
    };
    let pixels = (0..120).flat_map(|image| (0..42).map(move |at| pixel(image, at)));
    lab.write(
        "bars/train-images-idx3-ubyte",
        header(&[0x0803, 120, 6, 7]).into_iter().chain(pixels).collect::<Vec<_>>(),
    );
    lab.write("bars/train-labels-idx1-ubyte", [header(&[0x0801, 120]), [0, 1].repeat(60)].concat());
    lab.ok(&format!(
        "train bars --preset convolutional --steps 200 --batch-size 32 --out run {SMALL}"
    ));
    assert_eq!(lab.json("run/metrics.json")["test"]["room_pct"], 100.0);
    assert_eq!(load(&lab, "run").autoencoder().unwrap().encoder[0].weight.size()[2..], [5, 5]);
}

#[test]
fn a_convolution_sees_related_access_points_together() {
    let lab = Lab::new();
    lab.write(
        "a.csv",
        format!("AP1,AP2,AP3,AP4,room\n{}", "-50,100,-60,100,a\n100,-50,100,-60,b\n".repeat(10)),
    );
    lab.ok(&format!("train a.csv --preset convolutional --steps 2 --out run {SMALL}"));
    let order = load(&lab, "run").blueprint.features.vocabulary.access_points;
    let at = |name: &str| order.iter().position(|other| other == name).unwrap();
    assert_eq!([at("AP1").abs_diff(at("AP3")), at("AP2").abs_diff(at("AP4"))], [1, 1]);
}
