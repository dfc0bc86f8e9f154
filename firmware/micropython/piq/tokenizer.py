"""Text to tokens and back, from the tables of docs/tokenizer.md, which stay where they lie."""

import heapq
import struct

from . import generated
from .composing import compose
from .words import split_words

_SPACE = 0x20


class _Numbers:
    """One array of the tables. Those that are searched are sorted."""

    def __init__(self, tables: memoryview, place: int) -> None:
        offset, self.count, self._width = struct.unpack_from("<3I", tables, place)
        self.data = tables[place + offset : place + offset + self.count * self._width]

    def __getitem__(self, index: int) -> int:
        data, at = self.data, index * self._width
        number = data[at] | data[at + 1] << 8
        return number if self._width == 2 else number | data[at + 2] << 16 | data[at + 3] << 24

    def find(self, value: int, low: int, high: int) -> int:
        index = _first_from(self.__getitem__, value, low, high)
        return index if index < high and self[index] == value else -1

    def run_of(self, value: int) -> range:
        low = _first_from(self.__getitem__, value, 0, self.count)
        return range(low, _first_from(self.__getitem__, value + 1, low, self.count))

    def of_range(self, starts, character: int) -> int:
        after = _first_from(starts.__getitem__, character + 1, 0, starts.count)
        return self[after - 1] if after else 0


def _first_from(at, value: int, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if at(middle) < value:
            low = middle + 1
        else:
            high = middle
    return low


def _utf8(text: list) -> bytes:
    return "".join(map(chr, text)).encode()


def _characters(text: bytes) -> list:
    return [ord(character) for character in text.decode()]


class Tokenizer:
    def __init__(self, tables: memoryview) -> None:
        settings = generated.TOKENIZER_SETTINGS
        for name, value in zip(settings, struct.unpack_from(f"<{len(settings)}I", tables)):
            setattr(self, name, value)
        if self.version != generated.TOKENIZER_VERSION:
            raise ValueError("the image's tokenizer has another version. Write the image again.")
        for index, name in enumerate(generated.TOKENIZER_ARRAYS):
            setattr(self, name, _Numbers(tables, 4 * len(settings) + 12 * index))

    def decode(self, token: int, starts_text: bool) -> bytes:
        text = bytes(self._string(token))
        return text[1:] if starts_text and self.strips_space and text[:1] == b" " else text

    def encode(self, text: str, special: bool) -> list:
        tokens = [self.prefix[i] for i in range(self.prefix.count)]
        raw_names = self.raw_strings, self.raw_tokens
        normalized_names = self.normalized_strings, self.normalized_tokens
        for outer, raw in enumerate(self._parts(text.encode(), raw_names, special)):
            parts = [raw]
            if isinstance(raw, bytes):
                parts = self._parts(self._normalized(raw), normalized_names, special)
            for inner, part in enumerate(parts):
                if isinstance(part, bytes):
                    self._encode_words(_characters(part), outer == inner == 0, tokens)
                else:
                    tokens.append(part)
        return tokens

    def _string(self, number: int) -> memoryview:
        starts = self.string_starts
        return self.text.data[starts[number] // 2 : starts[number + 1] // 2]

    def _longest(self, lexicon: tuple, text: bytes, start: int) -> tuple:
        """The end and token of the longest entry at `start`. Without one, it ends there."""
        strings, tokens = lexicon
        low, high, depth, found = 0, strings.count, 0, (start, 0)

        def byte_of(entry: int) -> int:
            string = self._string(strings[entry])
            return string[depth] if depth < len(string) else -1

        while low < high and start + depth < len(text):
            low = _first_from(byte_of, text[start + depth], low, high)
            high = _first_from(byte_of, text[start + depth] + 1, low, high)
            depth += 1
            if low < high and byte_of(low) < 0:
                found = start + depth, tokens[low]
        return found

    def _parts(self, text: bytes, names: tuple, special: bool):
        """The added tokens in a text, and the bytes between them."""
        start = at = 0
        while at < len(text):
            end, token = self._longest(names, text, at)
            if end > at and (special or not self.string_starts[token] & 1):
                if at > start:
                    yield text[start:at]
                yield token
                start = end
            at = max(end, at + 1)
        if start < len(text):
            yield text[start:]

    def _unmarked(self, text: list, prefixed: bool) -> list:
        """The tables spell SentencePiece's mark as a space."""
        return [_SPACE] * prefixed + [_SPACE if c == self.space_mark else c for c in text]

    def _normalized(self, text: bytes) -> bytes:
        if self.normalizer == generated.NORMALIZER_NONE:
            return text
        if self.normalizer == generated.NORMALIZER_NFC:
            return _utf8(compose(self, _characters(text)))
        prefixed = self.normalizer == generated.NORMALIZER_PREFIXED_SPACES
        return _utf8(self._unmarked(_characters(text), prefixed))

    def _encode_words(self, text: list, first: bool, tokens: list) -> None:
        if self.metaspace != generated.METASPACE_NONE:
            prefixed = self.metaspace == generated.METASPACE_ALWAYS or (
                first and self.metaspace == generated.METASPACE_FIRST
            )
            text = self._unmarked(text, prefixed and text[0] not in (_SPACE, self.space_mark))
        for word in split_words(self, text):
            spelled = _utf8(word)
            end, token = self._longest((self.word_strings, self.word_tokens), spelled, 0)
            tokens.extend([token] if end == len(spelled) else self._merged(self._symbols(word)))

    def _symbols(self, word: list) -> list:
        """A token for each character that has one, and else for each byte that has one."""
        symbols = []
        for character in word:
            known = self.characters.find(character, 0, self.characters.count)
            if known >= 0:
                symbols.append(self.character_tokens[known])
            else:
                successors = [self.byte_tokens[byte] for byte in chr(character).encode()]
                symbols.extend([successor - 1 for successor in successors if successor])
        return symbols

    def _merged(self, symbols: list) -> list:
        """Always merges the pair of the lowest rank, the leftmost of equals."""
        count, candidates = len(symbols), []
        following, preceding = list(range(1, count + 1)), list(range(-1, count))
        ranks, starts = [-1] * count, self.merge_starts

        def rank(slot: int) -> None:
            left, merge = symbols[slot], -1
            if following[slot] < count:
                right = symbols[following[slot]]
                merge = self.merge_rights.find(right, starts[left], starts[left + 1])
            ranks[slot] = self.merge_ranks[merge] if merge >= 0 else -1
            if merge >= 0:
                heapq.heappush(candidates, (ranks[slot], slot))

        for slot in range(count):
            rank(slot)
        while candidates:
            best, slot = heapq.heappop(candidates)
            if best == ranks[slot]:
                right = following[slot]
                symbols[slot], symbols[right], ranks[right] = self.merge_results[best], -1, -1
                following[slot], preceding[following[right]] = following[right], slot
                rank(slot)
                if slot:
                    rank(preceding[slot])
        return [symbol for symbol in symbols if symbol >= 0]
