"""How far each logged episode was followed, and why it stopped there."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.vocabulary import Vocabulary
from ..model.endings import Ending, EndingCondition
from ..model.expressions import Number, terms_in
from ..model.order import Order
from ..model.template import Template
from ..model.terms import quoted
from ..model.unrolling import unroll
from .episodes import Episodes, Logs
from .recording import recording_of
from .sheet import Sheet
from .stops import NEVER, Stop, blank_in, earliest, first_stop, like_stages, terms_of
from .stored import with_history


@dataclass(frozen=True)
class Followed:
    """A block of episodes. The arrays have one entry an episode."""

    episodes: Episodes
    seen: Array
    """The last decision whose reward was logged. It is -1 if the episode was lost before the first one."""
    taken: Array
    """`seen`, or one more where the next decision was logged and its reward was not."""
    is_over: Array
    """It was over after decision `seen`. Otherwise it was lost, unless it reached the horizon."""
    stops_unmarked: Array
    """It was lost, and no condition says so: its rows just stop."""

    def take(self, kept: Array) -> "Followed":
        fates = (self.seen, self.taken, self.is_over, self.stops_unmarked)
        return Followed(self.episodes.take(kept), *(values[kept] for values in fates))


class Followup:
    """Logs, read against a model up to its horizon. Their first `history` rows come before step 1.

    With `is_ragged`, they need not say why their episodes stop where they do.
    """

    def __init__(
        self,
        template: Template,
        logs: Logs,
        endings: Sequence[Ending],
        history: int = 0,
        pools: bool = True,
        is_ragged: bool = False,
    ) -> None:
        assert template.horizon
        self.settings = template.horizon, history, pools, is_ragged
        """With the same model, logs and endings, these tell whether two of them read alike."""
        self._is_ragged = is_ragged
        self.logs = logs = with_history(logs, history)
        self.history = history
        self.horizon = template.horizon
        self._is_running = template.is_running
        self.template = template.with_start("fresh") if template.is_running else template
        self.order = order = Order(unroll(self.template, self.horizon), endings)
        self.logged_horizon = logged_decisions(template, logs) - history
        self._is_cut_short = self.horizon > self.logged_horizon and not (pools and template.model.stationary)
        if self.logged_horizon < 1 or (self._is_cut_short and not (order.terminal or order.at_end == "terminal")):
            raise self._too_short()
        self._vocabulary = Vocabulary(logs.categories, [each.condition for each in order.conditions])
        self._actions = template.action_names
        self._rewarded = {term.name for term in terms_in(template.model.reward or Number(0))}

        self._runs = like_stages(order)
        self._reach = self._by_stage(lambda k: order.reward_row(k) - k if k else 0)
        self._decides = self._by_stage(lambda k: any(template.step_of(v) for v in order.timeline.actions(k)))

    def blocks(self, names: Collection[str]) -> Iterator[Followed]:
        """All episodes, with these variables, the actions and what the reward and the endings read."""
        wanted = {*names, *self._actions, *(name for each in self.order.conditions for name in each.names)}
        require_columns(self.logs, wanted)
        for episodes in self.logs.blocks(wanted | self._rewarded.intersection(self.logs.names)):
            yield self._followed(Sheet(episodes, self._vocabulary, self.horizon, self.history))

    def _by_stage(self, fact: Callable[[int], int]) -> Array:
        return np.repeat([fact(run.start) for run in self._runs], [len(run) for run in self._runs])

    def _followed(self, sheet: Sheet) -> Followed:
        order, horizon = self.order, self.horizon
        acted = np.clip(sheet.last_steps - self._ends_in_a_state(sheet), 0, horizon)
        seen = acted - (acted + self._reach[acted] > np.maximum(sheet.last_steps, 0))
        taken = acted
        is_over = is_marked = is_paid = np.zeros(sheet.size, bool)
        lost_at = np.full(sheet.size, NEVER)
        blanks: list[tuple[EndingCondition, Array]] = []
        if order.censored:
            (lost_at, blank_at), is_paid = self._loss(sheet, order.censored)
            stage = np.clip(lost_at, 0, horizon)
            last = stage - 1 + is_paid
            is_marked = (lost_at <= acted) & (last <= seen) & (last < horizon)
            seen = np.where(is_marked, last, seen)
            taken = np.where(is_marked, stage, taken)
            blanks.append((order.censored, blank_at))
        if order.terminal:
            lost_at = np.where(is_marked, lost_at, NEVER)
            over_at, blank_at = self._ending(sheet, order.terminal, acted, lost_at, is_paid)
            is_over = over_at <= acted
            seen = np.where(is_over, np.maximum(over_at, 0), seen)
            is_marked = is_marked & ~is_over
            self._require_split(sheet, is_over & (sheet.last_steps > seen + 1))
            blanks.append((order.terminal, blank_at))
        is_open = ~is_over & ~is_marked
        if order.at_end == "censored":
            seen = seen - (is_open & self._lacks_outcome(sheet, seen))
            taken = np.minimum(taken, seen + 1)
        for condition, blank_at in blanks:
            # At an episode's last stage, the other ending explains a blank.
            is_unclear = (blank_at > 0) & ((blank_at < seen) | ((blank_at == seen) & is_open & (seen < horizon)))
            if is_unclear.any():
                raise blank_in(sheet, condition, int(blank_at[is_unclear.argmax()]), int(is_unclear.argmax()))
        stopped = is_open & (seen < horizon) & (sheet.last_steps > 0)
        if order.at_end == "terminal":
            is_over = is_over | stopped
            stopped = np.zeros_like(stopped)
        elif stopped.any() and not self._is_ragged:
            self._require_reason(sheet, seen, stopped)
        return Followed(sheet.episodes, seen, np.where(is_over, seen, taken), is_over, stopped)

    def _loss(self, sheet: Sheet, censored: EndingCondition) -> tuple[Stop, Array]:
        """Where each episode is first lost, and whether the reward of that stage came before."""
        order = self.order
        stops = {option: first_stop(sheet, censored, option) for option in censored.options}
        first = earliest(list(stops.values()))
        is_paid = np.ones(sheet.size, bool)
        for run in self._runs:
            losses = order.losses_by_reason(run.start)
            for option, (lost_at, _) in stops.items():
                is_here = (lost_at == first.holds) & (run.start <= lost_at) & (lost_at < run.stop)
                # An option that reads nothing new, such as `t == 3`, falls where the stage's other losses do.
                before, after = losses[option] if any(losses[option]) else order.losses(run.start)
                if not after:
                    is_paid &= ~is_here
                elif before:
                    outcomes = order.shown_outcomes(run.start, option)
                    is_paid &= ~(is_here & self._lacks(sheet, outcomes, run, lost_at))
        return first, is_paid

    def _ending(self, sheet: Sheet, terminal: EndingCondition, acted: Array, lost_at: Array, is_paid: Array) -> Stop:
        """Where an episode is both over and lost at one stage, the one that is logged first counts."""
        order, stops = self.order, []
        for option in terminal.options:
            k = max(terminal.earliest(option), self._runs[len(self._runs) // 2].start)
            holds, is_blank = first_stop(sheet, terminal, option)
            if terminal.is_flag(option) and not self._reach[k]:
                # A flag that the graph says nothing about, such as `done`, speaks of its own row.
                # On a row with no decision, only a blank outcome shows that the flag came first.
                came_first = (holds + 1 == acted) & (self._decides[acted] == 0) & self._lacks_outcome(sheet, acted)
                holds, is_blank = holds + ((holds < acted) & ~came_first), is_blank + 1
            news = terminal.news(k, option)
            before, after = order.losses(k)
            marks = order.censored.options if order.censored else ()
            unordered = {vertex for mark in marks for vertex in order.shown_outcomes(k, mark)}
            precedes_first = news <= before.logged - unordered if before else not after or news <= after.logged
            comes_first = np.where(is_paid, news <= after.logged if after else precedes_first, precedes_first)
            is_in_view = (holds < lost_at) | ((holds == lost_at) & comes_first)
            stops.append(Stop(np.where(is_in_view, holds, NEVER), is_blank))
        return earliest(stops)

    def _ends_in_a_state(self, sheet: Sheet) -> Array:
        """Whether the last row only shows where the episode got to: it has no action, and nothing that follows one."""
        episodes, template = sheet.episodes, self.template
        late = {template.names[variable] for variable in self.order.timeline.late(1)}
        answer = self._decides[np.clip(sheet.last_steps, 0, self.horizon)] != 0
        for name in {*self._actions, *(late & self._rewarded & episodes.columns.keys())}:
            if name not in episodes.blanks:
                return np.zeros(sheet.size, bool)
            if episodes.blanks[name].ndim == 2:
                answer &= episodes.blanks[name][episodes.lengths - 1, np.arange(sheet.size)]
        return np.asarray(answer & (sheet.last_steps <= self.horizon))

    def _lacks_outcome(self, sheet: Sheet, seen: Array) -> Array:
        """Whether the reward after decision `seen` is blank, with no later row."""
        lacks = np.zeros(sheet.size, bool)
        for run in self._runs[1:]:
            if run.start <= seen.max():
                lacks |= self._lacks(sheet, self.order.may_be_blank(run.start), run, seen)
        is_last = (seen + self._reach[np.maximum(seen, 0)] >= sheet.last_steps) | (seen == self.horizon)
        return np.asarray(lacks & is_last)

    def _lacks(self, sheet: Sheet, vertices: Collection[int], run: range, stages: Array) -> Array:
        """Whether each episode's stage lies in the run and lacks one of these, which are those of its first stage."""
        lacks = np.zeros(sheet.size, bool)
        is_here = (run.start <= stages) & (stages < run.stop)
        for term in terms_of(self.order, vertices, run.start) if is_here.any() else ():
            if term.name in sheet.episodes.blanks:
                lacks |= sheet.at_own_times(term, stages)[1]
        return np.asarray(lacks & is_here)

    def _require_split(self, sheet: Sheet, goes_on: Array) -> None:
        if self.logs.episodes == 1 and not self.logs.has_ids and goes_on.any():
            raise Error(
                "the logs have no `id` column, and their rows go on after `terminal` holds",
                help="if a flag ends each episode, load with it, as in `split done == 1`; or name the `id` column",
            )

    def _require_reason(self, sheet: Sheet, seen: Array, stopped: Array) -> None:
        if self._is_cut_short and (seen[stopped] >= self.logged_horizon).any():
            raise self._too_short()
        if not self.order.at_end and (unexplained := stopped & (seen < self.logged_horizon)).any():
            episode = int(unexplained.argmax())
            own = sheet.episodes.ids[episode], max(0, seen[episode])
            raise _question(self.order, *own, self.logged_horizon, self._is_running)

    def _too_short(self) -> Error:
        history = f", after {self.history} row{'s' * (self.history > 1)} of history" if self.history else ""
        message = f"the horizon is {self.horizon}, and the logs hold at most {max(0, self.logged_horizon)} decisions"
        if self.logged_horizon < 1 and self.history and recording_of(self.logs).fixes_time_zero:
            fix = (
                "load earlier rows too, or use a state with a shorter memory; or, if nothing came before, `start fresh`"
            )
            return Error(
                f"the state needs {self.history} of the rows before `from` holds, and no episode has them", help=fix
            )
        if self.logged_horizon < 1:
            return Error(message + history, help="log longer episodes, or use a state with a shorter memory")
        if self.template.model.stationary:
            return Error(
                f"{message}{history}, and no state lets the steps share their rows",
                help=f"write `horizon {self.logged_horizon}`",
            )
        other = "`stationary`, if all steps work alike"
        if not (self.order.at_end or self.history):
            other += "; or `terminal at end`, if all episodes were over by then"
        return Error(message + history, help=f"write `horizon {self.logged_horizon}`; or {other}")


