"""The signal handler and the sampler's thread reach no malloc.

A host may be inside malloc when the signal comes, or stopped while it holds malloc's lock. This
reads the call graph from the relocations in librumprof.a, where each function has its own section,
and refuses every function of the C library that is not listed here.
"""

import collections
import re
import struct
import subprocess

import pytest

from support.programs import BUILD, ROOT

HANDLER = "handle_signal"
THREAD = "rp_own_thread_main"

# What compilers add by themselves.
IMPLICIT = {"memcpy", "memmove", "memset", "memcmp", "bcmp", "__stack_chk_fail",
            "__stack_chk_guard", "_GLOBAL_OFFSET_TABLE_"}
IN_HANDLER = IMPLICIT | {"clock_gettime", "pthread_self", "pthread_getspecific", "sigaddset"}
ON_THREAD = IN_HANDLER | set("""
    __sigaction _r_debug getauxval llabs pthread_mutex_lock pthread_mutex_unlock
    memchr strchr strcmp strcpy strcspn strlen strncmp strnlen strrchr strspn strstr strtoull
""".split())

# These allocate for some arguments, so only the named objects may use them.
FLOAT_FORMAT = "a printf format for a float, a wide string or a numbered argument"
RESTRICTED = {
    # Numbers of a few digits in the "C" locale: see test_reading_flags_calls_no_allocator.
    "flags.o": {"snprintf", "strtod", "newlocale", "uselocale", "freelocale", FLOAT_FORMAT},
    "plist_xml.o": {"snprintf"},
    "error.o": {"vsnprintf"},
    "log.o": {"vsnprintf"},
    # Only a host's thread sets the key, at its own birth and exit.
    "thread_hooks.o": {"pthread_key_create", "pthread_setspecific"},
}

# Any function whose address is taken may be called through a pointer, unless it is named here.
HOST_CALLBACKS = {
    "keep_note",  # the logger of a start
    "rp_text_options_take",  # a start copies the options that were set as text
    "in_state_folder", "in_unit_folder", "in_temporary_folder",  # where a start seeks its spool
    "follow_forks", "after_fork_in_child", "create_key", "renew_in_child",  # pthread_once, fork
    "prepare_slots", "renew_slots_in_child",  # likewise
    "rp_profiler_start_from_outside", "rp_sampler_resume",  # called by the preload library
}

Section = collections.namedtuple("Section", "name type flags address offset size link info")
SYMTAB, RELA, IS_LOADED, IS_CODE, IS_STRINGS, FUNCTION = 2, 4, 0x2, 0x4, 0x20, 2
ARM64, ARM64_BRANCHES = 183, {279, 280, 282, 283}
X86_BRANCH = re.compile(rb"(\xe8|\xe9|\x0f[\x80-\x8f]|\xff[\x15\x25])\Z")
RISKY_FORMAT = re.compile(rb"%(\d+\$|[-+#0-9.*]*(l[sc]|[lL]?[aefgAEFG]))")


def members(archive):
    """Each object's name and bytes. Several objects may have one name."""
    data = archive.read_bytes()
    names = subprocess.check_output(["ar", "t", archive], text=True).split()
    at, found = len("!<arch>\n"), []
    while at < len(data):
        size = int(data[at + 48:at + 58])
        if data.startswith(b"\x7fELF", at + 60):
            found.append(data[at + 60:at + 60 + size])
        at += 60 + size + size % 2
    return list(zip(names, found, strict=True))


