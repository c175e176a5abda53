"""What the Darwin libraries import and export, and that an app links with them."""

import re

import pytest

from support import macho
from support.macho import CPUS, llvm
from support.programs import BUILD, ROOT, SOURCES

pytestmark = pytest.mark.parametrize("cpu", CPUS)

# Names that the compiler or Apple's own headers put in place of public ones.
IMPLICIT = re.compile(r"___(\w+_chk|stack_chk_\w+|error|bzero|chkstk_darwin|cxa_atexit|maskrune|"
                      r"tolower|toupper|stderrp)|"
                      r"__(NSGetEnviron|NSGetExecutablePath|DefaultRuneLocale|dyld_\w+)")
LINKERS_OWN = {"___dso_handle", "__mh_dylib_header"}


def dylib(cpu):
    return BUILD / "mach" / cpu / "librumprof.dylib"


def imports(file):
    """By symbol, the library that is bound to give it, or else how it is to be found."""
    rows = llvm("llvm-nm", "-m", "--undefined-only", file).splitlines()
    return dict(re.search(r"external (\S+) ?(.*)", row).groups() for row in rows)


def test_every_import_is_bound_to_the_system(cpu):
    assert re.search(rf"MH_MAGIC_64 +{CPUS[cpu].upper()} .* DYLIB .* TWOLEVEL",
                     macho.commands(dylib(cpu)))
    found = imports(dylib(cpu))
    assert {"_task_threads", "_thread_suspend", "_thread_get_state"} <= found.keys()
    assert set(found.values()) == {"(from libSystem)"}


def test_no_import_is_private_to_the_system(cpu):
    assert [name for name in imports(dylib(cpu))
            if name.startswith("__") and not IMPLICIT.fullmatch(name)] == []


def test_the_exports_are_the_sdks_functions(cpu):
    declared = re.findall(r"^(?:int |const char \*)(rumprof_\w+)\(",
                          (ROOT / "sdk/include/rumprof.h").read_text(), re.M)
    exported = llvm("llvm-nm", "-j", "--extern-only", "--defined-only", dylib(cpu)).split()
    assert set(exported) - LINKERS_OWN == {f"_{name}" for name in declared}


@pytest.mark.parametrize("library", ["librumprof.dylib", "librumprof.a"])
def test_an_app_links_and_gets_the_constructor_and_the_mark(cpu, library, tmp_path):
    app, is_static = tmp_path / "app", library.endswith(".a")
    macho.zig_cc(cpu, "-O2", "-g", f"-I{ROOT}/sdk/include", SOURCES / "macho/app.c",
                 dylib(cpu).with_name(library), "-Wl,-dead_strip", "-o", app)
    assert imports(app).get("_rumprof_enable") == (None if is_static else "(from librumprof)")
    holder = app if is_static else dylib(cpu)
    assert "_start_launch" in macho.addresses(holder)
    assert re.search(r"sectname __rumprof\s+segname __DATA\s+addr \S+\s+size 0x0+8\n",
                     macho.commands(holder))
