"""Permissions, mount points and links on the way to OUT."""

import datetime
import itertools
import os
import re
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from daskcluster.errors import InputError
from daskcluster.io.append import appending
from daskcluster.io.latest import find_result
from daskcluster.io.publish import check_output, publishing
from daskcluster.io.storage import absolute, files_under, write_bytes
from daskcluster.pipeline.job_file import read_job
from tests.io.crashes import append, killed_at, publish
from tests.io.reading import read_all, saved

ROOT = Path(__file__).parents[2]


def get_permissions(path):
    status = os.stat(path)
    return stat.S_IMODE(status.st_mode), status.st_gid


@pytest.mark.parametrize("mode", [0o700, 0o750, 0o2770])
@pytest.mark.parametrize("is_append", [False, True])
def test_staged_and_rejected_files_take_the_mode_and_group(tmp_path, mode, is_append):
    group = 4242 if os.geteuid() == 0 else max(os.getgroups())
    (out := tmp_path / "out").mkdir()
    os.chown(out, -1, group)
    out.chmod(mode)
    os.utime(out, (0, 0))
    if is_append:
        append(str(out), str(saved(tmp_path / "a.csv", "id\n1\n")))
    run = appending(str(out), []) if is_append else publishing(str(out), inputs=[], overwrite=False)
    with run as stage:
        stage.write("summary.json", b"{}")
        private_directories = [tmp_path / ".out.daskcluster", stage.reject(["summary.json"]), out]
        assert {get_permissions(path) for path in private_directories} == {(mode, group)}
    assert get_permissions(out) == (mode, group)
    assert {path.stat().st_gid for path in out.rglob("*")} == {group}
    assert out.stat().st_mtime > 0


