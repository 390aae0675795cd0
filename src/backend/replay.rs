//! Replaying a recorded step, once it is shown to do what the step itself does.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use tch::{Kind, Tensor};

/// Of the change that the trial steps make. Rounding moves it far less, and a stale input far more.
const TOLERANCE: f64 = 0.02;

pub type Recording = Box<dyn Fn() -> Result<()>>;

pub struct Replay {
    /// The recording reads its inputs from here, where one operation copies all of a step's.
    slots: Tensor,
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
        let inputs = prepare(0);
        let slots = Tensor::cat(&as_words(&inputs), 0);
        let recording = record(&views_into(&slots, &inputs));
        take_changes();
        let replay = Self { slots, recording: recording? };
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
        _ = Tensor::f_cat_out(&self.slots, &as_words(inputs), 0)?;
        (self.recording)()
    }
}

/// The order in which inputs are laid end to end: wider numbers first, so that each is aligned.
fn layout(inputs: &[Tensor]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..inputs.len());
    order.sort_by_key(|&index| Reverse(inputs[index].kind().elt_size_in_bytes()));
    order
}

/// Each input's bits as a list of 32-bit words, in the order of [`layout`].
fn as_words(inputs: &[Tensor]) -> Vec<Tensor> {
    let words = |index: usize| inputs[index].contiguous().view([-1]).view_dtype(Kind::Int);
    layout(inputs).into_iter().map(words).collect()
}

/// The parts of `words`, with the types and shapes of the `inputs` that they were made of.
fn views_into(words: &Tensor, inputs: &[Tensor]) -> Vec<Tensor> {
    let sizes = Vec::from_iter(as_words(inputs).iter().map(|words| words.numel() as i64));
    let mut parts =
        Vec::from_iter(layout(inputs).into_iter().zip(words.split_with_sizes(sizes, 0)));
    parts.sort_by_key(|&(index, _)| index);
    let view = |(index, part): (usize, Tensor)| {
        part.view_dtype(inputs[index].kind()).view_as(&inputs[index])
    };
    parts.into_iter().map(view).collect()
}
