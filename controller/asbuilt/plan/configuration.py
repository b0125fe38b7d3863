"""Which pods a changed ConfigMap or Secret leaves on old values, and what restarts them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from asbuilt.core import fieldpath, marks, podspec
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.hashing import keyed_digest
from asbuilt.core.objects import CONFIG_MAP, SECRET, Json, Manifest, ObjectRef, dig
from asbuilt.core.podspec import Read
from asbuilt.render.desired import DesiredObject

CONFIG_KINDS = (CONFIG_MAP, SECRET)
_TEMPLATE_METADATA: FieldPath = ("spec", "template", "metadata")
CONFIG_HASH: FieldPath = (*_TEMPLATE_METADATA, "annotations", marks.CONFIG_HASH)


@dataclass(frozen=True, slots=True)
class Config:
    """A ConfigMap or Secret around this plan: the stack's own, or one written for it."""

    ref: ObjectRef
    component: str
    before: Manifest | None = field(repr=False)
    after: Manifest | None = field(repr=False)
    asked: frozenset[str] = frozenset()  # the keys whose values Git decides
    unknown: frozenset[str] = frozenset()  # the keys whose values are known after apply
    replaced: bool = False
    drift: bool = False
    writer: ObjectRef | None = None  # the changed custom resource whose operator writes it
    unread: bool = False  # a Secret whose `before` is only what the base renders
    # Without a record: the keys of which it is not known what the last apply gave them.
    unsure: frozenset[str] = frozenset()

    @property
    def is_updated(self) -> bool:
        known = self.before and self.after and not self.unread
        return bool(known) and _data(self.before) != _data(self.after)

    @property
    def is_open(self) -> bool:
        """Whether some of its values are not known yet."""
        return bool(self.unknown or self.writer)

    @property
    def may_differ(self) -> bool:
        return self.is_open or self.replaced or _data(self.before) != _data(self.after)

    @property
    def cause(self) -> str:
        if self.writer:
            writer, ref = self.writer, self.ref
            return f"{writer.kind} {writer.name} may change {ref.kind} {ref.name}"
        if self.unread:
            return f"{phrase(self.ref)}, and cannot be read"
        return "a value is known after apply" if self.unknown else phrase(self.ref)

    def changes_for(self, read: Read) -> bool:
        before, after = _data(self.before), _data(self.after)
        if self.before is None and not read.optional:
            return False  # a pod that runs has had it, so it only comes back
        keys = {read.key} if read.key else before.keys() | after.keys()
        return any(before.get(key) != after.get(key) for key in keys)

    def unknown_for(self, read: Read) -> bool:
        return read.key in self.unknown if read.key and not self.writer else self.is_open

    def unsure_for(self, read: Read) -> bool:
        return read.key in self.unsure if read.key else bool(self.unsure)

    def sticks_for(self, read: Read) -> bool:
        """The kubelet refreshes a mounted volume, unless its source was immutable, or loses a key
        that the volume requires."""
        if read.how is not podspec.Use.VOLUME:
            return read.at_start
        frozen = self.replaced and bool(dig(self.before, "immutable"))
        required = bool(read.key and self.after) and not read.optional
        return frozen or (required and read.key in _data(self.before).keys() - _data(self.after))


Configs = Mapping[ObjectRef, Config]


def data_keys(paths: Iterable[FieldPath]) -> frozenset[str]:
    return frozenset(str(p[1]) for p in paths if len(p) > 1 and p[0] in ("data", "binaryData"))


def differing_keys(one: Manifest | None, other: Manifest | None) -> frozenset[str]:
    old, new = _data(one), _data(other)
    return frozenset(key for key in old | new if old.get(key) != new.get(key))


def asked_keys(item: DesiredObject) -> frozenset[str]:
    if any(path in (("data",), ("binaryData",)) for path in item.ignored):
        return frozenset()
    return frozenset(_data(item.manifest)) - data_keys(item.ignored)


def consumed(
    reads: Iterable[Read], namespace: str, configs: Configs
) -> Iterator[tuple[Read, Config]]:
    for read in reads:
        if config := configs.get(read.ref(namespace)):
            yield read, config


@dataclass(frozen=True, slots=True)
class Trigger:
    """How a workload's template follows the configuration that it reads.

    The digests are compared with those in the record, not with the live ConfigMap, so an apply
    that is killed between the two writes still restarts the pods the next time.
    """

    before: dict[str, str]
    after: dict[str, str]
    forced: tuple[tuple[FieldPath, Json], ...] = ()
    because: tuple[str, ...] = ()
    pending: tuple[FieldPath, ...] = ()  # these may move too, with a value known after apply


def trigger(
    item: DesiredObject,
    configs: Configs,
    recorded: Mapping[str, str],
    key: bytes,
    *,
    restart_on_change: bool,
) -> Trigger:
    pairs = list(
        consumed(
            podspec.reads(dig(item.manifest, "spec", "template", "spec")),
            item.ref.namespace,
            configs,
        )
    )
    before = {
        _name(read): recorded.get(_name(read)) or _digest(read, config, config.before, key)
        for read, config in pairs
    }
    after = {_name(read): _digest(read, config, config.after, key) for read, config in pairs}
    # A chart's checksum over random values is itself random, and so has to be moved by us.
    checksums = [path for path in item.unstable if path[:3] == _TEMPLATE_METADATA]
    watched = [
        (read, config)
        for read, config in pairs
        if checksums or (restart_on_change and config.sticks_for(read))
    ]
    moved = [
        config.ref
        for read, config in watched
        if before[_name(read)] != after[_name(read)] and (config.before or _name(read) in recorded)
        if not (config.unread or config.unsure_for(read))
    ]
    open_ended = any(
        c.unknown_for(read) or (c.unsure_for(read) and not moved) for read, c in watched
    )
    paths, value = tuple(checksums or [CONFIG_HASH]), keyed_digest(key, after)
    return Trigger(
        before,
        after,
        forced=tuple((path, value) for path in paths if moved),
        because=tuple(dict.fromkeys(map(phrase, moved))),
        pending=paths if open_ended else (),
    )


def phrase(ref: ObjectRef) -> str:
    return f"{ref.kind} {ref.name} changes"


def _name(read: Read) -> str:
    return f"{read.kind.name}/{read.name}/{read.key}"


def _digest(read: Read, config: Config, side: Manifest | None, key: bytes) -> str:
    data = _data(side)
    keys = config.asked & {read.key} if read.key else config.asked
    if side is config.before and not read.key:  # a key that Git drops is a change too
        keys |= data.keys() - _data(config.after).keys()
    return keyed_digest(key, {name: data.get(name) for name in keys})[:16]


def _data(manifest: Manifest | None) -> dict[str, Json]:
    parts = (fieldpath.get(manifest, (name,)) for name in ("data", "binaryData"))
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}
