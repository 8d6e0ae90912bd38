"""Checks that OUT is writable, and gives its permissions to the directories that hold its data."""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from daskcluster.errors import InputError
from daskcluster.io.storage import is_local


def check_writable(directory: str, output_directory: str) -> None:
    """Refuse a local `directory` that this user can neither write nor create."""
    path = Path(directory)
    existing = next(ancestor for ancestor in (path, *path.parents) if os.path.exists(ancestor))
    if not existing.is_dir():
        raise InputError(f"Cannot write {output_directory}: {existing} is a file. Check the path.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(
            f"Cannot write {output_directory}: {existing} is read-only for this user. "
            "Check the permissions, or choose another output."
        )


def check_renamable(directory: str) -> None:
    """Refuse another user's directory in a parent with the sticky bit, such as /tmp."""
    if os.path.isdir(directory):
        parent = os.stat(os.path.dirname(directory))
        allowed_users = (0, parent.st_uid, os.stat(directory).st_uid)
        if parent.st_mode & stat.S_ISVTX and os.geteuid() not in allowed_users:
            raise InputError(
                f"Cannot replace {directory}: it belongs to another user, and its parent has the "
                "sticky bit. Choose a directory inside it, or a new one."
            )


def copy_permissions(source: str, target: str) -> None:
    """Give the directory `target` the owner, group, mode and ACLs of `source`, where permitted."""
    if not (is_local(source) and os.path.isdir(source)):
        return
    expected = os.stat(source)
    for user_and_group in ((-1, expected.st_gid), (expected.st_uid, -1)):
        with suppress(OSError):  # Only members may set the group, and only root the owner.
            os.chown(target, *user_and_group)
    with suppress(PermissionError):  # `target` is another user's, or the mount fixes all modes.
        shutil.copystat(source, target)
        os.utime(target)  # `copystat` also copies the modification time.
        actual, mode = os.stat(target), stat.S_IMODE(expected.st_mode)
        if actual.st_gid != expected.st_gid:  # The group's rights must not pass to another group.
            mode = mode & ~(stat.S_IRWXG | stat.S_ISGID) | (mode & stat.S_IRWXO) << 3
        os.chmod(target, mode | stat.S_IRWXU)


def copy_group(source: str, targets: Iterable[str]) -> None:
    """Give `targets` the group of the directory `source`, where permitted."""
    if is_local(source) and os.path.isdir(source):
        group = os.stat(source).st_gid
        with suppress(OSError):
            for target in targets:
                if os.stat(target).st_gid != group:
                    os.chown(target, -1, group)
