"""Takes users' extractors from a setting or from `crawl()` into a plan, and runs a plan's on a page."""

import io
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from pydantic import TypeAdapter, ValidationError

from lexicon_pipelines.base.errors import ConfigError
from lexicon_pipelines.config.plan import Plan
from lexicon_pipelines.config.user_extractor import UserExtractor
from lexicon_pipelines.config.values import FunctionNames
from lexicon_pipelines.crawling.kept_settings import describe_kept
from lexicon_pipelines.extract.page import Values
from lexicon_pipelines.extract.user_code import (
    cached,
    find_module,
    importable_from,
    is_importable,
    object_digest,
    source_digest,
)
from lexicon_pipelines.runtime.extraction_user_pool import Caller, UserPools, load_error
from lexicon_pipelines.store.provenance import UserResults, user_key

_SECONDS_TO_REMEMBER_A_FAILURE = 2
_CachedFunction: Any = type(lru_cache(len))


@dataclass(frozen=True)
class _Pickled:
    extractor: UserExtractor
    data: bytes = field(repr=False)


Handed = str | _Pickled

# A plan names these but does not hold them: the database is no place for code, or for a closure's secrets.
_pickles: WeakValueDictionary[UserExtractor, _Pickled] = WeakValueDictionary()
_loadable: set[tuple[UserExtractor, ...]] = set()


def hand_over(extractors: Iterable[Callable[..., object] | str] | Callable[..., object] | str) -> tuple[Handed, ...]:
    """Prepare what `crawl()` was given. This process can run the functions for as long as the result is held."""
    handed: list[Handed] = []
    names: Counter[str] = Counter()
    is_one = isinstance(extractors, str) or not isinstance(extractors, Iterable)
    for each in [extractors] if is_one else extractors:  # type: ignore[union-attr]
        if isinstance(each, str) and not each.startswith("__main__:"):
            handed.append(_checked_name(each))
            continue
        function = getattr(sys.modules["__main__"], each.partition(":")[2], None) if isinstance(each, str) else each
        if not callable(function):
            raise ConfigError(f"extractors: {each!r:.100} is not a function, or the 'module:function' of one")
        names[name := _name_of(function)] += 1
        pickled = _pickle(function, name if names[name] == 1 else f"{name} {names[name]}")
        handed.append(_pickles.setdefault(pickled.extractor, pickled))
    return tuple(handed)


def _checked_name(name: str) -> str:
    try:
        return str(TypeAdapter(FunctionNames).validate_python([name])[0])
    except ValidationError:
        raise ConfigError(f"extractors: {name!r:.100} is not of the form 'module:function'") from None


def _name_of(function: Any) -> str:
    while isinstance(function, partial):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def _pickle(function: Callable[..., object], name: str) -> _Pickled:
    import cloudpickle

    module = sys.modules.get(getattr(getattr(function, "func", function), "__module__", ""))
    if by_value := module and module.__name__ != "__main__" and not is_importable(module):
        cloudpickle.register_pickle_by_value(module)
    try:
        data, digest = _dumps(function), object_digest(function)
    except Exception as error:
        raise ConfigError(
            f"the extractor {name} cannot be sent to another process: {error}; "
            "create that object inside the function, or move both to a module"
        ) from None
    finally:
        if by_value:
            cloudpickle.unregister_pickle_by_value(module)
    return _Pickled(UserExtractor(name, digest, str(Path.cwd()), is_object=True), data)


def _dumps(function: Callable[..., object]) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, value: Any) -> Any:
            """A cached function is pickled by its name, which is of no use for one from a script or a notebook."""
            if isinstance(value, _CachedFunction) and not _is_found_by_name(value):
                return partial(cached, **value.cache_parameters()), (value.__wrapped__,)
            return super().reducer_override(value)

    Pickler(buffer := io.BytesIO()).dump(function)
    return buffer.getvalue()


def _is_found_by_name(function: Any) -> bool:
    return getattr(importable_from(function), function.__qualname__, None) is function


