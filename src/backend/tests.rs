//! Each kernel against the tch operation that it replaces, and the check on graph replay.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::bail;
use tch::{Device, Kind, Tensor, kind::FLOAT_CPU};

use super::{Mode, Recording, Replay, Rows, SparseRows, ops, threads};
use crate::settings::Precision;

/// Rows and width. The largest are split between threads.
const SIZES: [(i64, i64); 6] = [(1, 1), (1, 7), (3, 16), (5, 33), (67, 129), (257, 933)];

/// Varied values that do not depend on libtorch's generator, which tests share.
fn values(shape: &[i64], seed: f64) -> Tensor {
    let count = Tensor::arange(shape.iter().product::<i64>(), (Kind::Double, Device::Cpu));
    ((count + seed).square() * 0.37).sin().to_kind(Kind::Float).reshape(shape)
}

/// With spare slots and repeated columns.
fn sparse(rows: i64, width: i64) -> SparseRows {
    let slots = [rows, width / 8 + 2];
    SparseRows {
        columns: (values(&slots, 5.0).abs() * (width as f64 - 0.01)).to_kind(Kind::Int64),
        values: values(&slots, 6.0).relu(),
        width,
    }
}

#[track_caller]
fn assert_agrees(inputs: &[Tensor], operation: impl Fn(&[Tensor]) -> Tensor) {
    let [plain, tuned] = [false, true].map(|tuned| {
        let inputs: Vec<Tensor> =
            inputs.iter().map(|input| input.copy().set_requires_grad(true)).collect();
        let output = Mode { tuned, precision: Precision::F32 }.during(|| operation(&inputs));
        let loss = (&output * values(&output.size(), 9.0)).sum(Kind::Float);
        [output]
            .into_iter()
            .chain(Tensor::run_backward(&[loss], &inputs, false, false))
            .collect::<Vec<_>>()
    });
    for (plain, tuned) in plain.iter().zip(&tuned) {
        let scale = plain.abs().max().double_value(&[]).max(1.0);
        assert!(tuned.allclose(plain, 0.0, 1e-4 * scale, false), "{:?}", plain.size());
    }
}

#[test]
fn kernels_match_plain_tch() {
    for (rows, width) in SIZES {
        let input = Rows::Sparse(sparse(rows, 50));
        let target = sparse(rows, width);
        assert_agrees(&[values(&[50, width], 1.0), values(&[width], 2.0)], |t| {
            ops::linear(&input, &t[0], Some(&t[1]))
        });
        assert_agrees(&[values(&[50, width], 1.0)], |t| ops::linear(&input, &t[0], None));
        let bases = values(&[rows, width], 4.0).relu() * 80.0;
        assert!(ops::power(&bases, 2.7).allclose(&bases.pow_tensor_scalar(2.7), 1e-5, 0.0, false));
        let columns = sparse(rows + 1, width).columns.narrow(0, 1, rows);
        assert!(ops::values_at(&target, &columns).allclose(
            &target.to_dense().gather(1, &columns, false),
            1e-6,
            0.0,
            false
        ));
        assert!(ops::packed(target.shallow_clone()).to_dense().equal(&target.to_dense()));
        threads::on_own_threads(4, false, || {
            let inputs =
                [values(&[rows, 90], 1.0), values(&[90, width], 2.0), values(&[width], 3.0)];
            assert_agrees(&inputs, |t| {
                ops::linear(&Rows::Dense(t[0].shallow_clone()), &t[1], Some(&t[2]))
            });
        })
        .unwrap();
        for spread in [1.0, 60.0] {
            let matrix = || values(&[rows, width], 1.0) * spread;
            if width > 1 {
                assert_agrees(
                    &[matrix(), values(&[width], 2.0) * spread, values(&[width], 3.0)],
                    |t| ops::layer_norm_gelu(&t[0], &t[1], &t[2]),
                );
            }
            assert_agrees(&[matrix()], |t| ops::cross_entropy(&t[0], &target));
            let heard = Rows::Dense(target.to_dense() * 3.0).to_sparse();
            assert_agrees(&[values(&[rows, 2 * width], 1.0) * spread], |t| {
                ops::scan_error(&t[0], &heard)
            });
            assert_agrees(&[matrix()], |t| {
                ops::squared_error(&t[0], &Rows::Sparse(sparse(rows, width)))
            });
        }
    }
}

#[test]
fn a_gradient_through_the_kernels_can_be_differentiated_again() {
    let input = sparse(5, 50);
    let target = sparse(5, 9);
    // The second weight is used twice, as a tied one is.
    let weights = [values(&[50, 9], 1.0), values(&[9], 2.0), values(&[9], 3.0)];
    assert_agrees(&weights, |t| {
        let hidden = ops::linear(&Rows::Sparse(input.shallow_clone()), &t[0], Some(&t[1]));
        let code = ops::layer_norm_gelu(&hidden, &t[1], &t[2]);
        let loss = ops::cross_entropy(&code, &target)
            * ops::squared_error(&code, &Rows::Sparse(target.shallow_clone()));
        let slopes = Tensor::run_backward(&[&loss], t, true, true);
        slopes.iter().fold(loss, |sum, slope| sum + slope.square().sum(Kind::Float))
    });
}

