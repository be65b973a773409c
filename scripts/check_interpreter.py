"""Run the default layers on their kernels with no GPU: TRITON_INTERPRET=1 python scripts/check_interpreter.py IMAGE...

It prints each map's largest gap to the layer's definition in float64. An 800×600 image takes some minutes.
"""

import sys

import saliency_torch as st
from saliency_torch.ops.kernels.records import recorded_launches

LIMIT = 1e-3


def main(paths: list[str]) -> None:
    worst = 0.0
    for path in paths:
        image = st.data.read_image(path)
        for layer in (st.GBVS(), st.IttiKoch(), st.Torralba(), st.Liu(), st.ColorClusters()):
            with recorded_launches() as launches:
                maps = layer(image)
            if not launches:
                sys.exit("No kernel ran. Install Triton, and set TRITON_INTERPRET=1.")
            gap = (maps - layer(image.double())).abs().max().item()
            worst = max(worst, gap)
            print(f"{path} {type(layer).__name__:14} {gap:.1e}", flush=True)
    if worst > LIMIT:
        sys.exit(f"A gap is above {LIMIT}.")


if __name__ == "__main__":
    main(sys.argv[1:])
