//! What defines each kind of autoencoder.

use std::collections::HashMap;

use tch::{Kind, Tensor};

use crate::support::*;

/// The first network's stored weights, by name.
fn weights(lab: &Lab, run: &str) -> HashMap<String, Tensor> {
    let stored = Tensor::read_safetensors(lab.path(&format!("{run}/model.safetensors"))).unwrap();
    stored
        .into_iter()
        .filter_map(|(name, tensor)| Some((name.strip_prefix("network0.")?.into(), tensor)))
        .collect()
}

/// A table's scans in the powed representation of the model in `run`.
fn inputs(lab: &Lab, table: &str) -> Tensor {
    let model = lab.json("run/model.json");
    let floor = figure(&model["encoding"], "floor");
    let input = &model["encoding"]["input"];
    let value = |cell: &str| match cell.parse::<f64>() {
        Ok(level) if level < 0.0 => {
            figure(input, "scale")
                * ((level - floor).max(0.0) / -floor).powf(figure(input, "exponent"))
        }
        _ => 0.0,
    };
    let names = model["vocabulary"]["access_points"].as_array().unwrap();
    let row = |row: &HashMap<String, String>| {
        Vec::from_iter(names.iter().map(|name| value(&row[name.as_str().unwrap()])))
    };
    Tensor::from_slice2(&Vec::from_iter(rows(table).iter().map(row))).to_kind(Kind::Float)
}

fn squared(values: Tensor) -> f64 {
    values.square().sum(Kind::Double).double_value(&[])
}

/// Each just as it is defined.
#[test]
fn every_preset_learns_and_survives_saving() {
    let lab = Lab::with_survey();
    // The published recipes count epochs, so they need more scans to take enough steps.
    lab.write("train.csv", office(0.0, 8));
    for name in preset_names() {
        // One fit will do, except for the methods that choose their neighbours on validation.
        let one_fit = if name.ends_with("knn") { "" } else { "--set data.validation_fraction=0" };
        // Convolutions are slow, and these few scans need only a few of them.
        let narrow = "--set head.channels=12,8 --learning-rate 0.006";
        let flags = if name == "cnnloc2019" { narrow } else { one_fit };
        lab.ok(&format!(
            "train train.csv --test test.csv --out {name} --threads 1 --preset {name} {flags}"
        ));
        let test = &lab.json(&format!("{name}/metrics.json"))["test"];
        // The middle of the floor is 7.3 m off, and that is all that a floor classifier knows.
        let limit = if name == "nowicki2017" { 9.0 } else { 5.5 };
        let learns = figure(test, "building_floor_pct") >= 90.0 && figure(test, "mean_2d") < limit;
        assert!(learns, "{name}: {test}");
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
    let all = "--steps 500 --set model.tied=true --set model.variational=true --set model.channels=3 --set loss.sparsity=l1 \
               --set loss.sparsity_weight=0.01 --set pretrain.mode=layer-wise --set pretrain.steps=20 --set corruption.mask=0.1 \
               --set input.scale=1 --set model.output=sigmoid --set loss.reconstruction=bce --set input.representation=exponential \
               --optimizer rmsprop --set train.clip_norm=5 --set train.schedule=cosine";
    // The neighbours would locate well even if the network had learnt nothing.
    let alone = &lab.train("run", all)["network_alone"];
    assert!(figure(alone, "mean_2d") < 5.5, "{alone}");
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
    let weights = weights(&lab, "run");
    let layer = |rows: &Tensor, name: &str| {
        rows.mm(&weights[&format!("{name}.weight")]) + &weights[&format!("{name}.bias")]
    };
    let data = inputs(&lab, &lab.read("train.csv"));
    let (_, singular, directions) = (&data - data.mean_dim(0, true, Kind::Float)).svd(true, true);
    let ours = squared(layer(&layer(&data, "encoder.0"), "decoder.0") - &data);
    let best = squared(singular.narrow(0, 3, 7));
    assert!((0.999 * best..1.01 * best).contains(&ours), "{ours} against {best}");

    let (basis, ..) = weights["decoder.0.weight"].tr().svd(true, true);
    let cosines =
        Vec::<f32>::try_from(basis.tr().mm(&directions.narrow(1, 0, 3)).svd(true, false).1)
            .unwrap();
    assert!(cosines.iter().all(|&cosine| cosine > 0.99), "{cosines:?}");
}

#[test]
fn tied_layers_share_one_matrix() {
    let lab = Lab::with_survey();
    lab.train("run", "--preset tied --steps 20");
    let weights = weights(&lab, "run");
    for depth in 0..3 {
        assert!(!weights.contains_key(&format!("decoder.{depth}.weight")));
        assert!(weights.contains_key(&format!("decoder.{depth}.bias")));
    }
}

#[test]
fn a_loss_with_parameters_of_its_own_trains_them() {
    let lab = Lab::with_survey();
    lab.train(
        "run",
        "--preset plain --steps 400 --learning-rate 0.02 --set loss.centre_weight=0.1",
    );
    // They start at 0.
    let centres = &weights(&lab, "run")["loss.centres"];
    assert!(centres.abs().amax(1, false).min().double_value(&[]) > 0.1);
    let losses = numbers(&lab.csv("run/history.csv"), "centre");
    assert!(losses[losses.len() - 1] < 0.5 * losses[0]);
    lab.ok("predict run test.csv");
}

#[test]
fn the_contractive_penalty_steadies_the_code_with_and_without_the_kernels() {
    let lab = Lab::with_survey();
    let final_penalty = |name: &str, flags: &str| {
        lab.train(
            name,
            &format!("--preset contractive --steps 100 --set train.precision=f32 {flags}"),
        );
        let penalties = numbers(&lab.csv(&format!("{name}/history.csv")), "contractive");
        mean(penalties[penalties.len() - 10..].to_vec())
    };
    let tuned = final_penalty("tuned", "");
    assert!((final_penalty("plain", "--set train.tuned=false") / tuned - 1.0).abs() < 0.02);
    assert!(final_penalty("slight", "--set loss.contractive_weight=1e-9") > 2.0 * tuned);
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
                cells[row % 10] = "100".into();
                cells[(row * 3 + 1) % 10] = "100".into();
            }
        }),
    );
    let [clean, masked] = ["test.csv", "masked.csv"].map(|file| inputs(&lab, &lab.read(file)));
    let before = squared(&masked - &clean);
    let after = squared(inputs(&lab, &lab.ok("reconstruct run masked.csv")) - &clean);
    assert!(after < 0.6 * before, "{after} against {before}");

    let printed = rows(&lab.ok("reconstruct run test.csv"));
    let truth = lab.csv("test.csv");
    let strongest = |rows: &Rows| mean(numbers(&rows[..20].to_vec(), "02:00:00:00:0a:02"));
    assert!((strongest(&printed) - strongest(&truth)).abs() < 3.0);
}

