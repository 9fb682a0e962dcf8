"""The whole models' times as an SVG chart: a panel of bars for each workload and batch."""

from xml.etree import ElementTree

from . import cases
from .report import number
from .results import Records, Section

_PEER, _OURS, _INK, _FAINT = "#a9b2bc", "#0b66c3", "#1f2328", "#59636e"
_BARS = (  # The label, the contestant and the colour.
    ("TorchRec, eager", "eager", _PEER),
    ("TorchScript", "TorchScript", _PEER),
    ("AOTInductor", "AOTInductor", _PEER),
    ("Table-batched", "table-batched fp32", _PEER),
    ("Regraft", "fp32 mapped", _OURS),
    ("Regraft, resident", "fp32 resident", _OURS),
)

_MARGIN, _TOP, _LEFT = 20, 76, 136
_PANEL_WIDTH, _LONGEST_BAR = 188, 128
_HEADING, _ROW, _BAR = 16, 21, 15
_PANEL_HEIGHT = _HEADING + _ROW * len(_BARS) + 28


def svg(section: Section) -> str:
    width = _LEFT + _PANEL_WIDTH * len(cases.BATCHES)
    height = _TOP + _PANEL_HEIGHT * len(cases.MODELS) - 8
    root = _add(
        None,
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width} {height}",
        width=width,
        font_family="Helvetica, Arial, sans-serif",
        font_size=13,
        fill=_INK,
    )
    _add(root, "rect", width=width, height=height, fill="white")  # Legible on a dark page too.
    title = "Microseconds a call (shorter is faster)"
    _add(root, "text", title, x=_MARGIN, y=28, font_size=17, font_weight="bold")
    note = f"One thread of {section.machine['cpu']}, fp32. Each panel has its own scale."
    _add(root, "text", note, x=_MARGIN, y=48, fill=_FAINT)

    for row, name in enumerate(cases.MODELS):
        band = _add(root, "g", transform=f"translate(0 {_TOP + row * _PANEL_HEIGHT})")
        _add(band, "text", name, x=_MARGIN, y=8, font_size=15, font_weight="bold")
        for index, (label, _, _) in enumerate(_BARS):
            _add(band, "text", label, x=_MARGIN, y=_HEADING + index * _ROW + 12)
        for column, batch in enumerate(cases.BATCHES):
            panel = _add(band, "g", transform=f"translate({_LEFT + column * _PANEL_WIDTH} 0)")
            _add(panel, "text", f"Batch {batch:,}", y=8, font_weight="bold")
            _draw_bars(panel, Records(section.records).where(contest=name, batch=batch))

    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode") + "\n"


def _draw_bars(panel: ElementTree.Element, case: Records) -> None:
    times = [case.median(contestant) for _, contestant, _ in _BARS]
    for index, ((_, _, colour), time) in enumerate(zip(_BARS, times, strict=True)):
        y = _HEADING + index * _ROW
        length = round(_LONGEST_BAR * time / max(times), 1)
        _add(panel, "rect", y=y, width=length, height=_BAR, fill=colour)
        ink = _OURS if colour == _OURS else _FAINT
        _add(panel, "text", number(time), x=round(length + 4), y=y + 12, font_size=12, fill=ink)


def _add(
    parent: ElementTree.Element | None, tag: str, text: str | None = None, **attributes: object
) -> ElementTree.Element:
    element = ElementTree.Element(tag, {k.replace("_", "-"): str(v) for k, v in attributes.items()})
    element.text = text
    if parent is not None:
        parent.append(element)
    return element
