"""Finds, hashes and imports the code of users' extractors. Only `load` runs any of it."""

import ast
import copyreg
import dis
import hashlib
import importlib
import importlib.util
import inspect
import pickle
import sys
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from difflib import get_close_matches
from functools import lru_cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.user_extractor import UserExtractor

_SHADOWED = "_beside_the_config"  # a package for the modules whose names are taken, such as json.py
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_OWN_PACKAGE = __name__.partition(".")[0]

_imported: dict[Path, bytes] = {}  # the digest of each file that this process may have imported


def find_module(name: str, folder: Path) -> Path | None:
    """Return the module's file in the folder."""
    base = folder.joinpath(*name.split("."))
    return next((path for path in (base / "__init__.py", base.with_name(f"{base.name}.py")) if path.is_file()), None)


def source_digest(module: str, folder: str) -> str:
    return _hash(*_sources(module, Path(folder)).values()).hex()


def _sources(module: str, folder: Path) -> dict[Path, bytes]:
    """Hash the module's file, and those of the user's that it imports. Libraries do not count."""
    root = folder if find_module(module, folder) else _installed_root(module)
    if root is None:
        return {}
    within = f"{module.partition('.')[0]}." if is_library(root) else ""
    found: dict[Path, bytes] = {}
    names, seen = [module], {module}
    for name in names:
        imports: list[str] = []
        if path := find_module(name, root):
            status = path.stat()
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            found[path], imports = _read(path, package, status.st_ctime_ns, status.st_size)
        for other in (name.rpartition(".")[0], *imports):
            top = other.partition(".")[0]
            is_users = top and top != _OWN_PACKAGE and top not in sys.stdlib_module_names
            if is_users and other not in seen and f"{other}.".startswith(within):
                seen.add(other)
                names.append(other)
    return found


def _installed_root(module: str) -> Path | None:
    try:
        spec = importlib.util.find_spec(module.partition(".")[0])
    except (ImportError, ValueError):
        return None
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return next((Path(place).parent for place in places if place and find_module(module, Path(place).parent)), None)


def is_library(path: Path) -> bool:
    return path.is_relative_to(_STANDARD_LIBRARY) or not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@lru_cache(maxsize=4096)
def _read(path: Path, package: str, *_version: int) -> tuple[bytes, list[str]]:
    """Return a digest that ignores comments and layout, and the names that may be of imported modules."""
    source = b""
    try:
        tree = ast.parse(source := path.read_bytes())
        digest = _hash(ast.unparse(tree).encode("utf-8", "replace"))
    except (OSError, SyntaxError, ValueError, RecursionError):  # importing it tells the user more
        return _hash(source), []
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
            names += [".".join(filter(None, [*parents, node.module, alias.name])) for alias in node.names]
    return digest, names


def _hash(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"".join(len(part).to_bytes(8) + part for part in parts), digest_size=8).digest()


def object_digest(function: object) -> str:
    """Hash a function with all that it refers to. Its pickle would not do, as that differs from run to run."""
    known: dict[int, tuple[object, bytes]] = {}  # holding each object keeps its id from being reused

    def digest(value: object) -> bytes:
        if isinstance(value, bytes | bytearray):
            return _hash(bytes(value))
        if value is None or type(value) in (str, int, float, bool):
            return ascii(value).encode()
        if id(value) not in known:
            known[id(value)] = value, b"a cycle"
            parts = [digest(part) for part in _parts(value)]
            ordered = sorted(parts) if isinstance(value, set | frozenset) else parts
            known[id(value)] = value, _hash(type(value).__name__.encode(), *ordered)
        return known[id(value)][1]

    return _hash(digest(function)).hex()