def with_extractors(plan: Plan, handed: Sequence[Handed] | None) -> Plan:
    """Add today's version of each extractor to the plan. Raise ConfigError for one that cannot be loaded."""
    if not plan.settings.extractors and handed is None:
        return plan
    source = plan.kept.get("extractors")
    file = Path(source) if source and Path(source).is_absolute() else plan.config_file
    try:
        named = named_extractors(plan.settings.extractors, file)
    except ConfigError as error:
        raise ConfigError(f"{error} ({describe_kept(plan.kept, source)})" if source else str(error)) from None
    given = None
    if handed is not None:
        folders = [_folder_of(plan.config_file), *map(os.path.abspath, sys.path)]
        found = (_find(each, folders) if isinstance(each, str) else each.extractor for each in handed)
        given = _checked(tuple(each for each in dict.fromkeys(found) if each not in named))
    return plan.model_copy(update={"extractors": named, "handed_extractors": given})


def named_extractors(names: Iterable[str], config_file: Path | None) -> tuple[UserExtractor, ...]:
    return _checked(tuple(_find(name, [_folder_of(config_file)]) for name in dict.fromkeys(names)))


def _folder_of(config_file: Path | None) -> str:
    return str(config_file.absolute().parent if config_file else Path.cwd())


def _find(name: str, folders: Sequence[str]) -> UserExtractor:
    module = name.partition(":")[0]
    folder = next((each for each in folders if find_module(module, Path(each))), folders[0])
    return UserExtractor(name, source_digest(module, folder), folder)


def why_not_runnable(plan: Plan) -> str | None:
    """Return why this process cannot run the extractors of a plan that another has made."""
    extractors = (*plan.extractors, *(plan.handed_extractors or ()))
    if missing := [each.name for each in extractors if each.is_object and each not in _pickles]:
        return _only_elsewhere(missing[0])
    try:
        _checked(extractors)
    except ConfigError as error:
        return str(error)
    return None


def _only_elsewhere(name: str) -> str:
    return f"only the process that handed {name} to crawl() can run it"


def _checked(extractors: tuple[UserExtractor, ...]) -> tuple[UserExtractor, ...]:
    for folder in dict.fromkeys(each.folder for each in extractors):
        if (group := tuple(each for each in extractors if each.folder == folder)) not in _loadable:
            if error := _load_error(group, time.monotonic() // _SECONDS_TO_REMEMBER_A_FAILURE):
                raise ConfigError(error)
            _loadable.add(group)
    return extractors


@lru_cache(maxsize=64)
def _load_error(extractors: tuple[UserExtractor, ...], _period: float) -> str | None:
    """A thousand sites may share one mistake, but installing a missing library has to mend it."""
    return load_error([(_pickles[each].data if each.is_object else b"", each) for each in extractors])


class UserExtraction:
    """Runs users' extractors on the pages of one crawl."""

    def __init__(
        self, pools: UserPools, named: Sequence[UserExtractor], handed: Sequence[UserExtractor] | None = None
    ) -> None:
        self._pools = pools
        self._keeps_handed = handed is None
        self._callers = {user_key(each.name, is_handed=False): _caller(each) for each in named}
        self._callers |= {user_key(each.name, is_handed=True): _caller(each) for each in handed or ()}

    def __bool__(self) -> bool:
        return bool(self._callers)

    @property
    def has_room(self) -> bool:
        return all(self._pools.of(caller.extractor).has_room for caller in self._callers.values())

    def nothing(self) -> UserResults:
        """Return the results for a page that is not HTML."""
        digests = {key: caller.extractor.digest for key, caller in self._callers.items()}
        return UserResults(digests, keeps_handed=self._keeps_handed)

    async def add_to(
        self,
        values: Values,
        body: bytes,
        url: str,
        headers: Mapping[str, str],
        kept_headers: Collection[str] | None = None,
    ) -> UserResults:
        """Add the functions' values to those of the built-in extractors. A later function wins."""
        digests, owners, errors = {}, dict[str, str](), {}
        for key, caller in self._callers.items():
            found = await self._pools.of(caller.extractor).call(caller, body, url, headers, kept_headers)
            if isinstance(found, str):
                errors[key] = f"the extractor {caller.extractor.name}: {found}"
                continue
            digests[key] = caller.extractor.digest
            owners |= {f"fields.{name}" if name in found["fields"] else name: key for name in found["sources"]}
            values |= found | {name: values[name] | found[name] for name in ("fields", "sources")}
        return UserResults(digests, owners, errors, self._keeps_handed)


def _caller(extractor: UserExtractor) -> Caller:
    if not extractor.is_object:
        return Caller(extractor)
    pickled = _pickles.get(extractor)
    return Caller(extractor, pickled.data) if pickled else Caller(extractor, load_error=_only_elsewhere(extractor.name))
