//! Matrices as text, for debugging. Only what is shown or compared is fetched, a block at a time.

use std::fmt::{self, Debug, Write};

use bytemuck::{Pod, bytes_of};
use wharf_core::{Result, ensure, error};

use super::views::extents;
use crate::os::heap;
use crate::{Queue, View};

/// The most elements of each matrix that a comparison holds at once.
const COMPARED: usize = 1 << 16;

/// Marks the rows, columns or matrices that are left out.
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
            _ => {
                let mut text = Text::default();
                self.lines(view)?.iter().try_for_each(|line| writeln!(text, "{}", line.0))?;
                Ok(text.0)
            }
        }
    }

    /// A batch of separate matrices.
    pub fn batch<T: Pod + Debug>(&self, matrices: &[View<'_, T>]) -> Result<String> {
        self.members(matrices.len(), matrices.iter().copied().map(Ok))
    }

    /// Two matrices of one shape beside each other, and then the first element, column by column,
    /// whose bits differ. All elements are compared, shown or not.
    pub fn side_by_side<T: Pod + Debug>(&self, a: View<'_, T>, b: View<'_, T>) -> Result<String> {
        ensure!(a.shape() == b.shape(), else InvalidSize,
            "a has shape {:?} and b {:?}", a.shape(), b.shape(); "the two must have one shape");
        let (left, right, mut text) = (self.lines(a)?, self.lines(b)?, Text::default());
        let width = left.iter().map(Text::width).max().unwrap_or(0);
        for (left, right) in left.iter().zip(&right) {
            write!(text, "{}", left.0)?;
            text.pad(width - left.width())?;
            writeln!(text, " | {}", right.0)?;
        }
        self.compare(a, b, &mut text).map(|()| text.0)
    }

    /// As [`batch`](Self::batch), for `count` matrices that are produced one at a time.
    #[doc(hidden)]
    pub fn members<'v, T: Pod + Debug>(
        &self,
        count: usize,
        matrices: impl Iterator<Item = Result<View<'v, T>>>,
    ) -> Result<String> {
        let mut text = Text::default();
        for (index, view) in matrices.take(self.limit).enumerate() {
            write!(text, "matrix {index} of {count}: ")?;
            self.lines(view?)?.iter().try_for_each(|line| writeln!(text, "{}", line.0))?;
        }
        if count > self.limit {
            writeln!(text, "{CUT}")?;
        }
        Ok(text.0)
    }

    /// A line with the matrix's size, and then one for each row.
    fn lines<T: Pod + Debug>(&self, view: View<'_, T>) -> Result<Vec<Text>> {
        let [rows, cols] = extents("the matrix", view.raw())?;
        let shown @ [height, width] = [rows, cols].map(|extent| extent.min(self.limit));
        let mut lines = vec![Text(format!("{rows} x {cols}"))];
        if !shown.contains(&0) {
            let (elements, mut cell) = (self.fetch(view.block(&[0, 0], &shown)?)?, Text::default());
            let mut widths = heap::with_capacity(width)?;
            for column in elements.chunks(height) {
                let widest = |widest: usize, element| cell.show(element).map(|it| it.max(widest));
                widths.push(column.iter().try_fold(0, widest)?);
            }
            heap::reserve(&mut lines, height + 1)?;
            for i in 0..height {
                let mut line = Text::default();
                for (j, width) in widths.iter().enumerate() {
                    line.pad(
                        usize::from(j > 0)
                            + width.saturating_sub(cell.show(&elements[i + j * height])?),
                    )?;
                    write!(line, "{}", cell.0)?;
                }
                if cols > width {
                    write!(line, " {CUT}")?;
                }
                lines.push(line);
            }
        }
        lines.extend((rows > height && cols > 0).then(|| Text(CUT.into())));
        Ok(lines)
    }

    /// Appends a line that names the first element whose bits differ.
    fn compare<T: Pod + Debug>(
        &self,
        a: View<'_, T>,
        b: View<'_, T>,
        text: &mut Text,
    ) -> Result<()> {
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
                    return writeln!(text, "first difference at ({i}, {j}): {x:?} and {y:?}");
                }
            }
        }
        writeln!(text, "no difference")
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
        let mut elements = heap::with_capacity(view.len())?;
        (0..view.len()).try_for_each(|at| element(at).map(|element| elements.push(element)))?;
        Ok(elements)
    }
}

/// A string for which `write!` returns a memory error if it cannot grow.
#[derive(Default)]
struct Text(String);

impl Text {
    fn write_fmt(&mut self, text: fmt::Arguments<'_>) -> Result<()> {
        fmt::write(self, text).map_err(|_| heap::out_of_memory::<u8>(self.0.len()))
    }

    /// Replaces the text with an element's, and returns its width.
    fn show(&mut self, element: &impl Debug) -> Result<usize> {
        self.0.clear();
        write!(self, "{element:?}").map(|()| self.width())
    }

    /// Appends spaces. A format's own width would stop at 65,535.
    fn pad(&mut self, spaces: usize) -> Result<()> {
        (0..spaces).try_for_each(|_| write!(self, " "))
    }

    fn width(&self) -> usize {
        self.0.chars().count()
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.try_reserve(text.len()).map_err(|_| fmt::Error)?;
        self.0.write_str(text)
    }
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
