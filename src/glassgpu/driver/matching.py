"""Decides which argument of a launch goes to which parameter."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from glassgpu.errors import LaunchError, suggestion
from glassgpu.ir.interface import Parameter, Signature


def describe(signature: Signature) -> str:
    def one(parameter: Parameter) -> str:
        if parameter.kind == "uniform":
            return f"uniform {parameter.name} {{{', '.join(member.name for member in parameter.members[:8])}}}"
        if parameter.kind == "value":
            return f"{parameter.dtype or f'{parameter.size}-byte struct'} {parameter.name}"
        return f"{parameter.dtype + ' ' if parameter.dtype else ''}array {parameter.name}"

    return f"{signature.name}({', '.join(map(one, signature.parameters))})"


def find_parameter(signature: Signature, name: str) -> tuple[int, bool]:
    """The parameter that a name belongs to, and whether it names all of it or a member."""
    numbered = list(enumerate(signature.parameters))
    found = (
        [(n, True) for n, p in numbered if name == p.name]
        or [(n, True) for n, p in numbered if name in p.aliases]
        or [
            (n, False) for n, p in numbered if any(f"{m.name}.".startswith((f"{name}.", f"{name}[")) for m in p.members)
        ]
    )
    if len(found) > 1:
        owners = " or ".join(signature.parameters[n].name for n, _ in found)
        raise LaunchError(f"{signature.name} has several things named '{name}': give it by way of {owners}")
    if not found:
        known = [known for p in signature.parameters for known in (p.name, *(member.name for member in p.members))]
        raise LaunchError(f"{describe(signature)} has no '{name}'. {suggestion(name, known)}")
    return found[0]


def positional_places(signature: Signature, count: int, named: Iterable[str]) -> list[int]:
    """Uniform blocks go by name, unless there are enough positional arguments for them too."""
    taken = {find_parameter(signature, name)[0] for name in named}
    places = [n for n in range(len(signature.parameters)) if n not in taken]
    if count < len(places):
        places = [n for n in places if signature.parameters[n].kind != "uniform"]
    if count != len(places):
        wanted = f"{len(places)} argument{'s' * (len(places) != 1)}{' besides those named' * bool(taken)}"
        raise LaunchError(f"{describe(signature)} takes {wanted}, but it was given {count}")
    return places


def match(signature: Signature, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
    """A value for each parameter. A uniform block's members are gathered into a dictionary."""
    whole = dict(zip(positional_places(signature, len(positional), named), positional, strict=True))
    members: dict[int, dict[str, Any]] = {}
    for name, value in named.items():
        place, is_whole = find_parameter(signature, name)
        if place in whole or (is_whole and place in members):
            raise LaunchError(f"{signature.name} was given {signature.parameters[place].name} twice")
        if is_whole:
            whole[place] = value
        else:
            members.setdefault(place, {})[name] = value
    return [whole[n] if n in whole else members.get(n, {}) for n in range(len(signature.parameters))]
