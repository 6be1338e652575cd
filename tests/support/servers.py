"""Real PostgreSQL, PgBouncer, Redis and S3 servers, each on free loopback ports."""

import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import pyarrow.fs
import pytest
import redis

from tests.support.waiting import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name, package):
    """Debian keeps PostgreSQL's programs off the PATH, and PgBouncer off that of users."""
    in_debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    if found := shutil.which(name) or shutil.which(name, path="/usr/sbin") or (in_debian and str(in_debian[-1])):
        return found
    pytest.skip(f"{name} is not installed (Debian's package: {package})")


class Postgres:
    def __init__(self):
        self._programs = Path(program("initdb", "postgresql")).parent
        self._folder = Path(tempfile.mkdtemp(prefix="lexicon-postgres-"))
        self._as_owner = {"cwd": self._folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_owner |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.port = free_port()
        options = ["-U", "lexicon", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([self._programs / "initdb", "data", *options], check=True, capture_output=True, **self._as_owner)
        self.start()

    def start(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=300"]
        self._process = subprocess.Popen(
            [self._programs / "postgres", "-D", "data", "-p", str(self.port), *(f"--{each}" for each in settings)],
            stderr=subprocess.DEVNULL,
            process_group=0,
            **self._as_owner,
        )
        until(self._answers, what="PostgreSQL")

    def stop(self, *, crash=False):
        self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        self._process.wait()

    @contextmanager
    def down(self):
        self.stop(crash=True)
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections stay open, and get no answer. Each backend is a process group of its own."""
        self._process.send_signal(signal.SIGSTOP)
        backends = psutil.Process(self._process.pid).children()
        try:
            _signal_all(backends, signal.SIGSTOP)
            yield
        finally:
            _signal_all([*backends, self._process], signal.SIGCONT)

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def new_database(self, copy_of=None):
        name = f"test_{uuid.uuid4().hex}"
        self._execute(f"CREATE DATABASE {name} TEMPLATE {_name_in(copy_of) if copy_of else 'template1'}")
        return self._url(name)

    def drop_database(self, url):
        self._execute(f"DROP DATABASE {_name_in(url)} WITH (FORCE)")

    def _execute(self, statement):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def _url(self, name):
        return f"postgresql://lexicon@127.0.0.1:{self.port}/{name}"

    def _answers(self):
        try:
            psycopg.connect(self._url("postgres")).close()
        except psycopg.OperationalError:
            return False
        return True


def _name_in(url):
    return url.rpartition("/")[2]


def _signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class PgBouncer:
    """Pools by transaction, and takes turns among few sessions, so that state left in one is soon missed."""

    def __init__(self, postgres):
        pgbouncer = program("pgbouncer", "pgbouncer")
        self._folder = Path(tempfile.mkdtemp(prefix="lexicon-pgbouncer-"))
        self._folder.chmod(0o755)
        self._server_port, self.port = postgres.port, free_port()
        settings = {
            "listen_addr": "127.0.0.1",
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            "default_pool_size": 3,
            "server_round_robin": 1,
        }
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port} user=lexicon", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self._folder / "pgbouncer.ini").write_text("\n".join(lines))
        as_user = ["--user", "nobody"] if os.geteuid() == 0 else []  # it refuses to run as root
        command = [pgbouncer, "--quiet", *as_user, "pgbouncer.ini"]
        self._process = subprocess.Popen(command, cwd=self._folder, process_group=0)
        until(lambda: _listens(self.port), what="PgBouncer")

    def url(self, direct_url):
        return direct_url.replace(f":{self._server_port}/", f":{self.port}/")

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    def __init__(self, certificate=None):
        """With a file that holds a key and its certificate, it speaks only TLS."""
        self._program = program("redis-server", "redis-server")
        self.port = free_port()
        self.url = f"{'rediss' if certificate else 'redis'}://127.0.0.1:{self.port}/0"
        self._options = ["--port", str(self.port)]
        if certificate:
            self._options = ["--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"]
            self._options += ["--tls-cert-file", certificate, "--tls-key-file", certificate]
        self.start()

    def start(self):
        self._process = subprocess.Popen(
            [self._program, "--bind", "127.0.0.1", *self._options, "--save", ""],
            stdout=subprocess.DEVNULL,
            cwd=tempfile.gettempdir(),
            process_group=0,
        )
        until(lambda: _listens(self.port), what="Redis")

    def stop(self):
        self._process.kill()
        self._process.wait()

    def client(self):
        return redis.Redis.from_url(self.url)


class SeaweedFS:
    """An S3 server that checks signatures."""

    KEY, SECRET, REGION = "lexicon", "only-for-tests", "us-east-1"

    def __init__(self):
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")  # as in install_servers.sh
        weed = shutil.which("weed") or shutil.which("weed", path=cache / "lexicon/seaweedfs/bin")
        if not weed:
            pytest.skip("weed is not installed (conda-forge's package: seaweedfs)")
        self._folder = Path(tempfile.mkdtemp(prefix="lexicon-s3-"))
        user = {"name": "lexicon", "credentials": [{"accessKey": self.KEY, "secretKey": self.SECRET}]}
        (self._folder / "users.json").write_text(json.dumps({"identities": [user | {"actions": ["Admin"]}]}))
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        with ExitStack() as held:  # together, so that no two are the same
            ports = {
                name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names
            }
        self.port = ports["s3.port"]
        options = ports | {
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "dir": ".",
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3.localSocket": "s3.sock",
            "s3.config": "users.json",
            "s3.port.iceberg": 0,
        }
        self._process = subprocess.Popen(
            [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())],
            cwd=self._folder,
            env={"HOME": str(self._folder), "AWS_EC2_METADATA_DISABLED": "true"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self.files = pyarrow.fs.S3FileSystem(
                access_key=self.KEY,
                secret_key=self.SECRET,
                region=self.REGION,
                endpoint_override=f"http://127.0.0.1:{self.port}",
                allow_bucket_creation=True,
            )
            until(self._makes_a_bucket, what="SeaweedFS")
        except BaseException:
            self.close()
            raise

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)

    def _makes_a_bucket(self):
        assert self._process.poll() is None, "weed has ended"
        try:
            socket.create_connection(("127.0.0.1", self.port)).close()
            self.files.create_dir("rows")
            with self.files.open_output_stream("rows/ready") as stream:
                stream.write(b"yes")
        except OSError:
            return False
        return True
