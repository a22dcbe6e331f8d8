//! Draws the speeds of a report as an SVG picture.
//!
//! Each layout gets a line, with a panel for each memory and direction. In a panel, the bars of
//! Wharf and its baseline lie on a track as long as the limit, followed by the numbers. The picture
//! has its own background, so it is legible on any page, and it follows the reader's dark mode.

use std::fmt;

use super::report::{Baseline, Report, Row};
use super::statistics::distinct;
use crate::layout::{Direction, Memory};

const MARGIN: f64 = 20.0;
const HEAD_HEIGHT: f64 = 96.0;
const GROUP_HEIGHT: f64 = 26.0;
const LINE_HEIGHT: f64 = 21.0;
const MIN_PANELS_WIDTH: f64 = 780.0;
const MIN_PANEL_WIDTH: f64 = 195.0;
const PANEL_GAP: f64 = 18.0;
const FIGURE_WIDTH: f64 = 31.0;
/// A generous width for a letter of a name, and the most letters that are shown.
const LETTER_WIDTH: f64 = 6.8;
const MAX_LETTERS: usize = 40;

/// Blue and orange stay apart for the colour-blind.
const STYLE: &str = "
svg { font-family: 'Segoe UI', Helvetica, Arial, sans-serif; font-size: 12px }
text { fill: #1f2328 } .page { fill: #ffffff; stroke: #d1d9e0 } .rule { fill: #d1d9e0 }
.wharf { fill: #0969da } .baseline { fill: #c75000 } .track { fill: #dde2e8 } .faint { fill: #59636e }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .page { fill: #0d1117; stroke: #3d444d } .rule { fill: #3d444d }
.wharf { fill: #58a6ff } .baseline { fill: #f0883e } .track { fill: #343b45 } .faint { fill: #9198a1 }
}
";

const BOLD: &str = r#"font-weight="bold""#;

/// A plot, which displays as an SVG document.
#[derive(Debug)]
pub(super) struct Plot<'a> {
    report: &'a Report<'a>,
    baseline: Baseline,
    panels: Vec<(Memory, Direction)>,
    /// Each group, with the rows of each of its layouts.
    groups: Vec<(&'a str, Vec<&'a [Row<'a>]>)>,
    panels_left: f64,
    panel_width: f64,
}

impl<'a> Plot<'a> {
    pub(super) fn new(report: &'a Report<'a>) -> Self {
        let rows = &report.rows;
        let memories = distinct(rows.iter().map(|row| row.memory)).into_iter();
        let panels: Vec<_> = memories
            .flat_map(|memory| [(memory, Direction::Up), (memory, Direction::Down)])
            .collect();
        let group = |name: &'a str| {
            let layouts = rows.chunk_by(|a, b| a.case == b.case);
            (name, layouts.filter(|rows| rows[0].case.group == name).collect())
        };
        let names = distinct(rows.iter().map(|row| row.case.group.as_str()));
        let letters = rows.iter().map(|row| row.case.name.chars().count()).max().unwrap_or(0);
        Self {
            report,
            baseline: if report.gpu { Baseline::Vendor } else { Baseline::Loop },
            groups: names.into_iter().map(group).collect(),
            panels_left: (MARGIN + LETTER_WIDTH * letters.clamp(10, MAX_LETTERS) as f64).round(),
            panel_width: (MIN_PANELS_WIDTH / panels.len() as f64).max(MIN_PANEL_WIDTH),
            panels,
        }
    }

    fn panel_left(&self, index: usize) -> f64 {
        self.panels_left + self.panel_width * index as f64 + PANEL_GAP
    }

    /// The speeds of Wharf, the baseline and the limit.
    fn speeds(&self, row: &Row<'_>) -> [Option<f64>; 3] {
        let times = [Some(row.times.wharf), self.baseline.time(&row.times), row.times.limit];
        times.map(|time| time.map(|time| row.speed(time)))
    }

    fn write_head(&self, f: &mut fmt::Formatter<'_>, title: &str) -> fmt::Result {
        text(f, [MARGIN, 34.0], r#"font-size="17" font-weight="bold""#, title)?;
        let mut x = MARGIN;
        let limit = self.report.gpu.then_some(("track", "limit of the link and the memory"));
        for (class, name) in
            [("wharf", "Wharf"), ("baseline", self.baseline.name())].into_iter().chain(limit)
        {
            bar(f, [x, 48.0], [14.0, 11.0], class)?;
            text(f, [x + 19.0, 58.0], "", name)?;
            x += 38.0 + LETTER_WIDTH * name.len() as f64;
        }
        let note = "Longer is faster. Each group has its own scale.";
        let right = self.panel_left(self.panels.len()) - PANEL_GAP;
        text(f, [right, 58.0], r#"class="faint" text-anchor="end""#, note)?;
        for (index, &(memory, direction)) in self.panels.iter().enumerate() {
            let [from, to] = direction.order(memory, Memory::Device);
            let way = if from == to { format!(", {direction}") } else { String::new() };
            text(
                f,
                [self.panel_left(index), HEAD_HEIGHT - 6.0],
                BOLD,
                &format!("{from} to {to}{way}"),
            )?;
        }
        Ok(())
    }

    /// Draws one row on the line whose top is at `y`. `group` holds the rows that set its scale.
    fn write_row(
        &self,
        f: &mut fmt::Formatter<'_>,
        row: &Row<'_>,
        group: &[&[Row<'_>]],
        y: f64,
    ) -> fmt::Result {
        // Copies within the device are so much faster that they need a scale of their own.
        let alike =
            |other: &&Row<'_>| (other.memory == Memory::Device) == (row.memory == Memory::Device);
        let others = group.iter().copied().flatten().filter(alike);
        let fastest = others.flat_map(|other| self.speeds(other)).flatten().fold(0.0, f64::max);

        let index = self.panels.iter().position(|&panel| panel == (row.memory, row.direction));
        let x = self.panel_left(index.unwrap_or_default());
        let figures = if self.report.gpu { 3.0 } else { 2.0 };
        let room = self.panel_width - PANEL_GAP - figures * FIGURE_WIDTH;
        let speeds @ [wharf, baseline, limit] = self.speeds(row);
        for (speed, class, top, height) in [
            (limit, "track", 2.0, 17.0),
            (wharf, "wharf", 4.0, 7.0),
            (baseline, "baseline", 12.0, 5.0),
        ] {
            if let Some(speed) = speed {
                bar(f, [x, y + top], [(speed / fastest * room).max(1.0), height], class)?;
            }
        }
        for ((speed, class), place) in
            speeds.into_iter().zip(["wharf", "baseline", "faint"]).zip(1..)
        {
            if let Some(speed) = speed {
                let style = format!(r#"class="{class}" font-size="11" text-anchor="end""#);
                let right = x + room + FIGURE_WIDTH * f64::from(place);
                text(f, [right, y + 14.5], &style, &figure(speed))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Plot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layouts: usize = self.groups.iter().map(|(_, layouts)| layouts.len()).sum();
        let width = self.panel_left(self.panels.len()) - PANEL_GAP + MARGIN;
        let lines = GROUP_HEIGHT * self.groups.len() as f64 + LINE_HEIGHT * layouts as f64;
        let height = HEAD_HEIGHT + lines + MARGIN / 2.0;
        let title = format!("Strided transfers in GB/s: {}", self.report.device);

        write!(f, r#"<svg xmlns="http://www.w3.org/2000/svg" role="img" "#)?;
        writeln!(f, r#"width="{width}" height="{height}" viewBox="0 0 {width} {height}">"#)?;
        writeln!(f, "<title>{}</title>\n<style>{STYLE}</style>", escaped(&title))?;
        let (w, h) = (width - 1.0, height - 1.0);
        writeln!(f, r#"<rect class="page" x="0.5" y="0.5" width="{w}" height="{h}" rx="6"/>"#)?;
        self.write_head(f, &title)?;
        let mut y = HEAD_HEIGHT;
        for (name, layouts) in &self.groups {
            bar(f, [MARGIN, y + 4.0], [width - 2.0 * MARGIN, 1.0], "rule")?;
            text(f, [MARGIN, y + 21.0], BOLD, name)?;
            y += GROUP_HEIGHT;
            for rows in layouts {
                text(f, [MARGIN, y + 14.5], "", &format!("{:.MAX_LETTERS$}", rows[0].case.name))?;
                rows.iter().try_for_each(|row| self.write_row(f, row, layouts, y))?;
                y += LINE_HEIGHT;
            }
        }
        writeln!(f, "</svg>")
    }
}

fn bar(f: &mut fmt::Formatter<'_>, [x, y]: [f64; 2], [w, h]: [f64; 2], class: &str) -> fmt::Result {
    writeln!(f, r#"<rect class="{class}" x="{x:.0}" y="{y}" width="{w:.1}" height="{h}"/>"#)
}

fn text(f: &mut fmt::Formatter<'_>, [x, y]: [f64; 2], style: &str, words: &str) -> fmt::Result {
    writeln!(f, r#"<text x="{x:.0}" y="{y}" {style}>{}</text>"#, escaped(words))
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A speed in four characters or so.
fn figure(speed: f64) -> String {
    match speed {
        ..0.005 => format!("{speed:.3}").replacen('0', "", 1),
        ..0.995 => format!("{speed:.2}"),
        ..9.95 => format!("{speed:.1}"),
        _ => format!("{speed:.0}"),
    }
}
