"""Writes registry.csv: a made-up cohort in continuous time, as a registry would hand it over.

Each year's chances are those of cohort_truth.cg, which gives the true risks. Strokes and drop-outs fall on any day.
"""

import csv
from collections.abc import Iterator
from datetime import date, timedelta
from math import ceil, log
from pathlib import Path
from random import Random

PEOPLE, YEARS = 3000, 4


def spells(random: Random) -> Iterator[dict[str, object]]:
    """One person's rows. A new one starts when a yearly visit changes something."""

    def draw(chance: float) -> int:
        return int(random.random() < chance)

    def years_until(yearly_chance: float) -> float:
        return log(1 - random.random()) / log(1 - yearly_chance)

    def record(high_bp: int) -> int | None:
        """The doctor always sees the pressure, but does not always write it down."""
        return None if draw(0.08 if drug else 0.03) else high_bp

    sex, age = "fm"[draw(0.5)], 35 + int(45 * random.random())
    start = entry = date(2014, 3, 1) + timedelta(int(700 * random.random()))  # This holds no 29 February.
    high_bp = draw(0.5)
    drug = draw(0.15 + 0.45 * high_bp)
    recorded = record(high_bp)
    for year in range(YEARS):
        stroke = years_until(0.03 + 0.11 * high_bp + 0.02 * (sex == "m") - 0.01 * drug)
        loss = years_until(0.02 + 0.06 * high_bp + 0.02 * drug)
        seen = min(stroke, loss, 1)
        visit, next_visit = (entry.replace(year=entry.year + year + ahead) for ahead in (0, 1))
        stop = visit + timedelta(ceil(seen * (next_visit - visit).days))
        row = {"sex": sex, "age": age, "start": start, "stop": stop, "high_bp": recorded, "drug": drug}
        row |= {"stroke": int(seen == stroke), "lost": int(seen == loss)}
        if seen < 1 or year == YEARS - 1:
            yield row
            return
        high_bp = draw(0.3 + 0.45 * high_bp - 0.2 * drug)
        drug = draw(0.15 + 0.45 * high_bp + 0.25 * drug)
        recorded = record(high_bp)
        if (recorded, drug) != (row["high_bp"], row["drug"]):
            yield row
            start = stop


def write(path: Path, seed: int = 1) -> None:
    random = Random(seed)
    rows = [{"person": f"P{number:04}", **row} for number in range(1, PEOPLE + 1) for row in spells(random)]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    write(Path(__file__).with_name("registry.csv"))
