"""Drafts the components of a blueprint."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from asbuilt.blueprint import model
from asbuilt.blueprint.hints import Problems
from asbuilt.blueprint.inputs import Given
from asbuilt.blueprint.reader import Filled, read_blueprint, read_map
from asbuilt.blueprint.values import plain, text_of
from asbuilt.core import limits
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.fieldpath import MISSING
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import Location, load_one
from asbuilt.core.yaml_builder import TOO_MANY
from asbuilt.render import kustomize, manifests, placeholders
from asbuilt.render.context import Context
from asbuilt.render.desired import Condition, Operator, OutputKey, Outputs, Revisions
from asbuilt.render.draft import Draft, Edit, Export, Ignore, Raw, Rendering, Target, Variant
from asbuilt.render.given_files import read_given
from asbuilt.render.groups.workloads import Workloads
from asbuilt.render.helm.component import HelmComponent
from asbuilt.render.options import Inputs
from asbuilt.render.placeholders import Values
from asbuilt.render.scopes import defined_api_versions
from asbuilt.render.sops.files import MARK
from asbuilt.render.source import BLUEPRINTS


class BlueprintDrafter:
    def __init__(self, context: Context, folder: Path, inputs: Inputs) -> None:
        self._context = context
        self._tree = context.tree
        self._folder = folder
        self._file = file = self._tree.first(folder, BLUEPRINTS) or folder / BLUEPRINTS[0]
        problems = Problems()
        document = read_map(self._tree.read(file), self._tree.name(file), problems)
        given = list(self._given(inputs, problems))
        stack = context.stack._replace(namespace=context.namespace)  # as `${{ stack }}` tells it
        self._blueprint = read_blueprint(document, stack, given, self._find, problems)
        self._drafts: dict[str, tuple[object, Draft]] = {}
        self._files: dict[str, tuple[tuple[Raw, ...], list[Notice]]] = {}
        self._kustomizations: dict[str, kustomize.Kustomization] = {}
        self._charts: dict[str, HelmComponent] = {}

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        values = Values(self._blueprint, outputs, key, self._context.options.veiled)
        found: list[Draft] = []
        # What the CRDs of a component, and of all that it needs, will have added to the cluster.
        apis: dict[str, frozenset[str]] = {}
        count = 0
        for name, needs in self._blueprint.needs.items():
            apis[name] = frozenset().union(*(apis[needed] for needed in needs))
            references = self._blueprint.references[name]
            read = [outputs.get(OutputKey(*each), MISSING) for each in references]
            sensitive = any(map(self._blueprint.is_sensitive, references))
            state = repr(read), key if sensitive else None, apis[name]
            with problems.gathering(self._place(name)):
                drafted, draft = self._drafts.get(name, (None, None))
                if not (draft and drafted == state and draft.is_at(revisions)):
                    self._drafts[name] = state, self._draft(name, values, apis[name], revisions)
                found.append(self._drafts[name][1])
                apis[name] |= frozenset(defined_api_versions(found[-1].main.objects))
                count += len(found[-1].main.objects)
            if count > limits.OBJECTS:
                raise InputError(Problem(TOO_MANY, self._place(name)))
        return found

    def _draft(
        self, name: str, values: Values, apis: frozenset[str], revisions: Revisions
    ) -> Draft:
        references = self._blueprint.references[name]
        hidden = [each for each in references if self._blueprint.is_sensitive(each)]
        unknown = [each for each in references if not values.is_known(each)]

        def filled(variant: Variant) -> Filled:
            return self._blueprint.filled(name, partial(values.filling, variant))

        main = filled(Variant.MAIN)
        component = main.component
        workloads = self._workloads(name, main)
        files, warnings = self._read_files(name, component)
        draft = Draft(
            name,
            self._place(name),
            component.namespace or self._context.namespace,
            Rendering((*files, *workloads.objects()), self._edits(name, component)),
            create_namespace=component.create_namespace,
            needs=self._blueprint.needs[name],
            reads=tuple(OutputKey(*each) for each in references if each.component),
            ignores=tuple(self._ignores(name, component)),
            exports=tuple(self._exports(name, component)),
            group=workloads.facts,
            restart_on_config_change=component.restart_on_config_change,
            warnings=(*warnings, *self._blueprint.warnings, *self._advice(name, component)),
            secrets=values.secrets(references),
        )
        if unknown or (hidden and (values.veiled or values.key is None)):
            other = filled(Variant.DIGITS)
            objects = (*files, *self._workloads(name, other).objects())
            draft = replace(draft, guessed=Rendering(objects, self._edits(name, other.component)))
        if component.kustomize:
            if name not in self._kustomizations:
                origin = self._place(name, "kustomize", "path")
                folder = self._find(component.kustomize.path, origin)
                self._kustomizations[name] = kustomize.Kustomization(self._context, folder, origin)
            return self._kustomizations[name].add_to(draft, revisions)
        if not component.helm:
            return draft
        if name not in self._charts:
            place = partial(self._place, name, "helm")
            self._charts[name] = HelmComponent.of_spec(
                self._context, self._folder, component.helm, name, draft.namespace, place
            )

        def helm_values(variant: Variant) -> Json:
            helm = filled(variant).component.helm
            return helm and helm.values

        pending = [(str(each), placeholders.unknown(each, Variant.MAIN)) for each in unknown]
        return self._charts[name].add_to(draft, revisions, helm_values, apis, pending)

    def _workloads(self, name: str, filled: Filled) -> Workloads:
        return Workloads(
            name, filled, self._blueprint, self._context.stack, self._tree, self._folder
        )

    def _read_files(
        self, name: str, component: model.Component
    ) -> tuple[tuple[Raw, ...], list[Notice]]:
        if name not in self._files:
            objects: tuple[Raw, ...] = ()
            warnings: list[Notice] = []
            if component.manifests:
                paths = [self._find(path, None) for path in component.manifests.paths]
                objects = manifests.read_paths(
                    self._tree, paths, warnings, self._file, self._context.opener
                )
            self._files[name] = objects, warnings
        return self._files[name]

    def _edits(self, name: str, component: model.Component) -> tuple[Edit, ...]:
        return tuple(
            Edit(
                self._target(setting.target, name, "set", index, "target"),
                setting.field_path,
                _fitted(setting),
            )
            for index, setting in enumerate(component.settings)
        )

    def _ignores(self, name: str, component: model.Component) -> Iterator[Ignore]:
        for index, rule in enumerate(component.ignore):
            target = self._target(rule.target, name, "ignore", index, "target")
            yield Ignore(target, tuple(rule.field_paths))

    def _exports(self, name: str, component: model.Component) -> Iterator[Export]:
        for key, output in sorted(component.outputs.items()):
            conditions = tuple(
                Condition(
                    each.field_path,
                    Operator(each.op),
                    each.value,
                    each.value_from.field_path if each.value_from else None,
                )
                for each in output.conditions
            )
            target = self._target(output.source, name, "outputs", key, "from")
            yield Export(key, target, tuple(output.field_path), conditions, not output.freshness)

    def _advice(self, name: str, component: model.Component) -> Iterator[Notice]:
        group = component.group
        if group and group.allocation.autoscale:
            resources = group.instance.resources
            if not any(dig(resources, kind, "cpu") for kind in ("requests", "limits")):
                message = f"{name} scales on a share of its CPU request, and requests none"
                yield Notice("no-cpu-request", f"{self._place(name)}: {message}")

    def _target(self, target: model.Target, name: str, *location: str | int) -> Target:
        origin = self._place(name, *location)
        return Target(target.kind, target.name, target.group, target.namespace, origin)

    def _given(self, inputs: Inputs, problems: Problems) -> Iterator[Given]:
        for file in inputs.files:
            name, data = read_given(self._context, self._folder, file, "input", "inputFiles")
            opener = self._context.opener
            opened = opener.open_inputs(data, name) if opener else data
            document = read_map(opened, name, problems)
            written = document if opened is data else load_one(data, name)
            for key, value in document.value.items():
                places = document.place((key,)), document.place((key,), key=True)
                yield Given(
                    key,
                    value,
                    *places,
                    encrypted=opened is not data and MARK in str(written.value.get(key)),
                )
        for label, given in (
            ("inputsFrom", inputs.secrets),
            ("inputs", inputs.values),
            ("--input", inputs.texts),
        ):
            for key, value in given.items():
                yield Given(key, value, Origin(label), Origin(label), given is inputs.secrets)

    def _find(self, path: str, origin: Origin | None) -> Path:
        return self._tree.find(self._folder, path, origin)

    def _place(self, name: str, *location: str | int) -> Origin:
        within: Location = ("components", name, *location)
        return self._blueprint.document.place(within, key=not location)


def _fitted(setting: model.Setting) -> Json:
    """A number or boolean becomes text where Kubernetes takes nothing else."""
    path = setting.field_path
    text_only = (
        (
            setting.target.kind in ("ConfigMap", "Secret")
            and len(path) == 2
            and path[0] != "metadata"
        )
        or path[-3:-1] in (("metadata", "labels"), ("metadata", "annotations"))
        or (path[-3:-2], path[-1]) == (("env",), "value")
    )
    text = text_of(setting.value) if text_only else None
    return plain(setting.value if text is None else text, sensitive=True)
