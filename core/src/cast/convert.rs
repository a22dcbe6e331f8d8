//! Converts a dense run of elements with the processor.
//!
//! A loop for each pair of types would be over two hundred loops for each instruction set. So a
//! conversion is a short list of *stages*, which pass a batch through buffers in the L1 cache, by way
//! of `f32`, `f64` or `i64`. The common pairs have one stage. Each stage is a plain loop that the
//! compiler vectorises: for NEON or SSE2 as the target has them, and once more for AVX2.
//! With AVX2, the two stages for `f16` leave all but their last few numbers to `f16c`.

use core::mem::MaybeUninit;
use core::slice;

use super::ElementType::{self, *};
use super::rounding::*;
use super::rule::{Limits, Rule, Scale};
use crate::pack::InstructionSet;

/// The numbers that go through the stages together. Each part of a complex source counts as one.
const BATCH: usize = 128;

/// Room for a batch of the widest type.
#[repr(align(64))]
struct BatchBuffer(MaybeUninit<[u8; BATCH * ComplexF64.bytes()]>);

#[derive(Clone, Copy, Debug)]
enum Stage {
    /// Copies numbers of this size.
    Copy(usize),
    /// Reverses the bytes of numbers of this size.
    Swap(usize),
    Convert(ElementType, ElementType),
    /// Converts a 64-bit integer to `f64`, or an `f64` to `f32`, and rounds to odd.
    RoundToOdd(ElementType),
    /// Applies the scale to `f64`s.
    Scale,
    /// Looks for `f64`s that overflow, and moves nothing.
    CheckFloats,
    /// The same for `i64`s.
    CheckIntegers,
    /// Follows each number of this size with a zero.
    AddImaginary(usize),
}

type Stages = heapless::Vec<Stage, 9>;

/// The stages of a rule. The last of them always writes its output.
fn stages(rule: &Rule, checks: bool) -> Stages {
    let (src, dst) = (rule.src.element(), rule.dst.element());
    let (from, to, scaled) = (src.part(), dst.part(), rule.scale.is_some());
    let checks = checks && !matches!(to, Bool | F64);
    let mut stages = Stages::new();
    let mut add = |wanted: bool, stage| stages.extend(wanted.then_some(stage));

    add(rule.src.is_swapped(), Stage::Swap(from.bytes()));
    if from == to && from != Bool && !scaled {
        add(rule.is_identity(), Stage::Copy(from.bytes()));
    } else if from.integer_range().and(to.integer_range()).is_some() && !scaled {
        add(from.bytes() < I64.bytes(), Stage::Convert(from, I64));
        add(checks, Stage::CheckIntegers);
        add(true, Stage::Convert(I64, to));
    } else {
        // An `f32` holds every value of the types that are smaller than it.
        let widened = if from.bytes() < F32.bytes() { F32 } else { from };
        let to_half = matches!(to, F16 | Bf16);
        add(widened != from, Stage::Convert(from, F32));
        if widened != F32 || scaled || checks || !(to_half || to == F32) {
            let rounds_again = matches!(from, I64 | U64) && to != F64 && !scaled;
            add(rounds_again, Stage::RoundToOdd(from));
            add(!rounds_again && from != F64, Stage::Convert(widened, F64));
            add(scaled, Stage::Scale);
            add(checks, Stage::CheckFloats);
            add(to_half, Stage::RoundToOdd(F64));
            add(!to_half && to != F64, Stage::Convert(F64, to));
        }
        add(to_half, Stage::Convert(F32, to));
    }
    add(src.parts() < dst.parts(), Stage::AddImaginary(to.bytes()));
    add(rule.dst.is_swapped(), Stage::Swap(to.bytes()));
    stages
}

/// One thread's state while it converts a part of a cast.
pub(super) struct Converter<'a> {
    rule: &'a Rule,
    stages: Stages,
    limits: Limits,
    factors: Option<Factors<'a>>,
    overflowed: bool,
}

impl<'a> Converter<'a> {
    /// `period` is the number of consecutive elements that share a scale. Overflow is looked for
    /// only if `checks` is set.
    pub(super) fn new(rule: &'a Rule, period: usize, checks: bool) -> Self {
        let parts = rule.src.element().parts();
        let factors = rule.scale.as_ref().map(|scale| Factors::new(scale, period, parts));
        let (stages, limits) = (stages(rule, checks), rule.limits());
        Self { rule, stages, limits, factors, overflowed: false }
    }

