# SPDX-License-Identifier: GPL-2.0
"""The skips that a boot expects. Any other is a failure, so no test stops running unnoticed."""

import re
from collections.abc import Iterator

from .pair import Setup
from .stage import Stage

SERIES_WITHOUT_NAMESPACES = ("6.1", "6.12", "6.18")


def expected_reasons(stage: Stage, setup: Setup) -> Iterator[str]:
    """Yields regular expressions. A skip is expected if one of them is found in its reason."""
    if "stock" in setup.modules:
        yield r"\bstock\b|(our|these|b's) modules"
    else:
        yield "needs stock|only stock|not have the stock|give to stock|host a has our modules"
    if "released" not in setup.modules:
        yield "needs the released modules"
    if stage.checking:
        yield "RDS_SWITCH names no command|minutes on a slow kernel|no configfs|no VLANs|no bonding"
    else:
        yield "lacks fail-nth|no Soft-iWARP"
    if not stage.has_own_rxe:
        yield "can break the (control|management) queue pair"
    if stage.kernel in SERIES_WITHOUT_NAMESPACES:
        yield "Soft-RoCE that works in namespaces"
    if stage.kernel == "6.1":
        yield "the options of SOL_SOCKET"
    if stage.kernel == "rt":
        yield "no transparent huge pages|polls adapters in a worker"
    if setup.adapter:
        yield "imitated adapter|refuses no shared queue|has no shared (receive )?queue"
        yield "READs need no proof|limit (of Soft-RoCE )?is known"
    else:
        yield "imitates no adapter|cannot connect after it has moved"
    if setup.adapter != "irdma":
        yield "only irdma"
    if "use_srq=0" in setup.rdma_parameters:
        yield "has no shared (receive )?queue"


def is_expected(reason: str, stage: Stage, setup: Setup) -> bool:
    return any(re.search(pattern, reason) for pattern in expected_reasons(stage, setup))
