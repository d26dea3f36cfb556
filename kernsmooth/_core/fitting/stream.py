"""A fit that takes further batches."""

from dataclasses import dataclass
from functools import cached_property

from kernsmooth._core.fitting.fit import Fit, refitted
from kernsmooth._core.fitting.record import Record, joint_record, subsample_for, summary_for
from kernsmooth._core.fitting.settings import Settings
from kernsmooth._core.sample import Sample, Totals

_GROWTH = 1.25  # the bins are chosen again at this many times the rows
_MOST_PENDING, _SPARE_BYTES = 32, 2**20  # that wait, so that joining them is worth its overhead


@dataclass(frozen=True)
class Stream:
    """A fit, and the records that have come since.

    They join it when they have grown to rival it, so a batch costs time in proportion to itself.
    Asking for a result in between changes nothing that follows.
    """

    base: Fit
    totals: Totals  # of all the rows
    pending: tuple[Record, ...] = ()

    @classmethod
    def of(cls, fit: Fit) -> "Stream":
        return cls(fit, fit.record.summary.totals)

    @property
    def settings(self) -> Settings:
        return self.base.settings

    @cached_property
    def fit(self) -> Fit:
        """Up to date with every row."""
        return refitted(self.record(), self.settings) if self.pending else self.base

    def record(self) -> Record:
        """Of every row."""
        return joint_record((self.base.record, *self.pending))

    def with_batch(self, sample: Sample) -> "Stream":
        subsample, earlier = subsample_for(self.settings, sample), self.base.record.summary
        summary = summary_for(self.settings, earlier.lattice, sample, earlier)
        return self.with_record(Record(summary.detached(), subsample))

    def with_record(self, record: Record) -> "Stream":
        totals, pending = self.totals + record.summary.totals, (*self.pending, record)
        if totals.n_rows > _GROWTH * self.base.record.summary.totals.n_rows:
            return Stream.of(Stream(self.base, totals, pending).fit)
        oldest, *others = (record.n_bytes for record in pending)
        if len(others) >= _MOST_PENDING or sum(others) > max(oldest, _SPARE_BYTES):
            pending = (joint_record(pending),)
        return Stream(self.base, totals, pending)
