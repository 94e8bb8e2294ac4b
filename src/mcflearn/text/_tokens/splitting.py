"""What a token is.

Model files hold tokens, so a change to these rules changes the predictions of saved models.
"""

import unicodedata

import regex

# Scripts written without spaces have no words to find without a dictionary. Their tokens are
# single characters (in Thai and its neighbours, a consonant with its vowels), so that bigrams
# come close to words. Katakana spells whole loanwords, and its runs are kept together.
_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Ideographic}]"
_KATAKANA = r"[\p{Katakana}ー]"
_SOUTHEAST_ASIAN = r"[\p{Line_Break=SA}&&\p{L}]"
_LETTER = rf"[[\p{{L}}\p{{N}}_]--{_IDEOGRAPH}--{_KATAKANA}--{_SOUTHEAST_ASIAN}]"
_LETTERS = rf"(?:[a-z0-9_]++|{_LETTER})(?:[a-z0-9_]++|(?=[^\x00-\x7f])[{_LETTER}\p{{M}}])*+"
# A picture, then its skin tone or the tags that spell a region's flag.
_PICTURE = r"\p{Extended_Pictographic}[\p{Emoji_Modifier}\U000e0020-\U000e007f]*+"

_TOKEN = regex.compile(
    "|".join(
        [
            r"\n",
            r"[0-9]\u20e3",
            rf"{_LETTERS}(?:'{_LETTERS})*+",
            rf"{_PICTURE}(?:\u200d{_PICTURE})*+",
            r"\p{Regional_Indicator}{2}",
            rf"{_KATAKANA}++",
            rf"\p{{Logical_Order_Exception}}?{_SOUTHEAST_ASIAN}[\p{{M}}ะาະາ]*+",
            # Full stops and commas would only break up the bigrams around them.
            rf"[[{_IDEOGRAPH}\p{{P}}\p{{S}}]--[.,。、،।]]\p{{M}}*+",
        ]
    ),
    regex.VERSION1,
)

# Soft hyphens, direction marks, variation selectors, Arabic's stretching stroke and the like alter
# only the look of a word. A zero-width space does separate words, and emoji need tags and joiners.
_DECORATION = regex.compile(
    r"[[\p{Default_Ignorable_Code_Point}\u0640]--[\u200b\u200d\U000e0020-\U000e007f]]++"
    r"|\u200d(?!\p{Extended_Pictographic})",
    regex.VERSION1,
)
# Normalising a run of marks takes quadratic time. No language stacks thirty.
_PILE_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]++")
# Normalisation would otherwise glue "tm" to a name, and turn "´" into a space and an accent.
_RESPELLINGS = {"’": "'", "‘": "'", "ʼ": "'", "´": "'", "“": '"', "”": '"', "؟": "?", "™": " ™ "}

# Scripts that put no spaces between words, with their punctuation.
_UNSPACED = rf"[{_IDEOGRAPH}{_KATAKANA}\p{{Line_Break=SA}}\p{{Block=CJK_Symbols_And_Punctuation}}]"
_HAS_UNSPACED = regex.compile(_UNSPACED, regex.VERSION1)
# Two runs of katakana must have had something between them.
_ADDED_SPACE = regex.compile(
    rf"(?!(?<={_KATAKANA}) {_KATAKANA})(?:(?<={_UNSPACED}) | (?={_UNSPACED}))", regex.VERSION1
)


def split_chunks(chunks: list[str]) -> list[str]:
    """Return the tokens of strings that hold no newline, with a newline after each string's."""
    folded = [chunk.lower() if chunk.isascii() else _fold(chunk) for chunk in chunks]
    return _TOKEN.findall("\n".join([*folded, ""]))


def is_unspaced(text: str) -> bool:
    """Return whether a text holds any script that is written without spaces between words."""
    return not text.isascii() and bool(_HAS_UNSPACED.search(text))


def without_added_spaces(phrase: str) -> str:
    """Close up tokens that were joined by spaces, where their script is written without them."""
    return _ADDED_SPACE.sub("", phrase)


def token_spans(text: str) -> list[tuple[str, int, int]]:
    """Return each token, with where it starts and stops in the text as it was written."""
    clusters = list(regex.finditer(r"\X", text))
    folded = [_fold(cluster[0]).replace("\n", " ") for cluster in clusters]
    owners = [cluster for cluster, piece in zip(clusters, folded, strict=True) for _ in piece]
    return [
        (token[0], owners[token.start()].start(), owners[token.end() - 1].end())
        for token in _TOKEN.finditer("".join(folded))
    ]


def _fold(chunk: str) -> str:
    chunk = _PILE_OF_MARKS.sub(r"\1", _DECORATION.sub("", chunk))
    for written, plain in _RESPELLINGS.items():
        chunk = chunk.replace(written, plain)
    # Folding the Turkish capital İ leaves a second dot on the i.
    chunk = unicodedata.normalize("NFKD", chunk).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFKC", chunk)
