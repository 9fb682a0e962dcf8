"""The rankers' times as an SVG chart: Regraft beside the best peer, for each model and batch."""

from xml.etree import ElementTree

from . import cases
from .results import Records, Section

_PEER, _OURS, _INK, _FAINT, _RULE = "#a9b2bc", "#0b66c3", "#1f2328", "#59636e", "#e1e5ea"

_MARGIN, _TOP, _LEFT = 20, 118, 130
_COLUMN, _LONGEST_BAR = 246, 150
_ROW, _BAR = 58, 18


def svg(section: Section) -> str:
    records = Records(section.records)
    names = [name for name in cases.RANKERS if records.where(contest=name).items]
    width = _LEFT + _COLUMN * len(cases.RANKER_BATCHES)
    height = _TOP + _ROW * len(names) + 4
    root = _add(
        None,
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        font_family="Helvetica, Arial, sans-serif",
        font_size=14,
        fill=_INK,
    )
    _add(root, "rect", width=width, height=height, fill="white")  # Legible on a dark page too.
    _draw_heading(root, section)

    for row, name in enumerate(names):
        band = _add(root, "g", transform=f"translate(0 {_TOP + row * _ROW})")
        _add(band, "line", x1=_MARGIN, x2=width - _MARGIN, stroke=_RULE)
        _add(band, "text", name, x=_MARGIN, y=_ROW // 2 + 5, font_weight="bold")
        for column, batch in enumerate(cases.RANKER_BATCHES):
            cell = _add(band, "g", transform=f"translate({_LEFT + column * _COLUMN} 10)")
            _draw_bars(cell, records.where(contest=name, batch=batch))

    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _draw_heading(root: ElementTree.Element, section: Section) -> None:
    title = "Time for one call (shorter is faster)"
    _add(root, "text", title, x=_MARGIN, y=30, font_size=18, font_weight="bold")
    note = "In fp32, on one thread of {cpu} with {instructions}.".format_map(section.machine)
    _add(root, "text", f"{note} Each pair of bars has its own scale.", x=_MARGIN, y=52, fill=_FAINT)

    peers = ", ".join(filter(Records(section.records).has, cases.RANKER_PEERS))
    for x, colour, label in (_MARGIN, _OURS, "Regraft"), (_LEFT, _PEER, f"The fastest of: {peers}"):
        _add(root, "rect", x=x, y=65, width=13, height=13, fill=colour)
        _add(root, "text", label, x=x + 19, y=77)
    for column, batch in enumerate(cases.RANKER_BATCHES):
        x = _LEFT + column * _COLUMN
        _add(root, "text", f"Batch {batch:,}", x=x, y=_TOP - 9, font_weight="bold")


def _draw_bars(cell: ElementTree.Element, case: Records) -> None:
    ours, theirs = case.median("Regraft"), case.median(case.fastest(cases.RANKER_PEERS))
    for y, time, colour, ink in (0, ours, _OURS, _OURS), (_BAR + 2, theirs, _PEER, _FAINT):
        length = round(_LONGEST_BAR * time / max(ours, theirs), 1)
        _add(cell, "rect", y=y, width=length, height=_BAR, fill=colour)
        _add(cell, "text", _duration(time), x=round(length + 6), y=y + 14, fill=ink)


def _duration(us: float) -> str:
    if us < 1000:
        return f"{us:.0f} µs"
    return f"{us / 1000:,.{1 if us < 100_000 else 0}f} ms"


def _add(
    parent: ElementTree.Element | None, tag: str, text: str | None = None, **attributes: object
) -> ElementTree.Element:
    element = ElementTree.Element(tag, {k.replace("_", "-"): str(v) for k, v in attributes.items()})
    element.text = text
    if parent is not None:
        parent.append(element)
    return element
