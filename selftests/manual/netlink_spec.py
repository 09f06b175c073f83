# SPDX-License-Identifier: GPL-2.0
"""Reads a generic netlink family's YAML, by the rules of the kernel's
Documentation/userspace-api/netlink/.
"""

# Debian's packages of these two libraries have no type hints.
# mypy: disable-error-code=import

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jsonschema
import yaml

Node = dict[str, Any]


class Unreadable(Exception):
    """The file is not YAML."""


def load(path: Path) -> Node:
    try:
        return dict(yaml.safe_load(path.read_text()))
    except yaml.YAMLError as error:
        raise Unreadable(f"{path.name}: {error}") from None


def schema_errors(spec: Node, kernel_source: Path) -> Iterator[str]:
    schema = load(kernel_source / f"Documentation/netlink/{spec.get('protocol', 'genetlink')}.yaml")
    for error in jsonschema.Draft7Validator(schema).iter_errors(spec):
        yield f"{'/'.join(map(str, error.absolute_path))}: {error.message}"


def c_name(name: str) -> str:
    return name.upper().replace("-", "_")


def numbered(prefix: str, entries: list[Node | str], first: int) -> dict[str, int]:
    """As in a C enum, an entry without a value follows the one before it."""
    values, value = {}, first
    for entry in entries:
        node: Node = {"name": entry} if isinstance(entry, str) else entry
        value = node.get("value", value)
        values[c_name(prefix + node["name"])] = value
        value += 1
    return values


def full_sets(spec: Node) -> list[Node]:
    """A subset only borrows its attributes, so it adds no name to the header."""
    return [group for group in spec["attribute-sets"] if "subset-of" not in group]


def constants(spec: Node) -> dict[str, int | str]:
    """The names that the family's header must define, with their values."""
    found: dict[str, int | str] = {c_name(spec["c-family-name"]): spec["name"],
                                   c_name(spec["c-version-name"]): spec.get("version", 1)}
    for group in spec["mcast-groups"]["list"]:
        found[c_name(group["c-define-name"])] = group["name"]
    for item in spec["definitions"]:
        if item["type"] == "const":
            found[c_name(f"{spec['name']}-{item['name']}")] = item["value"]
            continue
        values = numbered(item["name-prefix"], item["entries"], item.get("value-start", 0))
        for name, value in values.items():
            found[name] = 1 << value if item["type"] == "flags" else value
    for group in full_sets(spec):
        found.update(numbered(group["name-prefix"], group["attributes"], 1))
    found.update(numbered(spec["operations"]["name-prefix"], spec["operations"]["list"], 1))
    return found


def attribute_types(spec: Node) -> dict[str, str]:
    return {c_name(group["name-prefix"] + attribute["name"]): attribute["type"]
            for group in full_sets(spec) for attribute in group["attributes"]}


def names(nodes: list[Node]) -> set[str]:
    return {node["name"] for node in nodes}


def listed(operation: Node) -> set[str]:
    return {name for mode in ("do", "dump") for side in ("request", "reply")
            for name in operation.get(mode, {}).get(side, {}).get("attributes", [])}


def unlisted_attributes(spec: Node) -> Iterator[str]:
    """Those that no request, reply or subset has. Generated clients would not know them."""
    for group in full_sets(spec):
        users = [listed(operation) for operation in spec["operations"]["list"]
                 if operation.get("attribute-set") == group["name"]]
        if not users:
            continue
        users += [names(subset["attributes"]) for subset in spec["attribute-sets"]
                  if subset.get("subset-of") == group["name"]]
        for name in names(group["attributes"]).difference({"pad"}, *users):
            yield f"{group['name']}:{name}"


def dangling_references(spec: Node) -> Iterator[str]:
    """The schema takes any string where one part of the file names another."""
    sets = {group["name"]: names(group["attributes"]) for group in spec["attribute-sets"]}
    operations = spec["operations"]["list"]
    targets = {"enum": names(spec["definitions"]), "nested-attributes": set(sets),
               "attribute-set": set(sets), "notify": names(operations),
               "mcgrp": names(spec["mcast-groups"]["list"])}
    attributes = [attribute for group in full_sets(spec) for attribute in group["attributes"]]

    for node in attributes + operations:
        for key, known in targets.items():
            if key in node and node[key] not in known:
                yield f"{node['name']}:{node[key]}"
    for group in spec["attribute-sets"]:
        whole = sets.get(group.get("subset-of", group["name"]), set())
        yield from (f"{group['name']}:{name}" for name in sets[group["name"]] - whole)
    for operation in operations:
        unknown = listed(operation) - sets.get(operation.get("attribute-set"), set())
        yield from (f"{operation['name']}:{name}" for name in unknown)
