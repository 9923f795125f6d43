"""How far each logged episode was followed, and why it stopped there."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..logs.episodes import Episodes, Logs
from ..logs.rows import moment
from ..model.endings import Ending
from ..model.expressions import terms_in
from ..model.reward import Payments, Reward
from ..model.template import Template
from ..model.terms import quoted
from ..model.unrolling import unroll
from ..walks.graph import reachable
from .stops import Stop


@dataclass(frozen=True)
class Followed:
    """A block of episodes. The arrays have one entry an episode."""

    template: Template
    episodes: Episodes
    seen: Array
    """Decisions 1..seen were taken, and what followed them was logged."""
    taken: Array
    """`seen`, or one more where a censored episode's last decision is logged and its outcome is not."""
    paid: Array
    """`seen`, or one fewer where the ending came before the last reward, and left it blank."""
    terminal: Array
    """It was over after decision `seen`."""
    censored: Array
    """It was lost before the outcome of decision `seen + 1`."""

    def logged(self, vertex: int) -> Array:
        """Which episodes have a value for this vertex of the timeline."""
        name, step, _ = self.template.vertex(vertex)
        within = self.episodes.lengths >= (step or 0)
        blanks = self.episodes.blanks.get(name)
        return within if blanks is None else within & ~_row(blanks, step)

    def values(self, vertex: int, needed: Array | None = None) -> Array:
        """Each episode's value. A blank is an error where `needed` (by default everywhere), and elsewhere junk."""
        name, step, _ = self.template.vertex(vertex)
        missing = ~self.logged(vertex) if needed is None else needed & ~self.logged(vertex)
        if missing.any():
            raise blank_error(self.episodes, name, step, int(missing.argmax()))
        return _row(self.episodes.columns[name], step)

    def values_at(self, name: str, steps: Array, needed: Array) -> Array:
        """Like `values`, at a step of each episode's own, such as its last."""
        episodes, column = self.episodes, self.episodes.columns[name]
        if column.ndim == 1:
            return self.values(self.template.numbers[name], needed)
        if (missing := needed & self.missing_at(name, steps)).any():
            raise blank_error(episodes, name, int(steps[missing.argmax()]), int(missing.argmax()))
        return _picked(column, steps)

    def missing_at(self, name: str, steps: Array) -> Array:
        blanks = self.episodes.blanks.get(name)
        if self.episodes.columns[name].ndim == 1:
            return np.zeros(len(steps), bool) if blanks is None else blanks
        return np.asarray((steps > self.episodes.lengths) | (blanks is not None and _picked(blanks, steps)))