class Graph:
    """A node is a section, as (object's number, section's number), or the name of an import."""

    def __init__(self, objects):
        """A later object's definitions replace an earlier one's."""
        self.files = [name for name, _ in objects]
        self.functions, self.exports = {}, {}
        self.edges, self.pointed_to = collections.defaultdict(list), set()
        for number, (_, data) in enumerate(objects):
            self.read(number, data)

    def read(self, number, data):
        def text(table, offset):
            start = table.offset + offset
            return data[start:data.index(0, start)].decode()

        def contents(section):
            return data[section.offset:section.offset + section.size]

        machine, table, count, names = struct.unpack_from("<18xH20xQ12xHH", data)
        sections = [Section(*struct.unpack_from("<IIQQQQII", data, table + 64 * i))
                    for i in range(count)]
        (symtab,) = (section for section in sections if section.type == SYMTAB)
        symbols = []
        for offset, info, index in struct.iter_unpack("<IBxH16x", contents(symtab)):
            name, is_global = text(sections[symtab.link], offset), info >> 4 != 0
            symbols.append(name if is_global else (number, index))
            if index and is_global:
                self.exports[name] = (number, index)
            if index and info & 15 == FUNCTION:
                self.functions[number, index] = name
        for index, section in enumerate(sections):
            if section.flags & IS_STRINGS and RISKY_FORMAT.search(contents(section)):
                self.edges[number, index].append(FLOAT_FORMAT)
            if section.type != RELA or not sections[section.info].flags & IS_LOADED:
                continue
            source = sections[section.info]
            # These hold offsets within functions, or are for the loader.
            holds_no_callback = text(sections[names], source.name).startswith(
                (".rodata", ".eh_frame", ".sframe", ".init_array", ".fini_array"))
            for offset, kind, symbol in struct.iter_unpack("<QII8x", contents(section)):
                self.edges[number, section.info].append(symbols[symbol])
                before = data[source.offset + offset - 2:source.offset + offset]
                is_branch = source.flags & IS_CODE and (
                    kind in ARM64_BRANCHES if machine == ARM64 else X86_BRANCH.search(before))
                if not is_branch and not holds_no_callback:
                    self.pointed_to.add(symbols[symbol])

    def find(self, name):
        nodes = [node for node, found in self.functions.items() if found == name]
        assert len(nodes) == 1, f"the library has {len(nodes)} functions named {name}"
        return nodes[0]

    def callbacks(self):
        nodes = {self.exports.get(target, target) for target in self.pointed_to}
        return sorted(nodes & self.functions.keys())

    def walk(self, roots):
        """The shortest path to each section that the roots reach, and each import's users."""
        paths, imports = {root: [root] for root in roots}, set()
        waiting = collections.deque(paths)
        while waiting:
            node = waiting.popleft()
            for target in self.edges[node]:
                target = self.exports.get(target, target)
                if isinstance(target, str):
                    imports.add((node, target))
                elif target not in paths:
                    paths[target] = [*paths[node], target]
                    waiting.append(target)
        return paths, imports

    def reached(self, roots):
        return {self.functions[node] for node in self.walk(roots)[0] if node in self.functions}

    def faults(self, roots, allowed, restricted):
        paths, imports = self.walk(roots)
        found = []
        for node, name in imports:
            # Fortified and C23 forms, and arm64's atomics from libgcc.
            name = re.sub(r"^__(\w+)_chk$|^__isoc\d+_(\w+)$", r"\1\2", name)
            if not (name in allowed or name in restricted.get(self.files[node[0]], ())
                    or name.startswith("__aarch64_")):
                steps = (self.functions.get(step, f"data in {self.files[step[0]]}")
                         for step in paths[node])
                found.append(" -> ".join([*steps, name]))
        return sorted(found)


def thread_roots(graph):
    left_out = set(map(graph.find, HOST_CALLBACKS))
    return [graph.find(THREAD), *(node for node in graph.callbacks() if node not in left_out)]


def handler_faults(graph):
    return graph.faults([graph.find(HANDLER)], IN_HANDLER, {})


def thread_faults(graph):
    return graph.faults(thread_roots(graph), ON_THREAD, RESTRICTED)


@pytest.fixture(scope="module")
def objects():
    return members(BUILD / "librumprof.a")


def test_the_handler_reaches_only_what_is_listed(objects):
    faults = handler_faults(Graph(objects))
    assert not faults, "\n".join(faults)


def test_the_samplers_thread_reaches_only_what_is_listed(objects):
    faults = thread_faults(Graph(objects))
    assert not faults, "\n".join(faults)


def test_the_stubs_handler_and_its_forks_reach_only_what_is_listed():
    """A host may fork in a signal handler. tests/structure/test_stub_library.py checks the rest."""
    paths = sorted((BUILD / "obj/stub").rglob("*.o"))
    graph = Graph([(path.name, path.read_bytes()) for path in paths
                   if (ROOT / path.relative_to(BUILD / "obj/stub")).with_suffix(".c").exists()])
    handler, forks = graph.find("rp_stub_handle_signal"), graph.find("after_fork_in_child")
    assert graph.reached([handler]) >= {"rp_queue_reserve", "rp_stub_list_modules"}
    in_handler = IN_HANDLER | {"strlen"}
    # All was looked up at load, and the last is only compared with NULL.
    never_called = {"wrappers.o": {"dlsym", "dlerror"}, "life.o": {"pthread_key_create"}}
    faults = graph.faults([handler], in_handler, {}) + graph.faults([forks], in_handler | {
        "__sigaction", "getauxval", "pthread_setspecific", "strcspn", "sigdelset", "sigismember",
        "__errno_location", "__popcountdi2"}, never_called)
    assert not faults, "\n".join(faults)


