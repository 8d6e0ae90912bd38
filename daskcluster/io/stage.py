"""The private directory in which a run writes its result, while it holds the lock on OUT."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from daskcluster.errors import InputError, RunError
from daskcluster.io.commit import CHECKPOINT, clear_work, create_staging_url, recover_commit
from daskcluster.io.failures import redact
from daskcluster.io.locks import LockedError, locked
from daskcluster.io.permissions import copy_group, copy_permissions
from daskcluster.io.results import (
    INNER_REJECTED_DIRECTORY,
    REJECTED_FILES,
    REJECTED_MARKER,
    is_mount_point,
    work_folder,
)
from daskcluster.io.storage import (
    UNFINISHED_SUFFIX,
    files_under,
    is_local,
    list_tree,
    make_folder,
    read_bytes,
    read_if_present,
    remove,
    sync_paths,
    write_bytes,
)


@dataclass
class Stage:
    """Where a run writes its result."""

    out: str
    root: str
    _directories: set[str] = field(default_factory=set)

    @property
    def work_directory(self) -> str:
        return self.root.rpartition("/")[0]

    @property
    def checkpoint_url(self) -> str:
        """A directory that outlives a failed or killed run, and goes when one succeeds."""
        return f"{self.work_directory}/{CHECKPOINT}"

    def url(self, relative: str) -> str:
        """Return where to write one of the result's files. Its directory exists."""
        url = f"{self.root}/{relative}"
        if (directory := url.rpartition("/")[0]) not in self._directories:
            make_folder(directory)
            self._directories.add(directory)
        return url

    def write(self, relative: str, data: bytes) -> None:
        """Write one of the result's files."""
        write_bytes(self.url(relative), data)

    def read(self, relative: str) -> bytes | None:
        """Return a file that an earlier run published, if there is one."""
        return read_if_present(f"{self.out}/{relative}")

    def list_files(self) -> list[str]:
        """Return the staged files, after deleting the temporary files of killed workers."""
        names = files_under(self.root)
        remove(self.root, [name for name in names if name.endswith(UNFINISHED_SUFFIX)])
        return [name for name in names if not name.endswith(UNFINISHED_SUFFIX)]

    def finalize_files(self, relatives: Sequence[str]) -> None:
        """Give staged files OUT's group, and force them to disk."""
        paths = list_tree(self.root, relatives)
        copy_permissions(self.out, self.root)  # They may have changed during the run.
        copy_group(self.out, paths)
        sync_paths(paths)

    def reject(self, relatives: Sequence[str]) -> str:
        """Copy staged files to `OUT.rejected`, replacing the last rejection, and name it."""
        directory = f"{self.out}.rejected"
        if is_local(self.out) and is_mount_point(self.out):  # Its parent may be a container's.
            directory = f"{self.out}/{INNER_REJECTED_DIRECTORY}"
        while (present := files_under(directory)) and REJECTED_MARKER not in present:
            directory += "_"  # That one is somebody else's.
        make_folder(directory)
        copy_permissions(self.out, directory)
        remove(directory, sorted(REJECTED_FILES.intersection(present) - {REJECTED_MARKER}))
        write_bytes(f"{directory}/{REJECTED_MARKER}", b"")
        for relative in relatives:
            write_bytes(f"{directory}/{relative}", read_bytes(f"{self.root}/{relative}"))
        copy_group(self.out, list_tree(directory, relatives))
        return redact(directory)


@contextmanager
def open_staging_directory(out: str) -> Iterator[tuple[str, Callable[[], None]]]:
    """Lock and repair OUT. Yield an empty directory, and a check that the lock is still held."""
    work_directory = work_folder(out)

    def clean_up(*, keep_checkpoint: bool) -> None:
        recover_commit(work_directory, out)
        clear_work(work_directory, keep_checkpoint=keep_checkpoint)

    with locked(work_directory, out) as confirm_lease:

        def confirm_lock() -> None:
            confirm_lease()
            if work_folder(out) != work_directory:  # A container has mounted OUT since.
                raise LockedError(out)

        copy_permissions(out, work_directory)
        clean_up(keep_checkpoint=True)
        staging_directory, has_succeeded = create_staging_url(work_directory), False
        try:
            make_folder(staging_directory)
            copy_permissions(out, staging_directory)
            yield staging_directory, confirm_lock
            has_succeeded = True
        except InputError:
            confirm_lease()  # A run that took over explains any missing staged file.
            raise
        finally:
            with suppress(InputError, RunError, OSError):  # The next run clears what is left.
                confirm_lease()
                clean_up(keep_checkpoint=not has_succeeded)
