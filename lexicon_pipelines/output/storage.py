"""Stores files on a disk, or in a bucket of S3 or Google Cloud Storage. A file is always replaced atomically."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatch
from functools import lru_cache
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, Protocol, TypeVar, cast

import pyarrow as pa
import pyarrow.fs as pafs
import pyarrow.parquet as pq

from lexicon_pipelines.base.errors import OutputError
from lexicon_pipelines.base.limits import MEGABYTE
from lexicon_pipelines.config.environment import Location, ObjectUrl

Write = Callable[[BinaryIO], object]
CheckLease = Callable[[], None]
_Location = TypeVar("_Location", bound=Location)

_CONNECT_TIMEOUT = 5
_REQUEST_TIMEOUT = 20

_NO_BUCKET = re.compile(r"NO_SUCH_BUCKET|bucket does not exist")
_DENIED = re.compile(r"ACCESS_DENIED|INVALID_ACCESS_KEY|SIGNATURE_DOES_NOT|ExpiredToken|UNAUTHENTICATED|PERMISSION_DEN")
_NO_RESPONSE = re.compile(r"NETWORK_CONNECTION|REQUEST_TIMEOUT|UNAVAILABLE: ")

# pyarrow's streams cannot be aborted: closing or dropping one publishes whatever it has sent.
# Up to this size they send no data before they are closed, so all of it arrives or none.
_MAX_DIRECT_UPLOAD_BYTES = 4 * MEGABYTE


class Storage(Protocol[_Location]):
    """Holds files. A failure raises OSError. A missing folder lists as empty, and removing what is missing succeeds."""

    def names(self, folder: _Location) -> list[str]: ...

    def open(self, file: _Location) -> pq.ParquetFile:
        """Open a file that will not change while it is read, as when the caller holds the writer lease."""

    def read(self, file: _Location) -> pa.Table:
        """Return the rows of one version of the file, or raise. The caller needs no lease."""

    def read_bytes(self, file: _Location) -> bytes: ...

    def replace(self, file: _Location, write: Write, check_lease: CheckLease) -> None:
        """Replace the file atomically."""

    def copy(self, file: _Location, target: _Location, check_lease: CheckLease) -> None:
        """Replace the target atomically with a copy of the file."""

    def commit_temp_files(self, commit: _Location) -> list[_Location]: ...

    def remove(self, file: _Location) -> None: ...

    def remove_folder(self, folder: _Location) -> None: ...

    def probe(self, folder: _Location) -> None:
        """Raise if a crawl could not write to the folder."""

    def explain(self, error: OSError) -> str: ...


def storage_of(location: Location) -> Storage[Any]:
    return _Bucket(_connect(location.scheme)) if isinstance(location, ObjectUrl) else _Disk()


@contextmanager
def access(location: Location, verb: str = "write to") -> Iterator[Storage[Any]]:
    """Yield the location's storage, and turn its failures into OutputErrors that explain them."""
    storage = None
    try:
        yield (storage := storage_of(location))
    except OSError as error:
        raise OutputError(f"cannot {verb} {location}: {storage.explain(error) if storage else error}") from error


def replace_file(file: Location, write: Write, check_lease: CheckLease) -> None:
    with access(file) as storage:
        storage.replace(file, write, check_lease)


def check_writable(output: Location) -> None:
    with access(output) as storage:
        storage.probe(output)


def _temp_name(name: str) -> str:
    return f".{name}.{uuid.uuid4().hex[:8]}.tmp"


def temp_pattern(name: str = "*") -> str:
    return f".{name}.????????.tmp"