#[test]
fn samples_resemble_the_data() {
    let lab = Lab::with_survey();
    lab.train("run", "--preset variational --steps 800 --learning-rate 0.01 --set data.validation_fraction=0 --set model.encoder=32,32,4 --set loss.kl_weight=0.3 --set input.exponent=1");
    lab.write("samples.csv", lab.ok("sample run --count 300"));
    assert_ne!(lab.ok("sample run"), lab.ok("sample run --seed 2"));
    let [drawn, real] = ["samples.csv", "train.csv"].map(|file| inputs(&lab, &lab.read(file)));
    let spread = |rows: &Tensor| rows.var_dim(0, false, false).sum(Kind::Double).double_value(&[]);
    let to_nearest = Tensor::cdist(&drawn, &real, 2.0, None).amin(1, false);
    // Each is near some real scan, and together they vary as real ones do.
    assert!(squared(to_nearest) / 300.0 < 0.25 * spread(&real));
    let ratio = spread(&drawn) / spread(&real);
    assert!((0.4..1.6).contains(&ratio), "{ratio}");
    assert_eq!(numbers(&lab.csv("samples.csv"), "x").len(), 300);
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
    // Nor does weight decay shrink what a phase does not train.
    assert!(weights(&lab, "a")["decoder.0.weight"].equal(&weights(&lab, "b")["decoder.0.weight"]));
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
    assert_eq!(weights(&lab, "run")["encoder.0.weight"].size()[2..], [5, 5]);
}

#[test]
fn a_convolution_sees_related_access_points_together() {
    let lab = Lab::new();
    lab.write(
        "a.csv",
        format!("AP1,AP2,AP3,AP4,room\n{}", "-50,100,-60,100,a\n100,-50,100,-60,b\n".repeat(10)),
    );
    lab.ok(&format!("train a.csv --preset convolutional --steps 2 --out run {SMALL}"));
    let order =
        lab.json("run/model.json")["vocabulary"]["access_points"].as_array().unwrap().clone();
    let at = |name: &str| order.iter().position(|other| other == name).unwrap();
    assert_eq!([at("AP1").abs_diff(at("AP3")), at("AP2").abs_diff(at("AP4"))], [1, 1]);
}

#[test]
fn training_reaches_the_same_loss_on_every_path() {
    let lab = Lab::with_survey();
    let loss = |name: &str, flags: &str| {
        // Blended batches have fewer slots with the kernels, and so draw other random numbers.
        lab.train(
            name,
            &format!("--steps 60 --set blend.share=0 --set data.validation_fraction=0 {flags}"),
        );
        numbers(&lab.csv(&format!("{name}/history.csv")), "loss")[59]
    };
    let plain = loss("plain", "--set train.tuned=false");
    assert!((loss("tuned", "--set train.precision=f32") / plain - 1.0).abs() < 2e-3);
    let rounded = loss("bf16", "--set train.precision=bf16");
    assert!(rounded != plain && (rounded / plain - 1.0).abs() < 0.05);
    assert_eq!(lab.json("bf16/metrics.json")["precision"], "bf16");
}
