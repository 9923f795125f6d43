"""The g-formula by iterated conditional expectations (Robins 1986; Bang and Robins 2005), or fitted Q evaluation.

V(g) = mean of V_1(S_1),    V_k(s) = Σ_a g(a | s) Q_k(s, a),    Q_k(s, a) = E[R + V_{k+1}(S') | s, a]
"""

from ..inference.estimate import Estimate
from . import Estimator, Evidence


def g_formula(evidence: Evidence) -> Estimate:
    """Tables leave no residual to correct. By regression it has no interval, since it is only as right as Q is."""
    is_table = evidence.models.plan.method == "tables"
    return evidence.curve[-1] if is_table else Estimate(float(evidence.ledger.plug_in[-1]))


ESTIMATOR = Estimator("g-formula", 1, g_formula)