def test_the_graph_holds_the_code_that_is_known_to_run_there(objects):
    graph = Graph(objects)
    in_handler, on_thread = graph.reached([graph.find(HANDLER)]), graph.reached(thread_roots(graph))
    assert in_handler >= {"rp_queue_reserve", "rp_labels_snapshot_own", "rp_host_signal_deliver",
                          "rp_libc_loader_generation", "rp_timer_delete"}
    assert on_thread >= {"rp_loop_step", "rp_cfi_find", "rp_quota_enforce", "rp_consent_purge",
                         "rp_flag_poll", "rp_plist_read_xml", "rp_policy_decide"}
    assert len(on_thread) > 200
    assert "rumprof_enable" not in on_thread
    assert HOST_CALLBACKS <= {graph.functions[node] for node in graph.callbacks()}


PLANTS = {
    "behind a call in the handler": (handler_faults, """
        __attribute__((noinline)) static void grow(void) { kept = malloc(1); }
        void rp_queue_commit(void) { grow(); }
        """, f"^{HANDLER} -> (.* )?rp_queue_commit -> grow -> malloc$"),
    "behind a call on the thread": (thread_faults, """
        __attribute__((noinline)) static void grow(void) { kept = malloc(1); }
        void rp_budget_charge(void) { grow(); }
        """, "^run_sampler -> .* rp_budget_charge -> grow -> malloc$"),
    "behind a pointer that another thread sets": (thread_faults, """
        void (*hook)(void);
        static void grow(void) { kept = malloc(1); }
        void on_the_hosts_thread(void) { hook = grow; }
        void rp_budget_charge(void) { hook(); }
        """, "^grow -> malloc$"),
    "behind a table of pointers in the handler": (handler_faults, """
        static void grow(void) { kept = malloc(1); }
        void (*table[])(void) = {grow};
        void rp_queue_commit(void) { table[0](); }
        """, "rp_queue_commit -> data in planted.o -> grow -> malloc$"),
    "inside the C library": (thread_faults, """
        void rp_budget_charge(const char *path) { kept = fopen(path, "r"); }
        """, "rp_budget_charge -> fopen$"),
    "in a format": (thread_faults, """
        void rp_error_set(void *error, const char *format, ...);
        void rp_budget_charge(double value) { rp_error_set(kept, "%.9000f", value); }
        """, f"rp_budget_charge -> data in planted.o -> {FLOAT_FORMAT}$"),
}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("plant", PLANTS)
def test_a_planted_allocation_is_found_with_its_path(objects, tmp_path, plant, compiler):
    find_faults, source, path = PLANTS[plant]
    planted = tmp_path / "planted.o"
    subprocess.run([compiler, "-O2", "-fPIC", "-fvisibility=hidden", "-ffunction-sections",
                    "-fdata-sections", "-xc", "-c", "-", "-o", planted], check=True, text=True,
                   input=f"#include <stdio.h>\n#include <stdlib.h>\nvoid *kept;\n{source}")
    (fault,) = find_faults(Graph([*objects, (planted.name, planted.read_bytes())]))
    assert re.search(path, fault)


READS_FLAGS = r"""
#include <locale.h>
#include <stdlib.h>
#include "flags/flags.h"

static volatile int is_watching;
#define WATCH(name, parameters, ...) void *__libc_##name parameters; \
    void *name parameters { if (is_watching) abort(); return __libc_##name(__VA_ARGS__); }
WATCH(malloc, (size_t size), size)
WATCH(calloc, (size_t count, size_t size), count, size)
WATCH(realloc, (void *old, size_t size), old, size)

int main(int count, char **values)
{
    struct rp_flag_layer layer = {0};
    struct rp_error error;
    int refused = 0;
    if (!setlocale(LC_ALL, "C.UTF-8"))
        return -1;
    is_watching = 1;
    for (int i = 1; i < count; i++)
        refused += rp_flag_set_text(&layer, RP_FLAG_WINDOW_SECONDS, values[i], &error) != 0;
    is_watching = 0;
    return refused;
}
"""


def test_reading_flags_calls_no_allocator(tmp_path):
    """Runs the calls that flags.o is allowed, on the numbers that need the most room."""
    wrong = ["1.7976931348623157e308", "4.9406564584124654e-324", "1e999", "9" * 63, "soon"]
    subprocess.run(["gcc", f"-I{ROOT}", "-xc", "-", "-xnone", BUILD / "librumprof.a", "-o",
                    tmp_path / "reads"], input=READS_FLAGS, text=True, check=True)
    assert subprocess.run([tmp_path / "reads", "0.5", *wrong]).returncode == len(wrong)
