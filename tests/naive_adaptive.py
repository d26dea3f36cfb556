"""The adaptive density in plain NumPy: every window sums every row. For rows without ties."""

import itertools

import numpy as np
from scipy import optimize, special, stats

SPACING = 1.3


class Axis:
    """One feature's lattices. `box` holds its bounds, or (0, period)."""

    def __init__(self, values, weights, pilot, n_features, box, is_periodic):
        self.box, self.is_periodic = box, is_periodic
        self.width, self.usual = box[1] - box[0], 0.72 * pilot
        self.extent = values.min(), values.max()
        rows = np.repeat(values, weights)
        self.centre, self.scale = np.median(rows), 2 * max(rows.std(ddof=1), pilot)
        self.origin = next((end for end in box if np.isfinite(end)), self.centre)
        if np.isfinite(self.width):
            self.widest = self.width / SPACING
        else:
            self.widest = self.usual * 2 ** np.ceil(np.log2(np.ptp(values) / 2 / self.usual))
        self.top = round(np.log2(self.widest / self.usual))
        least = self.usual / 2 ** (4, 2, 1)[n_features - 1]
        self.bottom = self.top - int(np.log2(self.widest / least) + 1e-9)

    def bandwidth(self, height):
        return self.widest * 2.0 ** (np.clip(height, self.bottom, self.top) - self.top)

    def images(self, values):
        """Of shape (n_images, n_values), the values themselves among them."""
        low = self.box[0]
        if self.is_periodic:
            return values + self.width * np.c_[-7:8]
        if np.isfinite(self.width):
            shifts = 2 * self.width * np.c_[-4:5]
            return np.vstack([values + shifts, 2 * low - values + shifts])
        return np.array([values] + [2 * end - values for end in self.box if np.isfinite(end)])

    def centres(self, height):
        """Of the windows inside the box, out to well beyond the rows."""
        step = SPACING * self.bandwidth(height)
        first, last = np.round((np.array(self.extent) - self.origin) / step)
        centres = self.origin + step * (np.arange(first - 12, last + 12) + 0.5)
        return centres[(centres > self.box[0]) & (centres < self.box[1])]

    def powers(self, centres, height, values, is_joint):
        """`[k, window, row]` is the sum over the row's images of u**k exp(-u**2 / 2)."""
        u = (self.images(values)[:, None] - centres[:, None]) / self.bandwidth(height)
        kernels = np.exp(-(u**2) / 2)
        if is_joint and self.bandwidth(height - 1) < self.bandwidth(height):
            # The sum of a window's children has this ripple, by Poisson's summation formula.
            kernels *= 1 - 2 * np.exp(-1.5 * (np.pi / SPACING) ** 2) * np.cos(
                3 * np.pi * u / SPACING
            )
        return np.sum([kernels, kernels * u, kernels * u * u], axis=1)

    def taps(self, height):
        """Each window as a sum of those on the next rung."""
        coarse, fine = self.centres(height), self.centres(height - 1)
        if self.bandwidth(height) == self.bandwidth(height - 1):
            return np.eye(len(coarse))
        gaps = self.images(fine)[:, None] - coarse[:, None]
        taps = stats.norm.pdf(gaps / self.bandwidth(height - 1), scale=np.sqrt(3))
        return 2 * SPACING * taps.sum(axis=0)

    def tail(self, values):
        if self.is_periodic:
            return np.full(len(values), 1 / self.width)
        student = stats.t(3, self.centre, self.scale)
        return student.pdf(values) / np.diff(student.cdf(self.box))


def along_axes(matrices, array):
    for axis, matrix in enumerate(matrices):
        array = np.moveaxis(np.tensordot(matrix, array, (1, axis)), 0, axis)
    return array


def window_moments(axes, height, X, weights, is_joint=False):
    """Each window's count, and the sums of u and of outer(u, u), on a full lattice."""
    powers = [
        a.powers(a.centres(height), height, x, is_joint) for a, x in zip(axes, X.T, strict=True)
    ]

    def moment(*features):
        factors = [power[features.count(axis)] for axis, power in enumerate(powers)]
        product = weights
        for factor in factors[:-1]:
            product = product[..., None, :] * factor
        return product @ factors[-1].T if len(factors) > 1 else factors[0] @ weights

    features = range(len(axes))
    firsts = np.stack([moment(a) for a in features], axis=-1)
    seconds = np.stack([moment(a, b) for a in features for b in features], axis=-1)
    return np.maximum(moment(), 1e-100), firsts, seconds.reshape(*firsts.shape, -1)


