//! The CPU's path against a naive model. `tests/c/graphblas.c` checks each built-in operator.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayon::ThreadPoolBuilder;
use wharf::{Backend, Config, Result, Status, Wharf};
use wharf_gateway::{Element, Format, Gateway, Matrix, Monoid, Multiply, Product, Type, Values};
use wharf_tests::assert_fails;

use crate::sample::{Sample, lengths};

fn gateway() -> Result<Gateway> {
    Ok(Gateway::new(&Wharf::private(&Config::new().with_backend(Backend::Host))?))
}

/// A matrix whose rows are `spread` apart.
fn random<T: Element>(
    rng: &mut Rng,
    rows: usize,
    spread: u64,
    lengths: &[usize],
    value: fn(&mut Rng) -> T,
) -> Result<Matrix<'static, T, u64>> {
    let Sample { offsets, indices, .. } = Sample::new(rng, Type::Bool, rows, lengths, 2);
    let values: Vec<_> = indices.iter().map(|_| value(rng)).collect();
    let indices: Vec<_> = indices.iter().map(|row| row * spread).collect();
    Matrix::new(Format::ByColumn, (rows * spread as usize, lengths.len()), offsets, indices, values)
}

fn column<T: Element>(values: Values<'static, T>, len: u32) -> Result<Matrix<'static, T>> {
    Matrix::new(Format::ByColumn, (len as usize, 1), vec![0, len], Vec::from_iter(0..len), values)
}

fn map<T: Element>(matrix: &Matrix<'_, T, u64>) -> BTreeMap<(usize, usize), T> {
    matrix.entries().map(|(row, col, value)| ((col, row), value.unwrap())).collect()
}

/// C by its definition, keyed by column and row.
fn model<T: Element>(
    allowed: impl Iterator<Item = (usize, usize)>,
    [a, b]: [&Matrix<'_, T, u64>; 2],
    add: fn(T, T) -> T,
    multiply: fn(T, T) -> T,
) -> BTreeMap<(usize, usize), T> {
    let (a, b) = (map(a), map(b));
    let entry = |(j, i)| {
        let terms = a
            .range((i, 0)..(i + 1, 0))
            .filter_map(|(&(_, k), &x)| Some(multiply(x, *b.get(&(j, k))?)));
        Some(((j, i), terms.reduce(add)?))
    };
    allowed.filter_map(entry).collect()
}

#[test]
fn a_product_is_as_defined_in_every_format_with_either_mask_and_flipped() -> Result<()> {
    let (gateway, rng) = (gateway()?, &mut Rng::with_seed(5));
    // Rows that are far apart get no table of marks.
    for (spread, formats) in [(1, 8), (1 << 20, 2)] {
        let [a, b, mask] = [(500, 60), (500, 50), (60, 50)].map(|(rows, cols)| {
            let lengths = lengths(rng, cols, rows);
            random(rng, rows, if rows == 500 { spread } else { 1 }, &lengths, |rng| rng.i32(-3..9))
        });
        let (a, b, mask) = (a?, b?, mask?);
        let all = model(map(&mask).into_keys(), [&a, &b], i32::wrapping_add, |x, y| x - y);
        let true_ones = map(&mask).into_iter().filter(|&(_, value)| value != 0).map(|(key, _)| key);
        let flipped = model(true_ones, [&a, &b], i32::min, |x, y| y - x);
        for bits in 0..formats {
            let format =
                |bit: u8| if bits >> bit & 1 == 0 { Format::ByColumn } else { Format::ByRow };
            let (mask, a, b) =
                (mask.to_format(format(0))?, a.to_format(format(1))?, b.to_format(format(2))?);
            let product = Product::new(&mask, &a, &b);
            let c = gateway.masked_dot(&product, Monoid::Plus, Multiply::Minus)?.value;
            assert_eq!((c.format(), c.shape()), (mask.format(), mask.shape()));
            assert_eq!(map(&c), all);
            assert_eq!(
                map(&gateway
                    .masked_dot(&product.valued().flipped(), Monoid::Min, Multiply::Minus)?
                    .value),
                flipped
            );
        }
    }
    Ok(())
}

#[test]
fn user_defined_types_and_operators_run() -> Result<()> {
    type Triple = [u32; 3];
    let add: fn(Triple, Triple) -> Triple = |x, y| [x[0] + y[0], x[1].max(y[1]), x[2] ^ y[2]];
    let multiply: fn(Triple, Triple) -> Triple = |x, y| [x[1], y[0], x[2] * y[2]];
    let (gateway, rng) = (gateway()?, &mut Rng::with_seed(6));
    let lengths = lengths(rng, 80, 80);
    let a = random(rng, 80, 1, &lengths, |rng| [(); 3].map(|()| rng.u32(..1000)))?;
    let c = gateway.masked_dot_with(&Product::new(&a, &a, &a), add, multiply)?;
    assert_eq!(map(&c), model(map(&a).into_keys(), [&a, &a], add, multiply));
    assert_eq!(gateway.reduce_with(&a, [0; 3], add)?, map(&a).into_values().fold([0; 3], add));

    for values in [Values::Shared([1, 2, 3]), vec![[1, 2, 3]; 200_001].into()] {
        assert_eq!(gateway.reduce_with(&column(values, 200_001)?, [0; 3], add)?, [200_001, 2, 3]);
    }
    assert_eq!(gateway.reduce_with(&column(vec![].into(), 0)?, [7; 3], add)?, [7; 3]);
    Ok(())
}

#[test]
fn floats_do_not_depend_on_the_number_of_threads() -> Result<()> {
    let (gateway, rng) = (gateway()?, &mut Rng::with_seed(7));
    let lengths = [vec![1, 100_000, 100_000], lengths(rng, 97, 300)].concat();
    let (a, mask) = (
        random(rng, 150_000, 1, &lengths, Rng::f32)?,
        random(rng, 100, 1, &[100; 100], Rng::bool)?,
    );
    let [one, three] = [1, 3].map(|threads| {
        ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let c =
                gateway.masked_dot(&Product::new(&mask, &a, &a), Monoid::Plus, Multiply::Times)?;
            Result::<_>::Ok((map(&c.value), gateway.reduce(&a, Monoid::Plus)?))
        })
    });
    assert!(one? == three?);
    Ok(())
}

