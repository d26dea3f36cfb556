"""Redraw the figures of Patil's paper, and rerun its simulations beside the printed means.

Run `python examples/patil_comparison.py [repeats]`; the paper has 1000 repeats. It saves
`patil_comparison.png` in the current folder.

The paper does not state its bandwidths. With those used here, the plain and sample-point rows
come close for Exp(1), U(-1,1) and Laplace, and in Table 3. The other printed rows do not
reproduce. Its "L2" is the integrated squared error. Errors are taken from -10 to 10.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from kernsmooth import AsymmetricKDE

METHODS = ["plain", "sample_point", "stepwise", "continuous"]
SIZES = [5, 10, 30, 50, 100]
LAWS = {
    "Exp(1)": stats.expon(),
    "U(-1,1)": stats.uniform(-1, 2),
    "N(0,1)": stats.norm(),
    "Cauchy": stats.cauchy(),
    "Laplace": stats.laplace(),
    "Triangular": stats.triang(0.5, -1, 2),
}
GRID, STEP = np.linspace(-10, 10, 800, endpoint=False, retstep=True)
GRID += STEP / 2  # midpoints, so that no node lies on a jump
PLOT_FILE = "patil_comparison.png"

# As printed: a row for each method, and a column for each size.
PRINTED_L1 = {
    "Exp(1)": [
        [0.6237, 0.5533, 0.4737, 0.4580, 0.4351],
        [0.6040, 0.5334, 0.4607, 0.4450, 0.4279],
        [0.5580, 0.4776, 0.3884, 0.3568, 0.2955],
        [0.5989, 0.5040, 0.4032, 0.3671, 0.3015],
    ],
    "U(-1,1)": [
        [0.4797, 0.4471, 0.4245, 0.4178, 0.4165],
        [0.4189, 0.3578, 0.3145, 0.3079, 0.3007],
        [0.4476, 0.4181, 0.3963, 0.3811, 0.3366],
        [0.4807, 0.4478, 0.4102, 0.3898, 0.3407],
    ],
    "N(0,1)": [
        [1.1227, 1.0756, 1.0552, 1.0433, 1.0409],
        [1.0226, 0.9267, 0.8399, 0.8138, 0.7970],
        [1.1542, 1.1230, 1.0701, 1.0315, 0.9447],
        [1.2073, 1.1621, 1.0874, 1.0424, 0.9500],
    ],
    "Cauchy": [
        [0.5129, 0.4188, 0.2747, 0.2236, 0.1775],
        [0.5595, 0.4669, 0.2748, 0.2384, 0.2160],
        [0.5537, 0.4641, 0.3214, 0.2755, 0.2228],
        [0.5600, 0.4721, 0.3329, 0.2838, 0.2270],
    ],
    "Laplace": [
        [0.5663, 0.4231, 0.2805, 0.2332, 0.1906],
        [0.6220, 0.4765, 0.3326, 0.2842, 0.2467],
        [0.6000, 0.4688, 0.3475, 0.3118, 0.2775],
        [0.6017, 0.4822, 0.3594, 0.3211, 0.2829],
    ],
    "Triangular": [
        [0.7459, 0.6562, 0.6998, 0.5585, 0.3437],
        [0.7086, 0.5812, 0.6109, 0.4271, 0.1539],
        [0.5665, 0.5469, 0.6006, 0.5666, 0.4901],
        [0.5856, 0.5756, 0.6138, 0.5756, 0.4954],
    ],
}
PRINTED_L2 = {
    "Exp(1)": [
        [0.1620, 0.1385, 0.1211, 0.1191, 0.1168],
        [0.1753, 0.1424, 0.1138, 0.1086, 0.1046],
        [0.1911, 0.1718, 0.1499, 0.1364, 0.1080],
        [0.1792, 0.1642, 0.1484, 0.1361, 0.1083],
    ],
    "U(-1,1)": [
        [0.0982, 0.0802, 0.0678, 0.0649, 0.0631],
        [0.0971, 0.0715, 0.0542, 0.0514, 0.0488],
        [0.1354, 0.1300, 0.1262, 0.1225, 0.1081],
        [0.1492, 0.1422, 0.1319, 0.1261, 0.1098],
    ],
    "N(0,1)": [
        [0.4961, 0.4629, 0.4526, 0.4458, 0.4443],
        [0.4260, 0.3556, 0.3050, 0.2893, 0.2803],
        [0.5507, 0.5245, 0.4973, 0.4752, 0.4320],
        [0.6046, 0.5619, 0.5121, 0.4842, 0.4363],
    ],
    "Cauchy": [
        [0.0437, 0.0286, 0.0135, 0.0090, 0.0055],
        [0.0512, 0.0351, 0.0129, 0.0100, 0.0090],
        [0.0493, 0.0345, 0.0190, 0.0138, 0.0089],
        [0.0514, 0.0362, 0.0205, 0.0147, 0.0093],
    ],
    "Laplace": [
        [0.0737, 0.0391, 0.0180, 0.0133, 0.0102],
        [0.0896, 0.0504, 0.0239, 0.0175, 0.0132],
        [0.0820, 0.0484, 0.0268, 0.0219, 0.0175],
        [0.0831, 0.0520, 0.0289, 0.0233, 0.0182],
    ],
    "Triangular": [
        [0.1988, 0.1624, 0.1774, 0.1245, 0.0559],
        [0.1816, 0.1303, 0.1369, 0.0771, 0.0132],
        [0.2060, 0.1963, 0.2221, 0.1915, 0.1384],
        [0.2229, 0.2153, 0.2311, 0.1973, 0.1414],
    ],
}
OUTSIDE_SIZES = [5, 10, 50, 100]
PRINTED_OUTSIDE = [
    [0.2454, 0.1899, 0.1724, 0.1720],
    [0.1239, 0.0898, 0.0820, 0.0811],
    [0.0508, 0.0104, 0.00013, 0.00012],
    [0.0610, 0.0118, 0.00014, 0.00013],
]


def estimates(rows, bandwidth, x=GRID):
    """Each method's density at x."""
    plain = stats.norm.pdf(x[:, None], rows, bandwidth).mean(axis=1)
    models = (AsymmetricKDE(method=method, bandwidth=bandwidth) for method in METHODS[1:])
    return np.array([plain, *(model.fit(rows[:, None]).pdf(x[:, None]) for model in models)])


