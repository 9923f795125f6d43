"""Builds a model, finds a state, climbs the gradient of a policy's value, and draws the graph."""

import sympy
from statewise import Model, Variable, expand, func, t

sick, dose, theta = Variable("sick"), Variable("dose"), Variable("theta")

model = Model().param("theta", 0.5).param("cost", 0.3)
model.mechanism(sick[t], func.bernoulli(0.3 + 0.6 * sick[t - 1] * (1 - dose[t - 1])))
model.mechanism(dose[t], func.bernoulli(0.2 + 0.5 * sick[t]))
model.action(dose).reward(1 - sick[t] - Variable("cost") * dose[t - 1]).discount(0.9).horizon(3)

state = model.find_state().found[0]
print("state:", *state.members)

model.policy("g", {dose[t]: func.bernoulli(theta * sick[t])})
formula = model.identify(model.policies["g"])
print("value:", formula.formula)

value = expand(formula, on=model.session)
chance, cost = sympy.symbols("theta cost")
gradient = sympy.lambdify([chance, cost], value.diff(chance))
for price in (0.3, 0.9):
    print(
        f"at a cost of {price}, treating the sick more often changes the value at the rate {gradient(0.5, price):.3f}"
    )

model.label(sick, "L").label(dose, "A")
print("wrote", model.draw("gradient.svg", state=state, steps=(t - 1, t + 1)).path)
