//! The gateway's code objects.

use wharf::{Config, Wharf};
use wharf_gateway::{
    Format, Gateway, Matrix, Mode, Monoid, Multiply, Place, Policy, Product, Values,
};
use wharf_tests::{Setting, Standin};

#[test]
fn the_gateway_uses_the_architectures_that_it_was_built_for() {
    let gpu = Place::Gpus(1);
    for (capability, place) in
        [(90, gpu), (95, gpu), (110, gpu), (115, gpu), (120, gpu), (80, Place::Cpu)]
    {
        Standin::hip(6).set(Setting::Capability(capability)).run(|_| {
            let gateway = Gateway::new(&Wharf::private(&Config::new())?);
            gateway.set_policy(Policy::new().with_mode(Mode::Always));
            let (offsets, indices) = ([0, 3, 5, 6, 6], [1, 2, 3, 2, 3, 3]);
            let l = Matrix::<u64>::new(Format::ByColumn, (4, 4), &offsets, &indices, Values::None)?;
            let c = gateway.masked_dot(&Product::new(&l, &l, &l), Monoid::Plus, Multiply::Pair)?;
            let triangles = gateway.reduce(&c.value, Monoid::Plus)?;
            assert_eq!((triangles.value, triangles.place, c.place), (4, place, place));
            Ok(())
        });
    }
}
