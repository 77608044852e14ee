"""`Services`: builds yabby's objects, and gives a function the ones that its parameters are annotated with."""

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from types import UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

T = TypeVar("T")

Factory = Callable[..., object]
"""A class, or a function with a return annotation. Its own parameters are filled with services."""


class Services:
    """The services of one scope: the process, one session, or one turn.

    Each factory is called at most once in its scope, when its result is first asked for. A service can use the services
    of its own scope and of the scopes around it. A parameter's annotation says what it gets:

    - `X` gets the service that is an `X`.
    - `X | None` gets that service, or None if there is none.
    - `Iterable[X]` gets every service of the nearest scope that is an `X`, in the order of registration.
    """

    def __init__(
        self, scopes: Sequence[tuple[Factory, ...]], values: Mapping[Any, object], parent: "Services | None" = None
    ) -> None:
        """`scopes` has this scope's factories, then those of each scope inside it. `values` are ready-made services."""
        self._factories = _by_type(scopes[0] if scopes else ())
        self._inner_scopes, self._parent = scopes[1:], parent
        self._values = {**values, Services: self}
        self._built: dict[Factory, object] = {}

    def open_scope(self, values: Mapping[Any, object], without: Collection[Factory] = ()) -> "Services":
        """Return a new scope inside this one. The factories in `without` are left out of it."""
        own, *inner = self._inner_scopes or [()]
        return Services([tuple(each for each in own if each not in without), *inner], values, self)

    def __contains__(self, kind: object) -> bool:
        return self._scope_of(kind) is not None

    def __getitem__(self, kind: type[T]) -> T:
        if not (scope := self._scope_of(kind)):
            raise LookupError(f"No service is registered for {kind}.")
        return cast(T, scope._values[kind] if kind in scope._values else scope._build(scope._factories[kind][0]))

    def __setitem__(self, kind: type[T], value: T) -> None:
        self._values[kind] = value

    def find(self, kind: type[T]) -> T | None:
        return self[kind] if kind in self else None  # noqa: SIM401 (this is no dict)

    def all(self, kind: type[T]) -> list[T]:
        scope = self._scope_of(kind) or self
        return [cast(T, x) for each in scope._factories.get(kind, ()) if (x := scope._build(each)) is not None]

    def call(self, function: Callable[..., T], /, *arguments: object, **named: object) -> T:
        """Call `function` with these arguments, and with services for its other parameters."""
        if isinstance(function, partial):
            return cast(T, self.call(function.func, *function.args, *arguments, **function.keywords, **named))
        services: dict[str, object] = {}
        skipped = len(arguments) + (isinstance(function, type) or inspect.ismethod(function))  # `self` is given too
        body = function.__init__ if isinstance(function, type) else getattr(function, "__func__", function)  # type: ignore[misc]
        for name, kind, form, has_default in _parameters(body)[skipped:] if inspect.isfunction(body) else ():
            if name in named:
                continue
            if form is Iterable:
                services[name] = _Every(self, kind)
            elif form is UnionType:
                services[name] = self.find(kind)
            elif not has_default or kind in self:
                services[name] = self[kind]
        return function(*arguments, **named, **services)

    async def close(self) -> None:
        """Call `close` on each service of this scope that was built and has that method, newest first."""
        async with AsyncExitStack() as stack:
            for close in filter(None, (getattr(each, "close", None) for each in self._built.values())):
                (stack.push_async_callback if inspect.iscoroutinefunction(close) else stack.callback)(close)

    def _scope_of(self, kind: object) -> "Services | None":
        if kind in self._values or kind in self._factories:
            return self
        return self._parent._scope_of(kind) if self._parent else None

    def _build(self, factory: Factory) -> object:
        if factory not in self._built:
            self._built[factory] = self.call(factory)
        return self._built[factory]


@dataclass(frozen=True)
class _Every:
    """Builds the services only when it is iterated, so they may depend on the object that holds this."""

    services: Services
    kind: type

    @cached_property
    def _built(self) -> list[object]:
        return self.services.all(self.kind)

    def __iter__(self) -> Iterator[object]:
        return iter(self._built)


@lru_cache(maxsize=100)
def _by_type(factories: tuple[Factory, ...]) -> dict[object, list[Factory]]:
    """Index each factory under the class that it gives, and under that class's bases."""
    index: dict[object, list[Factory]] = {}
    for factory in factories:
        gives = factory if isinstance(factory, type) else get_type_hints(factory)["return"]
        for base in (get_args(gives)[0] if isinstance(gives, UnionType) else gives).__mro__:
            index.setdefault(base, []).append(factory)
    return index


@lru_cache(maxsize=1_000)
def _parameters(function: Callable[..., object]) -> list[tuple[str, Any, object, bool]]:
    """Return each named parameter with the kind and the form of its annotation, and whether it has a default."""
    hints = get_type_hints(function)
    return [
        (each.name, *_kind_and_form(hints.get(each.name)), each.default is not each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _kind_and_form(annotation: Any) -> tuple[Any, object]:
    """Split `Iterable[X]` into X and `Iterable`, and `X | None` into X and `UnionType`. Any other has no form."""
    form = get_origin(annotation)
    return (get_args(annotation)[0], form) if form in (Iterable, UnionType) else (annotation, None)
