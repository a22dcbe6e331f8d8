//! What the benchmark can show without a GPU: each layout's route, and whether its bytes arrived.

use std::fmt;

use wharf_core::plan::Route;
use wharf_core::quantity::Size;

use super::report::{Row, ShapeRow};
use super::statistics::distinct;
use super::table::write_table;
use crate::layout::Direction;

/// Writes a line for each layout, with the meanings of its routes below, and a line for each shape.
pub(super) fn write(
    f: &mut fmt::Formatter<'_>,
    rows: &[Row<'_>],
    shapes: &[ShapeRow],
) -> fmt::Result {
    if !rows.is_empty() {
        write_layouts(f, rows)?;
        let routes = distinct(rows.iter().map(|row| row.route)).into_iter();
        let meanings = routes.map(|route| vec![route.name().into(), meaning(route).into()]);
        write_table(f, vec!["route".into(), "how the bytes move".into()], meanings, |_| false)?;
    }
    if !shapes.is_empty() {
        let lines = shapes.iter().map(|ShapeRow { name, measurement }| {
            let (size, right) = (Size(measurement.payload_bytes), measurement.wrong.is_empty());
            vec![name.to_string(), size.to_string(), verdict(right)]
        });
        let header = ["shape", "payload", "bytes"].map(String::from);
        write_table(f, header.into(), lines, |column| column == 1)?;
    }
    Ok(())
}

/// Writes a table with a column of routes for each memory and direction.
fn write_layouts(f: &mut fmt::Formatter<'_>, rows: &[Row<'_>]) -> fmt::Result {
    let memories = distinct(rows.iter().map(|row| row.memory)).into_iter();
    let ways = Vec::from_iter(memories.flat_map(|it| [(it, Direction::Up), (it, Direction::Down)]));
    let mut header = vec!["layout".into(), "payload".into()];
    header.extend(ways.iter().map(|(memory, direction)| format!("{memory} {direction}")));
    header.push("bytes".into());

    let lines = distinct(rows.iter().map(|row| row.case)).into_iter().map(|case| {
        let rows = Vec::from_iter(rows.iter().filter(|row| row.case == case));
        let mut cells = vec![case.name.clone(), Size(case.layout.payload_bytes).to_string()];
        cells.extend(ways.iter().map(|&way| {
            let row = rows.iter().find(|row| (row.memory, row.direction) == way);
            row.map_or("-", |row| row.route.name()).into()
        }));
        cells.push(verdict(rows.iter().all(|row| row.wrong.is_empty())));
        cells
    });
    write_table(f, header, lines, |column| column == 1)
}

/// The cell that says whether the bytes were right.
pub(super) fn verdict(right: bool) -> String {
    if right { "right" } else { "WRONG" }.into()
}

const fn meaning(route: Route) -> &'static str {
    match route {
        Route::Vendor => "The driver's own copy is the best way, so Wharf calls it",
        Route::Kernel => "One kernel reads the source and writes the destination",
        Route::Carried => "The source travels in the parameter of a kernel",
        Route::Small => "One thread packs or unpacks a pinned buffer, which moves in one step",
        Route::Staged => "Threads pack or unpack one pinned buffer while the device moves the next",
        Route::Streaming => "Threads pack or unpack pinned buffers while one kernel moves them all",
        Route::Host => "Threads copy from the source to the destination",
        Route::Relay => "One device fills pinned buffers, and the other empties them",
        Route::Temporary => "The sides overlap, so the bytes pass through a temporary",
        Route::Nothing => "Each element is its own destination, so nothing moves",
    }
}
