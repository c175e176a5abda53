"""`rumprof flags keygen` and `sign`, and their agreement with openssl."""

import base64
import plistlib
import stat
import textwrap
import time

import pytest

from support.manual import pages
from support.remote import (CPU_TIME, ENABLED, HZ, ROLLOUT, SIGNATURE_START, FlagServer, keygen,
                            sign, sign_with_openssl, try_sign)
from support.service import serve_once, status

RULES = {"version": 7, CPU_TIME: True, ROLLOUT: 0.125,
         "rules": [{"match": {"service": "shop", "app_version": ["1.10", "2.*"]}, HZ: 49},
                   {"match": {"env": "préprod"}, ENABLED: False}]}


def openssl(sandbox, words):
    result = sandbox.run("openssl", *words.split())
    assert result.returncode == 0, result.stderr
    return result.stdout


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_keygen_makes_what_openssl_would_and_overwrites_nothing(sandbox):
    public = keygen(sandbox)
    private = (sandbox.folder / "flags.key").read_text()
    assert mode(sandbox.folder / "flags.key") == 0o600
    assert openssl(sandbox, "pkey -in flags.key -pubout") == public != keygen(sandbox, "other")
    assert "P-256" in openssl(sandbox, "pkey -in flags.key -check -text -noout")
    for names in ["flags.key", "new"], ["new", "flags.pub"], ["new", "new"], ["new", "no/folder"]:
        assert sandbox.rumprof("flags", "keygen", *names).returncode == 1
        assert not (sandbox.folder / "new").exists()
    assert (sandbox.folder / "flags.key").read_text() == private
    assert (sandbox.folder / "flags.pub").read_text() == public


@pytest.mark.parametrize("making", [
    None, "ecparam -name prime256v1 -genkey",
    "genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256"])
def test_signatures_agree_with_openssl_both_ways(sandbox, making):
    if making:
        openssl(sandbox, f"{making} -out flags.key")
        openssl(sandbox, "pkey -in flags.key -pubout -out flags.pub")
    else:
        keygen(sandbox)
    document = sign(sandbox, RULES)
    assert plistlib.loads(document) == RULES
    body, signature = document.split(SIGNATURE_START)
    (sandbox.folder / "body").write_bytes(body)
    (sandbox.folder / "signature").write_bytes(base64.b64decode(signature.split()[0]))
    assert "OK" in openssl(sandbox, "dgst -sha256 -verify flags.pub -signature signature body")
    with FlagServer(sign_with_openssl(sandbox, plistlib.dumps(RULES))) as server:
        assert serve_once(sandbox, None, *server.options).returncode == 0
    assert status(sandbox)["remote_flags"]["version"] == 7


@pytest.mark.parametrize("save", [
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    lambda text: ("\n" + textwrap.indent(text, "  ").rstrip()).encode(),
    lambda text: text.replace("\n", " ").encode()], ids=["bom", "utf-16", "indented", "one line"])
def test_keys_and_rules_may_be_saved_in_any_way(sandbox, save):
    keygen(sandbox)
    for path in sandbox.folder / "flags.key", sandbox.folder / "flags.pub":
        path.write_bytes(save(path.read_text()))
    with FlagServer(sign(sandbox, save(plistlib.dumps(RULES).decode()))) as server:
        assert serve_once(sandbox, None, *server.options).returncode == 0
    assert plistlib.loads((sandbox.spool / "remote.plist").read_bytes()) == RULES


def test_the_documented_example_and_openssl_commands_work(sandbox):
    keygen(sandbox)
    example, commands = (block.text for block in pages.blocks("docs/reference/formats.md")
                         if SIGNATURE_START in block.text.encode())
    (sandbox.folder / "body.plist").write_bytes(example.encode().split(SIGNATURE_START)[0])
    assert sandbox.run("sh", "-ec", commands).stdout == "Verified OK\n"
    with FlagServer((sandbox.folder / "flags.plist").read_bytes()) as server:
        assert serve_once(sandbox, None, *server.options).returncode == 0
    assert plistlib.loads(sign(sandbox, example.encode())) == plistlib.loads(server.document)


