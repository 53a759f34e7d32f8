"""Each seeded mistake in the source of a formulation is caught by a named claim, and by `assert_matches`."""

import importlib
import inspect
import sys
from pathlib import Path

import pytest

from pu_models.verification import assert_matches
from pu_models.verification.claims import CLAIMS, Run
from pu_models.verification.search import search
from tests.formulas import CATALOGUE

# The module, and in it for each mistake: the right text, the wrong text, and a claim that must notice.
MISTAKES = {
    "losses": {
        "squared loss without its quarter": ("(1 / 4, -1 / 2, 1 / 4)", "(1, -2, 1)", "PU-1"),
        "logistic loss of -z": ("value(np.negative(z))", "value(z)", "PU-1"),
        "double hinge without its middle offset": ("[0, 1 / 2, 0]", "[0, 0, 0]", "PU-1"),
    },
    "formulations.pu": {
        "flipped sign on the positives": ("-kappa * model.prior", "kappa * model.prior", "PU-2"),
        "kappa forgotten": ("-kappa * model.prior", "-model.prior", "PU-1"),
        "1 - prior for prior": ("-kappa * model.prior", "-kappa * (1 - model.prior)", "PU-4"),
        "lost half on the PU penalty": ("model.lam / 2", "model.lam", "PU-5"),
        "halved PU penalty": ("model.lam / 2", "model.lam / 4", "PU-7"),
        "penalised b in PU": ("sum_squares(alpha, s**2)", "(sum_squares(alpha, s**2) + model.b**2)", "PU-3"),
        "n for n'": ("+ _mean_loss(model, loss", "+ len(u.g) / len(p.g) * _mean_loss(model, loss", "PU-2"),
        "positives' weights ignored": (
            'f"weights_{kind}", weights',
            '"", 1 if kind == "p" else weights',
            "PU-6",
        ),
        "loss of g for loss of -g": ("_mean_loss(model, loss, -u.g", "_mean_loss(model, loss, u.g", "PU-2"),
        "missing bound on the PU slack": ("(len(u.g), domain=pyo.NonNegativeReals)", "(len(u.g))", "PU-9"),
        "lost half in the half rows": ("xi >= (1 + u.g) / 2", "xi >= 1 + u.g", "PU-5"),
        "flipped sign in the full rows": ("xi >= u.g", "xi >= -u.g", "PU-5"),
        "needless bound on alpha": (
            "variables(phi_p.shape[1])",
            "variables(phi_p.shape[1], bounds=(0, None))",
            "PU-4",
        ),
    },
    "formulations.hinge": {
        "b outside the margin's product": ("y * model.scores(phi)", "y * (phi @ alpha) + model.b", "HR-4"),
        "lost half on the hinge": ("w / (2 * n)", "w / n", "HR-6"),
        "penalised b in the hinge": (
            "sum_squares(alpha, s**2)",
            "(sum_squares(alpha, s**2) + model.b**2)",
            "HR-4",
        ),
        "missing bound on the hinge slack": (", domain=pyo.NonNegativeReals", "", "HR-5"),
        "ramp adds its second hinge": ("-= sum_loss", "+= sum_loss", "HR-3"),
        "ramp capped at margin 0": ("offsets=[0, -1 / 2]", "offsets=[0, 0]", "HR-1"),
        "step without its constant": ("total(1 + z,", "total(z,", "HR-2"),
        "step without its weights": ("w * a / len(z)", "a / len(z)", "HR-5"),
    },
    "formulations.psvm": {
        "lost half in the primal": ("expr=sum_squares(fitted) / 2", "expr=sum_squares(fitted)", "PS-1"),
        "flipped sign in the dual": ("- total(fitted, y)", "+ total(fitted, y)", "PS-6"),
        "dual without its lower bound": ("(-model.C, model.C)", "(None, model.C)", "PS-6"),
        "dual bounded by 1 for C": ("(-model.C, model.C)", "(-1, 1)", "PS-7"),
        "C ignored in alpha_minus": (
            'minus = variables(K.shape[1], bounds=(0, model.component("C")))',
            "minus = variables(K.shape[1], bounds=(0, None))",
            "PS-2",
        ),
        "epsilon on alpha_plus only": ("epsilon * total(plus + minus)", "epsilon * total(plus)", "PS-3"),
        "one slack free of charge": ("model.C * total(plus + minus)", "model.C * total(plus)", "PS-1"),
        "epsilon lost from the upper rows": ("r - model.epsilon <= 0", "r <= 0", "PS-4"),
    },
    "formulations.features": {
        "variance divided by L - 1": ("centred) / len(y))", "centred) / (len(y) - 1))", "PS-5"),
        "y not centred": ("y - y.mean(), kept", "y, kept", "PS-5"),
    },
    "formulations.warm_start": {
        "pull away from w0": ("(w - data.w0)", "(w + data.w0)", "WS-3"),
        "scale ignored": ("(w - data.w0) * data.s", "w - data.w0", "WS-1"),
        "a half on the hinge's penalty": ("return lam * distance", "return lam / 2 * distance", "WS-3"),
        "costs squared": ("sum_squares(slacks, c)", "sum_squares(c * slacks)", "WS-2"),
        "missing bound on e": ("pyo.Reals if self.squared else pyo.NonNegativeReals", "pyo.Reals", "WS-1"),
    },
    "formulations.centring": {
        "scaled label in the target": ("k * (1 - data.y", "k * (1 - k * data.y", "WS-1"),
        "c for its root": ("np.sqrt(data.c) if data.squared else data.c", "data.c", "WS-1"),
        "restored with s for 1/s": ("v / spread(data.s", "v * spread(data.s", "WS-1"),
    },
}
CASES = [
    pytest.param(module, *case, id=name) for module in MISTAKES for name, case in MISTAKES[module].items()
]
NO_OTHER_MODEL = {
    "logistic loss of -z",  # The builders refuse a loss whose derivative is not its slope.
    "y not centred",  # The columns are centred, so the mean of y drops out of the objective.
    "restored with s for 1/s",  # It comes after the solve.
}
# The model of the catalogue in which a module's mistakes show, unless the mistake names another.
MODELS = {
    "losses": "pnu double_hinge",
    "squared loss without its quarter": "pu squared",
    "formulations.pu": "pu steep",
    "missing bound on the PU slack": "pu double_hinge",
    "lost half in the half rows": "pu double_hinge",
    "flipped sign in the full rows": "pu double_hinge",
    "formulations.hinge": "weighted ramp",
    "step without its constant": "weighted step",
    "step without its weights": "weighted step",
    "formulations.psvm": "psvm dual",
    "lost half in the primal": "psvm primal",
    "one slack free of charge": "psvm primal",
    "epsilon lost from the upper rows": "selection primal",
    "C ignored in alpha_minus": "selection dual with C",
    "epsilon on alpha_plus only": "selection dual",
    "formulations.features": "psvm in normal form",
    "formulations.warm_start": "warm start",
    "formulations.centring": "centred warm start",
}