class Followup:
    """Logs, read against a model. They set the horizon, unless the model has one."""

    def __init__(self, template: Template, logs: Logs, endings: Sequence[Ending]) -> None:
        self.template, self.logs = template, logs
        self.reward = Reward(template, template.model.reward) if template.model.reward else None
        self._actions = [template.names[action] for action in template.actions]
        self._require(self._actions)
        self._reach = self._rows_after_decision()
        self.logged_horizon = max(1, min(self._last_action(), logs.steps - self._reach))
        """The most decisions that an episode of the logs can show."""
        self.horizon = template.horizon or self.logged_horizon
        self.timeline = unroll(template, self.horizon)
        self.stops = {e.kind: Stop(e, self.timeline, logs.categories) for e in endings if e.condition}
        self.at_end = next((ending.kind for ending in endings if not ending.condition), None)
        lost = self.stops.get("censored")
        stationary = template.model.stationary
        extrapolates = stationary and self.horizon > self.logged_horizon and not self.at_end
        self.may_censor = bool(lost or self.at_end == "censored" or extrapolates)
        self.hides_next_state = bool(lost and self._follows_reward(lost))
        """Whether censoring strikes between a reward and the next row."""
        self.needs_lost_state = bool(lost and lost.precedes_action and lost.follows_observation)
        """Whether censoring depends on the row that it stands on, whose state must then be logged."""
        self.may_hide_state = bool(lost and self._delay(lost) and not self.needs_lost_state)
        self._is_cut_short = self.horizon > self.logged_horizon and not (self.at_end == "terminal" or stationary)
        if self._is_cut_short and "terminal" not in self.stops:
            raise self._too_short()
        self._rewarded = {term.name for term in terms_in(template.model.reward)} if template.model.reward else set()

    def ending_reads(self, kind: str, decision: int) -> set[int]:
        """What the condition of this kind reads, when it settles whether an episode goes on past a decision."""
        stop = next((stop for own, stop in self.stops.items() if own == kind), None)
        return stop.reads(decision - self._delay(stop)) if stop else set()

    def blocks(self, names: Collection[str]) -> Iterator[Followed]:
        """All episodes, with these variables, the actions and what the reward and the endings read."""
        wanted = {*names, *self._actions, *(name for stop in self.stops.values() for name in stop.names)}
        self._require(wanted)
        for episodes in self.logs.blocks(wanted | self._rewarded.intersection(self.logs.names)):
            yield self._followed(episodes)

    def _followed(self, episodes: Episodes) -> Followed:
        rows = np.minimum(episodes.lengths, self.horizon + 1)
        acted = np.minimum(rows - self._ends_in_a_state(episodes, rows), self.horizon)
        seen = np.maximum(np.minimum(acted, rows - self._reach), 0)
        terminal, censored = np.zeros((2, len(rows)), bool)
        doubts = []
        for kind in ("censored", "terminal"):
            if stop := self.stops.get(kind):
                fired, doubt = stop.first(episodes)
                delay = self._delay(stop)
                doubts.append((stop, doubt, doubt + delay))
                if kind == "censored":
                    last = np.maximum(fired + delay - 1, 0)
                    censored = (last <= seen) & (last < self.horizon)
                    seen = np.where(censored, last, seen)
                else:
                    fired = np.where(fired < acted, fired + delay, fired)
                    # An ending may stand on a last row that has no action, and so no decision of its own.
                    terminal = (fired <= np.where(censored, seen, np.maximum(seen, acted))) & (fired <= self.horizon)
                    seen, censored = np.where(terminal, np.minimum(fired, seen), seen), censored & ~terminal
        if self.at_end == "censored":
            # A last row with no outcome was lost before that outcome.
            is_last = ~terminal & ~censored & (seen + self._reach == episodes.lengths)
            seen = seen - (is_last & self._lacks_outcome(episodes, seen, self._rewarded))
        for stop, doubt, decision in doubts:
            # On an episode's last row, the other ending explains a blank.
            if (unclear := decision + terminal <= np.minimum(seen, self.horizon - (stop.kind == "terminal"))).any():
                episode = int(unclear.argmax())
                raise blank_error(episodes, *stop.blank(episodes, episode, int(doubt[episode])), episode)
        if (stopped := ~terminal & ~censored & (seen < self.horizon)).any():
            if self.at_end == "terminal":
                terminal |= stopped
            elif self._is_cut_short and (seen[stopped] >= self.logged_horizon).any():
                raise self._too_short()
            elif self.at_end or not (unexplained := stopped & (seen < self.logged_horizon)).any():
                censored |= stopped
            else:
                raise self._question(episodes, seen, int(unexplained.argmax()))
        taken = np.where(censored, np.minimum(acted, seen + (not self.hides_next_state)), seen)
        paid = seen - self._unpaid(episodes, seen, terminal)
        return Followed(self.template, episodes, seen, taken, paid, terminal, censored)

    def _delay(self, stop: Stop) -> int:
        """1 if censoring that is known after a decision comes too late to hide that decision's outcome."""
        if stop.kind == "terminal":
            # A flag that the graph says nothing about, such as `done`, speaks of its own row.
            return int(stop.precedes_action and not self._reach and stop.is_detached)
        return int(self.hides_next_state or stop.spares_outcome(bool(self._reach)))

    def _follows_reward(self, stop: Stop) -> bool:
        """Whether the condition descends from all that the reward on its row reads, which it then cannot hide."""
        timeline, k = self.timeline, stop.typical
        news = [
            v for v in Payments(timeline, self.reward).reads(k) if timeline.known(v) > k and not timeline.is_action(v)
        ]
        is_same_row = bool(news) and not self._reach and not stop.precedes_action
        return is_same_row and all(
            stop.reads(k).intersection(reachable([v], timeline.children_within_step)) for v in news
        )

    def _ends_in_a_state(self, episodes: Episodes, rows: Array) -> Array:
        """Whether the last row only shows where the episode got to: it has no action, and nothing that follows one."""
        late = {self.template.names[variable] for variable in self.timeline.late(1)}
        answer = np.ones(len(rows), bool)
        for name in {*self._actions, *(late & self._rewarded & episodes.columns.keys())}:
            if name not in episodes.blanks:
                return np.zeros(len(rows), bool)
            if episodes.blanks[name].ndim == 2:
                answer &= episodes.blanks[name][rows - 1, np.arange(len(rows))]
        return answer & any(map(self.template.is_indexed, self.template.actions))

    def _unpaid(self, episodes: Episodes, seen: Array, terminal: Array) -> Array:
        """A competing event leaves the outcome of its step blank."""
        stop = self.stops.get("terminal")
        rivalled = {name for name in self._rewarded if stop and stop.names - {name}}
        return np.asarray(terminal & self._lacks_outcome(episodes, seen, rivalled))

    def _lacks_outcome(self, episodes: Episodes, seen: Array, names: Collection[str]) -> Array:
        """Whether the reward after decision `seen` reads one of these variables, and finds it blank."""
        is_blank = np.zeros(len(seen), bool)
        if self.template.model.reward and self.reward and self.reward.recurs:
            for term in terms_in(self.template.model.reward):
                if term.moves and term.name in episodes.blanks and term.name in names:
                    steps = seen + self.reward.shift + term.offsets()[0]
                    blanks = episodes.blanks[term.name]
                    is_outcome = steps == seen + self._reach
                    is_blank |= is_outcome & blanks[np.clip(steps, 1, len(blanks)) - 1, np.arange(len(seen))]
        return np.asarray(is_blank & (seen > 0))

    def _rows_after_decision(self) -> int:
        """1 if the last reward sits on the row after the last decision."""
        horizon = self.template.horizon or self.logs.steps
        timeline = unroll(self.template, horizon)
        steps = [vertex // timeline.width for vertex in Payments(timeline, self.reward).reads(horizon)]
        if self.reward:
            return int(max(steps, default=0) > horizon)
        return int(min(steps, default=0) > horizon)

    def _last_action(self) -> int:
        if not self._actions:
            return self.logs.steps
        last = 0
        for episodes in self.logs.blocks(self._actions):
            for blanks in map(episodes.blanks.get, self._actions):
                if blanks is None or blanks.ndim == 1:
                    last = max(last, int(episodes.lengths.max()))
                else:
                    steps = np.arange(1, len(blanks) + 1)
                    last = int(steps[(~blanks & (steps[:, None] <= episodes.lengths)).any(axis=1)].max(initial=last))
            if last >= min(self.logs.steps - self._reach, self.template.horizon or self.logs.steps):
                break
        return last

    def _require(self, names: Collection[str]) -> None:
        for name in sorted(set(names).difference(self.logs.names)):
            fix = f"load them again, with `{quoted(name)} = COLUMN`; or declare `latent {quoted(name)}`"
            raise Error(f"the logs have no column for `{quoted(name)}`", help=fix)

    def _too_short(self) -> Error:
        return Error(
            f"the horizon is {self.horizon}, and the logs hold at most {self.logged_horizon} decisions",
            help=f"write `horizon {self.logged_horizon}`; or `terminal at end`, if all episodes were over by then",
        )

    def _question(self, episodes: Episodes, seen: Array, episode: int) -> Error:
        return Error(
            f"episode {episodes.ids[episode]} stops after {seen[episode]} of {self.logged_horizon} decisions: "
            "was it over (terminal), or lost from view (censored)?",
            help="write `terminal at end` if it earns nothing more, or `censored at end` if it went on unseen; "
            "if a column says which, write conditions such as `terminal Y[t] == 1` and `censored C[t] == 1`",
        )


def blank_error(episodes: Episodes, name: str, step: int | None, episode: int) -> Error:
    titles = episodes.titles.get(name, {})
    if step and titles and not titles.keys() & {step, None}:
        return Error(f"no column holds `{quoted(name)}[{step}]`", help=f"load with `{quoted(name)}[{step}] = COLUMN`")
    title, fix = titles.get(step) or titles.get(None, name), "fill it in, or end the episode there with `censored`"
    fix += f"; if NA is one of its categories, load with `text {quoted(title)}`"
    has_time = step and episodes.times is not None and step <= episodes.lengths[episode]
    where = moment(episodes.ids[episode], episodes.times[step - 1, episode] if has_time else None)  # type: ignore
    if step and not has_time:
        where += f" at step {step}"
    if step and name in episodes.blanks and episodes.lengths.max() > 1:
        before_last = np.arange(1, len(episodes.blanks[name]) + 1)[:, None] < episodes.lengths
        if episodes.blanks[name][before_last].all():
            fix = f"it is filled only on last rows: read it there, as `{quoted(name)}[T]` or `{quoted(name)}[T+1]`"
    return Error(f"column `{title}` is blank in {where}", help=fix)


def _row(cells: Array, step: int | None) -> Array:
    """A block is only as high as its longest episode."""
    return np.asarray(cells[min(step, len(cells)) - 1]) if step else cells


def _picked(cells: Array, steps: Array) -> Array:
    return np.asarray(cells[np.clip(steps - 1, 0, len(cells) - 1), np.arange(len(steps))])