def test_the_version_rises_by_itself_and_the_file_keeps_its_place(sandbox):
    keygen(sandbox)
    began = int(time.time())
    first = int(try_sign(sandbox, {}).stdout)
    (sandbox.folder / "signed.plist").chmod(0o664)
    (sandbox.folder / "link").symlink_to("signed.plist")
    second = int(try_sign(sandbox, {HZ: 5}, document="link").stdout)
    assert began <= first < second <= time.time() + 1
    refused = try_sign(sandbox, {"version": second})
    assert refused.returncode == 1 and "raise it" in refused.stderr
    assert plistlib.loads((sandbox.folder / "signed.plist").read_bytes()) == {"version": second,
                                                                              HZ: 5}
    assert mode(sandbox.folder / "signed.plist") == 0o664
    for precious in "rules.plist", "flags.key":
        assert "is not a signed document" in try_sign(sandbox, {}, document=precious).stderr


def test_sign_refuses_whatever_a_host_would_pass_over(sandbox):
    keygen(sandbox)
    for rules, cause in [
            ({"is_profiling_enable": False}, "did you mean is_profiling_enabled"),
            ({"endpoint": "x"}, "'endpoint' is not"),
            ({"rule": []}, "'rule' is not"),
            ({ROLLOUT: 101}, "from 0 to 100, not '101'"),
            ({"version": 0}, "version must be a whole number"),
            ({"rules": {}}, "rules must be an <array>"),
            ({"rules": [{"match": {}}, {HZ: 5}]}, "rule 2: must be a <dict> with"),
            ({"rules": [True]}, "rule 1: must be a <dict> with"),
            ({"rules": [{"match": {}, "env": "prod"}]}, "rule 1: 'env' is not"),
            ({"rules": [{"match": {"env": "a"}, HZ: "fast"}]}, f"rule 1: {HZ} must be"),
            ({"rules": [{"match": {"version": "1"}}]}, "but not 'version'"),
            ({"rules": [{"match": {"env": []}}]}, "env must be a <string>"),
            ({"rules": [{"match": {"env": "a, b"}}]}, "no host's env can be 'a, b'"),
            ({"rules": [{"match": {"env": "</a>"}}]}, "no host's env can be"),
            ({"rules": [{"match": {"env": "a"}}] * 3000}, "limit of 256 KiB"),
            (plistlib.dumps({ENABLED: False, "x": True}).replace(b">x<", f">{ENABLED}<".encode()),
             f"{ENABLED} is there 2 times"),
            (plistlib.dumps(RULES)[:-40], "is cut short")]:
        result = try_sign(sandbox, rules)
        assert (result.returncode, result.stdout) == (1, "")
        assert cause in result.stderr and "rules.plist" in result.stderr
        assert not (sandbox.folder / "signed.plist").exists()
    overruled = try_sign(sandbox, {ENABLED: False, "rules": [{"match": {}, ENABLED: True}]})
    assert overruled.returncode == 0 and "stays false" in overruled.stderr


def test_a_wrong_key_is_named(sandbox):
    public = keygen(sandbox)
    openssl(sandbox, "ecparam -name secp256k1 -genkey -out curve.key")
    openssl(sandbox, "pkey -in curve.key -pubout -out curve.pub")
    openssl(sandbox, "pkey -in flags.key -aes128 -passout pass:word -out locked.key")
    (sandbox.folder / "cut.pub").write_text(public + public[:90])
    (sandbox.folder / "many.pub").write_text(public * 9)
    (sandbox.folder / "empty").touch()
    for key, cause in [("curve.key", "not an ECDSA P-256"), ("locked.key", "is encrypted"),
                       ("flags.pub", "no private key"), ("missing", "No such file")]:
        result = try_sign(sandbox, {}, key)
        assert result.returncode == 1 and key in result.stderr and cause in result.stderr
    with FlagServer() as server:
        for key, cause in [("curve.pub", "P-256"), ("flags.key", "holds a private key"),
                           ("cut.pub", "key 2 is damaged"), ("many.pub", "limit of 8"),
                           ("empty", "holds no key"), ("missing", "No such file")]:
            result = serve_once(sandbox, None, *server.options, "--flags-key", key)
            assert result.returncode == 2 and key in result.stderr and cause in result.stderr
    assert server.requests == []
