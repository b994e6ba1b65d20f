"""The memory against a dict, under any order of operations."""

import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from tests.fakes import LEFT, THINGS, open_memory, picture

NAMESPACES = st.sampled_from(["north", "south"])
FILES = st.sampled_from(["a.png", "b.png", "c.png"])


class MemoryMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp()).resolve()
        self.expected = {"north": {}, "south": {}}
        self.memories = {name: open_memory(self.folder / "memory", name) for name in self.expected}

    @rule(namespace=NAMESPACES, file=FILES, thing=st.sampled_from(THINGS[:2]))
    def remember(self, namespace, file, thing):
        path = str(self.folder / file)
        picture(**{thing: LEFT}).save(path)
        report = self.memories[namespace].remember(path)
        same = self.expected[namespace].get(path) == thing
        assert (report.unchanged if same else report.added) == [path]
        self.expected[namespace][path] = thing

    @rule(namespace=NAMESPACES, file=FILES)
    def forget(self, namespace, file):
        path = str(self.folder / file)
        held = self.expected[namespace].pop(path, None)
        assert self.memories[namespace].forget(path) == ([path] if held else [])

    @rule(namespace=NAMESPACES)
    def forget_namespace(self, namespace):
        assert self.memories["north"].forget(namespace=namespace) == sorted(
            self.expected[namespace]
        )
        self.expected[namespace].clear()

    @rule(namespace=NAMESPACES, lose_index=st.booleans())
    def reopen(self, namespace, lose_index):
        self.memories[namespace].close()
        if lose_index:
            shutil.rmtree(self.folder / "memory" / "index", ignore_errors=True)
        self.memories[namespace] = open_memory(self.folder / "memory", namespace)

    @rule(namespace=NAMESPACES)
    def find(self, namespace):
        memory = self.memories[namespace]
        found = [(hit.source, thing) for thing in THINGS for hit in memory.find(thing)]
        assert sorted(found) == sorted(self.expected[namespace].items())

    @invariant()
    def sources_agree(self):
        for namespace, memory in self.memories.items():
            assert memory.sources() == sorted(self.expected[namespace])

    def teardown(self):
        for namespace, memory in self.memories.items():
            self.find(namespace)
            memory.close()
        shutil.rmtree(self.folder)


TestMemoryMachine = MemoryMachine.TestCase
TestMemoryMachine.settings = settings(max_examples=25, stateful_step_count=25)