    /// Whether any finite value has overflowed so far.
    pub(super) fn overflowed(&self) -> bool {
        self.overflowed && self.rule.dst.element() != Bool
    }

    /// Converts `count` elements, which are those of the cast from number `first` on.
    ///
    /// # Safety
    ///
    /// The processor runs `set`. That many elements are readable at `src` and writable at `dst`, at
    /// any alignment, and the two share no byte.
    pub(super) unsafe fn convert(
        &mut self,
        set: InstructionSet,
        (src, dst): (*const u8, *mut u8),
        first: usize,
        count: usize,
    ) {
        // SAFETY: the caller's contract is the same, and both sets include AVX2 and F16C.
        unsafe {
            match set {
                #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
                InstructionSet::Avx2 | InstructionSet::Avx512 => {
                    self.convert_with_avx2(src, dst, first, count)
                }
                _ => self.convert_batches::<false>(src, dst, first, count),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`convert`](Self::convert).
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[target_feature(enable = "avx2,f16c")]
    unsafe fn convert_with_avx2(&mut self, src: *const u8, dst: *mut u8, first: usize, n: usize) {
        // SAFETY: the caller's contract is the same.
        unsafe { self.convert_batches::<true>(src, dst, first, n) }
    }

    /// # Safety
    ///
    /// As for [`convert`](Self::convert). With `F16C`, the processor has those instructions.
    #[inline(always)]
    unsafe fn convert_batches<const F16C: bool>(
        &mut self,
        src: *const u8,
        dst: *mut u8,
        first: usize,
        count: usize,
    ) {
        let (from, to) = (self.rule.src.element(), self.rule.dst.element());
        let mut buffers = [const { BatchBuffer(MaybeUninit::uninit()) }; 2];
        let mut spare = buffers.each_mut().map(|buffer| buffer.0.as_mut_ptr().cast::<u8>());
        let (parts, mut done) = (from.parts(), 0);
        while done < count {
            let elements = (count - done).min(BATCH / parts);
            let (mut input, mut numbers) =
                (src.wrapping_add(done * from.bytes()), elements * parts);
            for index in 0..self.stages.len() {
                let (stage, is_last) = (self.stages[index], index + 1 == self.stages.len());
                let output = if is_last { dst.wrapping_add(done * to.bytes()) } else { spare[0] };
                let run = Run { input, output, numbers };
                // SAFETY: the input is the caller's or the previous stage's output. This stage's
                // output is the caller's or the other buffer, which has room for any batch.
                unsafe { self.run::<F16C>(stage, run, (first + done) * parts) };
                match stage {
                    Stage::CheckFloats | Stage::CheckIntegers => continue,
                    Stage::AddImaginary(_) => numbers *= 2,
                    _ => {}
                }
                (input, spare) = (output, [spare[1], spare[0]]);
            }
            done += elements;
        }
    }

    /// Runs one stage on the source's numbers from number `first` on.
    ///
    /// # Safety
    ///
    /// The run is valid for the stage's types. With `F16C`, the processor has those instructions.
    #[inline(always)]
    unsafe fn run<const F16C: bool>(&mut self, stage: Stage, run: Run, first: usize) {
        let Limits { below, above, least, most } = self.limits;
        // SAFETY: each loop reads and writes the types that its stage names.
        unsafe {
            match stage {
                Stage::Copy(bytes) => run.input.copy_to(run.output, run.numbers * bytes),
                Stage::Swap(2) => run.map(u16::swap_bytes),
                Stage::Swap(4) => run.map(u32::swap_bytes),
                Stage::Swap(_) => run.map(u64::swap_bytes),
                Stage::Convert(from, to) => run.convert::<F16C>(from, to),
                Stage::RoundToOdd(I64) => run.map(i64_to_odd_f64),
                Stage::RoundToOdd(U64) => run.map(u64_to_odd_f64),
                Stage::RoundToOdd(_) => run.map(f64_to_odd_f32),
                Stage::Scale => {
                    let factors = self.factors.as_mut().expect("a rule that scales has factors");
                    self.overflowed |= run.scale(factors.at(first));
                }
                Stage::CheckFloats => {
                    self.overflowed |=
                        run.any(|x: f64| x.is_finite() & ((x <= below) | (x >= above)))
                }
                Stage::CheckIntegers => {
                    self.overflowed |= run.any(|x: i64| (x < least) | (x > most))
                }
                Stage::AddImaginary(4) => run.map(|x: u32| [x, 0]),
                Stage::AddImaginary(_) => run.map(|x: u64| [x, 0]),
            }
        }
    }
}

/// The input and the output of one stage.
///
/// A run is *valid* for two types if its numbers are readable at `input` as the first and writable
/// at `output` as the second, at any alignment, and the two share no byte. Every method needs that,
/// and one that is given `F16C` also needs a processor with those instructions.
#[derive(Clone, Copy)]
struct Run {
    input: *const u8,
    output: *mut u8,
    numbers: usize,
}

impl Run {
    #[inline(always)]
    unsafe fn map<S, D>(self, convert: impl Fn(S) -> D) {
        let (input, output) = (self.input.cast::<S>(), self.output.cast::<D>());
        for index in 0..self.numbers {
            // SAFETY: the run is valid for `S` and `D`.
            unsafe {
                output.add(index).write_unaligned(convert(input.add(index).read_unaligned()))
            };
        }
    }

    /// Tests every number, since an early exit would keep the loop from being vectorised.
    #[inline(always)]
    unsafe fn any<S>(self, test: impl Fn(S) -> bool) -> bool {
        let mut found = false;
        for index in 0..self.numbers {
            // SAFETY: the run is valid for `S`.
            found |= test(unsafe { self.input.cast::<S>().add(index).read_unaligned() });
        }
        found
    }

    /// Returns whether a finite value became infinite.
    #[inline(always)]
    unsafe fn scale(self, [scales, offsets]: [&[f64]; 2]) -> bool {
        // SAFETY: the run is valid for `f64`, and an array of bytes needs no alignment.
        let input = unsafe { slice::from_raw_parts(self.input.cast::<[u8; 8]>(), self.numbers) };
        let (scales, offsets) = (&scales[..input.len()], &offsets[..input.len()]);
        let mut overflowed = false;
        for index in 0..input.len() {
            let x = f64::from_ne_bytes(input[index]);
            let y = x * scales[index] + offsets[index];
            overflowed |= x.is_finite() & y.is_infinite();
            // SAFETY: the run is valid for `f64`.
            unsafe { self.output.cast::<f64>().add(index).write_unaligned(y) };
        }
        overflowed
    }

    /// With `F16C`, converts the whole vectors by those instructions. Returns the rest of the run.
    #[inline(always)]
    unsafe fn rest_after_f16c<const F16C: bool>(self, from: ElementType, to: ElementType) -> Self {
        let Self { input, output, numbers } = self;
        let done = match F16C {
            // SAFETY: the run is valid for these types, and the caller vouches for the processor.
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            true => unsafe { super::f16c::convert((from, input), (to, output), numbers) },
            _ => 0,
        };
        Self {
            input: input.wrapping_add(done * from.bytes()),
            output: output.wrapping_add(done * to.bytes()),
            numbers: numbers - done,
        }
    }

    /// Converts between one of the pairs that [`stages`] uses.
    #[inline(always)]
    unsafe fn convert<const F16C: bool>(self, from: ElementType, to: ElementType) {
        // SAFETY: each loop reads and writes the types of its pattern.
        unsafe {
            match (from, to) {
                (Bool, I64) => self.map(|x: u8| i64::from(x != 0)),
                (I8, I64) => self.map::<i8, i64>(i64::from),
                (I16, I64) => self.map::<i16, i64>(i64::from),
                (I32, I64) => self.map::<i32, i64>(i64::from),
                (U8, I64) => self.map::<u8, i64>(i64::from),
                (U16, I64) => self.map::<u16, i64>(i64::from),
                (U32, I64) => self.map::<u32, i64>(i64::from),

                (I64, Bool) => self.map(|x: i64| x != 0),
                (I64, I8 | U8) => self.map(|x: i64| x as u8),
                (I64, I16 | U16) => self.map(|x: i64| x as u16),
                (I64, I32 | U32) => self.map(|x: i64| x as u32),
                (I64, I64 | U64) => self.map(|x: i64| x),

                (Bool, F32) => self.map(|x: u8| f32::from(x != 0)),
                (I8, F32) => self.map::<i8, f32>(f32::from),
                (I16, F32) => self.map::<i16, f32>(f32::from),
                (U8, F32) => self.map::<u8, f32>(f32::from),
                (U16, F32) => self.map::<u16, f32>(f32::from),
                (F16, F32) => self.rest_after_f16c::<F16C>(F16, F32).map(f16_to_f32),
                (Bf16, F32) => self.map(bf16_to_f32),

                (F32, F16) => self.rest_after_f16c::<F16C>(F32, F16).map(f32_to_f16),
                (F32, Bf16) => self.map(f32_to_bf16),

                (I32, F64) => self.map::<i32, f64>(f64::from),
                (I64, F64) => self.map(|x: i64| x as f64),
                (U32, F64) => self.map::<u32, f64>(f64::from),
                (U64, F64) => self.map(|x: u64| x as f64),
                (F32, F64) => self.map::<f32, f64>(f64::from),

                (F64, Bool) => self.map(|x: f64| x != 0.0),
                (F64, I8) => self.map(|x| saturate(x, i8::MIN.into(), i8::MAX.into()) as i8),
                (F64, I16) => self.map(|x| saturate(x, i16::MIN.into(), i16::MAX.into()) as i16),
                (F64, I32) => self.map(|x| saturate(x, i32::MIN, i32::MAX)),
                (F64, I64) => self.map(|x: f64| x as i64),
                (F64, U8) => self.map(|x| saturate(x, 0, u8::MAX.into()) as u8),
                (F64, U16) => self.map(|x| saturate(x, 0, u16::MAX.into()) as u16),
                (F64, U32) => self.map(saturate_to_u32),
                (F64, U64) => self.map(|x: f64| x as u64),
                (F64, F32) => self.map(|x: f64| x as f32),

                _ => unreachable!("no stage converts {from} to {to}"),
            }
        }
    }
}

/// The scale and the offset of each number in a window of the source. With these written out, the
/// loop that scales is vectorised even if every element has another scale than its neighbour.
struct Factors<'a> {
    scale: &'a Scale,
    /// The consecutive numbers that share a pair.
    period: usize,
    is_complex: bool,
    /// The position of the window within a cycle through all the pairs, once it is filled.
    start: Option<usize>,
    window: [[f64; 2 * BATCH]; 2],
}

impl<'a> Factors<'a> {
    const fn new(scale: &'a Scale, period: usize, parts: usize) -> Self {
        let window = [[0.0; 2 * BATCH]; 2];
        Self { scale, period: period * parts, is_complex: parts > 1, start: None, window }
    }

    /// The scales and the offsets of a batch from number `first` on. A short cycle is written once.
    #[inline(always)]
    fn at(&mut self, first: usize) -> [&[f64]; 2] {
        let cycle = self.period * self.scale.count;
        let skipped = self.start.map(|start| (first % cycle + cycle - start) % cycle);
        let skipped = skipped.filter(|&skipped| skipped <= BATCH).unwrap_or_else(|| {
            self.fill(first % cycle);
            0
        });
        self.window.each_ref().map(|values| &values[skipped..])
    }

    fn fill(&mut self, start: usize) {
        let [scales, offsets] = &mut self.window;
        let (mut index, mut left) = (start / self.period, self.period - start % self.period);
        let mut at = 0;
        while at < scales.len() {
            let ([scale, offset], end) = (self.scale.pairs[index], scales.len().min(at + left));
            scales[at..end].fill(scale);
            offsets[at..end].fill(offset);
            (at, index, left) = (end, (index + 1) % self.scale.count, self.period);
        }
        if self.is_complex {
            // Adding -0 changes no value, not even the sign of a zero.
            offsets.iter_mut().skip(1).step_by(2).for_each(|offset| *offset = -0.0);
        }
        self.start = Some(start);
    }
}
