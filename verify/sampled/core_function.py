"""A core's netlist against its model, on a sample of operations. This is a test, and no proof."""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from functools import partial

from sharesmith._base.progress import Progress
from sharesmith._masked_rtl.netlist.gates import Netlist
from sharesmith._masked_rtl.setup.core import CoreProtocol
from sharesmith._verify.budget import Budget
from sharesmith._verify.explain.findings import Check, Finding
from sharesmith._verify.sampled.callers import Callers, Script, WrongFunctionError
from sharesmith._verify.sampled.cases import OutOfTimeError, SampleOperations
from sharesmith._verify.sampled.lanes import LANES, Lanes

_SAMPLED = "sampled, not proved"
_LAST_CYCLES = 24
_sampled = partial(Check, "function", evidence="sample")


def check_function(
    protocol: CoreProtocol,
    netlist: Netlist,
    verdict_shares: Sequence[int],
    budget: Budget,
    progress: Progress,
) -> Check:
    """`verdict_shares` are the nets whose sum the core unmasks. That must be the verdict."""
    design, interface = protocol.design, protocol.interface
    try:
        cases, rng = SampleOperations(protocol, len(netlist.cells), budget), random.Random(0)
        scripts = [_script(cases, lane, rng) for lane in range(LANES)]
        callers = Callers(interface, Lanes(netlist, verdict_shares), scripts)
        for cycle in callers.cycles():
            progress("core, function: cycles", cycle, None)
            if budget.is_spent:
                raise OutOfTimeError
    except OutOfTimeError:
        return _sampled(None, budget.out_of_time)
    except WrongFunctionError as error:
        finding = Finding(str(error), is_wrong_function=True)
        return _sampled(False, f"{_SAMPLED}: the core against its model", _finding=finding)
    stalls = "stalls and " * bool(interface.stall_ports())
    argument = (
        f"{_SAMPLED}: the core against {design.program_file.name}"
        + f" in {callers.finished:,} operations"
        + f" of up to {cases.longest} blocks" * bool(cases.long)
        + f", with {stalls}{callers.resets:,} resets"
    )
    if bits := cases.tag_bits:
        argument += (
            f"; each of the {bits} tag bits wrong, and {len(cases.pairs):,} of their "
            f"{math.comb(bits, 2):,} pairs"
        )
    return _sampled(True, argument)


def _script(cases: SampleOperations, lane: int, rng: random.Random) -> Script:
    """The first lanes take a long case each. The others share the rest, and are reset once."""
    if lane < len(cases.long):
        yield cases.long[lane], None
        return
    lane, lanes = lane - len(cases.long), LANES - len(cases.long)
    for case in cases.usual[lane::lanes] or [rng.choice(cases.usual)]:
        cycles = yield case, None
    # Much happens in an operation's last cycles, and each of them comes only once.
    earliest = max(1, cycles - _LAST_CYCLES) if rng.random() < 0.25 else 1
    yield case, rng.randint(earliest, cycles)
    for later in (rng.choice(cases.usual), *cases.pairs[lane::lanes]):
        yield later, None
