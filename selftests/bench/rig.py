# SPDX-License-Identifier: GPL-2.0
"""Gives each part of the benchmark a pair of machines: new guests, or real hosts."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field

from vm.pair import Pair, Setup, booted
from vm.stage import Stage, release, staged

from .hosts import reached


@dataclass
class Rig:
    kernel: str
    builds: Sequence[str]
    rdma_parameters: str
    hosts: Sequence[str] | None
    # Closing this stack deletes the stages.
    cleanup: ExitStack
    stages: dict[str, Stage] = field(default_factory=dict)

    def describe(self) -> str:
        if self.hosts:
            return f"Between the hosts {' and '.join(self.hosts)}."
        return f"Linux {release(self.kernel)}, Soft-RoCE and virtio-net, one CPU a guest."

    def can_switch(self, pair: Pair, modules: tuple[str, str]) -> bool:
        """Returns whether `pair` can change to `modules` without a new boot.

        Guests never unload stock, because on Linux 7.3 that can crash after RDMA traffic.
        """
        loaded = (pair.a.modules, pair.b.modules)
        return bool(self.hosts) or modules == loaded or "stock" not in loaded

    def stage(self, kernel: str) -> Stage:
        """Returns the stage for `kernel`. It is made once, so all parts measure the same build."""
        if kernel not in self.stages:
            self.stages[kernel] = self.cleanup.enter_context(staged(kernel, self.builds))
        return self.stages[kernel]

    def pair(self, modules: tuple[str, str] = ("ours", "ours"), counting: bool = False,
             kernel: str = "", cpus: int = 1) -> AbstractContextManager[Pair]:
        setup = Setup(modules, self.rdma_parameters, count_instructions=counting, kunit=False,
                      cpus=cpus)
        if self.hosts:
            return reached(self.hosts, setup)
        return booted(self.stage(kernel or self.kernel), setup)
