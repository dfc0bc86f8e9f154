"""Tokens' bytes as whole characters."""

_REPLACEMENT = "\ufffd"


def split_characters(data: bytes) -> tuple:
    """The text, with U+FFFD for what is no UTF-8, and the bytes of an unfinished character."""
    text, start = "", 0
    while start < len(data):
        lead, end = data[start], start + 1
        size = 1 if lead < 0xC2 or lead > 0xF4 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
        # MicroPython's `decode` would let surrogates and overlong forms pass.
        least = 0xA0 if lead == 0xE0 else 0x90 if lead == 0xF0 else 0x80
        most = 0x9F if lead == 0xED else 0x8F if lead == 0xF4 else 0xBF
        while end < min(start + size, len(data)) and least <= data[end] <= most:
            end, least, most = end + 1, 0x80, 0xBF
        if end == len(data) < start + size:
            break
        sound = lead < 0x80 or end - start == size > 1
        text += data[start:end].decode() if sound else _REPLACEMENT
        start = end
    return text, data[start:]


def as_text(pieces):
    """A string for each piece of bytes. It is empty while a character is unfinished."""
    rest = b""
    for piece in pieces:
        text, rest = split_characters(rest + piece)
        yield text
    if rest:
        yield _REPLACEMENT
