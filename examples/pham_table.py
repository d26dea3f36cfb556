"""Print Table 1 of Pham's note on binning, and plot some equivalent kernels.

Run `python examples/pham_table.py`. It saves `equivalent_kernels.png` in the current folder.
"""

from fractions import Fraction

import numpy as np
from matplotlib.figure import Figure

from kernsmooth import equivalent_kernel

RATIOS = [2, 3, 4, 5, 6, 8, 10, 14]
MEASURES = {
    "relative bias": lambda result: result.relative_bias,
    "relative variance x mass": lambda result: result.relative_variance * result.mass,
    "relative distance": lambda result: result.relative_distance,
}
PLOT_FILE = "equivalent_kernels.png"


def print_table(kernel, ratios):
    print(f"\n{kernel + ' kernel, h/b':<38}" + "".join(f"{ratio!s:>8}" for ratio in ratios))
    for name, measure in MEASURES.items():
        for label, correction in [("plain", None), ("corrected", "one_step")]:
            results = [equivalent_kernel(kernel, ratio, correction=correction) for ratio in ratios]
            print(f"  {name:<26}{label:<10}" + "".join(f"{measure(r):8.4f}" for r in results))


def plot_kernels(ratio=3):
    u = np.linspace(-1.5, 1.5, 1201)
    biweight = 15 / 16 * np.maximum(1 - u**2, 0) ** 2
    figure = Figure(figsize=(12, 7), layout="constrained")
    figure.suptitle(f"Equivalent kernels of the biweight at h/b = {ratio}, with relative distances")
    for power, row in enumerate(figure.subplots(2, 3, sharex=True, sharey="row")):
        for binning, axes in zip(["simple", "linear", "cubic"], row, strict=True):
            axes.plot(u, biweight * u**power, color="0.8", linewidth=5, label="target")
            for correction, dashes in [(None, "-"), ("moments", "-"), ("least_squares", "--")]:
                result = equivalent_kernel(
                    "biweight", ratio, binning=binning, correction=correction, power=power
                )
                label = f"{correction or 'uncorrected'}: {result.relative_distance:.3f}"
                axes.plot(u, result(u), dashes, linewidth=1.2, label=label)
            axes.set_title(f"{binning} binning, power {power}")
            axes.legend(loc="upper left", fontsize="x-small", frameon=False)
    figure.supxlabel("u, in bandwidths")
    figure.savefig(PLOT_FILE, dpi=120)


if __name__ == "__main__":
    print("Linear binning, without and with the one-step correction.")
    for kernel in ["epanechnikov", "biweight", "triweight"]:
        print_table(kernel, RATIOS)
    print_table("gaussian", [Fraction(ratio, 3) for ratio in RATIOS])
    plot_kernels()
    print(f"\nSaved {PLOT_FILE}")
