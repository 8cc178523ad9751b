"""Scoring a request against each label on its own, and picking the candidate that covers them."""

import math
import statistics
from typing import NamedTuple

SCORING_MODEL = "scorer"
THRESHOLD = 0.2
# Models differ in how alike they find unrelated texts, so these set each label's zero.
UNRELATED = [
    "The train to the coast leaves at nine.",
    "Who painted the ceiling of that chapel?",
    "My neighbour's dog barks all night.",
    "It may rain later this week.",
]


class Candidate(NamedTuple):
    model: str
    labels: set[str]


class Decision(NamedTuple):
    model: str | None
    """None where no label is active, or no candidate covers them all."""
    active: set[str]
    scores: dict[str, float]
    input_tokens: int
    generated_tokens: int


def route(backend, request, labels, candidates):
    """`labels` maps each name to a description. The first candidate that fits wins."""
    answer = backend.embed(SCORING_MODEL, [request, *labels.values(), *UNRELATED])
    asked, *others = answer.vectors
    described, unrelated = others[: len(labels)], others[len(labels) :]
    scores = {
        name: _score(asked, label, unrelated) for name, label in zip(labels, described, strict=True)
    }
    active = {name for name, score in scores.items() if score >= THRESHOLD}
    fitting = (each.model for each in candidates if active and active <= each.labels)
    return Decision(
        next(fitting, None), active, scores, answer.input_tokens, answer.generated_tokens
    )


def _score(request, label, unrelated):
    """0 for a request as far from the label as unrelated text is, and 1 for the label itself."""
    zero = statistics.fmean(_cosine(text, label) for text in unrelated)
    return (_cosine(request, label) - zero) / max(1 - zero, 1e-6)


def _cosine(a, b):
    return sum(x * y for x, y in zip(a, b, strict=True)) / (math.hypot(*a) * math.hypot(*b))
