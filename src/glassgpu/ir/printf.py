"""What the device's printf means."""

import re
import struct
from collections.abc import Callable

Reader = Callable[[int, int], bytes]  # generic address, size
_CONVERSION = re.compile(r"%([-+ #0]*)(\*|\d*)(?:\.(\*|\d*))?(hh|h|ll|l|z|j|t|L)?([diouxXcpsfFeEgGaA%])")
_INTEGER_BITS = {None: 32, "hh": 8, "h": 16}
_LONGEST = 1 << 16  # for a string or a field


def read_string(read: Reader, address: int) -> str:
    text = bytearray()
    while len(text) < _LONGEST and (byte := read(address + len(text), 1)) != b"\0":
        text += byte
    return text.decode(errors="replace")


def format_call(read: Reader, format_address: int, arguments: int) -> tuple[str, int]:
    """The text, and how many arguments it took. They are packed at their natural alignment, floats as doubles."""
    offset = count = 0

    def take(code: str) -> int:
        nonlocal offset, count
        size = struct.calcsize(code)
        offset, count = -(-offset // size) * size + size, count + 1
        return struct.unpack(code, read(arguments + offset - size, size))[0]

    def convert(match: re.Match[str]) -> str:
        flags, width_text, precision_text, length, letter = match.groups()
        if letter == "%":
            return "%"
        width = take("i") if width_text == "*" else int(width_text or 0)
        precision = -1 if precision_text is None else take("i") if precision_text == "*" else int(precision_text or 0)
        field = "%" + flags + "-" * (width < 0) + str(min(abs(width), _LONGEST) or "")
        exact = field + (f".{min(precision, _LONGEST)}" if precision >= 0 else "")
        if letter == "s":
            address = take("Q")
            return f"{exact}s" % (read_string(read, address) if address else "(null)")
        if letter == "c":
            return f"{field}s" % chr(take("i") & 0xFF)
        if letter == "p":
            return f"{field}s" % (hex(address) if (address := take("Q")) else "(nil)")
        if letter in "aA":
            text = re.sub(r"\.?0*p", "p", float(take("d")).hex())
            return f"{field}s" % (text.upper() if letter == "A" else text)
        if letter in "fFeEgG":
            return (exact + letter) % take("d")
        bits = _INTEGER_BITS.get(length, 64)
        number = take("Q" if bits == 64 else "I") % (1 << bits)
        if letter in "di":
            number -= number >> bits - 1 << bits
        if "#" in flags and (letter == "o" or not number):  # C writes 017 and 0, where Python writes 0o17 and 0x0
            return f"{field}s" % f"{'0' * bool(number)}{number:o}"
        return (exact + letter) % number

    return _CONVERSION.sub(convert, read_string(read, format_address)), count
