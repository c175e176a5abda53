"""Reads the labels that say why a thread stood where it did."""

from support.pprof import WALL

STATE, WAIT, HOLDER = "rumprof.state", "rumprof.wait", "rumprof.holder"


def longest_waits(profile):
    """By each thread's name, the kind and the holder of the waits that took most of its time."""
    longest = {}
    for name in profile.label_values("thread name"):
        blocked = profile.with_label("thread name", name).with_label(STATE, "blocked")
        for wait, _ in blocked.by_label(WALL, WAIT).most_common(1):
            holders = blocked.with_label(WAIT, wait).by_label(WALL, HOLDER)
            longest[name] = wait, holders.most_common(1)[0][0]
    return longest


def main_thread_id(profile):
    return int(profile.comment_values("process")[0].split()[0])
