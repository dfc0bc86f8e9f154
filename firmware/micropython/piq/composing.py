"""Unicode's form C, from the tokenizer's tables. Text is a list of code points."""

from micropython import const

# Hangul syllables are composed by arithmetic.
_SYLLABLE = const(0xAC00)
_LEAD = const(0x1100)
_VOWEL = const(0x1161)
_TRAIL = const(0x11A7)
_LEADS = const(19)
_VOWELS = const(21)
_TRAILS = const(28)


def compose(tables, text: list) -> list:
    result, starter, last_class = [], -1, -1
    for combining_class, character in _ordered(tables, text):
        if starter >= 0 and character >= 0x80 and last_class < combining_class:
            both = _composite(tables, result[starter], character)
            if both:
                result[starter] = both
                continue
        if combining_class:
            last_class = combining_class
        else:
            starter, last_class = len(result), -1
        result.append(character)
    return result


def _ordered(tables, text: list):
    """The full decomposition, with each run of marks in the order of its combining classes."""
    marks = {}
    for whole in text:
        parts = range(0) if whole < 0x80 else tables.decomposed.run_of(whole)
        for character in [tables.decomposed_parts[part] for part in parts] or [whole]:
            own = tables.combining_classes.of_range(tables.combining_starts, character)
            if own:
                marks.setdefault(own, []).append(character)
            else:
                yield from _drain(marks)
                yield 0, character
    yield from _drain(marks)


def _drain(marks: dict):
    for own in sorted(marks):
        for character in marks.pop(own):
            yield own, character


def _composite(tables, first: int, second: int) -> int:
    if 0 <= first - _LEAD < _LEADS and 0 <= second - _VOWEL < _VOWELS:
        return _SYLLABLE + ((first - _LEAD) * _VOWELS + second - _VOWEL) * _TRAILS
    syllable = first - _SYLLABLE
    lacks_trail = 0 <= syllable < _LEADS * _VOWELS * _TRAILS and syllable % _TRAILS == 0
    if lacks_trail and 0 < second - _TRAIL < _TRAILS:
        return first + second - _TRAIL
    pairs = tables.composed_seconds.run_of(second)
    pair = tables.composed_firsts.find(first, pairs.start, pairs.stop)
    return tables.composed[pair] if pair >= 0 else 0
