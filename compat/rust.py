"""Lists the documented Rust items, from rustdoc's JSON.

An item is named by its public path, so moving it between private modules or crates changes no line. The names of
parameters are left out, and generic parameters are numbered. A line with `only` describes a closed set, such as the
variants of an exhaustive enum, so that an addition to the set changes the line.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tools import ROOT, output

PACKAGES = ("wharf", "wharf-core", "wharf-gateway")
# Rust 1.95 writes this version of the JSON.
FORMAT_VERSION = 57
# Rustdoc lists these auto traits too, but stable Rust cannot name them.
UNSTABLE_TRAITS = ("core::marker::Freeze", "core::marker::UnsafeUnpin")
# How a line shows a type or trait that users cannot name.
PRIVATE = "{private}"

Json = Any
# The path at which an item is defined, and its kind. Every crate's JSON gives the same.
Key = tuple[tuple[str, ...], str]


def document(features: str) -> dict[str, Json]:
    """Returns the JSON of the three crates, and of the workspace's crates whose items they can re-export."""
    selection = [f"--package={name}" for name in PACKAGES]
    tree = output("cargo", "tree", "--locked", features, *selection, "--edges=normal", "--prefix=none")
    packages = sorted({line.split()[0] for line in tree.splitlines() if f"({ROOT}/" in line})
    target = ROOT / "target/compat"
    flags = "-Zunstable-options --output-format=json --document-hidden-items --cap-lints=allow"
    output(
        *("cargo", "doc", "--quiet", "--locked", "--no-deps", "--lib", features, f"--target-dir={target}"),
        *(f"--package={name}" for name in packages),
        env=os.environ | {"RUSTC_BOOTSTRAP": "1", "RUSTDOCFLAGS": flags},
    )
    names = [package.replace("-", "_") for package in packages]
    crates = {name: json.loads(Path(target, "doc", f"{name}.json").read_text()) for name in names}
    if (version := crates["wharf"]["format_version"]) != FORMAT_VERSION:
        raise SystemExit(f"rustdoc wrote version {version} of its JSON, and {__file__} reads {FORMAT_VERSION}")
    return crates


def split(tagged: Json) -> tuple[str, Json]:
    """Returns the variant's name and contents of one of the JSON's enums."""
    return (tagged, None) if isinstance(tagged, str) else next(iter(tagged.items()))


def is_hidden(item: Json) -> bool:
    return {"other": "#[doc(hidden)]"} in item["attrs"]


def key_of(crate: Json, number: int) -> Key:
    summary = crate["paths"].get(str(number), {"path": [PRIVATE], "kind": ""})
    return tuple(summary["path"]), summary["kind"]


class Interface:
    """The items that users can reach, with their public paths."""

    def __init__(self, crates: dict[str, Json], released: set[str]) -> None:
        self.crates = crates
        self.definitions = {
            key_of(crate, item["id"]): (crate, item)
            for crate in crates.values()
            for item in crate["index"].values()
            if item["crate_id"] == 0
        }
        self.paths: dict[Key, list[str]] = {}
        for package in PACKAGES:
            crate = crates[name := package.replace("-", "_")]
            self.export(key_of(crate, crate["root"]), name)
        # A new path to an old item must not rename it, so the release's paths come first.
        known = {line.split()[1] for line in released if line.startswith("path ")}
        for paths in self.paths.values():
            paths.sort(key=lambda path: (path not in known, path.count("::"), path))

    def export(self, key: Key, path: str) -> None:
        if key in self.definitions and is_hidden(self.definitions[key][1]):
            return
        self.paths.setdefault(key, []).append(path)
        if key in self.definitions and key[1] == "module":
            self.export_members(key, path)

    def export_members(self, module: Key, path: str) -> None:
        crate, item = self.definitions[module]
        for number in item["inner"]["module"]["items"]:
            member = crate["index"][str(number)]
            kind, inner = split(member["inner"])
            if is_hidden(member) or member["visibility"] != "public":
                continue
            if kind != "use":
                self.export(key_of(crate, number), f"{path}::{member['name']}")
            elif inner["is_glob"]:
                self.export_members(key_of(crate, inner["id"]), path)
            else:
                self.export(key_of(crate, inner["id"]), f"{path}::{inner['name']}")

    def name(self, key: Key) -> str:
        path = key[0]
        if path[0] in self.crates or path[0] == PRIVATE:
            return self.paths.get(key, [PRIVATE])[0]
        # The one in `cty` is an alias of the one in `core`.
        if path[-1] == "c_void":
            return "c_void"
        # Other crates rearrange their private modules too.
        return "::".join((*path[:-1][: 2 if path[0] in ("core", "alloc", "std") else 1], path[-1]))

    def lines(self) -> Iterator[str]:
        for key, paths in self.paths.items():
            yield from (f"path {path} is {key[1]} {self.name(key)}" for path in paths)
            if key in self.definitions:
                crate, item = self.definitions[key]
                yield from Printer(self, crate).item(item, paths[0])
        for crate in self.crates.values():
            for item in crate["index"].values():
                if "impl" in item["inner"] and not is_hidden(item):
                    yield from Printer(self, crate).impl(item["inner"]["impl"])


