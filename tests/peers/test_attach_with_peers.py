"""`rumprof attach` names the functions of real programs that are already running."""

import subprocess

from support.attaching import attach, detach, need_perf
from support.pprof import CPU, WALL
from support.sandbox import wait_until

GO_PROGRAM = """package main
import ("fmt"; "time")
//go:noinline
func crunch() (sum int) { for i := 0; i < 10000000; i++ { sum += i * i % 7 }; return }
//go:noinline
func serve() { for end := time.Now().Add(time.Second); time.Now().Before(end); { crunch() } }
func main() { fmt.Println("ready"); fmt.Scanln(); serve(); fmt.Println("done"); fmt.Scanln() }
"""


def test_redis(sandbox):
    need_perf(sandbox)
    server = sandbox.start("redis-server", "--port", 0, "--unixsocket", "redis.sock", "--save", "")
    wait_until((sandbox.folder / "redis.sock").exists)
    rumprof = attach(sandbox, server.pid, "--hz", 500)
    load = sandbox.run("redis-benchmark", "-s", "redis.sock", "-t", "set", "-n", 300000, "-P", 50)
    profile, _ = detach(sandbox, rumprof)
    assert load.returncode == 0 and "service:redis-server" in profile.tags
    assert {"processCommand", "setGenericCommand"} <= profile.functions(), profile.describe(CPU)
    assert profile.total(WALL, "aeMain") > 0 and profile.total(WALL, "bioProcessBackgroundJobs") > 0


def test_a_go_program(sandbox):
    need_perf(sandbox)
    (sandbox.folder / "shop.go").write_text(GO_PROGRAM)
    built = sandbox.run("go", "build", "shop.go", env={"GOPROXY": "off"}, timeout=180)
    assert built.returncode == 0, built.stderr
    shop = sandbox.start("./shop", stdin=subprocess.PIPE)
    assert shop.stdout.readline() == "ready\n"
    rumprof = attach(sandbox, shop.pid)
    print(file=shop.stdin, flush=True)
    assert shop.stdout.readline() == "done\n"
    profile, _ = detach(sandbox, rumprof)
    assert profile.share(CPU, "main.crunch") > 0.5, profile.describe(CPU)
    assert profile.total(CPU, "main.main") >= profile.total(CPU, "main.crunch")
