"""Cargo forbids a loop between crates. This forbids one between a crate's top-level modules."""

import re
from graphlib import CycleError, TopologicalSorter

import pytest

from tests.harness.paths import REPOSITORY

ROOT_PATTERNS = ("udf/*/src/lib.rs", "loader/**/lib.rs", "loader/**/main.rs")
ROOTS = sorted(root for pattern in ROOT_PATTERNS for root in REPOSITORY.glob(pattern))


def code_of(file):
    """Without comments, and without the tests at its end, whose `super` is another."""
    return re.sub(r"//.*", "", file.read_text().partition("#[cfg(test)]\nmod tests {")[0])


def uses(root):
    """For each top-level module, the others that it names, directly or through what the root exports."""
    source = code_of(root)
    modules = set(re.findall(r"\bmod (\w+);", source))
    owners = {module: module for module in modules}
    for module, items in re.findall(r"\buse (\w+)::([^;]+);", source):
        if module in modules:
            owners = dict.fromkeys(re.findall(r"\w+", items), module) | owners
    graph = {}
    for module in modules:
        graph[module] = set()
        for file in [*root.parent.glob(f"{module}.rs"), *root.parent.glob(f"{module}/**/*.rs")]:
            depth = len(file.relative_to(root.parent).parts) - (file.name == "mod.rs")
            for names in re.findall(rf"(?:\bcrate::|(?:super::){{{depth}}})(\w+|{{[^;]*}})", code_of(file)):
                graph[module] |= {owners[name] for name in re.findall(r"\w+", names) if name in owners} - {module}
    return graph


@pytest.mark.parametrize("root", ROOTS, ids=lambda root: str(root.parent.relative_to(REPOSITORY)))
def test_no_crate_has_a_loop_between_its_modules(root):
    graph = uses(root)

    assert graph
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


@pytest.mark.parametrize("way_back", ["use crate::one::A;", "use super::super::one::A;", "use crate::{A, B};"])
def test_a_loop_is_found(tmp_path, way_back):
    (tmp_path / "two").mkdir()
    (tmp_path / "lib.rs").write_text("mod one;\nmod two;\npub use one::A;")
    (tmp_path / "one.rs").write_text("use super::two::B;")
    (tmp_path / "two/inner.rs").write_text(way_back)

    with pytest.raises(CycleError):
        TopologicalSorter(uses(tmp_path / "lib.rs")).prepare()
