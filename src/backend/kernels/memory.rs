//! The only place where a tensor's memory becomes a slice.
//!
//! Clones of a `Tensor` share its memory, so `&mut Tensor` does not prove that a slice is unique.
//! Kernels therefore write only to a [`Buffer`], which no one else has seen, or through
//! [`disjoint_slices`], which checks.

use std::{
    mem::MaybeUninit,
    ops::Range,
    slice,
    sync::{Mutex, PoisonError},
};

use tch::{Device, Kind, Tensor, kind::Element};

use crate::backend::threads::in_parallel;

const VALUES_PER_BLOCK: usize = 2048;

/// A new matrix that is filled in full and has no clones.
pub struct Buffer(Tensor);

impl Buffer {
    /// Makes matrices of `rows` rows and these widths, with `part_rows` rows to a thread. `work` fills
    /// a few rows of each at a time. It is given the first row's number, and those rows zeroed.
    pub fn fill<const N: usize>(
        rows: usize,
        widths: [usize; N],
        part_rows: usize,
        work: impl Fn(usize, [&mut [f32]; N]) + Sync,
    ) -> [Self; N] {
        // Zeroing costs next to nothing if the rows are still in the first-level cache for `work`.
        let block_rows = (VALUES_PER_BLOCK / widths.iter().sum::<usize>()).max(1);
        Self::fill_in_blocks(rows, widths, part_rows, block_rows, work)
    }

    /// The same, with `block_rows` rows of a part at a time.
    pub fn fill_in_blocks<const N: usize>(
        rows: usize,
        widths: [usize; N],
        part_rows: usize,
        block_rows: usize,
        work: impl Fn(usize, [&mut [f32]; N]) + Sync,
    ) -> [Self; N] {
        let tensors = widths
            .map(|width| Tensor::empty([rows as i64, width as i64], (Kind::Float, Device::Cpu)));
        let mut chunks = std::array::from_fn::<_, N, _>(|index| {
            let tensor = &tensors[index];
            // SAFETY: the tensor is new, so nothing else refers to it, and it outlives the slice.
            let unfilled: &mut [MaybeUninit<f32>] = unsafe {
                slice::from_raw_parts_mut(start_of::<f32>(tensor).cast(), tensor.numel())
            };
            unfilled.chunks_mut(part_rows * widths[index])
        });
        let parts = (0..rows).step_by(part_rows).map(|first_row| {
            (
                first_row,
                chunks.each_mut().map(|chunks| chunks.next().expect("every part has a chunk")),
            )
        });
        in_parallel(parts, |(first_row, mut parts)| {
            let rows = parts[0].len() / widths[0];
            for start in (0..rows).step_by(block_rows) {
                let end = rows.min(start + block_rows);
                let mut widths = widths.iter();
                let blocks = parts.each_mut().map(|part| {
                    let width = widths.next().expect("every part has a width");
                    zeroed(&mut part[start * width..end * width])
                });
                work(first_row + start, blocks);
            }
        });
        tensors.map(Self)
    }

    pub fn values(&self) -> &[f32] {
        values(&self.0)
    }

    pub fn values_mut(&mut self) -> &mut [f32] {
        // SAFETY: the tensor has no clones, `fill` filled it, and `self` is borrowed uniquely.
        unsafe { slice::from_raw_parts_mut(start_of(&self.0), self.0.numel()) }
    }

    pub fn into_tensor(self) -> Tensor {
        self.0
    }
}

fn zeroed(part: &mut [MaybeUninit<f32>]) -> &mut [f32] {
    part.fill(MaybeUninit::new(0.0));
    // SAFETY: every element has just been written.
    unsafe { part.assume_init_mut() }
}

/// For a kernel to read. It must not write to the tensor through tch while it holds the slice.
pub(super) fn values<T: Element>(tensor: &Tensor) -> &[T] {
    // SAFETY: `start_of` checks the layout, and the functions here give out no `&mut` to memory that
    // a kernel can also read.
    unsafe { slice::from_raw_parts(start_of(tensor), tensor.numel()) }
}

/// Runs `work` on slices of tensors to change and of tensors to read.
///
/// # Panics
/// If one to change shares memory with any of the others, or with one that another thread is changing.
pub fn disjoint_slices<const N: usize>(
    changed: [&Tensor; N],
    read: &[Tensor],
    work: impl FnOnce([&mut [f32]; N], Vec<&[f32]>),
) {
    for (index, tensor) in changed.iter().enumerate() {
        let ours = span(tensor);
        for theirs in changed[..index].iter().copied().chain(read).map(span) {
            assert!(are_apart(&ours, &theirs), "a kernel's tensors overlap");
        }
    }
    let _claims = changed.map(|tensor| Claim::of(span(tensor)));
    // SAFETY: `start_of` checks the layout, and the spans were just shown not to overlap.
    let slices = changed
        .map(|tensor| unsafe { slice::from_raw_parts_mut(start_of(tensor), tensor.numel()) });
    work(slices, read.iter().map(values).collect());
}

/// The sole right to change some memory. Clones of one tensor could otherwise be changed by two
/// threads at once.
struct Claim(Range<usize>);

static CLAIMED: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

impl Claim {
    fn of(span: Range<usize>) -> Self {
        let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
        assert!(
            claimed.iter().all(|other| are_apart(&span, other)),
            "another kernel is changing this tensor"
        );
        claimed.push(span.clone());
        Self(span)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().unwrap_or_else(PoisonError::into_inner).retain(|span| *span != self.0);
    }
}

/// The addresses of a tensor's values.
fn span(tensor: &Tensor) -> Range<usize> {
    let start = start_of::<f32>(tensor).addr();
    start..start + tensor.numel() * size_of::<f32>()
}

fn are_apart(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.end <= b.start || b.end <= a.start
}

fn start_of<T: Element>(tensor: &Tensor) -> *mut T {
    assert!(
        tensor.device() == Device::Cpu
            && tensor.kind() == T::KIND
            && tensor.is_contiguous()
            && tensor.numel() > 0
    );
    tensor.data_ptr().cast()
}
