import json
import random
import tarfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from lanes.config import Project
from lanes.errors import UsageError
from lanes.resources.bundle import BadBundle, restore
from lanes.resources.keys import normal_url
from lanes.resources.sets import find_set
from lanes.resources.validation import manifest_from
from tests.functional.internal.support.origins import sha256
from tests.functional.resources.workspace import file_entry, http_entry

URL = "https://files.test/a"
MANIFEST = "test-resources/manifests/default.json"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def test_every_manifest_error_is_reported_at_once(work):
    work.declare(
        http=[
            http_entry("ftp://files.test/a", b"", mirrors=["http://files.test/a"]),
            {"url": URL, "sha256": "abc", "request_header": {}},
            http_entry(URL, b""),
            http_entry("HTTPS://Files.test:443/%61", b""),
            http_entry(URL, b"", method="PUT", request_headers={"Content-Length": "5"}),
        ],
        files=[
            file_entry(URL, b"", destination="../a", environment="A-B"),
            {"url": URL, "sha256": sha256(b"")},
            file_entry(URL, b"", destination="x"),
            file_entry(URL, b"other", destination="x/y"),
            file_entry(URL, b"", destination="./X"),
        ],
        images=[{"reference": "db:16", "sha256": 5}],
    )
    lines = work.offline("prepare").expect(2, "Did you mean 'request_headers'?").stderr.splitlines()
    assert sorted(line.split("default.json: ")[1].split(":")[0] for line in lines) == [
        *("files[0].destination", "files[0].environment", "files[1]", "files[3].destination"),
        *("files[3].sha256", "files[4].destination", "http[0].mirrors[0]", "http[0].url"),
        *("http[1].method", "http[1].request_header", "http[1].sha256", "http[3]"),
        *("http[4].request_headers", "images[0].reference", "images[0].sha256"),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"version": 1,\n"target": }', "line 2"),
        ('{"version": 2, "target": "default"}', "Upgrade Lanes"),
        ('{"version": 1, "target": "other"}', "Write 'default'"),
        ('{"version": 1, "target": "default", "http": [], "http": []}', "'http' twice"),
        ('{"version": 1, "\\udcff": 1}', "not UTF-8"),
        ("[" * 200_000, "nested too deeply"),
    ],
    ids=["syntax", "version", "target", "repeat", "surrogate", "depth"],
)
def test_an_unreadable_manifest_names_its_cause(work, text, cause):
    work.project.write({MANIFEST: text})
    work.offline("prepare").expect(2, "default.json", cause)


def test_a_manifest_as_windows_saves_it_means_the_same(work, origin):
    entry = file_entry(origin.serve("/a", b"a"), b"a", destination="b\\é")
    entry["sha256"] = entry["sha256"].upper()
    text = json.dumps({"version": 1, "target": "default", "files": [entry], "http": None}, indent=1)
    work.project.write({MANIFEST: text.replace("\n", "\r\n").encode("utf-8-sig")})
    work.online("update").expect(0)
    work.offline("prepare", env={"LC_ALL": "C", "PYTHONUTF8": "0"}).expect(0)
    assert work.placed("b/é").read_bytes() == b"a"


@pytest.mark.parametrize("name", ["../default", "/tmp/x", "lock"])
def test_a_set_name_stays_in_its_folder(work, name):
    work.offline("prepare", "--set", name).expect(2, "cannot name a resource set")


def member(name, content=b"", **fields):
    header = tarfile.TarInfo(name)
    for field, value in {"size": len(content), **fields}.items():
        setattr(header, field, value)
    return header.tobuf(tarfile.GNU_FORMAT) + content + bytes(-len(content) % 512)


