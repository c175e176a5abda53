"""Judges a profile's shares of time against the truth, with as many samples as that takes.

    wall = Shares("wall time")
    while not wall.is_decided():
        wall.add(true_ns, found_ns, sample_count)       # of one more run; times by function
    wall.check()

The tolerance never changes. Only the number of samples does: runs are added until each share's
confidence interval lies wholly inside its bounds, or one lies wholly outside.
"""

import collections
import math

from support.pprof import CPU

TOLERANCE = 0.03
STANDARD_ERRORS = 3
# An error close to the tolerance would never be decided, so the estimate decides once the interval
# has shrunk to this part of the distance to the nearer bound.
FINEST_INTERVAL = 0.4


def bounds(share, tolerance):
    """A small share must also be right within a factor of two, so that zero never passes."""
    return max(share - tolerance, share / 2), min(share + tolerance, share * 2)


class Shares:
    def __init__(self, title, tolerance=TOLERANCE, may_be_zero=()):
        """The functions in `may_be_zero` are held to the tolerance alone."""
        self.title, self.tolerance, self.may_be_zero = title, tolerance, may_be_zero
        self.true_ns, self.found_ns = collections.Counter(), collections.Counter()
        self.sample_count = 0

    def add(self, true_ns, found_ns, sample_count):
        assert sample_count > 0 and sum(found_ns.values()) > 0, f"{self.title} has no samples"
        assert len(true_ns) > 1 and min(true_ns.values()) > 0, "there is nothing to compare"
        self.true_ns.update(true_ns)
        self.found_ns.update(found_ns)
        self.sample_count += sample_count

    def _shares(self, name):
        return (self.true_ns[name] / self.true_ns.total(),
                self.found_ns[name] / self.found_ns.total())

    def _verdict(self, name):
        """True for right, False for wrong, and None while there are too few samples to tell."""
        true, found = self._shares(name)
        low, high = ((true - self.tolerance, true + self.tolerance) if name in self.may_be_zero
                     else bounds(true, self.tolerance))
        margin = STANDARD_ERRORS * math.sqrt(true * (1 - true) / self.sample_count)
        inside_by = min(found - low, high - found)
        if abs(inside_by) >= margin or margin <= FINEST_INTERVAL * (true - low):
            return inside_by >= 0
        return None

    def is_decided(self):
        verdicts = [self._verdict(name) for name in self.true_ns]
        return bool(verdicts) and (False in verdicts or None not in verdicts)

    def check(self):
        assert self.true_ns and all(map(self._verdict, self.true_ns)), f"wrong share of {self}"

    def __str__(self):
        return f"{self.title}, {self.sample_count} samples: " + ", ".join(
            "{0} {2:.2%} for {1:.2%}".format(name, *self._shares(name)) for name in self.true_ns)


def count_running_samples(profile):
    """A stack that a thread borrowed from its siblings is no sample."""
    return sum(sample.values[CPU] > 0 and not sample.stack[0].startswith("[")
               for sample in profile.with_label("estimated", None).samples)


def count_ticks(profile):
    return (profile.duration_ns // profile.period
            - profile.totals.get("loss.ticks_skipped_for_budget", 0))
