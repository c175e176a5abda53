"""The chains that tests/programs/accuracy/stacks.c must give, on any CPU."""

from support.chains import CLOCK

IN_LIBC = "(?:@libc < )+"
# From the leaf's caller to the thread's routine.
SHAPES = {
    "call": "via_call",
    "qsort": f"compare < {IN_LIBC}via_qsort",
    "signal": f"on_signal < @libc < {IN_LIBC}via_signal",
    "altstack": f"on_signal < @libc < {IN_LIBC}via_altstack",
    "trap": "on_trap < @libc < trap_at_entry < via_trap",
    "alloca": "via_alloca",
    "aligned": "via_aligned",
    "realigned": "via_realigned",
    "expression": "computed_frame < via_expression",
    "stale": "big_buffer < via_stale",
    "stalealloc": "via_alloca < via_stalealloc",
    "noreturn": "never_returns < ends_in_call < via_noreturn",
}
# The frame that must be met, and the chain from the leaf to the thread's routine.
HOT_SPOTS = {
    "vdso": ("@vdso", f"{CLOCK}via_vdso"),
    "prologue": ("slow_prologue", f"(?:slow_prologue < |{CLOCK})via_prologue"),
    "tiny": ("tiny", f"(?:(?:tiny < ){{1,16}}|{CLOCK})via_tiny"),
}
