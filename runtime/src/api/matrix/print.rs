//! Matrices as text, for debugging. Only what is shown or compared is fetched, a block at a time.

use std::fmt::Debug;

use bytemuck::{Pod, bytes_of};
use wharf_core::{Result, error};

use super::views::extents;
use crate::{Queue, View};

/// The most elements of each matrix that a comparison holds at once.
const COMPARED: usize = 1 << 16;

/// What stands for the rows, columns or matrices that are cut.
const CUT: &str = "...";

/// Turns matrices into lines of text, with each element as `Debug` shows it.
///
/// ```
/// use wharf::View;
/// use wharf::matrix::Printer;
///
/// let text = Printer::new().limit(2).matrix(View::matrix(&[1, 40, 2, 5, 3, 6], 2, 3, 2)?)?;
/// assert_eq!(text, "2 x 3\n 1 2 ...\n40 5 ...\n");
/// # Ok::<(), wharf::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Printer<'a> {
    queue: Option<&'a Queue>,
    limit: usize,
}

impl Default for Printer<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Printer<'a> {
    /// A printer of host slices, which shows the first 8 rows, columns and matrices.
    pub const fn new() -> Self {
        Self { queue: None, limit: 8 }
    }

    /// Reads any memory, through this queue and after its earlier work.
    pub const fn on(self, queue: &'a Queue) -> Self {
        Self { queue: Some(queue), ..self }
    }

    /// Shows this many rows, columns and matrices. `usize::MAX` shows all.
    pub const fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// A matrix, or a strided batch whose third axis counts the matrices.
    pub fn matrix<T: Pod + Debug>(&self, view: View<'_, T>) -> Result<String> {
        match *view.shape() {
            [_, _, count] => self.members(count, (0..count).map(|index| view.pick(2, index))),
            _ => Ok(self.lines(view)?.join("\n") + "\n"),
        }
    }

    /// A batch of separate matrices.
    pub fn batch<T: Pod + Debug>(&self, matrices: &[View<'_, T>]) -> Result<String> {
        self.members(matrices.len(), matrices.iter().copied().map(Ok))
    }

    /// Two matrices of one shape beside each other, and then the first element, column by column,
    /// whose bits differ. All elements are compared, shown or not.
    pub fn side_by_side<T: Pod + Debug>(&self, a: View<'_, T>, b: View<'_, T>) -> Result<String> {
        if a.shape() != b.shape() {
            return Err(error!(InvalidSize, "a has shape {:?} and b {:?}", a.shape(), b.shape();
                "the two must have one shape"));
        }
        Ok(beside(&self.lines(a)?, &self.lines(b)?) + &self.verdict(a, b)?)
    }

    fn members<'v, T: Pod + Debug>(
        &self,
        count: usize,
        matrices: impl Iterator<Item = Result<View<'v, T>>>,
    ) -> Result<String> {
        let member = |(index, view): (usize, Result<_>)| {
            Ok(format!("matrix {index} of {count}: {}\n", self.lines(view?)?.join("\n")))
        };
        let cut = (count > self.limit).then(|| Ok(format!("{CUT}\n")));
        matrices.take(self.limit).enumerate().map(member).chain(cut).collect()
    }

    /// The matrix's size, and then a line for each row.
    fn lines<T: Pod + Debug>(&self, view: View<'_, T>) -> Result<Vec<String>> {
        let size = extents("the matrix", view.raw())?;
        let shown = size.map(|extent| extent.min(self.limit));
        let mut cells = Vec::new();
        if !shown.contains(&0) {
            let elements = self.fetch(view.block(&[0, 0], &shown)?)?;
            cells.extend(elements.iter().map(|element| format!("{element:?}")));
        }
        Ok(table(size, shown, &cells))
    }

    fn verdict<T: Pod + Debug>(&self, a: View<'_, T>, b: View<'_, T>) -> Result<String> {
        let [rows, cols] = if a.is_empty() { [1, 0] } else { extents("a", a.raw())? };
        // A block is whole columns or part of one, so the blocks keep the order of the elements.
        let (height, width) = (rows.min(COMPARED), (COMPARED / rows).max(1));
        for j in (0..cols).step_by(width) {
            for i in (0..rows).step_by(height) {
                let shape = [height.min(rows - i), width.min(cols - j)];
                let (x, y) = (
                    self.fetch(a.block(&[i, j], &shape)?)?,
                    self.fetch(b.block(&[i, j], &shape)?)?,
                );
                if let Some(at) = x.iter().zip(&y).position(|(x, y)| bytes_of(x) != bytes_of(y)) {
                    let (i, j, x, y) = (i + at % shape[0], j + at / shape[0], x[at], y[at]);
                    return Ok(format!("first difference at ({i}, {j}): {x:?} and {y:?}\n"));
                }
            }
        }
        Ok("no difference\n".into())
    }

    /// The elements of a matrix that is not empty, column by column.
    fn fetch<T: Pod>(&self, view: View<'_, T>) -> Result<Vec<T>> {
        if let Some(queue) = self.queue {
            return queue.download(view);
        }
        let rows = view.shape()[0];
        let element = |at| {
            let element = view.pick(1, at / rows)?.pick(0, at % rows)?.as_slice();
            element.map(|element| element[0]).ok_or_else(|| {
                error!(InvalidPointer, "the matrix at {:p} is not in a host slice", view.as_ptr();
                    "a printer needs a queue to read it")
            })
        };
        (0..view.len()).map(element).collect()
    }
}

/// The lines for a matrix, of which `cells` are the part that is shown, column by column.
fn table([rows, cols]: [usize; 2], [height, width]: [usize; 2], cells: &[String]) -> Vec<String> {
    let mut lines = vec![format!("{rows} x {cols}")];
    if !cells.is_empty() {
        let widest = |column: &[String]| column.iter().map(|cell| cell.chars().count()).max();
        let widths = Vec::from_iter(cells.chunks(height).filter_map(widest));
        lines.extend((0..height).map(|i| {
            let cell = |j: usize| &cells[i + j * height];
            let row = (0..width).map(|j| padding(cell(j), widths[j]) + cell(j));
            Vec::from_iter(row.chain((cols > width).then(|| CUT.into()))).join(" ")
        }));
    }
    lines.extend((rows > height && cols > 0).then(|| CUT.into()));
    lines
}

fn beside(left: &[String], right: &[String]) -> String {
    let width = left.iter().map(|line| line.chars().count()).max().unwrap_or(0);
    let both = left.iter().zip(right);
    both.map(|(left, right)| format!("{left}{} | {right}\n", padding(left, width))).collect()
}

/// The spaces that bring `text` to `width` characters. A format's own width stops at 65,535.
fn padding(text: &str, width: usize) -> String {
    " ".repeat(width.saturating_sub(text.chars().count()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matrices_of_any_width_print_side_by_side() -> Result<()> {
        let zeros = vec![0.0f64; 20_000];
        let row = View::matrix(&zeros, 1, zeros.len(), 1)?;
        let text = Printer::new().limit(usize::MAX).side_by_side(row, row)?;
        let bars = Vec::from_iter(text.lines().filter_map(|line| line.find('|')));
        assert_eq!(bars, [80_000; 2]);
        Ok(())
    }
}