def gaussians(moments, prior):
    counts, firsts, seconds = moments
    means = firsts / counts[..., None]
    scatter = seconds - firsts[..., None] * means[..., None, :]
    covariances = (scatter + prior * np.eye(means.shape[-1])) / (counts + prior)[..., None, None]
    return means, scatter, covariances


def likelihoods(moments, volume):
    counts, (_, scatter, covariances) = moments[0], gaussians(moments, 8.0)
    heights = counts / volume / np.sqrt(np.linalg.det(covariances))
    squares = np.trace(np.linalg.solve(covariances, scatter) - moments[2], axis1=-2, axis2=-1)
    return counts * np.log(heights) - squares / 2


class AdaptiveDensity:
    """`counts` are whole numbers of independent rows, and `pilot` is the "auto" bandwidth."""

    def __init__(self, X, pilot, bounds=None, period=None, counts=None):
        n, d = X.shape
        self.X, self.counts = X, np.ones(n, int) if counts is None else counts
        self.axes = []
        for j in range(d):
            low, high = (
                (0, period[j]) if period and period[j] else bounds[j] if bounds else (None,) * 2
            )
            box = (-np.inf if low is None else low, np.inf if high is None else high)
            self.axes.append(
                Axis(X[:, j], self.counts, pilot[j], d, box, bool(period and period[j]))
            )
        self.moments, self.shares = {}, {}
        top = max(axis.top for axis in self.axes)
        self._share_out(top, self._tried(top))

    def _bandwidth(self, height):
        return np.array([axis.bandwidth(height) for axis in self.axes])

    def _tried(self, height):
        """From the top down: each rung's profits from a split, -inf where none is tried."""
        d, trials = len(self.axes), {}
        self.moments[height] = window_moments(self.axes, height, self.X, self.counts)
        is_hinted = is_seen = np.ones(self.moments[height][0].shape, bool)
        while height > min(axis.bottom for axis in self.axes):
            counts, coarse, fine = (
                self.moments[height][0],
                *map(self._bandwidth, (height, height - 1)),
            )
            freedom = (1 + d / 2 + d * (d + 2) / 8) / 2 ** ((d - 1) / 2) / 1.875
            unit = (2 ** np.sum(fine < coarse) - 1) * freedom * (1, 0.85, 0.55)[d - 1]
            squares = np.trace(self.moments[height][2], axis1=-2, axis2=-1) / counts
            nearness = np.exp(np.minimum(d - squares, 0) / 4).clip(0.01)
            counts = counts / nearness
            is_crowded = (counts > 4 * (1 + unit)) & (height >= (1, 2, 2)[d - 1])
            is_tried = is_seen & (counts > 1 + unit) & (is_hinted | is_crowded)
            if not is_tried.any():
                break
            self.moments[height - 1] = window_moments(self.axes, height - 1, self.X, self.counts)
            taps = [axis.taps(height) for axis in self.axes]
            gains = along_axes(taps, likelihoods(self.moments[height - 1], fine.prod()))
            joint = window_moments(self.axes, height, self.X, self.counts, is_joint=True)
            gains -= likelihoods(joint, coarse.prod())
            sparse = 0.5 / (0.5 + counts * np.prod([axis.usual for axis in self.axes] / coarse))
            prices = 1.7 + 0.3 * np.log1p(counts) + (2.7, 2.0, 1.4)[d - 1] * sparse
            prices -= (1 - sparse) * np.clip(height - 0.5, -1, 1.5)
            profits = np.where(is_tried, gains - unit * prices * nearness ** (d > 1), -np.inf)
            trials[height] = profits, taps, unit
            is_hinted = (
                along_axes([t.T for t in taps], profits > (d - 3) / 2 * unit * nearness ** (d > 1))
                > 0.1
            )
            is_seen = along_axes([t.T for t in taps], is_tried) > 1e-7
            height -= 1
        return trials

    def _share_out(self, top, trials):
        chances, worth = {}, 0.0
        for height, (profits, taps, unit) in sorted(trials.items()):
            profits = profits + (along_axes(taps, worth) if np.ndim(worth) else 0)
            chances[height] = np.clip(
                (special.expit(profits / 0.3 / unit**0.5) - 0.02) / 0.96, 0, 1
            )
            worth = 0.7 * np.logaddexp(0, profits / 0.7)
        arrived = np.full(
            self.moments[top][0].shape, (SPACING / np.sqrt(2 * np.pi)) ** len(self.axes)
        )
        for height in self.moments:
            self.shares[height] = arrived * (1 - chances.get(height, 0))
            if height in trials:
                arrived = along_axes([t.T for t in trials[height][1]], arrived * chances[height])

    def pdf(self, queries, without=None):
        """Perhaps with the windows fitted to all but one copy of the row numbered `without`."""
        counts, d = self.counts - (np.arange(len(self.X)) == without), len(self.axes)
        images = [axis.images(x) for axis, x in zip(self.axes, queries.T, strict=True)]
        images = np.array(list(itertools.product(*images))).transpose(0, 2, 1).reshape(-1, d)
        heights, mass = np.zeros(len(images)), 0.4
        for height, shares in self.shares.items():
            moments = self.moments[height]
            if without is not None:
                moments = window_moments(self.axes, height, self.X, counts)
            is_used = shares * moments[0] > 1e-7
            masses, bandwidth = (shares * moments[0])[is_used], self._bandwidth(height)
            means, _, covariances = gaussians([part[is_used] for part in moments], 0.25)
            rows = self.moments[height][0][is_used] * np.prod(
                [a.usual for a in self.axes] / bandwidth
            )
            fullness = np.minimum(np.linalg.det(covariances) ** (1 / d), 1)
            covariances *= (1 + 1.5 * fullness / (1 + 2 * rows) ** 2)[:, None, None]
            centres = np.meshgrid(*(axis.centres(height) for axis in self.axes), indexing="ij")
            u = (images - np.stack(centres, axis=-1)[is_used][:, None]) / bandwidth - means[:, None]
            squares = (u @ np.linalg.inv(covariances) * u).sum(axis=2)
            volumes = np.sqrt(np.linalg.det(2 * np.pi * covariances)) * bandwidth.prod()
            heights += masses / volumes @ np.exp(-squares / 2)
            mass += masses.sum()
        tail = np.prod([axis.tail(x) for axis, x in zip(self.axes, queries.T, strict=True)], axis=0)
        return (heights.reshape(-1, len(queries)).sum(axis=0) + 0.4 * tail) / mass


