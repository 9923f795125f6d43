"""The order that the user gives: which variables come before the decision on their row, and which after it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from ..errors import Error
from ..independence.claims import Terms, lagged
from ..model.definitions import defined_throughout
from ..model.expressions import terms_in
from ..model.groups import abridged
from ..model.model import Edge
from ..model.pairing import SAME_STEP
from ..model.template import Template
from ..model.terms import Index, Step, Term, quoted
from ..walks.graph import reachable


@dataclass(frozen=True)
class Blocks:
    """In the order in which they become known. A variable with steps stands here at `t`."""

    baseline: Terms
    early: Terms
    actions: Terms
    late: Terms
    final: Terms
    """Outcomes with no index."""

    def __iter__(self) -> Iterator[Terms]:
        return iter((self.baseline, self.early, self.actions, self.late, self.final))

    @cached_property
    def recurring(self) -> Terms:
        return tuple(term for term in chain(*self) if term.index)

    @property
    def once(self) -> Terms:
        """The actions that have no index. They are taken at step 1."""
        return tuple(action for action in self.actions if not action.index)

    def candidates(self, effect: Term, lags: range) -> Terms:
        """All that comes in an earlier block, at these lags. The latest come first."""
        if effect in self.baseline:
            return ()
        if effect in self.once:
            lasting, now, lags = (
                self.baseline,
                [term.at_step(1) for term in self.early],
                lags[:1] if 0 in lags else range(0),
            )
        elif effect in self.final:
            at_end = (Term.at(term.name, "T", -lag) for lag in lags for term in self.recurring)
            return (*(self.once + self.baseline) * (0 in lags), *at_end)
        elif effect in self.actions:
            lasting, now = self.baseline, list(self.early)
        elif effect in self.late:
            lasting, now = self.baseline, [*self.actions, *self.early]
        else:
            lasting, now = self.once + self.baseline, []
        past = (lagged(term.name, lag) for lag in lags if lag for term in self.recurring)
        return (*(*now, *lasting) * (0 in lags), *past)

    def edge(self, cause: Term, effect: Term) -> Edge:
        """What precedes a single decision at step 1 can follow it only from step 2."""
        if cause in self.once and effect in self.early:
            effect = Term(effect.name, Index(Step("", 2), Step("T", 1)))
        return Edge.between(cause, "->", effect)

    def ordering(self, effect: Term) -> list[Edge]:
        """The edges that say that an outcome follows the decision."""
        last = effect in self.final
        return [self.edge(Term.at(a.name, "T") if last and a.index else a, effect) for a in self.actions]


def blocks_of(template: Template, logged: Collection[str], before: Sequence[Term], after: Sequence[Term]) -> Blocks:
    """Declared edges settle what they can. Of the rest, those that one list leaves out belong to the other."""
    names = [name for name in template.observed_names if name in logged]
    for name in (name for name in names if template.numbers[name] in template.numbered):
        fix = "write it with `[t]`, and load logs that have a row for each step"
        raise Error(
            f"`discover` needs variables that exist at every step or have no index, and `{quoted(name)}` is numbered",
            help=fix,
        )
    for term in (*before, *after):
        template.declared(term)
        if not template.actions:
            raise Error(
                "the model has no action to come before or after", term.place, "declare it first: `action dose`"
            )
        if term.name in template.action_names:
            raise Error(f"`{quoted(term.name)}` is the decision itself", term.place, "leave it out")
    terms = {name: template.at_this_step(Term(name)) for name in names}
    actions = [name for name in names if name in template.action_names]
    children, parents = within_a_step(template)
    late = set(reachable([*actions, *(term.name for term in after)], children.__getitem__)).difference(actions)
    early = set(reachable([*actions, *(term.name for term in before)], parents.__getitem__)).difference(actions)
    for term in (term for term in (*before, *after, *terms.values()) if term.name in early & late):
        fix = "mend the list or the declared edges; for two stages in one row, write one action at two steps"
        raise Error(f"`{quoted(term.name)}` would come both before and after the decision", term.place, fix)

    settled = {*actions, *early, *late, *(defined := defined_throughout(template.model))}
    unsettled = [name for name in names if name not in settled] if actions else []
    if any(terms[action].index for action in actions):
        # What never changes within an episode was there from its start, unless it is an outcome.
        rewarded = {term.name for term in terms_in(template.model.reward)} if template.model.reward else set()
        late.update(name for name in unsettled if not terms[name].index and name in rewarded and not after)
        unsettled = [name for name in unsettled if terms[name].index]
    if unsettled and bool(before) == bool(after):
        listed, last = abridged(list(map(quoted, unsettled))), quoted(unsettled[-1])
        raise Error(
            f"on each row, which of {listed} come before the decision, and which after it?",
            help=f"list one kind, as in `discover after {last}` or `discover before {last}`; the rest are the other",
        )
    late.update(unsettled if before else ())
    late.update(name for name in reachable(list(late), children.__getitem__) if name in defined)

    def block(is_late: bool, has_steps: bool) -> Terms:
        others = (term for name, term in terms.items() if name not in actions)
        return tuple(term for term in others if (term.name in late) == is_late and bool(term.index) == has_steps)

    decisions = tuple(map(terms.__getitem__, actions))
    return Blocks(block(False, False), block(False, True), decisions, block(True, True), block(True, False))


def within_a_step(template: Template) -> tuple[dict[str, list[str]], dict[str, list[str]]]:
    """The children and the parents of each variable, by the edges that order one row."""
    children, parents = defaultdict(list), defaultdict(list)
    for source, arrow, target, _, pairings, *_ in template.model.edges:
        starts_later = not source.index and target.index and not target.moves
        is_within = not (source.index and target.index) or any(not p.meet(SAME_STEP).is_empty() for p in pairings)
        if arrow == "->" and pairings and is_within and not starts_later:
            children[source.name].append(target.name)
            parents[target.name].append(source.name)
    return children, parents


def sides(template: Template) -> tuple[Terms, Terms]:
    """The variables that the edges put before the decision, and after it."""
    late = set(reachable(template.action_names, within_a_step(template)[0].__getitem__))
    others = [Term(name) for name in template.observed_names if name not in template.action_names]
    return tuple(term for term in others if term.name not in late), tuple(term for term in others if term.name in late)
