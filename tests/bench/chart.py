"""Draws the speed benchmark's result as bars."""

import math

Times = dict[str, float]  # seconds, by runner

COLOURS = {"cudrv": "#1f6fb5", "PoCL": "#c98a2b"}
TICKS = [0.03, 0.1, 0.3, 1, 3, 10]
LEFT, WIDTH, TOP, ROW, BAR = 90, 500, 50, 30, 11


def x_of(ratio: float) -> float:
    """The axis is logarithmic."""
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return LEFT + WIDTH * min(max(share, 0), 1)


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "#222") -> str:
    return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def bars(top: int, row: Times, base: str) -> list[str]:
    marks = []
    for place, label in enumerate(label for label in COLOURS if label in row):
        ratio, y = row[base] / row[label], top + place * (BAR + 1)
        size = f'width="{x_of(ratio) - LEFT:.0f}" height="{BAR}"'
        marks.append(f'<rect x="{LEFT}" y="{y}" {size} fill="{COLOURS[label]}"/>')
        marks.append(text(x_of(ratio) + 4, y + BAR - 1, f"{ratio:.2f}"))
    return marks


def speed_chart(rows: dict[str, Times], base: str) -> str:
    bottom = TOP + ROW * len(rows)
    marks = ['<rect width="100%" height="100%" fill="white"/>']
    marks.append(
        text(LEFT, 20, f"Speed against hand-written {base} (logarithmic; higher is better)")
    )
    for place, (label, colour) in enumerate(COLOURS.items()):
        marks.append(text(LEFT + 60 * place, 38, f"&#9632; {label}", colour=colour))
    for tick in TICKS:
        stroke = "#222" if tick == 1 else "#ddd"
        marks.append(f'<path d="M{x_of(tick):.0f} {TOP - 4}V{bottom}" stroke="{stroke}"/>')
        marks.append(text(x_of(tick), bottom + 14, f"{tick}&#215;", "middle"))
    for place, (name, row) in enumerate(rows.items()):
        marks.append(text(LEFT - 8, TOP + place * ROW + 15, name, "end"))
        marks += bars(TOP + place * ROW, row, base)
    size = f'width="{LEFT + WIDTH + 40}" height="{bottom + 24}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *marks, "</svg>\n"])
