"""These test the request contract with a real backend. They say nothing of model quality."""

import os
import time

import pytest
from router.backend import Backend
from router.routing import Candidate, route

pytestmark = pytest.mark.local_inference

DEADLINE_SECONDS = 120
LABELS = {
    "code": "Writing or debugging program code, such as a Python function.",
    "maths": "Solving a mathematics problem, such as an equation or an integral.",
    "cooking": "Cooking food from a recipe, such as baking bread.",
}
CANDIDATES = [
    Candidate("coder", {"code"}),
    Candidate("generalist", {"code", "maths"}),
    Candidate("cook", {"cooking"}),
]


@pytest.fixture
def backend():
    return Backend(os.environ["LLAMA_ADDRESS"], DEADLINE_SECONDS)


@pytest.mark.parametrize(
    ("text", "labels", "model"),
    [
        (
            "Write a Python function that solves a quadratic equation.",
            {"code", "maths"},
            "generalist",
        ),
        ("How long should I bake a loaf of bread?", {"cooking"}, "cook"),
    ],
    ids=["two labels", "one label"],
)
def test_a_request_goes_to_the_candidate_that_covers_it(backend, text, labels, model):
    decision = route(backend, text, LABELS, CANDIDATES)
    loaded = backend.loaded_models()

    scores = " ".join(f"{name}={score:.2f}" for name, score in decision.scores.items())
    print(
        f"contract: input_tokens={decision.input_tokens}"
        f" generated_tokens={decision.generated_tokens} (request contract, not model quality)"
    )
    print(f"routing: {scores} chosen={decision.model} loaded={','.join(sorted(loaded))}")

    assert decision.input_tokens > 0
    assert decision.generated_tokens == 0
    assert decision.active == labels, "the scores do not tell the labels apart"
    assert decision.model == model
    assert loaded, "the backend should have loaded the scorer"
    assert model not in loaded, "deciding must not load the chosen model"
    assert time.monotonic() < backend.deadline