#[test]
fn integers_wrap_and_min_and_max_pass_over_nan() -> Result<()> {
    let gateway = gateway()?;
    assert_eq!(gateway.reduce(&column(vec![127i8, 1].into(), 2)?, Monoid::Plus)?.value, -128);
    assert_eq!(
        gateway.reduce(&column(Values::Shared(3u8), 6)?, Monoid::Times)?.value,
        (729 % 256) as u8
    );
    assert_eq!(gateway.reduce(&column(Values::<u8>::None, 300)?, Monoid::Plus)?.value, 44);
    let some = column(vec![f64::NAN, 2.0, f64::NAN, -1.0].into(), 4)?;
    assert_eq!(
        [gateway.reduce(&some, Monoid::Min)?.value, gateway.reduce(&some, Monoid::Max)?.value],
        [-1.0, 2.0]
    );
    assert!(gateway.reduce(&some, Monoid::Plus)?.value.is_nan());
    assert!(gateway.reduce(&column(vec![f32::NAN; 40].into(), 40)?, Monoid::Min)?.value.is_nan());
    Ok(())
}

#[test]
fn operands_that_do_not_fit_are_refused() -> Result<()> {
    let gateway = gateway()?;
    let (one, three) = (column(Values::Shared(1u8), 1)?, column(Values::Shared(1u8), 3)?);
    let dot = |product| gateway.masked_dot(&product, Monoid::Plus, Multiply::Times);
    assert_fails(
        dot(Product::new(&one, &one, &three)),
        Status::InvalidSize,
        "A has 1 row and B has 3",
    );
    assert_fails(
        dot(Product::new(&three, &one, &one)),
        Status::InvalidSize,
        "the mask is 3 x 1, and the product 1 x 1",
    );

    let (user, pattern) =
        (column(Values::Shared([1u8; 2]), 1)?, column(Values::<[u8; 2]>::None, 1)?);
    assert_eq!(dot(Product::new(&pattern, &three, &three))?.value.values(), vec![3].into());
    assert_fails(
        dot(Product::new(&user, &one, &one).valued()),
        Status::InvalidValue,
        "only a structural mask",
    );
    assert_fails(
        gateway.reduce(&user, Monoid::Plus),
        Status::InvalidValue,
        "needs user-defined operators",
    );
    assert_fails(
        gateway.reduce_with(&pattern, [0; 2], |x, _| x),
        Status::InvalidValue,
        "has no values",
    );
    Ok(())
}
