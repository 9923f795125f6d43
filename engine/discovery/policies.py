"""Learning policies where the graph itself was learned."""

from dataclasses import replace

from ..estimation.holdout.split import Roster
from ..estimation.plan.designing import required_design
from ..estimation.study import Estimand, Study
from ..model.model import State
from ..model.template import Template
from ..planning.learning import LearningResult, PolicyClass, learn, provenance_for
from .blocks import sides
from .discovery import Options, discover


def learn_after_discovery(estimand: Estimand, name: str, discount: float, rules: PolicyClass) -> LearningResult:
    """The rule reads the given state or a sufficient one, while its values adjust for all that a learned graph asks."""
    required_design(estimand)
    given = estimand.options.state
    estimand = replace(estimand, study=_unseen(estimand.study))
    if not estimand.options.anyway:
        if rules.reads is None:
            rules = replace(rules, reads=tuple(dict.fromkeys((given or _sufficient(estimand)).terms)))
        estimand = replace(estimand, options=replace(estimand.options, state=None))
    found = learn(estimand, name, discount, rules)
    if rules.reads is not None and {*rules.reads} != {*found.state.terms}:
        reads = ", ".join(map(str, rules.reads)) or "nothing"
        found.notes.append(f"the rule may read only {reads}; the rest of the state adjusts for confounding")
    if found.held_out:
        found.notes.append("the graph was discovered again for this, without the episodes that are held out")
    return found


def _unseen(study: Study) -> Study:
    """With the graph discovered again from only the episodes that a learner may see."""
    model, logs = study.declared.model, study.logs
    if not (logs and model.discovery):
        return study
    roster = Roster(logs, study.template.observed_names)
    if (provenance := provenance_for(roster, study.template)).threshold is None:
        return study
    removed = (cut for edge in model.edges if edge.is_learned for cut in edge.removed)
    options = Options(
        *sides(study.declared),
        depth=study.declared.extent.lag if model.discovery.depth is None else model.discovery.depth,
        without=(*model.discovery.without, *removed),
        share=replace(roster.split(provenance), is_training=True),
        stretch=provenance.stretch,
    )
    found = discover(model, logs, study.declared_endings, options, study.progress)
    return replace(study, declared=Template(found.model))


def _sufficient(estimand: Estimand) -> State:
    """The state that a learner would use if the graph were known."""
    declared = Template(replace(estimand.study.declared.model, discovery=None))
    return required_design(replace(estimand, study=replace(estimand.study, declared=declared))).adjustment.state