def simulate(law, size, bandwidth, repeats, x=GRID):
    samples = law.rvs((repeats, size), random_state=size)
    return np.array([estimates(rows, bandwidth, x) for rows in samples])


def mean_errors(law, repeats):
    """The mean L1 and squared errors, each of shape (methods, sizes)."""
    errors = np.array([simulate(law, size, 0.5, repeats) - law.pdf(GRID) for size in SIZES])
    return (STEP * (np.abs(errors) ** power).sum(axis=3).mean(axis=1).T for power in (1, 2))


def print_table(title, sizes, ours, printed):
    print(f"\n{title:<24}" + "".join(f"{f'n = {size}':>19}" for size in sizes))
    for method, our_row, printed_row in zip(METHODS, ours, printed, strict=True):
        cells = (f"{a:.5f} ({b:.5f})" for a, b in zip(our_row, printed_row, strict=True))
        print(f"  {method:<22}" + "".join(f"{cell:>19}" for cell in cells))


def plot(x, averages):
    figure = Figure(figsize=(13, 7), layout="constrained")
    panels = figure.subplot_mosaic([["rows", 5, 10], ["rows", 50, 100]])
    rows, fine = np.array([0.1, 0.5, 1.4, 4.6]), np.linspace(-2, 7, 1801)
    panels["rows"].plot(fine, estimates(rows, 0.6778, fine).T, label=METHODS)
    panels["rows"].plot(rows, 0 * rows, "k|", markersize=14)
    panels["rows"].set(title="Figure 2: four rows", xlabel="x", ylabel="density")
    panels["rows"].legend()
    for size, average in zip(OUTSIDE_SIZES, averages, strict=True):
        panels[size].fill_between(x, LAWS["Exp(1)"].pdf(x), color="0.9")
        panels[size].plot(x, average.T)
        panels[size].set(title=f"Figure 3: mean estimate of Exp(1), n = {size}", xlabel="x")
    figure.savefig(PLOT_FILE, dpi=110)


def main(repeats=30):
    print(f"Means over {repeats} samples, with the printed value in brackets.")
    errors = {name: tuple(mean_errors(law, repeats)) for name, law in LAWS.items()}
    for table, (measure, printed) in enumerate([("L1", PRINTED_L1), ("L2", PRINTED_L2)]):
        for name in LAWS:
            title = f"Table {table + 1}, {measure}, {name}"
            print_table(title, SIZES, errors[name][table], printed[name])
    step = 0.004
    x = np.arange(-3, 5, step) + step / 2
    averages = np.array(
        [simulate(LAWS["Exp(1)"], size, 0.6, repeats, x).mean(axis=0) for size in OUTSIDE_SIZES]
    )
    outside = step * averages[..., x < 0].sum(axis=2).T
    print_table("Table 3, mass below 0", OUTSIDE_SIZES, outside, PRINTED_OUTSIDE)
    plot(x, averages)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
