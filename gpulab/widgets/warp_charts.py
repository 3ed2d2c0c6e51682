"""One request of one warp, drawn as the memory system sees it."""

import math
from collections import defaultdict
from collections.abc import Sequence

from gpulab.charts import Axis, Box, Chart, palette
from gpulab.simt import BANK_BYTES, BANKS, SECTOR_BYTES, UNITS, WarpAccess

_BASIS = "counted from the source"
_COLUMNS = 32
_ROW_PIXELS = 15


def warp_chart(access: WarpAccess) -> Chart:
    """Sectors in global memory, banks in shared memory, or reads in constant memory."""
    return {"global": _sectors, "shared": _banks, "constant": _reads}[access.space](access)


def cost_in_words(cost: float, units: str) -> str:
    """Such as "1 sector" or "15.8 sectors"."""
    number = f"{cost:.3g}"
    return f"{number} {units.removesuffix('s') if number == '1' else units}"


def _sectors(access: WarpAccess) -> Chart:
    """A column for each sector that moves, so that grey is waste and width is cost."""
    columns = {sector: place for place, sector in enumerate(sorted(set(access.sectors)))}
    boxes = [
        _cell(place, 0, SECTOR_BYTES, palette.GREY, (), f"sector {sector}")
        for sector, place in columns.items()
    ]
    lanes_at = _lanes_by_address(access)
    for address, lanes in lanes_at.items():
        sector, byte = divmod(address, SECTOR_BYTES)
        where = f"byte {address:,}, in sector {sector:,}"
        boxes.append(_cell(columns[sector], byte, access.item_bytes, palette.BLUE, lanes, where))
    used = len(lanes_at) * access.item_bytes / (access.cost * SECTOR_BYTES)
    return Chart(
        f"{_title(access)}, {used:.0%} of their bytes used",
        _BASIS,
        _columns("sector, counted from the start of the array", list(columns)),
        Axis("byte in sector", SECTOR_BYTES, 0, ticks={byte: str(byte) for byte in (0, 16, 32)}),
        boxes,
        key={"used by the lane shown": palette.BLUE, "moved for nothing": palette.GREY},
        height=SECTOR_BYTES // 4 * _ROW_PIXELS,
    )


def _banks(access: WarpAccess) -> Chart:
    """The different words wanted from one bank pile up, and the bank serves them in turn."""
    piles: dict[int, dict[int, list[int]]] = defaultdict(dict)
    for address, lanes in _lanes_by_address(access).items():
        first = address // BANK_BYTES
        for word in range(first, first + math.ceil(access.item_bytes / BANK_BYTES)):
            piles[word % BANKS].setdefault(word, []).extend(lanes)
    # Wide items need more than one pass, however well they are spread.
    fewest = math.ceil(sum(map(len, piles.values())) / BANKS)
    boxes = [
        _cell(bank, turn, 1, colour, lanes, f"word {word:,}, in bank {bank}")
        for bank, pile in piles.items()
        for turn, (word, lanes) in enumerate(pile.items())
        for colour in [palette.BLUE if turn < fewest else palette.RED]
    ]
    rows = max(*map(len, piles.values()), 4)
    ticks = {turn + 0.5: str(turn + 1) for turn in range(0, rows, rows // 9 + 1)}
    return Chart(
        _title(access),
        _BASIS,
        _columns("bank", range(BANKS)),
        Axis("turn", 0, rows, ticks=ticks),
        boxes,
        key={"the lane shown": palette.BLUE, "held up by a bank conflict": palette.RED},
        height=rows * _ROW_PIXELS,
    )


def _reads(access: WarpAccess) -> Chart:
    lanes_at = _lanes_by_address(access)
    boxes = [
        _cell(turn, 0, 1, palette.RED if turn else palette.BLUE, lanes, f"byte {address:,}")
        for turn, (address, lanes) in enumerate(lanes_at.items())
    ]
    return Chart(
        _title(access),
        _BASIS,
        _columns("reads, one after another", range(1, _COLUMNS + 1)),
        Axis("", 0, 1, ticks={}),
        boxes,
        key={"the lane shown": palette.BLUE, "held up by another address": palette.RED},
        height=2 * _ROW_PIXELS,
    )


def _title(access: WarpAccess) -> str:
    cost = cost_in_words(access.cost, UNITS[access.space])
    return f"{access.space.capitalize()} {access.kind} of {access.array}: {cost}"


def _lanes_by_address(access: WarpAccess) -> dict[int, list[int]]:
    lanes_at = defaultdict(list)
    for lane, address in zip(access.lanes, access.addresses, strict=True):
        lanes_at[address].append(lane)
    return lanes_at


def _columns(title: str, numbers: Sequence[int]) -> Axis:
    """Always 32 wide, so that two requests can be compared by eye."""
    step = math.ceil(len(str(max(numbers))) / 3)
    ticks: dict[float, str] = {i: str(numbers[i]) for i in range(0, len(numbers), step)}
    return Axis(title, -0.5, _COLUMNS - 0.5, ticks=ticks)


def _cell(column: int, low: int, size: int, colour: str, lanes: Sequence[int], where: str) -> Box:
    """Lanes that share an address are labelled by the first, and a plus."""
    label = f"{lanes[0]}{'+' * (len(lanes) > 1)}" if lanes else ""
    who = f"lane{'s' * (len(lanes) > 1)} {', '.join(map(str, lanes))}\n" if lanes else ""
    gap = 0.04 * size if lanes else 0
    return Box(
        column - 0.46, column + 0.46, low + gap, low + size - gap, colour, label, who + where
    )
