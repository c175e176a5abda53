"""Which functions are the program's own, in the second table of `rumprof top` and in `why`."""

import pytest

from support.functions import Code, sighted, table_names
from support.validation import save
from support.why import explanations

LIB = "/usr/lib/x86_64-linux-gnu"
RUST = "_ZN1a1f17h0123456789abcdefE"
CARGO = "/home/u/.cargo/registry/src/index.crates.io-1f"


def assert_origins(sandbox, callers, own, others):
    """Each frame is called by the last of `callers`, which is the program's."""
    profile = sighted(*([*callers, code] for code in own + others))
    assert sorted(table_names(sandbox, 1, profile)) == sorted(
        [code.name for code in own] + [f"{callers[-1].name} (in {code.name})" for code in others])


@pytest.mark.parametrize("program, own, others", [
    ("/home/u/glib", ["/home/u/libshop.so", "/opt/shop/lib/libx.so", "/usr/local/lib/liby.so"],
     [f"{LIB}/libglib-2.0.so.0", "/lib64/libz.so.1", "/opt/shop/libc.so.6", "[vdso]"]),
    ("/usr/bin/redis-server", [], [f"{LIB}/libjemalloc.so.2", f"{LIB}/libssl.so.3"]),
    ("/usr/bin/python3.11", [f"{LIB}/libpython3.11.so.1.0", "/usr/lib/python3.11/dyn/_json.so"],
     [f"{LIB}/libexpat.so.1"]),
    ("/usr/bin/x264", [f"{LIB}/libx264.so.164"], [f"{LIB}/libx265.so.199"]),
    ("/usr/lib/firefox-esr/browser", ["/usr/lib/firefox-esr/libxul.so"], [f"{LIB}/libgtk-3.so"]),
    ("/opt/conda/envs/a/bin/curl", ["/opt/conda/envs/a/lib/libcurl.so.4"],
     ["/opt/conda/envs/a/lib/libssl.so.3"]),
    ("/nix/store/a1-shop/bin/shop", ["/nix/store/a1-shop/lib/libcart.so"],
     ["/nix/store/b2-glib/lib/libglib-2.0.so"]),
    ("/var/Shop.app/Shop", ["/var/Shop.app/Frameworks/Cart.framework/Cart"],
     ["/System/Library/Frameworks/UIKit.framework/UIKit", "/usr/lib/libxml2.2.dylib"]),
], ids=["built", "redis", "python", "x264", "own folder", "conda", "nix", "apple"])
def test_by_module(sandbox, program, own, others):
    codes = [Code(f"f{n}", module=path, build=str(n)) for n, path in enumerate(own + others)]
    assert_origins(sandbox, [Code("main", module=program)], codes[:len(own)], codes[len(own):])


def test_a_launcher_is_the_library_that_it_calls(sandbox):
    callers = [Code("main", module="/usr/bin/shop", size=4096),
               Code("run", module=f"{LIB}/libcart.so", build="b")]
    assert_origins(sandbox, callers, [], [Code("inflate", module=f"{LIB}/libz.so.1", build="c")])


@pytest.mark.parametrize("main, own, others", [
    (Code("main", "/w/main.cc", 1),
     [Code("core::Engine::run", "/w/core/engine.cc", 1, "_ZN4core6Engine3runEv")],
     [Code("boost::f", "/usr/include/boost/f.hpp", 1),
      Code("operator==", "/usr/bin/../lib/gcc/12/../../../include/c++/12/x.h", 1)]),
    (Code("tool::main", f"{CARGO}/tool-1.0/src/main.rs", 1, RUST),
     [Code("tool::f", f"{CARGO}/tool-1.0/src/f.rs", 1, RUST),
      Code("tool::uses_macro", "/rustc/1f/library/core/src/macros.rs", 0, RUST, 7)],
     [Code("serde::f", f"{CARGO}/serde-1.0/src/f.rs", 1, RUST),
      Code("hashbrown::f", "/rust/deps/hashbrown-0.15/src/f.rs", 1, RUST)]),
    (Code("app::main", symbol=RUST),
     [Code("<app::Id as core::hash::Hash>::hash", symbol=RUST),
      Code("<u64 as app::Sum>::sum", symbol=RUST)],
     [Code("hashbrown::raw::f", symbol=RUST), Code("<&T as core::fmt::Debug>::fmt", symbol=RUST)]),
    (Code("main.main", "/w/main.go", 1),
     [Code("log.Own", "/w/log/own.go", 1)],
     [Code("runtime.mallocgc", "/opt/go/src/runtime/malloc.go", 1),
      Code("net/http.Get", "/opt/go/src/net/http/client.go", 1),
      Code("go.uber.org/zap.New", "/home/u/go/pkg/mod/go.uber.org/zap@v1.2.0/new.go", 1)]),
    (Code("main.main"), [Code("go.shop.com/cart.Add")], [Code("encoding/json.Marshal")]),
    (Code("serve", "/srv/app.js", line=1, module=""), [],
     [Code("next", "/srv/node_modules/express/router.js", line=1, module=""),
      Code("emit", "node:events", line=1, module="")]),
], ids=["c++", "cargo install", "rust symbols", "go", "go symbols", "node"])
def test_by_source_or_else_by_symbol(sandbox, main, own, others):
    assert_origins(sandbox, [main], own, others)


def test_why_names_the_programs_function_and_knows_the_wait_under_a_library(sandbox):
    stack = [Code("main"), Code("save"), Code("sqlite3_step", module=f"{LIB}/libsqlite3.so.0"),
             Code("fsync", module=f"{LIB}/libc.so.6")]
    [whole] = explanations(sandbox, *save(sandbox, [sighted(stack, first_ms=500)]))
    assert [(cause["function"], cause["call"], cause["wait"]) for cause in whole["causes"]] == [
        ("save", "sqlite3_step", "disk")]
