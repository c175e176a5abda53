"""Runs hosts on Debian's arm64 kernel under qemu, and exports their windows on this machine.

The guest's clocks count instructions, and skip idle time. So what a host and the sampler see does
not depend on how fast or how busy this machine is.
"""

import base64
import concurrent.futures
import dataclasses
import io
import pathlib
import shlex
import shutil
import subprocess
import tarfile
import time

from support import hosts, pprof, programs, service
from support.intake import Intake
from support.sandbox import Sandbox

BUILD = programs.BUILD.resolve() / "arm64"
DEBIAN = BUILD / "debian"
LIBC = pathlib.Path("/usr/aarch64-linux-gnu/lib")
COMPILERS = {"gcc": ["aarch64-linux-gnu-gcc"], "clang": ["clang", "--target=aarch64-linux-gnu"]}
PERF = "perf"  # a mode: outside, with no stub
TIMEOUT = 900
QEMU = ["qemu-system-aarch64", "-M", "virt", "-cpu", "max,pauth-impdef=on", "-m", "512",
        "-icount", "shift=2,sleep=off", "-nic", "none", "-display", "none", "-monitor", "none",
        "-no-reboot", "-kernel", DEBIAN / "kernel",
        "-append", "console=ttyAMA0 loglevel=1 panic=-1 cryptomgr.notests"]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t devtmpfs dev /dev
date -s @{epoch} >/dev/null
job() {{
    mkdir /jobs/$1 && cd /jobs/$1 && shift
    timeout -s KILL 60 env HOME=$PWD RUMPROF_SPOOL=$PWD/spool RUMPROF_CPU_TIME=1 \\
        LD_LIBRARY_PATH={libc}:/lib "$@" >stdout 2>stderr
    echo $? >status
}}
{jobs}
echo RESULTS; tar -cz -C /jobs . | base64; echo END OF RESULTS
stty sane  # waits for the console to drain
poweroff -f
"""


@dataclasses.dataclass(frozen=True)
class Job:
    source: str
    arguments: str = ""
    recipe: str = "gcc"  # a compiler and its flags
    mode: str = hosts.OUTSIDE
    hz: int = 250

    def __str__(self):
        return f"{self.source} {self.arguments[:30]} ({self.recipe}, {self.mode})"


def build(source, recipe, **options):
    compiler, *flags = recipe.split()
    command, *target = COMPILERS[compiler]
    return programs.build(source, *target, "-Wl,-z,now", *flags, compiler=command,
                          **options).resolve()


def preload_of(mode):
    if mode == hosts.PRELOADED:
        return BUILD / "librumprof-preload.so"
    return build("unwrapped.c", f"gcc -shared -fPIC -L{BUILD} -lrumprof",
                 name="librumprof-preload.so")


def install(root, file, path=None):
    """By default at the path that it has here, where the exporter will look for it."""
    target = root / (path or file.relative_to("/"))
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, target)
    return file


def command_of(job, root):
    words = [install(root, build(job.source, job.recipe)), *job.arguments.split()]
    if job.mode in (hosts.OUTSIDE, PERF):
        source = PERF if job.mode == PERF else install(root, BUILD / "librumprof-stub.so")
        words[:0] = (f"RUMPROF_HZ={job.hz}", "RUMPROF_SERVICE=guest",
                     install(root, BUILD / "observe"), source)
    elif job.mode != hosts.BARE:
        words[:0] = f"LD_PRELOAD={install(root, preload_of(job.mode))}", f"RUMPROF_HZ={job.hz}"
    if job.mode == hosts.UNWRAPPED:
        words.insert(0, "WITHOUT_WRAPPERS=1")
    return shlex.join(map(str, words))


def write_image(jobs, folder):
    root = folder / "root"
    for name in "proc", "dev", "jobs", "tmp":
        (root / name).mkdir(parents=True)
    install(root, next(DEBIAN.glob("root/**/bin/busybox")), "bin/busybox")
    install(root, LIBC / "ld-linux-aarch64.so.1", "lib/ld-linux-aarch64.so.1")
    install(root, BUILD / "librumprof.so.1", "lib/librumprof.so.1")
    for library in LIBC / "libc.so.6", LIBC / "libm.so.6", LIBC / "libgcc_s.so.1":
        install(root, library)
    lines = [f"job {number} {command_of(job, root)}" for number, job in enumerate(jobs)]
    # An hour back, since the guest's clock may outrun this machine's.
    (root / "init").write_text(INIT.format(epoch=int(time.time()) - 3600, libc=LIBC,
                                           jobs="\n".join(lines)))
    (root / "init").chmod(0o755)
    names = "".join(f"{path.relative_to(root)}\n" for path in sorted(root.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0", "-O", folder / "image"],
                   input=names, text=True, cwd=root, check=True)
    return folder / "image"


def boot(image):
    """Returns the files that the jobs left, by path."""
    log = image.with_name("console")
    subprocess.run([*QEMU, "-initrd", image, "-serial", f"file:{log}"], check=True,
                   stdin=subprocess.DEVNULL, timeout=TIMEOUT)
    console = log.read_text(errors="replace")
    assert "END OF RESULTS" in console, f"the guest ended early:\n{console[-4000:]}"
    packed = base64.b64decode(console.split("END OF RESULTS")[0].split("RESULTS\n")[1])
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        return {pathlib.PurePath(member.name): archive.extractfile(member).read()
                for member in archive if member.isfile()}


def export(windows):
    """One profile with the samples of all the windows."""
    with Sandbox() as sandbox, Intake() as intake:
        for folder in sandbox.spool, sandbox.spool / "windows":
            folder.mkdir(mode=0o700)
        for name, contents in windows.items():
            (sandbox.spool / "windows" / name).write_bytes(contents)
        result = service.serve_once(sandbox, intake.url)
        assert result.returncode == 0, result.stderr
        profiles = [upload.profile for upload in intake.accepted]
    for other in profiles[1:]:
        profiles[0].samples += other.samples
    return profiles[0] if profiles else None


def result_of(files, number):
    folder = pathlib.PurePath(str(number))
    status, stdout, stderr = (files[folder / name].decode(errors="replace")
                              for name in ("status", "stdout", "stderr"))
    windows = {path.name: contents for path, contents in files.items()
               if path.parent == folder / "spool" / "windows"}
    return hosts.Run(int(status), stdout, stderr, export(windows) if windows else None)


def run(jobs):
    """A hosts.Run for each job, all from one boot."""
    with Sandbox() as sandbox, concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: build(*key), {(job.source, job.recipe) for job in jobs}))
        files = boot(write_image(jobs, sandbox.folder))
        pprof.message_class()  # once, before any thread needs it
        results = pool.map(lambda number: result_of(files, number), range(len(jobs)))
        return dict(zip(jobs, results))
