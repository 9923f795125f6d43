"""Works out the parts of an expression that read nothing, such as `1 == 0`, and drops what they make idle."""

from dataclasses import replace

from ..model.expressions import Category, Expression, Number, Operation, literal
from .compiling import evaluate, inputs_of
from .vocabulary import PASSED_ON, Vocabulary

_NEUTRAL = {"+": Number(0), "*": Number(1)}
_TESTS = ("and", "or", "not", "==", "!=", "<", "<=", ">", ">=")


def folded_condition(condition: Expression, vocabulary: Vocabulary) -> Expression:
    """The same wherever it is only asked whether it is 0. One that reads nothing becomes 0 or 1."""
    if not (isinstance(condition, Operation) and condition.operator in ("and", "or")):
        own = _folded(condition, vocabulary)
        return Number(int(own.value != 0)) if isinstance(own, Number) else own
    deciding = Number(int(condition.operator == "or"))
    parts = dict.fromkeys(folded_condition(part, vocabulary) for part in condition.operands)
    if deciding in parts:
        return deciding
    if not (kept := tuple(part for part in parts if not isinstance(part, Number))):
        return Number(1 - deciding.value)
    return replace(condition, operands=kept) if kept[1:] else kept[0]


def _folded(expression: Expression, vocabulary: Vocabulary) -> Expression:
    if not isinstance(expression, Operation):
        return expression
    operator = expression.operator
    if operator in ("and", "or"):
        own = folded_condition(expression, vocabulary)
        is_test = isinstance(own, Number) or (isinstance(own, Operation) and own.operator in _TESTS)
        return own if is_test else Operation("!=", (own, Number(0)))
    if operator == "if" and isinstance(test := folded_condition(expression.operands[0], vocabulary), Number):
        return _folded(expression.operands[1 if test.value else 2], vocabulary)
    operands = tuple(_folded(operand, vocabulary) for operand in expression.operands)
    if operator in ("==", "!=") and all(isinstance(operand, Category) for operand in operands):
        return Number(int((operands[0] == operands[1]) == (operator == "==")))
    if operator == "*" and Number(0) in operands:
        return Number(0)
    if not inputs_of(own := replace(expression, operands=operands)) and operator not in (*PASSED_ON, "/"):
        return literal(vocabulary.value("", float(evaluate(own, {}, vocabulary, "`allow`"))))
    if operator in _NEUTRAL and (kept := tuple(each for each in operands if each != _NEUTRAL[operator])):
        return replace(expression, operands=kept) if kept[1:] or _is_inverse(kept[0]) else kept[0]
    return own


def _is_inverse(expression: Expression) -> bool:
    return isinstance(expression, Operation) and expression.operator == "/"