class NeighbourDensity:
    """The rule for many features, for at most 256 rows: all of them then judge the multiple."""

    def __init__(self, X, pilot):
        d = X.shape[1]
        distances = np.linalg.norm((X[:, None] - X) / pilot, axis=2)
        reaches = np.sort(distances, axis=1)[:, 8]
        np.fill_diagonal(distances, np.inf)

        def loss(log_multiple):
            widths = reaches * np.exp(log_multiple)
            scores = special.logsumexp(-((distances / widths) ** 2) / 2 - d * np.log(widths), 1)
            return -np.maximum(scores, np.quantile(scores, 0.02)).mean()

        best = optimize.minimize_scalar(loss, bounds=(-4, 1), options={"xatol": 0.02}).x
        self.X, self.widths = (
            X,
            np.outer(2 ** (np.round(4 * np.log2(reaches * np.exp(best))) / 4), pilot),
        )
        self.tail = stats.t(3, np.median(X, axis=0), 2 * np.maximum(X.std(axis=0, ddof=1), pilot))

    def pdf(self, queries, without=None):
        kernels = stats.norm.pdf(queries[:, None], self.X, self.widths).prod(axis=2)
        kernels = kernels[:, np.arange(len(self.X)) != without]
        tail = 0.4 * self.tail.pdf(queries).prod(axis=1)
        return (kernels.sum(axis=1) + tail) / (kernels.shape[1] + 0.4)