#[test]
fn kernels_step_aside_where_they_cannot_serve() {
    let rows = sparse(5, 50);
    assert_agrees(&[rows.values.copy(), values(&[50, 9], 1.0)], |t| {
        ops::linear(&Rows::Sparse(rows.with_values(ops::power(&t[0], 2.0))), &t[1], None)
    });
    assert_agrees(&[values(&[5, 50], 1.0), rows.values.copy()], |t| {
        ops::cross_entropy(&t[0], &rows.with_values(t[1].shallow_clone()))
    });
    assert_agrees(&[values(&[2, 3, 8], 1.0), values(&[8], 2.0), values(&[8], 3.0)], |t| {
        ops::layer_norm_gelu(&t[0], &t[1], &t[2])
    });
    // Rows that need no gradient keep nothing for the way back.
    assert_agrees(&[values(&[8], 2.0), values(&[8], 3.0)], |t| {
        ops::layer_norm_gelu(&values(&[5, 8], 1.0), &t[0], &t[1])
    });
    // A graph that is kept can be gone through twice.
    assert_agrees(&[values(&[5, 50], 1.0)], |t| {
        let loss = ops::cross_entropy(&t[0], &rows);
        &loss + Tensor::run_backward(&[&loss], t, true, false)[0].norm()
    });
}

#[test]
fn adam_refuses_tensors_that_share_memory() {
    let step =
        ops::AdamStep { betas: [0.9, 0.999], epsilon: 1e-8, rate: 0.1, l2: 0.0, shrink: 1.0 };
    let refuses = |weights: &Tensor, moments: &Tensor, gradient: &Tensor| {
        catch_unwind(AssertUnwindSafe(|| {
            ops::adam(weights, moments, &[gradient.shallow_clone()], step)
        }))
        .is_err()
    };
    let weights = values(&[4], 1.0);
    let moments = values(&[2, 4], 2.0).abs();
    let gradient = values(&[4], 3.0);
    assert!(!refuses(&weights, &moments, &gradient));
    assert!(refuses(&weights, &moments, &weights) && refuses(&moments.get(1), &moments, &gradient));
}

#[test]
fn a_panic_in_a_kernel_unwinds_in_rust_and_restores_the_mode() {
    let past_the_end = SparseRows { width: 933, ..sparse(257, 2000) };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mode = Mode { tuned: true, precision: Precision::Bf16 };
        mode.during(|| ops::cross_entropy(&values(&[257, 933], 1.0), &past_the_end))
    }));
    assert!(outcome.is_err());
    assert_eq!(Mode::current().precision, Precision::F32);
}

/// Stands in for CUDA's capture. The recording reads input `stale` only once, as a graph would read
/// a number from the host.
fn try_replay(stale: Option<usize>, capture_fails: bool) -> anyhow::Result<()> {
    let weights = Tensor::ones([4], FLOAT_CPU);
    let step_on = |weights: &Tensor, inputs: &[Tensor]| {
        _ = weights.shallow_clone().g_add_(&(&inputs[0] * &inputs[1]))
    };
    let record = |inputs: &[Tensor]| -> anyhow::Result<Recording> {
        step_on(&weights, inputs);
        if capture_fails {
            bail!("no capture");
        }
        let seen = |(index, input): (usize, &Tensor)| {
            if stale == Some(index) { input.copy() } else { input.shallow_clone() }
        };
        let weights = weights.shallow_clone();
        let inputs = inputs.iter().enumerate().map(seen).collect::<Vec<_>>();
        Ok(Box::new(move || {
            step_on(&weights, &inputs);
            Ok(())
        }))
    };
    let mut prepare = |trial| vec![values(&[4], trial as f64), Tensor::from(1.0 + trial as f32)];
    let replay =
        Replay::verified(&[&weights], &mut prepare, &|inputs| step_on(&weights, inputs), record);
    assert!(weights.equal(&weights.ones_like()), "the trial left a trace");
    replay.map(drop)
}

#[test]
fn a_replay_is_used_only_if_it_matches_eager_steps() {
    try_replay(None, false).unwrap();
    for stale in [0, 1] {
        assert!(try_replay(Some(stale), false).unwrap_err().to_string().contains("differ"));
    }
    assert!(try_replay(None, true).is_err());

    let weights = Tensor::ones([4], FLOAT_CPU);
    let diverge = |_: &[Tensor]| _ = weights.shallow_clone().fill_(f64::NAN);
    let replay = Replay::verified(&[&weights], &mut |_| Vec::new(), &diverge, |_| {
        bail!("no graph is to blame")
    });
    assert!(replay.unwrap().is_none() && weights.equal(&weights.ones_like()));
}