BLOB = f"blobs/sha256/{sha256(b'a')}"


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (member("../../../escaped", b"a"), "escapes the store"),
        (member(BLOB, type=tarfile.SYMTYPE, linkname="../../../escaped"), "is a link"),
        (member(BLOB, type=tarfile.LNKTYPE, linkname="index.json"), "is a link"),
        (member(BLOB, size=65 << 30), "beyond the limit of 64 GiB"),
        (member("index.json", size=1 << 30), "beyond the limit of 64 MiB"),
        (member(BLOB, b"b"), "is corrupt"),
        (member(BLOB, size=9000), "cut short"),
    ],
    ids=["escape", "symlink", "hardlink", "huge", "huge-index", "corrupt", "short"],
)
def test_a_malformed_bundle_is_refused_even_if_the_lock_names_it(work, archive, cause):
    work.declare(files=[file_entry(URL, b"a")]).pin_bundle(
        zstandard.compress(archive + bytes(1024))
    )
    work.offline("prepare").expect(3, "default.tar.zst", cause)
    assert not list(work.project.path.parent.rglob("escaped"))
    assert not list(work.cache.glob("blobs/sha256/*"))


@seeded
@given(
    st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "C:", "\0", "é"]), max_size=6).map("".join)
)
def test_an_accepted_destination_is_inside_the_folder(destination):
    data = {"version": 1, "target": "x", "files": [file_entry(URL, b"", destination=destination)]}
    try:
        [file] = manifest_from(data, source="x.json", set_name="x").files
    except UsageError as error:
        assert str(error).startswith("x.json: files[0]")
    else:
        assert not {"", ".", ".."} & set(file.place.split("/"))


@seeded
@given(
    st.lists(st.sampled_from([*"a/?&=+ é~[#", "%41", "%2f", "%25", "%"]), max_size=8).map("".join)
)
def test_a_url_has_one_normal_spelling(target):
    normal = normal_url(f"HTTPS://Files.test:443/{target}")
    assert normal.startswith("https://files.test/")
    assert normal_url(normal) == normal


def test_different_urls_stay_different():
    targets = ("/a/b", "/a%2Fb", "/A/b", "/a/b/", "/a/b?c=d&e", "/a/b?c=d%26e", ":8443/a/b")
    assert len({normal_url(f"https://files.test{target}") for target in targets}) == len(targets)


def test_a_mutated_manifest_is_read_or_refused_by_name():
    choose = random.Random(5)
    odd = [
        None,
        True,
        -1,
        1.5,
        "",
        "\0",
        "é" * 300,
        "http://[",
        "https://a:b/",
        "{env:",
        [],
        [[]],
        {"": 1},
    ]
    for _ in range(500):
        data = {
            "version": 1,
            "target": "x",
            "http": [http_entry(URL, b"", status=200, request_body="", request_headers={"A": "b"})],
            "files": [file_entry(URL, b"", destination="a", environment="A", mirrors=[URL])],
            "images": [{"reference": f"db@sha256:{sha256(b'')}", "sha256": sha256(b"")}],
        }
        table = choose.choice([data, *data["http"], *data["files"], *data["images"]])
        table[choose.choice(list(table))] = choose.choice([*odd, [choose.choice(odd)]])
        try:
            entries = manifest_from(data, source="x.json", set_name="x").entries
        except UsageError as error:
            assert all(line.startswith("x.json: ") for line in str(error).splitlines())
        else:
            assert all(entry.identity and entry.name for entry in entries)


def test_a_mutated_bundle_never_puts_a_wrong_blob_into_the_store(work):
    work.declare()
    index = json.dumps({"version": 1, "responses": {}, "blobs": [sha256(b"a")]}).encode()
    archive = member("index.json", index) + member(BLOB, b"a") + bytes(1024)
    resources, choose = find_set(Project(work.project.path), None), random.Random(5)
    outcomes = set()

    def mutated(content):
        at = choose.choice([n for n, byte in enumerate(content) if byte])
        return content[:at] + choose.randbytes(1) + content[at + choose.choice([1, 1, 2, 9999]) :]

    for turn in range(200):
        whole = zstandard.compress(archive)
        content = zstandard.compress(mutated(archive)) if turn % 4 else mutated(whole)
        work.pin_bundle(content)
        with resources.store.locked():
            try:
                outcomes.add(len(restore(resources, sha256(content), {sha256(b"a")})))
            except BadBundle:
                outcomes.add("refused")
        work.assert_valid()
    assert outcomes == {1, "refused"}