def logged_decisions(template: Template, logs: Logs) -> int:
    """The most decisions that an episode of the logs can show, if its first row is step 1."""
    actions = template.action_names
    require_columns(logs, actions)
    last = template.horizon or logs.steps
    rows = logs.steps - (Order(unroll(template, last)).reward_row(last) - last)
    if template.periodic.isdisjoint(template.actions):
        return max(1, rows)
    acted = 0
    for episodes in logs.blocks(actions):
        for blanks in map(episodes.blanks.get, actions):
            if blanks is None or blanks.ndim == 1:
                acted = max(acted, int(episodes.lengths.max()))
            else:
                steps = np.arange(1, len(blanks) + 1)
                acted = int(steps[(~blanks & (steps[:, None] <= episodes.lengths)).any(axis=1)].max(initial=acted))
        if acted >= rows:
            break
    return max(1, min(acted, rows))


def require_columns(logs: Logs, names: Collection[str]) -> None:
    for name in sorted(set(names).difference(logs.names)):
        fix = f"load them again, with `{quoted(name)} = COLUMN`; or declare `latent {quoted(name)}`"
        raise Error(f"the logs have no column for `{quoted(name)}`", help=fix)


def _question(order: Order, episode: object, seen: int, logged: int, is_running: bool) -> Error:
    stop = f"episode {episode} stops after {seen} of {logged} decisions"
    if order.terminal and order.censored:
        fix = "add a condition that does, or `terminal at end` or `censored at end`"
        return Error(f"{stop}, and neither `terminal` nor `censored` holds there", help=fix)
    if order.terminal:
        fix = "write `censored at end` if it went on unseen, or `censored C[t] == 1` if a column says so"
        return Error(f"{stop}, and `terminal` does not hold there: was it lost from view (censored)?", help=fix)
    if order.censored:
        fix = "write `terminal at end` if it earns nothing more, or `terminal Y[t] == 1` if a column says so"
        return Error(f"{stop}, and `censored` does not hold there: was it over (terminal)?", help=fix)
    fix = (
        "write `terminal at end` if it earns nothing more, or `censored at end` if it went on unseen; "
        "if a column says which, write conditions such as `terminal Y[t] == 1` and `censored C[t] == 1`"
    )
    if is_running:
        fix = f"if its rows only began later, load with `origin` and the time of the first row of all; or {fix}"
    return Error(f"{stop}: was it over (terminal), or lost from view (censored)?", help=fix)
