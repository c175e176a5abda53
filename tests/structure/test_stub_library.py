"""The stub loads under any C library, and knows which system calls it makes."""

import glob
import re
import subprocess

from support.programs import BUILD, ROOT

STUB = BUILD / "librumprof-stub.so"
# Every glibc and every musl has these, and none of them allocates after a success.
IMPORTS = set("""
    __errno_location clock_gettime dl_iterate_phdr dlerror dlsym environ getauxval
    program_invocation_name program_invocation_short_name
    pthread_attr_destroy pthread_attr_init pthread_self
    sigaddset sigdelset sigemptyset sigismember
    bcmp memcmp memcpy memmove memset memchr strchr strcmp strcspn strlen strncmp strnlen strspn
    strrchr strstr
""".split())
WEAK_IMPORTS = {"__register_atfork", "__sigaction", "_r_debug", "dladdr1", "dlvsym",
                "pthread_atfork", "pthread_attr_getstacksize", "pthread_getspecific",
                "pthread_key_create", "pthread_setspecific", "rumprof_preload_interface"}


def output(*command):
    return subprocess.check_output(command, text=True)


def symbols(path, *options):
    return [line.split()[-2:] for line in output("nm", "-D", *options, path).splitlines()]


def test_it_imports_only_what_is_listed_and_without_versions():
    imports = symbols(STUB, "--undefined-only")
    assert {name for kind, name in imports if kind == "U"} <= IMPORTS
    assert {name for kind, name in imports if kind != "U"} == WEAK_IMPORTS
    assert re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", STUB)) == []


def test_musl_has_all_that_is_listed():
    (musl,) = glob.glob("/lib/ld-musl-*.so.1")
    assert IMPORTS <= {name for _, name in symbols(musl, "--defined-only")}


def test_it_has_no_thread_local_storage_and_no_executable_stack():
    segments = output("readelf", "-lW", STUB)
    assert " TLS " not in segments and re.search(r"GNU_STACK.* RW ", segments)


def test_it_exports_its_documented_wrappers():
    table = (ROOT / "docs/internals/stub.md").read_text().partition("the stub has these:\n\n")[2]
    calls = "".join(row.split("|")[1] for row in table.partition("\n\n")[0].splitlines())
    own, shared = ({name for _, name in symbols(path, "--defined-only")}
                   for path in (STUB, BUILD / "librumprof-preload.so"))
    assert own == shared | set(re.findall(r"`(\w+)`", calls))


def test_a_filter_is_tried_on_every_call_that_follows_the_load():
    def calls(*patterns):
        paths = [path for pattern in patterns for path in ROOT.glob(pattern)]
        assert len(paths) >= len(patterns)
        return {name for path in paths
                for name in re.findall(r"rp_syscall\(SYS_(\w+)", path.read_text())}

    shared = "handler.c host_signal.c interruption.h life_event.c queue.c stack_bounds.c timer.c"
    made = calls("sdk/stub/*.c", "sdk/preload/*.c",
                 *(f"sampler/linux/{name}" for name in shared.split()))
    only_at_load, for_the_host = {"openat", "read", "readlinkat"}, {"mprotect"}
    through_others = {"close", "getpid", "munmap", "rt_sigreturn"}
    tried = set(re.findall(r"SYS_(\w+)", (ROOT / "sdk/stub/filter.c").read_text()))
    assert tried == (made | through_others) - only_at_load - for_the_host
