"""What the Darwin libraries import and export, and that an app links with them."""

import re

import pytest

from support import macho
from support.macho import CPUS, llvm
from support.programs import BUILD, ROOT, SOURCES

pytestmark = pytest.mark.parametrize("cpu", CPUS)

# Names that the compiler or Apple's own headers put in place of public ones.
IMPLICIT = re.compile(r"___(\w+_chk|stack_chk_\w+|error|bzero|chkstk_darwin|cxa_atexit|maskrune|"
                      r"tolower|toupper|stderrp|assert_rtn)|"
                      r"__(NSGetEnviron|NSGetExecutablePath|DefaultRuneLocale|dyld_\w+)")
LINKERS_OWN = {"___dso_handle", "__mh_dylib_header"}
LIGHT_NEEDS = {"libSystem", "libjansson", "libmbedcrypto", "libprotobuf-c", "libz"}
NEEDS = {"librumprof": {"libSystem"}, "light-service": LIGHT_NEEDS,
         "librumprof-service": LIGHT_NEEDS | {"libcurl"}}


def dylib(cpu, name="librumprof"):
    return BUILD / "mach" / cpu / f"{name}.dylib"


def imports(file):
    """By symbol, the library that is bound to give it, or else how it is to be found."""
    rows = llvm("llvm-nm", "-m", "--undefined-only", file).splitlines()
    return dict(re.search(r"external (\S+) ?(.*)", row).groups() for row in rows)


@pytest.mark.parametrize("name", NEEDS)
def test_every_import_is_bound_to_a_library_that_it_may_need(cpu, name):
    assert re.search(rf"MH_MAGIC_64 +{CPUS[cpu].upper()} .* DYLIB .* TWOLEVEL",
                     macho.commands(dylib(cpu, name)))
    found = imports(dylib(cpu, name))
    assert found.keys() >= ({"_task_threads", "_thread_suspend", "_thread_get_state"}
                            if name == "librumprof" else {"_kqueue", "_deflate"})
    assert set(found.values()) == {f"(from {library})" for library in NEEDS[name]}


@pytest.mark.parametrize("name", NEEDS)
def test_no_import_is_private_to_the_system(cpu, name):
    assert [symbol for symbol in imports(dylib(cpu, name))
            if symbol.startswith("__") and not IMPLICIT.fullmatch(symbol)] == []


@pytest.mark.parametrize("name", NEEDS)
def test_the_exports_are_the_sdks_functions(cpu, name):
    header = "rumprof.h" if name == "librumprof" else "rumprof_service.h"
    declared = re.findall(r"^(?:int |const char \*)(rumprof_\w+)\(",
                          (ROOT / "sdk/include" / header).read_text(), re.M)
    exported = llvm("llvm-nm", "-j", "--extern-only", "--defined-only", dylib(cpu, name)).split()
    assert set(exported) - LINKERS_OWN == {f"_{function}" for function in declared}


@pytest.mark.parametrize("kind", ["dylib", "a"])
def test_an_app_links_with_the_service_and_both_get_the_list_of_copies(cpu, kind, tmp_path):
    app = tmp_path / "app"
    libraries = [dylib(cpu, name).with_suffix(f".{kind}")
                 for name in ("librumprof", "librumprof-service")]
    macho.zig_cc(cpu, "-O2", f"-I{ROOT}/sdk/include", ROOT / "tests/mach/on_linux/app.c",
                 *libraries, *(BUILD / "mach/packages").glob("*.tbd"), "-Wl,-dead_strip", "-o", app)
    for holder in [app] if kind == "a" else libraries:
        assert "_prepare_list" in macho.addresses(holder)
        assert re.search(r"sectname __rumprof_list\s+segname __DATA\s+addr \S+\s+size 0x0+8\n",
                         macho.commands(holder))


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
