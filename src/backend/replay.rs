//! Replaying a recorded step, once it is shown to do what the step itself does.

use anyhow::{Result, ensure};
use tch::Tensor;

/// Of the change that the trial steps make. Rounding moves it far less, and a stale input far more.
const TOLERANCE: f64 = 0.02;

pub type Recording = Box<dyn Fn() -> Result<()>>;

pub struct Replay {
    /// The recording reads these, so each step's inputs are copied into them.
    inputs: Vec<Tensor>,
    recording: Recording,
}

impl Replay {
    /// Records `step` and tries it against the real thing. Either way, `state` ends as it began.
    /// None if the real thing is not finite, which is for training to report.
    ///
    /// `state` is all that a step changes. `prepare` seeds trial step 0, 1 or 2 and gives its inputs.
    pub fn verified(
        state: &[&Tensor],
        prepare: &mut dyn FnMut(usize) -> Vec<Tensor>,
        step: &dyn Fn(&[Tensor]),
        record: impl FnOnce(&[Tensor]) -> Result<Recording>,
    ) -> Result<Option<Self>> {
        let before: Vec<Tensor> = state.iter().map(|tensor| tensor.copy()).collect();
        let take_changes = || -> Vec<Tensor> {
            let undo = |(tensor, before): (&&Tensor, &Tensor)| {
                let change = *tensor - before;
                tensor.shallow_clone().copy_(before);
                change
            };
            state.iter().zip(&before).map(undo).collect()
        };

        (0..3).for_each(|trial| step(&prepare(trial)));
        let expected = take_changes();
        let size = |tensor: &Tensor| tensor.norm().double_value(&[]);
        if !expected.iter().all(|change| size(change).is_finite()) {
            return Ok(None);
        }
        let inputs: Vec<Tensor> = prepare(0).iter().map(Tensor::copy).collect();
        let recording = record(&inputs);
        take_changes();
        let replay = Self { inputs, recording: recording? };
        let replayed = (0..3).try_for_each(|trial| replay.run(&prepare(trial)));
        let found = take_changes();
        replayed?;

        let agrees = expected
            .iter()
            .zip(&found)
            .all(|(expected, found)| size(&(expected - found)) <= TOLERANCE * size(expected));
        ensure!(agrees, "its replays differ from eager steps");
        Ok(Some(replay))
    }

    pub fn run(&self, inputs: &[Tensor]) -> Result<()> {
        self.inputs.iter().zip(inputs).for_each(|(slot, input)| slot.shallow_clone().copy_(input));
        (self.recording)()
    }
}
