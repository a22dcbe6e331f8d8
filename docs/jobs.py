"""Draws the README's picture from the benchmark's JSON. See performance.md for the command."""

import json
import math
import sys
from collections.abc import Iterator
from html import escape
from typing import Any

# Each job's name, and the benchmark's layout and memory for it. The last two are where Wharf gains least.
JOBS = (
    ("Every other element of a vector, 64 MiB", "vector_host2", "pageable"),
    ("The 64 diagonals of a band matrix, 64 MiB", "band_64", "pageable"),
    ("A submatrix of 4096 × 4096, 128 MiB", "submatrix_4096", "pageable"),
    ("A contiguous array, 256 MiB", "contiguous_256M", "pageable"),
    ("One face of a 3-D grid, 128 KiB", "nas_mg_x_face", "pageable"),
    ("A contiguous array, 1 MiB", "contiguous_1M", "pageable"),
    ("A contiguous array in pinned memory, 256 MiB", "contiguous_256M", "pinned"),
    ("A contiguous array, 4 KiB", "contiguous_4K", "pageable"),
)
DIRECTIONS = (("up", "to the GPU"), ("down", "from the GPU"))

WIDTH, MARGIN, HEAD_HEIGHT, JOB_HEIGHT, BAR_HEIGHT = 800, 20, 84, 38, 13
# The place of a speed-up of 1, and the room to its right. The scale is logarithmic, so a loss points left.
TIE, ROOM = 400, 340

STYLE = """
svg { font-family: 'Segoe UI', Helvetica, Arial, sans-serif; font-size: 14px }
text { fill: #1f2328 } .page { fill: #ffffff; stroke: #d1d9e0 } .faint { fill: #59636e; font-size: 12px }
.up { fill: #0969da } .down { fill: #c75000 } .figure { font-size: 12px }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .page { fill: #0d1117; stroke: #3d444d } .faint { fill: #9198a1 }
.up { fill: #58a6ff } .down { fill: #f0883e }
}
"""


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def bar(x: float, y: float, width: float, height: float, style: str) -> str:
    return f'<rect class="{style}" x="{x:.1f}" y="{y:.0f}" width="{width:.1f}" height="{height:.0f}"/>'


def speed_up(report: dict[str, Any], layout: str, memory: str, direction: str) -> float:
    for row in report["rows"]:
        if (row["name"], row["memory"], row["direction"]) == (layout, memory, direction) and not row["wrong"]:
            return float(row["vendor_us"] / row["wharf_us"])
    sys.exit(f"the report has no row with the right bytes for {layout}, {memory}, {direction}")


def draw(report: dict[str, Any]) -> Iterator[str]:
    if not report["gpu"]:
        sys.exit("the report is not from a GPU")
    jobs = [(name, [speed_up(report, layout, memory, way) for way, _ in DIRECTIONS]) for name, layout, memory in JOBS]
    scale = ROOM / math.log(max(2.0, *(ratio for _, ratios in jobs for ratio in ratios)))
    bottom = HEAD_HEIGHT + JOB_HEIGHT * len(jobs)
    height, title = bottom + 32, "How many times as fast as the vendor's own copy"

    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>'
    yield f"<title>{escape(title)}</title>\n<style>{STYLE}</style>"
    yield f'<rect class="page" x="0.5" y="0.5" width="{WIDTH - 1}" height="{height - 1}" rx="6"/>'
    yield text(MARGIN, 34, title, 'font-size="17" font-weight="bold"')
    yield text(
        MARGIN, 56, f"{report['device']}, in a warm loop. Host memory is pageable unless stated.", 'class="faint"'
    )
    for index, (direction, words) in enumerate(DIRECTIONS):
        yield bar(WIDTH - 130, 22 + 22 * index, BAR_HEIGHT, BAR_HEIGHT, direction)
        yield text(WIDTH - 110, 33 + 22 * index, words, 'class="figure"')

    for line, (name, ratios) in enumerate(jobs):
        top = HEAD_HEIGHT + JOB_HEIGHT * line
        yield text(MARGIN, top + BAR_HEIGHT + 6, name)
        for index, ((direction, _), ratio) in enumerate(zip(DIRECTIONS, ratios, strict=True)):
            y, length = top + (BAR_HEIGHT + 2) * index, scale * math.log(ratio)
            yield bar(TIE + min(length, 0), y, abs(length), BAR_HEIGHT, direction)
            figure = f"{ratio:.0f}×" if ratio >= 9.95 else f"{ratio:.1f}×"
            yield text(TIE + max(length, 0) + 6, y + BAR_HEIGHT - 2, figure, 'class="figure"')
    yield bar(TIE - 0.5, HEAD_HEIGHT - 8, 1, bottom - HEAD_HEIGHT + 8, "faint")
    yield text(TIE, bottom + 16, "same speed", 'class="faint" text-anchor="middle"')
    yield text(WIDTH - MARGIN, bottom + 16, "logarithmic scale", 'class="faint" text-anchor="end"')
    yield "</svg>"


if __name__ == "__main__":
    print("\n".join(draw(json.load(sys.stdin))))
