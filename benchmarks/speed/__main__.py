"""Print the speed table: ``python -m benchmarks.speed [WORKLOAD ...]``. Needs the ``bench`` extra."""

import argparse

from ..harness import hardware, table, table_row
from . import own_models, workloads
from .edited import edited
from .measure import HEADER
from .scaling import scaling

WORKLOADS = {
    "DH-small": workloads.dh_small,
    "DH-mid": workloads.dh_mid,
    "DH-large": workloads.dh_large,
    "DH-hard": workloads.dh_hard,
    "LL": workloads.logistic,
    "SQ": workloads.squared,
    "BOX": workloads.box,
    "SELECT": workloads.select,
    "WARM": workloads.warm,
    "side-constraints": workloads.side_constraints,
    "scaling": scaling,
    "lam-path": workloads.lam_path,
    "epsilon-path": workloads.epsilon_path,
    "sparse": workloads.sparse,
    "tight": workloads.tight,
    "lam-range": workloads.lam_range,
    "edited": edited,
    "LASSO": own_models.lasso,
    "TEXT": own_models.text,
    "KERNEL": own_models.kernel,
    "FULL": own_models.full,
    "BALL": own_models.ball,
    "GROUP": own_models.group,
    "SOFTMAX": own_models.softmax,
    "AGAIN": own_models.again,
    "CONTROL": own_models.control,
    "GROWTH": own_models.growth,
    "BLOCKS": own_models.blocks,
    "import": own_models.importing,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}")
    names = parser.parse_args().names or list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"no workload is called {unknown[0]}. Choose from {', '.join(WORKLOADS)}.")
    print(table(HEADER))
    for name in names:
        for row in WORKLOADS[name]():
            print(table_row(row), flush=True)
    print(f"\n{hardware('scikit-learn', 'cvxpy', 'piqp', 'clarabel', 'rehline', 'celer')}")


if __name__ == "__main__":
    main()