def install(monkeypatch, module_name, right, wrong):
    """Run the module's edited source, and put what it defines wherever the originals were imported."""
    module = importlib.import_module(f"pu_models.{module_name}")
    source = inspect.getsource(module)
    assert source.count(right) == 1, f"{module.__name__} has changed. Seed this mistake in its new text."
    edited = dict(vars(module))
    exec(compile(source.replace(right, wrong), module.__file__, "exec"), edited)
    for name, original in list(vars(module).items()):
        for holder in [each for key, each in sys.modules.items() if key.split(".")[0] == "pu_models"]:
            if not name.startswith("__") and vars(holder).get(name) is original is not edited[name]:
                monkeypatch.setattr(holder, name, edited[name])


@pytest.mark.parametrize(("module", "right", "wrong", "claim"), CASES)
def test_the_mistake_is_caught(monkeypatch, module, right, wrong, claim):
    install(monkeypatch, module, right, wrong)
    check = CLAIMS[claim].check(Run("numpy", examples=300, shrink=False))
    assert check.outcome == "failed"
    assert check.input is not None
    # The mathematics must catch it: a mutant that merely crashes would show nothing.
    error = check.message.split(":")[0]
    assert error == "NotSolvedError" or not error.endswith("Error"), check.message

    monkeypatch.undo()
    CLAIMS[claim].test("numpy", **check.input)  # The same input passes without the mistake.


@pytest.mark.parametrize(
    ("module", "name"),
    [(module, name) for module in MISTAKES for name in MISTAKES[module] if name not in NO_OTHER_MODEL],
)
def test_a_formula_alone_catches_the_mistake(monkeypatch, module, name):
    install(monkeypatch, module, *MISTAKES[module][name][:2])
    data, arguments = CATALOGUE[MODELS.get(name, MODELS[module])]
    check = search(
        name, "", data, lambda drawn: assert_matches(*arguments(drawn)), examples=100, shrink=False
    )
    assert check.outcome == "failed"
    assert check.message.startswith("At th"), check.message

    monkeypatch.undo()
    assert_matches(*arguments(check.input))


@pytest.mark.parametrize("module", MISTAKES)
def test_running_a_module_again_without_a_mistake_breaks_nothing(monkeypatch, module):
    right, _, claim = next(iter(MISTAKES[module].values()))
    install(monkeypatch, module, right, right)
    assert CLAIMS[claim].check(Run("numpy", examples=10)).outcome == "passed"


def test_the_docs_count_these_mistakes():
    page = (Path(__file__).parents[2] / "docs" / "verify-your-formulation.md").read_text(encoding="utf-8")
    assert f"makes {len(CASES)} one-line mistakes" in page
    assert f"must catch the {len(CASES) - len(NO_OTHER_MODEL)} that" in page
