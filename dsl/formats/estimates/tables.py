"""An estimate as CSV, with every digit, or as a LaTeX table for the booktabs package."""

import csv
from collections.abc import Iterator
from pathlib import Path

from ....engine.spreadsheets import guarded, guarded_name
from ...results.learning import CurvePoint, Estimate, Figure, Sensitivity
from ..latex import latex_text
from .entries import Entry, Rounding, capitalised, entries, headcounts, p_value, quantity, time_label


def write_csv(result: Estimate, path: Path) -> None:
    """One line for each subgroup, policy and step. A value that is not known is blank."""
    lines = list(entries(result))
    own = [name for name, _ in _cells(result, lines[0])]
    groups = list(lines[0].row.group)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*map(guarded_name, groups), *(_unused(name, groups) for name in own)])
        for entry in lines:
            cells = (*entry.row.group.values(), *(cell for _, cell in _cells(result, entry)))
            writer.writerow(guarded(cell) if isinstance(cell, str) else cell for cell in cells)


def write_sensitivity(result: Sensitivity, path: Path) -> None:
    """One line for each subgroup and strength."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(
            [*map(guarded_name, result.rows[0].group), "confounding", "lower_bound", "upper_bound", "low", "high"]
        )
        for row in result.rows:
            group = [guarded(value) if isinstance(value, str) else value for value in row.group.values()]
            writer.writerows(
                [*group, each.confounding, *(each.bounds or ()), *(each.interval or ("", ""))]
                for each in row.by_strength
            )


def _cells(result: Estimate, entry: Entry) -> Iterator[tuple[str, object]]:
    def ends(prefix: str, figure: Figure) -> Iterator[tuple[str, object]]:
        return zip((f"{prefix}low", f"{prefix}high"), figure.interval or (None, None), strict=True)

    def bounds(prefix: str, figure: Figure) -> Iterator[tuple[str, object]]:
        yield from zip((f"{prefix}lower_bound", f"{prefix}upper_bound"), figure.bounds or (None, None), strict=True)
        yield from ends(prefix, figure)

    if not result.effect:
        yield "policy", entry.row.policy
    if entry.step:
        yield "step", entry.step
    if result.bounded:
        yield from [("confounding", result.confounding)] if result.confounding else ()
        yield from bounds("", entry.own)
        yield from bounds("difference_", entry.contrast or Figure()) if result.baseline else ()
    else:
        yield from (("value", entry.own.value), ("se", entry.own.se), *ends("", entry.own))
    if result.baseline and not result.bounded:
        difference, ratio = entry.contrast or Figure(), entry.ratio or Figure()
        yield from (("difference", difference.value), ("difference_se", difference.se))
        yield from (*ends("difference_", difference), ("ratio", ratio.value), *ends("ratio_", ratio))
    yield "episodes", entry.row.episodes
    if point := entry.point:
        yield from zip(("band_low", "band_high"), point.band or (None, None), strict=True)
        if result.baseline:
            band = entry.contrast.band if isinstance(entry.contrast, CurvePoint) else None
            yield from zip(("difference_band_low", "difference_band_high"), band or (None, None), strict=True)
        yield from (("time", point.time), ("at_risk", point.at_risk), ("following", point.following))
    if result.heterogeneity is not None:
        yield "heterogeneity", next((r.heterogeneity for r in result.rows if r.policy == entry.row.policy), None)
    if result.biased:
        yield "biased", 1


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"_{name}", taken) if name in taken else name


def write_latex(result: Estimate, path: Path) -> None:
    """A `tabular`, to be `\\input` under the paper's own caption."""
    lines = list(entries(result))
    labels = [*lines[0].row.group, *([] if result.effect else ["Policy"])]
    labels += [capitalised(time_label(result))] if lines[0].step else []
    counts = headcounts(result, [entry.point for entry in lines if entry.point])
    title = result.effect or quantity(result).capitalize()
    columns: dict[str, list[Figure | None]] = {title: [entry.own for entry in lines]}
    if result.baseline:
        columns["Difference"] = [entry.contrast for entry in lines]
    if result.baseline and not result.bounded:
        columns["Ratio"] = [entry.ratio for entry in lines]
    roundings = list(map(Rounding.of, columns.values()))
    header = [*labels, *map(capitalised, counts), *(name if result.exact else f"{name} (95% CI)" for name in columns)]

    body, before = [], None
    for number, (entry, *figures) in enumerate(zip(lines, *columns.values(), strict=True)):
        row = entry.row
        is_same_group = before is not None and before.group == row.group
        if before and before is not row and (entry.step or (not is_same_group and len(lines) > _groups(result))):
            body.append(r"\addlinespace")
        cells = ["" if is_same_group else latex_text(str(value)) for value in row.group.values()]
        if row.policy is not None:
            cells.append("" if before is row else latex_text(row.policy))
        if entry.point:
            cells.append(f"{entry.point.time or entry.step:,.6g}")
        cells += (f"{column[number]:,}" for column in counts.values())
        cells += (_numbers(rounding, figure) for rounding, figure in zip(roundings, figures, strict=True))
        body.append(" & ".join(cells) + r" \\")
        before = row
    footnotes = ["Biased: nothing guarantees these values."] if result.biased else []
    if result.heterogeneity is not None:
        footnotes.append(f"Heterogeneity: ${p_value(result.heterogeneity)}$.")
    table = [
        r"% Needs \usepackage{booktabs}",
        rf"\begin{{tabular}}{{{'l' * len(labels)}{'r' * (len(counts) + len(columns))}}}",
        r"\toprule",
        " & ".join(map(latex_text, header)) + r" \\",
        r"\midrule",
        *body,
        r"\bottomrule",
        *(rf"\multicolumn{{{len(header)}}}{{l}}{{{text}}} \\" for text in footnotes),
        r"\end{tabular}",
    ]
    path.write_text("\n".join(table) + "\n", encoding="utf-8")


def _groups(result: Estimate) -> int:
    return len({tuple(row.group.values()) for row in result.rows})


def _numbers(rounding: Rounding, figure: Figure | None) -> str:
    if figure is None:
        return "reference"
    return (
        rounding.both(figure).replace("-", "$-$")
        if figure.value is not None or figure.interval or figure.bounds
        else "--"
    )