def _parts(value: Any) -> Iterator[object]:
    if type(value) in (list, tuple) or isinstance(value, set | frozenset):
        yield from value
    elif type(value) is dict:
        yield from value.items()
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_names, value.co_consts, value.co_exceptiontable)
    elif isinstance(value, ModuleType):
        yield from _module_parts(value)
    elif isinstance(value, FunctionType | type) and (module := importable_from(value)):
        yield from (value.__qualname__, *_module_parts(module))
    elif isinstance(value, FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        yield [cell.cell_contents for cell in value.__closure__ or ()]
        yield [value.__globals__[name] for name in _global_names(value.__code__) if name in value.__globals__]
    elif isinstance(value, type):
        members = vars(value).items()
        yield from (value.__name__, value.__bases__)
        yield [(name, each) for name, each in members if isinstance(each, FunctionType) or not name.startswith("__")]
    elif isinstance(value, property | staticmethod | classmethod):
        yield value.fget if isinstance(value, property) else value.__func__
    else:
        yield from _state(value)


def _state(value: Any) -> list[object]:
    try:
        reduce = copyreg.dispatch_table.get(type(value))
        state = reduce(value) if reduce else value.__reduce_ex__(4)
    except (TypeError, pickle.PicklingError):  # only cloudpickle knows its type
        return []
    if isinstance(state, str):  # the name of a global, such as a cached function
        return [state, getattr(value, "__wrapped__", None)]
    return [list(part) if isinstance(part, Iterator) else part for part in state]


def _global_names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def importable_from(value: Callable[..., object]) -> ModuleType | None:
    module = sys.modules.get(value.__module__)
    return module if module and "<" not in value.__qualname__ and is_importable(module) else None


def is_importable(module: ModuleType) -> bool:
    """Return whether another process finds the module by its name, unlike `__main__` or one loaded from a path."""
    top = sys.modules.get(module.__name__.partition(".")[0])
    if top is None or top.__name__ == "__main__":
        return False
    return any(finder.find_spec(top.__name__, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))


def _module_parts(module: ModuleType) -> Sequence[str]:
    name, file = module.__name__, getattr(module, "__file__", None)
    if not file or is_library(Path(file)) or name.partition(".")[0] == _OWN_PACKAGE:
        return [name]
    return name, source_digest(name, str(Path.cwd()))


def load(extractor: UserExtractor, pickled: bytes | None) -> Callable[..., object]:
    """Import or unpickle the function. This changes `sys.path`, so it is for a process that serves one folder."""
    sys.dont_write_bytecode = True
    if extractor.folder not in sys.path:
        sys.path.append(extractor.folder)  # last, so that a json.py there breaks nothing
    function: Callable[..., object] = _unpickle(pickled) if pickled else _import(extractor)
    if not callable(function):
        raise ConfigError(f"it is of type {type(function).__name__}, and not a function")
    if inspect.iscoroutinefunction(function):
        raise ConfigError("it is an async function; write it with a plain `def`")
    try:
        inspect.signature(function).bind("page")
    except TypeError as error:
        raise ConfigError(f"it has to take one argument, the page: {error}") from None
    except ValueError:  # a built-in with no signature
        pass
    return function


def _unpickle(pickled: bytes) -> Any:
    try:
        return pickle.loads(pickled)
    except (AttributeError, ImportError) as error:  # such as a notebook's object that is pickled by name
        cause = str(error).partition(" on <module")[0]
        raise ConfigError(f"another process cannot rebuild it: {cause}; move that to a module, and import it") from None


def cached(function: Callable[..., object], maxsize: int | None, typed: bool) -> Callable[..., object]:
    """Rebuild a cached function from a pickle."""
    return lru_cache(maxsize, typed)(function)


def _import(extractor: UserExtractor) -> Any:
    name, _, attributes = extractor.name.partition(":")
    folder = Path(extractor.folder)
    sources = _sources(name, folder)
    if sources and _hash(*sources.values()).hex() != extractor.digest:
        raise ConfigError("its code is not what this crawl began with")
    _forget_if_edited(sources)
    if find_module(name, folder) and _installed_root(name) != folder:
        package = importlib.util.module_from_spec(ModuleSpec(_SHADOWED, None, is_package=True))
        package.__path__ = [extractor.folder]
        sys.modules.setdefault(_SHADOWED, package)
        name = f"{_SHADOWED}.{name}"
    try:
        found: Any = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise ConfigError(f"the module {name} is not in {folder}, and is not installed") from None
        raise
    place = getattr(found, "__file__", None) or name
    for attribute in attributes.split("."):
        if not hasattr(found, attribute):
            advice = "".join(f"; did you mean {each}?" for each in get_close_matches(attribute, dir(found), 1))
            raise ConfigError(f"{place} has no {attribute}{advice}")
        found = getattr(found, attribute)
    return found


def _forget_if_edited(sources: dict[Path, bytes]) -> None:
    """A worker's processes outlive edits to the user's files."""
    if any(_imported.get(path, digest) != digest for path, digest in sources.items()):
        files = set(map(str, _imported))
        for name in [name for name, module in sys.modules.items() if getattr(module, "__file__", None) in files]:
            del sys.modules[name]
        _imported.clear()
    _imported.update(sources)
    importlib.invalidate_caches()
