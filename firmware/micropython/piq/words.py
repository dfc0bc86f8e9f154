"""The patterns that cut text into words. Text is a list of code points."""

from micropython import const

from . import generated

_OTHER = const(0)
_LETTER = const(1)
_NUMBER = const(2)
_SPACE = const(3)
_DIGIT = const(4)
"""A bit beside the others."""
_END = const(5)
_LONG_S = const(0x17F)
_NEWLINES = (10, 13)
_CONTRACTIONS = (b"s", b"t", b"m", b"d", b"re", b"ve", b"ll")


def split_words(tables, text: list):
    flags = [_flags(tables, character) for character in text]
    start = 0
    for end in range(1, len(text) + 1):
        if end == len(text) or (tables.splits_digits and (flags[end - 1] | flags[end]) & _DIGIT):
            part = text[start:end]
            kinds = [flag % _DIGIT for flag in flags[start:end]] + [_END]
            at = 0
            while at < len(part):
                word_end = _word_end(tables.splitter, part, kinds, at)
                yield part[at:word_end]
                at = word_end
            start = end


def _flags(tables, character: int) -> int:
    if character >= 0x80:
        return tables.classes.of_range(tables.class_starts, character)
    if 0x61 <= character | 0x20 <= 0x7A:
        return _LETTER
    if 0x30 <= character <= 0x39:
        return _NUMBER | _DIGIT
    return _SPACE if character == 0x20 or 9 <= character <= 13 else _OTHER


def _word_end(splitter: int, text: list, kinds: list, at: int) -> int:
    if splitter == generated.SPLITTER_NONE:
        return len(text)
    if splitter in (generated.SPLITTER_SPACES, generated.SPLITTER_SPACE_RUNS):
        runs = splitter == generated.SPLITTER_SPACE_RUNS
        at += 1
        while at < len(text) and (text[at] != 0x20 or (runs and text[at - 1] == 0x20)):
            at += 1
        return at
    if splitter == generated.SPLITTER_GPT2:
        return _contraction_end(text, at, False) or _gpt2_end(text, kinds, at)
    digits = 3 if splitter == generated.SPLITTER_LLAMA3 else 1
    return _contraction_end(text, at, True) or _llama3_end(text, kinds, at, digits)


def _contraction_end(text: list, at: int, any_case: bool) -> int:
    if text[at] == 0x27:
        letters = text[at + 1 : at + 3]
        if any_case:
            letters = [0x73 if letter == _LONG_S else letter | 0x20 for letter in letters]
        for ending in _CONTRACTIONS:
            if letters[: len(ending)] == list(ending):
                return at + 1 + len(ending)
    return 0


def _run_end(kinds: list, at: int, kind: int) -> int:
    while kinds[at] == kind:
        at += 1
    return at


def _spaces_end(text: list, kinds: list, at: int, by_lines: bool) -> int:
    """A run of spaces ends with its last line, or else leaves a space to the next word."""
    end = _run_end(kinds, at, _SPACE)
    if by_lines:
        for last in range(end - 1, at - 1, -1):
            if text[last] in _NEWLINES:
                return last + 1
    return end - 1 if at + 1 < end < len(text) else end


def _gpt2_end(text: list, kinds: list, at: int) -> int:
    first = at + (text[at] == 0x20)
    if kinds[first] in (_SPACE, _END):
        return _spaces_end(text, kinds, at, False)
    return _run_end(kinds, first, kinds[first])


def _llama3_end(text: list, kinds: list, at: int, digits: int) -> int:
    first, second = kinds[at], kinds[at + 1]
    if first == _NUMBER:
        return at + _run_end(kinds[at : at + digits] + [_END], 0, _NUMBER)
    if first == _LETTER or (second == _LETTER and text[at] not in _NEWLINES):
        return _run_end(kinds, at + 1, _LETTER)
    if first == _SPACE and not (text[at] == 0x20 and second == _OTHER):
        return _spaces_end(text, kinds, at, True)
    end = _run_end(kinds, at + 1, _OTHER)
    while end < len(text) and text[end] in _NEWLINES:
        end += 1
    return end