class Printer:
    """Prints the items of one crate, within the generic parameters of an enclosing item."""

    def __init__(self, interface: Interface, crate: Json, names: dict[str, str] | None = None) -> None:
        self.interface, self.crate, self.names = interface, crate, dict(names or {})

    def members(self, numbers: list[int | None]) -> list[Json]:
        return [self.crate["index"][str(number)] for number in numbers if number is not None]

    def nested(self) -> "Printer":
        return Printer(self.interface, self.crate, self.names)

    def item(self, item: Json, path: str) -> Iterator[str]:
        kind, inner = split(item["inner"])
        if kind == "function":
            yield from self.function(inner, path)
        elif kind in ("struct", "enum"):
            parameters, bounds = self.generics(inner["generics"])
            yield f"{kind} {path}{parameters}{bounds}"
            for attribute, value in map(split, item["attrs"]):
                if attribute == "repr":
                    yield f"{kind} {path} has repr({', '.join(str(part) for part in value.values() if part)})"
            yield from self.fields(item, inner["kind"], path) if kind == "struct" else self.variants(item, path)
        elif kind == "trait":
            yield from self.trait(inner, path)
        elif kind in ("constant", "static", "assoc_const"):
            yield f"const {path}: {self.type(inner['type'])}"
            # Rustdoc evaluates only numbers, which leaves the version's string out.
            if value := inner.get("const", {}).get("value"):
                yield f"const {path} = {value}"
        elif kind in ("type_alias", "assoc_type"):
            parameters, bounds = self.generics(inner["generics"])
            traits = f": {self.bounds(inner['bounds'])}" if inner.get("bounds") else ""
            value = f" = {self.type(inner['type'])}" if inner["type"] else ""
            yield f"type {path}{parameters}{traits}{value}{bounds}"
        elif kind not in ("module", "macro"):
            raise NotImplementedError(f"{path} is a {kind}")

    def function(self, function: Json, path: str) -> Iterator[str]:
        header, signature = function["header"], function["sig"]
        parameters, bounds = self.generics(function["generics"])
        receiver = "self: " if signature["inputs"] and signature["inputs"][0][0] == "self" else ""
        yield f"{self.qualifiers(header)}fn {path}{parameters}({receiver}{self.signature(signature)[1:]}{bounds}"
        if header["is_const"]:
            yield f"fn {path} is const"

    def fields(self, item: Json, layout: Json, path: str) -> Iterator[str]:
        form, inner = split(layout)
        # The JSON calls two forms plain: a struct with named fields, and a variant with no fields.
        form = {"plain": "struct" if inner else "unit"}.get(form, form)
        numbers = inner["fields"] if isinstance(inner, dict) else inner or []
        fields = [field for field in self.members(numbers) if not is_hidden(field)]
        yield from (f"field {path}.{field['name']}: {self.type(field['inner']['struct_field'])}" for field in fields)
        stripped = len(fields) < len(numbers) or (isinstance(inner, dict) and inner["has_stripped_fields"])
        if not stripped and "non_exhaustive" not in item["attrs"]:
            yield f"{form} {path} has only the fields ({', '.join(field['name'] for field in fields)})"

    def variants(self, enum: Json, path: str) -> Iterator[str]:
        variants = self.members(enum["inner"]["enum"]["variants"])
        if "non_exhaustive" not in enum["attrs"]:
            yield f"enum {path} has only the variants ({', '.join(sorted(each['name'] for each in variants))})"
        can_be_cast = all(each["inner"]["variant"]["kind"] == "plain" for each in variants)
        value = -1
        for variant in variants:
            inner, name = variant["inner"]["variant"], f"{path}::{variant['name']}"
            value = int(inner["discriminant"]["value"]) if inner["discriminant"] else value + 1
            if not is_hidden(variant):
                yield f"variant {name}" + (f" = {value}" if can_be_cast else "")
                yield from self.fields(variant, inner["kind"], name)

    def trait(self, trait: Json, path: str) -> Iterator[str]:
        parameters, bounds = self.generics(trait["generics"])
        yield f"trait {path}{parameters}{bounds}"
        parents = sorted(self.bounds([bound]) for bound in trait["bounds"])
        yield from (f"trait {path}: {parent}" for parent in parents if PRIVATE not in parent)
        if trait["is_dyn_compatible"]:
            yield f"trait {path} is dyn compatible"
        required = []
        for member in self.members(trait["items"]):
            kind, inner = split(member["inner"])
            if not inner[{"function": "has_body", "assoc_const": "value", "assoc_type": "type"}[kind]]:
                required.append(member["name"])
            if not is_hidden(member):
                yield from self.nested().item(member, f"{path}::{member['name']}")
        # Users cannot implement a sealed trait, so it may come to require more.
        if not any(PRIVATE in parent for parent in parents):
            needs = ["unsafe"] * trait["is_unsafe"] + parents + sorted(required)
            yield f"trait {path} requires only ({', '.join(needs)})"

    def impl(self, impl: Json) -> Iterator[str]:
        if impl["blanket_impl"] or impl["is_negative"]:
            return
        parameters, bounds = self.generics(impl["generics"])
        self.names["Self"] = owner = self.type(impl["for"])
        trait = self.path(impl["trait"]) if impl["trait"] else ""
        if PRIVATE in owner + trait or trait in UNSTABLE_TRAITS:
            return
        if trait:
            yield f"impl{parameters} {trait} for {owner}{bounds}"
        for member in self.members(impl["items"]):
            if trait and "assoc_type" in member["inner"]:
                lines = self.nested().item(member, f"<{owner} as {trait}>::{member['name']}")
                yield from (line for line in lines if PRIVATE not in line)
            elif not trait and member["visibility"] == "public" and not is_hidden(member):
                lines = self.nested().item(member, f"{owner}::{member['name']}")
                yield from (line + bounds.replace(" where", " if", 1) for line in lines)

    def generics(self, generics: Json) -> tuple[str, str]:
        """Numbers the parameters, and returns their list and a `where` clause with every bound."""
        named = [each for each in generics["params"] if not each["kind"].get("type", {}).get("is_synthetic")]
        parameters = [self.declare(each) for each in named]
        bounds = set()
        for place, each in enumerate(named):
            kind, inner = split(each["kind"])
            bounds |= {f"{parameters[place]}: {self.bounds([bound])}" for bound in inner.get("bounds", [])}
            bounds |= {f"{parameters[place]}: {self.lifetime(other)}" for other in inner.get("outlives", [])}
            if kind == "const":
                parameters[place] += f": {self.type(inner['type'])}"
            if default := inner.get("default"):
                parameters[place] += f" = {default if kind == 'const' else self.type(default)}"
        for kind, inner in map(split, generics["where_predicates"]):
            if kind == "lifetime_predicate":
                bounds |= {f"{self.lifetime(inner['lifetime'])}: {self.lifetime(other)}" for other in inner["outlives"]}
            else:
                scope = self.nested()
                subject = scope.binder(inner["generic_params"]) + scope.type(inner["type"])
                bounds |= {f"{subject}: {scope.bounds([bound])}" for bound in inner["bounds"]}
        return listed("<", parameters, ">"), listed(" where ", sorted(bounds), "")

    def declare(self, parameter: Json) -> str:
        letter = "'l" if "lifetime" in parameter["kind"] else "T"
        number = sum(bool(re.fullmatch(rf"{letter}\d+", name)) for name in self.names.values())
        self.names[parameter["name"]] = f"{letter}{number}"
        return f"{letter}{number}"

    def binder(self, parameters: list[Json]) -> str:
        return listed("for<", [self.declare(each) for each in parameters], "> ")

    def lifetime(self, name: str) -> str:
        return self.names.get(name, name)

    def bounds(self, bounds: list[Json]) -> str:
        parts = []
        for kind, inner in map(split, bounds):
            if kind == "trait_bound":
                parts.append("?" * (inner["modifier"] == "maybe") + self.bound_trait(inner))
            elif kind == "outlives":
                parts.append(self.lifetime(inner))
            else:
                parts.append(f"use<{', '.join(self.lifetime(split(each)[1]) for each in inner)}>")
        return " + ".join(sorted(parts))

    def bound_trait(self, bound: Json) -> str:
        scope = self.nested()
        return scope.binder(bound["generic_params"]) + scope.path(bound["trait"])

    def path(self, path: Json) -> str:
        return self.interface.name(key_of(self.crate, path["id"])) + self.arguments(path["args"])

    def arguments(self, arguments: Json) -> str:
        if arguments is None:
            return ""
        form, inner = split(arguments)
        if form == "parenthesized":
            return self.signature({"inputs": [(None, each) for each in inner["inputs"]], "output": inner["output"]})
        parts = []
        for kind, value in map(split, inner["args"]):
            if kind == "type":
                parts.append(self.type(value))
            else:
                parts.append(self.lifetime(value if kind == "lifetime" else value["expr"]))
        for constraint in inner["constraints"]:
            kind, value = split(constraint["binding"])
            rest = f" = {self.type(value['type'])}" if kind == "equality" else f": {self.bounds(value)}"
            parts.append(constraint["name"] + self.arguments(constraint["args"]) + rest)
        return listed("<", parts, ">")

    def signature(self, signature: Json) -> str:
        result = f" -> {self.type(signature['output'])}" if signature["output"] else ""
        return f"({', '.join(self.type(each) for _, each in signature['inputs'])}){result}"

    @staticmethod
    def qualifiers(header: Json) -> str:
        abi = split(header["abi"])[0]
        words = [f"{word} " for word in ("async", "unsafe") if header[f"is_{word}"]]
        return "".join(words) + ("" if abi == "Rust" else f'extern "{abi}" ')

    def type(self, tagged: Json) -> str:
        kind, inner = split(tagged)
        match kind:
            case "resolved_path":
                return self.path(inner)
            case "generic" | "primitive":
                return str(self.names.get(inner, inner))
            case "tuple":
                return f"({', '.join(map(self.type, inner))})"
            case "slice":
                return f"[{self.type(inner)}]"
            case "array":
                return f"[{self.type(inner['type'])}; {self.names.get(inner['len'], inner['len'])}]"
            case "raw_pointer":
                return f"*{'mut' if inner['is_mutable'] else 'const'} {self.type(inner['type'])}"
            case "borrowed_ref":
                lifetime = f"{self.lifetime(inner['lifetime'])} " if inner["lifetime"] else ""
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self.type(inner['type'])}"
            case "impl_trait":
                return f"impl {self.bounds(inner)}"
            case "dyn_trait":
                lifetime = f" + {self.lifetime(inner['lifetime'])}" if inner["lifetime"] else ""
                return f"dyn {' + '.join(sorted(map(self.bound_trait, inner['traits'])))}{lifetime}"
            case "function_pointer":
                scope = self.nested()
                binder = scope.binder(inner["generic_params"])
                return f"{binder}{self.qualifiers(inner['header'])}fn{scope.signature(inner['sig'])}"
            case "qualified_path":
                return f"{self.type(inner['self_type'])}::{inner['name']}{self.arguments(inner['args'])}"
        raise NotImplementedError(f"a type is a {kind}")


def listed(opening: str, parts: list[str], closing: str) -> str:
    return f"{opening}{', '.join(parts)}{closing}" if parts else ""


def describe(released: set[str]) -> set[str]:
    """Lists the items with no features, and then those that the features add, which are marked."""
    mark = " [with features]"
    plain, full = (
        set(Interface(document(features), released).lines()) for features in ("--no-default-features", "--all-features")
    )
    # An item that has stopped needing a feature is still there with it.
    return (plain & full) | {line + mark for line in full if line not in plain or line + mark in released}