def test_a_group_that_cannot_be_kept_passes_no_rights_to_another(tmp_path, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("only root can make a directory of a group that its owner is not in")

    def deny_chown(*_):
        raise PermissionError

    (out := tmp_path / "out").mkdir(0o750)
    os.chown(out, -1, 4242)
    monkeypatch.setattr(os, "chown", deny_chown)
    publish(str(out), ["summary.json"], "")
    assert get_permissions(out)[0] == 0o700


def run_script(prefix, script, directory):
    """Run a shell script in which `daskcluster` is the command, and return the words it prints."""
    if not shutil.which(prefix[0]) or subprocess.run([*prefix, "true"], check=False).returncode:
        pytest.skip(f"`{' '.join(prefix)}` is not permitted here")
    function = (
        f'daskcluster() {{ "{sys.executable}" -m daskcluster "$@" >&2 && echo 0 || echo $?; }}'
    )
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    arguments = [*prefix, "sh", "-ec", f"{function}\n{script}"]
    ended = subprocess.run(
        arguments, cwd=directory, env=environment, capture_output=True, text=True, check=False
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.split(), ended.stderr


def test_a_bind_mount_in_a_read_only_parent_works(models, tmp_path):
    for name in ("host/fit", "host/appended", "container/fit", "container/appended"):
        (tmp_path / name).mkdir(parents=True)
    script = f"""
        mount --bind container container; mount -o remount,bind,ro container
        for name in fit appended; do mount --bind host/$name container/$name; done
        job="assign {models}/points.parquet --model {models}/table --no-report"
        daskcluster $job -o container/new --dry-run
        daskcluster $job -o container/fit
        daskcluster $job -o container/fit --overwrite --min-rows 999
        daskcluster $job -o container/appended --append
    """
    statuses, stderr = run_script(["unshare", "--map-root-user", "--mount"], script, tmp_path)
    assert statuses == ["2", "0", "3", "0"], stderr
    for name in ("fit", "appended"):
        assert len(read_all(tmp_path / "host" / name / "labels")) == 180
    assert (tmp_path / "host/fit/_rejected/summary.json").exists()
    publish(str(tmp_path / "host/fit"), ["summary.json"], "from the host")


def publish_in_mount_point(out, names, text):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os.path, "ismount", lambda path: path == out)
        publish(out, names, text)


@pytest.mark.parametrize("has_earlier_result", [False, True])
def test_a_kill_in_a_mount_point_leaves_one_whole_result(tmp_path, has_earlier_result):
    def read_contents():
        return {name: (out / name).read_text() for name in names if (out / name).exists()}

    names = ["labels/0", "labels/1", "summary.json"]
    old, new = dict.fromkeys(names, "old"), dict.fromkeys(names[1:], "new")
    for step in itertools.count():
        (out := tmp_path / str(step)).mkdir()
        inode = out.stat().st_ino
        if has_earlier_result:
            publish_in_mount_point(str(out), old, "old")
        if not killed_at(step, publish_in_mount_point, str(out), new, "new"):
            break
        assert not (out / "_SUCCESS").exists() or read_contents() in (old, new)
        check_output(str(out), inputs=[], overwrite=True)
        if find_result(str(out)):
            assert read_contents() in (old, new)
        else:
            assert not has_earlier_result
        publish_in_mount_point(str(out), names[:1], "rerun")
        assert (files_under(str(out)), out.stat().st_ino) == (["_SUCCESS", "labels/0"], inode)
    assert step > 10


def test_a_dry_run_refuses_what_cannot_be_written(models, tmp_path):
    for name in ("read-only/out", "open/read-only"):
        (tmp_path / name).mkdir(parents=True)
    for name in ("read-only", "open/read-only"):
        (tmp_path / name).chmod(0o555)
    script = f"""
        job="assign {models}/points.parquet --model {models}/table --dry-run"
        daskcluster $job -o read-only/new/out
        daskcluster $job -o read-only/out --append
        daskcluster $job -o open/read-only
    """
    without_root_rights = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    prefix = without_root_rights if os.geteuid() == 0 else ["env"]
    statuses, stderr = run_script(prefix, script, tmp_path)
    assert (statuses, " ".join(stderr.split()).count("is read-only")) == (["2"] * 3, 3)


def test_a_dry_run_refuses_a_file_as_a_parent(tmp_path):
    with pytest.raises(InputError, match="notes is a file"):
        check_output(f"{saved(tmp_path / 'notes', '')}/a/out", inputs=[], overwrite=False)


def test_a_dry_run_refuses_another_users_directory_in_a_sticky_parent(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    tmp_path.chmod(0o1777)
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(InputError, match="sticky"):
        check_output(str(tmp_path / "out"), inputs=[], overwrite=False)


@pytest.mark.parametrize(
    "path",
    ["link/../in.csv", "link/./..//in.csv", "real/../link/../../in.csv", "../here/link/../in.csv"],
)
def test_a_parent_reference_follows_links_as_the_operating_system_does(tmp_path, monkeypatch, path):
    for index, name in enumerate(["here/in.csv", "here/real/in.csv", "here/real/a/in.csv"]):
        saved(tmp_path / name, f"id\n{index}\n")
    (tmp_path / "here/real/a/b").mkdir()
    (tmp_path / "here/link").symlink_to("real/a/b")
    job = f'command = "table"\ninput = "{path}"\noutput = "out"\nk = 2'
    settings = read_job(saved(tmp_path / "here/job.toml", job), datetime.date.today())
    monkeypatch.chdir(tmp_path / "here")
    assert os.path.samefile(settings.input[0], path)
    assert read_all(path)["id"].to_pylist() == [int(Path(path).read_text().split()[1])]
    assert absolute("../here/link") == str(tmp_path / "here/link")  # Later links are kept.


def test_a_failed_listing_is_not_an_empty_directory(tmp_path, monkeypatch):
    def deny_subdirectory(list_entries):
        def list_or_deny(*arguments, **options):
            if str(arguments[-1]).endswith("denied"):
                raise PermissionError(13, "Permission denied")
            return list_entries(*arguments, **options)

        return list_or_deny

    saved(tmp_path / "a/denied/file", "")
    write_bytes(f"memory://{tmp_path.name}/a/denied/file", b"")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", deny_subdirectory(os.scandir))
        patch.setattr(MemoryFileSystem, "ls", deny_subdirectory(MemoryFileSystem.ls))
        patch.setattr(MemoryFileSystem, "find", fsspec.AbstractFileSystem.find)
        for root in (str(tmp_path), f"memory://{tmp_path.name}"):
            assert files_under(f"{root}/missing") == []
            with pytest.raises(InputError, match=r"Cannot read .*a/denied"):
                files_under(root)


@pytest.mark.parametrize("has_rejection", [False, True])
@pytest.mark.parametrize(
    "name", ["_rejected/mine.csv", "lost+found/1", "_unfinished", "aThumbs.db"]
)
def test_a_swap_discards_no_file_of_the_user(tmp_path, name, has_rejection):
    path = saved(tmp_path / "out" / name, "mine")
    if has_rejection:
        saved(tmp_path / "out/_rejected/_REJECTED", "")
    with pytest.raises(InputError, match=f"not part of a result, such as '{re.escape(name)}'"):
        publish(str(tmp_path / "out"), ["summary.json"], "")
    assert path.read_text() == "mine"


def test_a_mount_point_keeps_its_lost_and_found(tmp_path):
    path = saved(tmp_path / "out/lost+found/1", "recovered")
    publish_in_mount_point(str(tmp_path / "out"), ["summary.json"], "")
    assert path.read_text() == "recovered"


def test_files_of_an_earlier_versions_killed_run_are_explained(s3_bucket):
    names = ["_unfinished/claimed", "labels/part-00000.parquet"]
    for name in names:
        write_bytes(f"{s3_bucket}/out/{name}", b"")
    with pytest.raises(InputError, match=r"interrupted run of an earlier .* delete everything"):
        publish(f"{s3_bucket}/out", ["summary.json"], "")
    assert files_under(f"{s3_bucket}/out") == names