class _Disk:
    def names(self, folder: Path) -> list[str]:
        try:
            return os.listdir(folder)  # noqa: PTH208 - `_commits` is listed for each site, and a Path for each name is slow
        except (FileNotFoundError, NotADirectoryError):
            return []

    def open(self, file: Path) -> pq.ParquetFile:
        return pq.ParquetFile(file)

    def read(self, file: Path) -> pa.Table:
        with self.open(file) as stored:
            return stored.read()

    def read_bytes(self, file: Path) -> bytes:
        return file.read_bytes()

    def replace(self, file: Path, write: Write, check_lease: CheckLease) -> None:
        temp_file = file.with_name(_temp_name(file.name))
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with temp_file.open("xb") as stream:
                write(stream)
                stream.flush()
                os.fsync(stream.fileno())
            check_lease()
            temp_file.replace(file)
        except FileNotFoundError:
            check_lease()  # the next writer removes temporary files
            raise
        finally:
            temp_file.unlink(missing_ok=True)

    def copy(self, file: Path, target: Path, check_lease: CheckLease) -> None:
        with file.open("rb") as source:
            self.replace(target, lambda stream: shutil.copyfileobj(source, stream), check_lease)

    def commit_temp_files(self, commit: Path) -> list[Path]:
        folder, pattern = commit.parent, temp_pattern(commit.name)
        prefix = f".{commit.name}."  # checked first, since compiling a pattern for each site is slow
        return [folder / name for name in self.names(folder) if name.startswith(prefix) and fnmatch(name, pattern)]

    def remove(self, file: Path) -> None:
        file.unlink(missing_ok=True)

    def remove_folder(self, folder: Path) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(folder)

    def probe(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()

    def explain(self, error: OSError) -> str:
        return "it is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror or str(error)


@dataclass(frozen=True)
class _Bucket:
    store: "_ObjectStore"

    def names(self, folder: ObjectUrl) -> list[str]:
        found = self.store.files.get_file_info(pafs.FileSelector(folder.path, allow_not_found=True))
        return [entry.base_name for entry in found]

    def open(self, file: ObjectUrl) -> pq.ParquetFile:
        # Without pre_buffer, each column is a request.
        return pq.ParquetFile(file.path, filesystem=self.store.files, pre_buffer=True)

    def read(self, file: ObjectUrl) -> pa.Table:
        """Read in one request, since several could get different versions. A replacement can still cut it short."""
        with self.store.files.open_input_file(file.path) as stream:
            return pq.ParquetFile(stream.read_buffer()).read()

    def read_bytes(self, file: ObjectUrl) -> bytes:
        with self.store.files.open_input_file(file.path) as stream:
            return bytes(stream.read())

    def replace(self, file: ObjectUrl, write: Write, check_lease: CheckLease) -> None:
        with SpooledTemporaryFile(_MAX_DIRECT_UPLOAD_BYTES) as spool:
            content = cast("BinaryIO", spool)
            write(content)
            is_small = content.tell() <= _MAX_DIRECT_UPLOAD_BYTES
            content.seek(0)
            # A writer may freeze right after checking its lease. A late commit file is harmless, as its earlier time is
            # still true. Late rows would undo newer ones, so they go via a temporary file that the next writer removes.
            if is_small and not file.name.endswith(".parquet"):
                check_lease()
                self._put(file, content.read())
            else:
                self._replace_via_temp_file(file, content, check_lease)

    def _put(self, file: ObjectUrl, content: bytes) -> None:
        with self._stream_to(file) as stream:
            stream.write(content)

    def _replace_via_temp_file(self, file: ObjectUrl, content: BinaryIO, check_lease: CheckLease) -> None:
        temp_file = file.parent / _temp_name(file.name)
        try:
            with self._stream_to(temp_file) as stream:
                shutil.copyfileobj(content, stream, MEGABYTE)
            check_lease()
            self.store.files.move(temp_file.path, file.path)
        except Exception:
            with suppress(OSError):
                self.remove(temp_file)
            check_lease()  # the next writer removes temporary files
            raise

    def _stream_to(self, file: ObjectUrl) -> pa.NativeFile:
        return self.store.files.open_output_stream(file.path, compression=None)  # or a name in .gz is compressed

    def copy(self, file: ObjectUrl, target: ObjectUrl, check_lease: CheckLease) -> None:
        check_lease()
        self.store.files.copy_file(file.path, target.path)

    def commit_temp_files(self, commit: ObjectUrl) -> list[ObjectUrl]:
        """Return nothing: a commit file is uploaded directly, which saves listing those of all sites."""
        return []

    def remove(self, file: ObjectUrl) -> None:
        with suppress(FileNotFoundError):
            self.store.files.delete_file(file.path)

    def remove_folder(self, folder: ObjectUrl) -> None:
        with suppress(FileNotFoundError):
            self.store.files.delete_dir(folder.path)

    def probe(self, folder: ObjectUrl) -> None:
        file = folder / _temp_name("probe")
        # A listing comes first, since some servers make the bucket for a write to a missing one.
        with suppress(FileNotFoundError):
            self.store.files.get_file_info(pafs.FileSelector(file.path))
        self._put(file, b"")
        self.remove(file)

    def explain(self, error: OSError) -> str:
        return self.store.explain(error)


@dataclass(frozen=True)
class _ObjectStore:
    files: pafs.FileSystem
    credentials: str  # what to check, in the user's words
    address: str

    def explain(self, error: OSError) -> str:
        message = str(error)
        if _NO_BUCKET.search(message):
            return "the bucket does not exist, and Lexicon creates none"
        if _DENIED.search(message):
            return f"access was refused; check {self.credentials}, and their rights to the bucket ({message})"
        if _NO_RESPONSE.search(message):
            return f"the object store does not answer; check {self.address} ({message})"
        return message


def _connect(scheme: str) -> _ObjectStore:
    if scheme == "gs":
        return _google()
    variable = os.environ.get
    return _s3(
        access_key=variable("AWS_ACCESS_KEY_ID"),
        secret_key=variable("AWS_SECRET_ACCESS_KEY"),
        session_token=variable("AWS_SESSION_TOKEN"),
        region=variable("AWS_REGION") or variable("AWS_DEFAULT_REGION"),
        endpoint_override=variable("AWS_ENDPOINT_URL_S3") or variable("AWS_ENDPOINT_URL"),
        tls_ca_file_path=variable("AWS_CA_BUNDLE"),
    )


@lru_cache(maxsize=1)  # a client keeps its connections
def _s3(**settings: str | None) -> _ObjectStore:
    given = {name: value for name, value in settings.items() if value}
    keys = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
    key_pair = {"access_key", "secret_key"}
    if given.keys() & {*key_pair, "session_token"} and not given.keys() >= key_pair:
        raise OSError(f"set both {keys}, or neither")
    files = pafs.S3FileSystem(
        **given,
        connect_timeout=_CONNECT_TIMEOUT,
        request_timeout=_REQUEST_TIMEOUT,
        allow_delayed_open=True,  # one request for a small object, not three
        background_writes=False,  # or all parts of a large one wait in memory
    )
    return _ObjectStore(files, keys, "AWS_ENDPOINT_URL and AWS_REGION")


@lru_cache(maxsize=1)
def _google() -> _ObjectStore:
    files = pafs.GcsFileSystem(retry_time_limit=timedelta(seconds=_REQUEST_TIMEOUT))  # by default, 15 minutes
    return _ObjectStore(files, "the credentials in GOOGLE_APPLICATION_CREDENTIALS", "the network")
