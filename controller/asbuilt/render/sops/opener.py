"""Gives whoever reads a file its content: decrypted, or with stand-ins for the values."""

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.render.sops.files import MARK, Encrypted, Format, StandIns
from asbuilt.render.sops.keys import Keys, UndecryptableError

_ALL_ONE_VALUE = (
    "this file is encrypted as one value, so no review could tell what it holds; encrypt it with "
    "--input-type and --output-type set to yaml, json or dotenv"
)
_NO_IDENTITY = (
    "the kind or name of this manifest is encrypted, and those cannot be hidden; encrypt only its "
    "values, as with `sops encrypt --encrypted-regex '^(data|stringData)$'`"
)


class Opener:
    """Serves one render, and notes what that has met."""

    def __init__(self, keys: Keys, stand_ins: StandIns | None, *, decrypts: bool) -> None:
        """With both `stand_ins` and `decrypts`, only input files are decrypted."""
        self._keys, self.stand_ins, self._decrypts = keys, stand_ins, decrypts
        self.files: dict[str, None] = {}  # whose values have yet to be traced
        self.values: set[str] = set()  # that were decrypted
        self.strays: dict[str, bytes] = {}  # files with ciphertext that nothing can decrypt
        self.refusals: dict[Problem, None] = {}  # these hold no value
        self.lacks_a_key = False

    def open(self, data: bytes, name: str, *, as_one_value: bool = False) -> bytes:
        """`data` itself unless it is encrypted. `as_one_value`: the reader will not parse it."""
        if not (file := self._encrypted(data, name, as_one_value)):
            return data
        self.files[name] = None
        return file.with_stand_ins(self.stand_ins) if self.stand_ins else self._decrypted(file)

    def open_inputs(self, data: bytes, name: str) -> bytes:
        """These become sensitive inputs, which a blueprint traces by itself."""
        if not self._decrypts:
            return self.open(data, name)
        file = self._encrypted(data, name, False)
        return self._decrypted(file) if file else data

    def _encrypted(self, data: bytes, name: str, as_one_value: bool) -> Encrypted | None:
        if not (file := Encrypted.of(data, name)):
            if MARK.encode() in data:
                self.strays[name] = data
            return None
        try:
            if not as_one_value and file.format is Format.BINARY:
                raise InputError(Problem(_ALL_ONE_VALUE, Origin(name)))
            if not as_one_value and file.hides_an_identity():
                raise InputError(Problem(_NO_IDENTITY, Origin(name)))
            self._keys.check(file)
        except InputError as error:
            self._note(error)
            raise
        return file

    def _decrypted(self, file: Encrypted) -> bytes:
        try:
            plaintext = self._keys.decrypt(file)
        except UndecryptableError as error:
            self._note(error)
            raise
        self.values |= file.hidden_in(plaintext)
        return plaintext

    def _note(self, error: InputError) -> None:
        self.refusals |= dict.fromkeys(error.problems)
        self.lacks_a_key |= isinstance(error, UndecryptableError)
