"""Draw risk against coverage, as SVG."""

import math
from collections.abc import Sequence

from trunkline.routing.evaluation import Point

LEFT, TOP, WIDTH, HEIGHT = 70, 20, 520, 300
TICKS = 5


def draw(points: Sequence[Point], own_coverage: float | None, own_risk: float | None) -> str:
    """The curve, with a dot for what happens at the classifier's own thresholds."""
    worst = max([point.risk for point in points] + [own_risk or 0])
    ceiling = max(1, math.ceil(worst / 0.05)) * 0.05

    def x(coverage: float) -> str:
        return f"{LEFT + WIDTH * coverage:.1f}"

    def y(risk: float) -> str:
        return f"{TOP + HEIGHT * (1 - risk / ceiling):.1f}"

    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for share in (tick / TICKS for tick in range(TICKS + 1)):
        risk = share * ceiling
        shapes += [
            f'<path d="M{LEFT} {y(risk)}h{WIDTH}M{x(share)} {TOP}v{HEIGHT}" stroke="#ddd"/>',
            f'<text x="{LEFT - 22}" y="{y(risk)}" dy="4">{risk:.0%}</text>',
            f'<text x="{x(share)}" y="{y(0)}" dy="20">{share:.0%}</text>',
        ]
    line = " ".join(f"{x(point.coverage)},{y(point.risk)}" for point in points)
    shapes += [
        f'<polyline points="{line}" fill="none" stroke="#1f5fbf" stroke-width="2"/>',
        f'<text x="{x(0.5)}" y="{y(0)}" dy="44">coverage: requests that are routed</text>',
        f'<text transform="translate(18 {y(ceiling / 2)}) rotate(-90)">risk: routed wrongly</text>',
    ]
    if own_coverage and own_risk is not None:
        shapes += [
            f'<circle cx="{x(own_coverage)}" cy="{y(own_risk)}" r="5" fill="#c0392b"/>',
            f'<text x="{x(own_coverage)}" y="{y(own_risk)}" dy="-12">default</text>',
        ]
    size = f"0 0 {LEFT + WIDTH + 30} {TOP + HEIGHT + 60}"
    style = 'font-family="sans-serif" font-size="13" text-anchor="middle"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}" {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
